//! `pi-perm grant`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;

use crate::approval::grants::{
    self, Binding, Invalid, LONGEST_LIFE, ONE_SHOT_LIFE, SESSION_LIFE, Store, Terms,
};
use crate::cli::values;
use crate::cli::{Finished, REFUSED};
use crate::host::Host;
use crate::policy::{Kind, Options, Permit, Policy};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  pi-perm grant read ~/notes.txt --command 'cat ~/notes.txt'
  pi-perm grant write ~/out --session
  pi-perm exec --grant \"$(pi-perm grant env NPM_TOKEN)\" -- npm whoami")]
pub struct NewGrant {
    #[arg(value_parser = values::kind())]
    kind: Kind,

    /// A path, variable, port or host; for `run`, the script
    resource: Option<OsString>,

    /// Apply by itself, and only, when this exact script runs in this workspace
    #[arg(long, value_name = "SCRIPT", allow_hyphen_values = true)]
    command: Option<String>,

    /// Work again and again in this Pi session, instead of once
    #[arg(long)]
    session: bool,

    /// When it expires, such as 90s or 2h [default: 10m, or 30d with --session]
    #[arg(long, value_name = "TIME", value_parser = life)]
    ttl: Option<Duration>,
}

impl NewGrant {
    pub fn run(self, host: &Host) -> Finished {
        let policy = Policy::load(host, &Options::default())?;
        let resource = self.resource.as_ref().map(|word| word.to_string_lossy());
        let command = match self.kind {
            Kind::Run => self.command.as_deref().or(resource.as_deref()),
            _ => self.command.as_deref(),
        };
        let permit = grants::permit(&policy, self.kind, resource.as_deref(), command);
        let permit = match permit.and_then(|permit| self.check_repeatable(&policy, permit)) {
            Err(forbidden @ Invalid::Forbidden(..)) => {
                eprintln!("pi-perm: {forbidden}");
                return Ok(ExitCode::from(REFUSED));
            }
            permit => permit?,
        };
        let unknown = "--session needs a Pi session: set PI_PERM_SESSION or PI_SESSION_ID";
        let session = self
            .session
            .then(|| host.session().ok_or(unknown))
            .transpose()?;
        let usual = if self.session {
            SESSION_LIFE
        } else {
            ONE_SHOT_LIFE
        };
        let grant = Store::new(host).issue(Terms {
            binding: command.map(|script| Binding::new(host, script)),
            session: session.map(str::to_owned),
            ..Terms::new(&permit, self.ttl.unwrap_or(usual))
        })?;
        io::stdout().write_all(&[grant.file.as_os_str().as_bytes(), b"\n"].concat())?;
        Ok(ExitCode::SUCCESS)
    }

    fn check_repeatable(&self, policy: &Policy, permit: Permit) -> Result<Permit, Invalid> {
        if !self.session || grants::is_repeatable(&policy.access, &permit) {
            return Ok(permit);
        }
        let reason = "sensitive paths, sockets like Docker's, and `unsandboxed` are granted once at a time, never with --session";
        Err(Invalid::Forbidden(
            format!("{} {}", permit.kind, permit.resource),
            reason.into(),
        ))
    }
}

/// A span with a unit, or a number of seconds.
fn life(text: &str) -> Result<Duration, String> {
    let span = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    match span.is_zero() || span > LONGEST_LIFE {
        true => Err("a grant lasts more than no time, and at most a year".into()),
        false => Ok(span),
    }
}
