//! The process that a command becomes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::host::Host;

/// A file to execute, and its arguments from `$0` on.
#[derive(Debug, Clone)]
pub struct Program {
    /// Where the program is.
    pub file: PathBuf,
    /// Its name, and then its arguments.
    pub argv: Vec<OsString>,
}

impl Program {
    /// `bash -c SCRIPT ARGUMENTS...`, or the same with another `shell`.
    pub fn script(
        host: &Host,
        shell: Option<&Path>,
        script: OsString,
        arguments: Vec<OsString>,
    ) -> io::Result<Self> {
        let (file, start): (_, &[&OsStr]) = match shell {
            Some(shell) => (find(host, shell)?, &[shell.as_os_str(), "-c".as_ref()]),
            // Bash reads ~/.bashrc, which is closed, whenever its stdin is a socket.
            None => (
                find(host, "/bin/bash".as_ref()).or_else(|_| find(host, "bash".as_ref()))?,
                &["bash", "--norc", "-c", "--"].map(OsStr::new),
            ),
        };
        let argv = start
            .iter()
            .map(OsString::from)
            .chain([script])
            .chain(arguments);
        Ok(Self {
            file,
            argv: argv.collect(),
        })
    }

    /// A program named as a shell would find it, with these very arguments.
    pub fn argv(host: &Host, argv: Vec<OsString>) -> io::Result<Self> {
        let name = argv.first().ok_or(io::ErrorKind::NotFound)?;
        let file = find(host, name.as_ref())?;
        Ok(Self { file, argv })
    }
}

fn find(host: &Host, name: &Path) -> io::Result<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        access(name, AccessFlags::X_OK)?;
        return Ok(name.to_owned());
    }
    let path = host.var("PATH").unwrap_or("/usr/bin:/bin".as_ref());
    let mut candidates = env::split_paths(path).map(|folder| host.cwd.join(folder).join(name));
    let found = candidates.find(|file| access(file, AccessFlags::X_OK).is_ok() && file.is_file());
    found.ok_or_else(|| io::ErrorKind::NotFound.into())
}
