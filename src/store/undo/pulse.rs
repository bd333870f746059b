//! Knowing when a journal's writer was killed.
//!
//! A killed writer cannot record what its command left. So while it lives it keeps touching a file,
//! and whatever changed after the last touch is taken for someone else's work.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

const BEAT: Duration = Duration::from_millis(20);

/// How long after the last touch the writer may still have lived, on a busy machine.
const LATEST_BEAT: Duration = Duration::from_millis(80);

/// Touches a file until it is dropped.
#[derive(Debug)]
pub struct Pulse(Option<(Sender<()>, JoinHandle<()>)>);

impl Pulse {
    pub fn start(file: File) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            loop {
                let ended = stopped.recv_timeout(BEAT) != Err(RecvTimeoutError::Timeout);
                // A missed beat only makes undo ask for --force.
                let _ = file.set_modified(SystemTime::now());
                if ended {
                    break;
                }
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Whether `path` was last written while the pulse on `touched` was going, and has not changed in
/// any way since `last` was written, which may be the same file.
pub fn changed_during(touched: &Path, last: &Path, path: &Path) -> bool {
    let (Ok(pulse), Ok(last), Ok(found)) =
        (touched.metadata(), last.metadata(), path.symlink_metadata())
    else {
        return false;
    };
    let nanos = |seconds: i64, nanos: i64| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let end =
        |file: Metadata| nanos(file.mtime(), file.mtime_nsec()) + LATEST_BEAT.as_nanos() as i128;
    let (changed, written) = (
        nanos(found.ctime(), found.ctime_nsec()),
        nanos(found.mtime(), found.mtime_nsec()),
    );
    changed.min(written) <= end(pulse) && changed <= end(last)
}
