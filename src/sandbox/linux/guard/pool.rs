//! The threads that take the command's calls.
//!
//! One thread is the quickest for a short command, and for a long run of calls from one caller.
//! While several callers take turns, another is called in whenever the last ready one takes a call.
//! And the guard's first thread calls one in if it finds none ready, so a call that stalls holds up
//! the others for one tick at most.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::{io, thread};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use super::call::Call;
use super::listener::Reply;
use super::status::Status;
use super::{Answer, Guard, Shared};

/// How many threads may be ready at once. The kernel wakes them all for each call.
const MOST_READY: usize = 2;

/// A command that has made this many calls is not a short one.
const CALLS_OF_A_SHORT_COMMAND: usize = 40;

/// This many calls in a row from one thread make a run.
const CALLS_OF_A_RUN: usize = 64;

#[derive(Default)]
pub struct Pool {
    counts: Mutex<Counts>,
    vacancy: Condvar,
}

/// A call that a thread is working on.
#[derive(Clone, Copy)]
struct Taken {
    id: u64,
    caller: Pid,
    /// Whether a tracer has asked the caller to stop, which shows in no signal mask.
    must_stop: bool,
}

#[derive(Default)]
struct Counts {
    /// The threads that wait in the kernel for a call, or have been called in to.
    ready: usize,
    taken: Vec<Taken>,
    /// How many threads have only the answer left to send.
    answering: usize,
    calls: usize,
    calls_at_last_tick: usize,
    last_caller: Option<Pid>,
    /// How many calls in a row have come from it.
    in_a_row: usize,
}

impl Counts {
    fn take(&mut self, call: &Call) {
        let is_same = self.last_caller.replace(call.thread) == Some(call.thread);
        self.in_a_row = if is_same { self.in_a_row + 1 } else { 1 };
        self.ready -= 1;
        self.taken.push(Taken {
            id: call.id,
            caller: call.thread,
            must_stop: false,
        });
        self.calls += 1;
    }

    fn is_run(&self) -> bool {
        self.in_a_row >= CALLS_OF_A_RUN
    }

    /// How many threads should be ready.
    fn wanted(&self) -> usize {
        match self.calls <= CALLS_OF_A_SHORT_COMMAND || self.is_run() {
            true => 1,
            false => MOST_READY,
        }
    }
}

impl Pool {
    pub fn is_idle(&self) -> bool {
        self.counts.lock().taken.is_empty()
    }

    /// Has the call that `caller` is in, if it waits, end at the next tick.
    pub fn stop_for_tracer(&self, caller: Pid) {
        for taken in &mut self.counts.lock().taken {
            taken.must_stop |= taken.caller == caller;
        }
    }

    pub fn must_stop(&self, id: u64) -> bool {
        (self.counts.lock().taken.iter()).any(|taken| taken.id == id && taken.must_stop)
    }

    /// Whether no call can stall before the next one arrives and rings the bell.
    pub fn is_quiet(&self) -> bool {
        let counts = self.counts.lock();
        counts.ready > 0 && counts.taken.is_empty() && counts.calls == counts.calls_at_last_tick
    }
}

impl Shared {
    /// Sees to it that a thread is ready for the next call.
    pub fn call_in(&'static self) -> io::Result<()> {
        let mut counts = self.pool.counts.lock();
        if counts.ready > 0 {
            return Ok(());
        }
        counts.ready += 1;
        if self.pool.vacancy.notify_one() {
            return Ok(());
        }
        drop(counts);
        let started = thread::Builder::new().spawn(move || Guard::new(self).work());
        (started.map(drop)).inspect_err(|_| self.pool.counts.lock().ready -= 1)
    }

    pub fn tend_pool(&'static self) {
        let mut counts = self.pool.counts.lock();
        counts.calls_at_last_tick = counts.calls;
        let taken = counts.taken.clone();
        drop(counts);
        let _ = self.call_in();
        // The kernel does not wake a caller for a fatal signal if it is traced, or has another pending.
        // A debugger may discard the signal, and a wait ends by itself.
        for Taken { id, caller, .. } in taken.into_iter().filter(|it| !self.waits.has(it.caller)) {
            let is_doomed = |it: Status| {
                it.is_doomed() && it.tracer().is_none_or(|tracer| tracer == Pid::this())
            };
            if Status::read(caller).is_ok_and(is_doomed) {
                self.listener.reply(id, Reply::Error(Errno::EINTR));
            }
        }
    }
}

impl Guard {
    fn work(mut self) {
        let pool = &self.shared.pool;
        while let Some(call) = self.receive() {
            let mut counts = pool.counts.lock();
            let was_run = counts.is_run();
            counts.take(&call);
            if counts.is_run() != was_run {
                // In a run, each side is quicker on a processor whose caches it has to itself.
                self.listener.wake_in_place(was_run, self.kernel());
            }
            let needs_help = counts.ready + counts.answering == 0 && counts.wanted() > 1;
            drop(counts);
            self.bell.ring_unless_ticking();
            if needs_help {
                let _ = self.shared.call_in();
            }

            self.caller = call.thread;
            if let Ok(kept) = self.begin_call(&call) {
                let answer = self.answer(&call, kept);
                pool.counts.lock().answering += 1;
                let undelivered = self.deliver(&call, answer);
                self.end_call(&call, undelivered);
                pool.counts.lock().answering -= 1;
            }

            let mut counts = pool.counts.lock();
            counts.taken.retain(|taken| taken.id != call.id);
            match counts.ready < counts.wanted() {
                true => counts.ready += 1,
                false => pool.vacancy.wait(&mut counts),
            }
        }
    }

    /// The next call, or `None` once no process is left under the filter.
    fn receive(&self) -> Option<Call> {
        loop {
            match self.listener.receive() {
                Ok(call) => return Some(call.into()),
                // A caller gave up first, or there will never be another.
                Err(Errno::ENOENT) => {
                    let mut fds = [PollFd::new(self.listener.as_fd(), PollFlags::empty())];
                    if poll(&mut fds, PollTimeout::ZERO) == Ok(1) {
                        return None;
                    }
                }
                Err(_) => {}
            }
        }
    }

    fn answer(&mut self, call: &Call, kept: Option<Answer>) -> nix::Result<Answer> {
        self.settle_pointers();
        self.settle_checkouts(Some(call.thread));
        let mut answer = kept.map_or_else(|| self.dispatch(call), Ok);
        if let Ok(Answer::Wait(work)) = answer {
            self.unlock();
            answer = self.wait(call, work);
        }
        if call.was_unreadable() {
            self.log.notice(UNREADABLE.into());
        }
        // A background job's refusals are logged as they come.
        if matches!(answer, Err(Errno::EACCES)) && self.has_ended.load(Ordering::Relaxed) {
            self.bell.ring();
        }
        answer
    }
}

const UNREADABLE: &str = "a program could not use files, since the kernel hides its memory from the \
    guard. It does that for a program that you may execute but not read: `chmod +r` mends it";
