//! The `ptrace` requests that the guard's tracer makes. nix's take no real-time signal.

use std::ffi::{c_int, c_long, c_uint};

use nix::Result;
use nix::errno::Errno;
use nix::unistd::Pid;

/// The kernel's own results for an interrupted call. After the first it starts the call again
/// unless a handler without `SA_RESTART` runs, and after the second in any case.
pub const ERESTARTSYS: i32 = 512;
pub const ERESTARTNOINTR: i32 = 513;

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
    Other,
}

impl Stop {
    /// From a status as `wait` gives it.
    pub fn of(status: c_int) -> Self {
        match (status >> 16, libc::WSTOPSIG(status)) {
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
    let options = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEEXEC;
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

pub fn detach(thread: Pid, stop: Stop) -> Result<()> {
    request(libc::PTRACE_DETACH, thread, 0, stop.signal())
}

/// At [`Stop::Exec`], the id that the thread had before it took over its process's.
pub fn former_id(thread: Pid) -> Option<Pid> {
    let id = nix::sys::ptrace::getevent(thread).ok()?;
    Some(Pid::from_raw(id as i32))
}

/// The number and arguments of the call that a stopped thread was in, if that ended with [`ERESTARTSYS`].
#[cfg(target_arch = "x86_64")]
pub fn interrupted_call(thread: Pid) -> Option<(c_long, [u64; 6])> {
    let it = nix::sys::ptrace::getregs(thread).ok()?;
    let arguments = [it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9];
    (it.rax.cast_signed() == -i64::from(ERESTARTSYS))
        .then_some((it.orig_rax.cast_signed(), arguments))
}

/// Sets the result of the call that a stopped thread was in.
#[cfg(target_arch = "x86_64")]
pub fn set_result(thread: Pid, value: i64) -> Result<()> {
    let offset = std::mem::offset_of!(libc::user_regs_struct, rax);
    request(libc::PTRACE_POKEUSER, thread, offset, value as usize)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn interrupted_call(_: Pid) -> Option<(c_long, [u64; 6])> {
    None
}

#[cfg(not(target_arch = "x86_64"))]
pub fn set_result(_: Pid, _: i64) -> Result<()> {
    Err(Errno::ENOSYS)
}
