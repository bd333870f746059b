//! The last steps before a process becomes the command.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::{io, ptr};

use memchr::memmem;
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, geteuid, setpgid, setsid};
use seccompiler::BpfProgram;

use super::guard::Listener;
use super::guard::parse::Process;
use super::rules::Rules;
use super::{Enforcer, Kernel, Sandbox, filter, kernel, sys};
use crate::sandbox::{Error, Plan, Program, cannot};
use crate::text::printable_path;

/// CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_FOWNER: enough for uid 0 to work on a checkout that another
/// user owns, as it must in many CI containers.
const ROOT_KEEPS: u32 = 1 << 0 | 1 << 1 | 1 << 3;

/// Everything needed to confine a process and run the program in it.
pub struct Start<'a> {
    rules: Rules,
    filter: BpfProgram,
    /// The kernel, if a guard is to listen.
    guarded_on: Option<Kernel>,
    program: &'a Program,
    environment: Vec<CString>,
}

impl<'a> Start<'a> {
    pub fn prepare(sandbox: &Sandbox, rules: Rules, program: &'a Program) -> Result<Self, Error> {
        let filter = filter::build(sandbox).map_err(io::Error::other);
        let variables = sandbox.plan.environment.iter();
        let variables = variables
            .map(|(name, value)| CString::new([name.as_bytes(), value.as_bytes()].join(&b'=')));
        Ok(Self {
            rules,
            filter: filter.map_err(cannot("build the seccomp filter"))?,
            guarded_on: (sandbox.enforcer == Enforcer::Guard).then_some(sandbox.kernel),
            program,
            environment: variables
                .collect::<Result<_, _>>()
                .map_err(cannot("pass the environment"))?,
        })
    }

    /// Confines this process and replaces it with the program. Returns only if that fails.
    pub fn become_command(self, hand_over: impl FnOnce(Listener)) -> Error {
        let Err(error) = self.try_become_command(hand_over);
        error
    }

    fn try_become_command(self, hand_over: impl FnOnce(Listener)) -> Result<Infallible, Error> {
        self.rules.enforce()?;
        let installed = match self.guarded_on {
            Some(kernel) => Listener::install(&self.filter, kernel).map(hand_over),
            None => sys::install_filter(&self.filter, 0).map(drop),
        };
        installed.map_err(|errno| match errno {
            Errno::EBUSY => kernel::no_guard(kernel::LISTENER_HELD),
            errno => cannot("install the seccomp filter")(errno),
        })?;
        sys::restore_default(Signal::SIGPIPE);

        let step = format!("run {}", printable_path(&self.program.file));
        let text = |word: &OsStr| CString::new(word.as_bytes()).map_err(cannot(&step));
        let file = text(self.program.file.as_os_str())?;
        let argv = self.program.argv.iter().map(|word| text(word));
        let argv: Vec<_> = argv.collect::<Result<_, _>>()?;
        let list = |words: &[CString]| {
            Vec::from_iter(words.iter().map(|w| w.as_ptr()).chain([ptr::null()]))
        };
        let (argv, environment) = (list(&argv), list(&self.environment));
        // SAFETY: both lists end in null, and the strings that they point to are still alive.
        unsafe { libc::execvpe(file.as_ptr(), argv.as_ptr(), environment.as_ptr()) };
        Err(cannot(&step)(Errno::last()))
    }
}

/// Gives up capabilities for good, and keeps inherited descriptors from the command.
pub fn shed_privileges(plan: &Plan) -> Result<(), Error> {
    prctl::set_no_new_privs().map_err(cannot("give up new privileges"))?;
    let keep = if geteuid().is_root() { ROOT_KEEPS } else { 0 };
    sys::limit_capabilities(keep).map_err(cannot("drop capabilities"))?;
    sys::close_on_exec_except(&plan.jobserver()).map_err(cannot("close inherited descriptors"))
}

/// Overwrites the values of the variables that the command does not get, so that a fault which
/// lets it read this process's memory yields none of them. One that the command's own text spells
/// out stays, since the audit log must go on redacting it.
pub fn forget_secrets(plan: &Plan, program: &Program) {
    for name in &plan.removed {
        let value = plan
            .access
            .host
            .vars
            .get(name)
            .map_or(&[][..], |it| it.as_bytes());
        let spells_it = |word: &OsString| memmem::find(word.as_bytes(), value).is_some();
        if !program.argv.iter().any(spells_it) {
            sys::wipe(value);
            sys::wipe_variable(name);
        }
    }
}

/// The caller's soft limits are meant for the command, not for a process that serves all of its children.
pub fn raise_limits() {
    for resource in [Resource::RLIMIT_NOFILE, Resource::RLIMIT_FSIZE] {
        let _ = getrlimit(resource).and_then(|(_, most)| setrlimit(resource, most, most));
    }
}

/// Takes a process that serves the command out of the caller's process group, so that stopping or
/// killing that group leaves it at work for a daemon which has left the group too.
pub fn leave_process_group() {
    // The guard opens the terminal for the command, so it stays in a session that has one. Where
    // there is none, a parent in the same session would change how job control treats the command.
    let _ = match Process::read(Pid::this()).is_ok_and(|own| own.terminal == 0) {
        true => setsid().map(drop),
        false => setpgid(Pid::from_raw(0), Pid::from_raw(0)),
    };
}

/// `/dev/null`, opened while that is still allowed.
pub struct Null(File);

impl Null {
    pub fn open() -> Result<Self, Error> {
        let null = File::options().read(true).write(true).open("/dev/null");
        null.map(Self).map_err(cannot("open /dev/null"))
    }

    /// Lets go of stdin and stdout, so that a pipe closes when the command closes it.
    pub fn replace_input_and_output(&self) {
        let _ = (dup2_stdin(&self.0), dup2_stdout(&self.0));
    }

    pub fn replace_streams(self) {
        self.replace_input_and_output();
        let _ = dup2_stderr(&self.0);
    }
}
