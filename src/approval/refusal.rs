//! Telling a person or a model what was refused, why, and what would allow it.

use std::fmt;

use super::case::{Case, is_for_command};
use crate::classify::Command;
use crate::decision::Decision;
use crate::policy::{Need, Outcome, Permit, Setting};
use crate::store::audit::Decider;
use crate::store::redact::shorten;
use crate::text::{printable, shell_word};

/// How much of a command is repeated in a sentence.
const QUOTED_CHARACTERS: usize = 200;

/// Past this, a long script with many needs is spelled out once instead of on every line.
const MOST_REPEATED_BYTES: usize = 32 << 10;

/// Displays as the whole message, with no newline at its end.
#[derive(Debug, Clone)]
pub struct Refusal {
    /// [`Decision::Ask`] when nobody said no, but nobody said yes.
    pub decision: Decision,
    pub by: Decider,
    /// What was not allowed.
    pub needs: Vec<Need>,
    subject: String,
    reasons: Vec<String>,
}

impl Refusal {
    /// Also writes it to the audit log. `causes` are phrases that are safe to show.
    pub(super) fn record(
        case: &Case,
        needs: &[Need],
        (decision, by): (Decision, Decider),
        causes: Vec<String>,
    ) -> Self {
        let logged = match causes.is_empty() {
            true => case.verdict.reason.clone(),
            false => causes.join("; "),
        };
        let mut reasons: Vec<_> = needs.iter().map(explain).chain(causes).collect();
        if reasons.is_empty() {
            reasons.push(printable(&logged).into_owned());
        }
        // A log that cannot be written must not hide why the command was refused.
        let unlogged = case.record(case.entry(decision, by, &logged)).err();
        reasons.extend(unlogged.map(|error| format!("this is not in the audit log: {error}")));
        Self {
            decision,
            by,
            needs: needs.to_vec(),
            subject: case.subject.clone(),
            reasons,
        }
    }

    /// What was refused and why, without what would allow it.
    pub fn summary(&self) -> String {
        let (subject, reasons) = (quoted(&self.subject), self.reasons.join("\n  "));
        format!("pi-perm: refused, and nothing ran: {subject}\n  {reasons}")
    }

    /// The commands after which the same request succeeds. None help where something is denied.
    fn grant_lines(&self) -> Vec<String> {
        if self.needs.iter().any(|need| need.outcome == Outcome::Deny) {
            return Vec::new();
        }
        let script = shell_word(&self.subject);
        let lines =
            |script: &str| distinct(self.needs.iter().map(|need| line_for(&need.permit, script)));
        if self.needs.len() > 1 && self.needs.len() * script.len() > MOST_REPEATED_BYTES {
            return [vec![format!("script={script}")], lines("\"$script\"")].concat();
        }
        lines(&script)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        let lines = self.grant_lines();
        if lines.is_empty() {
            return Ok(());
        }
        write!(
            f,
            "\nTo allow it once, the user runs this in the same folder; then repeat the command:"
        )?;
        for line in lines {
            write!(f, "\n  {line}")?;
        }
        let (mut rules, mut commands) = (Vec::new(), Vec::new());
        for need in &self.needs {
            match (&need.by_hand, need.lasting_rules()) {
                (Some(Setting::Credentials(pattern)), _) => commands.push(pattern.clone()),
                (_, []) => return Ok(()),
                (_, lasting) => rules.extend_from_slice(lasting),
            }
        }
        for (table, entries) in [("permissions", rules), ("credentials", commands)] {
            if !entries.is_empty() {
                let entries = list(&distinct(entries));
                write!(
                    f,
                    "\nTo allow it for good, the user adds to [{table}] allow: {entries}"
                )?;
            }
        }
        Ok(())
    }
}

/// The command line that grants `permit` to one run of `command`.
pub fn grant_line(permit: &Permit, command: &Command) -> String {
    line_for(permit, &shell_word(&command.text()))
}

/// `script` is already a shell word.
fn line_for(permit: &Permit, script: &str) -> String {
    let mut line = format!("pi-perm grant {}", permit.kind);
    if !is_for_command(permit.kind) && !permit.resource.is_empty() {
        line = format!("{line} {}", shell_word(&permit.resource));
    }
    format!("{line} --command {script}")
}

/// A need and its reason, on one line that is safe to show.
pub(super) fn explain(need: &Need) -> String {
    let Permit { kind, resource } = &need.permit;
    let what = match is_for_command(*kind) {
        true => quoted(resource),
        false => printable(resource).into_owned(),
    };
    format!(
        "{}: {}",
        format!("{kind} {what}").trim_end(),
        printable(&need.reason)
    )
}

/// The allow rules that would settle all of `needs`, if there are such.
pub(super) fn lasting_rules(needs: &[Need]) -> Option<Vec<String>> {
    let all = needs.iter().all(|need| !need.rules.is_empty());
    all.then(|| distinct(needs.iter().flat_map(|need| need.rules.clone())))
}

pub(super) fn list(rules: &[String]) -> String {
    printable(&rules.join(", ")).into_owned()
}

pub(super) fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn quoted(command: &str) -> String {
    printable(&shorten(command, QUOTED_CHARACTERS)).into_owned()
}
