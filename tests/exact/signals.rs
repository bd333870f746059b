//! Signals fail no call that would not have blocked, and still interrupt those that do.

use crate::{beside_a_secret, on_each_kind_of_host, rounds, run};

#[track_caller]
fn always_prints(script: &str, expected: &str) {
    on_each_kind_of_host(|fixture| {
        for _ in 0..rounds() {
            assert_eq!(run(fixture, script), expected, "{script}");
        }
    });
}

#[test]
fn perl_opens_files_while_its_children_end() {
    let script = r#"perl -e '$SIG{CHLD} = sub { wait }; for (1..150) { fork or exec "true"; for (1..20) { open(F, ">f") or $e++; close F } } print $e + 0'"#;
    always_prints(script, "0");
}

#[test]
fn dash_sets_its_umask_and_signals_while_jobs_end() {
    let script = r#"rm -rf o; dash -c 'mkdir o; for i in $(seq 100); do cp README o/$i & umask 077; echo s > o/p$i; umask 022; kill -0 $$; done; wait'
        stat -c %a o/p* | uniq -c"#;
    always_prints(script, "    100 600\n");
}

#[test]
fn a_static_shell_loses_no_line_of_its_log() {
    let script = "rm -f log; busybox sh -c 'for i in $(seq 150); do true & echo $i >> log; done; wait'; wc -l < log";
    always_prints(script, "150\n");
}

#[test]
fn a_parallel_rakefile_makes_its_folders() {
    let script = r#"rm -rf out; cat > Rakefile <<'END'
names = (1..30).map { |n| task("t#{n}") { 5.times { |m| mkdir_p "out/#{n}/#{m}/x", verbose: false; system "true" } } }
multitask default: names
END
rake -j8 && find out -name x | wc -l"#;
    always_prints(script, "150\n");
}

#[test]
fn a_call_is_made_once_under_a_timer() {
    let script = "rm -rf d; python3 -c '
import os, signal, time
signal.signal(signal.SIGALRM, lambda *_: None)
os.mkdir(\"d\"); start = time.time()
for n in range(20): os.rmdir(\"d\"); os.mkdir(\"d\")
# A signal comes every few calls, however slow the machine is.
period = max(.001, (time.time() - start) / 10)
for restarts in True, False:
    signal.siginterrupt(signal.SIGALRM, not restarts)
    signal.setitimer(signal.ITIMER_REAL, period, period)
    for n in range(400):
        os.mkdir(f\"d/{n}\"); os.close(os.open(f\"d/{n}/f\", os.O_CREAT | os.O_EXCL))
        os.rename(f\"d/{n}/f\", f\"d/{n}/g\"); os.remove(f\"d/{n}/g\"); os.rmdir(f\"d/{n}\")
signal.setitimer(signal.ITIMER_REAL, 0)
print(os.listdir(\"d\"))'";
    always_prints(script, "[]\n");
}

#[test]
fn a_fifo_loses_no_message() {
    let script = "rm -f f got; mkfifo f; for i in $(seq 150); do cat f >> got & echo $i > f; wait; done; seq 150 | cmp - got && echo all";
    always_prints(script, "all\n");
}

#[test]
fn a_call_that_really_blocks_is_interrupted() {
    let script = r#"rm -f f s; mkfifo f; perl -MSocket -e '$SIG{ALRM} = sub {}; $| = 1;
        alarm 1; open(F, "<f") or print "$!\n";
        socket(S, AF_UNIX, SOCK_STREAM, 0); bind(S, $at = pack_sockaddr_un("s")); listen(S, 0);
        socket($_, AF_UNIX, SOCK_STREAM, 0) for A, B; connect(A, $at) or die;
        alarm 1; connect(B, $at) or print "$!\n"'"#;
    always_prints(script, &"Interrupted system call\n".repeat(2));
}

#[test]
fn debuggers_and_sanitizers_can_trace_a_process_that_the_guard_traces() {
    let fixture = beside_a_secret();
    fixture.write(
        "leak.c",
        "#include <signal.h>\n#include <stdlib.h>\nvoid ignore(int signal) {}
        int main(void) { struct sigaction action = {.sa_handler = ignore}; sigaction(SIGCHLD, &action, 0); return !malloc(7); }",
    );
    fixture
        .bash("cc -g -w leak.c -o plain && cc -w -fsanitize=leak leak.c -o checked")
        .ok();
    for (script, expected) in [
        ("./checked", "7 byte(s) leaked"),
        (
            "gdb -q -batch -ex 'break main' -ex run -ex continue ./plain",
            "exited normally",
        ),
        (
            "strace -f dash -c 'true & wait; mkdir made'",
            "mkdir(\"made\", 0777) = 0",
        ),
        (
            "perl -e '$SIG{ALRM} = sub {}; $child = fork or sleep 1, exit; exec qw(strace -p), $child'",
            "exited with 0",
        ),
    ] {
        let said = run(&fixture, &format!("{script} 2>&1 | tr -s ' '"));
        assert!(said.contains(expected), "{script}: {said}");
    }
}

#[test]
fn a_traced_job_stops_and_goes_on() {
    let script = r#"set -m; rm -f ready go; exec 2>/dev/null
        perl -e '$SIG{USR1} = sub { exit 7 }; open F, ">ready"; sleep 60' &
        until [ -e ready ]; do sleep .01; done
        kill -STOP $!; wait $!; echo $?; kill -USR1 $!; sleep .2; jobs -s | wc -l
        kill -CONT $!; sleep .2; wait -f $!; echo $?"#;
    always_prints(script, "147\n1\n7\n");
}

#[test]
fn doctor_says_when_the_host_refuses_ptrace() {
    let fixture = beside_a_secret();
    let doctor = || fixture.run(&["doctor"]).stdout;
    assert!(!doctor().contains("EINTR"));
    let refused = crate::refusing(&[libc::SYS_ptrace], libc::EPERM, || {
        assert_eq!(run(&fixture, "dash -c 'mkdir d & wait'; ls -d d"), "d\n");
        doctor()
    });
    assert!(refused.contains("EINTR"), "{refused}");
}

#[test]
fn an_ignored_signal_cuts_no_call_of_a_traced_process_short() {
    let script = r#"perl -e '$SIG{ALRM} = sub {}; for $n (1..3) { fork or do { select undef, undef, undef, $n / 10; exit } }
        print STDERR syswrite(STDOUT, join "", 1..200000), "\n"' 2>count | (sleep 1; cksum)
        cat count; seq -s '' 200000 | tr -d '\n' | cksum
        python3 -c '
import ctypes, os, select, signal, time
signal.signal(signal.SIGALRM, print); libc = ctypes.CDLL(None)
waiter, (output, input) = select.epoll(), os.pipe(); waiter.register(output)
if not os.fork(): time.sleep(.1)
elif not os.fork(): time.sleep(.4); os.write(input, b"x")
else: print(libc.epoll_wait(waiter.fileno(), bytes(64), 1, -1))'"#;
    let said = run(&beside_a_secret(), script);
    let lines = Vec::from_iter(said.lines());
    assert_eq!(lines, [lines[2], "1088895", lines[0], "1"]);
}

#[test]
fn any_thread_that_really_blocks_can_be_interrupted_stopped_and_attached_to() {
    let fixture = beside_a_secret();
    fixture.write("threads.py", include_str!("threads.py"));
    assert_eq!(
        run(&fixture, "mkfifo fifo; python3 threads.py"),
        "interrupted\nstopped\nattached\nopened\n"
    );
}
