//! Finding the tracked files among those that another tool's `Read(...)` rule matches.
//!
//! The index alone will not do: `git add -N` would let a command open any denied file. So the tracked
//! files that a rule matches are recorded in pi-perm's state before a command first runs under that
//! rule. One that turns up in the index later counts only while git has its exact contents, which no
//! command can bring about without reading it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::sys::stat::{lstat, stat};
use serde::{Deserialize, Serialize};

use super::stamp::{Stamp, now};
use crate::host::paths::within;
use crate::policy::access::{Access, Op};
use crate::policy::git;
use crate::policy::path_rule::PathRule;
use crate::store;

/// What is known under one rule.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// The indexes as they were when they were last read.
    indexes: Option<Vec<Stamp>>,
    /// The files that have been tracked since before the first command.
    early: BTreeSet<Vec<u8>>,
    /// The others, each as it was when git last had its contents.
    late: BTreeMap<Vec<u8>, Option<Stamp>>,
}

type Records = BTreeMap<String, Record>;

/// The tracked files of `work_trees` that the rules leave open.
pub fn find(access: &Access, work_trees: &[&Path]) -> Result<BTreeSet<PathBuf>, store::Error> {
    let overlaps =
        |rule: &PathRule, tree: &Path| within(&rule.base, tree) || within(tree, &rule.base);
    let rules = Vec::from_iter(access.rules.iter().filter(|rule| {
        rule.spares_git && rule.op == Op::Read && work_trees.iter().any(|it| overlaps(rule, it))
    }));
    if rules.is_empty() {
        return Ok(BTreeSet::new());
    }
    let file = (access.host.state_dir().join("tracked")).join(access.places.workspace.id());
    let stored = store::read(&file)?.map(|bytes| store::unpack::<Records>(&bytes));
    // A record that is damaged must not read as the first, in which everything counts.
    let is_damaged = matches!(stored, Some(None));
    let old = stored.flatten().unwrap_or_default();

    let (mut records, indexes) = (old.clone(), stamps(work_trees));
    let is_stale = |rule: &&PathRule| {
        indexes.is_none()
            || old
                .get(&key(rule))
                .is_none_or(|record| record.indexes != indexes)
    };
    let stale = Vec::from_iter(rules.iter().copied().filter(is_stale));
    for (rule, listed) in stale.iter().zip(listed_for(&stale, work_trees)) {
        let known = old.get(&key(rule));
        // Rewording a rule must not make a forged entry an early one.
        let (early, late): (BTreeSet<_>, _) = listed.into_iter().partition(|path| match known {
            Some(known) => known.early.contains(path),
            None => !is_damaged && old.values().all(|other| !other.late.contains_key(path)),
        });
        let with_stamp = |path| {
            let stamp = known.and_then(|known| *known.late.get(&path)?);
            (path, stamp)
        };
        let (indexes, late) = (indexes.clone(), late.into_iter().map(with_stamp).collect());
        records.insert(
            key(rule),
            Record {
                indexes,
                early,
                late,
            },
        );
    }

    let (mut open, mut closed) = (BTreeSet::new(), Vec::new());
    for rule in &rules {
        let record = records.entry(key(rule)).or_default();
        open.extend(record.early.iter().map(|path| as_path(path).to_owned()));
        for (path, stamp) in &mut record.late {
            match hides_nothing(access, as_path(path), stamp) {
                true => drop(open.insert(as_path(path).to_owned())),
                false => closed.push(as_path(path).to_owned()),
            }
        }
    }
    if records != old {
        let saved = store::replace(&file, &store::pack(&records));
        // Only a first record must be in place before a command can write the index.
        let is_needed = records.len() > old.len() && !access.read_only;
        saved.or_else(|error| if is_needed { Err(error) } else { Ok(()) })?;
    }
    closed.iter().for_each(|path| _ = open.remove(path));
    Ok(open)
}

fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn key(rule: &PathRule) -> String {
    let glob = rule.glob.as_ref().map_or("", |glob| glob.glob().glob());
    format!("{}\0{glob}", rule.base.display())
}

/// `None` if an index could change again without showing it.
fn stamps(work_trees: &[&Path]) -> Option<Vec<Stamp>> {
    let now = now();
    let indexes = work_trees
        .iter()
        .filter_map(|tree| stat(&git::git_dir_of(tree)?.0.join("index")).ok());
    indexes.map(|index| Stamp::settled(&index, now)).collect()
}

/// For each rule, the paths in the indexes that it matches.
fn listed_for(rules: &[&PathRule], work_trees: &[&Path]) -> Vec<Vec<Vec<u8>>> {
    let mut listed = vec![Vec::new(); rules.len()];
    for tree in work_trees.iter().filter(|_| !rules.is_empty()) {
        let mut path = PathBuf::new();
        git::for_each_tracked(tree, |name| {
            path.as_mut_os_string().clear();
            path.extend([tree, name]);
            for (rule, listed) in rules.iter().zip(&mut listed) {
                listed.extend(
                    rule.matches(&path)
                        .then(|| path.as_os_str().as_bytes().to_vec()),
                );
            }
        });
    }
    listed
}

/// Whether any command could get a file's contents from git. `checked` is the file as it was when that
/// last held.
fn hides_nothing(access: &Access, path: &Path, checked: &mut Option<Stamp>) -> bool {
    let (roots, now) = (&access.places.workspace.roots, now());
    let Ok(file) = lstat(path) else {
        return false;
    };
    let holds = *checked == Some(Stamp::of(&file))
        || (!path.is_symlink()
            && git::read_small(path).is_ok_and(|it| git::has_blob(roots, path, &it)));
    *checked = Stamp::settled(&file, now).filter(|_| holds);
    holds
}
