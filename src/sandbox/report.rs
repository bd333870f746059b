//! What became of a confined command.

use std::mem;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::host::paths::name_listed;
use crate::policy::Permit;
use crate::policy::access::{Barrier, lists};
use crate::store::undo::Finished;

/// How many different refusals and notices are kept.
const MOST_REFUSALS: usize = 500;
const MOST_NOTICES: usize = 10;

/// Exit status 1, as `wait` gives it.
const FAILURE: i32 = 1 << 8;

/// Why the sandbox refused something.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Reason {
    /// The access function's answer.
    #[error("{0}")]
    Barrier(Barrier),
    /// Any other cause, as a phrase. Nothing may depend on its words.
    #[error("{0}")]
    Other(String),
}

impl From<&Barrier> for Reason {
    fn from(barrier: &Barrier) -> Self {
        Self::Barrier(barrier.clone())
    }
}

impl From<&str> for Reason {
    fn from(phrase: &str) -> Self {
        Self::Other(phrase.into())
    }
}

/// Something that the sandbox is known to have refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// What was asked for.
    pub permit: Permit,
    pub reason: Reason,
    /// Whether granting `permit` would allow it.
    pub grantable: bool,
    /// Whether it is worth telling of even if the command succeeds.
    pub notable: bool,
}

impl Refusal {
    pub fn is_behind(&self, barrier: Barrier) -> bool {
        self.reason == Reason::Barrier(barrier)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// As `wait` gives it.
    pub status: i32,
    pub refusals: Vec<Refusal>,
    /// Other things that the user should hear of.
    pub notices: Vec<String>,
    /// Whether the sandbox kept git from part of its work. Git may report success all the same.
    pub incomplete: bool,
    /// Whether it stopped git in the middle of changing the work tree.
    pub cut_short: bool,
    /// The snapshot of what the command changed in the workspace.
    pub snapshot: Option<Finished>,
}

/// Where the refusals go that a background job meets after its command has ended.
#[derive(Clone, Copy)]
pub struct Afterwards<'a> {
    pub record: &'a dyn Fn(&[Refusal]),
    /// The one descriptor that `record` uses.
    pub file: BorrowedFd<'a>,
}

/// A report that several threads add to while the command runs.
#[derive(Debug, Clone, Default)]
pub struct Log(Arc<Mutex<Report>>);

impl Log {
    /// Notes something that the command was told it may not do.
    pub fn refuse(&self, permit: Permit, reason: impl Into<Reason>, grantable: bool) {
        self.add(permit, reason.into(), grantable, false);
    }

    /// Notes a write whose loss a command may well succeed without mentioning.
    pub fn drop_write(&self, permit: Permit, reason: impl Into<Reason>) {
        self.add(permit, reason.into(), true, true);
    }

    /// Notes a refusal after which the command must not end with 0.
    pub fn fail(&self, permit: Permit, reason: &str, grantable: bool) {
        self.mark_incomplete();
        self.add(permit, reason.into(), grantable, true);
    }

    pub fn notice(&self, text: String) {
        let notices = &mut self.report().notices;
        if notices.len() < MOST_NOTICES && !notices.contains(&text) {
            notices.push(text);
        }
    }

    /// Keeps the command from ending with 0.
    pub fn mark_incomplete(&self) {
        self.report().incomplete = true;
    }

    /// Also has the workspace put back as it was before the command.
    #[cfg(target_os = "linux")]
    pub fn mark_cut_short(&self) {
        let mut report = self.report();
        (report.incomplete, report.cut_short) = (true, true);
    }

    /// Notes how a [`Recorder`](super::Recorder) has finished.
    pub fn recorded(&self, (snapshot, notice): (Option<Finished>, Option<String>)) {
        notice.into_iter().for_each(|notice| self.notice(notice));
        let mut report = self.report();
        report.snapshot = snapshot.or(report.snapshot.take());
    }

    /// All that has been noted, for a command that ended with `status`.
    pub fn take(&self, status: i32) -> Report {
        let report = mem::take(&mut *self.report());
        let is_false_success = status == 0 && report.incomplete;
        Report {
            status: if is_false_success { FAILURE } else { status },
            ..report
        }
    }

    /// The refusals that came after the first `count`.
    pub fn refusals_after(&self, count: usize) -> Vec<Refusal> {
        self.report().refusals[count..].to_vec()
    }

    fn add(&self, permit: Permit, reason: Reason, grantable: bool, notable: bool) {
        let refusal = Refusal {
            permit,
            reason,
            grantable,
            notable,
        };
        let dispensable = name_listed(&lists().dispensable, refusal.permit.resource.as_ref());
        let refusals = &mut self.report().refusals;
        if !dispensable && refusals.len() < MOST_REFUSALS && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }

    fn report(&self) -> MutexGuard<'_, Report> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
