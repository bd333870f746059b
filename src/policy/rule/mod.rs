//! Permission rules, in Claude Code's syntax: `Tool` or `Tool(specifier)`.

mod command;
mod flags;
mod index;
mod paths;
mod sequence;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use command::{Candidate, CommandPattern};
pub use index::Index;
pub use paths::{Anchors, for_path, install};

use super::Decision;
use super::access::Op;
use super::access::hosts::Endpoint;
use super::config::Source;
use super::spelling::{fits, nearest};
use crate::text::printable;

/// The tools whose specifier has a meaning, and what a near miss is compared with.
const KNOWN_TOOLS: [&str; 4] = ["Bash", "Read", "Edit", "WebFetch"];

#[derive(Debug, thiserror::Error)]
#[error("malformed rule `{}`: {}", printable(rule), printable(hint))]
pub struct Malformed {
    rule: String,
    hint: String,
}

/// What a rule speaks of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// Every call of the tool.
    Tool,
    Command(CommandPattern),
    /// A gitignore pattern with its anchor.
    Path(Op, String),
    /// A pattern for host names.
    Domain(Endpoint),
    /// Calls whose input has a certain value, which [`Rule::matches_input`] looks at.
    Input,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub decision: Decision,
    /// As written.
    pub text: String,
    /// In lower case. `*` stands for any text.
    tool: String,
    pub subject: Subject,
    /// The two sides of a specifier of the form `param:value`.
    parameter: Option<(String, String)>,
    /// Why it can never match, for a form that other tools accept.
    pub inert: Option<&'static str>,
    pub source: Arc<Source>,
    pub line: Option<usize>,
}

impl Rule {
    pub fn parse(decision: Decision, text: &str, source: &Arc<Source>) -> Result<Self, Malformed> {
        let text = text.trim();
        let malformed = |hint| Malformed {
            rule: text.to_owned(),
            hint,
        };
        let (name, specifier) = split(text).map_err(malformed)?;
        let mut rule = Self {
            decision,
            text: text.to_owned(),
            tool: name.to_ascii_lowercase(),
            subject: Subject::Tool,
            parameter: specifier
                .and_then(|specifier| specifier.split_once(':'))
                .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())),
            inert: None,
            source: Arc::clone(source),
            line: None,
        };
        if let Some(specifier) = specifier.filter(|specifier| *specifier != "*") {
            rule.subject = rule.subject_of(name, specifier).map_err(malformed)?;
        }
        if let Some(rest) = rule.tool.strip_prefix("mcp__")
            && !rest.contains("__")
            && !rest.contains('*')
        {
            rule.tool.push_str("__*");
        }
        rule.inert = rule.why_inert();
        Ok(rule)
    }

    fn subject_of(&self, name: &str, specifier: &str) -> Result<Subject, String> {
        let path = |op| {
            paths::validate(specifier)?;
            Ok(Subject::Path(op, specifier.to_owned()))
        };
        // Claude Code never consults these, but a deny that does nothing is a trap.
        let guards = self.decision != Decision::Allow;
        match self.tool.as_str() {
            "bash" => Ok(Subject::Command(CommandPattern::new(specifier))),
            "read" => path(Op::Read),
            "edit" => path(Op::Write),
            "grep" | "glob" | "find" | "ls" if guards => path(Op::Read),
            "write" | "multiedit" | "notebookedit" if guards => path(Op::Write),
            "webfetch" => match specifier.split_once(':') {
                Some((key, host)) if key.trim().eq_ignore_ascii_case("domain") => {
                    let pattern = Endpoint::parse(host).map(Subject::Domain);
                    pattern.ok_or("give a host name alone, as in domain:example.com".into())
                }
                Some((key, _)) if guards && key == "prompt" => Ok(Subject::Input),
                _ => Err("write it as WebFetch(domain:example.com)".into()),
            },
            _ => match nearest(name, KNOWN_TOOLS).filter(|_| name != "Task") {
                Some(known) => Err(format!("did you mean `{known}({specifier})`?")),
                None => Ok(Subject::Input),
            },
        }
    }

    fn why_inert(&self) -> Option<&'static str> {
        let allows = self.decision == Decision::Allow;
        let server = (self.tool.strip_prefix("mcp__")).and_then(|rest| rest.split_once("__"));
        match &self.subject {
            _ if allows && self.tool.contains('*') && server.is_none_or(|s| s.0.contains('*')) => {
                Some("an allow rule with a `*` in the tool's name must start with mcp__SERVER__")
            }
            Subject::Input if allows || self.parameter().is_none() => {
                Some("only Bash, Read, Edit and WebFetch take such a specifier")
            }
            Subject::Command(_) if self.parameter().is_some_and(|(key, _)| key == "command") => {
                Some("write the command itself, without `command:`")
            }
            Subject::Path(_, pattern) if allows && pattern.starts_with('!') => {
                Some("only deny and ask rules take `!`")
            }
            _ => None,
        }
    }

    /// Whether it is about the tool of this name, which is in lower case.
    pub fn names(&self, tool: &str) -> bool {
        self.tool == tool || fits(&self.tool, tool)
    }

    /// Whether it is an allow rule that amounts to "run anything".
    pub fn is_broad(&self) -> bool {
        self.decision == Decision::Allow
            && match &self.subject {
                Subject::Tool => self.tool == "bash",
                Subject::Command(pattern) => pattern.is_broad(),
                _ => false,
            }
    }

    /// Whether it is a deny or ask rule of the form `Tool(param:value)` that `input` meets.
    pub fn matches_input(&self, input: &Value) -> bool {
        let parameter = self.parameter();
        let Some((key, pattern)) = parameter.filter(|_| self.decision != Decision::Allow) else {
            return false;
        };
        match &input[key] {
            Value::String(value) => fits(pattern, value),
            value @ (Value::Bool(_) | Value::Number(_)) => fits(pattern, &value.to_string()),
            _ => false,
        }
    }

    /// `file:line`.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.source.label),
            None => self.source.label.clone(),
        }
    }

    fn parameter(&self) -> Option<(&str, &str)> {
        let (key, value) = self.parameter.as_ref()?;
        Some((key, value))
    }
}

/// The rule and where it is written.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", printable(&self.text), self.place())
    }
}

/// The tool's name and the specifier, or how to mend the rule.
fn split(text: &str) -> Result<(&str, Option<&str>), String> {
    let (name, specifier) = match text.split_once('(') {
        None => (text, None),
        Some((name, rest)) => match rest.strip_suffix(')').map(str::trim) {
            None => return Err(format!("it must end with `)`, as in `{}`", closed(text))),
            Some("") => return Err(format!("write `{name}` alone to match every call")),
            specifier => (name.trim_end(), specifier),
        },
    };
    let in_name = |c: char| c.is_ascii_alphanumeric() || "_-.*".contains(c);
    if name.is_empty() {
        Err("write Tool or Tool(specifier), as in Bash(npm test *)".into())
    } else if name.chars().all(in_name) && !name.starts_with('.') {
        Ok((name, specifier))
    } else {
        Err(format!("name the tool, as in `{}`", with_tool(text)))
    }
}

/// A rule that has no `Tool(...)` around it, mended: `Bash: rm *`, `Read .env`, `secrets/**` or `rm *`.
fn with_tool(text: &str) -> String {
    let named = KNOWN_TOOLS.iter().find_map(|tool| {
        let rest = text.strip_prefix(tool)?.strip_prefix([':', ' ', '['])?;
        Some((*tool, rest.trim_end_matches(']').trim()))
    });
    let is_path = text.starts_with(['/', '~', '.']) || (text.contains('/') && !text.contains(' '));
    let (tool, specifier) = named.unwrap_or((if is_path { "Read" } else { "Bash" }, text));
    format!("{tool}({specifier})")
}

/// A rule that does not end with `)`, mended. In `Bash(npm publish)*` the wildcard belongs inside.
fn closed(text: &str) -> String {
    let is_balanced = text.matches('(').count() <= text.matches(')').count();
    match text.rsplit_once(')').filter(|_| is_balanced) {
        Some((inside, after)) if after.contains('*') && !inside.ends_with('*') => {
            format!("{inside}{after})")
        }
        Some((inside, _)) => format!("{inside})"),
        None => format!("{text})"),
    }
}
