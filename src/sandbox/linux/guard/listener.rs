//! The guard's end of the seccomp filter: taking calls, and answering them.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::Result;
use nix::errno::Errno;

use seccompiler::sock_filter;

use crate::sandbox::linux::ptrace::{ERESTARTNOINTR, ERESTARTSYS};
use crate::sandbox::linux::{Kernel, sys};

#[derive(Debug)]
pub struct Listener {
    fd: OwnedFd,
    /// Whether a signal can take a caller out of a call that the guard has received.
    pub can_be_interrupted: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Reply {
    Value(i64),
    Error(Errno),
    /// The kernel carries the call out.
    Continue,
    /// End the call as a signal does. The caller must have one pending.
    Interrupted,
    /// Start the call again after the stop that the caller must have pending.
    Restart,
}

impl Listener {
    /// Installs the filter on the calling thread.
    pub fn install(filter: &[sock_filter], kernel: Kernel) -> Result<Self> {
        let install = |more| {
            let fd = sys::install_filter(filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | more)?;
            Ok(Self {
                fd: fd.ok_or(Errno::EBADF)?,
                can_be_interrupted: more == 0,
            })
        };
        if !kernel.may_have_killable_wait() {
            return install(0);
        }
        match install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
            Err(Errno::EINVAL) => install(0),
            listener => listener,
        }
    }

    /// Whether the guard and the caller are woken on each other's processor.
    pub fn wake_in_place(&self, on: bool, kernel: Kernel) {
        let on = on && kernel.may_wake_in_place();
        // SAFETY: the request takes its one flag by value. Before Linux 6.6 it fails, harmlessly.
        unsafe {
            libc::ioctl(
                self.fd.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
                usize::from(on),
            )
        };
    }

    pub fn receive(&self) -> Result<seccomp_notif> {
        let mut call = MaybeUninit::<seccomp_notif>::zeroed();
        // SAFETY: the request fills in one zeroed `seccomp_notif`.
        Errno::result(unsafe {
            libc::ioctl(
                self.fd.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                call.as_mut_ptr(),
            )
        })?;
        // SAFETY: it holds only integers.
        Ok(unsafe { call.assume_init() })
    }

    /// Ends a call, and says whether the caller was still in it.
    pub fn reply(&self, id: u64, reply: Reply) -> bool {
        let (val, error, flags) = match reply {
            Reply::Value(value) => (value, 0, 0),
            Reply::Error(errno) => (0, -(errno as i32), 0),
            Reply::Continue => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Interrupted => (0, -ERESTARTSYS, 0),
            Reply::Restart => (0, -ERESTARTNOINTR, 0),
        };
        let response = seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        // SAFETY: the request reads one `seccomp_notif_resp`.
        unsafe {
            libc::ioctl(
                self.fd.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &response,
            ) == 0
        }
    }

    pub fn is_waiting(&self, id: u64) -> bool {
        // SAFETY: the request reads one 64-bit integer.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0 }
    }

    /// Copies a descriptor into the caller. With `respond`, its number is the call's result.
    pub fn add_fd(
        &self,
        id: u64,
        fd: BorrowedFd<'_>,
        close_on_exec: bool,
        respond: bool,
    ) -> Result<i32> {
        let request = seccomp_notif_addfd {
            id,
            flags: if respond {
                libc::SECCOMP_ADDFD_FLAG_SEND as u32
            } else {
                0
            },
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        Errno::result(unsafe {
            libc::ioctl(
                self.fd.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                &request,
            )
        })
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
