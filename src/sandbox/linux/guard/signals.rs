//! Signals: a command may send them to its own processes and to jobs that earlier commands in the
//! workspace left, and to nothing else.

use std::fs;

use nix::Result;
use nix::errno::Errno;
use nix::unistd::{Pid, getpid};

use super::parse::Process;
use super::{Answer, DONE, Guard};
use crate::sandbox::linux::sys;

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
    pub(super) fn kill(&self, caller: Pid, pid: i32, signal: i32) -> Result<Answer> {
        if pid > 0 {
            let pid = Pid::from_raw(pid);
            return match self.kin(pid)? {
                Kin::Own => Ok(Answer::Continue),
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
        let (mut answer, mut own) = (Err(Errno::ESRCH), false);
        for member in Vec::from_iter(members) {
            // The kernel's own scope is safe, and also reaches a child that is being forked.
            if self.kernel().has_scopes() && self.kin(member) == Ok(Kin::Own) {
                own = true;
            } else {
                answer = answer.or(self.signal(member, signal));
            }
        }
        if own {
            Ok(Answer::Continue)
        } else {
            answer.map(|()| DONE)
        }
    }

    /// A call that aims signals at one thread or process. Its number is in a register.
    pub(super) fn aim_signal(&self, pid: i32) -> Result<Answer> {
        match pid == 0 || (pid > 0 && self.kin(Pid::from_raw(pid))? == Kin::Own) {
            true => Ok(Answer::Continue),
            false => Err(Errno::EPERM),
        }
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
