//! Ending a snapshot: recording what the command left, and dropping what it did not change.

use std::fs;
use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::draft::Draft;
use super::journal::HASH_BUDGET;
use super::look::{Looker, Survey};
use super::snapshot::{Before, LEFT, left_as_json, read_left};
use super::state::{Name, State};
use super::{Journal, Terrain, room};
use crate::host::Host;
use crate::store::{self, Error, failed};

/// A snapshot that has been ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Finished {
    pub id: u64,
    /// Whether a file that was there before is gone, or git may have overwritten one.
    pub has_removals: bool,
    /// The files and folders that were moved, and are still in the workspace.
    pub moved: Vec<Name>,
    /// The files that a background job may still write through a descriptor.
    #[serde(skip)]
    pub open: Vec<PathBuf>,
}

impl Journal {
    /// Records what the command left, so that undo can tell later changes from it. Whatever a
    /// background job changes afterwards goes into a snapshot of its own, which the next call ends.
    pub fn finish(&mut self) -> Result<Option<Finished>, Error> {
        self.finish_beside(false)
    }

    /// As [`finish`](Self::finish). `has_jobs` says whether the command has left processes running.
    pub fn finish_beside(&mut self, has_jobs: bool) -> Result<Option<Finished>, Error> {
        let (is_inside, is_of_undo) = (self.is_inside(), self.is_of_undo);
        let (Some(draft), terrain) = (&mut self.draft, &*self.terrain) else {
            return Ok(None);
        };
        let _ = draft.detach_last();
        let mut kept = Vec::from_iter(draft.kept.iter().map(|(path, it)| (Path::new(path), it)));
        kept.sort_unstable_by_key(|(path, _)| path.as_os_str());
        let is_rebuilt = |path: &Path, before: &Before| {
            before.was.is_absent()
                && terrain.is_rebuildable(path)
                && path.is_dir()
                && !path.is_symlink()
        };
        let mut dropped =
            Vec::from_iter(kept.extract_if(.., |(path, it)| !is_of_undo && is_rebuilt(path, it)));

        let mut looker = Looker::new(terrain, if is_inside { HASH_BUDGET } else { u64::MAX });
        looker.is_brief = is_inside;
        let paths = kept.iter().map(|(path, before)| (*path, before.whole));
        let (mut left, _) = looker.survey(paths, &|path, _| {
            !draft.kept.contains_key(path.as_os_str()) && terrain.is_rebuildable(path)
        })?;
        let is_open = |(path, state): &(&PathBuf, &State)| {
            has_jobs && is_inside && state.file().is_some() && terrain.is_open(path, true)
        };
        let open = Vec::from_iter(left.iter().filter(is_open).map(|(path, _)| path.clone()));

        // A path that is new beneath a folder is a change too.
        let mut has_changes = !is_inside && !kept.is_empty()
            || left
                .keys()
                .any(|path| !draft.kept.contains_key(path.as_os_str()));
        let mut has_removals = false;
        for (path, before) in kept.into_iter().filter(|_| is_inside) {
            let now = left.get(path).unwrap_or(&State::Absent);
            let is_same = is_as_before(draft, path, before, now)
                && open.binary_search_by(|it| it.as_path().cmp(path)).is_err();
            has_changes |= !is_same;
            has_removals |=
                before.was.file().is_some() && (now.file().is_none() || path.ends_with("index"));
            // Other lines rely on a folder's, and on those of a file's other names.
            let is_needed = || {
                draft.has_above(path)
                    || before
                        .was
                        .file()
                        .map_or(before.was.is_folder() && before.whole, |it| it.links > 1)
            };
            if is_same && now.stamp() == before.was.stamp() && !is_needed() {
                dropped.push((path, before));
            }
        }
        drop(looker);
        if !has_changes {
            return self.abandon().map(|()| None);
        }
        for (path, _) in &dropped {
            left.remove(*path);
        }
        let dropped = Vec::from_iter(dropped.into_iter().map(|(_, it)| it.clone()));
        let (id, recorded) = (draft.id, record(draft, dropped, &left, is_inside));
        self.draft = None;
        room::charge(&super::folder(&self.host), recorded?)?;
        Ok(Some(Finished {
            id,
            has_removals,
            open,
            moved: Vec::new(),
        }))
    }
}

/// Whether nothing but its [stamp](State::stamp) has changed.
fn is_as_before(draft: &Draft, path: &Path, before: &Before, now: &State) -> bool {
    let (Some(was), Some(file)) = (before.was.file(), now.file()) else {
        return now.same(&before.was)
            && (!now.is_folder() || now.clone().with_attributes(path).same(&before.was));
    };
    // A change can leave size and time as they were.
    let has_same_contents = || match (&was.hash, &file.hash) {
        _ if !before.whole => true,
        (Some(one), Some(other)) => one == other,
        _ if was.size != file.size => false,
        _ => match before.contents(&draft.folder) {
            Some(contents) => contents.are_in(path).unwrap_or(false),
            None => was.same_contents(file),
        },
    };
    was.mode == file.mode
        && was.attributes.agree(&Attributes::of(path))
        && was.links == file.links
        && has_same_contents()
}

/// Gives how much room the snapshot takes.
fn record(
    draft: &mut Draft,
    dropped: Vec<Before>,
    left: &Survey,
    is_inside: bool,
) -> Result<u64, Error> {
    let tombstone = |it: &Before| Before {
        dropped: true,
        ..Before::new(&it.path.to_path(), State::Absent, false)
    };
    let text = left_as_json(left);
    let mut write = || {
        draft.commit(dropped.iter().map(tombstone).collect(), false)?;
        for (name, file) in dropped.iter().filter_map(|it| it.file.zip(it.was.file())) {
            fs::remove_file(draft.folder.join(name.to_string()))?;
            draft.size = draft.size.saturating_sub(file.size);
        }
        draft.write_left(&text)
    };
    write().map_err(|error| failed("write", &draft.folder)(error))?;
    let lists = room::OVERHEAD_BYTES + draft.lines_length() + text.len() as u64;
    Ok(draft.size + if is_inside { lists } else { 0 })
}

/// Counts what a job has written to the files that it had open as its command's work.
pub fn update_left(host: &Host, finished: &Finished, terrain: &dyn Terrain) -> Result<(), Error> {
    let folder = super::folder(host).join(finished.id.to_string());
    let (Ok(Some(_claim)), Some(mut left)) = (room::claim(&folder), read_left(&folder)?) else {
        return Ok(());
    };
    let mut looker = Looker::new(terrain, HASH_BUDGET);
    for path in &finished.open {
        let (now, inode) = (looker.at(path)?, |state: &State| {
            state.file().map(|it| it.inode)
        });
        if left.get(path).and_then(inode) == inode(&now) {
            left.insert(path.clone(), now);
        }
    }
    store::replace(&folder.join(LEFT), &left_as_json(&left))
}
