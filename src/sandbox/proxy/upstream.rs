//! The proxy that the user's own network requires.

use std::io::{self, BufReader, Write};
use std::net::{IpAddr, TcpStream, ToSocketAddrs};

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use ureq::{Proxy, ProxyProtocol};

use super::PATIENCE;
use super::dial::connect;
use super::request::read_head;
use crate::host::Host;
use crate::policy::access::hosts::Endpoint;
use crate::sandbox::Error;

const VARIABLES: [&str; 6] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

pub struct Upstream {
    address: String,
    /// `no_proxy`, in lower case.
    exceptions: String,
    /// The header line that logs in, if any.
    authorization: String,
}

impl Upstream {
    pub fn of(host: &Host) -> Result<Option<Self>, Error> {
        let Some((name, url)) = VARIABLES
            .iter()
            .find_map(|name| Some((name, host.var(name)?)))
        else {
            return Ok(None);
        };
        let unusable = || {
            Error::Host(format!(
                "with a list of hosts, {name} must be an http:// proxy"
            ))
        };
        let given = Proxy::new(&url.to_string_lossy()).map_err(|_| unusable())?;
        if given.protocol() != ProxyProtocol::Http {
            return Err(unusable());
        }
        let exceptions = host.var("no_proxy").or(host.var("NO_PROXY"));
        let exceptions = exceptions
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        let authorization = given.username().map(|user| {
            let login = format!("{user}:{}", given.password().unwrap_or_default());
            let login = Vec::from_iter(percent_encoding::percent_decode_str(&login));
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(login)
            )
        });
        Ok(Some(Self {
            address: format!("{}:{}", given.host(), given.port()),
            exceptions,
            authorization: authorization.unwrap_or_default(),
        }))
    }

    pub fn serves(&self, target: &Endpoint) -> bool {
        let mut entries = self.exceptions.split([',', ' ', '\t']);
        !entries.any(|entry| is_exempt(entry, target))
    }

    pub fn authorization(&self) -> &str {
        &self.authorization
    }

    pub fn connect(&self) -> io::Result<TcpStream> {
        connect(self.address.to_socket_addrs()?.collect())
    }

    pub fn tunnel(&self, target: &Endpoint) -> io::Result<TcpStream> {
        let mut stream = self.connect()?;
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
            self.authorization
        );
        stream.write_all(request.as_bytes())?;
        stream.set_read_timeout(Some(PATIENCE))?;
        // What follows the head is the host's, so nothing may be read ahead.
        let head = read_head(&mut BufReader::with_capacity(1, &stream))?;
        stream.set_read_timeout(None)?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut reply = httparse::Response::new(&mut headers);
        match reply.parse(&head).ok().and(reply.code) {
            Some(200..300) => Ok(stream),
            code => Err(io::Error::other(format!(
                "your proxy answered {}",
                code.unwrap_or_default()
            ))),
        }
    }
}

/// Whether an entry of `no_proxy` covers a target, as curl has it: a name covers those beneath it,
/// and an address may have a prefix length. An entry with a port covers that port alone.
fn is_exempt(entry: &str, target: &Endpoint) -> bool {
    if let Ok(range) = entry.parse::<IpNet>() {
        return (target.host.parse::<IpAddr>()).is_ok_and(|address| range.contains(&address));
    }
    let name = entry.trim_start_matches("*.").trim_start_matches('.');
    Endpoint::parse(name).is_some_and(|pattern| {
        let beneath = Endpoint {
            host: format!("*.{}", pattern.host),
            port: pattern.port,
        };
        pattern.covers(target) || (!target.is_address() && beneath.covers(target))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_means_what_it_does_to_curl() {
        for (entry, target, expected) in [
            ("corp.test", "corp.test:443", true),
            ("corp.test", "a.b.corp.test:443", true),
            (".corp.test", "corp.test:443", true),
            ("corp.test", "notcorp.test:443", false),
            ("corp.test:8080", "a.corp.test:443", false),
            ("*", "a.test:80", true),
            ("", "a.test:80", false),
            ("10.0.0.0/8", "10.1.2.3:80", true),
            ("10.0.0.0/8", "11.1.2.3:80", false),
            ("2.3", "10.1.2.3:80", false),
            ("fd00::/8", "[fd00::1]:80", true),
            ("::1", "[::1]:80", true),
        ] {
            let found = is_exempt(entry, &Endpoint::parse(target).unwrap());
            assert_eq!(found, expected, "{entry} on {target}");
        }
    }
}
