//! The guard's parsers for bytes that a command chooses.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;

use nix::unistd::Pid;

/// What a socket address names.
#[derive(Debug, PartialEq, Eq)]
pub enum Address<'a> {
    Path(&'a OsStr),
    Abstract(&'a [u8]),
    Internet(SocketAddr),
    /// Netlink, no address at all, or something that the kernel will reject.
    Other,
}

impl<'a> Address<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let Some((family, rest)) = bytes.split_first_chunk() else {
            return Self::Other;
        };
        let internet = |address: Option<IpAddr>| match (address, rest.first_chunk()) {
            (Some(address), Some(port)) => {
                Self::Internet((address.to_canonical(), u16::from_be_bytes(*port)).into())
            }
            _ => Self::Other,
        };
        let at = |offset: usize| rest.get(offset..).unwrap_or_default();
        match (u16::from_ne_bytes(*family).into(), rest) {
            (libc::AF_UNIX, [0, name @ ..]) => Self::Abstract(name),
            (libc::AF_UNIX, [_, ..]) => Self::Path(OsStr::from_bytes(
                rest.split(|b| *b == 0).next().unwrap_or(rest),
            )),
            (libc::AF_INET, _) => internet(at(2).first_chunk::<4>().map(|octets| (*octets).into())),
            (libc::AF_INET6, _) => {
                internet(at(6).first_chunk::<16>().map(|octets| (*octets).into()))
            }
            _ => Self::Other,
        }
    }
}

/// What `/proc/PID/stat` says of a process.
pub struct Process {
    pub name: Vec<u8>,
    pub parent: Pid,
    pub group: i32,
    pub terminal: u64,
}

impl Process {
    pub fn parse(stat: &[u8]) -> Option<Self> {
        // A process may name itself `x) S 1` to fake its parent, so the last bracket ends the name.
        let start = stat.iter().position(|byte| *byte == b'(')? + 1;
        let end = stat.iter().rposition(|byte| *byte == b')')?;
        let fields = str::from_utf8(&stat[end..]).ok()?.split(' ').skip(2);
        let mut numbers = fields.map(|field| field.parse::<i32>().ok());
        Some(Self {
            name: stat.get(start..end)?.to_vec(),
            parent: Pid::from_raw(numbers.next()??),
            group: numbers.next()??,
            terminal: numbers.nth(1)??.cast_unsigned().into(),
        })
    }
}
