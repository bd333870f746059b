//! The file through which the guards of one workspace, and their threads, keep out of each other's way.
//!
//! Its bytes are locked to stand for paths. Each path maps to a range that holds the ranges of all
//! paths beneath it, so one `fcntl` locks a whole tree. Its contents are a bulletin, to which guards
//! append what the others must know. The kernel releases a dead guard's locks.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use unicode_normalization::UnicodeNormalization;

use super::sys::own_path;
use crate::host::paths::{below, names, within};
use crate::policy::access::Access;
use crate::store::{self, Error, failed};

/// How many bits of a range each of a path's first names picks. Deeper paths share their
/// ancestor's range, and so do names whose bits agree. Sharing only makes a call wait needlessly.
const BITS: [u32; 6] = [12, 11, 10, 10, 9, 9];

const IN_PROJECT: Range<i64> = 0..1 << 61;
const ELSEWHERE: Range<i64> = 1 << 61..1 << 62;
const ALL_PATHS: Range<i64> = IN_PROJECT.start..ELSEWHERE.end;

/// Each guard of a writing command has a shared lock on this byte for as long as it lives.
const PRESENCE: Range<i64> = ALL_PATHS.end + 1..ALL_PATHS.end + 2;

/// One opening of the file. Its locks conflict with those of every other opening.
#[derive(Debug)]
pub struct LockFile(File);

/// While this lives, no command in the workspace can change a file.
#[derive(Debug)]
pub struct Pause(#[expect(dead_code, reason = "closing it ends the pause")] LockFile);

impl Pause {
    pub fn begin(access: &Access) -> Result<Self, Error> {
        let file = LockFile::open(access)?;
        let locked = file.set(libc::F_RDLCK, ALL_PATHS).map_err(io::Error::from);
        locked.map_err(failed("lock", &path(access)))?;
        Ok(Self(file))
    }
}

impl LockFile {
    pub fn open(access: &Access) -> Result<Self, Error> {
        let path = path(access);
        Self::at(&path).or_else(|_| {
            store::private_folder(path.parent().unwrap_or(&path))?;
            Self::at(&path).map_err(failed("create", &path))
        })
    }

    /// Another opening of the same file.
    pub fn reopen(&self) -> io::Result<Self> {
        Self::at(&own_path(self))
    }

    fn at(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).append(true).create(true);
        options.open(path).map(Self)
    }

    /// Waits until no other opening holds any of `trees`, or a path above or beneath one, and holds them.
    pub fn hold<'a>(
        &self,
        project: &Path,
        trees: impl IntoIterator<Item = &'a Path>,
    ) -> nix::Result<()> {
        let mut ranges = Vec::from_iter(trees.into_iter().map(|tree| range(project, tree)));
        // Everyone locks in this order, so no two can wait for each other.
        ranges.sort_unstable_by_key(|range| (range.start, -range.end));
        (ranges.into_iter()).try_for_each(|range| self.set(libc::F_WRLCK, range))
    }

    pub fn release(&self) {
        let _ = self.set(libc::F_UNLCK, ALL_PATHS);
    }

    /// Shows that a command which can write is running, until this opening is closed.
    pub fn show_presence(&self) -> nix::Result<()> {
        self.set(libc::F_RDLCK, PRESENCE)
    }

    /// Whether a command that can write, or a job that one left, is running in the workspace.
    pub fn has_writer(access: &Access) -> bool {
        let mut lock = description(libc::F_WRLCK, PRESENCE);
        File::open(path(access)).is_ok_and(|file| {
            fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok()
                && lock.l_type != libc::F_UNLCK as i16
        })
    }

    /// Whether a [`Pause`] is in force, so that no change is under way.
    pub fn is_paused(&self) -> bool {
        let mut lock = description(libc::F_WRLCK, ALL_PATHS);
        fcntl(&self.0, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok()
            && lock.l_type == libc::F_RDLCK as i16
    }

    pub fn bulletin_length(access: &Access) -> u64 {
        path(access).metadata().map_or(0, |file| file.len())
    }

    /// Appends a record, which holds no NUL, to the bulletin.
    pub fn post(&self, record: &[u8]) -> io::Result<()> {
        // The first NUL ends whatever a full disk cut short.
        (&self.0).write_all(&[b"\0", record, b"\0"].concat())
    }

    /// The whole records from `offset` on, with NULs between them.
    pub fn posted_after(&self, offset: u64) -> io::Result<Vec<u8>> {
        let (mut bytes, mut block) = (Vec::new(), [0; 512]);
        while let length @ 1.. = self.0.read_at(&mut block, offset + bytes.len() as u64)? {
            bytes.extend(&block[..length]);
        }
        bytes.truncate(memchr::memrchr(0, &bytes).map_or(0, |last| last + 1));
        Ok(bytes)
    }

    fn set(&self, kind: i32, range: Range<i64>) -> nix::Result<()> {
        let lock = description(kind, range);
        loop {
            match fcntl(&self.0, FcntlArg::F_OFD_SETLKW(&lock)) {
                Err(Errno::EINTR) => {}
                result => return result.map(drop),
            }
        }
    }
}

impl AsFd for LockFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn path(access: &Access) -> PathBuf {
    let folder = access.host.state_dir().join("locks");
    folder.join(access.places.workspace.id())
}

fn description(kind: i32, range: Range<i64>) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: range.start,
        l_len: range.end - range.start,
        l_pid: 0,
    }
}

fn range(project: &Path, real: &Path) -> Range<i64> {
    let (mut range, rest) = match below(real, project) {
        Some(rest) => (IN_PROJECT, rest),
        None if within(project, real) => return ALL_PATHS,
        None => (ELSEWHERE, real),
    };
    for (name, bits) in names(rest).zip(BITS) {
        let length = (range.end - range.start) >> bits;
        let start = range.start + (hash(name) >> (64 - bits)).cast_signed() * length;
        range = start..start + length;
    }
    range
}

/// Names that some file system takes for the same have the same hash.
fn hash(name: &OsStr) -> u64 {
    let folded = match name.is_ascii() {
        true => name.as_encoded_bytes().to_ascii_uppercase(),
        false => {
            let text = name.to_string_lossy().to_lowercase();
            String::from_iter(text.nfkd().flat_map(char::to_uppercase)).into_bytes()
        }
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&folded);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_paths_conflict_when_one_lies_in_the_other() {
        for (one, other, conflict) in [
            ("/w/p/a", "/w/p/a", true),
            ("/w/p/a", "/w/p/a/b/c/d/e/f/g/h", true),
            ("/w/p", "/w/p/a", true),
            ("/w", "/w/p/a", true),
            ("/w", "/w/q/a", true),
            ("/w/p/Straße", "/w/p/STRASSE/x", true),
            ("/w/p/e\u{301}", "/w/p/É", true),
            ("/w/p/a", "/w/p/b", false),
            ("/w/p/a/x", "/w/p/b/x", false),
            ("/w/p/a", "/a", false),
            ("/w/p", "/tmp/a", false),
        ] {
            let [a, b] = [one, other].map(|path| range("/w/p".as_ref(), path.as_ref()));
            assert_eq!(
                a.start < b.end && b.start < a.end,
                conflict,
                "{one} {other}"
            );
        }
    }
}
