//! Putting paths and globs into a Seatbelt profile.

#[expect(dead_code, reason = "only paths are asked about here")]
#[path = "../../macos/seatbelt.rs"]
mod seatbelt;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use pi_perm::internals::policy::Decision;
use pi_perm::internals::policy::access::Op;
use pi_perm::internals::policy::path_rule::{Glob, PathRule};
use pi_perm::internals::sandbox::macos::patterns;
use pi_perm::internals::sandbox::macos::sbpl::{Filter, Profile};

use super::Parser;
use seatbelt::Seatbelt;

/// The first line of an input is a glob, and each of the others a path to try it on.
pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "**/*.{pem,key}\na/b.pem\nb.KEY\nb.key/c\npem",
        "a/**/[a-c]?\na/b/cd\na/cd\nacd",
        "[!x]*/**\nab/c\nx/c\nab",
        "a\") (allow default) (\"\na\") (allow default) (\"",
        "é.\\*+$\né.*+$\néx*+$",
    ],
    tokens: " ¦\n¦\"¦\\¦(¦)¦;¦#¦|¦^¦$¦+¦.¦-¦!¦,¦*¦**¦?¦/¦[¦]¦{¦}¦a¦A¦é¦\t",
};

const BASE: &str = "/nowhere";

fn check(input: &[u8]) {
    a_path_is_never_part_of_the_text(input);
    let Some((glob, rest)) = str::from_utf8(input).ok().and_then(|t| t.split_once('\n')) else {
        return;
    };
    let is_real = |path: &&str| path.split('/').all(|name| !["", ".", ".."].contains(&name));
    let paths = rest.split('\n').chain([glob]).filter(is_real);
    let paths = Vec::from_iter(paths.map(|path| Path::new(BASE).join(path)));
    // The model keeps each regex until its thread ends.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            a_name_matches_itself_alone(glob, &paths);
            seatbelt_lets_no_more_through_than_the_rule(glob, &paths);
        });
    });
}

/// `None` if it is past a limit.
fn profile(readable: Filter) -> Option<Profile> {
    let mut profile = Profile::new(None);
    profile.allow("why", "file-read*", readable).ok()?;
    Some(profile)
}

fn load(readable: Filter) -> Option<Seatbelt> {
    let profile = profile(readable)?;
    let definitions = profile
        .definitions()
        .map(|d| format!("; {}\n", d.display()));
    Some(Seatbelt::load(&(String::from_iter(definitions) + profile.text())).unwrap())
}

fn a_path_is_never_part_of_the_text(name: &[u8]) {
    let path = OsString::from_iter([OsStr::new(BASE), "/a".as_ref(), OsStr::from_bytes(name)]);
    let both = |path: &OsStr| profile(Filter::tree(path) & !Filter::entry(path));
    if let Some(profile) = both(&path) {
        assert_eq!(profile.text(), both(BASE.as_ref()).unwrap().text());
        let expected = OsString::from_iter(["-DP0=".as_ref(), &*path]);
        assert_eq!(Vec::from_iter(profile.definitions()), [expected]);
    }
}

fn a_name_matches_itself_alone(name: &str, paths: &[PathBuf]) {
    if name.is_empty() || name.contains(['*', '/']) {
        return;
    }
    let start = patterns::as_deep_as(BASE.as_ref());
    if let Some(seatbelt) = load(patterns::names(&start, &[name], patterns::ALONE)) {
        for path in paths {
            let same = path
                .as_os_str()
                .eq_ignore_ascii_case(format!("{BASE}/{name}"));
            assert_eq!(seatbelt.reads(path), same, "{name:?} on {path:?}");
        }
    }
}

fn seatbelt_lets_no_more_through_than_the_rule(pattern: &str, paths: &[PathBuf]) {
    // A rule's glob is made of whole names.
    let Some(glob) = Glob::new(pattern)
        .ok()
        .filter(|_| !pattern.split('/').any(str::is_empty))
    else {
        return;
    };
    for decision in [Decision::Allow, Decision::Deny] {
        let rule = PathRule {
            decision,
            op: Op::Read,
            base: BASE.into(),
            glob: Some(glob.clone()),
            exact: false,
            contents: false,
            spares_git: false,
            except: Vec::new(),
            text: String::new(),
        };
        let Some(seatbelt) = patterns::rule(&rule).ok().and_then(load) else {
            continue;
        };
        // `?` and `[...]` take one byte in a glob, and one character in the model.
        for path in paths
            .iter()
            .filter(|p| p.as_os_str().is_ascii() || !pattern.contains(['?', '[']))
        {
            let (theirs, ours) = (seatbelt.reads(path), rule.matches(path));
            let safe = theirs == ours || theirs == (decision == Decision::Deny);
            assert!(safe, "{decision:?} {pattern:?} on {path:?}");
        }
    }
}
