//! A command that is stalled, stopped or killed holds up no other.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::common::{Fixture, Started, eventually, is_running};
use crate::{beside_a_secret, run};

/// Starts a command in a process group of its own, and waits until it has made the file `ready`.
fn start(fixture: &Fixture, script: &str) -> (Started, Pid) {
    fixture.write("job", script);
    let mut command = fixture.pi_perm(&["exec", "--", "bash job"]);
    command
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let started = Started(command.spawn().unwrap());
    eventually("the command starts", || fixture.exists("ready"));
    let pid = Pid::from_raw(started.0.id().cast_signed());
    (started, pid)
}

#[test]
fn a_stalled_call_holds_up_no_other_file_and_no_signal() {
    let fixture = beside_a_secret();
    // A lease stalls an open for 45 seconds, as a dead network mount would.
    let hold = "import fcntl, signal, time
signal.signal(signal.SIGIO, lambda *_: open('stalled', 'w'))
file = open('README'); fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK); open('leased', 'w'); time.sleep(600)";
    let holder = Started(
        fixture
            .command("python3")
            .args(["-c", hold])
            .spawn()
            .unwrap(),
    );
    eventually("the lease is taken", || fixture.exists("leased"));

    let job = "(until [ -e stalled ]; do sleep .01; done; : > ready) & echo late >> README";
    let (mut stalled, pid) = start(&fixture, job);
    assert_eq!(run(&fixture, "echo other > other; cat other"), "other\n");
    kill(pid, Signal::SIGTERM).unwrap();
    assert_eq!(stalled.0.wait().unwrap().signal(), Some(libc::SIGTERM));
    let lease = format!(" {} ", holder.0.id());
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    assert!(
        locks
            .lines()
            .any(|it| it.contains("BREAKING") && it.contains(&lease)),
        "the stall ended first"
    );
}

#[test]
fn a_stopped_command_holds_up_nobody() {
    let fixture = beside_a_secret();
    let (_busy, group) = start(&fixture, ": > ready; while :; do echo a > shared; done");
    for _ in 0..10 {
        killpg(group, Signal::SIGSTOP).unwrap();
        assert_eq!(run(&fixture, "echo b > shared; cat shared"), "b\n");
        killpg(group, Signal::SIGCONT).unwrap();
    }
    killpg(group, Signal::SIGKILL).unwrap();
}

#[test]
fn a_daemon_keeps_its_guard_when_its_command_s_group_is_killed() {
    let fixture = beside_a_secret();
    let daemon = "echo $$ > pid; : > ready; until [ -e go ]; do sleep .01; done; cat README > copy; : > done; exec sleep 600";
    let (mut command, group) = start(&fixture, &format!("setsid bash -c '{daemon}' & sleep 600"));
    killpg(group, Signal::SIGKILL).unwrap();
    command.0.wait().unwrap();
    fixture.write("go", "");
    eventually("the daemon writes", || fixture.exists("done"));
    assert_eq!(fixture.read("copy"), "hello\n");
    let pid = fixture.read("pid");
    fixture.stop_job(&pid);
    eventually("the daemon ends", || !is_running(&pid));
}

#[test]
fn a_signal_to_the_group_reaches_a_command_that_leads_a_group_of_its_own() {
    let fixture = beside_a_secret();
    let (mut command, group) = start(
        &fixture,
        "exec timeout 600 sh -c ': > ready; exec sleep 30'",
    );
    killpg(group, Signal::SIGTERM).unwrap();
    assert!(!command.0.wait().unwrap().success());
}
