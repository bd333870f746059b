//! The format of an entry in `policies/programs/`, or under `[programs]` in a user's config.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Class;

/// What is known about a program or one of its subcommands.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// Before flags and operands raise it. `other` if not given.
    pub(super) class: Option<Class>,
    /// Completes "NAME ...", as in "publishes a package".
    pub(super) why: Option<String>,
    /// By position. The last one repeats.
    pub(super) operands: Vec<Role>,
    /// The role of the last operand, when there are several.
    pub(super) last: Option<Role>,
    /// What it does to the current folder when no operand names a path.
    pub(super) default: Option<Role>,
    /// What it does to a folder that `cd` or a flag has moved it to.
    pub(super) folder: Option<Role>,
    /// Flags that take no value and change nothing, space-separated.
    pub(super) switches: String,
    /// Flags whose value is only text, space-separated.
    pub(super) values: String,
    /// Flags that matter. A key holds each spelling, space-separated.
    pub(super) flags: BTreeMap<String, Flag>,
    /// Spellings of one flag, space-separated, which deny and ask rules take for each other.
    pub(super) synonyms: Vec<String>,
    /// Flags that stand for several others, as `-D` does for `-d -f`. A key with no dash is the first
    /// character of an operand that stands for a flag.
    pub(super) shorthands: BTreeMap<String, String>,
    /// Operands that destroy data beyond the sandbox, space-separated. `*` stands for the usual words.
    pub(super) destroys: String,
    /// The database language in which its arguments and its standard input are read.
    pub(super) language: Option<Language>,
    /// Its first operand may name another program, as in `pnpm prisma`.
    pub(super) launches: bool,
    /// A flag that is not listed makes it `other`.
    pub(super) strict: bool,
    /// No flag runs a program of the caller's choosing, so the sandbox holds whatever an unknown
    /// argument is. It is taken for a flag only if the script spells out one that matters.
    pub(super) lenient: bool,
    /// It sends its standard input to the host that it names.
    pub(super) sends_input: bool,
    pub(super) style: Style,
    /// Nothing after the first operand is a flag.
    pub(super) flags_first: bool,
    /// Arguments that, given alone, only print a version or help.
    pub(super) about: String,
    pub(super) wrapper: Wrapper,
    /// What it prints, when that helps to read the command around it.
    pub(super) prints: Option<Prints>,
    /// Subcommands inherit this unless they have their own.
    pub(super) login: Option<Login>,
    /// Commands, by the class that each must get.
    pub(super) examples: BTreeMap<Class, Vec<String>>,
}

/// How flags are spelled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// Bundled letters, and long flags that may be abbreviated.
    #[default]
    Getopt,
    /// Whole words after one dash, as `find` and Go programs have.
    SingleDash,
    /// As `Getopt`, but the first bundle needs no dash.
    Tar,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    Sql,
    /// SQL in which `#` starts a comment and a backslash escapes a quote.
    Mysql,
    Redis,
    Mongo,
    Cypher,
}

/// Which allow rules approve a program that runs another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wrapper {
    /// Rules for the whole command.
    #[default]
    Whole,
    /// Rules for the inner command.
    Transparent,
    /// Rules for the inner command if the wrapper has no flags, else for the whole.
    TransparentIfBare,
    /// Only a rule for the whole command that has no wildcard.
    Exact,
}

/// Where two flags say what a command prints, the later in this list wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prints {
    /// Lines that start with a number and a colon, when given one file.
    Numbered,
    /// Names of files or revisions.
    Names,
    /// Some of the lines of its input.
    Lines,
    /// The field of its input that `-d` and `-f` choose.
    Field,
    /// Numbers, unless it is given a file.
    Number,
    /// A number when its operand is `+%s`.
    Time,
    /// Some of its input, when given `-d`.
    Remainder,
    /// One word that does not start with a dash, when given no flag that takes a value.
    Word,
    /// The current folder.
    Folder,
    /// The top of the git work tree.
    WorkTree,
    /// What it fetched from the network.
    Download,
    /// Anything.
    Text,
}

/// What a program needs in order to log in. Each file is a list of places, of which the first
/// whose variable is set counts.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    pub files: Vec<Vec<String>>,
    pub settings: Vec<Vec<String>>,
    pub vars: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flag {
    /// The role of its value. It takes none if this is not given.
    pub value: Option<Role>,
    /// The role of a second value, as in `jq --rawfile NAME FILE`.
    pub second: Option<Role>,
    /// The value counts only when joined to the flag.
    pub optional: bool,
    /// Raises the command to this class.
    pub class: Option<Class>,
    /// Replaces the entry's own class, as `--dry-run` does.
    pub lowers: Option<Class>,
    /// Completes "NAME FLAG ...".
    pub why: Option<String>,
    /// Replaces the entry's `operands` and `last`.
    pub operands: Option<Vec<Role>>,
    /// Replaces the entry's `default`.
    pub default: Option<Role>,
    /// Stands in for the first operand, as `grep -e` does.
    pub instead: bool,
    /// Makes the command print only a number, as `grep -c` does for one file.
    pub counts: bool,
    /// Replaces the entry's `prints`.
    pub prints: Option<Prints>,
    /// Only a rule without a wildcard may allow the command.
    pub exact: bool,
}

/// What an operand or a flag's value is. Where two flags give operands different roles, the later
/// in this list wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Text,
    /// Text, after which nothing is a flag.
    Rest,
    /// As `Rest`, for a program whose code a flag has given.
    Code,
    /// The name of a task or script, which belongs in a suggested rule.
    Task,
    /// A backup suffix, which BSD passes as a word of its own.
    Suffix,
    /// Text that `xargs` replaces.
    Placeholder,
    /// A date format if it starts with `+`, and otherwise a change.
    Format,
    /// BSD-style letters for `ps`, of which `e` shows other processes' variables.
    PsLetters,
    /// Text whose presence means that the command changes something.
    Change,
    /// A key for `git config`, after which nothing is a flag. A word without a dot is a change.
    ConfigKey,
    /// A `key=value` for `git -c`, of which few are harmless.
    Setting,
    /// A word such as `list` or `delete-bucket`, of which some change a service.
    Verb,
    /// An option of `set -o` or `shopt`.
    ShellOption,
    /// A variable that the command sets.
    Variable,
    List,
    Read,
    /// A path that is read only if it is absolute or starts with a dot; otherwise a name.
    MaybeRead,
    Write,
    /// A file that is read and written back.
    Update,
    /// A folder to create, unless it exists.
    Create,
    Remove,
    /// A folder in which some entries are removed.
    Prune,
    /// A path whose uncommitted changes are thrown away.
    Discard,
    /// Where the other operands are copied or moved to.
    Into,
    /// A folder to work in.
    Folder,
    /// `if=FILE` or `of=FILE`.
    Dd,
    /// An archive, which is written if the operands are read, and otherwise read.
    Archive,
    /// A folder to work in, except for the archive.
    ArchiveFolder,
    Sed,
    Awk,
    Url,
    Host,
    /// A URL, `host:path`, or a local path that is read.
    Source,
    /// `host:path` to upload to, or a local path that is written.
    Destination,
    /// An HTTP method.
    Method,
    /// A request's body, which is a file after `@`.
    Data,
    /// A file that is sent.
    Upload,
    /// A path in a logged-in web API.
    Endpoint,
    /// A script file for an interpreter. Standard input if there is none.
    Program,
    /// A script file for a shell. Standard input if there is none.
    ShellFile,
    /// An argument for the script that a shell reads from standard input.
    ShellInput,
    /// A shell script.
    Shell,
    /// The remaining operands, joined, are a shell script.
    ShellWords,
    /// The remaining operands are a command.
    Command,
    /// As `Command`, after any `tool@version ... --`.
    DashedCommand,
    /// As `Command`, after any `NAME=value`.
    EnvCommand,
    /// As `Command`, with more arguments from standard input.
    InputCommand,
    /// The remaining operands are a command for a container or another machine.
    RemoteCommand,
    /// The remaining operands, joined, are a shell script for another machine.
    RemoteWords,
    /// A command up to `;` or `{} +`.
    Exec,
}

impl Role {
    /// Whether flags end at the first operand of a program that has an operand of this role.
    pub fn ends_flags(self) -> bool {
        matches!(self, Self::Rest | Self::Code | Self::ConfigKey) || self >= Self::Program
    }

    /// The class that something in this role may give a command, short of risky.
    pub fn ceiling(self) -> Class {
        use Role::*;
        match self {
            Text | Rest | Task | Suffix | Placeholder | List | Read | MaybeRead | Folder => {
                Class::ReadOnly
            }
            Write | Update | Create | Remove | Prune | Into => Class::Edit,
            _ => Class::Other,
        }
    }
}

impl Program {
    pub(super) fn class(&self) -> Class {
        self.class.unwrap_or(Class::Other)
    }

    /// Whether its operands are code to run, so that its name alone says nothing.
    pub(super) fn runs_code(&self) -> bool {
        self.operands.iter().any(|role| *role >= Role::Program)
    }

    /// Whether `text` holds one of the flags that matter, or an abbreviation of one.
    pub(super) fn is_hinted_at(&self, text: &str) -> bool {
        let matters = |flag: &Flag| {
            (flag.class.into_iter().chain(flag.value.map(Role::ceiling)))
                .any(|class| class > self.class())
        };
        let names = self.flags.iter().filter(|(_, flag)| matters(flag));
        let mut names = names.flat_map(|(names, _)| names.split(' '));
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        let words = words.filter(|word| word.starts_with('-') && !word.ends_with('-'));
        names.any(|name| words.clone().any(|word| name.starts_with(word)))
    }

    /// Whether some arguments make it risky.
    pub(super) fn may_be_risky(&self) -> bool {
        use Role::*;
        let of_flags = self
            .flags
            .values()
            .flat_map(|flag| flag.value.iter().chain(flag.operands.iter().flatten()));
        let mut roles = of_flags.chain(&self.operands).chain(&self.last);
        self.class() == Class::Risky
            || !self.destroys.is_empty()
            || self
                .flags
                .values()
                .any(|flag| flag.class == Some(Class::Risky))
            || roles.any(|role| {
                matches!(
                    role,
                    Verb | Remove
                        | Prune
                        | Discard
                        | Destination
                        | Method
                        | Data
                        | Upload
                        | RemoteCommand
                        | RemoteWords
                        | Endpoint
                )
            })
    }

    pub(super) fn has_flag(&self, name: &str) -> bool {
        let groups = self.synonyms.iter().chain(self.flags.keys());
        let mut names = groups
            .chain([&self.switches])
            .flat_map(|it| it.split_whitespace());
        names.any(|listed| listed == name)
    }

    /// The most that arguments which cannot be read may raise the class to. A guess is never risky.
    pub(super) fn ceiling(&self) -> Class {
        let flags = self.flags.values().flat_map(|flag| {
            let roles = flag.value.iter().chain(flag.operands.iter().flatten());
            roles.map(|role| role.ceiling()).chain(flag.class)
        });
        let operands = self.operands.iter().chain(&self.last);
        let classes = flags.chain(operands.map(|role| role.ceiling()));
        let floor = match self.strict {
            true => Class::Other,
            false => Class::ReadOnly,
        };
        classes.fold(floor, Class::max).min(Class::Other)
    }
}
