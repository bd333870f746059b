//! A request that grants do not cover, on its way past the judge and the user.

use super::case::{Case, is_for_command};
use super::granted::issue;
use super::grants::{Binding, SESSION_LIFE, Terms, is_repeatable};
use super::judge::{self, Opinion, Prompt, Tally, Transcript};
use super::refusal::{explain, lasting_rules, list};
use super::{Answer, Approval, Choice, Error, Granted, Offer, Question, Refusal, Step, forward};
use crate::policy::access::Zone;
use crate::policy::config::Scope;
use crate::policy::config::edit::Target;
use crate::policy::{Decision, Need, Outcome, Policy};
use crate::store::audit::Decider;
use crate::store::redact::redact;
use crate::text::printable;

/// A request that waits for the judge or the user.
#[derive(Debug)]
pub struct Pending<'a> {
    policy: &'a Policy,
    /// What grants already allow.
    granted: Granted,
    needs: Vec<Need>,
    /// What the judge said, if it has been heard and did not settle it.
    remarks: Vec<String>,
    detail: Vec<String>,
}

impl<'a> Pending<'a> {
    pub(super) fn new(policy: &'a Policy, granted: Granted, needs: Vec<Need>) -> Self {
        Self {
            policy,
            granted,
            needs,
            remarks: Vec::new(),
            detail: Vec::new(),
        }
    }

    /// Adds lines for the user to see with the question, such as an edit's diff.
    pub fn with_detail(self, detail: Vec<String>) -> Self {
        Self { detail, ..self }
    }

    /// What to ask the judge, or `None` if this is for the user alone.
    pub fn judge_prompt(&self, transcript: &Transcript) -> Result<Option<Prompt>, Error> {
        if !self.is_for_judge() {
            return Ok(None);
        }
        Ok(Prompt::new(
            self.policy,
            self.case(),
            &self.needs,
            transcript,
        )?)
    }

    /// Acts on the judge's opinion of [`judge_prompt`](Self::judge_prompt). A refusal is counted,
    /// so call it once for each opinion.
    pub fn hear(mut self, opinion: Opinion) -> Result<Step<'a>, Error> {
        if !self.is_for_judge() {
            return Ok(Step::Open(self));
        }
        self.remarks.push(opinion.to_string());
        match opinion {
            Opinion::Approves(reason) => {
                self.tally().approved(false)?;
                let granted = self.granted.approved(&self.needs, Decider::Judge, reason);
                return Ok(Step::Settled(Approval::Granted(granted)));
            }
            Opinion::Refuses(_) if self.policy.mode.refusal_to_model => {
                if !self.tally().refused()? {
                    let refusal = self.refuse(Decision::Deny, Decider::Judge, None);
                    return Ok(Step::Settled(Approval::Refused(refusal)));
                }
                self.remarks
                    .push("it has refused so often that the user must decide".into());
            }
            _ => {}
        }
        Ok(Step::Open(self))
    }

    /// Asks the judge under `[judge]` in the config, if there is one.
    pub fn consult_judge(&self, transcript: &Transcript) -> Result<Option<Opinion>, Error> {
        let Some(endpoint) = self.policy.judge.endpoint() else {
            return Ok(None);
        };
        let prompt = self.judge_prompt(transcript)?;
        Ok(prompt.map(|prompt| judge::consult(&self.case().host, &endpoint, &prompt)))
    }

    /// What to ask the user.
    pub fn question(&self) -> Question {
        let offer = |choice, label| Offer { choice, label };
        let mut choices = vec![offer(Choice::Once, "Allow once".into())];
        if self.case().host.session().is_some() && self.may_last() {
            choices.push(offer(Choice::Session, "Allow for session".into()));
        }
        if let Some(rules) = self.rules_to_save().as_deref().map(list) {
            if self.project_can_loosen() {
                choices.push(offer(
                    Choice::Project,
                    format!("Always allow in this project: {rules}"),
                ));
            }
            choices.push(offer(
                Choice::Always,
                format!("Always allow everywhere: {rules}"),
            ));
        }
        choices.push(offer(Choice::Deny, "Deny".into()));
        let case = self.case();
        Question {
            tool: case.tool.clone(),
            command: case.subject.clone(),
            cwd: case.host.cwd.to_string_lossy().into_owned(),
            class: case.verdict.class,
            needs: self.needs.clone(),
            reasons: self
                .needs
                .iter()
                .map(explain)
                .chain(self.remarks.clone())
                .collect(),
            detail: self.detail.clone(),
            rules: self.rules_to_save().unwrap_or_default(),
            choices,
        }
    }

    /// Carries out the user's answer to [`question`](Self::question).
    pub fn answer(self, Answer { choice, note }: Answer) -> Result<Approval, Error> {
        if !self.question().offers(choice) {
            return Err(Error::NotOffered(choice));
        }
        let note = note.map_or(String::new(), |note| format!(": {}", printable(&note)));
        let how = match choice {
            Choice::Deny => {
                let cause = format!("the user denied it{note}");
                return Ok(Approval::Refused(self.refuse(
                    Decision::Deny,
                    Decider::User,
                    Some(cause),
                )));
            }
            Choice::Once => "once",
            Choice::Session => self.grant_for_session().map(|()| "for the session")?,
            Choice::Project => self.save_rules(Scope::Local).map(|()| "for this project")?,
            Choice::Always => self.save_rules(Scope::Global).map(|()| "everywhere")?,
        };
        self.tally().approved(true)?;
        let reason = format!("the user allowed it {how}{note}");
        Ok(Approval::Granted(self.granted.approved(
            &self.needs,
            Decider::User,
            reason,
        )))
    }

    /// For a process with no screen: asks the session that started it and waits for the answer.
    /// With no such session, or none that listens, it refuses at once.
    pub fn forward(self) -> Result<Approval, Error> {
        let host = &self.case().host;
        let Some(parent) = host.parent_session() else {
            return Ok(Approval::Refused(self.unanswered("there is nobody to ask")));
        };
        match forward::ask(host, parent, self.question(), forward::PATIENCE)? {
            Ok(answer) => self.answer(answer),
            Err(silence) => Ok(Approval::Refused(self.unanswered(&silence.to_string()))),
        }
    }

    /// Refuses for want of an answer, and logs that. `why` is a phrase: "the dialog was closed".
    pub fn unanswered(self, why: &str) -> Refusal {
        self.refuse(
            Decision::Ask,
            Decider::Rule,
            Some(printable(why).into_owned()),
        )
    }

    fn refuse(&self, decision: Decision, by: Decider, cause: Option<String>) -> Refusal {
        let causes = self.remarks.iter().cloned().chain(cause).collect();
        Refusal::record(self.case(), &self.needs, (decision, by), causes)
    }

    /// A request that touches anything sensitive is kept from the judge, even if that part has a grant.
    fn is_for_judge(&self) -> bool {
        let mut permits = self.granted.permits().iter();
        self.policy.judge.enabled != Some(false)
            && self.needs.iter().all(|need| need.outcome == Outcome::Judge)
            && !self.case().verdict.needs.iter().any(is_sensitive)
            && permits.all(|permit| is_repeatable(&self.policy.access, permit))
    }

    fn may_last(&self) -> bool {
        let may = |need: &Need| {
            let sensitive_path = is_sensitive(need) && need.permit.kind.op().is_some();
            !sensitive_path && is_repeatable(&self.policy.access, &need.permit)
        };
        self.needs.iter().all(may)
    }

    fn rules_to_save(&self) -> Option<Vec<String>> {
        let is_clean =
            |rule: &String| redact(&self.case().host, rule) == *rule && !rule.contains('\n');
        lasting_rules(&self.needs).filter(|rules| self.may_last() && rules.iter().all(is_clean))
    }

    /// A rule saved in a file that is not trusted would have no effect, and saving must not trust it.
    fn project_can_loosen(&self) -> bool {
        !self.policy.access.places.workspace.roots.is_empty()
            && !self.policy.config.distrusts_local_file()
    }

    fn save_rules(&self, scope: Scope) -> Result<(), Error> {
        let target = Target {
            host: &self.case().host,
            workspace: &self.policy.access.places.workspace,
            scope,
        };
        target.add_rules(Decision::Allow, &self.rules_to_save().unwrap_or_default())?;
        Ok(())
    }

    fn grant_for_session(&self) -> Result<(), Error> {
        let case = self.case();
        let permits: Vec<_> = self.needs.iter().map(|need| need.permit.clone()).collect();
        let issued = issue(case, &permits, |permit| Terms {
            binding: is_for_command(permit.kind).then(|| Binding::new(&case.host, &case.subject)),
            session: case.host.session().map(str::to_owned),
            ..Terms::new(permit, SESSION_LIFE)
        });
        issued.map(drop)
    }

    fn tally(&self) -> Tally {
        Tally::new(
            &self.case().host,
            &self.policy.access.places.workspace.project,
        )
    }

    fn case(&self) -> &Case {
        &self.granted.case
    }
}

fn is_sensitive(need: &Need) -> bool {
    need.zone == Some(Zone::Sensitive)
}
