//! Deciding one request: deny rules, then ask rules, then allow rules, then the mode.

mod bash;
mod findings;
mod logins;
mod macos;
mod permit;
mod remotes;
mod tools;

use super::rule::Rule;
use super::{Action, Decision, Error, OtherTool, Outcome, Policy, Request, RuleMatch, Verdict};
use crate::classify::Class;

impl Policy {
    /// Decides by what is known without asking a package manager. Interfaces call `engine::decide`.
    #[doc(hidden)]
    pub fn decide(&self, request: &Request) -> Result<Verdict, Error> {
        match &request.action {
            Action::Shell(command) => self.decide_command(request, command),
            Action::Files(files) => Ok(self.decide_files(request, files)),
            Action::Fetch(_) => self.decide_other(request, &OtherTool::default()),
            Action::Other(tool) => self.decide_other(request, tool),
        }
    }

    /// The strictest of the matching rules decides, and the mode if there is none.
    fn ruling<'a>(&self, matching: impl Iterator<Item = &'a Rule>, class: Class) -> RuleMatch {
        let stricter = |best: &'a Rule, rule: &'a Rule| match rule.decision > best.decision {
            true => rule,
            false => best,
        };
        let by_mode = self.mode.for_class(class);
        match matching.reduce(stricter) {
            // An ask rule adds a prompt. It does not offer what the mode denies.
            Some(rule) if (rule.decision, by_mode) != (Decision::Ask, Outcome::Deny) => RuleMatch {
                outcome: rule.decision.into(),
                rule: Some(rule.to_string()),
            },
            _ => RuleMatch {
                outcome: by_mode,
                rule: None,
            },
        }
    }

    /// Why something of this class, for which `why` is the reason, was not allowed.
    fn objection(&self, ruling: &RuleMatch, class: Class, why: &str) -> String {
        let verb = match ruling.outcome {
            Outcome::Deny => "denies",
            _ => "asks about",
        };
        match &ruling.rule {
            Some(rule) => format!("the rule {rule} {verb} it"),
            None => format!("{why}, and {} mode {verb} class {class}", self.mode.name),
        }
    }
}
