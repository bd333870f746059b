//! Finding what must be hidden in the trees that a command can read.

mod index;
mod listing;
#[cfg(target_os = "linux")]
pub mod places;
mod stamp;
mod tracked;

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use index::Findings;
use listing::Found;

use crate::host::paths::{resolve, within};
use crate::policy::Decision;
use crate::policy::access::{Access, Op, Region, Secrets};
use crate::policy::path_rule::PathRule;
use crate::store;

/// The most folders that are indexed in a workspace root, and in any other tree.
const MOST_IN_ROOT: usize = 100_000;
const MOST_ELSEWHERE: usize = 2_000;

/// The secrets that are known by name or by a rule's pattern, as they were at the start.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// Real paths that may not be read, and folders that could not be looked into.
    pub hidden: Vec<PathBuf>,
    /// Trees that were looked through to the end.
    pub complete: Vec<PathBuf>,
    /// Trees that were not, and so may hold more to hide.
    pub incomplete: Vec<PathBuf>,
    /// Device and inode of each hidden file that also has another name.
    pub aliased: Vec<(u64, u64)>,
    /// Files with a secret's name that are none.
    pub cleared: Vec<PathBuf>,
    /// Where the links with a secret's name lead, if nothing is there.
    pub missing_targets: Vec<PathBuf>,
    /// Each entry named `.git`, and each folder that may be a bare repository.
    pub repositories: Vec<PathBuf>,
    /// On a Mac: each socket, and each entry that a rule's pattern keeps from being written.
    pub pinned: Vec<PathBuf>,
}

impl Survey {
    /// Looks through the workspace and every opened tree. Tells `access` which files with a
    /// secret's name are none, where secret links lead, and which repositories are nested.
    pub fn take(access: &mut Access) -> Self {
        let (survey, found) = Self::look(access);
        survey.with(access, found)
    }

    /// As [`take`](Self::take), and tells `access` which files other tools' rules leave to git.
    pub fn take_for_command(access: &mut Access) -> Result<Self, store::Error> {
        let (mut survey, found) = Self::look(access);
        if access.spared.is_some() {
            survey.spare_tracked_files(access, &found)?;
        }
        Ok(survey.with(access, found))
    }

    fn look(access: &Access) -> (Self, Vec<(PathBuf, Found)>) {
        let (mut survey, mut all) = (Self::default(), Vec::new());
        for tree in trees(access) {
            let is_root = access.places.workspace.roots.contains(&tree);
            if !is_root && within(&access.host.home, &tree) {
                survey.incomplete.push(tree);
                continue;
            }
            let findings = match is_root {
                true => Findings::cached(access, &tree, MOST_IN_ROOT),
                false => Findings::walk(access, &tree, MOST_ELSEWHERE),
            };
            all.extend(findings.found);
            match findings.complete {
                true => survey.complete.push(tree),
                false => survey.incomplete.push(tree),
            }
        }
        (survey, all)
    }

    fn with(mut self, access: &mut Access, all: Vec<(PathBuf, Found)>) -> Self {
        for (path, found) in all {
            self.take_in(access, path, found);
        }
        self
    }

    /// Opens the tracked files that other tools' rules match, and hides what else is in their folders.
    fn spare_tracked_files(
        &mut self,
        access: &mut Access,
        all: &[(PathBuf, Found)],
    ) -> Result<(), store::Error> {
        let dot_gits = all.iter().filter(|(_, found)| *found == Found::DotGit);
        let nested = dot_gits.filter_map(|(path, _)| path.parent());
        let roots = access.places.workspace.roots.iter().map(PathBuf::as_path);
        let work_trees = Vec::from_iter(BTreeSet::from_iter(roots.chain(nested)));
        let tracked = tracked::find(access, &work_trees)?;
        if let Some(spared) = &mut access.spared {
            spared.open(tracked);
        }
        for rule in access
            .rules
            .iter()
            .filter(|rule| rule.spares_git && rule.op == Op::Read)
        {
            let holds_root = work_trees.iter().filter(|tree| within(tree, &rule.base));
            for folder in holds_root.copied().chain([rule.base.as_path()]) {
                if rule.glob.is_none() && access.is_spared(folder, Op::Read) {
                    self.hide_beneath(access, folder);
                }
            }
        }
        Ok(())
    }

    /// Looks through a folder that a rule matches, and that is open only for some files' sake.
    fn hide_beneath(&mut self, access: &Access, folder: &Path) {
        let is_own_pattern = |rule: &PathRule| {
            rule.decision != Decision::Allow && rule.glob.is_some() && !rule.spares_git
        };
        let has_own_patterns = access.rules.iter().any(is_own_pattern);
        let mut waiting = vec![folder.to_owned()];
        while let Some(path) = waiting.pop() {
            if access.check(&path, Op::Read).is_err() {
                self.note_other_names(&path);
                self.hidden.push(path);
            } else if path.symlink_metadata().is_ok_and(|it| it.is_dir())
                && (has_own_patterns || !access.is_spared_whole(&path))
            {
                let entries = fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
                match entries {
                    Ok(entries) => waiting.extend(entries.iter().map(fs::DirEntry::path)),
                    Err(_) => self.hidden.push(path),
                }
            }
        }
    }

    /// What [`pinned`](Self::pinned) would hold of a tree that is not surveyed, such as scratch.
    pub fn pinned_in(access: &Access, tree: &Path) -> Vec<PathBuf> {
        let found = Findings::cached(access, tree, MOST_IN_ROOT)
            .found
            .into_iter();
        let pinned = found.filter(|(_, found)| *found == Found::Pinned);
        pinned.map(|(path, _)| path).collect()
    }

    fn note_other_names(&mut self, secret: &Path) {
        let metadata = secret.symlink_metadata().ok();
        let aliased = metadata.filter(|file| file.is_file() && file.nlink() > 1);
        self.aliased
            .extend(aliased.map(|file| (file.dev(), file.ino())));
    }

    fn take_in(&mut self, access: &mut Access, path: PathBuf, found: Found) {
        match found {
            Found::Unlisted => self.hidden.push(path),
            Found::Pinned => self.pinned.push(path),
            Found::DotGit => {
                let nested =
                    |tree: &&Path| !access.places.workspace.roots.iter().any(|r| r == tree);
                if let Some(tree) = path.parent().filter(nested).filter(|_| !access.read_only) {
                    access.protect_repository(tree);
                }
                self.repositories.push(path);
            }
            Found::Head => {
                let folder = path.parent().unwrap_or(&path);
                if !access.read_only {
                    access.protect_repository(folder);
                }
                self.repositories.push(folder.to_owned());
            }
            Found::Link => {
                let target = resolve(&path);
                // A link to a system library would let one command break all that follow.
                let is_system = access.places.region(&target.real) == Region::Readable;
                if access.is_secret(&path) && target.real.is_file() && !is_system {
                    self.note_other_names(&target.real);
                    access.secrets.links.extend(target.links);
                    access.secrets.add(target.real);
                } else if target.real.is_file() && !access.is_secret(&path) {
                    access.secrets.clear(path);
                } else if !target.exists {
                    self.missing_targets.push(target.real);
                }
            }
            Found::Entry if access.check(&path, Op::Read).is_err() => {
                self.note_other_names(&path);
                self.hidden.push(path);
            }
            // A rule hides this folder, so nothing in it is indexed. It is open for git, or by a grant.
            Found::Entry if path.is_dir() && access.is_spared(&path, Op::Read) => {
                self.hide_beneath(access, &path);
            }
            Found::Entry if path.is_dir() => self.incomplete.push(path),
            Found::Entry => {
                if Secrets::has_secret_name(&access.places, &path) && !access.is_secret(&path) {
                    self.cleared.push(path.clone());
                    access.secrets.clear(path);
                }
            }
        }
    }
}

/// The folders in which a name can make a secret. None lies in another, except that a root is
/// always looked through by itself.
fn trees(access: &Access) -> Vec<PathBuf> {
    let mut trees = access.places.workspace.roots.clone();
    let allowed = access
        .rules
        .iter()
        .filter(|rule| rule.decision == Decision::Allow);
    let ruled = allowed
        .filter(|rule| rule.glob.is_none())
        .map(|rule| &rule.base);
    let mut opened = Vec::from_iter(access.openings.iter().map(|o| &o.path).chain(ruled));
    opened.sort();
    let roots = trees.len();
    for path in opened {
        // They are sorted, so of those that were added only the last can lie above this one.
        let mut above = trees[..roots].iter().chain(trees.last());
        let closed = access.places.region(path) == Region::Closed;
        if closed && !above.any(|tree| within(path, tree)) && path.is_dir() {
            trees.push(path.clone());
        }
    }
    trees
}
