//! Calls that wait on something, such as opening a FIFO.
//!
//! The caller cannot be interrupted while the guard has its call. So the guard's first thread
//! watches for a signal or a death on its behalf, and interrupts the thread that waits instead.

use std::thread;
use std::time::{Duration, Instant};

use nix::Result;
use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, gettid};
use parking_lot::Mutex;

use super::answer::Answer;
use super::call::Call;
use super::status::Status;
use super::{Guard, Shared};
use crate::sandbox::linux::sys;

const INTERRUPT: Signal = Signal::SIGURG;

/// How long a wait that was given up may take to end, before a new one starts all the same.
const MOST_TO_GIVE_UP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Waits(Mutex<Vec<Wait>>);

#[derive(Clone, Copy)]
struct Wait {
    id: u64,
    caller: Pid,
    worker: Pid,
}

impl Waits {
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Whether the guard is asleep in a call that it makes for `caller`.
    pub fn is_blocked_for(&self, caller: Pid) -> bool {
        let is_asleep = |wait: &Wait| Status::read(wait.worker).is_ok_and(|it| it.is_asleep());
        (self.0.lock().iter()).any(|wait| wait.caller == caller && is_asleep(wait))
    }

    pub fn has(&self, caller: Pid) -> bool {
        self.0.lock().iter().any(|wait| wait.caller == caller)
    }

    /// Says whether there were any.
    fn interrupt(&self, is_over: impl Fn(&Wait) -> bool) -> bool {
        let waits = self.0.lock().clone();
        let over = waits.into_iter().filter(is_over);
        let signal = |wait: Wait| sys::signal_thread(Pid::this(), wait.worker, INTERRUPT);
        over.map(signal).count() > 0
    }
}

impl Shared {
    /// Interrupts the waits whose caller is gone, or may have a signal to handle.
    pub(super) fn watch_waits(&self) {
        self.waits.interrupt(|wait| {
            !self.listener.is_waiting(wait.id)
                || self.pool.must_stop(wait.id)
                || self.may_be_wanted(wait.caller)
        });
    }

    /// Whether a signal or a stop may be waiting for the call of `caller` to return.
    fn may_be_wanted(&self, caller: Pid) -> bool {
        let Ok(own) = Status::read(caller) else {
            return false;
        };
        // The kernel offers a process's signal to its first thread first.
        let first = own.process().ok().filter(|first| *first != caller);
        match first.and_then(|id| Some((id, Status::read(id).ok()?))) {
            Some((_, first)) if first.is_stopped() => true,
            Some((id, first)) if first.may_have_signal() && self.waits.has(id) => {
                own.has_own_signal()
            }
            _ => own.may_have_signal(),
        }
    }
}

impl Guard {
    pub(super) fn wait(
        &self,
        call: &Call,
        mut work: Box<dyn FnMut() -> Result<Answer> + Send>,
    ) -> Result<Answer> {
        let _ = self.shared.call_in();
        // A reader that was killed while it waited must not be the other end of this FIFO.
        let start = Instant::now();
        while (self.waits).interrupt(|wait| !self.listener.is_waiting(wait.id))
            && start.elapsed() < MOST_TO_GIVE_UP
        {
            thread::sleep(Duration::from_micros(100));
        }
        self.confirm(call)?;
        sys::let_interrupt(INTERRUPT)?;
        let (id, caller, worker) = (call.id, call.thread, gettid());
        self.waits.0.lock().push(Wait { id, caller, worker });
        self.bell.ring_unless_ticking();
        self.tracer.note_interrupted(caller, false);
        let _ = SigSet::from(INTERRUPT).thread_unblock();
        let answer = loop {
            match work() {
                Err(Errno::EINTR) if !self.listener.is_waiting(id) => break Err(Errno::EINTR),
                Err(Errno::EINTR) if self.can_interrupt(call) => {
                    self.tracer.note_interrupted(caller, true);
                    break Ok(Answer::Interrupted);
                }
                Err(Errno::EINTR) => {}
                answer => break answer,
            }
        };
        let _ = SigSet::from(INTERRUPT).thread_block();
        self.waits.0.lock().retain(|wait| wait.id != id);
        answer
    }

    /// Only a thread that goes on to look at its signals turns [`Answer::Interrupted`] into EINTR or
    /// a restart. Which thread the kernel chose for a signal cannot be seen, so the tracer has it look.
    fn can_interrupt(&self, call: &Call) -> bool {
        self.pool.must_stop(call.id)
            || Status::read(call.thread).is_ok_and(|it| it.has_own_signal())
            || (self.may_be_wanted(call.thread) && self.tracer.rouse(call))
    }
}
