//! Opening the tools that the user has installed, and nothing else of home.

use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Op, Places, Region, Secrets, toolchains};
use crate::host::paths::{Resolved, within};
use crate::host::{Host, Locator};
use crate::policy::git::UserConfig;

/// Makes the listed toolchains, the folders on `PATH` and pi-perm itself readable.
pub fn add(locator: &mut Locator<'_>, places: &mut Places, user: &UserConfig) {
    let host = locator.host;
    let tools = host.system.lists().tools.values();
    let listed = tools.flat_map(|tool| &tool.read);
    for found in listed.filter_map(|place| locator.locate(place)) {
        open(host, places, found);
    }
    for file in &user.files {
        open(host, places, locator.resolve(file));
    }
    for folder in env::split_paths(host.var("PATH").unwrap_or_default()) {
        if folder.is_absolute() {
            add_path_folder(locator, places, &folder);
        }
    }
    if let Some(binary) = &host.binary {
        places.add(binary.clone(), Region::Readable);
    }
}

fn add_path_folder(locator: &mut Locator<'_>, places: &mut Places, folder: &Path) {
    let (host, found) = (locator.host, locator.resolve(folder));
    // Walking /usr/bin would cost more than everything else together, and its links stay in /usr.
    if !within(&found.real, &host.home) && places.region(&found.real) == Region::Readable {
        return;
    }
    let Some(folder) = open(host, places, found) else {
        return;
    };
    add_prefix(locator, places, &folder);
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
    for entry in entries {
        if Secrets::is_secret_name(&entry.file_name()) {
            places.add(entry.path(), Region::Closed);
        }
        if !entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        let target = locator.resolve_from(&folder, Path::new(&entry.file_name()));
        if places.region(&target.real) == Region::Closed
            && target
                .real
                .metadata()
                .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
            && let Some(program) = open(host, places, target)
            && let Some(its_folder) = program.parent()
        {
            add_prefix(locator, places, its_folder);
        }
    }
}

/// Opens the libraries beside a `bin` folder that has a prefix to itself.
fn add_prefix(locator: &mut Locator<'_>, places: &mut Places, folder: &Path) {
    let host = locator.host;
    let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) else {
        return;
    };
    let mut shared = toolchains().shared_prefixes.iter();
    if places.region(prefix) != Region::Closed
        || shared.any(|place| host.expand(place).is_some_and(|place| place == prefix))
    {
        return;
    }
    for name in &toolchains().beside_bin {
        open(host, places, locator.resolve_from(prefix, Path::new(name)));
    }
}

/// Makes a path readable and gives it back, unless it is as wide as home, or a command could have
/// chosen where it leads.
fn open(host: &Host, places: &mut Places, found: Resolved) -> Option<PathBuf> {
    let writable = |path: &PathBuf| places.region(path).allows(Op::Write);
    let refused = !found.exists
        || within(&host.home, &found.real)
        || places.workspace.may_have_redirected(host, &found)
        || places.is_state(&found.real)
        || matches!(
            places.region(&found.real),
            Region::Workspace | Region::Temp | Region::Cache
        )
        || places
            .anchors()
            .any(|anchor| anchor == found.real && writable(&found.real));
    if refused {
        return None;
    }
    places.add(found.real.clone(), Region::Readable);
    Some(found.real)
}
