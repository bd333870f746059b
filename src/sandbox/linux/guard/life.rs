//! The guard's life: confining itself, starting the command, and staying while any job remains.
//!
//! This is the work of its first thread, which makes no call for the command. So no stalled call
//! can keep it from passing on a signal or reporting the end.

use std::ffi::CString;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sched::{CloneFlags, clone};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::{Mode, fstat, umask};
use nix::unistd::{Pid, getpgid};
use parking_lot::Mutex;

use super::listener::Listener;
use super::resolve::Resolver;
use super::tracer::{Tracer, Tracing};
use super::undo::Undo;
use super::{Guard, Shared, moves, sockets};
use crate::sandbox::linux::proxy::ProxyProcess;
use crate::sandbox::linux::rules::{Rules, own_streams};
use crate::sandbox::linux::start::{self, Null, Start};
use crate::sandbox::linux::supervisor::{Ending, TO_GROUP};
use crate::sandbox::linux::{LockFile, Sandbox, sys};
use crate::sandbox::{Afterwards, Error, PASSED_ON, Program, cannot};

/// The stack of the child between `clone` and `execve`.
const STACK_BYTES: usize = 256 << 10;

const TICK_MS: u8 = 20;

/// How long the end of a command is held back for a call whose caller has died.
const MOST_TO_FINISH: Duration = Duration::from_millis(200);

const START: &str = "start the guard";

/// Runs in the process that the supervisor has forked. `mask` is the command's signal mask.
pub fn run(
    sandbox: Sandbox,
    program: &Program,
    proxy: Option<ProxyProcess>,
    afterwards: Option<Afterwards<'_>>,
    mut channel: UnixStream,
    mask: SigSet,
) {
    let jobserver = sandbox.plan.jobserver();
    let mut keep = [&jobserver[..], &[channel.as_raw_fd()]].concat();
    keep.extend(afterwards.map(|afterwards| afterwards.file.as_raw_fd()));
    keep.extend(proxy.as_ref().map(|proxy| proxy.as_fd().as_raw_fd()));
    // SAFETY: the owners of the others are in frames that this process never returns to.
    let closed =
        unsafe { sys::close_all_except(&keep) }.map_err(cannot("close inherited descriptors"));
    let started = closed.and_then(|()| Life::begin(sandbox, program, proxy, mask));
    // SAFETY: they were inherited for the command, which has its own copies by now.
    jobserver
        .into_iter()
        .for_each(|fd| unsafe { sys::close(fd) });
    match started {
        Ok(life) => life.live(channel, afterwards),
        Err(error) => send(&mut channel, &Ending::Failed(error.to_string())),
    }
}

/// How the other threads wake the first.
pub struct Bell {
    event: EventFd,
    /// Whether the first thread will wake within a tick anyway.
    is_ticking: AtomicBool,
}

impl Bell {
    pub fn ring(&self) {
        let _ = self.event.write(1);
    }

    /// For something that needs tending, once it has been added.
    pub fn ring_unless_ticking(&self) {
        if !self.is_ticking.load(Ordering::SeqCst) {
            self.ring();
        }
    }
}

struct Life {
    guard: Guard,
    tracing: Tracing,
    shell: Pid,
    children: SignalFd,
    proxy: Option<ProxyProcess>,
}

impl Life {
    fn begin(
        mut sandbox: Sandbox,
        program: &Program,
        proxy: Option<ProxyProcess>,
        mask: SigSet,
    ) -> Result<Self, Error> {
        // The guard ends when the last job does.
        SigSet::all().thread_block().map_err(cannot(START))?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let children = SignalFd::with_flags(&Signal::SIGCHLD.into(), flags);
        let children = children.map_err(cannot("watch the command"))?;
        let event = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        let bell = Box::leak(Box::new(Bell {
            event: event.map_err(cannot(START))?,
            is_ticking: AtomicBool::new(true),
        }));
        let access = &sandbox.plan.access;
        let lock_file = LockFile::open(access)?;
        if !access.read_only {
            lock_file.show_presence().map_err(cannot(START))?;
        }
        let name = format!("pi-perm:{}", &access.places.workspace.id()[..7]);
        let streams =
            own_streams().filter_map(|(fd, op)| fstat(fd).ok().map(|s| (s.st_dev, s.st_ino, op)));
        let streams = streams.collect();
        let null = Null::open()?;
        let resolver = Resolver::new().map_err(cannot("open /proc, which the guard needs"))?;
        let own_umask = umask(Mode::empty());
        umask(own_umask);

        let mut sockets = sockets::Sockets::default();
        let ports = proxy.as_ref().map(|proxy| proxy.port);
        (sockets.servers).extend(ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))));
        let undo = Undo::new(&sandbox)?;
        let mut rules = Rules::for_guard(sandbox.kernel, undo.folder(), lock_file.as_fd())?;
        let of_command = Rules::for_command(&sandbox, Some(&mut rules))?;
        let start = Start::prepare(&sandbox, of_command, program)?;

        start::shed_privileges(&sandbox.plan)?;
        let mover = moves::Mover::new(sandbox.kernel).map_err(cannot(START))?;
        prctl::set_child_subreaper(true)
            .and_then(|()| prctl::set_dumpable(false))
            .and_then(|()| prctl::set_name(&CString::new(name.as_str()).unwrap_or_default()))
            .map_err(cannot(START))?;
        rules.enforce()?;

        let (shell, listener) = spawn(start, mask)?;
        listener.wake_in_place(true, sandbox.kernel);
        start::forget_secrets(&sandbox.plan, program);
        sandbox.plan.access.secrets.stop_consulting_git();
        start::raise_limits();
        // A thread that panicked would leave its caller waiting for ever.
        panic::set_hook(Box::new(|_| process::abort()));
        let shared: &Shared = Box::leak(Box::new(Shared {
            retries: listener.can_be_interrupted.then(Default::default),
            listener,
            resolver,
            lock_file,
            own_umask,
            streams,
            undo,
            mover,
            sockets: Mutex::new(sockets),
            name,
            sandbox,
            bell,
            tracer: Tracer::new(bell),
            log: Default::default(),
            pool: Default::default(),
            waits: Default::default(),
            copies: Default::default(),
            sees_marks: Default::default(),
            has_ended: Default::default(),
            terminals: Default::default(),
            drafts: Default::default(),
            git: Default::default(),
            ipc: Default::default(),
        }));
        if let Err(error) = shared.call_in() {
            let _ = sys::kill(shell, libc::SIGKILL);
            return Err(cannot(START)(error));
        }
        null.replace_streams();
        start::leave_process_group();
        // These were sent to the whole group, perhaps before the command was in it.
        let early = SignalFd::with_flags(&SigSet::from_iter(PASSED_ON), flags);
        for signal in early.into_iter().flatten() {
            let _ = sys::kill(shell, signal.ssi_signo.cast_signed());
        }
        shared.get_snapshot_ready();
        Ok(Self {
            guard: Guard::new(shared),
            tracing: Tracing::new(shared),
            shell,
            children,
            proxy,
        })
    }

    fn live(mut self, channel: UnixStream, afterwards: Option<Afterwards<'_>>) -> ! {
        let shared = self.guard.shared;
        let mut recorded = 0;
        let mut channel = Some(channel);
        let mut has_children = true;
        let mut tended = Instant::now();
        loop {
            let sources = [
                Some(shared.bell.event.as_fd()),
                Some(self.children.as_fd()),
                channel.as_ref().map(AsFd::as_fd),
                self.proxy.as_ref().map(AsFd::as_fd),
            ];
            let mut fds = sources
                .map(|fd| PollFd::new(fd.unwrap_or(self.children.as_fd()), PollFlags::POLLIN));
            // Cleared first, so that a thread which adds something after the look rings.
            shared.bell.is_ticking.store(false, Ordering::SeqCst);
            let is_ticking = !has_children || shared.needs_tending();
            shared.bell.is_ticking.store(is_ticking, Ordering::SeqCst);
            if poll(&mut fds, is_ticking.then_some(TICK_MS)).is_err() {
                continue;
            }
            let [bell, children, supervisor, proxy] = fds.map(|fd| fd.any() == Some(true));

            if is_ticking && tended.elapsed() >= Duration::from_millis(TICK_MS.into()) {
                shared.tend();
                tended = Instant::now();
            }
            if bell {
                let _ = shared.bell.event.read();
                self.tracing.do_jobs();
            }
            if supervisor && channel.as_mut().is_some_and(|it| !self.pass_on_signal(it)) {
                // The supervisor was killed, and it stood for the shell.
                let _ = sys::kill(self.shell, libc::SIGKILL);
                channel = None;
            }
            if proxy {
                self.hear_proxy();
            }
            if children {
                has_children = self.reap(&mut channel);
            }
            shared.has_ended.store(channel.is_none(), Ordering::Relaxed);
            if let (None, Some(afterwards)) = (&channel, afterwards) {
                let refusals = shared.log.refusals_after(recorded);
                recorded += refusals.len();
                (afterwards.record)(&refusals);
            }
            if !has_children && shared.pool.is_idle() {
                // The supervisor waits for this process, which has nothing else to tidy.
                shared.finish_snapshots(false);
                sys::exit(0);
            }
        }
    }

    /// Passes on the signal that the supervisor got, if it is still there.
    fn pass_on_signal(&mut self, channel: &mut UnixStream) -> bool {
        let mut number = [0];
        let is_there = channel.read_exact(&mut number).is_ok();
        let (signal, is_for_group) = ((number[0] & !TO_GROUP).into(), number[0] & TO_GROUP != 0);
        // Without pi-perm the shell would lead that group, and so could not have left it as `timeout` does.
        if is_there && (!is_for_group || getpgid(Some(self.shell)) == Ok(self.shell)) {
            if self.guard.needs_tracing_for(self.shell, signal) {
                self.tracing.seize(self.shell);
            }
            let group = Pid::from_raw(-self.shell.as_raw());
            let _ = sys::kill(if is_for_group { group } else { self.shell }, signal);
        }
        is_there
    }

    fn hear_proxy(&mut self) {
        let Shared { log, sockets, .. } = self.guard.shared;
        if let Some(dead) = self.proxy.take_if(|proxy| !proxy.drain_into(log)) {
            // Another program could take the port.
            let address = (Ipv4Addr::LOCALHOST, dead.port).into();
            sockets.lock().servers.remove(&address);
            log.notice("the proxy was killed, so the command could reach no more hosts".into());
        }
    }

    /// Collects the children that have ended, resumes those that the tracer has stopped, and says
    /// whether any remain.
    fn reap(&mut self, channel: &mut Option<UnixStream>) -> bool {
        let _ = self.children.read_signal();
        let mut status = None;
        let has_children = loop {
            match sys::reap() {
                Ok(Some((pid, stop))) if libc::WIFSTOPPED(stop) => self.tracing.resume(pid, stop),
                Ok(Some((pid, ended))) => {
                    self.tracing.forget(pid);
                    status = status.or((pid == self.shell).then_some(ended));
                }
                Ok(None) => break true,
                Err(_) => break false,
            }
            // A storm of signals must not keep a request waiting.
            self.tracing.do_jobs();
        };
        let lingers = has_children || !self.finish_calls();
        if status.is_some() || !has_children {
            self.hear_proxy();
            self.guard.settle(lingers);
        }
        if let Some(status) = status
            && let Some(mut channel) = channel.take()
        {
            let report = self.guard.log.take(status);
            send(&mut channel, &Ending::Ended { report, lingers });
        }
        has_children
    }

    /// Gives the calls whose callers have died a moment to finish, and says whether they did.
    fn finish_calls(&mut self) -> bool {
        let (shared, start) = (self.guard.shared, Instant::now());
        while !shared.pool.is_idle() && start.elapsed() < MOST_TO_FINISH {
            shared.watch_waits();
            self.tracing.do_jobs();
            thread::sleep(Duration::from_micros(100));
        }
        shared.pool.is_idle()
    }
}

impl Shared {
    /// Whether [`tend`](Self::tend) has anything to look after.
    fn needs_tending(&self) -> bool {
        !self.pool.is_quiet()
            || !self.waits.is_empty()
            || self.has_job_snapshot()
            || self.sockets.lock().keeps_any()
            || self.retries.as_ref().is_some_and(|it| it.keeps_any())
    }

    /// Looks after what the kernel sends no word of.
    fn tend(&'static self) {
        self.tend_pool();
        self.tend_snapshots();
        self.watch_waits();
        self.sockets.lock().let_go();
        self.retries.iter().for_each(|it| it.forget_the_dead());
    }
}

impl Guard {
    /// Finishes whatever was waiting for the command's next step.
    fn settle(&mut self, has_jobs: bool) {
        self.settle_pointers();
        self.settle_checkouts(None);
        self.report_drafts();
        self.finish_snapshots(has_jobs);
    }
}

/// Starts the command. The child shares the guard's memory and descriptors until it executes,
/// which spares copying the first and leaves the listener among the second.
fn spawn(start: Start<'_>, mask: SigSet) -> Result<(Pid, Listener), Error> {
    let (mut start, mut listener, mut failure) = (Some(start), None, None);
    let child = Box::new(|| {
        let _ = mask.thread_set_mask();
        failure = start
            .take()
            .map(|start| start.become_command(|made| listener = Some(made)));
        127
    });
    let mut stack = vec![0; STACK_BYTES];
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    // SAFETY: this thread sleeps until the child has executed or ended, so the child is alone in
    // using what the closure borrows. It calls nothing deep enough to fill its stack.
    let shell = unsafe { clone(child, &mut stack, flags, Some(libc::SIGCHLD)) };
    let shell = shell.map_err(cannot("start the command"))?;
    match (failure, listener) {
        (None, Some(listener)) => Ok((shell, listener)),
        (failure, _) => {
            let _ = nix::sys::wait::waitpid(shell, None);
            Err(failure
                .unwrap_or_else(|| Error::Host("the command was killed as it started".into())))
        }
    }
}

fn send(channel: &mut UnixStream, ending: &Ending) {
    let _ = channel.write_all(&serde_json::to_vec(ending).unwrap_or_default());
}
