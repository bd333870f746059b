//! Keeping what is at a path before it changes.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::pulse::Pulse;
use super::snapshot::{BEFORE, BYTES, Before, Header, VERSION};
use super::state::{self, State, Tree};
use super::{Limits, Notice, room};
use crate::host::Host;
use crate::store::redact::headline;
use crate::store::{self, Error, Time, failed, lines};

/// What the user should be told about a path that is now safe to change.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kept {
    pub notices: Vec<Notice>,
}

/// Writes the snapshot of one command. Between the first change and [`finish`](Self::finish) it
/// runs a thread.
#[derive(Debug)]
pub struct Journal {
    host: Host,
    description: String,
    limits: Limits,
    undoes: Option<u64>,
    open: Option<Open>,
}

/// A snapshot that is being written.
#[derive(Debug)]
struct Open {
    id: u64,
    folder: PathBuf,
    lines: File,
    bytes: File,
    kept: HashMap<PathBuf, Before>,
    /// How many more bytes fit before something must be evicted.
    free: u64,
    _pulse: Pulse,
    _claim: File,
}

impl Journal {
    /// Touches no file: most commands change nothing outside the workspace.
    pub fn new(host: &Host, description: impl Into<String>) -> Self {
        Self {
            host: host.clone(),
            description: description.into(),
            limits: Limits::default(),
            undoes: None,
            open: None,
        }
    }

    #[cfg(feature = "internals")]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// A journal of what undoing a snapshot replaces. It evicts nothing, since what it would evict
    /// may be next to be undone. Nothing is sure to be on disk before [`sync`](Self::sync).
    pub(super) fn for_undo(host: &Host, id: u64) -> Self {
        Self {
            undoes: Some(id),
            ..Self::new(host, format!("pi-perm undo {id}"))
        }
    }

    /// The number of the snapshot being written, once something has been kept.
    pub fn id(&self) -> Option<u64> {
        self.open.as_ref().map(|open| open.id)
    }

    /// Keeps what is at a real path, and if that is a folder all beneath it. The first call for a
    /// path wins. What could be lost is on disk when this returns; after an error the path must not
    /// be changed.
    ///
    /// For a rename, call it on both ends.
    pub fn before_change(&mut self, real: &Path) -> Result<Kept, Error> {
        self.keep(real, true)
    }

    /// [`before_change`](Self::before_change) for chmod and its kin, which leave a folder's
    /// contents alone.
    pub fn before_attributes(&mut self, real: &Path) -> Result<Kept, Error> {
        self.keep(real, false)
    }

    /// Records what the command left, so that undo can tell later changes from it. Whatever a
    /// background job changes afterwards goes into a snapshot of its own, which the next call ends.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.open.as_ref().is_some_and(|open| open.kept.is_empty()) {
            return self.abandon();
        }
        match self.open.take() {
            Some(open) => super::record_left(&self.host, open.id),
            None => Ok(()),
        }
    }

    /// Waits until all that was kept is on disk.
    pub(super) fn sync(&self) -> Result<(), Error> {
        self.open.iter().try_for_each(|open| {
            let synced = open.bytes.sync_data().and_then(|()| open.lines.sync_data());
            synced.map_err(failed("write", &open.folder))
        })
    }

    /// Removes the snapshot, since the change will not be made after all.
    pub(super) fn abandon(&mut self) -> Result<(), Error> {
        let _held = store::lock(&super::folder(&self.host))?;
        self.open
            .take()
            .map_or(Ok(()), |open| room::discard(&open.folder))
    }

    fn keep(&mut self, real: &Path, with_contents: bool) -> Result<Kept, Error> {
        let mut kept = Kept::default();
        if self
            .open
            .as_ref()
            .is_some_and(|open| open.has(real, with_contents))
        {
            return Ok(kept);
        }
        let was = State::at(real)?;
        if matches!(was, State::Special) {
            return Ok(kept);
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => self.begin(&mut kept.notices)?,
        };
        let written = self.write(&mut open, real, was, with_contents, &mut kept.notices);
        self.open = Some(open);
        written.map(|()| kept)
    }

    fn begin(&self, notices: &mut Vec<Notice>) -> Result<Open, Error> {
        let root = super::folder(&self.host);
        let header = Header {
            version: VERSION,
            time: Time::now(),
            session: self.host.session().map(str::to_owned),
            description: headline(&self.host, &self.description),
            undoes: self.undoes,
        };
        let held = store::lock(&root)?;
        let id = room::next_id(&root)?;
        let folder = root.join(id.to_string());
        store::private_folder(&folder)?;
        let mut open = Open::create(id, &folder, &header).map_err(failed("write", &folder))?;
        held.sync_all().map_err(failed("write", &root))?;
        drop(held);
        open.free = match self.undoes {
            Some(_) => self.limits.total_bytes,
            None => room::evict(&root, self.limits, 0, notices)?,
        };
        Ok(open)
    }

    fn write(
        &self,
        open: &mut Open,
        real: &Path,
        was: State,
        with_contents: bool,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Error> {
        let mut entries = Vec::new();
        let mut whole = !was.is_folder();
        if was.is_folder() && with_contents {
            let mut tree = Tree::beneath(real, self.limits.folder_paths)?;
            if tree.paths.len() > self.limits.folder_paths {
                notices.push(Notice::TooBig(real.to_owned()));
            } else {
                whole = tree.closed.is_empty();
                notices.extend(tree.closed.into_iter().map(Notice::Unreadable));
                tree.paths.retain(|path| !open.has(path, false));
                for path in &tree.paths {
                    let was = State::at(path)?;
                    let whole = !was.is_folder();
                    entries.push(self.entry(open, path, was, whole, notices)?);
                }
            }
        }
        // A folder may have been kept before, without its contents.
        let was = open.kept.get(real).map_or(was, |first| first.was.clone());
        // It comes last, so that after a kill it is never taken for whole when it is not.
        entries.push(self.entry(open, real, was, whole, notices)?);
        // If a power cut takes the note of a new file, undo leaves that file, and nothing is lost.
        let is_new = |entry: &Before| matches!(entry.was, State::Absent);
        let durably = self.undoes.is_none() && !entries.iter().all(is_new);
        let committed = open.commit(entries, durably);
        committed.map_err(failed("write", &open.folder))
    }

    fn entry(
        &self,
        open: &mut Open,
        path: &Path,
        was: State,
        whole: bool,
        notices: &mut Vec<Notice>,
    ) -> Result<Before, Error> {
        let bytes = match &was {
            State::File(file) => self.copy(open, path, file.size, notices)?,
            _ => None,
        };
        let path = path.into();
        Ok(Before {
            path,
            was,
            bytes,
            whole,
        })
    }

    fn copy(
        &self,
        open: &mut Open,
        path: &Path,
        size: u64,
        notices: &mut Vec<Notice>,
    ) -> Result<Option<(u64, u64)>, Error> {
        let start = open
            .bytes
            .stream_position()
            .map_err(failed("write", &open.folder))?;
        let could_fit = size <= self.limits.file_bytes && start + size <= self.limits.total_bytes;
        if could_fit && size > open.free {
            open.free = room::evict(&super::folder(&self.host), self.limits, size, notices)?;
        }
        if !could_fit || size > open.free {
            notices.push(Notice::TooBig(path.to_owned()));
            return Ok(None);
        }
        let source = match state::open(path) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                notices.push(Notice::Unreadable(path.to_owned()));
                return Ok(None);
            }
            source => source.map_err(failed("read", path))?,
        };
        match io::copy(&mut source.take(size), &mut open.bytes) {
            Ok(length) => {
                open.free -= length;
                Ok(Some((start, length)))
            }
            Err(error) => {
                // Half a copy would only keep a full disk full.
                let _ = open.bytes.set_len(start);
                let _ = open.bytes.seek(io::SeekFrom::Start(start));
                Err(failed("keep a copy, for undo, of", path)(error))
            }
        }
    }
}

impl Open {
    fn create(id: u64, folder: &Path, header: &Header) -> io::Result<Self> {
        let claim = File::open(folder)?;
        claim.lock()?;
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(0o600);
        let bytes = options.open(folder.join(BYTES))?;
        let lines = options.append(true).open(folder.join(BEFORE))?;
        lines::append(&lines, 0, &store::to_json(header))?;
        claim.sync_all()?;
        Ok(Self {
            id,
            folder: folder.to_owned(),
            _pulse: Pulse::start(lines.try_clone()?)?,
            lines,
            bytes,
            kept: HashMap::new(),
            free: 0,
            _claim: claim,
        })
    }

    /// Whether the snapshot already tells what was at a path.
    fn has(&self, path: &Path, with_contents: bool) -> bool {
        let is_whole = |path| self.kept.get(path).is_some_and(|kept| kept.whole);
        path.ancestors().any(is_whole) || (!with_contents && self.kept.contains_key(path))
    }

    fn commit(&mut self, entries: Vec<Before>, durably: bool) -> io::Result<()> {
        if durably && entries.iter().any(|entry| entry.bytes.is_some()) {
            self.bytes.sync_data()?;
        }
        let text: Vec<u8> = entries.iter().flat_map(store::to_json).collect();
        lines::append(&self.lines, self.lines.metadata()?.len(), &text)?;
        if durably {
            self.lines.sync_data()?;
        }
        let by_path = |entry: Before| (entry.path.to_path(), entry);
        self.kept.extend(entries.into_iter().map(by_path));
        Ok(())
    }
}
