//! Taking a request that grants do not cover past the judge and the user, both of whom are
//! reached through the extension.

use serde::{Deserialize, Serialize};

use super::Error;
use super::dialog::{self, Dialog, Reply};
use super::session::{Caller, Session};
use super::wire::Wire;
use crate::approval::judge::{self, Opinion, Transcript, Turn};
use crate::approval::{Approval, Pending, Step};
use crate::policy::Request;

/// What the extension does for the bridge in the middle of a request.
#[derive(Serialize)]
#[serde(
    tag = "step",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum Callback<'a> {
    /// Send the conversation so far.
    Transcript,
    /// Call a model with Pi's credentials: this one, else the current one.
    Consult {
        model: Option<&'a str>,
        system: &'a str,
        prompt: &'a str,
        timeout_ms: u128,
    },
    Ask {
        dialog: Dialog,
    },
}

#[derive(Deserialize)]
struct Conversation {
    turns: Vec<Turn>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Completion {
    Text { text: String, tokens: u64 },
    Failure { error: String },
}

/// What came up on the way, for the extension to show or do.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Asked {
    /// What the judge made of it.
    note: Option<String>,
    /// The mode that the user chose along with the answer.
    switch_to: Option<&'static str>,
    abort: bool,
}

/// One request on its way.
pub struct Asking<'a, 'w> {
    pub session: &'a Session,
    pub request: &'a Request,
    pub asked: Asked,
    caller: &'a Caller,
    wire: &'a mut Wire<'w>,
}

impl<'a, 'w> Asking<'a, 'w> {
    pub fn new(
        session: &'a Session,
        caller: &'a Caller,
        request: &'a Request,
        wire: &'a mut Wire<'w>,
    ) -> Self {
        let asked = Asked::default();
        Self {
            session,
            request,
            asked,
            caller,
            wire,
        }
    }

    /// Asks whoever has the last word. `None` if the user changed the mode while the judge was out.
    pub fn settle(
        &mut self,
        mut step: Step,
        justification: Option<&str>,
    ) -> Result<Option<Approval>, Error> {
        let policy = &self.session.policy;
        if let Step::Open(pending) = step {
            let opinion = self.judge(&pending, justification)?;
            if opinion.is_some()
                && Session::current(&policy.access.host, self.caller)?
                    .policy
                    .mode
                    != policy.mode
            {
                return Ok(None);
            }
            self.asked.note = opinion.as_ref().map(Opinion::to_string);
            step = match opinion {
                Some(opinion) => pending.hear(opinion)?,
                None => Step::Open(pending),
            };
        }
        let pending = match step {
            Step::Settled(approval) => return Ok(Some(approval)),
            Step::Open(pending) => {
                pending.with_detail(dialog::detail(&policy.access.host, self.request))
            }
        };
        if !self.caller.attended {
            return Ok(Some(pending.forward()?));
        }
        let dialog = Dialog::new(&policy.access.host, &pending.question(), &policy.mode.name);
        let reply: Reply = self.wire.ask(Callback::Ask { dialog })?;
        (self.asked.switch_to, self.asked.abort) = (reply.mode(), reply.aborts());
        let approval = pending.answer(reply.answer())?;
        if let (Some(note), Approval::Granted(_)) = (&mut self.asked.note, &approval) {
            note.push_str(" (you allowed it)");
        }
        Ok(Some(approval))
    }

    /// The judge's opinion, unless the request is for the user alone.
    fn judge(
        &mut self,
        pending: &Pending,
        justification: Option<&str>,
    ) -> Result<Option<Opinion>, Error> {
        let policy = &self.session.policy;
        if pending.judge_prompt(&Transcript::default())?.is_none() {
            return Ok(None);
        }
        let transcript = Transcript {
            turns: self.wire.ask::<Conversation>(Callback::Transcript)?.turns,
            justification: justification.map(Into::into),
        };
        let Some(prompt) = pending.judge_prompt(&transcript)? else {
            return Ok(None);
        };
        if let Some(endpoint) = policy.judge.endpoint() {
            return Ok(Some(judge::consult(
                &policy.access.host,
                &endpoint,
                &prompt,
            )));
        }
        let callback = Callback::Consult {
            model: policy.judge.model.as_deref(),
            system: &prompt.system,
            prompt: &prompt.user,
            timeout_ms: policy.judge.timeout().as_millis(),
        };
        Ok(Some(match self.wire.ask(callback)? {
            Completion::Text { text, tokens } => Opinion::parse(&text).unless_cut(&prompt, tokens),
            Completion::Failure { error } => Opinion::Failed(error),
        }))
    }
}
