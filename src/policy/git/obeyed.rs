//! The files, beyond a git folder, that git's config refers to.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config::{self, Entry};
use super::programs::{HOOKS, Search};
use super::{git_dir_of, is_repository};
use crate::host::Host;
use crate::host::paths::{below, name_listed, name_matches, resolve, within};

/// How deep git follows includes.
const MOST_INCLUDES: usize = 10;

const HOOKS_PATH: &str = "core.hookspath";

/// The user's own config, and what it refers to.
#[derive(Debug, Clone, Default)]
pub struct UserConfig {
    /// What git reads on every run.
    pub files: Vec<PathBuf>,
    base: Settings,
}

impl UserConfig {
    pub fn read(host: &Host) -> Self {
        let base = Settings::of_user(host);
        let keys = [
            "core.excludesfile",
            "core.attributesfile",
            HOOKS_PATH,
            "init.templatedir",
        ];
        let named = base
            .entries
            .iter()
            .filter(|entry| keys.contains(&entry.key.as_str()));
        let absolute = named
            .flat_map(|entry| places(host, entry))
            .filter(|path| path.is_absolute());
        let files = absolute.chain(base.included.iter().cloned()).collect();
        Self { files, base }
    }

    /// Whether git finds hooks by a relative path in every repository.
    pub fn has_relative_hooks(&self) -> bool {
        has_relative_hooks(&self.base.entries)
    }
}

/// Whether these settings find a hook by a relative path. Git resolves one from the top of the work
/// tree, but outside a work tree from whichever folder the user happens to be in.
pub(super) fn has_relative_hooks(entries: &[Entry]) -> bool {
    let is_relative = |word: &str| !word.trim_start_matches(OPTIONAL).starts_with(['/', '~']);
    entries.iter().any(|entry| match entry.key.as_str() {
        HOOKS_PATH => is_relative(&entry.text()),
        key if name_matches("hook.*.command", key.as_ref()) => {
            let has_path = |word: &str| word.contains(['/', '.']) && is_relative(word);
            entry.text().split(' ').any(has_path)
        }
        _ => false,
    })
}

/// What git obeys when it is run in `work_tree`, apart from the files that have a [`super::Role`].
pub fn obeyed_paths(host: &Host, user: &UserConfig, work_tree: &Path) -> Vec<PathBuf> {
    let bare = || is_repository(work_tree).then(|| (work_tree.into(), work_tree.into()));
    let Some((own, common)) = git_dir_of(work_tree).or_else(bare) else {
        return Vec::new();
    };
    let mut settings = Settings::default();
    let files = [common.join("config"), own.join("config.worktree")];
    for file in &files {
        settings.read(host, file, 0);
    }
    let entries = || user.base.entries.iter().chain(&settings.entries);

    let mut search = Search::new(host, work_tree, &common);
    for entry in entries().filter(|entry| name_listed(&HOOKS.commands, entry.key.as_ref())) {
        search.setting(&entry.key, &entry.text());
    }
    let hooks_paths = entries().filter(|entry| entry.key == HOOKS_PATH);
    let hooks_paths = Vec::from_iter(hooks_paths.flat_map(|entry| places(host, entry)));
    let programs = search.found.iter().filter_map(|it| below(it, work_tree));
    let relative = (hooks_paths.iter().map(PathBuf::as_path)).filter(|path| path.is_relative());
    let mut obeyed = in_git_dirs(&Vec::from_iter(relative.chain(programs)), &own, &common);

    let hooks = common.join("hooks");
    let mut folders = Vec::from_iter(hooks_paths.iter().map(|path| work_tree.join(path)));
    obeyed.extend(folders.iter().cloned());
    folders.push(hooks.clone());
    for folder in folders {
        let scripts = husky_folder(&folder);
        for (hook, is_link) in hooks_in(scripts.unwrap_or(&folder)) {
            search.script(&hook);
            obeyed.extend(is_link.then_some(hook));
        }
        obeyed.extend(match scripts {
            Some(scripts) if within(work_tree, &resolve(scripts).real) => {
                let stubs = hooks_in(&folder);
                Vec::from_iter(stubs.filter_map(|(stub, _)| Some(scripts.join(stub.file_name()?))))
            }
            scripts => Vec::from_iter(scripts.map(Path::to_owned)),
        });
    }
    let own_files = files.into_iter().chain([hooks]);
    obeyed.extend(own_files.filter(|path| path.is_symlink()));
    obeyed.extend(search.found);
    obeyed.extend(user.base.included.iter().cloned());
    obeyed.extend(settings.included);
    obeyed
}

/// Relative paths as the hooks that receive a push resolve them: from the git folder of whichever
/// work tree the push goes to. A plain `git push` can be pointed at the repository itself.
fn in_git_dirs(relative: &[&Path], own: &Path, common: &Path) -> Vec<PathBuf> {
    if relative.is_empty() {
        return Vec::new();
    }
    let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten();
    let mut git_dirs = BTreeSet::from_iter(linked.flatten().map(|entry| entry.path()));
    git_dirs.extend([own.to_owned(), common.to_owned()]);
    let paths = git_dirs
        .iter()
        .flat_map(|dir| relative.iter().map(|path| dir.join(path)));
    // The usual folder has a role, which lets git write its samples there.
    let is_apart = |path: &PathBuf| {
        let real = resolve(path).real;
        real != common.join("hooks") && !within(common, &real)
    };
    paths.filter(is_apart).collect()
}

/// Husky fills a hooks folder named `_` with stubs, each of which runs its namesake in the folder
/// above. This gives that folder.
fn husky_folder(hooks: &Path) -> Option<&Path> {
    (hooks.parent()).filter(|_| hooks.ends_with("_") && hooks.is_dir())
}

/// The files in a folder of hooks, and whether each is a link.
fn hooks_in(folder: &Path) -> impl Iterator<Item = (PathBuf, bool)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let kind = entry.file_type().ok().filter(|kind| !kind.is_dir())?;
        let is_sample = name_matches("*.sample", &entry.file_name());
        (!is_sample).then(|| (entry.path(), kind.is_symlink()))
    })
}

/// Config with its includes followed, whatever their conditions.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub entries: Vec<Entry>,
    included: Vec<PathBuf>,
}

impl Settings {
    pub fn of_user(host: &Host) -> Self {
        let mut settings = Self::default();
        let xdg = host.config_dir().with_file_name("git/config");
        let files = [
            host.expand("$GIT_CONFIG_SYSTEM")
                .or(host.expand("/etc/gitconfig")),
            host.expand("$GIT_CONFIG_GLOBAL"),
            host.expand("~/.gitconfig"),
            Some(xdg),
        ];
        for file in files.iter().flatten() {
            settings.read(host, file, 0);
        }
        settings
    }

    pub fn read(&mut self, host: &Host, file: &Path, depth: usize) {
        for entry in config::read(file) {
            let includes =
                entry.key == "include.path" || name_matches("includeif.*.path", entry.key.as_ref());
            let Some(folder) = file.parent().filter(|_| includes && depth < MOST_INCLUDES) else {
                self.entries.push(entry);
                continue;
            };
            for next in places(host, &entry).map(|path| folder.join(path)) {
                if !self.included.contains(&next) {
                    self.included.push(next.clone());
                    self.read(host, &next, depth + 1);
                }
            }
        }
    }
}

/// In recent versions of git, this in front of a path says that the file may be missing.
const OPTIONAL: &str = ":(optional)";

/// The path in an entry's value, as each version of git reads it.
fn places(host: &Host, entry: &Entry) -> impl Iterator<Item = PathBuf> {
    let written = entry.value.as_deref();
    let plain = written.and_then(|value| value.strip_prefix(OPTIONAL.as_bytes()));
    let readings = written.into_iter().chain(plain);
    readings.filter(|value| !value.is_empty()).map(|value| {
        let path = Path::new(OsStr::from_bytes(value));
        let by_name = || {
            path.strip_prefix(format!("~{}", host.var("USER")?.display()))
                .ok()
        };
        match path.strip_prefix("~").ok().or_else(by_name) {
            Some(rest) => host.home.join(rest),
            None => path.to_owned(),
        }
    })
}
