//! The locking rule.
//!
//! The guard checks a path and then acts on it. In between, another thread or another command's
//! guard could move a folder above it to a protected place, or put something else at it. So:
//!
//! **A call that changes a path holds that path, and all beneath it, from before it is checked
//! until the change is made.** It takes all of its locks at once, and never waits for the command
//! while it has them. Reads take no lock: no change can bring a secret to a readable path.
//!
//! For a few names the lock is on the whole folder, since they change what their neighbours mean:
//! `.git`, the entries that make a folder a repository, and the guard's own temporary names.
//!
//! What a change makes protected is posted on the workspace's bulletin before the lock is released,
//! and every thread reads the bulletin after it has got its locks. The guard's other shared state
//! is behind short mutexes. Only one is held while waiting for a path: no call of a command may
//! overtake a `.git` file that the guard is putting in place for it.

use std::ffi::OsStr;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use nix::Result;
use nix::errno::Errno;

use super::call::Call;
use super::target::{PASSING, Target};
use super::{Guard, errno};
use crate::host::paths::{name_listed, names};
use crate::policy::git;
use crate::sandbox::linux::sys;

/// What a guard tells the others.
#[derive(Clone, Copy)]
pub enum News<'a> {
    /// This folder has become a work tree.
    WorkTree(&'a Path),
    /// A `.git` file names this git folder.
    PointedAt(&'a Path),
}

impl<'a> News<'a> {
    fn parse(record: &'a [u8]) -> Option<Self> {
        let (tag, path) = record.split_first()?;
        let path = Path::new(OsStr::from_bytes(path));
        match tag {
            b'T' => Some(Self::WorkTree(path)),
            b'P' => Some(Self::PointedAt(path)),
            _ => None,
        }
    }

    fn record(self) -> Vec<u8> {
        let (tag, path) = match self {
            Self::WorkTree(path) => (b"T", path),
            Self::PointedAt(path) => (b"P", path),
        };
        [tag, path.as_os_str().as_bytes()].concat()
    }
}

impl Guard {
    /// Resolves a call's paths, locks them, and does `work` on them as they are by then. The locks
    /// are released when the call is answered.
    pub(super) fn locked<const N: usize, T>(
        &mut self,
        call: &Call,
        resolve: impl Fn(&Self) -> Result<[Target; N]>,
        work: impl FnOnce(&mut Self, [Target; N]) -> Result<T>,
    ) -> Result<T> {
        let first = resolve(self)?;
        self.locked_from(call, first, resolve, work)
    }

    /// As [`locked`](Self::locked), for paths that have been resolved once already.
    pub(super) fn locked_from<const N: usize, T>(
        &mut self,
        call: &Call,
        mut targets: [Target; N],
        resolve: impl Fn(&Self) -> Result<[Target; N]>,
        work: impl FnOnce(&mut Self, [Target; N]) -> Result<T>,
    ) -> Result<T> {
        loop {
            self.lock(targets.iter().map(|target| target.path.as_path()))?;
            let (mut has_moved, mut is_new_link) = (false, false);
            for target in &mut targets {
                let was_link = target.is(libc::S_IFLNK);
                has_moved |= self.resolver.refresh(target)?;
                is_new_link |= target.is(libc::S_IFLNK) && !was_link;
            }
            if !has_moved && !is_new_link {
                break;
            }
            self.unlock();
            if is_new_link {
                targets = resolve(self)?;
            }
        }
        self.confirm(call)?;
        // The guard's own rights must not undo the read-only sandbox of a nested pi-perm.
        if !(self.sees_marks.load(Ordering::Acquire) && sys::has_read_only_mark(call.thread)) {
            return work(self, targets);
        }
        let read_only = mem::replace(&mut self.access.to_mut().read_only, true);
        let result = work(self, targets);
        self.access.to_mut().read_only = read_only;
        result
    }

    /// Fails if the caller has left the call, since what was read of its memory may then be anything.
    pub(super) fn confirm(&self, call: &Call) -> Result<()> {
        let is_waiting = self.listener.is_waiting(call.id);
        is_waiting.then_some(()).ok_or(Errno::ESRCH)
    }

    /// Locks real paths, and catches up with the bulletin. No lock may be held.
    pub(super) fn lock<'a>(&mut self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let file = match &mut self.lock_file {
            Some(file) => file,
            none => none.insert(self.shared.lock_file.reopen().map_err(errno)?),
        };
        self.holds_locks = true;
        let project = &self.access.places.workspace.project;
        file.hold(project, paths.filter(|it| it.is_absolute()).map(scope))?;
        self.read_bulletin()
    }

    pub(super) fn unlock(&mut self) {
        if let (true, Some(file)) = (mem::take(&mut self.holds_locks), &self.lock_file) {
            file.release();
        }
    }

    /// Tells every thread of every guard in the workspace, this one too.
    pub(super) fn post(&mut self, news: News<'_>) -> Result<()> {
        self.shared.lock_file.post(&news.record()).map_err(errno)?;
        self.read_bulletin()
    }

    fn read_bulletin(&mut self) -> Result<()> {
        let records = self.shared.lock_file.posted_after(self.bulletin_read);
        let records = records.map_err(errno)?;
        self.bulletin_read += records.len() as u64;
        for news in records.split(|byte| *byte == 0).filter_map(News::parse) {
            match news {
                News::WorkTree(tree) => {
                    let obeyed = self.obeyed_in(tree);
                    self.access.to_mut().protect_in(tree, &obeyed);
                }
                News::PointedAt(git_dir) => self.access.to_mut().note_pointed_at(git_dir.into()),
            }
        }
        Ok(())
    }
}

/// What is locked for a change to `real`.
fn scope(real: &Path) -> &Path {
    let is_telling = |name| name_listed(&git::MARKS, name) || name_listed(&[".git", PASSING], name);
    match names(real).next_back().is_some_and(is_telling) {
        true => real.parent().unwrap_or(real),
        false => real,
    }
}
