//! The subcommands that connect pi-perm to Pi.

mod run;
mod setup;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;

use super::Finished;
use crate::agents::pi::{bridge, file};
use crate::host::Host;
use crate::text::printable_path;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum PiCommand {
    /// Install the extension that makes pi-perm Pi's backend
    Install(setup::Install),
    /// Remove that extension
    Uninstall(setup::Uninstall),
    /// What the Pi extension calls
    #[command(subcommand, hide = true)]
    Pi(Service),
}

#[derive(Debug, Subcommand)]
pub enum Service {
    /// Answer the extension's JSON lines
    Bridge,
    /// Run a program in the sandbox of a tool call, as stdin orders
    Run,
    /// Do a file tool's I/O
    File {
        #[arg(value_parser = super::values::file_operation())]
        operation: file::Operation,
        path: PathBuf,
    },
}

impl PiCommand {
    pub fn run(self, host: &Host) -> Finished {
        match self {
            Self::Install(install) => install.run(host),
            Self::Uninstall(uninstall) => uninstall.run(host),
            Self::Pi(service) => service.run(host),
        }
    }
}

impl Service {
    fn run(self, host: &Host) -> Finished {
        match self {
            Self::Bridge => bridge::serve(host, &mut io::stdin().lock(), &mut io::stdout().lock())?,
            Self::Run => return run::run(host),
            Self::File { operation, path } => {
                operation
                    .run(&path)
                    .map_err(|error| format!("{}: {error}", printable_path(&path)))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
