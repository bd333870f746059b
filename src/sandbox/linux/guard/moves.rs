//! Renaming and linking: the ways to give something another name, and with it other rights.

use std::ffi::{CStr, CString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::unistd::linkat;
use rustix::fs::{RenameFlags, renameat_with};

use super::attributes::Subject;
use super::call::{At, Call};
use super::entries::New;
use super::resolve::Last;
use super::target::{Target, own_path};
use super::{Answer, DONE, Guard, errno};
use crate::host::paths::{is_out_of_reach, name_matches};
use crate::policy::Permit;
use crate::policy::access::{Barrier, Op, Region, Secrets, Zone};
use crate::sandbox::linux::{Kernel, sys};
use crate::store::undo::Change;

type Name<'a> = (BorrowedFd<'a>, &'a CStr);
type Job = Box<dyn FnOnce() + Send>;

/// Makes the calls that have been checked. Under Landlock ABI 1 no confined thread can move a file
/// between folders, so there a thread that was started before the guard confined itself does.
pub struct Mover(Option<Sender<Job>>);

impl Mover {
    pub fn new(kernel: Kernel) -> io::Result<Self> {
        if kernel.has_refer() {
            return Ok(Self(None));
        }
        let (jobs, waiting) = channel::<Job>();
        thread::Builder::new().spawn(move || {
            // Each job gets a thread, which is unconfined too, so that one that stalls holds up no other.
            waiting
                .into_iter()
                .for_each(|job| drop(thread::Builder::new().spawn(job)));
        })?;
        Ok(Self(Some(jobs)))
    }

    fn rename(&self, from: &Target, to: &Target, flags: u32) -> Result<()> {
        let (from, to) = (from.entry()?, to.entry()?);
        self.run((from.0, &from.1), (to.0, &to.1), move |from, to| {
            renameat_with(
                from.0,
                from.1,
                to.0,
                to.1,
                RenameFlags::from_bits_retain(flags),
            )
            .map_err(sys::errno)
        })
    }

    fn link(&self, from: &Target, to: &Target) -> Result<()> {
        let (pinned, to) = (from.pin()?, to.entry()?);
        let path = CString::new(own_path(&pinned).into_os_string().into_vec())
            .map_err(|_| Errno::EINVAL)?;
        self.run((pinned.as_fd(), &path), (to.0, &to.1), |from, to| {
            linkat(from.0, from.1, to.0, to.1, AtFlags::AT_SYMLINK_FOLLOW)
        })
    }

    fn run(
        &self,
        from: Name<'_>,
        to: Name<'_>,
        call: impl FnOnce(Name<'_>, Name<'_>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Some(jobs) = &self.0 else {
            return call(from, to);
        };
        let own = |(fd, name): Name<'_>| {
            fd.try_clone_to_owned()
                .map(|fd| (fd, name.to_owned()))
                .map_err(errno)
        };
        let (from, to, (answer, answered)) = (own(from)?, own(to)?, channel());
        let job = move || {
            let _ = answer.send(call((from.0.as_fd(), &from.1), (to.0.as_fd(), &to.1)));
        };
        jobs.send(Box::new(job)).map_err(|_| Errno::EIO)?;
        answered.recv().unwrap_or(Err(Errno::EIO))
    }
}

/// A folder in a tree that is being moved.
pub struct Moving {
    pub from: PathBuf,
    pub to: PathBuf,
    /// One of the two.
    pub now: PathBuf,
    /// Whether it is the very folder that is renamed.
    pub is_top: bool,
}

impl Guard {
    pub(super) fn link(&mut self, call: &Call, from: At, to: At, flags: i32) -> Result<Answer> {
        if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::EINVAL);
        }
        let keep = if flags & libc::AT_SYMLINK_FOLLOW == 0 {
            libc::AT_SYMLINK_NOFOLLOW
        } else {
            0
        };
        let resolve = |guard: &Self| {
            let from = guard.subject(
                call,
                Subject::Named(from, flags & libc::AT_EMPTY_PATH | keep),
            )?;
            Ok([from, guard.target(call, to, Last::Entry)?])
        };
        self.locked(call, resolve, |guard, [from, to]| {
            let from = from.existing()?;
            if to.stat.is_some() {
                return Err(Errno::EEXIST);
            }
            // Programs copy when they are told that a link would cross file systems.
            if guard.check(&from, Op::Write).is_err()
                || !guard.may_share_inode(&from.path, &to.path)
            {
                guard.may_change(&to, false)?;
                return Err(Errno::EXDEV);
            }
            guard.may_carry(&from.path, from.is(libc::S_IFSOCK))?;
            guard.admit(&to, kind_of(&from))?;
            guard.remember_link(&from);
            guard.mover.link(&from, &to)?;
            guard.arrived(&to.path);
            Ok(DONE)
        })
    }

    pub(super) fn rename(&mut self, call: &Call, from: At, to: At, flags: u32) -> Result<Answer> {
        if ![0, libc::RENAME_NOREPLACE, libc::RENAME_EXCHANGE].contains(&flags) {
            return Err(Errno::EINVAL);
        }
        let entry = |guard: &Self, at| guard.target(call, at, Last::Entry);
        let resolve = |guard: &Self| Ok([entry(guard, from)?, entry(guard, to)?]);
        self.locked(call, resolve, |guard, [from, to]| {
            if from.names_no_entry() || (to.names_no_entry() && flags & libc::RENAME_NOREPLACE == 0)
            {
                return Err(Errno::EBUSY);
            }
            match (from.stat, to.stat, flags) {
                _ if to.names_no_entry() => return Err(Errno::EEXIST),
                (None, ..) | (_, None, libc::RENAME_EXCHANGE) => return Err(Errno::ENOENT),
                (_, Some(_), libc::RENAME_NOREPLACE) => return Err(Errno::EEXIST),
                _ => {}
            }
            let from = from.existing()?;
            let is_draft = guard.drafts.lock().contains_key(&from.path);
            if is_draft {
                guard.publish_draft(&from, &to, flags)?;
            } else if flags & libc::RENAME_EXCHANGE != 0 {
                guard.exchange(&from, &to.existing()?, flags)?;
            } else if !guard.install_config(&from, &to)? {
                let carried = guard.may_move(&from, &to)?;
                guard.mover.rename(&from, &to, flags)?;
                guard.moved(&from, &to, &carried, 0)?;
            }
            Ok(DONE)
        })
    }

    fn exchange(&mut self, one: &Target, other: &Target, flags: u32) -> Result<()> {
        let (there, back) = (self.may_move(one, other)?, self.may_move(other, one)?);
        self.mover.rename(one, other, flags)?;
        self.moved(one, other, &there, flags)?;
        self.moved(other, one, &back, flags)
    }

    /// Fails unless `from` may become `to`. Gives each `.git` in it, relative to it, and the
    /// files that have a secret's name and are none.
    fn may_move(&self, from: &Target, to: &Target) -> Result<Vec<PathBuf>> {
        self.may_remove(from)?;
        self.keep_anchors(&from.path, &from.path)?;
        self.may_carry(&from.path, from.is(libc::S_IFSOCK))?;
        let mut carried = Vec::new();
        if from.is(libc::S_IFDIR) {
            self.keep_anchors(&to.path, &from.path)?;
            self.admit(to, New::Tree)?;
            carried = self.inspect(&from.path, &from.path, &to.path)?;
            self.remember(from, Change::Contents)?;
        } else {
            // In this order, so that what is replaced can be kept without a copy.
            self.remember(from, Change::Contents)?;
            self.admit(to, kind_of(from))?;
            let has_other_names = from.stat.is_some_and(|stat| stat.st_nlink > 1);
            if has_other_names && !self.may_share_inode(&from.path, &to.path) {
                return Err(Errno::EXDEV);
            }
        }
        Ok(carried)
    }

    /// Fails if moving what is at `now` to or from `place` would touch an anchored path.
    fn keep_anchors(&self, place: &Path, now: &Path) -> Result<()> {
        let anchor = self.access().anchored_in_move(place, now);
        anchor.map_or(Ok(()), |anchor| Err(self.anchored(place, anchor)))
    }

    /// Follows up a move. No lock keeps other commands out of the temporary folders, so a folder
    /// that came from one is looked through again, now that they cannot reach it.
    fn moved(
        &mut self,
        from: &Target,
        to: &Target,
        carried: &[PathBuf],
        flags_to_undo: u32,
    ) -> Result<()> {
        let places = &self.access().places;
        let came_in =
            from.is(libc::S_IFDIR) && !places.guards_git(&from.path) && places.guards_git(&to.path);
        let arrivals = carried
            .iter()
            .map(|path| to.path.join(path))
            .chain([to.path.clone()]);
        let arrivals = Vec::from_iter(arrivals);
        let inspected = came_in
            .then(|| {
                self.keep_anchors(&to.path, &to.path)?;
                self.inspect(&to.path, &from.path, &to.path)
            })
            .transpose();
        let taken_on = inspected.and_then(|_| {
            arrivals
                .iter()
                .try_for_each(|path| self.take_on_work_tree(path))
        });
        if let Err(errno) = taken_on {
            return self.mover.rename(to, from, flags_to_undo).and(Err(errno));
        }
        self.git.forget(&from.path);
        self.remember_move(from, to);
        arrivals.iter().for_each(|path| self.arrived(path));
        Ok(())
    }

    /// Looks through a folder that moves from `from` to `to` and lies at `now`, one of the two.
    fn inspect(&self, now: &Path, from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
        let access = self.access();
        let ruled = access.spared.is_some() || access.rules.iter().any(|rule| rule.glob.is_some());
        let aliased = &self.sandbox.plan.survey.aliased;
        let mut carried = Vec::new();
        let mut waiting = vec![PathBuf::new()];
        while let Some(folder) = waiting.pop() {
            let [now, from, to] =
                [now, from, to].map(|top| top.join(&folder).components().collect::<PathBuf>());
            let entries = match fs::read_dir(&now) {
                Err(error) if error.kind() == ErrorKind::NotFound || is_out_of_reach(&now) => {
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    let reason =
                        "it cannot be listed, so pi-perm cannot tell whether it holds a secret";
                    return Err(self
                        .log
                        .deny(Permit::for_path(Op::Write, &from), reason, false));
                }
                entries => entries.map_err(errno)?,
            };
            let mut names = Vec::new();
            for entry in entries {
                let entry = entry.map_err(errno)?;
                let (name, kind) = (entry.file_name(), entry.file_type().map_err(errno)?);
                let secret_name = Secrets::is_secret_name(&name);
                let may_write = |path: PathBuf| {
                    let answer = access.check_apart_from_git(&path);
                    answer.map_err(|barrier| self.barred(&path, Op::Write, &barrier))
                };
                if secret_name || ruled {
                    may_write(from.join(&name))?;
                }
                if ruled && now == from {
                    may_write(to.join(&name))?;
                }
                if !aliased.is_empty()
                    && entry
                        .metadata()
                        .is_ok_and(|m| aliased.contains(&(m.dev(), m.ino())))
                {
                    return Err(self.barred(&from.join(name), Op::Write, &Barrier::Secret));
                }
                if kind.is_socket() && !self.made_socket(&entry.path()) {
                    self.may_carry(&from.join(&name), true)?;
                }
                if secret_name || name_matches(".git", &name) {
                    carried.push(folder.join(&name));
                }
                if kind.is_dir() {
                    waiting.push(folder.join(&name));
                }
                names.push((name, kind));
            }
            let is_top = folder.as_os_str().is_empty();
            self.inspect_for_git(
                &Moving {
                    now,
                    from,
                    to,
                    is_top,
                },
                &names,
            )?;
        }
        Ok(carried)
    }

    /// An outside socket stays where it is: elsewhere, a grant for its new path would reach it.
    fn may_carry(&self, path: &Path, is_socket: bool) -> Result<()> {
        let foreign = is_socket
            && self.access().places.region(path) == Region::Scratch
            && !self.made_socket(path);
        match foreign {
            true => Err(self.log.deny(
                Permit::for_path(Op::Write, path),
                "it is another program's socket",
                false,
            )),
            false => Ok(()),
        }
    }

    fn may_share_inode(&self, one: &Path, other: &Path) -> bool {
        let access = self.access();
        let place = |path| (access.places.region(path), access.zone(path, Op::Write));
        may_share_inode(place(one), place(other))
    }
}

/// Whether one file may have a name in both places. With a hard link in the workspace, a command
/// could go on writing a granted file after the grant has ended, or reach a secret by a plain name.
fn may_share_inode(one: (Region, Zone), other: (Region, Zone)) -> bool {
    let is_plain = |(region, zone)| zone != Zone::Sensitive && region != Region::Device;
    is_plain(one) && is_plain(other) && one.0.allows(Op::Write) == other.0.allows(Op::Write)
}

fn kind_of(target: &Target) -> New {
    if target.is(libc::S_IFLNK) {
        New::Symlink
    } else {
        New::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hard_link_joins_only_places_with_the_same_lasting_rights() {
        let source = (Region::Workspace, Zone::Workspace);
        let granted = (Region::Closed, Zone::External);
        let secret = (Region::Workspace, Zone::Sensitive);
        for (one, other, expected) in [
            (source, (Region::Temp, Zone::Workspace), true),
            (granted, granted, true),
            (source, granted, false),
            (source, (Region::Readable, Zone::External), false),
            (source, (Region::Device, Zone::Workspace), false),
            (source, secret, false),
            (secret, secret, false),
        ] {
            assert_eq!(
                [may_share_inode(one, other), may_share_inode(other, one)],
                [expected; 2],
                "{one:?} {other:?}"
            );
        }
    }
}
