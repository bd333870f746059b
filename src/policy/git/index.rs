//! Reading which files git tracks. Any command can write the index, so what it lists proves nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix_index::Entry;
use gix_index::decode::Options;
use gix_index::entry::Flags;

use super::blobs::hash_kind;
use super::git_dir_of;

/// The most that one claim in the file may make the reader allocate.
const MOST_BYTES: usize = 1 << 30;

/// Calls `each` with every path in a work tree's index, relative to that tree.
pub fn for_each_tracked(work_tree: &Path, mut each: impl FnMut(&Path)) {
    let Some((own, common)) = git_dir_of(work_tree) else {
        return;
    };
    let options = Options {
        // A forked process must have one thread.
        thread_limit: Some(1),
        alloc_limit_bytes: Some(MOST_BYTES),
        ..Options::default()
    };
    let file = Some(own.join("index")).filter(|file| file.is_file());
    let read = |file| gix_index::File::at(file, hash_kind(&common), true, options).ok();
    if let Some(index) = file.and_then(read) {
        let is_added = |entry: &&Entry| !entry.flags.contains(Flags::INTENT_TO_ADD);
        for entry in index.entries().iter().filter(is_added) {
            each(Path::new(OsStr::from_bytes(entry.path(&index))));
        }
    }
}
