//! Which folders hold only what can be rebuilt: those with a listed name, that git ignores.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};

use super::{for_each_tracked, git_dir_of, read_small};
use crate::host::paths::{below, name_listed, names};
use crate::policy::access::lists;

/// Reads each of git's files once, so its answers stay what they first were.
#[derive(Debug, Default)]
pub struct Rebuildable {
    /// The user's own list of what git ignores.
    global: PathBuf,
    files: HashMap<PathBuf, Vec<Pattern>>,
    /// Whether each folder is a work tree, and if so where its repository lists what it ignores.
    work_trees: HashMap<PathBuf, Option<PathBuf>>,
    /// For each work tree, the folders with a listed name that hold a tracked file.
    tracked: HashMap<PathBuf, Vec<PathBuf>>,
    answers: HashMap<PathBuf, bool>,
}

impl Rebuildable {
    pub fn new(global: PathBuf) -> Self {
        Self {
            global,
            ..Self::default()
        }
    }

    /// Whether a folder of this name may be rebuildable.
    pub fn is_listed(name: &std::ffi::OsStr) -> bool {
        let lists = lists();
        [
            &lists.dependency_folders,
            &lists.build_folders,
            &lists.cache_folders,
        ]
        .iter()
        .any(|list| name_listed(list, name))
    }

    /// Reads what a change to `path` could take away, so that answers stay as they were before it.
    pub fn before_change(&mut self, path: &Path) {
        if names(path).any(|name| name == ".git") {
            let git = path.ancestors().find(|it| it.ends_with(".git"));
            let exclude = git
                .and_then(Path::parent)
                .and_then(|tree| self.work_tree(tree));
            exclude.inspect(|exclude| _ = self.patterns(exclude));
        } else if names(path)
            .next_back()
            .is_some_and(|name| name == ".gitignore")
        {
            self.patterns(path);
        }
    }

    pub fn contains(&mut self, folder: &Path) -> bool {
        if !folder.file_name().is_some_and(Self::is_listed) {
            return false;
        }
        let answer = self
            .answers
            .get(folder)
            .copied()
            .unwrap_or_else(|| self.decide(folder));
        *self.answers.entry(folder.to_owned()).or_insert(answer)
    }

    fn decide(&mut self, folder: &Path) -> bool {
        let mut above = folder.ancestors().skip(1);
        let Some((tree, exclude)) = above.find_map(|it| Some((it, self.work_tree(it)?))) else {
            return false;
        };
        let inside = |path: &&Path| *path != tree;
        let is_ignored = folder
            .ancestors()
            .take_while(inside)
            .any(|it| self.is_ignored(it, tree, &exclude));
        // A tool may put `*` in the folder's own `.gitignore`, as venv and pytest do.
        let own = self.patterns(&folder.join(".gitignore"));
        let ignores_itself =
            own.iter().any(|it| it.text == "*") && !own.iter().any(Pattern::is_negative);
        (is_ignored || ignores_itself)
            && !names(folder).any(|name| name == ".git")
            && !self.holds_tracked(tree, folder)
    }

    /// Whether a pattern names this very folder. The last match in the nearest file wins.
    fn is_ignored(&mut self, folder: &Path, tree: &Path, exclude: &Path) -> bool {
        let above = folder
            .ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(tree));
        let mut files = above
            .map(|base| (base, base.join(".gitignore")))
            .chain([(tree, exclude.to_owned()), (tree, self.global.clone())]);
        let verdict = files.find_map(|(base, file)| {
            let path = below(folder, base)?.as_os_str().as_bytes();
            let name = memchr::memrchr(b'/', path).map(|slash| slash + 1);
            let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
            let matches = |it: &&Pattern| {
                it.matches_repo_relative_path(path.into(), name, Some(true), Case::Sensitive, mode)
            };
            self.patterns(&file)
                .iter()
                .rfind(matches)
                .map(|it| !it.is_negative())
        });
        verdict == Some(true)
    }

    fn holds_tracked(&mut self, tree: &Path, folder: &Path) -> bool {
        let holders = self.tracked.entry(tree.to_owned()).or_insert_with(|| {
            let (mut holders, mut last) = (Vec::new(), PathBuf::new());
            for_each_tracked(tree, |file| {
                if let Some(above) = file.parent().filter(|it| it.as_os_str() != last) {
                    last = above.to_owned();
                    holders.extend(names(above).any(Self::is_listed).then(|| tree.join(above)));
                }
            });
            holders
        });
        holders.iter().any(|holder| holder.starts_with(folder))
    }

    fn work_tree(&mut self, folder: &Path) -> Option<PathBuf> {
        let exclude = || git_dir_of(folder).map(|(_, common)| common.join("info/exclude"));
        self.work_trees
            .entry(folder.to_owned())
            .or_insert_with(exclude)
            .clone()
    }

    fn patterns(&mut self, file: &Path) -> &[Pattern] {
        self.files.entry(file.to_owned()).or_insert_with(|| {
            let text = read_small(file).unwrap_or_default();
            gix_ignore::parse(&text, false).map(|line| line.0).collect()
        })
    }
}
