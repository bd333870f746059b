//! The proxy's own process.
//!
//! The proxy parses bytes that a command chooses. If a fault there let the command run code in the
//! guard, it could read the workspace's secrets and write git's hooks. So the proxy is the guard's
//! sibling, shares no memory with it, and can do little but read system files and use the network.

use std::env;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::SigSet;
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, recv, send, socketpair};
use nix::unistd::{ForkResult, Pid, fork};

use super::rules::Rules;
use super::{Sandbox, filter, start, sys};
use crate::host::Host;
use crate::policy::{Kind, Permit};
use crate::sandbox::proxy::Proxy;
use crate::sandbox::{Error, Log, Program, cannot};

const START: &str = "start the proxy";

/// The proxy, as the guard knows it. It ends once the channel is closed.
pub struct ProxyProcess {
    pub pid: Pid,
    pub port: u16,
    channel: OwnedFd,
}

impl ProxyProcess {
    /// Starts the proxy if the plan needs one, and waits until it is confined.
    pub fn start(sandbox: &mut Sandbox, program: &Program) -> Result<Option<Self>, Error> {
        let Some(proxy) = Proxy::for_plan(&mut sandbox.plan)? else {
            return Ok(None);
        };
        let pair = socketpair(
            AddressFamily::Unix,
            SockType::SeqPacket,
            None,
            SockFlag::SOCK_CLOEXEC,
        );
        let (channel, its_end) = pair.map_err(cannot(START))?;
        // SAFETY: any thread that this process started has ended or is idle, and holds no lock.
        let ForkResult::Parent { child: pid } = unsafe { fork() }.map_err(cannot(START))? else {
            let fd = its_end.as_raw_fd();
            let failure = confine_and_serve(sandbox, program, proxy, its_end.as_fd()).err();
            let failure = failure.map(|error| error.to_string());
            let _ = send(
                fd,
                failure.as_deref().unwrap_or("\0").as_bytes(),
                MsgFlags::MSG_NOSIGNAL,
            );
            while failure.is_none() && recv(fd, &mut [0], MsgFlags::empty()) == Err(Errno::EINTR) {}
            sys::exit(0);
        };
        drop(its_end);
        let mut said = [0; 1024];
        let length =
            recv(channel.as_raw_fd(), &mut said, MsgFlags::empty()).map_err(cannot(START))?;
        match &said[..length] {
            [0] => Ok(Some(Self {
                pid,
                port: proxy.port(),
                channel,
            })),
            why => Err(cannot(START)(io::Error::other(String::from_utf8_lossy(
                why,
            )))),
        }
    }

    /// Notes the refusals that the proxy has reported, and says whether it still runs.
    pub fn drain_into(&self, log: &Log) -> bool {
        let mut message = [0; 2048];
        loop {
            let length = match recv(
                self.channel.as_raw_fd(),
                &mut message,
                MsgFlags::MSG_DONTWAIT,
            ) {
                Ok(length @ 1..) => length,
                other => return other == Err(Errno::EAGAIN),
            };
            if let Ok((host, reason, grantable)) =
                postcard::from_bytes::<(&str, &str, bool)>(&message[..length])
            {
                log.refuse(Permit::new(Kind::Host, host), reason, grantable);
            }
        }
    }
}

impl AsFd for ProxyProcess {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

fn confine_and_serve(
    sandbox: &Sandbox,
    program: &Program,
    proxy: Proxy,
    channel: BorrowedFd,
) -> Result<(), Error> {
    let (host, channel) = (&sandbox.plan.access.host, channel.as_raw_fd());
    // A background job may still need the proxy after `pkill pi-perm` or a hang-up.
    SigSet::all().thread_block().map_err(cannot(START))?;
    // SAFETY: the owners of the others are in frames that this process never returns to.
    unsafe { sys::close_all_except(&[channel, proxy.as_raw_fd()]) }.map_err(cannot(START))?;
    start::Null::open()?.replace_streams();
    start::leave_process_group();

    let readable = readable(host);
    start::raise_limits();
    let filter = filter::for_proxy(sandbox.kernel)
        .map_err(io::Error::other)
        .map_err(cannot(START))?;
    start::forget_secrets(&sandbox.plan, program);
    prctl::set_no_new_privs()
        .and_then(|()| prctl::set_dumpable(false))
        .and_then(|()| prctl::set_name(c"pi-perm-proxy"))
        .and_then(|()| sys::limit_capabilities(0))
        .map_err(cannot(START))?;
    Rules::for_reading(sandbox.kernel, &readable)?.enforce()?;
    sys::install_filter(&filter, 0).map_err(cannot(START))?;

    let report = move |host: String, reason: &str, grantable: bool| {
        let message = postcard::to_stdvec(&(host, reason, grantable)).unwrap_or_default();
        let _ = send(channel, &message, MsgFlags::MSG_NOSIGNAL);
    };
    proxy.start(Box::new(report)).map_err(cannot(START))
}

/// What name lookups and certificate checks read, as real paths.
fn readable(host: &Host) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(host.system.lists().system.iter().map(PathBuf::from));
    paths.push("/etc/resolv.conf".into());
    paths.extend(host.var("SSL_CERT_FILE").map(PathBuf::from));
    for folder in host
        .var("SSL_CERT_DIR")
        .into_iter()
        .flat_map(env::split_paths)
    {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        paths.extend(
            entries
                .map(|entry| entry.path())
                .filter(|path| path.is_symlink() && path.is_file()),
        );
        paths.push(folder);
    }
    // A stray colon gives an empty path, which would open the current folder.
    paths.retain(|path| !path.as_os_str().is_empty());
    paths
        .iter()
        .map(|path| host.resolve(&host.absolute(path)).real)
        .collect()
}
