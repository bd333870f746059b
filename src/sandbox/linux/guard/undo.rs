//! Keeping what a command is about to change, for `pi-perm undo`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use nix::Result;
use nix::errno::Errno;
use parking_lot::Mutex;

use super::target::Target;
use super::{Guard, Shared};
use crate::host::paths::within;
use crate::policy::access::Op;
use crate::sandbox::Recorder;
use crate::sandbox::linux::Sandbox;
use crate::store::undo::{self, Change, Journal};
use crate::store::{self, Error};

/// A background job's snapshot ends once the job has changed nothing for this long.
const QUIET: Duration = Duration::from_secs(1);

/// How long the first thread waits for a journal, which a stalled call may be using.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Undo {
    inside: Option<Mutex<Recorder>>,
    /// `None` for a command that can change nothing out there, as most cannot.
    outside: Option<Outside>,
    folder: Option<PathBuf>,
    /// When something was last kept, unless the snapshots have been ended since.
    last_kept: Mutex<Option<Instant>>,
}

struct Outside {
    journal: Mutex<Journal>,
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
        let outside = writable
            .any(|root| !access.places.region(&root.path).allows(Op::Write))
            .then(|| {
                let journal = Journal::new(&access.host, plan.description.as_str());
                let caches = access.host.system.lists().caches.iter();
                Outside {
                    journal: Mutex::new(journal.with_limits(plan.undo.limits)),
                    caches: caches
                        .filter_map(|place| Some(access.host.locate(place)?.real))
                        .collect(),
                }
            });
        let inside = Recorder::new(access, plan.undo, &plan.description);
        let folder = (inside.is_some() || outside.is_some()).then(|| undo::folder(&access.host));
        // In the workspace, `rm` must be able to clear a full disk.
        if let Some(Err(error)) = folder
            .as_deref()
            .map(store::private_folder)
            .filter(|_| outside.is_some())
        {
            return Err(error);
        }
        Ok(Self {
            inside: inside.map(|it| Mutex::new(it.with_deferred_pulse())),
            outside,
            folder: folder.map(|folder| access.host.resolve(&folder).real),
            last_kept: Mutex::default(),
        })
    }

    /// Where the guard must be able to write.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Whether a change to a file has to be seen wherever the file lies, since it has other names.
    pub fn must_see(&self, target: &Target) -> bool {
        self.inside.is_some() && shared_inode(target).is_some()
    }
}

impl Shared {
    /// Call once the command has been started.
    pub(super) fn get_snapshot_ready(&self) {
        let plan = &self.sandbox.plan;
        if let Some(recorder) = &self.undo.inside {
            recorder
                .lock()
                .get_ready(&plan.access.places, &plan.written);
        }
    }

    pub(super) fn has_job_snapshot(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed) && self.undo.last_kept.lock().is_some()
    }

    pub(super) fn tend_snapshots(&self) {
        if let Some(mut recorder) = self.undo.inside.as_ref().and_then(Mutex::try_lock) {
            recorder.beat();
        }
        let is_quiet = self
            .undo
            .last_kept
            .lock()
            .is_some_and(|it| it.elapsed() > QUIET);
        // An undo pauses the workspace, and then waits for the snapshots that it needs.
        if self.has_job_snapshot()
            && ((is_quiet && self.pool.is_idle()) || self.lock_file.is_paused())
        {
            self.finish_snapshots(true);
        }
    }

    /// `has_jobs` says whether any of the command's processes are left. If a stalled call is using a
    /// journal, the guard tries again before it ends.
    pub(super) fn finish_snapshots(&self, has_jobs: bool) {
        *self.undo.last_kept.lock() = None;
        if let Some(mut recorder) = self
            .undo
            .inside
            .as_ref()
            .and_then(|it| it.try_lock_for(PATIENCE))
        {
            self.log.recorded(recorder.finish(has_jobs));
        }
        let journal = (self.undo.outside.as_ref()).and_then(|it| it.journal.try_lock_for(PATIENCE));
        if let Some(Err(error)) = journal.map(|mut journal| journal.finish()) {
            self.log.notice(error.to_string());
        }
    }
}

impl Guard {
    /// Call before `target` changes. Outside the workspace it may not, if it cannot be kept.
    pub(super) fn remember(&self, target: &Target, change: Change) -> Result<()> {
        let (path, places) = (&target.path, &self.sandbox.plan.access.places);
        if target.is_nameless() {
            return Ok(());
        }
        *self.undo.last_kept.lock() = Some(Instant::now());
        if let Some(recorder) = &self.undo.inside {
            recorder
                .lock()
                .before(places, path, change, shared_inode(target));
        }
        let is_outside = |outside: &&Outside| {
            !places.region(path).allows(Op::Write)
                && !outside.caches.iter().any(|cache| within(path, cache))
        };
        let Some(outside) = self.undo.outside.as_ref().filter(is_outside) else {
            return Ok(());
        };
        let kept = outside
            .journal
            .lock()
            .before(path, change)
            .map_err(|error| {
                let notice =
                    format!("a change was refused, since it could not have been undone: {error}");
                self.log.notice(notice);
                error
                    .source
                    .raw_os_error()
                    .map_or(Errno::EIO, Errno::from_raw)
            })?;
        kept.notices
            .iter()
            .for_each(|notice| self.log.notice(notice.to_string()));
        Ok(())
    }

    pub(super) fn remember_move(&self, from: &Target, to: &Target) {
        if let Some(recorder) = &self.undo.inside {
            recorder
                .lock()
                .moved(&self.sandbox.plan.access.places, &from.path, &to.path);
        }
    }

    /// Call before a file gets another name.
    pub(super) fn remember_link(&self, file: &Target) {
        if let (Some(recorder), Some(stat)) = (&self.undo.inside, file.stat) {
            let places = &self.sandbox.plan.access.places;
            recorder
                .lock()
                .before_linking(places, &file.path, (stat.st_dev, stat.st_ino));
        }
    }
}

fn shared_inode(target: &Target) -> Option<(u64, u64)> {
    let stat = target
        .stat
        .filter(|stat| target.is(libc::S_IFREG) && stat.st_nlink > 1);
    stat.map(|stat| (stat.st_dev, stat.st_ino))
}
