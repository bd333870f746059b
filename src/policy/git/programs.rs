//! The programs in a work tree that git starts by itself: those that its config or a hook names, and
//! the scripts and config of an installed hook manager.
//!
//! A command that rewrote one of them would have its code run by the user's next commit, outside
//! the sandbox.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::read_small;
use crate::classify::{self, Command, Context, Programs};
use crate::host::Host;
use crate::host::paths::{below, name_listed, name_matches, names, resolve};
use crate::policy::access::lists;
use crate::policy::json;

/// A longer script is protected, but is not read for the programs that it starts.
const MOST_SCRIPT_BYTES: u64 = 64 << 10;

type List = Vec<&'static str>;

/// `policies/hooks.toml`, which says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'static")]
pub struct Hooks {
    pub commands: List,
    pub indirect: List,
    script_endings: List,
    managers: Vec<Manager>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound = "'de: 'static")]
struct Manager {
    marks: List,
    stub_mark: Option<String>,
    configs: List,
    endings: List,
    files: List,
    in_git_dir: List,
    command_keys: List,
    path_keys: List,
}

pub static HOOKS: LazyLock<Hooks> = LazyLock::new(|| built_in!("hooks"));

/// A search of one repository, which follows scripts to the scripts that they start.
pub struct Search<'a> {
    /// With the work tree for its current folder, as a hook has.
    host: Host,
    git_dir: &'a Path,
    pub found: BTreeSet<PathBuf>,
    /// Scripts and configs that have been read, by their real paths, since they may form a cycle.
    read: BTreeSet<PathBuf>,
    /// The places in [`Hooks::managers`] of those that are installed.
    installed: Vec<usize>,
}

impl<'a> Search<'a> {
    pub fn new(host: &Host, work_tree: &Path, git_dir: &'a Path) -> Self {
        let cwd = work_tree.to_owned();
        Self {
            host: Host {
                cwd,
                ..host.clone()
            },
            git_dir,
            found: BTreeSet::new(),
            read: BTreeSet::new(),
            installed: Vec::new(),
        }
    }

    /// Follows the value of a setting that is a command.
    pub fn setting(&mut self, key: &str, value: &str) {
        let command = value.trim_start_matches('!');
        self.find_managers(command);
        // Most values are a bare name, such as `less` or `status`.
        if !command.contains(['/', '.', ' ']) || (key.starts_with("alias.") && command == value) {
            return;
        }
        let mut programs = self.started_by(command, &self.host.cwd, None);
        // Git runs some values with no shell, and no entry says what each interpreter runs. An alias
        // is different: it often names the files that it works on.
        if !key.starts_with("alias.") {
            let words = shell_words::split(command).unwrap_or_default();
            let words = words.iter().map(|word| word.rsplit('=').next());
            let files = words
                .flatten()
                .chain([command])
                .flat_map(with_implied_endings);
            let paths = files.map(|file| self.host.absolute(file.as_ref()));
            programs.extend(paths.filter(|path| may_be_a_program(path)));
        }
        for program in programs {
            self.program(program);
        }
    }

    /// Follows a hook, or a script that one starts.
    pub fn script(&mut self, file: &Path) {
        let Some(text) = self.read_once(file) else {
            return;
        };
        if self.find_managers(&text) {
            // `pre-commit install --config FILE` writes the file's name into the hook.
            let words = text.split(|c: char| c.is_whitespace() || "()'\"".contains(c));
            for config in words.filter_map(|word| word.strip_prefix("--config=")) {
                for at in self.installed.clone() {
                    self.config(&HOOKS.managers[at], self.host.cwd.join(config));
                }
            }
        }
        let mut stubs = HOOKS
            .managers
            .iter()
            .filter_map(|manager| manager.stub_mark.as_deref());
        if stubs.any(|mark| text.contains(mark)) {
            return;
        }
        let interpreter = text.strip_prefix("#!").and_then(|rest| rest.lines().next());
        if interpreter.is_none_or(|line| line.split(' ').any(|word| word.ends_with("sh"))) {
            self.commands(&text, &self.host.cwd.clone(), file.parent());
        }
    }

    /// Follows shell commands that run in `cwd`, and may know the folder that they are kept in.
    fn commands(&mut self, text: &str, cwd: &Path, kept_in: Option<&Path>) {
        for program in self.started_by(text, cwd, kept_in) {
            let real = resolve(&program).real;
            let is_script = program
                .extension()
                .is_some_and(|it| it == "sh" || it == "py");
            let is_source = |part| is_script || !passes_through(part, &lists().build_folders);
            if below(&real, &self.host.cwd).is_some_and(is_source) {
                self.program(program);
            }
        }
    }

    /// The files that a shell script runs by their paths.
    fn started_by(&self, script: &str, cwd: &Path, kept_in: Option<&Path>) -> Vec<PathBuf> {
        let context = Context {
            host: &self.host.in_folder(cwd),
            workspace: &[],
            programs: &Programs::new(),
            git_alias: |_, _, _| None,
        };
        let effects = classify::classify(&Command::Script(script.into()), context);
        let parts = effects.unwrap_or_default().parts.into_iter();
        let paths = |named: String| match named.rsplit_once('$') {
            None => with_matches(&cwd.join(named)),
            Some((_, tail)) => guesses(tail, [cwd].into_iter().chain(kept_in)),
        };
        let named = parts.flat_map(|part| part.programs);
        named.flat_map(paths).collect()
    }

    fn program(&mut self, path: PathBuf) {
        let part = below(&path, &self.host.cwd);
        // `node .` names a folder, and an install must be able to replace any dependency.
        if path.is_dir() || part.is_some_and(|p| passes_through(p, &lists().dependency_folders)) {
            return;
        }
        if part.is_some() {
            self.script(&path);
        }
        self.found.insert(path);
    }

    /// Adds the files of each manager that `text` starts, and says whether there is one.
    fn find_managers(&mut self, text: &str) -> bool {
        let mut any = false;
        for (at, manager) in HOOKS.managers.iter().enumerate() {
            if !manager.marks.iter().any(|mark| text.contains(mark)) {
                continue;
            }
            any = true;
            if self.installed.contains(&at) {
                continue;
            }
            self.installed.push(at);
            let with_endings = |name| manager.endings.iter().map(move |e| format!("{name}.{e}"));
            let configs = manager.configs.iter().flat_map(with_endings);
            for name in configs.chain(manager.files.iter().map(|name| name.to_string())) {
                self.config(manager, self.host.cwd.join(name));
            }
            let kept = manager.in_git_dir.iter();
            self.found.extend(kept.map(|name| self.git_dir.join(name)));
        }
        any
    }

    /// Adds one of a manager's files, and whatever it names if it is a config.
    fn config(&mut self, manager: &Manager, path: PathBuf) {
        // Seatbelt would refuse to make the missing folder, whatever it was meant for.
        if self.host.is_macos() && path.parent().is_some_and(|folder| !folder.exists()) {
            return;
        }
        let ending = path.extension().and_then(OsStr::to_str);
        let parse: fn(&str) -> Option<Value> = match ending {
            Some("yml" | "yaml") => |text| serde_saphyr::from_str(text).ok(),
            Some("toml") => |text| toml::from_str(text).ok(),
            Some("json" | "jsonc") => |text| json::parse(text).ok(),
            _ => |_| None,
        };
        if let Some(config) = self.read_once(&path).as_deref().and_then(parse) {
            self.settings(manager, &config, &self.host.cwd.clone());
        }
        // A folder of scripts may be the work tree itself, which is no reason to freeze that.
        if below(&self.host.cwd, &resolve(&path).real).is_none() {
            self.found.insert(path);
        }
    }

    fn settings(&mut self, manager: &Manager, config: &Value, cwd: &Path) {
        for item in config.as_array().into_iter().flatten() {
            self.settings(manager, item, cwd);
        }
        let cwd = &cwd.join(config["root"].as_str().unwrap_or_default());
        for (key, value) in config.as_object().into_iter().flatten() {
            let listed = value.as_array().into_iter().flatten();
            for text in listed.chain([value]).filter_map(Value::as_str) {
                if manager.path_keys.contains(&key.as_str()) {
                    let named = self.host.absolute(text.as_ref());
                    // A new file there would match too.
                    let folder = named
                        .parent()
                        .filter(|_| text.rsplit('/').next().is_some_and(|it| it.contains('*')));
                    for path in [&*named].into_iter().chain(folder).flat_map(with_matches) {
                        self.config(manager, path);
                    }
                } else if manager.command_keys.contains(&key.as_str()) {
                    // With `language: script`, a bare name is a file in the work tree.
                    let start = if config["language"] == "script" {
                        "./"
                    } else {
                        ""
                    };
                    let more = config["args"].as_array().into_iter().flatten();
                    let more = shell_words::join(more.filter_map(Value::as_str));
                    self.commands(&format!("{start}{text} {more}"), cwd, None);
                }
            }
            self.settings(manager, value, cwd);
        }
    }

    fn read_once(&mut self, file: &Path) -> Option<String> {
        let is_short = file.metadata().ok()?.len() <= MOST_SCRIPT_BYTES;
        let is_new = is_short && self.read.insert(file.canonicalize().ok()?);
        String::from_utf8(is_new.then(|| read_small(file).ok())??).ok()
    }
}

/// The files that a path with an unknown start may be. That start is nearly always the work tree or
/// the script's own folder, as in `"$(dirname "$0")/../check.sh"`. `tail` follows its last `$`.
fn guesses<'p>(tail: &str, starts: impl Iterator<Item = &'p Path>) -> Vec<PathBuf> {
    let rest = tail.split_once('/').map(|(_, rest)| rest);
    let paths = starts.filter_map(|start| Some(start.join(rest?)));
    paths.filter(|path| path.is_file()).collect()
}

/// The path, or if it has a `*`, the paths that it matches now.
fn with_matches(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for name in pattern {
        let Some(wanted) = name.to_str().filter(|name| name.contains('*')) else {
            paths.iter_mut().for_each(|path| path.push(name));
            continue;
        };
        let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
        let matching = entries.filter(|entry| name_matches(wanted, &entry.file_name()));
        paths = matching.map(|entry| entry.path()).collect();
    }
    paths
}

/// The files that a word may stand for, as in `node tools/lint` and `python -m tools.lint`.
fn with_implied_endings(word: &str) -> Vec<String> {
    let mut files = vec![word.to_owned()];
    if word.contains(['/', '.']) && !word.starts_with('/') {
        let module = word.replace('.', "/");
        files.extend([
            format!("{word}.js"),
            format!("{module}.py"),
            format!("{module}/__main__.py"),
        ]);
    }
    files
}

fn may_be_a_program(path: &Path) -> bool {
    let ending = path.extension();
    path.metadata().is_ok_and(|file| {
        file.is_file()
            && (file.mode() & 0o111 != 0
                || ending.is_none_or(|ending| name_listed(&HOOKS.script_endings, ending)))
    })
}

fn passes_through(path: &Path, folders: &[&str]) -> bool {
    let mut above = names(path).rev().skip(1);
    above.any(|name| name_listed(folders, name))
}
