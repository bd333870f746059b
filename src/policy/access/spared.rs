//! What a deny or ask rule from another tool's file leaves open in a shell command's sandbox.
//!
//! Those tools apply `Read(./.env.*)` to their file tools and to commands that name the path, so
//! people write rules that would break git if the kernel enforced them on every process.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::{Access, Op, Region, lists, toolchains};
use crate::host::paths::{name_listed, names, within};
use crate::policy::git;

/// The files that git reads in any folder of a work tree.
const IN_ANY_FOLDER: [&str; 2] = [".gitignore", ".gitattributes"];

#[derive(Debug, Clone)]
pub struct Spared {
    /// The user's git config, and the git folders that lie outside the workspace's roots.
    of_git: Vec<PathBuf>,
    /// The tracked files that a `Read(...)` rule matches.
    pub tracked: BTreeSet<PathBuf>,
    /// What the command has made where such a rule matches.
    made: HashSet<PathBuf>,
}

impl Access {
    /// Lets git work in spite of other tools' rules, if there are any.
    pub fn spare_git(&mut self) {
        if self.rules.iter().any(|rule| rule.spares_git) {
            let roots = self.places.workspace.roots.iter();
            let stores = roots.filter_map(|root| git::store_outside(root));
            self.spared = Some(Spared {
                of_git: stores.chain(self.git_settings()).collect(),
                tracked: BTreeSet::new(),
                made: HashSet::new(),
            });
        }
    }

    /// The real paths of the user's own settings for git.
    pub fn git_settings(&self) -> impl Iterator<Item = PathBuf> {
        let listed = toolchains().tools["git"].read.iter();
        let listed = listed.filter_map(|place| self.host.locate(place));
        let found = listed.chain(self.git.files.iter().map(|file| self.host.resolve(file)));
        found.filter(|it| it.exists).map(|it| it.real)
    }

    /// Whether other tools' rules about `op` leave `real` open.
    pub fn is_spared(&self, real: &Path, op: Op) -> bool {
        let Some(spared) = &self.spared else {
            return false;
        };
        let is_or_holds_tracked = || {
            let from = (Bound::Included(real), Bound::Unbounded);
            let mut next = spared.tracked.range::<Path, _>(from);
            next.next().is_some_and(|file| within(file, real))
        };
        // A checkout creates files before the index lists them, and a new file gives nothing away.
        let is_new = || {
            real.ancestors().any(|path| spared.made.contains(path))
                || (real.symlink_metadata()).is_err_and(|e| e.kind() == ErrorKind::NotFound)
        };
        let is_for_git = || {
            real.file_name()
                .is_some_and(|n| name_listed(&IN_ANY_FOLDER, n))
        };
        self.is_spared_whole(real)
            || (op == Op::Read
                && self.places.region(real) == Region::Workspace
                && (is_or_holds_tracked() || is_for_git() || is_new()))
    }

    /// Whether all at and beneath `real` is spared, as git's own files and dependencies are.
    pub fn is_spared_whole(&self, real: &Path) -> bool {
        let is_git_s = |name| name == ".git" || name_listed(&lists().dependency_folders, name);
        let in_workspace = self.places.region(real) == Region::Workspace;
        let part = self.places.named_part(real).filter(|_| in_workspace);
        self.spared.as_ref().is_some_and(|spared| {
            spared.of_git.iter().any(|path| within(real, path))
                || part.is_some_and(|part| names(part).any(is_git_s))
        })
    }

    /// Notes that the command has put something at `real`, so that it can go on using it.
    pub fn note_made(&mut self, real: &Path) {
        let mut rules = self.rules.iter();
        if let Some(spared) = &mut self.spared
            && rules.any(|rule| rule.spares_git && rule.matches(real))
        {
            spared.made.insert(real.to_owned());
        }
    }
}
