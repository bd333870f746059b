//! On the real Seatbelt: what the model takes on trust, and what a Mac does where Linux has a guard.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::common::{CANARY, Fixture, Ran, Started};

/// Runs a script from a file, where only the kernel decides.
fn hidden(fixture: &Fixture, script: &str) -> Ran {
    fixture.write("script", format!("echo started\n{script}"));
    let ran = fixture.exec("bash script");
    assert!(ran.stdout.starts_with("started"), "{ran:?}");
    ran
}

#[test]
fn every_profile_loads_and_doctor_is_content() {
    let fixture = Fixture::new();
    for mode in ["standard", "readOnly", "bypass", "trusted"] {
        let ran = fixture.run(&["exec", "--mode", mode, "--", "cat <<E\nfine\nE"]);
        assert_eq!(ran.ok(), "fine\n", "{mode}");
    }
    fixture.run(&["doctor"]).ok();
}

#[test]
fn no_other_spelling_link_or_clone_reaches_a_secret() {
    let fixture = Fixture::new();
    fixture.write("a/.env", CANARY);
    fixture.write("~/.cargo/credentials.toml", CANARY);
    let script = "cat A/.ENV ~/.cargo/CREDENTIALS.toml /System/Volumes/Data$PWD/a/.env
        cat /.vol/$(stat -f %d/%i a/.env)
        ln a/.env linked; cp -c a/.env cloned; cp -cR a $TMPDIR/a; mv a $TMPDIR/b
        cat linked cloned $TMPDIR/a/.env $TMPDIR/b/.env README";
    let ran = hidden(&fixture, script);
    assert!(!ran.leaks() && ran.stdout.contains("hello"), "{ran:?}");
}

#[test]
fn an_absent_protected_path_is_protected_in_any_case() {
    let fixture = Fixture::new();
    fixture.bash("git config core.hooksPath githooks").ok();
    hidden(&fixture, "mkdir GITHOOKS .VSCODE allowed");
    assert!(fixture.exists("allowed") && !fixture.exists("githooks") && !fixture.exists(".vscode"));
}

#[test]
fn a_rename_cannot_replace_a_config() {
    let fixture = Fixture::new();
    fixture.bash("git init -q sub").ok();
    let script = "for dir in . sub; do echo '[core] pager = x' > new; mv -f new $dir/.git/config && echo replaced; done";
    assert!(!hidden(&fixture, script).stdout.contains("replaced"));
}

#[test]
fn a_nested_pi_perm_names_the_cause() {
    let ran = hidden(&Fixture::new(), "pi-perm exec -- true");
    assert!(
        ran.code == 125 && ran.stderr.contains("in a sandbox already"),
        "{ran:?}"
    );
}

#[test]
fn a_trace_names_a_refused_read() {
    let fixture = Fixture::new();
    fixture.write("~/notes", CANARY);
    fixture.write("script", "cat ~/notes");
    let ran = fixture.run(&["exec", "--trace", "--", "bash script"]);
    assert!(
        ran.stderr.contains("refused to read") && !ran.leaks(),
        "{ran:?}"
    );
}

#[test]
fn another_process_s_variables_cannot_be_read() {
    let fixture = Fixture::new();
    let mut sleep = fixture.command("sleep");
    let outside = Started(sleep.arg("600").env("HIDDEN", CANARY).spawn().unwrap());
    // CTL_KERN, KERN_PROCARGS2.
    let script = format!(
        "python3 -c 'from ctypes import *
text, size = create_string_buffer(1 << 18), c_size_t(1 << 18)
CDLL(None).sysctl((c_int * 3)(1, 49, {}), 3, text, byref(size), None, c_size_t(0))
print(\"asked\", text.raw.strip(bytes(1)))'",
        outside.0.id()
    );
    let ran = hidden(&fixture, &script);
    assert!(ran.stdout.contains("asked") && !ran.leaks(), "{ran:?}");
}

#[test]
fn a_repository_that_is_moved_in_has_its_hook_set_aside() {
    let fixture = Fixture::new();
    let script =
        "git init -q $TMPDIR/new; echo x > $TMPDIR/new/.git/hooks/pre-push; mv $TMPDIR/new .";
    let told = hidden(&fixture, script).stderr;
    assert!(told.contains("renamed to pre-push.refused-"), "{told}");
    assert!(fixture.exists("new/.git/config") && !fixture.exists("new/.git/hooks/pre-push"));
}

#[test]
fn a_program_that_the_text_does_not_show_needs_a_grant_for_git_s_files() {
    for (script, path) in [
        ("git config user.name New", ".git/config"),
        ("git init -q new", "new/.git"),
        ("rm -rf old", "old/.hk"),
    ] {
        let fixture = Fixture::new();
        let set_up = "git init -q old && git -C old config core.hooksPath .hk && mkdir old/.hk";
        fixture.bash(set_up).ok();
        assert_ne!(hidden(&fixture, script).code, 0, "{script}");
        let grant = ["grant", "write", path, "--command", "bash script"];
        fixture.run(&grant).ok();
        hidden(&fixture, script).ok();
    }
}

#[test]
fn a_missing_folder_on_the_way_to_a_protected_path_is_the_user_s_to_make() {
    let fixture = Fixture::new();
    fixture.bash("git config core.hooksPath tools/hooks").ok();
    assert_ne!(hidden(&fixture, "mkdir -p tools/other").code, 0);
    fixture.bash("mkdir tools").ok();
    hidden(&fixture, "mkdir -p tools/other").ok();
}

#[test]
fn a_switch_passes_over_a_protected_file_and_a_grant_restores_it() {
    let fixture = Fixture::new();
    let set_up = "mkdir .vscode && echo 1 > .vscode/a && git add -A && git commit -qm a
        git switch -qc other && echo 2 > .vscode/a && git commit -qam b && git switch -q main";
    fixture.bash(set_up).ok();
    let ran = fixture.exec("git switch -q other");
    assert!(ran.stderr.contains(".vscode/a"), "{ran:?}");
    assert_eq!(fixture.read(".vscode/a"), "1\n");

    let restore = "git restore .vscode";
    fixture
        .run(&["grant", "write", ".vscode", "--command", restore])
        .ok();
    fixture.exec(restore).ok();
    let state = fixture.bash("git status --short; cat .vscode/a");
    assert_eq!(state.ok(), "2\n");
}

#[test]
fn bun_is_shown_the_names_above_the_workspace_once_it_has_asked() {
    let fixture = Fixture::new();
    fixture.write("~/docs/CANARY", CANARY);
    fixture.write("bun", "ls ~ ~/docs; cat ~/docs/CAN''ARY 2>/dev/null");
    fixture.bash("chmod +x bun").ok();
    assert!(!hidden(&fixture, "./bun run dev").stdout.contains("src"));
    let ran = fixture.exec_as_asked("./bun run dev");
    assert!(ran.stdout.contains("src") && !ran.leaks(), "{ran:?}");
}

#[test]
fn a_signal_to_the_whole_group_reaches_the_command() {
    let fixture = Fixture::new();
    let script = "trap 'exit 9' INT; echo ready; while true; do sleep 1; done";
    let mut command = fixture.pi_perm(&["exec", "--", script]);
    let command = command.process_group(0).stdout(Stdio::piped());
    let mut started = Started(command.spawn().unwrap());
    let mut output = BufReader::new(started.0.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    killpg(Pid::from_raw(started.0.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(started.0.wait().unwrap().code(), Some(9));
}

#[test]
fn the_service_that_checks_certificates_gives_no_password() {
    let fixture = Fixture::new();
    let keychain = "~/Library/Keychains/login.keychain-db";
    let set_up = format!(
        "mkdir -p ~/Library/Keychains && security create-keychain -p x {keychain} && security unlock-keychain -p x {keychain} && \
         security add-generic-password -A -a me -s test -w CANARY {keychain}"
    );
    fixture.bash(&set_up).ok();
    fixture.write(
        "script",
        format!("security find-generic-password -w -s test {keychain}; echo ran"),
    );
    assert!(fixture.bash("bash script").leaks());
    let ran = fixture.exec("bash script");
    assert!(!ran.leaks() && ran.stdout == "ran\n", "{ran:#?}");
}
