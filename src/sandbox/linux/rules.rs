//! The Landlock rulesets: the command's, and the guard's around it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, make_bitflags,
};
use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, OpenHow, ResolveFlag, fcntl, openat, openat2};
use nix::sys::stat::{Mode, fstat};

use super::layout::{Hidden, Reads, Root};
use super::{Enforcer, Kernel, Sandbox, is_nested};
use crate::host::paths::{below, within};
use crate::policy::access::Op;
use crate::sandbox::{Error, cannot};

type Rights = BitFlags<AccessFs>;

const READ: Rights = make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute});
/// What opening a file for writing can need.
const OPEN: Rights = make_bitflags!(AccessFs::{WriteFile | MakeReg | Truncate});
/// Not device nodes, and not connecting to the sockets in a tree.
const WRITE: Rights = make_bitflags!(AccessFs::{
    WriteFile | MakeReg | Truncate | MakeDir | MakeSym | MakeFifo | MakeSock | RemoveFile | RemoveDir | Refer
});

const BUILD: &str = "build the Landlock rules";

impl From<RulesetError> for Error {
    fn from(error: RulesetError) -> Self {
        cannot(BUILD)(io::Error::other(error))
    }
}

/// A ruleset that is being filled in.
#[derive(Debug)]
pub struct Rules {
    ruleset: RulesetCreated,
    handled: Rights,
}

impl Rules {
    /// What the kernel lets the command do by itself. Under a guard that is no more than is safe
    /// for any path at all, so the guard's death or a lost race gains the command nothing.
    ///
    /// The rules of its guard, if it has one, get the same trees while they are open.
    pub fn for_command(sandbox: &Sandbox, mut guard: Option<&mut Self>) -> Result<Self, Error> {
        let Sandbox {
            kernel,
            layout,
            enforcer,
            ..
        } = sandbox;
        let unix = match *enforcer != Enforcer::Outer && kernel.has_unix_rule() {
            true => AccessFs::ResolveUnix.into(),
            false => Rights::EMPTY,
        };
        let guarded = *enforcer == Enforcer::Guard;
        let mut ruleset = Self::start(kernel.has_scopes())?;
        // The guard makes each TCP connection. Without this, a command could ask for a Unix socket,
        // which the guard leaves to the kernel, and swap in another address before the kernel looks.
        if guarded && kernel.has_unix_rule() {
            ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
        }
        let mut rules = Self::new(ruleset, *kernel, unix)?;
        let hidden = layout.hidden.iter().filter(|hidden| match enforcer {
            Enforcer::Seal => true,
            Enforcer::Guard => layout.reads == Reads::Kernel,
            Enforcer::Outer => false,
            Enforcer::Nobody => {
                let mut writable = layout.roots.iter().filter(|root| root.op == Op::Write);
                hidden.unlisted || !writable.any(|root| within(&hidden.path, &root.path))
            }
        });
        let hidden = Vec::from_iter(hidden);
        for root in &layout.roots {
            let tree = open_real(AT_FDCWD, &root.path).ok();
            if let Some(guard) = &mut guard {
                guard.allow_for_guard(root, tree.as_ref())?;
            }
            let write = match root.op {
                Op::Write if !guarded => WRITE,
                Op::Write if root.direct => OPEN,
                _ => Rights::EMPTY,
            };
            let inside = hidden
                .iter()
                .filter_map(|h| Some((below(&h.path, &root.path)?, *h)));
            if let Some(tree) = tree.filter(|_| !root.partial) {
                rules.allow_around(tree, READ | write, inside.collect())?;
            }
        }
        if !guarded && let Some(network) = &sandbox.plan.network {
            for socket in &network.sockets {
                rules.allow_path(socket, unix)?;
            }
        }
        rules.allow_own_streams()?;
        Ok(rules)
    }

    /// What the guard can be made to do beyond the command's trees, which
    /// [`for_command`](Self::for_command) adds. `own` is a folder that it needs for itself.
    pub fn for_guard(
        kernel: Kernel,
        own: Option<&Path>,
        lock_file: BorrowedFd<'_>,
    ) -> Result<Self, Error> {
        let mut rules = Self::new(Self::start(false)?, kernel, Rights::EMPTY)?;
        for terminals in ["/dev/ptmx", "/dev/pts"] {
            rules.allow_path(
                Path::new(terminals),
                AccessFs::ReadFile | AccessFs::WriteFile,
            )?;
        }
        rules.allow(lock_file, AccessFs::ReadFile | AccessFs::WriteFile)?;
        if let Some(folder) = own {
            rules.allow_path(folder, READ | WRITE)?;
        }
        rules.allow_own_streams()?;
        Ok(rules)
    }

    /// Allows reading these paths, and nothing else.
    pub fn for_reading(kernel: Kernel, paths: &[PathBuf]) -> Result<Self, Error> {
        let mut rules = Self::new(Self::start(kernel.has_scopes())?, kernel, Rights::EMPTY)?;
        for path in paths {
            rules.allow_path(path, AccessFs::ReadFile | AccessFs::ReadDir)?;
        }
        Ok(rules)
    }

    /// Allows making a socket beneath `folder`, and nowhere else.
    pub fn for_binding(folder: BorrowedFd<'_>) -> Result<Self, Error> {
        let handled = AccessFs::MakeSock.into();
        let mut rules = Self::of(Ruleset::default().handle_access(handled)?, handled)?;
        rules.allow(folder, handled)?;
        Ok(rules)
    }

    /// Confines the calling thread and all that it starts.
    pub fn enforce(self) -> Result<(), Error> {
        match self.ruleset.restrict_self()?.ruleset {
            RulesetStatus::NotEnforced => Err(Error::Host("Landlock enforced nothing".into())),
            _ => Ok(()),
        }
    }

    fn start(scoped: bool) -> Result<Ruleset, Error> {
        let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        match scoped {
            true => Ok(ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?),
            false => Ok(ruleset),
        }
    }

    fn new(ruleset: Ruleset, kernel: Kernel, more: Rights) -> Result<Self, Error> {
        let handled = READ | AccessFs::from_write(ABI::from(kernel.abi.min(3))) | more;
        Self::of(ruleset.handle_access(handled)?, handled)
    }

    fn of(ruleset: Ruleset, handled: Rights) -> Result<Self, Error> {
        // From here on, best effort only leaves out of a file's rule the rights of a folder.
        let ruleset = ruleset.create()?.set_compatibility(CompatLevel::BestEffort);
        Ok(Self { ruleset, handled })
    }

    fn allow(&mut self, object: impl AsFd, rights: Rights) -> Result<(), Error> {
        let rights = rights & self.handled;
        if !rights.is_empty() {
            (&mut self.ruleset).add_rule(PathBeneath::new(object, rights))?;
        }
        Ok(())
    }

    fn allow_for_guard(&mut self, root: &Root, tree: Option<&OwnedFd>) -> Result<(), Error> {
        let rights = if root.op == Op::Read {
            READ
        } else {
            READ | WRITE
        };
        if root.op == Op::Read || root.direct || root.path.is_dir() {
            return tree.map_or(Ok(()), |tree| self.allow(tree, rights));
        }
        // Making or replacing a file is a right on its folder.
        let folder = root.path.ancestors().find(|path| path.is_dir());
        folder.map_or(Ok(()), |folder| self.allow_path(folder, rights))
    }

    /// What cannot be opened needs no right.
    fn allow_path(&mut self, real: &Path, rights: Rights) -> Result<(), Error> {
        open_real(AT_FDCWD, real).map_or(Ok(()), |fd| self.allow(fd, rights))
    }

    /// Allows all of a tree but the `hidden` paths, which are relative to it.
    fn allow_around(
        &mut self,
        top: OwnedFd,
        rights: Rights,
        hidden: Vec<(&Path, &Hidden)>,
    ) -> Result<(), Error> {
        let mut waiting = vec![(top, hidden)];
        while let Some((fd, hidden)) = waiting.pop() {
            if hidden.is_empty() {
                self.allow(fd, rights)?;
                continue;
            }
            if hidden.iter().any(|(rest, _)| rest.as_os_str().is_empty()) {
                continue;
            }
            if !hidden.iter().any(|(_, hidden)| hidden.unlisted) {
                self.allow(&fd, AccessFs::ReadDir.into())?;
            }
            let mut beneath: BTreeMap<&OsStr, Vec<_>> = BTreeMap::new();
            for (rest, hidden) in hidden {
                let mut names = rest.iter();
                let first = names.next().unwrap_or_default();
                beneath
                    .entry(first)
                    .or_default()
                    .push((names.as_path(), hidden));
            }
            let flags = OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
            let entries = Dir::openat(&fd, ".", flags, Mode::empty())
                .into_iter()
                .flatten();
            for entry in entries
                .flatten()
                .filter(|entry| entry.file_type() != Some(Type::Symlink))
            {
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                // Where letter case is ignored, the name on disk may be spelled another way.
                let plain = !beneath.keys().any(|key| key.eq_ignore_ascii_case(name));
                if plain
                    && name != "."
                    && name != ".."
                    && let Ok(entry) = open_real(&fd, name.as_ref())
                {
                    self.allow(entry, rights)?;
                }
            }
            for (name, hidden) in beneath {
                let leads_on = hidden.iter().all(|(rest, _)| !rest.as_os_str().is_empty());
                if leads_on && let Ok(entry) = open_real(&fd, name.as_ref()) {
                    waiting.push((entry, hidden));
                }
            }
        }
        Ok(())
    }

    /// Lets `/dev/stdout` and its kin be opened again, when they are a file or a terminal.
    fn allow_own_streams(&mut self) -> Result<(), Error> {
        for (fd, op) in own_streams() {
            let rights = match op {
                Op::Read => AccessFs::ReadFile.into(),
                Op::Write => AccessFs::WriteFile | AccessFs::Truncate,
            };
            // A memfd is a file that can take no rule, and needs none.
            let _ = self.allow(fd, rights);
        }
        Ok(())
    }
}

/// Each of stdin, stdout and stderr that is a file or a device, once for each way it is open.
pub fn own_streams() -> impl Iterator<Item = (BorrowedFd<'static>, Op)> {
    // SAFETY: Rust's runtime has seen to it that these three are open, and they are never closed.
    let streams = [0, 1, 2].map(|fd| unsafe { BorrowedFd::borrow_raw(fd) });
    let is_file = |fd: &BorrowedFd<'_>| {
        fstat(fd)
            .is_ok_and(|stat| matches!(stat.st_mode & libc::S_IFMT, libc::S_IFREG | libc::S_IFCHR))
    };
    streams.into_iter().filter(is_file).flat_map(|fd| {
        let flags = fcntl(fd, FcntlArg::F_GETFL).unwrap_or(libc::O_PATH);
        let ops: &[Op] = match flags & (libc::O_ACCMODE | libc::O_PATH) {
            libc::O_RDONLY => &[Op::Read],
            libc::O_WRONLY => &[Op::Write],
            libc::O_RDWR => &[Op::Read, Op::Write],
            _ => &[],
        };
        ops.iter().map(move |op| (fd, *op))
    })
}

pub fn scopes_work() -> bool {
    Ruleset::default()
        .scope(Scope::Signal)
        .and_then(Ruleset::create)
        .is_ok()
}

/// Opens a path that should have no symlink in it. If one has been put there since it was
/// resolved, it gets no rule.
fn open_real(from: impl AsFd, real: &Path) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
    let how = OpenHow::new()
        .flags(flags)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    match openat2(&from, real, how) {
        // An outer sandbox has no `openat2`, and no rule of ours can widen it.
        Err(Errno::ENOSYS) if is_nested() => openat(from, real, flags, Mode::empty()),
        opened => opened,
    }
}
