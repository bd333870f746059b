//! System calls, grouped by what they do.

use std::ffi::c_long;

use libc::*;

/// The same on every architecture, and missing from `libc` on some.
pub const FCHMODAT2: c_long = 452;

/// The first call newer than this filter. It and the next few change attributes by path.
pub const FIRST_UNKNOWN: c_long = 463;

/// Lists calls, with those in the second list only where the architecture has them.
macro_rules! calls {
    ([$($all:expr),* $(,)?] $(, [$($old:expr),* $(,)?])?) => {
        &[$($all,)* $($(#[cfg(target_arch = "x86_64")] $old,)*)?]
    };
}

/// Calls that open a path, with the index of their flags.
pub const OPENS: &[(c_long, u8)] = calls!([(SYS_openat, 2)], [(SYS_open, 1)]);

/// Calls that Landlock checks by itself, other than [`OPENS`].
pub const CHANGES: &[c_long] = calls!(
    [
        SYS_mkdirat,
        SYS_mknodat,
        SYS_unlinkat,
        SYS_renameat2,
        SYS_linkat,
        SYS_symlinkat,
        SYS_truncate,
        RENAMEAT
    ],
    [
        SYS_creat,
        SYS_mkdir,
        SYS_mknod,
        SYS_unlink,
        SYS_rmdir,
        SYS_rename,
        SYS_link,
        SYS_symlink
    ]
);

#[cfg(target_arch = "x86_64")]
pub const RENAMEAT: c_long = SYS_renameat;
#[cfg(target_arch = "aarch64")]
pub const RENAMEAT: c_long = 38;

/// Calls that change a file in ways that no Landlock ABI covers.
pub const ATTRIBUTES: &[c_long] = calls!(
    [
        SYS_fchmod,
        SYS_fchmodat,
        FCHMODAT2,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
    ],
    [
        SYS_chmod,
        SYS_chown,
        SYS_lchown,
        SYS_utime,
        SYS_utimes,
        SYS_futimesat
    ]
);

/// Calls that signal the thread or process in their first argument.
pub const THREAD_SIGNALS: &[c_long] = &[
    SYS_tkill,
    SYS_tgkill,
    SYS_rt_sigqueueinfo,
    SYS_rt_tgsigqueueinfo,
];

pub const SYSTEM_V: &[c_long] = &[
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
];

/// Calls that programs do without on an older kernel. Their arguments are out of a filter's sight,
/// or they reach the user's keys and queues.
pub const ABSENT: &[c_long] = calls!(
    [
        SYS_io_uring_setup,
        SYS_io_uring_enter,
        SYS_io_uring_register,
        SYS_openat2,
        SYS_clone3,
        SYS_add_key,
        SYS_request_key,
        SYS_keyctl,
        SYS_mq_open,
        SYS_mq_unlink,
    ],
    [SYS_uselib]
);

/// Calls that change what a path means, or look into the kernel.
pub const FORBIDDEN: &[c_long] = &[
    SYS_setns,
    SYS_chroot,
    SYS_open_by_handle_at,
    SYS_fanotify_init,
    SYS_bpf,
    SYS_syslog,
];

/// `ioctl` requests that type into a terminal, or change a file through a descriptor that is open
/// only for reading. Each is its type and number, since the size bits vary.
pub const HARMFUL_REQUESTS: &[i32] = &[
    0x5412, // TIOCSTI
    0x541c, // TIOCLINUX
    0x6602, // FS_IOC_SETFLAGS
    0x6604, // EXT4_IOC_SETVERSION
    0x7602, // FS_IOC_SETVERSION
    0x5820, // FS_IOC_FSSETXATTR
    0x6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x6685, // FS_IOC_ENABLE_VERITY
    0x7211, // FAT_IOCTL_SET_ATTRIBUTES
    0x9401, // BTRFS_IOC_SNAP_CREATE
    0x940e, // BTRFS_IOC_SUBVOL_CREATE
    0x940f, // BTRFS_IOC_SNAP_DESTROY
    0x9417, // BTRFS_IOC_SNAP_CREATE_V2
    0x9418, // BTRFS_IOC_SUBVOL_CREATE_V2
    0x941a, // BTRFS_IOC_SUBVOL_SETFLAGS
    0x943f, // BTRFS_IOC_SNAP_DESTROY_V2
];

/// Ways to have the kernel signal a process when a descriptor is ready.
pub const FIOSETOWN: u32 = 0x8901;
pub const SIOCSPGRP: u32 = 0x8902;
pub const FIOASYNC: u32 = 0x5452;
pub const F_SETOWN_EX: u32 = 15;

/// The signals that arrive in ordinary work, beside the real-time ones. Most programs have a handler
/// for SIGINT or SIGTERM, so a process is traced for those only once it is sent one.
pub const EVERYDAY_SIGNALS: [i32; 9] = [
    SIGCHLD, SIGALRM, SIGVTALRM, SIGPROF, SIGWINCH, SIGUSR1, SIGUSR2, SIGIO, SIGURG,
];

/// The real-time signals that glibc keeps for itself, and resets in each `posix_spawn`.
pub const SIGNALS_OF_LIBC: [i32; 2] = [32, 33];
