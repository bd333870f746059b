//! `grant`, `grants`, and what `exec` makes of them.

use std::fs;
use std::time::Duration;

use pi_perm::internals::approval::grants::{Store, Terms};
use pi_perm::internals::approval::{Approval, Granted, Step, review};
use pi_perm::internals::classify::Command;
use pi_perm::internals::policy::{Kind, Options, Permit, Policy, Request};

use crate::common::{Fixture, Ran, finish};
use crate::*;

fn fixture() -> Fixture {
    with_notes(Fixture::new())
}

#[track_caller]
fn grant(f: &Fixture, args: &[&str]) -> String {
    let file = f.run(&[&["grant"], args].concat()).ok();
    file.strip_suffix('\n').unwrap().to_owned()
}

fn present(f: &Fixture, file: &str, script: &str) -> Ran {
    f.run(&["exec", "--grant", file, "--", script])
}

fn count(f: &Fixture) -> usize {
    json_lines(&f.run(&["grants", "--json"]).ok()).len()
}

/// Is refused, pastes the refusal's lines into a shell, and runs the same command again.
#[track_caller]
fn follow_the_refusal(f: &Fixture, folder: &str, args: &[&str]) -> String {
    let run = || finish(f.pi_perm(args).current_dir(f.path(folder)));
    let message = run().refused();
    let lines = message
        .lines()
        .filter(|line| line.starts_with("  pi-perm grant ") || line.starts_with("  script="));
    let pasted = Vec::from_iter(lines).join("\n");
    finish(
        f.command("bash")
            .args(["-ec", &pasted])
            .current_dir(f.path(folder)),
    )
    .ok();
    run().ok()
}

#[test]
fn the_lines_of_a_refusal_allow_the_command_once() {
    let f = fixture();
    f.write("~/it's\n$(odd) \u{1b}[2J", "odd\n");
    f.write(".env", "A=1\n");
    f.write("sub/file", "");
    for (folder, args, output) in [
        (".", &["exec", "--", CAT][..], NOTES),
        (
            "sub",
            &["-c", "cat ~/notes.txt\ncat ../.env"],
            "my notes\nA=1\n",
        ),
        (
            ".",
            &["exec", "--", "cat", "../../it's\n$(odd) \u{1b}[2J"],
            "odd\n",
        ),
        (
            ".",
            &[
                "exec",
                "--mode",
                "ask",
                "--",
                "echo new >~/new && cat ~/new",
            ],
            "new\n",
        ),
        ("~/", &["exec", "--workspace", "src/app", "--", CAT], NOTES),
    ] {
        assert_eq!(follow_the_refusal(&f, folder, args), output);
        let again = finish(f.pi_perm(args).current_dir(f.path(folder))).refused();
        assert!(!again.contains('\u{1b}'), "{again:?}");
    }
}

#[test]
fn a_long_script_with_many_needs_is_spelled_out_once() {
    let f = fixture();
    let names = Vec::from_iter((0..10).map(|n| format!("~/file{n}")));
    names.iter().for_each(|name| drop(f.write(name, "x")));
    let script = format!("cat {} # {}", names.join(" "), "long ".repeat(1000));
    assert!(f.exec(&script).refused().len() < 2 * script.len());
    assert_eq!(
        follow_the_refusal(&f, ".", &["exec", "--", &script]),
        "x".repeat(10)
    );
}

#[test]
fn long_expired_grants_are_cleared_away() {
    let f = with_notes(Fixture::as_tester());
    let store = Store::new(&host(&f));
    let terms = Terms::new(&Permit::new(Kind::Listen, ""), Duration::from_secs(600));
    let expires = String::from("2020-01-01T00:00:00Z").try_into().unwrap();
    let live = store.issue(terms.clone()).unwrap();
    let dead = store.issue(Terms { expires, ..terms }).unwrap();
    f.bash("touch -t 202001010000 ~/.local/state/pi-perm/grants/.swept")
        .ok();
    grant(&f, &["listen"]);
    assert!(live.file.exists() && !dead.file.exists());
}

#[test]
fn a_sandboxed_command_cannot_grant_itself_anything() {
    let f = fixture();
    let ran = f.exec(&format!("pi-perm grant read ~/notes.txt --command '{CAT}'"));
    assert!(ran.code != 0 && ran.stdout.is_empty(), "{ran:?}");
    assert_eq!(count(&f), 0);
}

#[test]
fn removing_a_link_is_granted_on_the_link() {
    let f = fixture();
    f.bash("ln -s notes.txt ~/link").ok();
    follow_the_refusal(&f, ".", &["exec", "--", "rm ~/link"]);
    assert!(!f.exists("~/link") && f.exists("~/notes.txt"));
}

#[test]
fn a_presented_grant_works_once_and_no_copy_of_it_does() {
    let f = fixture();
    let file = grant(&f, &["read", "~/notes.txt"]);
    f.exec(CAT).refused();
    let beside = file.replace(".json", "0.json");
    f.bash(&format!(
        "cp {file} copy; ln {file} ~/link; cp {file} {beside}"
    ))
    .ok();
    for copy in ["copy", "~/link", &beside] {
        assert_says(&present(&f, copy, CAT).refused(), "not issued");
    }
    assert_eq!(present(&f, &file, CAT).ok(), NOTES);
    assert_says(&present(&f, &file, CAT).refused(), "already been used");
    f.bash(&format!("cp copy {file}")).ok();
    assert_says(&present(&f, &file, CAT).refused(), "already been used");
}

#[test]
fn an_edited_expired_or_missing_grant_refuses_even_a_harmless_command() {
    let f = fixture();
    let edited = grant(&f, &["read", "~/other.txt"]);
    let text = fs::read_to_string(&edited).unwrap();
    fs::write(&edited, text.replace("other.txt", "notes.txt")).unwrap();
    let expired = grant(
        &f,
        &["read", "~/notes.txt", "--command", CAT, "--ttl", "1ms"],
    );
    std::thread::sleep(Duration::from_millis(5));
    for (file, cause) in [
        (&*edited, "not issued"),
        (&expired, "expired"),
        ("none", "does not exist"),
        (".", "not issued"),
    ] {
        for script in [CAT, "echo ran"] {
            assert_says(&present(&f, file, script).refused(), cause);
        }
    }
    f.exec(CAT).refused();
}

#[test]
fn a_bound_grant_is_for_its_command_and_workspace_alone() {
    let f = fixture();
    let file = grant(&f, &["read", "~/notes.txt", "--command", CAT]);
    f.exec("cat  ~/notes.txt").refused();
    assert_says(
        &present(&f, &file, "head ~/notes.txt").refused(),
        "another command",
    );
    let elsewhere = f.write("~/src/other/file", "");
    let there = |args| finish(f.pi_perm(args).current_dir(elsewhere.parent().unwrap())).refused();
    there(&["exec", "--", CAT][..]);
    assert_says(
        &there(&["exec", "--grant", &file, "--", CAT]),
        "another workspace",
    );
    assert_eq!(f.exec(CAT).ok(), NOTES);
}

#[test]
fn of_24_racers_as_many_win_as_there_are_grants() {
    let f = fixture();
    let race = |args: &[&str]| {
        let all = together((0..24).map(|_| f.pi_perm(args)));
        let (won, lost): (Vec<_>, Vec<_>) = all.into_iter().partition(|ran| ran.stdout == NOTES);
        lost.into_iter().for_each(|ran| drop(ran.refused()));
        won.len()
    };
    let file = grant(&f, &["read", "~/notes.txt"]);
    assert_eq!(race(&["exec", "--grant", &file, "--", CAT]), 1);
    for _ in 0..3 {
        grant(&f, &["read", "~/notes.txt", "--command", CAT]);
    }
    assert_eq!(race(&["exec", "--", CAT]), 3);
}

#[test]
fn nothing_is_used_up_by_a_check_or_a_refused_command() {
    let f = fixture();
    let file = grant(&f, &["read", "~/notes.txt"]);
    let message = present(&f, &file, "cat ~/notes.txt ~/other.txt").refused();
    assert_eq!(message.matches("pi-perm grant").count(), 1, "{message}");
    grant(&f, &["read", "~/notes.txt", "--command", CAT]);
    f.run(&["check", "--", CAT]);
    assert_eq!(count(&f), 2);
}

#[test]
fn grants_are_spent_all_or_none_and_can_be_restored() {
    let f = with_notes(Fixture::as_tester());
    let [shared, own] = [(); 2].map(|()| grant(&f, &["read", "~/notes.txt"]).into());
    let policy = Policy::load(&host(&f), &Options::default()).unwrap();
    let request = Request::from(Command::Script(CAT.into()));
    let verdict = policy.decide(&request).unwrap();
    let granted = |grant_files| -> Granted {
        match review(&policy, &request, &verdict, grant_files, &[]) {
            Ok(Step::Settled(Approval::Granted(granted))) => granted,
            other => panic!("{other:?}"),
        }
    };
    let files = [own, shared];
    let (loser, winner) = (granted(&files), granted(&files[1..]));
    let spent = winner.spend().unwrap().unwrap();
    assert!(loser.spend().unwrap().is_err());
    assert_eq!(count(&f), 1);
    spent.restore().unwrap();
    assert_eq!(count(&f), 2);
}

#[test]
fn a_grant_widens_the_sandbox_for_what_the_text_does_not_show() {
    let f = fixture();
    f.write("show.sh", CAT);
    let without = f.exec("sh show.sh");
    assert!(
        without.code == 1 && without.stdout.is_empty(),
        "{without:?}"
    );
    grant(&f, &["read", "~/notes.txt", "--command", "sh show.sh"]);
    assert_eq!(f.exec("sh show.sh").ok(), NOTES);
}

#[test]
fn a_folder_grant_covers_what_is_in_it_but_no_secret() {
    let f = fixture();
    f.write("~/data/deep/file", "file\n");
    f.write("~/data/.env", "CANARY");
    f.write("~/database", "CANARY");
    in_session(&f, "s", &["grant", "read", "~/data", "--session"]).ok();
    let exec = |script| in_session(&f, "s", &["exec", "--", script]);
    assert_eq!(exec("cat ~/data/deep/file").ok(), "file\n");
    assert_says(&exec("cat ~/data/.env").refused(), "secret");
    exec("cat ~/database").refused();
    exec("touch ~/data/new").refused();

    let file = grant(&f, &["write", "~/data"]);
    assert_eq!(present(&f, &file, "cat ~/data/deep/file").ok(), "file\n");
}

#[test]
fn a_grant_does_not_follow_a_link_made_later() {
    let f = fixture();
    f.write("~/private/file", "CANARY");
    f.write("~/data/file", "");
    let files = ["~/data", "~/data/file"].map(|path| grant(&f, &["read", path]));
    f.bash("rm -r ~/data && ln -s private ~/data").ok();
    for file in files {
        assert_says(
            &present(&f, &file, "sh -c 'cat $HOME/data/file'").refused(),
            "symlink",
        );
    }
}

#[test]
fn no_grant_outranks_a_deny() {
    let f = fixture();
    let unsandboxed = grant(&f, &["unsandboxed", "--command", "touch made"]);
    f.run(&[
        "exec",
        "--mode",
        "readOnly",
        "--grant",
        &unsandboxed,
        "--",
        "touch made",
    ])
    .refused();
    assert!(!f.exists("made"));

    grant(&f, &["read", "~/notes.txt", "--command", CAT]);
    f.config("[permissions]\ndeny = ['Read(~/notes.txt)']\n");
    assert!(!f.exec(CAT).refused().contains("pi-perm grant"));
    assert_says(
        &f.run(&["grant", "read", "~/notes.txt"]).refused(),
        "denies",
    );
}

#[test]
fn a_session_grant_lasts_in_its_session_and_its_forks() {
    let f = with_notes(Fixture::as_tester());
    let file = in_session(&f, "a", &["grant", "read", "~/notes.txt", "--session"]).ok();
    let presenting = ["exec", "--grant", file.trim(), "--", CAT];
    for args in [
        &presenting[..],
        &["exec", "--", CAT],
        &["exec", "--", "head ~/notes.txt"],
    ] {
        assert_eq!(in_session(&f, "a", args).ok(), NOTES);
        in_session(&f, "b", args).refused();
        f.run(args).refused();
    }
    for _ in 0..2 {
        Store::new(&host(&f)).copy_session("a", "b").unwrap();
    }
    assert_eq!(count(&f), 2);
    f.run(&["grants", "clear", "--session", "a"]).ok();
    in_session(&f, "a", &["exec", "--", CAT]).refused();
    assert_eq!(in_session(&f, "b", &["exec", "--", CAT]).ok(), NOTES);
}

#[test]
fn a_session_grant_lapses_when_its_path_becomes_a_secret() {
    let f = fixture();
    f.write("~/keys/a.pem/file", "");
    in_session(&f, "s", &["grant", "read", "~/keys/a.pem", "--session"]).ok();
    f.bash("rm -r ~/keys/a.pem && echo CANARY >~/keys/a.pem")
        .ok();
    in_session(&f, "s", &["exec", "--", "cat ~/keys/a.pem"]).refused();
}

#[test]
fn what_cannot_be_granted_is_refused_with_the_cause() {
    let f = fixture();
    f.write(".env", "CANARY");
    f.bash("ln -s ~/.local/state/pi-perm state").ok();
    for (args, code, cause) in [
        (&["read"][..], 125, "a path"),
        (&["fly", "x"], 125, "possible values"),
        (&["run"], 125, "--command"),
        (&["unsandboxed", "ls"], 125, "--command"),
        (&["env", "TOKEN=CANARY"], 125, "name alone"),
        (&["listen", "70000"], 125, "port"),
        (&["host", "https://example.com/"], 125, "host:port"),
        (&["read", "x", "--ttl", "0s"], 125, "--ttl"),
        (&["read", "x", "--ttl", "99999years"], 125, "--ttl"),
        (&["read", "~/.local/state/pi-perm/grants"], 126, "own state"),
        (&["write", "state/audit.jsonl"], 126, "own state"),
        (&["read", ".env", "--session"], 126, "once at a time"),
        (&["write", ".git/hooks", "--session"], 126, "once at a time"),
        (
            &["unsandboxed", "--command", "ls", "--session"],
            126,
            "once at a time",
        ),
    ] {
        let ran = in_session(&f, "s", &[&["grant"], args].concat());
        assert!(
            ran.code == code && ran.stdout.is_empty() && !ran.leaks(),
            "{args:?}: {ran:?}"
        );
        assert_says(&ran.stderr, cause);
    }
    assert_says(
        &f.run(&["grant", "read", "x", "--session"]).stderr,
        "PI_SESSION_ID",
    );
    assert_eq!(count(&f), 0);
}

#[test]
fn a_token_or_heredoc_in_a_granted_command_is_not_stored() {
    let f = fixture();
    let script = "TOKEN=CANARY sh -c 'echo done'";
    grant(&f, &["run", script]);
    grant(&f, &["run", "cat >file <<END\nCANARY\nEND"]);
    assert!(!f.run(&["grants"]).leaks());
    assert_eq!(
        f.run(&["exec", "--mode", "ask", "--", script]).ok(),
        "done\n"
    );
    assert_no_canary_is_stored(&f);
}

#[test]
fn twenty_parallel_writers_lose_nothing_and_grants_can_be_revoked() {
    let f = fixture();
    let file = grant(&f, &["read", "~/notes.txt", "--command", CAT]);
    let writer = |n| f.pi_perm(&["grant", "listen", &format!("80{n}")]);
    together((0..20).map(writer))
        .into_iter()
        .for_each(|ran| drop(ran.ok()));
    assert_eq!(count(&f), 21);

    let table = f.run(&["grants"]).ok();
    let row = table.lines().find(|row| row.contains(CAT)).unwrap();
    assert_eq!(f.run(&["grants", "revoke", &row[..8], "unknown"]).code, 125);
    assert_eq!(count(&f), 21);
    f.run(&["grants", "revoke", &row[..8]]).ok();
    assert_says(&present(&f, &file, CAT).refused(), "revoked");
    assert_eq!(f.run(&["grants", "clear"]).ok(), "Revoked 20 grants.\n");
    assert_eq!(count(&f), 0);
}

#[test]
fn a_full_disk_issues_no_grant() {
    let f = fixture();
    let ran = f.bash(&format!(
        "{} pi-perm grant read ~/notes.txt --command '{CAT}'",
        room_for(0)
    ));
    assert_eq!((ran.code, ran.stdout.as_str()), (125, ""));
    f.exec(CAT).refused();
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_is_refused_with_a_way_out() {
    let f = fixture();
    f.bash(r"mkdir ~/old && echo kept >~/old/$'caf\xe9' && ln -s ~/old/caf* link")
        .ok();
    for script in [
        r"pi-perm grant read ~/old/$'caf\xe9'",
        "pi-perm grant read link",
    ] {
        let ran = f.bash(script);
        assert_eq!((ran.code, ran.stdout.as_str()), (125, ""));
        assert_says(&ran.stderr, "not UTF-8: grant a folder above it");
    }
    let message = f.exec("cat link").refused();
    assert_says(&message, "not UTF-8: grant a folder above it");
    assert!(!message.contains("pi-perm grant"), "{message}");
    assert_eq!(count(&f), 0);
    let folder = grant(&f, &["read", "~/old"]);
    assert_eq!(present(&f, &folder, "cat ~/old/*").ok(), "kept\n");
}

#[test]
fn a_socket_that_runs_things_outside_is_not_granted_for_a_session() {
    let mut fixture = Fixture::new();
    fixture.env.push(("PI_SESSION_ID", "one".into()));
    fixture
        .run(&["grant", "socket", "~/docker.sock", "--session"])
        .refused();
    fixture.run(&["grant", "socket", "~/docker.sock"]).ok();
    fixture
        .run(&[
            "grant",
            "socket",
            "~/docker-demo/database.sock",
            "--session",
        ])
        .ok();
}
