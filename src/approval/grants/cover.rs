//! Whether what has been granted meets a need.

use std::path::Path;

use crate::host::paths::within;
use crate::policy::access::hosts::{Endpoint, HostFilter};
use crate::policy::access::{Access, Op, Zone};
use crate::policy::{Decision, Kind, Need, Outcome, Permit};

/// The needs that `permits` leave open. Nothing meets one that is denied.
pub fn unmet(access: &Access, permits: &[Permit], needs: &[Need]) -> Vec<Need> {
    let is_met = |need: &Need| {
        need.outcome != Outcome::Deny && permits.iter().any(|permit| meets(access, permit, need))
    };
    needs.iter().filter(|need| !is_met(need)).cloned().collect()
}

fn meets(access: &Access, permit: &Permit, need: &Need) -> bool {
    let (given, wanted) = (permit.resource.as_str(), need.permit.resource.as_str());
    if let (Some(given_op), Some(op)) = (permit.kind.op(), need.permit.kind.op()) {
        return op <= given_op
            && (given == wanted || opens_beneath(access, Path::new(given), need, op));
    }
    match permit.kind {
        Kind::Unsandboxed => true,
        kind if kind != need.permit.kind => false,
        // Such a grant applies only to the command that it is bound to.
        Kind::Run => true,
        Kind::Listen => given.is_empty() || given == wanted,
        Kind::Host => Endpoint::parse(wanted).is_some_and(|target| {
            let filter = HostFilter {
                allowed: Some(Vec::from_iter(Endpoint::parse(given))),
                ..HostFilter::default()
            };
            filter.decide(&target) == Decision::Allow
        }),
        _ => given == wanted,
    }
}

fn opens_beneath(access: &Access, folder: &Path, need: &Need, op: Op) -> bool {
    let path = Path::new(&need.permit.resource);
    if !within(path, folder) {
        return false;
    }
    // An ordinary file reached through a sensitive link is opened only by its own name.
    if need.zone == Some(Zone::Sensitive) && access.zone(path, op) != Zone::Sensitive {
        return false;
    }
    let mut opened = access.clone();
    opened.open(folder, op);
    opened.check(path, op).is_ok()
}
