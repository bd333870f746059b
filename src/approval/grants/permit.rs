//! What may be granted, when a grant is made and again when it is used.

use std::path::{Path, PathBuf};

use super::{Flaw, Grant};
use crate::classify::{Command, PathOp};
use crate::host::paths::{name_listed, resolve, resolve_entry};
use crate::policy::access::hosts::Endpoint;
use crate::policy::access::{Access, Barrier, Op, Zone, lists};
use crate::policy::{Decision, Kind, Outcome, Permit, Policy};
use crate::text::{printable, printable_path};

/// Why something cannot be granted.
#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("`{0}` needs {1}")]
    Missing(Kind, &'static str),
    #[error("`{}` is not {}", printable(.0), .1)]
    Malformed(String, &'static str),
    #[error("{} cannot be granted: {}", printable(.0), printable(.1))]
    Forbidden(String, String),
    #[error("{} cannot be granted, since its name is not UTF-8: grant a folder above it, or rename it", printable_path(.0))]
    NotText(PathBuf),
}

/// The permit for a kind and a resource as the user typed them. `command` is the script that the
/// grant will be bound to.
pub fn permit(
    policy: &Policy,
    kind: Kind,
    resource: Option<&str>,
    command: Option<&str>,
) -> Result<Permit, Invalid> {
    let given = |what| {
        resource
            .filter(|text| !text.is_empty())
            .ok_or(Invalid::Missing(kind, what))
    };
    let malformed = |what| Invalid::Malformed(resource.unwrap_or_default().to_owned(), what);
    let resource = match kind {
        Kind::Read => file(policy, given("a path")?, Op::Read, command)?,
        Kind::Write => file(policy, given("a path")?, Op::Write, command)?,
        Kind::Run | Kind::Unsandboxed => match command {
            None => return Err(Invalid::Missing(kind, "--command SCRIPT")),
            Some(script) if resource.is_some_and(|text| text != script) => {
                return Err(malformed("the script after --command: leave it out"));
            }
            Some(script) => script.to_owned(),
        },
        Kind::Env => {
            let name = given("a variable's name")?;
            let is_name = name
                .chars()
                .all(|c| c.is_alphanumeric() || "_.-".contains(c));
            // It may be `NAME=secret`, so it is not repeated.
            is_name
                .then(|| name.to_owned())
                .ok_or(Invalid::Missing(kind, "a variable's name alone"))?
        }
        Kind::Socket => match given("a socket's path, or @NAME")? {
            name if name.starts_with('@') => name.to_owned(),
            path => text(resolve(&policy.access.host.absolute(Path::new(path))).real)?,
        },
        Kind::Listen => match resource.map(str::parse::<u16>) {
            None => String::new(),
            Some(Ok(port)) => port.to_string(),
            Some(Err(_)) => return Err(malformed("a port")),
        },
        Kind::Host => {
            let host = Endpoint::parse(given("a host")?);
            let host = host
                .ok_or_else(|| malformed("a host, *.domain or host:port"))?
                .to_string();
            if policy.settings.allows_host(&host) == Decision::Deny {
                return Err(Invalid::Forbidden(
                    host,
                    "the network settings deny it".into(),
                ));
            }
            host
        }
    };
    let permit = Permit { kind, resource };
    spelled_in_full(&permit).map(|()| permit)
}

/// A permit holds text, in which a byte that is not UTF-8 has become U+FFFD. It would open nothing.
pub fn spelled_in_full(permit: &Permit) -> Result<(), Invalid> {
    let path = Path::new(&permit.resource);
    let is_garbled = |part: &Path| {
        let name = part.file_name().unwrap_or_default().to_string_lossy();
        name.contains(char::REPLACEMENT_CHARACTER) && part.symlink_metadata().is_err()
    };
    match permit.kind.op().is_some() && path.ancestors().any(is_garbled) {
        true => Err(Invalid::NotText(path.into())),
        false => Ok(()),
    }
}

/// Whether a permit may be given for more than one command: not `unsandboxed`, and nothing sensitive.
pub fn is_repeatable(access: &Access, permit: &Permit) -> bool {
    match permit.kind.op() {
        Some(op) => access.zone(Path::new(&permit.resource), op) != Zone::Sensitive,
        None if permit.kind == Kind::Socket => {
            !name_listed(&lists().sensitive_sockets, permit.resource.as_ref())
        }
        None => permit.kind != Kind::Unsandboxed,
    }
}

/// Checks a stored grant against the files, the mode and the rules as they are now.
pub fn still_valid(policy: &Policy, grant: &Grant) -> Result<(), Flaw> {
    let permit = &grant.terms.permit;
    let path = Path::new(&permit.resource);
    // Only a write grant for one command can be meant for a symlink itself.
    let may_be_link = permit.kind == Kind::Write && grant.terms.binding.is_some();
    let real = || match may_be_link {
        true => resolve_entry(path),
        false => policy.access.host.resolve(path).real,
    };
    if path.is_absolute() && real() != path {
        return Err(Flaw::Redirected);
    }
    if grant.terms.session.is_some() && !is_repeatable(&policy.access, permit) {
        return Err(Flaw::Denied(
            "a sensitive path or socket is granted once at a time".into(),
        ));
    }
    // The verdict has already spoken on running the command.
    if permit.kind == Kind::Run {
        return Ok(());
    }
    let need = match permit.kind.op() {
        Some(op) if path.is_absolute() && !may_be_link => policy.need_at(path, op),
        _ => policy.need(permit.clone()),
    };
    match need {
        Some(need) if need.outcome == Outcome::Deny => Err(Flaw::Denied(need.reason)),
        _ => Ok(()),
    }
}

fn file(policy: &Policy, typed: &str, op: Op, command: Option<&str>) -> Result<String, Invalid> {
    let path = policy.access.host.absolute(Path::new(typed));
    let action = match op {
        Op::Read => PathOp::Read,
        Op::Write if command.is_some_and(|script| removes_link(policy, script, &path)) => {
            PathOp::Remove
        }
        Op::Write => PathOp::Write,
    };
    match policy.access.check_named(&path, action) {
        (real, Err(barrier @ (Barrier::State | Barrier::DenyRule(_)))) => {
            Err(Invalid::Forbidden(text(real)?, barrier.to_string()))
        }
        (real, _) => text(real),
    }
}

/// Whether `path` is a symlink that the script removes or replaces. It is then the link that needs
/// the grant, and not its target.
fn removes_link(policy: &Policy, script: &str, path: &Path) -> bool {
    if !path.is_symlink() {
        return false;
    }
    let verdict = policy.decide(&Command::Script(script.into()).into());
    let mut uses = verdict
        .iter()
        .flat_map(|verdict| &verdict.effects.parts)
        .flat_map(|part| &part.paths);
    uses.any(|named| {
        named.action == PathOp::Remove && resolve_entry(&named.path) == resolve_entry(path)
    })
}

fn text(path: PathBuf) -> Result<String, Invalid> {
    path.into_os_string()
        .into_string()
        .map_err(|name| Invalid::NotText(name.into()))
}
