//! `explain`: which paths in a failed command's output the policy really denies.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;

use crate::classify::{Command, PathOp};
use crate::cli::{Finished, Scope};
use crate::engine::how_to_grant;
use crate::host::Host;
use crate::policy::Permit;
use crate::policy::access::{Access, Barrier, Op};
use crate::text::{printable, printable_path};

const MOST_BYTES: u64 = 16 << 20;

/// How programs report the errors that the sandbox gives.
const DENIALS: [&str; 6] = [
    "permission denied",
    "not permitted",
    "eacces",
    "eperm",
    "access denied",
    "accessdenied",
];

/// How many lines above such a report a program may name the path.
const LINES_APART: usize = 3;

#[derive(Debug, Args)]
pub struct Explain {
    #[command(flatten)]
    scope: Scope,

    /// The command that failed, to make the grants for
    #[arg(long, value_name = "SCRIPT", allow_hyphen_values = true)]
    command: Option<String>,

    /// The output, instead of reading it from stdin
    #[arg(value_name = "TEXT")]
    text: Vec<String>,
}

impl Explain {
    pub fn run(self, host: &Host) -> Finished {
        let policy = self.scope.policy(host)?;
        let mut bytes = self.text.join(" ").into_bytes();
        if self.text.is_empty()
            && io::stdin().take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES
        {
            return Err("the output is over 16 MiB: pass the end of it, with tail".into());
        }
        let text = String::from_utf8_lossy(&bytes);
        let lines = Vec::from_iter(text.lines());
        let denials = (0..lines.len()).filter(|at| {
            DENIALS
                .iter()
                .any(|d| lines[*at].to_lowercase().contains(d))
        });
        let nearest = |at: usize| {
            let mut above = lines[at.saturating_sub(LINES_APART)..=at].iter().rev();
            above.find_map(|line| Some(paths_in(host, line)).filter(|paths| !paths.is_empty()))
        };
        let paths = BTreeSet::from_iter(denials.filter_map(nearest).flatten());
        let mut denied = Vec::from_iter(
            paths
                .iter()
                .filter_map(|path| barrier(&policy.access, path)),
        );
        denied.sort_by(|one, other| one.0.cmp(&other.0));
        denied.dedup();

        let mut out = io::stdout().lock();
        if denied.is_empty() {
            writeln!(
                out,
                "This output shows no refusal of a path that the policy denies. `pi-perm exec --trace` lists every refusal."
            )?;
        }
        let command = self.command.map(|script| Command::Script(script.into()));
        for (path, op, barrier) in denied {
            let permit = Permit::for_path(op, &path);
            let why = barrier.to_string();
            writeln!(
                out,
                "The policy denies {} {}: {}",
                permit.kind,
                printable_path(&path),
                printable(&why)
            )?;
            if barrier.grantable() {
                writeln!(out, "  {}", how_to_grant(&permit, command.as_ref()))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// What keeps a command from reading `path`, else from writing it.
fn barrier(access: &Access, path: &Path) -> Option<(PathBuf, Op, Barrier)> {
    let actions = [PathOp::Read, PathOp::Write].into_iter();
    // What does not exist would have given another error, had it been read.
    actions
        .skip(usize::from(!path.exists()))
        .find_map(|action| {
            let (real, answer) = access.check_named(path, action);
            Some((real, action.into(), answer.err()?))
        })
}

/// What looks like a path in a line of an error message, other than the program that printed it.
fn paths_in(host: &Host, line: &str) -> Vec<PathBuf> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    let fields = line
        .split(": ")
        .skip(usize::from(line.matches(": ").count() > 1));
    let words = fields
        .clone()
        .flat_map(|field| field.split([' ', '(', ')', ',']));
    let unquoted = fields
        .chain(words)
        .filter(|text| !text.contains(['\'', '"', '`', '‘']));
    let candidates = quoted
        .chain(unquoted)
        .map(|text| text.trim().trim_end_matches([':', '.']));
    let is_path = |text: &&str| {
        let rooted = text.starts_with('/') || text.starts_with("~/") || text.starts_with('.');
        !text.is_empty() && (rooted || host.cwd.join(text).exists())
    };
    let all = Vec::from_iter(candidates.filter(is_path));
    // The first word of a path with a space in it is no path of its own.
    let is_whole = |text: &&&str| {
        !all.iter().any(|other| {
            other
                .strip_prefix(**text)
                .is_some_and(|r| r.starts_with(' '))
                && host.absolute(other.as_ref()).exists()
        })
    };
    let is_prose = |text: &&&str| {
        text.contains(' ')
            && !host.absolute(text.as_ref()).exists()
            && !line.contains(&format!("'{text}'"))
    };
    all.iter()
        .filter(|text| is_whole(text) && !is_prose(text))
        .map(|text| host.absolute(text.as_ref()))
        .collect()
}
