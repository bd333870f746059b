//! Times pi-perm beside plain bash, interleaved in one run, and prints the ratios of the medians.
//!
//!     cargo bench --bench overhead [-- WORD]      only the rows whose name holds WORD
//!
//! With `PEERS` set to the folder that `benches/install-peers` filled, the peers run too.

mod peers;
#[path = "../shared/mod.rs"]
mod shared;
mod undo;
mod work;

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use shared::common::{self, Fixture};
use shared::timing::{median, take_turns};

/// How long each row is timed for, once it has had its fewest rounds.
const TIME_A_ROW: Duration = Duration::from_secs(4);
const FEWEST_ROUNDS: usize = 5;

struct Bench {
    only: Option<String>,
    peers: Vec<peers::Peer>,
}

fn main() {
    let bench = Bench {
        only: shared::argument(),
        peers: peers::installed(),
    };
    let names = bench.peers.iter().map(|peer| format!(" {} |", peer.name));
    println!("| Work | bash | pi-perm |{}", String::from_iter(names));
    println!("| --- | --- | --- |{}", " --- |".repeat(bench.peers.len()));

    let small = workspace(Fixture::new());
    bench.row(&small, "start: `true`", "true", "");
    bench.row(&small, "start: a writing command", ": > out", "");
    bench.row(
        &small,
        "start: a command of class `other`",
        "kill -0 $$",
        "",
    );
    if bench.wants("build") {
        bench.builds();
    }
    bench.row(
        &small,
        "files: create 10,000",
        work::MANY_FILES,
        "rm -rf many",
    );
    if bench.wants("files: `cp -r`, two such `grep -r`") {
        let tree = workspace(Fixture::new());
        tree.bash(&work::tree(200)).ok();
        bench.row(
            &tree,
            "files: `cp -r` 4,000",
            "cp -r src copy",
            "rm -rf copy",
        );
        tree.bash(&format!("rm -rf src copy && {}", work::tree(1000)))
            .ok();
        let (other, grep) = ("kill -0 $$;", "grep -rc needle src");
        let name = "files: `grep -r` 20,000 in a command of class `other`";
        bench.row(&tree, name, &format!("{other} {grep}"), "");
        let both = format!("{other} {grep} & {grep}; wait");
        bench.row(&tree, "files: two such `grep -r` at once", &both, "");
    }
    if bench.wants("files: untar npm install") {
        small.bash(work::PACKAGE).ok();
        bench.row(&small, "files: untar 2,000", "tar xf lib.tar", "rm -rf lib");
        let install = "npm install -s --offline --no-audit --no-save ./lib-1.0.0.tgz";
        bench.row(&small, "files: npm install", install, "rm -rf node_modules");
    }
    if bench.wants("100k files") {
        let big = bench.starts_in_tree("100k files", 5000);
        let commit =
            "git add -A && git -c gc.auto=0 commit -qm big && sleep 1 && git status >/dev/null";
        big.bash(commit).ok();
        bench.row(&big, "100k files: `grep -r`", "grep -rc needle src", "");
        bench.row(&big, "100k files: `find`", "find . -name '*.c'", "");
        bench.row(&big, "100k files: `git status`", "git status", "");
    }
    if bench.wants("1M files") {
        bench.starts_in_tree("1M files", 50_000);
    }
    if let Some(longline) = peers::longline(&small).filter(|_| bench.wants("check")) {
        let check = small.pi_perm(&["check", "--", peers::CLASSIFIED]);
        let [(theirs, _), (ours, _)] = measure(&small, vec![longline, check], "")[..] else {
            unreachable!()
        };
        println!(
            "| `check`, beside longline's {:.1} ms | | {:.2}x |",
            theirs * 1e3,
            ours / theirs
        );
    }
    if bench.wants("proxy") {
        let port = serve_a_gigabyte();
        small.config(&format!("[network]\noutbound = ['127.0.0.1:{port}']"));
        let download =
            format!("no_proxy= NO_PROXY= curl -sS -o /dev/null http://127.0.0.1:{port}/");
        Bench {
            only: None,
            peers: Vec::new(),
        }
        .row(&small, "proxy: 1 GiB download", &download, "");
    }
    if bench.wants(undo::NAME) {
        undo::run();
    }
}

fn workspace(mut fixture: Fixture) -> Fixture {
    // Without it bash asks the password database, which would flatter every ratio.
    fixture.env.push(("SHELL", "/bin/bash".into()));
    fixture.write(".env", common::CANARY);
    fixture.write(".gitignore", ".env\nout\n");
    fixture
}

impl Bench {
    fn wants(&self, name: &str) -> bool {
        self.only
            .as_ref()
            .is_none_or(|word| name.contains(word) || word.contains(name))
    }

    /// These run as whoever runs the benchmark, since nobody else may be able to reach its cargo.
    fn builds(&self) {
        let mut fixture = workspace(Fixture::as_tester());
        let path = format!(
            "{}/bin:/usr/local/bin:/usr/bin:/bin",
            peers::toolchain().display()
        );
        fixture.env.push(("PATH", path));
        fixture.write("a.cpp", work::CPP);
        fixture.bash(work::PROJECTS).ok();
        self.row(&fixture, "build: g++", "g++ a.cpp", "");
        self.row(
            &fixture,
            "build: cargo",
            "cd rust && cargo build -q --offline",
            "rm -rf rust/target",
        );
        self.row(
            &fixture,
            "build: Python tests",
            "cd py && python3 -m unittest",
            "",
        );
        self.row(&fixture, "build: Node tests", "cd js && node --test", "");
    }

    fn starts_in_tree(&self, name: &str, folders: usize) -> Fixture {
        let big = workspace(Fixture::new());
        big.bash(&format!("{} && sync", work::tree(folders))).ok();
        let forget = "rm -rf ~/.local/state/pi-perm/index";
        self.row(
            &big,
            &format!("{name}: start, first time"),
            ": > out",
            forget,
        );
        self.row(&big, &format!("{name}: start"), ": > out", "");
        big
    }

    /// `reset` runs before each timing, in plain bash.
    fn row(&self, fixture: &Fixture, name: &str, script: &str, reset: &str) {
        if !self.wants(name) {
            return;
        }
        let mut bash = fixture.command("/bin/bash");
        bash.args(["-c", script]);
        let mut commands = vec![bash, fixture.pi_perm(&["exec", "--", script])];
        commands.extend(self.peers.iter().map(|peer| peer.command(fixture, script)));
        let medians = measure(fixture, commands, reset);
        let (plain, usual_status) = medians[0];
        let cells = medians[1..].iter().map(|median| match *median {
            (time, status) if status == usual_status => format!(" {:.2}x |", time / plain),
            _ => " fails |".to_owned(),
        });
        println!(
            "| {name} | {:.1} ms |{}",
            plain * 1e3,
            String::from_iter(cells)
        );
    }
}

/// The median time of each command, and the status that it ended with that time.
fn measure(fixture: &Fixture, mut commands: Vec<Command>, reset: &str) -> Vec<(f64, Option<i32>)> {
    let turns = take_turns(commands.len(), (TIME_A_ROW, FEWEST_ROUNDS), |turn| {
        if !reset.is_empty() {
            fixture.bash(reset).ok();
        }
        time(&mut commands[turn])
    });
    Vec::from_iter(turns.iter().map(|times| median(times, |(time, _)| *time)))
}

fn time(command: &mut Command) -> (f64, Option<i32>) {
    // Output goes to a pipe, since grep stops early when it goes to /dev/null.
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.output().unwrap().status;
    (start.elapsed().as_secs_f64(), status.code())
}

fn serve_a_gigabyte() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let megabyte = vec![0; 1 << 20];
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n",
                1 << 30
            );
            let _ = (0..1024).try_for_each(|_| client.write_all(&megabyte));
        }
    });
    port
}
