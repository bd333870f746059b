//! Making paths what they were.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::draft::new_file;
use super::look::set_mode;
use super::plan::{Move, Plan};
use super::snapshot::Contents;
use super::span::{Earlier, Span};
use super::state::{FileState, State};
use crate::host::paths::resolve;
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
    contents: Option<Contents>,
}

/// Carries out a plan.
pub struct Restorer {
    id: u64,
    /// Whether all must be on disk at the end.
    is_durable: bool,
    /// Whether kept files may themselves be put back, since their snapshots are about to go.
    pub takes_files: bool,
    /// The folders that are known to be there, and reached through no symlink.
    real: HashSet<PathBuf>,
    /// The folders that had to be opened up, with their modes.
    opened: BTreeMap<PathBuf, u32>,
}

impl Restorer {
    pub fn new(id: u64, is_durable: bool) -> Self {
        Self {
            id,
            is_durable,
            takes_files: false,
            real: HashSet::new(),
            opened: BTreeMap::new(),
        }
    }

    /// Where a file is put together before it is renamed to `path`.
    pub fn draft(&self, path: &Path) -> PathBuf {
        path.with_file_name(format!(".pi-perm-undo-{}", self.id))
    }

    pub fn apply(&mut self, span: &Span, plan: &Plan) -> Result<(), Error> {
        let steps = &plan.steps;
        self.open_up(steps);
        for Move { from, to, .. } in &plan.moves {
            let moved = self.make_way(to).and_then(|()| fs::rename(from, to));
            moved.map_err(failed("move back", from))?;
        }
        for step in steps.iter().rev().filter(|step| step.must_clear()) {
            let removed = match step.now.is_folder() {
                true => fs::remove_dir(&step.path),
                false => fs::remove_file(&step.path),
            };
            removed.map_err(failed("remove", &step.path))?;
            self.opened.remove(&step.path);
        }
        self.real.clear();
        let returning = Vec::from_iter(steps.iter().filter(|it| !it.was.is_absent()));
        for batch in returning.chunks(FILES_AT_ONCE) {
            let mut written = Vec::new();
            for step in batch {
                let file = self.put_back(step).map_err(failed("restore", &step.path))?;
                written.extend(
                    file.filter(|_| self.is_durable)
                        .map(|file| (file, &step.path)),
                );
            }
            for (file, path) in written {
                file.sync_all().map_err(failed("restore", path))?;
            }
        }
        self.link_again(span);
        let folders = returning.iter().filter_map(|step| step.path.parent());
        for folder in BTreeSet::from_iter(folders.filter(|_| self.is_durable)) {
            match File::open(folder).and_then(|folder| folder.sync_all()) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                synced => synced.map_err(failed("restore", folder))?,
            }
        }
        // Children come first, since a folder's mode may shut its owner out.
        let of_steps = steps.iter().filter(|step| step.was.is_folder());
        let mut folders =
            BTreeMap::from_iter(self.opened.iter().map(|(path, mode)| (path, Err(*mode))));
        folders.extend(of_steps.map(|step| (&step.path, Ok(step))));
        for (path, how) in folders.into_iter().rev() {
            let restored = how.map_or_else(
                |mode| set_mode(path, mode),
                |step| step.restore_metadata(path),
            );
            restored.map_err(failed("restore", path))?;
        }
        Ok(())
    }

    /// Lets the owner into each folder that a step needs.
    fn open_up(&mut self, steps: &[Step]) {
        let (mut seen, mut shut) = (HashSet::new(), BTreeMap::new());
        for step in steps {
            for (height, folder) in step.path.ancestors().enumerate() {
                *shut.entry(folder).or_insert(0o100) |= if height < 2 { 0o700 } else { 0 };
                if height > 1 && !seen.insert(folder) {
                    break;
                }
            }
        }
        let mut real = HashSet::new();
        for (folder, rights) in shut {
            let is_reached = folder.parent().is_none_or(|above| real.contains(above));
            let Some(found) = is_reached
                .then(|| folder.symlink_metadata().ok())
                .flatten()
                .filter(|it| it.is_dir())
            else {
                continue;
            };
            real.insert(folder);
            let mode = found.mode() & 0o7777;
            if mode & rights != rights && set_mode(folder, mode | rights).is_ok() {
                self.opened.insert(folder.to_owned(), mode);
            }
        }
    }

    /// Sees to it that the folder above `path` is there.
    fn make_way(&mut self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        if !self.real.contains(folder) {
            if resolve(folder).real != folder {
                return Err(io::Error::other("a folder above it has become a symlink"));
            }
            fs::create_dir_all(folder)?;
            self.real.insert(folder.to_owned());
        }
        Ok(())
    }

    /// Gives the file that it wrote, if any.
    fn put_back(&mut self, step: &Step) -> io::Result<Option<File>> {
        let (path, draft) = (step.path.as_path(), self.draft(&step.path));
        self.make_way(path)?;
        match (&step.was, &step.now) {
            (State::Folder { .. }, now) if !now.is_folder() => {
                store::private_folder(path).map_err(|error| error.source)?;
            }
            (State::Symlink { target }, _) => {
                symlink(target.to_path(), &draft)?;
                fs::rename(&draft, path)?;
            }
            (State::File(was), State::File(now)) if step.keeps_contents => {
                if !was.attributes.agree(&now.attributes) {
                    let _ = set_mode(path, now.mode | 0o600);
                }
                step.restore_metadata(path)?;
            }
            // A new file would part it from its other names, which would keep the change.
            (State::File(was), State::File(now))
                if was.inode == now.inode && was.links != 1 && now.links > 1 =>
            {
                let _ = set_mode(path, now.mode | 0o600);
                return step
                    .fill(File::options().write(true).open(path)?, path)
                    .map(Some);
            }
            (State::File(_), _) => {
                let own = step
                    .contents
                    .as_ref()
                    .and_then(Contents::own_file)
                    .filter(|_| self.takes_files);
                let made = match own.is_some_and(|own| fs::hard_link(own, &draft).is_ok()) {
                    true => step.restore_metadata(&draft).map(|()| None),
                    false => step.fill(new_file(&draft)?, &draft).map(Some),
                };
                let placed = made.and_then(|file| fs::rename(&draft, path).map(|()| file));
                return placed.inspect_err(|_| drop(fs::remove_file(&draft)));
            }
            _ => {}
        }
        Ok(None)
    }

    /// Makes the names that were one file one file again, where they are as they were.
    fn link_again(&mut self, span: &Span) {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for (path, earlier) in &span.earliest {
            if let Some(was) = earlier.was.file().filter(|it| it.links > 1)
                && let Ok(now) = path.symlink_metadata()
                && (now.is_file(), now.len(), (now.mtime(), now.mtime_nsec()))
                    == (true, was.size, was.modified)
                && self.make_way(path).is_ok()
            {
                let names = groups
                    .entry((now.dev(), was.inode, was.size, was.modified))
                    .or_default();
                // The first is linked to, and the original may have names elsewhere too.
                names.insert(
                    if now.ino() == was.inode {
                        0
                    } else {
                        names.len()
                    },
                    (path, now.ino()),
                );
            }
        }
        for names in groups.values() {
            for (path, _) in names.iter().filter(|(_, inode)| *inode != names[0].1) {
                let draft = self.draft(path);
                let _ = fs::hard_link(names[0].0, &draft).and_then(|()| fs::rename(&draft, path));
            }
        }
    }
}

impl Step {
    pub fn new(path: PathBuf, earlier: Option<&Earlier>, now: State) -> Result<Self, Error> {
        let was = earlier.map_or(State::Absent, |it| it.was.clone());
        let contents = earlier.and_then(|it| it.contents.clone());
        let keeps_contents = match (&now, &was, &contents) {
            (State::File(_), State::File(_), None) if earlier.is_some_and(|it| !it.whole) => true,
            // It has become a name of another file.
            (State::File(now), State::File(was), Some(_))
                if now.links > 1 && (now.inode != was.inode || was.links == 1) =>
            {
                false
            }
            // A change can leave size and time as they were.
            (State::File(now), State::File(was), Some(kept))
                if was.hash.is_none() && now.size == was.size =>
            {
                kept.are_in(&path).map_err(failed("compare", &path))?
            }
            (State::File(now), State::File(was), _) => now.same_contents(was),
            _ => false,
        };
        Ok(Self {
            path,
            now,
            was,
            keeps_contents,
            contents,
        })
    }

    /// Whether more than its [stamp](State::stamp) has changed.
    pub fn differs(&self) -> bool {
        match (&self.was, &self.now) {
            (State::File(was), State::File(now)) => {
                !self.keeps_contents
                    || was.mode != now.mode
                    || !was.attributes.agree(&now.attributes)
            }
            (was, now) => !now.same(was),
        }
    }

    pub fn is_possible(&self) -> bool {
        self.was.file().is_none() || self.contents.is_some() || self.keeps_contents
    }

    /// Whether what is there must go first, since nothing can be renamed over it.
    pub fn must_clear(&self) -> bool {
        match (&self.now, &self.was) {
            (State::Absent, _) => false,
            (_, State::Absent) => true,
            (now, was) => now.is_folder() != was.is_folder(),
        }
    }

    fn fill(&self, mut file: File, at: &Path) -> io::Result<File> {
        let mut kept = self.contents.as_ref().ok_or(ErrorKind::NotFound)?.open()?;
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
            set_mode(at, mode)
        };
        set().or_else(|error| match error.kind() {
            // Someone else's file can be touched, but not given a time.
            ErrorKind::PermissionDenied if found.mode() & 0o7777 == mode => Ok(()),
            _ => Err(error),
        })
    }
}
