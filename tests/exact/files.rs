//! Corners of the file and socket calls, and of the host that they run on.

use crate::common::hosts::linux::refusing;
use crate::common::{Fixture, eventually};
use crate::{beside_a_secret, on_each_kind_of_host, run};

#[test]
fn a_read_only_command_sees_a_file_that_appears_while_it_runs() {
    let fixture = beside_a_secret();
    let build = "(until [ -e go ]; do sleep .01; done; echo ERROR > build.log) >/dev/null 2>&1 &";
    fixture.exec(build).ok();
    let look = "echo waiting; until [ -e build.log ]; do sleep .01; done; sleep .1; cat build.log";
    let mut command = fixture.pi_perm(&["exec", "--mode", "readOnly", "--", look]);
    let command = command.stdout(std::fs::File::create(fixture.root.join("out")).unwrap());
    let mut reader = command.spawn().unwrap();
    let said = || std::fs::read_to_string(fixture.root.join("out")).unwrap();
    eventually("the reader starts", || !said().is_empty());
    fixture.write("go", "");
    assert!(reader.wait().unwrap().success());
    assert_eq!(said(), "waiting\nERROR\n");
}

#[test]
fn a_clone_with_its_git_folder_elsewhere_never_commits_to_the_outer_repository() {
    let fixture = beside_a_secret();
    let ran = fixture.exec("git clone -q --separate-git-dir store . r && cd r && echo z > z && git add z && git commit -qm oops");
    assert_eq!(ran.code == 0, fixture.exists("r/.git"), "{ran:#?}");
    assert_eq!(fixture.bash("git log --format=%s").ok(), "first\n");
}

#[test]
fn a_nested_repository_can_have_a_work_tree_beside_it() {
    let script = "git init -q r && cd r && git commit -q --allow-empty -m x && git worktree add -q ../wt && git -C ../wt log --format=%s";
    assert_eq!(beside_a_secret().exec(script).ok(), "x\n");
}

#[test]
fn a_call_that_fails_at_a_limit_changes_nothing() {
    let script = "python3 -c '
import os, resource, signal
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
resource.prlimit(os.getpid(), resource.RLIMIT_NOFILE, (3, 3))
for call in lambda: open(\"README\", \"w\"), lambda: open(\"new\", \"w\"), lambda: os.truncate(\"README\", 101):
    try: call()
    except OSError as error: print(error.strerror)'";
    on_each_kind_of_host(|fixture| {
        let expected = "Too many open files\nToo many open files\nFile too large\n";
        assert_eq!(run(fixture, script), expected);
        assert!(fixture.read("README") == "hello\n" && !fixture.exists("new"));
    });
}

#[test]
fn a_socket_keeps_its_name_and_outlives_its_parent_s_copy() {
    let script = "mkdir d; python3 -c '
import os, socket, time
server = socket.socket(socket.AF_UNIX); server.bind(\"d/s\"); server.listen()
client = socket.socket(socket.AF_UNIX)
if os.fork(): client.close(); socket.socket(socket.AF_UNIX); os.wait()
else: time.sleep(.2); client.connect(\"d/s\"); print(server.getsockname(), client.getpeername())'";
    on_each_kind_of_host(|fixture| assert_eq!(run(fixture, script), "d/s d/s\n"));
}

#[test]
fn a_host_that_refuses_process_vm_readv_runs_commands() {
    let fixture = beside_a_secret();
    let script = "cat README > copy; cat copy";
    let said = refusing(&[libc::SYS_process_vm_readv], libc::EPERM, || {
        run(&fixture, script)
    });
    assert_eq!(said, "hello\n");
}

#[test]
fn an_execute_only_program_is_told_why_it_fails() {
    let fixture = beside_a_secret();
    let ran = fixture.exec("cp /bin/cat cat && chmod 111 cat && ./cat README");
    assert!(ran.code != 0 && ran.stderr.contains("chmod +r"), "{ran:#?}");
}

#[test]
fn a_folder_that_cannot_be_looked_through_says_why_it_stays() {
    let ran = beside_a_secret()
        .exec("mkdir -p a/b && chmod 0 a/b && mv a c; status=$?; chmod 700 a/b; exit $status");
    assert!(
        ran.code != 0 && ran.stderr.contains("cannot be listed"),
        "{ran:#?}"
    );
}

#[test]
fn a_path_may_climb_out_of_any_link() {
    let script =
        "ln -s README link; mkdir d; cd d; cat /proc/self/cwd/../README ../link/../README 2>&1
        cat ../link/$(printf 'a/%.0s' {1..2000}) 2>&1 | grep -o 'Not a.*'";
    let expected = "hello\ncat: ../link/../README: Not a directory\nNot a directory\n";
    assert_eq!(run(&beside_a_secret(), script), expected);
}

#[test]
fn a_file_that_is_swapped_with_a_link_can_always_be_opened() {
    let script = r#"cp README name; perl -e 'for (;;) { symlink "README", "new"; rename "new", "name"; link "README", "new"; rename "new", "name" }' &
        perl -e 'for (1..3000) { open F, "<name" or print "$!\n" }'; kill $!"#;
    assert_eq!(run(&beside_a_secret(), script), "");
}

#[test]
fn a_very_deep_tree_can_be_made_and_removed() {
    let script = "python3 -c '
import os
for _ in range(2500): os.mkdir(\"deep\"); os.chdir(\"deep\")
open(\"file\", \"w\")' && find deep -name file | wc -c && rm -rf deep && ls";
    assert_eq!(run(&beside_a_secret(), script), "12505\nREADME\nscript\n");
}

#[test]
fn a_limit_on_file_sizes_does_not_kill_pi_perm_at_its_log() {
    let fixture = Fixture::new();
    fixture.write("~/.local/state/pi-perm/audit.jsonl", "\n".repeat(100_000));
    let ran = fixture.bash("ulimit -f 64; pi-perm exec -- 'echo new > new; cat new'");
    assert_eq!(ran.ok(), "new\n");
}

#[test]
fn a_watch_on_a_closed_folder_shows_no_names() {
    let script = r#"python3 -c '
import ctypes, os, time
libc = ctypes.CDLL(None); watcher = libc.inotify_init(); CREATE = 0x100
for folder in os.environ["HOME"], ".": libc.inotify_add_watch(watcher, folder.encode(), CREATE)
open("ready", "w"); seen = b""
while b"last" not in seen: seen += os.read(watcher, 4096)
print(b"private" in seen)'"#;
    let fixture = beside_a_secret();
    std::thread::scope(|scope| {
        let watching = scope.spawn(|| run(&fixture, script));
        eventually("the watch begins", || fixture.exists("ready"));
        fixture.write("~/private", "");
        fixture.write("last", "");
        assert_eq!(watching.join().unwrap(), "False\n");
    });
}

#[test]
fn a_damaged_index_unhides_no_secret() {
    let fixture = beside_a_secret();
    fixture
        .bash("mkdir -p d/{1..300} && mv .env d/7 && touch -d yesterday . d d/* && sleep 2")
        .ok();
    fixture.exec(": > out").ok();
    let folder = std::fs::read_dir(fixture.path("~/.local/state/pi-perm/index")).unwrap();
    let index = folder.flatten().next().unwrap().path();
    let mut bytes = std::fs::read(&index).unwrap();
    let name = memchr::memmem::find(&bytes, b".env").unwrap();
    bytes[name + 1] ^= 1;
    std::fs::write(index, bytes).unwrap();
    let ran = fixture.exec("grep -r '' d README");
    assert!(ran.stdout.contains("hello") && !ran.leaks(), "{ran:#?}");
}
