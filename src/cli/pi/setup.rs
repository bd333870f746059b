//! `pi-perm install` and `pi-perm uninstall`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use crate::agents::pi::{install, rivals};
use crate::cli::Finished;
use crate::host::Host;
use crate::text::printable_path;

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Agent {
    /// The Pi coding agent
    Pi,
}

#[derive(Debug, Args)]
#[command(
    after_help = "Example:\n  pi-perm install pi\n\nRun it again after each upgrade of pi-perm."
)]
pub struct Install {
    agent: Agent,

    /// Install even if another extension seems to clash with this one
    #[arg(long)]
    force: bool,
}

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  pi-perm uninstall pi")]
pub struct Uninstall {
    agent: Agent,
}

impl Install {
    pub fn run(self, host: &Host) -> Finished {
        let remedies = if self.force {
            Vec::new()
        } else {
            rivals::find(host)?
        };
        if !remedies.is_empty() {
            let advice = remedies.join("\n  ");
            return Err(format!(
                "nothing was installed: another extension registers --permission-mode or one of \
                 pi-perm's tools, and Pi does not start with two. First:\n  {advice}\nYour rules and model profiles keep working."
            )
            .into());
        }
        let binary = host
            .binary
            .as_deref()
            .ok_or("cannot tell where this binary is")?;
        install::install(host, binary)?;
        let folder = printable_path(&install::folder(host));
        writeln!(
            io::stdout(),
            "Installed {folder}\nStart Pi, or type /reload in it."
        )?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Uninstall {
    pub fn run(self, host: &Host) -> Finished {
        let folder = printable_path(&install::folder(host));
        match install::uninstall(host)? {
            true => writeln!(
                io::stdout(),
                "Removed {folder}\nYour config and audit log are kept."
            )?,
            false => writeln!(io::stdout(), "Nothing is installed at {folder}")?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
