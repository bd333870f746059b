//! Checking the entries that git obeys in a git folder which a command has prepared.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Repository, Unsafe, check_worktree_pushes, read_small};
use crate::host::paths::name_matches;

pub const CONFIGS: [&str; 2] = ["config", "config.worktree"];

/// The `commondir` of a linked worktree's folder, which leads to the git folder that keeps it.
pub const COMMON_DIR: &[u8] = b"../..\n";

/// Each entry of `git_dir` that git obeys and that is not certainly absent, relative to it.
pub fn obeyed_entries(git_dir: &Path) -> Vec<PathBuf> {
    let hooks = git_dir.join("hooks");
    let hook =
        |entry: io::Result<fs::DirEntry>| Some(Path::new("hooks").join(entry.ok()?.file_name()));
    let listed = fs::read_dir(&hooks).ok().filter(|_| !hooks.is_symlink());
    let listed = listed.and_then(|all| all.map(hook).collect());
    let files = CONFIGS.iter().chain(&["commondir"]).map(PathBuf::from);
    let is_absent = |entry: &PathBuf| {
        (git_dir.join(entry).symlink_metadata()).is_err_and(|it| it.kind() == ErrorKind::NotFound)
    };
    files
        .chain(listed.unwrap_or_else(|| vec!["hooks".into()]))
        .filter(|it| !is_absent(it))
        .collect()
}

pub fn is_sample(name: &OsStr) -> bool {
    name_matches("*.sample", name)
}

impl Repository<'_> {
    /// Checks that one of the [`obeyed_entries`] of `folder`, which is or will be this repository,
    /// cannot make git run a program. `old` is what a config held before the command.
    pub fn check_entry(
        &self,
        folder: &Path,
        entry: &Path,
        old: &[u8],
        is_worktree: bool,
    ) -> Result<(), Unsafe> {
        let path = folder.join(entry);
        let contents = || read_small(&path).ok().filter(|_| !path.is_symlink());
        if entry.starts_with("hooks") {
            let is_inert = entry.file_name().is_some_and(is_sample) && !path.is_dir();
            is_inert.then_some(()).ok_or(Unsafe::Hooks)
        } else if entry == "commondir" {
            let is_inert = is_worktree && contents().as_deref() == Some(COMMON_DIR);
            is_inert.then_some(()).ok_or(Unsafe::Pointer)
        } else if !CONFIGS.iter().any(|config| entry == *config) {
            // A hooks folder that poses as a repository must not pass its hooks off as configs.
            Err(Unsafe::Hooks)
        } else {
            let new = contents().ok_or(Unsafe::Malformed)?;
            self.check_config(old, &new)?;
            entry
                .extension()
                .map_or(Ok(()), |_| check_worktree_pushes(old, &new))
        }
    }
}
