//! The command line: arguments, one module for each group of subcommands, and exit statuses.

#![forbid(unsafe_code)]

mod approval;
mod pi;
mod policy;
mod run;
mod terminal;
mod values;

use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::host::Host;
use crate::policy::{Options, Policy};
use crate::sandbox::is_nested;

/// pi-perm itself failed, and nothing ran.
pub const FAILED: u8 = 125;
/// The command was refused, and nothing ran.
const REFUSED: u8 = 126;

/// What a subcommand ends with. An error is printed, and gives the status [`FAILED`].
type Finished = Result<ExitCode, Box<dyn Error>>;

/// Decides whether a shell command may run, and runs it in a kernel sandbox cut to fit
#[derive(Debug, Parser)]
#[command(
    name = "pi-perm",
    version,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  pi-perm exec -- 'git status | head'"
)]
pub struct Cli {
    /// Run a script, as a shell does; further words become $0, $1 and so on
    #[arg(short = 'c', value_name = "SCRIPT", num_args = 1.., allow_hyphen_values = true)]
    script: Vec<OsString>,

    #[command(subcommand)]
    action: Option<TopCommand>,
}

#[derive(Debug, Subcommand)]
enum TopCommand {
    #[command(flatten)]
    Run(run::RunCommand),
    #[command(flatten)]
    Policy(policy::PolicyCommand),
    #[command(flatten)]
    Approval(approval::ApprovalCommand),
    #[command(flatten)]
    Pi(pi::PiCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(pi-perm completions bash)")]
    Completions { shell: clap_complete::Shell },
}

// The options that choose the policy.
#[derive(Debug, Clone, Default, Args)]
struct Scope {
    /// The mode, instead of the configured one
    #[arg(long, value_name = "MODE")]
    mode: Option<String>,

    /// A further folder to work in
    #[arg(long = "workspace", value_name = "DIR")]
    workspaces: Vec<PathBuf>,
}

impl Scope {
    fn options(&self) -> Options {
        Options {
            mode: self.mode.clone(),
            workspaces: self.workspaces.clone(),
            nested: crate::sandbox::is_nested(),
        }
    }

    fn policy(&self, host: &Host) -> Result<Policy, crate::policy::Error> {
        Policy::load(host, &self.options())
    }
}

/// Runs pi-perm with the process's own arguments.
pub fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    crate::sandbox::linux::use_built_in_name_services();
    #[cfg(target_os = "linux")]
    crate::sandbox::linux::survive_file_size_limit();
    let words = Vec::from_iter(env::args_os());
    let cli = match Cli::plain(&words).map_or_else(|| Cli::try_parse_from(&words), Ok) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { FAILED } else { 0 });
        }
    };
    cli.run().unwrap_or_else(|error| {
        let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if kind == Some(ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(io::stderr(), "pi-perm: {error}");
        ExitCode::from(FAILED)
    })
}

impl Cli {
    /// `-c SCRIPT` or `exec -- COMMAND...`, which is nearly every call. They have no options, and
    /// building the parser would take a twentieth of their time.
    fn plain(words: &[OsString]) -> Option<Self> {
        let (script, action) = match words {
            [_, flag, script] if flag == "-c" && script != "--" => (vec![script.clone()], None),
            [_, name, dashes, command @ ..]
                if name == "exec" && dashes == "--" && !command.is_empty() =>
            {
                let exec = run::Exec::plain(command.to_vec());
                (
                    Vec::new(),
                    Some(TopCommand::Run(run::RunCommand::Exec(exec))),
                )
            }
            _ => return None,
        };
        Some(Self { script, action })
    }

    fn run(self) -> Finished {
        use approval::ApprovalCommand::{Diff, Undo};
        let host = match self.action {
            Some(TopCommand::Approval(Undo(_) | Diff(_))) => Host::current_or_former()?,
            _ => Host::current()?,
        };
        match self.action {
            None => run::as_shell(&host, self.script),
            Some(TopCommand::Run(action)) => action.run(&host),
            Some(TopCommand::Policy(action)) => action.run(&host),
            Some(TopCommand::Approval(_)) if is_nested() => Err(
                "grants, the log and undo are out of reach from inside the sandbox: ask the user"
                    .into(),
            ),
            Some(TopCommand::Approval(action)) => action.run(&host),
            Some(TopCommand::Pi(action)) => action.run(&host),
            Some(TopCommand::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "pi-perm", &mut script);
                io::stdout().write_all(&script)?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_calls_are_read_as_the_parser_reads_them() {
        let words = ["--", "-c", "exec", "--help", "--mode", "", "ls -l"];
        let mut recognised = 0;
        for start in [
            &["-c"][..],
            &["exec", "--"],
            &["exec", "--", "ls"],
            &["exec"],
        ] {
            for last in words {
                let all = ["pi-perm"].iter().chain(start).chain([&last]);
                let all = Vec::from_iter(all.map(OsString::from));
                if let Some(plain) = Cli::plain(&all) {
                    assert_eq!(format!("{plain:?}"), format!("{:?}", Cli::parse_from(&all)));
                    recognised += 1;
                }
            }
        }
        assert_eq!(recognised, 20);
    }
}
