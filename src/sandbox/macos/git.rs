//! Git's hooks, config and pointers as Seatbelt filters.
//!
//! The repositories that exist are protected by their paths, and all others by the name `.git`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::patterns::{ALONE, AND_BENEATH, FOLDERS, as_deep_as, name, names};
use super::reach::Reach;
use super::sbpl::Filter;
use super::scene::Scene;
use crate::classify::Class;
use crate::policy::access::{Op, lists};
use crate::sandbox::Plan;

const OBEYED: [&str; 5] = [
    "config",
    "config.lock",
    "config.worktree",
    "config.worktree.lock",
    "commondir",
];

/// The link that `git init` makes, and removes, to see whether links work.
const LINK_PROBE: &str = "t[^/][^/][^/][^/][^/][^/]";

/// `policies/macos.toml`, which says what each field means.
#[derive(Deserialize)]
struct Commands {
    makes_repositories: Vec<String>,
    changes_linked_repositories: Vec<String>,
}

static COMMANDS: LazyLock<Commands> = LazyLock::new(|| built_in!("macos"));

pub struct Protected {
    /// What must not even be removed.
    pub of_roots: Filter,
    pub nested: Filter,
}

pub fn protected(plan: &Plan, scene: &Scene) -> Protected {
    let (reach, repositories) = (Reach(&plan.access), &scene.repositories);
    let roots = plan.access.places.workspace.roots.iter();
    let of_roots = Filter::entries(roots.map(|root| root.join(".git")))
        | Filter::entries(repositories.of_roots.iter().filter(|dir| is_dot_git(dir)))
        | inside(&repositories.of_roots);

    let anywhere = format!("^{FOLDERS}");
    let dot_git = names(&anywhere, &[".git"], ALONE);
    let kept_in = format!("({}|{})", name("modules"), name("worktrees"));
    let git_dir = format!("{anywhere}/{}(/{kept_in}(/[^/]+)+)?", name(".git"));
    // A link in there would have git write its logs to any file, or read an unprotected config.
    let stores = Filter::Regex(format!("{anywhere}/{}{AND_BENEATH}", name(".git")))
        | Filter::trees(repositories.stores(&plan.access));
    let probe = Filter::Regex(format!("{git_dir}/{LINK_PROBE}$"));
    let hooks_folder = names(&git_dir, &["hooks"], ALONE);
    let made_by_git = names(&git_dir, &OBEYED, ALONE) | dot_git | hooks_folder.clone();
    let never_made_by_git = hooks(&git_dir)
        | (stores & !probe & Filter::of_type("SYMLINK"))
        | (hooks_folder & !Filter::of_type("DIRECTORY"));

    // A submodule called `hooks` is none, and its own files are protected by their paths.
    let known = repositories.nested.iter().chain(&repositories.of_roots);
    let misnamed = known.filter(|dir| {
        let kept = dir.iter().skip_while(|part| *part != ".git");
        kept.into_iter().any(|part| part == "hooks")
    });
    let misnamed = Filter::trees(misnamed);
    let checked = checked_afterwards(plan, scene);
    let makes = checked
        .clone()
        .when(has_any(plan, &COMMANDS.makes_repositories));
    // Submodules and worktrees have a `.git` file, and a git folder of another name.
    let own_folders = repositories.nested.iter().filter(|dir| is_dot_git(dir));
    let changes = (checked & made_by_git.clone() & !Filter::trees(own_folders))
        .when(has_any(plan, &COMMANDS.changes_linked_repositories));
    let by_name = (never_made_by_git | (made_by_git & !makes)) & !misnamed;
    let existing = Filter::entries(&repositories.dot_gits) | inside(&repositories.nested);
    Protected {
        of_roots,
        nested: (by_name & reach.by_name(Op::Write, |_| Filter::EVERYTHING))
            | (existing & !changes),
    }
}

/// Where a repository would be found once the command has ended.
fn checked_afterwards(plan: &Plan, scene: &Scene) -> Filter {
    let unsearched = &lists().dependency_folders;
    let searched = |start: &str| !names(&format!("{start}{FOLDERS}"), unsearched, "/");
    Filter::trees(&scene.surveyed) & Reach(&plan.access).by_name(Op::Write, searched)
}

/// A wrong yes gives the command nothing new, since it could move a prepared repository in from a
/// temp folder. So it is enough to go by the words of its text.
fn has_any(plan: &Plan, commands: &[String]) -> bool {
    let has_words = |command: &String| {
        let mut words = plan.commands.iter().flat_map(|part| part.split([' ', '/']));
        command
            .split(' ')
            .all(|wanted| words.any(|word| word == wanted))
    };
    plan.class >= Class::Other && commands.iter().any(has_words)
}

/// What git obeys in these git folders. Those of one depth share their regexes.
fn inside(git_dirs: &[PathBuf]) -> Filter {
    let mut by_depth: BTreeMap<String, Vec<&Path>> = BTreeMap::new();
    for dir in git_dirs {
        by_depth.entry(as_deep_as(dir)).or_default().push(dir);
    }
    let entries = [&OBEYED[..], &["hooks"]].concat();
    Filter::any(
        by_depth.iter().map(|(start, dirs)| {
            Filter::trees(dirs) & (names(start, &entries, ALONE) | hooks(start))
        }),
    )
}

/// What is in the hooks folder of the git folders that fit the regex `git_dir`, less the samples.
fn hooks(git_dir: &str) -> Filter {
    let folder = format!("{git_dir}/{}", name("hooks"));
    Filter::Regex(format!("{folder}/")) & !names(&folder, &["*.sample"], ALONE)
}

pub fn is_dot_git(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}
