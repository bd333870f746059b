//! The guard's life: confining itself, starting the command, and staying while any job remains.

use std::collections::{HashMap, HashSet};
use std::ffi::CString;
use std::fs::File;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sched::{CloneFlags, clone};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::fstat;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout};

use super::listener::Listener;
use super::resolve::Resolver;
use super::umasks::Umasks;
use super::undo::Undo;
use super::{Guard, git, moves, sockets};
use crate::sandbox::linux::Sandbox;
use crate::sandbox::linux::proxy::ProxyProcess;
use crate::sandbox::linux::rules::{Rules, own_streams};
use crate::sandbox::linux::start::{self, Start};
use crate::sandbox::linux::supervisor::Ending;
use crate::sandbox::linux::sys;
use crate::sandbox::{Afterwards, Error, Log, PASSED_ON, Program, cannot};
use crate::store;

/// The stack of the child between `clone` and `execve`.
const STACK_BYTES: usize = 256 << 10;

const TEND_EVERY_MS: u8 = 20;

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

struct Life {
    guard: Guard,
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
        // The guard ends when the last job does, and is not stopped while it holds the lock.
        SigSet::all()
            .thread_block()
            .map_err(cannot("block signals"))?;
        let children = watch([Signal::SIGCHLD]).map_err(cannot("watch the command"))?;
        let id = sandbox.plan.access.places.workspace.id();
        let lock = store::changes_lock(&sandbox.plan.access.host, &id)?;
        let name = format!("pi-perm:{}", &id[..7]);
        let log = Log::default();
        let streams =
            own_streams().filter_map(|(fd, op)| fstat(fd).ok().map(|s| (s.st_dev, s.st_ino, op)));
        let streams = streams.collect();
        let null = File::options().read(true).write(true).open("/dev/null");
        let null = null.map_err(cannot("open /dev/null"))?;
        let resolver = Resolver::new().map_err(cannot("open /proc, which the guard needs"))?;

        let mut sockets = sockets::Sockets::default();
        sockets.servers.extend(
            proxy
                .as_ref()
                .map(|proxy| SocketAddr::from((Ipv4Addr::LOCALHOST, proxy.port))),
        );
        let undo = Undo::new(&sandbox)?;
        let mut rules = Rules::for_guard(sandbox.kernel, undo.folder())?;
        let of_command = Rules::for_command(&sandbox, Some(&mut rules))?;
        let start = Start::prepare(&sandbox, of_command, program)?;

        start::shed_privileges(&sandbox.plan)?;
        let mover = moves::Mover::new(sandbox.kernel).map_err(cannot("start the guard"))?;
        prctl::set_child_subreaper(true)
            .and_then(|()| prctl::set_dumpable(false))
            .and_then(|()| prctl::set_name(&CString::new(name.as_str()).unwrap_or_default()))
            .map_err(cannot("start the guard"))?;
        rules.enforce()?;

        let (shell, listener) = spawn(start, mask)?;
        start::forget_secrets(&sandbox.plan, program);
        sandbox.plan.access.secrets.stop_consulting_git();

        let _ = (dup2_stdin(&null), dup2_stdout(&null), dup2_stderr(&null));
        start::raise_limits();
        let guard = Guard {
            listener: Arc::new(listener),
            resolver,
            log,
            caller: shell,
            created_in_a_row: 0,
            lock,
            umasks: Umasks::new(),
            sees_marks: false,
            waits: Vec::new(),
            streams,
            terminals: HashMap::new(),
            drafts: HashMap::new(),
            undo,
            git: git::Progress::default(),
            mover,
            sockets,
            ipc: HashSet::new(),
            name,
            sandbox,
        };
        Ok(Self {
            guard,
            shell,
            children,
            proxy,
        })
    }

    fn live(mut self, channel: UnixStream, afterwards: Option<Afterwards<'_>>) -> ! {
        let mut recorded = 0;
        let mut channel = Some(channel);
        let mut listening = true;
        let mut tended = Instant::now();
        loop {
            let listener = listening.then(|| self.guard.listener.as_fd());
            let sources = [
                listener,
                Some(self.children.as_fd()),
                channel.as_ref().map(AsFd::as_fd),
                self.proxy.as_ref().map(AsFd::as_fd),
            ];
            let mut fds = sources
                .map(|fd| PollFd::new(fd.unwrap_or(self.children.as_fd()), PollFlags::POLLIN));
            let tending = self.guard.needs_tending();
            if poll(&mut fds, tending.then_some(TEND_EVERY_MS)).is_err() {
                continue;
            }
            let [calls, children, supervisor, proxy] =
                fds.map(|fd| fd.revents().unwrap_or(PollFlags::empty()));

            if tending && tended.elapsed() >= Duration::from_millis(TEND_EVERY_MS.into()) {
                self.guard.tend();
                tended = Instant::now();
            }
            if listening && calls.contains(PollFlags::POLLIN) {
                self.guard.serve();
            } else if !calls.is_empty() {
                // No process is left under the filter.
                listening = false;
            }
            if !supervisor.is_empty() && channel.as_mut().is_some_and(|c| !self.pass_on_signal(c)) {
                // The supervisor was killed, and it stood for the shell.
                let _ = sys::kill(self.shell, libc::SIGKILL);
                channel = None;
            }
            if !proxy.is_empty() {
                self.hear_proxy();
            }
            let is_over = !children.is_empty() && !self.reap(&mut channel);
            if let (None, Some(afterwards)) = (&channel, afterwards) {
                let refusals = self.guard.log.refusals_after(recorded);
                recorded += refusals.len();
                (afterwards.record)(&refusals);
            }
            if is_over {
                // The supervisor waits for this process, which has nothing to tidy.
                sys::exit(0);
            }
        }
    }

    /// Passes on the signal that the supervisor got, if it is still there. One that was sent to
    /// the whole process group has reached the guard too, and so the shell already.
    fn pass_on_signal(&self, channel: &mut UnixStream) -> bool {
        let mut number = [0];
        if channel.read_exact(&mut number).is_err() {
            return false;
        }
        let signal = PASSED_ON
            .into_iter()
            .find(|signal| *signal as u8 == number[0]);
        let pending = watch(signal).and_then(|pending| pending.read_signal());
        if let (Some(signal), Ok(None) | Err(_)) = (signal, pending) {
            let _ = sys::kill(self.shell, signal as i32);
        }
        true
    }

    fn hear_proxy(&mut self) {
        let Guard { log, sockets, .. } = &mut self.guard;
        if let Some(dead) = self.proxy.take_if(|proxy| !proxy.drain_into(log)) {
            // Another program could take the port.
            sockets
                .servers
                .remove(&(Ipv4Addr::LOCALHOST, dead.port).into());
            log.notice("the proxy was killed, so the command could reach no more hosts".into());
        }
    }

    /// Collects the children that have ended, and says whether any remain.
    fn reap(&mut self, channel: &mut Option<UnixStream>) -> bool {
        let _ = self.children.read_signal();
        let mut status = None;
        let lingers = loop {
            match sys::reap() {
                Ok(Some((pid, ended))) if pid == self.shell => status = Some(ended),
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        if status.is_some() || !lingers {
            self.hear_proxy();
            self.guard.settle();
        }
        if let Some(status) = status
            && let Some(mut channel) = channel.take()
        {
            let report = self.guard.log.take(status);
            send(&mut channel, &Ending::Ended { report, lingers });
        }
        lingers
    }
}

impl Guard {
    /// Finishes whatever was waiting for the command's next step.
    fn settle(&mut self) {
        self.settle_pointers();
        self.settle_checkouts(None);
        self.report_drafts();
        self.finish_snapshot();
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
            .map(|start| start.become_command(|fd| listener = Some(fd)));
        127
    });
    let mut stack = vec![0; STACK_BYTES];
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    // SAFETY: this thread sleeps until the child has executed or ended, so the child is alone in
    // using what the closure borrows. It calls nothing deep enough to fill its stack.
    let shell = unsafe { clone(child, &mut stack, flags, Some(libc::SIGCHLD)) };
    let shell = shell.map_err(cannot("start the command"))?;
    match (failure, listener) {
        (None, Some(listener)) => Ok((shell, Listener::new(listener))),
        (failure, _) => {
            let _ = nix::sys::wait::waitpid(shell, None);
            Err(failure
                .unwrap_or_else(|| Error::Host("the command was killed as it started".into())))
        }
    }
}

fn watch(signals: impl IntoIterator<Item = Signal>) -> nix::Result<SignalFd> {
    SignalFd::with_flags(
        &SigSet::from_iter(signals),
        SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
    )
}

fn send(channel: &mut UnixStream, ending: &Ending) {
    let _ = channel.write_all(&serde_json::to_vec(ending).unwrap_or_default());
}
