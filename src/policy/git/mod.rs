//! What pi-perm knows of git's files. It reads them itself, since running git outside the sandbox
//! would obey a repository that a command may have prepared.

mod blobs;
pub mod config;
mod entries;
mod ignores;
mod index;
mod inert;
mod layout;
mod obeyed;
mod programs;
mod pushes;

pub use blobs::{Objects, has_blob};
pub use entries::{COMMON_DIR, CONFIGS, is_sample, obeyed_entries};
pub use ignores::Rebuildable;
pub use index::{Stamp, for_each_entry, for_each_tracked, staged_digest};
pub use inert::{Repository, Unsafe, check_pointer, pointer_target};
pub use layout::{MARKS, Role, completes_git_dir, git_dir_of, is_repository, role, store_outside};
pub use obeyed::{UserConfig, obeyed_paths};
pub use pushes::{check_forcing, check_pushes, check_worktree_pushes, has_remotes, pushes_rely_on};

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The largest config or pointer file that is read.
pub const MOST_BYTES: u64 = 4 << 20;

/// The contents of one of git's small files. A FIFO or a device in its place is an error.
pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let mut options = OpenOptions::new();
    let file = options
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut contents = Vec::with_capacity(metadata.len() as usize + 1);
    file.take(MOST_BYTES).read_to_end(&mut contents)?;
    Ok(contents)
}
