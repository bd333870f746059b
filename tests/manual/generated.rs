//! The man pages and completions match the command line.
//!
//! `UPDATE=1 cargo test --test manual` writes `man/` and `completions/` afresh.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::Shell;
use pi_perm::internals::cli::Cli;

use crate::{commands, in_repository};

fn generated() -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for (shell, name) in [
        (Shell::Bash, "pi-perm.bash"),
        (Shell::Zsh, "_pi-perm"),
        (Shell::Fish, "pi-perm.fish"),
    ] {
        let script = files
            .entry(in_repository("completions").join(name))
            .or_default();
        clap_complete::generate(shell, &mut Cli::command(), "pi-perm", script);
    }
    for (_, command) in commands() {
        let page = clap_mangen::Man::new(command);
        page.render(
            files
                .entry(in_repository("man").join(page.get_filename()))
                .or_default(),
        )
        .unwrap();
    }
    files
}

#[test]
fn man_pages_and_completions_are_current() {
    let wanted = generated();
    if std::env::var_os("UPDATE").is_some() {
        wanted
            .iter()
            .for_each(|(path, contents)| fs::write(path, contents).unwrap());
    }
    let entries = ["man", "completions"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(in_repository(folder)).unwrap());
    let paths = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("pi-perm.toml.5"));
    let found = BTreeMap::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap())));
    let stale = Vec::from_iter(
        wanted
            .keys()
            .chain(found.keys())
            .filter(|path| wanted.get(*path) != found.get(*path)),
    );
    assert!(
        stale.is_empty(),
        "run UPDATE=1 cargo test --test manual; stale: {stale:#?}"
    );
}
