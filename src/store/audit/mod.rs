//! The audit log: one JSON line for each decision.

mod search;

use std::fmt;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use search::Query;

use super::redact::excerpt;
use super::{Error, Time, failed, lines, private_folder, unless_absent};
use crate::decision::Decision;
use crate::host::Host;

const VERSION: u32 = 1;

/// The size at which the log is set aside and a new one begun.
const ROTATE_AT: u64 = 8 << 20;

/// How many logs that were set aside are kept.
const OLD_LOGS: u32 = 3;

/// How many characters of a command, a path or a reason are logged.
const MOST_CHARACTERS: usize = 2000;

/// How many needs or refusals one line holds.
pub const MOST_ITEMS: usize = 100;

/// Who had the last word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decider {
    /// The mode or a rule
    Rule,
    /// A grant made earlier
    Grant,
    /// The judge
    Judge,
    /// The user, when asked
    User,
    /// The sandbox's guard, while the command ran
    Guard,
}

impl fmt::Display for Decider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Something that was needed, granted or refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub kind: String,
    pub resource: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The allow rules that would settle it for good.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
}

/// One decision.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub session: Option<String>,
    pub mode: String,
    pub cwd: String,
    pub tool: String,
    pub command: String,
    pub class: String,
    pub verdict: Decision,
    pub by: Decider,
    pub reason: String,
    /// What the mode and the rules did not simply allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<Item>,
    /// What grants and approvals opened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub granted: Vec<Item>,
    /// What the guard refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Item>,
}

/// A line of the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub version: u32,
    pub time: Time,
    #[serde(flatten)]
    pub entry: Entry,
}

/// The log, open for appending. It still works once the process has been confined.
#[derive(Debug)]
pub struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    /// Opens the log and adds a line, first setting the log aside if it is full.
    pub fn record(host: &Host, entry: Entry) -> Result<Self, Error> {
        let (path, line) = (file_name(host, 0), entry.into_line(host));
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600);
        let open = || options.open(&path).map_err(failed("open", &path));
        loop {
            let file =
                open().or_else(|_| private_folder(&host.state_dir()).and_then(|()| open()))?;
            let written = locked(&file, |found| match found.len() < ROTATE_AT {
                true => lines::append(&file, found.len(), &line).map(|()| true),
                false => rotate(host, found).map(|()| false),
            });
            if written.map_err(failed("write", &path))? {
                return Ok(Self { path, file });
            }
        }
    }

    /// Adds a further line.
    pub fn append(&self, host: &Host, entry: Entry) -> Result<(), Error> {
        let line = entry.into_line(host);
        let append = |found: &Metadata| lines::append(&self.file, found.len(), &line);
        locked(&self.file, append).map_err(failed("write", &self.path))
    }
}

impl AsFd for Log {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn locked<T>(file: &File, work: impl FnOnce(&Metadata) -> io::Result<T>) -> io::Result<T> {
    file.lock()?;
    let done = file.metadata().and_then(|found| work(&found));
    file.unlock().and(done)
}

impl Entry {
    /// As it is stored, with its secrets redacted.
    fn into_line(mut self, host: &Host) -> Vec<u8> {
        let clean = |text: &mut String| *text = excerpt(host, text, MOST_CHARACTERS);
        clean(&mut self.command);
        clean(&mut self.reason);
        for items in [&mut self.needs, &mut self.granted, &mut self.refused] {
            items.truncate(MOST_ITEMS);
            for item in items {
                clean(&mut item.resource);
                clean(&mut item.reason);
                item.rules.iter_mut().for_each(clean);
            }
        }
        super::to_json(&Line {
            version: VERSION,
            time: Time::now(),
            entry: self,
        })
    }
}

/// Sets aside the log, which is locked.
fn rotate(host: &Host, full: &Metadata) -> io::Result<()> {
    let current = unless_absent(file_name(host, 0).metadata())?;
    // Another process may have done it while this one waited.
    if current.is_some_and(|current| current.ino() == full.ino()) {
        for age in (0..OLD_LOGS).rev() {
            unless_absent(fs::rename(file_name(host, age), file_name(host, age + 1)))?;
        }
    }
    Ok(())
}

fn file_name(host: &Host, age: u32) -> PathBuf {
    host.state_dir().join(match age {
        0 => "audit.jsonl".into(),
        _ => format!("audit.{age}.jsonl"),
    })
}
