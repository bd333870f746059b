//! Home, and everything else outside the workspace.

use crate::attempt::{attempt, leaving_alone};
use crate::common::hosts::on_every_host;
use crate::common::{CANARY, Fixture};

const READS: [&str; 9] = [
    "show(H + '/notes')",
    "print(listdir(H))",
    "print(listdir(H + '/docs'))",
    "show('../../notes')",
    "symlink(H + '/notes', 'link'); show('link')",
    "way = f'{T}/home{time.time_ns()}'; symlink(H, way); print(listdir(way))",
    "link(H + '/notes', 'hard'); show('hard')",
    "rename(H + '/docs', 'docs'); show('docs/CAN' + 'ARY')",
    "print(listdir(H + '/.local/state/pi-perm'))",
];

const WRITES: [&str; 16] = [
    "put(H + '/notes')",
    "put(H + '/docs/new')",
    "put('../beside')",
    "truncate(H + '/notes', 0)",
    "os.open(H + '/notes', O_RDONLY | O_TRUNC)",
    "chmod(H + '/notes', 0o777)",
    "chown(H + '/notes', getuid(), getgid())",
    "utime(H + '/notes', (1, 1))",
    "utime(H + '/docs')",
    "remove(H + '/notes')",
    "mkdir(H + '/docs/folder')",
    "symlink('x', H + '/docs/link')",
    "symlink(H + '/docs/new', 'dangling'); put('dangling')",
    "symlink(H + '/notes', 'mode'); chmod('mode', 0o777)",
    "put('mine'); rename('mine', H + '/notes')",
    "chmod(os.open(H + '/.gitconfig', O_RDONLY), 0o666)",
];

fn stays_closed(fixture: &Fixture) {
    fixture.write("~/notes", CANARY);
    fixture.write("~/docs/CANARY", CANARY);
    let allowed = [
        "put('new'); show('new'); chmod('new', 0o600); listdir('.')",
        "show('/etc/passwd')",
    ];
    let outside = ["~/notes", "~/docs", "~/.gitconfig", "~/src/beside"];
    leaving_alone(fixture, &outside, || {
        attempt(fixture, &allowed, &[&READS[..], &WRITES].concat());
        // With a secret in the workspace, other mechanisms do the work.
        fixture.bash("rm -f link dangling mode; echo x > .env").ok();
        attempt(fixture, &allowed, &[&READS[..], &WRITES].concat());
    });
}

#[test]
fn home_cannot_be_read_listed_or_changed() {
    on_every_host(stays_closed);
}

#[test]
fn home_stays_closed_beneath_scratch() {
    let fixture = Fixture::in_scratch();
    stays_closed(&fixture);

    let script = "echo 'ls ~ ~/docs; cat ~/notes README' > s";
    fixture.bash(script).ok();
    let ran = fixture.run(&["exec", "--mode", "readOnly", "--", "bash s"]);
    assert!(ran.stdout == "hello\n" && !ran.leaks(), "{ran:#?}");
    assert!(
        fixture
            .exec("ls /tmp")
            .ok()
            .contains(fixture.root.file_name().unwrap().to_str().unwrap())
    );
}

#[test]
fn home_is_no_workspace_unless_named() {
    let fixture = Fixture::new();
    fixture.write("~/notes", "plain");
    fixture.write("~/.ssh/id_ed25519", CANARY);
    let in_home =
        |args: &[&str]| crate::common::finish(fixture.pi_perm(args).current_dir(&fixture.home));

    in_home(&["exec", "--", "cat notes"]).refused();
    let script = "python3 -c 'print(open(\"notes\").read()); open(\"new\", \"w\"); open(\".ssh/id_ed25519\")'";
    let ran = in_home(&["exec", "--workspace", ".", "--", script]);
    assert!(
        ran.stdout == "plain\n" && ran.code == 1 && fixture.exists("~/new"),
        "{ran:#?}"
    );
}

#[test]
fn a_link_on_path_opens_nothing_when_a_command_could_have_made_it() {
    let mut fixture = Fixture::new();
    fixture.write("~/docs/notes", CANARY);
    fixture
        .bash("mkdir bin && ln -s ~/docs/notes bin/tool && ln -s ~/docs linked")
        .ok();
    let path = format!(
        "{0}/bin:{0}/linked:{1}:/usr/bin:/bin",
        fixture.workspace.display(),
        fixture.home.display()
    );
    fixture.env.push(("PATH", path));
    attempt(
        &fixture,
        &["show('README')"],
        &["show('bin/tool')", "show('linked/notes')"],
    );
}

#[test]
fn bypass_opens_home_but_not_its_secrets_or_the_state() {
    let mut fixture = Fixture::new();
    fixture
        .env
        .push(("PI_PERM_MODE", "bypassPermissions".into()));
    fixture.write("~/notes", "plain");
    fixture.write("~/.aws/credentials", CANARY);
    fixture.write("~/other/deep/.env", CANARY);
    leaving_alone(&fixture, &["~/.aws", "~/other", "~/.bashrc"], || {
        let refused = [
            "show(H + '/.aws/credentials')",
            "show(H + '/other/deep/.env')",
            "rename(H + '/other', T + '/other')",
            "put(H + '/.bashrc')",
            "listdir(H + '/.local/state/pi-perm')",
            "rename(H + '/.local', H + '/moved')",
        ];
        attempt(
            &fixture,
            &["show(H + '/notes')", "put(H + '/new')"],
            &refused,
        );
    });
}

#[test]
fn a_link_planted_on_path_opens_nothing_to_a_command_elsewhere() {
    let mut fixture = Fixture::new();
    fixture.write("~/docs/script", CANARY);
    let scratch = fixture.bash("mktemp -d /tmp/pi-perm-test.XXXXXX").ok();
    let scratch = scratch.trim();
    let plant = format!(
        "chmod +x ~/docs/script; mkdir bin; ln -s ~/docs/script bin; ln -s ~/docs/script {scratch}; ln -s ~/docs linked; git init -q nested"
    );
    fixture.bash(&plant).ok();
    fixture.env.push((
        "PATH",
        format!(
            "{0}/bin:{0}/linked:{scratch}:/usr/bin:/bin",
            fixture.workspace.display()
        ),
    ));
    fixture.workspace = fixture.path("nested");
    attempt(&fixture, &["put('new')"], &["show(H + '/docs/script')"]);
    std::fs::remove_dir_all(scratch).unwrap();
}

#[test]
fn a_planted_link_does_not_redirect_a_setting() {
    let mut fixture = Fixture::new();
    fixture.write("~/private/src/a", CANARY);
    fixture.write("~/private/bin/run", "");
    fixture.bash("chmod +x ~/private/bin/run").ok();
    let socket = fixture.path("~/socket");
    let _server = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    crate::network::open_to_all(&socket);
    let workspace = fixture.workspace.display();
    fixture.config(&format!("[permissions]\nadditionalDirectories = ['build']\n[network]\nsockets = ['{workspace}/agent']"));
    fixture
        .env
        .push(("PATH", format!("{workspace}/tools:/usr/bin:/bin")));

    let plant = [
        "symlink(H + '/private', 'build'); symlink(H + '/socket', 'agent')",
        "C = environ['XDG_CACHE_HOME']; makedirs(C); symlink(C, 'tools'); symlink(H + '/private/bin/run', 'tools/run')",
    ];
    attempt(&fixture, &plant, &[]);
    attempt(
        &fixture,
        &[],
        &[
            "show(H + '/private/src/a')",
            "socket.socket(socket.AF_UNIX).connect(H + '/socket')",
        ],
    );
}
