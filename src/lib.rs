//! pi-perm reads a shell command, decides whether it may run, and runs it in a kernel sandbox cut
//! to fit that decision. This library is its engine, for an agent that embeds it.
//!
//! ```
//! use pi_perm::{Command, Decision, Engine, Host, Options, Request, System};
//!
//! # let home = tempfile::tempdir()?;
//! # let home = home.path().canonicalize()?;
//! // `Host::current()` describes the running process instead.
//! let host = Host {
//!     system: System::NATIVE,
//!     cwd: home.join("app"),
//!     home,
//!     binary: None,
//!     vars: Default::default(),
//! };
//! let mut engine = Engine::new(&host, Options::default())?;
//! let policy = engine.policy(None)?;
//! for (script, expected) in [("git status", Decision::Allow), ("git push --force", Decision::Ask)] {
//!     let request = Request::from(Command::Script(script.into()));
//!     assert_eq!(pi_perm::decide(policy, &request)?.decision, expected);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Launch`] goes on to get approval through an [`Asker`], and runs the command. [`Gate`] gets
//! approval ahead of the run.

#![cfg_attr(not(feature = "internals"), deny(missing_docs))]

/// Parses `policies/$name.toml`, which the build has turned into JSON.
macro_rules! built_in {
    ($name:literal) => {
        serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/", $name, ".json")))
            .expect(concat!("policies/", $name, ".toml fits its type"))
    };
}

mod agents;
mod approval;
mod classify;
mod cli;
mod decision;
mod engine;
mod host;
mod policy;
mod sandbox;
mod shell;
mod store;
mod text;

pub use approval::{Answer, Asker, Choice, Error as ApprovalError};
pub use approval::{
    Pending, Question,
    judge::{Opinion, Transcript},
};
pub use classify::{Class, Command, PathOp, PathUse};
pub use decision::Decision;
pub use engine::{Clearance, Ended, Engine, Error, Gate, Launch, decide};
pub use host::{Host, System};
pub use policy::access::Op;
pub use policy::{Action, Files, Options, OtherTool, Policy, Request, Verdict};
pub use sandbox::Program;

#[doc(hidden)]
pub use cli::main;

/// The private modules, for this project's tests, benchmarks and fuzzers.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    macro_rules! open {
        ($($layer:ident),*) => { $(pub mod $layer { pub use crate::$layer::*; })* };
    }
    open!(
        approval, classify, cli, host, policy, sandbox, shell, store, text
    );
}
