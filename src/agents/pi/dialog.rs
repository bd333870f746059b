//! The permission dialog: what it says, and what its answers mean.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session::BYPASS;
use crate::approval::{Answer, Choice, Question};
use crate::classify::Class;
use crate::host::Host;
use crate::host::paths::below;
use crate::policy::{Kind, Need, Permit};
use crate::text::{printable, printable_path};

/// How many lines of a file's new contents are shown. A command is always shown whole.
const CONTENT_LINES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Pick {
    AcceptEdits,
    Bypass,
    Abort,
    #[serde(untagged)]
    Plain(Choice),
}

#[derive(Debug, Deserialize)]
pub struct Reply {
    choice: Pick,
    reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Button {
    id: Pick,
    label: &'static str,
    takes_reason: bool,
}

/// All of its text is safe to print.
#[derive(Serialize)]
pub struct Dialog {
    title: String,
    subject: Vec<String>,
    /// Whether lines of the subject that start with `+` or `-` are a change to a file.
    diff: bool,
    reasons: Vec<String>,
    /// What "always" would save.
    rules: Vec<String>,
    choices: Vec<Button>,
}

impl Dialog {
    pub fn new(host: &Host, question: &Question, mode: &str) -> Self {
        let only_edits = question.class == Class::Edit
            && question
                .needs
                .iter()
                .all(|need| need.permit.kind == Kind::Run && !need.rules.is_empty());
        Self::of(host, question, mode == "ask" && only_edits)
    }

    pub fn forwarded(host: &Host, question: &Question) -> Self {
        let mut dialog = Self::of(host, question, false);
        dialog.title = format!("Subagent: {}", dialog.title);
        dialog
            .reasons
            .push(format!("in {}", with_tilde(host, &question.cwd)));
        dialog
    }

    fn of(host: &Host, question: &Question, offer_modes: bool) -> Self {
        let mut picks = Vec::from_iter(
            question
                .choices
                .iter()
                .map(|offer| Pick::Plain(offer.choice)),
        );
        if offer_modes {
            let before_deny = picks.len().saturating_sub(1);
            picks.splice(before_deny..before_deny, [Pick::AcceptEdits, Pick::Bypass]);
        }
        picks.push(Pick::Abort);
        let button = |id: Pick| Button {
            id,
            label: id.label(),
            takes_reason: id == Pick::Plain(Choice::Deny),
        };
        let subject = match question.detail.is_empty() {
            true => lines("", &question.command).collect(),
            false => question.detail.clone(),
        };
        Self {
            title: match question.tool.as_str() {
                "bash" => "Run this command?".into(),
                "request_permission" => "Grant what the model requests?".into(),
                tool => format!("Allow this {} call?", printable(tool)),
            },
            subject: subject
                .iter()
                .map(|line| printable(&line.replace('\t', "    ")).into_owned())
                .collect(),
            diff: question.class == Class::Edit && !question.detail.is_empty(),
            reasons: reasons(host, question),
            rules: question
                .rules
                .iter()
                .map(|rule| printable(rule).into_owned())
                .collect(),
            choices: picks.into_iter().map(button).collect(),
        }
    }
}

impl Pick {
    fn label(self) -> &'static str {
        match self {
            Self::Plain(Choice::Once) => "Allow once",
            Self::Plain(Choice::Session) => "Allow for session",
            Self::Plain(Choice::Project) => "Always in this project",
            Self::Plain(Choice::Always) => "Always",
            Self::Plain(Choice::Deny) => "Deny",
            Self::AcceptEdits => "Allow and switch to acceptEdits",
            Self::Bypass => "Allow and switch to bypassPermissions",
            Self::Abort => "Abort turn",
        }
    }
}

impl Reply {
    pub fn answer(&self) -> Answer {
        let choice = match self.choice {
            Pick::Plain(choice) => choice,
            Pick::AcceptEdits | Pick::Bypass => Choice::Once,
            Pick::Abort => Choice::Deny,
        };
        let note = self
            .reason
            .as_deref()
            .map(str::trim)
            .filter(|note| !note.is_empty());
        Answer {
            choice,
            note: note.map(Into::into),
        }
    }

    pub fn aborts(&self) -> bool {
        self.choice == Pick::Abort
    }

    pub fn mode(&self) -> Option<&'static str> {
        match self.choice {
            Pick::AcceptEdits => Some("acceptEdits"),
            Pick::Bypass => Some(BYPASS),
            _ => None,
        }
    }
}

/// A line for each need, without repeating the command above it, and then what the judge said.
fn reasons(host: &Host, question: &Question) -> Vec<String> {
    let explain = |need: &Need| {
        let (Permit { kind, resource }, why) = (&need.permit, printable(&need.reason));
        match kind {
            Kind::Run => format!("Needs approval: {why}"),
            Kind::Unsandboxed => format!("Needs to run with no sandbox: {why}"),
            Kind::Read | Kind::Write => {
                format!("Needs to {kind} {}: {why}", with_tilde(host, resource))
            }
            _ => format!(
                "Needs {}: {why}",
                format!("{kind} {}", printable(resource)).trim_end()
            ),
        }
    };
    let remarks = question.reasons.iter().skip(question.needs.len()).cloned();
    question.needs.iter().map(explain).chain(remarks).collect()
}

fn with_tilde(host: &Host, path: &str) -> String {
    let path = Path::new(path);
    printable_path(&below(path, &host.home).map_or(path.into(), |rest| Path::new("~").join(rest)))
}

/// Each field of a tool's input, and then what it would write, as a diff. A command needs none.
pub fn detail(host: &Host, request: &super::ToolCall) -> Vec<String> {
    let fields = request.input.as_object().filter(|_| request.tool != "bash");
    let (mut shown, mut diff) = (Vec::new(), Vec::new());
    for (name, value) in fields.into_iter().flatten() {
        match (request.tool.as_str(), name.as_str(), value) {
            ("write", "content", Value::String(text)) => diff.extend(lines("+ ", text)),
            ("edit", "edits", Value::Array(edits)) if edits.iter().all(is_replacement) => {
                for edit in edits {
                    let text = |key| edit[key].as_str().unwrap_or_default();
                    diff.push(String::new());
                    diff.extend(lines("- ", text("oldText")).chain(lines("+ ", text("newText"))));
                }
            }
            (_, "path", Value::String(path)) => {
                shown.push(format!("path: {}", with_tilde(host, path)))
            }
            (_, _, Value::String(text)) => shown.extend(lines("", &format!("{name}: {text}"))),
            _ => shown.extend(lines("", &format!("{name}: {value:#}"))),
        }
    }
    let hidden = diff.len().saturating_sub(CONTENT_LINES);
    shown.extend(diff.into_iter().take(CONTENT_LINES));
    shown.extend((hidden > 0).then(|| format!("and {hidden} more lines")));
    shown
}

fn lines(mark: &str, text: &str) -> impl Iterator<Item = String> {
    text.split_terminator('\n')
        .map(move |line| format!("{mark}{line}"))
}

fn is_replacement(edit: &Value) -> bool {
    edit["oldText"].is_string() && edit["newText"].is_string()
}
