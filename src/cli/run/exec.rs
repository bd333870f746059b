//! `exec` and `-c`: the whole way from a command's text to its exit status.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{self, ExitCode, ExitStatus};

use clap::Args;

use super::aftermath;
use crate::approval::{Approval, Offered, approve};
use crate::classify::Command;
use crate::cli::{Finished, REFUSED, Scope};
use crate::host::Host;
use crate::policy::{Kind, Outcome, Policy, Request, Verdict};
use crate::sandbox::{self, Afterwards, Plan, Program, Refusal, Sandbox, Spec};
use crate::text::printable;

/// What a shell ends with when it cannot find a program.
const NOT_FOUND: u8 = 127;

#[derive(Debug, Default, Args)]
pub struct Exec {
    #[command(flatten)]
    scope: Scope,

    /// A grant to present, as printed by `pi-perm grant`
    #[arg(long = "grant", value_name = "FILE")]
    grants: Vec<PathBuf>,

    /// What the user asked for, so that the judge can weigh the command against it
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,

    /// Afterwards list all that was refused, reads too, and the rules that would allow it
    #[arg(long)]
    trace: bool,

    /// The shell for a script, instead of bash
    #[arg(long, value_name = "PATH", hide = true)]
    shell: Option<PathBuf>,

    /// The user's own shell set-up, which runs in the sandbox before the script and is not judged
    #[arg(long, value_name = "TEXT", hide = true, allow_hyphen_values = true)]
    prelude: Option<OsString>,

    /// One word is a bash script; several are a program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

impl Exec {
    /// `exec` with no options.
    pub fn plain(words: Vec<OsString>) -> Self {
        Self {
            words,
            ..Self::default()
        }
    }

    pub fn run(self, host: &Host) -> Finished {
        let policy = self.scope.policy(host)?;
        let command = Command::from_words(self.words);
        let program = match &command {
            Command::Argv(argv) => Program::argv(host, argv.clone()),
            Command::Script(script) => {
                let lines = Vec::from_iter(self.prelude.into_iter().chain([script.clone()]));
                Program::script(
                    host,
                    self.shell.as_deref(),
                    lines.join("\n".as_ref()),
                    Vec::new(),
                )
            }
        };
        let offered = Offered {
            grant_files: &self.grants,
            task: self.task.as_deref(),
        };
        Launch {
            request: &command.into(),
            program,
            offered,
            trace: self.trace,
        }
        .run(policy)
    }
}

/// `pi-perm -c SCRIPT [NAME [ARGUMENT]...]`.
pub fn as_shell(host: &Host, mut words: Vec<OsString>) -> Finished {
    if words.len() > 1 && words[0] == "--" {
        words.remove(0);
    }
    let (script, arguments) = words.split_first().ok_or("-c needs a script")?;
    let program = Program::script(host, None, script.clone(), arguments.to_vec());
    let request = &Command::Script(script.clone()).into();
    Launch {
        request,
        program,
        offered: Offered::default(),
        trace: false,
    }
    .run(Scope::default().policy(host)?)
}

/// A request, and the program that carries it out.
pub struct Launch<'a> {
    pub request: &'a Request,
    /// That it cannot be found is said only once the request is known to be allowed.
    pub program: io::Result<Program>,
    pub offered: Offered<'a>,
    pub trace: bool,
}

impl Launch<'_> {
    /// Decides, gets approval and runs the program confined. This process may become it.
    pub fn run(self, policy: Policy) -> Finished {
        let verdict = policy.decide(self.request)?;
        let command = self.request.command().ok();
        let mut spec = Spec::of(
            &verdict,
            command
                .as_ref()
                .map_or_else(|| verdict_text(&verdict), Command::text),
        );
        spec.trace = self.trace;
        spec.is_shell = command.is_some();
        if sandbox::is_nested() {
            return run_nested(policy, &verdict, spec, self.program);
        }
        aftermath::mention_lost_guards(&policy);
        let granted = match approve(&policy, self.request, &verdict, self.offered)? {
            Approval::Granted(granted) => granted,
            Approval::Refused(refusal) => return refuse(refusal),
        };
        let program = match self.program {
            Ok(program) => program,
            Err(error) => return not_runnable(&spec.description, &error),
        };
        let permits = granted.permits().to_vec();
        spec.permits.extend(&permits);

        let host = policy.access.host.clone();
        let sandbox = match permits
            .iter()
            .any(|permit| permit.kind == Kind::Unsandboxed)
        {
            true => None,
            false => {
                let plan = Plan::new(policy.access, &policy.settings, spec)?;
                aftermath::mention_removed_variables(&plan, command.as_ref());
                for notice in policy
                    .settings
                    .empty_sets()
                    .filter(|_| plan.network.is_some())
                {
                    let _ = writeln!(io::stderr(), "pi-perm: {notice}");
                }
                Some(Sandbox::new(plan)?)
            }
        };
        let spent = match granted.spend()? {
            Ok(spent) => spent,
            Err(refusal) => return refuse(refusal),
        };
        if let Some(error) = spent.unlogged() {
            writeln!(
                io::stderr(),
                "pi-perm: this command is not in the audit log: {error}"
            )?;
        }
        let record = |refusals: &[Refusal]| drop(aftermath::audit(&spent, refusals));
        let afterwards = spent.log().map(|log| Afterwards {
            record: &record,
            file: log.as_fd(),
        });
        let ran = match sandbox {
            Some(sandbox) => sandbox.run(&program, afterwards).map_err(Box::from),
            None => Err(become_unconfined(&program).into()),
        };
        let report = match ran {
            Ok(report) => report,
            Err(error) => {
                // If this process is already confined it cannot, and the grants stay used.
                let _ = spent.restore();
                return Err(error);
            }
        };
        aftermath::tell(&host, &report, &spent, command.as_ref(), self.trace);
        Ok(end_like(ExitStatus::from_raw(report.status)))
    }
}

/// Inside a sandbox nothing can be granted or recorded. What is outside its box fails there; what
/// the box cannot contain is refused here.
fn run_nested(
    policy: Policy,
    verdict: &Verdict,
    spec: Spec<'_>,
    program: io::Result<Program>,
) -> Finished {
    let blocks = |need: &&crate::policy::Need| {
        need.outcome == Outcome::Deny || need.permit.kind == Kind::Run
    };
    if let Some(need) = verdict.needs.iter().find(blocks) {
        let reason = printable(&need.reason);
        return refuse(format!(
            "pi-perm: refused: {reason}, and inside a sandbox nobody can approve it"
        ));
    }
    let program = match program {
        Ok(program) => program,
        Err(error) => return not_runnable(&spec.description, &error),
    };
    let report =
        Sandbox::new(Plan::nested(policy.access, &policy.settings, spec))?.run(&program, None)?;
    Ok(end_like(ExitStatus::from_raw(report.status)))
}

fn verdict_text(verdict: &Verdict) -> String {
    Vec::from_iter(verdict.effects.parts.iter().map(|part| part.text.as_str())).join("; ")
}

fn refuse(message: impl ToString) -> Finished {
    let _ = writeln!(io::stderr(), "{}", message.to_string().trim_end());
    Ok(ExitCode::from(REFUSED))
}

fn not_runnable(command: &str, error: &io::Error) -> Finished {
    if error.kind() != ErrorKind::NotFound {
        return Err(format!("cannot run {}: {error}", printable(command)).into());
    }
    let _ = writeln!(
        io::stderr(),
        "pi-perm: {}: command not found",
        printable(command)
    );
    Ok(ExitCode::from(NOT_FOUND))
}

fn become_unconfined(program: &Program) -> io::Error {
    let mut command = process::Command::new(&program.file);
    command
        .arg0(&program.argv[0])
        .args(&program.argv[1..])
        .exec()
}

/// Ends this process as the command ended, by the same signal if it was one.
fn end_like(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        sandbox::die_of(signal);
    }
    ExitCode::from(
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8,
    )
}
