//! The JSON files of the Pi extensions that pi-perm replaces, and Claude Code's, read in place.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use toml::Spanned;

use super::file::File;
use super::judge::JudgeConfig;
use super::layer::Layer;
use super::{Error, Scope, Source};
use crate::host::Host;
use crate::policy::mode::{Catalog, Definition};
use crate::policy::rule::Rule;
use crate::policy::{Decision, json};

/// Whose file it is, which says what is read from it. All else in it is that tool's business.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// `activeMode` and `modes`.
    Control,
    /// `permissions`, `classifier` and `autoMode`.
    Modes,
    /// `permissions`.
    Claude,
    /// The deny and ask rules in `permissions`.
    ClaudeGuards,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Control {
    active_mode: Option<String>,
    modes: BTreeMap<String, Zones>,
}

#[derive(Debug, Deserialize)]
struct Zones {
    workspace: Option<String>,
    external: Option<String>,
    sensitive: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    permissions: Option<Permissions>,
    classifier: Option<Classifier>,
    auto_mode: Option<IgnoredAny>,
    /// A project's file may hold the lists alone.
    #[serde(flatten)]
    lists: Permissions,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
    additional_directories: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Classifier {
    enabled: Option<bool>,
    model: Option<String>,
    timeout_ms: Option<u64>,
}

/// The three extensions' global files.
pub fn global_files(host: &Host) -> [(PathBuf, Format); 3] {
    let agent = host.agent_dir();
    let picc = match host.var("PICC_PERMISSION_MODES_CONFIG_PATH") {
        Some(path) => host.absolute(Path::new(path)),
        None => agent.join("extensions/picc-permission-modes/config.json"),
    };
    [
        (agent.join("permission-control.json"), Format::Control),
        (agent.join("permission-modes.json"), Format::Modes),
        (picc, Format::Modes),
    ]
}

pub fn claude_file(host: &Host) -> PathBuf {
    let folder = host.var("CLAUDE_CONFIG_DIR").map(Path::new);
    (host.absolute(folder.unwrap_or(Path::new("~/.claude")))).join("settings.json")
}

/// What an administrator has set for Claude Code.
pub fn claude_managed_file() -> PathBuf {
    match cfg!(target_os = "macos") {
        true => "/Library/Application Support/ClaudeCode/managed-settings.json".into(),
        false => "/etc/claude-code/managed-settings.json".into(),
    }
}

pub fn claude_project_files(project: &Path) -> [(PathBuf, Scope); 2] {
    [
        (project.join(".claude/settings.json"), Scope::Project),
        (project.join(".claude/settings.local.json"), Scope::Local),
    ]
}

/// The files under `.pi/projects/`. Each folder there is named after the path that the project had
/// when it was made, so all of them are this project's.
pub fn project_files(project: &Path) -> Vec<(PathBuf, Scope)> {
    let entries = fs::read_dir(project.join(".pi/projects"));
    let entries = entries.into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    let files = |folder: PathBuf| {
        [
            (folder.join("permissions.json"), Scope::Project),
            (folder.join("permissions.local.json"), Scope::Local),
        ]
    };
    folders.into_iter().flat_map(files).collect()
}

pub fn parse(source: Arc<Source>, text: String, format: Format) -> Result<Layer, Error> {
    let mut layer = Layer::new(source, File::default(), text);
    match format {
        Format::Control => add_modes(from_json(&layer)?, &mut layer),
        Format::Modes => add_settings(from_json(&layer)?, &mut layer),
        Format::Claude | Format::ClaudeGuards => {
            layer.only_guards = format == Format::ClaudeGuards;
            add_claude_s(&from_json(&layer)?, &mut layer);
        }
    }
    Ok(layer)
}

fn from_json<T: Default + for<'de> Deserialize<'de>>(layer: &Layer) -> Result<T, Error> {
    if layer.text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(T::default());
    }
    json::parse(&layer.text).map_err(|error| {
        let line = error.position().map(|position| position.line + 1);
        layer.source.invalid(line, error)
    })
}

fn add_modes(control: Control, layer: &mut Layer) {
    let catalog = Catalog::built_in();
    layer.file.mode = control.active_mode.map(|name| Spanned::new(0..0, name));
    for (name, zones) in control.modes {
        let mut known = |profile: Option<String>| match catalog.profile(profile.as_ref()?) {
            Ok(_) => profile,
            Err(problem) => {
                layer.note(format_args!("`confirm` stands in for the {problem}"));
                Some("confirm".to_owned())
            }
        };
        let definition = Definition {
            workspace: known(zones.workspace),
            external: known(zones.external),
            sensitive: known(zones.sensitive),
            ..Definition::default()
        };
        layer
            .file
            .modes
            .insert(Spanned::new(0..0, name), definition);
    }
}

/// An entry of the wrong type costs that entry alone, since the file may have come with a clone.
fn add_claude_s(settings: &Value, layer: &mut Layer) {
    let list = |key: &str| {
        let value = &settings["permissions"][key];
        let entries = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let entries = entries.iter().filter(|entry| !entry.is_null());
        Vec::from_iter(entries.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned)))
    };
    let fallback = |key| {
        if layer.only_guards {
            Vec::new()
        } else {
            list(key)
        }
    };
    let permissions = Permissions {
        allow: fallback("allow"),
        ask: list("ask"),
        deny: list("deny"),
        additional_directories: fallback("additionalDirectories"),
    };
    add_permissions(permissions, layer);
}

fn add_permissions(permissions: Permissions, layer: &mut Layer) {
    layer.file.permissions.folders = permissions.additional_directories;
    for (decision, list) in [
        (Decision::Deny, permissions.deny),
        (Decision::Ask, permissions.ask),
        (Decision::Allow, permissions.allow),
    ] {
        for text in list {
            match Rule::parse(decision, &text, &layer.source) {
                Ok(rule) => layer.rules.push(rule),
                Err(problem) if decision == Decision::Allow => {
                    layer.note(format_args!("ignored a {problem}"));
                }
                Err(problem) => layer.malformed_guards.push(problem.to_string()),
            }
        }
    }
}

fn add_settings(settings: Settings, layer: &mut Layer) {
    let bare = (layer.source.scope != Scope::Global).then_some(settings.lists);
    add_permissions(settings.permissions.or(bare).unwrap_or_default(), layer);
    layer.file.judge = settings.classifier.map(|classifier| JudgeConfig {
        enabled: classifier.enabled,
        model: classifier.model,
        timeout_ms: classifier.timeout_ms,
        ..JudgeConfig::default()
    });
    if settings.auto_mode.is_some() {
        layer.note("`autoMode` is not read: `[judge]` in pi-perm's config replaces it");
    }
}
