//! What a caller's path was resolved to, held so that it cannot change under the guard's hands.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, OpenHow, ResolveFlag, open, openat, openat2, renameat};
use nix::sys::stat::{FileStat, Mode, fchmod, fstat, fstatat};
use nix::unistd::{UnlinkatFlags, gettid, unlinkat};

use super::errno;
pub use crate::sandbox::linux::sys::own_path;

pub const PIN: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);
pub const FOLDER: OFlag = PIN.union(OFlag::O_DIRECTORY);

/// The names under which the guard prepares a file, before it renames that into place.
pub const PASSING: &str = ".pi-perm-*";

/// What a path stands for.
#[derive(Debug)]
pub struct Target {
    /// Its real path, or what the kernel calls something that has none, such as `pipe:[7]`.
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub stat: Option<FileStat>,
    /// Whether the path ended in a slash.
    pub slash: bool,
    /// Whether it ended in `..`, for which the calls that remove an entry have their own errors.
    pub dots: bool,
    pub(super) handle: Handle,
}

#[derive(Debug)]
pub(super) enum Handle {
    /// A name in a folder.
    Entry(OwnedFd, OsString),
    /// The thing itself, reached through a descriptor.
    Object(OwnedFd),
}

impl Target {
    pub fn of_object(fd: OwnedFd, path: PathBuf) -> Result<Self> {
        let stat = Some(fstat(&fd)?);
        Ok(Self {
            path,
            stat,
            slash: false,
            dots: false,
            handle: Handle::Object(fd),
        })
    }

    /// The entry `name` of a folder whose real path is `path`.
    pub fn in_folder(folder: OwnedFd, mut path: PathBuf, name: &OsStr) -> Result<Self> {
        let stat = look(&folder, name)?;
        if name != "." {
            path.push(name);
        }
        Ok(Self {
            path,
            stat,
            slash: false,
            dots: false,
            handle: Handle::Entry(folder, name.to_owned()),
        })
    }

    /// Another entry of the same folder.
    pub fn sibling(&self, name: &OsStr) -> Result<Self> {
        let folder = self.entry()?.0.try_clone_to_owned().map_err(errno)?;
        Self::in_folder(
            folder,
            self.path.parent().unwrap_or(&self.path).to_owned(),
            name,
        )
    }

    /// Whether something of the type `kind`, an `S_IF` constant, is there.
    pub fn is(&self, kind: u32) -> bool {
        self.stat
            .is_some_and(|stat| stat.st_mode & libc::S_IFMT == kind)
    }

    /// Whether it is in no folder: a pipe, a socket, or a file that has been removed.
    pub fn is_nameless(&self) -> bool {
        self.path.is_relative() || self.stat.is_some_and(|stat| stat.st_nlink == 0)
    }

    /// The path that it had, if it is reached through a descriptor and that name has been removed.
    pub fn former_path(&self) -> Option<&Path> {
        let path = self
            .path
            .as_os_str()
            .as_bytes()
            .strip_suffix(b" (deleted)")?;
        matches!(self.handle, Handle::Object(_)).then(|| OsStr::from_bytes(path).as_ref())
    }

    /// Whether the path ended in `.` or `..`, or was the root.
    pub fn names_no_entry(&self) -> bool {
        matches!(&self.handle, Handle::Entry(_, name) if name == ".")
    }

    pub fn existing(self) -> Result<Self> {
        match self.stat {
            None => Err(Errno::ENOENT),
            Some(_) if self.slash && !self.is(libc::S_IFDIR) => Err(Errno::ENOTDIR),
            Some(_) => Ok(self),
        }
    }

    /// The folder and name, for a call that never follows its last name.
    pub fn entry(&self) -> Result<(BorrowedFd<'_>, CString)> {
        let Handle::Entry(folder, name) = &self.handle else {
            return Err(Errno::EPERM);
        };
        let name = [name.as_bytes(), if self.slash { b"/" } else { b"" }].concat();
        Ok((
            folder.as_fd(),
            CString::new(name).map_err(|_| Errno::EINVAL)?,
        ))
    }

    pub fn open(&self, flags: OFlag, mode: Mode) -> Result<OwnedFd> {
        let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY;
        match &self.handle {
            Handle::Entry(folder, name) => {
                // `O_NOFOLLOW` would do, but stays among the flags that the command can read back.
                let creates =
                    flags.intersects(OFlag::O_CREAT | (OFlag::O_TMPFILE - OFlag::O_DIRECTORY));
                let how = OpenHow::new()
                    .flags(OFlag::from_bits_truncate(flags.bits()))
                    .mode(if creates { mode } else { Mode::empty() })
                    .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
                openat2(folder, name.as_os_str(), how)
            }
            Handle::Object(fd) => open(&own_path(fd), flags - OFlag::O_NOFOLLOW, mode),
        }
    }

    pub fn unlink(&self) -> Result<()> {
        let (folder, name) = self.entry()?;
        unlinkat(folder, name.as_c_str(), UnlinkatFlags::NoRemoveDir)
    }

    /// Has `make` make something beside this entry, and puts that in its place in one step.
    pub fn replace_with(&self, make: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let passing = self.sibling(PASSING.replace('*', &gettid().to_string()).as_ref())?;
        let ((folder, from), (_, to)) = (passing.entry()?, self.entry()?);
        let replaced = make(&passing).and_then(|()| renameat(folder, &*from, folder, &*to));
        replaced.inspect_err(|_| {
            let _ = passing.unlink();
        })
    }

    /// Makes a new file here with the contents, owner and mode of `original`.
    pub fn copy_from(&self, original: &OwnedFd) -> Result<()> {
        let mut from = File::open(own_path(original)).map_err(errno)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL;
        let mut to = File::from(self.open(flags, Mode::empty())?);
        io::copy(&mut from, &mut to).map_err(errno)?;
        let was = fstat(original)?;
        // Only uid 0 can give a file away.
        let _ = fchown(&to, Some(was.st_uid), Some(was.st_gid));
        fchmod(&to, Mode::from_bits_truncate(was.st_mode))
    }

    /// A descriptor for the thing itself, a symlink too.
    pub fn pin(&self) -> Result<OwnedFd> {
        match &self.handle {
            Handle::Entry(folder, name) => openat(
                folder,
                name.as_os_str(),
                PIN | OFlag::O_NOFOLLOW,
                Mode::empty(),
            ),
            Handle::Object(fd) => fd.try_clone().map_err(errno),
        }
    }
}

/// What is at `name` in `folder`, if anything.
pub fn look(folder: &OwnedFd, name: &OsStr) -> Result<Option<FileStat>> {
    match fstatat(folder, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
        Err(Errno::ENOENT) => Ok(None),
        stat => stat.map(Some),
    }
}
