//! Keeping what a command is about to change outside the workspace, for `pi-perm undo`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::Result;
use nix::errno::Errno;
use parking_lot::Mutex;

use super::Guard;
use crate::host::paths::within;
use crate::policy::access::Op;
use crate::sandbox::linux::Sandbox;
use crate::store::undo::{self, Journal, Kept};
use crate::store::{self, Error};

/// `None` for a command that can change nothing out there, as most cannot.
pub struct Undo(Option<Keeper>);

struct Keeper {
    journal: Mutex<Journal>,
    folder: PathBuf,
    caches: Vec<PathBuf>,
}

impl Undo {
    pub fn new(sandbox: &Sandbox) -> std::result::Result<Self, Error> {
        let (plan, access) = (&sandbox.plan, &sandbox.plan.access);
        let mut writable = sandbox
            .layout
            .roots
            .iter()
            .filter(|root| root.op == Op::Write);
        if writable.all(|root| access.places.region(&root.path).allows(Op::Write)) {
            return Ok(Self(None));
        }
        let folder = undo::folder(&access.host);
        store::private_folder(&folder)?;
        let caches = access
            .host
            .system
            .lists()
            .caches
            .iter()
            .filter_map(|place| access.host.locate(place));
        Ok(Self(Some(Keeper {
            journal: Mutex::new(Journal::new(&access.host, plan.description.as_str())),
            folder: access.host.resolve(&folder).real,
            caches: caches.map(|cache| cache.real).collect(),
        })))
    }

    /// Where the guard must be able to write.
    pub fn folder(&self) -> Option<&Path> {
        self.0.as_ref().map(|keeper| keeper.folder.as_path())
    }
}

impl Guard {
    /// Call before `path` is written, made, moved or removed. If it cannot be kept, it may not be.
    pub(super) fn remember(&self, path: &Path) -> Result<()> {
        self.keep(path, Journal::before_change)
    }

    pub(super) fn remember_attributes(&self, path: &Path) -> Result<()> {
        self.keep(path, Journal::before_attributes)
    }

    pub(super) fn finish_snapshot(&self) {
        // A call that has stalled may be using the journal. The guard tries again before it ends.
        let journal =
            (self.undo.0.as_ref()).and_then(|it| it.journal.try_lock_for(Duration::from_secs(1)));
        if let Some(Err(error)) = journal.map(|mut journal| journal.finish()) {
            self.log.notice(error.to_string());
        }
    }

    fn keep(
        &self,
        path: &Path,
        keep: fn(&mut Journal, &Path) -> std::result::Result<Kept, Error>,
    ) -> Result<()> {
        let outside = |keeper: &&Keeper| {
            path.is_absolute()
                && !self
                    .sandbox
                    .plan
                    .access
                    .places
                    .region(path)
                    .allows(Op::Write)
                && !keeper.caches.iter().any(|cache| within(path, cache))
        };
        let Some(keeper) = self.undo.0.as_ref().filter(outside) else {
            return Ok(());
        };
        match keep(&mut keeper.journal.lock(), path) {
            Ok(kept) => {
                kept.notices
                    .iter()
                    .for_each(|notice| self.log.notice(notice.to_string()));
                Ok(())
            }
            Err(error) => {
                self.log.notice(format!(
                    "a change was refused, since it could not have been undone: {error}"
                ));
                Err(error
                    .source
                    .raw_os_error()
                    .map_or(Errno::EIO, Errno::from_raw))
            }
        }
    }
}
