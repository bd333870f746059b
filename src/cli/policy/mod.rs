//! The subcommands that show and change the policy.

mod batch;
mod check;
mod import;
mod mode;
mod rules;
mod status;
mod test;
mod trust;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::Finished;
use crate::cli::values;
use crate::host::Host;
use crate::policy::Policy;
use crate::policy::access::Workspace;
use crate::policy::config::Scope;
use crate::policy::config::edit::{Edited, Target};
use crate::text::columns::write_row;
use crate::text::printable_path;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum PolicyCommand {
    /// Decide about a command and explain why; run nothing
    Check(check::Arguments),
    /// Show the mode, workspace, settings and config files in force here
    Status(status::Arguments),
    /// List the modes, or choose one
    Mode(mode::ModeArguments),
    /// List the zones' profiles, or give a zone another in the current mode
    Zone(mode::ZoneArguments),
    /// List the rules and where each comes from, or add or remove one
    Rules(rules::Arguments),
    /// Let this project's config files, as they are now, loosen the policy
    Trust(trust::Arguments),
    /// Copy the settings of other permission extensions and Claude Code into pi-perm's config
    #[command(after_help = "Example:\n  pi-perm import")]
    Import,
    /// Check a table of commands against the decisions that you expect
    Test(test::Arguments),
}

impl PolicyCommand {
    pub fn run(self, host: &Host) -> Finished {
        match self {
            Self::Check(arguments) => arguments.run(host),
            Self::Status(arguments) => arguments.run(host),
            Self::Mode(arguments) => arguments.run(host),
            Self::Zone(arguments) => arguments.run(host),
            Self::Rules(arguments) => arguments.run(host),
            Self::Trust(arguments) => arguments.run(host),
            Self::Import => import::run(host),
            Self::Test(arguments) => arguments.run(host),
        }
    }
}

// The file that a change is saved in.
#[derive(Debug, Clone, Copy, Args)]
struct Saving {
    /// The config file to change
    #[arg(long, value_parser = values::scope(), default_value = "global")]
    scope: Scope,
}

impl Saving {
    fn target<'a>(self, host: &'a Host, workspace: &'a Workspace) -> Target<'a> {
        Target {
            host,
            workspace,
            scope: self.scope,
        }
    }
}

fn print_json(value: &impl Serialize) -> Finished {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?;
    Ok(ExitCode::SUCCESS)
}

fn print_edit(what: &str, edited: &Edited) -> io::Result<()> {
    let (mut out, file) = (io::stdout(), printable_path(&edited.path));
    match edited.changed {
        true => writeln!(out, "{what}: saved in {file}")?,
        false => writeln!(out, "{what}: {file} says so already")?,
    }
    if !edited.trusted {
        let advice = "read it, then run `pi-perm trust`";
        writeln!(
            out,
            "note: that file is not trusted, so it can only tighten: {advice}"
        )?;
    }
    Ok(())
}

fn write_notices(policy: &Policy, out: &mut impl Write) -> io::Result<()> {
    let notices = policy.notices();
    (notices.iter()).try_for_each(|notice| write_row(out, "note:", 6, notice))
}

/// Prints a report whose exit status is the answer, and so must outlast a reader that has gone.
fn print_answer(report: &[u8], status: u8) -> Finished {
    match io::stdout().write_all(report) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(status)),
    }
}
