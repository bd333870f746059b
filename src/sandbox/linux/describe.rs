//! The sandbox in words, for `pi-perm profile`.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::layout::Reads;
use super::{Enforcer, Sandbox};
use crate::policy::access::Op;
use crate::sandbox::Network;
use crate::text::{printable, printable_path};

impl Sandbox {
    /// What enforces this sandbox.
    pub fn mechanism(&self) -> String {
        let guard = match (self.enforcer, self.layout.reads) {
            (Enforcer::Seal, _) => "no guard needed",
            (Enforcer::Guard, Reads::Kernel) => "guard on writes",
            (Enforcer::Guard, _) => "guard on reads and writes",
            (Enforcer::Outer, _) => "the outer sandbox's guard",
            (Enforcer::Nobody, _) => "NO GUARD (landlock_only)",
        };
        format!("Landlock ABI {}, seccomp, {guard}", self.kernel.abi)
    }
}

impl Display for Sandbox {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (plan, layout) = (&self.plan, &self.layout);
        writeln!(f, "{:10} {}", "class", plan.class)?;
        writeln!(f, "{:10} {}", "enforced", self.mechanism())?;
        match &plan.network {
            Some(network) => describe_network(f, network)?,
            None => writeln!(f, "{:10} none", "network")?,
        }
        for (label, op) in [("write", Op::Write), ("read", Op::Read)] {
            let roots = layout.roots.iter().filter(|root| root.op == op);
            let shown = roots.filter(|root| !root.direct || root.path.exists());
            list(f, label, shown.map(|root| root.path.as_path()))?;
        }
        list(
            f,
            "hidden",
            layout.hidden.iter().map(|hidden| hidden.path.as_path()),
        )?;
        if !plan.access.read_only {
            let protected = plan.access.protected().places.iter().filter(|path| {
                let mut writable = layout.roots.iter().filter(|root| root.op == Op::Write);
                writable.any(|root| path.starts_with(&root.path))
                    && plan.access.check(path, Op::Write).is_err()
            });
            list(f, "protected", protected.map(AsRef::as_ref))?;
            if !plan.access.opens_sensitive(Op::Write) {
                writeln!(
                    f,
                    "{:10} git's hooks, config and pointers, at any depth",
                    "protected"
                )?;
            }
        }
        list(f, "unset", plan.removed.iter().map(Path::new))
    }
}

fn describe_network(f: &mut Formatter<'_>, network: &Network) -> fmt::Result {
    let join = |hosts: &[_]| Vec::from_iter(hosts.iter().map(ToString::to_string)).join(", ");
    match &network.hosts.allowed {
        None => writeln!(f, "{:10} any host", "network")?,
        Some(hosts) if hosts.is_empty() => writeln!(f, "{:10} no host", "network")?,
        Some(hosts) => writeln!(f, "{:10} {}", "network", printable(&join(hosts)))?,
    }
    if !network.hosts.denied.is_empty() {
        writeln!(
            f,
            "{:10} {}",
            "denied",
            printable(&join(&network.hosts.denied))
        )?;
    }
    match (network.listen, &network.ports[..]) {
        (true, _) => writeln!(f, "{:10} loopback", "listen")?,
        (false, []) => writeln!(f, "{:10} off", "listen")?,
        (false, ports) => writeln!(f, "{:10} loopback, ports {ports:?}", "listen")?,
    }
    list(f, "socket", network.sockets.iter().map(AsRef::as_ref))
}

fn list<'a>(
    f: &mut Formatter<'_>,
    label: &str,
    paths: impl Iterator<Item = &'a Path>,
) -> fmt::Result {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    paths.dedup();
    paths
        .iter()
        .try_for_each(|path| writeln!(f, "{label:10} {}", printable_path(path)))
}
