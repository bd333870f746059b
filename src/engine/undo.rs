//! Taking back what commands changed.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::policy::access::{Access, Workspace};
use crate::policy::{Options, Policy};
use crate::sandbox::{Pause, Report, WorkspaceTerrain};
use crate::store::Error;
use crate::store::undo::{self, Later, Obstacle, Span, Undone};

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
    undo::undo(host, span, later, WorkspaceTerrain::new(host), limits)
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
    let span = snapshot.and_then(|it| Span::new(vec![undo::find(host, it.id).ok()??]).ok());
    if !report.cut_short {
        return super::losses::describe(&span?, snapshot?);
    }
    if is_recorded && snapshot.is_none() && report.notices.is_empty() {
        return Some(format!(
            "{STOPPED}, and the workspace is as it was before this command"
        ));
    }
    let Some(span) = span else {
        return Some(format!(
            "{STOPPED}. `git status` shows whether it had changed others"
        ));
    };
    Some(match put_back(host, &span, Later::Stop) {
        Ok(Ok(undone)) if undone.not_kept.is_empty() => {
            format!("{STOPPED}, so the workspace was put back as it was before this command")
        }
        Ok(Ok(_)) => format!(
            "{STOPPED}. The workspace was put back, but for the files that could not be kept"
        ),
        _ => format!(
            "{STOPPED}, and the workspace could not be put back: `pi-perm undo {}` says why",
            span.snapshots[0].id
        ),
    })
}
