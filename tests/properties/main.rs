//! Each parser's properties, on seeded input. The targets in `.ci/fuzz` check the same ones.

mod parsers;

use std::fs;
use std::process::Command;

use fastrand::Rng;
use pi_perm::internals::policy::git::config;

use parsers::Parser;

/// Samples with a few changes each: `usual` many, times `PI_PERM_TEST_EFFORT` if that is set.
fn inputs(parser: &Parser, usual: u64) -> impl Iterator<Item = Vec<u8>> {
    let effort = std::env::var("PI_PERM_TEST_EFFORT").map_or(1, |times| times.parse().unwrap());
    (0..usual * effort).map(|seed| {
        let (mut random, mut input) = (Rng::with_seed(seed), Vec::new());
        for _ in 0..random.usize(1..8) {
            parser.mutate(&mut random, &mut input);
        }
        input
    })
}

fn check(parser: &Parser, usual: u64) {
    for input in inputs(parser, usual) {
        let held = std::panic::catch_unwind(|| (parser.check)(&input));
        assert!(held.is_ok(), "on b\"{}\"", input.escape_ascii());
    }
}

#[test]
fn shell() {
    check(&parsers::shell::PARSER, 600);
}

#[test]
fn arguments() {
    check(&parsers::arguments::PARSER, 1_000);
}

#[test]
fn sed_and_awk() {
    check(&parsers::sed_awk::PARSER, 2_000);
}

#[test]
fn rules() {
    check(&parsers::rules::PARSER, 1_000);
}

#[test]
fn git_config() {
    check(&parsers::git_config::PARSER, 3_000);
}

#[test]
fn proxy() {
    check(&parsers::proxy::PARSER, 10_000);
}

#[test]
#[cfg(target_os = "linux")]
fn guard() {
    check(&parsers::guard::PARSER, 10_000);
}

#[test]
#[cfg(target_os = "linux")]
fn socket_addresses() {
    use pi_perm::internals::sandbox::linux::parse::Address;
    let internet = |text: &str| Address::Internet(text.parse().unwrap());
    let v6 = |last: &[u8]| [&[0, 80][..], &vec![0; 20 - last.len()], last].concat();
    for (family, rest, expected) in [
        (
            libc::AF_INET,
            vec![0, 80, 10, 0, 0, 1],
            internet("10.0.0.1:80"),
        ),
        (libc::AF_INET, vec![0, 80, 10, 0, 0], Address::Other),
        (libc::AF_INET6, v6(&[1]), internet("[::1]:80")),
        (
            libc::AF_INET6,
            v6(&[255, 255, 10, 0, 0, 1]),
            internet("10.0.0.1:80"),
        ),
        (
            libc::AF_UNIX,
            b"/a\0/b".into(),
            Address::Path("/a".as_ref()),
        ),
        (libc::AF_UNIX, b"\0a\0".into(), Address::Abstract(b"a\0")),
        (libc::AF_UNIX, vec![], Address::Other),
        (libc::AF_UNSPEC, vec![0, 80, 10, 0, 0, 1], Address::Other),
    ] {
        let bytes = [&(family as u16).to_ne_bytes()[..], &rest].concat();
        assert_eq!(Address::parse(&bytes), expected);
    }
}

#[test]
fn sbpl() {
    check(&parsers::sbpl::PARSER, 300);
}

/// A config that only git accepted would have its hooks and includes left unprotected.
#[test]
fn git_finds_the_same_settings_in_a_config() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    // Before 2.45, git turned a tab between words into a space.
    let spaced = |listing: &[u8]| String::from_utf8_lossy(listing).replace(['\t', '\r'], " ");
    for input in inputs(&parsers::git_config::PARSER, 400) {
        fs::write(&file, &input).unwrap();
        let mut git = Command::new("git");
        git.args(["config", "--null", "--list", "--file"])
            .arg(&file);
        let theirs = git
            .current_dir(&folder)
            .env("HOME", folder.path())
            .output()
            .unwrap();
        let theirs = theirs.status.success().then(|| spaced(&theirs.stdout));
        let listed = |entry: config::Entry| match entry.value {
            Some(value) => format!("{}\n{}\0", spaced(entry.key.as_bytes()), spaced(&value)),
            None => format!("{}\0", spaced(entry.key.as_bytes())),
        };
        let ours = config::parse(&input).map(|entries| entries.into_iter().map(listed).collect());
        assert_eq!(ours, theirs, "on b\"{}\"", input.escape_ascii());
    }
}
