//! The process that the caller waits for, while the guard and the command run beneath it.
//!
//! The guard has to outlive the shell when jobs remain, so it cannot be that process itself.

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::{mem, ptr};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getppid};
use serde::{Deserialize, Serialize};

use super::guard::Status;
use super::start::Null;
use super::sys;
use crate::sandbox::{Error, PASSED_ON, Report, cannot};

/// The guard's last word. Until then the supervisor sends it each signal to pass on, as a byte.
#[derive(Debug, Serialize, Deserialize)]
pub enum Ending {
    /// The command did not start.
    Failed(String),
    Ended {
        report: Report,
        /// Whether the guard stays on for background jobs.
        lingers: bool,
    },
}

/// Forks the guard, which gets its end of a channel and the signal mask that the command should
/// start with, and waits until the command has ended.
pub fn run(proxy: Option<Pid>, guard: impl FnOnce(UnixStream, SigSet)) -> Result<Report, Error> {
    let (channel, guards_end) = UnixStream::pair().map_err(cannot("start the guard"))?;
    let signals = SigSet::from_iter(PASSED_ON);
    let mask = signals
        .thread_swap_mask(SigmaskHow::SIG_BLOCK)
        .map_err(cannot("block signals"))?;
    sys::restore_default(Signal::SIGCHLD);
    // SAFETY: any thread that this process started has ended or is idle, and holds no lock.
    let pid = match unsafe { fork() }.map_err(cannot("start the guard"))? {
        ForkResult::Parent { child } => child,
        ForkResult::Child => {
            drop(channel);
            guard(guards_end, mask);
            sys::exit(0);
        }
    };
    drop(guards_end);
    // Freeing the plan would only copy the pages that it shares with the guard.
    mem::forget(guard);
    if let Ok(null) = Null::open() {
        null.replace_input_and_output();
    }

    let mut witness = Witness::start();
    let ending = wait(channel, &signals, &mut witness).unwrap_or_else(|_| Ending::Ended {
        report: Report {
            status: libc::SIGKILL,
            notices: vec!["the guard was killed, so the command can change nothing more".into()],
            ..Report::default()
        },
        lingers: false,
    });
    witness.iter().for_each(Witness::dismiss);
    // In a container there may be no init to reap them.
    if !matches!(ending, Ending::Ended { lingers: true, .. }) {
        let _ = waitpid(pid, None);
        let _ =
            proxy.map(|proxy| sys::kill(proxy, libc::SIGKILL).and_then(|()| waitpid(proxy, None)));
    }
    match ending {
        Ending::Failed(message) => Err(Error::Host(message)),
        Ending::Ended { report, .. } => Ok(report),
    }
}

fn wait(
    mut channel: UnixStream,
    signals: &SigSet,
    witness: &mut Option<Witness>,
) -> io::Result<Ending> {
    let signals = SignalFd::with_flags(signals, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    loop {
        let mut ready =
            [channel.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if poll(&mut ready, PollTimeout::NONE).is_ok() && ready[0].any() == Some(true) {
            break;
        }
        let mut own = Vec::new();
        while let Some(signal) = signals.read_signal()? {
            own.push(signal.ssi_signo as u8);
        }
        let seen = witness.as_ref().and_then(|it| Status::read(it.pid).ok());
        let count = own.len();
        own.retain(|signal| {
            !seen
                .as_ref()
                .is_some_and(|it| it.has_pending((*signal).into()))
        });
        if own.len() < count {
            *witness = Witness::start();
        }
        let _ = channel.write_all(&own);
    }
    // A signal that the guard never read makes the end of the channel an error.
    let mut text = Vec::new();
    let _ = channel.read_to_end(&mut text);
    Ok(serde_json::from_slice(&text)?)
}

/// A process that does nothing but belong to the supervisor's group, with its signals blocked. A
/// signal that is pending for it was sent to the whole group, as Ctrl-C is. The command has had
/// that one already, and must not get it twice. The kernel signals a group's newest member first.
struct Witness {
    pid: Pid,
    _stack: Vec<u8>,
}

impl Witness {
    fn start() -> Option<Self> {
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

    fn dismiss(&self) {
        let _ = sys::kill(self.pid, libc::SIGKILL);
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.dismiss();
        let _ = waitpid(self.pid, None);
    }
}
