//! What a deny or ask rule from another tool's file leaves open in a shell command's sandbox.
//!
//! Those tools apply `Read(./.env.*)` to their file tools and to commands that name the path, so
//! people write rules that would break git if the kernel enforced them on every process.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::made::Made;
use super::{Access, Op, Region, lists};
use crate::host::paths::{below, name_listed, name_matches, names, within};
use crate::policy::git;
use crate::policy::path_rule::PathRule;

/// The files that git reads in any folder of a work tree.
const IN_ANY_FOLDER: [&str; 2] = [".gitignore", ".gitattributes"];

/// A word with more wildcards than this is a regex or a script, and slow to match.
const MOST_STARS: usize = 4;

#[derive(Debug, Clone)]
pub struct Spared {
    /// The user's git config, and the git folders that lie outside the workspace's roots.
    of_git: Vec<PathBuf>,
    /// What the command's words would be as paths, with `*` for any text.
    named: Vec<PathBuf>,
    /// The tracked files that a `Read(...)` rule matches.
    tracked: BTreeSet<PathBuf>,
    /// What the command has made where such a rule matches.
    made: Made,
}

impl Spared {
    /// Opens tracked files, less those that the command names in a way that no entry describes.
    pub fn open(&mut self, mut tracked: BTreeSet<PathBuf>) {
        for named in &self.named {
            let is_it = |file: &PathBuf| {
                names(file).count() == names(named).count()
                    && names(named).zip(names(file)).all(|(wanted, name)| {
                        let is_shown = wanted.as_encoded_bytes().starts_with(b".")
                            || !name.as_encoded_bytes().starts_with(b".");
                        is_shown && name_matches(&wanted.to_string_lossy(), name)
                    })
            };
            match named
                .as_os_str()
                .as_encoded_bytes()
                .iter()
                .filter(|byte| **byte == b'*')
                .count()
            {
                0 => drop(tracked.remove(named)),
                1..=MOST_STARS => tracked.retain(|file| !is_it(file)),
                _ => {}
            }
        }
        self.tracked = tracked;
    }
}

/// Whether a rule is about a whole folder of dependencies or build output, as `Read(./dist/**)` is.
/// People write those to keep a model from wasting its time, and a build must still use the folder.
fn names_generated_folder(rule: &PathRule, roots: &[PathBuf]) -> bool {
    let Some(base) = roots.iter().find_map(|root| below(&rule.base, root)) else {
        return false;
    };
    let pattern = rule.glob.as_ref().map(|it| it.glob().glob());
    let name = match pattern.map(|it| it.trim_end_matches("/**").trim_end_matches("/*")) {
        None | Some("*") => base.file_name(),
        Some(pattern) => Path::new(pattern).file_name(),
    };
    let folders = [&lists().dependency_folders, &lists().build_folders];
    name.is_some_and(|name| folders.iter().any(|listed| name_listed(listed, name)))
}

impl Access {
    /// Lets git and builds work in spite of other tools' rules, if there are any. `named` are the
    /// words of the command, any of which may be a path or a pattern.
    pub fn spare_git(&mut self, named: &[&str]) {
        let roots = &self.places.workspace.roots;
        (self.rules).retain(|rule| !(rule.spares_git && names_generated_folder(rule, roots)));
        if self.rules.iter().any(|rule| rule.spares_git) {
            let roots = self.places.workspace.roots.iter();
            let stores = roots.filter_map(|root| git::store_outside(root));
            let absolute = |word: &&str| PathBuf::from_iter(self.host.cwd.join(word).components());
            self.spared = Some(Spared {
                of_git: stores.chain(self.git_settings()).collect(),
                named: named.iter().map(absolute).collect(),
                tracked: BTreeSet::new(),
                made: Made::default(),
            });
        }
    }

    /// The real paths of the user's own settings for git.
    pub fn git_settings(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self.host.system.lists().tools["git"].read.iter();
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
    pub(super) fn spare_made(&self, real: &Path) {
        let mut rules = self.rules.iter();
        if let Some(spared) = &self.spared
            && rules.any(|rule| rule.spares_git && rule.matches(real))
        {
            spared.made.add(real);
        }
    }
}
