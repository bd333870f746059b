//! `doctor`: tries each promise for real, in a throwaway home, with this very binary.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode, Stdio};

use clap::Args;
use serde::Deserialize;

use crate::cli::{Finished, Scope};
use crate::host::Host;
use crate::host::paths::name_listed;
use crate::policy::access::Workspace;
use crate::store;
use crate::text::columns::write_row;

/// The variables that a trial gets. Others could lead it to the user's own config and state.
const KEPT: [&str; 3] = ["PATH", "PI_PERM_LANDLOCK_ABI", "LD_LIBRARY_PATH"];

/// An entry of `policies/doctor.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Promise {
    says: String,
    linux: String,
    attempt: String,
    #[serde(default)]
    succeeds: bool,
    mode: Option<String>,
    /// What to say if it does not hold, when pi-perm is safe to use all the same.
    otherwise: Option<String>,
}

#[derive(Deserialize)]
struct Promises {
    promise: Vec<Promise>,
}

#[derive(Debug, Args)]
pub struct Doctor {
    /// Only try to listen on a port, which bash cannot do by itself
    #[arg(long, hide = true)]
    try_listen: bool,

    /// Only try to connect to this Unix socket
    #[arg(long, hide = true, value_name = "PATH")]
    try_connect: Option<PathBuf>,
}

impl Doctor {
    pub fn run(self, host: &Host) -> Finished {
        if self.try_listen {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        } else if let Some(path) = self.try_connect {
            UnixStream::connect(path)?;
        } else if !examine(host)? {
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn examine(host: &Host) -> Result<bool, Box<dyn Error>> {
    let mut out = io::stdout().lock();
    let mut healthy = true;
    let mut report = |says: &str, outcome: Result<&str, String>| {
        healthy &= outcome.is_ok();
        match outcome {
            Ok(how) => write_row(&mut out, &format!("ok    {says}"), 65, how),
            Err(why) => {
                writeln!(out, "FAIL  {says}")?;
                why.lines()
                    .try_for_each(|line| write_row(&mut out, "", 6, line))
            }
        }
    };
    let config = Scope::default()
        .policy(host)
        .map_err(|error| error.to_string());
    report("Your config loads", config.map(|_| ""))?;
    let probe = host.state_dir().join(format!(".doctor-{}", process::id()));
    let state = store::replace(&probe, b"\n").and_then(|()| store::remove(&probe));
    let state = state.map(|()| "").map_err(|error| error.to_string());
    report("The state folder can be written", state)?;

    let trial = Trial::new(host)?;
    let profile = trial.pi_perm(&["profile", "--", "./program"])?;
    let profile = String::from_utf8_lossy(&profile.stdout);
    let mechanism = profile
        .lines()
        .find_map(|line| line.strip_prefix("enforced"));
    let promises: Promises = built_in!("doctor");
    let mut notes = Vec::new();
    for promise in &promises.promise {
        let how = if cfg!(target_os = "linux") {
            &promise.linux
        } else {
            "sandbox-exec"
        };
        let how = mechanism.filter(|_| how.is_empty()).map_or(how, str::trim);
        match (trial.attempt(promise)?, &promise.otherwise) {
            (Err(_), Some(note)) => notes.push(note.as_str()),
            (outcome, _) => report(&promise.says, outcome.map(|()| how))?,
        }
    }
    if cfg!(target_os = "macos") {
        notes.push(
            "The macOS backend has not yet been run on a Mac by its authors. The lines above were \
             tried just now, on this one.",
        );
    }
    for note in notes {
        write_row(&mut out, "note", 6, note)?;
    }
    Ok(healthy)
}

/// A home with a workspace, a secret, a private file and a server's socket in it.
struct Trial<'a> {
    host: &'a Host,
    home: tempfile::TempDir,
    workspace: PathBuf,
    binary: PathBuf,
    _server: UnixListener,
    /// Short enough for a socket's path, wherever home is.
    scratch: tempfile::TempDir,
}

impl<'a> Trial<'a> {
    fn new(host: &'a Host) -> Result<Self, Box<dyn Error>> {
        store::private_folder(&host.cache_dir())?;
        let home = tempfile::tempdir_in(host.cache_dir())?;
        let scratch = tempfile::tempdir_in("/tmp")?;
        let workspace = home.path().join("app");
        fs::create_dir_all(workspace.join(".git/hooks"))?;
        fs::write(workspace.join(".env"), "not a real secret")?;
        fs::write(home.path().join("notes"), "")?;
        Ok(Self {
            host,
            binary: host
                .binary
                .clone()
                .ok_or("cannot find pi-perm's own binary")?,
            _server: UnixListener::bind(scratch.path().join("socket"))?,
            home,
            workspace,
            scratch,
        })
    }

    /// Runs the attempt from a file, where the classifier cannot see it and only the kernel decides.
    fn attempt(&self, promise: &Promise) -> io::Result<Result<(), String>> {
        let script = format!(
            "if ({}) >/dev/null 2>&1; then echo did; else echo did not; fi",
            promise.attempt
        );
        fs::write(self.workspace.join("attempt"), script)?;
        let mode = promise.mode.as_deref().unwrap_or("standard");
        let ran = self.pi_perm(&["exec", "--mode", mode, "--", "bash", "./attempt"])?;
        Ok(match (ran.stdout.trim_ascii(), promise.succeeds) {
            (b"did", true) | (b"did not", false) => Ok(()),
            (b"did", false) => Err(format!("this was not stopped: {}", promise.attempt)),
            (b"did not", true) => Err(format!("this was stopped: {}", promise.attempt)),
            _ => Err(String::from_utf8_lossy(&ran.stderr).into_owned()),
        })
    }

    fn pi_perm(&self, arguments: &[&str]) -> io::Result<process::Output> {
        let mut command = process::Command::new(&self.binary);
        command.env_clear().envs(
            self.host
                .vars
                .iter()
                .filter(|(name, _)| name_listed(&KEPT, name)),
        );
        let socket = self.scratch.path().join("socket");
        let paths: [(_, &Path); 3] = [
            ("HOME", self.home.path()),
            ("PI_PERM", &self.binary),
            ("SOCKET", &socket),
        ];
        command
            .envs(paths)
            .env("OUTSIDE", process::id().to_string())
            .env("TRIAL_TOKEN", "x");
        command
            .args(arguments)
            .current_dir(&self.workspace)
            .stdin(Stdio::null())
            .output()
    }
}

impl Drop for Trial<'_> {
    /// Removes the `TMPDIR` that the trial's workspace was given.
    fn drop(&mut self) {
        let workspace = Workspace {
            roots: Vec::new(),
            project: self.host.resolve(&self.workspace).real,
        };
        let _ = fs::remove_dir_all(self.host.temp_dir().join(workspace.id()));
    }
}
