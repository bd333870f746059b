//! How the settings of several files combine.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use super::judge::JudgeConfig;
use super::pi::PiConfig;
use super::{Config, Error, Layer, Scope};
use crate::host::Host;
use crate::policy::Decision;
use crate::policy::access::Workspace;
use crate::policy::access::hosts::{self, Endpoint, Manager};
use crate::policy::mode::{Catalog, Mode};
use crate::policy::registries::Found;
use crate::policy::rule::{Rule, Subject};
use crate::policy::settings::{Listen, Outbound, Settings};

/// The modes and profiles of the trusted files. Every file's are checked.
pub fn catalog(layers: &[Layer]) -> Result<Catalog, Error> {
    let mut catalog = Catalog::built_in();
    let (trusted, untrusted): (Vec<_>, Vec<_>) = layers.iter().partition(|layer| layer.trusted);
    extend(&mut catalog, &trusted)?;
    if !untrusted.is_empty() {
        extend(&mut catalog.clone(), &untrusted)?;
    }
    Ok(catalog)
}

fn extend(catalog: &mut Catalog, layers: &[&Layer]) -> Result<(), Error> {
    for layer in layers {
        for (name, profile) in &layer.file.profiles {
            catalog.add_profile(name, profile);
        }
        for (name, definition) in &layer.file.modes {
            catalog.add_mode(name.get_ref(), definition);
        }
    }
    for layer in layers {
        for name in layer.file.modes.keys().chain(&layer.file.mode) {
            let found = catalog.mode(name.get_ref());
            found.map_err(|problem| layer.invalid(name.span(), problem))?;
        }
    }
    Ok(())
}

impl Config {
    /// The mode called `named`, else the configured one.
    ///
    /// An untrusted file may choose another of the user's modes, or change the chosen one, if the
    /// result allows nothing more. It never gives a name a meaning, since a name may be handed on to
    /// a run elsewhere.
    pub fn choose_mode(&mut self, named: Option<&str>) -> Result<Mode, Error> {
        let configured = self.trusted().rev().find_map(|l| l.file.mode.as_ref());
        let name = named.or(configured.map(|name| name.get_ref().as_str()));
        let mut mode = self.catalog.mode(name.unwrap_or(&self.catalog.default))?;
        let mut tightened = self.catalog.clone();
        for layer in self.layers.iter_mut().filter(|layer| !layer.trusted) {
            let wanted = layer.file.mode.clone().filter(|_| named.is_none());
            if let Some(wanted) = wanted {
                match self.catalog.mode(wanted.get_ref()) {
                    Ok(wanted) if wanted.no_looser_than(&mode) => mode = wanted,
                    _ => layer.note(format_args!(
                        "the mode `{wanted}` waits until you run `pi-perm trust`"
                    )),
                }
            }
            extend(&mut tightened, &[layer])?;
            let changed = tightened.mode(&mode.name)?;
            if changed.no_looser_than(&mode) {
                mode = changed;
            }
        }
        Ok(mode)
    }

    /// Adds the `additionalDirectories`. A relative one starts at the project.
    pub fn add_folders(&self, host: &Host, workspace: &mut Workspace) {
        let listed = self.trusted().flat_map(|l| &l.file.permissions.folders);
        for written in listed {
            let relative = || workspace.project.join(Path::new(written));
            let folder = host.expand(written).unwrap_or_else(relative);
            workspace.add(host, &folder);
        }
    }

    pub fn judge(&self) -> JudgeConfig {
        let last = self.trusted().rev().find_map(|l| l.file.judge.clone());
        last.unwrap_or_default()
    }

    pub fn pi(&self) -> PiConfig {
        let mut global = self.trusted().filter(|l| l.source.scope == Scope::Global);
        global.find_map(|l| l.file.pi.clone()).unwrap_or_default()
    }

    /// The languages' sets that any file names.
    pub fn registries(&self) -> BTreeMap<String, &'static [Manager]> {
        let lists = self.layers.iter().map(|l| match &l.file.network.outbound {
            Some(Outbound::Hosts(list)) => &list[..],
            _ => &[],
        });
        let names = lists.flatten().filter_map(|entry| hosts::set_name(entry));
        let with_sources = |name| {
            let managers = hosts::sets().registries.get(&name)?;
            Some((name, &managers[..]))
        };
        names.filter_map(with_sources).collect()
    }

    pub fn settings(&self, registries: BTreeMap<String, Found>) -> Settings {
        let mut settings = Settings {
            registries,
            ..Settings::default()
        };
        for Layer { file, .. } in self.trusted() {
            let network = &file.network;
            settings.outbound = network.outbound.clone().unwrap_or(settings.outbound);
            settings.listen = network.listen.unwrap_or(settings.listen);
            settings.sockets.extend(network.sockets.iter().cloned());
            settings.keep_env.extend(file.env.keep.iter().cloned());
            settings.landlock_only = file.sandbox.landlock_only.unwrap_or(settings.landlock_only);
        }
        let global = self
            .layers
            .iter()
            .filter(|it| it.source.scope == Scope::Global);
        for undo in global.filter_map(|layer| layer.file.undo.as_ref()) {
            let limits = &mut settings.undo.limits;
            limits.age = undo.days.map_or(limits.age, |days| {
                Duration::from_hours(24 * u64::from(days))
            });
            limits.total_bytes = undo
                .max_mb
                .map_or(limits.total_bytes, |size| u64::from(size) << 20);
            settings.undo.skips_workspace = undo.workspace == Some(false);
        }
        for rule in self.rules() {
            match (&rule.subject, rule.decision, &mut settings.outbound) {
                (Subject::Domain(host), Decision::Deny, _) => {
                    settings.denied_hosts.push(host.to_string());
                }
                (Subject::Domain(host), Decision::Allow, Outbound::Hosts(hosts)) => {
                    hosts.push(host.to_string());
                }
                // In another tool's file, such a rule is about that tool's fetches alone.
                (Subject::Domain(host), Decision::Allow, Outbound::On) if rule.source.own => {
                    settings.named_hosts.push(host.to_string());
                }
                _ => {}
            }
        }
        for Layer { file, .. } in self.layers.iter().filter(|layer| !layer.trusted) {
            settings.outbound = match (&file.network.outbound, &settings.outbound) {
                (Some(Outbound::Hosts(few)), Outbound::Hosts(hosts)) => {
                    Outbound::Hosts(in_both(&settings.expand(few), &settings.expand(hosts)))
                }
                (Some(wanted @ Outbound::Off), _) | (Some(wanted), Outbound::On) => wanted.clone(),
                (_, now) => now.clone(),
            };
            if file.network.listen == Some(Listen::Off) {
                settings.listen = Listen::Off;
            }
            settings.landlock_only &= file.sandbox.landlock_only != Some(false);
        }
        settings
    }

    fn trusted(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers.iter().filter(|layer| layer.trusted)
    }
}

/// The host patterns of each list that the other covers whole.
fn in_both(one: &[Endpoint], other: &[Endpoint]) -> Vec<String> {
    let holds = |wide: &Endpoint, narrow: &Endpoint| {
        let plain = !narrow.host.contains('*') && narrow.host != "localhost";
        (wide.host == narrow.host || (plain && wide.covers(narrow)))
            && wide.port.is_none_or(|_| wide.port == narrow.port)
    };
    let within = |list: &[Endpoint], narrow: &Endpoint| list.iter().any(|wide| holds(wide, narrow));
    let both = (one.iter().chain(other)).filter(|host| within(one, host) && within(other, host));
    BTreeSet::from_iter(both.map(Endpoint::to_string))
        .into_iter()
        .collect()
}

impl Layer {
    pub(in crate::policy) fn why_ignored(&self, rule: &Rule) -> Option<&'static str> {
        let waits = !self.trusted && rule.decision == Decision::Allow;
        rule.inert.or(waits.then_some("the file is not trusted"))
    }

    /// The mode that it sets, as a phrase.
    pub fn chosen_mode(&self) -> Option<String> {
        Some(format!("mode {}", self.file.mode.as_ref()?))
    }

    /// A phrase for each thing in it, besides a choice of mode, that may count only once the file is
    /// trusted.
    pub fn loosenings(&self) -> Vec<String> {
        fn each<T: Display>(what: &str, items: impl IntoIterator<Item = T>) -> Vec<String> {
            Vec::from_iter(items.into_iter().map(|item| format!("{what} {item}")))
        }
        let (file, network) = (&self.file, &self.file.network);
        let allowed = self.rules.iter().filter(|r| r.decision == Decision::Allow);
        let outbound = match &network.outbound {
            Some(Outbound::On) => vec!["on".to_owned()],
            Some(Outbound::Hosts(hosts)) => each("to", hosts),
            Some(Outbound::Off) | None => Vec::new(),
        };
        let listens = network.listen == Some(Listen::Loopback);
        let unguarded = file.sandbox.landlock_only == Some(true);
        let judge = file
            .judge
            .iter()
            .map(|judge| judge.url.as_deref().unwrap_or("settings"));
        [
            each("allow", allowed.map(|rule| &rule.text)),
            each("workspace", &file.permissions.folders),
            each("outbound", outbound),
            each("listen", listens.then_some("loopback")),
            each("socket", &network.sockets),
            each("keep the variable", &file.env.keep),
            each("sandbox", unguarded.then_some("landlock_only")),
            each("judge", judge),
            each("define the mode", file.modes.keys()),
            each("define the profile", file.profiles.keys()),
            each("describe the program", file.programs.keys()),
        ]
        .concat()
    }
}
