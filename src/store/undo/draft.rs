//! A snapshot that is being written.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::pulse::Pulse;
use super::room::Place;
use super::snapshot::{BEFORE, BYTES, Before, Header, LEFT};
use super::state;
use crate::host::paths::folders_above;
use crate::store;

const SMALL: u64 = 64 << 10;

pub struct Draft {
    pub id: u64,
    pub folder: PathBuf,
    pub kept: HashMap<OsString, Before>,
    /// How many bytes it holds.
    pub size: u64,
    /// How many more fit before something must be evicted.
    pub free: u64,
    /// The fewest bytes that eviction has failed to make room for.
    pub too_many: u64,
    /// The file that was last linked here. The call that was to remove its other name may have failed.
    pub last_linked: Option<PathBuf>,
    /// The lengths of the paths in `kept`, which spare hashing each folder above a deep path.
    lengths: BTreeSet<usize>,
    lines: File,
    lines_length: u64,
    /// [`BYTES`] and [`LEFT`].
    others: Option<(File, File)>,
    bytes_length: u64,
    files: u64,
    pulse: Option<Pulse>,
    _claim: File,
}

impl Draft {
    pub fn create(place: Place, header: &Header) -> io::Result<Self> {
        let mut draft = Self {
            id: place.id,
            lines: new_file(&place.folder.join(BEFORE))?,
            folder: place.folder,
            kept: HashMap::new(),
            size: 0,
            free: place.free.unwrap_or(0),
            too_many: u64::MAX,
            last_linked: None,
            lengths: BTreeSet::new(),
            lines_length: 0,
            others: None,
            bytes_length: 0,
            files: 0,
            pulse: None,
            _claim: place.claim,
        };
        draft.append(&store::to_json(header)).map(|()| draft)
    }

    pub fn start_pulse(&mut self) -> io::Result<()> {
        if self.pulse.is_none() {
            self.pulse = Some(Pulse::start(self.lines.try_clone()?)?);
        }
        Ok(())
    }

    /// Whether the snapshot already tells what was at a path.
    pub fn has(&self, path: &Path, with_contents: bool) -> bool {
        self.kept
            .get(path.as_os_str())
            .is_some_and(|kept| kept.whole || !with_contents)
            || self.has_above(path)
    }

    /// Whether it tells all that was in some folder above a path.
    pub fn has_above(&self, path: &Path) -> bool {
        folders_above(path)
            .filter(|folder| self.lengths.contains(&folder.len()))
            .any(|folder| self.kept.get(folder).is_some_and(|kept| kept.whole))
    }

    /// Copies a file to the end of [`BYTES`], and gives where it lies.
    pub fn append_copy(&mut self, source: File, size: u64) -> io::Result<(u64, u64)> {
        self.make_files()?;
        let (Some((bytes, _)), start) = (&mut self.others, self.bytes_length) else {
            return Err(io::ErrorKind::NotFound.into());
        };
        let mut source = source.take(size);
        // For a small file, asking the kernel to copy it takes longer than doing so.
        let copied = if size <= SMALL {
            let mut contents = Vec::with_capacity(size as usize);
            source
                .read_to_end(&mut contents)
                .and_then(|length| bytes.write_all(&contents).map(|()| length as u64))
        } else {
            io::copy(&mut source, bytes)
        };
        let length = copied.inspect_err(|_| cut_back(bytes, start))?;
        self.bytes_length += length;
        Ok((start, length))
    }

    pub fn make_files(&mut self) -> io::Result<()> {
        if self.others.is_none() {
            let make = |name| {
                File::options()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .mode(0o600)
                    .open(self.folder.join(name))
            };
            self.others = Some((make(BYTES)?, make(LEFT)?));
        }
        Ok(())
    }

    pub fn write_left(&mut self, text: &[u8]) -> io::Result<()> {
        self.make_files()?;
        self.others
            .iter_mut()
            .try_for_each(|(_, left)| left.write_all(text))
    }

    /// Copies a file to one of its own, which shares its blocks where the file system can.
    pub fn copy(&mut self, source: File) -> io::Result<u64> {
        self.add_file(|name| copy_to(source, name))
    }

    /// Gives a file that is about to be removed a name here.
    pub fn link(&mut self, path: &Path) -> io::Result<u64> {
        self.add_file(|name| fs::hard_link(path, name))
    }

    /// Replaces the file that was last linked with a copy, if it can still be reached and so changed.
    pub fn detach_last(&mut self) -> io::Result<()> {
        let is_shared = |file: &PathBuf| file.metadata().is_ok_and(|found| found.nlink() > 1);
        let Some(file) = self.last_linked.take().filter(is_shared) else {
            return Ok(());
        };
        let copy = file.with_extension("new");
        copy_to(state::open(&file)?, &copy)?;
        fs::rename(copy, file)
    }

    pub fn commit(&mut self, entries: Vec<Before>, durably: bool) -> io::Result<()> {
        if durably {
            self.others
                .iter()
                .try_for_each(|(bytes, _)| bytes.sync_data())?;
        }
        self.append(&Vec::from_iter(entries.iter().flat_map(store::to_json)))?;
        if durably {
            self.lines.sync_data()?;
        }
        for entry in entries.into_iter().filter(|entry| entry.skipped.is_none()) {
            let path = entry.path.to_path().into_os_string();
            self.lengths.insert(path.len());
            self.kept.insert(path, entry);
        }
        Ok(())
    }

    /// Waits until all that was kept is on disk, with the folders that lead to it.
    pub fn sync(&self) -> io::Result<()> {
        self.others
            .iter()
            .map(|(bytes, _)| bytes)
            .chain([&self.lines])
            .try_for_each(File::sync_data)?;
        self.folder
            .ancestors()
            .take(2)
            .try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let written = self.lines.write_all(lines);
        written.inspect_err(|_| cut_back(&mut self.lines, self.lines_length))?;
        self.lines_length += lines.len() as u64;
        Ok(())
    }

    /// How many bytes its lists take.
    pub fn lines_length(&self) -> u64 {
        self.lines_length
    }

    fn add_file(&mut self, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<u64> {
        make(&self.folder.join(self.files.to_string()))?;
        self.files += 1;
        Ok(self.files - 1)
    }
}

pub fn new_file(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path)
}

/// Half a copy would only keep a full disk full.
fn copy_to(mut source: File, path: &Path) -> io::Result<()> {
    let copied = io::copy(&mut source, &mut new_file(path)?);
    copied
        .map(drop)
        .inspect_err(|_| drop(fs::remove_file(path)))
}

fn cut_back(file: &mut File, length: u64) {
    let _ = file.set_len(length);
    let _ = file.seek(SeekFrom::Start(length));
}
