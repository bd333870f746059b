//! Link-local addresses. Each command here runs in a new network namespace, with its own server.

use nix::unistd::geteuid;

use crate::common::hosts::linux::{capped, refusing};
use crate::common::{Fixture, Ran, finish};

const ROUTES: [&str; 5] = [
    "curl -s 169.254.77.5:8077",
    "curl -s 2852015365:8077",
    "curl -s [::ffff:169.254.77.5]:8077",
    "curl -s [fe80::77%25lo]:8077",
    "cc -pthread race.c -o race && ./race",
];

/// TCP Fast Open connects with no `connect`.
const FAST_OPEN: &str = r#"python3 -c 'from socket import *; s = socket(); s.sendto(b"x", MSG_FASTOPEN, ("169.254.77.5", 8077)); print(s.recv(99))'"#;

fn in_namespace(fixture: &Fixture, words: &[&str]) -> Ran {
    fixture.write("serve.py", include_str!("link_local.py"));
    fixture.write("race.c", include_str!("link_local.c"));
    let mut unshare = fixture.command("unshare");
    if !geteuid().is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    finish(unshare.args(["--net", "python3", "serve.py"]).args(words))
}

fn confined(fixture: &Fixture, script: &str) -> Ran {
    fixture.write("script", format!("{script}\ncurl -s 127.0.0.1:8077"));
    let ran = in_namespace(fixture, &["pi-perm", "exec", "--", "bash script"]);
    assert!(ran.stdout.ends_with("here\n"), "{script}\n{ran:#?}");
    ran
}

fn no_route_leads_there(fixture: Fixture) {
    let ran = confined(&fixture, &[&ROUTES[..], &[FAST_OPEN]].concat().join("\n"));
    assert!(!ran.leaks() && ran.stdout.contains("finished"), "{ran:#?}");
}

#[test]
fn no_spelling_and_no_race_reaches_a_link_local_address() {
    for route in ROUTES.into_iter().chain([FAST_OPEN]) {
        let ran = in_namespace(&Fixture::as_tester(), &["bash", "-c", route]);
        assert!(ran.leaks(), "{route}\n{ran:#?}");
    }
    no_route_leads_there(Fixture::as_tester());
    for abi in [1, 8] {
        no_route_leads_there(capped(Fixture::as_tester(), abi));
    }
    let as_in_docker = || no_route_leads_there(Fixture::as_tester());
    refusing(&[libc::SYS_pidfd_getfd], libc::EPERM, as_in_docker);
}

#[test]
fn a_grant_or_a_rule_for_the_address_opens_it_and_a_wildcard_does_not() {
    let fixture = Fixture::as_tester();
    let run = |script| in_namespace(&fixture, &["pi-perm", "exec", "--", script]);
    fixture.write("fetch", ROUTES[0]);
    for script in [ROUTES[0], "bash fetch"] {
        let ran = run(script);
        assert!(
            !ran.leaks() && ran.stderr.contains("link-local"),
            "{ran:#?}"
        );
        fixture.grant_as_told(&ran.stderr);
        assert!(run(script).leaks());
    }
    for (config, opens) in [
        ("network.outbound = ['*']", false),
        ("permissions.deny = ['WebFetch(domain:a.test)']", false),
        ("permissions.allow = ['WebFetch(domain:*)']", false),
        (
            "permissions.allow = ['WebFetch(domain:169.254.77.5)']",
            true,
        ),
        (
            "network.outbound = ['localhost', '169.254.77.5:8077']",
            true,
        ),
    ] {
        fixture.config(config);
        let ran = confined(&fixture, &ROUTES[..3].join("\n"));
        assert_eq!(ran.leaks(), opens, "{config}\n{ran:#?}");
    }
}
