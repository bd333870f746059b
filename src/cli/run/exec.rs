//! `exec` and `-c`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitCode, ExitStatus};

use clap::Args;

use crate::classify::Command;
use crate::cli::terminal::Terminal;
use crate::cli::{Finished, REFUSED, Scope};
use crate::engine::{Ended, Launch};
use crate::host::Host;
use crate::policy::Policy;
use crate::sandbox::{self, Program};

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
        let order = Launch {
            request: &command.into(),
            program,
            grant_files: &self.grants,
            trace: self.trace,
        };
        launch(order, policy, self.task.as_deref())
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
    let order = Launch {
        request,
        program,
        grant_files: &[],
        trace: false,
    };
    launch(order, Scope::default().policy(host)?, None)
}

/// Runs `order` from the command line. `task` is what the user asked for, for the judge.
pub fn launch(order: Launch, policy: Policy, task: Option<&str>) -> Finished {
    let tell = |line: &str| drop(writeln!(io::stderr(), "{line}"));
    let (message, status) = match order.run(policy, &mut Terminal { task }, &tell)? {
        Ended::Exited(status) => return Ok(end_like(status)),
        Ended::Refused(message) => (message, REFUSED),
        Ended::NotFound(command) => (format!("pi-perm: {command}: command not found"), NOT_FOUND),
    };
    tell(message.trim_end());
    Ok(ExitCode::from(status))
}

/// Ends this process as the command ended, by the same signal if it was one.
pub fn end_like(status: ExitStatus) -> ExitCode {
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
