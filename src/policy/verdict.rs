//! What was decided about one request.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::access::{Op, Zone};
use crate::classify::{Class, Effects};
use crate::decision::Decision;

/// A [`Decision`] that also says whom to ask. Mildest first, so that the strictest is the maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allow,
    /// A grant, else the judge, else the user.
    #[serde(alias = "elevate")]
    Judge,
    /// A grant, else the user.
    #[serde(alias = "confirm", alias = "ask")]
    User,
    Deny,
}

impl From<Outcome> for Decision {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Allow => Self::Allow,
            Outcome::Judge | Outcome::User => Self::Ask,
            Outcome::Deny => Self::Deny,
        }
    }
}

/// What a rule asks about goes to the user, never to the judge.
impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => Self::Allow,
            Decision::Ask => Self::User,
            Decision::Deny => Self::Deny,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What can be granted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Read a file or folder
    Read,
    /// Read and change a file or folder
    Write,
    /// Run a command that the mode or a rule asks about
    Run,
    /// Keep a secret-looking variable in the environment
    Env,
    /// Connect to a Unix socket
    Socket,
    /// Listen on a loopback port
    Listen,
    /// Connect to a host that the network settings leave out
    Host,
    /// Run one command with no sandbox at all
    Unsandboxed,
}

impl Kind {
    /// The file access that this kind stands for, if it is one.
    pub fn op(self) -> Option<Op> {
        match self {
            Self::Read => Some(Op::Read),
            Self::Write => Some(Op::Write),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Leave to do one thing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permit {
    pub kind: Kind,
    /// A real path, a variable, a port, a host or a command's text. Empty means any port.
    pub resource: String,
}

impl Permit {
    pub fn new(kind: Kind, resource: impl Into<String>) -> Self {
        let resource = resource.into();
        Self { kind, resource }
    }

    pub fn for_path(op: Op, path: &Path) -> Self {
        let kind = match op {
            Op::Read => Kind::Read,
            Op::Write => Kind::Write,
        };
        Self::new(kind, path.to_string_lossy())
    }
}

/// Something that a request may not do without approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    #[serde(flatten)]
    pub permit: Permit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<Zone>,
    pub outcome: Outcome,
    /// Why it is not simply allowed, as a phrase: "it is outside the workspace".
    pub reason: String,
    /// The allow rules that would settle it for good, each the narrowest that is useful.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// For something sensitive, the setting that would settle it for good. No prompt offers to save
    /// it: only the user may write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_hand: Option<Setting>,
}

/// An entry for a list in the config.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    /// For `[permissions] allow`.
    Rule(String),
    /// For `[credentials] allow`.
    Credentials(String),
}

impl Need {
    /// A need that no setting would settle.
    pub fn new(
        permit: Permit,
        zone: Option<Zone>,
        outcome: Outcome,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            permit,
            zone,
            outcome,
            reason: reason.into(),
            rules: Vec::new(),
            by_hand: None,
        }
    }

    /// The allow rules that would settle it for good, whoever has to write them.
    pub fn lasting_rules(&self) -> &[String] {
        match &self.by_hand {
            Some(Setting::Rule(rule)) => std::slice::from_ref(rule),
            _ => &self.rules,
        }
    }
}

/// Whether one part of a command may run, its paths aside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RuleMatch {
    pub outcome: Outcome,
    /// The rule that decided, and where it is written. `None` when the mode did.
    pub rule: Option<String>,
}

/// The answer to one request.
#[derive(Debug, Clone, Serialize)]
pub struct Verdict {
    /// Whether it may go ahead.
    pub decision: Decision,
    /// The class of its worst part.
    pub class: Class,
    /// Why, as a phrase.
    pub reason: String,
    /// Empty when the decision is to allow.
    pub needs: Vec<Need>,
    /// The class whose sandbox the command runs in.
    pub sandbox: Class,
    /// What the mode and the rules open for this command, once its needs are met.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opens: Vec<Permit>,
    /// For a file tool, the real paths that were checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// A call of any other tool than bash has one part.
    #[serde(flatten)]
    pub effects: Effects,
    /// One for each of the parts.
    pub rulings: Vec<RuleMatch>,
}
