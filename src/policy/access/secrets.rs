//! Which paths are secrets: by their place, and by their name.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::made::Made;
use super::{Place, Places, lists};
use crate::host::Locator;
use crate::host::paths::{name_listed, names, resolve, within};
use crate::policy::git;

/// A file larger than this is a secret by its name alone.
const MOST_BYTES_READ: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Secrets {
    /// Secrets by place, whether or not they exist.
    pub places: Vec<Place>,
    /// Inside a secret place, and no secret.
    pub public: Vec<Place>,
    /// Symlinks on the way to a secret, or to what a rule guards. They must stay as they are.
    pub links: Vec<PathBuf>,
    /// Files with a secret's name that are none for as long as the command runs.
    cleared: HashSet<PathBuf>,
    /// Files with a secret's name that the running command made.
    pub(super) made: Made,
    /// Whether a file counts as no secret if git holds its contents.
    consults_git: bool,
}

impl Secrets {
    pub fn new(locator: &mut Locator<'_>) -> Self {
        let lists = &lists().secrets;
        let here = locator.host.system.lists();
        let of_tools = here.tools.values().flat_map(|tool| &tool.secrets);
        let mut parse = |spelling: &&'static str| Place::parse(locator, spelling);
        let mut secrets = Self {
            places: Vec::with_capacity(96),
            public: lists
                .public
                .iter()
                .filter_map(&mut parse)
                .map(|(place, _)| place)
                .collect(),
            links: Vec::new(),
            cleared: HashSet::new(),
            made: Made::default(),
            consults_git: true,
        };
        for (place, found) in here.secrets.iter().chain(of_tools).filter_map(parse) {
            // A variable set to /dev/null, as a way to switch a file off, names no secret.
            if !within(&place.path, Path::new("/dev/null")) {
                secrets.places.push(place);
                secrets.links.extend(found.links);
            }
        }
        secrets
    }

    pub(super) fn contains(&self, places: &Places, real: &Path) -> bool {
        if self.places.iter().any(|place| place.contains(real)) {
            return !self.public.iter().any(|place| place.contains(real));
        }
        Self::has_secret_name(places, real)
            && !self.cleared.contains(real)
            && !self.made.contains(real)
            && holds_secret(places, real, self.consults_git)
    }

    /// Whether a file at `real` would be a secret, depending on what is in it.
    pub fn has_secret_name(places: &Places, real: &Path) -> bool {
        names(real).next_back().is_some_and(Self::is_secret_name)
            && places
                .named_part(real)
                .is_some_and(|part| !names(part).any(Self::is_exempt_folder))
    }

    pub fn is_secret_name(name: &OsStr) -> bool {
        let lists = &lists().secrets;
        (name_listed(&lists.names, name) || name_listed(&lists.key_names, name))
            && !name_listed(&lists.not_names, name)
    }

    /// Whether names mean nothing beneath a folder of this name.
    pub fn is_exempt_folder(name: &OsStr) -> bool {
        name_listed(&lists().dependency_folders, name)
            || name_listed(&lists().secrets.not_beneath, name)
    }

    /// Everything that [`is_secret_name`](Self::is_secret_name) and
    /// [`is_exempt_folder`](Self::is_exempt_folder) go by.
    pub fn name_lists() -> Vec<&'static str> {
        let (lists, folders) = (&lists().secrets, &lists().dependency_folders);
        let all = [
            &lists.names,
            &lists.key_names,
            &lists.not_names,
            &lists.not_beneath,
            folders,
        ];
        all.map(|list| list.as_slice()).join(&"/")
    }

    /// Settles that a file is no secret by its name, since it was none when the command started.
    pub fn clear(&mut self, real: PathBuf) {
        self.cleared.insert(real);
    }

    /// From now on, git vouches only for the files that are cleared already. A running command can
    /// write any pack, and a fault in the pack parser must not give it the guard's rights.
    pub fn stop_consulting_git(&mut self) {
        self.consults_git = false;
    }

    /// Makes a real path a secret by its place, as the target of a link with a secret's name is.
    pub fn add(&mut self, path: PathBuf) {
        self.places.push(Place {
            path,
            pattern: None,
        });
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let plain = self.places.iter().filter(|place| place.pattern.is_none());
        plain.map(|place| &place.path)
    }
}

/// Whether there is something to hide in a file with a secret's name. In doubt there is.
fn holds_secret(places: &Places, real: &Path, consults_git: bool) -> bool {
    let metadata = match fs::symlink_metadata(real) {
        Ok(link) if link.is_symlink() => {
            let target = resolve(real);
            return target.exists
                && !target.real.is_dir()
                && holds_secret(places, &target.real, consults_git);
        }
        Ok(metadata) => metadata,
        Err(error) => return error.kind() != ErrorKind::NotFound,
    };
    if !metadata.is_file() {
        return !metadata.is_dir();
    }
    let mut contents = Vec::new();
    let read = File::open(real).and_then(|f| f.take(MOST_BYTES_READ).read_to_end(&mut contents));
    if read.is_err() || metadata.len() > MOST_BYTES_READ {
        return true;
    }
    let name = real.file_name().unwrap_or_default();
    !(is_public_key(name, &contents)
        || consults_git && git::has_blob(&places.workspace.roots, real, &contents))
}

fn is_public_key(name: &OsStr, contents: &[u8]) -> bool {
    let lists = &lists().secrets;
    if !name_listed(&lists.key_names, name) || name_listed(&lists.names, name) {
        return false;
    }
    let text = String::from_utf8_lossy(contents);
    let public = text.contains("CERTIFICATE-----") || text.contains("PUBLIC KEY");
    !text.contains("PRIVATE KEY") && (public || name_listed(&lists.bundle_names, name))
}
