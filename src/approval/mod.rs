//! From a [`Verdict`] to leave to run: grants, then the judge, then the user.
//!
//! ```text
//! review -> settle, with an Asker -> Granted -> spend (now) or defer (to exec)
//! ```

#![forbid(unsafe_code)]

mod case;
pub mod forward;
mod granted;
pub mod grants;
pub mod judge;
mod pending;
mod question;
mod refusal;
mod review;

pub use granted::{Granted, Spent};
pub use pending::Pending;
pub use question::{Answer, Choice, Offer, Question};
pub use refusal::{Refusal, grant_line};
pub use review::{Step, review, review_need};

use crate::policy::{self, config};
use crate::store;
use judge::Opinion;

/// Why no decision could be reached. Nothing is allowed then.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Grants or the log could not be read or written.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A rule could not be saved.
    #[error(transparent)]
    Config(#[from] config::Error),
    /// The request could not be decided.
    #[error(transparent)]
    Policy(#[from] policy::Error),
    /// An [`Asker`] could not do its part.
    #[error(transparent)]
    Asker(Box<dyn std::error::Error + Send + Sync>),
    /// The request must be decided again.
    #[error("the mode changed while the judge was out")]
    ModeChanged,
    /// An [`Asker`] gave an answer that the question does not offer.
    #[error("`{0}` is not one of the choices for this request")]
    NotOffered(Choice),
}

/// Whoever reaches the judge and the user: a terminal, an agent's dialog or a hook.
pub trait Asker {
    /// The judge's opinion, or `None` if there is no judge or the request is for the user alone.
    fn consult(&mut self, pending: &Pending) -> Result<Option<Opinion>, Error>;

    /// Lines for the user to see with the question, such as an edit's diff.
    fn detail(&self) -> Vec<String> {
        Vec::new()
    }

    /// The user's answer, or `None` if nobody is there. A subagent's parent is asked then.
    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error>;
}

/// The end of the matter. A refusal is already in the audit log.
#[derive(Debug)]
pub enum Approval {
    Granted(Granted),
    Refused(Refusal),
}

/// Takes a request that [`review`] left open to the judge, and then to the user. It uses nothing
/// up; [`Granted::spend`] does.
pub fn settle(mut step: Step, asker: &mut dyn Asker) -> Result<Approval, Error> {
    if let Step::Open(pending) = step {
        step = match asker.consult(&pending)? {
            Some(opinion) => pending.hear(opinion)?,
            None => Step::Open(pending),
        };
    }
    let pending = match step {
        Step::Settled(approval) => return Ok(approval),
        Step::Open(pending) => pending.with_detail(asker.detail()),
    };
    match asker.ask(&pending.question())? {
        Some(answer) => pending.answer(answer),
        None => pending.forward(),
    }
}
