//! The machine as pi-perm was started on it: its variables and standard folders.

#![forbid(unsafe_code)]

mod agent;
mod locator;
pub mod paths;
pub mod roots;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, io};

pub use locator::{HomeNames, Locator};

/// Why the host could not be described.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot tell where home is: set HOME to an absolute path")]
    Home,
    #[error("cannot tell which folder this is: {0}")]
    Cwd(io::Error),
}

/// The operating system whose rules and sandbox apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum System {
    /// Landlock and seccomp.
    Linux,
    /// Seatbelt.
    Macos,
}

impl System {
    /// The system that this binary runs on.
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Macos
    } else {
        Self::Linux
    };
}

/// The environment, read once. Nothing else looks at the process's variables.
#[derive(Debug, Clone)]
pub struct Host {
    /// [`System::NATIVE`], except to show another system's sandbox.
    pub system: System,
    /// The home folder, with symlinks resolved.
    pub home: PathBuf,
    /// The current folder, with symlinks resolved.
    pub cwd: PathBuf,
    /// The `pi-perm` binary: the running program, unless one that embeds the engine names another.
    pub binary: Option<PathBuf>,
    /// Shared, since a host is copied several times at each start.
    pub vars: Arc<BTreeMap<OsString, OsString>>,
}

impl Host {
    /// The host as this process finds it.
    pub fn current() -> Result<Self, Error> {
        Self::at(env::current_dir().map_err(Error::Cwd)?)
    }

    /// As [`current`](Self::current). If the current folder has been removed, it goes by the shell's `PWD`.
    pub(crate) fn current_or_former() -> Result<Self, Error> {
        let former = env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|it| it.is_absolute());
        match (env::current_dir(), former) {
            (Err(_), Some(former)) => Self::at(paths::resolve(&former).real),
            (cwd, _) => Self::at(cwd.map_err(Error::Cwd)?),
        }
    }

    fn at(cwd: PathBuf) -> Result<Self, Error> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        Ok(Self {
            system: System::NATIVE,
            home: paths::resolve(&home.ok_or(Error::Home)?).real,
            cwd,
            binary: env::current_exe().ok(),
            vars: Arc::new(env::vars_os().collect()),
        })
    }

    /// The same host, seen from another folder.
    pub fn in_folder(&self, cwd: &Path) -> Self {
        Self {
            cwd: paths::resolve(&self.cwd.join(cwd)).real,
            ..self.clone()
        }
    }

    /// A variable's value, unless it is unset or empty.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        let value = self.vars.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// Whether a Mac's rules apply.
    pub fn is_macos(&self) -> bool {
        self.system == System::Macos
    }

    /// Sets a variable for the policy and the command, and not for this process.
    pub fn set_var(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        Arc::make_mut(&mut self.vars).insert(name.into(), value.into());
    }

    /// The folder of the global config.
    pub fn config_dir(&self) -> PathBuf {
        self.folder("XDG_CONFIG_HOME", ".config").join("pi-perm")
    }

    /// The folder of grants, the audit log and undo snapshots.
    pub fn state_dir(&self) -> PathBuf {
        self.folder("XDG_STATE_HOME", ".local/state")
            .join("pi-perm")
    }

    /// The folder of each workspace's private caches.
    pub fn cache_dir(&self) -> PathBuf {
        self.folder("XDG_CACHE_HOME", ".cache").join("pi-perm")
    }

    /// The folder of every workspace's `TMPDIR`, resolved. It is not under home, since the path
    /// of a Unix socket must be short.
    pub fn temp_dir(&self) -> PathBuf {
        let name = format!("pi-perm-{}", nix::unistd::geteuid());
        paths::resolve(Path::new("/tmp")).real.join(name)
    }

    /// A path as a user types it: `~` is home, and a relative path starts at the current folder.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        }
    }

    /// A path as policy files spell it: absolute, or starting with `~`, `$VARIABLE` or `$AGENT`
    /// (the agent's folder). `None` when the variable does not hold an absolute path.
    pub fn expand(&self, spelling: &str) -> Option<PathBuf> {
        let (head, rest) = spelling.split_once('/').unwrap_or((spelling, ""));
        let start = match head {
            "" => PathBuf::from("/"),
            "~" => self.home.clone(),
            "$AGENT" => self.agent_dir(),
            _ => self.var(head.strip_prefix('$')?)?.into(),
        };
        let path = if rest.is_empty() {
            start
        } else {
            start.join(rest)
        };
        path.is_absolute().then_some(path)
    }

    /// [`expand`](Self::expand), then [`resolve`](Self::resolve).
    pub fn locate(&self, spelling: &str) -> Option<paths::Resolved> {
        Some(self.resolve(&self.expand(spelling)?))
    }

    /// [`paths::resolve`], sparing the walk to home.
    pub fn resolve(&self, path: &Path) -> paths::Resolved {
        let (start, rest) = self.split_at_home(path);
        paths::resolve_from(start, rest)
    }

    /// A real folder, and `path` as seen from it.
    fn split_at_home<'a>(&'a self, path: &'a Path) -> (&'a Path, &'a Path) {
        match paths::below(path, &self.home).filter(|rest| rest.is_relative()) {
            Some(rest) => (&self.home, rest),
            None => (Path::new("/"), path),
        }
    }

    /// The folder in an XDG variable, which counts only when absolute.
    fn folder(&self, variable: &str, default: &str) -> PathBuf {
        match self.var(variable).map(Path::new) {
            Some(dir) if dir.is_absolute() => dir.to_owned(),
            _ => self.home.join(default),
        }
    }
}
