//! What a command removed.

use std::collections::HashSet;
use std::path::Path;

use super::snapshot::{Contents, Snapshot, read_left};
use super::state::{FileState, State};

/// A file that is gone or has other contents, and was kept.
pub struct Removed<'a> {
    pub path: &'a Path,
    pub size: u64,
    pub modified: (i64, i64),
    pub contents: Contents,
    /// The size and time of the file that is in its place, if one is.
    pub successor: Option<(u64, (i64, i64))>,
}

impl Snapshot {
    /// The files that its command removed or overwrote, rather than moved. None if it was killed.
    pub fn removed(&self) -> Vec<Removed<'_>> {
        let Ok(Some(left)) = read_left(&self.folder) else {
            return Vec::new();
        };
        let identity = |it: &FileState| (it.inode, it.size, it.modified);
        let staying = HashSet::<_>::from_iter(left.values().filter_map(State::file).map(identity));
        let removed = self.before.iter().filter_map(|(path, before)| {
            let (was, successor) = (before.was.file()?, left.get(path).and_then(State::file));
            let is_gone = !staying.contains(&identity(was))
                && successor.is_none_or(|it| !it.same_contents(was));
            Some(Removed {
                path,
                size: was.size,
                modified: was.modified,
                contents: before.contents(&self.folder).filter(|_| is_gone)?,
                successor: successor.map(|it| (it.size, it.modified)),
            })
        });
        removed.collect()
    }

    /// Whether its command stored anything in git.
    pub fn adds_objects(&self) -> bool {
        let is_object = |path: &Path| path.ancestors().take(3).any(|it| it.ends_with("objects"));
        (self.before.iter()).any(|(path, it)| it.was.is_absent() && is_object(path))
    }
}
