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

use super::Guard;
use super::answer::Answer;
use super::call::Call;
use super::listener::Listener;
use super::status::Status;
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
    /// Whether a tracer has asked the caller to stop, which shows in no signal mask.
    must_stop: bool,
}

impl Wait {
    fn may_be_wanted(&self) -> bool {
        self.must_stop || Status::read(self.caller).is_ok_and(|it| it.may_have_signal())
    }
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

    /// Interrupts the waits whose caller is gone or has a signal to handle.
    pub fn watch(&self, listener: &Listener) {
        self.interrupt(|wait| !listener.is_waiting(wait.id) || wait.may_be_wanted());
    }

    /// Has the wait of `caller`, if any, end at the next tick.
    pub fn end_for_tracer(&self, caller: Pid) {
        for wait in self.0.lock().iter_mut() {
            wait.must_stop |= wait.caller == caller;
        }
    }

    fn get(&self, id: u64) -> Option<Wait> {
        self.0.lock().iter().find(|wait| wait.id == id).copied()
    }

    /// Says whether there were any.
    fn interrupt(&self, is_over: impl Fn(&Wait) -> bool) -> bool {
        let waits = self.0.lock().clone();
        let over = waits.into_iter().filter(is_over);
        let signal = |wait: Wait| sys::signal_thread(Pid::this(), wait.worker, INTERRUPT);
        over.map(signal).count() > 0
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
        self.waits.0.lock().push(Wait {
            id,
            caller,
            worker,
            must_stop: false,
        });
        self.bell.ring_unless_ticking();
        self.tracer.note_interrupted(caller, false);
        let _ = SigSet::from(INTERRUPT).thread_unblock();
        let answer = loop {
            match work() {
                Err(Errno::EINTR) if !self.listener.is_waiting(id) => break Err(Errno::EINTR),
                Err(Errno::EINTR)
                    if self
                        .waits
                        .get(id)
                        .is_some_and(|wait| self.can_interrupt(call, wait)) =>
                {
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
    fn can_interrupt(&self, call: &Call, wait: Wait) -> bool {
        wait.must_stop
            || Status::read(wait.caller).is_ok_and(|it| it.has_own_signal())
            || (wait.may_be_wanted() && self.tracer.rouse(call))
    }
}
