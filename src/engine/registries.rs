//! Asking package managers for their default registries, when a request needs to know.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::Error;
use crate::host::Host;
use crate::policy::access::{Access, Workspace};
use crate::policy::registries::{self, Query};
use crate::policy::settings::Settings;
use crate::policy::{self, Policy};
use crate::sandbox::{Plan, Program, Sandbox, Spec};
use crate::store;

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_BYTES: u64 = 64 << 10;

/// The policy, with the hosts that only a package manager can name. One that cannot be asked adds
/// no host.
pub fn with_registries(policy: &Policy) -> Cow<'_, Policy> {
    let sets = policy.settings.registries.values();
    let queries = Vec::from_iter(sets.flat_map(|found| &found.queries));
    if queries.is_empty() {
        return Cow::Borrowed(policy);
    }
    for query in queries {
        let _ = ask(&policy.access.host, query);
    }
    let mut informed = policy.clone();
    informed.settings =
        (policy.config).settings(registries::find_all(&policy.access, &policy.config));
    Cow::Owned(informed)
}

fn ask(host: &Host, query: &Query) -> Result<(), store::Error> {
    let folder = query.file.parent().unwrap_or(&query.file);
    let _turn = store::lock(folder)?;
    match Query::kept(&query.file) {
        Some(_) => Ok(()),
        None => query.keep(&output_of(host, query, folder).unwrap_or_default()),
    }
}

/// What the program prints, if it succeeds in time. A file in `folder` takes the output, since
/// waiting on a pipe would take a thread, and this process may go on to fork.
fn output_of(host: &Host, query: &Query, folder: &Path) -> io::Result<String> {
    let mut output = tempfile::tempfile_in(folder)?;
    let mut command = Command::new(host.binary.as_ref().ok_or(io::ErrorKind::NotFound)?);
    command
        .args(["read-only", "--"])
        .args(&query.argv)
        .current_dir("/");
    command.env_clear().envs(query.environment.iter().cloned());
    command.envs(host.var("XDG_STATE_HOME").map(|it| ("XDG_STATE_HOME", it)));
    command.stdin(Stdio::null()).stderr(Stdio::null());
    let mut child = (command.stdout(output.try_clone()?).process_group(0)).spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > PATIENCE {
            killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL)?;
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    if !child.wait()?.success() {
        return Ok(String::new());
    }
    output.rewind()?;
    io::read_to_string(output.take(MOST_BYTES))
}

/// `pi-perm read-only`: runs a program in the read-only sandbox, which no config widens. It gets no
/// private folders either, since commands write those.
pub fn run_read_only(host: &Host, argv: Vec<OsString>) -> Result<ExitStatus, Error> {
    let workspace = Workspace::find(host, &[]).map_err(policy::Error::from)?;
    let access = Access::new(host, workspace, Vec::new());
    let plan = Plan::nested(access, &Settings::default(), Spec::default());
    let program =
        Program::argv(host, argv).map_err(|error| Error::Start("the program".into(), error))?;
    Ok(ExitStatus::from_raw(
        Sandbox::new(plan)?.run(&program, None)?.status,
    ))
}
