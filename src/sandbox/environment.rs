//! Keeping secrets out of a command's environment.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::host::Host;
use crate::host::paths::name_listed;
use crate::policy::access::is_secret_variable;
use crate::policy::settings::Settings;
use crate::policy::{Kind, Permit};

/// The variables that a command gets, and the names of those that it does not.
pub fn scrub(
    host: &Host,
    settings: &Settings,
    permits: &[&Permit],
) -> (BTreeMap<OsString, OsString>, Vec<OsString>) {
    // No secret is copied, so that the guard has only the original to wipe.
    let (removed, kept): (Vec<_>, Vec<_>) = host.vars.iter().partition(|(name, value)| {
        is_secret_variable(name, value)
            && !name_listed(&settings.keep_env, name)
            && !permits
                .iter()
                .any(|p| p.kind == Kind::Env && **name == *p.resource)
    });
    let kept = kept
        .into_iter()
        .map(|(name, value)| (name.clone(), value.clone()));
    (
        kept.collect(),
        removed.into_iter().map(|(name, _)| name.clone()).collect(),
    )
}
