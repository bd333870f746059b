//! The pipeline as a library: load a policy, decide, get approval, and run or defer. It prints
//! nothing.

#![forbid(unsafe_code)]

mod aftermath;
pub mod diff;
mod gate;
mod launch;
mod losses;
mod registries;
mod suggest;
pub mod undo;

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

pub use aftermath::how_to_grant;
pub use gate::{Clearance, Gate};
pub use launch::{Ended, Launch};
pub use registries::{run_read_only, with_registries};

use crate::host::Host;
use crate::policy::{self, Kind, Options, Policy, Request, Verdict};
use crate::{approval, sandbox, store};

/// The most folders whose policy an engine keeps loaded.
const MOST_POLICIES: usize = 256;

/// Why the engine could not finish. Nothing is allowed then.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The config or the request is at fault.
    #[error(transparent)]
    Policy(#[from] policy::Error),
    /// The judge or the user could not be heard.
    #[error(transparent)]
    Approval(#[from] approval::Error),
    /// The sandbox could not be built or entered.
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    /// pi-perm's state could not be read or written.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// This command could not be started.
    #[error("cannot run {0}: {1}")]
    Start(String, std::io::Error),
}

/// The policy of each folder that requests are made in.
pub struct Engine {
    host: Host,
    options: Options,
    loaded: HashMap<PathBuf, Policy>,
}

impl Engine {
    /// Fails if the policy of the host's current folder does not load.
    pub fn new(host: &Host, mut options: Options) -> Result<Self, Error> {
        for folder in &mut options.workspaces {
            *folder = host.absolute(folder);
        }
        let loaded = HashMap::from([(host.cwd.clone(), Policy::load(host, &options)?)]);
        Ok(Self {
            host: host.clone(),
            options,
            loaded,
        })
    }

    /// The policy in `folder`, or in the current folder.
    pub fn policy(&mut self, folder: Option<&Path>) -> Result<&Policy, Error> {
        if self.loaded.len() > MOST_POLICIES {
            self.loaded.clear();
        }
        let folder = self.host.absolute(folder.unwrap_or(Path::new("")));
        Ok(match self.loaded.entry(folder) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let policy = Policy::load(&self.host.in_folder(new.key()), &self.options)?;
                new.insert(policy)
            }
        })
    }
}

/// The verdict on a request that is made in the policy's folder. It asks package managers if a host depends on them.
pub fn decide(policy: &Policy, request: &Request) -> Result<Verdict, Error> {
    let verdict = policy.decide(request)?;
    if verdict
        .needs
        .iter()
        .any(|need| need.permit.kind == Kind::Host)
        && let Cow::Owned(informed) = with_registries(policy)
    {
        return Ok(informed.decide(request)?);
    }
    Ok(verdict)
}
