//! How a call ends, and handing the caller a descriptor.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::fstat;
use nix::unistd::ftruncate;
use parking_lot::{Condvar, Mutex};

use super::Guard;
use super::call::Call;
use super::listener::Reply;
use super::target::Target;
use super::tracer::Request;

/// How a call ends, unless it fails.
pub enum Answer {
    /// The guard has carried the call out, with this result.
    Value(i64),
    Descriptor(Box<Opened>),
    /// Work that may block for as long as the command likes, and so is done with no lock held.
    Wait(Box<dyn FnMut() -> Result<Answer> + Send>),
    /// A signal came during a wait: the call starts again or fails, as the caller's handler has it.
    Interrupted,
    /// The kernel carries the call out, with whatever arguments it finds by then.
    Continue,
    /// It has been answered, or will be by the tracer.
    Given,
}

pub const DONE: Answer = Answer::Value(0);

impl Answer {
    /// A failure that has changed something all the same, so that the call must not be made again.
    pub fn failure(errno: Errno) -> Self {
        Self::Value(-(errno as i64))
    }
}

/// A file that the guard has opened for the caller.
pub struct Opened {
    fd: OwnedFd,
    flags: OFlag,
    /// Whether the caller may go on before the guard has closed its own copy. That saves a round
    /// trip, but until then the copy keeps the file's locks and its end of a FIFO, and if it is
    /// open for writing the file cannot be executed. So this is only for a file that the command
    /// cannot reach again without asking the guard, which then waits: see [`Copies`].
    pub at_once: bool,
    /// The entry that the call created, to be removed if the caller has no room for a descriptor.
    pub created: Option<Target>,
    /// A descriptor through which to empty the file, once the caller is known to have room.
    pub truncate: Option<OwnedFd>,
}

impl Opened {
    /// `flags` are those that the caller asked for.
    pub fn new(fd: OwnedFd, flags: OFlag) -> Self {
        Self {
            fd,
            flags,
            at_once: false,
            created: None,
            truncate: None,
        }
    }
}

impl From<Opened> for Answer {
    fn from(opened: Opened) -> Self {
        Self::Descriptor(Box::new(opened))
    }
}

/// The inodes of the files that a caller may have already, while the guard still has a copy.
#[derive(Default)]
pub struct Copies {
    inodes: Mutex<Vec<u64>>,
    closed: Condvar,
}

impl Copies {
    /// Waits until the guard has closed its copies of `target`.
    pub fn wait_for(&self, target: &Target) {
        if let Some(stat) = target.stat {
            let is_open = |inodes: &mut Vec<u64>| inodes.contains(&stat.st_ino);
            self.closed.wait_while(&mut self.inodes.lock(), is_open);
        }
    }

    fn close(&self, fd: OwnedFd, inode: u64) {
        drop(fd);
        let mut inodes = self.inodes.lock();
        if let Some(index) = inodes.iter().position(|it| *it == inode) {
            inodes.swap_remove(index);
        }
        drop(inodes);
        self.closed.notify_all();
    }
}

impl Guard {
    /// Answers a call, and releases its locks. Gives back the answer if the caller was no longer
    /// there to get it.
    pub(super) fn deliver(&mut self, call: &Call, answer: Result<Answer>) -> Option<Answer> {
        let answer = match answer {
            Ok(Answer::Descriptor(opened)) => self.hand_over(call, opened),
            answer => answer,
        };
        self.unlock();
        let reply = match answer {
            Ok(Answer::Given) => return None,
            Ok(Answer::Descriptor(opened)) => return Some(Answer::Descriptor(opened)),
            Ok(Answer::Wait(_)) => unreachable!("a wait ends in another answer"),
            Ok(Answer::Value(value)) => {
                // Such a kernel can accept a reply and still restart the call, if a signal comes
                // at that instant. A result that the tracer writes into the caller cannot get lost.
                let is_delivered = if self.retries.is_some() && self.tracer.traces(call.thread) {
                    self.tracer.deliver(call, value)
                } else {
                    self.listener.reply(call.id, Reply::Value(value))
                };
                return (!is_delivered).then_some(Answer::Value(value));
            }
            Ok(Answer::Continue) => Reply::Continue,
            Ok(Answer::Interrupted) => Reply::Interrupted,
            Err(errno) => Reply::Error(errno),
        };
        match (self.listener.reply(call.id, reply), reply) {
            // Working a slow failure out again could be interrupted every time. These two errors
            // only say that the caller had left.
            (false, Reply::Error(errno)) if ![Errno::ESRCH, Errno::EINTR].contains(&errno) => {
                Some(Answer::failure(errno))
            }
            _ => None,
        }
    }

    /// Leaves a call to the tracer, which lets the kernel carry on once it has seen to `request`.
    pub(super) fn after(&self, call: &Call, request: Request) -> Answer {
        self.tracer.ask(call, request);
        Answer::Given
    }

    /// Copies the descriptor into the caller, and gives what is left to answer.
    fn hand_over(&self, call: &Call, mut opened: Box<Opened>) -> Result<Answer> {
        let inode = (opened.at_once).then(|| fstat(&opened.fd).map_or(0, |stat| stat.st_ino));
        self.copies.inodes.lock().extend(inode);
        let close_on_exec = opened.flags.contains(OFlag::O_CLOEXEC);
        let fd = opened.fd.as_fd();
        let added = (self.listener).add_fd(call.id, fd, close_on_exec, opened.at_once);
        let answer = match added {
            Ok(_) if opened.at_once => Ok(Answer::Given),
            Ok(number) => (opened.truncate.take())
                .map_or(Ok(()), |file| ftruncate(file, 0))
                .map(|()| Answer::Value(number.into())),
            // The caller has been interrupted or killed.
            Err(Errno::ENOENT | Errno::ESRCH) => {
                fd.try_clone_to_owned().map_err(super::errno).map(|fd| {
                    let (truncate, created) = (opened.truncate.take(), opened.created.take());
                    Opened {
                        truncate,
                        created,
                        ..Opened::new(fd, opened.flags)
                    }
                    .into()
                })
            }
            Err(errno) => {
                // The call may have been interrupted, and its locks released, since the file was made.
                let identity =
                    |fd: BorrowedFd<'_>| fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
                if let Some(created) = opened.created.take()
                    && created
                        .pin()
                        .is_ok_and(|now| identity(now.as_fd()) == identity(fd))
                {
                    let _ = created.unlink();
                }
                Err(errno)
            }
        };
        if let Some(inode) = inode {
            self.copies.close(opened.fd, inode);
        }
        answer
    }
}
