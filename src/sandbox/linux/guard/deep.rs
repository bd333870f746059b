//! Finding the path of a folder that is too deep for the kernel to spell.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::Result;
use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::{FileStat, Mode, fstat, fstatat};
use parking_lot::Mutex;

use super::errno;
use super::target::FOLDER;

#[derive(Default)]
pub struct DeepFolders {
    /// The last answer. A program that walks a tree asks about a neighbour next.
    last: Mutex<PathBuf>,
}

impl DeepFolders {
    /// Climbs from `folder` to one whose path is known, or that `spell` can give.
    pub fn path(
        &self,
        folder: &OwnedFd,
        spell: impl Fn(&OwnedFd) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let last = self.last.lock().clone();
        let known = last.ancestors().take(3);
        let known = Vec::from_iter(known.filter_map(|path| Some((folder_at(path).ok()?, path))));
        let mut names = Vec::new();
        let mut at = folder.try_clone().map_err(errno)?;
        let mut path = loop {
            let here = identity(fstat(&at)?);
            if let Some((_, path)) = known.iter().find(|(it, _)| *it == here) {
                break path.into();
            }
            match spell(&at) {
                Err(Errno::ENAMETOOLONG) => {}
                top => break top?,
            }
            at = openat(&at, "..", FOLDER, Mode::empty()).map_err(|_| Errno::ENAMETOOLONG)?;
            names.push(name_in(&at, here)?);
        };
        path.extend(names.iter().rev());
        self.last.lock().clone_from(&path);
        Ok(path)
    }
}

type Identity = (u64, u64);

fn identity(stat: FileStat) -> Identity {
    (stat.st_dev, stat.st_ino)
}

/// The folder that a real path of any length leads to now.
fn folder_at(real: &Path) -> Result<Identity> {
    let (mut rest, mut at) = (real.as_os_str().as_bytes(), None::<OwnedFd>);
    while !rest.is_empty() {
        let most = rest.get(..libc::PATH_MAX as usize - 1);
        let slash = most.and_then(|most| memchr::memrchr(b'/', most));
        let (part, after) = rest.split_at(slash.map_or(rest.len(), |slash| slash + 1));
        let how = OpenHow::new()
            .flags(FOLDER)
            .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        at = Some(openat2(
            at.as_ref().map_or(AT_FDCWD, AsFd::as_fd),
            part,
            how,
        )?);
        rest = after;
    }
    fstat(at.ok_or(Errno::ENOENT)?).map(identity)
}

fn name_in(folder: &OwnedFd, wanted: Identity) -> Result<OsString> {
    let entries = Dir::openat(folder, ".", OFlag::O_CLOEXEC, Mode::empty())?;
    let entry = entries.into_iter().flatten().find(|entry| {
        // On overlayfs a listing gives other inode numbers than `stat` does.
        fstatat(folder, entry.file_name(), AtFlags::AT_SYMLINK_NOFOLLOW).map(identity) == Ok(wanted)
    });
    Ok(OsStr::from_bytes(entry.ok_or(Errno::ENOENT)?.file_name().to_bytes()).into())
}
