//! Host patterns, and which hosts a command may connect to.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use serde::Deserialize;

use crate::host::paths::name_matches;
use crate::policy::Decision;

/// `policies/hosts.toml`, which says what each field means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sets {
    link_local: Vec<IpNet>,
    pub checkouts: Vec<String>,
    pub passed: Vec<String>,
    pub asked_with: BTreeMap<String, String>,
    sets: BTreeMap<String, Vec<String>>,
    pub registries: BTreeMap<String, Vec<Manager>>,
}

/// Where a package manager keeps one choice of registry.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manager {
    pub prefix: Option<String>,
    pub relayed_when: Option<String>,
    pub files: Vec<String>,
    pub main: Vec<String>,
    pub extra: Vec<String>,
    pub bare: bool,
    pub ask: Vec<String>,
    pub interpreter: Option<String>,
    pub subdomains: bool,
    pub records: Vec<String>,
}

pub fn sets() -> &'static Sets {
    static SETS: LazyLock<Sets> = LazyLock::new(|| built_in!("hosts"));
    &SETS
}

/// A host and perhaps a port, as in a pattern or a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// In lower case with no trailing dot. An address is in its usual spelling, without brackets.
    pub host: String,
    pub port: Option<u16>,
}

impl Endpoint {
    /// Reads `host`, `host:port`, an IPv6 address or `[address]:port`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                (host, Some(port.parse().ok()?))
            }
            _ => (text, None),
        };
        let bare = host.strip_prefix('[').and_then(|h| h.strip_suffix(']'));
        if let Ok(address) = bare.unwrap_or(host).parse() {
            return Some(Self::of_address(address, port));
        }
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let in_label = |c: char| c.is_ascii_alphanumeric() || "-_*".contains(c);
        let is_label = |label: &str| !label.is_empty() && label.chars().all(in_label);
        (host.len() <= 253 && host.split('.').all(is_label)).then_some(Self { host, port })
    }

    /// The host and port in a URL, unless URL parsers could disagree about them.
    pub fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.trim().split_once("://")?;
        let authority = rest.split(['/', '?', '#']).next()?;
        let mut target = Self::parse(authority.rsplit('@').next()?)?;
        let secure = scheme.to_ascii_lowercase().ends_with("https");
        target.port.get_or_insert(if secure { 443 } else { 80 });
        (!authority.contains('\\') && !target.host.contains('*')).then_some(target)
    }

    pub fn of_address(address: IpAddr, port: Option<u16>) -> Self {
        let host = address.to_canonical().to_string();
        Self { host, port }
    }

    /// Whether the resolver would take it for an address, in any of its spellings. No name's last
    /// label starts with a digit.
    pub fn is_address(&self) -> bool {
        let last_label = self.host.rsplit('.').next().unwrap_or_default();
        last_label.starts_with(|c: char| c.is_ascii_digit()) || self.host.contains(':')
    }

    /// Whether it is an address at which a cloud may hand out credentials. DNS does not count, since
    /// clouds and routers serve that at such addresses too.
    pub fn is_link_local(&self) -> bool {
        const DNS: Option<u16> = Some(53);
        let is_listed = |it: IpAddr| sets().link_local.iter().any(|net| net.contains(&it));
        let address = self.host.parse::<IpAddr>().ok();
        self.port != DNS && address.is_some_and(|it| !it.is_loopback() && is_listed(it))
    }

    /// Whether this pattern covers `target`. `*.` at the start stands for one or more labels, and
    /// any other `*` stays within its label. `localhost` also means its two addresses.
    pub fn covers(&self, target: &Self) -> bool {
        let labels = |pattern: &str| {
            let mut names = target.host.rsplit('.');
            let mut patterns = pattern.rsplit('.');
            let fits = patterns.all(|p| names.next().is_some_and(|n| name_matches(p, n.as_ref())));
            fits.then(|| names.next().is_some())
        };
        let host = match self.host.strip_prefix("*.") {
            _ if self.host == "*" => true,
            Some(parent) => labels(parent) == Some(true),
            None if self.host == "localhost" => {
                ["localhost", "127.0.0.1", "::1"].contains(&target.host.as_str())
            }
            None => labels(&self.host) == Some(false),
        };
        // The text of a command may not show the port. The connection is checked again.
        host && self.port.zip(target.port).is_none_or(|(a, b)| a == b)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) if self.host.contains(':') => write!(f, "[{}]:{port}", self.host),
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

/// The name of the set that an entry of a host list refers to, if it does.
pub fn set_name(entry: &str) -> Option<String> {
    Some(entry.trim().strip_prefix('@')?.to_ascii_lowercase())
}

/// The patterns that one entry of a host list stands for on any machine, or why it is not one. For
/// a language's set that is none.
pub fn expand(entry: &str) -> Result<Vec<Endpoint>, String> {
    let Some(name) = set_name(entry) else {
        let pattern = Endpoint::parse(entry).map(|pattern| vec![pattern]);
        return pattern.ok_or_else(|| format!("{entry:?} is not a host, *.domain or host:port"));
    };
    let Sets {
        sets, registries, ..
    } = sets();
    if registries.contains_key(&name) {
        return Ok(Vec::new());
    }
    let Some(set) = sets.get(&name) else {
        let known = sets.keys().chain(registries.keys()).map(String::as_str);
        let known = Vec::from_iter(known).join(", @");
        return Err(format!(
            "{entry:?} is not a set of hosts: there are @{known}"
        ));
    };
    let members: Result<Vec<_>, _> = set.iter().map(|member| expand(member)).collect();
    Ok(members?.concat())
}

/// Which hosts may be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostFilter {
    /// `None` allows every host that is not denied.
    pub allowed: Option<Vec<Endpoint>>,
    pub denied: Vec<Endpoint>,
    /// What grants and rules allow although every host is. That opens a link-local address.
    pub named: Vec<Endpoint>,
}

/// Why a link-local address is refused.
pub const LINK_LOCAL: &str = "it is a link-local address, where clouds hand out credentials";

impl HostFilter {
    pub fn allow(&mut self, hosts: impl IntoIterator<Item = Endpoint>) {
        self.allowed
            .as_mut()
            .unwrap_or(&mut self.named)
            .extend(hosts);
    }

    /// Whether no name needs checking, so that commands connect with no proxy.
    pub fn is_open(&self) -> bool {
        self.allowed.is_none() && self.denied.is_empty()
    }

    pub fn decide(&self, target: &Endpoint) -> Decision {
        let covers = |pattern: &Endpoint| pattern.covers(target);
        // A server on this machine answers at many addresses.
        let address = target.host.parse::<IpAddr>().ok();
        let is_here =
            address.is_some_and(|address| address.is_loopback() || address.is_unspecified());
        let here = Endpoint::of_address(Ipv4Addr::LOCALHOST.into(), target.port);
        if self
            .denied
            .iter()
            .any(|pattern| covers(pattern) || (is_here && pattern.covers(&here)))
        {
            Decision::Deny
        } else if target.is_link_local() {
            let mut listed = self.allowed.iter().flatten().chain(&self.named);
            match listed.any(|pattern| pattern.host == target.host && covers(pattern)) {
                true => Decision::Allow,
                false => Decision::Ask,
            }
        } else if self
            .allowed
            .as_ref()
            .is_none_or(|list| list.iter().any(covers))
        {
            Decision::Allow
        } else {
            Decision::Ask
        }
    }

    /// Whether an allowed name may lead to `address`. One on this machine or its own network must
    /// be listed itself, since whoever owns the name chooses where it points.
    pub fn may_resolve_to(&self, address: IpAddr, port: u16) -> bool {
        let target = Endpoint::of_address(address, Some(port));
        match self.decide(&target) {
            Decision::Allow => true,
            Decision::Ask => !is_local(address) && !target.is_link_local(),
            Decision::Deny => false,
        }
    }

    /// Whether a command may connect to `address` without saying which name it wants. An address
    /// may belong to a denied name, so beyond the local network it must be listed.
    pub fn may_connect_to(&self, address: IpAddr, port: u16) -> bool {
        self.decide(&Endpoint::of_address(address, Some(port))) == Decision::Allow
            && (self.is_open() || self.allowed.is_some() || is_local(address))
    }
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let carrier = first == 100 && second & 0xc0 == 64;
            v4.is_loopback()
                || v4.is_private()
                || v4.is_link_local()
                || carrier
                || first == 0
                || first >= 224
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 carries an IPv4 address in its last 32 bits.
            [0x64, 0xff9b, ..] => is_local(Ipv4Addr::from(v6.to_bits() as u32).into()),
            [first, ..] => first & 0xe000 != 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(entries: &[&str]) -> HostFilter {
        let allowed = entries.iter().flat_map(|entry| expand(entry).unwrap());
        HostFilter {
            allowed: Some(allowed.collect()),
            ..HostFilter::default()
        }
    }

    fn allows(entry: &str, target: &str) -> bool {
        filter(&[entry]).decide(&Endpoint::parse(target).unwrap()) == Decision::Allow
    }

    #[test]
    fn patterns_cover_what_they_say() {
        assert!(allows("Example.com", "example.COM.:443"));
        assert!(!allows("example.com", "a.example.com"));
        assert!(allows("*.example.com", "a.b.example.com"));
        assert!(!allows("*.example.com", "example.com"));
        assert!(!allows("*.example.com", "badexample.com"));
        assert!(!allows("api-*.example.com", "api-a.b.example.com"));
        assert!(allows("localhost:5432", "[::1]:5432"));
        assert!(!allows("localhost:5432", "127.0.0.1:22"));
        assert!(allows("@forges", "api.github.com"));
    }

    #[test]
    fn an_address_is_known_in_any_spelling() {
        let is_address = |text| Endpoint::parse(text).unwrap().is_address();
        assert!(
            [
                "203.0.113.9",
                "3405803785",
                "0xcb.0.28937",
                "[2001:db8::1]:1"
            ]
            .into_iter()
            .all(is_address)
        );
        assert!(!is_address("9.example"));
    }

    #[test]
    fn a_link_local_address_must_be_named() {
        let mut open = HostFilter::default();
        let asks = |hosts: &HostFilter, text| {
            hosts.decide(&Endpoint::parse(text).unwrap()) == Decision::Ask
        };
        for text in [
            "169.254.7.9:80",
            "[::ffff:169.254.7.9]:80",
            "fe80::7",
            "64:ff9b::a9fe:709",
        ] {
            assert!(
                asks(&open, text) && asks(&filter(&["*", "169.254.*.*"]), text),
                "{text}"
            );
        }
        assert!(!asks(&open, "169.254.7.9:53") && !asks(&open, "169.253.7.9"));
        open.allow(Endpoint::parse("169.254.7.9:80"));
        assert!(!asks(&open, "169.254.7.9:80") && asks(&open, "169.254.7.9:81"));
    }

    #[test]
    fn bad_entries_say_why() {
        assert!(expand("https://example.com").is_err());
        assert!(expand("@githbu").unwrap_err().contains("@github"));
        let mut names = sets().sets.keys();
        assert!(names.all(|name| expand(&format!("@{name}")).is_ok()));
    }

    #[test]
    fn a_listed_name_may_not_lead_to_the_local_network() {
        let hosts = filter(&["example.com", "10.0.0.7"]);
        let leads = |address: &str| hosts.may_resolve_to(address.parse().unwrap(), 443);
        for local in [
            "127.0.0.1",
            "0.0.0.0",
            "192.168.1.1",
            "169.254.0.1",
            "::1",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
        ] {
            assert!(!leads(local), "{local}");
        }
        assert!(leads("10.0.0.7") && leads("203.0.113.9") && leads("2001:db8::1"));
    }
}
