//! `profile`: the sandbox that `exec` would build.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, ValueEnum};

use crate::classify::Command;
use crate::cli::{Finished, Scope};
use crate::engine;
use crate::host::{Host, System};
use crate::policy::Decision;
use crate::sandbox::{Plan, Sandbox, Spec, macos};
use crate::text::printable;

#[derive(Debug, Args)]
pub struct Profile {
    #[command(flatten)]
    scope: Scope,

    /// The system to show the sandbox of, instead of this one
    #[arg(long, value_name = "SYSTEM")]
    os: Option<Os>,

    /// One word is a bash script; several are a program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Os {
    Macos,
    Linux,
}

impl Profile {
    pub fn run(self, host: &Host) -> Finished {
        let mut host = host.clone();
        match self.os {
            Some(Os::Macos) => host.system = System::Macos,
            Some(Os::Linux) if host.is_macos() => {
                return Err(
                    "a Linux sandbox depends on the kernel, so only Linux can show it".into(),
                );
            }
            _ => {}
        }
        let policy = engine::with_registries(&self.scope.policy(&host)?).into_owned();
        let command = Command::from_words(self.words);
        let text = command.text();
        let verdict = engine::decide(&policy, &command.into())?;
        if verdict.decision != Decision::Allow {
            writeln!(
                io::stderr(),
                "pi-perm: shown with no grant; exec would not simply run it: {}",
                printable(&verdict.reason)
            )?;
        }
        let plan = Plan::new(policy.access, &policy.settings, Spec::of(&verdict, text))?;
        match self.os {
            Some(Os::Macos) => write!(io::stdout(), "{}", macos::Sandbox::new(plan)?)?,
            _ => write!(io::stdout(), "{}", Sandbox::new(plan)?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
