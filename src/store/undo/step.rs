//! Making paths what they were.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::Snapshot;
use super::state::{self, FileState, State};
use crate::host::paths::resolve_entry;
use crate::store::{self, Error, failed};

/// How many files are written before any is waited for. The disk then takes them together.
const FILES_AT_ONCE: usize = 128;

/// What is at a path, and what was.
pub struct Step {
    pub path: PathBuf,
    pub now: State,
    pub was: State,
    /// Whether it was a file, and still holds the same.
    pub keeps_contents: bool,
    bytes: Option<(u64, u64)>,
}

/// Carries out `steps`, which have parents first. All is on disk when this returns.
pub fn apply(snapshot: &Snapshot, steps: &[Step]) -> Result<(), Error> {
    for step in steps {
        if let State::Folder { mode, .. } = step.now {
            open_up(&step.path, mode, 0o700).map_err(failed("open up", &step.path))?;
        }
    }
    for step in steps.iter().rev().filter(|step| step.must_clear()) {
        let removed = match step.now.is_folder() {
            true => fs::remove_dir(&step.path),
            false => fs::remove_file(&step.path),
        };
        removed.map_err(failed("remove", &step.path))?;
    }
    let returning = Vec::from_iter(steps.iter().filter(|it| !matches!(it.was, State::Absent)));
    for batch in returning.chunks(FILES_AT_ONCE) {
        let mut written = Vec::new();
        for step in batch {
            let file = step.put_back(snapshot);
            written.push((file.map_err(failed("restore", &step.path))?, &step.path));
        }
        for (file, path) in written {
            let synced = file.iter().try_for_each(File::sync_all);
            synced.map_err(failed("restore", path))?;
        }
    }
    for folder in BTreeSet::from_iter(returning.iter().filter_map(|step| step.path.parent())) {
        match File::open(folder).and_then(|folder| folder.sync_all()) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            synced => synced.map_err(failed("restore", folder))?,
        }
    }
    for step in steps.iter().rev().filter(|step| step.was.is_folder()) {
        let restored = step.restore_metadata(&step.path);
        restored.map_err(failed("restore", &step.path))?;
    }
    Ok(())
}

impl Step {
    pub fn new(snapshot: &Snapshot, path: PathBuf, now: State) -> Result<Self, Error> {
        let before = snapshot.before.get(&path);
        let was = before.map_or(State::Absent, |before| before.was.clone());
        let bytes = before.and_then(|before| before.bytes);
        let keeps_contents = match (&now, &was, bytes) {
            // A change can leave size and time as they were.
            (State::File(now), State::File(was), Some(kept))
                if was.hash.is_none() && now.size == was.size =>
            {
                holds(&path, snapshot, kept).map_err(failed("compare", &path))?
            }
            (State::File(now), State::File(was), _) => now.same_contents(was),
            _ => false,
        };
        Ok(Self {
            path,
            now,
            was,
            keeps_contents,
            bytes,
        })
    }

    /// Whether more than its [stamp](State::stamp) has changed.
    pub fn differs(&self) -> bool {
        !self.now.same(&self.was) || (matches!(self.was, State::File(_)) && !self.keeps_contents)
    }

    pub fn is_possible(&self) -> bool {
        match self.was {
            State::File(_) => self.bytes.is_some() || self.keeps_contents,
            State::Special => false,
            _ => true,
        }
    }

    /// Whether what is there must go first, since nothing can be renamed over it.
    pub fn must_clear(&self) -> bool {
        match (&self.now, &self.was) {
            (State::Absent, _) => false,
            (_, State::Absent) => true,
            (now, was) => now.is_folder() != was.is_folder(),
        }
    }

    /// Gives the file that it wrote, if any.
    fn put_back(&self, snapshot: &Snapshot) -> io::Result<Option<File>> {
        let path = self.path.as_path();
        if resolve_entry(path) != path {
            return Err(io::Error::other("a folder above it has become a symlink"));
        }
        if matches!(self.now, State::Absent) {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
        }
        let draft = draft(snapshot, path);
        let mut options = OpenOptions::new();
        options.write(true);
        match (&self.was, &self.now) {
            (State::Folder { .. }, now) if !now.is_folder() => {
                store::private_folder(path).map_err(|error| error.source)?;
            }
            (State::Symlink { target }, _) => {
                symlink(target.to_path(), &draft)?;
                fs::rename(&draft, path)?;
            }
            (State::File(was), State::File(now)) if self.keeps_contents => {
                if !was.attributes.agree(&now.attributes) {
                    open_up(path, now.mode, 0o600)?;
                }
                self.restore_metadata(path)?;
            }
            // A new file would part it from its other names, which would keep the change.
            (State::File(was), State::File(now)) if is_shared(path, was) => {
                open_up(path, now.mode, 0o600)?;
                return self.fill(snapshot, options.open(path)?, path).map(Some);
            }
            (State::File(_), _) => {
                let file = options.create_new(true).mode(0o600).open(&draft)?;
                let filled = self.fill(snapshot, file, &draft);
                let placed = filled.and_then(|file| fs::rename(&draft, path).map(|()| Some(file)));
                return placed.inspect_err(|_| drop(fs::remove_file(&draft)));
            }
            _ => {}
        }
        Ok(None)
    }

    fn fill(&self, snapshot: &Snapshot, mut file: File, at: &Path) -> io::Result<File> {
        let mut kept = snapshot.contents(self.bytes.unwrap_or_default())?;
        let length = io::copy(&mut kept, &mut file)?;
        file.set_len(length)?;
        self.restore_metadata(at).map(|()| file)
    }

    /// Gives what is `at` the owner, attributes, mode and time that the path had.
    fn restore_metadata(&self, at: &Path) -> io::Result<()> {
        let (owner, attributes, mode) = match (&self.was, &self.now) {
            // Where the snapshot does not know them, replacing the file must not lose them.
            (State::File(was), State::File(now)) => {
                (was.owner, was.attributes.or(&now.attributes), was.mode)
            }
            (State::File(was), _) => (was.owner, &was.attributes, was.mode),
            (
                State::Folder {
                    owner,
                    attributes,
                    mode,
                },
                _,
            ) => (*owner, attributes, *mode),
            _ => return Ok(()),
        };
        let found = at.symlink_metadata()?;
        if (found.uid(), found.gid()) != owner {
            // Only root can give things away, and only root needs to.
            let _ = lchown(at, Some(owner.0), Some(owner.1));
        }
        attributes.put_on(at)?;
        let found = at.symlink_metadata()?;
        let set = || {
            if let State::File(FileState { modified, .. }) = self.was {
                let (time, link) = (
                    TimeSpec::new(modified.0, modified.1),
                    UtimensatFlags::NoFollowSymlink,
                );
                utimensat(AT_FDCWD, at, &TimeSpec::UTIME_OMIT, &time, link)?;
            }
            fs::set_permissions(at, Permissions::from_mode(mode))
        };
        set().or_else(|error| match error.kind() {
            // Someone else's file can be touched, but not given a time.
            ErrorKind::PermissionDenied if found.mode() & 0o7777 == mode => Ok(()),
            _ => Err(error),
        })
    }
}

/// Adds the `rights` that the owner lacks.
fn open_up(path: &Path, mode: u32, rights: u32) -> io::Result<()> {
    match mode & rights == rights {
        true => Ok(()),
        false => fs::set_permissions(path, Permissions::from_mode(mode | rights)),
    }
}

/// Whether a file starts with the `kept` contents. One that cannot be read does not.
fn holds(path: &Path, snapshot: &Snapshot, kept: (u64, u64)) -> io::Result<bool> {
    let Ok(mut file) = state::open(path) else {
        return Ok(false);
    };
    let mut kept = BufReader::new(snapshot.contents(kept)?);
    let mut found = Vec::new();
    while let expected @ [_, ..] = kept.fill_buf()? {
        found.clear();
        (file.by_ref().take(expected.len() as u64)).read_to_end(&mut found)?;
        if found != expected {
            return Ok(false);
        }
        kept.consume(found.len());
    }
    Ok(true)
}

/// Whether the file that was at `path` is still there, and has other hard links.
fn is_shared(path: &Path, was: &FileState) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|found| found.is_file() && found.ino() == was.inode && found.nlink() > 1)
}

/// Where a file is put together before it is renamed to `path`.
pub fn draft(snapshot: &Snapshot, path: &Path) -> PathBuf {
    path.with_file_name(format!(".pi-perm-undo-{}", snapshot.id))
}
