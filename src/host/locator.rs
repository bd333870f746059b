//! Resolving the few hundred places in `policies/` with as few system calls as will do.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::Host;
use super::paths::{Entry, Resolved, below, resolve_with};

/// Listing a home with more entries than this takes longer than asking for each name.
const MOST_NAMES: usize = 400;

/// The names in home, which spare asking it for a hundred that it mostly does not have.
#[derive(Debug, Clone)]
pub struct HomeNames(Option<Arc<[OsString]>>);

impl HomeNames {
    pub fn list(host: &Host) -> Self {
        let names = fs::read_dir(&host.home).ok().and_then(|entries| {
            let names = entries
                .take(MOST_NAMES)
                .map(|entry| Some(entry.ok()?.file_name()));
            names.collect::<Option<Arc<[_]>>>()
        });
        Self(names.filter(|names| names.len() < MOST_NAMES))
    }

    /// Whether `name` is surely not among them. A file system may fold case and accents.
    fn lack(&self, name: &Path) -> bool {
        let (name, spelling) = (name.as_os_str(), name.as_os_str().as_encoded_bytes());
        self.0.as_ref().is_some_and(|all| {
            !spelling.contains(&b'/')
                && name.is_ascii()
                && !all.iter().any(|n| n.eq_ignore_ascii_case(name))
        })
    }
}

/// [`Host::locate`] and [`Host::resolve`] for many places at one moment. It asks about no path twice.
pub struct Locator<'a> {
    pub host: &'a Host,
    in_home: &'a HomeNames,
    folders: HashMap<&'a str, Option<Resolved>>,
    entries: HashMap<OsString, Entry>,
}

impl<'a> Locator<'a> {
    pub fn new(host: &'a Host, in_home: &'a HomeNames) -> Self {
        Self {
            host,
            in_home,
            folders: HashMap::with_capacity(48),
            entries: HashMap::with_capacity(96),
        }
    }

    pub fn locate(&mut self, spelling: &'a str) -> Option<Resolved> {
        let Some((folder, name)) = spelling.rsplit_once('/') else {
            return Some(self.resolve(&self.host.expand(spelling)?));
        };
        let above = match self.folders.get(folder) {
            Some(above) => above,
            None => {
                let found = self.locate(folder);
                self.folders.entry(folder).or_insert(found)
            }
        };
        let above = above.as_ref()?;
        let mut look = |path: &Path| match above.exists {
            true => look(self.host, self.in_home, &mut self.entries, path),
            false => Entry::Absent,
        };
        let mut found = resolve_with(&above.real, Path::new(name), &mut look);
        if !above.links.is_empty() {
            found.links.splice(..0, above.links.iter().cloned());
        }
        Some(found)
    }

    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let (start, rest) = self.host.split_at_home(path);
        self.resolve_from(start, rest)
    }

    /// [`resolve`](Self::resolve) for a path relative to `start`, which is already real.
    pub fn resolve_from(&mut self, start: &Path, path: &Path) -> Resolved {
        resolve_with(start, path, &mut |path| {
            look(self.host, self.in_home, &mut self.entries, path)
        })
    }
}

fn look(
    host: &Host,
    in_home: &HomeNames,
    seen: &mut HashMap<OsString, Entry>,
    path: &Path,
) -> Entry {
    // Home is real, and if it could be listed, so is each folder on the way to it.
    if in_home.0.is_some() && below(&host.home, path).is_some() {
        return Entry::Plain;
    }
    if below(path, &host.home).is_some_and(|name| in_home.lack(name)) {
        return Entry::Absent;
    }
    seen.entry(path.into())
        .or_insert_with(|| Entry::at(path))
        .clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_the_host_finds() {
        let home = tempfile::tempdir().unwrap();
        let host = Host {
            system: crate::host::System::NATIVE,
            home: home.path().canonicalize().unwrap(),
            ..Host::current().unwrap()
        };
        fs::create_dir_all(host.home.join("dots/config/tool")).unwrap();
        std::os::unix::fs::symlink("dots/config", host.home.join(".config")).unwrap();

        let names = HomeNames::list(&host);
        let mut locator = Locator::new(&host, &names);
        for place in [
            "~",
            "~/.config/tool",
            "~/.config/none/file",
            "~/none",
            "/usr/bin",
            "$UNSET_NAME/x",
        ] {
            assert_eq!(locator.locate(place), host.locate(place), "{place}");
        }
    }
}
