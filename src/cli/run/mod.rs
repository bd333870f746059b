//! The subcommands that run a command or describe its sandbox.

mod doctor;
mod exec;
mod explain;
mod profile;

use clap::Subcommand;
pub use exec::{Exec, as_shell, launch};

use super::Finished;
use crate::host::Host;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum RunCommand {
    /// Decide on a command, and run it in its sandbox
    ///
    /// Ends with the command's own status or signal. Its own statuses are 126 (refused) and 125
    /// (pi-perm failed); nothing has run then.
    #[command(
        after_help = "Examples:\n  pi-perm exec -- 'git status | head'\n  pi-perm exec --mode readOnly -- rg -n TODO src"
    )]
    Exec(exec::Exec),
    /// Print the sandbox that exec would build, and run nothing
    #[command(after_help = "Example:\n  pi-perm profile -- 'npm install'")]
    Profile(profile::Profile),
    /// Say which paths in a failed command's output the policy really denies
    #[command(after_help = "Example:\n  pi-perm exec -- make 2>&1 | pi-perm explain")]
    Explain(explain::Explain),
    /// Try each promise on this host, and say what holds and how
    #[command(after_help = "Example:\n  pi-perm doctor")]
    Doctor(doctor::Doctor),
    /// Run a program in the read-only sandbox, to ask it for its registry
    #[command(hide = true)]
    ReadOnly { argv: Vec<std::ffi::OsString> },
}

impl RunCommand {
    pub fn run(self, host: &Host) -> Finished {
        match self {
            Self::Exec(exec) => exec.run(host),
            Self::Profile(profile) => profile.run(host),
            Self::Explain(explain) => explain.run(host),
            Self::Doctor(doctor) => doctor.run(host),
            Self::ReadOnly { argv } => {
                Ok(exec::end_like(crate::engine::run_read_only(host, argv)?))
            }
        }
    }
}
