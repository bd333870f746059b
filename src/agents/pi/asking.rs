//! Taking a request that grants do not cover past the judge and the user, both of whom are
//! reached through the extension.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ToolCall;
use super::dialog::{self, Dialog, Reply};
use super::session::{Caller, Session};
use super::wire::Wire;
use crate::approval::judge::{Opinion, Transcript, Turn};
use crate::approval::{Answer, Asker, Choice, Error, Pending, Question};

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
    pub call: &'a ToolCall,
    /// What the model says it needs this for.
    pub justification: Option<String>,
    pub asked: Asked,
    caller: &'a Caller,
    wire: &'a mut Wire<'w>,
}

impl<'a, 'w> Asking<'a, 'w> {
    pub fn new(
        session: &'a Session,
        caller: &'a Caller,
        call: &'a ToolCall,
        wire: &'a mut Wire<'w>,
    ) -> Self {
        let asked = Asked::default();
        Self {
            session,
            call,
            justification: None,
            asked,
            caller,
            wire,
        }
    }

    fn call_back<T: DeserializeOwned>(&mut self, callback: Callback) -> Result<T, Error> {
        self.wire
            .ask(callback)
            .map_err(|error| Error::Asker(error.into()))
    }

    /// The judge's opinion, unless the request is for the user alone.
    fn judge(&mut self, pending: &Pending) -> Result<Option<Opinion>, Error> {
        let policy = &self.session.policy;
        if pending.judge_prompt(&Transcript::default())?.is_none() {
            return Ok(None);
        }
        let transcript = Transcript {
            turns: self.call_back::<Conversation>(Callback::Transcript)?.turns,
            justification: self.justification.clone(),
        };
        if policy.judge.endpoint().is_some() {
            return pending.consult_judge(&transcript);
        }
        let Some(prompt) = pending.judge_prompt(&transcript)? else {
            return Ok(None);
        };
        let callback = Callback::Consult {
            model: policy.judge.model.as_deref(),
            system: &prompt.system,
            prompt: &prompt.user,
            timeout_ms: policy.judge.timeout().as_millis(),
        };
        Ok(Some(match self.call_back(callback)? {
            Completion::Text { text, tokens } => Opinion::parse(&text).unless_cut(&prompt, tokens),
            Completion::Failure { error } => Opinion::Failed(error),
        }))
    }
}

impl Asker for Asking<'_, '_> {
    fn consult(&mut self, pending: &Pending) -> Result<Option<Opinion>, Error> {
        let (opinion, policy) = (self.judge(pending)?, &self.session.policy);
        if let Some(opinion) = &opinion {
            let now = Session::current(&policy.access.host, self.caller);
            if now.map_err(|error| Error::Asker(error.into()))?.policy.mode != policy.mode {
                return Err(Error::ModeChanged);
            }
            self.asked.note = Some(opinion.to_string());
        }
        Ok(opinion)
    }

    fn detail(&self) -> Vec<String> {
        dialog::detail(&self.session.policy.access.host, self.call)
    }

    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        if !self.caller.attended {
            return Ok(None);
        }
        let policy = &self.session.policy;
        let dialog = Dialog::new(&policy.access.host, question, &policy.mode.name);
        let reply: Reply = self.call_back(Callback::Ask { dialog })?;
        (self.asked.switch_to, self.asked.abort) = (reply.mode(), reply.aborts());
        let answer = reply.answer();
        if let Some(note) = self
            .asked
            .note
            .as_mut()
            .filter(|_| answer.choice != Choice::Deny)
        {
            note.push_str(" (you allowed it)");
        }
        Ok(Some(answer))
    }
}
