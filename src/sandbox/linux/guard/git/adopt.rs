//! Checking a folder that is about to become a protected repository: by being moved, or by getting
//! the last of the entries that git knows one by.

use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use nix::Result;

use super::install::renew;
use crate::host::paths::{name_listed, name_matches, within};
use crate::policy::access::{Op, Opening};
use crate::policy::git::{self, CONFIGS, Role, Unsafe};
use crate::sandbox::linux::guard::Guard;
use crate::sandbox::linux::guard::entries::New;
use crate::sandbox::linux::guard::locking::News;
use crate::sandbox::linux::guard::moves::Moving;
use crate::sandbox::linux::guard::target::Target;

impl Guard {
    /// Refuses a new entry that would lead git to unchecked config or hooks.
    pub fn keep_repositories_inert(&self, target: &Target, new: New) -> Result<()> {
        let (path, places) = (&target.path, &self.access().places);
        let Some(folder) = path.parent().filter(|_| places.guards_git(path)) else {
            return Ok(());
        };
        let may_be_link = matches!(new, New::Symlink | New::Other);
        if new == New::Symlink && self.is_in_git_dir(path)
            || may_be_link && self.is_pointed_through(path)
        {
            self.unless_granted(path, Unsafe::Link)?;
        }
        if target.stat.is_some() || !git::completes_git_dir(path) || places.is_git_dir(folder) {
            return Ok(());
        }
        self.check_git_dir(folder, folder)?;
        self.renew_git_dir(folder)?;
        self.check_git_dir(folder, folder)
    }

    /// Checks one folder of a tree that is being moved, which holds `entries`.
    pub fn inspect_for_git(&self, folder: &Moving, entries: &[(OsString, FileType)]) -> Result<()> {
        let Moving {
            now,
            from,
            to,
            is_top,
        } = folder;
        let places = &self.access().places;
        if !places.guards_git(to) {
            return Ok(());
        }
        // A command could keep a config open, and add `core.fsmonitor` after the check. `renew` stops that
        // by replacing the file with a copy. In a temp folder another command could open the copy too, so
        // a folder from there is renewed and checked again once it has arrived.
        let out_of_reach = now == to || places.guards_git(from);
        for (name, kind) in entries {
            if kind.is_symlink()
                && (self.is_in_git_dir(&to.join(name)) || self.is_pointed_through(&to.join(name)))
            {
                self.unless_granted(&to.join(name), Unsafe::Link)?;
            }
            if name_matches(".git", name) && !kind.is_dir() {
                if out_of_reach && kind.is_file() {
                    renew(&now.join(name))?;
                }
                let contents = git::read_small(&now.join(name))
                    .ok()
                    .filter(|_| kind.is_file());
                let checked = self.check_pointer(&to.join(name), &contents.unwrap_or_default());
                checked.or_else(|why| self.unless_granted(&to.join(name), why))?;
            }
        }
        let has_mark = entries
            .iter()
            .any(|(name, _)| name_listed(&["HEAD", "objects"], name));
        let is_named = to
            .file_name()
            .is_some_and(|name| name_matches(".git", name));
        if !(is_named && places.is_git_dir(to) || has_mark && git::is_repository(now)) {
            return Ok(());
        }
        // Config and hooks that were protected have never been the command's. But moved without
        // its work tree, a git folder would take its relative paths to other files.
        if now == from && places.is_git_dir(from) && !is_top {
            return self.check_entries(now, to, |entry| entry == "commondir");
        }
        self.check_git_dir(now, to)?;
        match out_of_reach {
            true => self
                .renew_git_dir(now)
                .and_then(|()| self.check_git_dir(now, to)),
            false => Ok(()),
        }
    }

    /// Fails unless the folder at `now` would be an inert git folder at `to`.
    fn check_git_dir(&self, now: &Path, to: &Path) -> Result<()> {
        let checked = self.repository(to).check_new();
        checked.or_else(|why| self.unless_granted(to, why))?;
        self.check_entries(now, to, |_| true)
    }

    fn check_entries(&self, now: &Path, to: &Path, which: fn(&PathBuf) -> bool) -> Result<()> {
        for entry in git::obeyed_entries(now).into_iter().filter(which) {
            let checked =
                self.repository(to)
                    .check_entry(now, &entry, b"", self.is_worktree_dir(to));
            let granted_as = entry.iter().next().unwrap_or_default();
            checked.or_else(|why| self.unless_granted(&to.join(granted_as), why))?;
        }
        Ok(())
    }

    /// Replaces the files that git obeys with copies, so that a descriptor or hard link which the command
    /// kept cannot change them later. It could until now, so a check must follow.
    fn renew_git_dir(&self, git_dir: &Path) -> Result<()> {
        let files = CONFIGS
            .iter()
            .chain(&["commondir"])
            .map(|name| git_dir.join(name));
        let is_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|m| m.is_file());
        files.filter(is_file).try_for_each(|path| renew(&path))
    }

    fn unless_granted(&self, path: &Path, why: Unsafe) -> Result<()> {
        let access = self.access();
        let grants_it = |opening: &Opening| {
            let names_it = opening.path == path || access.is_protected(&opening.path);
            opening.op == Op::Write && within(path, &opening.path) && names_it
        };
        match access.opens_sensitive(Op::Write) || access.openings.iter().any(grants_it) {
            true => Ok(()),
            false => Err(self.unsafe_for_git(path, why)),
        }
    }

    /// Whether git, or a `.git` file, may lead to `path` or through it. A link there would have git
    /// write its logs to any file, or read config that nobody has checked.
    fn is_in_git_dir(&self, path: &Path) -> bool {
        let is_store = |dir: &Path| {
            dir.file_name()
                .is_some_and(|name| name_matches(".git", name))
                || (!self
                    .access()
                    .places
                    .workspace
                    .roots
                    .iter()
                    .any(|root| root == dir)
                    && self.roots_git_dirs().iter().any(|known| known == dir))
        };
        path.ancestors().skip(1).any(is_store)
    }

    /// Whether a `.git` file names a folder at or beneath `path`.
    fn is_pointed_through(&self, path: &Path) -> bool {
        let mut git_dirs = self.access().protected().pointed_at.iter();
        git_dirs.any(|git_dir| within(git_dir, path))
    }

    /// Protects what git will obey in a work tree that has just got its `.git`. Fails if the command
    /// has already put something there.
    pub fn take_on_work_tree(&mut self, dot_git: &Path) -> Result<()> {
        let access = self.access();
        let is_dot_git = matches!(access.places.git_role(dot_git), Some((Role::DotGit, _)));
        let Some(tree) = dot_git.parent().filter(|_| is_dot_git) else {
            return Ok(());
        };
        for path in &self.obeyed_in(tree) {
            let found = access.host.resolve(path);
            if found.exists
                && !access.is_protected(&found.real)
                && access.check(&found.real, Op::Write).is_ok()
            {
                self.unless_granted(&found.real, Unsafe::Hooks)?;
            }
        }
        let main = self.main_tree_of(tree);
        (self.git.linked.lock()).extend(main.map(|main| (tree.to_owned(), main)));
        self.post(News::WorkTree(tree))
    }

    /// What git obeys in a new work tree, or will once it has checked the files out.
    pub fn obeyed_in(&self, tree: &Path) -> Vec<PathBuf> {
        let access = self.access();
        let mut obeyed = git::obeyed_paths(&access.host, &access.git, tree);
        let main = self.main_tree_of(tree);
        obeyed.extend(main.iter().flat_map(|main| self.counterparts(main, tree)));
        obeyed
    }
}
