//! The settings that shape the sandbox, once every config file has been merged.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Decision;
use super::access::Access;
use super::access::hosts::{self, Endpoint, HostFilter};
use super::registries::Found;

/// Where commands of class `other` and `risky` may connect to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outbound {
    #[default]
    On,
    Off,
    /// `example.com`, `*.example.com`, `host:port`, or `@name` for a set in `policies/`.
    Hosts(Vec<String>),
}

/// Whether commands may run servers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Listen {
    #[default]
    Off,
    Loopback,
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// `[network] outbound`, with the hosts of `WebFetch(domain:...)` allow rules added to a list.
    pub outbound: Outbound,
    /// What each language's set that a config file names stands for here.
    pub registries: BTreeMap<String, Found>,
    /// The host patterns of `WebFetch(domain:...)` deny rules.
    pub denied_hosts: Vec<String>,
    /// Those of the allow rules, while `outbound` is on.
    pub named_hosts: Vec<String>,
    /// `[network] listen`.
    pub listen: Listen,
    /// `[network] sockets`, as written: each may start with `~` or `$VARIABLE`.
    pub sockets: Vec<String>,
    /// `[env] keep`: names, in which `*` stands for any text.
    pub keep_env: Vec<String>,
    /// `[sandbox] landlock_only`: where no guard can be installed, run without one.
    pub landlock_only: bool,
    pub undo: UndoSettings,
}

/// `[undo]`.
#[derive(Debug, Clone, Copy, Default)]
pub struct UndoSettings {
    /// Whether changes inside the workspace go unrecorded.
    pub skips_workspace: bool,
    pub limits: crate::store::undo::Limits,
}

impl Settings {
    /// The patterns that a list stands for. Config is checked with [`hosts::expand`] when it is read.
    pub fn expand(&self, list: &[String]) -> Vec<Endpoint> {
        let patterns = |entry: &String| match hosts::set_name(entry)
            .and_then(|name| self.registries.get(&name))
        {
            Some(found) => found.hosts.clone(),
            None => hosts::expand(entry).unwrap_or_default(),
        };
        list.iter().flat_map(patterns).collect()
    }

    /// The hosts that these settings allow.
    pub fn hosts(&self) -> HostFilter {
        HostFilter {
            allowed: match &self.outbound {
                Outbound::On => None,
                Outbound::Off => Some(Vec::new()),
                Outbound::Hosts(list) => Some(self.expand(list)),
            },
            denied: self.expand(&self.denied_hosts),
            named: self.expand(&self.named_hosts),
        }
    }

    /// The real path or `@name` of each listed socket, less those behind a link that a command could
    /// have made.
    pub fn sockets(&self, access: &Access) -> Vec<PathBuf> {
        let locate = |socket: &String| {
            if socket.starts_with('@') {
                return Some(socket.into());
            }
            let (host, workspace) = (&access.host, &access.places.workspace);
            let found = host.locate(socket)?;
            (!workspace.may_have_redirected(host, &found)).then_some(found.real)
        };
        self.sockets.iter().filter_map(locate).collect()
    }

    /// A sentence for each language's set that found no host.
    pub fn empty_sets(&self) -> impl Iterator<Item = String> {
        let empty = (self.registries.iter())
            .filter(|(_, found)| found.hosts.is_empty() && found.queries.is_empty());
        empty.map(|(name, found)| {
            format!(
                "@{name} stands for no host: {}. List your registry's hosts in `outbound` instead; \
                 a failed download names them",
                found.gaps.join("; ")
            )
        })
    }

    /// The decision for `host` or `host:port`. What is not a host is left to the sandbox.
    pub fn allows_host(&self, host: &str) -> Decision {
        Endpoint::parse(host).map_or(Decision::Allow, |target| self.hosts().decide(&target))
    }
}
