//! Undo: what was at a path before a command changed it.
//!
//! A [`Journal`] writes one snapshot, a [`Span`] joins several, and [`undo`] puts a span back. A
//! snapshot is about the inside of one workspace, or about what lies outside. It is a numbered folder:
//!
//! ```text
//! undo/N/before.jsonl   a header, then a line for each path, written before the path changes
//! undo/N/bytes          the contents of small files, one after another
//! undo/N/0, 1, ...      a large file: a copy, or the file itself if it was removed
//! undo/N/left.json      what the command left, by which later changes are told; empty after a kill
//! undo/N/undoing        marks an undo that has begun, so that it can be taken up after a kill
//! undo/.ledger          the last number, and about how much room the snapshots take
//! ```

mod attributes;
mod draft;
mod finish;
mod journal;
mod look;
mod plan;
mod pulse;
mod removed;
mod restore;
mod room;
mod snapshot;
mod span;
mod state;
mod step;

use std::path::{Path, PathBuf};

pub use finish::{Finished, update_left};
pub use journal::{Change, Journal};
pub use removed::Removed;
pub use restore::{Later, Obstacle, Undone, undo};
pub use room::Limits;
pub use snapshot::{Contents, Header, Snapshot};
pub use span::{Difference, Span};
pub use state::{Name, State};

use super::Error;
use crate::host::Host;
use crate::text::{printable, printable_path};

/// What undo has to ask about a workspace. The defaults are for the outside, and are always safe.
pub trait Terrain: Send + Sync {
    /// Whether a folder holds only dependencies or build output, and so is not kept.
    fn is_rebuildable(&self, _folder: &Path) -> bool {
        false
    }

    /// A digest of what matters in a file that is often rewritten with no change to that.
    fn fingerprint(&self, _file: &Path) -> Option<String> {
        None
    }

    /// Whether some process may have a file open, or with `for_writing` open for writing.
    fn is_open(&self, _file: &Path, _for_writing: bool) -> bool {
        true
    }
}

/// The [`Terrain`] of what lies outside the workspace.
pub struct Outside;

impl Terrain for Outside {}

/// Something that the user should be told, though nothing failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Notice {
    #[error("{} is too big to keep, so undo cannot bring it back", printable_path(.0))]
    TooBig(PathBuf),
    #[error("there is no room to keep {}, so undo cannot bring it back", printable_path(.0))]
    NoRoom(PathBuf),
    #[error("{} cannot be read, so undo cannot bring it back", printable_path(.0))]
    Unreadable(PathBuf),
    #[error(
        "undo snapshot {id} ({}) was evicted to make room",
        printable(description)
    )]
    Evicted { id: u64, description: String },
}

/// The only place that a [`Journal`] writes. A process that confines itself to it must first
/// create it, with [`private_folder`](super::private_folder).
pub fn folder(host: &Host) -> PathBuf {
    host.state_dir().join("undo")
}

/// The number and header of each snapshot, newest first. Each is read only when its turn comes.
pub fn headers(host: &Host) -> Result<impl Iterator<Item = (u64, Header)> + use<>, Error> {
    let root = folder(host);
    let ids = room::ids(&root)?.into_iter().rev();
    Ok(ids.filter_map(move |id| Some((id, Header::read(&root.join(id.to_string()))?))))
}

/// The snapshots that are `wanted`, newest first. Each is read only when its turn comes.
pub fn list(
    host: &Host,
    wanted: impl Fn(u64, &Header) -> bool,
) -> Result<impl Iterator<Item = Result<Snapshot, Error>>, Error> {
    let found = headers(host)?.filter(move |(id, header)| wanted(*id, header));
    Ok(found.filter_map(|(id, _)| find(host, id).transpose()))
}

pub fn find(host: &Host, id: u64) -> Result<Option<Snapshot>, Error> {
    Snapshot::load(&folder(host), id)
}
