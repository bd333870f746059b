//! Gathering what a request needs into a verdict.

use std::collections::HashSet;
use std::path::Path;

use crate::classify::{Class, Effects};
use crate::policy::access::Zone;
use crate::policy::{Decision, Kind, Need, Outcome, Permit, RuleMatch, Verdict};
use crate::text::printable;

/// How one access stands.
#[derive(Debug)]
pub enum Requirement {
    /// The sandbox allows it anyway.
    Open,
    /// Allowed, once the sandbox has been opened for it.
    Opens(Permit),
    Needs(Need),
}

impl Requirement {
    /// For a path that a request of this class names. A rule for a sensitive path opens it to every
    /// later command, so one is suggested only where the request itself does as much: it prints the
    /// secret, or it edits the protected file.
    pub fn named_by(mut self, class: Class) -> Self {
        if let Self::Needs(need) = &mut self
            && class > Class::Edit
        {
            need.by_hand = None;
        }
        self
    }
}

#[derive(Debug, Default)]
pub struct Findings {
    pub needs: Vec<Need>,
    pub opens: Vec<Permit>,
}

impl Findings {
    pub fn add(&mut self, requirement: Requirement) {
        match requirement {
            Requirement::Open => {}
            Requirement::Opens(permit) => self.opens.push(permit),
            Requirement::Needs(need) => self.needs.push(need),
        }
    }

    pub fn into_verdict(
        mut self,
        effects: Effects,
        rulings: Vec<RuleMatch>,
        sandbox: Class,
    ) -> Verdict {
        self.drop_redundant();
        let worst = self.needs.iter().rev().max_by_key(|need| need.outcome);
        let class = effects.class();
        let ruled = rulings.iter().find_map(|ruling| ruling.rule.as_ref());
        let reason = match (worst, ruled) {
            (Some(need), _) if need.permit.kind == Kind::Run => need.reason.clone(),
            (Some(Need { permit, reason, .. }), _) => {
                format!("{} {}: {reason}", permit.kind, printable(&permit.resource))
            }
            (None, Some(rule)) => format!("the rule {rule} allows it"),
            (None, None) => format!("the mode allows class {class}"),
        };
        Verdict {
            decision: worst.map_or(Decision::Allow, |need| need.outcome.into()),
            class,
            reason,
            needs: self.needs,
            sandbox,
            opens: self.opens,
            paths: Vec::new(),
            effects,
            rulings,
        }
    }

    /// Drops each need that the approval of another, at least as hard to get, settles too.
    fn drop_redundant(&mut self) {
        let mut seen = HashSet::new();
        self.opens.retain(|permit| seen.insert(permit.clone()));
        let mut seen = HashSet::new();
        (self.needs).retain(|need| seen.insert((need.permit.clone(), need.outcome)));

        let settled_by = |need: &Need, kind, resource: &str| {
            let permit = Permit::new(kind, resource);
            let mut outcomes = [Outcome::Judge, Outcome::User, Outcome::Deny].into_iter();
            outcomes.any(|outcome| {
                let another = outcome > need.outcome || permit != need.permit;
                another && outcome >= need.outcome && seen.contains(&(permit.clone(), outcome))
            })
        };
        self.needs.retain(|need| {
            let Some(op) = need.permit.kind.op() else {
                return true;
            };
            // A grant on a folder opens neither what is sensitive nor what a rule guards in it,
            // and those are the needs that no saved rule would settle.
            let levels = match need.zone != Some(Zone::Sensitive) && !need.rules.is_empty() {
                true => usize::MAX,
                false => 1,
            };
            let mut above = Path::new(&need.permit.resource).ancestors().take(levels);
            !above.any(|path| {
                let mut kinds = [Kind::Read, Kind::Write].into_iter();
                let path = path.to_string_lossy();
                kinds.any(|kind| {
                    kind.op().is_some_and(|its| its >= op) && settled_by(need, kind, &path)
                })
            })
        });
    }
}
