//! How the mode and the rules treat one path, host, variable, socket or port.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::findings::Requirement;
use crate::classify::{Command, PathOp, PathUse};
use crate::host::paths::{name_listed, resolve, resolve_entry};
use crate::policy::access::hosts::{self, Endpoint};
use crate::policy::access::{Barrier, Op, Region, Secrets, Zone, is_secret_variable};
use crate::policy::path_rule::PathRule;
use crate::policy::settings::Listen;
use crate::policy::{Decision, Kind, Need, Outcome, Permit, Policy, Request, Setting, rule};

impl Policy {
    /// Judges one explicit request. `None` means that it is allowed already. In the need, a path
    /// is the real one.
    pub fn need(&self, permit: Permit) -> Option<Need> {
        let named = || self.access.host.absolute(Path::new(&permit.resource));
        let requirement = match permit.kind {
            Kind::Read => self.of_path(&named(), PathOp::Read).1,
            Kind::Write => self.of_path(&named(), PathOp::Write).1,
            Kind::Run => return self.need_to_run(permit),
            Kind::Env if self.keeps_variable(&permit.resource) => Requirement::Open,
            Kind::Env => Requirement::Needs(self.sensitive(permit, "it may hold a secret")),
            Kind::Unsandboxed => {
                Requirement::Needs(self.sensitive(permit, "nothing would confine the command"))
            }
            Kind::Socket => self.of_socket(&permit.resource),
            Kind::Listen if self.settings.listen == Listen::Loopback => Requirement::Open,
            Kind::Listen => self.outside(permit, "listening on a port is off"),
            Kind::Host => self.of_host(&permit.resource),
        };
        match requirement {
            Requirement::Open => None,
            // The mode has no objection, but only a grant opens it for a command that does not
            // name it.
            Requirement::Opens(permit) => Some(Need::new(
                permit,
                Some(Zone::External),
                Outcome::Judge,
                "the mode opens it only for a command that names it",
            )),
            Requirement::Needs(need) => Some(need),
        }
    }

    /// What stands in the way of `op` on a path that is known to be real.
    pub fn need_at(&self, real: &Path, op: Op) -> Option<Need> {
        match self.behind(self.access.check(real, op).err(), real, op) {
            Requirement::Needs(need) => Some(need),
            Requirement::Open | Requirement::Opens(_) => None,
        }
    }

    fn need_to_run(&self, permit: Permit) -> Option<Need> {
        let request = Request::from(Command::Script(permit.resource.clone().into()));
        match self.decide(&request) {
            Ok(verdict) => (verdict.needs.into_iter()).find(|n| n.permit.kind == Kind::Run),
            Err(error) => Some(Need::new(permit, None, Outcome::Deny, error.to_string())),
        }
    }

    /// The real path behind a path that a request names, and how it stands.
    pub(super) fn of_path(&self, path: &Path, action: PathOp) -> (PathBuf, Requirement) {
        let (real, answer) = self.access.check_named(path, action);
        let requirement = self.behind(answer.err(), &real, action.into());
        (real, requirement)
    }

    /// How a real path stands, given what the access function puts in the way.
    pub(super) fn behind(&self, barrier: Option<Barrier>, real: &Path, op: Op) -> Requirement {
        let region = self.access.places.region(real);
        let stored = !matches!(region, Region::Temp | Region::Device);
        let blocked =
            (op == Op::Write && stored && self.never_writes()).then_some(Barrier::ReadOnly);
        let barrier = Barrier::worst([barrier, blocked]);
        let zone = match &barrier {
            None if region != Region::Workspace => return Requirement::Open,
            None => Zone::Workspace,
            Some(Barrier::Secret | Barrier::Protected) => Zone::Sensitive,
            // A link from outside into the workspace counts as outside.
            Some(Barrier::External) => self.access.zone(real, op).max(Zone::External),
            Some(_) => self.access.zone(real, op),
        };
        let outcome = match &barrier {
            None => self.mode.for_zone(zone, op),
            Some(Barrier::External) => {
                let outcome = self.mode.for_zone(zone, op);
                outcome.max(self.mode.for_zone(Zone::External, op))
            }
            Some(barrier) if barrier.grantable() => self.mode.for_zone(zone, op).max(Outcome::User),
            Some(_) => Outcome::Deny,
        };
        let permit = Permit::for_path(op, real);
        let reason = match (&barrier, outcome) {
            (None, Outcome::Allow) => return Requirement::Open,
            (Some(_), Outcome::Allow) => return Requirement::Opens(permit),
            (None, _) => format!("{} mode guards the workspace", self.mode.name),
            (Some(Barrier::ReadOnly), _) => format!("{} mode allows no writes", self.mode.name),
            (Some(barrier), _) => barrier.to_string(),
        };
        let savable = barrier == Some(Barrier::External);
        // Leave to write a secret would be leave to read it too.
        let is_openable = outcome == Outcome::User
            && matches!(
                (&barrier, op),
                (Some(Barrier::Secret), Op::Read) | (Some(Barrier::Protected), _)
            );
        Requirement::Needs(Need {
            permit,
            zone: Some(zone),
            outcome,
            reason,
            rules: Vec::from_iter(self.path_rule_to_save(real, op).filter(|_| savable)),
            by_hand: is_openable.then(|| Setting::Rule(rule::for_path(op, real))),
        })
    }

    /// A rule that names one path would open it even as a secret, so none is offered for a path that
    /// is sensitive or, by its name, may come to be. Nor is one that would open all of home.
    pub(super) fn path_rule_to_save(&self, real: &Path, op: Op) -> Option<String> {
        let risky = real.file_name().is_some_and(Secrets::is_secret_name)
            || self.access.zone(real, op) == Zone::Sensitive
            || self.access.host.home.starts_with(real);
        (!risky).then(|| rule::for_path(op, real))
    }

    pub(super) fn of_host(&self, host: &str) -> Requirement {
        let permit = Permit::new(Kind::Host, host);
        match self.settings.allows_host(host) {
            Decision::Allow => Requirement::Open,
            // What lies behind it is a credential, which the judge never decides about.
            Decision::Ask if Endpoint::parse(host).is_some_and(|it| it.is_link_local()) => {
                Requirement::Needs(self.sensitive(permit, hosts::LINK_LOCAL))
            }
            Decision::Ask => self.outside(permit, "the network settings leave it out"),
            Decision::Deny => Requirement::Needs(Need::new(
                permit,
                Some(Zone::External),
                Outcome::Deny,
                "the network settings deny it",
            )),
        }
    }

    /// Any socket may be a way to have an outside process run something, and its name cannot tell
    /// Docker's, tmux's or the session bus from a harmless one. So the judge never decides.
    fn of_socket(&self, name: &str) -> Requirement {
        let real = match name.starts_with('@') {
            true => PathBuf::from(name),
            false => resolve(&self.access.host.absolute(Path::new(name))).real,
        };
        if self.settings.sockets(&self.access).contains(&real) {
            return Requirement::Open;
        }
        let permit = Permit::new(Kind::Socket, real.to_string_lossy());
        let reason = "the program behind a socket acts outside the sandbox";
        Requirement::Needs(self.sensitive(permit, reason))
    }

    /// Whether a command finds this variable in its environment with no grant.
    pub(super) fn keeps_variable(&self, name: &str) -> bool {
        let (name, value) = (OsStr::new(name), self.access.host.var(name));
        name_listed(&self.settings.keep_env, name)
            || value.is_some_and(|value| !is_secret_variable(name, value))
    }

    pub(super) fn sensitive(&self, permit: Permit, reason: &str) -> Need {
        let denied = permit.kind == Kind::Unsandboxed && self.never_writes();
        let floor = if denied { Outcome::Deny } else { Outcome::User };
        Need::new(
            permit,
            Some(Zone::Sensitive),
            self.mode.for_zone(Zone::Sensitive, Op::Read).max(floor),
            reason,
        )
    }

    /// A step past the network settings is weighed as an external write, but no mode waives it.
    fn outside(&self, permit: Permit, reason: &str) -> Requirement {
        Requirement::Needs(Need::new(
            permit,
            Some(Zone::External),
            match self.mode.for_zone(Zone::External, Op::Write) {
                Outcome::Allow => Outcome::User,
                outcome => outcome,
            },
            reason,
        ))
    }
}

/// The allow rule for a named path. It must match both a link and the link's target.
pub fn allowing<'a>(rules: &'a [PathRule], named: &PathUse, real: &Path) -> Option<&'a PathRule> {
    rules.iter().find(|rule| {
        rule.decision == Decision::Allow
            && rule.covers(named.action.into())
            && rule.matches(real)
            && rule.matches(&resolve_entry(&named.path))
    })
}
