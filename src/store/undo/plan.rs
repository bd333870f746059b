//! Working out the steps that put a span back.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::look::Looker;
use super::span::Span;
use super::state::State;
use super::step::Step;
use crate::host::paths::outermost_dot_git;
use crate::store::{self, Error, Time};

pub struct Plan {
    /// Parents first.
    pub steps: Vec<Step>,
    /// The paths that somebody else has changed since.
    pub changed: BTreeSet<PathBuf>,
    /// Those of them that are no folder any more, and so keep what lay in them from coming back.
    pub blockers: BTreeSet<PathBuf>,
    /// The paths that stay as they are, because what was there had not been kept.
    pub not_kept: Vec<PathBuf>,
    /// What the commands moved and no copy was kept of. These come before the steps.
    pub moves: Vec<Move>,
    /// What cannot be put back where it was, and has no copy, so that it must stay.
    pub stranded: Vec<PathBuf>,
}

pub struct Move {
    pub from: PathBuf,
    pub to: PathBuf,
    /// The file's state. `None` for a rebuildable folder.
    pub file: Option<State>,
}

impl Plan {
    /// With `spares`, no step touches what somebody else has changed. `is_resumed` says that an
    /// earlier try was killed.
    pub fn new(
        span: &Span,
        looker: &mut Looker<'_>,
        spares: bool,
        is_resumed: bool,
    ) -> Result<Self, Error> {
        let (now, rebuildable) = span.survey(looker)?;
        let mut plan = Self {
            steps: Vec::new(),
            changed: BTreeSet::new(),
            not_kept: Vec::new(),
            blockers: BTreeSet::new(),
            moves: Vec::new(),
            stranded: Vec::new(),
        };
        let (mut spared, mut unkept) = (BTreeSet::new(), Vec::new());
        for (path, now) in now {
            let edited = span.edited_between.get(&path);
            let earlier = edited.filter(|_| spares).or(span.earliest.get(&path));
            let step = Step::new(path, earlier, now)?;
            let is_left = |left: &State| left.same(&step.now) && left.stamp() == step.now.stamp();
            let is_restamped =
                step.now.stamp() != step.was.stamp() && span.left(&step.path).is_some_and(is_left);
            plan.changed.extend(edited.map(|_| step.path.clone()));
            if !(is_restamped || step.differs()) || matches!(step.was, State::Special) {
                spared.extend(edited.filter(|_| spares).map(|_| step.path.clone()));
                continue;
            }
            if !step.is_possible() {
                unkept.push(step);
                continue;
            }
            let is_cleared = |path: &Path| plan.step_at(path).is_some_and(Step::must_clear);
            if let Some(blocker) = looker.blocker(&step.path).filter(|it| !is_cleared(it)) {
                plan.changed.insert(blocker.to_owned());
                plan.blockers.insert(blocker.to_owned());
                continue;
            }
            // That is what an interrupted undo leaves on its way.
            let is_on_the_way = is_resumed && (step.now.is_absent() || step.now.is_folder());
            if !is_on_the_way && !span.is_as_left(&step.path, &step.now) {
                plan.changed.insert(step.path.clone());
                spared.extend(spares.then(|| step.path.clone()));
            }
            plan.steps.push(step);
        }
        if spares {
            plan.spare(&spared);
        }
        unkept
            .into_iter()
            .for_each(|step| plan.find_moved(step, looker));
        for (from, identity) in rebuildable {
            match span.home_of(identity) {
                Some(to) if is_free(to, looker) => plan.moves.push(Move {
                    from,
                    to: to.to_owned(),
                    file: None,
                }),
                _ => plan.strand(from),
            }
        }
        plan.keep_objects_in_use(span);
        Ok(plan)
    }

    fn step_at(&self, path: &Path) -> Option<&Step> {
        let found = self
            .steps
            .binary_search_by(|it| it.path.as_path().cmp(path));
        found.ok().map(|index| &self.steps[index])
    }

    /// Looks for a file that has no copy among those that would be removed.
    fn find_moved(&mut self, lost: Step, looker: &mut Looker<'_>) {
        let inode = |state: &State| state.file().map(|it| it.inode);
        let found = self
            .steps
            .iter()
            .position(|it| it.was.is_absent() && inode(&it.now) == inode(&lost.was));
        match found.map(|index| self.steps.remove(index)) {
            Some(step) if step.now.same(&lost.was) && is_free(&lost.path, looker) => {
                return self.moves.push(Move {
                    from: step.path,
                    to: lost.path,
                    file: Some(step.now),
                });
            }
            Some(step) => {
                self.stranded.push(step.path.clone());
                self.strand(step.path);
            }
            None => {}
        }
        self.not_kept.push(lost.path);
    }

    /// Leaves a path where it is, with the folders above it.
    fn strand(&mut self, path: PathBuf) {
        let holders = self
            .steps
            .extract_if(.., |it| it.must_clear() && path.starts_with(&it.path));
        let holders = Vec::from_iter(holders);
        if !holders.is_empty() && !self.stranded.contains(&path) {
            self.stranded.push(path);
        }
        let displaced = holders.into_iter().filter(|it| !it.was.is_absent());
        self.not_kept.extend(displaced.map(|it| it.path));
    }

    /// Drops the steps for `spared`, and those that cannot be taken without them.
    fn spare(&mut self, spared: &BTreeSet<PathBuf>) {
        // Half of a repository's state would be worse than either whole.
        let repositories = BTreeSet::from_iter(
            self.changed
                .iter()
                .filter_map(|path| outermost_dot_git(path)),
        );
        let returning = self
            .steps
            .iter()
            .filter(|step| !step.was.is_absent() && self.changed.contains(&step.path));
        let staying = spared.iter().chain(returning.map(|step| &step.path));
        let holders = BTreeSet::from_iter(
            staying
                .flat_map(|path| path.ancestors().skip(1))
                .map(Path::to_owned),
        );
        let in_the_way = self
            .steps
            .iter()
            .filter(|step| spared.contains(&step.path) && !step.now.is_folder());
        let in_the_way = BTreeSet::from_iter(in_the_way.map(|step| step.path.clone()));
        self.steps.retain(|step| {
            !(spared.contains(&step.path)
                || (step.must_clear() && step.now.is_folder() && holders.contains(&step.path))
                || (step.path.ancestors())
                    .any(|above| repositories.contains(above) || in_the_way.contains(above)))
        });
    }

    /// Leaves the objects that the commands added to a repository if anything else has been done in
    /// it since, because a later commit may refer to them.
    fn keep_objects_in_use(&mut self, span: &Span) {
        let is_new_object = |step: &Step, git: &Path| {
            step.was.is_absent() && step.path.starts_with(git.join("objects"))
        };
        let steps = &self.steps;
        let found = steps.iter().filter_map(|step| {
            outermost_dot_git(&step.path).filter(|git| is_new_object(step, git))
        });
        let goes = |git: &Path| {
            steps
                .iter()
                .any(|step| step.path == git && step.must_clear())
        };
        let in_use = BTreeSet::from_iter(found)
            .into_iter()
            .filter(|git| !goes(git) && is_used_since(span, git));
        let in_use = Vec::from_iter(in_use.map(Path::to_owned));
        self.steps
            .retain(|step| !in_use.iter().any(|git| is_new_object(step, git)));
        self.changed.retain(|path| {
            !in_use
                .iter()
                .any(|git| path.starts_with(git.join("objects")))
        });
    }
}

fn is_free(path: &Path, looker: &mut Looker<'_>) -> bool {
    looker.blocker(path).is_none() && looker.at(path).is_ok_and(|it| it.is_absent())
}

/// Whether a file of a repository, other than its objects, has been written by somebody else since
/// the span began.
fn is_used_since(span: &Span, git: &Path) -> bool {
    let began = span.snapshots[0].header.time;
    let mut waiting = vec![git.to_owned()];
    while let Some(path) = waiting.pop() {
        let Ok(found) = path.symlink_metadata() else {
            continue;
        };
        let changed = Duration::new(found.ctime().cast_unsigned(), found.ctime_nsec() as u32);
        if found.is_dir() && path != git.join("objects") {
            waiting.extend(store::entries(&path).unwrap_or_default());
        } else if found.is_file() && Time::from(SystemTime::UNIX_EPOCH + changed) >= began {
            let is_left = |left: &State| {
                left.file()
                    .is_some_and(|it| it.modified == (found.mtime(), found.mtime_nsec()))
            };
            if !span.left(&path).is_some_and(is_left) {
                return true;
            }
        }
    }
    false
}
