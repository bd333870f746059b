//! Taking back what commands changed.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::host::Host;
use crate::policy::access::{Access, Workspace};
use crate::policy::{Options, Policy};
use crate::sandbox::{Pause, Report, WorkspaceTerrain};
use crate::store::Error;
use crate::store::undo::{self, Later, Obstacle, Snapshot, Span, Undone};

const PATIENCE: Duration = Duration::from_secs(1);

/// Puts a span back, while no command in its workspace can change a file.
pub fn put_back(
    host: &Host,
    span: &Span,
    later: Later,
) -> Result<Result<Undone, Vec<Obstacle>>, Error> {
    // A config that does not load must not stand between the user and their files.
    let policy = Policy::load(host, &Options::default());
    let limits = policy.map(|it| it.settings.undo.limits).unwrap_or_default();
    let Some(project) = span.workspace() else {
        return undo::undo(
            host,
            span,
            later,
            std::sync::Arc::new(undo::Outside),
            limits,
        );
    };
    let workspace = Workspace {
        roots: vec![project.clone()],
        project,
    };
    let _pause = Pause::begin(&Access::new(host, workspace, Vec::new()))?;
    let (terrain, start) = (WorkspaceTerrain::new(host), Instant::now());
    if span.is_finished() {
        return undo::undo(host, span, later, terrain, limits);
    }
    // The guard of a background job ends its snapshot when it sees the pause.
    while span.snapshots.iter().any(Snapshot::is_busy) && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
    let again = span
        .snapshots
        .iter()
        .filter_map(|it| undo::find(host, it.id).transpose());
    undo::undo(
        host,
        &Span::new(again.collect::<Result<_, _>>()?)?,
        later,
        terrain,
        limits,
    )
}

/// The workspace that the current folder is in: the nearest folder at or above it that has
/// snapshots or is a work tree. So it is still found once its `.git` is gone.
pub fn current_workspace(host: &Host) -> Result<Option<PathBuf>, Error> {
    for folder in host.cwd.ancestors() {
        let is_its =
            |(_, header): (u64, undo::Header)| header.workspace().as_deref() == Some(folder);
        if is_work_tree(folder) || undo::headers(host)?.any(is_its) {
            return Ok(Some(folder.to_owned()));
        }
    }
    Ok(None)
}

fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

/// Puts the workspace back if the sandbox cut the command short. Gives a line about that, or else
/// about work that the command removed. `is_recorded` says whether the workspace was being kept.
pub fn follow_up(host: &Host, report: &Report, is_recorded: bool) -> Option<String> {
    const STOPPED: &str = "pi-perm: git was stopped at a file that it may not change";
    let snapshot = report
        .snapshot
        .as_ref()
        .filter(|it| it.has_removals || report.cut_short);
    let found = snapshot.and_then(|it| undo::find(host, it.id).ok()?);
    if !report.cut_short {
        return super::losses::describe(&found?, snapshot?);
    }
    if is_recorded && snapshot.is_none() && report.notices.is_empty() {
        return Some(format!(
            "{STOPPED}, and the workspace is as it was before this command"
        ));
    }
    let Some(Ok(span)) = found.map(|it| Span::new(vec![it])) else {
        return Some(format!(
            "{STOPPED}. `git status` shows whether it had changed others"
        ));
    };
    let Ok(Ok(undone)) = put_back(host, &span, Later::Stop) else {
        let id = span.snapshots[0].id;
        return Some(format!(
            "{STOPPED}, and the workspace could not be put back: `pi-perm undo {id}` says why"
        ));
    };
    let is_whole = undone.not_kept.is_empty() && undone.stranded.is_empty();
    let but = if is_whole {
        ""
    } else {
        ", but for what could not be kept"
    };
    let reverse = undone
        .replaced
        .map(|id| format!(". `pi-perm undo {id}` reverses that"));
    Some(format!(
        "{STOPPED}, so the workspace was put back as it was before this command{but}{}",
        reverse.unwrap_or_default()
    ))
}
