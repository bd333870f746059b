//! Making and removing directory entries.

use std::fs;
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::sys::stat::{Mode, SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};

use super::call::{At, Call};
use super::resolve::Last;
use super::target::Target;
use super::{Answer, DONE, Guard};
use crate::host::paths::within;
use crate::policy::Permit;
use crate::policy::access::{Barrier, Op};
use crate::store::undo::Change;

/// What is about to appear at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum New {
    /// An empty one.
    File,
    /// An empty one.
    Folder,
    /// A folder that is moved here, with all that is in it.
    Tree,
    Symlink,
    /// Anything else, such as a file that is moved or linked from elsewhere.
    Other,
}

impl Guard {
    pub(super) fn make_folder(&mut self, call: &Call, at: At, mode: Mode) -> Result<Answer> {
        self.make_entry(call, at, New::Folder, |target| {
            let (folder, name) = target.entry()?;
            mkdirat(folder, name.as_c_str(), mode)
        })
    }

    pub(super) fn make_node(&mut self, call: &Call, at: At, mode: u32) -> Result<Answer> {
        let kind = SFlag::from_bits_truncate(mode & libc::S_IFMT);
        if [SFlag::S_IFCHR, SFlag::S_IFBLK, SFlag::S_IFDIR].contains(&kind) {
            return Err(Errno::EPERM);
        }
        self.make_entry(call, at, New::Other, |target| {
            let (folder, name) = target.entry()?;
            mknodat(
                folder,
                name.as_c_str(),
                kind,
                Mode::from_bits_truncate(mode),
                0,
            )
        })
    }

    pub(super) fn make_symlink(&mut self, call: &Call, text: u64, at: At) -> Result<Answer> {
        let text = call.string(text)?;
        if text.is_empty() {
            return Err(Errno::ENOENT);
        }
        // `git init` makes this link, which leads nowhere, to see whether links work.
        let new = if text == "testing" {
            New::Other
        } else {
            New::Symlink
        };
        self.make_entry(call, at, new, |target| {
            let (folder, name) = target.entry()?;
            symlinkat(text.as_os_str(), folder, name.as_c_str())
        })
    }

    pub(super) fn remove(&mut self, call: &Call, at: At, flags: i32) -> Result<Answer> {
        let flag = match flags {
            0 => UnlinkatFlags::NoRemoveDir,
            libc::AT_REMOVEDIR => UnlinkatFlags::RemoveDir,
            _ => return Err(Errno::EINVAL),
        };
        let resolve = |guard: &Self| Ok([guard.target(call, at, Last::Entry)?]);
        self.locked(call, resolve, |guard, [target]| {
            if target.dots && flags != 0 {
                return Err(Errno::ENOTEMPTY);
            } else if target.names_no_entry() {
                return Err(if flags == 0 {
                    Errno::EISDIR
                } else {
                    Errno::EINVAL
                });
            }
            if target.stat.is_none() {
                return Err(Errno::ENOENT);
            }
            if guard.drafts.lock().remove(&target.path).is_some() {
                return Ok(DONE);
            }
            // Programs remove a folder in case it is empty. That it is protected is then beside the point.
            let is_full = || fs::read_dir(&target.path).is_ok_and(|mut all| all.next().is_some());
            if flags != 0 && guard.check(&target, Op::Write).is_err() && is_full() {
                return Err(Errno::ENOTEMPTY);
            }
            guard.may_remove(&target)?;
            let anchor = guard.access().anchored_beneath(&target.path);
            if anchor == Some(&target.path) && !guard.is_harmless_to_remove(&target.path) {
                return Err(guard.anchored(&target.path, &target.path));
            }
            guard.remember(&target, Change::Removal)?;
            let (folder, name) = target.entry()?;
            unlinkat(folder, name.as_c_str(), flag)?;
            guard.git.forget(&target.path);
            Ok(DONE)
        })
    }

    /// Makes something new at `target` with `make`, if it may be there.
    pub(super) fn make<T>(
        &mut self,
        target: &Target,
        new: New,
        make: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        self.admit(target, new)?;
        let made = make(self)?;
        if new == New::Folder
            && let Err(errno) = self.take_on_work_tree(&target.path)
        {
            let (folder, name) = target.entry()?;
            return unlinkat(folder, &*name, UnlinkatFlags::RemoveDir).and(Err(errno));
        }
        self.arrived(&target.path);
        Ok(made)
    }

    /// Fails unless something new may be put at `target`, and gets ready for it.
    pub(super) fn admit(&self, target: &Target, new: New) -> Result<()> {
        let path = &target.path;
        let mut granted = self
            .sandbox
            .layout
            .roots
            .iter()
            .filter(|root| root.op == Op::Write);
        let missing_parent = new == New::Folder
            && granted.any(|root| within(&root.path, path))
            && matches!(
                self.check(target, Op::Write),
                Err(Barrier::External | Barrier::Protected)
            );
        if !missing_parent {
            self.may_change(target, self.is_harmless_to_make(path, new))?;
        }
        // What a tree would bring to an anchored path is checked as part of its move.
        if !matches!(new, New::Folder | New::Tree)
            && let Some(anchor) = self.access().anchored_beneath(path)
        {
            return Err(self.anchored(path, anchor));
        }
        self.keep_repositories_inert(target, new)?;
        self.remember(target, Change::Removal)?;
        // Another thread may open the new file before this one has got any further.
        if target.stat.is_none() {
            self.access().note_made(path);
        }
        Ok(())
    }

    /// Notes that the command has put something at `path`, which is therefore no secret from it.
    pub(super) fn arrived(&self, path: &Path) {
        self.access().note_made(path);
        self.git.note_made(&self.access().places, path);
    }

    pub(super) fn may_remove(&self, target: &Target) -> Result<()> {
        self.may_change(target, self.is_harmless_to_remove(&target.path))
    }

    /// Refuses a change to `path` because `anchor` lies at or beneath it.
    pub(super) fn anchored(&self, path: &Path, anchor: &Path) -> Errno {
        match self.access().check(anchor, Op::Write) {
            Err(barrier) => self.barred(anchor, Op::Write, &barrier),
            Ok(()) => {
                let reason = "it is, or leads to, a place that the sandbox relies on";
                self.log
                    .deny(Permit::for_path(Op::Write, path), reason, false)
            }
        }
    }

    fn make_entry(
        &mut self,
        call: &Call,
        at: At,
        new: New,
        make: impl FnOnce(&Target) -> Result<()>,
    ) -> Result<Answer> {
        // `mkdir -p` mostly finds its folders there, and needs no lock to be told so.
        let resolve = |guard: &Self| match guard.target(call, at, Last::Entry)? {
            Target { stat: Some(_), .. } => Err(Errno::EEXIST),
            target => Ok([target]),
        };
        self.locked(call, resolve, |guard, [target]| {
            if target.stat.is_some() {
                return Err(Errno::EEXIST);
            }
            let mask = guard.umask(call)?;
            let make = |guard: &Self| guard.under_umask(mask, || make(&target));
            guard.make(&target, new, make).map(|()| DONE)
        })
    }
}
