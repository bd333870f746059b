//! Letting `git worktree add` check out the files that hooks obey.
//!
//! A linked work tree shares its repository's hooks, so its own `.pre-commit-config.yaml` and the
//! like are protected from the moment that it exists. Yet git has to create them. The guard does
//! that itself, as a copy of the file in the workspace's root, which no command can have written.
//! Git writes to a stand-in, and is stopped if it had other contents in mind.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::Result;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::Pid;

use super::install::write_fresh;
use crate::host::paths::{below, resolve};
use crate::policy::Permit;
use crate::policy::access::{Barrier, Op};
use crate::policy::git;
use crate::sandbox::linux::guard::target::{Target, own_path};
use crate::sandbox::linux::guard::{Guard, errno};
use crate::store::undo::Change;

pub struct Checkout {
    path: PathBuf,
    contents: Vec<u8>,
    stand_in: File,
    writer: Pid,
}

impl Guard {
    /// The root that has the same repository as the work tree `tree`.
    pub(super) fn main_tree_of(&self, tree: &Path) -> Option<PathBuf> {
        let store = |tree: &Path| git::git_dir_of(tree).map(|(_, common)| common);
        let (common, mut roots) = (store(tree)?, self.access().places.workspace.roots.iter());
        (roots.find(|root| *root != tree && store(root).as_ref() == Some(&common))).cloned()
    }

    /// The paths in `tree` that git will obey once it has checked out what `main` has.
    pub(super) fn counterparts(&self, main: &Path, tree: &Path) -> Vec<PathBuf> {
        let access = self.access();
        let obeyed = git::obeyed_paths(&access.host, &access.git, main).into_iter();
        let found = obeyed.map(|path| resolve(&path));
        let paths = found.flat_map(|found| found.links.into_iter().chain([found.real]));
        let inside = paths.filter_map(|path| Some(below(&path, main)?.to_owned()));
        let checked_out = inside.filter(|rest| !rest.starts_with(".git"));
        checked_out.map(|rest| tree.join(rest)).collect()
    }

    /// The protected path in a root that corresponds to `path` in a work tree that the command added.
    pub(super) fn original_of(&self, path: &Path) -> Option<PathBuf> {
        let in_main = |(tree, main): &(PathBuf, PathBuf)| Some(main.join(below(path, tree)?));
        let original = self.git.linked.lock().iter().find_map(in_main)?;
        let real = resolve(&original).real;
        self.access().is_protected(&real).then_some(real)
    }

    /// Creates `target` as a copy of its original and gives the stand-in, if git is checking it out.
    pub fn stage_checkout(&self, target: &Target) -> Option<Result<OwnedFd>> {
        let original = self.original_of(&target.path)?;
        let stages = self.check(target, Op::Write) == Err(Barrier::Protected)
            && self.access().places.git_role(&target.path).is_none()
            && self.access().check_apart_from_git(&target.path).is_ok()
            && self.access().check(&original, Op::Read).is_ok()
            && self.caller_is_one_of(&["git"]);
        let contents = stages.then(|| git::read_small(&original).ok())??;
        let mode = original.metadata().ok()?.mode();
        Some((|| {
            let stand_in = memfd_create("checkout", MFdFlags::MFD_CLOEXEC)?;
            self.remember(target, Change::Contents)?;
            write_fresh(target, &contents, mode)?;
            self.git.checkouts.lock().push(Checkout {
                path: target.path.clone(),
                contents,
                stand_in: stand_in.try_clone().map_err(errno)?.into(),
                writer: self.caller,
            });
            Ok(stand_in)
        })())
    }

    /// Compares what `writer` wrote with the copies, now that it has gone on to its next call. With
    /// no writer, the command has ended.
    pub fn settle_checkouts(&self, writer: Option<Pid>) {
        let is_done = |it: &mut Checkout| writer.is_none_or(|writer| writer == it.writer);
        for checkout in self.git.checkouts.lock().extract_if(.., is_done) {
            if git::read_small(&own_path(&checkout.stand_in)).ok() == Some(checkout.contents) {
                continue;
            }
            let permit = Permit::for_path(Op::Write, &checkout.path);
            let reason = "git's hooks obey it, and it differs from the one in the workspace";
            self.log.fail(permit, reason, true);
            if let Some(writer) = writer {
                // Git removes a work tree that it has not finished.
                self.stop(writer);
            }
        }
    }
}
