//! All that happens around `sandbox-exec`, with a script in its place that confines nothing.
//!
//! The launcher takes over its process's signals and streams, so each test runs this test program
//! again, in which the same test then acts as `pi-perm exec`.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::{env, fs, process, thread};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;
use pi_perm::internals::classify;
use pi_perm::internals::host::Host;
use pi_perm::internals::policy::access::Op;
use pi_perm::internals::policy::{Options, Permit, Policy};
use pi_perm::internals::sandbox::macos::{Sandbox, Tools, die_of};
use pi_perm::internals::sandbox::{Plan, Program, Spec};

use crate::common::{Fixture, Ran, eventually, finish};
use crate::seatbelt::Seatbelt;

/// Keeps the profile as `pi-perm profile` would print it, and runs the command.
const SANDBOX_EXEC: &str = r#"#!/bin/bash
[ -e ~/failure ] && { cat ~/failure >&2; exit 71; }
[ "$1" = -p ] || exit 64
profile=$2; shift 2
{ while [ "$1" != -- ]; do echo "; $1"; shift; done; printf %s "$profile"; } > ~/profile
shift; exec "$@"
"#;

/// Reports a denial of each line of `~/denials`, with the tag in the profile.
const LOG: &str = r#"#!/bin/bash
tag=$(grep -o 'pi-perm-[0-9a-f]\{16\}' ~/profile | head -1)
case $* in *"$tag"*) ;; *) exit 1 ;; esac
while read -r line; do printf '{"eventMessage":"Sandbox: a b(7) deny(1) %s\\n%s"}\n' "$line" "$tag"; done < ~/denials
echo '{"count":1,"finished":1}'
"#;

fn fixture() -> Fixture {
    if let Some(script) = env::var_os("SCRIPT") {
        act_as_exec(script);
    }
    let fixture = Fixture::as_tester();
    fixture.write("~/sandbox-exec", SANDBOX_EXEC);
    fixture.write("~/log", LOG);
    // Copied by another process, so that no fork of this one holds them open for writing.
    fixture
        .bash("cd && mkdir tools && install sandbox-exec log tools")
        .ok();
    fixture
}

/// Runs the script with all that it needs granted, and writes the report to stderr.
fn act_as_exec(script: std::ffi::OsString) -> ! {
    let host = Host {
        system: pi_perm::internals::host::System::Macos,
        ..Host::current().unwrap()
    };
    let policy = Policy::load(&host, &Options::default()).unwrap();
    let command = classify::Command::Script(script.clone());
    let verdict = policy.decide(&command.clone().into()).unwrap();
    let mut spec = Spec::of(&verdict, command.text());
    spec.permits
        .extend(verdict.needs.iter().map(|need| &need.permit));
    let granted = env::var_os("GRANTED").map(|path| Permit::for_path(Op::Write, path.as_ref()));
    spec.permits.extend(&granted);
    spec.trace = host.home.join("denials").exists();
    let plan = Plan::new(policy.access, &policy.settings, spec).unwrap();
    let tools = Tools {
        sandbox_exec: &host.home.join("tools/sandbox-exec"),
        log: &host.home.join("tools/log"),
    };
    let program = Program::script(&host, None, script, Vec::new()).unwrap();
    let report = Sandbox::new(plan)
        .unwrap()
        .run_with(tools, &program)
        .unwrap_or_else(|error| {
            eprintln!("{error}");
            process::exit(125)
        });
    report
        .notices
        .iter()
        .for_each(|notice| eprintln!("{notice}"));
    for refusal in &report.refusals {
        eprintln!(
            "{} {}: {}",
            refusal.permit.kind, refusal.permit.resource, refusal.reason
        );
    }
    let status = ExitStatus::from_raw(report.status);
    status.signal().into_iter().for_each(die_of);
    process::exit(status.code().unwrap())
}

fn command(fixture: &Fixture, script: &str) -> Command {
    let mut command = fixture.command("bash");
    // Descriptor 7 is inherited, as from a careless parent.
    command
        .args(["-c", r#"exec "$@" 7< README"#, "-"])
        .arg(env::current_exe().unwrap());
    command.args([
        "--exact",
        thread::current().name().unwrap(),
        "--nocapture",
        "--test-threads=1",
    ]);
    command.env("SCRIPT", script).env("SOME_TOKEN", "x");
    command
}

fn exec(fixture: &Fixture, script: &str) -> Ran {
    finish(&mut command(fixture, script))
}

#[test]
fn the_command_gets_its_profile_and_no_secret_variable_or_stray_descriptor() {
    let fixture = fixture();
    let out = exec(
        &fixture,
        "echo \"<${SOME_TOKEN-unset} ${xcrun_db#$TMPDIR}>\"; cat <&7 || echo closed",
    )
    .ok();
    assert!(out.ends_with("<unset /xcrun_db>\nclosed\n"), "{out}");
    let seatbelt = Seatbelt::load(&fixture.read("~/profile")).unwrap();
    assert!(seatbelt.reads(fixture.path("README")) && !seatbelt.reads(fixture.path("~/log")));
}

#[test]
fn it_ends_as_the_command_did() {
    let fixture = fixture();
    for script in [
        "exit 0",
        "exit 3",
        "exit 71",
        "kill -TERM $$",
        "kill -PIPE $$",
        "kill -KILL $$",
    ] {
        assert_eq!(
            exec(&fixture, script).code,
            fixture.bash(script).code,
            "{script}"
        );
    }
}

#[test]
fn a_failure_of_sandbox_exec_is_not_taken_for_the_commands() {
    let fixture = fixture();
    for (failure, message) in [
        (
            "sandbox-exec: sandbox_apply: Operation not permitted",
            "in a sandbox already",
        ),
        (
            "sandbox-exec: unbound variable: x",
            "did not accept the sandbox",
        ),
    ] {
        fixture.write("~/failure", failure);
        let ran = exec(&fixture, "touch ran");
        assert!(ran.code == 125 && ran.stderr.contains(message), "{ran:?}");
        assert!(!fixture.exists("ran"));
    }
}

#[test]
fn a_signal_reaches_the_command() {
    let fixture = fixture();
    // The test harness has a thread of its own, which must not be the one to take the signal.
    SigSet::from(Signal::SIGTERM).thread_block().unwrap();
    let script = r#"exec perl -MPOSIX -e '$SIG{TERM} = sub { exit 9 };
        sigprocmask(SIG_SETMASK, POSIX::SigSet->new); mkdir "ready"; sleep 60'"#;
    let mut child = command(&fixture, script)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the command starts", || fixture.exists("ready"));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(9));
}

#[test]
fn writes_that_the_text_names_can_be_undone() {
    let fixture = fixture();
    fixture.write("~/notes", "before");
    fixture.write("~/old/a", "kept");
    let script = "echo after > ~/notes; rm -r ~/old; echo x > ~/a/b/new; [ -e none ] && echo x > ~/c/unused; true";
    let ran = exec(&fixture, script);
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert_eq!(
        (fixture.read("~/notes"), fixture.read("~/a/b/new")),
        ("after\n".into(), "x\n".into())
    );
    assert!(!fixture.exists("~/old") && !fixture.exists("~/c"));

    fixture.run(&["undo", "--all"]).ok();
    assert_eq!(
        (fixture.read("~/notes"), fixture.read("~/old/a")),
        ("before".into(), "kept".into())
    );
    assert!(!fixture.exists("~/a"));
}

#[test]
fn a_granted_folder_is_kept_whole_unless_it_is_big() {
    let fixture = fixture();
    fixture.write("~/docs/a", "old");
    fixture.write("script", "cd ~/docs; echo new > a; mkdir d; mv a d/b");
    let mut granted = command(&fixture, "bash script");
    granted.env("GRANTED", fixture.path("~/docs"));
    assert_eq!(finish(&mut granted).stderr, "");
    assert_eq!(fixture.read("~/docs/d/b"), "new\n");
    fixture.run(&["undo", "--all"]).ok();
    assert_eq!(fixture.bash("ls -A ~/docs; cat ~/docs/a").ok(), "a\nold");

    fixture.write("~/docs/big", vec![0; 17 << 20]);
    assert!(
        finish(&mut granted)
            .stderr
            .contains("too big to keep whole")
    );
}

#[test]
fn what_git_itself_makes_stays_as_it_is() {
    let fixture = fixture();
    fixture.bash("git init -q old && git -C old config core.pager less && echo x > old/.git/hooks/pre-push").ok();
    let script = "git init -q new && git clone -q . copy && git clone -q --bare . bare \
        && git worktree add -q tree && git -c protocol.file.allow=always submodule add -q ./copy module \
        && mv old moved";
    let ran = exec(&fixture, script);
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert_eq!(fixture.bash("find . -name '*refused*'").ok(), "");
    assert_eq!(
        fixture.bash("git -C moved config core.pager").ok(),
        "less\n"
    );
}

/// Nothing confines the script here, so it stands for the user at work while a command runs.
#[test]
fn the_users_own_changes_meanwhile_are_left_alone() {
    let fixture = fixture();
    fixture.config("permissions.allow = ['Read(~/other/**)']");
    fixture
        .bash("git init -q ~/other/a && git init -q old && git -C old config core.pager less")
        .ok();
    fixture.write(
        "user",
        "git -C old config user.name New; git -C ~/other/a config core.pager more",
    );
    assert_eq!(exec(&fixture, "bash user").stderr, "");
    let pagers = fixture.bash("git -C old config core.pager; git -C ~/other/a config core.pager");
    assert_eq!(pagers.ok(), "less\nmore\n");
}

#[test]
fn a_prepared_repository_that_is_moved_in_is_made_inert() {
    let fixture = fixture();
    let prepare = r#"cd "$TMPDIR" && rm -rf made && mkdir made && cd made
        git init -q plain && git init -q --bare bare && git init -q linked
        git -C plain config core.fsmonitor ./run && git -C bare config core.pager ./run
        echo ./run > plain/.git/hooks/post-checkout
        rm -r linked/.git/hooks && ln -s ../../plain linked/.git/hooks
        ln -s ../../plain linked/.git/modules
        mkdir pointer && echo "gitdir: $TMPDIR/elsewhere" > pointer/.git"#;
    fixture.write("prepare", prepare);
    let ran = exec(&fixture, r#"bash prepare && mv "$TMPDIR/made" made"#);
    assert_eq!(ran.code, 0, "{ran:?}");
    for path in [
        "plain/.git/config",
        "plain/.git/hooks/post-checkout",
        "bare/config",
        "linked/.git/hooks",
        "pointer/.git",
        "linked/.git/modules",
    ] {
        let path = format!("made/{path}");
        assert!(
            !fixture.exists(&path) && ran.stderr.contains(&format!("{path}: ")),
            "{path}: {ran:?}"
        );
    }
    assert!(fixture.exists("made/linked/.git/config"));
    let kept = fs::read_dir(fixture.path("made/bare")).unwrap().flatten();
    assert_eq!(
        kept.filter(|entry| entry
            .file_name()
            .to_string_lossy()
            .starts_with("config.refused"))
            .count(),
        1
    );
}

#[test]
fn the_next_command_does_the_check_that_a_killed_one_could_not() {
    let fixture = fixture();
    let script = "git init -q new && git -C new config core.pager ./run && kill -KILL $PPID";
    assert_eq!(exec(&fixture, script).code, -9);
    assert!(fixture.read("new/.git/config").contains("pager"));
    let told = exec(&fixture, "ls").stderr;
    assert!(
        told.contains("core.pager") && !fixture.exists("new/.git/config"),
        "{told}"
    );

    fixture
        .bash("git init -q own && git -C own config core.pager less")
        .ok();
    assert_eq!(exec(&fixture, "touch a").stderr, "");
    assert_eq!(exec(&fixture, "touch a").stderr, "");
}

#[test]
fn java_is_kept_to_ipv4_only_where_a_rule_names_localhost() {
    let fixture = fixture();
    fixture.write("script", "echo \"<$JAVA_TOOL_OPTIONS>\"");
    let options = || exec(&fixture, "bash script").ok();
    assert!(options().ends_with("<>\n"));
    fixture.config("network.listen = 'loopback'");
    assert!(options().contains("<-Djava.net.preferIPv4Stack=true"));
}

#[test]
fn a_link_in_a_git_folder_and_a_new_work_tree_s_hooks_path_are_set_aside() {
    let fixture = fixture();
    fixture
        .bash("git config core.hooksPath .hk && ln -s HEAD .git/mine")
        .ok();
    fixture.write("plant", "mkdir wt/.hk; ln -sf ~/.bashrc .git/logs/HEAD");
    let told = exec(&fixture, "git worktree add -q wt && bash plant").stderr;
    for path in ["wt/.hk", ".git/logs/HEAD"] {
        assert!(!fixture.exists(path) && told.contains(path), "{told}");
    }
    assert!(fixture.exists("wt/.git") && fixture.exists(".git/mine"));
    assert_eq!(exec(&fixture, "touch a").stderr, "");
}

#[test]
fn a_hooks_folder_that_poses_as_a_repository_keeps_no_hook() {
    let fixture = fixture();
    let plant = "git init -q --bare --template= x; git init -q --bare --template= x/hooks
        echo '#!/bin/sh' > x/hooks/pre-receive";
    fixture.write("plant", plant);
    let told = exec(&fixture, "bash plant").stderr;
    assert!(
        fixture.exists("x/config") && told.contains("x/hooks/pre-receive"),
        "{told}"
    );
    assert!(!fixture.exists("x/hooks/pre-receive"));
}

#[test]
fn a_trace_turns_the_system_log_into_refusals() {
    let fixture = fixture();
    let (notes, hook) = (fixture.path("~/my notes"), fixture.path(".git/hooks/a"));
    let (notes, hook) = (notes.display(), hook.display());
    let denials = format!(
        "file-read-data {notes}\nfile-write-create {hook}\nmach-lookup com.apple.analyticsd\n\
         network-outbound /private/var/run/docker.sock\nnetwork-bind local:*:3000\n"
    );
    fixture.write("~/denials", denials);
    let expected = format!(
        "read {notes}: it is outside the workspace\n\
         write {hook}: it is protected: programs outside the sandbox obey it\n\
         socket /private/var/run/docker.sock: it is a socket outside the sandbox\n\
         listen : listening is off\n"
    );
    assert_eq!(exec(&fixture, "sh -c true; touch a").stderr, expected);
}
