//! The `ptrace` requests that the guard's tracer makes. nix's take no real-time signal.

use std::ffi::{c_int, c_long, c_uint};

use nix::Result;
use nix::errno::Errno;
use nix::unistd::Pid;

/// The kernel's own results for an interrupted call. After the first it starts the call again
/// unless a handler without `SA_RESTART` runs, after the second in any case, and after the third
/// unless any handler runs.
pub const ERESTARTSYS: i32 = 512;
pub const ERESTARTNOINTR: i32 = 513;
pub const ERESTARTNOHAND: i32 = 514;

/// Whether an interrupted call can be made to start again. On aarch64 the kernel has settled that
/// before the tracer gets to see the thread.
pub const CAN_RESTART: bool = cfg!(target_arch = "x86_64");

/// Why a traced thread has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// This signal is about to be delivered.
    Signal(c_int),
    /// Its process has been stopped, as by Ctrl-Z.
    Group,
    Exec,
    /// On its way into or out of a call.
    Call,
    Other,
}

impl Stop {
    /// From a status as `wait` gives it.
    pub fn of(status: c_int) -> Self {
        match (status >> 16, libc::WSTOPSIG(status)) {
            (0, signal) if signal == libc::SIGTRAP | 0x80 => Self::Call,
            (0, signal) => Self::Signal(signal),
            (libc::PTRACE_EVENT_EXEC, _) => Self::Exec,
            (libc::PTRACE_EVENT_STOP, signal) if signal != libc::SIGTRAP => Self::Group,
            _ => Self::Other,
        }
    }

    fn signal(self) -> usize {
        match self {
            Self::Signal(signal) => signal as usize,
            _ => 0,
        }
    }
}

/// A request whose data is a number.
fn request(request: c_uint, thread: Pid, address: usize, data: usize) -> Result<()> {
    // SAFETY: no caller's request takes `address` or `data` for a pointer into this process.
    let result = unsafe {
        libc::syscall(
            libc::SYS_ptrace,
            request as usize,
            thread.as_raw() as usize,
            address,
            data,
        )
    };
    Errno::result(result).map(drop)
}

/// Traces a thread, and those that it starts or forks, without stopping it.
pub fn seize(thread: Pid) -> Result<()> {
    let options = libc::PTRACE_O_TRACECLONE
        | libc::PTRACE_O_TRACEFORK
        | libc::PTRACE_O_TRACEEXEC
        | libc::PTRACE_O_TRACESYSGOOD;
    request(libc::PTRACE_SEIZE, thread, 0, options as usize)
}

/// Has a thread stop. Fails unless this thread traces it.
pub fn interrupt(thread: Pid) -> Result<()> {
    request(libc::PTRACE_INTERRUPT, thread, 0, 0)
}

/// Has a thread do what it would have done untraced.
pub fn resume(thread: Pid, stop: Stop) -> Result<()> {
    match stop {
        Stop::Group => request(libc::PTRACE_LISTEN, thread, 0, 0),
        _ => request(libc::PTRACE_CONT, thread, 0, stop.signal()),
    }
}

/// Drops the signal that a thread stopped for, and has it stop again at its next call.
pub fn resume_until_call(thread: Pid) -> Result<()> {
    request(libc::PTRACE_SYSCALL, thread, 0, 0)
}

pub fn detach(thread: Pid, stop: Stop) -> Result<()> {
    request(libc::PTRACE_DETACH, thread, 0, stop.signal())
}

/// At [`Stop::Exec`], the id that the thread had before it took over its process's.
pub fn former_id(thread: Pid) -> Option<Pid> {
    let id = nix::sys::ptrace::getevent(thread).ok()?;
    Some(Pid::from_raw(id as i32))
}

/// Sets the result of the call that a stopped thread was in.
pub fn set_result(thread: Pid, value: i64) -> Result<()> {
    let call = CallState::of(thread).ok_or(Errno::ESRCH)?;
    call.returning(value).set(thread)
}

/// The registers of a stopped thread, as far as they are about the call that it was in.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub struct CallState(libc::user_regs_struct);

#[cfg(target_arch = "x86_64")]
impl CallState {
    pub fn of(thread: Pid) -> Option<Self> {
        nix::sys::ptrace::getregs(thread).ok().map(Self)
    }

    /// Negative if the thread was in no call.
    pub fn number(&self) -> c_long {
        self.0.orig_rax.cast_signed()
    }

    pub fn arguments(&self) -> [u64; 6] {
        let it = &self.0;
        [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9]
    }

    pub fn result(&self) -> i64 {
        self.0.rax.cast_signed()
    }

    pub fn returning(mut self, value: i64) -> Self {
        self.0.rax = value.cast_unsigned();
        self
    }

    /// A `write` of what this short one left over.
    pub fn advanced(mut self) -> Self {
        self.0.rsi = self.0.rsi.wrapping_add(self.0.rax);
        self.0.rdx = self.0.rdx.wrapping_sub(self.0.rax);
        self
    }

    pub fn set(self, thread: Pid) -> Result<()> {
        nix::sys::ptrace::setregs(thread, self.0)
    }
}

/// Where [`CAN_RESTART`] is false, no thread has one.
#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy)]
pub struct CallState;

#[cfg(not(target_arch = "x86_64"))]
impl CallState {
    pub fn of(_: Pid) -> Option<Self> {
        None
    }

    pub fn number(&self) -> c_long {
        -1
    }

    pub fn arguments(&self) -> [u64; 6] {
        [0; 6]
    }

    pub fn result(&self) -> i64 {
        0
    }

    pub fn returning(self, _: i64) -> Self {
        self
    }

    pub fn advanced(self) -> Self {
        self
    }

    pub fn set(self, _: Pid) -> Result<()> {
        Err(Errno::ENOSYS)
    }
}
