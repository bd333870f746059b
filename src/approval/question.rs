//! What the user is asked, and may answer. Every front end draws the same question.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::classify::Class;
use crate::policy::Need;

/// What the user can answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    /// This command, this time.
    Once,
    /// Session grants. Leave to run covers this exact command only.
    Session,
    /// Allow rules in this project's local config.
    Project,
    /// Allow rules in the global config.
    Always,
    /// Refuse the request.
    Deny,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A choice and the words for it, which name any rules that it saves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub choice: Choice,
    pub label: String,
}

/// What the user is asked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// The agent's name for the tool.
    pub tool: String,
    /// Exactly as given, so it must be escaped to be shown.
    pub command: String,
    /// The folder that the request was made in.
    pub cwd: String,
    /// The request's class.
    pub class: Class,
    /// What no grant covers.
    pub needs: Vec<Need>,
    /// A line for each need, then what the judge said. Safe to show.
    pub reasons: Vec<String>,
    /// Further lines from whoever asks. They must be escaped to be shown.
    #[serde(default)]
    pub detail: Vec<String>,
    /// What [`Choice::Project`] and [`Choice::Always`] would save. They must be escaped to be shown.
    #[serde(default)]
    pub rules: Vec<String>,
    /// From [`Choice::Once`] to [`Choice::Deny`], which are always there.
    pub choices: Vec<Offer>,
}

impl Question {
    /// Whether the user may answer with `choice`.
    pub fn offers(&self, choice: Choice) -> bool {
        self.choices.iter().any(|offer| offer.choice == choice)
    }
}

/// The user's answer to a [`Question`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// What they chose.
    pub choice: Choice,
    /// What the user added, for the model and the audit log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl From<Choice> for Answer {
    fn from(choice: Choice) -> Self {
        Self { choice, note: None }
    }
}
