//! A plan's [`Network`] as Seatbelt rules.
//!
//! Seatbelt knows no host but `localhost` and `*`. So under a list of hosts a command reaches only
//! this machine, where the proxy checks names.

use std::ffi::OsString;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::sbpl::{Filter, Profile};
use crate::policy::access::hosts::{Endpoint, HostFilter};
use crate::sandbox::{Error, Network, Plan};

/// Looking up a name is a way out too, so it comes only with the whole network.
const RESOLVER: &str = r#"(remote unix-socket (path-literal "/private/var/run/mDNSResponder"))"#;
const RESOLVER_SERVICES: [&str; 3] = [
    "com.apple.dnssd.service",
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.networkd",
];
/// Go and the system's frameworks have these check certificates. The system's libcurl needs
/// `TrustEvaluationAgent`, and Secure Transport `SecurityServer`. That one also unlocks a keychain, but
/// only for a process that can read the keychain's file.
const TRUST_SERVICES: [&str; 5] = [
    "com.apple.TrustEvaluationAgent",
    "com.apple.SecurityServer",
    "com.apple.trustd",
    "com.apple.trustd.agent",
    "com.apple.ocspd",
];

pub fn add(profile: &mut Profile, plan: &Plan, proxy: Option<u16>) -> Result<(), Error> {
    let Some(network) = &plan.network else {
        return Ok(());
    };
    let hosts = &network.hosts;
    if hosts.is_open() {
        // With no filter this would open every Unix socket, and with a local one, everything.
        let internet = address("remote ip", "*", None) | Filter::Text(RESOLVER.into());
        profile.allow("Any host.", "network-outbound", internet)?;
        profile.allow("Names.", "mach-lookup", services(&RESOLVER_SERVICES))?;
        let replies = address("local udp", "*", None);
        profile.allow("Answers to datagrams.", "network-inbound", replies)?;
    } else {
        let own = network.ports.iter().copied().chain(proxy).map(Some);
        let ports = own.chain(loopback_ports(hosts));
        let loopback = Filter::any(ports.map(|port| address("remote ip", "localhost", port)));
        profile.allow("The proxy and listed ports.", "network-outbound", loopback)?;
    }
    let reaches_any = hosts.allowed.as_ref().is_none_or(|list| !list.is_empty());
    let trust = services(&TRUST_SERVICES).when(reaches_any);
    profile.allow("Certificates.", "mach-lookup", trust)?;

    let ports = network.ports.iter().copied().map(Some);
    let ports = ports.chain(network.listen.then_some(None));
    let listening = Filter::any(ports.map(|port| address("local ip", "localhost", port)));
    profile.allow("Listening.", "network-bind network-inbound", listening)?;
    unix_sockets(profile, plan, network)?;

    let ports = hosts.denied.iter().filter(|denied| is_loopback(denied));
    let denied = Filter::any(ports.map(|denied| address("remote ip", "localhost", denied.port)));
    let to_proxy = Filter::any(proxy.map(|port| address("remote ip", "localhost", Some(port))));
    profile.deny("Denied ports.", "network-outbound", denied & !to_proxy)
}

/// Java reaches 127.0.0.1 as `::ffff:127.0.0.1`, which Seatbelt does not take for `localhost`.
pub fn steer_java(plan: &mut Plan) {
    let names_localhost =
        |net: &Network| net.listen || !net.ports.is_empty() || !net.hosts.is_open();
    if plan.network.as_ref().is_some_and(names_localhost) {
        let options = plan
            .environment
            .entry("JAVA_TOOL_OPTIONS".into())
            .or_default();
        // First, so that the user's own choice wins.
        *options = OsString::from_iter([
            "-Djava.net.preferIPv4Stack=true ".as_ref(),
            options.as_os_str(),
        ]);
    }
}

/// Nothing tells whose a socket is, so a command's own are those in its private temp folder.
fn unix_sockets(profile: &mut Profile, plan: &Plan, network: &Network) -> Result<(), Error> {
    let sockets = |in_folder, at_path| {
        let granted = network.sockets.iter().filter(|path| path.is_absolute());
        Filter::path(in_folder, &plan.access.places.temp)
            | Filter::any(granted.map(|path| Filter::path(at_path, path)))
    };
    let local = sockets(
        "(local unix-socket (subpath",
        "(local unix-socket (path-literal",
    );
    profile.allow(
        "Serving Unix sockets.",
        "network-bind network-inbound",
        local,
    )?;
    let remote = sockets(
        "(remote unix-socket (subpath",
        "(remote unix-socket (path-literal",
    );
    profile.allow("Reaching Unix sockets.", "network-outbound", remote)
}

/// The ports of this machine that the list allows. `None` is any port.
fn loopback_ports(hosts: &HostFilter) -> Vec<Option<u16>> {
    let Some(allowed) = &hosts.allowed else {
        return vec![None];
    };
    let listed = allowed.iter().filter(|pattern| is_loopback(pattern));
    listed.map(|pattern| pattern.port).collect()
}

fn is_loopback(pattern: &Endpoint) -> bool {
    let addresses = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let covers = |address| pattern.covers(&Endpoint::of_address(address, None));
    addresses.into_iter().any(covers)
}

fn address(kind: &str, host: &str, port: Option<u16>) -> Filter {
    match port {
        // Seatbelt rejects a profile that names it.
        Some(0) => Filter::NOTHING,
        Some(port) => Filter::Text(format!("({kind} \"{host}:{port}\")")),
        None => Filter::Text(format!("({kind} \"{host}:*\")")),
    }
}

fn services(names: &[&str]) -> Filter {
    let service = |name| Filter::Text(format!("(global-name \"{name}\")"));
    Filter::any(names.iter().map(service))
}
