//! The whole way from a request to its exit status.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, ExitStatus};

use super::{Error, aftermath, decide, with_registries};
use crate::approval::{self, Approval, Asker};
use crate::classify::Class;
use crate::policy::{Kind, Need, Outcome, Policy, Request, Verdict};
use crate::sandbox::{self, Afterwards, Plan, Program, Refusal, Sandbox, Spec};
use crate::text::printable;

/// A request, and the program that carries it out.
pub struct Launch<'a> {
    /// What is decided on.
    pub request: &'a Request,
    /// What runs. That it cannot be found is said only once the request is known to be allowed.
    pub program: io::Result<Program>,
    /// The grants that the caller presents.
    pub grant_files: &'a [PathBuf],
    /// Whether to report all that the sandbox refuses, and the rules that would allow it.
    pub trace: bool,
}

/// How a launch ended.
pub enum Ended {
    /// Nothing ran. The message says why, and what would allow it.
    Refused(String),
    /// This command's program does not exist.
    NotFound(String),
    /// The program ran.
    Exited(ExitStatus),
}

impl Launch<'_> {
    /// Decides, gets approval and runs the program confined. `tell` gets each line for the user.
    ///
    /// This forks, or replaces the process with the program. So call it last, and with no other
    /// thread at work.
    pub fn run(
        self,
        mut policy: Policy,
        asker: &mut dyn Asker,
        tell: &dyn Fn(&str),
    ) -> Result<Ended, Error> {
        let verdict = decide(&policy, self.request)?;
        let command = self.request.command();
        let mut spec = Spec::of(
            &verdict,
            command.map_or_else(|| verdict_text(&verdict), |it| it.text()),
        );
        spec.trace = self.trace;
        spec.is_shell = command.is_some();
        if sandbox::is_nested() {
            return run_nested(policy, &verdict, spec, self.program);
        }
        aftermath::lost_guards(&policy).inspect(|line| tell(line));
        let step = approval::review(&policy, self.request, &verdict, self.grant_files, &[])?;
        let granted = match approval::settle(step, asker)? {
            Approval::Granted(granted) => granted,
            Approval::Refused(refusal) => return Ok(Ended::Refused(refusal.to_string())),
        };
        let program = match self.program {
            Ok(program) => program,
            Err(error) => return not_runnable(&spec.description, error),
        };
        let permits = granted.permits().to_vec();
        spec.permits.extend(&permits);

        let host = policy.access.host.clone();
        let mut sandbox = None;
        if permits
            .iter()
            .all(|permit| permit.kind != Kind::Unsandboxed)
        {
            if spec.class >= Class::Other
                && let Cow::Owned(informed) = with_registries(&policy)
            {
                policy = informed;
            }
            let plan = Plan::new(policy.access, &policy.settings, spec)?;
            for line in command
                .iter()
                .flat_map(|it| aftermath::removed_variables(&plan, it))
            {
                tell(&line);
            }
            for notice in policy
                .settings
                .empty_sets()
                .filter(|_| plan.network.is_some())
            {
                tell(&format!("pi-perm: {notice}"));
            }
            sandbox = Some(Sandbox::new(plan)?);
        }
        let spent = match granted.spend()? {
            Ok(spent) => spent,
            Err(refusal) => return Ok(Ended::Refused(refusal.to_string())),
        };
        if let Some(error) = spent.unlogged() {
            tell(&format!(
                "pi-perm: this command is not in the audit log: {error}"
            ));
        }
        let record = |refusals: &[Refusal]| drop(aftermath::audit(&spent, refusals));
        let afterwards = spent.log().map(|log| Afterwards {
            record: &record,
            file: log.as_fd(),
        });
        let ran = match sandbox {
            Some(sandbox) => sandbox.run(&program, afterwards).map_err(Error::from),
            None => Err(become_unconfined(&program)),
        };
        // If this process is already confined it cannot restore them, and the grants stay used.
        let report = match ran {
            Ok(report) => report,
            Err(error) => {
                let _ = spent.restore();
                return Err(error);
            }
        };
        super::undo::follow_up(&host, &report, !policy.settings.undo.skips_workspace)
            .inspect(|line| tell(line));
        for line in aftermath::conclude(&host, &report, &spent, command, self.trace) {
            tell(&line);
        }
        Ok(Ended::Exited(ExitStatus::from_raw(report.status)))
    }
}

/// Inside a sandbox nothing can be granted or recorded. What is outside its box fails there; what
/// the box cannot contain is refused here.
fn run_nested(
    policy: Policy,
    verdict: &Verdict,
    spec: Spec<'_>,
    program: io::Result<Program>,
) -> Result<Ended, Error> {
    let blocks = |need: &&Need| need.outcome == Outcome::Deny || need.permit.kind == Kind::Run;
    if let Some(need) = verdict.needs.iter().find(blocks) {
        let reason = printable(&need.reason);
        return Ok(Ended::Refused(format!(
            "pi-perm: refused: {reason}, and inside a sandbox nobody can approve it"
        )));
    }
    let program = match program {
        Ok(program) => program,
        Err(error) => return not_runnable(&spec.description, error),
    };
    let plan = Plan::nested(policy.access, &policy.settings, spec);
    let report = Sandbox::new(plan)?.run(&program, None)?;
    Ok(Ended::Exited(ExitStatus::from_raw(report.status)))
}

fn verdict_text(verdict: &Verdict) -> String {
    Vec::from_iter(verdict.effects.parts.iter().map(|part| part.text.as_str())).join("; ")
}

fn not_runnable(command: &str, error: io::Error) -> Result<Ended, Error> {
    let command = printable(command).into_owned();
    match error.kind() {
        ErrorKind::NotFound => Ok(Ended::NotFound(command)),
        _ => Err(Error::Start(command, error)),
    }
}

fn become_unconfined(program: &Program) -> Error {
    let mut command = process::Command::new(&program.file);
    let error = command
        .arg0(&program.argv[0])
        .args(&program.argv[1..])
        .exec();
    Error::Start(crate::text::printable_path(&program.file), error)
}
