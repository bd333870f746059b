//! What Pi itself tells the model to read: its docs, skills, and the rest of a long output.

use std::path::PathBuf;
use std::time::Duration;

use super::Error;
use crate::approval::grants::{Store, Terms};
use crate::host::paths::within;
use crate::policy::access::{Op, Zone};
use crate::policy::{Outcome, Permit, Policy};
use crate::store::audit::Decider;

/// The extension names them again with each prompt.
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Each session grant adds to the start of every command, so only this many outputs stay open.
const MOST_OUTPUTS: usize = 20;

const OUTPUT: &str = "it is the rest of a long output";

/// Gives the session a read grant for each of `paths` that is closed only for lying outside the
/// workspace. An `output` takes the place of the oldest, once there are enough.
pub fn open(policy: &Policy, paths: &[PathBuf], output: bool) -> Result<(), Error> {
    let host = &policy.access.host;
    let store = Store::new(host);
    let standing = store.standing(host, "")?;
    if output {
        let newest_first = standing.iter().rev().filter(|it| it.terms.reason == OUTPUT);
        store.revoke(&Vec::from_iter(
            newest_first.skip(MOST_OUTPUTS - 1).cloned(),
        ))?;
    }
    for path in paths {
        let Some(need) = policy.need(Permit::for_path(Op::Read, path)) else {
            continue;
        };
        // No rule could be saved for what is sensitive, or what a rule of the user's asks about.
        let is_plain = need.zone == Some(Zone::External)
            && need.outcome != Outcome::Deny
            && !need.rules.is_empty();
        let is_narrow = !within(&host.home, need.permit.resource.as_ref());
        if is_plain
            && is_narrow
            && standing
                .iter()
                .all(|grant| grant.terms.permit != need.permit)
        {
            store.issue(Terms {
                session: host.session().map(Into::into),
                by: Decider::Rule,
                reason: if output { OUTPUT } else { "" }.into(),
                ..Terms::new(&need.permit, LIFE)
            })?;
        }
    }
    Ok(())
}
