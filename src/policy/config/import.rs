//! Copying other tools' settings into pi-perm's own config.

use std::path::PathBuf;

use toml_edit::{DocumentMut, Value};

use super::edit::{self, Edited, Target, append, set, table};
use super::{Config, Error, Layer, Reader, Scope};
use crate::host::Host;
use crate::host::paths::below;
use crate::policy::Decision;
use crate::policy::access::Workspace;
use crate::policy::rule::{Rule, Subject};

/// What became of one of the other tools' files.
#[derive(Debug)]
pub struct Imported {
    pub from: PathBuf,
    /// `None` for a project's file that the user has not trusted.
    pub into: Option<Edited>,
    /// The path rules, which now hold for all that a command does, git included.
    pub widened: Vec<String>,
    /// What could not be copied.
    pub notices: Vec<String>,
}

/// Copies each file into pi-perm's own of the same scope. What that one already sets is kept.
pub fn import(host: &Host, workspace: &Workspace) -> Result<Vec<Imported>, Error> {
    let _turn = edit::lock(host)?;
    let config = Config::load(Reader::new(host), workspace)?;
    let mut imported = Vec::new();
    for layer in config
        .layers
        .iter()
        .filter(|layer| !layer.source.own && !layer.only_guards)
    {
        let target = Target {
            host,
            workspace,
            scope: layer.source.scope,
        };
        let into = (layer.trusted).then(|| target.apply(|document| copy(host, layer, document)));
        let widened = layer
            .rules
            .iter()
            .filter(|rule| matches!(rule.subject, Subject::Path(..)));
        imported.push(Imported {
            from: layer.source.path.clone(),
            into: into.transpose()?,
            notices: layer.all_notices(),
            widened: widened.map(|rule| portable(host, rule)).collect(),
        });
    }
    Ok(imported)
}

/// Copies the allow rules that can move without opening anything more to commands.
pub(super) fn copy_allowing(host: &Host, layer: &Layer, document: &mut DocumentMut) {
    copy_permissions(host, layer, document, |rule| {
        rule.decision == Decision::Allow && !matches!(rule.subject, Subject::Path(..))
    });
}

fn copy(host: &Host, layer: &Layer, document: &mut DocumentMut) {
    // Half of one judge's settings would make no sense beside half of another's.
    let judge = (layer.file.judge.as_ref()).filter(|_| !document.contains_key("judge"));
    let mut fill = |keys: &[&str], key: &str, value: Option<Value>| {
        if let Some(value) = value
            && let Some(table) = table(document, keys).filter(|table| !table.contains_key(key))
        {
            set(table, key, value);
        }
    };
    let text = |text: &Option<String>| text.as_ref().map(Value::from);
    let file = &layer.file;
    fill(&[], "mode", file.mode.as_ref().map(|m| m.get_ref().into()));
    for (name, mode) in &file.modes {
        let keys = ["modes", name.get_ref()];
        fill(&keys, "workspace", text(&mode.workspace));
        fill(&keys, "external", text(&mode.external));
        fill(&keys, "sensitive", text(&mode.sensitive));
    }
    if let Some(judge) = judge {
        let timeout = judge.timeout_ms.and_then(|ms| i64::try_from(ms).ok());
        fill(&["judge"], "enabled", judge.enabled.map(Value::from));
        fill(&["judge"], "model", text(&judge.model));
        fill(&["judge"], "timeout_ms", timeout.map(Value::from));
    }
    copy_permissions(host, layer, document, |_| true);
}

fn copy_permissions(
    host: &Host,
    layer: &Layer,
    document: &mut DocumentMut,
    wanted: fn(&Rule) -> bool,
) {
    for rule in layer.rules.iter().filter(|rule| wanted(rule)) {
        append(document, &rule.decision.to_string(), &portable(host, rule));
    }
    let snake_case = "additional_directories";
    let in_use = table(document, &["permissions"]).is_some_and(|t| t.contains_key(snake_case));
    let key = if in_use {
        snake_case
    } else {
        "additionalDirectories"
    };
    for folder in &layer.file.permissions.folders {
        append(document, key, folder);
    }
}

/// The rule, reworded if it starts at the folder of the file that it is leaving.
fn portable(host: &Host, rule: &Rule) -> String {
    let folder = (rule.source.path.parent()).filter(|_| rule.source.scope == Scope::Global);
    match (&rule.subject, folder) {
        (Subject::Path(_, path), Some(folder))
            if path.starts_with('/') && !path.starts_with("//") =>
        {
            let start = match below(folder, &host.home) {
                Some(rest) => format!("~/{}", rest.display()),
                None => format!("/{}", folder.display()),
            };
            rule.text.replacen(path, &format!("{start}{path}"), 1)
        }
        _ => rule.text.clone(),
    }
}
