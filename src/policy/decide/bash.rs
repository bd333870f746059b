//! Deciding a shell command.

use std::cell::LazyCell;
use std::path::Path;

use serde_json::Value;

use super::findings::Findings;
use super::permit::allowing;
use crate::classify::{self, Class, Context, Effects, Part, PathOp, PathUse};
use crate::host::paths::resolve;
use crate::policy::access::Op;
use crate::policy::git::config::aliases;
use crate::policy::rule::{Candidate, CommandPattern, Rule, Subject};
use crate::policy::spelling::single_spaced;
use crate::policy::{
    Decision, Error, Kind, Need, Outcome, Permit, Policy, Request, RuleMatch, Verdict,
};
use crate::store::redact;
use crate::text::printable;

/// "Always allow" is not offered for a script that would take more rules than this.
const MOST_SAVED_RULES: usize = 5;

impl Policy {
    pub(super) fn decide_command(
        &self,
        request: &Request,
        command: &classify::Command,
    ) -> Result<Verdict, Error> {
        let context = Context {
            host: &self.access.host,
            workspace: &self.access.places.workspace.roots,
            programs: &self.config.programs,
            git_alias: aliases::find,
        };
        let effects = classify::classify(command, context)?;
        let sandbox = match self.never_writes() {
            true => Class::ReadOnly,
            false => effects.class(),
        };

        let mut findings = Findings::default();
        let script = command.text();
        let rules = self.rules_bearing_on(&script, &request.input, &effects);
        let rule_on = |part| self.rule_on(part, &rules, effects.opaque.is_none());
        let rulings: Vec<RuleMatch> = effects.parts.iter().map(rule_on).collect();
        let whole = self.rule_on_script(&script, &request.input, &rules, &effects);
        findings
            .needs
            .extend(self.run_need(script, &effects, &rulings, whole));

        self.add_workspace(sandbox, &mut findings);
        for named in effects.parts.iter().flat_map(|part| &part.paths) {
            match self.of_path(&named.path, named.action) {
                (real, _) if self.left_to_the_kernel(&real, named.action) => {}
                (_, requirement) => findings.add(requirement.named_by(effects.class())),
            }
        }
        if !self.never_writes() {
            self.add_logins(&effects, &mut findings);
        }
        if sandbox >= Class::Other {
            for host in effects.parts.iter().flat_map(|part| &part.hosts) {
                findings.add(self.of_host(host));
            }
        }
        Ok(findings.into_verdict(effects, rulings, sandbox))
    }

    /// The rules that could match the script, its input, or any spelling of a part.
    fn rules_bearing_on(&self, script: &str, input: &Value, effects: &Effects) -> Vec<&Rule> {
        let spellings = effects.parts.iter().flat_map(|part| {
            let deny = part.spellings.deny.iter();
            let unflagged = part.spellings.invocations.iter().map(|it| &it.words);
            deny.chain(unflagged)
                .chain(&part.spellings.allow)
                .chain([&part.text])
        });
        let texts = spellings.map(String::as_str).chain([script.trim()]);
        let fields = input.as_object().into_iter().flat_map(|it| it.keys());
        self.config
            .rules_for_command(texts, fields.map(String::as_str))
    }

    /// Allow rules count only if the script was `understood`.
    fn rule_on(&self, part: &Part, rules: &[&Rule], understood: bool) -> RuleMatch {
        let ruling = self.rule_on_command(part, rules, understood);
        let open = ruling.rule.is_none() && ruling.outcome != Outcome::Allow;
        let edit_rule =
            |named: &PathUse| allowing(&self.access.rules, named, &resolve(&named.path).real);
        // A redirect is no command: `Edit(...)` rules settle it, as they do a file tool's write.
        if open
            && understood
            && part.only_redirects
            && let Some(rules) = part.paths.iter().map(edit_rule).collect::<Option<Vec<_>>>()
            && let Some(first) = rules.first()
        {
            return RuleMatch {
                outcome: Outcome::Allow,
                rule: Some(first.text.clone()),
            };
        }
        ruling
    }

    fn rule_on_command(&self, part: &Part, rules: &[&Rule], understood: bool) -> RuleMatch {
        if rules.is_empty() {
            return self.ruling(std::iter::empty(), part.class);
        }
        let spellings = &part.spellings;
        let plain = spellings.allow.as_deref().map(single_spaced);
        let vouched = plain.as_deref().filter(|_| understood);
        let candidate = LazyCell::new(|| Candidate::new(part));
        let matches = |rule: &&Rule| match (&rule.subject, rule.decision) {
            (Subject::Tool, Decision::Allow) => vouched.is_some(),
            (Subject::Tool, _) => true,
            (Subject::Command(pattern), Decision::Allow) => {
                let is_enough = match pattern.has_wildcard() {
                    true => !spellings.exact_only,
                    false => !spellings.is_displaced,
                };
                is_enough && vouched.is_some_and(|text| pattern.allows(text))
            }
            (Subject::Command(pattern), _) => pattern.catches(&candidate),
            _ => false,
        };
        let heeded = |rule: &&Rule| !(self.mode.drop_broad_rules && rule.is_broad());
        self.ruling(
            rules.iter().copied().filter(matches).filter(heeded),
            part.class,
        )
    }

    /// What holds for the script whatever its parts are, if anything does.
    fn rule_on_script(
        &self,
        script: &str,
        input: &Value,
        rules: &[&Rule],
        effects: &Effects,
    ) -> Option<RuleMatch> {
        let opaque = effects.opaque.is_some();
        let text = LazyCell::new(|| single_spaced(script.trim()));
        let parts = LazyCell::new(|| Vec::from_iter(effects.parts.iter().map(Candidate::new)));
        let guarding = rules
            .iter()
            .copied()
            .filter(|r| r.decision != Decision::Allow);
        let mut matching = guarding
            .filter(|rule| match &rule.subject {
                Subject::Command(pattern) => {
                    ((opaque || pattern.is_compound()) && pattern.matches(&text))
                        || (pattern.is_compound() && pattern.catches_sequence(script, &parts))
                        || rule.matches_input(input)
                }
                subject => *subject == Subject::Tool,
            })
            .peekable();
        (opaque || matching.peek().is_some()).then(|| self.ruling(matching, Class::Other))
    }

    /// The one prompt for running the script, with the reason of its strictest part.
    fn run_need(
        &self,
        script: String,
        effects: &Effects,
        rulings: &[RuleMatch],
        whole: Option<RuleMatch>,
    ) -> Option<Need> {
        let parts = effects.parts.iter().zip(rulings);
        let stopped = Vec::from_iter(parts.filter(|(_, ruling)| ruling.outcome != Outcome::Allow));
        let rank = |ruling: &RuleMatch, class| (ruling.outcome, ruling.rule.is_some(), class);
        let of_parts = (stopped.iter().rev()).map(|(p, r)| (*r, p.class, p.reason.as_str()));
        let why = effects.opaque.as_deref().unwrap_or("it is a script");
        let of_script = whole.as_ref().map(|ruling| (ruling, Class::Other, why));
        let (ruling, class, why) = (of_parts.chain(of_script))
            .filter(|(ruling, ..)| ruling.outcome != Outcome::Allow)
            .max_by_key(|(ruling, class, _)| rank(ruling, *class))?;

        let saved = stopped
            .iter()
            .map(|(part, ruling)| self.rule_to_save(part, ruling));
        let mut rules = saved.collect::<Option<Vec<_>>>().unwrap_or_default();
        rules.sort();
        rules.dedup();
        if whole.is_some() || rules.len() > MOST_SAVED_RULES {
            rules.clear();
        }
        Some(Need {
            permit: Permit::new(Kind::Run, script),
            zone: None,
            outcome: ruling.outcome,
            reason: self.objection(ruling, class, &printable(why)),
            rules,
            by_hand: None,
        })
    }

    /// An allow rule that would settle a part, if one can.
    fn rule_to_save(&self, part: &Part, ruling: &RuleMatch) -> Option<String> {
        if let ([target], true, None) = (&part.paths[..], part.only_redirects, &ruling.rule) {
            let found = resolve(&target.path);
            let rule = self.path_rule_to_save(&found.real, Op::Write);
            return rule.filter(|_| found.links.is_empty());
        }
        let pattern = self.pattern_to_save(part)?;
        let ignored = self.mode.drop_broad_rules && CommandPattern::new(pattern).is_broad();
        (ruling.rule.is_none() && !ignored).then(|| format!("Bash({pattern})"))
    }

    /// The pattern that stands for a part in a config file, unless it would put a secret there.
    pub(super) fn pattern_to_save<'p>(&self, part: &'p Part) -> Option<&'p str> {
        let pattern = part.spellings.suggestion.as_deref();
        pattern.filter(|pattern| redact::secrets(&self.access.host, pattern).is_empty())
    }

    /// The kernel opens the workspace whole, so a profile that guards it has its say even when the
    /// command names no path.
    fn add_workspace(&self, sandbox: Class, findings: &mut Findings) {
        let op = if sandbox == Class::ReadOnly {
            Op::Read
        } else {
            Op::Write
        };
        for root in &self.access.places.workspace.roots {
            findings.add(self.behind(None, root, op));
        }
    }

    /// Whether a named path raises no need of its own: the workspace has been asked about whole,
    /// and a mode that runs everything in the read-only sandbox lets a plain write fail there.
    fn left_to_the_kernel(&self, real: &Path, action: PathOp) -> bool {
        let op = Op::from(action);
        let asked_whole = matches!(
            self.mode.workspace.outcome(op),
            Outcome::Judge | Outcome::User
        );
        let contained = self.mode.read_only_sandbox && op == Op::Write;
        (asked_whole || contained)
            && self.access.places.region(real).allows(op)
            && self.access.check(real, op).is_ok()
    }
}
