//! The guard: the command's parent, which answers the system calls that Landlock cannot judge.
//!
//! It resolves a path once, asks the access function, and makes the call itself on what it
//! resolved. It lets the kernel carry on with a call only where the kernel's own answer is safe
//! for any arguments. So a command gains nothing by changing a path during a call, or by outliving
//! the guard.

mod attributes;
mod call;
mod dispatch;
mod drafts;
mod entries;
mod git;
mod ipc;
mod life;
mod listener;
mod moves;
mod net;
mod open;
pub mod parse;
mod resolve;
mod signals;
mod sockets;
mod target;
mod umasks;
mod undo;
mod waits;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use life::run;
use nix::Result;
use nix::errno::Errno;
use nix::fcntl::OFlag;

use nix::unistd::Pid;

use self::call::Call;
use self::listener::Listener;
use self::resolve::Resolver;
use self::target::Target;
use super::sys;
use super::{Kernel, Sandbox};
use crate::policy::Permit;
use crate::policy::access::{Access, Barrier, Op, Region};
use crate::sandbox::{Log, Reason};

/// How a call ends, unless it fails.
enum Answer {
    Value(i64),
    /// A new descriptor, and the flags that it was asked for with.
    Descriptor(OwnedFd, OFlag),
    /// The same, for a file that the command cannot open again or execute without asking the guard.
    Unshared(OwnedFd, OFlag),
    /// A signal came: the call starts again or fails, as the caller's handler has it.
    Interrupted,
    /// The kernel carries the call out, with whatever arguments it finds by then.
    Continue,
    /// It has been answered, or will be by another thread.
    Given,
}

const DONE: Answer = Answer::Value(0);

impl Log {
    /// Notes a refusal, and gives the error for it.
    fn deny(&self, permit: Permit, reason: impl Into<Reason>, grantable: bool) -> Errno {
        self.refuse(permit, reason, grantable);
        Errno::EACCES
    }
}

struct Guard {
    sandbox: Sandbox,
    listener: Arc<Listener>,
    resolver: Resolver,
    log: Log,
    /// The thread whose call is being answered.
    caller: Pid,
    created_in_a_row: usize,
    /// Held while a change is checked and made, so that the guards of two commands in one
    /// workspace cannot each act on what the other is about to make untrue.
    lock: File,
    umasks: umasks::Umasks,
    /// Whether a nested pi-perm may have marked a process read-only.
    sees_marks: bool,
    /// Device and inode of the command's own stdin, stdout and stderr, with how each is open.
    streams: Vec<(u64, u64, Op)>,
    /// The terminals that the command made, by path. Each is held so that it is told from a
    /// later one of the same number.
    terminals: HashMap<PathBuf, OwnedFd>,
    /// New files beside a granted one, which have no name until they replace it.
    drafts: HashMap<PathBuf, OwnedFd>,
    waits: Vec<waits::Wait>,
    undo: undo::Undo,
    git: git::Progress,
    mover: moves::Mover,
    sockets: sockets::Sockets,
    /// The System V objects that the command made: the call that makes each kind, and the id.
    ipc: HashSet<(i64, i32)>,
    /// The guard's process name, which all guards in this workspace share.
    name: String,
}

impl Guard {
    fn access(&self) -> &Access {
        &self.sandbox.plan.access
    }

    fn kernel(&self) -> Kernel {
        self.sandbox.kernel
    }

    /// Whether [`tend`](Self::tend) has anything to look after.
    fn needs_tending(&self) -> bool {
        !self.waits.is_empty() || self.sockets.keeps_any()
    }

    /// Looks after what the kernel sends no word of.
    fn tend(&mut self) {
        self.watch_waits();
        self.sockets.let_go();
    }

    /// Takes one call and answers it.
    fn serve(&mut self) {
        let Ok(call) = self.listener.receive().map(Call::from) else {
            return;
        };
        self.settle_pointers();
        self.settle_checkouts(Some(call.thread));
        self.caller = call.thread;
        let answer = self.dispatch(&call);
        self.pace(matches!(answer, Ok(Answer::Unshared(..))));
        respond(&self.listener, call.id, answer);
    }

    /// A caller that is handed a descriptor always wakes on an idle processor. If the guard
    /// followed it there through a long run of new files, both would find their caches cold each time.
    fn pace(&mut self, created: bool) {
        const LONG_RUN: usize = 4;
        let before = self.created_in_a_row;
        self.created_in_a_row = if created { before + 1 } else { 0 };
        if (before >= LONG_RUN) != (self.created_in_a_row >= LONG_RUN) {
            self.listener.wake_in_place(!created);
        }
    }

    fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lock.lock().map_err(errno)?;
        // The guard's own rights must not undo the read-only sandbox of a nested pi-perm.
        let marked = self.sees_marks && sys::has_read_only_mark(self.caller);
        let access = &mut self.sandbox.plan.access;
        let read_only = access.read_only;
        access.read_only |= marked;
        let result = work(self);
        self.sandbox.plan.access.read_only = read_only;
        let _ = self.lock.unlock();
        result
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
    fn may_change(&mut self, target: &Target, harmless: bool) -> Result<()> {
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

fn respond(listener: &Listener, id: u64, answer: Result<Answer>) {
    match answer {
        Ok(Answer::Given) => {}
        Ok(Answer::Continue) => listener.respond(id, None),
        Ok(Answer::Value(value)) => listener.respond(id, Some(Ok(value))),
        Ok(Answer::Interrupted) => listener.restart(id),
        Ok(Answer::Descriptor(fd, flags)) => {
            // A file that the guard still has open for writing cannot be executed, and keeps its locks.
            // So the caller waits until the guard's copy is closed.
            let at_once = !flags.intersects(OFlag::O_ACCMODE | OFlag::O_CREAT);
            hand_over(listener, id, fd, flags, at_once);
        }
        Ok(Answer::Unshared(fd, flags)) => hand_over(listener, id, fd, flags, true),
        Err(errno) => listener.respond(id, Some(Err(errno))),
    }
}

fn hand_over(listener: &Listener, id: u64, fd: OwnedFd, flags: OFlag, at_once: bool) {
    let added = listener.add_fd(id, fd.as_fd(), flags.contains(OFlag::O_CLOEXEC), at_once);
    drop(fd);
    if !at_once || added.is_err() {
        listener.respond(id, Some(added.map(i64::from)));
    }
}

/// The errno of a failure in `std`.
fn errno(error: std::io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}
