//! Getting ready for a command's writes, which nothing can watch as they happen.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::reach::Reach;
use super::scene::Scene;
use super::walk;
use crate::host::paths::within;
use crate::policy::access::Op;
use crate::sandbox::{Error, Log, Plan, Recorder};
use crate::store::failed;
use crate::store::undo::Journal;
use crate::text::printable_path;

/// The largest granted folder that is copied before a command, which may never change it.
const MOST_ENTRIES: usize = 2_000;
const MOST_BYTES: u64 = 16 << 20;

pub struct Changes {
    journal: Journal,
    recorder: Option<Recorder>,
    /// The folders that were made for granted files, outermost first.
    made: Vec<PathBuf>,
}

impl Changes {
    /// Keeps, for `pi-perm undo`, the paths that the text plainly writes and those granted.
    /// Makes the folders that granted files lack: a command that may make a folder may also move a
    /// full one into its place.
    pub fn prepare(plan: &Plan, scene: &Scene, log: &Log) -> Result<Self, Error> {
        let (access, reach) = (&plan.access, Reach(&plan.access));
        let mut changes = Self {
            journal: Journal::new(&access.host, plan.description.as_str())
                .with_limits(plan.undo.limits),
            recorder: Recorder::new(access, plan.undo, &plan.description),
            made: Vec::new(),
        };
        let by_grant = |file: &&PathBuf| reach.granted(Op::Write).any(|path| path == *file);
        let granted = scene.granted_files.iter().filter(by_grant);
        let is_precious = |path: &Path| {
            reach.is_outside(path) && !scene.caches.iter().any(|cache| within(path, cache))
        };
        // A mode that opens the whole disk grants nothing in particular.
        let folders = reach
            .granted(Op::Write)
            .filter(|path| path.parent().is_some());
        let folders =
            folders.filter(|path| is_precious(path) && path.is_dir() && !access.read_only);
        let (folders, too_big): (Vec<_>, Vec<_>) = folders.partition(|folder| is_small(folder));
        for folder in too_big {
            log.notice(format!(
                "{} is too big to keep whole, so undo covers only what the command names in it",
                printable_path(folder)
            ));
        }
        let written = plan
            .written
            .iter()
            .chain(granted)
            .map(PathBuf::as_path)
            .chain(folders);
        let written = BTreeSet::from_iter(written.filter(|p| access.check(p, Op::Write).is_ok()));
        for path in written {
            let missing = path
                .ancestors()
                .skip(1)
                .take_while(|folder| !folder.exists());
            let mut missing = Vec::from_iter(missing);
            if let Some(recorder) = &mut changes.recorder {
                recorder.before_writing(&access.places, path);
            }
            if is_precious(path) {
                let kept = changes
                    .journal
                    .before_change(missing.last().unwrap_or(&path))?;
                kept.notices
                    .iter()
                    .for_each(|notice| log.notice(notice.to_string()));
            }
            missing.retain(|_| scene.granted_files.iter().any(|file| file == path));
            for folder in missing.into_iter().rev() {
                fs::create_dir(folder).map_err(failed("create", folder))?;
                changes.made.push(folder.to_owned());
            }
        }
        Ok(changes)
    }

    pub fn finish(mut self, log: &Log) {
        for folder in self.made.iter().rev() {
            // It fails, as it should, once the command has put something there.
            let _ = fs::remove_dir(folder);
        }
        if let Some(mut recorder) = self.recorder {
            log.recorded(recorder.finish(false));
        }
        if let Err(error) = self.journal.finish() {
            log.notice(error.to_string());
        }
    }
}

fn is_small(folder: &Path) -> bool {
    let entries = walk::entries(folder, |_| false).take(MOST_ENTRIES + 1);
    let sizes = Vec::from_iter(entries.map(|entry| entry.metadata().map_or(0, |m| m.len())));
    sizes.len() <= MOST_ENTRIES && sizes.into_iter().fold(0, u64::saturating_add) <= MOST_BYTES
}
