//! Keeping the user's pushes from being forced, or sent to a folder on this machine, whose hooks git
//! would run.
//!
//! Git takes any name that is no remote for a folder's. A new remote may still be a folder, since a
//! push goes there only if the user says so, and so may any in a repository that has no other kind.

use std::path::Path;

use super::config::{Entry, parse, read};
use super::inert::Unsafe;
use crate::host::paths::name_listed;

/// The settings that say where a push goes when the user does not.
const DEFAULTS: [&str; 3] = [
    "branch.*.remote",
    "branch.*.pushremote",
    "remote.pushdefault",
];

/// The remote that people name by habit.
const USUAL: &str = "origin";

/// Checks that no push that the config `old` sends to another machine goes to a folder under `new`.
pub fn check_pushes(old: &[u8], new: &[u8]) -> Result<(), Unsafe> {
    let [old, new] = [old, new].map(|config| parse(config).unwrap_or_default());
    let (were_far, none_left) = (far_remotes(&old), far_remotes(&new).is_empty());
    let diverted = were_far.iter().find(|remote| {
        let remains = new.iter().any(|entry| remote_of(entry) == Some(remote));
        (remains || none_left || **remote == USUAL) && leads_to_folder(&new, remote)
    });
    let defaults = new
        .iter()
        .filter(|entry| is_default(entry) && !were_far.is_empty());
    let mut chosen = defaults.filter(|entry| {
        let place = entry.text();
        leads_to_folder(&new, &place) && !(old.contains(entry) && leads_to_folder(&old, &place))
    });
    let folder = diverted
        .map(|remote| remote.to_string())
        .or_else(|| Some(chosen.next()?.text().into_owned()));
    folder.map_or(Ok(()), |place| Err(Unsafe::Push(place)))
}

/// Checks that `new` forces no push that the user makes by habit, unless `old` did: one to a remote of
/// `first`, the config that the command started with, or one that names no remote.
pub fn check_forcing(first: &[u8], old: &[u8], new: &[u8]) -> Result<(), Unsafe> {
    let [first, old, new] = [first, old, new].map(|config| parse(config).unwrap_or_default());
    let is_default_in = |config: &[Entry], remote: &str| {
        let mut remotes = config.iter().filter_map(remote_of);
        remote == USUAL || remotes.all(|only| only == remote) || is_chosen(config, remote)
    };
    let forced = new.iter().find_map(|entry| {
        let remote = forced_by(entry)?;
        let existed = first.iter().any(|it| remote_of(it) == Some(remote));
        let is_worse = match old.contains(entry) {
            true => is_default_in(&new, remote) && !is_default_in(&old, remote),
            false => is_default_in(&new, remote) || existed,
        };
        is_worse.then_some(remote)
    });
    forced.map_or(Ok(()), |remote| Err(Unsafe::Force(remote.into())))
}

pub fn has_remotes(config: &[u8]) -> bool {
    let entries = parse(config).unwrap_or_default();
    entries.iter().any(|entry| remote_of(entry).is_some())
}

/// The remote whose branches an entry lets a plain push overwrite or delete.
fn forced_by(entry: &Entry) -> Option<&str> {
    let (remote, name) = entry.key.strip_prefix("remote.")?.rsplit_once('.')?;
    let refspec = entry.text();
    // Pushing nothing, or the id that is all zeros, deletes the branch.
    let deletes = |(from, to): (&str, &str)| !to.is_empty() && from.bytes().all(|b| b == b'0');
    match name {
        "mirror" => !entry.is(false),
        "push" => refspec.starts_with('+') || refspec.rsplit_once(':').is_some_and(deletes),
        _ => false,
    }
    .then_some(remote)
}

/// Checks that a `config.worktree`, which outranks the config, says nothing new about pushes.
pub fn check_worktree_pushes(old: &[u8], new: &[u8]) -> Result<(), Unsafe> {
    let [old, new] = [old, new].map(|config| {
        let entries = parse(config).unwrap_or_default().into_iter();
        Vec::from_iter(
            entries.filter(|entry| is_default(entry) || entry.key.starts_with("remote.")),
        )
    });
    let changed = new.iter().chain(&old).next().filter(|_| old != new);
    changed.map_or(Ok(()), |entry| Err(Unsafe::Value(entry.key.clone())))
}

/// Whether [`check_pushes`] may refuse to let `remote` go from the config in `file`.
pub fn pushes_rely_on(file: &Path, remote: &str) -> bool {
    let config = read(file);
    let far = far_remotes(&config);
    far.contains(&remote)
        && (remote == USUAL || far.iter().all(|only| *only == remote) || is_chosen(&config, remote))
}

/// The remotes on other machines.
fn far_remotes(config: &[Entry]) -> Vec<&str> {
    let remotes = config.iter().filter_map(remote_of);
    remotes
        .filter(|remote| !leads_to_folder(config, remote))
        .collect()
}

/// Whether a push that names no remote goes to `remote` from some branch.
fn is_chosen(config: &[Entry], remote: &str) -> bool {
    let mut defaults = config.iter().filter(|entry| is_default(entry));
    defaults.any(|entry| entry.text() == remote)
}

fn is_default(entry: &Entry) -> bool {
    name_listed(&DEFAULTS, entry.key.as_ref())
}

/// Whether a push to `place`, a remote's name or a URL, may go to a folder.
fn leads_to_folder(config: &[Entry], place: &str) -> bool {
    let is_folder = |url: &str| {
        url.starts_with("file:") || !url.split('/').next().unwrap_or_default().contains(':')
    };
    let mut urls = config
        .iter()
        .filter(|entry| remote_of(entry) == Some(place))
        .peekable();
    match urls.peek() {
        Some(_) => urls.any(|entry| is_folder(&entry.text())),
        // `.` is the repository itself. Git looks any other word up in `.git/remotes` first.
        None => place != "." && (is_folder(place) || !place.contains('/')),
    }
}

/// The remote that an entry gives a URL for.
fn remote_of(entry: &Entry) -> Option<&str> {
    let (remote, name) = entry.key.strip_prefix("remote.")?.rsplit_once('.')?;
    matches!(name, "url" | "pushurl").then_some(remote)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAR: &str = "[remote.origin]url = h:a\n[remote.up]url = https://h/b\n";

    #[test]
    fn a_push_cannot_be_sent_to_a_folder() {
        for (new, place) in [
            (format!("{FAR}[remote.up]pushurl = /tmp/x"), "up"),
            (format!("{FAR}[branch.m]remote = /tmp/x"), "/tmp/x"),
            (format!("{FAR}[remote]pushDefault = link"), "link"),
            (
                format!("{FAR}[remote.x]url = file:///x\n[branch.m]pushRemote = x"),
                "x",
            ),
            (
                format!("{FAR}[remote \".\"]url = /x\n[branch.m]remote = ."),
                ".",
            ),
            (format!("{FAR}[branch.m]remote = h:x"), "h:x"),
            ("[remote.up]url = https://h/b".into(), "origin"),
            (
                "[remote.origin]url = h:a\n[branch.m]remote = up".into(),
                "up",
            ),
        ] {
            let checked = check_pushes(FAR.as_bytes(), new.as_bytes());
            assert_eq!(checked, Err(Unsafe::Push(place.into())));
        }
        assert!(check_pushes(b"[remote.up]url = h:a", b"").is_err());
        assert!(check_worktree_pushes(b"", b"[remote.origin]pushurl = /x").is_err());
        assert_eq!(check_worktree_pushes(b"", b"[core]sparseCheckout"), Ok(()));
    }

    #[test]
    fn a_habitual_push_cannot_be_forced() {
        let check = |old: &str, more: &str| {
            let new = format!("{old}{more}");
            check_forcing(FAR.as_bytes(), old.as_bytes(), new.as_bytes())
        };
        let backup = format!("{FAR}[remote.new]url = h:b\nmirror\n");
        for (old, more, remote) in [
            (FAR, "[remote.up]mirror = 2", "up"),
            (FAR, "[remote.origin]push = +HEAD", "origin"),
            (FAR, "[remote.origin]push = :refs/heads/main", "origin"),
            (FAR, "[remote.origin]push = 0000:main", "origin"),
            (&backup, "[remote]pushDefault = new", "new"),
            (&backup, "[branch.m]remote = new", "new"),
            ("", "[remote.only]url = h:b\nmirror", "only"),
        ] {
            assert_eq!(check(old, more), Err(Unsafe::Force(remote.into())));
        }
        for more in [
            "[remote.up]mirror = no\npush = HEAD:refs/for/m\npush = :",
            &backup,
        ] {
            assert_eq!(check(FAR, more), Ok(()));
        }
    }

    #[test]
    fn other_changes_to_remotes_pass() {
        for (old, new) in [
            (FAR, "[remote.origin]url = h:other\n[remote.near]url = ../x"),
            (
                FAR,
                "[remote.origin]url = h:a\n[branch.m]remote = .\npushRemote = h:me/fork",
            ),
            ("", "[remote.origin]url = /tmp/x\n[branch.m]remote = origin"),
            ("[remote.origin]url = /tmp/x", ""),
        ] {
            assert_eq!(check_pushes(old.as_bytes(), new.as_bytes()), Ok(()));
        }
    }
}
