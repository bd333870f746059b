//! Replacing a granted file through a new one beside it, as `sed -i` and editors do.
//!
//! A grant on a file does not open its folder. So the new file is a draft: it has no name on disk,
//! and only this command can find it by the name that it asked for. It appears only by being
//! renamed onto something that may be written.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod};
use nix::unistd::linkat;

use super::call::{At, Call};
use super::entries::New;
use super::resolve::Last;
use super::target::{Target, own_path};
use super::{Guard, errno};
use crate::policy::Permit;
use crate::policy::access::{Barrier, Op};

impl Guard {
    /// Resolves a path as the command sees it, with its drafts.
    pub(super) fn target(&self, call: &Call, at: At, last: Last) -> Result<Target> {
        let target = self.resolver.target(call, at, last)?;
        match self.drafts.lock().get(&target.path) {
            Some(draft) => Target::of_object(draft.try_clone().map_err(errno)?, target.path),
            None => Ok(target),
        }
    }

    /// Makes a draft, if `target` looks like a temporary name for a granted file beside it.
    pub(super) fn start_draft(
        &self,
        target: &Target,
        flags: OFlag,
        mode: Mode,
        mask: Mode,
    ) -> Option<Result<OwnedFd>> {
        let name = target.path.file_name()?.as_bytes();
        let mut granted = self.sandbox.layout.roots.iter().filter(|root| {
            root.op == Op::Write && !root.direct && root.path.parent() == target.path.parent()
        });
        let is_for_it = granted.any(|root| {
            let its_name = root.path.file_name().unwrap_or_default().as_bytes();
            let related = name
                .windows(its_name.len().max(1))
                .any(|part| part == its_name);
            (related || flags.contains(OFlag::O_EXCL)) && !root.path.is_dir()
        });
        let refused = || {
            matches!(
                self.check(target, Op::Write),
                Err(Barrier::External | Barrier::Protected)
            )
        };
        // Git's lock on a granted config must be a real file, or it would keep no other git out.
        let is_lock = || self.is_harmless_to_make(&target.path, New::File);
        (is_for_it && refused() && !is_lock()).then(|| {
            let kept = flags & (OFlag::O_APPEND | OFlag::O_SYNC);
            let flags = kept | OFlag::O_TMPFILE | OFlag::O_RDWR | OFlag::O_CLOEXEC;
            let draft = match self.under_umask(mask, || openat(target.entry()?.0, ".", flags, mode))
            {
                Err(Errno::EOPNOTSUPP) => in_memory(mode & !mask),
                draft => draft,
            }?;
            self.drafts
                .lock()
                .insert(target.path.clone(), draft.try_clone().map_err(errno)?);
            Ok(draft)
        })
    }

    /// Renames the draft `from` onto `to`.
    pub(super) fn publish_draft(&mut self, from: &Target, to: &Target, flags: u32) -> Result<()> {
        if flags == libc::RENAME_EXCHANGE {
            return Err(Errno::EINVAL);
        }
        let draft = from.pin()?;
        let name_it = |passing: &Target| {
            let (folder, name) = passing.entry()?;
            match linkat(
                AT_FDCWD,
                &own_path(&draft),
                folder,
                &*name,
                AtFlags::AT_SYMLINK_FOLLOW,
            ) {
                Err(Errno::EXDEV) => passing.copy_from(&draft),
                linked => linked,
            }
        };
        self.make(to, New::Other, |_| to.replace_with(name_it))?;
        self.drafts.lock().remove(&from.path);
        Ok(())
    }

    /// Owns up to the drafts that never replaced anything.
    pub(super) fn report_drafts(&self) {
        for path in self.drafts.lock().keys() {
            let reason = "only the granted file may be written in that folder";
            self.log
                .fail(Permit::for_path(Op::Write, path), reason, true);
        }
    }
}

/// A draft for a file system that has no unnamed files: NFS, and Docker's before Linux 6.10.
fn in_memory(mode: Mode) -> Result<OwnedFd> {
    let draft = memfd_create("draft", MFdFlags::MFD_CLOEXEC)?;
    fchmod(&draft, mode).map(|()| draft)
}
