//! Translating a call of one of Pi's tools into a [`Request`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths::{is_plan_file, patched_paths, readings};
use super::subagent;
use crate::classify::{Command, PathOp, PathUse};
use crate::host::paths::name_listed;
use crate::policy::{Action, Error, Files, OtherTool, Policy, Request};

/// `policies/pi-tools.toml`, which says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tools {
    safe: Vec<String>,
    files: BTreeMap<String, FileTool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct FileTool {
    action: PathOp,
    names: Vec<String>,
    #[serde(default)]
    optional_path: bool,
    #[serde(default)]
    patch: bool,
}

static TOOLS: LazyLock<Tools> = LazyLock::new(|| built_in!("pi-tools"));

/// A tool call as Pi makes it, and a line of `check --batch`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    #[serde(default)]
    pub input: Value,
    /// The folder to load the policy in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
}

impl ToolCall {
    /// Whether this calls `tool`, and the user has not asked pi-perm to leave that tool alone.
    pub(super) fn is_managed(&self, policy: &Policy, tool: &str) -> bool {
        self.tool.trim().eq_ignore_ascii_case(tool)
            && !policy.config.pi().leave_tools.contains(&self.tool)
    }

    /// What it runs, if this calls bash.
    pub(super) fn script(&self) -> Option<&str> {
        let is_bash = self.tool.trim().eq_ignore_ascii_case("bash");
        self.input["command"].as_str().filter(|_| is_bash)
    }

    /// What the call would do, as the files stand now.
    pub fn translate(&self, policy: &Policy) -> Result<Request, Error> {
        let action = match self.tool.trim().to_ascii_lowercase().as_str() {
            "" => return Err(Error::Request("it names no tool".into())),
            "bash" => match self.script() {
                Some(script) => Action::Shell(Command::Script(script.into())),
                None => return Err(self.lacks("a string input.command")),
            },
            name if name.replace(['_', '-'], "") == "webfetch" => {
                Action::Fetch(self.input["url"].as_str().map(Into::into))
            }
            name if let Some(tool) = TOOLS.files.get(name) => {
                Action::Files(self.files(tool, policy)?)
            }
            name => {
                let is_harmless = name_listed(&TOOLS.safe, name.as_ref());
                let mut other = OtherTool {
                    is_harmless,
                    ..OtherTool::default()
                };
                if self.is_managed(policy, "subagent") {
                    subagent::describe(policy, &self.input, &policy.access.host.cwd, &mut other)?;
                }
                Action::Other(other)
            }
        };
        Ok(Request {
            tool: self.tool.clone(),
            input: self.input.clone(),
            action,
        })
    }

    fn files(&self, tool: &FileTool, policy: &Policy) -> Result<Files, Error> {
        let host = &policy.access.host;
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
        let uses = Vec::from_iter(uses);
        let reals = uses.iter().map(|used| host.resolve(&used.path).real);
        Ok(Files {
            op: tool.action.into(),
            plans: reals.filter(|real| is_plan_file(policy, real)).collect(),
            uses,
            rule_names: tool.names.clone(),
        })
    }

    fn lacks(&self, what: &str) -> Error {
        Error::Request(format!(
            "the {} tool needs {what}",
            self.tool.to_lowercase()
        ))
    }
}
