//! Putting checked configs and pointers in place.

use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{Mode, fchmod};
use nix::unistd::Pid;

use crate::policy::Permit;
use crate::policy::access::{Barrier, Op};
use crate::policy::git::{self, Role};
use crate::sandbox::linux::guard::locking::News;
use crate::sandbox::linux::guard::target::{Target, own_path};
use crate::sandbox::linux::guard::{Guard, errno};
use crate::store::undo::Change;

/// A `.git` file that git is writing to a stand-in.
pub struct Pointer {
    place: Target,
    stand_in: File,
    writer: Pid,
}

impl Guard {
    /// Carries out a rename onto a config, and says whether this was one.
    pub fn install_config(&self, from: &Target, to: &Target) -> Result<bool> {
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
        let first = self.git.first_configs.lock().get(&to.path).cloned();
        let first = first.as_ref().unwrap_or(&old);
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
        self.git
            .first_configs
            .lock()
            .entry(to.path.clone())
            .or_insert(old);
        self.remember(from, Change::Contents)?;
        self.remember(to, Change::Contents)?;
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
    pub fn stage_pointer(&self, target: &Target) -> Option<Result<OwnedFd>> {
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
            self.remember(target, Change::Contents)?;
            if role == Role::CommonDir {
                write_fresh(target, git::COMMON_DIR, 0o644)?;
            } else {
                let place = target.sibling(target.path.file_name().unwrap_or_default())?;
                self.git.pointers.lock().push(Pointer {
                    place,
                    stand_in: stand_in.try_clone().map_err(errno)?.into(),
                    writer: self.caller,
                });
            }
            Ok(stand_in)
        })
    }

    /// Puts in place the `.git` files that have been written since the last call.
    pub fn settle_pointers(&mut self) {
        let git = &self.shared.git;
        let _turn = git.settling.lock();
        let is_written = |it: &mut Pointer| it.stand_in.metadata().is_ok_and(|m| m.len() > 0);
        let written = Vec::from_iter(git.pointers.lock().extract_if(.., is_written));
        for mut pointer in written {
            let installed = self.install_pointer(&mut pointer);
            self.unlock();
            if installed.is_err() {
                // Git believes that it has written the file. Without it, the commands that follow
                // would work on the repository around this folder.
                self.log.mark_incomplete();
                self.unsafe_for_git(&pointer.place.path, git::Unsafe::Pointer);
                self.stop(pointer.writer);
            }
        }
    }

    fn install_pointer(&mut self, pointer: &mut Pointer) -> Result<()> {
        let contents = git::read_small(&own_path(&pointer.stand_in)).map_err(errno)?;
        let place = &mut pointer.place;
        let git_dir = git::pointer_target(&place.path, &contents).ok_or(Errno::EACCES)?;
        self.lock([place.path.as_path(), &git_dir].into_iter())?;
        // Either folder may have been moved before the lock was taken.
        if self.resolver.refresh(place)?
            || git::pointer_target(&place.path, &contents).as_ref() != Some(&git_dir)
        {
            return Err(Errno::ENOENT);
        }
        if self.check_pointer(&place.path, &contents).is_err() && self.is_worktree_dir(&git_dir) {
            self.post(News::PointedAt(&git_dir))?;
        }
        (self.check_pointer(&place.path, &contents)).map_err(|_| Errno::EACCES)?;
        write_fresh(place, &contents, 0o644)?;
        (self.take_on_work_tree(&place.path)).or_else(|errno| place.unlink().and(Err(errno)))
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
