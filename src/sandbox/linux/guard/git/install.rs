//! Putting checked configs and pointers in place.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod};

use crate::policy::Permit;
use crate::policy::access::{Barrier, Op};
use crate::policy::git::{self, Role};
use crate::sandbox::linux::guard::target::{Target, own_path};
use crate::sandbox::linux::guard::{Guard, errno};

impl Guard {
    /// Carries out a rename onto a config, and says whether this was one.
    pub fn install_config(&mut self, from: &Target, to: &Target) -> Result<bool> {
        let Some((Role::Config, git_dir)) = self.access().places.git_role(&to.path) else {
            return Ok(false);
        };
        if self.check(to, Op::Write) != Err(Barrier::Protected) || !from.is(libc::S_IFREG) {
            return Ok(false);
        }
        self.may_remove(from)?;
        self.may_change(to, true)?;
        let new = git::read_small(&own_path(&from.pin()?)).map_err(errno)?;
        let old = match to.stat {
            Some(_) => git::read_small(&to.path).map_err(errno)?,
            None => Vec::new(),
        };
        let first = self.git.first_configs.get(&to.path).unwrap_or(&old);
        let pushes = || match to.path.extension() {
            Some(_) => git::check_worktree_pushes(&old, &new),
            // All its remotes are the command's own, as with `git clone --mirror`.
            None if !git::has_remotes(first) && self.is_nested_or_own(git_dir) => Ok(()),
            // A nested one could as well be removed and made anew with a folder for its remote.
            None if self.is_nested_or_own(git_dir) => git::check_forcing(first, &old, &new),
            None => git::check_pushes(&old, &new).and(git::check_forcing(first, &old, &new)),
        };
        let checked = self.repository(git_dir).check_config(&old, &new);
        (checked.and_then(|()| pushes())).map_err(|why| self.unsafe_for_git(&to.path, why))?;
        self.git.first_configs.entry(to.path.clone()).or_insert(old);
        self.remember(&to.path)?;
        // The lock must stand until the config has been replaced.
        write_fresh(
            to,
            &new,
            to.stat.or(from.stat).map_or(0o644, |stat| stat.st_mode),
        )?;
        from.unlink()?;
        self.git.forget(&from.path);
        Ok(true)
    }

    /// Git writes its pointers in place, with no rename to check. So git alone gets a stand-in to
    /// write to; anything else is refused at once, which is clearer than a write that is dropped.
    pub fn stage_pointer(&mut self, target: &Target) -> Option<Result<OwnedFd>> {
        let (role, git_dir) = self.access().places.git_role(&target.path)?;
        let is_pointer = match role {
            Role::DotGit => self.is_nested_or_own(git_dir),
            Role::CommonDir => self.is_worktree_dir(git_dir),
            _ => false,
        };
        let stages = is_pointer
            && self.caller_is_one_of(&["git"])
            && self.check(target, Op::Write).is_err()
            && self.access().check_apart_from_git(&target.path).is_ok();
        stages.then(|| {
            let stand_in = memfd_create("git pointer", MFdFlags::MFD_CLOEXEC)?;
            self.remember(&target.path)?;
            if role == Role::CommonDir {
                write_fresh(target, git::COMMON_DIR, 0o644)?;
            } else {
                let place = target.sibling(target.path.file_name().unwrap_or_default())?;
                self.git
                    .pointers
                    .push((place, stand_in.try_clone().map_err(errno)?.into()));
            }
            Ok(stand_in)
        })
    }

    /// Puts in place the `.git` files that have been written since the last call.
    pub fn settle_pointers(&mut self) {
        let is_written =
            |(_, file): &mut (Target, File)| file.metadata().is_ok_and(|m| m.len() > 0);
        for (target, file) in Vec::from_iter(self.git.pointers.extract_if(.., is_written)) {
            let installed = self.locked(|guard| {
                let contents = git::read_small(&own_path(&file)).map_err(errno)?;
                // Its folder may have been moved since.
                let folder = fs::read_link(own_path(target.entry()?.0)).map_err(errno)?;
                if Some(folder.as_path()) != target.path.parent() {
                    return Err(Errno::ENOENT);
                }
                guard
                    .check_pointer(&target.path, &contents)
                    .map_err(|_| Errno::EACCES)?;
                write_fresh(&target, &contents, 0o644)?;
                guard
                    .take_on_work_tree(&target.path)
                    .or_else(|errno| target.unlink().and(Err(errno)))
            });
            if installed.is_err() {
                self.unsafe_for_git(&target.path, git::Unsafe::Pointer);
            }
        }
    }

    /// Notes that `path` was not written, and gives the error for it.
    pub(super) fn unsafe_for_git(&self, path: &Path, why: git::Unsafe) -> Errno {
        self.log
            .drop_write(Permit::for_path(Op::Write, path), why.to_string().as_str());
        Errno::EACCES
    }
}

/// Replaces a file with a copy of itself.
pub fn renew(path: &Path) -> Result<()> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?;
    let opened = File::open(folder).map_err(errno)?;
    let target = Target::in_folder(opened.into(), folder.to_owned(), name)?;
    let mode = path.symlink_metadata().map_err(errno)?.mode();
    write_fresh(&target, &git::read_small(path).map_err(errno)?, mode)
}

/// Replaces `target` with a new file that only the guard has ever had open.
pub(super) fn write_fresh(target: &Target, contents: &[u8], mode: u32) -> Result<()> {
    target.replace_with(|passing| {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
        let mut file = File::from(passing.open(flags, Mode::S_IRUSR | Mode::S_IWUSR)?);
        file.write_all(contents).map_err(errno)?;
        fchmod(&file, Mode::from_bits_truncate(mode & 0o775))
    })
}
