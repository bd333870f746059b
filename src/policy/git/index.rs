//! Reading which files git tracks. Any command can write the index, so what it lists proves nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix_index::Entry;
use gix_index::decode::Options;
use gix_index::entry::Flags;

use super::blobs::hash_kind;
use super::git_dir_of;
use crate::host::paths::names;
use crate::store::digest;

/// The most that one claim in the file may make the reader allocate.
const MOST_BYTES: usize = 1 << 30;

/// A file's size, and its modification time in seconds and nanoseconds.
pub type Stamp = (u64, (i64, i64));

/// Calls `each` with every path in a work tree's index, relative to that tree.
pub fn for_each_tracked(work_tree: &Path, mut each: impl FnMut(&Path)) {
    for_each_entry(work_tree, |path, _| each(path));
}

/// As [`for_each_tracked`], with the size and modification time that each file had when git stored it.
pub fn for_each_entry(work_tree: &Path, mut each: impl FnMut(&Path, Stamp)) {
    let index = git_dir_of(work_tree).and_then(|(own, common)| read(&own.join("index"), &common));
    if let Some(index) = index {
        let is_added = |entry: &&Entry| !entry.flags.contains(Flags::INTENT_TO_ADD);
        for entry in index.entries().iter().filter(is_added) {
            let (size, time) = (entry.stat.size, entry.stat.mtime);
            let stamp = (size.into(), (time.secs.into(), time.nsecs.into()));
            each(Path::new(OsStr::from_bytes(entry.path(&index))), stamp);
        }
    }
}

/// A digest of what is staged, if `file` is an index. Any `git status` may rewrite the rest of it.
pub fn staged_digest(file: &Path) -> Option<String> {
    let git_dir = file
        .parent()
        .filter(|_| file.ends_with("index") && names(file).any(|name| name == ".git"))?;
    let index = read(file, git_dir)?;
    let mut staged = Vec::new();
    for entry in index.entries() {
        staged.extend(
            [entry.mode.bits(), entry.flags.bits()]
                .map(u32::to_le_bytes)
                .as_flattened(),
        );
        staged.extend(
            [entry.id.as_bytes(), entry.path(&index), b"\0"]
                .into_iter()
                .flatten(),
        );
    }
    Some(digest(&[&staged]))
}

fn read(file: &Path, store: &Path) -> Option<gix_index::File> {
    let options = Options {
        // A forked process must have one thread.
        thread_limit: Some(1),
        alloc_limit_bytes: Some(MOST_BYTES),
        ..Options::default()
    };
    let read = || gix_index::File::at(file, hash_kind(store), true, options).ok();
    file.is_file().then(read)?
}
