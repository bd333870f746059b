//! Recognising git folders and the files in them that git runs or obeys.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{config, read_small};
use crate::host::paths::{name_listed, name_matches, names, resolve_from, within};

/// The entries that make git take a folder for a repository.
pub const MARKS: [&str; 5] = ["HEAD", "objects", "refs", "commondir", "worktrees"];

/// Why a path matters to git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// `.git` itself: a git folder, or a file that points to one.
    DotGit,
    Config,
    /// What git writes and then renames to a config file.
    ConfigLock,
    /// A linked worktree's pointer to the folder with the config and hooks.
    CommonDir,
    /// The folder of hooks itself.
    Hooks,
    Hook,
}

/// The role of a real path, and the git folder that it has it in.
pub fn role(real: &Path, is_git_dir: impl Fn(&Path) -> bool) -> Option<(Role, &Path)> {
    let name = names(real).next_back()?;
    let is = |pattern| name_matches(pattern, name);
    // The guard asks this several times for each change, and hardly any path has such a name.
    if !(is(".git")
        || is("config*")
        || is("commondir")
        || names(real).any(|name| name_matches("hooks", name)))
    {
        return None;
    }
    let folder = real.parent()?;
    let by_name = if is(".git") {
        return Some((Role::DotGit, real));
    } else if is("config") || is("config.worktree") {
        Some(Role::Config)
    } else if is("config.lock") || is("config.worktree.lock") {
        Some(Role::ConfigLock)
    } else if is("hooks") {
        Some(Role::Hooks)
    } else if is("commondir") && exists(&folder.join("HEAD")) {
        return Some((Role::CommonDir, folder));
    } else if is("commondir") {
        Some(Role::CommonDir)
    } else {
        None
    };
    if let Some(role) = by_name.filter(|_| is_git_dir(folder)) {
        return Some((role, folder));
    }
    let named_hooks = |path: &&Path| path.file_name().is_some_and(|n| name_matches("hooks", n));
    let hooks = folder.ancestors().filter(named_hooks);
    let git_dir = hooks.filter_map(Path::parent).find(|dir| is_git_dir(dir))?;
    let sample = is("*.sample") && folder.parent() == Some(git_dir);
    (!sample).then_some((Role::Hook, git_dir))
}

/// Whether git could take `folder` for a repository, as it does a bare one or a submodule's.
pub fn is_repository(folder: &Path) -> bool {
    has_marks(folder, None)
}

/// Whether creating `real` would leave its folder a repository.
pub fn completes_git_dir(real: &Path) -> bool {
    let (Some(folder), Some(name)) = (real.parent(), real.file_name()) else {
        return false;
    };
    name_listed(&MARKS, name) && has_marks(folder, Some(name))
}

fn has_marks(folder: &Path, coming: Option<&OsStr>) -> bool {
    let has = |mark| coming.is_some_and(|n| name_matches(mark, n)) || exists(&folder.join(mark));
    // A folder that only holds what linked worktrees share needs no HEAD.
    (has("objects") && has("refs") && (has("HEAD") || has("worktrees")))
        || (has("commondir") && has("HEAD"))
}

/// In doubt a path exists, so that hiding it behind a mode or a long name gains nothing.
fn exists(path: &Path) -> bool {
    let error = path.symlink_metadata().err().map(|error| error.kind());
    !matches!(error, Some(ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// A work tree's own git folder, and the one that holds its objects, config and hooks.
pub fn git_dir_of(work_tree: &Path) -> Option<(PathBuf, PathBuf)> {
    let dot_git = resolve_from(work_tree, Path::new(".git"));
    if !dot_git.exists {
        return None;
    }
    let own = follow(&dot_git.real, b"gitdir: ", work_tree).unwrap_or(dot_git.real);
    // Git writes a new worktree's pointer before its `commondir`.
    let is_unfinished = |folder: &&Path| folder.ends_with("worktrees") && !is_repository(&own);
    let kept_in = || {
        own.parent()
            .filter(is_unfinished)?
            .parent()
            .map(Path::to_owned)
    };
    let common = follow(&own.join("commondir"), b"", &own)
        .or_else(kept_in)
        .unwrap_or_else(|| own.clone());
    Some((own, common))
}

/// The git folder, outside `work_tree`, that commits to it are written to. It counts only if it
/// points back, so that a `.git` file edited to name some other folder earns nothing.
pub fn store_outside(work_tree: &Path) -> Option<PathBuf> {
    let (own, common) = git_dir_of(work_tree).filter(|(own, _)| !within(own, work_tree))?;
    let points_back = if own == common {
        let entries = config::read(&own.join("config"));
        let entry = entries.iter().rfind(|entry| entry.key == "core.worktree")?;
        resolve_from(&own, entry.path()?).real == work_tree
    } else {
        own.parent() == Some(&common.join("worktrees"))
            && follow(&own.join("gitdir"), b"", &own)? == work_tree.join(".git")
    };
    (points_back && is_repository(&common)).then_some(common)
}

/// The path that a pointer file's `contents` give after `prefix`.
pub(super) fn pointed_at<'a>(contents: &'a [u8], prefix: &[u8]) -> Option<&'a Path> {
    let mut path = contents.strip_prefix(prefix)?;
    while let [rest @ .., b'\n' | b'\r'] = path {
        path = rest;
    }
    Some(Path::new(OsStr::from_bytes(path)))
}

fn follow(pointer: &Path, prefix: &[u8], from: &Path) -> Option<PathBuf> {
    let contents = read_small(pointer).ok()?;
    Some(resolve_from(from, pointed_at(&contents, prefix)?).real)
}
