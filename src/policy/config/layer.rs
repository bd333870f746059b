//! Reading one config file.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::file::{File, VERSION};
use crate::host::Host;
use crate::host::paths::below;
use crate::policy::Decision;
use crate::policy::rule::Rule;
use crate::policy::spelling::suggestion;
use crate::text::{printable, printable_path};

/// Whom a file speaks for. A later scope outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Your own config, for every project
    Global,
    /// The project's shared config, .pi/pi-perm.toml
    Project,
    /// Your config for this project, .pi/pi-perm.local.toml
    Local,
}

impl Scope {
    /// pi-perm's own file in this scope.
    pub fn file(self, host: &Host, project: &Path) -> PathBuf {
        match self {
            Self::Global => host.config_dir().join("config.toml"),
            Self::Project => project.join(".pi/pi-perm.toml"),
            Self::Local => project.join(".pi/pi-perm.local.toml"),
        }
    }
}

/// A file that policy comes from.
#[derive(Debug, Clone)]
pub struct Source {
    pub path: PathBuf,
    /// The path as messages show it.
    pub label: String,
    pub scope: Scope,
    /// Whether it is pi-perm's, and not another tool's.
    pub own: bool,
}

impl Source {
    pub fn new(host: &Host, path: PathBuf, scope: Scope, own: bool) -> Arc<Self> {
        let label = match below(&path, &host.home) {
            Some(rest) => format!("~/{}", printable_path(rest)),
            None => printable_path(&path),
        };
        Arc::new(Self {
            path,
            label,
            scope,
            own,
        })
    }

    pub(super) fn invalid(&self, line: Option<usize>, problem: impl ToString) -> Error {
        Error::Invalid {
            path: self.path.clone(),
            line,
            problem: printable(&problem.to_string()).into_owned(),
        }
    }
}

/// What one file says.
#[derive(Debug, Clone)]
pub struct Layer {
    pub source: Arc<Source>,
    /// Whether it may loosen the policy.
    pub trusted: bool,
    pub rules: Vec<Rule>,
    /// What in it has no effect, and why.
    pub notices: Vec<String>,
    /// Why each deny or ask rule that could not be read is malformed.
    pub(super) malformed_guards: Vec<String>,
    /// Whether only its deny and ask rules were read, so that there is nothing in it to trust or copy.
    pub(super) only_guards: bool,
    pub(super) file: File,
    pub(super) text: String,
}

impl Layer {
    pub(super) fn new(source: Arc<Source>, file: File, text: String) -> Self {
        Self {
            trusted: source.scope == Scope::Global,
            source,
            rules: Vec::new(),
            notices: Vec::new(),
            malformed_guards: Vec::new(),
            only_guards: false,
            file,
            text,
        }
    }

    /// Parses one of pi-perm's own files.
    pub(super) fn parse(source: Arc<Source>, text: String) -> Result<Self, Error> {
        let file: File = parse_toml(&source.path, &text)?;
        let lines = Lines::new(&text);
        if let Some(version) = file.version.as_ref().filter(|v| *v.get_ref() > VERSION) {
            let problem = format!("format {version} needs a newer pi-perm: this reads {VERSION}");
            return Err(source.invalid(Some(lines.of(version.span())), problem));
        }
        let mut rules = Vec::new();
        for (decision, list) in file.permissions.lists() {
            for written in list {
                let line = Some(lines.of(written.span()));
                let rule = Rule::parse(decision, written.get_ref(), &source);
                let mut rule = rule.map_err(|problem| source.invalid(line, problem))?;
                rule.line = line;
                rules.push(rule);
            }
        }
        Ok(Self {
            rules,
            ..Self::new(source, file, text)
        })
    }

    /// An error at a place in the file.
    pub(super) fn invalid(&self, span: Range<usize>, problem: impl ToString) -> Error {
        let line = self.source.own.then(|| Lines::new(&self.text).of(span));
        self.source.invalid(line, problem)
    }

    /// What in it has no effect and why, rules included.
    pub fn all_notices(&self) -> Vec<String> {
        let inert = self
            .rules
            .iter()
            .filter(|rule| rule.decision == Decision::Allow);
        let inert = inert.filter_map(|rule| Some(format!("{rule} is ignored: {}", rule.inert?)));
        let notices = self.notices.iter().cloned().chain(inert);
        notices.chain(self.lost_guards()).collect()
    }

    /// A sentence for each deny or ask rule that its writer takes to be in force, and that is not.
    pub(super) fn lost_guards(&self) -> impl Iterator<Item = String> {
        let label = &self.source.label;
        let malformed = (self.malformed_guards.iter())
            .map(move |problem| format!("{label}: a deny or ask rule is not in force: {problem}"));
        let guards = self
            .rules
            .iter()
            .filter(|rule| rule.decision != Decision::Allow);
        malformed.chain(
            guards.filter_map(|rule| Some(format!("{rule} is not in force: {}", rule.inert?))),
        )
    }

    pub(super) fn note(&mut self, notice: impl std::fmt::Display) {
        let notice = format!("{}: {notice}", self.source.label);
        self.notices.push(printable(&notice).into_owned());
    }
}

/// Where the lines of a text end.
#[derive(Debug)]
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    /// The number of the line that a span starts in.
    pub fn of(&self, span: Range<usize>) -> usize {
        self.0.partition_point(|end| *end < span.start) + 1
    }
}

/// Parses the text of a file. An error never quotes the line, since a cloned project's file may be a
/// link to a secret.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error::Invalid {
        path: path.to_owned(),
        line: error.span().map(|span| Lines::new(text).of(span)),
        problem: printable(&explain(error.message())).into_owned(),
    })
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a suggestion.
fn explain(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let what = match message.split('`').next() {
        Some("unknown field ") => "key",
        Some("unknown variant ") => "value",
        _ => return message.to_owned(),
    };
    let typed = names.next().unwrap_or_default();
    let hint = suggestion(typed, &names.collect::<Vec<_>>());
    format!("unknown {what} `{typed}`: {hint}")
}
