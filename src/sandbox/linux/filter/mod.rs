//! The seccomp filter: what it refuses outright, and what it hands to the guard.

pub mod calls;
mod program;
mod shorten;

use libc::*;
use nix::errno::Errno;
use seccompiler::{BackendError, BpfProgram};

pub use self::program::Table;
use self::program::{SeccompReturn, equal, masked, null};
use super::kernel::{NESTED, RESERVED_OPTION};
use super::layout::Reads;
use super::{Enforcer, Kernel, Sandbox, ptrace};
use crate::sandbox::Network;

const DENY: SeccompReturn = SeccompReturn::Fail(Errno::EACCES);
const FORBID: SeccompReturn = SeccompReturn::Fail(Errno::EPERM);
const ABSENT: SeccompReturn = SeccompReturn::Fail(Errno::ENOSYS);

/// The bits of a socket's type that are not flags.
pub const SOCKET_TYPE: i32 = 0xf;

pub fn allow_all() -> BpfProgram {
    vec![program::ret(SECCOMP_RET_ALLOW)]
}

/// All that a command's filter depends on.
#[derive(Clone, Copy)]
struct Needs {
    enforcer: Enforcer,
    kernel: Kernel,
    reads: Reads,
    read_only: bool,
    /// `None` when the command gets no sockets at all.
    network: Option<Sockets>,
}

#[derive(Clone, Copy)]
struct Sockets {
    any_host: bool,
    listen: bool,
}

pub fn build(sandbox: &Sandbox) -> Result<BpfProgram, BackendError> {
    table(sandbox).compile(calls::FIRST_UNKNOWN)
}

pub fn table(sandbox: &Sandbox) -> Table {
    let Sandbox {
        plan,
        kernel,
        layout,
        enforcer,
    } = sandbox;
    let sockets = |network: &Network| Sockets {
        any_host: network.hosts.is_open(),
        listen: network.listen,
    };
    let needs = Needs {
        enforcer: *enforcer,
        kernel: *kernel,
        reads: layout.reads,
        read_only: plan.access.read_only,
        network: plan.network.as_ref().map(sockets),
    };
    table_for(&needs)
}

/// A read-only command's filter, with internet sockets, and with no way to start a program, signal a
/// process or reach a Unix socket.
pub fn for_proxy(kernel: Kernel) -> Result<BpfProgram, BackendError> {
    let mut table = table_for(&Needs {
        enforcer: Enforcer::Seal,
        // As on the oldest kernel, where the filter alone keeps a command from Unix sockets.
        kernel: Kernel { abi: 1, ..kernel },
        reads: Reads::Kernel,
        read_only: true,
        network: Some(Sockets {
            any_host: true,
            listen: false,
        }),
    });
    table.otherwise(
        &[SYS_execve, SYS_execveat, SYS_kill, SYS_pidfd_send_signal],
        FORBID,
    );
    table.otherwise(calls::THREAD_SIGNALS, FORBID);
    table.compile(calls::FIRST_UNKNOWN)
}

fn table_for(needs: &Needs) -> Table {
    let mut table = Table::default();
    close_side_doors(&mut table);
    match needs.enforcer {
        Enforcer::Guard => hand_to_guard(&mut table, needs),
        _ => do_without_guard(&mut table, needs),
    }
    match needs.network {
        Some(network) => limit_sockets(&mut table, needs, network),
        None => {
            table.otherwise(
                &[
                    SYS_socket,
                    SYS_socketpair,
                    SYS_bind,
                    SYS_listen,
                    SYS_connect,
                ],
                DENY,
            );
            allow_connected_pairs(&mut table);
        }
    }
    table
}

/// What no command may do.
fn close_side_doors(table: &mut Table) {
    table.otherwise(calls::ABSENT, ABSENT);
    table.otherwise(calls::FORBIDDEN, FORBID);
    for call in [SYS_clone, SYS_unshare] {
        table.when(
            call,
            [vec![masked(0, CLONE_NEWUSER, CLONE_NEWUSER)]],
            FORBID,
        );
    }
    let requests = calls::HARMFUL_REQUESTS.iter();
    table.when(
        SYS_ioctl,
        requests.map(|request| vec![masked(1, 0xffff, *request)]),
        FORBID,
    );
    // With a listener of its own, a command could answer its own calls once the guard is gone.
    let listener = SECCOMP_FILTER_FLAG_NEW_LISTENER as i32;
    table.when(SYS_seccomp, [vec![masked(1, listener, listener)]], FORBID);
    // Lowering the limits of another process can end it.
    table.when(
        SYS_prlimit64,
        [vec![equal(0, 0)], vec![null(2)]],
        SeccompReturn::Allow,
    );
    table.otherwise(&[SYS_prlimit64], FORBID);
    table.when(
        SYS_prctl,
        [vec![equal(0, RESERVED_OPTION)]],
        SeccompReturn::Fail(NESTED),
    );
    for (call, flags) in calls::OPENS {
        table.when(
            *call,
            [vec![masked(*flags, O_PATH, O_PATH)]],
            SeccompReturn::Allow,
        );
        // This mode neither reads nor writes, so Landlock allows it anywhere, and `ioctl` works.
        table.when(*call, [vec![masked(*flags, O_ACCMODE, O_ACCMODE)]], DENY);
    }
}

fn hand_to_guard(table: &mut Table, needs: &Needs) {
    for (call, flags) in calls::OPENS {
        let directory = match needs.reads {
            Reads::Kernel => Some(0),
            Reads::Files => Some(O_DIRECTORY),
            Reads::All => None,
        };
        let reading = |directory| {
            vec![masked(
                *flags,
                O_ACCMODE | O_CREAT | O_TRUNC | directory,
                directory,
            )]
        };
        table.when(*call, directory.map(reading), SeccompReturn::Allow);
        table.otherwise(&[*call], SeccompReturn::Notify);
    }
    for group in [
        calls::CHANGES,
        calls::ATTRIBUTES,
        calls::SYSTEM_V,
        &[
            SYS_kill,
            SYS_prlimit64,
            SYS_inotify_add_watch,
            SYS_landlock_restrict_self,
        ],
    ] {
        table.otherwise(group, SeccompReturn::Notify);
    }
    if ptrace::CAN_RESTART {
        // With no new action the call only asks for the old one.
        table.when(SYS_rt_sigaction, [vec![null(1)]], SeccompReturn::Allow);
        let of_libc = calls::SIGNALS_OF_LIBC.map(|signal| vec![equal(0, signal)]);
        table.when(SYS_rt_sigaction, of_libc, SeccompReturn::Allow);
        let everyday = calls::EVERYDAY_SIGNALS.map(|signal| vec![equal(0, signal)]);
        let real_time = vec![masked(0, 32, 32)];
        table.when(
            SYS_rt_sigaction,
            everyday.into_iter().chain([real_time]),
            SeccompReturn::Notify,
        );
        let attaching = [
            PTRACE_TRACEME,
            PTRACE_ATTACH,
            PTRACE_SEIZE,
            PTRACE_INTERRUPT,
        ]
        .map(|it| vec![equal(0, it)]);
        table.when(SYS_ptrace, attaching, SeccompReturn::Notify);
    }
    // The guard would wait in `open` for the lease's holder, who waits for the guard.
    table.when(
        SYS_fcntl,
        [vec![equal(1, F_SETLEASE)]],
        SeccompReturn::Fail(Errno::EINVAL),
    );
    // The guard cannot read the arguments of a process that is not dumpable.
    table.when(
        SYS_prctl,
        [vec![equal(0, PR_SET_DUMPABLE), equal(1, 0)]],
        SeccompReturn::Skip,
    );
    if !needs.kernel.has_scopes() {
        table.otherwise(calls::THREAD_SIGNALS, SeccompReturn::Notify);
        table.otherwise(&[SYS_pidfd_send_signal], ABSENT);
        table.when(SYS_fcntl, [vec![equal(1, F_SETOWN)]], SeccompReturn::Notify);
        table.when(SYS_fcntl, [vec![equal(1, calls::F_SETOWN_EX)]], FORBID);
        // On a terminal these aim a signal of the command's choice at the whole foreground group.
        let asynchronous = vec![equal(1, F_SETFL), masked(2, O_ASYNC, O_ASYNC)];
        table.when(SYS_fcntl, [asynchronous], FORBID);
        let requests = [calls::FIOSETOWN, calls::SIOCSPGRP, calls::FIOASYNC];
        table.when(
            SYS_ioctl,
            requests.map(|request| vec![equal(1, request)]),
            FORBID,
        );
    }
}

fn do_without_guard(table: &mut Table, needs: &Needs) {
    if needs.read_only {
        table.otherwise(calls::ATTRIBUTES, FORBID);
    }
    if needs.enforcer == Enforcer::Outer {
        return;
    }
    table.otherwise(calls::SYSTEM_V, FORBID);
    if needs.enforcer == Enforcer::Seal {
        // Its events would give the names in closed folders. A command that waits has a guard.
        table.otherwise(&[SYS_inotify_add_watch], ABSENT);
    }
    if !needs.kernel.has_truncate() {
        table.otherwise(&[SYS_truncate], DENY);
        for (call, flags) in calls::OPENS {
            table.when(
                *call,
                [vec![masked(*flags, O_ACCMODE | O_TRUNC, O_TRUNC)]],
                DENY,
            );
        }
    }
}

/// A connected pair reaches nothing but itself. A datagram pair can send to any named socket.
fn allow_connected_pairs(table: &mut Table) {
    let pair = |kind| vec![equal(0, AF_UNIX), masked(1, SOCKET_TYPE, kind)];
    table.when(
        SYS_socketpair,
        [SOCK_STREAM, SOCK_SEQPACKET].map(pair),
        SeccompReturn::Allow,
    );
}

fn limit_sockets(table: &mut Table, needs: &Needs, network: Sockets) {
    let Needs {
        kernel, enforcer, ..
    } = needs;
    if *enforcer == Enforcer::Outer {
        return;
    }
    let guarded = *enforcer == Enforcer::Guard;
    let ask = if guarded { SeccompReturn::Notify } else { DENY };
    // Where the guard cannot borrow the command's sockets, it must be the one to make them.
    let make = if guarded && !kernel.lends_descriptors {
        SeccompReturn::Notify
    } else {
        SeccompReturn::Allow
    };
    let of_type = |family, kind| vec![equal(0, family), masked(1, SOCKET_TYPE, kind)];
    let internet = |kind, protocols: &'static [i32]| {
        let with = move |family| {
            protocols
                .iter()
                .map(move |p| [of_type(family, kind), vec![equal(2, *p)]].concat())
        };
        [AF_INET, AF_INET6].into_iter().flat_map(with)
    };

    table.when(SYS_socket, internet(SOCK_STREAM, &[0, IPPROTO_TCP]), make);
    let datagrams = [AF_INET, AF_INET6].map(|family| of_type(family, SOCK_DGRAM));
    table.when(
        SYS_socket,
        datagrams,
        if network.any_host { make } else { ask },
    );
    table.when(
        SYS_socket,
        [vec![equal(0, AF_NETLINK), equal(2, NETLINK_ROUTE)]],
        make,
    );
    if kernel.has_unix_rule() {
        table.when(SYS_socket, [vec![equal(0, AF_UNIX)]], make);
        table.when(
            SYS_socketpair,
            [vec![equal(0, AF_UNIX)]],
            SeccompReturn::Allow,
        );
    } else {
        let connected = [SOCK_STREAM, SOCK_SEQPACKET].map(|kind| of_type(AF_UNIX, kind));
        table.when(SYS_socket, connected, if guarded { make } else { DENY });
        allow_connected_pairs(table);
        table.when(SYS_socketpair, [of_type(AF_UNIX, SOCK_DGRAM)], ask);
    }
    // Programs that try MPTCP and the like fall back when they get this answer.
    table.otherwise(
        &[SYS_socket, SYS_socketpair],
        SeccompReturn::Fail(Errno::EPROTONOSUPPORT),
    );

    if guarded {
        table.otherwise(&[SYS_bind, SYS_listen, SYS_connect], SeccompReturn::Notify);
    } else if !network.listen {
        table.otherwise(&[SYS_listen], DENY);
    }
    if guarded {
        // A source route sends packets to another host than the one that was connected to.
        let routes = [
            (IPPROTO_IP, IP_OPTIONS),
            (IPPROTO_IPV6, IPV6_RTHDR),
            (IPPROTO_IPV6, IPV6_2292RTHDR),
            (IPPROTO_IPV6, IPV6_2292PKTOPTIONS),
        ];
        table.when(
            SYS_setsockopt,
            routes.map(|(level, name)| vec![equal(1, level), equal(2, name)]),
            FORBID,
        );
        // TCP Fast Open connects without `connect`.
        for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
            let unsupported = SeccompReturn::Fail(Errno::EOPNOTSUPP);
            table.when(
                call,
                [vec![masked(flags, MSG_FASTOPEN, MSG_FASTOPEN)]],
                unsupported,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_sandbox_gets_its_answers() {
        use SeccompReturn::{Allow, Notify};
        let needs = |enforcer, abi, reads, any_host: Option<bool>| Needs {
            enforcer,
            kernel: Kernel {
                abi,
                lends_descriptors: true,
            },
            reads,
            read_only: enforcer == Enforcer::Seal,
            network: any_host.map(|any_host| Sockets {
                any_host,
                listen: false,
            }),
        };
        let sealed = needs(Enforcer::Seal, 6, Reads::Kernel, None);
        let guarded = needs(Enforcer::Guard, 6, Reads::Kernel, Some(true));
        let hiding = needs(Enforcer::Guard, 6, Reads::Files, Some(false));
        let old = needs(Enforcer::Guard, 1, Reads::All, Some(true));
        for (call, arguments, expected) in [
            (SYS_openat, [0, 0, O_RDONLY], [Allow, Allow, Notify, Notify]),
            (
                SYS_openat,
                [0, 0, O_DIRECTORY],
                [Allow, Allow, Allow, Notify],
            ),
            (
                SYS_openat,
                [0, 0, O_WRONLY],
                [Allow, Notify, Notify, Notify],
            ),
            (SYS_openat, [0, 0, O_ACCMODE], [DENY; 4]),
            (SYS_fchmod, [0; 3], [FORBID, Notify, Notify, Notify]),
            (
                SYS_socket,
                [AF_INET, SOCK_STREAM, 0],
                [DENY, Allow, Allow, Allow],
            ),
            (
                SYS_socket,
                [AF_INET6, SOCK_DGRAM, 0],
                [DENY, Allow, Notify, Allow],
            ),
            (SYS_connect, [0; 3], [DENY, Notify, Notify, Notify]),
            (SYS_tgkill, [0; 3], [Allow, Allow, Allow, Notify]),
            (SYS_unshare, [CLONE_NEWUSER, 0, 0], [FORBID; 4]),
            (SYS_io_uring_setup, [0; 3], [ABSENT; 4]),
        ] {
            let answers = [sealed, guarded, hiding, old]
                .map(|it| table_for(&it).answer(call, &arguments.map(|it| it as u64)));
            assert_eq!(answers, expected, "call {call} with {arguments:?}");
        }
    }
}
