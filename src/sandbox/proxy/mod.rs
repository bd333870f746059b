//! The only way out for a command with a list of hosts: a proxy that checks names.
//!
//! It speaks HTTP CONNECT, plain HTTP and SOCKS5 on one loopback port, and never looks inside a
//! client's TLS.

mod dial;
pub mod request;
mod tls;
mod upstream;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use request::{Failure, Kind, Request};
use tls::Tls;
use upstream::Upstream;

use super::{Error, Plan, cannot};
use crate::policy::Decision;
use crate::policy::access::hosts::{self, Endpoint, HostFilter};

/// How long a client may take over its request, and a host over accepting a connection.
const PATIENCE: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 256 << 10;

type Resolve = fn(&str, u16) -> io::Result<Vec<SocketAddr>>;

/// Hears of each host that is refused: its name, the reason, and whether a grant would allow it.
pub type OnRefusal = Box<dyn Fn(String, &str, bool) + Send + Sync>;

pub struct Proxy {
    listener: TcpListener,
    gate: Gate,
}

struct Gate {
    hosts: HostFilter,
    upstream: Option<Upstream>,
    resolve: Resolve,
    on_refusal: OnRefusal,
}

impl Proxy {
    /// Opens the proxy's port and points the command's variables at it, if the plan needs one.
    pub fn for_plan(plan: &mut Plan) -> Result<Option<Self>, Error> {
        let Some(network) = plan
            .network
            .as_ref()
            .filter(|network| !network.hosts.is_open())
        else {
            return Ok(None);
        };
        let gate = Gate {
            hosts: network.hosts.clone(),
            upstream: Upstream::of(&plan.access.host)?,
            resolve: |host, port| Ok((host, port).to_socket_addrs()?.collect()),
            on_refusal: Box::new(|_, _, _| ()),
        };
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(cannot("start the proxy"))?;
        let proxy = Self { listener, gate };
        let address = format!("127.0.0.1:{}", proxy.port());
        for (name, value) in [
            ("http_proxy", format!("http://{address}")),
            ("https_proxy", format!("http://{address}")),
            ("all_proxy", format!("http://{address}")),
            // The sandbox itself decides about these, and knows the command's own servers.
            ("no_proxy", "localhost,127.0.0.1,::1".into()),
        ] {
            plan.environment
                .insert(name.to_uppercase().into(), (&value).into());
            plan.environment.insert(name.into(), value.into());
        }
        plan.environment
            .insert("NODE_USE_ENV_PROXY".into(), "1".into());
        Ok(Some(proxy))
    }

    pub fn port(&self) -> u16 {
        self.listener
            .local_addr()
            .map_or(0, |address| address.port())
    }

    /// Serves, on threads of its own, for as long as this process lives.
    pub fn start(self, on_refusal: OnRefusal) -> io::Result<()> {
        let gate = Arc::new(Gate {
            on_refusal,
            ..self.gate
        });
        let accept = move || loop {
            let Ok((client, _)) = self.listener.accept() else {
                // Out of descriptors: connections must end before another can be taken.
                thread::sleep(Duration::from_millis(10));
                continue;
            };
            let gate = Arc::clone(&gate);
            let _ = thread::Builder::new().spawn(move || gate.serve(&client));
        };
        thread::Builder::new().spawn(accept).map(drop)
    }
}

impl AsRawFd for Proxy {
    fn as_raw_fd(&self) -> RawFd {
        self.listener.as_raw_fd()
    }
}

impl Gate {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(PATIENCE))?;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, client);
        let Some(request) = Request::read(&mut input, client)? else {
            return Ok(());
        };
        let (server, is_proxy) = match self.reach(&request) {
            Ok(reached) => reached,
            Err(failure) => return client.write_all(&request.answer(Err(&failure))),
        };
        let is_https = matches!(&request.kind, Kind::Plain(plain) if plain.is_https);
        let tls = match is_https
            .then(|| Tls::start(&server, &request.target.host))
            .transpose()
        {
            Ok(tls) => tls,
            Err(error) => return client.write_all(&request.answer(Err(&error.into()))),
        };
        let (from_server, mut to_server): (Box<dyn Read>, Box<dyn Write + Send>) = match &tls {
            Some(tls) => (Box::new(tls), Box::new(tls)),
            None => (Box::new(&server), Box::new(&server)),
        };
        client.set_read_timeout(None)?;
        client.write_all(&request.answer(Ok(())))?;
        let mut most = u64::MAX;
        if let Kind::Plain(plain) = &request.kind {
            let upstream = self.upstream.as_ref().filter(|_| is_proxy);
            to_server.write_all(&plain.head(upstream.map(Upstream::authorization)))?;
            // Another proxy would take whatever followed the body for a request of its own.
            most = if is_proxy {
                plain.length.unwrap_or(0)
            } else {
                most
            };
        }
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, || {
                if relay(input.take(most), to_server) && most == u64::MAX {
                    let _ = server.shutdown(Shutdown::Write);
                } else if most == u64::MAX {
                    let _ = server.shutdown(Shutdown::Both);
                }
            })?;
            let ended = relay(BufReader::with_capacity(BUFFER_BYTES, from_server), client);
            client.shutdown(if ended {
                Shutdown::Write
            } else {
                Shutdown::Both
            })
        })
    }

    /// A connection for the request, and whether it leads to another proxy that wants it whole.
    fn reach(&self, request: &Request) -> Result<(TcpStream, bool), Failure> {
        let (target, port) = (&request.target, request.port);
        let refuse = |endpoint: &Endpoint, reason: String, grantable| {
            (self.on_refusal)(endpoint.to_string(), &reason, grantable);
            Failure::Refused(format!("{endpoint}: {reason}"))
        };
        let usual = Endpoint {
            port: target.port.filter(|port| ![80, 443].contains(port)),
            ..target.clone()
        };
        match self.hosts.decide(target) {
            Decision::Allow => {}
            Decision::Ask => {
                let reason = match target.is_link_local() {
                    true => hosts::LINK_LOCAL,
                    false => "the network settings do not list it",
                };
                return Err(refuse(&usual, reason.into(), true));
            }
            Decision::Deny => {
                return Err(refuse(&usual, "a WebFetch rule denies it".into(), false));
            }
        }

        // The addresses that are checked are the ones that are used, whatever DNS says next.
        let resolved = (self.resolve)(&target.host, port);
        let may_be_denied = |to: &SocketAddr| !self.hosts.may_connect_to(to.ip(), port);
        if target.is_address()
            && self.hosts.allowed.is_none()
            && resolved.iter().flatten().any(may_be_denied)
        {
            return Err(refuse(
                &usual,
                "it may be an address of a host that a WebFetch rule denies".into(),
                false,
            ));
        }
        let (usable, barred): (Vec<&SocketAddr>, Vec<_>) = resolved
            .iter()
            .flatten()
            .partition(|address| self.hosts.may_resolve_to(address.ip(), port));
        if let ([], [address, ..]) = (&usable[..], &barred[..]) {
            let address = Endpoint::of_address(address.ip(), Some(port));
            let reason = format!(
                "{} leads to this local address, which is not listed itself",
                target.host
            );
            return Err(refuse(
                &address,
                reason,
                self.hosts.decide(&address) == Decision::Ask,
            ));
        }
        match self
            .upstream
            .as_ref()
            .filter(|upstream| upstream.serves(target))
        {
            Some(upstream) if matches!(&request.kind, Kind::Plain(plain) if plain.is_one_message()) => {
                Ok((upstream.connect()?, true))
            }
            Some(upstream) => Ok((upstream.tunnel(target)?, false)),
            None => {
                let usable = Vec::from_iter(usable.into_iter().copied());
                resolved?;
                Ok((dial::connect(usable)?, false))
            }
        }
    }
}

/// Copies until the end, and says whether it got there.
fn relay(mut from: impl BufRead, mut to: impl Write) -> bool {
    loop {
        let length = match from.fill_buf() {
            Ok([]) => return true,
            Ok(bytes) if to.write_all(bytes).is_ok() => bytes.len(),
            _ => return false,
        };
        from.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::access::hosts::expand;

    fn reach(listed: &[&str], target: &str, resolve: Resolve) -> Result<(), Failure> {
        let allowed = listed.iter().flat_map(|entry| expand(entry).unwrap());
        let hosts = HostFilter {
            allowed: Some(allowed.collect()),
            ..HostFilter::default()
        };

        let gate = Gate {
            hosts,
            upstream: None,
            resolve,
            on_refusal: Box::new(|_, _, _| ()),
        };
        let text = format!("CONNECT {target} HTTP/1.1\r\n\r\n");
        let request = Request::read(&mut text.as_bytes(), io::sink())
            .unwrap()
            .unwrap();
        gate.reach(&request).map(drop)
    }

    #[test]
    fn a_name_that_leads_to_loopback_needs_the_address_listed_too() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = format!("app.test:{}", server.local_addr().unwrap().port());
        let loopback: Resolve = |_, port| Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]);

        let refused = reach(&["app.test"], &target, loopback);
        assert!(matches!(refused, Err(Failure::Refused(why)) if why.contains("local address")));
        assert!(reach(&["app.test", "127.0.0.1"], &target, loopback).is_ok());
    }

    #[test]
    fn an_unlisted_name_is_never_looked_up() {
        let refused = reach(&["app.test"], "other.test:443", |_, _| panic!("looked up"));
        assert!(matches!(refused, Err(Failure::Refused(_))));
    }
}
