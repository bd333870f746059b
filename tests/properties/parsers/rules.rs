//! Permission rules.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use pi_perm::internals::policy::Decision;
use pi_perm::internals::policy::access::{Access, Op, Workspace};
use pi_perm::internals::policy::config::{Scope, Source};
use pi_perm::internals::policy::path_rule::PathRule;
use pi_perm::internals::policy::rule::{self, Anchors, CommandPattern, Rule};
use regex_lite::Regex;

use super::{HOST, Parser, read_script};

pub const PARSER: Parser = Parser {
    check,
    samples: &[
        "Bash(npm run test:*)",
        "Bash(git * 'a b' *)",
        "Read(~/a/**/*.{c,h})",
        "Edit(!./[a-c]?/)",
        "WebFetch(domain:*.a.test:80)",
        "mcp__docs__*",
        "subagent(model:big*)",
        "git *main*\ngit push origin main",
        "timeout 5 python3 -m pytest -k a",
    ],
    tokens: " ¦\t¦\n¦(¦)¦*¦**¦ *¦:*¦:¦/¦//¦.¦..¦~¦!¦?¦[¦]¦{¦}¦,¦\\¦'¦\"¦|¦-¦é¦\u{a0}¦\x1b¦a¦__",
};

/// Another tool's file, whose allow rules [`rule::install`] hands back.
static SOURCE: LazyLock<Arc<Source>> =
    LazyLock::new(|| Source::new(&HOST, HOST.cwd.join("rules.json"), Scope::Global, false));

fn check(input: &[u8]) {
    if let Ok(text) = str::from_utf8(input) {
        a_rule_reads_back_as_itself(text);
        a_saved_path_rule_opens_that_path_alone(text);
        a_saved_command_rule_allows_that_command(text);
        a_star_is_any_text(text);
        the_order_of_flags_never_escapes_a_rule(text);
    }
}

fn a_rule_reads_back_as_itself(text: &str) {
    for decision in [Decision::Allow, Decision::Deny] {
        let parsed = Rule::parse(decision, text, &SOURCE);
        let shown = parsed
            .as_ref()
            .map_or_else(ToString::to_string, Rule::to_string);
        assert!(!shown.contains(char::is_control), "{shown:?}");
        let Ok(rule) = parsed else { continue };
        let spaced = match rule.text.strip_suffix(')') {
            Some(open) => format!(" {} )\r\n", open.replacen('(', " ( ", 1)),
            None => format!(" {}\r\n", rule.text),
        };
        for written in [&rule.text, &spaced] {
            let again = Rule::parse(decision, written, &SOURCE).unwrap();
            assert_eq!(
                (again.subject, again.inert),
                (rule.subject.clone(), rule.inert)
            );
        }
        for anchored in anchored(&rule) {
            assert!(anchored.base.is_absolute(), "{anchored:?}");
            let beneath = anchored.base.join(text.trim_start_matches('/'));
            assert!(
                anchored.matches(&beneath) || anchored.glob.is_some(),
                "{anchored:?}"
            );
        }
    }
}

fn anchored(rule: &Rule) -> Vec<PathRule> {
    static ACCESS: LazyLock<Access> =
        LazyLock::new(|| Access::new(&HOST, Workspace::find(&HOST, &[]).unwrap(), Vec::new()));
    let anchors = Anchors {
        host: &HOST,
        workspace: &ACCESS.places.workspace,
    };
    let mut access = ACCESS.clone();
    let for_tools = rule::install(anchors.anchor_all([rule].into_iter()), &mut access);
    [for_tools, access.rules].concat()
}

fn a_saved_path_rule_opens_that_path_alone(text: &str) {
    let names = text
        .split(['/', '\0'])
        .filter(|name| !["", ".", ".."].contains(name));
    let path = PathBuf::from_iter(["/nowhere"].into_iter().chain(names));
    let saved = rule::for_path(Op::Read, &path);
    let rules = anchored(&Rule::parse(Decision::Allow, &saved, &SOURCE).unwrap());
    let found = Vec::from_iter(rules.iter().map(|rule| (&*rule.base, rule.glob.is_some())));
    assert_eq!(found, [(Path::new(&path), false)], "{saved:?}");
}

fn a_saved_command_rule_allows_that_command(script: &str) {
    for part in read_script(script)
        .into_iter()
        .flat_map(|effects| effects.parts)
    {
        if let Some(pattern) = &part.spellings.suggestion {
            let rule = Rule::parse(Decision::Allow, &format!("Bash({pattern})"), &SOURCE).unwrap();
            let allowed = part.spellings.allow.as_deref().unwrap();
            let fits = matches!(&rule.subject, rule::Subject::Command(p) if p.allows(&Vec::from_iter(allowed.split(' ').filter(|w| !w.is_empty())).join(" ")));
            assert!(
                fits && pattern
                    .replace("\\*", "")
                    .trim_end_matches(" *")
                    .find('*')
                    .is_none(),
                "{pattern:?}: {part:?}"
            );
        }
    }
}

fn the_order_of_flags_never_escapes_a_rule(text: &str) {
    let letters = Vec::from_iter(text.chars().filter(char::is_ascii_alphabetic).take(8));
    let flags = String::from_iter(letters.iter().rev().map(|letter| format!("-{letter} ")));
    let parts = read_script(&format!("rm x {flags}")).unwrap().parts;
    let catches =
        |pattern: &str| CommandPattern::new(pattern).matches_reordered(&parts[0].spellings);
    let bundle = String::from_iter(&letters);
    assert_eq!(
        catches(&format!("rm -{bundle} *")),
        !letters.is_empty(),
        "{flags}"
    );
    assert!(!catches(&format!("rm -{bundle}1 *")), "{flags}");
    // Whatever else the pattern is, it gets an answer.
    catches(text);
}

/// The first line is a pattern, and the rest a command.
fn a_star_is_any_text(text: &str) {
    let Some((pattern, command)) = text.split_once('\n') else {
        return;
    };
    // Quotes, blanks and a star at the end have meanings of their own.
    let pattern = pattern.replace(['\'', '"', '\\', ' ', '\t', ':'], "_");
    let command = command.replace(['\'', '"', '\\', ' ', '\t', ':'], "_");
    let pieces = Vec::from_iter(pattern.split('*').map(regex_lite::escape));
    if let Ok(regex) = Regex::new(&format!("(?s)^{}$", pieces.join(".*"))) {
        let matches = CommandPattern::new(&pattern).matches(&command);
        assert_eq!(
            matches,
            regex.is_match(&command),
            "{pattern:?} on {command:?}"
        );
    }
}
