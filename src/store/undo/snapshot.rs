//! A snapshot's files, and reading them back.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::look::Survey;
use super::state::{self, Name, State};
use crate::store::{self, Error, Time, failed};

/// Format 2 adds snapshots of the inside of a workspace, and the fields that they need.
pub(super) const VERSION: u32 = 2;
pub(super) const BEFORE: &str = "before.jsonl";
pub(super) const BYTES: &str = "bytes";
pub(super) const LEFT: &str = "left.json";

/// What a snapshot is of.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub time: Time,
    pub session: Option<String>,
    /// The command or tool call, redacted.
    pub description: String,
    /// Set when it holds what the undoing of that snapshot replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) workspace: Option<Name>,
}

impl Header {
    /// The header of the snapshot in `folder`, without reading the rest.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let file = File::open(folder.join(BEFORE)).ok()?;
        serde_json::from_str(&BufReader::new(file).lines().next()?.ok()?).ok()
    }

    /// The project folder of the workspace whose inside it is about. `None` if it is about the outside.
    pub fn workspace(&self) -> Option<PathBuf> {
        self.workspace.as_ref().map(Name::to_path)
    }
}

/// What was at one path. A later line about a path replaces an earlier one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Before {
    pub path: Name,
    pub was: State,
    /// Where a file's contents lie in [`BYTES`], and how long they are, if they were kept there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<(u64, u64)>,
    /// The name of the file that holds them otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<u64>,
    /// Whether more than its attributes may have changed. The snapshot then names all that was
    /// beneath it, so that anything else there is new.
    pub whole: bool,
    /// What tells a rebuildable folder that was moved from here, and is not kept, from all others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<u64>,
    /// When it was kept, in microseconds since 1970. Format 1 does not say.
    #[serde(default)]
    pub at: u64,
    /// Whether it turned out not to have changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dropped: bool,
}

impl Before {
    pub fn new(path: &Path, was: State, whole: bool) -> Self {
        Self {
            path: path.into(),
            was,
            bytes: None,
            file: None,
            whole,
            skipped: None,
            dropped: false,
            at: UNIX_EPOCH.elapsed().map_or(0, |it| it.as_micros() as u64),
        }
    }

    pub fn skipped(path: &Path, identity: u64) -> Self {
        Self {
            skipped: Some(identity),
            ..Self::new(path, State::Absent, false)
        }
    }

    /// `folder` is the snapshot's.
    pub fn contents(&self, folder: &Path) -> Option<Contents> {
        let own = self
            .file
            .map(|name| Contents::of(folder.join(name.to_string())));
        own.or(self.bytes.map(|part| Contents {
            file: folder.join(BYTES),
            part: Some(part),
        }))
    }
}

/// Where the contents of a file can be read.
#[derive(Debug, Clone)]
pub struct Contents {
    file: PathBuf,
    /// Start and length, unless they are all of the file.
    part: Option<(u64, u64)>,
}

impl Contents {
    pub fn of(file: PathBuf) -> Self {
        Self { file, part: None }
    }

    /// The file that holds these contents and nothing else, if there is one.
    pub fn own_file(&self) -> Option<&Path> {
        self.part.is_none().then_some(&self.file)
    }

    pub fn open(&self) -> io::Result<Take<File>> {
        let mut kept = state::open(&self.file)?;
        let size = kept.metadata()?.len();
        let (start, length) = self.part.unwrap_or((0, size));
        if size < start.saturating_add(length) {
            return Err(io::Error::other("the snapshot is damaged"));
        }
        kept.seek(SeekFrom::Start(start))?;
        Ok(kept.take(length))
    }

    /// Whether a file starts with these contents. One that cannot be read does not.
    pub(super) fn are_in(&self, path: &Path) -> io::Result<bool> {
        let Ok(mut file) = state::open(path) else {
            return Ok(false);
        };
        let mut kept = BufReader::with_capacity(64 << 10, self.open()?);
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
}

/// What one command changed.
#[derive(Debug)]
pub struct Snapshot {
    pub id: u64,
    pub header: Header,
    pub(super) folder: PathBuf,
    pub(super) before: BTreeMap<PathBuf, Before>,
    /// See [`Before::skipped`].
    pub(super) skipped: Vec<(PathBuf, u64)>,
}

impl Snapshot {
    /// `None` if there is none, or if its writer was killed before it kept anything.
    pub(super) fn load(root: &Path, id: u64) -> Result<Option<Self>, Error> {
        let folder = root.join(id.to_string());
        let file = folder.join(BEFORE);
        let Some(header) = Header::read(&folder).filter(|header| header.version <= VERSION) else {
            return Ok(None);
        };
        let bytes = store::read(&file)?.unwrap_or_default();
        let (mut entries, mut skipped) = (Vec::new(), Vec::new());
        // A line that was cut short is of a path that had not changed yet.
        let lines = bytes.split_inclusive(|byte| *byte == b'\n').skip(1);
        for line in lines.filter(|line| line.ends_with(b"\n")) {
            let entry = serde_json::from_slice::<Before>(line).map_err(io::Error::from);
            let entry = entry.map_err(failed("understand", &file))?;
            let path = entry.path.to_path();
            match entry.skipped {
                Some(identity) => skipped.push((path, identity)),
                None => entries.push((path, entry)),
            }
        }
        // Of two lines about one path, the last is taken.
        entries.reverse();
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        entries.dedup_by(|(one, _), (other, _)| one.as_os_str() == other.as_os_str());
        let mut before = BTreeMap::from_iter(entries);
        before.retain(|_, entry| !entry.dropped);
        Ok((!before.is_empty()).then_some(Self {
            id,
            header,
            folder,
            before,
            skipped,
        }))
    }

    /// The paths that the command was about to change, parents first.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.before.keys().map(PathBuf::as_path)
    }

    /// Whether the command was seen to its end.
    pub fn is_finished(&self) -> bool {
        self.folder
            .join(LEFT)
            .metadata()
            .is_ok_and(|it| it.len() > 0)
    }

    /// Whether a command or an undo is at work on it.
    pub fn is_busy(&self) -> bool {
        matches!(super::room::claim(&self.folder), Ok(None))
    }

    /// What was at a path that the command changed, and its contents if they were kept.
    pub fn earlier(&self, path: &Path) -> Option<(&State, Option<Contents>)> {
        let before = self.before.get(path)?;
        Some((&before.was, before.contents(&self.folder)))
    }
}

/// What the command of the snapshot in `folder` left, if it was seen to its end.
pub(super) fn read_left(folder: &Path) -> Result<Option<Survey>, Error> {
    let bytes = store::read(&folder.join(LEFT))?.unwrap_or_default();
    // A kill or a power cut can leave the file cut short, which is no worse than having none.
    let named = serde_json::from_slice::<Vec<(Name, State)>>(&bytes).ok();
    let by_path = |(name, state): (Name, State)| (name.to_path(), state);
    Ok(named.map(|named| named.into_iter().map(by_path).collect()))
}

pub(super) fn left_as_json(left: &Survey) -> Vec<u8> {
    let named = left
        .iter()
        .map(|(path, state)| (Name::from(path.as_path()), state));
    store::to_json(&Vec::from_iter(named))
}
