//! The credentials that a command's programs log in with.

use std::cell::LazyCell;
use std::path::Path;

use super::findings::{Findings, Requirement};
use crate::classify::{Class, Effects, Part, PathOp, PathUse};
use crate::policy::access::{Barrier, Op, Zone};
use crate::policy::spelling::single_spaced;
use crate::policy::tools::tools;
use crate::policy::{Decision, Kind, Need, Outcome, Permit, Policy, Setting};

impl Policy {
    pub(super) fn add_logins(&self, effects: &Effects, findings: &mut Findings) {
        let unprompted = LazyCell::new(|| self.may_log_in(effects, |part| self.is_listed(part)));
        let listable =
            LazyCell::new(|| self.may_log_in(effects, |part| self.pattern_to_save(part).is_some()));
        for part in &effects.parts {
            findings.add(match self.of_login(part) {
                Requirement::Needs(need) if *unprompted && self.waivable(&need) => {
                    Requirement::Opens(need.permit)
                }
                // A rule for the file would open the credential to `cat` as well.
                Requirement::Needs(need) => {
                    let helps = self.waivable(&need) && *listable && !self.is_listed(part);
                    let pattern = self.pattern_to_save(part).filter(|_| helps);
                    Requirement::Needs(Need {
                        rules: Vec::new(),
                        by_hand: pattern.map(|it| Setting::Credentials(it.to_owned())),
                        ..need
                    })
                }
                requirement => requirement,
            });
            self.add_for_remotes(part, findings);
            self.add_for_macos(part, |need| *unprompted && self.waivable(need), findings);
            for file in &part.settings_files {
                let (real, answer) = self.access.check_named(file, PathOp::Read);
                if answer == Err(Barrier::External) && !real.is_dir() {
                    findings.opens.push(Permit::for_path(Op::Read, &real));
                }
            }
        }
    }

    /// What a program reads to log in: a variable if one is set, else a file.
    fn of_login(&self, part: &Part) -> Requirement {
        let is_set = |name: &&String| self.access.host.var(name).is_some();
        let files = &part.credential_files;
        match part.credential_vars.iter().find(is_set) {
            Some(name) if self.keeps_variable(name) => Requirement::Open,
            Some(name) => {
                let permit = Permit::new(Kind::Env, name);
                match self.access.sensitive {
                    Some(_) => Requirement::Opens(permit),
                    None => {
                        Requirement::Needs(self.sensitive(permit, "the program logs in with it"))
                    }
                }
            }
            None => match files.iter().find(|file| file.exists()).or(files.first()) {
                Some(file) => self.of_path(file, PathOp::Read).1,
                None => Requirement::Open,
            },
        }
    }

    fn is_listed(&self, part: &Part) -> bool {
        let text = part.spellings.allow.as_deref().map(single_spaced);
        let mut patterns = self.config.credentials.iter();
        text.is_some_and(|text| patterns.any(|pattern| pattern.allows(&text)))
    }

    /// Whether every part that logs in is `named`, and the other parts only read. The credential is
    /// open to the whole script, so no part may show a way to get at it.
    fn may_log_in(&self, effects: &Effects, named: impl Fn(&Part) -> bool) -> bool {
        let fits = |part: &Part| {
            let logs_in = !part.credential_files.is_empty() || !part.credential_vars.is_empty();
            let welcome = if logs_in {
                named(part)
            } else {
                part.class == Class::ReadOnly
            };
            welcome && is_spelled_out(&part.text) && part.paths.iter().all(|p| self.is_plain(p))
        };
        effects.opaque.is_none() && effects.parts.iter().all(fits)
    }

    /// Whether a path is no secret, and no folder that could hold the credential or a link to it.
    fn is_plain(&self, named: &PathUse) -> bool {
        let (real, answer) = self.access.check_named(&named.path, named.action);
        answer.is_ok()
            && self.access.zone(&real, Op::Read) != Zone::Sensitive
            && !(named.action == PathOp::Read && real.is_dir())
    }

    /// `[credentials]` lifts the mode's prompt, but no deny and no ask rule.
    fn waivable(&self, need: &Need) -> bool {
        let path = Path::new(&need.permit.resource);
        let mut asking = (self.access.rules.iter()).filter(|rule| rule.decision == Decision::Ask);
        need.outcome != Outcome::Deny && !asking.any(|r| r.covers(Op::Read) && r.matches(path))
    }
}

/// Whether a command's text shows all that it works on: it has no expansion or glob, and no word
/// that reads the environment or takes its operands from elsewhere.
fn is_spelled_out(text: &str) -> bool {
    let (mut quote, mut chars) = (None, text.chars());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$' | '`') | (None, '*' | '?' | '[') => return false,
            (None, '\'' | '"') => quote = Some(c),
            _ => {}
        }
    }
    let unquoted = text.replace(['\'', '"', '\\'], "");
    let mut words = unquoted.split(|c: char| !c.is_ascii_alphanumeric());
    !words.any(|word| tools().revealing.iter().any(|listed| listed == word))
}
