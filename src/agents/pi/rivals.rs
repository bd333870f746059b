//! Finding other extensions that register `--permission-mode`, or another of this one's flags and
//! tools. Pi does not start with two.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

use super::{PRESENTATION, install};
use crate::host::Host;
use crate::store::{self, failed};
use crate::text::{printable_path, shell_word};

/// How deep in an extension its source is looked for.
const DEPTH: usize = 6;

const SOURCE_ENDINGS: [&str; 5] = ["ts", "mts", "js", "mjs", "cjs"];

/// A claimed name where it is registered, or put in a constant.
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    let names = PRESENTATION.claimed.join("|");
    let pattern = format!(r#"(registerFlag\(|\bname:|[^=!]=)\s*["'`]({names})["'`]"#);
    Regex::new(&pattern).expect("the names in policies/pi.toml are plain words")
});

/// The part of Pi's `settings.json` that loads extensions.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    packages: Vec<Package>,
    extensions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Package {
    Whole(String),
    Filtered {
        source: String,
        extensions: Option<Vec<String>>,
    },
}

/// How to be rid of each rival, as one line for the user.
pub fn find(host: &Host) -> Result<Vec<String>, store::Error> {
    let agent = host.agent_dir();
    let settings = read_settings(&agent.join("settings.json"))?;
    let local = |path: &str| host.expand(path).unwrap_or_else(|| agent.join(path));
    let mut remedies = Vec::new();

    for package in &settings.packages {
        let source = match package {
            Package::Filtered {
                extensions: Some(chosen),
                ..
            } if chosen.is_empty() => continue,
            Package::Whole(source) | Package::Filtered { source, .. } => source,
        };
        let remote = download_folder(&agent, source);
        let folder = remote.clone().unwrap_or_else(|| local(source));
        let known = PRESENTATION
            .rivals
            .iter()
            .any(|name| folder.ends_with(name));
        if known || clashes(&folder, DEPTH) {
            let name = remote.map_or(folder.to_string_lossy(), |_| source.into());
            remedies.push(format!("pi remove {}", shell_word(&name)));
        }
    }

    let (disabled, listed): (Vec<_>, Vec<_>) = settings
        .extensions
        .iter()
        .partition(|entry| entry.starts_with(['-', '!']));
    let mut paths = store::entries(&agent.join("extensions"))?;
    paths.extend(
        listed
            .iter()
            .map(|entry| local(entry.trim_start_matches('+'))),
    );
    for path in paths {
        let is_off = disabled
            .iter()
            .any(|entry| local(&entry[1..]).starts_with(&path));
        if !is_off && path != install::folder(host) && clashes(&path, DEPTH) {
            remedies.push(format!(
                "turn off {} with `pi config`",
                printable_path(&path)
            ));
        }
    }
    Ok(remedies)
}

fn read_settings(file: &Path) -> Result<Settings, store::Error> {
    let bytes = store::read(file)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Settings::default()),
        json => serde_json::from_str(json).map_err(|error| failed("read", file)(error.into())),
    }
}

/// Where Pi keeps a package that it fetches, such as `npm:name@1` or `git:host/owner/name@tag`.
fn download_folder(agent: &Path, source: &str) -> Option<PathBuf> {
    fn unpinned(name: &str) -> &str {
        match name.rfind('@') {
            Some(at) if at > 0 => &name[..at],
            _ => name,
        }
    }
    if let Some(name) = source.strip_prefix("npm:") {
        return Some(agent.join("npm/node_modules").join(unpinned(name.trim())));
    }
    let address = source
        .split_once("://")
        .map(|(_, rest)| rest)
        .or(source.strip_prefix("git:"))?;
    let address = unpinned(address.trim_start_matches("git@")).trim_end_matches(".git");
    Some(agent.join("git").join(address.replacen(':', "/", 1)))
}

fn clashes(path: &Path, depth: usize) -> bool {
    if path.is_dir() {
        let is_source = |entry: &&PathBuf| !entry.ends_with("node_modules");
        let entries = store::entries(path).unwrap_or_default();
        return depth > 0
            && entries
                .iter()
                .filter(is_source)
                .any(|it| clashes(it, depth - 1));
    }
    path.extension()
        .is_some_and(|ending| SOURCE_ENDINGS.iter().any(|it| ending == *it))
        && fs::read_to_string(path).is_ok_and(|code| {
            let mentions = |name: &String| code.contains(name);
            (code.contains("registerFlag") || code.contains("registerTool"))
                && PRESENTATION.claimed.iter().any(mentions)
                && CLAIM.is_match(&code)
        })
}
