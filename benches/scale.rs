//! Times each subcommand at a usual size and at ten times it, and prints the ratios.
//!
//!     cargo bench --bench scale [-- WORD]      only the groups whose name holds WORD
//!
//! Peak memory is that of the largest process, by GNU `time`.

mod shared;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::Command;
use std::time::{Duration, SystemTime};

use pi_perm::internals::approval::grants::{Binding, SESSION_LIFE, Store, Terms};
use pi_perm::internals::host::Host;
use pi_perm::internals::policy::{Kind, Permit};
use pi_perm::internals::store::undo::Journal;
use serde_json::Value;

use shared::common::{Fixture, finish};
use shared::timing::{cost_of, median, take_turns};
use shared::workload::{COMMANDS, batch, write_requests, write_rules};

/// How long each row is timed for, and its fewest rounds.
const A_ROW: (Duration, usize) = (Duration::from_secs(1), 1);

const SESSION: &str = "this-session";
const STATE: &str = "~/.local/state/pi-perm";

/// What grows, its two amounts, and the rows to time.
type Group = (&'static str, [usize; 2], fn(Pair));

const GROUPS: [Group; 8] = [
    ("rules", [500, 5000], rules),
    (
        "grants for other commands and sessions",
        [1000, 10000],
        other_grants,
    ),
    (
        "grants that open paths in this session",
        [1000, 10000],
        own_grants,
    ),
    ("MB of audit log", [10, 100], audit_log),
    (
        "files edited outside the workspace",
        [100, 1000],
        edited_files,
    ),
    (
        "files moved outside the workspace",
        [1000, 10000],
        moved_files,
    ),
    ("snapshots", [10, 100], snapshots),
    ("commands at once", [6, 64], at_once),
];

fn main() {
    let only = shared::argument().unwrap_or_default();
    println!("| Work | Usual | Ten times | Time | CPU | Peak memory |");
    println!("| --- | --- | --- | --- | --- | --- |");
    for (name, [usual, larger], rows) in GROUPS {
        if name.contains(&only) {
            println!("| **{usual} and {larger} {name}** | | | | | |");
            rows(Pair([usual, larger].map(Home::new)));
        }
    }
}

fn rules(pair: Pair) {
    pair.prepare(|it| {
        write_rules(&it.fixture, it.size);
        write_requests(&it.fixture, &COMMANDS, 1000);
    });
    pair.starts();
    pair.row("`check --batch`, 1,000 commands", |it| {
        vec![batch(&it.fixture)]
    });
}

/// A third each of those that wait to be presented, wait for their command, and are a session's.
fn other_grants(pair: Pair) {
    pair.prepare(|it| {
        let host = it.host();
        for n in 0..it.size {
            it.grant_reading(n, |terms| Terms {
                binding: (n % 3 == 1).then(|| Binding::new(&host, &format!("cat {n}"))),
                session: (n % 3 == 2).then(|| format!("session-{}", n / 30)),
                ..terms
            });
        }
    });
    pair.starts();
    pair.row("`exec`, using up a grant", |it| {
        let script = "cat ~/data/0";
        let grant = ["grant", "read", "~/data/0", "--command", script];
        it.fixture.run(&grant).ok();
        vec![it.fixture.pi_perm(&["exec", "--", script])]
    });
    pair.run(&["grants"]);
    pair.run(&["grant", "read", "~/data/0"]);
}

fn own_grants(pair: Pair) {
    pair.prepare(|it| {
        for n in 0..it.size {
            it.grant_reading(n, |terms| Terms {
                session: Some(SESSION.into()),
                ..terms
            });
        }
    });
    pair.starts();
    pair.run(&["exec", "--", "cat ~/data/0"]);
}

/// Pads a real line out to a log with a line a second up to now, one in a thousand a refusal.
fn audit_log(pair: Pair) {
    pair.prepare(|it| {
        it.fixture.exec("git status --short | head -n 20").ok();
        let log = format!("{STATE}/audit.jsonl");
        let text = it.fixture.read(&log);
        let mut line: Value = serde_json::from_str(&text).unwrap();
        let mut out = BufWriter::new(File::create(it.fixture.path(&log)).unwrap());
        let now = SystemTime::now();
        for age in (0..(it.size << 20) / text.len()).rev() {
            let time = now - Duration::from_secs(age as u64);
            line["time"] = humantime::format_rfc3339_millis(time).to_string().into();
            line["session"] = format!("session-{}", age / 500).into();
            line["verdict"] = if age % 1000 == 0 { "deny" } else { "allow" }.into();
            writeln!(out, "{line}").unwrap();
        }
        out.flush().unwrap();
    });
    pair.run(&["log"]);
    pair.run(&["log", "--json", "-n", "5"]);
    pair.run(&["log", "--json", "--since", "30m"]);
    pair.run(&["log", "--session", "session-3"]);
    pair.run(&["log", "--verdict", "deny", "-n", "10"]);
    pair.run(&["log", "--by", "judge"]);
    pair.run(&["log", "--grep", "nowhere"]);
    pair.run(&["log", "--summary"]);
    pair.run(&["log", "--json"]);
    pair.starts();
}

/// Each edit waits until its copy is on disk, so these are fewer.
fn edited_files(pair: Pair) {
    let script = "for file in ~/data/*; do echo more >> $file; done";
    undoing(&pair, script, |it| {
        it.fixture.read("~/data/0").contains("more")
    });
}

fn moved_files(pair: Pair) {
    undoing(&pair, "mv ~/data ~/moved", |it| {
        it.fixture.exists("~/moved")
    });
}

/// Times a script that changes `~/data`, and undoing it.
fn undoing(pair: &Pair, script: &str, has_run: fn(&Home) -> bool) {
    pair.prepare(|it| (0..it.size).for_each(|n| drop(it.data(n))));
    let change = |it: &Home| {
        it.fixture
            .pi_perm(&["exec", "--mode", "bypass", "--", script])
    };
    let undo = |it: &Home| it.fixture.pi_perm(&["undo", "--all"]);
    pair.row("`exec`, changing them", |it| {
        if has_run(it) {
            finish(&mut undo(it)).ok();
        }
        vec![change(it)]
    });
    pair.run(&["undo", "--list"]);
    pair.row("`undo --all`", |it| {
        if !has_run(it) {
            finish(&mut change(it)).ok();
        }
        vec![undo(it)]
    });
}

/// Each of 100 files.
fn snapshots(pair: Pair) {
    pair.prepare(|it| {
        (0..100).for_each(|n| drop(it.data(n)));
        for _ in 0..it.size {
            let mut journal = Journal::new(&it.host(), "rm -r ~/data");
            journal.before_change(&it.fixture.path("~/data")).unwrap();
            journal.finish().unwrap();
        }
    });
    pair.starts();
    pair.run(&["undo", "--list"]);
    let newest = |it: &Home| {
        let ledger = it.fixture.read(&format!("{STATE}/undo/.ledger"));
        serde_json::from_str::<serde_json::Value>(&ledger).unwrap()["last"].to_string()
    };
    let change = |it: &Home| {
        let script = "echo more >> ~/data/0";
        let grant = ["grant", "write", "~/data/0", "--command", script];
        it.fixture.run(&grant).ok();
        it.fixture.pi_perm(&["exec", "--", script])
    };
    // Each row leaves as many snapshots as it found.
    let forget_newer = |it: &Home| {
        let id = newest(it);
        if id != it.size.to_string() {
            let _ = fs::remove_dir_all(it.fixture.path(&format!("{STATE}/undo/{id}")));
        }
    };
    pair.row("`exec`, adding one", |it| {
        forget_newer(it);
        vec![change(it)]
    });
    pair.row("`undo ID`", |it| {
        forget_newer(it);
        finish(&mut change(it)).ok();
        vec![it.fixture.pi_perm(&["undo", &newest(it)])]
    });
}

fn at_once(pair: Pair) {
    for (name, args) in [
        ("`exec`, read-only", &["exec", "--", "cat README"][..]),
        ("`exec`, writing", &["exec", "--", ": > out"]),
        ("`grant`", &["grant", "read", "~/data"]),
    ] {
        pair.row(name, |it| {
            Vec::from_iter((0..it.size).map(|_| it.fixture.pi_perm(args)))
        });
    }
}

/// A home that holds `size` of something.
struct Home {
    fixture: Fixture,
    size: usize,
}

impl Home {
    fn new(size: usize) -> Self {
        let mut fixture = Fixture::new();
        fixture.env.push(("SHELL", "/bin/bash".into()));
        fixture.env.push(("PI_SESSION_ID", SESSION.into()));
        Self { fixture, size }
    }

    /// For filling the state folder through the library, which is quicker than a process each.
    fn host(&self) -> Host {
        Host {
            system: pi_perm::internals::host::System::NATIVE,
            home: self.fixture.home.clone(),
            cwd: self.fixture.workspace.clone(),
            binary: None,
            vars: Default::default(),
        }
    }

    /// Makes a file outside the workspace.
    fn data(&self, n: usize) -> String {
        let file = self.fixture.write(&format!("~/data/{n}"), "a line\n");
        file.to_str().unwrap().to_owned()
    }

    fn grant_reading(&self, n: usize, narrow: impl Fn(Terms) -> Terms) {
        let terms = Terms::new(&Permit::new(Kind::Read, self.data(n)), SESSION_LIFE);
        Store::new(&self.host()).issue(narrow(terms)).unwrap();
    }
}

/// The usual size, and ten times it.
struct Pair([Home; 2]);

impl Pair {
    fn prepare(&self, fill: impl Fn(&Home)) {
        for it in &self.0 {
            fill(it);
            if let Some(user) = it.fixture.user {
                let mut chown = Command::new("chown");
                finish(chown.args(["-R", &user.to_string()]).arg(&it.fixture.home)).ok();
            }
        }
    }

    /// The plain ways to start a command.
    fn starts(&self) {
        self.run(&["-c", "true"]);
        self.run(&["exec", "--", ": > out"]);
    }

    fn run(&self, args: &[&str]) {
        let name = format!("`{}`", shell_words::join(args));
        self.row(&name, |it| vec![it.fixture.pi_perm(args)]);
    }

    /// `commands` does whatever must come first, untimed, and gives those to run at once.
    fn row(&self, name: &str, commands: impl Fn(&Home) -> Vec<Command>) {
        let peaks = self.0.each_ref().map(|it| peak_memory(it, commands(it)));
        let costs = take_turns(2, A_ROW, |at| cost_of(&mut commands(&self.0[at])));
        let times = [0, 1].map(|at| median(&costs[at], |cost| cost.time).time * 1e3);
        let cpu = [0, 1].map(|at| median(&costs[at], |cost| cost.cpu).cpu);
        let ratio = |[usual, larger]: [f64; 2]| format!("{:.1}x", larger / usual);
        println!(
            "| {name} | {:.1} ms | {:.1} ms | {} | {} | {}, to {:.1} MB |",
            times[0],
            times[1],
            ratio(times),
            ratio(cpu),
            ratio(peaks),
            peaks[1]
        );
    }
}

/// In megabytes. A child of this process would start with this one's peak, so `time` stands between.
fn peak_memory(it: &Home, commands: Vec<Command>) -> f64 {
    let report = it.fixture.write("~/peaks", "");
    let requests = it.fixture.path("~/requests");
    let timed = |command: Command| {
        let mut timed = it.fixture.command("time");
        timed.args(["-f", "%M", "-a", "-o"]).arg(&report);
        timed.arg(command.get_program()).args(command.get_args());
        if let Ok(input) = File::open(&requests) {
            timed.stdin(input);
        }
        timed
    };
    cost_of(&mut Vec::from_iter(commands.into_iter().map(timed)));
    let report = it.fixture.read("~/peaks");
    let kilobytes = report.lines().map(|line| line.parse::<f64>().unwrap());
    kilobytes.fold(0.0, f64::max) / 1024.0
}
