//! Opening files, terminals and FIFOs for the command.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::resource::Resource;
use nix::sys::signal::Signal;
use nix::sys::stat::{FileStat, Mode, fstat, major, makedev, minor};
use nix::unistd::{ftruncate, geteuid};

use super::answer::Opened;
use super::call::{At, Call};
use super::entries::New;
use super::parse::Process;
use super::resolve::{Last, in_procfs};
use super::target::Target;
use super::{Answer, DONE, Guard};
use crate::host::paths::{name_listed, names, within};
use crate::policy::access::{Barrier, Op, Secrets, lists, toolchains};
use crate::sandbox::linux::layout::Reads;
use crate::sandbox::linux::sys;
use crate::store::undo::Change;

const DEV_TTY: u64 = makedev(5, 0);
const DEV_PTMX: u64 = makedev(5, 2);
const PTS_MAJOR: u64 = 136;

impl Guard {
    pub(super) fn open(&mut self, call: &Call, at: At, flags: i32, mode: Mode) -> Result<Answer> {
        let flags = OFlag::from_bits_retain(flags);
        if flags.contains(OFlag::O_TMPFILE) && !flags.intersects(OFlag::O_ACCMODE) {
            return Err(Errno::EINVAL);
        }
        let creates = flags.contains(OFlag::O_CREAT);
        let exclusive = creates && flags.contains(OFlag::O_EXCL);
        let last = match (creates, exclusive || flags.contains(OFlag::O_NOFOLLOW)) {
            (true, true) => Last::Entry,
            (true, false) => Last::Create,
            (false, true) => Last::Keep,
            (false, false) => Last::Follow,
        };
        let resolve = |guard: &Self| Ok([guard.target(call, at, last)?]);
        let open = |guard: &mut Self, [target]: [Target; 1]| match target.stat {
            _ if creates && target.slash && !target.names_no_entry() => Err(Errno::EISDIR),
            Some(_) if exclusive => Err(Errno::EEXIST),
            Some(_) => guard.open_existing(call, target.existing()?, flags, mode),
            None if !creates => Err(Errno::ENOENT),
            None => guard.create(call, target, flags, mode),
        };
        let mut targets = resolve(self)?;
        if self.kernel_allows(&targets[0], flags) {
            return Ok(Answer::Continue);
        }
        let changes = OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_TRUNC;
        if flags.intersects(changes) {
            return self.locked_from(call, targets, resolve, open);
        }
        loop {
            let may_be_swapped = last == Last::Follow && !targets[0].is(libc::S_IFLNK);
            match open(self, targets) {
                // A link has taken the file's place just now.
                Err(Errno::ELOOP) if may_be_swapped && self.confirm(call).is_ok() => {
                    targets = resolve(self)?
                }
                answer => return answer,
            }
        }
    }

    pub(super) fn truncate(&mut self, call: &Call, at: At, length: i64) -> Result<Answer> {
        if length < 0 {
            return Err(Errno::EINVAL);
        }
        let resolve = |guard: &Self| Ok([guard.target(call, at, Last::Follow)?]);
        self.locked(call, resolve, |guard, [target]| {
            let target = target.existing()?;
            if target.is(libc::S_IFDIR) {
                return Err(Errno::EISDIR);
            } else if !target.is(libc::S_IFREG) {
                return Err(Errno::EINVAL);
            }
            guard.may_open(&target, Op::Write)?;
            guard.prepare_to_write(&target)?;
            let file = target.open(OFlag::O_WRONLY, Mode::empty())?;
            let limit = sys::limit_of(call.thread, Resource::RLIMIT_FSIZE)?.rlim_cur;
            if length.cast_unsigned() > limit && length > fstat(&file)?.st_size {
                sys::signal_thread(call.process()?, call.thread, Signal::SIGXFSZ);
                return Ok(Answer::failure(Errno::EFBIG));
            }
            ftruncate(file, length).map(|()| DONE)
        })
    }

    fn create(&mut self, call: &Call, target: Target, flags: OFlag, mode: Mode) -> Result<Answer> {
        let mask = self.umask(call)?;
        let stand_in = self
            .stage_pointer(&target)
            .or_else(|| self.stage_checkout(&target))
            .or_else(|| self.start_draft(&target, flags, mode, mask));
        if let Some(fd) = stand_in {
            return Ok(Opened::new(fd?, flags).into());
        }
        self.admit(&target, New::File)?;
        // Something that appeared just now was put there from outside, or by the kernel in a temp folder.
        let fd = match self.under_umask(mask, || target.open(flags | OFlag::O_EXCL, mode)) {
            Err(Errno::EEXIST) if !flags.contains(OFlag::O_EXCL) => {
                let now = target.sibling(target.path.file_name().unwrap_or_default())?;
                return self.open_existing(call, now.existing()?, flags, mode);
            }
            fd => fd?,
        };
        self.arrived(&target.path);
        let mut opened = Opened::new(fd, flags);
        opened.at_once = self.sandbox.layout.reads != Reads::Kernel && mode.bits() & 0o111 == 0;
        opened.created = Some(target);
        Ok(opened.into())
    }

    fn open_existing(
        &mut self,
        call: &Call,
        target: Target,
        flags: OFlag,
        mode: Mode,
    ) -> Result<Answer> {
        let writes = flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        let op = if writes { Op::Write } else { Op::Read };
        if flags.contains(OFlag::O_DIRECTORY) && !target.is(libc::S_IFDIR) {
            return Err(Errno::ENOTDIR);
        } else if target.is(libc::S_IFLNK) {
            return Err(Errno::ELOOP);
        }
        if flags.contains(OFlag::O_TMPFILE) {
            let unnamed = self.access().check(&target.path.join("#"), Op::Write);
            unnamed.map_err(|barrier| self.barred(&target.path, op, &barrier))?;
            let mask = self.umask(call)?;
            let fd = self.under_umask(mask, || target.open(flags, mode))?;
            return Ok(Opened::new(fd, flags).into());
        }
        if target.is(libc::S_IFDIR) && (writes || flags.contains(OFlag::O_CREAT)) {
            return Err(Errno::EISDIR);
        }
        if self.is_climbing(&target) {
            return self.open_empty_folder(flags);
        }
        if flags.contains(OFlag::O_TRUNC)
            && let Some(fd) = self.stage_pointer(&target)
        {
            return Ok(Opened::new(fd?, flags).into());
        }
        // What was there a moment ago must not be made anew with no check. For another user's file
        // the flag stays, since the kernel then protects against files planted in `/tmp`.
        let is_mine = |stat: FileStat| stat.st_uid == geteuid().as_raw();
        let flags = if flags.contains(OFlag::O_CREAT) && target.stat.is_some_and(is_mine) {
            flags - OFlag::O_CREAT
        } else {
            flags
        };
        match target
            .stat
            .filter(|_| target.is(libc::S_IFCHR))
            .map(|stat| stat.st_rdev)
        {
            Some(DEV_TTY) => return self.open_terminal(call, flags),
            Some(DEV_PTMX) => return self.open_new_terminal(&target, flags),
            _ => self.may_open(&target, op)?,
        }
        let is_fifo = target.is(libc::S_IFIFO);
        if is_fifo && target.path.is_absolute() && !flags.contains(OFlag::O_NONBLOCK) {
            let fifo = Target::of_object(target.pin()?, target.path)?;
            let open = move || Ok(Opened::new(fifo.open(flags, mode)?, flags).into());
            return Ok(Answer::Wait(Box::new(open)));
        }
        if writes && target.is(libc::S_IFREG) && !self.is_own(&target, op) {
            self.prepare_to_write(&target)?;
        }

        self.copies.wait_for(&target);
        let truncate = flags.contains(OFlag::O_TRUNC) && target.is(libc::S_IFREG);
        let at_once =
            !writes && !is_fifo && target.path.is_absolute() && !flags.contains(OFlag::O_CREAT);
        let fd = target.open(
            if truncate {
                flags - OFlag::O_TRUNC
            } else {
                flags
            },
            mode,
        )?;
        let truncate = truncate.then(|| match flags.intersects(OFlag::O_ACCMODE) {
            true => fd.try_clone().map_err(super::errno),
            false => target.open(OFlag::O_WRONLY, mode),
        });
        let is_empty = target.stat.is_some_and(|stat| stat.st_size == 0);
        // Through another mount of procfs the guard's own entries would go unrecognised.
        if is_empty && !target.path.starts_with("/proc") && in_procfs(&fd) {
            return Err(Errno::EACCES);
        }
        let fd = match self.sandbox.plan.survey.aliased.is_empty() {
            true => fd,
            false => {
                let opened = Target::of_object(fd.try_clone().map_err(super::errno)?, target.path)?;
                self.may_open(&opened, op).map(|()| fd)?
            }
        };
        let mut opened = Opened::new(fd, flags);
        (opened.truncate, opened.at_once) = (truncate.transpose()?, at_once);
        Ok(opened.into())
    }

    /// pnpm and uv link dependencies to a store that other projects share, so such a file is first
    /// replaced with a copy.
    fn prepare_to_write(&self, file: &Target) -> Result<()> {
        self.remember(file, Change::Contents)?;
        let is_dependency = |name| name_listed(&lists().dependency_folders, name);
        if file.stat.is_none_or(|stat| stat.st_nlink < 2) || !names(&file.path).any(is_dependency) {
            return Ok(());
        }
        // The copy must not let the command write a file that its mode keeps it from.
        let shared = file.open(OFlag::O_WRONLY, Mode::empty())?;
        file.replace_with(|passing| passing.copy_from(&shared))
    }

    /// Whether this is a write that the command's own Landlock rules allow. Those rules are safe
    /// for any path, and the flags are in a register, where no other thread can change them.
    fn kernel_allows(&self, target: &Target, flags: OFlag) -> bool {
        let mut direct = self
            .sandbox
            .layout
            .roots
            .iter()
            .filter(|root| root.direct && root.op == Op::Write);
        // The tracer must know when a caller really waits, so the guard opens a FIFO itself.
        flags.intersects(OFlag::O_ACCMODE)
            && !flags.contains(OFlag::O_TMPFILE)
            && !target.is(libc::S_IFIFO)
            && !self.undo.must_see(target)
            && direct.any(|root| within(&target.path, &root.path))
    }

    fn may_open(&self, target: &Target, op: Op) -> Result<()> {
        if self.is_own(target, op) {
            return Ok(());
        }

        let answer = self
            .check(target, op)
            .and_then(|()| match target.former_path() {
                Some(path) if Secrets::has_secret_name(&self.access().places, path) => {
                    Err(Barrier::Secret)
                }
                Some(path) => self.access().check(path, op),
                None => Ok(()),
            });
        answer.map_err(|barrier| self.barred(&target.path, op, &barrier))
    }

    /// Whether the target is the command's wherever it lies: a pipe, a memfd, one of its standard
    /// streams, a terminal that it made, or a draft.
    fn is_own(&self, target: &Target, op: Op) -> bool {
        let Some(stat) = target.stat else {
            return false;
        };
        let is_memfd =
            || stat.st_nlink == 0 && target.path.as_os_str().as_bytes().starts_with(b"/memfd:");
        let is_open = |terminal| fstat(terminal).is_ok_and(|stat| stat.st_nlink > 0);
        target.path.is_relative()
            || self.streams.contains(&(stat.st_dev, stat.st_ino, op))
            || is_memfd()
            || self.terminals.lock().get(&target.path).is_some_and(is_open)
            || self.drafts.lock().contains_key(&target.path)
    }

    /// Whether a program that needs to is opening a closed folder above the workspace.
    fn is_climbing(&self, target: &Target) -> bool {
        target.is(libc::S_IFDIR)
            && within(&self.access().places.workspace.project, &target.path)
            && self.check(target, Op::Read).is_err()
            && self.caller_is_one_of(&toolchains().climbers.programs)
    }

    fn open_empty_folder(&self, flags: OFlag) -> Result<Answer> {
        let folder = self.access().places.temp.join(".empty");
        let _ = nix::unistd::mkdir(&folder, Mode::S_IRWXU);
        let how = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        Ok(Opened::new(open(&folder, how, Mode::empty())?, flags).into())
    }

    /// `/dev/tty`: the caller's terminal, which need not be the guard's.
    fn open_terminal(&self, call: &Call, flags: OFlag) -> Result<Answer> {
        let terminal = Process::read(call.thread)?.terminal;
        let path = if terminal == 0 {
            return Err(Errno::ENXIO);
        } else if terminal == Process::read(nix::unistd::getpid())?.terminal {
            PathBuf::from("/dev/tty")
        } else if major(terminal) == PTS_MAJOR {
            terminal_path(minor(terminal))
        } else {
            return Err(Errno::EACCES);
        };
        let fd = open(
            &path,
            flags | OFlag::O_NOCTTY | OFlag::O_CLOEXEC,
            Mode::empty(),
        )?;
        Ok(Opened::new(fd, flags).into())
    }

    fn open_new_terminal(&self, ptmx: &Target, flags: OFlag) -> Result<Answer> {
        let master = ptmx.open(flags, Mode::empty())?;
        let path = terminal_path(sys::pty_number(&master)?.into());
        let terminal = open(&path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        self.terminals.lock().insert(path, terminal);
        Ok(Opened::new(master, flags).into())
    }
}

fn terminal_path(number: u64) -> PathBuf {
    Path::new("/dev/pts").join(number.to_string())
}
