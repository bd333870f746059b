//! Putting the extension into Pi's agent folder, and taking it out again.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::store::{self, failed, unless_absent};
use crate::text::printable_path;

macro_rules! embedded {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../../extension/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "bridge/binary.ts",
    "bridge/client.ts",
    "bridge/protocol.ts",
    "entries.ts",
    "footer/figures.ts",
    "footer/footer.ts",
    "footer/working.ts",
    "gate/alone.ts",
    "gate/gate.ts",
    "gate/judge.ts",
    "gate/notes.ts",
    "gate/reading.ts",
    "gate/request-permission.ts",
    "gate/review.ts",
    "gate/shell.ts",
    "gate/subagents.ts",
    "index.ts",
    "lifecycle.ts",
    "modes/briefing.ts",
    "modes/switching.ts",
    "plan/file.ts",
    "plan/progress.ts",
    "plan/review.ts",
    "plan/steps.ts",
    "plan/tools.ts",
    "profiles/choice.ts",
    "profiles/file.ts",
    "profiles/switching.ts",
    "reports.ts",
    "rewind.ts",
    "session.ts",
    "tools/confined.ts",
    "tools/files.ts",
    "tools/paths.ts",
    "tools/register.ts",
    "tools/search.ts",
    "ui/dialogs.ts",
    "ui/panel.ts",
    "ui/text.ts",
    "undo.ts",
];

/// Tells the extension which binary to run, and marks the folder as one that [`install`] wrote.
const RECORD: &str = "binary.path";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} was not written by `pi-perm install pi`: move it away first", printable_path(.0))]
    Foreign(PathBuf),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// Where the extension is installed.
pub fn folder(host: &Host) -> PathBuf {
    host.agent_dir().join("extensions/pi-perm")
}

/// Writes the extension, in place of any earlier one. Pi never sees part of it.
pub fn install(host: &Host, binary: &Path) -> Result<(), Error> {
    let folder = folder(host);
    let replacing = is_installed(&folder)?;
    let write = || {
        let staging = hidden_beside(&folder)?;
        let fresh = staging.path().join("new");
        for (name, source) in FILES {
            let file = fresh.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&fresh))?;
            fs::write(file, source)?;
        }
        fs::write(fresh.join(RECORD), binary.as_os_str().as_bytes())?;
        if replacing {
            fs::rename(&folder, staging.path().join("old"))?;
        }
        fs::rename(fresh, &folder)
    };
    Ok(write().map_err(failed("write", &folder))?)
}

/// Removes the extension, and says whether it was there.
pub fn uninstall(host: &Host) -> Result<bool, Error> {
    let folder = folder(host);
    if !is_installed(&folder)? {
        return Ok(false);
    }
    let remove = || fs::rename(&folder, hidden_beside(&folder)?.path().join("old"));
    remove().map_err(failed("remove", &folder))?;
    Ok(true)
}

fn is_installed(folder: &Path) -> Result<bool, Error> {
    match unless_absent(folder.symlink_metadata()).map_err(failed("look at", folder))? {
        None => Ok(false),
        Some(_) if folder.join(RECORD).is_file() => Ok(true),
        Some(_) => Err(Error::Foreign(folder.to_owned())),
    }
}

/// A folder that Pi does not load, on the same file system, removed when dropped.
fn hidden_beside(folder: &Path) -> io::Result<tempfile::TempDir> {
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent)?;
    tempfile::Builder::new()
        .prefix(".pi-perm")
        .tempdir_in(parent)
}
