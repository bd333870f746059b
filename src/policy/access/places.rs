//! The regions of the file system, and what a command may do in each with no prompt.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::Dir;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;

use super::{Op, Workspace, lists, toolchains};
use crate::host::Locator;
use crate::host::paths::{Resolved, below, name_listed, name_matches, names, within};
use crate::policy::git::{self, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// A root, or the git folder of a root that is a linked worktree or a submodule.
    Workspace,
    /// The workspace's own `TMPDIR`.
    Temp,
    /// The workspace's own caches for build tools.
    Cache,
    Scratch,
    Device,
    /// System folders and toolchains.
    Readable,
    Closed,
}

impl Region {
    pub fn allows(self, op: Op) -> bool {
        match self {
            Self::Closed => false,
            Self::Readable => op == Op::Read,
            _ => true,
        }
    }
}

/// A real path, or the entries of a real folder whose names fit a pattern, with all beneath.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub pattern: Option<&'static str>,
}

impl Place {
    /// Reads a place from a policy file. Also gives the links on the way to it.
    pub fn parse(locator: &mut Locator<'_>, spelling: &'static str) -> Option<(Self, Resolved)> {
        let (spelling, pattern) = match spelling.rsplit_once('/') {
            Some((folder, name)) if name.contains('*') => (folder, Some(name)),
            _ => (spelling, None),
        };
        let found = locator.locate(spelling)?;
        let path = found.real.clone();
        Some((Self { path, pattern }, found))
    }

    pub fn contains(&self, real: &Path) -> bool {
        below(real, &self.path).is_some_and(|rest| match self.pattern {
            Some(pattern) => names(rest).next().is_some_and(|n| name_matches(pattern, n)),
            None => true,
        })
    }

    /// The paths that `places` stand for at this moment.
    pub fn existing(places: &[&Self]) -> Vec<PathBuf> {
        let groups = places.chunk_by(|a, b| a.shares_listing(b));
        let found = groups.flat_map(|group| match group[0] {
            Self {
                path,
                pattern: None,
            } => Vec::from_iter(path.symlink_metadata().map(|_| path.clone())),
            _ => Self::listed(group).unwrap_or_default(),
        });
        found.collect()
    }

    /// Whether both are patterns in one folder.
    pub fn shares_listing(&self, other: &Self) -> bool {
        self.pattern.and(other.pattern).is_some() && self.path == other.path
    }

    /// The entries that fit any of a group of patterns in one folder.
    pub fn listed(group: &[&Self]) -> nix::Result<Vec<PathBuf>> {
        let (folder, mut found) = (&group[0].path, Vec::new());
        let patterns = Vec::from_iter(group.iter().filter_map(|place| place.pattern));
        for entry in Dir::open(folder, OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name_listed(&patterns, name) && name != "." && name != ".." {
                found.push(folder.join(name));
            }
        }
        Ok(found)
    }
}

/// Which region each path is in.
#[derive(Debug, Clone)]
pub struct Places {
    pub workspace: Workspace,
    pub temp: PathBuf,
    pub cache: PathBuf,
    /// pi-perm's state, and whatever else only pi-perm may touch.
    pub state: Vec<PathBuf>,
    /// Real paths. The deepest one above a path decides, but nothing outranks the workspace.
    pub regions: Vec<(PathBuf, Region)>,
    /// Symlinks on the way to the folders above.
    pub links: Vec<PathBuf>,
}

impl Places {
    pub fn new(locator: &mut Locator<'_>, workspace: Workspace, user: &git::UserConfig) -> Self {
        let host = locator.host;
        let id = workspace.id();
        let temps = host.temp_dir();
        let (state, caches) = (
            locator.resolve(&host.state_dir()),
            locator.resolve(&host.cache_dir()),
        );
        let inbox = host
            .agent_dir()
            .join("sessions/permission-modes-forwarding");
        let mut places = Self {
            temp: temps.join(&id),
            cache: caches.real.join(&id),
            state: vec![state.real, locator.resolve(&inbox).real],
            regions: Vec::with_capacity(64),
            links: [state.links, caches.links].concat(),
            workspace,
        };

        for root in places.workspace.roots.clone() {
            let store = git::store_outside(&root);
            places.add(root, Region::Workspace);
            if let Some(store) = store {
                places.add(store, Region::Workspace);
            }
        }
        places.add(host.home.clone(), Region::Closed);
        places.add(caches.real, Region::Closed);
        places.add(temps, Region::Readable);
        places.regions.push((places.temp.clone(), Region::Temp));
        places.regions.push((places.cache.clone(), Region::Cache));
        let (closed, lists) = (&lists().closed, locator.host.system.lists());
        for (spellings, region) in [
            (&lists.scratch, Region::Scratch),
            (closed, Region::Closed),
            (&lists.system, Region::Readable),
        ] {
            let found = spellings.iter().filter_map(|place| locator.locate(place));
            for place in found.filter(|place| place.exists) {
                places.add(place.real, region);
            }
        }
        let devices = lists.devices.iter().map(PathBuf::from);
        places.regions.extend(devices.map(|d| (d, Region::Device)));
        toolchains::add(locator, &mut places, user);
        places
    }

    /// Puts a real path in a region, unless that changes nothing.
    pub fn add(&mut self, real: PathBuf, region: Region) {
        let now = self.region(&real);
        let known = self
            .regions
            .iter()
            .any(|(path, _)| path.as_os_str() == real.as_os_str());
        if !known && now != Region::Workspace && (now != region || region == Region::Closed) {
            self.regions.push((real, region));
        }
    }

    pub fn region(&self, real: &Path) -> Region {
        self.root_of(real)
            .map_or(Region::Closed, |(_, region)| *region)
    }

    /// The part of `real` in which a name can make a path sensitive. That is none of it in system,
    /// toolchain and temporary folders.
    pub fn named_part<'a>(&self, real: &'a Path) -> Option<&'a Path> {
        match self.root_of(real) {
            Some((root, Region::Workspace)) => below(real, root),
            Some((_, Region::Closed)) | None => Some(real),
            Some(_) => None,
        }
    }

    /// Why git's protection covers `real`, and the git folder in which it does.
    pub fn git_role<'a>(&self, real: &'a Path) -> Option<(Role, &'a Path)> {
        git::role(real, |folder| self.is_git_dir(folder)).filter(|_| self.guards_git(real))
    }

    /// Whether repositories are protected at `real`.
    pub fn guards_git(&self, real: &Path) -> bool {
        self.named_part(real).is_some()
    }

    /// Whether `folder` is a protected git folder. In a dependency folder the name `.git` does not
    /// make it one. A whole repository does, since `git status` enters any that the index lists.
    pub fn is_git_dir(&self, folder: &Path) -> bool {
        self.named_part(folder).is_some_and(|part| {
            let is_dependency = |name| name_listed(&lists().dependency_folders, name);
            let named = folder.file_name().is_some_and(|n| name_matches(".git", n));
            (named && !names(part).any(is_dependency)) || git::is_repository(folder)
        })
    }

    pub fn is_state(&self, real: &Path) -> bool {
        self.state.iter().any(|state| within(real, state))
    }

    /// Whether a path names one of the command's own open files.
    pub fn is_descriptor(path: &Path) -> bool {
        let places = [
            "/dev/stdin",
            "/dev/stdout",
            "/dev/stderr",
            "/dev/fd",
            "/proc/self/fd",
        ];
        let number = path
            .file_name()
            .and_then(|n| n.to_str()?.parse::<u32>().ok());
        let path = path.parent().filter(|_| number.is_some()).unwrap_or(path);
        places.iter().any(|place| path == Path::new(place))
    }

    /// The folders that must stay where they are.
    pub fn anchors(&self) -> impl Iterator<Item = &Path> {
        let roots = self.regions.iter().map(|(path, _)| path);
        let all = roots.chain(&self.state).chain(&self.links);
        all.map(PathBuf::as_path)
    }

    fn root_of(&self, real: &Path) -> Option<&(PathBuf, Region)> {
        let above = self.regions.iter().filter(|(root, _)| within(real, root));
        above.max_by_key(|(root, _)| root.as_os_str().len())
    }
}
