//! Keeping a signal that a traced process ignores from interrupting its calls.
//!
//! The kernel drops such a signal for any other process, but wakes a traced one so that its tracer
//! can see it. Most calls then start again by themselves. `epoll_wait` would fail with
//! EINTR, and a `write` to a full pipe would end halfway.

use std::collections::HashMap;

use nix::unistd::Pid;

use super::status::Status;
use crate::sandbox::linux::ptrace::{self, CallState, ERESTARTNOHAND, Stop};

const EPOLL_WAITS: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
    libc::SYS_epoll_pwait,
];

#[derive(Default)]
pub struct Ignored {
    /// The threads that are writing the rest of their data, each as it was after the first part.
    writing: HashMap<Pid, CallState>,
}

impl Ignored {
    /// Has a call go on that an ignored signal cut short. Says whether the thread has been resumed.
    pub fn mend_call(&mut self, thread: Pid, stop: Stop) -> bool {
        let Stop::Signal(signal) = stop else {
            return false;
        };
        // These two come of a write that failed, and would come again.
        let is_echo = matches!(signal, libc::SIGPIPE | libc::SIGXFSZ);
        let Some(call) = CallState::of(thread).filter(|_| !is_echo) else {
            return false;
        };
        // A wait with a timeout would start afresh each time, and might never end.
        let has_failed = EPOLL_WAITS.contains(&call.number())
            && (call.arguments()[3] as i32) < 0
            && call.result() == -i64::from(libc::EINTR);
        let is_short = matches!(call.number(), libc::SYS_write | libc::SYS_sendto)
            && (1..call.arguments()[2].cast_signed()).contains(&call.result());
        if !(has_failed || is_short) || !Status::read(thread).is_ok_and(|it| it.ignores(signal)) {
            return false;
        }
        let rest = if is_short { call.advanced() } else { call };
        let is_mended = rest
            .returning(-i64::from(ERESTARTNOHAND))
            .set(thread)
            .is_ok();
        if is_short && is_mended {
            self.writing.insert(thread, call);
            let _ = ptrace::resume_until_call(thread);
        }
        is_short && is_mended
    }

    /// Ends the second part of a write at its first stop but the one on its way in, with the sum of
    /// both parts. Says whether the thread has been resumed.
    pub fn follow_write(&mut self, thread: Pid, stop: Stop) -> bool {
        let Some(first) = self.writing.remove(&thread).filter(|_| stop != Stop::Exec) else {
            return false;
        };
        let second = CallState::of(thread).filter(|_| stop == Stop::Call);
        let second = second.map_or(0, |call| call.result());
        let is_on_its_way_in = second == -i64::from(libc::ENOSYS);
        if is_on_its_way_in {
            self.writing.insert(thread, first);
            let _ = ptrace::resume_until_call(thread);
        } else {
            let _ = first.returning(first.result() + second.max(0)).set(thread);
        }
        is_on_its_way_in
    }

    pub fn forget(&mut self, thread: Pid) {
        self.writing.remove(&thread);
    }
}
