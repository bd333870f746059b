//! Getting hold of the command's sockets, and knowing which are its own.
//!
//! The guard binds and connects a copy of the descriptor, so that swapping another one in during
//! the call gains nothing. Where it may not take a copy, as in Docker, it makes every socket itself
//! and keeps one until the socket is connected, listening or closed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, SockaddrStorage, getpeername, getsockname, getsockopt,
    socketpair, sockopt,
};
use nix::sys::stat::fstat;
use nix::unistd::Pid;

use super::call::Call;
use super::{Answer, DONE, Guard, errno};
use crate::policy::{Kind, Permit};
use crate::sandbox::linux::filter::SOCKET_TYPE;
use crate::sandbox::linux::sys;

#[derive(Default)]
pub struct Sockets {
    /// The socket files that the command made, by device and inode. Each is held, so that no other
    /// file can come to have that inode.
    files: HashMap<(u64, u64), OwnedFd>,
    /// The abstract names that it bound, with the type and inode of the socket.
    names: Vec<(Vec<u8>, SockType, u64)>,
    /// What it may reach whatever the host list says: its own servers, and the proxy.
    pub servers: HashSet<SocketAddr>,
    kept: Vec<Kept>,
}

/// A socket that the guard made for a process.
struct Kept {
    socket: OwnedFd,
    inode: u64,
    process: Pid,
    number: i32,
}

impl Kept {
    /// Once it is not, the guard's copy would keep it from closing when the command closes it.
    fn is_needed(&self) -> bool {
        let connected = getsockopt(&self.socket, sockopt::SockType) != Ok(SockType::Datagram)
            && getpeername::<SockaddrStorage>(self.socket.as_raw_fd()).is_ok();
        let is_it = |link: &Path| link.metadata().is_ok_and(|file| file.ino() == self.inode);
        let has_it = |process: Pid| {
            let mut fds = fs::read_dir(format!("/proc/{process}/fd"))
                .into_iter()
                .flatten()
                .flatten();
            fds.any(|fd| is_it(&fd.path()))
        };
        !connected
            && getsockopt(&self.socket, sockopt::AcceptConn) != Ok(true)
            && (is_it(format!("/proc/{}/fd/{}", self.process, self.number).as_ref())
                || has_it(self.process)
                // Its maker may have left it to a child.
                || descendants().into_iter().any(has_it))
    }
}

/// The command's processes.
fn descendants() -> Vec<Pid> {
    let (mut all, mut done) = (vec![Pid::this()], 0);
    while let Some(process) = all.get(done) {
        let threads = fs::read_dir(format!("/proc/{process}/task"));
        for thread in threads.into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            all.extend(children.split(' ').flat_map(str::parse).map(Pid::from_raw));
        }
        done += 1;
    }
    all.split_off(1)
}

impl Sockets {
    pub fn note_made(&mut self, file: OwnedFd) -> Result<()> {
        self.files
            .retain(|_, file| fstat(&*file).is_ok_and(|stat| stat.st_nlink > 0));
        let stat = fstat(&file)?;
        self.files.insert((stat.st_dev, stat.st_ino), file);
        Ok(())
    }

    /// Notes the abstract name of a socket that has just been bound, if it has one.
    pub fn note_name(&mut self, socket: &OwnedFd) -> Result<()> {
        let address = getsockname::<SockaddrStorage>(socket.as_raw_fd())?;
        if let Some(name) = address.as_unix_addr().and_then(|unix| unix.as_abstract()) {
            let kind = getsockopt(socket, sockopt::SockType)?;
            self.names
                .retain(|(known, its_kind, _)| (&known[..], *its_kind) != (name, kind));
            self.names
                .push((name.to_vec(), kind, fstat(socket)?.st_ino));
        }
        Ok(())
    }

    /// Whether `client` would reach one of the command's own sockets by an abstract name. Each type
    /// of socket has names of its own, and a name is free again once its socket is closed.
    pub fn has_name(&self, name: &[u8], client: &OwnedFd) -> bool {
        let kind = getsockopt(client, sockopt::SockType);
        let mut bound = self
            .names
            .iter()
            .filter(|(known, its_kind, _)| known == name && kind == Ok(*its_kind));
        bound.any(|(.., inode)| {
            let (open, inode) = (
                fs::read("/proc/net/unix").unwrap_or_default(),
                inode.to_string(),
            );
            let is_it = |line: &str| line.split_whitespace().nth(6) == Some(&inode);
            String::from_utf8_lossy(&open).lines().any(is_it)
        })
    }

    pub fn keeps_any(&self) -> bool {
        !self.kept.is_empty()
    }

    pub fn let_go(&mut self) {
        self.kept.retain(Kept::is_needed);
    }
}

impl Guard {
    /// Whether the command made the socket file at `path`.
    pub(super) fn made_socket(&self, path: &Path) -> bool {
        let file = path.metadata();
        file.is_ok_and(|it| {
            self.sockets
                .lock()
                .files
                .contains_key(&(it.dev(), it.ino()))
        })
    }

    /// A copy of the socket in the call's first argument. EISCONN if it has been let go of.
    pub(super) fn socket_of(&self, call: &Call) -> Result<OwnedFd> {
        if self.kernel().lends_descriptors {
            let copy = call.descriptor(0)?;
            return getsockopt(&copy, sockopt::AcceptConn).map(|_| copy);
        }
        let theirs = fs::metadata(format!("/proc/{}/fd/{}", call.thread, call.int(0)));
        let inode = match theirs {
            Ok(_) if self.resolver.is_only_a_path(call, call.int(0)) => return Err(Errno::EBADF),
            Ok(theirs) if theirs.file_type().is_socket() => theirs.ino(),
            Ok(_) => return Err(Errno::ENOTSOCK),
            Err(_) => return Err(Errno::EBADF),
        };
        let mut sockets = self.sockets.lock();
        let kept = sockets.kept.iter().find(|kept| kept.inode == inode);
        let socket = kept
            .ok_or(Errno::EISCONN)?
            .socket
            .try_clone()
            .map_err(errno);
        sockets.let_go();
        socket
    }

    pub(super) fn make_socket(&self, call: &Call) -> Result<Answer> {
        let (family, kind) = (call.int(0), call.int(1));
        let is_udp = matches!(family, libc::AF_INET | libc::AF_INET6)
            && kind & SOCKET_TYPE == libc::SOCK_DGRAM;
        if is_udp && !self.network()?.hosts.is_open() {
            let reason = "with a list of hosts, UDP and DNS are off: only the proxy leads out";
            return Err(self
                .log
                .deny(Permit::new(Kind::Host, "a host over UDP"), reason, false));
        }
        let socket = sys::socket(family, kind, call.int(2))?;
        let (inode, process) = (fstat(&socket)?.st_ino, call.process()?);
        let close_on_exec = kind & libc::SOCK_CLOEXEC != 0;
        // Held from before the caller has the socket, so that its next call finds it.
        let mut sockets = self.sockets.lock();
        let number = self
            .listener
            .add_fd(call.id, socket.as_fd(), close_on_exec, true)?;
        sockets.kept.push(Kept {
            socket,
            inode,
            process,
            number,
        });
        self.bell.ring_unless_ticking();
        Ok(Answer::Given)
    }

    /// Without Landlock's rule for Unix sockets, a datagram pair could send to any of them. A
    /// sequenced pair keeps messages apart just the same, and reaches only its other end.
    pub(super) fn make_datagram_pair(&self, call: &Call) -> Result<Answer> {
        let flags = SockFlag::from_bits_truncate(call.int(1));
        let (one, other) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
        let close_on_exec = flags.contains(SockFlag::SOCK_CLOEXEC);
        let add = |end: OwnedFd| {
            self.listener
                .add_fd(call.id, end.as_fd(), close_on_exec, false)
        };
        let numbers = [add(one)?.to_ne_bytes(), add(other)?.to_ne_bytes()];
        call.write(call.arguments[3], numbers.as_flattened())
            .map(|()| DONE)
    }
}
