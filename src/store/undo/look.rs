//! Looking at what is at paths now.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::Terrain;
use super::state::{self, State};
use crate::store::{Error, digest, failed, unless_absent};

/// Larger files are known by size and time, so that a big download is not read all over again.
const MOST_BYTES_HASHED: u64 = 4 << 20;

/// What hashing a file costs at least, in bytes of a budget.
const LEAST_COST: u64 = 32 << 10;

/// What is at each path.
pub type Survey = BTreeMap<PathBuf, State>;

/// What lies beneath a folder.
#[derive(Debug, Default)]
pub struct Tree {
    pub entries: Vec<(PathBuf, State)>,
    /// The folders that could not be listed, or lie too deep for a path to reach.
    pub closed: Vec<PathBuf>,
    /// The folders that were left out, each with its [`identity`].
    pub skipped: Vec<(PathBuf, u64)>,
}

/// Looks at real paths. It opens up the folders whose mode keeps their owner out, until it is dropped.
pub struct Looker<'a> {
    pub terrain: &'a dyn Terrain,
    /// How many more bytes may be hashed. Files beyond that are known by size and time.
    pub budget: u64,
    /// Whether extended attributes too go unread beyond that.
    pub is_brief: bool,
    /// Whether a folder is at each path, and reached through no symlink.
    is_folder: HashMap<OsString, bool>,
    /// Those that have been opened up, with their modes.
    opened: Vec<(PathBuf, u32)>,
}

impl<'a> Looker<'a> {
    pub fn new(terrain: &'a dyn Terrain, budget: u64) -> Self {
        Self {
            terrain,
            budget,
            is_brief: false,
            is_folder: HashMap::new(),
            opened: Vec::new(),
        }
    }

    /// Nothing is at a path that leads through a symlink.
    pub fn at(&mut self, path: &Path) -> Result<State, Error> {
        let mut look = || match path.parent().map_or(Ok(true), |above| self.enter(above))? {
            true => unless_absent(path.symlink_metadata())?
                .map_or(Ok(State::Absent), |found| self.describe(path, &found)),
            false => Ok(State::Absent),
        };
        look().map_err(failed("look at", path))
    }

    /// The state of something that is known to be at `path`.
    pub fn describe(&mut self, path: &Path, found: &Metadata) -> io::Result<State> {
        let mut state = State::plain(path, found)?;
        if !(self.is_brief && self.budget < LEAST_COST) {
            state = state.with_attributes(path);
        }
        match &mut state {
            State::File(file) => {
                file.hash = self
                    .terrain
                    .fingerprint(path)
                    .or_else(|| self.hash(path, file.size))
            }
            State::Folder { mode, .. } => {
                *mode = self
                    .opened
                    .iter()
                    .find(|it| it.0 == path)
                    .map_or(*mode, |it| it.1)
            }
            _ => {}
        }
        Ok(state)
    }

    /// Follows no symlink, enters no folder that `skips` picks by path and [`identity`], and stops soon
    /// after it has found more than `most` paths.
    pub fn beneath(
        &mut self,
        root: &Path,
        most: usize,
        skips: &dyn Fn(&Path, u64) -> bool,
    ) -> Result<Tree, Error> {
        let mut tree = Tree::default();
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop().filter(|_| tree.entries.len() <= most) {
            let mut list = || -> io::Result<()> {
                self.enter(&folder)?;
                for entry in fs::read_dir(&folder)? {
                    let entry = entry?;
                    let (path, Some(found)) = (entry.path(), unless_absent(entry.metadata())?)
                    else {
                        continue;
                    };
                    if found.is_dir() && skips(&path, identity(&found)) {
                        tree.skipped.push((path, identity(&found)));
                        continue;
                    }
                    folders.extend(found.is_dir().then(|| path.clone()));
                    let state = self.describe(&path, &found)?;
                    tree.entries.push((path, state));
                }
                Ok(())
            };
            match list() {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
                    ) =>
                {
                    tree.closed.push(folder)
                }
                listed => drop(unless_absent(listed).map_err(failed("list", &folder))?),
            }
        }
        Ok(tree)
    }

    /// What is at each path, if anything, and beneath those that are marked. Parents must come first. Also gives
    /// the folders that were skipped.
    pub fn survey<'p>(
        &mut self,
        paths: impl Iterator<Item = (&'p Path, bool)>,
        skips: &dyn Fn(&Path, u64) -> bool,
    ) -> Result<(Survey, Vec<(PathBuf, u64)>), Error> {
        let (mut now, mut skipped) = (Survey::new(), Vec::new());
        for (path, is_whole) in paths {
            if now.contains_key(path) {
                continue;
            }
            let state = self.at(path)?;
            if state.is_absent() {
                continue;
            }
            let found = (is_whole && state.is_folder())
                .then(|| path.symlink_metadata().ok())
                .flatten();
            if let Some(identity) = found.as_ref().map(identity).filter(|it| skips(path, *it)) {
                skipped.push((path.to_owned(), identity));
                continue;
            } else if found.is_some() {
                let tree = self.beneath(path, usize::MAX, skips)?;
                now.extend(tree.entries);
                skipped.extend(tree.skipped);
            }
            now.insert(path.to_owned(), state);
        }
        skipped.sort();
        skipped.dedup();
        Ok((now, skipped))
    }

    /// What lies above a path and is no folder, if anything.
    pub fn blocker<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|it| !self.enter(it).unwrap_or(true));
        missing.last().filter(|it| it.symlink_metadata().is_ok())
    }

    /// Says whether a folder is there, and opens it up if need be.
    fn enter(&mut self, folder: &Path) -> io::Result<bool> {
        if let Some(known) = self.is_folder.get(folder.as_os_str()) {
            return Ok(*known);
        }
        if !folder
            .parent()
            .map_or(Ok(true), |above| self.enter(above))?
        {
            return Ok(false);
        }
        let Some(found) = unless_absent(folder.symlink_metadata())?.filter(Metadata::is_dir) else {
            self.is_folder.insert(folder.into(), false);
            return Ok(false);
        };
        let mode = found.mode() & 0o7777;
        if mode & 0o500 != 0o500 && set_mode(folder, mode | 0o500).is_ok() {
            self.opened.push((folder.to_owned(), mode));
        }
        self.is_folder.insert(folder.into(), true);
        Ok(true)
    }

    fn hash(&mut self, path: &Path, size: u64) -> Option<String> {
        let rest = self.budget.checked_sub(size.max(LEAST_COST));
        self.budget = rest.filter(|_| size <= MOST_BYTES_HASHED)?;
        let mut bytes = Vec::with_capacity(size as usize + 1);
        let file = state::open(path).ok()?;
        file.take(MOST_BYTES_HASHED).read_to_end(&mut bytes).ok()?;
        Some(digest(&[&bytes]))
    }
}

impl Drop for Looker<'_> {
    fn drop(&mut self) {
        for (folder, mode) in self.opened.iter().rev() {
            let _ = set_mode(folder, *mode);
        }
    }
}

/// What tells a folder from all others, even once it has been moved. Inode numbers alone are used again.
pub fn identity(found: &Metadata) -> u64 {
    let born = found
        .created()
        .ok()
        .and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    found.ino() ^ born.map_or(0, |it| it.as_nanos() as u64)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
