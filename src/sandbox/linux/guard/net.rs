//! Binding, listening and connecting.

use std::ffi::{OsStr, OsString};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::socket::{SockType, SockaddrStorage, getsockname, getsockopt, setsockopt, sockopt};
use nix::sys::stat::{Mode, fstat, umask};
use nix::unistd::fchdir;

use super::call::Call;
use super::entries::New;
use super::parse::Address;
use super::resolve::Last;
use super::target::{Target, own_path};
use super::{Answer, DONE, Guard};
use crate::policy::access::hosts::{self, Endpoint};
use crate::policy::{Decision, Kind, Permit};
use crate::sandbox::Network;
use crate::sandbox::linux::rules::Rules;
use crate::sandbox::linux::sys;

const MOST_ADDRESS_BYTES: usize = 128;
const MOST_PATH_BYTES: usize = 107;

impl Guard {
    pub(super) fn network(&self) -> Result<&Network> {
        self.sandbox.plan.network.as_ref().ok_or(Errno::EACCES)
    }

    pub(super) fn bind(&mut self, call: &Call) -> Result<Answer> {
        let socket = match self.socket_of(call) {
            Err(Errno::EISCONN) => return Err(Errno::EINVAL),
            socket => socket?,
        };
        let mut bytes = read_address(call)?;
        self.confirm(call)?;
        match Address::parse(&bytes) {
            Address::Path(path) => return self.bind_path(call, &socket, path),
            // A client may bind too, but to no port in particular.
            Address::Internet(address) if address.port() != 0 => {
                self.may_listen(address)?;
                if address.ip() == Ipv4Addr::UNSPECIFIED
                    && bytes[..2] == (libc::AF_INET as u16).to_ne_bytes()
                {
                    bytes[4..8].copy_from_slice(&Ipv4Addr::LOCALHOST.octets());
                } else {
                    keep_to_loopback(&socket)?;
                }
            }
            Address::Internet(_) | Address::Abstract(_) => {}
            // An IPv4 socket takes an address of no family for the wildcard.
            Address::Other if local_address(&socket)?.is_some() => return Err(Errno::EAFNOSUPPORT),
            Address::Other => {}
        }
        // Held from before the name exists, so that a client which is quick finds it known.
        let mut sockets = self.sockets.lock();
        sys::bind(&socket, &bytes)?;
        sockets.note_name(&socket).map(|()| DONE)
    }

    pub(super) fn listen(&self, call: &Call) -> Result<Answer> {
        let socket = match self.socket_of(call) {
            // It is listening already, and keeps the backlog that it has.
            Err(Errno::EISCONN) => return Ok(DONE),
            socket => socket?,
        };
        if let Some(address) = local_address(&socket)? {
            self.may_listen(address)?;
            keep_to_loopback(&socket)?;
        }
        self.confirm(call)?;
        let mut sockets = self.sockets.lock();
        rustix::net::listen(&socket, call.int(1)).map_err(sys::errno)?;
        if let Some(address) = local_address(&socket)? {
            let servers = &mut sockets.servers;
            servers.insert(destination(address));
            if address.ip() == Ipv6Addr::UNSPECIFIED && !getsockopt(&socket, sockopt::Ipv6V6Only)? {
                servers.insert((Ipv4Addr::LOCALHOST, address.port()).into());
            }
        }
        sockets.let_go();
        Ok(DONE)
    }

    pub(super) fn connect(&mut self, call: &Call) -> Result<Answer> {
        let socket = match self.socket_of(call) {
            Err(errno) if errno != Errno::EISCONN => return Err(errno),
            socket => socket,
        };
        let mut bytes = read_address(call)?;
        let kernel = self.kernel();
        // Landlock then keeps the command from outside Unix sockets and from all of TCP, whatever
        // another thread turns the address and the descriptor into.
        let mut kernel_is_safe =
            kernel.has_unix_rule() && kernel.lends_descriptors && self.network()?.hosts.is_open();
        let mut pinned = None;
        match Address::parse(&bytes) {
            Address::Path(path) => {
                let target = self
                    .resolver
                    .named(call, libc::AT_FDCWD, path, Last::Follow)?
                    .existing()?;
                let file = &*pinned.insert(target.pin()?);
                let reached = own_path(file);
                let is_socket = fstat(file)?.st_mode & libc::S_IFMT == libc::S_IFSOCK;
                if is_socket && !self.made_socket(&reached) {
                    // Another thread may be binding it just now.
                    self.lock([target.path.as_path()].into_iter())?;
                    self.unlock();
                }
                if is_socket && !self.made_socket(&reached) {
                    self.may_reach(&target.path)?;
                    kernel_is_safe = false;
                }
                bytes = unix_address(reached.as_os_str());
            }
            Address::Abstract(name)
                if !self
                    .sockets
                    .lock()
                    .has_name(name, socket.as_ref().map_err(|errno| *errno)?) =>
            {
                self.may_reach(OsStr::from_bytes(&[b"@", name].concat()).as_ref())?;
                kernel_is_safe = false;
            }
            Address::Internet(address) => {
                self.may_connect(address)?;
                kernel_is_safe = false;
            }
            Address::Other => kernel_is_safe = false,
            Address::Abstract(_) => {}
        }
        self.confirm(call)?;
        let socket = socket?;
        let may_block = fcntl(&socket, FcntlArg::F_GETFL)? & libc::O_NONBLOCK == 0;
        if kernel_is_safe {
            if may_block {
                self.tracer.note_connecting(call);
            }
            return Ok(Answer::Continue);
        }
        let is_datagram = || getsockopt(&socket, sockopt::SockType) == Ok(SockType::Datagram);
        if !may_block || is_datagram() {
            let connected = sys::connect(socket, &bytes);
            self.sockets.lock().let_go();
            return match connected {
                Err(Errno::EINPROGRESS) => Ok(Answer::failure(Errno::EINPROGRESS)),
                connected => connected.map(|()| DONE),
            };
        }
        Ok(Answer::Wait(Box::new(move || {
            // The address leads to the socket file only while that is held.
            let _held = &pinned;
            sys::connect(&socket, &bytes).map(|()| DONE)
        })))
    }

    fn bind_path(&mut self, call: &Call, socket: &OwnedFd, path: &OsStr) -> Result<Answer> {
        let resolve =
            |guard: &Self| Ok([(guard.resolver).named(call, libc::AT_FDCWD, path, Last::Entry)?]);
        self.locked(call, resolve, |guard, [target]| {
            if target.stat.is_some() {
                return Err(Errno::EADDRINUSE);
            }
            let (mask, current) = (
                guard.umask(call)?,
                guard.resolver.descriptor(call, libc::AT_FDCWD)?,
            );
            let bind = |_: &Self| bind_beneath(socket, &target, path.as_ref(), &current, mask);
            guard.make(&target, New::Other, bind)?;
            let made = target.pin()?;
            guard.sockets.lock().note_made(made).map(|()| DONE)
        })
    }

    fn may_listen(&self, address: SocketAddr) -> Result<()> {
        let permit = Permit::new(Kind::Listen, "");
        if !address.ip().is_loopback() && !address.ip().is_unspecified() {
            return Err(self
                .log
                .deny(permit, "a command may listen only on loopback", false));
        }
        let reason = "listening is off; to allow it in this project, set listen = \"loopback\" under \
            [network] in .pi/pi-perm.toml and run pi-perm trust";
        match self.network()?.may_listen(address.port()) {
            true => Ok(()),
            false => Err(self.log.deny(permit, reason, true)),
        }
    }

    fn may_reach(&self, socket: &Path) -> Result<()> {
        let permit = || Permit::new(Kind::Socket, socket.to_string_lossy());
        match self.network()?.may_reach(socket) {
            true => Ok(()),
            false => Err(self
                .log
                .deny(permit(), "it is a socket outside the sandbox", true)),
        }
    }

    fn may_connect(&self, address: SocketAddr) -> Result<()> {
        let (hosts, ip, port) = (&self.network()?.hosts, address.ip(), address.port());
        if self.sockets.lock().servers.contains(&destination(address))
            || hosts.may_connect_to(ip, port)
        {
            return Ok(());
        }
        let endpoint = Endpoint::of_address(ip, Some(port));
        let grantable = hosts.decide(&endpoint) == Decision::Ask;
        let reason = match endpoint.is_link_local() {
            true => hosts::LINK_LOCAL,
            false => "the network settings do not list it, and the program did not use the proxy",
        };
        Err(self.log.deny(
            Permit::new(Kind::Host, endpoint.to_string()),
            reason,
            grantable,
        ))
    }
}

fn read_address(call: &Call) -> Result<Vec<u8>> {
    let length = usize::try_from(call.int(2))
        .ok()
        .filter(|length| *length <= MOST_ADDRESS_BYTES);
    call.bytes(call.arguments[1], length.ok_or(Errno::EINVAL)?)
}

/// Where a connection to `address` goes: the wildcard address stands for loopback.
fn destination(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn unix_address(path: &OsStr) -> Vec<u8> {
    [&(libc::AF_UNIX as u16).to_ne_bytes(), path.as_bytes()].concat()
}

/// Where an internet socket is bound. `None` for any other kind.
fn local_address(socket: &OwnedFd) -> Result<Option<SocketAddr>> {
    let address = getsockname::<SockaddrStorage>(socket.as_raw_fd())?;
    let v4 = address
        .as_sockaddr_in()
        .map(|v4| (v4.ip().into(), v4.port()));
    let v6 = address
        .as_sockaddr_in6()
        .map(|v6| (v6.ip().to_canonical(), v6.port()));
    Ok(v4.or(v6).map(SocketAddr::from))
}

/// Ties a socket to the loopback device, so that even a wildcard address serves only this machine.
/// Untying it takes a capability that no command has.
fn keep_to_loopback(socket: &OwnedFd) -> Result<()> {
    let device = OsString::from("lo");
    match getsockopt(socket, sockopt::BindToDevice)? == device {
        true => Ok(()),
        false => setsockopt(socket, sockopt::BindToDevice, &device),
    }
}

/// Makes the socket file `target`, which the caller spelled as `spelled` from the folder `current`.
/// Programs read a socket's name back, so it is bound by that spelling if only locked folders lie on
/// the way, and else by its real path. No lock holds other workspaces' commands back in `/tmp`, so the
/// thread that binds can make a socket only beneath the checked folder.
fn bind_beneath(
    socket: &OwnedFd,
    target: &Target,
    spelled: &Path,
    current: &Target,
    mask: Mode,
) -> Result<()> {
    let (folder, name) = target.entry()?;
    let (start, path) = if current.path.join(spelled) == target.path {
        (current.pin()?, spelled.as_os_str())
    } else if target.path.as_os_str().len() <= MOST_PATH_BYTES {
        (current.pin()?, target.path.as_os_str())
    } else {
        let name = OsStr::from_bytes(name.to_bytes());
        (folder.try_clone_to_owned().map_err(super::errno)?, name)
    };
    let rules = Rules::for_binding(folder).map_err(|_| Errno::EACCES)?;
    sys::apart(|| {
        rules.enforce().map_err(|_| Errno::EACCES)?;
        umask(mask);
        if Path::new(path).is_relative() {
            fchdir(&start)?;
        }
        sys::bind(socket, &unix_address(path))
    })
}
