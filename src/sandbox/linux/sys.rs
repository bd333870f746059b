//! Thin, safe wrappers for the system calls that `std`, `nix` and `rustix` lack, or offer only for
//! some of the values that a command may pass.

use std::ffi::{CStr, CString, OsStr, c_int, c_long, c_ulong, c_void};
use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sched::{CloneFlags, clone};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_writev};
use nix::unistd::Pid;
use rustix::process::PidfdFlags;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::sock_filter;

/// Takes charge of the descriptor that a system call has just returned.
fn owned(returned: c_long) -> Result<OwnedFd> {
    // SAFETY: every caller passes the result of a call that makes a new descriptor.
    Errno::result(returned).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

pub fn errno(error: rustix::io::Errno) -> Errno {
    Errno::from_raw(error.raw_os_error())
}

fn done(returned: impl Into<c_long>) -> Result<()> {
    Errno::result(returned.into()).map(drop)
}

pub fn landlock_abi() -> Result<i32> {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no attributes and returns a number.
    let abi = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            ptr::null::<u8>(),
            0usize,
            VERSION,
        )
    };
    Errno::result(abi).map(|abi| abi as i32)
}

pub fn unknown_prctl(option: u32) -> Result<()> {
    // SAFETY: the kernel rejects an option that it does not know, and no pointer is passed.
    done(unsafe { libc::prctl(option as c_int, 0usize, 0usize, 0usize, 0usize) })
}

/// Limits the calling thread to those of its capabilities that are in the mask `keep`. Under
/// `no_new_privs` no `execve` gives the others back, not even to uid 0.
pub fn limit_capabilities(keep: u32) -> Result<()> {
    let held = capabilities(None).map_err(errno)?;
    if (held.effective | held.permitted | held.inheritable).is_empty() {
        return Ok(());
    }
    let keep = CapabilitySet::from_bits_retain(keep.into());
    let sets = CapabilitySets {
        effective: held.effective & keep,
        permitted: held.permitted & keep,
        inheritable: CapabilitySet::empty(),
    };
    set_capabilities(None, sets).map_err(errno)
}

/// Marks every descriptor above 2, but those in `keep`, to be closed by `execve`.
pub fn close_on_exec_except(keep: &[RawFd]) -> Result<()> {
    // SAFETY: this only sets a flag, so no descriptor's owner is surprised.
    done(unsafe {
        libc::syscall(
            libc::SYS_close_range,
            3u32,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        )
    })?;
    // SAFETY: as above.
    keep.iter()
        .try_for_each(|fd| done(unsafe { libc::fcntl(*fd, libc::F_SETFD, 0) }))
}

/// Closes every descriptor above 2 but `keep`.
///
/// # Safety
/// Nothing may use or close any of the others afterwards.
pub unsafe fn close_all_except(keep: &[RawFd]) -> Result<()> {
    let mut keep = Vec::from_iter(keep.iter().map(|fd| *fd as u32));
    keep.sort_unstable();
    let mut first = 3;
    for next in keep.into_iter().chain([u32::MAX]) {
        if first < next {
            // SAFETY: the caller has given these descriptors up.
            done(unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, 0u32) })?;
        }
        first = first.max(next.saturating_add(1));
    }
    Ok(())
}

/// Closes a descriptor that was inherited, and so has no owner in this program.
///
/// # Safety
/// Nothing may use or close it afterwards.
pub unsafe fn close(fd: RawFd) {
    // SAFETY: the caller has given it up.
    unsafe { libc::close(fd) };
}

pub fn restore_default(signal: Signal) {
    // SAFETY: the default action runs no code of ours.
    let _ = unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) };
}

/// Makes a signal do nothing but interrupt the system call of the thread that gets it.
pub fn let_interrupt(signal: Signal) -> Result<SigAction> {
    extern "C" fn nothing(_: c_int) {}
    let action = SigAction::new(
        SigHandler::Handler(nothing),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler does nothing.
    unsafe { sigaction(signal, &action) }
}

/// Has a write past `ulimit -f` fail, where it would kill this process. The limit is meant for the
/// command, which gets the signal's action as it was, since `execve` drops a handler.
pub fn survive_file_size_limit() {
    if let Ok(before) = let_interrupt(Signal::SIGXFSZ)
        && matches!(before.handler(), SigHandler::SigIgn)
    {
        // SAFETY: ignoring a signal runs no code of ours.
        let _ = unsafe { sigaction(Signal::SIGXFSZ, &before) };
    }
}

pub fn signal_thread(process: Pid, thread: Pid, signal: Signal) {
    // SAFETY: the call takes only integers.
    unsafe {
        libc::syscall(
            libc::SYS_tgkill,
            process.as_raw(),
            thread.as_raw(),
            signal as c_int,
        )
    };
}

/// Marks this process and all that it starts as read-only, for the guard of an outer sandbox. The
/// mark is a hard limit of zero on `RLIMIT_LOCKS`, which the kernel ignores and nobody can raise.
pub fn set_read_only_mark() -> Result<()> {
    setrlimit(Resource::RLIMIT_LOCKS, 0, 0)
}

pub fn has_read_only_mark(thread: Pid) -> bool {
    limit_of(thread, Resource::RLIMIT_LOCKS).is_ok_and(|limit| limit.rlim_max == 0)
}

pub fn limit_of(thread: Pid, resource: Resource) -> Result<libc::rlimit> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the call sets no limit, and writes one `rlimit`.
    done(unsafe { libc::prlimit(thread.as_raw(), resource as _, ptr::null(), &mut limit) })?;
    Ok(limit)
}

/// Installs a seccomp filter on the calling thread, and gives its listener if `flags` ask for one.
pub fn install_filter(filter: &[sock_filter], flags: c_ulong) -> Result<Option<OwnedFd>> {
    let program = libc::sock_fprog {
        len: filter.len().try_into().map_err(|_| Errno::E2BIG)?,
        filter: filter.as_ptr().cast_mut().cast(),
    };
    // The filter is a sandbox, not a request for the speculation barriers that slow everything.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `len` instructions, which the kernel copies.
    let returned = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    };
    match flags & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER {
        0 => done(returned).map(|()| None),
        _ => owned(returned).map(Some),
    }
}

/// Does `work` on a thread that has a umask, a current folder and Landlock rules of its own.
/// `unshare` would be simpler, but Docker refuses it.
pub fn apart<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    const STACK_BYTES: usize = 96 << 10;
    let (mut work, mut result) = (Some(work), None);
    let thread = Box::new(|| {
        result = work.take().map(|work| work());
        0
    });
    let flags = CloneFlags::CLONE_VM
        | CloneFlags::CLONE_SIGHAND
        | CloneFlags::CLONE_THREAD
        | CloneFlags::CLONE_FILES
        | CloneFlags::CLONE_VFORK;
    // SAFETY: this thread sleeps until the other has ended, so that one is alone in using what the
    // closure borrows and this thread's local storage. Callers pass work of a few shallow calls.
    unsafe { clone(thread, &mut vec![0; STACK_BYTES], flags, None) }?;
    result.unwrap_or(Err(Errno::EIO))
}

/// Whether any process may have a file open or mapped, or with `for_writing` have it so for writing.
/// The kernel grants a lease only if none has.
pub fn may_be_open(file: &Path, for_writing: bool) -> bool {
    const F_SETSIG: c_int = 10;
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let Ok(file) = nix::fcntl::open(file, flags, Mode::empty()) else {
        return true;
    };
    let (fd, kind) = (
        file.as_raw_fd(),
        if for_writing {
            libc::F_RDLCK
        } else {
            libc::F_WRLCK
        },
    );
    // SAFETY: both commands take an integer. The first makes the signal for a broken lease a harmless one.
    unsafe {
        libc::fcntl(fd, F_SETSIG, libc::SIGURG) != 0 || libc::fcntl(fd, libc::F_SETLEASE, kind) != 0
    }
}

/// The path through which this process reaches one of its own descriptors.
pub fn own_path(fd: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

pub fn pidfd_open(process: Pid) -> Result<OwnedFd> {
    let process = rustix::process::Pid::from_raw(process.as_raw().max(0)).ok_or(Errno::EINVAL)?;
    rustix::process::pidfd_open(process, PidfdFlags::empty()).map_err(errno)
}

/// A copy of another process's descriptor.
pub fn pidfd_getfd(pidfd: RawFd, fd: RawFd) -> Result<OwnedFd> {
    // SAFETY: the call takes only integers.
    owned(unsafe { libc::syscall(libc::SYS_pidfd_getfd, pidfd, fd, 0u32) })
}

pub fn pidfd_send_signal(pidfd: impl AsFd, signal: c_int) -> Result<()> {
    let (pidfd, info) = (pidfd.as_fd().as_raw_fd(), ptr::null::<c_void>());
    // SAFETY: a null `siginfo` is allowed.
    done(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd, signal, info, 0u32) })
}

/// `kill` with any signal number, real-time ones too.
pub fn kill(process: Pid, signal: c_int) -> Result<()> {
    // SAFETY: the call takes only integers.
    done(unsafe { libc::kill(process.as_raw(), signal) })
}

/// The next child that has ended, or traced thread that has stopped, with its status as `wait` gives it.
pub fn reap() -> Result<Option<(Pid, c_int)>> {
    let mut status = 0;
    // SAFETY: the call writes one integer.
    let pid =
        Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) })?;
    Ok((pid != 0).then(|| (Pid::from_raw(pid), status)))
}

pub fn socket(domain: c_int, kind: c_int, protocol: c_int) -> Result<OwnedFd> {
    // SAFETY: the call takes only integers.
    owned(unsafe { libc::socket(domain, kind | libc::SOCK_CLOEXEC, protocol) }.into())
}

/// `bind`, with the address as the caller spelled it.
pub fn bind(socket: impl AsFd, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies as many bytes as the slice has.
    done(unsafe {
        libc::bind(
            socket.as_fd().as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as _,
        )
    })
}

/// `connect`, with the address as the caller spelled it.
pub fn connect(socket: impl AsFd, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies as many bytes as the slice has.
    done(unsafe {
        libc::connect(
            socket.as_fd().as_raw_fd(),
            address.as_ptr().cast(),
            address.len() as _,
        )
    })
}

/// The number of the terminal whose master this is.
pub fn pty_number(master: impl AsFd) -> Result<u32> {
    let mut number = 0u32;
    // SAFETY: the request writes one unsigned integer.
    done(unsafe { libc::ioctl(master.as_fd().as_raw_fd(), libc::TIOCGPTN, &mut number) })?;
    Ok(number)
}

/// `shmget`, `semget` or `msgget`.
pub fn ipc_get(number: c_long, arguments: [u64; 3]) -> Result<i64> {
    if ![libc::SYS_shmget, libc::SYS_semget, libc::SYS_msgget].contains(&number) {
        return Err(Errno::ENOSYS);
    }
    // SAFETY: all three take only integers.
    Errno::result(unsafe { libc::syscall(number, arguments[0], arguments[1], arguments[2]) })
}

/// Ends this process by a signal, as the command ended, and leaves no core dump of it.
pub fn die_of(signal: c_int) {
    let _ = nix::sys::prctl::set_dumpable(false);
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let _ = kill(Pid::this(), signal);
    let _ = Signal::try_from(signal)
        .map(|signal| nix::sys::signal::SigSet::from(signal).thread_unblock());
}

/// Keeps a static glibc from loading name-service modules, which belong to whichever glibc the
/// host has by now. Call it before any thread starts.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub fn use_built_in_name_services() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both strings end in NUL, and glibc copies what it keeps.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

pub fn exit(status: c_int) -> ! {
    // SAFETY: ending the process breaks no invariant.
    unsafe { libc::_exit(status) }
}

/// Has the kernel zero bytes that many owners share. Nothing may rely on their value afterwards.
pub fn wipe(bytes: &[u8]) {
    let place = RemoteIoVec {
        base: bytes.as_ptr().expose_provenance(),
        len: bytes.len(),
    };
    let _ = process_vm_writev(
        Pid::this(),
        &[IoSlice::new(&vec![0; bytes.len()])],
        &[place],
    );
}

/// Zeroes a variable's value in the environment that this process started with.
pub fn wipe_variable(name: &OsStr) {
    let name = CString::new(name.as_bytes()).unwrap_or_default();
    // SAFETY: pi-perm never sets a variable, so the answer is null or a string that stays in place.
    let value = unsafe {
        libc::getenv(name.as_ptr())
            .as_ref()
            .map(|value| CStr::from_ptr(value))
    };
    wipe(value.unwrap_or_default().to_bytes());
}
