//! Picking the names of interest out of one folder.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::dir::{Dir, Type};
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag};
use nix::sys::stat::{Mode, fstatat};
use serde::{Deserialize, Serialize};

use crate::host::paths::{is_out_of_reach, name_listed, name_matches, within};
use crate::policy::Decision;
use crate::policy::access::{Access, Op, Secrets, lists};
use crate::policy::path_rule::PathRule;
use crate::store;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    /// An entry that has a secret's name or that a rule hides.
    Entry,
    /// A symlink with a secret's name.
    Link,
    DotGit,
    /// A folder that could not be listed, though what is in it might be reached.
    Unlisted,
    /// An entry named `HEAD`, as a bare repository has.
    Head,
    /// On a Mac: a socket, or an entry that a rule's pattern keeps from being written.
    Pinned,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// How many entries there were.
    pub entries: usize,
    /// The folders to look into.
    pub folders: Vec<Vec<u8>>,
    pub found: Vec<(Vec<u8>, Found)>,
}

impl Listing {
    pub fn failed() -> Self {
        Self {
            found: vec![(b".".into(), Found::Unlisted)],
            ..Self::default()
        }
    }
}

/// What is looked for in a tree.
pub struct Search<'a> {
    pub tree: &'a Path,
    is_macos: bool,
    /// The rules that hide paths by a pattern.
    hiding: Vec<&'a PathRule>,
    /// On a Mac, those that keep paths from being written.
    pinning: Vec<&'a PathRule>,
}

impl<'a> Search<'a> {
    pub fn new(access: &'a Access, tree: &'a Path) -> Self {
        let is_macos = access.host.is_macos();
        let rules = access.rules.iter().filter(|rule| {
            let overlaps = within(&rule.base, tree) || within(tree, &rule.base);
            let matters = rule.op == Op::Read || is_macos;
            rule.decision != Decision::Allow && rule.glob.is_some() && matters && overlaps
        });
        let (hiding, pinning) = rules.partition(|rule| rule.op == Op::Read);
        Self {
            tree,
            is_macos,
            hiding,
            pinning,
        }
    }

    /// A digest of all that a listing depends on, apart from the folder.
    pub fn criteria(&self) -> String {
        let names = Secrets::name_lists().join("\0");
        let system = [self.is_macos.into()];
        let mut parts = vec![
            env!("CARGO_PKG_VERSION").as_bytes(),
            &system,
            names.as_bytes(),
        ];
        for rule in self.hiding.iter().chain(&self.pinning) {
            parts.extend([rule.base.as_os_str().as_bytes(), rule.text.as_bytes()]);
        }
        store::digest(&parts)
    }

    /// Lists the folder at `path` from `top`, the open tree. `None` if a command might reach
    /// something there that could not be seen.
    pub fn list(&self, top: &File, path: &Path) -> Option<Listing> {
        let real: PathBuf = self.tree.join(path).components().collect();
        let mut listing = Listing::default();
        match self.read(top, path, &real, &mut listing) {
            Ok(()) | Err(Errno::ENOENT) => Some(listing),
            Err(_) => is_out_of_reach(&real).then_some(listing),
        }
    }

    fn read(&self, top: &File, path: &Path, real: &Path, listing: &mut Listing) -> nix::Result<()> {
        let flags = OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        for entry in Dir::openat(top, path, flags, Mode::empty())? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            listing.entries += 1;
            match entry
                .file_type()
                .map_or_else(|| type_of(top, &path.join(name)), Ok)
            {
                Err(Errno::ENOENT) => {}
                kind => self.take_in(real, name, kind?, listing),
            }
        }
        Ok(())
    }

    fn take_in(&self, folder: &Path, name: &OsStr, kind: Type, listing: &mut Listing) {
        let mut note = |found| listing.found.push((name.as_bytes().into(), found));
        let is_ruled = |rules: &[&PathRule]| {
            !rules.is_empty() && {
                let path = folder.join(name);
                rules.iter().any(|rule| rule.matches(&path))
            }
        };
        if (kind == Type::Socket && self.is_macos) || is_ruled(&self.pinning) {
            note(Found::Pinned);
        }
        let is_folder = kind == Type::Directory;
        let secret = !is_folder && Secrets::is_secret_name(name);
        if name_matches(".git", name) {
            note(Found::DotGit);
        }
        if secret && kind == Type::Symlink {
            return note(Found::Link);
        } else if secret || is_ruled(&self.hiding) {
            return note(Found::Entry);
        } else if !is_folder && name_matches("HEAD", name) {
            note(Found::Head);
        }
        // Names mean nothing in these, though a rule's pattern does.
        let is_skipped = || name == ".git" || name_listed(&lists().dependency_folders, name);
        let has_rules = !(self.hiding.is_empty() && self.pinning.is_empty());
        if is_folder && (has_rules || !is_skipped()) {
            listing.folders.push(name.as_bytes().into());
        }
    }
}

/// For a file system whose listings do not say.
fn type_of(top: &File, path: &Path) -> nix::Result<Type> {
    let stat = fstatat(top, path, AtFlags::AT_SYMLINK_NOFOLLOW)?;
    Ok(match stat.st_mode & libc::S_IFMT {
        libc::S_IFDIR => Type::Directory,
        libc::S_IFLNK => Type::Symlink,
        libc::S_IFSOCK => Type::Socket,
        _ => Type::File,
    })
}
