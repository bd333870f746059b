//! Several snapshots taken together, as one change from before the first to after the last.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::look::{Looker, Survey};
use super::snapshot::{BEFORE, Contents, LEFT, Snapshot, read_left};
use super::state::State;
use super::{Terrain, pulse};
use crate::host::paths::folders_above;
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

pub struct Span {
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    pub(super) earliest: BTreeMap<PathBuf, Earlier>,
    /// The paths that somebody else changed between two of the commands, as they last left them.
    pub(super) edited_between: BTreeMap<PathBuf, Earlier>,
    /// What each command left, if it was seen to its end.
    lefts: Vec<Option<Survey>>,
    /// The last line to name each path, and the last to name it whole.
    last: HashMap<OsString, (Line, Option<Line>)>,
}

/// A line's turn among all lines, and the index of its snapshot.
type Line = (usize, usize);

impl Span {
    pub fn new(mut snapshots: Vec<Snapshot>) -> Result<Self, Error> {
        snapshots.sort_by_key(|snapshot| snapshot.id);
        snapshots.dedup_by_key(|snapshot| snapshot.id);
        let mut span = Self {
            lefts: snapshots
                .iter()
                .map(|it| read_left(&it.folder))
                .collect::<Result<_, _>>()?,
            snapshots: Vec::new(),
            earliest: BTreeMap::new(),
            edited_between: BTreeMap::new(),
            last: HashMap::new(),
        };
        // Commands can overlap, so lines are taken by their time. A folder's follows those beneath it.
        let mut lines = Vec::new();
        for (index, snapshot) in snapshots.iter().enumerate() {
            lines.extend(snapshot.before.iter().rev().map(|line| (index, line)));
        }
        lines.sort_by_key(|(_, (_, before))| before.at);
        for (turn, (index, (path, before))) in lines.into_iter().enumerate() {
            let contents = before.contents(&snapshots[index].folder);
            span.add(
                path,
                Earlier {
                    was: before.was.clone(),
                    contents,
                    whole: before.whole,
                },
            );
            let last = span.last.entry(path.clone().into()).or_default();
            *last = (
                (turn, index),
                before.whole.then_some((turn, index)).or(last.1),
            );
        }
        Ok(Self { snapshots, ..span })
    }

    /// Whether all of its commands had been seen to their end when it was read.
    pub fn is_finished(&self) -> bool {
        self.lefts.iter().all(Option::is_some)
    }

    /// The project folder of the workspace that it changed inside, if any.
    pub fn workspace(&self) -> Option<PathBuf> {
        self.snapshots.iter().find_map(|it| it.header.workspace())
    }

    /// Each path that is not as it was, parents first. After a killed command, what is there now counts.
    pub fn differences(&self, terrain: &dyn Terrain) -> Result<Vec<Difference>, Error> {
        let now = match self.is_finished() {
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
        let skips = |folder: &Path, identity| {
            let mut from_there = self.earliest.range(folder.to_owned()..);
            let is_named = from_there
                .next()
                .is_some_and(|(path, _)| path.starts_with(folder));
            self.home_of(identity).is_some() || (!is_named && terrain.is_rebuildable(folder))
        };
        let paths = self
            .earliest
            .iter()
            .map(|(path, it)| (path.as_path(), it.whole));
        let (mut now, skipped) = looker.survey(paths, &skips)?;
        for path in self.earliest.keys().chain(self.edited_between.keys()) {
            now.entry(path.clone()).or_insert(State::Absent);
        }
        Ok((now, skipped))
    }

    /// Where a rebuildable folder that the commands moved first was.
    pub(super) fn home_of(&self, identity: u64) -> Option<&Path> {
        let mut moved = self.snapshots.iter().flat_map(|it| &it.skipped);
        moved.find(|it| it.1 == identity).map(|it| it.0.as_path())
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
            // What is in a folder is looked at by itself.
            None => {
                now.is_absent() || now.is_folder() || self.last_to_change(path).is_some_and(during)
            }
        }
    }

    fn last_to_change(&self, path: &Path) -> Option<usize> {
        let above = folders_above(path).filter_map(|folder| self.last.get(folder)?.1);
        let last = above
            .chain(self.last.get(path.as_os_str()).map(|last| last.0))
            .max();
        last.map(|(_, index)| index)
    }

    /// Takes in the next line.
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
