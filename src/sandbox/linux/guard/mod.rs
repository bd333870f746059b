//! The guard: the command's parent, which answers the system calls that Landlock cannot judge.
//!
//! It resolves a path once, asks the access function, and makes the call itself on what it
//! resolved. It lets the kernel carry on with a call only where the kernel's own answer is safe
//! for any arguments. So a command gains nothing by changing a path during a call, or by outliving
//! the guard. Several threads answer calls at once, under the rule in [`locking`].

mod answer;
mod attributes;
mod call;
mod deep;
mod dispatch;
mod drafts;
mod entries;
mod git;
mod ignored;
mod ipc;
mod life;
mod listener;
mod locking;
mod moves;
mod net;
mod open;
pub mod parse;
mod pool;
mod resolve;
mod retries;
mod signals;
mod sockets;
mod status;
mod target;
mod tracer;
mod undo;
mod waits;
mod watches;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use nix::Result;
use nix::errno::Errno;
use nix::sys::stat::Mode;
use nix::unistd::Pid;
use parking_lot::Mutex;

use self::answer::{Answer, DONE};
pub use self::life::run;
pub use self::listener::Listener;
use self::resolve::Resolver;
pub use self::status::Status;
use self::target::Target;
use super::{Kernel, LockFile, Sandbox};
use crate::policy::Permit;
use crate::policy::access::{Access, Barrier, Op, Region};
use crate::sandbox::{Log, Reason};

impl Log {
    /// Notes a refusal, and gives the error for it.
    fn deny(&self, permit: Permit, reason: impl Into<Reason>, grantable: bool) -> Errno {
        self.refuse(permit, reason, grantable);
        Errno::EACCES
    }
}

/// What all of the guard's threads have in common. It lives as long as the process.
struct Shared {
    sandbox: Sandbox,
    listener: Listener,
    resolver: Resolver,
    log: Log,
    /// Each thread locks through an opening of its own.
    lock_file: LockFile,
    own_umask: Mode,
    /// Whether a nested pi-perm may have marked a process read-only.
    sees_marks: AtomicBool,
    /// Whether the shell has ended, so that only background jobs are left.
    has_ended: AtomicBool,
    /// Device and inode of the command's own stdin, stdout and stderr, with how each is open.
    streams: Vec<(u64, u64, Op)>,
    /// The terminals that the command made, by path. Each is held so that it is told from a
    /// later one of the same number.
    terminals: Mutex<HashMap<PathBuf, OwnedFd>>,
    /// New files beside a granted one, which have no name until they replace it.
    drafts: Mutex<HashMap<PathBuf, OwnedFd>>,
    bell: &'static life::Bell,
    pool: pool::Pool,
    waits: waits::Waits,
    copies: answer::Copies,
    tracer: tracer::Tracer,
    /// `None` on a kernel that needs none.
    retries: Option<retries::Retries>,
    undo: undo::Undo,
    git: git::Progress,
    mover: moves::Mover,
    sockets: Mutex<sockets::Sockets>,
    /// The System V objects that the command made: the call that makes each kind, and the id.
    ipc: Mutex<HashSet<(i64, i32)>>,
    /// The guard's process name, which all guards in this workspace share.
    name: String,
}

/// One of the guard's threads.
struct Guard {
    shared: &'static Shared,
    /// The plan's, with what the bulletin has added.
    access: Cow<'static, Access>,
    bulletin_read: u64,
    lock_file: Option<LockFile>,
    holds_locks: bool,
    /// The thread whose call is being answered.
    caller: Pid,
    /// The `/proc` status file of the last thread that created something.
    last_status: Option<(Pid, File)>,
}

impl Deref for Guard {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        self.shared
    }
}

impl Guard {
    fn new(shared: &'static Shared) -> Self {
        Self {
            shared,
            access: Cow::Borrowed(&shared.sandbox.plan.access),
            bulletin_read: shared.sandbox.plan.bulletin_read,
            lock_file: None,
            holds_locks: false,
            caller: Pid::this(),
            last_status: None,
        }
    }

    fn access(&self) -> &Access {
        &self.access
    }

    fn kernel(&self) -> Kernel {
        self.sandbox.kernel
    }

    /// Any program can take any name, so this may decide what is helpful and never what is safe.
    fn caller_is_one_of(&self, programs: &[&str]) -> bool {
        let name = std::fs::read_to_string(format!("/proc/{}/comm", self.caller));
        name.is_ok_and(|name| programs.contains(&name.trim_end()))
    }

    /// The access function's answer for a target, which also knows a secret by its inode.
    fn check(&self, target: &Target, op: Op) -> std::result::Result<(), Barrier> {
        let aliased = &self.sandbox.plan.survey.aliased;
        if target
            .stat
            .is_some_and(|stat| aliased.contains(&(stat.st_dev, stat.st_ino)))
        {
            return Err(Barrier::Secret);
        }
        // A removed file that has a name all the same may have it in a snapshot, which must not change.
        let is_in_workspace = |path| self.access().places.region(path) == Region::Workspace;
        if op == Op::Write
            && !target.is_nameless()
            && target.former_path().is_some_and(is_in_workspace)
            && !target.path.exists()
        {
            return Err(Barrier::State);
        }
        self.access().check(&target.path, op)
    }

    /// Notes why an access is refused, and gives the error for it.
    fn barred(&self, path: &Path, op: Op, barrier: &Barrier) -> Errno {
        let is_rule = matches!(barrier, Barrier::DenyRule(_) | Barrier::AskRule(_));
        if is_rule && (op == Op::Write || !path.is_dir()) && self.caller_is_one_of(&["git"]) {
            // Git warns of a file that it cannot use, or says nothing, and may still report success.
            let reason = format!("{barrier}, so git could not do all of its work");
            let permit = Permit::for_path(op, path);
            self.log.fail(permit, &reason, barrier.grantable());
            if op == Op::Write {
                self.stop_checkout();
            }
            return Errno::EACCES;
        }
        if *barrier != Barrier::Protected {
            let cache = (op == Op::Write)
                .then(|| self.access().shared_cache(path))
                .flatten();
            let permit = Permit::for_path(op, cache.as_deref().unwrap_or(path));
            return self.log.deny(permit, barrier, barrier.grantable());
        }
        // One grant should do for all the files that a checkout changes in `.vscode`.
        let folder = self.access().protected_folder(path);
        self.log
            .drop_write(Permit::for_path(op, folder.unwrap_or(path)), barrier);
        if folder.is_some() {
            self.stop_checkout();
        }
        Errno::EACCES
    }

    /// Fails unless the target may be changed by other means than writing to it. `harmless` says
    /// whether this change is safe for one of git's protected files.
    fn may_change(&self, target: &Target, harmless: bool) -> Result<()> {
        let answer = match self.check(target, Op::Write) {
            Err(Barrier::Protected) if harmless => self.access().check_apart_from_git(&target.path),
            Ok(()) if self.access().places.region(&target.path) == Region::Device => {
                return Err(Errno::EPERM);
            }
            answer => answer,
        };
        answer.map_err(|barrier| self.barred(&target.path, Op::Write, &barrier))
    }
}

/// The errno of a failure in `std`.
fn errno(error: std::io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}
