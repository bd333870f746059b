//! Keeping a signal from failing a trapped call with EINTR.
//!
//! Until the guard has received a call, the caller's wait can be interrupted, and a handler without
//! `SA_RESTART` then turns a `mkdir` into EINTR. No program expects that. So the guard traces each
//! process that installs such a handler. When a signal is about to be delivered to a thread that
//! was waiting for the guard, it has the kernel start the call again after the handler.
//!
//! A thread can have one tracer, so the guard lets go when a debugger wants it. Every `ptrace` call
//! must come from one thread, the guard's first. The others send it requests.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use parking_lot::Mutex;

use super::answer::Answer;
use super::call::Call;
use super::ignored::Ignored;
use super::life::Bell;
use super::listener::Reply;
use super::status::Status;
use super::{Guard, Shared};
use crate::sandbox::linux::filter::{self, Table};
use crate::sandbox::linux::ptrace::{self, CallState, Stop};

/// How long a thread that a debugger asked for is left alone, so that the debugger gets there first.
const LEFT_FOR: Duration = Duration::from_secs(1);

/// What to do before the kernel carries on with a call.
pub enum Request {
    /// Trace all threads of the processes that these threads belong to.
    Seize(Vec<Pid>),
    Release(Pid),
}

enum Job {
    Before(Request),
    /// End the call with this result, and say whether the caller was still in it.
    Deliver(i64, SyncSender<bool>),
    /// Have the caller stop when its call returns, and say whether it will.
    Rouse(SyncSender<bool>),
}

/// The tracer, as the other threads see it.
pub struct Tracer {
    bell: &'static Bell,
    /// Each with the call that waits for it, and its caller.
    jobs: Mutex<Vec<(Job, u64, Pid)>>,
    traced: Mutex<HashMap<Pid, Blocking>>,
}

/// What is known of a thread's being in a call that really blocks, which a signal must interrupt.
#[derive(Default)]
struct Blocking {
    /// The guard has ended its wait because of a signal.
    was_interrupted: bool,
    /// The inode of the last socket that the kernel was left to connect.
    socket: Option<u64>,
}

impl Tracer {
    pub fn new(bell: &'static Bell) -> Self {
        Self {
            bell,
            jobs: Mutex::default(),
            traced: Mutex::default(),
        }
    }

    pub fn traces(&self, thread: Pid) -> bool {
        self.traced.lock().contains_key(&thread)
    }

    pub fn ask(&self, call: &Call, request: Request) {
        self.add(call, Job::Before(request));
    }

    /// Ends a traced thread's call with `value`. Says whether the thread was still in the call.
    pub fn deliver(&self, call: &Call, value: i64) -> bool {
        let (answer, answered) = mpsc::sync_channel(1);
        self.add(call, Job::Deliver(value, answer));
        answered.recv().unwrap_or(false)
    }

    /// Has a thread look at its signals when its call returns. Says whether it will.
    pub fn rouse(&self, call: &Call) -> bool {
        let (answer, answered) = mpsc::sync_channel(1);
        self.add(call, Job::Rouse(answer));
        answered.recv().unwrap_or(false)
    }

    pub fn note_interrupted(&self, thread: Pid, was_interrupted: bool) {
        if let Some(blocking) = self.traced.lock().get_mut(&thread) {
            blocking.was_interrupted = was_interrupted;
        }
    }

    /// Notes that the kernel is left to connect the socket in the call's first argument.
    pub fn note_connecting(&self, call: &Call) {
        if let Some(blocking) = self.traced.lock().get_mut(&call.thread) {
            blocking.socket = inode(call.thread, call.int(0));
        }
    }

    fn add(&self, call: &Call, job: Job) {
        self.jobs.lock().push((job, call.id, call.thread));
        self.bell.ring();
    }
}

impl Guard {
    /// `rt_sigaction`, for a signal that arrives in ordinary work.
    pub(super) fn install_handler(&self, call: &Call) -> Answer {
        let action = call.bytes(call.arguments[1], 16).unwrap_or(vec![0; 16]);
        let [handler, flags] =
            [0, 1].map(|index| usize::from_ne_bytes(action.as_chunks().0[index]));
        // Where a call can be interrupted even while it is carried out, every handler matters.
        let restarts = flags & libc::SA_RESTART as usize != 0 && self.retries.is_none();
        match handler > libc::SIG_IGN && !restarts && !self.tracer.traces(call.thread) {
            true => self.after(call, Request::Seize(vec![call.thread])),
            false => Answer::Continue,
        }
    }

    /// `ptrace`, to attach, to be attached to, or to stop a thread.
    pub(super) fn make_way_for_debugger(&self, call: &Call) -> Answer {
        if call.arguments[0] == u64::from(libc::PTRACE_INTERRUPT) {
            let wanted = Pid::from_raw(call.int(1));
            if Status::read(wanted).is_ok_and(|it| it.tracer() == Some(call.thread)) {
                self.pool.stop_for_tracer(wanted);
            }
            return Answer::Continue;
        }
        let wanted = match call.arguments[0] == u64::from(libc::PTRACE_TRACEME) {
            true => call.thread,
            false => Pid::from_raw(call.int(1)),
        };
        self.after(call, Request::Release(wanted))
    }
}

/// The tracer itself.
pub struct Tracing {
    shared: &'static Shared,
    table: Option<Table>,
    /// The threads to let go of at their next stop, with the calls that wait for that.
    leaving: HashMap<Pid, Vec<u64>>,
    left: HashMap<Pid, Instant>,
    /// The results to write into threads at their next stop.
    results: HashMap<Pid, i64>,
    ignored: Ignored,
}

impl Tracing {
    pub fn new(shared: &'static Shared) -> Self {
        Self {
            shared,
            table: None,
            leaving: HashMap::new(),
            left: HashMap::new(),
            results: HashMap::new(),
            ignored: Ignored::default(),
        }
    }

    pub fn do_jobs(&mut self) {
        let listener = &self.shared.listener;
        let jobs = mem::take(&mut *self.shared.tracer.jobs.lock());
        for (job, id, caller) in jobs {
            match job {
                Job::Before(Request::Seize(threads)) => {
                    threads.into_iter().for_each(|thread| self.seize(thread));
                    listener.reply(id, Reply::Continue);
                }
                Job::Before(Request::Release(thread)) => self.release(thread, id, caller),
                Job::Rouse(answer) => {
                    if ptrace::seize(caller).is_ok() {
                        self.leaving.entry(caller).or_default();
                    }
                    let _ = answer.send(ptrace::interrupt(caller).is_ok());
                }
                // A traced thread can leave a call only through a stop, which comes to this thread.
                Job::Deliver(value, answer) => {
                    let is_in_call = listener.is_waiting(id);
                    let is_stopping = is_in_call && ptrace::interrupt(caller).is_ok();
                    if is_stopping {
                        self.results.insert(caller, value);
                    }
                    let _ = answer.send(is_stopping || listener.reply(id, Reply::Value(value)));
                }
            }
        }
    }

    /// Traces every thread of the process that `thread` belongs to, as far as the host allows.
    pub fn seize(&mut self, thread: Pid) {
        self.left.retain(|_, since| since.elapsed() < LEFT_FOR);
        let mut tried = HashSet::new();
        // A thread may start another before it has been seized.
        loop {
            let tasks = fs::read_dir(format!("/proc/{thread}/task"))
                .into_iter()
                .flatten();
            let ids = tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok());
            let seized = Vec::from_iter(ids.map(Pid::from_raw).filter(|id| {
                tried.insert(*id) && !self.left.contains_key(id) && ptrace::seize(*id).is_ok()
            }));
            if seized.is_empty() {
                return;
            }
            let new = seized.into_iter().map(|id| (id, Blocking::default()));
            self.shared.tracer.traced.lock().extend(new);
        }
    }

    fn release(&mut self, thread: Pid, id: u64, caller: Pid) {
        self.left.insert(thread, Instant::now());
        if ptrace::interrupt(thread).is_err() || Status::read(thread).is_ok_and(|it| it.is_zombie())
        {
            self.shared.listener.reply(id, Reply::Continue);
        } else if thread == caller {
            // It can stop only on its way out of this very call, which it then makes again.
            self.leaving.entry(thread).or_default();
            self.shared.listener.reply(id, Reply::Restart);
        } else {
            self.leaving.entry(thread).or_default().push(id);
            self.shared.pool.stop_for_tracer(thread);
        }
    }

    /// Lets a thread go on from a stop. `status` is as `wait` gives it.
    pub fn resume(&mut self, thread: Pid, status: i32) {
        let stop = Stop::of(status);
        if self.ignored.follow_write(thread, stop) {
            return;
        }
        // A new thread or child is first heard of at a stop.
        let mut traced = self.shared.tracer.traced.lock();
        let blocking = traced.entry(thread).or_default();
        let is_signal = matches!(stop, Stop::Signal(_));
        let was_interrupted = is_signal && mem::take(&mut blocking.was_interrupted);
        let socket = blocking.socket;
        drop(traced);

        if let Some(value) = self.results.remove(&thread) {
            let _ = ptrace::set_result(thread, value);
        } else if is_signal && !was_interrupted && self.was_waiting_for_guard(thread, socket) {
            let _ = ptrace::set_result(thread, -i64::from(ptrace::ERESTARTNOINTR));
        } else if !self.leaving.contains_key(&thread) && self.ignored.mend_call(thread, stop) {
            return;
        }
        // A new program starts with no handlers.
        if stop == Stop::Exec {
            ptrace::former_id(thread)
                .into_iter()
                .for_each(|id| self.forget_other(id, thread));
        }
        if stop == Stop::Exec || self.leaving.contains_key(&thread) {
            let _ = ptrace::detach(thread, stop);
            self.forget(thread);
        } else {
            let _ = ptrace::resume(thread, stop);
        }
    }

    /// Notes that a thread has ended, or is no longer traced.
    pub fn forget(&mut self, thread: Pid) {
        self.shared.tracer.traced.lock().remove(&thread);
        self.results.remove(&thread);
        self.ignored.forget(thread);
        for id in self.leaving.remove(&thread).unwrap_or_default() {
            self.shared.listener.reply(id, Reply::Continue);
        }
    }

    fn forget_other(&mut self, thread: Pid, than: Pid) {
        if thread != than {
            self.forget(thread);
        }
    }

    /// Whether the signal has interrupted a trapped call that would not have blocked in plain bash.
    fn was_waiting_for_guard(&mut self, thread: Pid, connecting: Option<u64>) -> bool {
        let is_interrupted = |call: &CallState| call.result() == -i64::from(ptrace::ERESTARTSYS);
        let Some(call) = CallState::of(thread).filter(is_interrupted) else {
            return false;
        };
        let (number, arguments) = (call.number(), call.arguments());
        let table = (self.table).get_or_insert_with(|| filter::table(&self.shared.sandbox));
        let is_connecting = || {
            let socket = inode(thread, arguments[0] as i32);
            number == libc::SYS_connect && connecting.is_some() && socket == connecting
        };
        table.traps(number, arguments)
            && !is_connecting()
            && !self.shared.waits.is_blocked_for(thread)
    }
}

fn inode(thread: Pid, fd: i32) -> Option<u64> {
    let file = fs::metadata(format!("/proc/{thread}/fd/{fd}"));
    file.map(|file| file.ino()).ok()
}
