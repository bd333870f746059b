//! Changing modes, owners, times and extended attributes, which Landlock does not cover.

use std::ffi::CString;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};
use rustix::fs::{XattrFlags, removexattr, setxattr};

use super::call::{At, Call};
use super::resolve::Last;
use super::target::{Target, own_path};
use super::{Answer, DONE, Guard};
use crate::policy::access::Region;
use crate::sandbox::linux::sys;
use crate::store::undo;

const MOST_XATTR_BYTES: usize = 1 << 16;

/// What a call is about.
#[derive(Debug, Clone, Copy)]
pub enum Subject {
    Open(RawFd),
    /// A path, with the call's `AT_` flags.
    Named(At, i32),
}

#[derive(Debug, Clone, Copy)]
pub enum Change {
    Mode(Mode),
    Owner(i32, i32),
    /// The address of the two times, and how they are written.
    Times(u64, Times),
    /// The name, value, size and flags are in the arguments after the first.
    SetXattr,
    RemoveXattr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(dead_code, reason = "only older calls use them")
)]
pub enum Times {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl Guard {
    pub(super) fn change(
        &mut self,
        call: &Call,
        subject: Subject,
        change: Change,
    ) -> Result<Answer> {
        let xattr = Xattr::read(call, change)?;
        let times = match change {
            Change::Times(address, form) => read_times(call, address, form)?,
            _ => [TimeSpec::UTIME_OMIT; 2],
        };
        let resolve = |guard: &Self| Ok([guard.subject(call, subject)?]);
        self.locked(call, resolve, |guard, [target]| {
            let target = target.existing()?;
            let is_device = guard.access().places.region(&target.path) == Region::Device;
            if is_device && matches!(change, Change::Times(..)) {
                return Ok(DONE);
            }
            if !target.is_nameless() {
                guard.may_change(&target, guard.is_harmless_attribute(&target, change))?;
                guard.keep_surveyable(&target, change, xattr.as_ref())?;
                guard.remember(&target, undo::Change::Attributes)?;
            }
            // The file may be about to be executed, which fails while the guard has it open.
            guard.copies.wait_for(&target);
            apply(call, &target, change, xattr, times).map(|()| DONE)
        })
    }

    /// A folder with something anchored in it must stay open to the next command's survey.
    fn keep_surveyable(
        &self,
        target: &Target,
        change: Change,
        xattr: Option<&Xattr>,
    ) -> Result<()> {
        const LIST_AND_ENTER: u32 = 0o5;
        let owner_may = match (change, xattr) {
            _ if !target.is(libc::S_IFDIR) => return Ok(()),
            (Change::Mode(mode), _) => mode.bits() >> 6,
            // An access list sets the mode too. Its first entry, after the header, is the owner's.
            (
                _,
                Some(Xattr {
                    name,
                    value: Some(list),
                }),
            ) if name == c"system.posix_acl_access" => {
                list.get(6).map_or(LIST_AND_ENTER, |bits| (*bits).into())
            }
            _ => return Ok(()),
        };
        match self.access().anchored_beneath(&target.path) {
            Some(anchor) if owner_may & LIST_AND_ENTER != LIST_AND_ENTER => {
                Err(self.anchored(&target.path, anchor))
            }
            _ => Ok(()),
        }
    }

    /// Resolves what a call with `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH` flags is about.
    pub(super) fn subject(&self, call: &Call, subject: Subject) -> Result<Target> {
        match subject {
            Subject::Open(fd) if fd < 0 || self.resolver.is_only_a_path(call, fd) => {
                Err(Errno::EBADF)
            }
            Subject::Open(fd) => self.resolver.descriptor(call, fd),
            Subject::Named(_, flags)
                if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0 =>
            {
                Err(Errno::EINVAL)
            }
            Subject::Named(at, flags)
                if flags & libc::AT_EMPTY_PATH != 0 && call.string(at.address)?.is_empty() =>
            {
                self.resolver.descriptor(call, at.folder)
            }
            Subject::Named(at, flags) => {
                let last = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 {
                    Last::Follow
                } else {
                    Last::Keep
                };
                self.target(call, at, last)?.existing()
            }
        }
    }
}

/// An extended attribute, read from the caller once. No value means that it is to be removed.
struct Xattr {
    name: CString,
    value: Option<Vec<u8>>,
}

impl Xattr {
    fn read(call: &Call, change: Change) -> Result<Option<Self>> {
        let value = match (change, call.arguments[3] as usize) {
            (Change::RemoveXattr, _) => None,
            (Change::SetXattr, size) if size > MOST_XATTR_BYTES => return Err(Errno::E2BIG),
            (Change::SetXattr, size) => Some(call.bytes(call.arguments[2], size)?),
            _ => return Ok(None),
        };
        let name =
            CString::new(call.string(call.arguments[1])?.into_vec()).map_err(|_| Errno::EINVAL)?;
        Ok(Some(Self { name, value }))
    }
}

fn apply(
    call: &Call,
    target: &Target,
    change: Change,
    xattr: Option<Xattr>,
    [accessed, modified]: [TimeSpec; 2],
) -> Result<()> {
    // This path leads to the pinned thing itself and no further, even if that is a symlink.
    let pinned = target.pin()?;
    let path = own_path(&pinned);
    match change {
        Change::Mode(_) if target.is(libc::S_IFLNK) => Err(Errno::EOPNOTSUPP),
        Change::Mode(mode) => fchmodat(AT_FDCWD, &path, mode, FchmodatFlags::FollowSymlink),
        Change::Owner(user, group) => {
            let (user, group) = (
                Uid::from_raw(user.cast_unsigned()),
                Gid::from_raw(group.cast_unsigned()),
            );
            fchownat(&pinned, "", Some(user), Some(group), AtFlags::AT_EMPTY_PATH)
        }
        Change::Times(..) => utimensat(
            AT_FDCWD,
            &path,
            &accessed,
            &modified,
            UtimensatFlags::FollowSymlink,
        ),
        Change::SetXattr | Change::RemoveXattr => {
            let Xattr { name, value } = xattr.ok_or(Errno::EINVAL)?;
            let flags = XattrFlags::from_bits_retain(call.int(4).cast_unsigned());
            match value {
                Some(value) => setxattr(&path, &name, &value, flags),
                None => removexattr(&path, &name),
            }
            .map_err(sys::errno)
        }
    }
}

fn read_times(call: &Call, address: u64, form: Times) -> Result<[TimeSpec; 2]> {
    if address == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let bytes = call.bytes(address, if form == Times::Seconds { 16 } else { 32 })?;
    let word = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
    Ok([0, 1].map(|time| match form {
        Times::Seconds => TimeSpec::new(word(time), 0),
        Times::Microseconds => {
            TimeSpec::new(word(2 * time), word(2 * time + 1).saturating_mul(1000))
        }
        Times::Nanoseconds => TimeSpec::new(word(2 * time), word(2 * time + 1)),
    }))
}
