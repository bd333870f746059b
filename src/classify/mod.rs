//! From a command to its [`Effects`]: a class, and the paths, hosts and credentials it needs.

#![forbid(unsafe_code)]

mod aliases;
mod arg;
mod awk;
mod braces;
mod builtins;
mod call;
mod destruction;
mod effects;
mod expand;
mod invoke;
mod lists;
mod network;
mod options;
mod output;
mod paths;
mod program;
mod reader;
mod redirects;
mod roles;
mod sed;
mod simple;
mod statements;
mod suggestion;
mod table;
mod variables;
mod wrappers;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use effects::{Class, Effects, FlagUse, Invocation, Part, PathOp, PathUse, Spellings};

pub use program::Program;

use crate::host::Host;
use crate::shell::{self, Simple, Word};
use crate::text::quoted;
use reader::Reader;

/// A command as it was given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// Text for `bash -c`.
    Script(OsString),
    /// A program and its arguments, run byte for byte.
    Argv(Vec<OsString>),
}

impl Command {
    /// One word is a script and several are an argv.
    pub fn from_words(words: Vec<OsString>) -> Self {
        match <[OsString; 1]>::try_from(words) {
            Ok([script]) => Self::Script(script),
            Err(words) => Self::Argv(words),
        }
    }

    /// The command as a script, for people and for `grant --command`.
    pub fn text(&self) -> String {
        match self {
            Self::Script(script) => script.to_string_lossy().into_owned(),
            Self::Argv(words) => {
                Vec::from_iter(words.iter().map(|w| quoted(&w.to_string_lossy()))).join(" ")
            }
        }
    }
}

/// The entries under `[programs]` in the user's config.
pub type Programs = BTreeMap<String, Program>;

/// Where a command would run.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub host: &'a Host,
    /// The workspace's roots, resolved.
    pub workspace: &'a [PathBuf],
    pub programs: &'a Programs,
    /// What a git alias of some name stands for in some folder.
    pub git_alias: fn(&Host, &Path, &str) -> Option<String>,
}

/// A command past a stated limit.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Shell(#[from] shell::Error),
    #[error(
        "the command's loops and variables expand to more than {} bytes: put it in a file and run that",
        reader::MAX_WORK
    )]
    Work,
}

/// Reads a command and says what it plainly does.
pub fn classify(command: &Command, context: Context<'_>) -> Result<Effects, Error> {
    let mut reader = Reader::new(context, command);
    let given = match command {
        Command::Script(script) => std::slice::from_ref(script),
        Command::Argv(words) => words,
    };
    if given.iter().map(|word| word.len()).sum::<usize>() > shell::MAX_BYTES {
        return Err(shell::Error::Bytes.into());
    }
    if given.iter().any(|word| word.to_str().is_none()) {
        reader.doubt("it is not valid UTF-8");
    }
    match command {
        Command::Script(script) => reader.script(&script.to_string_lossy())?,
        Command::Argv(words) => {
            let words = words.iter().map(|w| Word::literal(&w.to_string_lossy()));
            reader.simple(&Simple {
                text: command.text(),
                words: words.collect(),
                ..Simple::default()
            })?;
        }
    }
    Ok(reader.finish())
}
