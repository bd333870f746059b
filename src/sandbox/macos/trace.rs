//! Finding a command's denials in the system log, for `--trace`.
//!
//! A command sees only EPERM. The log may be late or thinned out, so this is an aid and no proof
//! that nothing else was denied.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::policy::access::{Access, Op};
use crate::policy::{Kind, Permit};
use crate::sandbox::{Error, Log, cannot};

/// How long the kernel is given to hand its last reports to the log.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Trace {
    /// What the profile marks this command's denials with.
    pub tag: String,
    started: Instant,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "eventMessage")]
    message: String,
}

impl Trace {
    pub fn start() -> Result<Self, Error> {
        let mark = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()));
        Ok(Self {
            tag: format!("pi-perm-{:016x}", mark.map_err(cannot("mark the trace"))?),
            started: Instant::now(),
        })
    }

    /// `reader` is the system's `log` program.
    pub fn collect(&self, reader: &Path, access: &Access, log: &Log) {
        thread::sleep(SETTLING);
        // Any process can log a message. Only the kernel's have process 0.
        let predicate = format!("processID == 0 AND eventMessage CONTAINS \"{}\"", self.tag);
        let span = format!("{}m", self.started.elapsed().as_secs() / 60 + 1);
        let mut show = Command::new(reader);
        show.args([
            "show",
            "--style",
            "ndjson",
            "--last",
            &span,
            "--predicate",
            &predicate,
        ]);
        let output = match show.stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => output.stdout,
            failed => {
                let stderr = |output: std::process::Output| {
                    String::from_utf8_lossy(&output.stderr).into_owned()
                };
                let why = failed.map_or_else(|error| error.to_string(), stderr);
                return log.notice(format!("cannot read the system log: {}", why.trim()));
            }
        };
        let lines = output.split(|byte| *byte == b'\n');
        for event in lines.filter_map(|line| serde_json::from_slice::<Event>(line).ok()) {
            if let Some((operation, target)) = denial(&event.message, &self.tag) {
                note(access, log, operation, target);
            }
        }
    }
}

/// The operation and its target in `Sandbox: cat(12) deny(1) file-read-data /path\nTAG`.
fn denial<'a>(message: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    let (report, _) = message.rsplit_once(tag)?;
    let (_, rest) = report.split_once(") deny(")?.1.split_once(") ")?;
    let rest = rest.strip_suffix('\n').unwrap_or(rest);
    Some(rest.split_once(' ').unwrap_or((rest, "")))
}

fn note(access: &Access, log: &Log, operation: &str, target: &str) {
    let op = match operation {
        "network-outbound" if target.starts_with('/') => {
            let permit = Permit::new(Kind::Socket, target);
            return log.refuse(permit, "it is a socket outside the sandbox", true);
        }
        "network-outbound" => {
            let permit = Permit::new(Kind::Host, target.trim_start_matches("remote:"));
            return log.refuse(permit, "the program did not use the proxy", false);
        }
        "network-bind" | "network-inbound" if target.starts_with('/') => {
            let permit = Permit::new(Kind::Socket, target);
            return log.refuse(permit, "it is a socket outside TMPDIR", true);
        }
        "network-bind" | "network-inbound" => {
            return log.refuse(Permit::new(Kind::Listen, ""), "listening is off", true);
        }
        "mach-lookup" if target == "com.apple.securityd.xpc" => {
            let keychain = access.host.locate(crate::policy::access::KEYCHAIN);
            let permits = keychain.map(|file| Permit::for_path(Op::Read, &file.real));
            return permits
                .into_iter()
                .for_each(|p| log.refuse(p, &crate::policy::access::Barrier::Secret, true));
        }
        _ if operation.starts_with("file-write") || operation == "file-link" => Op::Write,
        _ if operation.starts_with("file-") || operation.starts_with("process-exec") => Op::Read,
        // Every program asks for services and settings that it can do without.
        _ if ["mach-", "sysctl-", "user-preference-"]
            .iter()
            .any(|p| operation.starts_with(p)) =>
        {
            return;
        }
        _ => return log.notice(format!("the sandbox refused {operation} {target}")),
    };
    let path = Path::new(target);
    let permit = Permit::for_path(op, path);
    match access.check(path, op) {
        Err(barrier) => log.refuse(permit, &barrier, barrier.grantable()),
        Ok(()) => log.refuse(permit, "on macOS it could lead to something guarded", false),
    }
}
