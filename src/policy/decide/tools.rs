//! Deciding a call of a file tool, or of any other tool than bash.

use std::path::{Path, PathBuf};

use super::findings::{Findings, Requirement};
use super::permit::allowing;
use crate::classify::{Class, Effects, Part, PathUse};
use crate::policy::access::hosts::Endpoint;
use crate::policy::access::{Barrier, Op, Zone};
use crate::policy::rule::{Rule, Subject};
use crate::policy::{
    Action, Decision, Error, Files, Kind, Need, OtherTool, Outcome, Permit, Policy, Request,
    RuleMatch, Verdict,
};
use crate::text::printable;

impl Policy {
    pub(super) fn decide_files(&self, request: &Request, files: &Files) -> Verdict {
        let (name, op) = (request.name(), files.op);
        let (class, why) = match op {
            Op::Read => (Class::ReadOnly, "the tool reads files"),
            Op::Write => (Class::Edit, "the tool changes files"),
        };
        let names = Vec::from_iter(
            files
                .rule_names
                .iter()
                .map(|name| name.to_ascii_lowercase()),
        );
        let matching = self.config.rules().filter(|rule| {
            (rule.names(&name) || names.iter().any(|name| rule.names(name)))
                && (rule.subject == Subject::Tool || rule.matches_input(&request.input))
        });
        let mut ruling = self.ruling(matching, class);
        let bare_allow = ruling.outcome == Outcome::Allow && ruling.rule.is_some();

        let (mut findings, mut reals, mut allowances) =
            (Findings::default(), Vec::new(), Vec::new());
        for named in &files.uses {
            let (real, requirement, allowance) = self.of_tool_path(named, &files.plans, bare_allow);
            findings.add(requirement);
            reals.push(real);
            allowances.extend(allowance);
        }
        if ruling.rule.is_none()
            && ruling.outcome != Outcome::Allow
            && allowances.len() == reals.len()
        {
            ruling = RuleMatch {
                outcome: Outcome::Allow,
                rule: allowances.into_iter().find_map(|it| it.rule),
            };
        }

        let shown = reals.iter().map(|real| real.to_string_lossy());
        let text = format!("{name} {}", shell_words::join(shown));
        let savable = |real: &PathBuf| self.path_rule_to_save(real, op);
        let rules = match ruling.outcome {
            Outcome::Allow => None,
            _ => reals.iter().map(savable).collect(),
        };
        let part = Part::new(text, class, why.into(), files.uses.clone());
        Verdict {
            paths: reals,
            ..self.conclude(part, ruling, rules.unwrap_or_default(), findings)
        }
    }

    /// As for bash, with the allow rules that hold for file tools alone, and the plan file. The
    /// last of the three is set if the path spares the call the prompt for its class.
    fn of_tool_path(
        &self,
        named: &PathUse,
        plans: &[PathBuf],
        bare_allow: bool,
    ) -> (PathBuf, Requirement, Option<RuleMatch>) {
        let allowed_by = |rule| RuleMatch {
            outcome: Outcome::Allow,
            rule,
        };
        let op = Op::from(named.action);
        let (real, answer) = self.access.check_named(&named.path, named.action);
        let barrier = answer.err();
        let opened = |real: &Path| Requirement::Opens(Permit::for_path(op, real));
        let writable = op == Op::Read || !self.never_writes();
        if matches!(barrier, None | Some(Barrier::External | Barrier::Protected))
            && (self.mode.plan_file || op == Op::Read)
            && writable
            && plans.contains(&real)
        {
            return (real.clone(), opened(&real), Some(allowed_by(None)));
        }

        let rule = allowing(&self.access.rules, named, &real);
        let rule = rule.or_else(|| allowing(&self.tool_rules, named, &real));
        let lifted = (bare_allow || rule.is_some()) && writable;
        let requirement = match barrier {
            Some(Barrier::External) if lifted => opened(&real),
            None if lifted => Requirement::Open,
            barrier => self.behind(barrier, &real, op),
        };
        (
            real,
            requirement,
            rule.map(|rule| allowed_by(Some(rule.text.clone()))),
        )
    }

    pub(super) fn decide_other(
        &self,
        request: &Request,
        tool: &OtherTool,
    ) -> Result<Verdict, Error> {
        let name = &request.name();
        let (class, why) = match tool.is_harmless {
            true => (Class::ReadOnly, "the tool touches nothing itself"),
            false => (Class::Other, "the tool runs outside the sandbox"),
        };
        let (fetches, host) = match &request.action {
            Action::Fetch(url) => (true, url.as_deref().and_then(Endpoint::of_url)),
            _ => (false, None),
        };
        let matches = |rule: &&Rule| match (&rule.subject, &host) {
            _ if !(rule.names(name) || (fetches && rule.names("webfetch"))) => false,
            (Subject::Tool, _) => true,
            (Subject::Domain(pattern), Some(host)) => pattern.covers(host),
            // An address that cannot be read may be any host's.
            (Subject::Domain(_), None) => rule.decision != Decision::Allow,
            _ => rule.matches_input(&request.input),
        };
        let mut ruling = self.ruling(self.config.rules().filter(matches), class);
        // Only bash is confined, so what the read-only sandbox would contain has to be asked about.
        if class == Class::Other && ruling.rule.is_none() && self.never_writes() {
            ruling.outcome = ruling.outcome.max(Outcome::User);
        }
        let (text, saved) = match &host {
            Some(Endpoint { host, .. }) => {
                (format!("{name} {host}"), format!("WebFetch(domain:{host})"))
            }
            None => (request.tool.clone(), request.tool.clone()),
        };
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let savable = host.is_some() || (!fetches && saved.chars().all(plain));
        let rules = Vec::from_iter(savable.then_some(saved));
        let part = Part::new(text, class, why.into(), Vec::new());
        let mut findings = Findings::default();
        // A mode that lets commands write anything has nothing left to ask about.
        if self.mode.for_zone(Zone::Sensitive, Op::Write) != Outcome::Allow {
            for (argument, reason) in tool.escapes.iter().cloned() {
                let need = self.need(Permit::new(Kind::Unsandboxed, argument));
                findings
                    .needs
                    .extend(need.map(|need| Need { reason, ..need }));
            }
        }
        for write in &tool.writes {
            findings.needs.extend(self.decide(write)?.needs);
        }
        Ok(self.conclude(part, ruling, rules, findings))
    }

    fn conclude(
        &self,
        part: Part,
        ruling: RuleMatch,
        rules: Vec<String>,
        mut findings: Findings,
    ) -> Verdict {
        if ruling.outcome != Outcome::Allow {
            let need = Need {
                permit: Permit::new(Kind::Run, &part.text),
                zone: None,
                outcome: ruling.outcome,
                reason: self.objection(&ruling, part.class, &printable(&part.reason)),
                rules: if ruling.rule.is_none() {
                    rules
                } else {
                    Vec::new()
                },
                by_hand: None,
            };
            findings.needs.insert(0, need);
        }
        let sandbox = part.class;
        let effects = Effects {
            parts: vec![part],
            ..Effects::default()
        };
        findings.into_verdict(effects, vec![ruling], sandbox)
    }
}
