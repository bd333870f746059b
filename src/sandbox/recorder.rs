//! Keeping what is about to change in the workspace, for `pi-perm undo`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::host::Host;
use crate::host::paths::{name_listed, names};
use crate::policy::access::{Access, Places, Region, lists};
use crate::policy::git::{self, Rebuildable};
use crate::policy::settings::UndoSettings;
use crate::store::redact::shorten;
use crate::store::undo::{self, Change, Finished, Journal, Notice, Terrain};
use crate::text::printable_path;

/// How much of a path is shown that may be too long to be kept.
const PATH_CHARACTERS: usize = 200;

/// What undo asks about a workspace.
pub struct WorkspaceTerrain(Mutex<Rebuildable>);

impl WorkspaceTerrain {
    pub fn new(host: &Host) -> Arc<Self> {
        let global = host.config_dir().with_file_name("git/ignore");
        Arc::new(Self(Mutex::new(Rebuildable::new(global))))
    }
}

impl Terrain for WorkspaceTerrain {
    fn is_rebuildable(&self, folder: &Path) -> bool {
        self.0.lock().contains(folder)
    }

    fn fingerprint(&self, file: &Path) -> Option<String> {
        git::staged_digest(file)
    }

    #[cfg(target_os = "linux")]
    fn is_open(&self, file: &Path, for_writing: bool) -> bool {
        super::linux::may_be_open(file, for_writing)
    }
}

/// Writes one command's snapshots of the workspace. It never keeps a change from being made.
pub struct Recorder {
    host: Host,
    journal: Journal,
    terrain: Arc<WorkspaceTerrain>,
    /// The names of the workspace's files that have several, by device and inode. Found when first needed.
    linked: Option<HashMap<(u64, u64), Vec<PathBuf>>>,
    /// The paths that could not be kept, each with a line that says why.
    unkept: Vec<(PathBuf, String)>,
    /// The snapshots whose files a background job still has open.
    held_open: Vec<Finished>,
    /// Where each thing that was there before has been moved to, and from where.
    moved: HashMap<PathBuf, PathBuf>,
}

impl Recorder {
    /// `None` if nothing in the workspace is to be kept.
    pub fn new(access: &Access, settings: UndoSettings, description: &str) -> Option<Self> {
        let workspace = &access.places.workspace;
        if access.read_only || settings.skips_workspace || workspace.roots.is_empty() {
            return None;
        }
        let terrain = WorkspaceTerrain::new(&access.host);
        let journal = Journal::new(&access.host, description).with_limits(settings.limits);
        Some(Self {
            host: access.host.clone(),
            journal: journal.inside(&workspace.project, terrain.clone()),
            terrain,
            linked: None,
            unkept: Vec::new(),
            held_open: Vec::new(),
            moved: HashMap::new(),
        })
    }

    /// See [`Journal::with_deferred_pulse`].
    #[cfg(target_os = "linux")]
    pub fn with_deferred_pulse(self) -> Self {
        Self {
            journal: self.journal.with_deferred_pulse(),
            ..self
        }
    }

    #[cfg(target_os = "linux")]
    pub fn beat(&mut self) {
        self.journal.beat();
    }

    /// See [`Journal::get_ready`]. `written` are the paths that the command plainly writes.
    #[cfg(target_os = "linux")]
    pub fn get_ready(&mut self, places: &Places, written: &[PathBuf]) {
        let is_plain = |path: &&PathBuf| !names(path).any(Rebuildable::is_listed) || path.is_file();
        if written
            .iter()
            .filter(is_plain)
            .any(|path| places.region(path) == Region::Workspace)
        {
            self.journal.get_ready();
        }
    }

    /// Call before a real path changes, wherever it lies. `inode` is the device and inode of the
    /// file there, if that has other names.
    pub fn before(
        &mut self,
        places: &Places,
        path: &Path,
        change: Change,
        inode: Option<(u64, u64)>,
    ) {
        let is_watched = self.is_watched(places, path);
        // What is written under one name changes the others, and undo must know them to link them again.
        let of_others = match change {
            Change::Removal => {
                (is_watched && !self.journal.has(path)).then_some(Change::Attributes)
            }
            Change::Attributes => is_watched.then_some(change),
            Change::Contents => (is_watched
                || !names(path).any(|it| name_listed(&lists().dependency_folders, it)))
            .then_some(change),
        };
        if let (Some(inode), Some(change)) = (inode, of_others) {
            for other in self
                .names_of(places, inode)
                .into_iter()
                .filter(|it| it != path)
            {
                self.keep(&other, change);
            }
        }
        if is_watched {
            self.terrain.0.lock().before_change(path);
            for found in self
                .keep(path, change)
                .iter()
                .flat_map(|it| it.symlink_metadata())
            {
                for other in self.names_of(places, (found.dev(), found.ino())) {
                    self.keep(&other, Change::Attributes);
                }
            }
        } else if change == Change::Contents
            && path.parent().is_some_and(|it| self.is_watched(places, it))
        {
            let _ = self.journal.before_moving_rebuildable(path);
        }
    }

    /// [`before`](Self::before) for a tool that may make the folders above a file that it writes.
    pub fn before_writing(&mut self, places: &Places, path: &Path) {
        let missing = path
            .ancestors()
            .take_while(|it| it.symlink_metadata().is_err());
        let shared = path
            .symlink_metadata()
            .ok()
            .filter(|it| it.is_file() && it.nlink() > 1);
        let inode = shared.map(|it| (it.dev(), it.ino()));
        self.before(
            places,
            missing.last().unwrap_or(path),
            Change::Contents,
            inode,
        );
    }

    /// Call before the file at `path` gets another name.
    #[cfg(target_os = "linux")]
    pub fn before_linking(&mut self, places: &Places, path: &Path, inode: (u64, u64)) {
        if self.is_watched(places, path)
            && let Some(linked) = &mut self.linked
        {
            linked.entry(inode).or_default().push(path.to_owned());
        }
    }

    /// Notes a move, so that it is not taken for a loss.
    #[cfg(target_os = "linux")]
    pub fn moved(&mut self, places: &Places, from: &Path, to: &Path) {
        let first = self
            .moved
            .remove(from)
            .or_else(|| self.journal.had(from).then(|| from.to_owned()));
        if let Some(first) = first.filter(|_| self.is_watched(places, to)) {
            self.moved.insert(to.to_owned(), first);
        }
    }

    /// Ends the snapshot. Also gives a line for the user, if something could not be kept.
    pub fn finish(&mut self, has_jobs: bool) -> (Option<Finished>, Option<String>) {
        for finished in self.held_open.extract_if(.., |_| !has_jobs) {
            let _ = undo::update_left(&self.host, &finished, &*self.terrain);
        }
        let mut finished = self
            .journal
            .finish_beside(has_jobs)
            .unwrap_or_else(|error| {
                self.unkept.push((
                    PathBuf::new(),
                    format!("undo may need --force for this command: {error}"),
                ));
                None
            });
        self.held_open
            .extend(finished.clone().filter(|it| !it.open.is_empty()));
        let moved = self
            .moved
            .drain()
            .filter(|(to, _)| to.symlink_metadata().is_ok());
        let moved = HashSet::<_>::from_iter(moved.map(|(_, from)| from));
        if let Some(finished) = &mut finished {
            finished
                .moved
                .extend(moved.iter().map(|from| from.as_path().into()));
        }
        self.linked = None;
        // What was only moved can be moved back.
        let mut unkept = self
            .unkept
            .drain(..)
            .filter(|(path, _)| !path.ancestors().any(|it| moved.contains(it)));
        let line = unkept.next().map(|(_, first)| match unkept.count() {
            0 => first,
            more => format!("{first}. The same goes for {more} more"),
        });
        (finished, line)
    }

    fn is_watched(&self, places: &Places, path: &Path) -> bool {
        let Some(part) = places
            .named_part(path)
            .filter(|_| places.region(path) == Region::Workspace)
        else {
            return false;
        };
        let is_folder = |it: &Path| it != path || it.symlink_metadata().is_ok_and(|it| it.is_dir());
        let mut folders = path.ancestors().take(names(part).count());
        !(names(part).any(Rebuildable::is_listed)
            && folders.any(|it| self.terrain.is_rebuildable(it) && is_folder(it)))
    }

    /// Gives the files beneath `path` that have other names.
    fn keep(&mut self, path: &Path, change: Change) -> Vec<PathBuf> {
        // The snapshot in which a job opened the file must end where this one begins.
        for held in &mut self.held_open {
            if let Some(index) = held.open.iter().position(|it| it == path) {
                let _ = undo::update_left(&self.host, held, &*self.terrain);
                held.open.remove(index);
            }
        }
        match self.journal.before(path, change) {
            Ok(kept) => {
                let unkept = kept
                    .notices
                    .iter()
                    .filter(|it| !matches!(it, Notice::Evicted { .. }));
                self.unkept
                    .extend(unkept.map(|it| (path.to_owned(), it.to_string())));
                kept.linked
            }
            Err(error) => {
                let path = shorten(&printable_path(path), PATH_CHARACTERS).into_owned();
                let line = format!(
                    "undo cannot take back the change to {path}: {}",
                    error.source
                );
                self.unkept.push((PathBuf::new(), line));
                Vec::new()
            }
        }
    }

    fn names_of(&mut self, places: &Places, inode: (u64, u64)) -> Vec<PathBuf> {
        let linked = self.linked.get_or_insert_with(|| {
            let (mut linked, mut waiting) =
                (HashMap::<_, Vec<_>>::new(), places.workspace.roots.clone());
            while let Some(folder) = waiting.pop() {
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    match entry.metadata() {
                        Ok(it) if it.is_dir() => waiting.extend(
                            Some(entry.path()).filter(|it| !self.terrain.is_rebuildable(it)),
                        ),
                        Ok(it) if it.nlink() > 1 => linked
                            .entry((it.dev(), it.ino()))
                            .or_default()
                            .push(entry.path()),
                        _ => {}
                    }
                }
            }
            linked
        });
        let is_still_it = |path: &&PathBuf| {
            path.symlink_metadata()
                .is_ok_and(|it| (it.dev(), it.ino()) == inode)
        };
        linked
            .get(&inode)
            .into_iter()
            .flatten()
            .filter(is_still_it)
            .cloned()
            .collect()
    }
}
