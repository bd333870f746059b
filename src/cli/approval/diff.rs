//! `pi-perm diff`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Args;

use super::undo::{NOTHING, Which};
use crate::cli::Finished;
use crate::engine::diff;
use crate::host::Host;
use crate::store::undo::Span;
use crate::text::printable;

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  pi-perm diff\n  pi-perm diff --since 12")]
pub struct Diff {
    /// The snapshots to show as one change; with none, the newest of this workspace
    #[arg(value_name = "ID", conflicts_with = "since")]
    ids: Vec<u64>,

    /// Show this snapshot and every later one of its workspace
    #[arg(long, value_name = "ID")]
    since: Option<u64>,
}

impl Diff {
    pub fn run(self, host: &Host) -> Finished {
        let which = match self.since {
            Some(id) => Which::Since(id),
            None if self.ids.is_empty() => Which::Last,
            None => Which::These(&self.ids),
        };
        let snapshots = which.find(host, None)?;
        if snapshots.is_empty() {
            eprintln!("pi-perm: {NOTHING}");
            return Ok(ExitCode::SUCCESS);
        }
        let mut text = diff::render(host, &Span::new(snapshots)?)?;
        if io::stdout().is_terminal() {
            let line =
                |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n";
            text = text.lines().map(line).collect();
        }
        io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
