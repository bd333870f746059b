//! `pi-perm undo`.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use serde_json::{Value, json};

use super::table::{print_json_lines, print_table};
use crate::cli::Finished;
use crate::cli::terminal;
use crate::engine::undo::{current_workspace, put_back};
use crate::host::Host;
use crate::host::paths::outermost_dot_git;
use crate::store;
use crate::store::redact::shorten;
use crate::store::undo::{self, Header, Later, Obstacle, Snapshot, Span, Undone};
use crate::text::{printable, printable_path};

const COMMAND_CHARACTERS: usize = 60;

/// How many paths of each kind are named after an undo.
const MOST_NAMED: usize = 20;

pub const NOTHING: &str = "no change to this workspace is on record";

#[derive(Debug, Args)]
#[command(
    group(ArgGroup::new("which").args(["ids", "last", "since", "all"]).conflicts_with_all(["list", "replaced", "json"])),
    after_help = "Examples:\n  pi-perm undo --last\n  pi-perm undo --list\n  pi-perm undo --since 12\n\n\
    Exits 1 if something could not be put back."
)]
pub struct Undo {
    /// The snapshots to put back, as one change; with none, choose from a list
    #[arg(value_name = "ID", conflicts_with = "session")]
    ids: Vec<u64>,

    /// Put back the newest change made in this workspace
    #[arg(long)]
    last: bool,

    /// Put back this snapshot and every later one of its workspace
    #[arg(long, value_name = "ID")]
    since: Option<u64>,

    /// Put back every change made outside a workspace, newest first
    #[arg(long)]
    all: bool,

    /// List the snapshots, newest first
    #[arg(long, conflicts_with_all = ["force", "spare"])]
    list: bool,

    /// Only the snapshots of this agent session
    #[arg(long, value_name = "ID")]
    session: Option<String>,

    /// Also overwrite changes that were made later
    #[arg(long)]
    force: bool,

    /// Leave the files that were changed later as they are, and put back the rest
    #[arg(long, conflicts_with = "force")]
    spare: bool,

    /// List what earlier undos replaced, instead of what commands did
    #[arg(long)]
    replaced: bool,

    /// List only the changes made outside a workspace
    #[arg(long, conflicts_with_all = ["ids", "last", "since"])]
    outside: bool,

    /// List as one JSON object a line
    #[arg(long, conflicts_with_all = ["force", "spare"])]
    json: bool,
}

/// The snapshots that the user means.
pub enum Which<'a> {
    These(&'a [u64]),
    Last,
    Since(u64),
}

impl Which<'_> {
    pub fn find(
        &self,
        host: &Host,
        session: Option<&str>,
    ) -> Result<Vec<Snapshot>, Box<dyn Error>> {
        let one = |id: &u64| -> Result<Snapshot, Box<dyn Error>> {
            Ok(undo::find(host, *id)?.ok_or(format!(
                "there is no snapshot {id}: see `pi-perm undo --list`"
            ))?)
        };
        let first = match self {
            Self::These(ids) => return ids.iter().map(one).collect(),
            Self::Last => None,
            Self::Since(id) => Some(one(id)?),
        };
        let workspace = first.as_ref().and_then(|it| it.header.workspace());
        let workspace = workspace.map_or_else(|| current_workspace(host), |it| Ok(Some(it)))?;
        let after = first.as_ref().map(|it| it.id);
        let later = undo::list(host, |id, header| {
            Some(id) > after
                && header.undoes.is_none()
                && workspace.is_some()
                && header.workspace() == workspace
                && session.is_none_or(|it| header.session.as_deref() == Some(it))
        })?;
        let later = later.take(if after.is_some() { usize::MAX } else { 1 });
        Ok(later.chain(first.map(Ok)).collect::<Result<_, _>>()?)
    }
}

impl Undo {
    pub fn run(self, host: &Host) -> Finished {
        let which = match self.since {
            Some(id) => Which::Since(id),
            None if self.last => Which::Last,
            None if self.ids.is_empty() => return self.go_through_all(host),
            None => Which::These(&self.ids),
        };
        let snapshots = which.find(host, self.session.as_deref())?;
        if snapshots.is_empty() {
            eprintln!("pi-perm: there is nothing to undo: {NOTHING}");
            return Ok(ExitCode::SUCCESS);
        }
        self.put_back(host, [Span::new(snapshots)].into_iter())
    }

    fn go_through_all(&self, host: &Host) -> Finished {
        let wanted = |_, header: &Header| {
            header.undoes.is_some() == self.replaced
                && (self.session.is_none() || self.session == header.session)
                && !((self.all || self.outside) && header.workspace().is_some())
        };
        let mut snapshots = undo::list(host, wanted)?.peekable();
        if self.json {
            for snapshot in snapshots {
                print_json_lines([as_json(&snapshot?)])?;
            }
        } else if snapshots.peek().is_none() {
            let place = if self.all || self.outside {
                " outside a workspace"
            } else {
                ""
            };
            eprintln!("pi-perm: there is nothing to undo{place}");
        } else if self.all {
            return self.put_back(host, snapshots.map(|it| Span::new(vec![it?])));
        } else {
            let rows = snapshots.map(|snapshot| snapshot.map(|snapshot| row(&snapshot)));
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            print_table(["ID", "TIME", "WHERE", "COMMAND", "PATHS"], &rows)?;
            if !self.list
                && let Some(id) = choose(&rows)?
            {
                return self.put_back(
                    host,
                    [Span::new(Which::These(&[id]).find(host, None)?)].into_iter(),
                );
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn put_back(
        &self,
        host: &Host,
        mut spans: impl Iterator<Item = Result<Span, store::Error>>,
    ) -> Finished {
        let later = match (self.force, self.spare) {
            (true, _) => Later::Overwrite,
            (_, true) => Later::Spare,
            _ => Later::Stop,
        };
        // Reported at the end, so that a closed pipe cannot stop the work halfway.
        let mut report = Vec::new();
        let complete = spans.try_fold(true, |complete, span| {
            let span = &span?;
            put_back(host, span, later).map(|outcome| match outcome {
                Ok(undone) => {
                    report.extend(describe(span, &undone));
                    complete && undone.not_kept.is_empty()
                }
                Err(obstacles) => {
                    explain(span, &obstacles);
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

fn choose(rows: &[[String; 5]]) -> Result<Option<u64>, Box<dyn Error>> {
    if !terminal::is_attended() {
        eprintln!("pi-perm: nothing was undone: run `pi-perm undo ID` or `pi-perm undo --last`");
        return Ok(None);
    }
    let typed = terminal::prompt("Undo which ID? [Enter for none] ")?;
    if !typed.is_empty() && rows.iter().all(|[id, ..]| *id != typed) {
        return Err(format!("{} is not in the list", printable(&typed)).into());
    }
    Ok(typed.parse().ok())
}

fn describe(span: &Span, undone: &Undone) -> Vec<String> {
    let title = |it: &Snapshot| format!("Undid {}: {}", it.id, printable(&it.header.description));
    let mut lines = Vec::from_iter(span.snapshots.iter().rev().map(title));
    for (what, paths) in [
        ("restored", &undone.restored),
        ("removed", &undone.removed),
        ("not restored, since no copy was kept:", &undone.not_kept),
        (
            "left in place, since undo keeps no copy of it:",
            &undone.stranded,
        ),
        ("spared, since somebody else changed it:", &undone.spared),
    ] {
        // A repository is one thing to its user.
        let mut paths = Vec::from_iter(paths.iter().map(|path| {
            outermost_dot_git(path)
                .filter(|git| git != path)
                .map_or_else(
                    || printable_path(path),
                    |git| format!("files in {}", printable_path(git)),
                )
        }));
        paths.dedup();
        let more = paths.len().saturating_sub(MOST_NAMED);
        lines.extend(
            paths
                .iter()
                .take(MOST_NAMED)
                .map(|path| format!("  {what} {path}")),
        );
        lines.extend((more > 0).then(|| format!("  and {more} more")));
    }
    let reverse = |id| format!("  `pi-perm undo {id}` brings back what this replaced");
    lines.extend(undone.replaced.map(reverse));
    lines
}

fn explain(span: &Span, obstacles: &[Obstacle]) {
    let ids = Vec::from_iter(span.snapshots.iter().map(|it| it.id.to_string())).join(" ");
    match &span.snapshots[..] {
        [one] => eprintln!(
            "pi-perm: left {ids} ({}) alone:",
            printable(&one.header.description)
        ),
        all => eprintln!("pi-perm: left all {} snapshots alone:", all.len()),
    }
    for obstacle in obstacles.iter().take(MOST_NAMED) {
        eprintln!("  {obstacle}");
    }
    if obstacles.len() > MOST_NAMED {
        eprintln!("  and {} more", obstacles.len() - MOST_NAMED);
    }
    if matches!(obstacles, [Obstacle::Changed(_), ..]) {
        eprintln!("To overwrite that: pi-perm undo --force {ids}");
        eprintln!("To put back only the rest: pi-perm undo --spare {ids}");
    }
}

fn row(snapshot: &Snapshot) -> [String; 5] {
    let is_git_s = |path: &Path| path.iter().any(|name| name == ".git");
    let first = snapshot.paths().min_by_key(|path| is_git_s(path));
    let first = first.map(printable_path).unwrap_or_default();
    [
        snapshot.id.to_string(),
        snapshot.header.time.to_string(),
        place(snapshot).into(),
        shorten(&snapshot.header.description, COMMAND_CHARACTERS).into_owned(),
        match snapshot.paths().count() - 1 {
            0 => first,
            more => format!("{first} and {more} more"),
        },
    ]
}

fn place(snapshot: &Snapshot) -> &'static str {
    snapshot.header.workspace().map_or("outside", |_| "inside")
}

fn as_json(snapshot: &Snapshot) -> Value {
    json!({
        "id": snapshot.id,
        "time": snapshot.header.time,
        "session": snapshot.header.session,
        "command": snapshot.header.description,
        "where": place(snapshot),
    "workspace": snapshot.header.workspace().as_deref().map(Path::to_string_lossy),
    "finished": snapshot.is_finished(),
        "paths": Vec::from_iter(snapshot.paths().map(|path| path.to_string_lossy())),
    })
}
