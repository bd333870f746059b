//! What a command plainly does.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How much a command can do, mildest first, so that a script's class is the maximum of its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Writes nothing and needs no network.
    #[default]
    ReadOnly,
    /// Changes files, runs nothing else and needs no network.
    Edit,
    /// Anything else, or anything not understood.
    Other,
    /// Harm that a sandbox cannot contain.
    Risky,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a command does to a path that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PathOp {
    /// Reads the names in it, if it is a folder, and no contents.
    List,
    /// Reads its contents.
    Read,
    /// Creates or changes it, following a symlink.
    Write,
    /// Removes, renames or replaces the entry itself, not following a symlink.
    Remove,
}

/// A path that the text plainly names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PathUse {
    /// Absolute, but with symlinks and `..` as they were written.
    pub path: PathBuf,
    /// What is done to it.
    pub action: PathOp,
}

/// The texts that `Bash(...)` rules are matched against.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spellings {
    /// For allow rules: the words, one space apart, without harmless wrappers, harmless
    /// assignments or redirects. `None` when no rule may vouch for this part.
    pub allow: Option<String>,
    /// Only a rule without a wildcard may allow it, as for `find -exec` and `watch`.
    pub exact_only: bool,
    /// For deny and ask rules: every other way to say the same, such as without the program's
    /// folder, its global options or its wrappers.
    pub deny: Vec<String>,
    /// For deny and ask rules that name flags: each listed program that was given some.
    pub invocations: Vec<Invocation>,
    /// It does other harm than its words alone say, since `xargs` adds to them, or since it is risky or
    /// removes files and a `cd` chose where. So a rule that spells out those words is not about it.
    pub is_displaced: bool,
    /// For deny and ask rules: its heredoc or here-string, or the statements that are piped into it.
    pub input: Option<String>,
    /// Whether that input is code or statements to it.
    pub runs_input: bool,
    /// For deny and ask rules that span a pipe: which pipeline it is in, and at which stage.
    pub stage: Option<(usize, usize)>,
    /// The pattern to save for "always allow". It allows nothing worse than this part.
    pub suggestion: Option<String>,
}

/// A command with its flags taken out, so that their order and bundling do not matter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    /// The program, its subcommands and its operands, one space apart.
    pub words: String,
    /// The same with the `--` that ended the flags, if there was one.
    pub with_dashes: Option<String>,
    pub flags: Vec<FlagUse>,
    /// The program's flags that stand for several others. `flags` has those in their place.
    pub shorthands: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FlagUse {
    /// Each of its spellings, one space apart.
    pub names: String,
    pub value: Option<String>,
}

/// One simple command of a script, or one redirect that writes a file or opens a connection.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Part {
    /// The command as written, without heredoc bodies.
    pub text: String,
    pub class: Class,
    /// Why it has that class, as a phrase: "sort -o writes a file".
    pub reason: String,
    pub paths: Vec<PathUse>,
    /// Files that the program reads to log in, which the text does not name.
    pub credential_files: Vec<PathBuf>,
    /// Plain settings that the program must read along with `credential_files`.
    pub settings_files: Vec<PathBuf>,
    /// Variables that the program reads to log in.
    pub credential_vars: Vec<String>,
    /// Hosts that the text plainly names, as `host` or `host:port`.
    pub hosts: Vec<String>,
    /// The files that it runs by their paths, with `$name` or `$()` for what is unknown in one.
    #[serde(skip)]
    pub programs: Vec<String>,
    /// It is a redirect that does nothing but write `paths`, so that rules for those can settle it.
    #[serde(skip)]
    pub only_redirects: bool,
    #[serde(skip)]
    pub spellings: Spellings,
}

impl Part {
    /// A part that names no host or credential, and that no `Bash(...)` rule matches.
    pub fn new(text: String, class: Class, reason: String, paths: Vec<PathUse>) -> Self {
        Self {
            text,
            class,
            reason,
            paths,
            credential_files: Vec::new(),
            settings_files: Vec::new(),
            credential_vars: Vec::new(),
            hosts: Vec::new(),
            programs: Vec::new(),
            only_redirects: false,
            spellings: Spellings::default(),
        }
    }
}

/// What a whole command plainly does.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Effects {
    pub parts: Vec<Part>,
    /// Why the script may do more than `parts` shows.
    pub opaque: Option<String>,
    /// Whether it may leave a job running.
    pub background: bool,
    /// Whether it has a `while` or `until` loop, in which it could wait for something.
    #[serde(skip)]
    pub polls: bool,
}

impl Effects {
    pub fn class(&self) -> Class {
        let floor = match self.opaque {
            Some(_) => Class::Other,
            None => Class::ReadOnly,
        };
        self.parts.iter().map(|p| p.class).fold(floor, Class::max)
    }
}
