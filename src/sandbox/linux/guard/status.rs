//! What `/proc/PID/status` says of a thread.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use nix::Result;
use nix::errno::Errno;
use nix::sys::stat::Mode;
use nix::unistd::Pid;

use super::call::Call;
use super::{Guard, errno};
use crate::sandbox::linux::sys;

pub struct Status(String);

impl Status {
    pub fn read(thread: Pid) -> Result<Self> {
        let bytes = fs::read(format!("/proc/{thread}/status")).map_err(|_| Errno::ESRCH)?;
        Ok(Self::of(&bytes))
    }

    fn of(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(bytes).into_owned())
    }

    /// The process that the thread belongs to.
    pub fn process(&self) -> Result<Pid> {
        self.number("Tgid", 10).map(|id| Pid::from_raw(id as i32))
    }

    /// Whether the thread is in a sleep that a signal would end.
    pub fn is_asleep(&self) -> bool {
        self.field("State").is_some_and(|it| it.starts_with('S'))
    }

    pub fn is_zombie(&self) -> bool {
        self.field("State").is_some_and(|it| it.starts_with('Z'))
    }

    /// Whether the thread is sure to look at its signals as soon as its call returns.
    pub fn has_own_signal(&self) -> bool {
        let is_alone = self.field("Threads") == Some("1");
        self.deliverable() & if is_alone { !0 } else { self.mask("SigPnd") } != 0
    }

    pub fn is_stopped(&self) -> bool {
        self.field("State")
            .is_some_and(|it| it.starts_with(['T', 't']))
    }

    /// Whether the thread could take a signal that is pending for it or for its process.
    pub fn may_have_signal(&self) -> bool {
        self.deliverable() != 0
    }

    pub fn tracer(&self) -> Option<Pid> {
        let id = self.number("TracerPid", 10).ok().filter(|id| *id != 0)?;
        Some(Pid::from_raw(id as i32))
    }

    /// Whether the thread's process will die of a signal as soon as its call returns.
    pub fn is_doomed(&self) -> bool {
        let stops = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU].map(bit);
        let survived = stops
            .iter()
            .fold(self.ignored() | self.mask("SigCgt"), |all, it| all | it);
        self.deliverable() & !survived != 0
    }

    pub fn ignores(&self, signal: i32) -> bool {
        self.ignored() & bit(signal) != 0
    }

    fn ignored(&self) -> u64 {
        let by_default = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH].map(bit);
        self.mask("SigIgn") | (by_default.iter().sum::<u64>() & !self.mask("SigCgt"))
    }

    fn deliverable(&self) -> u64 {
        (self.mask("SigPnd") | self.mask("ShdPnd")) & !self.mask("SigBlk")
    }

    pub fn has_handler_for(&self, signal: i32) -> bool {
        self.mask("SigCgt") & bit(signal) != 0
    }

    /// Whether `signal` has been sent to the process, and not yet taken.
    pub fn has_pending(&self, signal: i32) -> bool {
        self.mask("ShdPnd") & bit(signal) != 0
    }

    fn mask(&self, name: &str) -> u64 {
        self.number(name, 16).unwrap_or(0)
    }

    fn number(&self, name: &str, radix: u32) -> Result<u64> {
        let value = self.field(name).ok_or(Errno::ESRCH)?;
        u64::from_str_radix(value, radix).map_err(|_| Errno::ESRCH)
    }

    fn field(&self, name: &str) -> Option<&str> {
        (self.0.split('\n')).find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"))
    }
}

fn bit(signal: i32) -> u64 {
    let index = signal.wrapping_sub(1).cast_unsigned();
    1u64.checked_shl(index).unwrap_or(0)
}

impl Guard {
    /// The caller's umask. It is looked up for each new file, since trapping `umask` would let a
    /// signal fail that call, which no program expects.
    pub(super) fn umask(&mut self, call: &Call) -> Result<Mode> {
        let read = |file: &File| {
            let mut start = [0; 128];
            let length = file.read_at(&mut start, 0).map_err(errno)?;
            let mask = Status::of(&start[..length]).number("Umask", 8)?;
            Ok(Mode::from_bits_truncate(mask as u32))
        };
        let known = self.last_status.as_ref();
        let known = known.filter(|(thread, _)| *thread == call.thread);
        if let Some(Ok(mask)) = known.map(|(_, file)| read(file)) {
            return Ok(mask);
        }
        let file = File::open(format!("/proc/{}/status", call.thread)).map_err(errno)?;
        read(&self.last_status.insert((call.thread, file)).1)
    }

    /// Creates something under the umask `mask`. The guard's threads share one umask, and masking
    /// the mode by hand would be wrong in a folder with a default ACL.
    pub(super) fn under_umask<T>(&self, mask: Mode, make: impl FnOnce() -> Result<T>) -> Result<T> {
        if mask == self.own_umask {
            return make();
        }
        sys::apart(|| {
            nix::sys::stat::umask(mask);
            make()
        })
    }
}
