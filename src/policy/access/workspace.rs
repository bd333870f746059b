//! Finding the workspace.

use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::host::Host;
use crate::host::paths::{Resolved, resolve, within};
use crate::store;
use crate::text::printable_path;

#[derive(Debug, thiserror::Error)]
#[error("the workspace {} is not a folder", printable_path(.0))]
pub struct WorkspaceError(PathBuf);

/// The folders that a command works in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    /// Real paths, the project's own first. Empty when pi-perm runs in home or the like.
    pub roots: Vec<PathBuf>,
    /// The folder that project files, grants and private folders belong to: the first root, else
    /// the current folder.
    pub project: PathBuf,
}

impl Workspace {
    /// The git work tree around the current folder, else that folder, and the `named` ones.
    pub fn find(host: &Host, named: &[PathBuf]) -> Result<Self, WorkspaceError> {
        let mut folders = host.cwd.ancestors();
        let work_tree = folders.find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let mut candidates = work_tree.into_iter().chain([host.cwd.as_path()]);
        let own = candidates.find(|folder| !too_wide(host, folder));
        let mut roots: Vec<PathBuf> = own.map(Path::to_owned).into_iter().collect();
        for folder in named {
            let real = resolve(&host.absolute(folder)).real;
            if !real.is_dir() {
                return Err(WorkspaceError(real));
            }
            if !roots.contains(&real) {
                roots.push(real);
            }
        }
        let project = roots.first().unwrap_or(&host.cwd).clone();
        Ok(Self { roots, project })
    }

    /// Adds a root from a config file, where home and the like do not count and a folder that is
    /// gone does no harm.
    pub fn add(&mut self, host: &Host, folder: &Path) {
        let found = resolve(folder);
        let real = found.real.clone();
        if real.is_dir()
            && !too_wide(host, &real)
            && !self.roots.contains(&real)
            && !self.may_have_redirected(host, &found)
        {
            self.roots.push(real);
        }
    }

    /// Whether a path leads through a link that some command could have made, and so to wherever that
    /// command liked: a link in a root, in any other work tree or former root, in scratch or
    /// in a private cache.
    pub fn may_have_redirected(&self, host: &Host, found: &Resolved) -> bool {
        found.links.iter().any(|link| {
            let mut above = link
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != host.home);
            self.roots.iter().any(|root| within(link, root))
                || within(link, &host.resolve(&host.cache_dir()).real)
                || above.any(|folder| {
                    is_scratch(host, folder)
                        || is_work_tree(folder)
                        || was_root_before(host, folder, link)
                })
        })
    }

    /// Notes the roots that a command is about to write in, unless they are known as work trees.
    pub fn record(&self, host: &Host) -> Result<(), store::Error> {
        let unknown = self
            .roots
            .iter()
            .filter(|root| !is_work_tree(root) && !too_wide(host, root));
        for root in unknown.filter(|root| !record_of(host, root).exists()) {
            store::replace(&record_of(host, root), root.as_os_str().as_bytes())?;
        }
        Ok(())
    }

    /// A short name for the project, to name folders and processes by.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(self.project.as_os_str().as_bytes())[..8])
    }
}

fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// Whether `folder` had been a root by the time that `entry` was made, moved or last changed.
fn was_root_before(host: &Host, folder: &Path, entry: &Path) -> bool {
    // Some file systems round a time down to two seconds.
    let is_later = |first: Metadata| {
        entry
            .symlink_metadata()
            .map_or(true, |it| it.ctime() + 2 >= first.mtime())
    };
    record_of(host, folder).metadata().is_ok_and(is_later)
}

/// The file that says that `folder` has been a root, and since when.
fn record_of(host: &Host, folder: &Path) -> PathBuf {
    let name = store::digest(&[folder.as_os_str().as_bytes()]);
    host.state_dir().join("roots").join(name)
}

/// Home, its ancestors and the scratch folders themselves are a workspace only when named.
fn too_wide(host: &Host, folder: &Path) -> bool {
    within(&host.home, folder) || is_scratch(host, folder)
}

fn is_scratch(host: &Host, folder: &Path) -> bool {
    let mut places = host.system.lists().scratch.iter().map(Path::new);
    places.any(|place| place.file_name() == folder.file_name() && resolve(place).real == folder)
}
