//! The process that the caller waits for, while the guard and the command run beneath it.
//!
//! The guard has to outlive the shell when jobs remain, so it cannot be that process itself.

use std::io::{self, Read, Write};
use std::mem;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpgrp};
use serde::{Deserialize, Serialize};

use super::start::Null;
use super::sys;
use super::witness::Witness;
use crate::sandbox::{Error, PASSED_ON, Report, cannot};

/// Marks a signal that was sent to the process group which the supervisor leads.
pub const TO_GROUP: u8 = 0x80;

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
        let mut got = Vec::new();
        while let Some(signal) = signals.read_signal()? {
            got.push(signal.ssi_signo as u8);
        }
        let (to_group, own): (Vec<u8>, _) = (got.into_iter())
            .partition(|signal| witness.as_ref().is_some_and(|it| it.has_seen(*signal)));
        let _ = channel.write_all(&own);
        if !to_group.is_empty() {
            *witness = Witness::start();
            if getpgrp() == Pid::this() {
                let _ = channel.write_all(&Vec::from_iter(
                    to_group.iter().map(|signal| signal | TO_GROUP),
                ));
            }
        }
    }
    // A signal that the guard never read makes the end of the channel an error.
    let mut text = Vec::new();
    let _ = channel.read_to_end(&mut text);
    Ok(serde_json::from_slice(&text)?)
}
