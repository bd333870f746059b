//! What a command that has sockets may do with them.

use std::path::{Path, PathBuf};

use crate::policy::access::Access;
use crate::policy::access::hosts::{self, HostFilter};
use crate::policy::settings::{Listen, Settings};
use crate::policy::{Kind, Permit};

#[derive(Debug, Clone, Default)]
pub struct Network {
    pub hosts: HostFilter,
    /// Whether it may listen on any loopback port.
    pub listen: bool,
    /// Else, the loopback ports that it may listen on.
    pub ports: Vec<u16>,
    /// The real paths of the outside Unix sockets that it may reach. `@name` is an abstract one.
    pub sockets: Vec<PathBuf>,
}

impl Network {
    pub fn new(access: &Access, settings: &Settings, permits: &[&Permit]) -> Self {
        let granted = |kind| {
            let of_kind = permits.iter().filter(move |permit| permit.kind == kind);
            of_kind.map(|permit| permit.resource.as_str())
        };
        let mut filter = settings.hosts();
        filter.allow(granted(Kind::Host).flat_map(hosts::expand).flatten());
        Self {
            hosts: filter,
            listen: settings.listen == Listen::Loopback || granted(Kind::Listen).any(str::is_empty),
            ports: granted(Kind::Listen).flat_map(str::parse).collect(),
            sockets: granted(Kind::Socket)
                .map(PathBuf::from)
                .chain(settings.sockets(access))
                .collect(),
        }
    }

    pub fn may_listen(&self, port: u16) -> bool {
        self.listen || self.ports.contains(&port)
    }

    pub fn may_reach(&self, socket: &Path) -> bool {
        self.sockets.iter().any(|allowed| allowed == socket)
    }
}
