//! Looking for a file's contents in the object store. What git already holds, any command can read
//! from there, so hiding the file would only break `git stash` and `git diff`.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::{Exists, Find, Kind};
use gix_odb::pack::index;
use gix_odb::store::init::Options;

use super::{git_dir_of, store_outside};
use crate::host::paths::within;

/// The most that unpacking one object may allocate.
const MOST_BYTES: usize = 16 << 20;

/// Whether the repository of `file`, which lies in one of the workspace's `roots`, has a blob that
/// is exactly `contents`. The blob itself is compared: a command can forge any index or file name.
pub fn has_blob(roots: &[PathBuf], file: &Path, contents: &[u8]) -> bool {
    let in_workspace = |path: &&Path| roots.iter().any(|root| within(path, root));
    let mut folders = file.ancestors().skip(1).take_while(in_workspace);
    let Some((work_tree, (_, store))) = folders.find_map(|dir| Some((dir, git_dir_of(dir)?)))
    else {
        return false;
    };
    let objects = store.join("objects");
    let hash = hash_kind(&store);
    let Ok(id) = gix_object::compute_hash(hash, Kind::Blob, contents) else {
        return false;
    };
    if !(in_workspace(&store.as_path()) || store_outside(work_tree).is_some())
        || !is_worth_opening(&objects, id)
    {
        return false;
    }
    let options = Options {
        alloc_limit_bytes: Some(MOST_BYTES),
        ..Options::default()
    };
    let mut buffer = Vec::new();
    gix_odb::at_opts(objects, hash, None, options).is_ok_and(|mut store| {
        store.refresh_never();
        matches!(store.try_find(&id, &mut buffer), Ok(Some(blob)) if blob.data == contents)
    })
}

/// A repository's objects, for telling what it no longer has. A command can forge the answers.
pub struct Objects(gix_odb::Handle, gix_hash::Kind);

impl Objects {
    /// `store` is a repository's common git folder. `None` if it has no objects, or if looking one up
    /// could lead to a FIFO, or to a repository that a command may not read.
    pub fn of(store: &Path) -> Option<Self> {
        let (objects, hash) = (store.join("objects"), hash_kind(store));
        let packs = fs::read_dir(objects.join("pack"))
            .into_iter()
            .flatten()
            .flatten();
        let is_plain = |path: PathBuf| {
            path.symlink_metadata()
                .map_or(true, |it| it.is_file() || it.is_dir())
        };
        let is_plain = objects.join("info/alternates").symlink_metadata().is_err()
            && packs
                .map(|it| it.path())
                .chain([objects.join("pack"), objects.clone()])
                .all(is_plain);
        let mut handle =
            is_plain.then(|| gix_odb::at_opts(objects, hash, None, Options::default()).ok())??;
        handle.refresh_never();
        Some(Self(handle, hash))
    }

    pub fn has_blob(&self, contents: &[u8]) -> bool {
        gix_object::compute_hash(self.1, Kind::Blob, contents).is_ok_and(|id| self.0.exists(&id))
    }

    /// Whether it lacks the loose object that was at `file`.
    pub fn lacks_loose(&self, file: &Path) -> bool {
        let names = Vec::from_iter(file.iter().rev().take(2).map(|name| name.to_string_lossy()));
        let id = ObjectId::from_hex(String::from_iter(names.into_iter().rev()).as_bytes());
        id.is_ok_and(|id| !self.0.exists(&id))
    }

    /// Whether it lacks any object that a pack's index lists.
    pub fn lacks_any_in(&self, index: &Path) -> bool {
        index::File::at(index, self.1)
            .is_ok_and(|index| index.iter().any(|it| !self.0.exists(&it.oid)))
    }
}

pub(super) fn hash_kind(store: &Path) -> gix_hash::Kind {
    let config = super::config::read(&store.join("config"));
    let mut formats = config
        .iter()
        .filter(|it| it.key == "extensions.objectformat");
    match formats.any(|format| format.text() == "sha256") {
        true => gix_hash::Kind::Sha256,
        false => gix_hash::Kind::Sha1,
    }
}

/// Whether a look-up of `id` would read only plain files of this store, and could find anything.
/// A command could otherwise point it at a repository that the command itself cannot read.
fn is_worth_opening(objects: &Path, id: ObjectId) -> bool {
    let kind = |path: &Path| {
        path.symlink_metadata()
            .ok()
            .map(|metadata| metadata.file_type())
    };
    let spelled = id.to_string();
    let (fan, pack) = (objects.join(&spelled[..2]), objects.join("pack"));
    let loose = kind(&fan.join(&spelled[2..]));
    let Ok(packs) = fs::read_dir(&pack)
        .into_iter()
        .flatten()
        .collect::<Result<Vec<_>, _>>()
    else {
        return false;
    };
    let is_plain = |entry: &DirEntry| {
        entry
            .file_type()
            .is_ok_and(|kind| kind.is_file() || kind.is_dir())
    };
    // Opening the store takes several times as long as this, and hardly any secret is in it.
    let lists_it = |entry: &DirEntry| {
        entry.file_name().as_encoded_bytes().ends_with(b".idx")
            && index::File::at(entry.path(), id.kind())
                .is_ok_and(|index| index.lookup(id).is_some())
    };
    (loose.is_some() || !packs.is_empty())
        && loose.is_none_or(|kind| kind.is_file())
        && packs.iter().all(is_plain)
        && [objects, &fan, &pack]
            .into_iter()
            .all(|folder| kind(folder).is_none_or(|kind| kind.is_dir()))
        && kind(&objects.join("info/alternates")).is_none()
        && (loose.is_some() || packs.iter().any(lists_it))
}
