//! From a system call's number and registers to the guard's handler for it.

use std::sync::atomic::Ordering;

use libc::*;
use nix::Result;
use nix::errno::Errno;
use nix::unistd::Pid;

use super::attributes::{Change, Subject, Times};
use super::call::Call;
use super::{Answer, Guard};
use crate::sandbox::linux::filter::calls::{self, FCHMODAT2, RENAMEAT};
use crate::sandbox::linux::sys;

impl Guard {
    #[expect(non_upper_case_globals, reason = "libc's names for system calls")]
    pub(super) fn dispatch(&mut self, call: &Call) -> Result<Answer> {
        let argument = call.arguments;
        let named = |at, flags| Subject::Named(at, flags);
        let (follow, keep) = (
            named(call.path(0), 0),
            named(call.path(0), AT_SYMLINK_NOFOLLOW),
        );
        let open = Subject::Open(call.int(0));
        let owner = |index| Change::Owner(call.int(index), call.int(index + 1));
        let (set, remove) = (Change::SetXattr, Change::RemoveXattr);
        match call.number {
            SYS_openat => self.open(call, call.at(0), call.int(2), call.mode(3)),
            SYS_truncate => self.truncate(call, call.path(0), argument[1].cast_signed()),
            SYS_mkdirat => self.make_folder(call, call.at(0), call.mode(2)),
            SYS_mknodat => self.make_node(call, call.at(0), argument[2] as u32),
            SYS_symlinkat => self.make_symlink(call, argument[0], call.at(1)),
            SYS_unlinkat => self.remove(call, call.at(0), call.int(2)),
            SYS_linkat => self.link(call, call.at(0), call.at(2), call.int(4)),
            RENAMEAT => self.rename(call, call.at(0), call.at(2), 0),
            SYS_renameat2 => self.rename(call, call.at(0), call.at(2), argument[4] as u32),

            SYS_fchmod => self.change(call, open, Change::Mode(call.mode(1))),
            SYS_fchmodat => self.change(call, named(call.at(0), 0), Change::Mode(call.mode(2))),
            FCHMODAT2 => self.change(
                call,
                named(call.at(0), call.int(3)),
                Change::Mode(call.mode(2)),
            ),
            SYS_fchown => self.change(call, open, owner(1)),
            SYS_fchownat => self.change(call, named(call.at(0), call.int(4)), owner(2)),
            SYS_utimensat => {
                let subject = if argument[1] == 0 {
                    open
                } else {
                    named(call.at(0), call.int(3))
                };
                self.change(
                    call,
                    subject,
                    Change::Times(argument[2], Times::Nanoseconds),
                )
            }
            SYS_setxattr => self.change(call, follow, set),
            SYS_lsetxattr => self.change(call, keep, set),
            SYS_fsetxattr => self.change(call, open, set),
            SYS_removexattr => self.change(call, follow, remove),
            SYS_lremovexattr => self.change(call, keep, remove),
            SYS_fremovexattr => self.change(call, open, remove),
            SYS_inotify_add_watch => self.add_watch(call),

            SYS_rt_sigaction => Ok(self.install_handler(call)),
            SYS_ptrace => Ok(self.make_way_for_debugger(call)),
            SYS_landlock_restrict_self => {
                // A limit that the guard has too was inherited, and is no mark.
                (self.sees_marks).store(!sys::has_read_only_mark(Pid::this()), Ordering::Release);
                Ok(Answer::Continue)
            }

            SYS_socket => self.make_socket(call),
            SYS_socketpair => self.make_datagram_pair(call),
            SYS_bind => self.bind(call),
            SYS_listen => self.listen(call),
            SYS_connect => self.connect(call),

            SYS_kill => self.kill(call),
            SYS_prlimit64 => self.aim_at_own(call.int(0)),
            SYS_fcntl => self.aim_at_own(call.int(2)),
            number if calls::THREAD_SIGNALS.contains(&number) => self.aim_at_own(call.int(0)),
            number if calls::SYSTEM_V.contains(&number) => self.system_v(call),
            _ => self.dispatch_older(call),
        }
    }

    /// The calls that newer architectures have only in their `at` form.
    #[cfg(target_arch = "x86_64")]
    #[expect(non_upper_case_globals, reason = "libc's names for system calls")]
    fn dispatch_older(&mut self, call: &Call) -> Result<Answer> {
        let argument = call.arguments;
        let (first, second) = (call.path(0), call.path(1));
        let follow = Subject::Named(first, 0);
        let owner = Change::Owner(call.int(1), call.int(2));
        match call.number {
            SYS_open => self.open(call, first, call.int(1), call.mode(2)),
            SYS_creat => self.open(call, first, O_CREAT | O_WRONLY | O_TRUNC, call.mode(1)),
            SYS_mkdir => self.make_folder(call, first, call.mode(1)),
            SYS_mknod => self.make_node(call, first, argument[1] as u32),
            SYS_symlink => self.make_symlink(call, argument[0], second),
            SYS_unlink => self.remove(call, first, 0),
            SYS_rmdir => self.remove(call, first, AT_REMOVEDIR),
            SYS_link => self.link(call, first, second, 0),
            SYS_rename => self.rename(call, first, second, 0),
            SYS_chmod => self.change(call, follow, Change::Mode(call.mode(1))),
            SYS_chown => self.change(call, follow, owner),
            SYS_lchown => self.change(call, Subject::Named(first, AT_SYMLINK_NOFOLLOW), owner),
            SYS_utime => self.change(call, follow, Change::Times(argument[1], Times::Seconds)),
            SYS_utimes => self.change(
                call,
                follow,
                Change::Times(argument[1], Times::Microseconds),
            ),
            SYS_futimesat => {
                let subject = match argument[1] {
                    0 => Subject::Open(call.int(0)),
                    _ => Subject::Named(call.at(0), 0),
                };
                self.change(
                    call,
                    subject,
                    Change::Times(argument[2], Times::Microseconds),
                )
            }
            _ => Err(Errno::ENOSYS),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn dispatch_older(&mut self, _: &Call) -> Result<Answer> {
        Err(Errno::ENOSYS)
    }
}
