//! inotify, which Landlock does not cover, and whose events give the names in a watched folder.

use std::sync::atomic::{AtomicI32, Ordering};

use nix::Result;
use rustix::fs::inotify::{WatchFlags, add_watch};

use super::Guard;
use super::answer::Answer;
use super::call::Call;
use super::resolve::Last;
use crate::policy::access::Op;
use crate::sandbox::linux::sys::{self, own_path};

/// The next watch that stands for nothing. The kernel counts its own up from 1.
static NEXT_IDLE: AtomicI32 = AtomicI32::new(i32::MAX);

impl Guard {
    pub(super) fn add_watch(&self, call: &Call) -> Result<Answer> {
        let flags = WatchFlags::from_bits_retain(call.arguments[2] as u32);
        let last = match flags.contains(WatchFlags::DONT_FOLLOW) {
            true => Last::Keep,
            false => Last::Follow,
        };
        let target = self.target(call, call.path(1), last)?.existing()?;
        let pinned = target.pin()?;
        let target = self.resolver.object(pinned)?;
        // Dev servers watch each folder above a project, and crash or complain if they cannot.
        if target.is(libc::S_IFDIR) && self.check(&target, Op::Read).is_err() {
            return Ok(Answer::Value(
                NEXT_IDLE.fetch_sub(1, Ordering::Relaxed).into(),
            ));
        }
        if !self.kernel().lends_descriptors {
            return Ok(Answer::Continue);
        }
        let (instance, pinned) = (call.descriptor(0)?, target.pin()?);
        self.confirm(call)?;
        let watch = add_watch(instance, own_path(&pinned), flags - WatchFlags::DONT_FOLLOW);
        watch.map(|it| Answer::Value(it.into())).map_err(sys::errno)
    }
}
