//! The macOS backend: the plan as a Seatbelt profile, which `sandbox-exec` applies.
//!
//! It compiles on every system, so that the profile can be shown and tested on any. There is no
//! guard here: what the guard decides call by call is settled before the command starts, or
//! checked once it has ended.

#![forbid(unsafe_code)]

mod changes;
mod files;
mod git;
mod launch;
mod network;
pub mod patterns;
mod pending;
mod reach;
mod repositories;
pub mod sbpl;
mod scene;
mod trace;
mod walk;

use std::fmt::{self, Display, Formatter};
use std::path::Path;

#[cfg(any(target_os = "macos", feature = "internals"))]
pub use launch::die_of;

use changes::Changes;
use launch::Launch;
use repositories::Baseline;
use sbpl::Profile;
use scene::Scene;
use trace::Trace;

use super::proxy::Proxy;
use super::{Error, Log, Plan, Program, Report, cannot};
use crate::host::System;
use crate::policy::access::{Op, Region};
use crate::policy::{Kind, Permit};
use crate::text::{printable, printable_path};

/// The folder that `policies/macos.sb` refuses even to look up.
const MARK: &str = "/private/var/empty";

/// The system's programs that the backend runs, by paths that no user can write to.
#[derive(Debug, Clone, Copy)]
pub struct Tools<'a> {
    pub sandbox_exec: &'a Path,
    pub log: &'a Path,
}

/// A sandbox that is worked out and ready to be entered.
pub struct Sandbox {
    plan: Plan,
    scene: Scene,
    profile: Profile,
    proxy: Option<Proxy>,
    trace: Option<Trace>,
    log: Log,
}

impl Sandbox {
    /// Fails if the plan cannot be said in a profile.
    pub fn new(mut plan: Plan) -> Result<Self, Error> {
        if is_nested() {
            return Err(already_confined());
        }
        if !cfg!(target_os = "macos") {
            suppose_system_folders(&mut plan);
        }
        // Apple's git and clang look themselves up in this file, and the shared one is protected.
        let lookups = plan.access.places.temp.join("xcrun_db");
        plan.environment.insert("xcrun_db".into(), lookups.into());
        network::steer_java(&mut plan);

        let log = Log::default();
        let proxy = Proxy::for_plan(&mut plan)?;
        let trace = plan.trace.then(Trace::start).transpose()?;
        let scene = Scene::look(&plan);
        let tag = trace.as_ref().map(|trace| trace.tag.as_str());
        Ok(Self {
            profile: profile(&plan, &scene, proxy.as_ref().map(Proxy::port), tag)?,
            plan,
            scene,
            proxy,
            trace,
            log,
        })
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What enforces this sandbox.
    pub fn mechanism(&self) -> String {
        match self.proxy {
            Some(_) => "Seatbelt (sandbox-exec) and the proxy".into(),
            None => "Seatbelt (sandbox-exec)".into(),
        }
    }

    /// Runs the program to its end.
    pub fn run(self, program: &Program, _: Option<super::Afterwards<'_>>) -> Result<Report, Error> {
        let tools = Tools {
            sandbox_exec: Path::new("/usr/bin/sandbox-exec"),
            log: Path::new("/usr/bin/log"),
        };
        self.run_with(tools, program)
    }

    /// [`run`](Self::run), for where the system's programs are elsewhere.
    pub fn run_with(self, tools: Tools<'_>, program: &Program) -> Result<Report, Error> {
        let (plan, scene, log) = (&self.plan, &self.scene, &self.log);
        let access = &plan.access;
        let launch = Launch::new(tools.sandbox_exec, plan, &self.profile)?;
        let shared = log.clone();
        let note = move |host, reason: &str, grantable| {
            shared.refuse(Permit::new(Kind::Host, host), reason, grantable)
        };
        let proxy = self
            .proxy
            .map(|proxy| proxy.start(Box::new(note)))
            .transpose();
        proxy.map_err(cannot("start the proxy"))?;
        let guards_git = !access.read_only && !access.opens_sensitive(Op::Write);
        pending::catch_up(access, log)?;
        let baseline = guards_git.then(|| Baseline::of(&scene.repositories));
        let record = baseline
            .as_ref()
            .map(|baseline| pending::record(access, baseline));
        let record = record.transpose()?;
        let changes = Changes::prepare(plan, scene, log)?;

        let status = launch.run(program);
        if let Some(baseline) = baseline {
            baseline.enforce(access, &scene.surveyed, log);
        }
        drop(record);
        changes.finish(log);
        let status = status?;
        if let Some(trace) = &self.trace {
            trace.collect(tools.log, access, log);
        }
        Ok(log.take(status))
    }
}

/// The profile, with what else `sandbox-exec` is given as comments on top.
impl Display for Sandbox {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "; class {}, enforced by {}",
            self.plan.class,
            self.mechanism()
        )?;
        for name in &self.plan.removed {
            writeln!(f, "; unset {}", printable_path(name.as_ref()))?;
        }
        for definition in self.profile.definitions() {
            writeln!(f, "; {}", printable(&definition.to_string_lossy()))?;
        }
        f.write_str(self.profile.text())
    }
}

/// Whether this process is inside a pi-perm sandbox. No variable can fake or hide the answer.
pub fn is_nested() -> bool {
    let refused = Path::new(MARK).symlink_metadata().err();
    refused.and_then(|error| error.raw_os_error()) == Some(libc::EPERM)
}

fn already_confined() -> Error {
    Error::Host(
        "this process is in a sandbox already, and macOS allows no second one inside it. Run the \
         command by itself, or start pi-perm outside that sandbox. Nothing was run."
            .into(),
    )
}

fn profile(
    plan: &Plan,
    scene: &Scene,
    proxy: Option<u16>,
    tag: Option<&str>,
) -> Result<Profile, Error> {
    let mut profile = Profile::new(tag);
    profile.include(include_str!("../../../policies/macos.sb"));
    if plan.network.is_some() {
        profile.include(include_str!("../../../policies/macos-programs.sb"));
    }
    if scene.keychain {
        profile.include(include_str!("../../../policies/macos-keychain.sb"));
    }
    network::add(&mut profile, plan, proxy)?;
    files::add(&mut profile, plan, scene)?;
    Ok(profile)
}

/// Only folders that exist have a region, and a Mac's do not exist on other systems.
fn suppose_system_folders(plan: &mut Plan) {
    let regions = &mut plan.access.places.regions;
    for (folders, region) in [
        (&System::Macos.lists().system, Region::Readable),
        (&System::Macos.lists().scratch, Region::Scratch),
    ] {
        for folder in folders.iter().map(Path::new) {
            if !regions.iter().any(|(path, _)| path == folder) {
                regions.push((folder.to_owned(), region));
            }
        }
    }
}

/// On Linux this keeps commands from changing files. A Mac has no guard that could wait for it.
#[derive(Debug)]
pub struct Pause;

impl Pause {
    pub fn begin(_: &crate::policy::access::Access) -> Result<Self, crate::store::Error> {
        Ok(Self)
    }
}
