//! Which paths are protected: what something outside the sandbox later runs or obeys.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Places, lists};
use crate::host::paths::{Resolved, below, name_listed, names, within};
use crate::host::{Host, Locator};
use crate::policy::git::{self, UserConfig};

#[derive(Debug, Clone)]
pub struct Protected {
    /// Real paths, with all beneath them, whether or not they exist.
    pub places: Vec<PathBuf>,
    /// Symlinks on the way to those.
    pub links: Vec<PathBuf>,
    /// The git folders that nested `.git` files name. No link may be put on the way to one, or
    /// the next `git status` in that work tree would obey a config in any folder.
    pub pointed_at: Vec<PathBuf>,
    /// The folders in which the `in_roots` names are protected, in any letter case.
    roots: Vec<PathBuf>,
    /// Those of `places` that a nested repository has in its own work tree.
    of_nested: Vec<PathBuf>,
}

impl Protected {
    pub fn new(mut locator: Locator<'_>, places: &Places, user: &UserConfig) -> Self {
        let host = locator.host;
        let lists = &lists().protected;
        // Pi, direnv and editors take their files from the folder that they were started in.
        let project = &places.workspace.project;
        let in_project = |folder: &&Path| folder != project && within(folder, project);
        let between = Vec::from_iter(
            host.cwd
                .ancestors()
                .take_while(in_project)
                .map(Path::to_owned),
        );
        let roots = [
            &places.workspace.roots[..],
            &between,
            std::slice::from_ref(&host.home),
        ]
        .concat();
        let mut protected = Self {
            places: Vec::from_iter(host.binary.clone()),
            links: Vec::new(),
            pointed_at: Vec::new(),
            roots: roots.clone(),
            of_nested: Vec::new(),
        };
        for root in &roots {
            for name in &lists.in_roots {
                let found = locator.resolve_from(root, Path::new(name));
                if found.exists && *root != host.home {
                    protected.add_linked_settings(host, &found.real);
                }
                protected.add(found);
            }
            for name in lists.beneath_roots.iter().filter(|_| *root != host.home) {
                protected.add_beneath_root(host, locator.resolve_from(root, Path::new(name)));
            }
        }
        for found in host
            .system
            .lists()
            .protected
            .iter()
            .filter_map(|place| locator.locate(place))
        {
            protected.add(found);
        }
        protected.add(locator.resolve(&host.config_dir()));
        protected.add(locator.resolve(&host.config_dir().join("config.toml")));
        for file in &user.files {
            protected.add(locator.resolve(file));
        }
        // A repository around the current folder would be a new project, without this one's rules.
        protected
            .places
            .extend(between.iter().map(|folder| folder.join(".git")));
        for root in &places.workspace.roots {
            for path in git::obeyed_paths(host, user, root) {
                protected.add(locator.resolve(&path));
            }
        }
        protected
    }

    /// A tool reads its settings through a link, so writing the link's target would change them.
    fn add_linked_settings(&mut self, host: &Host, folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && name_listed(&lists().protected.settings_names, &entry.file_name())
            {
                self.add(host.resolve(&entry.path()));
            }
        }
    }

    fn add_beneath_root(&mut self, host: &Host, found: Resolved) {
        // Seatbelt would refuse to make a missing `.github`, and so the first workflow.
        if host.is_macos() && found.real.parent().is_some_and(|folder| !folder.exists()) {
            return;
        }
        // In a second jj workspace, `.jj/repo` is a file that says where the repository is.
        let folder = found
            .real
            .parent()
            .filter(|folder| folder.ends_with(".jj/repo"));
        self.places
            .extend(folder.filter(|it| it.is_file()).map(Path::to_owned));
        self.add(found);
    }

    /// Protects `obeyed`, the paths that git obeys in a nested work tree.
    pub(super) fn add_nested_repository(
        &mut self,
        host: &Host,
        work_tree: &Path,
        obeyed: &[PathBuf],
    ) {
        let known = self.places.len();
        obeyed.iter().for_each(|path| self.add(host.resolve(path)));
        let own = self.places[known..]
            .iter()
            .filter(|place| within(place, work_tree));
        self.of_nested.extend(own.cloned());
    }

    /// Whether `real` is protected as part of a nested repository, which may be removed whole.
    pub fn serves_nested_repository(&self, real: &Path) -> bool {
        self.of_nested.iter().any(|place| within(real, place))
    }

    pub(super) fn add(&mut self, found: Resolved) {
        self.links.extend(found.links);
        // `core.hooksPath = /dev/null` is a way to switch hooks off.
        if !found.real.starts_with("/dev") {
            self.places.push(found.real);
        }
    }

    /// Whether `real` is protected for another reason than being one of git's files.
    pub(super) fn contains(&self, places: &Places, real: &Path) -> bool {
        // A workspace inside a protected folder, such as `.claude/worktrees/x`, is a workspace.
        let own_root = places
            .workspace
            .roots
            .iter()
            .filter(|root| within(real, root));
        let depth = own_root.map(|root| root.as_os_str().len()).max();
        let applies = |place: &Path| Some(place.as_os_str().len()) >= depth;
        let in_root = |root: &PathBuf| {
            let name = below(real, root).and_then(|rest| names(rest).next());
            applies(root) && name.is_some_and(|n| name_listed(&lists().protected.in_roots, n))
        };
        self.places.iter().any(|p| within(real, p) && applies(p)) || self.roots.iter().any(in_root)
    }
}
