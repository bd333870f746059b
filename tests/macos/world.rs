//! A fixture, and plans for it that are made in this process.

use std::fs;

use pi_perm::internals::classify::Class;
use pi_perm::internals::host::Host;
use pi_perm::internals::policy::access::Access;
use pi_perm::internals::policy::settings::Settings;
use pi_perm::internals::policy::{Options, Permit, Policy};
use pi_perm::internals::sandbox::macos::Sandbox;
use pi_perm::internals::sandbox::{Plan, Spec};

use crate::common::Fixture;
use crate::seatbelt::Seatbelt;

pub fn policy(fixture: &Fixture) -> Policy {
    let host = Host {
        system: pi_perm::internals::host::System::Macos,
        home: fixture.home.clone(),
        cwd: fixture.workspace.clone(),
        binary: Some(fixture.binary.clone()),
        vars: std::sync::Arc::new([("PATH".into(), "/usr/bin:/bin".into())].into()),
    };
    Policy::load(&host, &Options::default()).unwrap()
}

pub fn access(fixture: &Fixture) -> Access {
    policy(fixture).access
}

pub fn sandbox(access: Access, class: Class, permits: &[Permit]) -> Sandbox {
    let spec = Spec {
        waits: false,
        class,
        permits: permits.iter().collect(),
        named: Vec::new(),
        background: false,
        is_shell: true,
        commands: Vec::new(),
        trace: false,
        description: "./program".into(),
    };
    let plan = Plan::new(access, &Settings::default(), spec).unwrap();
    // Nothing runs, and it is not beneath the fixture.
    fs::remove_dir(&plan.access.places.temp).unwrap();
    Sandbox::new(plan).unwrap()
}

pub fn seatbelt(sandbox: &Sandbox) -> Seatbelt {
    Seatbelt::load(&sandbox.to_string()).unwrap()
}

/// The profile that the real binary prints for a script.
#[track_caller]
pub fn printed(fixture: &Fixture, options: &[&str], script: &str) -> Seatbelt {
    let arguments = [&["profile", "--os", "macos"], options, &["--", script]].concat();
    Seatbelt::load(&fixture.run(&arguments).ok()).unwrap()
}
