//! The state folder: what pi-perm keeps from one run to the next. No sandbox can reach it.

#![forbid(unsafe_code)]

pub mod audit;
mod lines;
pub mod redact;
pub mod tidy;
mod time;
pub mod undo;

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

pub use time::Time;

use crate::text::printable_path;

/// A file of pi-perm's that could not be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {source}", printable_path(path))]
pub struct Error {
    pub action: &'static str,
    pub path: PathBuf,
    pub source: io::Error,
}

/// For `map_err`: says what was being done to which path.
pub fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error {
        action,
        path: path.to_owned(),
        source,
    }
}

/// Makes sure that a folder exists. It and any missing parents are made for the user alone.
pub fn private_folder(path: &Path) -> Result<(), Error> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.map_err(failed("create", path))
}

/// Writes a file, for the user alone, so that a reader sees all of it or none.
pub fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(Path::new("."));
    private_folder(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file_mut().write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(failed("write", path))
}

/// A file's contents, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    unless_absent(fs::read(path)).map_err(failed("read", path))
}

/// How long ago a file was last written.
pub fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<(), Error> {
    let removed = unless_absent(fs::remove_file(path));
    removed.map(drop).map_err(failed("remove", path))
}

/// The entries of a folder, sorted, less the hidden ones that [`replace`] is still writing. A
/// missing folder has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let list = || {
        let mut found = Vec::new();
        for entry in unless_absent(fs::read_dir(folder))?.into_iter().flatten() {
            let entry = entry?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                found.push(entry.path());
            }
        }
        found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        Ok(found)
    };
    list().map_err(failed("list", folder))
}

/// Waits until no other process holds `folder`, and holds it until the result is dropped.
pub fn lock(folder: &Path) -> Result<File, Error> {
    private_folder(folder)?;
    let held = File::open(folder).and_then(|file| file.lock().map(|()| file));
    held.map_err(failed("lock", folder))
}

/// Turns "no such file" into `None`.
pub fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// A file name that stands for `parts`, whatever is in them.
pub fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}

/// A name that nobody can guess.
pub fn random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// A record in a compact form with a checksum, so that damage cannot pass for other contents.
pub fn pack(record: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(record).expect("records hold only text and numbers");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The record that [`pack`] was given, or `None` if the bytes are damaged.
pub fn unpack<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (record, sum) = bytes.split_last_chunk()?;
    let is_whole = crc32fast::hash(record) == u32::from_le_bytes(*sum);
    is_whole.then(|| postcard::from_bytes(record).ok())?
}

/// A record as one line of JSON.
pub fn to_json(record: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).expect("records hold only text and numbers");
    line.push(b'\n');
    line
}
