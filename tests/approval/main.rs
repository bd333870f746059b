//! Grants, the prompt, the judge, forwarding, the audit log and undo.

#[path = "../common/mod.rs"]
mod common;

mod audit;
mod formats;
mod forward;
mod grants;
mod judge;
mod model;
mod prompt;
mod undo;
mod undo_exec;

use std::process::{Command, Stdio};

use pi_perm::internals::host::Host;
use serde_json::Value;

use common::{Fixture, Ran, finish};

/// A command that needs approval in every guarded mode, once [`with_notes`] has made its file.
const CAT: &str = "cat ~/notes.txt";

/// What [`CAT`] prints.
const NOTES: &str = "my notes\n";

fn with_notes(f: Fixture) -> Fixture {
    f.write("~/notes.txt", NOTES);
    f
}

/// The fixture as the library sees it. What the library writes belongs to whoever runs the tests,
/// so the fixture must be [`Fixture::as_tester`].
fn host(f: &Fixture) -> Host {
    Host {
        system: pi_perm::internals::host::System::NATIVE,
        home: f.home.clone(),
        cwd: f.workspace.clone(),
        binary: None,
        vars: std::sync::Arc::new([("HOME".into(), f.home.clone().into())].into()),
    }
}

#[track_caller]
fn in_session(f: &Fixture, session: &str, args: &[&str]) -> Ran {
    finish(f.pi_perm(args).env("PI_SESSION_ID", session))
}

/// Starts all the commands before waiting for any.
fn together(commands: impl Iterator<Item = Command>) -> Vec<Ran> {
    let start = |mut command: Command| {
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let started: Vec<_> = commands.map(start).collect();
    started
        .into_iter()
        .map(|child| child.unwrap().wait_with_output().unwrap().into())
        .collect()
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

const AUDIT_LOG: &str = "~/.local/state/pi-perm/audit.jsonl";

/// Each line of the audit log as `VERDICT by WHO`.
fn decisions(f: &Fixture) -> Vec<String> {
    let words = |line: &Value| format!("{} by {}", line["verdict"], line["by"]).replace('"', "");
    json_lines(&f.read(AUDIT_LOG)).iter().map(words).collect()
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn assert_no_canary_is_stored(f: &Fixture) {
    assert!(f.exists("~/.local/state/pi-perm"));
    assert_eq!(
        f.bash("grep -rs CANARY ~/.local/state ~/.config .pi")
            .stdout,
        ""
    );
}

/// The start of a script after which a write past `kib` KiB is cut short and then fails, as on a
/// full disk. It takes no privilege, unlike mounting a small one.
fn room_for(kib: u32) -> String {
    format!("trap '' XFSZ; ulimit -f {kib};")
}
