//! Putting a span back.
//!
//! Each step is atomic or can be done again, and the snapshots go only at the end, so an undo that
//! is killed is finished by running it again.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use super::look::Looker;
use super::plan::{Move, Plan};
use super::span::Span;
use super::state::State;
use super::step::{Restorer, Step};
use super::{Journal, Limits, Notice, Terrain, room};
use crate::host::Host;
use crate::host::paths::resolve_entry;
use crate::store::{self, Error, failed};
use crate::text::printable_path;

const UNDOING: &str = "undoing";

/// What to do about a path that somebody else has changed since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Later {
    /// Change nothing at all.
    Stop,
    /// Leave it as they made it, and put back the rest.
    Spare,
    /// Overwrite it. Also go on when the disk has no room for what is replaced.
    Overwrite,
}

/// Why a span was left alone.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the command of snapshot {0} is still running, or it is being undone")]
    Busy(u64),
    #[error("{} has changed since", printable_path(.0))]
    Changed(PathBuf),
    #[error("{} would be lost, since no copy of it can be kept: move or remove it first", printable_path(.0))]
    WouldBeLost(PathBuf),
}

/// What an undo did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Undone {
    pub restored: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Paths left as they are, because what was there had not been kept.
    pub not_kept: Vec<PathBuf>,
    /// New paths that stay, since they have no copy.
    pub stranded: Vec<PathBuf>,
    /// Paths left as somebody else made them.
    pub spared: Vec<PathBuf>,
    /// The snapshot of what this undo replaced.
    pub replaced: Option<u64>,
}

/// Puts back a span, or changes nothing and gives the obstacles. Its snapshots are then removed,
/// unless something was spared.
pub fn undo(
    host: &Host,
    span: &Span,
    later: Later,
    terrain: Arc<dyn Terrain>,
    limits: Limits,
) -> Result<Result<Undone, Vec<Obstacle>>, Error> {
    let mut claims = Vec::new();
    for snapshot in &span.snapshots {
        match room::claim(&snapshot.folder)? {
            Some(claim) => claims.push(claim),
            None => return Ok(Err(vec![Obstacle::Busy(snapshot.id)])),
        }
    }
    let Some(newest) = span.snapshots.last() else {
        return Ok(Ok(Undone::default()));
    };
    let marker = newest.folder.join(UNDOING);
    let mut restorer = Restorer::new(
        newest.id,
        span.snapshots
            .iter()
            .any(|it| it.header.workspace.is_none()),
    );
    let is_resumed = marker.exists();
    for path in span
        .earliest
        .keys()
        .filter(|path| is_resumed && resolve_entry(path) == **path)
    {
        store::remove(&restorer.draft(path))?;
    }
    let mut looker = Looker::new(&*terrain, u64::MAX);
    let plan = Plan::new(span, &mut looker, later == Later::Spare, is_resumed)?;
    if let (Later::Overwrite, Some(blocker)) = (later, plan.blockers.first()) {
        let cause =
            io::Error::other("it has become a symlink or a file, which must be moved away first");
        return Err(failed("put anything back in", blocker)(cause));
    } else if later == Later::Stop && !plan.changed.is_empty() {
        return Ok(Err(plan
            .changed
            .into_iter()
            .map(Obstacle::Changed)
            .collect()));
    }

    let mut replaced = journal(host, span, terrain.clone()).with_limits(limits);
    match keep_replaced(&mut replaced, &plan) {
        Ok(lost) if lost.is_empty() => {}
        // What did fit is still worth having.
        Err(_) if later == Later::Overwrite => drop(replaced.sync()),
        stopped => {
            replaced.abandon()?;
            return stopped.map(Err);
        }
    }
    drop(looker);

    let spared = Vec::from_iter(
        plan.changed
            .iter()
            .filter(|_| later == Later::Spare)
            .cloned(),
    );
    store::replace(&marker, b"")?;
    restorer.takes_files = spared.is_empty();
    restorer.apply(span, &plan)?;
    if spared.is_empty() {
        let _held = store::lock(&super::folder(host))?;
        (span.snapshots.iter()).try_for_each(|it| room::discard(&it.folder))?;
    } else {
        fs::remove_file(&marker).map_err(failed("remove", &marker))?;
    }
    let (removed, restored): (Vec<_>, _) =
        plan.steps.into_iter().partition(|it| it.was.is_absent());
    let paths = |steps: Vec<Step>| Vec::from_iter(steps.into_iter().map(|step| step.path));
    Ok(Ok(Undone {
        restored: [
            paths(restored),
            plan.moves.into_iter().map(|it| it.to).collect(),
        ]
        .concat(),
        stranded: plan.stranded,
        removed: paths(removed),
        not_kept: plan.not_kept,
        spared,
        replaced: replaced.finish()?.map(|finished| finished.id),
    }))
}

/// The journal for what undoing `span` replaces.
fn journal(host: &Host, span: &Span, terrain: Arc<dyn Terrain>) -> Journal {
    let (oldest, more) = (&span.snapshots[0], span.snapshots.len() - 1);
    let journal = Journal::new(
        host,
        match more {
            0 => format!("pi-perm undo {}", oldest.id),
            _ => format!("pi-perm undo {} and {more} more", oldest.id),
        },
    );
    match span.workspace() {
        // Undoing an undo makes the command's change again.
        Some(project) => journal
            .inside(&project, terrain)
            .of_undo(Some(oldest.id).filter(|_| oldest.header.undoes.is_none())),
        None => journal.of_undo(Some(oldest.id)),
    }
}

fn keep_replaced(journal: &mut Journal, plan: &Plan) -> Result<Vec<Obstacle>, Error> {
    for Move { from, to, file } in &plan.moves {
        match file {
            Some(file) => journal.note(from, file.clone())?,
            None => journal.before_moving_rebuildable(from)?,
        }
        journal.note(to, State::Absent)?;
    }
    let mut lost = Vec::new();
    // What is beneath a folder comes before it, as in any snapshot.
    for step in plan.steps.iter().rev() {
        let whole = step.must_clear() || !(step.keeps_contents || step.now.is_folder());
        let is_only_name = step.now.file().is_some_and(|file| file.links == 1);
        let may_link = whole && is_only_name && !journal.terrain.is_open(&step.path, false);
        for notice in journal
            .keep(&step.path, step.now.clone(), whole, may_link)?
            .notices
        {
            if let Notice::TooBig(path) | Notice::NoRoom(path) | Notice::Unreadable(path) = notice {
                lost.push(Obstacle::WouldBeLost(path));
            }
        }
    }
    journal.sync()?;
    Ok(lost)
}
