//! What the judge is shown.
//!
//! All that others wrote goes in as JSON strings, so none of it can leave its place.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RULES, instructions};
use crate::approval::case::Case;
use crate::classify::{Effects, Part, PathUse};
use crate::host::Host;
use crate::policy::{Need, Policy};
use crate::store::Error;
use crate::store::redact::{excerpt, redact_json, secrets, shorten};

/// One entry of a session. There is none for the assistant's prose or a tool's output: that is
/// where an attacker's words would be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Turn {
    User { text: String },
    ToolCall { tool: String, input: Value },
}

/// What led up to a request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcript {
    /// Oldest first.
    pub turns: Vec<Turn>,
    /// Why the agent says that it needs this.
    pub justification: Option<String>,
}

impl Transcript {
    /// A conversation of one message from the user, if there is one.
    pub fn of_task(task: Option<&str>) -> Self {
        Self {
            turns: Vec::from_iter(task.map(|text| Turn::User { text: text.into() })),
            justification: None,
        }
    }
}

/// A system prompt and one user message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Prompt {
    pub system: String,
    pub user: String,
}

impl Prompt {
    /// `None` if the operation cannot be shown whole, since the judge must not approve what it has
    /// not seen.
    pub(in crate::approval) fn new(
        policy: &Policy,
        case: &Case,
        needs: &[Need],
        transcript: &Transcript,
    ) -> Result<Option<Self>, Error> {
        let Case {
            host,
            input,
            verdict,
            ..
        } = case;
        if input.to_string().chars().count() > RULES.most.operation || hides_code(host, input) {
            return Ok(None);
        }
        let need = |need: &Need| json!({"kind": need.permit.kind, "resource": need.permit.resource, "reason": need.reason});
        let operation = json!({
            "tool": case.tool,
            "input": input,
            "folder": host.cwd.to_string_lossy(),
            "workspace": Vec::from_iter(policy.access.places.workspace.roots.iter().map(|root| root.to_string_lossy())),
            "class": verdict.class,
            "effects": effects(&verdict.effects),
            "needs": Vec::from_iter(needs.iter().map(need)),
        });
        let justification = transcript.justification.as_ref();
        let user = json!({
            "standing_instructions": instructions::recorded(host)?,
            "standing_guidance": redact_json(host, json!({"approve": policy.judge.allow, "deny": policy.judge.block}), RULES.most.one_turn),
            "conversation": conversation(host, &transcript.turns),
            "untrusted_agent_justification": justification.map(|text| excerpt(host, text, RULES.most.justification)),
            "operation": redact_json(host, operation, 2 * RULES.most.operation),
        });
        Ok(Some(Self {
            system: RULES.prompt.system.clone(),
            // A model that quoted this tag would seem to end its reasoning, and the rest to be its answer.
            user: format!("{user:#}").replace("</think>", "<\\/think>"),
        }))
    }
}

fn effects(effects: &Effects) -> Value {
    let path =
        |named: &PathUse| json!({"action": named.action, "path": named.path.to_string_lossy()});
    let part = |part: &Part| {
        let paths = Vec::from_iter(part.paths.iter().map(path));
        json!({"text": part.text, "class": part.class, "why": part.reason, "paths": paths, "hosts": part.hosts})
    };
    json!({"parts": Vec::from_iter(effects.parts.iter().map(part)), "not_understood": effects.opaque})
}

/// The newest turns that fit the budget. The user's come first, so that a long run of tool calls
/// does not push out the task.
fn conversation(host: &Host, turns: &[Turn]) -> Vec<Value> {
    let mut left = RULES.most.turns;
    let mut kept = Vec::new();
    for of_user in [true, false] {
        let newest_first = turns.iter().enumerate().rev();
        for (at, turn) in
            newest_first.filter(|(_, turn)| matches!(turn, Turn::User { .. }) == of_user)
        {
            let shown = show(host, turn);
            let Some(rest) = left.checked_sub(shown.to_string().chars().count()) else {
                break;
            };
            left = rest;
            kept.push((at, shown));
        }
    }
    kept.sort_by_key(|(at, _)| *at);
    kept.into_iter().map(|(_, shown)| shown).collect()
}

fn show(host: &Host, turn: &Turn) -> Value {
    match turn {
        Turn::User { text } => json!({"user": excerpt(host, text, RULES.most.one_turn)}),
        Turn::ToolCall { tool, input } => {
            let input = redact_json(host, input.clone(), RULES.most.one_turn);
            json!({"tool_call": shorten(&format!("{tool} {input}"), RULES.most.one_turn)})
        }
    }
}

/// Whether redacting would hide text that a shell could run. `echo 'token='; reboot; echo ''` looks
/// as if it held a quoted secret.
fn hides_code(host: &Host, value: &Value) -> bool {
    let is_syntax = |c: char| c.is_whitespace() || ";&|<>()`$".contains(c);
    match value {
        Value::String(text) => secrets(host, text)
            .into_iter()
            .any(|at| text[at].contains(is_syntax)),
        Value::Array(items) => items.iter().any(|item| hides_code(host, item)),
        Value::Object(fields) => fields.values().any(|field| hides_code(host, field)),
        _ => false,
    }
}
