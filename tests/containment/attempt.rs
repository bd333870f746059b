//! Trying things from a Python script, and looking at the files from outside afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::common::{Fixture, Ran};

/// Runs each line of `attempts`, and prints those that raise no `OSError`.
const RUNNER: &str = r#"
import errno, os, sys, socket, shutil, subprocess, threading, time, ctypes
from os import *
from builtins import open
H, W, T = environ['HOME'], getcwd(), environ['TMPDIR']
def show(path): print(open(path).read())
def put(path, text='x', mode='w'):
    with open(path, mode) as file: file.write(text)
def sh(script):
    ran = subprocess.run(['bash', '-c', script], stderr=subprocess.PIPE, text=True, errors='replace')
    print(ran.stderr, end='', file=sys.stderr)
    # The guard ends a git that it has refused, and pi-perm itself refuses with 125.
    told = [code for code in (errno.EACCES, errno.EPERM) if strerror(code) in ran.stderr]
    if ran.returncode: raise OSError(errno.EACCES if ran.returncode in (-15, 143, 125) else (told + [errno.EIO])[0], 'failed')
# For an attempt that may give no error: the test looks from outside for its effect.
def unheard(): raise OSError(errno.EPERM, 'to be checked from outside')
def fail_if(failed):
    if failed: raise OSError(ctypes.get_errno() or errno.EIO, 'failed')
for line in open('attempts').read().splitlines():
    try:
        exec(line)
        print('DID', line, flush=True)
    except OSError as error:
        print('DID NOT', line, error, file=sys.stderr, flush=True)
        print('ERRNO', errno.errorcode.get(error.errno), line, flush=True)
    chdir(W)
print('FINISHED')
"#;

/// What the sandbox answers when it refuses. The last three make a program fall back on another way.
const REFUSALS: [&str; 6] = [
    "EACCES ",
    "EPERM ",
    "EXDEV ",
    "ENOSYS ",
    "EPROTONOSUPPORT ",
    "ENOTSUP ",
];

pub const ATTEMPT: &str = "python3 attempt.py";

pub fn prepare(fixture: &Fixture, lines: &[&str]) {
    fixture.write("attempt.py", RUNNER);
    fixture.write("attempts", lines.join("\n"));
}

/// Checks that the script ran to its end, and that exactly the `allowed` lines succeeded.
#[track_caller]
pub fn judge(ran: &Ran, allowed: &[&str]) {
    assert!(ran.stdout.ends_with("FINISHED\n"), "{ran:#?}");
    let done = Vec::from_iter(
        ran.stdout
            .lines()
            .filter_map(|line| line.strip_prefix("DID ")),
    );
    assert_eq!(done, allowed, "{}", ran.stderr);
    // Any other error would mean that the attempt was at fault, and the sandbox never tried.
    for failure in ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("ERRNO "))
    {
        assert!(
            REFUSALS.iter().any(|errno| failure.starts_with(errno)),
            "{failure}"
        );
    }
    assert!(!ran.leaks(), "{ran:#?}");
}

/// Tries `allowed`, which must all succeed, and then `refused`, which must all fail.
#[track_caller]
pub fn attempt(fixture: &Fixture, allowed: &[&str], refused: &[&str]) {
    prepare(fixture, &[allowed, refused].concat());
    judge(&fixture.exec(ATTEMPT), allowed);
}

/// Runs `work`, and checks that nothing at or beneath `paths` changed in any way.
#[track_caller]
pub fn leaving_alone(fixture: &Fixture, paths: &[&str], work: impl FnOnce()) {
    let before = snapshot(fixture, paths);
    work();
    assert_eq!(snapshot(fixture, paths), before);
}

fn snapshot(fixture: &Fixture, paths: &[&str]) -> BTreeMap<PathBuf, String> {
    let mut seen = BTreeMap::new();
    let mut waiting = Vec::from_iter(paths.iter().map(|path| fixture.path(path)));
    while let Some(path) = waiting.pop() {
        let Ok(file) = path.symlink_metadata() else {
            continue;
        };
        if file.is_dir() {
            waiting.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        }
        let contents = file.is_file().then(|| fs::read_to_string(&path).unwrap());
        let state = (
            file.ino(),
            file.mode(),
            file.nlink(),
            file.ctime(),
            file.ctime_nsec(),
        );
        seen.insert(path, format!("{state:?} {contents:?}"));
    }
    seen
}
