//! Deciding a call of a file tool, or of any other tool than bash.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::findings::{Findings, Requirement};
use super::permit::allowing;
use crate::classify::{Class, Effects, Part, PathUse};
use crate::host::paths::{below, name_listed, resolve, resolve_entry};
use crate::policy::access::hosts::Endpoint;
use crate::policy::access::{Barrier, Op};
use crate::policy::rule::{Rule, Subject};
use crate::policy::tools::{FileTool, tools};
use crate::policy::{
    Decision, Error, Kind, Need, Outcome, Permit, Policy, Request, RuleMatch, Verdict,
};
use crate::text::printable;

impl Policy {
    /// `tool` is the request's, in lower case.
    pub(super) fn decide_tool(&self, tool: &str, request: &Request) -> Result<Verdict, Error> {
        match tools().files.get(tool) {
            Some(file_tool) => self.decide_files(tool, file_tool, request),
            None => Ok(self.decide_other(tool, request)),
        }
    }

    fn decide_files(
        &self,
        name: &str,
        tool: &FileTool,
        request: &Request,
    ) -> Result<Verdict, Error> {
        let op = Op::from(tool.action);
        let (class, why) = match op {
            Op::Read => (Class::ReadOnly, "the tool reads files"),
            Op::Write => (Class::Edit, "the tool changes files"),
        };
        let names = Vec::from_iter(tool.names.iter().map(|name| name.to_ascii_lowercase()));
        let matching = self.config.rules().filter(|rule| {
            (rule.names(name) || names.iter().any(|name| rule.names(name)))
                && (rule.subject == Subject::Tool || rule.matches_input(&request.input))
        });
        let mut ruling = self.ruling(matching, class);
        let bare_allow = ruling.outcome == Outcome::Allow && ruling.rule.is_some();

        let uses = request.paths(tool, &self.access.host)?;
        let (mut findings, mut reals, mut vouchers) = (Findings::default(), Vec::new(), Vec::new());
        for named in &uses {
            let (real, requirement, voucher) = self.of_tool_path(named, bare_allow);
            findings.add(requirement);
            reals.push(real);
            vouchers.push(voucher);
        }
        if ruling.rule.is_none()
            && ruling.outcome != Outcome::Allow
            && let Some(vouchers) = vouchers.into_iter().collect::<Option<Vec<_>>>()
        {
            ruling = RuleMatch {
                outcome: Outcome::Allow,
                rule: vouchers.into_iter().flatten().next(),
            };
        }

        let shown = reals.iter().map(|real| real.to_string_lossy());
        let text = format!("{name} {}", shell_words::join(shown));
        let savable = |real: &PathBuf| self.path_rule_to_save(real, op);
        let rules = match ruling.outcome {
            Outcome::Allow => None,
            _ => reals.iter().map(savable).collect(),
        };
        let part = Part::new(text, class, why.into(), uses);
        Ok(Verdict {
            paths: reals,
            ..self.conclude(part, ruling, rules.unwrap_or_default(), findings)
        })
    }

    /// As for bash, with the allow rules that hold for file tools alone, and the plan file. The
    /// last of the three is set if the path settles the class prompt, and holds the rule that does.
    fn of_tool_path(
        &self,
        named: &PathUse,
        bare_allow: bool,
    ) -> (PathBuf, Requirement, Option<Option<String>>) {
        let op = Op::from(named.action);
        let (real, answer) = self.access.check_named(&named.path, named.action);
        let barrier = answer.err();
        let opened = |real: &Path| Requirement::Opens(Permit::for_path(op, real));
        let writable = op == Op::Read || !self.never_writes();
        if matches!(barrier, None | Some(Barrier::External | Barrier::Protected))
            && (self.mode.plan_file || op == Op::Read)
            && writable
            && self.is_plan_file(&real)
        {
            return (real.clone(), opened(&real), Some(None));
        }

        let rule = allowing(&self.access.rules, named, &real);
        let rule = rule.or_else(|| allowing(&self.tool_rules, named, &real));
        let lifted = (bare_allow || rule.is_some()) && writable;
        let requirement = match barrier {
            Some(Barrier::External) if lifted => opened(&real),
            None if lifted => Requirement::Open,
            barrier => self.behind(barrier, &real, op),
        };
        (real, requirement, rule.map(|rule| Some(rule.text.clone())))
    }

    /// Whether a real path is where a plan is kept and, if the agent has said which plan is the
    /// current one, is that one.
    fn is_plan_file(&self, real: &Path) -> bool {
        if real.extension() != Some(OsStr::new("md")) {
            return false;
        }
        let host = &self.access.host;
        let in_plans = || real.parent() == Some(&resolve(&host.agent_dir()).real.join("plans"));
        let in_project = |folder: &PathBuf| {
            let rest = below(real, &folder.join(".pi/projects"));
            rest.is_some_and(|rest| rest.iter().skip(1).eq(["plan.md"]))
        };
        let folders = [&self.access.places.workspace.project, &host.cwd];
        let current = host.var("PI_PERM_PLAN_FILE").map(Path::new);
        (folders.into_iter().any(in_project) || in_plans())
            && current.is_none_or(|file| resolve_entry(&host.absolute(file)) == real)
    }

    fn decide_other(&self, name: &str, request: &Request) -> Verdict {
        let (class, why) = match name_listed(&tools().safe, OsStr::new(name)) {
            true => (Class::ReadOnly, "the tool touches nothing itself"),
            false => (Class::Other, "the tool runs outside the sandbox"),
        };
        let fetches = name.replace(['_', '-'], "") == "webfetch";
        let host = (request.input["url"].as_str().and_then(Endpoint::of_url)).filter(|_| fetches);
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
        self.conclude(part, ruling, rules, Findings::default())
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
