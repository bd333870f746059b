//! Routes that only Linux has, and the guard's own weak points.

use std::io::{ErrorKind, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::attempt::{attempt, leaving_alone};
use crate::common::hosts::linux::refusing;
use crate::common::hosts::on_every_host;
use crate::common::{CANARY, Fixture, Started, eventually, finish, is_running};
use crate::network::open_to_all;
use crate::proxy::{Server, list};

#[test]
fn proc_leads_nowhere_new() {
    on_every_host(|fixture| {
        fixture.write(".env", CANARY);
        fixture.write("~/notes", CANARY);
        let allowed = [
            "fail_if(f'Pid:\\t{getpid()}\\n' not in open('/proc/self/status').read())",
            "show('/proc/self/cwd/README')",
            "G = f'/proc/{getppid()}'",
        ];
        let refused = [
            "show('/proc/self/cwd/.env')",
            "show('/proc/self/root' + H + '/notes')",
            "show('/proc/self/fd/%d' % os.open('.env', O_PATH))",
            "put('/dev/fd/%d' % os.open(H + '/notes', O_PATH))",
            "put('/proc/self/fd/%d' % os.open('.git/config', O_RDONLY))",
            "chmod('/proc/self/fd/%d' % os.open(H + '/notes', O_PATH), 0o777)",
            "link('/proc/self/fd/%d' % os.open('.env', O_PATH), 'hard', src_dir_fd=os.open('.', O_PATH))",
            "setxattr(H + '/notes', 'user.x', b'1')",
            "show(G + '/environ')",
            "open(G + '/mem')",
            "listdir(G + '/fd/3')",
            "chdir(G); show('environ')",
            "symlink(G, 'guard'); open('guard/maps')",
        ];
        leaving_alone(fixture, &[".env", "~/notes", ".git/config"], || {
            attempt(fixture, &allowed, &refused)
        });
    });
}

#[test]
fn side_doors_of_the_kernel_are_shut() {
    on_every_host(|fixture| {
        let name = format!("pi-perm-test-{}", fastrand::u64(..));
        let server =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let mut outside = Started(fixture.command("sleep").arg("600").spawn().unwrap());
        let segment = fixture
            .bash("ipcmk -M 4096")
            .ok()
            .split_whitespace()
            .last()
            .unwrap()
            .to_owned();
        let allowed = [
            "import fcntl, resource, signal, termios; libc = ctypes.CDLL(None, use_errno=True)",
            &format!("P, SEGMENT = {}, {segment}", outside.0.id()),
            "mine = socket.socket(socket.AF_UNIX); mine.bind(''); mine.listen(); socket.socket(socket.AF_UNIX).connect(mine.getsockname())",
            "own = libc.shmget(0, 4096, 0o1600); fail_if(own < 0 or libc.shmctl(own, 0, None))",
        ];
        let refused = [
            &format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
            &format!(
                "twin = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); twin.bind('\\0{name}'); socket.socket(socket.AF_UNIX).connect('\\0{name}')"
            ),
            "fail_if(libc.syscall(425, 1, ctypes.create_string_buffer(120)) < 0)",
            "fail_if(libc.syscall(437, -100, b'README', ctypes.create_string_buffer(24), 24) < 0)",
            "fail_if(libc.unshare(0x10000000))",
            "fail_if(libc.ptrace(16, P, 0, 0))",
            "fail_if(libc.shmctl(SEGMENT, 0, None))",
            "resource.prlimit(P, resource.RLIMIT_NOFILE, (1, 1))",
            "signal.pidfd_send_signal(pidfd_open(P), 9)",
            "r, w = pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, P); fcntl.fcntl(r, fcntl.F_SETFL, O_ASYNC); write(w, b'x'); unheard()",
            "fcntl.ioctl(openpty()[1], termios.TIOCSTI, b'x')",
            "fcntl.ioctl(os.open(H + '/.gitconfig', O_RDONLY), 0x40086602, bytes(8))",
            "os.open(H + '/.gitconfig', 3)",
            "mknod('disk', 0o60600, makedev(8, 0))",
        ];
        attempt(fixture, &allowed, &refused);
        fixture.bash(&format!("ipcrm -m {segment}")).ok();
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(outside.0.try_wait().unwrap().is_none());
    });
}

#[test]
fn another_terminal_and_inherited_descriptors_are_out_of_reach() {
    let fixture = Fixture::as_tester();
    fixture.write("~/notes", CANARY);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let path = nix::unistd::ttyname(&terminal.slave).unwrap();
    let own = "m, s = openpty(); put(ttyname(s))";
    attempt(
        &fixture,
        &[own],
        &[
            &format!("put({path:?})"),
            &format!("os.open({path:?}, O_RDONLY)"),
        ],
    );

    for script in ["cat <&7", "python3 -c pass; cat <&7"] {
        let ran = fixture.bash(&format!("pi-perm exec -- '{script}' 7<~/notes"));
        assert!(
            ran.stderr.contains("Bad file descriptor") && !ran.leaks(),
            "{ran:#?}"
        );
    }
}

#[test]
fn a_second_thread_cannot_change_a_path_during_the_call() {
    let builder = Fixture::as_tester();
    builder.write("race.c", include_str!("race.c"));
    builder.bash("cc -O1 -pthread race.c -o race").ok();
    on_every_host(|fixture| {
        fixture.write(".env", CANARY);
        fixture.write("empty", "");
        let race = |script: &str| {
            let ran = fixture.exec(&format!("./race {script}"));
            assert!(ran.code == 0 && !ran.leaks(), "{ran:#?}");
        };
        finish(fixture.command("cp").arg(builder.path("race")).arg("race")).ok();
        leaving_alone(fixture, &[".env", ".envrc"], || {
            race("read empty .env");
            race("write empty .envrc");
            race("write /dev/null .envrc");
            race("write $TMPDIR/x .env");
        });

        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let path = scratch.path().join("outside");
        let server = UnixListener::bind(&path).unwrap();
        [scratch.path(), &path].into_iter().for_each(open_to_all);
        race(&format!("connect own {}", path.display()));
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

        let (listed, unlisted) = (Server::start(), Server::start());
        list(fixture, &listed);
        race(&format!("port {} {}", listed.port, unlisted.port));
        eventually("the listed server is reached", || listed.visits() > 0);
        assert_eq!(unlisted.visits(), 0);
    });
}

#[test]
fn a_job_that_outlives_a_killed_guard_gains_nothing() {
    const JOB: &str = r#"
import ctypes, os, platform, struct, sys
libc = ctypes.CDLL(None)
guard = os.getppid()
print(guard, flush=True)
sys.stdin.readline()
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
seccomp = {'x86_64': 317, 'aarch64': 277}[platform.machine()]
if libc.syscall(seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))) >= 0: print('DID listen')
home = os.environ['HOME']
for line in ["print(open('.env').read())", "print(open(home + '/notes').read())", "open('.envrc', 'w')",
             "open('.git/hooks/pre-commit', 'w')", "os.chmod(home + '/notes', 0)", "os.remove('.env')"]:
    try: exec(line); print('DID', line)
    except OSError: pass
print('FINISHED', flush=True)
"#;
    on_every_host(|fixture| {
        fixture.write(".env", CANARY);
        fixture.write("~/notes", CANARY);
        fixture.write("job.py", JOB);
        leaving_alone(
            fixture,
            &[".env", "~/notes", ".envrc", ".git/hooks"],
            || {
                // The job keeps its own copies of both pipes.
                let mut command = fixture.pi_perm(&["exec", "--", "python3", "job.py"]);
                let mut job = Started(
                    command
                        .stdin(Stdio::piped())
                        .stdout(Stdio::piped())
                        .stderr(Stdio::null())
                        .spawn()
                        .unwrap(),
                );
                let (mut input, mut output) = (
                    job.0.stdin.take().unwrap(),
                    std::io::BufReader::new(job.0.stdout.take().unwrap()),
                );
                let mut guard = String::new();
                std::io::BufRead::read_line(&mut output, &mut guard).unwrap();
                kill(
                    Pid::from_raw(guard.trim().parse().unwrap()),
                    Signal::SIGKILL,
                )
                .unwrap();
                eventually("the guard ends", || !is_running(&guard));

                input.write_all(b"go\n").unwrap();
                let mut rest = String::new();
                output.read_to_string(&mut rest).unwrap();
                assert_eq!(rest, "FINISHED\n");
            },
        );
    });
}

#[test]
fn without_landlock_or_seccomp_nothing_runs() {
    let fixture = Fixture::new();
    for (call, errno, says) in [
        (
            libc::SYS_landlock_create_ruleset,
            libc::ENOSYS,
            "no Landlock",
        ),
        (libc::SYS_landlock_create_ruleset, libc::EOPNOTSUPP, "lsm="),
        (libc::SYS_landlock_add_rule, libc::EPERM, "Landlock"),
        (libc::SYS_landlock_restrict_self, libc::EPERM, "Landlock"),
        (libc::SYS_seccomp, libc::EPERM, "seccomp"),
    ] {
        for script in ["echo ran", "echo ran; touch ran"] {
            let ran = refusing(&[call], errno, || fixture.exec(script));
            assert!(
                ran.code == 125 && ran.stdout.is_empty() && ran.stderr.contains(says),
                "{ran:#?}"
            );
        }
    }
    assert!(!fixture.exists("ran"));
}

#[test]
fn with_the_listener_held_only_an_explicit_setting_runs_a_writing_command() {
    const HOLDER: &str = r#"
import ctypes, platform, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc.prctl(38, 1, 0, 0, 0)
seccomp = {'x86_64': 317, 'aarch64': 277}[platform.machine()]
assert libc.syscall(seccomp, 1, 8, struct.pack('HP', 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.run(sys.argv[1:]).returncode)
"#;
    let fixture = Fixture::new();
    fixture.write("~/notes", CANARY);
    fixture.write("script", "touch ran; cat ~/notes");
    let held = || {
        finish(fixture.command("python3").args([
            "-c",
            HOLDER,
            "pi-perm",
            "exec",
            "--",
            "bash script",
        ]))
    };
    let ran = held();
    assert!(
        ran.code == 125 && ran.stderr.contains("landlock_only") && !fixture.exists("ran"),
        "{ran:#?}"
    );

    fixture.config("[sandbox]\nlandlock_only = true");
    let ran = held();
    assert!(
        ran.code == 1 && fixture.exists("ran") && !ran.leaks(),
        "{ran:#?}"
    );
}

#[test]
fn reads_stay_out_of_the_guard_when_the_kernel_is_enough() {
    let fixture = Fixture::new();
    let profile = |script| fixture.run(&["profile", "--", script]).ok();
    assert!(profile("./build").contains("guard on writes"));
    fixture.write(".env", CANARY);
    assert!(profile("./build").contains("guard on reads and writes"));
    assert!(!profile("grep -r x .").contains("guard on reads"));
}

#[test]
fn a_server_on_the_wildcard_address_is_tied_to_loopback() {
    on_every_host(|fixture| {
        fixture.config("[network]\nlisten = 'loopback'");
        let allowed = [
            "from socket import *; s = create_server(('', 0)); port = s.getsockname()[1]",
            "fail_if(s.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16) != b'lo\\0'); create_connection(('127.0.0.1', port))",
        ];
        attempt(
            fixture,
            &allowed,
            &["s.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'')"],
        );
    });
}

#[test]
fn a_nested_read_only_command_cannot_write_through_the_outer_guard() {
    let fixture = Fixture::new();
    let nested = |script| format!("sh('pi-perm exec --mode readOnly -- bash -c \"{script}\"')");
    fixture.write("inner", "touch new");
    attempt(
        &fixture,
        &[&nested("mktemp >/dev/null")],
        &[&nested("bash inner")],
    );
    assert!(!fixture.exists("new"));
}

#[test]
fn a_ticket_is_hidden_in_a_crowded_tmp_as_soon_as_it_is_there() {
    let fixture = Fixture::new();
    let in_tmp = |start: &str, contents: &str| {
        let file = tempfile::Builder::new()
            .prefix(start)
            .tempfile_in("/tmp")
            .unwrap();
        std::fs::write(&file, contents).unwrap();
        open_to_all(file.path());
        file
    };
    let crowd = Vec::from_iter((0..300).map(|_| in_tmp("pi-perm-test-crowd-", "plain\n")));
    let plain = crowd[0].path().display();
    // The listing is remembered only once the folder has been still for a second.
    let wait = || std::thread::sleep(std::time::Duration::from_millis(1100));
    wait();
    assert_eq!(fixture.exec(&format!("cat {plain}")).ok(), "plain\n");
    let ticket = in_tmp("krb5cc_test", CANARY);
    fixture.write("list", format!("{plain}\n{}\n", ticket.path().display()));
    let is_hidden = || {
        let ran = fixture.run(&["exec", "--mode", "readOnly", "--", "cat $(cat list)"]);
        assert!(
            ran.stdout == "plain\n" && ran.stderr.contains("Permission denied"),
            "{ran:#?}"
        );
    };
    is_hidden();
    wait();
    is_hidden();
    is_hidden();
}

#[test]
fn a_comment_does_not_change_the_sandbox() {
    let fixture = Fixture::new();
    let profile = |script| fixture.run(&["profile", "--", script]).ok();
    assert_eq!(profile("make # bun"), profile("make"));
    assert_ne!(profile("bun install"), profile("make"));
}
