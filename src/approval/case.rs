//! A request and its verdict, as grants name it and the audit log records it.

use serde_json::{Value, json};

use crate::decision::Decision;
use crate::host::Host;
use crate::policy::{Kind, Need, Permit, Policy, Request, Verdict};
use crate::store;
use crate::store::audit::{Decider, Entry, Item, Log};

#[derive(Debug, Clone)]
pub(super) struct Case {
    pub host: Host,
    /// What a grant is bound to: a command's text, or a tool call as `tool(input)`, which bash
    /// cannot run.
    pub subject: String,
    /// Whether an approval is for `subject` alone. It is not when no command was named.
    pub binds: bool,
    pub mode: String,
    pub tool: String,
    pub input: Value,
    pub verdict: Verdict,
}

impl Case {
    pub fn new(policy: &Policy, request: &Request, verdict: &Verdict) -> Self {
        Self {
            host: policy.access.host.clone(),
            subject: subject(request, verdict),
            mode: policy.mode.name.clone(),
            tool: request.tool.clone(),
            input: request.input.clone(),
            binds: true,
            verdict: verdict.clone(),
        }
    }

    pub fn entry(&self, decision: Decision, by: Decider, reason: &str) -> Entry {
        let item = |need: &Need| Item {
            rules: need.rules.clone(),
            ..item(&need.permit, &need.reason)
        };
        Entry {
            session: self.host.session().map(str::to_owned),
            mode: self.mode.clone(),
            cwd: self.host.cwd.to_string_lossy().into_owned(),
            tool: self.tool.clone(),
            command: self.subject.clone(),
            class: self.verdict.class.to_string(),
            verdict: decision,
            by,
            reason: reason.to_owned(),
            needs: self.verdict.needs.iter().map(item).collect(),
            granted: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// Writes a line of the audit log, and gives the log for further ones.
    pub fn record(&self, entry: Entry) -> Result<Log, store::Error> {
        Log::record(&self.host, entry)
    }
}

pub(super) fn item(permit: &Permit, reason: &str) -> Item {
    Item {
        kind: permit.kind.to_string(),
        resource: permit.resource.clone(),
        reason: reason.to_owned(),
        rules: Vec::new(),
    }
}

/// Whether a permit is for the command as a whole, which its binding names.
pub(super) fn is_for_command(kind: Kind) -> bool {
    matches!(kind, Kind::Run | Kind::Unsandboxed)
}

/// A file tool is named by its paths alone, so that what it writes is not stored or logged.
fn subject(request: &Request, verdict: &Verdict) -> String {
    let tool = request.name();
    match request.command() {
        Some(command) => command.text(),
        _ if verdict.paths.is_empty() => format!("{tool}({})", request.input),
        _ => {
            let paths = verdict
                .paths
                .iter()
                .map(|path| json!(path.to_string_lossy()).to_string());
            format!("{tool}({})", Vec::from_iter(paths).join(", "))
        }
    }
}
