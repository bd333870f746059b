//! From an approved command to a confined process: one [`Plan`], and a backend for each system.

mod environment;
#[cfg(target_os = "linux")]
pub mod linux;
#[cfg_attr(
    not(target_os = "macos"),
    allow(dead_code, reason = "elsewhere only its profile is shown")
)]
pub mod macos;
mod network;
mod plan;
mod private;
mod program;
pub mod proxy;
mod recorder;
mod report;
mod survey;

use std::io;

use nix::sys::signal::Signal;

#[cfg(target_os = "linux")]
pub use linux::{Pause, Sandbox, die_of, is_nested};
#[cfg(target_os = "macos")]
pub use macos::{Pause, Sandbox, die_of, is_nested};
pub use network::Network;
pub use plan::{Plan, Spec};
pub use program::Program;
pub use recorder::{Recorder, WorkspaceTerrain};
pub use report::{Afterwards, Log, Reason, Refusal, Report};
pub use survey::Survey;

/// The signals that are passed on to the command.
const PASSED_ON: [Signal; 8] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGWINCH,
];

/// Why a sandbox could not be built or entered. The command has not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The host cannot keep a promise. The text says what would fix it.
    #[error("{0}")]
    Host(String),
    #[error("cannot {step}: {source}")]
    Step { step: String, source: io::Error },
    #[error(transparent)]
    Store(#[from] crate::store::Error),
}

/// For `map_err`: says which step failed.
fn cannot<E: Into<io::Error>>(step: &str) -> impl FnOnce(E) -> Error {
    move |source| Error::Step {
        step: step.to_owned(),
        source: source.into(),
    }
}
