//! Noticing that a command removed something that only undo can bring back.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::host::paths::names;
use crate::policy::git::{self, Objects};
use crate::store::undo::{Contents, Finished, Name, Removed, Snapshot};

/// A larger file is not looked for among git's objects.
const MOST_BYTES: u64 = 16 << 20;

/// One line, if the command removed history or files that git does not have.
pub fn describe(snapshot: &Snapshot, finished: &Finished) -> Option<String> {
    let moved = HashSet::<PathBuf>::from_iter(finished.moved.iter().map(Name::to_path));
    let (of_git, files): (Vec<_>, Vec<_>) = snapshot
        .removed()
        .into_iter()
        .filter(|it| moved.is_empty() || !it.path.ancestors().any(|path| moved.contains(path)))
        .partition(|it| names(it.path).any(|name| name == ".git"));
    let of_git = Vec::from_iter(of_git.into_iter().filter(|it| it.successor.is_none()));
    // A file that is edited and then committed has not been discarded.
    let may_discard = !snapshot.adds_objects();
    let files = Vec::from_iter(
        files
            .into_iter()
            .filter(|it| may_discard || it.successor.is_none()),
    );
    let mut repositories = Repositories::default();
    let files = files
        .iter()
        .filter(|file| repositories.is_lost(file))
        .count();
    let what = match (has_lost_history(&of_git), files) {
        (false, 0) => return None,
        (true, 0) => "git history".to_owned(),
        (history, count) => {
            let (history, plural) = (
                if history { "git history and " } else { "" },
                if count > 1 { "s" } else { "" },
            );
            format!("{history}{count} file{plural} that git does not have")
        }
    };
    let id = snapshot.id;
    Some(format!(
        "pi-perm: this command removed {what}. To get that back, the user can run: pi-perm undo {id}"
    ))
}

/// Whether a repository is gone, or has lost an object. Repacking loses none.
fn has_lost_history(removed: &[Removed<'_>]) -> bool {
    let mut stores = HashMap::new();
    removed.iter().any(|file| {
        let Some(objects) = file
            .path
            .ancestors()
            .nth(2)
            .filter(|it| it.ends_with("objects"))
        else {
            let is_named = |it: &Path| it.ends_with(".git") && !git::is_repository(it);
            return file.path.ancestors().skip(1).any(is_named);
        };
        let store = stores
            .entry(objects)
            .or_insert_with(|| Objects::of(objects.parent()?));
        store
            .as_ref()
            .map_or(!objects.is_dir(), |store| match file.path.extension() {
                Some(kind) if kind == "idx" => {
                    copy(&file.contents).is_ok_and(|it| store.lacks_any_in(it.path()))
                }
                _ => store.lacks_loose(file.path),
            })
    })
}

fn copy(contents: &Contents) -> io::Result<tempfile::NamedTempFile> {
    let mut copy = tempfile::NamedTempFile::new()?;
    io::copy(&mut contents.open()?, &mut copy).map(|_| copy)
}

/// The repositories around the removed files, by work tree.
#[derive(Default)]
struct Repositories<'a> {
    around: HashMap<&'a OsStr, Option<&'a Path>>,
    opened: HashMap<&'a OsStr, Repository>,
}

struct Repository {
    /// Each tracked file, with the size and time that it had when git stored it.
    stored: HashMap<OsString, git::Stamp>,
    objects: Option<Objects>,
}

impl<'a> Repositories<'a> {
    /// An overwritten file is lost only if git has put its own version in its place, as `git restore` does.
    fn is_lost(&mut self, file: &Removed<'a>) -> bool {
        let folder = file.path.parent().unwrap_or(file.path);
        let find = || folder.ancestors().find(|it| it.join(".git").exists());
        let Some(tree) = *self.around.entry(folder.as_os_str()).or_insert_with(find) else {
            return file.successor.is_none();
        };
        let repository = self.opened.entry(tree.as_os_str()).or_insert_with(|| {
            let mut stored = HashMap::new();
            let store = git::git_dir_of(tree)
                .map(|(_, store)| store)
                .filter(|it| git::is_repository(it));
            if store.is_some() {
                git::for_each_entry(tree, |path, stamp| {
                    _ = stored.insert(tree.join(path).into(), stamp)
                });
            }
            let objects = store.and_then(|store| Objects::of(&store));
            Repository { stored, objects }
        });
        let has_blob = |objects: &Objects| {
            let mut bytes = Vec::new();
            let read = file
                .contents
                .open()
                .and_then(|mut it| it.read_to_end(&mut bytes));
            read.is_ok() && objects.has_blob(&bytes)
        };
        let is_stored = |stamp| repository.stored.get(file.path.as_os_str()) == Some(&stamp);
        let is_among = |objects| file.size <= MOST_BYTES && has_blob(objects);
        file.successor.is_none_or(is_stored)
            && !is_stored((file.size, file.modified))
            && !repository.objects.as_ref().is_some_and(is_among)
    }
}
