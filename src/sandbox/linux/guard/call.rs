//! One system call that is waiting for an answer, and the memory of its caller.

use std::cell::{Cell, RefCell};
use std::ffi::{OsString, c_long};
use std::fs::File;
use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;

use nix::Result;
use nix::errno::Errno;
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use super::status::Status;
use crate::sandbox::linux::sys;

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// A read that stays within one such block cannot run into unmapped memory halfway.
const BLOCK: usize = 512;

pub struct Call {
    pub id: u64,
    pub thread: Pid,
    pub number: c_long,
    pub arguments: [u64; 6],
    /// What has been read of the caller's memory, by address.
    memory: RefCell<Vec<(u64, Vec<u8>)>>,
    was_unreadable: Cell<bool>,
}

/// All that the answer to a call depended on.
pub struct Fingerprint {
    pub thread: Pid,
    number: c_long,
    arguments: [u64; 6],
    memory: Vec<(u64, Vec<u8>)>,
}

/// A path argument: where its text is, and the descriptor that it is relative to.
#[derive(Debug, Clone, Copy)]
pub struct At {
    pub folder: RawFd,
    pub address: u64,
}

impl From<libc::seccomp_notif> for Call {
    fn from(notification: libc::seccomp_notif) -> Self {
        Self {
            id: notification.id,
            thread: Pid::from_raw(notification.pid.cast_signed()),
            number: notification.data.nr.into(),
            arguments: notification.data.args,
            memory: RefCell::default(),
            was_unreadable: Cell::new(false),
        }
    }
}

impl Call {
    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    pub fn mode(&self, index: usize) -> Mode {
        Mode::from_bits_truncate(self.arguments[index] as u32)
    }

    /// The descriptor at `index`, and the path after it.
    pub fn at(&self, index: usize) -> At {
        At {
            folder: self.int(index),
            address: self.arguments[index + 1],
        }
    }

    /// The path at `index`, which is relative to the current folder.
    pub fn path(&self, index: usize) -> At {
        At {
            folder: libc::AT_FDCWD,
            address: self.arguments[index],
        }
    }

    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes)?;
        self.memory.borrow_mut().push((address, bytes.clone()));
        Ok(bytes)
    }

    /// The string at `address`, read once: the caller can change it at any moment.
    pub fn string(&self, address: u64) -> Result<OsString> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            let (known, next) = (text.len(), address.wrapping_add(text.len() as u64));
            text.resize(known + BLOCK - next as usize % BLOCK, 0);
            self.read(next, &mut text[known..])?;
            if let Some(end) = text[known..].iter().position(|byte| *byte == 0) {
                self.memory
                    .borrow_mut()
                    .push((address, text[..=known + end].to_vec()));
                text.truncate(known + end);
                break;
            }
        }
        (text.len() < PATH_MAX)
            .then(|| OsString::from_vec(text))
            .ok_or(Errno::ENAMETOOLONG)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: bytes.len(),
        };
        process_vm_writev(self.thread, &[IoSlice::new(bytes)], &[remote]).map(drop)
    }

    /// The process that the calling thread belongs to.
    pub fn process(&self) -> Result<Pid> {
        Status::read(self.thread)?.process()
    }

    /// A copy of the descriptor at `index`, where the kernel lends descriptors.
    pub fn descriptor(&self, index: usize) -> Result<OwnedFd> {
        let process = sys::pidfd_open(self.thread).or_else(|_| sys::pidfd_open(self.process()?))?;
        sys::pidfd_getfd(process.as_raw_fd(), self.int(index))
    }

    /// Whether the kernel has kept the guard out of the caller's memory.
    pub fn was_unreadable(&self) -> bool {
        self.was_unreadable.get()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            thread: self.thread,
            number: self.number,
            arguments: self.arguments,
            memory: self.memory.take(),
        }
    }

    /// Whether this is the same call as an earlier one.
    pub fn repeats(&self, earlier: &Fingerprint) -> bool {
        let is_same = |(address, before): &(u64, Vec<u8>)| {
            let mut now = vec![0; before.len()];
            self.read(*address, &mut now).is_ok() && now == *before
        };
        (self.thread, self.number, self.arguments)
            == (earlier.thread, earlier.number, earlier.arguments)
            && earlier.memory.iter().all(is_same)
    }

    /// Takes over from the call that this one [`repeats`](Self::repeats).
    pub fn stand_for(&self, earlier: Fingerprint) {
        self.memory.replace(earlier.memory);
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        let len = into.len();
        let remote = RemoteIoVec {
            base: address as usize,
            len,
        };
        match process_vm_readv(self.thread, &mut [IoSliceMut::new(into)], &[remote]) {
            // Some container runtimes refuse that call, and allow this way to the same bytes.
            Err(Errno::EPERM | Errno::ENOSYS | Errno::EACCES) => {
                let memory = File::open(format!("/proc/{}/mem", self.thread));
                self.was_unreadable.set(memory.is_err());
                let read = memory
                    .map_err(|_| Errno::EPERM)?
                    .read_exact_at(into, address);
                read.map_err(|_| Errno::EFAULT)
            }
            read => (read? == len).then_some(()).ok_or(Errno::EFAULT),
        }
    }
}
