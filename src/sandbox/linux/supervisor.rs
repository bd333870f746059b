//! The process that the caller waits for, while the guard and the command run beneath it.
//!
//! The guard has to outlive the shell when jobs remain, so it cannot be that process itself.

use std::fs::File;
use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stdin, dup2_stdout, fork};
use serde::{Deserialize, Serialize};

use super::sys;
use crate::sandbox::{Error, PASSED_ON, Report, cannot};

/// The guard's last word. Until then the supervisor sends it each signal that it gets, as a byte.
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
    // A pipe must close when the command closes it.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (dup2_stdin(&null), dup2_stdout(&null));
    }

    let ending = wait(channel, &signals).unwrap_or_else(|_| Ending::Ended {
        report: Report {
            status: libc::SIGKILL,
            notices: vec!["the guard was killed, so the command can change nothing more".into()],
            ..Report::default()
        },
        lingers: false,
    });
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

fn wait(mut channel: UnixStream, signals: &SigSet) -> io::Result<Ending> {
    let signals = SignalFd::with_flags(signals, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    loop {
        let mut ready =
            [channel.as_fd(), signals.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if poll(&mut ready, PollTimeout::NONE).is_ok() && ready[0].any() == Some(true) {
            break;
        }
        while let Some(signal) = signals.read_signal()? {
            let _ = channel.write_all(&[signal.ssi_signo as u8]);
        }
    }
    // A signal that the guard never read makes the end of the channel an error.
    let mut text = Vec::new();
    let _ = channel.read_to_end(&mut text);
    Ok(serde_json::from_slice(&text)?)
}
