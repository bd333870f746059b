//! pi-perm reads a shell command, decides whether it may run, and runs it in a kernel sandbox cut
//! to fit that decision.
//!
//! ```text
//! text -> Script -> Effects -> Verdict -> approval -> Plan -> backend
//!          shell    classify    policy    approval    sandbox
//! ```
//!
//! Imports follow the arrows and never run back. [`host`], [`store`] and [`text`] lie beneath all
//! of them, and [`cli`] above.

/// Parses `policies/$name.toml`, which the build has turned into JSON.
macro_rules! built_in {
    ($name:literal) => {
        serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/", $name, ".json")))
            .expect(concat!("policies/", $name, ".toml fits its type"))
    };
}

pub mod agents;
pub mod approval;
pub mod classify;
pub mod cli;
mod decision;
pub mod engine;
pub mod host;
pub mod policy;
pub mod sandbox;
pub mod shell;
pub mod store;
pub mod text;
