//! Signals: a command may send them to its own processes and to jobs that earlier commands in the
//! workspace left, and to nothing else.

use std::fs;

use nix::Result;
use nix::errno::Errno;
use nix::unistd::{Pid, getpid};

use super::call::Call;
use super::parse::Process;
use super::status::Status;
use super::tracer::Request;
use super::{Answer, DONE, Guard};
use crate::sandbox::linux::filter::calls::EVERYDAY_SIGNALS;
use crate::sandbox::linux::{ptrace, sys};

/// Whose a process is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kin {
    Own,
    /// Beneath another guard in this workspace. Taking a guard's name gains an outside process
    /// nothing but that its children can be stopped.
    Job,
    Stranger,
}

impl Process {
    pub fn read(pid: Pid) -> Result<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok();
        stat.and_then(|stat| Self::parse(&stat)).ok_or(Errno::ESRCH)
    }
}

impl Guard {
    pub(super) fn kill(&self, call: &Call) -> Result<Answer> {
        let (caller, pid, signal) = (call.thread, call.int(0), call.int(1));
        if pid > 0 {
            let pid = Pid::from_raw(pid);
            return match self.kin(pid)? {
                Kin::Own => Ok(self.let_kernel_signal(call, vec![pid])),
                _ => self.signal(pid, signal).map(|()| DONE),
            };
        }
        let group = match pid {
            0 => Some(Process::read(caller)?.group),
            -1 => None,
            _ => Some(pid.wrapping_neg()),
        };
        let entries = fs::read_dir("/proc").map_err(super::errno)?.flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let members = all.map(Pid::from_raw).filter(|pid| match group {
            Some(group) => Process::read(*pid).is_ok_and(|process| process.group == group),
            None => *pid != caller && self.kin(*pid) == Ok(Kin::Own),
        });
        let (mut answer, mut own) = (Err(Errno::ESRCH), Vec::new());
        for member in Vec::from_iter(members) {
            // The kernel's own scope is safe, and also reaches a child that is being forked.
            if self.kernel().has_scopes() && self.kin(member) == Ok(Kin::Own) {
                own.push(member);
            } else {
                answer = answer.or(self.signal(member, signal));
            }
        }
        match own.is_empty() {
            true => answer.map(|()| DONE),
            false => Ok(self.let_kernel_signal(call, own)),
        }
    }

    fn let_kernel_signal(&self, call: &Call, mut receivers: Vec<Pid>) -> Answer {
        receivers.retain(|pid| self.needs_tracing_for(*pid, call.int(1)));
        match receivers.is_empty() {
            true => Answer::Continue,
            false => self.after(call, Request::Seize(receivers)),
        }
    }

    /// Whether `signal` would run a handler in a process that was not traced when it installed that.
    pub(super) fn needs_tracing_for(&self, process: Pid, signal: i32) -> bool {
        ptrace::CAN_RESTART
            && signal != 0
            && !EVERYDAY_SIGNALS.contains(&signal)
            && !self.tracer.traces(process)
            && Status::read(process).is_ok_and(|it| it.has_handler_for(signal))
    }

    /// A call that signals or limits one thread or process. Its number is in a register.
    pub(super) fn aim_at_own(&self, pid: i32) -> Result<Answer> {
        match pid == 0 || (pid > 0 && self.kin(Pid::from_raw(pid))? == Kin::Own) {
            true => Ok(Answer::Continue),
            false => Err(Errno::EPERM),
        }
    }

    /// Ends one of the command's programs. Its number may have gone to a stranger since.
    pub(super) fn stop(&self, program: Pid) {
        let _ = self.signal(program, libc::SIGTERM);
    }

    fn signal(&self, pid: Pid, signal: i32) -> Result<()> {
        // Held first, so that the process that is checked is the one that is signalled.
        let process = sys::pidfd_open(pid)?;
        match self.kin(pid)? {
            Kin::Stranger => Err(Errno::EPERM),
            _ => sys::pidfd_send_signal(process, signal),
        }
    }

    fn kin(&self, pid: Pid) -> Result<Kin> {
        let guard = getpid();
        let mut parent = Process::read(pid)?.parent;
        let mut kin = Kin::Stranger;
        while parent.as_raw() > 1 {
            if parent == guard {
                return Ok(Kin::Own);
            }
            let Ok(ancestor) = Process::read(parent) else {
                // It ended just now, and its children have a new parent.
                return match Process::read(pid)?.parent {
                    adopted if adopted == guard => Ok(Kin::Own),
                    _ => Ok(kin),
                };
            };
            if ancestor.name == self.name.as_bytes() {
                kin = Kin::Job;
            }
            parent = ancestor.parent;
        }
        Ok(kin)
    }
}
