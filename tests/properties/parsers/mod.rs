//! What holds of each parser, whatever its input. An input is read or classified, and never run.

pub mod arguments;
pub mod git_config;
#[cfg(target_os = "linux")]
pub mod guard;
pub mod proxy;
pub mod rules;
pub mod sbpl;
pub mod sed_awk;
pub mod shell;

use std::ffi::OsString;
use std::sync::LazyLock;

use fastrand::Rng;
use pi_perm::internals::classify::{Command, Context, Effects, Programs, classify};
use pi_perm::internals::host::Host;

pub struct Parser {
    /// Panics if a property does not hold.
    pub check: fn(&[u8]),
    /// Whole inputs to start from.
    samples: &'static [&'static str],
    /// What to put into them, with `¦` between.
    tokens: &'static str,
}

impl Parser {
    /// Makes one change to `input`, or starts it from a sample.
    pub fn mutate(&self, random: &mut Rng, input: &mut Vec<u8>) {
        let sample = self.samples[random.usize(..self.samples.len())];
        let tokens = Vec::from_iter(self.tokens.split('¦'));
        let token = tokens[random.usize(..tokens.len())];
        // Half of the changes fall between words.
        let mut at = random.usize(..=input.len());
        if random.bool() {
            at += input[at..]
                .iter()
                .take_while(|b| !b.is_ascii_whitespace())
                .count();
        }
        let some = at..input.len().min(at + random.usize(1..5));
        let (place, new) = match random.u8(..10) {
            _ if input.is_empty() => (0..0, sample),
            0 => (at..at, sample),
            1 | 2 => (some, ""),
            3 => (some, token),
            _ => (at..at, token),
        };
        input.splice(place, new.bytes());
    }
}

/// A machine on which neither home nor the workspace exists, so that no file sways an answer.
static HOST: LazyLock<Host> = LazyLock::new(|| Host {
    system: pi_perm::internals::host::System::NATIVE,
    home: "/nowhere/me".into(),
    cwd: "/nowhere/me/app".into(),
    binary: None,
    vars: Default::default(),
});

/// `None` if the command is past a limit.
fn read(command: &Command) -> Option<Effects> {
    let context = Context {
        host: &HOST,
        workspace: std::slice::from_ref(&HOST.cwd),
        programs: &Programs::new(),
        git_alias: |_, _, _| None,
    };
    let effects = classify(command, context).ok()?;
    let mut paths = effects.parts.iter().flat_map(|part| &part.paths);
    assert!(paths.all(|used| used.path.is_absolute()), "{effects:?}");
    Some(effects)
}

fn read_script(script: &str) -> Option<Effects> {
    read(&Command::Script(script.into()))
}

fn read_argv(words: &[&str]) -> Option<Effects> {
    read(&Command::Argv(words.iter().map(OsString::from).collect()))
}

/// Whether a deny rule for exactly `command` would match some part.
fn shows(effects: &Effects, command: &str) -> bool {
    let mut spellings = effects.parts.iter().flat_map(|part| &part.spellings.deny);
    spellings.any(|spelling| spelling == command)
}

/// The input as text, unless it has a character that bash treats specially even in quotes.
fn quotable(input: &[u8]) -> Option<&str> {
    let text = str::from_utf8(input).ok();
    text.filter(|text| !text.contains(['\0', '\x01', '\x7f']))
}
