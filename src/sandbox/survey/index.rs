//! The names of interest in a tree, kept between commands.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::mem::take;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::sys::stat::{FileStat, Mode, fstatat};
use serde::{Deserialize, Serialize};

use super::listing::{Found, Listing, Search};
use super::stamp::{Stamp, now};
use crate::policy::access::Access;
use crate::store;

/// A tree with fewer entries than this is quicker to list than to remember.
const FEWEST_WORTH_KEEPING: usize = 100;

/// This many folders side by side are quicker to reach from their parent than from the top.
const FEWEST_FOR_A_PARENT: usize = 12;

/// Looking at this many folders takes several times as long as starting a thread.
const FEWEST_FOR_A_THREAD: usize = 200;
const MOST_THREADS: usize = 8;

/// What a tree holds.
pub struct Findings {
    pub found: Vec<(PathBuf, Found)>,
    /// Whether it was looked through to the end.
    pub complete: bool,
}

impl Findings {
    /// Looks through a tree, or through its first `most` folders.
    pub fn walk(access: &Access, tree: &Path, most: usize) -> Self {
        let search = Search::new(access, tree);
        Walk::new(&search)
            .run(Index::default(), most)
            .findings(tree)
    }

    /// As [`walk`](Self::walk), listing only the folders that changed since the last time.
    pub fn cached(access: &Access, tree: &Path, most: usize) -> Self {
        let search = Search::new(access, tree);
        let mut walk = Walk::new(&search);
        let name = store::digest(&[tree.as_os_str().as_bytes()]);
        let file = access.host.state_dir().join("index").join(name);
        let bytes = fs::read(&file).unwrap_or_default();
        let old = store::unpack(&bytes);
        let old = old.filter(|old: &Index<'_>| old.criteria == search.criteria());
        let stored = old.is_some();
        let old = old.unwrap_or_default();
        let mut index = walk.run(old, most);
        let findings = index.findings(tree);
        let is_far_reaching =
            |(path, found): &(PathBuf, Found)| *found != Found::Entry && *path != tree.join(".git");
        let worth_it = walk.entries >= FEWEST_WORTH_KEEPING
            || (stored && walk.settled)
            || (walk.entries > 0 && findings.found.iter().any(is_far_reaching));
        if worth_it {
            index.criteria = search.criteria();
            // Without the index the next command is slower, and no less safe.
            let _ = store::replace(&file, &store::pack(&index));
        }
        findings
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Folder<'a> {
    /// From the top of the tree.
    #[serde(borrow)]
    path: Cow<'a, [u8]>,
    /// As it was when listed. `None` if it may have changed within that same tick.
    stamp: Option<Stamp>,
    /// Where its own folders start and end in the index.
    folders: (usize, usize),
    found: Vec<(Vec<u8>, Found)>,
}

impl Folder<'_> {
    /// Its parent's path, and its name.
    fn split(&self) -> (&[u8], &[u8]) {
        let mut parts = self.path.rsplitn(2, |byte| *byte == b'/');
        let name = parts.next().unwrap_or_default();
        (parts.next().unwrap_or_default(), name)
    }
}

/// A folder as it has just been listed.
type Fresh = (Option<Stamp>, Listing);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Index<'a> {
    /// What was looked for. An index made for other names or rules is of no use.
    criteria: String,
    /// The top folder, then those in it, then those in them.
    #[serde(borrow)]
    folders: Vec<Folder<'a>>,
    /// Whether every folder was looked at.
    complete: bool,
}

impl Index<'_> {
    fn findings(&self, tree: &Path) -> Findings {
        let found = self.folders.iter().flat_map(|folder| {
            folder.found.iter().map(|(name, found)| {
                let path = tree.join(as_path(&folder.path)).join(as_path(name));
                (path.components().collect(), *found)
            })
        });
        Findings {
            found: found.collect(),
            complete: self.complete,
        }
    }
}

struct Walk<'a> {
    search: &'a Search<'a>,
    now: Duration,
    /// How many entries were listed.
    entries: usize,
    /// Whether a folder was listed that need not be listed again.
    settled: bool,
}

impl<'a> Walk<'a> {
    fn new(search: &'a Search<'a>) -> Self {
        Self {
            search,
            now: now(),
            entries: 0,
            settled: false,
        }
    }

    /// Brings `old` up to date, one depth at a time. A folder that waits for its turn is still as
    /// `old` has it, so its `folders` point into that.
    fn run<'o>(&mut self, old: Index<'o>, most: usize) -> Index<'o> {
        let Ok(top) = File::open(self.search.tree) else {
            return Index::default();
        };
        let mut known = old.folders;
        let mut folders = Vec::with_capacity(known.len());
        folders.push(known.first_mut().map_or_else(|| unseen(b".".into()), take));
        let mut done = 0;
        while done < folders.len().min(most) {
            let level = &folders[done..folders.len().min(most)];
            for changed in map_in_parallel(level, |share| self.list_changed(&top, share)) {
                let (start, end) = folders[done].folders;
                let before = known.get_mut(start..end).unwrap_or_default();
                let first = folders.len();
                match changed {
                    None => folders.extend(before.iter_mut().map(take)),
                    Some(changed) => {
                        let inside = self.renew(&mut folders[done], before, *changed);
                        folders.extend(inside);
                    }
                }
                folders[done].folders = (first, folders.len());
                done += 1;
            }
        }

        let complete = done == folders.len();
        if !complete {
            for waiting in &mut folders[done..] {
                (waiting.stamp, waiting.folders) = (None, (0, 0));
            }
            // Flooding a tree with folders must not make its links and repositories forgotten.
            known.retain(|folder| !folder.found.is_empty());
            let listed = HashSet::<_>::from_iter(folders[..done].iter().map(|folder| &folder.path));
            known.retain(|folder| !listed.contains(&folder.path));
            folders.append(&mut known);
        }
        Index {
            criteria: String::new(),
            folders,
            complete,
        }
    }

    /// A fresh listing of each folder that has changed.
    fn list_changed(&self, top: &File, folders: &[Folder<'_>]) -> Vec<Option<Box<Fresh>>> {
        let mut listings = Vec::with_capacity(folders.len());
        for siblings in folders.chunk_by(|a, b| a.split().0 == b.split().0) {
            let open_parent = || {
                openat(
                    top,
                    siblings[0].split().0,
                    OFlag::O_DIRECTORY | OFlag::O_CLOEXEC,
                    Mode::empty(),
                )
                .ok()
            };
            let parent = (siblings.len() >= FEWEST_FOR_A_PARENT)
                .then(open_parent)
                .flatten();
            for folder in siblings {
                let (from, path) = match &parent {
                    Some(parent) => (parent.as_fd(), folder.split().1),
                    None => (top.as_fd(), &folder.path[..]),
                };
                listings.push(match fstatat(from, path, AtFlags::AT_SYMLINK_NOFOLLOW) {
                    Ok(stat) if folder.stamp == Some(Stamp::of(&stat)) => None,
                    stat => Some(Box::new(self.list(top, folder, stat))),
                });
            }
        }
        listings
    }

    fn list(&self, top: &File, folder: &Folder<'_>, stat: nix::Result<FileStat>) -> Fresh {
        match stat.map(|stat| (stat, self.search.list(top, as_path(&folder.path)))) {
            Ok((stat, Some(listing))) => (Stamp::settled(&stat, self.now), listing),
            Err(Errno::ENOENT | Errno::ENOTDIR) => (None, Listing::default()),
            _ => (None, Listing::failed()),
        }
    }

    /// Takes a fresh listing into `folder`. Gives the folders in it, as `before` has them if it does.
    fn renew<'o>(
        &mut self,
        folder: &mut Folder<'o>,
        before: &mut [Folder<'o>],
        (stamp, listing): Fresh,
    ) -> Vec<Folder<'o>> {
        self.entries += listing.entries;
        self.settled |= stamp.is_some();
        (folder.stamp, folder.found) = (stamp, listing.found);
        let mut before = HashMap::<_, _>::from_iter(before.iter_mut().map(|f| (f.path.clone(), f)));
        let inside = listing.folders.iter().map(|name| {
            let path = [&folder.path[..], name].join(&b'/');
            before.remove(&path[..]).map_or_else(|| unseen(path), take)
        });
        inside.collect()
    }
}

fn unseen<'a>(path: Vec<u8>) -> Folder<'a> {
    Folder {
        path: path.into(),
        ..Folder::default()
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// Its threads have ended when it returns, as a pool's would not have, so the process can fork.
fn map_in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<U> + Sync) -> Vec<U> {
    let work = &work;
    let wanted = (items.len() / FEWEST_FOR_A_THREAD).min(MOST_THREADS);
    if wanted < 2 {
        return work(items);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = items.len().div_ceil(threads.min(wanted));
    thread::scope(|scope| {
        let start = |items| {
            (
                items,
                thread::Builder::new().spawn_scoped(scope, move || work(items)),
            )
        };
        let others = Vec::from_iter(items[share..].chunks(share).map(start));
        let mut results = work(&items[..share]);
        for (items, thread) in others {
            let theirs = thread.ok().and_then(|thread| thread.join().ok());
            results.extend(theirs.unwrap_or_else(|| work(items)));
        }
        results
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::host::Host;
    use crate::policy::access::Workspace;

    #[test]
    fn the_index_keeps_up_with_any_change() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        let tree = home.join("tree");
        let mut folders = Vec::from_iter((0..900).map(|n| tree.join(format!("{}/{n}", n % 3))));
        folders.iter().for_each(|f| fs::create_dir_all(f).unwrap());
        let host = Host {
            system: crate::host::System::NATIVE,
            home,
            cwd: tree.clone(),
            binary: None,
            vars: Default::default(),
        };
        let access = Access::new(&host, Workspace::find(&host, &[]).unwrap(), Vec::new());
        let sorted = |findings: Findings| {
            assert!(findings.complete);
            let mut paths = Vec::from_iter(findings.found.into_iter().map(|(path, _)| path));
            paths.sort();
            paths
        };

        let mut random = fastrand::Rng::with_seed(1);
        folders.truncate(12);
        for round in 0..40 {
            for _ in 0..4 {
                let [one, other] = [(); 2].map(|()| random.choice(&folders).unwrap().clone());
                let new = other.join(round.to_string());
                let _ = match random.u8(..8) {
                    0..3 => fs::write(one.join(".env"), ""),
                    3 => fs::remove_file(one.join(".env")),
                    4 => fs::rename(&one, &new).and_then(|()| symlink(&new, &one)),
                    5 => fs::remove_dir_all(&one).and_then(|()| fs::create_dir(&one)),
                    _ => fs::create_dir_all(new.join(".git")),
                };
                folders.push(new);
            }
            // Only a folder that has been still for a tick is remembered.
            thread::sleep(Duration::from_millis(round % 2 * 25));
            let fresh = sorted(Findings::walk(&access, &tree, 10_000));
            assert_eq!(sorted(Findings::cached(&access, &tree, 10_000)), fresh);
        }

        let known = sorted(Findings::cached(&access, &tree, 10_000));
        let flooded = Findings::cached(&access, &tree, 3);
        assert!(!flooded.complete && known.len() > 5);
        assert!(
            known
                .iter()
                .all(|path| flooded.found.iter().any(|(found, _)| found == path))
        );

        fs::write(tree.join(".env.later"), "").unwrap();
        let still_flooded = Findings::cached(&access, &tree, 3);
        assert_eq!(still_flooded.found.len(), flooded.found.len() + 1);
        let fresh = sorted(Findings::walk(&access, &tree, 10_000));
        assert_eq!(sorted(Findings::cached(&access, &tree, 10_000)), fresh);
    }
}
