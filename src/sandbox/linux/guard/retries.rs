//! Doing a call only once, on a kernel that lets a signal interrupt it while the guard carries it out.
//!
//! That is Linux before 5.19. The caller starts the call again once its handler has run. It then
//! gets the result that it missed, or a repeated `mkdir` would fail with EEXIST.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::Result;
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};

use super::Guard;
use super::answer::Answer;
use super::call::{Call, Fingerprint};
use super::parse::Process;

/// How long a thread may go on making other calls, as its handler does, before it is taken to have
/// given up on the interrupted one.
const LONGEST_HANDLER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Retries {
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    /// The threads for which a call is being carried out, which they may have left.
    served: HashSet<Pid>,
    missed: Vec<Missed>,
}

struct Missed {
    call: Fingerprint,
    answer: Answer,
    since: Instant,
}

impl Retries {
    pub fn keeps_any(&self) -> bool {
        !self.state.lock().missed.is_empty()
    }

    pub fn forget_the_dead(&self) {
        let is_alive = |missed: &Missed| Process::read(missed.call.thread).is_ok();
        self.state.lock().missed.retain(is_alive);
    }
}

impl Guard {
    /// Waits until the caller's previous call is finished. Gives its answer, if the caller missed
    /// that and this is the same call. Fails if the caller has left this one too.
    pub(super) fn begin_call(&self, call: &Call) -> Result<Option<Answer>> {
        let Some(retries) = &self.retries else {
            return Ok(None);
        };
        let mut state = retries.state.lock();
        while !state.served.insert(call.thread) {
            self.confirm(call)?;
            self.watch_waits();
            (retries.finished).wait_for(&mut state, Duration::from_millis(5));
        }
        let mut own = Vec::from_iter(
            state
                .missed
                .extract_if(.., |it| it.call.thread == call.thread),
        );
        drop(state);
        // A failure changed nothing, so an old one is better worked out afresh.
        let is_failure = |missed: &Missed| matches!(missed.answer, Answer::Value(value) if value < 0 && value != -i64::from(libc::EINPROGRESS));
        own.retain(|missed| !is_failure(missed) || missed.since.elapsed() < LONGEST_HANDLER);
        let repeated = own.iter().rposition(|missed| call.repeats(&missed.call));
        // A caller that has gone may be well past this call, and its memory says nothing about it.
        if let Err(errno) = self.confirm(call) {
            retries.state.lock().missed.extend(own);
            self.end_call(call, None);
            return Err(errno);
        }
        let repeated = repeated.map(|index| own.remove(index));
        own.retain(|missed| missed.since.elapsed() < LONGEST_HANDLER);
        retries.state.lock().missed.extend(own);
        Ok(repeated.map(|missed| {
            call.stand_for(missed.call);
            missed.answer
        }))
    }

    pub(super) fn end_call(&self, call: &Call, undelivered: Option<Answer>) {
        let Some(retries) = &self.retries else {
            return;
        };
        let mut state = retries.state.lock();
        state.served.remove(&call.thread);
        if let Some(answer) = undelivered {
            let (call, since) = (call.fingerprint(), Instant::now());
            state.missed.push(Missed {
                call,
                answer,
                since,
            });
            self.bell.ring();
        }
        retries.finished.notify_all();
    }
}
