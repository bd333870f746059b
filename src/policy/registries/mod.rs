//! The hosts that a set such as `@npm` stands for on this machine: those that the package manager
//! itself would use.
//!
//! Nothing that a command can write has a say, or a command could add to its own list of hosts.

mod defaults;
mod settings;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use super::access::hosts::{Endpoint, Manager, sets};
use super::access::{Access, Op, lists};
use super::config::Config;
use super::git::read_small;
use crate::host::paths::{Resolved, name_listed, within};
use crate::text::printable_path;
pub use defaults::{Query, settle_records_in};
use settings::Setting;

/// What a language's set came to.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub hosts: Vec<Endpoint>,
    /// Why a source gave nothing, as phrases. None quotes a value, which may hold a credential.
    pub gaps: Vec<String>,
    /// What the package managers have yet to be asked. `hosts` lacks their answers.
    pub queries: Vec<Query>,
}

/// Looks up each set that the config names.
pub fn find_all(access: &Access, config: &Config) -> BTreeMap<String, Found> {
    let sets = config.registries().into_iter();
    sets.map(|(name, managers)| (name, find(access, managers)))
        .collect()
}

fn find(access: &Access, managers: &[Manager]) -> Found {
    let mut found = Found::default();
    for manager in managers {
        let chosen = found.read_settings(access, manager);
        let hosts_of = |setting: &Setting| settings::hosts_in(&setting.value, manager.bare);
        let main = chosen.iter().find(|s| s.is_one_of(&manager.main));
        let extra = chosen.iter().filter(|s| s.is_one_of(&manager.extra));
        found.add(main.into_iter().chain(extra).flat_map(hosts_of));
        match main {
            Some(main) if hosts_of(main).is_empty() => {
                found.gaps.push(format!("`{}` names none", main.name));
            }
            Some(_) => {}
            None => match defaults::of(access, manager) {
                Ok(hosts) => found.add(hosts),
                Err(defaults::Gap::Unasked(query)) => found.queries.push(query),
                Err(gap) => found.gaps.push(gap.to_string()),
            },
        }
    }
    found.gaps.dedup();
    found
}

impl Found {
    fn add(&mut self, hosts: impl IntoIterator<Item = Endpoint>) {
        for host in hosts {
            if !self.hosts.contains(&host) {
                self.hosts.push(host);
            }
        }
    }

    /// A manager's settings, strongest first.
    fn read_settings(&mut self, access: &Access, manager: &Manager) -> Vec<Setting> {
        let is_relayed = manager
            .relayed_when
            .iter()
            .any(|name| access.host.var(name).is_some());
        let prefix = manager.prefix.iter().filter(|_| !is_relayed);
        let mut all = Vec::from_iter(prefix.flat_map(|p| settings::in_variables(&access.host, p)));
        let files = (manager.files.iter()).filter_map(|place| access.host.locate(place));
        for file in files.filter(|file| file.exists) {
            if !is_beyond_commands(access, &file) {
                let file = printable_path(&file.real);
                self.gaps.push(format!("a command could write {file}"));
            } else if let Ok(bytes) = read_small(&file.real) {
                all.extend(settings::in_file(&String::from_utf8_lossy(&bytes)));
            }
        }
        all
    }
}

/// Whether no command, here or in another work tree, can change what a path leads to unprompted.
fn is_beyond_commands(access: &Access, found: &Resolved) -> bool {
    let host = &access.host;
    let steps = found.links.iter().chain([&found.real]);
    let is_open = |path: &PathBuf| access.check(path, Op::Write).is_ok() && user_can_change(path);
    let is_installed = |path: &&PathBuf| {
        let mut checkouts = sets().checkouts.iter().filter_map(|c| host.expand(c));
        checkouts.any(|checkout| within(path, &checkout))
    };
    let others = Resolved {
        links: Vec::from_iter(steps.clone().filter(|path| !is_installed(path)).cloned()),
        ..found.clone()
    };
    // These belong to some project, even one that is no work tree. `lib/node_modules` is npm's own.
    let in_dependencies = |path: &PathBuf| {
        let venv = host.locate("$VIRTUAL_ENV");
        venv.is_some_and(|venv| within(path, &venv.real))
            || (path.iter().zip(path.iter().skip(1))).any(|(parent, name)| {
                parent != "lib" && name_listed(&lists().dependency_folders, name)
            })
    };
    !steps.clone().any(is_open)
        && !others.links.iter().any(in_dependencies)
        && !access.places.workspace.may_have_redirected(host, &others)
}

/// A mode that opens the whole disk still leaves the system's files to their owner.
fn user_can_change(path: &Path) -> bool {
    path.ancestors().any(|step| {
        let is_own =
            step.symlink_metadata().map(|found| found.uid()).ok() == Some(geteuid().into());
        is_own || access(step, AccessFlags::W_OK).is_ok()
    })
}
