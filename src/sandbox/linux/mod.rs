//! The Linux backend. Landlock is the boundary, seccomp closes what it misses, and a guard does
//! for a writing command what neither can. No namespace is used.

#![allow(unsafe_code, reason = "system calls that no library wraps")]

mod describe;
mod filter;
mod guard;
mod kernel;
mod layout;
mod locks;
mod proxy;
mod ptrace;
mod rules;
mod start;
mod supervisor;
mod sys;
mod witness;

#[cfg(feature = "internals")]
pub use guard::parse;
pub use kernel::{Kernel, is_nested};
pub use locks::{LockFile, Pause};
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub use sys::use_built_in_name_services;
pub use sys::{die_of, may_be_open, survive_file_size_limit};

use layout::{Layout, Reads};
use proxy::ProxyProcess;
use rules::Rules;
use start::Start;

use super::{Afterwards, Error, Plan, Program, Report};

/// Who enforces what Landlock cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Enforcer {
    /// Nobody needs to: the command is read-only, and seccomp refuses the rest outright.
    Seal,
    Guard,
    /// The guard of the sandbox that this process is already in.
    Outer,
    /// Nobody can, and the user has accepted that.
    Nobody,
}

/// A sandbox that is worked out and ready to be entered.
#[derive(Debug)]
pub struct Sandbox {
    plan: Plan,
    kernel: Kernel,
    layout: Layout,
    enforcer: Enforcer,
}

impl Sandbox {
    /// Fails if this host cannot enforce the plan.
    pub fn new(plan: Plan) -> Result<Self, Error> {
        let kernel = Kernel::probe(&plan.access.host)?;
        let layout = Layout::new(&plan);
        // A later command can stop a job only if a guard is there to vouch for it.
        let sealed = plan.access.read_only
            && layout.reads == Reads::Kernel
            && kernel.has_scopes()
            && !plan.background
            && !plan.waits
            && !plan.sets_modes;
        let enforcer = if is_nested() {
            Enforcer::Outer
        } else if sealed {
            Enforcer::Seal
        } else if plan.landlock_only && kernel::guard_obstacle().is_some() {
            Enforcer::Nobody
        } else {
            Enforcer::Guard
        };
        if enforcer == Enforcer::Guard && kernel::yama_forbids() {
            return Err(kernel::no_guard(kernel::YAMA));
        }
        let filtered = plan
            .network
            .as_ref()
            .is_some_and(|net| !net.hosts.is_open());
        if enforcer == Enforcer::Nobody && filtered {
            return Err(Error::Host(
                "limiting outbound hosts needs the guard, which cannot run here; nothing was run"
                    .into(),
            ));
        }
        Ok(Self {
            plan,
            kernel,
            layout,
            enforcer,
        })
    }

    /// Runs the program. Unless there is a guard, this process becomes it and never returns.
    pub fn run(
        mut self,
        program: &Program,
        afterwards: Option<Afterwards<'_>>,
    ) -> Result<Report, Error> {
        if self.enforcer == Enforcer::Guard {
            let proxy = ProxyProcess::start(&mut self, program)?;
            return supervisor::run(
                proxy.as_ref().map(|proxy| proxy.pid),
                move |channel, mask| guard::run(self, program, proxy, afterwards, channel, mask),
            );
        }
        let start = Start::prepare(&self, Rules::for_command(&self, None)?, program)?;
        if self.enforcer == Enforcer::Outer && self.plan.access.read_only {
            sys::set_read_only_mark().map_err(super::cannot("tell the outer sandbox"))?;
        }
        start::shed_privileges(&self.plan)?;
        Err(start.become_command(|_| ()))
    }
}
