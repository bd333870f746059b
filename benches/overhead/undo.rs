//! What recording the workspace costs: the same binary, with undo on and off.

use std::process::Command;

use crate::common::Fixture;
use crate::{measure, work, workspace};

pub const NAME: &str = "undo";

pub fn run() {
    println!("\n| Work | Undo off | Undo on | Ratio |\n| --- | --- | --- | --- |");
    let mut small = workspace(Fixture::as_tester());
    let path = format!(
        "{}/bin:/usr/local/bin:/usr/bin:/bin",
        crate::peers::toolchain().display()
    );
    small.env.push(("PATH", path));
    small.write(".gitignore", ".env\ntarget\nnode_modules\n");
    small.bash(work::PROJECTS).ok();
    small.bash(work::PACKAGE).ok();
    row(
        &small,
        "start: a command that changes nothing",
        "kill -0 $$",
        "",
    );
    row(&small, "start: editing one file", EDIT, "");
    row(
        &small,
        "cargo build",
        "cd rust && cargo build -q --offline",
        "rm -rf rust/target",
    );
    let install = "npm install -s --offline --no-audit --no-save ./lib-1.0.0.tgz";
    row(&small, "npm install", install, "rm -rf node_modules");

    let tree = workspace(Fixture::new());
    let commit = "git add -A && git -c gc.auto=0 commit -qm tree";
    tree.bash(&format!("{} && {commit}", work::tree(500))).ok();
    row(
        &tree,
        "removing 10,000 source files",
        "rm -r src",
        "git checkout -q .",
    );
    let undo = tree.pi_perm(&["undo", "--last"]);
    let (time, status) = measure(
        &tree,
        vec![undo],
        "git checkout -q . && pi-perm exec -- 'rm -r src'",
    )[0];
    assert_eq!(status, Some(0));
    println!("| `undo --last` after that | | {:.0} ms | |", time * 1e3);

    let big = workspace(Fixture::new());
    big.bash(&format!("{} && sync && sleep 2", work::tree(5000)))
        .ok();
    row(&big, "100k files: editing one file", EDIT, "");
    let shadow = "export GIT_DIR=~/shadow GIT_WORK_TREE=.";
    big.bash(&format!("{shadow}; git init -q && {commit}")).ok();
    let mut by_git = big.command("bash");
    by_git.args(["-c", &format!("{EDIT}; {shadow}; {commit}")]);
    let (time, _) = measure(&big, vec![by_git], "")[0];
    println!(
        "| The same in plain bash, with a commit to a shadow git repository | | {:.0} ms | |",
        time * 1e3
    );
}

const EDIT: &str = "echo $RANDOM$RANDOM > README";

fn row(fixture: &Fixture, name: &str, script: &str, reset: &str) {
    let command = |is_on: bool| -> Command {
        let folder = format!("~/undo-{is_on}");
        fixture.write(
            &format!("{folder}/pi-perm/config.toml"),
            format!("undo.workspace = {is_on}"),
        );
        let mut command = fixture.pi_perm(&["exec", "--", script]);
        command.env("XDG_CONFIG_HOME", fixture.path(&folder));
        command
    };
    let [(off, Some(0)), (on, Some(0))] =
        measure(fixture, vec![command(false), command(true)], reset)[..]
    else {
        panic!("{name} failed");
    };
    println!(
        "| {name} | {:.2} ms | {:.2} ms | {:.2}x |",
        off * 1e3,
        on * 1e3,
        on / off
    );
}
