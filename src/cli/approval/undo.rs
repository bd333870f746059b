//! `pi-perm undo`.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::table::{print_json_lines, print_table};
use crate::cli::Finished;
use crate::cli::terminal;
use crate::host::Host;
use crate::store;
use crate::store::redact::shorten;
use crate::store::undo::{self, Header, Obstacle, Snapshot, Undone};
use crate::text::{printable, printable_path};

const COMMAND_CHARACTERS: usize = 60;

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  pi-perm undo --list\n  pi-perm undo 12\n\n\
    Exits 1 if something could not be put back.")]
pub struct Undo {
    /// The snapshot to put back; with none, choose from a list
    #[arg(conflicts_with_all = ["list", "all", "session"])]
    id: Option<u64>,

    /// List the snapshots, newest first
    #[arg(long, conflicts_with_all = ["all", "force"])]
    list: bool,

    /// Put back every snapshot, newest first
    #[arg(long)]
    all: bool,

    /// Only the snapshots of this Pi session
    #[arg(long, value_name = "ID")]
    session: Option<String>,

    /// Also overwrite changes that were made later
    #[arg(long)]
    force: bool,

    /// List what earlier undos replaced, instead of what commands did
    #[arg(long, conflicts_with_all = ["id", "all"])]
    replaced: bool,

    /// List as one JSON object a line
    #[arg(long, conflicts_with_all = ["id", "all", "force"])]
    json: bool,
}

impl Undo {
    pub fn run(self, host: &Host) -> Finished {
        if let Some(id) = self.id {
            return self.put_back_one(host, id);
        }
        let wanted = |header: &Header| {
            header.undoes.is_some() == self.replaced
                && (self.session.is_none() || self.session == header.session)
        };
        let mut snapshots = undo::list(host, wanted)?.peekable();
        if self.json {
            for snapshot in snapshots {
                print_json_lines([as_json(&snapshot?)])?;
            }
        } else if snapshots.peek().is_none() {
            eprintln!("pi-perm: there is nothing to undo");
        } else if self.all {
            return self.put_back(host, snapshots);
        } else {
            let rows = snapshots.map(|snapshot| snapshot.map(|snapshot| row(&snapshot)));
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            print_table(["ID", "TIME", "COMMAND", "PATHS"], &rows)?;
            if !self.list
                && let Some(id) = choose(&rows)?
            {
                return self.put_back_one(host, id);
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn put_back_one(&self, host: &Host, id: u64) -> Finished {
        let missing = || format!("there is no snapshot {id}: see `pi-perm undo --list`");
        let snapshot = undo::find(host, id)?.ok_or_else(missing)?;
        self.put_back(host, [Ok(snapshot)].into_iter())
    }

    fn put_back(
        &self,
        host: &Host,
        mut snapshots: impl Iterator<Item = Result<Snapshot, store::Error>>,
    ) -> Finished {
        // Reported at the end, so that a closed pipe cannot stop the work halfway.
        let mut report = Vec::new();
        let complete = snapshots.try_fold(true, |complete, snapshot| {
            let snapshot = &snapshot?;
            undo::undo(host, snapshot, self.force).map(|outcome| match outcome {
                Ok(undone) => {
                    report.extend(describe(snapshot, &undone));
                    complete && undone.not_kept.is_empty()
                }
                Err(obstacles) => {
                    explain(snapshot, &obstacles);
                    false
                }
            })
        });
        let report = String::from_iter(report.iter().flat_map(|line| [line, "\n"]));
        let printed = io::stdout().write_all(report.as_bytes());
        if !complete? {
            return Ok(ExitCode::FAILURE);
        }
        Ok(printed.map(|()| ExitCode::SUCCESS)?)
    }
}

fn choose(rows: &[[String; 4]]) -> Result<Option<u64>, Box<dyn Error>> {
    if !terminal::is_attended() {
        eprintln!("pi-perm: nothing was undone: run `pi-perm undo ID` or `pi-perm undo --all`");
        return Ok(None);
    }
    let typed = terminal::prompt("Undo which ID? [Enter for none] ")?;
    if !typed.is_empty() && rows.iter().all(|[id, ..]| *id != typed) {
        return Err(format!("{} is not in the list", printable(&typed)).into());
    }
    Ok(typed.parse().ok())
}

fn describe(snapshot: &Snapshot, undone: &Undone) -> Vec<String> {
    let command = printable(&snapshot.header.description);
    let mut lines = vec![format!("Undid {}: {command}", snapshot.id)];
    for (what, paths) in [
        ("restored", &undone.restored),
        ("removed", &undone.removed),
        ("not restored, since no copy was kept:", &undone.not_kept),
    ] {
        lines.extend(
            paths
                .iter()
                .map(|path| format!("  {what} {}", printable_path(path))),
        );
    }
    let reverse = |id| format!("  `pi-perm undo {id}` brings back what this replaced");
    lines.extend(undone.replaced.map(reverse));
    lines
}

fn explain(snapshot: &Snapshot, obstacles: &[Obstacle]) {
    let (id, command) = (snapshot.id, printable(&snapshot.header.description));
    eprintln!("pi-perm: left {id} ({command}) alone:");
    for obstacle in obstacles {
        eprintln!("  {obstacle}");
    }
    if matches!(obstacles, [Obstacle::Changed(_), ..]) {
        eprintln!("To overwrite that: pi-perm undo --force {id}");
    }
}

fn row(snapshot: &Snapshot) -> [String; 4] {
    let mut paths = snapshot.paths();
    let first = paths.next().map(printable_path).unwrap_or_default();
    [
        snapshot.id.to_string(),
        snapshot.header.time.to_string(),
        shorten(&snapshot.header.description, COMMAND_CHARACTERS).into_owned(),
        match paths.count() {
            0 => first,
            more => format!("{first} and {more} more"),
        },
    ]
}

fn as_json(snapshot: &Snapshot) -> Value {
    json!({
        "id": snapshot.id,
        "time": snapshot.header.time,
        "session": snapshot.header.session,
        "command": snapshot.header.description,
        "finished": snapshot.is_finished(),
        "paths": Vec::from_iter(snapshot.paths().map(|path| path.to_string_lossy())),
    })
}
