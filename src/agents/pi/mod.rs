//! The Rust side of the Pi extension: installing it, and answering what it asks.
//!
//! The extension in `extension/` holds no policy. It writes JSON lines to [`bridge::serve`] and
//! draws what comes back.

#![forbid(unsafe_code)]

mod asking;
pub mod bridge;
mod dialog;
pub mod file;
mod gate;
pub mod install;
mod launch;
mod paths;
mod reading;
pub mod rivals;
mod session;
mod subagent;
mod tools;
mod view;
mod wire;

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use serde::Deserialize;

pub use launch::Pass;
pub use tools::ToolCall;

use crate::{approval, engine, policy, store};

/// Why the extension gets no answer. It then blocks the call.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Policy(#[from] policy::Error),
    #[error(transparent)]
    Approval(#[from] approval::Error),
    #[error(transparent)]
    Invalid(#[from] approval::grants::Invalid),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("bad request: {0}")]
    Request(#[from] serde_json::Error),
    #[error("the extension is of another version")]
    Version,
    #[error("cannot tell where this binary is")]
    Binary,
    #[error("lost touch with the extension: {0}")]
    Wire(#[from] io::Error),
}

/// `policies/pi.toml`, which says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Presentation {
    rivals: Vec<String>,
    claimed: Vec<String>,
    cycle: Vec<String>,
    briefing: String,
    modes: BTreeMap<String, view::Look>,
    subagent: subagent::Fields,
    plan_words: session::Words,
}

static PRESENTATION: LazyLock<Presentation> = LazyLock::new(|| built_in!("pi"));
