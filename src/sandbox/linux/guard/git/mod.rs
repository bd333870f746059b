//! Letting git work on its own files, while no command can make it run a program.
//!
//! Hooks are never written. A config or a pointer is put in place by the guard alone, as a fresh
//! copy of bytes that it has checked, so no descriptor or hard link of the command's leads to it.

mod adopt;
mod install;
mod worktrees;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::Guard;
use super::attributes::Change;
use super::entries::New;
use super::target::Target;
use crate::policy::access::Places;
use crate::policy::git::{self, Role};

/// What the command has done to git's files so far.
#[derive(Default)]
pub struct Progress {
    /// The lock files and `.git` folders that it made.
    made: Mutex<HashSet<PathBuf>>,
    /// `.git` files that it is writing.
    pointers: Mutex<Vec<install::Pointer>>,
    /// Held while those are put in place, so that no call overtakes one.
    settling: Mutex<()>,
    /// Each config that it has changed, as it was before.
    first_configs: Mutex<HashMap<PathBuf, Vec<u8>>>,
    /// The work trees that it added, each with the root whose hooks they share.
    linked: Mutex<Vec<(PathBuf, PathBuf)>>,
    /// The protected files that git is checking out in those.
    checkouts: Mutex<Vec<worktrees::Checkout>>,
    /// The git folders of the workspace's roots.
    of_roots: OnceLock<Vec<PathBuf>>,
}

impl Progress {
    pub fn note_made(&self, places: &Places, path: &Path) {
        if matches!(
            places.git_role(path),
            Some((Role::ConfigLock | Role::DotGit, _))
        ) {
            self.made.lock().insert(path.to_owned());
        }
    }

    pub fn forget(&self, path: &Path) {
        self.made.lock().remove(path);
    }
}

impl Guard {
    pub(super) fn is_harmless_to_make(&self, path: &Path, new: New) -> bool {
        matches!(
            (self.access().places.git_role(path), new),
            (Some((Role::DotGit, _)), New::Folder | New::Tree)
                | (Some((Role::Hooks, _)), New::Folder)
                | (Some((Role::ConfigLock, _)), New::File)
        ) || (new == New::Folder && self.original_of(path).is_some_and(|it| it.is_dir()))
    }

    /// A nested repository may be removed, and so may what the command made. Someone else's lock
    /// may not: they would rename whatever took its place onto the config.
    pub(super) fn is_harmless_to_remove(&self, path: &Path) -> bool {
        match self.access().places.git_role(path) {
            Some((Role::ConfigLock, _)) => self.git.made.lock().contains(path),
            Some((_, git_dir)) => self.is_nested_or_own(git_dir),
            None => self.access().protected().serves_nested_repository(path),
        }
    }

    pub(super) fn is_harmless_attribute(&self, target: &Target, change: Change) -> bool {
        let before = target.stat.map_or(0, |stat| stat.st_mode);
        match (self.access().places.git_role(&target.path), change) {
            (Some((Role::ConfigLock, _)), _) => self.git.made.lock().contains(&target.path),
            (Some((Role::DotGit | Role::Hooks, git_dir)), _) => self.is_nested_or_own(git_dir),
            // `git init` finds out whether the file system keeps the executable bit this way.
            (Some((Role::Config, _)), Change::Mode(mode)) => {
                (mode.bits() ^ before) & 0o7777 & !0o100 == 0
            }
            _ => false,
        }
    }

    /// Git passes over a file that it cannot replace, changes branch all the same and reports
    /// success. So it is stopped, and the workspace is put back once the command has ended.
    pub(super) fn stop_checkout(&self) {
        let is_locked = |git_dir: &PathBuf| git_dir.join("index.lock").exists();
        if !self.caller_is_one_of(&["git"]) {
            return;
        }
        self.log.mark_incomplete();
        if !self.roots_git_dirs().iter().any(is_locked) {
            return;
        }
        self.log.mark_cut_short();
        self.stop(self.caller);
    }

    fn repository<'a>(&self, git_dir: &'a Path) -> git::Repository<'a> {
        git::Repository {
            git_dir,
            is_root_s: self.roots_git_dirs().iter().any(|dir| dir == git_dir),
            has_relative_hooks: self.access().git.has_relative_hooks(),
        }
    }

    fn is_nested_or_own(&self, git_dir: &Path) -> bool {
        self.git.made.lock().contains(git_dir)
            || !self.roots_git_dirs().iter().any(|dir| dir == git_dir)
    }

    fn is_worktree_dir(&self, git_dir: &Path) -> bool {
        let worktrees = git_dir
            .parent()
            .filter(|folder| folder.ends_with("worktrees"));
        let store = worktrees.and_then(Path::parent);
        store.is_some_and(|store| self.access().places.is_git_dir(store))
    }

    fn check_pointer(&self, pointer: &Path, contents: &[u8]) -> Result<(), git::Unsafe> {
        let stores = Vec::from_iter(self.roots_git_dirs().iter().map(PathBuf::as_path));
        // A nested repository may be removed, but no link can then take its place.
        let is_held = |git_dir: &PathBuf| {
            self.is_worktree_dir(git_dir) && self.access().protected().pointed_at.contains(git_dir)
        };
        match git::pointer_target(pointer, contents).filter(is_held) {
            Some(_) => Ok(()),
            None => git::check_pointer(pointer, contents, &stores),
        }
    }

    fn roots_git_dirs(&self) -> &[PathBuf] {
        self.git.of_roots.get_or_init(|| {
            let dirs = |root: &PathBuf| {
                let found = git::git_dir_of(root).map(|(own, common)| [own, common]);
                let bare = git::is_repository(root).then(|| root.clone());
                found
                    .into_iter()
                    .flatten()
                    .chain([root.join(".git")])
                    .chain(bare)
            };
            self.access()
                .places
                .workspace
                .roots
                .iter()
                .flat_map(dirs)
                .collect()
        })
    }
}
