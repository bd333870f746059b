//! Telling a signal that was sent to the supervisor's whole group from one sent to it alone.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getppid};

use super::guard::Status;
use super::sys;

/// A process that does nothing but belong to the supervisor's group, with its signals blocked. A
/// signal that is pending for it was sent to the whole group, as Ctrl-C is. The command has had
/// that one already, and must not get it twice. The kernel signals a group's newest member first.
pub struct Witness {
    pid: Pid,
    _stack: Vec<u8>,
}

impl Witness {
    pub fn start() -> Option<Self> {
        const STACK_BYTES: usize = 16 << 10;
        static SUPERVISOR: OnceLock<Pid> = OnceLock::new();
        extern "C" fn idle(_: *mut c_void) -> c_int {
            let _ = prctl::set_pdeathsig(Signal::SIGKILL);
            while Some(&getppid()) == SUPERVISOR.get() {
                rustix::event::pause();
            }
            0
        }
        SUPERVISOR.get_or_init(Pid::this);
        let mut stack = vec![0; STACK_BYTES];
        let top = stack.as_mut_ptr_range().end.map_addr(|top| top & !15);
        let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_FS | libc::SIGCHLD;
        // SAFETY: the child makes three calls that touch no memory but its stack, not even errno.
        // The stack is freed only once the child has been reaped.
        let pid = unsafe { libc::clone(idle, top.cast(), flags, ptr::null_mut()) };
        (pid > 0).then(|| Self {
            pid: Pid::from_raw(pid),
            _stack: stack,
        })
    }

    pub fn has_seen(&self, signal: u8) -> bool {
        Status::read(self.pid).is_ok_and(|it| it.has_pending(signal.into()))
    }

    pub fn dismiss(&self) {
        let _ = sys::kill(self.pid, libc::SIGKILL);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.dismiss();
        let _ = waitpid(self.pid, None);
    }
}
