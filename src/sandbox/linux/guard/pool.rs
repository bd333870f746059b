//! The threads that take the command's calls.
//!
//! A short command has one. After that a thread is always kept ready, so a call that stalls holds
//! up no other.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering;
use std::{io, thread};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Condvar, Mutex};

use super::call::Call;
use super::{Guard, Shared};

/// How many threads wait in the kernel for a call. It wakes them all for each one.
const MOST_RECEIVING: usize = 2;

/// A command that has made this many calls is not a short one.
const CALLS_OF_A_SHORT_COMMAND: usize = 40;

#[derive(Default)]
pub struct Pool {
    counts: Mutex<Counts>,
    vacancy: Condvar,
}

#[derive(Default)]
struct Counts {
    /// The threads that wait for a call, or are on their way to.
    receiving: usize,
    busy: usize,
    calls: usize,
    keeps_one_ready: bool,
}

impl Pool {
    pub fn is_idle(&self) -> bool {
        self.counts.lock().busy == 0
    }

    pub fn keeps_one_ready(&self) -> bool {
        self.counts.lock().keeps_one_ready
    }
}

impl Shared {
    /// Sees to it that a thread is ready for the next call.
    pub fn recruit(&'static self) -> io::Result<()> {
        let mut counts = self.pool.counts.lock();
        if counts.receiving > 0 {
            return Ok(());
        }
        // Whichever thread comes is counted from now on.
        counts.receiving += 1;
        if self.pool.vacancy.notify_one() {
            return Ok(());
        }
        drop(counts);
        let started = thread::Builder::new().spawn(move || Guard::new(self).work());
        (started.map(drop)).inspect_err(|_| self.pool.counts.lock().receiving -= 1)
    }

    /// As [`recruit`](Self::recruit), and again whenever the last ready thread takes a call.
    pub fn keep_one_ready(&'static self) {
        self.pool.counts.lock().keeps_one_ready = true;
        let _ = self.recruit();
    }
}

impl Guard {
    fn work(mut self) {
        let pool = &self.shared.pool;
        while let Some(call) = self.receive() {
            let mut counts = pool.counts.lock();
            counts.receiving -= 1;
            counts.busy += 1;
            counts.calls += 1;
            counts.keeps_one_ready |= counts.calls > CALLS_OF_A_SHORT_COMMAND;
            let is_last = counts.keeps_one_ready && counts.receiving == 0;
            drop(counts);
            if is_last {
                let _ = self.shared.recruit();
            }

            self.serve(&call);

            let mut counts = pool.counts.lock();
            counts.busy -= 1;
            match counts.receiving < MOST_RECEIVING {
                true => counts.receiving += 1,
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

    fn serve(&mut self, call: &Call) {
        self.caller = call.thread;
        let Ok(kept) = self.begin_call(call) else {
            return;
        };
        self.settle_pointers();
        self.settle_checkouts(Some(call.thread));
        let answer = kept.map_or_else(|| self.dispatch(call), Ok);
        if let Err(Errno::EPERM) = answer
            && call.was_unreadable()
        {
            self.log.notice(UNREADABLE.into());
        }
        // A background job's refusals are logged as they come.
        if matches!(answer, Err(Errno::EACCES)) && self.has_ended.load(Ordering::Relaxed) {
            self.bell.ring();
        }
        let undelivered = self.deliver(call, answer);
        self.end_call(call, undelivered);
    }
}

const UNREADABLE: &str = "a program could not use files, since the kernel hides its memory from the \
    guard. It does that for a program that you may execute but not read: `chmod +r` mends it";
