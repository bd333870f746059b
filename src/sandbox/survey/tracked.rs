//! Finding the tracked files among those that another tool's `Read(...)` rule matches.
//!
//! The index alone will not do: `git add -N` would let a command open any denied file. So the files
//! that a rule matches are recorded in pi-perm's state before a command first runs under that rule.
//! One that turns up in the index later counts only once git has its exact contents, which no command
//! can bring about without reading it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::stat;
use serde::{Deserialize, Serialize};

use super::stamp::{Stamp, now};
use crate::host::paths::within;
use crate::policy::access::{Access, Op};
use crate::policy::git;
use crate::policy::path_rule::PathRule;
use crate::store;

/// What is known under one rule.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// The indexes as they were, if `accepted` is all that they list for the rule.
    indexes: Option<Vec<Stamp>>,
    accepted: BTreeSet<Vec<u8>>,
}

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
    let stored = fs::read(&file).ok();
    // A record that is damaged must not read as the first, in which everything counts.
    let records = stored
        .as_deref()
        .map(postcard::from_bytes::<BTreeMap<String, Record>>);
    let is_damaged = matches!(records, Some(Err(_)));
    let mut records = records.and_then(Result::ok).unwrap_or_default();

    let indexes = stamps(work_trees);
    let is_stale = |rule: &&PathRule| {
        let known = records.get(&key(rule));
        indexes.is_none() || known.is_none_or(|record| record.indexes != indexes)
    };
    let stale = Vec::from_iter(rules.iter().copied().filter(is_stale));
    let (mut doubted, mut changed, mut any_first) = (BTreeSet::new(), false, false);
    for (rule, listed) in stale.iter().zip(listed_for(&stale, work_trees)) {
        let old = records.get(&key(rule));
        let is_first = old.is_none() && !is_damaged;
        let (accepted, rest): (Vec<_>, Vec<_>) = listed.into_iter().partition(|path| {
            is_first
                || old.is_some_and(|old| old.accepted.contains(path.as_os_str().as_bytes()))
                || hides_nothing(access, path)
        });
        let new = Record {
            indexes: indexes.clone().filter(|_| rest.is_empty()),
            accepted: BTreeSet::from_iter(
                accepted
                    .into_iter()
                    .map(|it| it.into_os_string().into_vec()),
            ),
        };
        any_first |= old.is_none();
        changed |= old != Some(&new);
        doubted.extend(rest);
        records.insert(key(rule), new);
    }
    if changed {
        let saved = store::replace(&file, &postcard::to_stdvec(&records).unwrap_or_default());
        // Only a first record must be in place before a command can write the index.
        saved.or_else(|error| {
            if any_first && !access.read_only {
                Err(error)
            } else {
                Ok(())
            }
        })?;
    }
    let accepted = rules.iter().flat_map(|rule| &records[&key(rule)].accepted);
    let paths = accepted.map(|path| PathBuf::from(OsStr::from_bytes(path)));
    Ok(paths.filter(|path| !doubted.contains(path)).collect())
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
fn listed_for(rules: &[&PathRule], work_trees: &[&Path]) -> Vec<Vec<PathBuf>> {
    let mut listed = vec![Vec::new(); rules.len()];
    for tree in work_trees.iter().filter(|_| !rules.is_empty()) {
        let mut path = PathBuf::new();
        git::for_each_tracked(tree, |name| {
            path.as_mut_os_string().clear();
            path.extend([tree, name]);
            for (rule, listed) in rules.iter().zip(&mut listed) {
                listed.extend(rule.matches(&path).then(|| path.clone()));
            }
        });
    }
    listed
}

/// Whether any command could get a file's contents from git. A link does not count: a command could
/// plant one where the user will later put a file.
fn hides_nothing(access: &Access, path: &Path) -> bool {
    let roots = &access.places.workspace.roots;
    !path.is_symlink() && git::read_small(path).is_ok_and(|it| git::has_blob(roots, path, &it))
}
