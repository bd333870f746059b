//! Several snapshots taken together, as one change from before the first to after the last.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::look::{Looker, Survey};
use super::snapshot::{BEFORE, Contents, LEFT, Snapshot, read_left};
use super::state::State;
use super::{Terrain, pulse};
use crate::store::Error;

/// What was at a path.
#[derive(Debug, Clone)]
pub(super) struct Earlier {
    pub was: State,
    pub contents: Option<Contents>,
    /// As in [`Before`](super::snapshot::Before).
    pub whole: bool,
}

/// One path that a span's commands changed.
#[derive(Debug)]
pub struct Difference {
    pub path: PathBuf,
    pub was: State,
    /// Those of the file that was there, if they were kept.
    pub contents: Option<Contents>,
    /// Whether only its attributes changed.
    pub keeps_contents: bool,
    pub left: State,
}

/// A file that is gone, and was kept.
pub struct Removed<'a> {
    pub path: &'a Path,
    pub size: u64,
    pub modified: (i64, i64),
    pub contents: Contents,
}

pub struct Span {
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    pub(super) earliest: BTreeMap<PathBuf, Earlier>,
    /// The paths that somebody else changed between two of the commands, as they last left them.
    pub(super) edited_between: BTreeMap<PathBuf, Earlier>,
    /// What each command left, if it was seen to its end.
    lefts: Vec<Option<Survey>>,
    /// The last snapshot to name each path, and the last to name it whole.
    last: HashMap<PathBuf, (usize, Option<usize>)>,
}

impl Span {
    pub fn new(mut snapshots: Vec<Snapshot>) -> Result<Self, Error> {
        snapshots.sort_by_key(|snapshot| snapshot.id);
        snapshots.dedup_by_key(|snapshot| snapshot.id);
        let mut span = Self {
            snapshots: Vec::new(),
            earliest: BTreeMap::new(),
            edited_between: BTreeMap::new(),
            lefts: Vec::new(),
            last: HashMap::new(),
        };
        for (index, snapshot) in snapshots.into_iter().enumerate() {
            for (path, before) in &snapshot.before {
                let contents = before.contents(&snapshot.folder);
                span.add(
                    path,
                    Earlier {
                        was: before.was.clone(),
                        contents,
                        whole: before.whole,
                    },
                );
            }
            for (path, before) in &snapshot.before {
                let last = span.last.entry(path.clone()).or_default();
                *last = (index, before.whole.then_some(index).or(last.1));
            }
            span.lefts.push(read_left(&snapshot.folder)?);
            span.snapshots.push(snapshot);
        }
        Ok(span)
    }

    /// The project folder of the workspace that it changed inside, if any.
    pub fn workspace(&self) -> Option<PathBuf> {
        self.snapshots.iter().find_map(|it| it.header.workspace())
    }

    /// Each path that is not as it was, parents first. After a killed command, what is there now counts.
    pub fn differences(&self, terrain: &dyn Terrain) -> Result<Vec<Difference>, Error> {
        let now = match self.lefts.iter().all(Option::is_some) {
            true => Survey::new(),
            false => self.survey(&mut Looker::new(terrain, u64::MAX))?.0,
        };
        let found = self
            .lefts
            .iter()
            .flatten()
            .chain([&now])
            .flat_map(Survey::keys);
        let paths = BTreeSet::from_iter(self.earliest.keys().chain(found));
        let differences = paths.into_iter().filter_map(|path| {
            let left = self.left(path).or(now.get(path)).unwrap_or(&State::Absent);
            let earlier = self.earliest.get(path);
            let was = earlier.map_or(&State::Absent, |it| &it.was);
            (!was.same(left)).then(|| Difference {
                path: path.clone(),
                was: was.clone(),
                contents: earlier.and_then(|it| it.contents.clone()),
                keeps_contents: was.file().zip(left.file()).is_some_and(|(was, left)| {
                    was.same_contents(left) || earlier.is_some_and(|it| !it.whole)
                }),
                left: left.clone(),
            })
        });
        Ok(differences.collect())
    }

    /// The files that the commands removed, rather than moved or replaced.
    pub fn removed(&self) -> impl Iterator<Item = Removed<'_>> {
        let left = self.lefts.iter().flatten().flat_map(Survey::values);
        let staying = HashSet::<_>::from_iter(
            left.filter_map(State::file)
                .map(|it| (it.inode, it.size, it.modified)),
        );
        self.earliest.iter().filter_map(move |(path, earlier)| {
            let was = earlier.was.file()?;
            let is_gone = !staying.contains(&(was.inode, was.size, was.modified))
                && self.left(path)?.file().is_none();
            Some(Removed {
                path,
                size: was.size,
                modified: was.modified,
                contents: earlier.contents.clone().filter(|_| is_gone)?,
            })
        })
    }

    /// The file that the commands left at a path, if it is still there.
    pub fn still_there(difference: &Difference, terrain: &dyn Terrain) -> Option<Contents> {
        let now = Looker::new(terrain, u64::MAX).at(&difference.path).ok()?;
        let is_same = now.file()?.same_contents(difference.left.file()?);
        is_same.then(|| Contents::of(difference.path.clone()))
    }

    /// What is now at its paths and new beneath them, and the rebuildable folders among that.
    pub(super) fn survey(
        &self,
        looker: &mut Looker<'_>,
    ) -> Result<(Survey, Vec<(PathBuf, u64)>), Error> {
        let terrain = looker.terrain;
        let skips = |folder: &Path, inode| {
            let mut from_there = self.earliest.range(folder.to_owned()..);
            let is_named = from_there
                .next()
                .is_some_and(|(path, _)| path.starts_with(folder));
            !is_named
                && (terrain.is_rebuildable(folder)
                    || self
                        .skipped()
                        .any(|it| it.1 == inode && it.0.file_name() == folder.file_name()))
        };
        let paths = self
            .earliest
            .iter()
            .map(|(path, it)| (path.as_path(), it.whole));
        looker.survey(paths, &skips)
    }

    /// The rebuildable folders that were moved along with others: where each was, and its inode.
    pub(super) fn skipped(&self) -> impl Iterator<Item = &(PathBuf, u64)> {
        self.snapshots.iter().flat_map(|it| &it.skipped)
    }

    /// What the last command to change a path left there, if it was seen to its end.
    pub(super) fn left(&self, path: &Path) -> Option<&State> {
        let left = self.lefts[self.last_to_change(path)?].as_ref()?;
        Some(left.get(path).unwrap_or(&State::Absent))
    }

    /// Whether `now` is what the last command to change a path left there.
    pub(super) fn is_as_left(&self, path: &Path, now: &State) -> bool {
        // A later command can change a file's ctime without naming it, as by linking to it.
        let file = |index: usize| {
            self.snapshots[index]
                .folder
                .join(if self.lefts[index].is_some() {
                    LEFT
                } else {
                    BEFORE
                })
        };
        let during = |index| pulse::changed_during(&file(index), &file(self.lefts.len() - 1), path);
        match self.left(path) {
            Some(left) => now.same(left),
            None => now.is_absent() || self.last_to_change(path).is_some_and(during),
        }
    }

    fn last_to_change(&self, path: &Path) -> Option<usize> {
        let above = path
            .ancestors()
            .skip(1)
            .filter_map(|folder| self.last.get(folder)?.1);
        above.chain(self.last.get(path).map(|last| last.0)).max()
    }

    /// Takes in a line of the next snapshot.
    fn add(&mut self, path: &Path, later: Earlier) {
        if self.last_to_change(path).is_none() {
            self.earliest.insert(path.to_owned(), later);
            return;
        }
        let first = self.earliest.get(path).map_or(&State::Absent, |it| &it.was);
        // It may also be as it was at first, after an undo that spared other paths.
        if self.left(path).is_some_and(|left| !left.same(&later.was)) && !first.same(&later.was) {
            self.edited_between.insert(path.to_owned(), later.clone());
        }
        // Where only attributes had changed so far, the contents are still the first ones.
        for earlier in [
            self.earliest.get_mut(path),
            self.edited_between.get_mut(path),
        ]
        .into_iter()
        .flatten()
        {
            if !earlier.whole {
                (earlier.whole, earlier.contents) = (later.whole, later.contents.clone());
            }
        }
    }
}
