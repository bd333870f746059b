//! An allowed command cannot tell that a guard answers its calls: it gets the same results, errors
//! and files as in plain bash, whatever signals arrive and whatever other commands do.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;

mod differential;
mod files;
mod neighbours;
mod races;
mod signals;

use common::hosts::linux::{DOCKER_REFUSES, capped, refusing};
use common::{CANARY, Fixture};

/// A workspace with a secret, so that the guard answers reads too.
fn beside_a_secret() -> Fixture {
    let fixture = Fixture::new();
    fixture.write(".env", CANARY);
    fixture.write(".git/info/exclude", ".env\n");
    fixture
}

/// Runs a test on each kind of host where the guard works differently: this one, Linux 6.1 and 5.15
/// as far as a cap imitates them, and Docker.
fn on_each_kind_of_host(test: impl Fn(&Fixture) + Sync) {
    test(&beside_a_secret());
    if std::env::var_os("PI_PERM_TEST_HOSTS").is_some_and(|hosts| hosts == "native") {
        return;
    }
    for abi in [2, 1] {
        eprintln!("host: ABI {abi}");
        test(&capped(beside_a_secret(), abi));
    }
    eprintln!("host: Docker");
    refusing(&DOCKER_REFUSES, libc::EPERM, || test(&beside_a_secret()));
}

/// How often a test that depends on timing is repeated: `PI_PERM_TEST_ROUNDS`, or else once.
fn rounds() -> u32 {
    std::env::var("PI_PERM_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Runs a script that is not shown to the classifier, and gives its output.
#[track_caller]
fn run(fixture: &Fixture, script: &str) -> String {
    fixture.write("script", script);
    let ran = fixture.exec("bash script");
    assert_eq!(ran.stderr, "", "{script}");
    ran.ok()
}
