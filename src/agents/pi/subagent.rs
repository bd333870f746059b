//! What a `subagent` call does beyond the calls of its child, which are gated one by one.

use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{PRESENTATION, ToolCall};
use crate::policy::{Error, OtherTool, Policy};

/// `[subagent]` in `policies/pi.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fields {
    unconfined: Vec<String>,
    plain_actions: Vec<String>,
    written: Vec<String>,
}

/// Adds to `tool` what the fields in `input` do, at any depth. Paths start at `folder`.
pub fn describe(
    policy: &Policy,
    input: &Value,
    folder: &Path,
    tool: &mut OtherTool,
) -> Result<(), Error> {
    let (rules, host) = (&PRESENTATION.subagent, &policy.access.host);
    let locate = |folder: &Path, path: &str| host.in_folder(folder).absolute(Path::new(path));
    let moved = input["cwd"].as_str().map(|cwd| locate(folder, cwd));
    let folder = moved.as_deref().unwrap_or(folder);

    for (name, value) in input.as_object().into_iter().flatten() {
        let by_itself = "the subagent extension does this itself";
        let objection = match (name.as_str(), value) {
            (_, Value::Null | Value::Bool(false)) => None,
            ("action", Value::String(action)) => {
                (!rules.plain_actions.contains(action)).then_some(by_itself)
            }
            // Compared as spelled, since a link that leads here now may lead elsewhere later.
            ("cwd", _) => (folder != host.cwd)
                .then_some("Pi loads code from the child's folder, and makes it a workspace"),
            (_, Value::String(path)) if rules.written.contains(name) && !stays_beneath(path) => {
                Some("the subagent extension writes there itself, through any link that it finds")
            }
            _ => rules.unconfined.contains(name).then_some(by_itself),
        };
        if let Some(objection) = objection {
            tool.escapes.push((
                format!("{name}: {value}"),
                format!("`{name}` is set, and {objection}"),
            ));
        }
        if let Some(path) = value.as_str().filter(|_| rules.written.contains(name)) {
            let input = json!({ "path": locate(folder, path).to_string_lossy() });
            let write = ToolCall {
                tool: "write".into(),
                input,
                cwd: None,
            };
            tool.writes.push(write.translate(policy)?);
        }
        describe(policy, value, folder, tool)?;
    }
    (input.as_array().into_iter().flatten())
        .try_for_each(|item| describe(policy, item, folder, tool))
}

fn stays_beneath(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
