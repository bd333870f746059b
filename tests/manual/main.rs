//! The product as its manual and its help describe it.

#[path = "../common/mod.rs"]
mod common;

mod examples;
mod generated;
mod output;
mod state;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use pi_perm::internals::cli::Cli;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The command and each subcommand that its help shows, with the words that call it.
fn commands() -> Vec<(String, clap::Command)> {
    let mut top = Cli::command().disable_help_subcommand(true);
    top.build();
    let (mut waiting, mut all) = (vec![("pi-perm".to_owned(), top)], Vec::new());
    while let Some((words, command)) = waiting.pop() {
        let shown = command.get_subcommands().filter(|sub| !sub.is_hide_set());
        waiting.extend(shown.map(|sub| (format!("{words} {}", sub.get_name()), sub.clone())));
        all.push((words, command));
    }
    all
}
