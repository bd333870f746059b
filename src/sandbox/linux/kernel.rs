//! What this kernel can enforce.

use std::fs;

use nix::errno::Errno;

use super::{filter, sys};
use crate::host::Host;
use crate::sandbox::Error;

/// The `prctl` option, unknown to the kernel, that our seccomp filter answers with [`NESTED`].
pub const RESERVED_OPTION: u32 = u32::from_be_bytes(*b"piPM");
pub const NESTED: Errno = Errno::EOWNERDEAD;

pub const YAMA: &str = "kernel.yama.ptrace_scope is above 1, so no process may read another's \
    arguments. Set it to 1";
pub const LISTENER_HELD: &str = "another program already holds this process's seccomp listener. \
    On WSL2, turn mirrored networking off: set networkingMode=NAT in .wslconfig";

#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    /// The Landlock ABI in use.
    pub abi: i32,
    /// Whether the guard can take a copy of a command's descriptor. Docker does not let it.
    pub lends_descriptors: bool,
}

impl Kernel {
    /// `PI_PERM_LANDLOCK_ABI` caps the ABI. That changes the mechanisms, never the guarantees.
    pub fn probe(host: &Host) -> Result<Self, Error> {
        let abi = sys::landlock_abi().map_err(|errno| {
            Error::Host(format!("{}; nothing was run", match errno {
                Errno::EOPNOTSUPP => "Landlock is switched off: add it to the kernel's lsm= boot parameter",
                Errno::ENOSYS => "this kernel has no Landlock: pi-perm needs Linux 5.14 or later, built with it. RHEL 9 has it from 9.6",
                _ => "Landlock is blocked here: allow the landlock_* calls in the container's seccomp profile",
            }))
        })?;
        let cap = host
            .var("PI_PERM_LANDLOCK_ABI")
            .and_then(|cap| cap.to_str()?.parse().ok());
        let mut kernel = Self {
            abi: cap.map_or(abi, |cap: i32| cap.clamp(1, abi)),
            lends_descriptors: matches!(sys::pidfd_getfd(-1, -1), Err(Errno::EBADF)),
        };
        // Some RHEL 9 kernels claim ABI 6 and reject its scopes.
        if kernel.abi == 6 && !super::rules::scopes_work() {
            kernel.abi = 5;
        }
        Ok(kernel)
    }

    /// Whether a confined process can move a file from one folder to another.
    pub fn has_refer(self) -> bool {
        self.abi >= 2
    }

    /// Whether a call that the guard has received is safe from signals. That came in Linux 5.19
    /// with ABI 2, and is tied to it here so that a capped ABI tries the older way.
    pub fn may_have_killable_wait(self) -> bool {
        self.abi >= 2
    }

    /// Whether the guard and a caller can be woken on each other's processor, as from Linux 6.6.
    pub fn may_wake_in_place(self) -> bool {
        self.abi >= 3
    }

    pub fn has_truncate(self) -> bool {
        self.abi >= 3
    }

    /// Whether signals and abstract sockets can be kept inside the sandbox.
    pub fn has_scopes(self) -> bool {
        self.abi >= 6
    }

    /// Whether sockets with a path can be kept inside the sandbox.
    pub fn has_unix_rule(self) -> bool {
        self.abi >= 9
    }
}

/// Whether this process is inside a pi-perm sandbox. No variable can fake or hide the answer.
pub fn is_nested() -> bool {
    sys::unknown_prctl(RESERVED_OPTION) == Err(NESTED)
}

pub fn yama_forbids() -> bool {
    let scope = fs::read("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.first().is_some_and(|level| *level > b'1')
}

/// Why no guard can run here, if so.
pub fn guard_obstacle() -> Option<&'static str> {
    // A filter binds only the thread that installs it.
    let listen = || {
        nix::sys::prctl::set_no_new_privs()?;
        sys::install_filter(&filter::allow_all(), libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)
    };
    let held = std::thread::spawn(listen)
        .join()
        .is_ok_and(|got| matches!(got, Err(Errno::EBUSY)));
    held.then_some(LISTENER_HELD)
        .or(yama_forbids().then_some(YAMA))
}

pub fn no_guard(obstacle: &str) -> Error {
    Error::Host(format!(
        "this command needs the guard, and {obstacle}.\nOr set `landlock_only = true` under \
         [sandbox] in your config. Files in home stay unreadable then, but a writing command can \
         reach the workspace's secrets and protected paths, change the mode of any file of yours, and \
         before Linux 6.12 signal your other processes. Nothing was run."
    ))
}
