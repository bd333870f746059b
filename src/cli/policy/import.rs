//! `pi-perm import`.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::cli::Finished;
use crate::host::Host;
use crate::policy::access::Workspace;
use crate::policy::config::import::import;
use crate::text::{printable, printable_path};

pub fn run(host: &Host) -> Finished {
    let imported = import(host, &Workspace::find(host, &[])?)?;
    let mut out = io::stdout();
    if imported.is_empty() {
        writeln!(out, "no other tool's file is in use: nothing to import")?;
    }
    for file in &imported {
        let from = printable_path(&file.from);
        let Some(edited) = &file.into else {
            writeln!(out, "{from}: left out: read it, then run `pi-perm trust`")?;
            continue;
        };
        super::print_edit(&from, edited)?;
        for rule in file.widened.iter().filter(|_| edited.changed) {
            writeln!(
                out,
                "note: {} now holds for commands too, git included",
                printable(rule)
            )?;
        }
        for notice in &file.notices {
            writeln!(out, "note: {notice}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
