//! Deciding whether a config or a pointer that a command wrote can make git run anything.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::config::{Entry, parse};
use super::layout::pointed_at;
use super::obeyed::has_relative_hooks;
use super::programs::HOOKS;
use crate::host::paths::{below, name_listed, name_matches, names, resolve_from, within};

/// `policies/git.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    inert: Sections,
    urls: Sections,
    schemes: Vec<String>,
    with_values: BTreeMap<String, Vec<String>>,
}

/// Names, space-separated, by their section.
#[derive(Deserialize)]
struct Sections(BTreeMap<String, String>);

impl Sections {
    fn has(&self, key: &str) -> bool {
        let Some((section, name)) = key.rsplit_once('.') else {
            return false;
        };
        let any = section.split_once('.').map(|(top, _)| format!("{top}.*"));
        let listed = [Some(section), any.as_deref()].into_iter().flatten();
        let listed = listed.filter_map(|section| self.0.get(section));
        let mut names = listed.flat_map(|names| names.split_whitespace());
        names.any(|listed| listed == name || listed == "*")
    }
}

static KEYS: LazyLock<Keys> = LazyLock::new(|| built_in!("git"));

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsafe {
    #[error("git would not accept it as a config file")]
    Malformed,
    #[error("it would change {0}, which can make git run a program")]
    Program(String),
    #[error("it would change {0} to or from a value that pi-perm does not know to be harmless")]
    Value(String),
    #[error("it would change {0}, a setting that pi-perm does not know to be harmless")]
    Unknown(String),
    #[error("it would change {0}, and with that the folders in which git looks for hooks")]
    WorkTree(String),
    #[error(
        "your git finds hooks by a relative path, which in a bare repository can be any folder"
    )]
    Bare,
    #[error("a push to {0} could then go to a folder, whose hooks git would run")]
    Push(String),
    #[error("a plain push to {0} could then overwrite or delete its branches")]
    Force(String),
    #[error("it would point git at a folder whose config and hooks are not protected")]
    Pointer,
    #[error("it would bring in hooks, which git runs")]
    Hooks,
    #[error("a link in a git folder would lead git to other files")]
    Link,
}

/// The repository that a config belongs to.
#[derive(Debug, Clone, Copy)]
pub struct Repository<'a> {
    pub git_dir: &'a Path,
    /// Whether it is the repository of one of the workspace's roots.
    pub is_root_s: bool,
    /// Whether the user's own config finds hooks by a relative path.
    pub has_relative_hooks: bool,
}

impl Repository<'_> {
    /// Whether git takes it for bare whatever its config says, since no work tree leads to it.
    fn stands_alone(&self) -> bool {
        !self.is_root_s && !names(self.git_dir).any(|name| name_matches(".git", name))
    }

    /// Checks a folder that is about to become a repository. In a bare one, git resolves a relative
    /// hooks path from any subfolder that the user is in.
    pub fn check_new(&self) -> Result<(), Unsafe> {
        match self.has_relative_hooks && self.stands_alone() {
            true => Err(Unsafe::Bare),
            false => Ok(()),
        }
    }

    /// Checks that the config `new` differs from `old` in inert settings alone.
    pub fn check_config(&self, old: &[u8], new: &[u8]) -> Result<(), Unsafe> {
        // Git would cut a key short at a NUL, and so read another one than we checked.
        let new = parse(new)
            .filter(|_| !new.contains(&0))
            .ok_or(Unsafe::Malformed)?;
        let old = parse(old).unwrap_or_default();
        let live = |entry: &&Entry| !self.is_inert(entry, &new);
        let (old, new): (Vec<_>, Vec<_>) = (
            old.iter().filter(live).collect(),
            new.iter().filter(live).collect(),
        );
        // Removing or reordering counts too: it can bring an overridden setting back to life.
        if old == new {
            return Ok(());
        }
        let (before, after): (HashSet<_>, HashSet<_>) =
            (old.iter().collect(), new.iter().collect());
        let mut changed = after.difference(&before).chain(before.difference(&after));
        let entry = changed.next().copied().or(new.first()).or(old.first());
        Err(entry.map_or(Unsafe::Malformed, |entry| objection(&entry.key)))
    }

    /// Whether an entry is inert in a config that ends up with the entries `all`.
    fn is_inert(&self, entry: &Entry, all: &[Entry]) -> bool {
        let key = entry.key.as_str();
        let has_value = |wanted: &String| match wanted.parse() {
            // As a command, `yes` is not the same as `true`.
            Ok(truth) if !(truth && may_be_a_command(key)) => entry.is(truth),
            _ => *wanted == entry.text(),
        };
        let mut with_values = KEYS.with_values.iter();
        if with_values
            .any(|(it, values)| name_matches(it, key.as_ref()) && values.iter().any(has_value))
        {
            return true;
        }
        // Git fetches from a remote that has no URL as if its name were one.
        let remote = key.strip_prefix("remote.").and_then(|k| k.rsplit_once('.'));
        match key {
            _ if remote.is_some_and(|(name, _)| !is_plain_url(name)) => false,
            // Each of these three can leave the user in a folder that is not under the work tree.
            "core.bare" => self.stands_alone(),
            "extensions.worktreeconfig" => {
                let mut of_main_tree = all.iter().filter(|it| it.key == "core.bare");
                self.stands_alone() || of_main_tree.all(|bare| bare.is(false))
            }
            "core.worktree" => {
                let is_beneath = |path| is_submodule_tree(self.git_dir, path);
                !self.has_relative_hooks
                    && !has_relative_hooks(all)
                    && entry.path().is_some_and(is_beneath)
            }
            _ => KEYS.inert.has(key) || (KEYS.urls.has(key) && is_plain_url(&entry.text())),
        }
    }
}

fn may_be_a_command(key: &str) -> bool {
    name_listed(&HOOKS.commands, key.as_ref())
}

/// Why a change to a setting that is not inert is refused.
fn objection(key: &str) -> Unsafe {
    let mut with_values = KEYS.with_values.keys();
    if matches!(
        key,
        "core.bare" | "core.worktree" | "extensions.worktreeconfig"
    ) {
        Unsafe::WorkTree(key.into())
    } else if may_be_a_command(key) || name_listed(&HOOKS.indirect, key.as_ref()) {
        Unsafe::Program(key.into())
    } else if KEYS.urls.has(key) || with_values.any(|it| name_matches(it, key.as_ref())) {
        Unsafe::Value(key.into())
    } else {
        Unsafe::Unknown(key.into())
    }
}

fn is_plain_url(url: &str) -> bool {
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let (scheme, rest) = url.split_at(url.find(|c| !is_scheme(c)).unwrap_or(url.len()));
    let helper = rest.starts_with("::")
        || (rest.starts_with("://") && !KEYS.schemes.iter().any(|known| known == scheme));
    !helper && !url.starts_with('-')
}

/// Whether `git_dir` is a submodule's, and `tree` lies in the work tree that it is kept in.
fn is_submodule_tree(git_dir: &Path, tree: &Path) -> bool {
    let dot_git = git_dir
        .ancestors()
        .skip(1)
        .filter(|dir| dir.ends_with(".git"))
        .last();
    let tree = resolve_from(git_dir, tree).real;
    let inside = dot_git
        .and_then(Path::parent)
        .and_then(|top| below(&tree, top));
    inside.is_some_and(|rest| {
        rest.iter()
            .next()
            .is_some_and(|first| !first.as_encoded_bytes().starts_with(b"."))
    })
}

/// The real path that the `.git` file at `pointer` names, if it gets there by no link or detour.
pub fn pointer_target(pointer: &Path, contents: &[u8]) -> Option<PathBuf> {
    let path = pointed_at(contents, b"gitdir: ").filter(|_| !contents.contains(&0))?;
    let mut descent = path.components().skip_while(|c| *c == Component::ParentDir);
    let target = resolve_from(pointer.parent()?, path);
    (target.links.is_empty() && !descent.any(|c| c == Component::ParentDir)).then_some(target.real)
}

/// Checks that the `.git` file at `pointer` names a worktree's or a submodule's folder inside the
/// `.git` of a folder above it, or inside one of `stores`. Those stay protected as long as it does.
pub fn check_pointer(pointer: &Path, contents: &[u8], stores: &[&Path]) -> Result<(), Unsafe> {
    let target = pointer_target(pointer, contents).ok_or(Unsafe::Pointer)?;
    let kept_in = |store: &Path| {
        let mut kinds = ["worktrees", "modules"].into_iter();
        kinds.any(|kind| within(&target, &store.join(kind)))
    };
    let mut above = pointer.ancestors().skip(2);
    let beneath_a_store = |dir: &Path| {
        stores
            .iter()
            .any(|s| s.parent().is_some_and(|top| within(dir, top)))
    };
    let kept = stores.iter().any(|store| kept_in(store))
        || above.any(|dir| beneath_a_store(dir) && kept_in(&dir.join(".git")));
    kept.then_some(()).ok_or(Unsafe::Pointer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(old: &str, new: &str) -> Result<(), Unsafe> {
        let repository = Repository {
            git_dir: Path::new("/w/.git"),
            is_root_s: true,
            has_relative_hooks: false,
        };
        repository.check_config(old.as_bytes(), new.as_bytes())
    }

    #[test]
    fn remotes_and_branches_are_inert() {
        let old = "[core]\npager = less\n";
        let new =
            "[remote \"o\"]\nurl = git@h:a/b\n[branch \"m\"]\nremote = o\n[core]\npager = less";
        assert_eq!(check(old, new), Ok(()));
    }

    #[test]
    fn a_refusal_says_what_is_known_of_the_setting() {
        use Unsafe::*;
        type Objection = fn(String) -> Unsafe;
        let table: [(&str, Objection, &str); 13] = [
            ("[CORE] FsMonitor = x", Program, "core.fsmonitor"),
            ("[include]\npath = x", Program, "include.path"),
            ("[alias]\nst = !x", Program, "alias.st"),
            ("[submodule.s]update = !x", Program, "submodule.s.update"),
            ("[merge.m]driver = yes", Program, "merge.m.driver"),
            ("[remote.o]url = ext::sh", Value, "remote.o.url"),
            ("[remote.o]url = helper://x", Value, "remote.o.url"),
            (
                "[extensions]partialClone = -x",
                Value,
                "extensions.partialclone",
            ),
            ("[pull]twohead = x/../y", Value, "pull.twohead"),
            ("[core]worktree = /home", WorkTree, "core.worktree"),
            ("[core]bare = 2", WorkTree, "core.bare"),
            ("[remote \"--x\"]promisor", Unknown, "remote.--x.promisor"),
            ("[tool]colour = red", Unknown, "tool.colour"),
        ];
        for (new, why, key) in table {
            assert_eq!(check("", new), Err(why(key.into())));
        }
        assert!(check("[core]\nhooksPath = /dev/null", "").is_err());
        assert_eq!(check("", "[color \"\0\"]\nx = y"), Err(Unsafe::Malformed));
    }

    #[test]
    fn a_bare_repository_cannot_pass_that_on_to_its_linked_work_trees() {
        let (bare, shared) = ("[core]bare\n", "[extensions]worktreeConfig = on\n");
        assert_eq!(check("", shared), Ok(()));
        assert!(check(bare, &format!("{bare}{shared}")).is_err());
    }

    #[test]
    fn no_setting_that_names_a_program_is_listed_as_inert() {
        for pattern in HOOKS.commands.iter().chain(&HOOKS.indirect) {
            let key = pattern.replace('*', "x");
            assert!(!KEYS.inert.has(&key) && !KEYS.urls.has(&key), "{key}");
        }
    }
}
