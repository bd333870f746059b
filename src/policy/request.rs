//! One action to decide on, in terms that hold for every agent.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::access::Op;
use crate::classify::{Command, PathUse};

/// A tool call, as an agent's adapter has translated it.
#[derive(Debug, Clone)]
pub struct Request {
    /// The agent's name for the tool. Rules may name it, and prompts and the log show it.
    pub tool: String,
    /// The tool's arguments, for rules about them and for the judge.
    pub input: Value,
    /// What the call does.
    pub action: Action,
}

/// What a tool call does.
#[derive(Debug, Clone)]
pub enum Action {
    /// Runs a shell command.
    Shell(Command),
    /// Reads or changes files.
    Files(Files),
    /// Fetches this URL, or one that could not be read.
    Fetch(Option<String>),
    /// Anything else.
    Other(OtherTool),
}

/// What a file tool touches.
#[derive(Debug, Clone)]
pub struct Files {
    /// Whether it reads or writes.
    pub op: Op,
    /// Every path that it may touch.
    pub uses: Vec<PathUse>,
    /// The names that rules know the tool by, such as `Edit`, beside its own.
    pub rule_names: Vec<String>,
    /// The real paths among `uses` that are the agent's plan, which plan mode may write.
    pub plans: Vec<PathBuf>,
}

/// What is known of a tool that is neither a shell nor a file tool.
#[derive(Debug, Clone, Default)]
pub struct OtherTool {
    /// Whether it touches nothing beyond `escapes` and `writes`.
    pub is_harmless: bool,
    /// The arguments with which it acts outside the sandbox, each with a phrase that says how.
    pub escapes: Vec<(String, String)>,
    /// The files that it writes by itself.
    pub writes: Vec<Request>,
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        Self {
            tool: "bash".into(),
            input: json!({ "command": command.text() }),
            action: Action::Shell(command),
        }
    }
}

impl Request {
    /// The shell command, if that is what it runs.
    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Shell(command) => Some(command),
            _ => None,
        }
    }

    /// The tool's name as rules and grants compare it.
    pub(crate) fn name(&self) -> String {
        self.tool.trim().to_ascii_lowercase()
    }
}
