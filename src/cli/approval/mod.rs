//! The subcommands about grants and what was decided.

mod diff;
mod grant;
mod grants;
mod log;
mod table;
mod undo;

use clap::Subcommand;

use super::Finished;
use crate::host::Host;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ApprovalCommand {
    /// Allow something ahead of time, and print the grant's file
    Grant(grant::NewGrant),
    /// List or revoke grants
    Grants(grants::Grants),
    /// Show what was decided
    Log(log::Log),
    /// Put back what commands changed
    Undo(undo::Undo),
    /// Show what a command changed, as a unified diff
    Diff(diff::Diff),
}

impl ApprovalCommand {
    pub fn run(self, host: &Host) -> Finished {
        match self {
            Self::Grant(grant) => grant.run(host),
            Self::Grants(grants) => grants.run(host),
            Self::Log(log) => log.run(host),
            Self::Undo(undo) => undo.run(host),
            Self::Diff(diff) => diff.run(host),
        }
    }
}
