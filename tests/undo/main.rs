//! Whatever a command did to the workspace can be seen and taken back.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod diff;
mod git;
mod random;
mod room;
mod routes;

use common::{Fixture, Ran};
use serde_json::Value;

/// Runs the script in the variable `SCRIPT`, as a program that the classifier cannot see into would.
const HIDDEN: &str = r#"perl -e 'exec "bash", "-c", $ENV{SCRIPT}'"#;

/// A repository with tracked, changed, untracked and ignored files.
fn project() -> Fixture {
    let fixture = Fixture::new();
    let set_up = r"mkdir -p src/deep empty && echo a > src/a && echo b > src/deep/b && ln -s src/a link
        printf '*.log\nnode_modules/\n/target\n' > .gitignore && git add -A && git commit -qm second
        echo changed >> src/a; echo notes > notes; chmod 640 notes; echo log > run.log";
    fixture.bash(set_up).ok();
    fixture
}

/// Every name, type, mode, number of links, link target and checksum in the workspace. Git may
/// refresh its index at any time, so only what is staged counts.
fn tree(fixture: &Fixture) -> String {
    let script = r"find . ! -path ./.git/index \( -type f -printf '%p %m %n\n' -o -printf '%p %y %m %l\n' \) | sort
        find . -type f ! -path ./.git/index -exec cksum {} + | sort; git ls-files -s 2>/dev/null; :";
    let mut command = std::process::Command::new("bash");
    command.args([
        "-c",
        &script.replace("git ls", "git -c safe.directory='*' ls"),
    ]);
    common::finish(command.current_dir(&fixture.workspace)).stdout
}

/// Runs a script that is not shown to the classifier.
#[track_caller]
fn run(fixture: &Fixture, script: &str) -> Ran {
    let mut command = fixture.pi_perm(&["exec", "--", HIDDEN]);
    common::finish(command.env("SCRIPT", script))
}

/// The snapshots, newest first.
fn listed(fixture: &Fixture) -> Vec<Value> {
    let lines = fixture.run(&["undo", "--list", "--json"]).ok();
    Vec::from_iter(
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    )
}

fn oldest(fixture: &Fixture) -> String {
    listed(fixture).last().unwrap()["id"].to_string()
}

/// Runs a script, checks that `undo --last` takes back all that it did, and gives what it said.
#[track_caller]
fn take_back(fixture: &Fixture, script: &str) -> String {
    let before = tree(fixture);
    let said = run(fixture, script).stderr;
    assert_ne!(tree(fixture), before, "{script}\n{said}");
    fixture.run(&["undo", "--last"]).ok();
    assert_eq!(tree(fixture), before, "{script}");
    said
}
