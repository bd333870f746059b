//! Resolving a caller's path as the kernel would for that caller.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OpenHow, ResolveFlag, open, openat, openat2, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstat, fstatat};
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};
use nix::unistd::geteuid;

use super::call::{At, Call};
use super::deep::DeepFolders;
use super::target::{FOLDER, Handle, PIN, Target, look};
use crate::host::paths::{MAX_LINKS, below};

/// What to do when the last name of a path is a symlink.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Last {
    Follow,
    /// Follow it only if the path ends in a slash.
    Keep,
    /// Follow it unless the path ends in a slash, as a call that may create a file does.
    Create,
    /// The call is about the directory entry itself.
    Entry,
}

pub struct Resolver {
    proc: OwnedFd,
    own_fds: OwnedFd,
    deep: DeepFolders,
}

impl Resolver {
    pub fn new() -> Result<Self> {
        let proc = open("/proc", FOLDER, Mode::empty())?;
        let own_fds = openat(&proc, "self/fd", FOLDER, Mode::empty())?;
        Ok(Self {
            proc,
            own_fds,
            deep: DeepFolders::default(),
        })
    }

    pub fn target(&self, call: &Call, at: At, last: Last) -> Result<Target> {
        self.named(call, at.folder, &call.string(at.address)?, last)
    }

    /// As [`target`](Self::target), for a path that has been read already.
    pub fn named(&self, call: &Call, folder: RawFd, path: &OsStr, last: Last) -> Result<Target> {
        let base = match path.as_bytes().first() {
            None => return Err(Errno::ENOENT),
            Some(b'/') => None,
            Some(_) => Some(self.borrow(call, folder)?),
        };
        self.walk(call, base, path.as_bytes(), last, &mut 0)
    }

    /// What one of the caller's descriptors, or its current folder, stands for.
    pub fn descriptor(&self, call: &Call, fd: RawFd) -> Result<Target> {
        self.object(self.borrow(call, fd)?)
    }

    /// Whether one of the caller's descriptors was opened with `O_PATH`, and so allows no change.
    pub fn is_only_a_path(&self, call: &Call, fd: RawFd) -> bool {
        // The mode of the link shows how the descriptor is open.
        let link = format!("{}/fd/{fd}", call.thread);
        let link = fstatat(&self.proc, link.as_str(), AtFlags::AT_SYMLINK_NOFOLLOW);
        link.is_ok_and(|link| link.st_mode & libc::S_IRWXU == 0)
    }

    /// Looks again at where a target lies and what is there, and says whether it has moved.
    pub fn refresh(&self, target: &mut Target) -> Result<bool> {
        let path = match &target.handle {
            Handle::Entry(folder, name) => {
                target.stat = look(folder, name)?;
                let folder = self.real_path(folder)?;
                if name == "." {
                    folder
                } else {
                    folder.join(name)
                }
            }
            Handle::Object(_) if target.is_nameless() => return Ok(false),
            Handle::Object(fd) => {
                target.stat = Some(fstat(fd)?);
                self.real_path(fd)?
            }
        };
        let has_moved = path.as_os_str() != target.path.as_os_str();
        target.path = path;
        Ok(has_moved)
    }

    fn borrow(&self, call: &Call, fd: RawFd) -> Result<OwnedFd> {
        let link = match fd {
            libc::AT_FDCWD => format!("{}/cwd", call.thread),
            fd => format!("{}/fd/{fd}", call.thread),
        };
        let opened = openat(&self.proc, link.as_str(), PIN, Mode::empty());
        opened.map_err(|errno| {
            if errno == Errno::ENOENT {
                Errno::EBADF
            } else {
                errno
            }
        })
    }

    fn walk(
        &self,
        call: &Call,
        base: Option<OwnedFd>,
        path: &[u8],
        last: Last,
        links: &mut usize,
    ) -> Result<Target> {
        let (parent, name, slash) = split(path);
        let (folder, folder_path) = self.folder(call, base, parent, links)?;
        let mut target = if name == b".." {
            let above = openat(folder, "..", FOLDER, Mode::empty())?;
            let path = self.real_path(&above)?;
            Target::in_folder(above, path, ".".as_ref())?
        } else {
            Target::in_folder(folder, folder_path, OsStr::from_bytes(name))?
        };
        (target.slash, target.dots) = (slash, name == b"..");
        self.keep_out_of_guard(&target.path)?;
        let follow = last == Last::Follow || last == if slash { Last::Keep } else { Last::Create };
        let (true, Handle::Entry(folder, name)) =
            (follow && target.is(libc::S_IFLNK), &target.handle)
        else {
            return Ok(target);
        };

        *links += 1;
        if *links > MAX_LINKS {
            return Err(Errno::ELOOP);
        }
        if target.stat.is_some_and(|link| is_planted(&link, folder)) {
            return Err(Errno::EACCES);
        }
        let mut text = match target.path.to_str().filter(|_| in_procfs(folder)) {
            Some("/proc/self") => call.process()?.to_string().into(),
            Some("/proc/thread-self") => format!("{}/task/{}", call.process()?, call.thread).into(),
            Some(path) if process_of(path.as_ref()).is_some() => {
                // The kernel follows it only for a process inside this sandbox.
                let object = self.object(openat(folder, name.as_os_str(), PIN, Mode::empty())?)?;
                return Ok(Target { slash, ..object });
            }
            _ => match readlinkat(folder, name.as_os_str()) {
                // The link has been replaced or removed just now, so its name is looked up again.
                Err(Errno::EINVAL | Errno::ENOENT) if !in_procfs(folder) => name.clone(),
                text => text?,
            },
        };
        if slash {
            text.push("/");
        }
        let Handle::Entry(folder, _) = target.handle else {
            return Err(Errno::ELOOP);
        };
        self.walk(call, Some(folder), text.as_bytes(), last, links)
    }

    /// The folder at `path`, with its real path.
    fn folder(
        &self,
        call: &Call,
        base: Option<OwnedFd>,
        path: &[u8],
        links: &mut usize,
    ) -> Result<(OwnedFd, PathBuf)> {
        let base = match base {
            Some(base) if path.is_empty() => {
                let real = self.real_path(&base)?;
                return Ok((base, real));
            }
            base => base,
        };
        let spelled = Path::new(OsStr::from_bytes(path));
        let open = |resolve| {
            let from = base.as_ref().map_or(AT_FDCWD, AsFd::as_fd);
            openat2(from, spelled, OpenHow::new().flags(FOLDER).resolve(resolve))
        };
        let plain =
            spelled.is_absolute() && !spelled.components().any(|c| c == Component::ParentDir);
        match open(ResolveFlag::RESOLVE_NO_SYMLINKS) {
            Ok(folder) if plain => return Ok((folder, spelled.components().collect())),
            Ok(folder) => return self.real_path(&folder).map(|real| (folder, real)),
            Err(Errno::ELOOP) => {}
            Err(errno) => return Err(errno),
        }
        // The kernel follows links for the guard as it would for the caller, except into /proc.
        if let Ok(folder) = open(ResolveFlag::RESOLVE_NO_MAGICLINKS) {
            let real = self.real_path(&folder)?;
            if !real.starts_with("/proc") {
                return Ok((folder, real));
            }
        }
        // One name at a time, so that only a link makes this recurse.
        let (mut folder, mut real) = (base, PathBuf::new());
        for name in spelled {
            let next = self
                .walk(call, folder, name.as_bytes(), Last::Follow, links)?
                .existing()?;
            (folder, real) = (
                Some(openat(next.pin()?, ".", FOLDER, Mode::empty())?),
                next.path,
            );
        }
        Ok((folder.ok_or(Errno::ENOENT)?, real))
    }

    pub fn object(&self, fd: OwnedFd) -> Result<Target> {
        let path = self.real_path(&fd)?;
        self.keep_out_of_guard(&path)?;
        Target::of_object(fd, path)
    }

    /// The guard may read and write its own memory and descriptors, and must not do so for a caller.
    fn keep_out_of_guard(&self, real: &Path) -> Result<()> {
        let is_ours = |id: u32| {
            fstatat(
                &self.proc,
                format!("self/task/{id}").as_str(),
                AtFlags::empty(),
            )
            .is_ok()
        };
        match process_of(real).is_some_and(is_ours) {
            true => Err(Errno::EACCES),
            false => Ok(()),
        }
    }

    fn real_path(&self, fd: &OwnedFd) -> Result<PathBuf> {
        match self.spelled(fd) {
            Err(Errno::ENAMETOOLONG) => self.deep.path(fd, |fd| self.spelled(fd)),
            path => path,
        }
    }

    fn spelled(&self, fd: &OwnedFd) -> Result<PathBuf> {
        readlinkat(&self.own_fds, fd.as_raw_fd().to_string().as_str()).map(PathBuf::from)
    }
}

/// Whether a link is another user's, in a folder like `/tmp`. The kernel does not follow those.
fn is_planted(link: &FileStat, folder: &OwnedFd) -> bool {
    const SHARED: u32 = libc::S_ISVTX | libc::S_IWOTH;
    let is_shared =
        |folder: FileStat| folder.st_mode & SHARED == SHARED && folder.st_uid != link.st_uid;
    link.st_uid != geteuid().as_raw() && fstat(folder).is_ok_and(is_shared)
}

pub fn in_procfs(fd: impl AsFd) -> bool {
    fstatfs(fd).is_ok_and(|fs| fs.filesystem_type() == PROC_SUPER_MAGIC)
}

/// The process or thread that a path under `/proc` is about.
fn process_of(real: &Path) -> Option<u32> {
    below(real, Path::new("/proc"))?
        .iter()
        .next()?
        .to_str()?
        .parse()
        .ok()
}

/// The folder part of a path, its last name, and whether it ends in a slash. The root is all
/// folder, with the name `.`.
fn split(path: &[u8]) -> (&[u8], &[u8], bool) {
    let end = path
        .iter()
        .rposition(|byte| *byte != b'/')
        .map_or(0, |last| last + 1);
    let start = path[..end]
        .iter()
        .rposition(|byte| *byte == b'/')
        .map_or(0, |slash| slash + 1);
    match &path[start..end] {
        b"" => (path, b".", false),
        name => (&path[..start], name, end < path.len()),
    }
}
