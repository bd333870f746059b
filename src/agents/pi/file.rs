//! `pi-perm pi file`: the I/O of Pi's file tools. It runs inside the sandbox and has no rights of
//! its own, so the kernel judges whichever file a path leads to at the moment of use.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use serde::Deserialize;

/// Contents to be written come behind their length, as eight bytes, big-endian.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Print the file
    Read,
    /// Replace the file with stdin, making its parents
    Write,
    /// Print the file behind its length, then replace it with stdin unless that is empty
    Edit,
    /// Print the folder's entries as JSON pairs of a name and whether it is a folder
    List,
}

impl Operation {
    pub fn run(self, path: &Path) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        match self {
            Self::Read => io::copy(&mut File::open(path)?, &mut stdout).map(drop),
            Self::Write => store(path),
            Self::Edit => {
                let contents = fs::read(path)?;
                stdout.write_all(&(contents.len() as u64).to_be_bytes())?;
                stdout.write_all(&contents)?;
                stdout.flush()?;
                store(path)
            }
            Self::List => {
                let describe = |entry: fs::DirEntry| {
                    (
                        entry.file_name().to_string_lossy().into_owned(),
                        entry.path().is_dir(),
                    )
                };
                let entries = fs::read_dir(path)?.map(|entry| entry.map(describe));
                Ok(serde_json::to_writer(
                    stdout,
                    &entries.collect::<io::Result<Vec<_>>>()?,
                )?)
            }
        }
    }
}

/// Touches the file only once all of its new contents have arrived.
fn store(path: &Path) -> io::Result<()> {
    let mut received = Vec::new();
    if io::stdin().read_to_end(&mut received)? == 0 {
        return Ok(());
    }
    let whole = |(length, contents): &(&[u8; 8], &[u8])| {
        u64::from_be_bytes(**length) == contents.len() as u64
    };
    let (_, contents) = received
        .split_first_chunk()
        .filter(whole)
        .ok_or(ErrorKind::UnexpectedEof)?;
    if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
        fs::create_dir_all(parent)?;
    }
    fs::write(path, contents)
}
