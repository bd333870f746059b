//! Numbering snapshots, and evicting old ones to make room.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use super::Notice;
use super::snapshot::{BEFORE, BYTES, Header};
use crate::store::{self, Error, Time, failed, unless_absent};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Snapshots leave this much of the disk free, or a tenth of a small one.
const RESERVE_BYTES: u64 = 256 << 20;

/// About what the folder and lists of a snapshot take beyond their contents.
pub(super) const OVERHEAD_BYTES: u64 = 12 << 10;

/// What the ledger counts for a snapshot from its start, so that most need not be charged at their end.
const PREPAID_BYTES: u64 = 16 << 10;

/// How much is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub age: Duration,
    pub total_bytes: u64,
    /// The largest file that is copied.
    pub file_bytes: u64,
    /// How many paths of one folder that is renamed outside the workspace.
    pub folder_paths: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            age: 7 * DAY,
            total_bytes: 2 << 30,
            file_bytes: 100 << 20,
            folder_paths: 20_000,
        }
    }
}

/// What spares a command looking through all snapshots. It is made afresh when they are looked through.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    last: u64,
    used: u64,
    counted: Option<Time>,
}

impl Ledger {
    /// Lets `change` at the ledger. `root` must be locked. A full disk only makes the ledger stale.
    fn with<T>(
        root: &Path,
        change: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        let (file, mut bytes) = (options.open(root.join(".ledger")).ok(), [0; 128]);
        let length = file
            .as_ref()
            .and_then(|mut file| file.read(&mut bytes).ok());
        let mut ledger = match serde_json::from_slice(&bytes[..length.unwrap_or(0)]) {
            Ok(ledger) => ledger,
            Err(_) => {
                let of_format_1 = store::read(&root.join(".last"))?;
                let noted = of_format_1.and_then(|bytes| serde_json::from_slice(&bytes).ok());
                Self {
                    last: noted.max(ids(root)?.pop()).unwrap_or(0),
                    ..Self::default()
                }
            }
        };
        let result = change(&mut ledger)?;
        let mut text = store::to_json(&ledger);
        text.resize(bytes.len(), b' ');
        let _ = file.map(|file| file.write_all_at(&text, 0));
        Ok(result)
    }
}

/// The snapshots' numbers, oldest first.
pub(super) fn ids(root: &Path) -> Result<Vec<u64>, Error> {
    let folders = store::entries(root)?;
    let number = |folder: &PathBuf| folder.file_name()?.to_str()?.parse().ok();
    let mut ids: Vec<u64> = folders.iter().filter_map(number).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// A snapshot's new folder.
pub(super) struct Place {
    pub id: u64,
    pub folder: PathBuf,
    pub claim: File,
    /// How many bytes fit with no eviction. `None` if it is time to look through the snapshots.
    pub free: Option<u64>,
}

/// Makes the folder of a snapshot, under a number that none has had, so that one a user has read
/// never comes to mean another.
pub(super) fn reserve(root: &Path, limits: Limits) -> Result<Place, Error> {
    let _held = store::lock(root)?;
    Ledger::with(root, |ledger| {
        let folder = loop {
            ledger.last += 1;
            let folder = root.join(ledger.last.to_string());
            match DirBuilder::new().mode(0o700).create(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => break made.map_err(failed("create", &folder)).map(|()| folder)?,
            }
        };
        let claim = File::open(&folder).and_then(|file| file.lock().map(|()| file));
        let is_recent = ledger.counted.is_some_and(|time| time.age() < DAY);
        let free = free(root, limits, ledger.used).try_into().ok();
        ledger.used += PREPAID_BYTES;
        Ok(Place {
            id: ledger.last,
            claim: claim.map_err(failed("lock", &folder))?,
            folder,
            free: free.filter(|_| is_recent),
        })
    })
}

/// Notes that a finished snapshot takes this much room.
pub(super) fn charge(root: &Path, bytes: u64) -> Result<(), Error> {
    if bytes <= PREPAID_BYTES {
        return Ok(());
    }
    let _held = store::lock(root)?;
    Ledger::with(root, |ledger| {
        ledger.used += bytes - PREPAID_BYTES;
        Ok(())
    })
}

/// How many more bytes may be kept, or how many too many are.
fn free(root: &Path, limits: Limits, used: u64) -> i128 {
    let on_disk = statvfs(root)
        .ok()
        .filter(|disk| disk.blocks() > 0)
        .map(|disk| {
            let bytes = |blocks| i128::from(blocks) * i128::from(disk.fragment_size());
            bytes(disk.blocks_available()) - (bytes(disk.blocks()) / 10).min(RESERVE_BYTES.into())
        });
    (i128::from(limits.total_bytes) - i128::from(used)).min(on_disk.unwrap_or(i128::MAX))
}

/// Takes the lock that a snapshot's writer, or whoever undoes it, holds. `None` if one does.
pub(super) fn claim(folder: &Path) -> Result<Option<File>, Error> {
    let file = File::open(folder).map_err(failed("open", folder))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(failed("lock", folder)(error)),
    }
}

/// Removes a snapshot, its list of paths first, so that a kill leaves nothing that looks usable.
/// The folder above it must be locked.
pub(super) fn discard(folder: &Path) -> Result<(), Error> {
    store::remove(&folder.join(BEFORE))?;
    let removed = unless_absent(fs::remove_dir_all(folder));
    removed.map(drop).map_err(failed("remove", folder))
}

/// Evicts the idle snapshots that are past their time, and then the large before the small until
/// `wanted` more bytes fit, if they can be made to. Gives how many bytes are then free.
pub(super) fn evict(
    root: &Path,
    limits: Limits,
    wanted: u64,
    notices: &mut Vec<Notice>,
) -> Result<u64, Error> {
    let _held = store::lock(root)?;
    let (mut idle, mut used) = (Vec::new(), 0);
    for id in ids(root)? {
        let folder = root.join(id.to_string());
        let (header, is_idle) = (Header::read(&folder), claim(&folder)?.is_some());
        // Format 1 made no promise of a time, so its snapshots go only to make room.
        match header.filter(|it| !is_idle || it.version == 1 || it.time.age() <= limits.age) {
            None if is_idle => discard(&folder)?,
            None => {}
            Some(header) => {
                let size = size(&folder, &header)?;
                used += size;
                idle.extend((is_idle && size > 0).then_some((id, header, size, folder)));
            }
        }
    }
    idle.sort_by_key(|(id, _, size, _)| (Reverse(size.ilog2()), *id));
    let mut room = free(root, limits, used);
    let most = room + i128::from(idle.iter().map(|it| it.2).sum::<u64>());
    let wanted = Some(i128::from(wanted))
        .filter(|it| *it <= most)
        .unwrap_or(0);
    // A little more goes at once, so that the next commands need not look through them all again.
    let slack = if room < wanted {
        (limits.total_bytes / 100).min(RESERVE_BYTES / 16)
    } else {
        0
    };
    for (id, header, size, folder) in idle {
        let is_inside = header.workspace.is_some();
        if room < wanted + i128::from(if is_inside { slack } else { 0 })
            && let Some(_claim) = claim(&folder)?
        {
            discard(&folder)?;
            (room, used) = (room + i128::from(size), used - size);
            let description = header.description;
            notices.extend((!is_inside).then_some(Notice::Evicted { id, description }));
        }
    }
    Ledger::with(root, |ledger| {
        (ledger.used, ledger.counted) = (used, Some(Time::now()));
        Ok(room.try_into().unwrap_or(0))
    })
}

/// Outside the workspace only contents count, since changes there are few.
fn size(folder: &Path, header: &Header) -> Result<u64, Error> {
    let length = |file: &PathBuf| file.symlink_metadata().map_or(0, |found| found.len());
    Ok(match header.workspace {
        Some(_) => OVERHEAD_BYTES + store::entries(folder)?.iter().map(length).sum::<u64>(),
        None => length(&folder.join(BYTES)),
    })
}
