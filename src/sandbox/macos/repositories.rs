//! Checking nested repositories once a command has ended.
//!
//! Seatbelt does not look inside a folder that is renamed, so a command can prepare a repository
//! in a temp folder and move it in. Whatever git would then obey, and was not there at the start,
//! is renamed out of git's sight. Nothing is deleted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use serde::{Deserialize, Serialize};

use super::git::is_dot_git;
use super::reach::Reach;
use super::scene::survey_of;
use super::walk;
use crate::host::paths::{resolve_entry, resolve_from};
use crate::policy::Permit;
use crate::policy::access::{Access, Op};
use crate::policy::git::{self, CONFIGS, Unsafe, is_sample};
use crate::sandbox::{Log, Survey};
use crate::text::printable_path;

/// The folders of a git folder that are too big to look through after every command.
const BULK: [&str; 2] = ["objects", "lfs"];

/// How many folders deep a submodule's name may be.
const MOST_LEVELS: usize = 16;

/// The git folders and pointers that exist at one moment.
#[derive(Debug, Default)]
pub struct Repositories {
    /// The git folders of the workspace's roots.
    pub of_roots: Vec<PathBuf>,
    /// Those of nested and bare repositories, submodules and linked worktrees.
    pub nested: Vec<PathBuf>,
    /// Each entry named `.git` beneath the roots.
    pub dot_gits: Vec<PathBuf>,
    /// Symlinks in git folders, through which git would read or write other files.
    links: Vec<PathBuf>,
}

impl Repositories {
    /// `found` are the paths that a survey took for repositories.
    pub fn of<'a>(access: &Access, found: impl Iterator<Item = &'a PathBuf>) -> Self {
        let roots = &access.places.workspace.roots;
        let dirs = roots.iter().filter_map(|root| git::git_dir_of(root));
        let bare = roots
            .iter()
            .filter(|root| git::is_repository(root))
            .cloned();
        let of_roots = BTreeSet::from_iter(dirs.flat_map(<[_; 2]>::from).chain(bare));

        let (mut nested, mut dot_gits) = (BTreeSet::new(), Vec::new());
        for path in found.filter(|path| !of_roots.contains(*path)) {
            if is_dot_git(path) {
                dot_gits.push(path.clone());
            }
            if is_folder(path) && (is_dot_git(path) || git::is_repository(path)) {
                nested.insert(path.clone());
            }
        }
        let mut links = Vec::new();
        for dir in &of_roots | &nested {
            add_kept_in(&dir, 0, &mut nested, &mut links);
        }
        let mut found = Self {
            nested: nested.difference(&of_roots).cloned().collect(),
            of_roots: of_roots.into_iter().collect(),
            dot_gits,
            links,
        };
        found.links.extend(found.links_in_stores(access));
        found
    }

    /// The roots' git folders, but for a bare repository that is itself a root.
    pub fn stores(&self, access: &Access) -> impl Iterator<Item = &PathBuf> {
        let roots = &access.places.workspace.roots;
        self.of_roots.iter().filter(|dir| !roots.contains(dir))
    }

    /// A hook may be a link, and is looked at as a hook.
    fn links_in_stores(&self, access: &Access) -> Vec<PathBuf> {
        let is_git_dir = |dir: &Path| self.of_roots.iter().chain(&self.nested).any(|d| d == dir);
        let skipped = |folder: &Path| {
            BULK.iter()
                .chain(&["hooks"])
                .any(|name| folder.ends_with(name))
                && folder.parent().is_some_and(is_git_dir)
        };
        let nested = self.nested.iter().filter(|dir| is_dot_git(dir));
        let entries =
            (self.stores(access).chain(nested)).flat_map(|dir| walk::entries(dir, skipped));
        let is_link = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
        entries.filter(is_link).map(|entry| entry.path()).collect()
    }

    /// Everything in the nested ones that git obeys.
    fn obeyed(&self) -> BTreeSet<PathBuf> {
        let pointers = self.dot_gits.iter().filter(|path| !is_folder(path));
        let mut obeyed = BTreeSet::from_iter(pointers.chain(&self.links).cloned());
        for dir in &self.nested {
            obeyed.extend(git::obeyed_entries(dir).iter().map(|entry| dir.join(entry)));
        }
        obeyed
    }
}

/// Adds the git folders of the submodules and worktrees that `git_dir` keeps, and the links that
/// stand in for such.
fn add_kept_in(
    git_dir: &Path,
    level: usize,
    found: &mut BTreeSet<PathBuf>,
    links: &mut Vec<PathBuf>,
) {
    let mut waiting = Vec::from(["modules", "worktrees"].map(|name| (git_dir.join(name), level)));
    while let Some((path, level)) = waiting.pop() {
        if path.is_symlink() {
            links.push(path);
        } else if level > MOST_LEVELS {
            continue;
        } else if git::is_repository(&path) {
            add_kept_in(&path, level + 1, found, links);
            found.insert(path);
        } else {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            waiting.extend(entries.map(|entry| (entry.path(), level + 1)));
        }
    }
}

/// What git obeyed before the command ran.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    stamps: HashSet<Stamp>,
    /// Git rewrites a config whole, so the user's own git gives it a new stamp for any change.
    configs: HashMap<PathBuf, Vec<u8>>,
    dot_gits: Vec<PathBuf>,
}

/// Device, inode and ctime. Moving a file's folder leaves them alone, and no write can.
type Stamp = (u64, u64, i64, i64);

impl Baseline {
    pub fn of(repositories: &Repositories) -> Self {
        let obeyed = repositories.obeyed();
        let stamps = obeyed.iter().filter_map(|path| stamp(path)).collect();
        let configs = obeyed.into_iter().filter(|path| is_config(path));
        let configs = configs.filter_map(|path| git::read_small(&path).ok().map(|old| (path, old)));
        Self {
            stamps,
            configs: configs.collect(),
            dot_gits: repositories.dot_gits.clone(),
        }
    }

    /// Sets aside whatever has arrived in the `surveyed` trees and could make git run a program.
    pub fn enforce(&self, access: &Access, surveyed: &[PathBuf], log: &Log) {
        let mut workspace = access.clone();
        workspace.openings.clear();
        let outside = Vec::from_iter(surveyed.iter().map(PathBuf::as_path));
        let surveys = [Survey::take(&mut workspace), survey_of(access, &outside)];
        let now = Repositories::of(access, surveys.iter().flat_map(|s| &s.repositories));

        let stores = Vec::from_iter(now.of_roots.iter().map(PathBuf::as_path));
        let is_new =
            |path: &&PathBuf| stamp(path).is_some_and(|stamp| !self.stamps.contains(&stamp));
        // What the command could not reach is someone else's doing, and a grant is the user's will.
        let is_unasked = |path: &&PathBuf| {
            let granted = access.is_protected(path) && access.check(path, Op::Write).is_ok();
            Reach(access).touches(path, Op::Write) && !granted
        };
        for path in now.obeyed().iter().filter(is_new).filter(is_unasked) {
            let old = self.configs.get(path).map_or(&[][..], Vec::as_slice);
            if let Err(why) = now.check(access, path, old, &stores) {
                refuse(path, &why.to_string(), log);
            }
        }

        // The config is harmless by now, but the user's own may name a folder in every work tree.
        let new = now.dot_gits.iter().filter(|d| !self.dot_gits.contains(d));
        let trees = new.filter_map(|dot_git| dot_git.parent());
        for path in trees.flat_map(|tree| git::obeyed_paths(&access.host, &access.git, tree)) {
            let real = resolve_entry(&path);
            if real.symlink_metadata().is_ok()
                && !access.is_protected(&real)
                && access.check(&real, Op::Write).is_ok()
                && access.anchored_beneath(&real).is_none()
                && !real.file_name().is_some_and(is_sample)
            {
                refuse(&real, &Unsafe::Hooks.to_string(), log);
            }
        }
    }
}

/// Sets an entry aside, and tells the user.
fn refuse(real: &Path, why: &str, log: &Log) {
    let outcome = match set_aside(real) {
        Ok(name) => format!("{why}, so it has been renamed to {name}"),
        Err(errno) => {
            let path = printable_path(real);
            log.notice(format!(
                "do not run git near {path}: remove it first ({errno})"
            ));
            why.to_owned()
        }
    };
    log.drop_write(Permit::for_path(Op::Write, real), outcome.as_str());
}

impl Repositories {
    /// Says why one of git's files, which the command brought in, may not stay.
    fn check(
        &self,
        access: &Access,
        path: &Path,
        old: &[u8],
        stores: &[&Path],
    ) -> Result<(), Unsafe> {
        // Through a symlink or another hard link, the command could change the file after this check.
        let is_shared = path
            .symlink_metadata()
            .is_ok_and(|m| m.is_symlink() || m.is_file() && m.nlink() > 1);
        if is_shared && !path.file_name().is_some_and(is_sample)
            || self.links.iter().any(|link| link == path)
        {
            return Err(Unsafe::Link);
        }
        if is_dot_git(path) {
            let contents = git::read_small(path).map_err(|_| Unsafe::Pointer)?;
            return git::check_pointer(path, &contents, stores);
        }
        let mut above = path.ancestors().skip(1);
        let git_dir = above
            .find(|it| self.nested.iter().any(|dir| dir == it))
            .ok_or(Unsafe::Pointer)?;
        let store = resolve_from(git_dir, Path::new("../..")).real;
        let is_worktree =
            git_dir.parent() == Some(&store.join("worktrees")) && git::is_repository(&store);
        let repository = git::Repository {
            git_dir,
            is_root_s: stores.contains(&git_dir),
            has_relative_hooks: access.git.has_relative_hooks(),
        };
        repository.check_entry(
            git_dir,
            path.strip_prefix(git_dir).unwrap_or(path),
            old,
            is_worktree,
        )
    }
}

/// Renames an entry, and gives its new name. A job that the command left could put a link on the
/// way there, so none is followed.
fn set_aside(real: &Path) -> nix::Result<String> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let root = File::open("/").map_err(|_| nix::Error::EIO)?;
    let mut above = real.parent().unwrap_or(real).iter().skip(1);
    let descend = |at: OwnedFd, name: &OsStr| openat(at, name, flags, Mode::empty());
    let folder = above.try_fold(root.into(), descend)?;

    // A name that could be guessed could be taken already.
    let name = real.file_name().unwrap_or_default();
    let mark = getrandom::u32().map_err(|_| nix::Error::EIO)?;
    let aside = format!("{}.refused-{mark:08x}.sample", name.to_string_lossy());
    renameat(&folder, name, &folder, aside.as_str())?;
    Ok(aside)
}

fn stamp(path: &Path) -> Option<Stamp> {
    let m = path.symlink_metadata().ok()?;
    Some((m.dev(), m.ino(), m.ctime(), m.ctime_nsec()))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|m| m.is_dir())
}

fn is_config(path: &Path) -> bool {
    CONFIGS.iter().any(|name| path.ends_with(name))
}
