//! One tool call to decide on.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Error;
use super::tools::FileTool;
use crate::classify::{Command, PathOp, PathUse};
use crate::host::Host;

/// A line of `check --batch`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub tool: String,
    #[serde(default)]
    pub input: Value,
    /// The folder to load the policy in. [`Policy::decide`](super::Policy::decide) takes its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// The bytes and words of a command from the command line, which JSON cannot hold.
    #[serde(skip)]
    command: Option<Command>,
}

impl From<Command> for Request {
    fn from(command: Command) -> Self {
        let input = json!({ "command": command.text() });
        Self {
            command: Some(command),
            ..Self::new("bash", input)
        }
    }
}

impl Request {
    pub fn new(tool: &str, input: Value) -> Self {
        Self {
            tool: tool.to_owned(),
            input,
            cwd: None,
            command: None,
        }
    }

    /// What a call of bash runs.
    pub fn command(&self) -> Result<Command, Error> {
        match (&self.command, self.input["command"].as_str()) {
            (Some(command), _) => Ok(command.clone()),
            (None, Some(script)) => Ok(Command::Script(script.into())),
            (None, None) => Err(self.lacks("a string input.command")),
        }
    }

    /// The paths that a call of a file tool may touch.
    pub(super) fn paths(&self, tool: &FileTool, host: &Host) -> Result<Vec<PathUse>, Error> {
        let mut named = Vec::new();
        for key in ["path", "file_path"] {
            match &self.input[key] {
                Value::String(path) => named.push((path.as_str(), tool.action)),
                Value::Null => {}
                _ => return Err(self.lacks("a string input.path")),
            }
        }
        if tool.patch {
            let fields = self.input.as_object().into_iter().flat_map(|o| o.values());
            let texts = fields.chain([&self.input]).filter_map(Value::as_str);
            named.extend(texts.flat_map(patched_paths));
        }
        if named.is_empty() && tool.optional_path {
            named.push((".", tool.action));
        }
        if named.is_empty() || named.iter().any(|(path, _)| path.contains('\0')) {
            return Err(self.lacks("a path"));
        }
        let uses = named.into_iter().flat_map(|(written, action)| {
            let paths = readings(written, host).into_iter();
            paths.map(move |path| PathUse { path, action })
        });
        Ok(uses.collect())
    }

    fn lacks(&self, what: &str) -> Error {
        Error::Request(format!(
            "the {} tool needs {what}",
            self.tool.to_lowercase()
        ))
    }
}

/// The files that a patch names, in the `*** Begin Patch` form or as a unified diff.
fn patched_paths(patch: &str) -> Vec<(&str, PathOp)> {
    const HEADERS: [(&str, PathOp); 4] = [
        ("*** Add File:", PathOp::Write),
        ("*** Update File:", PathOp::Write),
        ("*** Move to:", PathOp::Write),
        ("*** Delete File:", PathOp::Remove),
    ];
    let mut found = Vec::new();
    let lines: Vec<&str> = patch.lines().collect();
    for line in &lines {
        for (header, action) in HEADERS {
            let path = line.trim().strip_prefix(header);
            found.extend(path.map(|path| (path.trim(), action)));
        }
    }
    for pair in lines.windows(2) {
        let (Some(old), Some(new)) = (pair[0].strip_prefix("--- "), pair[1].strip_prefix("+++ "))
        else {
            continue;
        };
        for (name, side) in [(old, "a/"), (new, "b/")] {
            let name = name.split('\t').next().unwrap_or(name);
            if name != "/dev/null" {
                found.push((name.strip_prefix(side).unwrap_or(name), PathOp::Write));
            }
        }
    }
    found
}

/// The path that Pi takes `written` for, then those it may fall back on when that one is missing.
fn readings(written: &str, host: &Host) -> Vec<PathBuf> {
    let mut paths = vec![as_pi_resolves(written, host)];
    if (written.is_ascii() && !written.contains(['@', '\''])) || paths[0].exists() {
        return paths;
    }
    let plain_spaces = written.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    let others = [plain_spaces, written.replace('\'', "\u{2019}")];
    let others = others.iter().map(|other| as_pi_resolves(other, host));
    paths.extend(others.filter(|path| path.exists()));
    // Before 1.11, Pi dropped a leading `@`.
    paths.extend((written.strip_prefix('@')).map(|rest| as_pi_resolves(rest, host)));
    paths
}

/// Pi expands `~` and `file://`, and collapses `..` as text, before any symlink is followed.
fn as_pi_resolves(written: &str, host: &Host) -> PathBuf {
    let path = match written.strip_prefix("file://") {
        Some(url) => percent_decoded(url.strip_prefix("localhost").unwrap_or(url)),
        None => written.to_owned(),
    };
    let mut collapsed = PathBuf::new();
    for component in host.absolute(Path::new(&path)).components() {
        match component {
            Component::ParentDir => drop(collapsed.pop()),
            component => collapsed.push(component),
        }
    }
    collapsed
}

/// The path in what follows `file://`.
fn percent_decoded(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}
