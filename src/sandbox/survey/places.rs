//! Finding the secrets that are known by their place.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::stat::stat;

use super::stamp::{Stamp, now};
use crate::host::Host;
use crate::policy::access::Place;
use crate::store;

/// A folder of no greater size than this is quicker to list than to remember.
const MOST_BYTES_LISTED: i64 = 4096;

/// A folder that changed less long ago than this may well change again before the next command.
const STILL_FOR: Duration = Duration::from_secs(1);

/// [`Place::existing`], but a crowded folder, as `/tmp` often is, is listed only if it has changed.
pub fn existing(host: &Host, places: &[&Place]) -> Vec<PathBuf> {
    let groups = places.chunk_by(|a, b| a.shares_listing(b));
    let found =
        groups.flat_map(|group| remembered(host, group).unwrap_or_else(|| Place::existing(group)));
    found.collect()
}

fn remembered(host: &Host, group: &[&Place]) -> Option<Vec<PathBuf>> {
    let folder = &group[0].path;
    let patterns = group.iter().map(|place| Some(place.pattern?.as_bytes()));
    let mut key: Vec<_> = patterns.collect::<Option<_>>()?;
    let (then, found) = (now().saturating_sub(STILL_FOR), stat(folder).ok()?);
    let stamp = Stamp::settled(&found, then).filter(|_| found.st_size > MOST_BYTES_LISTED)?;
    key.push(folder.as_os_str().as_bytes());
    let file = host.state_dir().join("index").join(store::digest(&key));

    let bytes = fs::read(&file).unwrap_or_default();
    if let Some((listed, paths)) = store::unpack::<(Stamp, Vec<&[u8]>)>(&bytes)
        && listed == stamp
    {
        return Some(Vec::from_iter(
            paths.into_iter().map(|path| OsStr::from_bytes(path).into()),
        ));
    }
    // A listing that failed must not be remembered as an empty one.
    let paths = Place::listed(group).ok()?;
    let spelled = Vec::from_iter(paths.iter().map(|path| path.as_os_str().as_bytes()));
    let _ = store::replace(&file, &store::pack(&(stamp, spelled)));
    Some(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_listing_lasts_only_until_the_folder_changes() {
        let home = tempfile::tempdir().unwrap();
        let host = Host {
            system: crate::host::System::NATIVE,
            home: home.path().into(),
            cwd: home.path().into(),
            binary: None,
            vars: Default::default(),
        };
        let place = Place {
            path: host.home.join("crowded"),
            pattern: Some("ticket*"),
        };
        fs::create_dir(&place.path).unwrap();
        let make = |name: String| fs::write(place.path.join(name), "").unwrap();
        (0..500).for_each(|n| make(format!("some-other-file-{n}")));
        for count in 1..=2 {
            make(format!("ticket{count}"));
            assert_eq!(existing(&host, &[&place]).len(), count);
            std::thread::sleep(STILL_FOR + Duration::from_millis(50));
            for _ in 0..2 {
                assert_eq!(remembered(&host, &[&place]).unwrap().len(), count);
            }
        }
    }
}
