//! Leave to run, and using it up.

use std::time::Duration;

use super::case::{Case, is_for_command, item};
use super::grants::{Binding, Grant, Store, Terms};
use super::refusal::distinct;
use super::{Error, Refusal};
use crate::decision::Decision;
use crate::policy::{Need, Permit};
use crate::store;
use crate::store::audit::{Decider, Entry, Log, MOST_ITEMS};
use crate::store::redact::redact;

/// A request that may go ahead, once it is [spent](Self::spend).
#[derive(Debug)]
pub struct Granted {
    pub(super) case: Box<Case>,
    permits: Vec<Permit>,
    /// The one-shot grants to use up. The grants in one set allow the same, so one of them will do.
    once: Vec<Vec<Grant>>,
    approved: Option<Approved>,
}

/// What the judge or the user has just said yes to.
#[derive(Debug)]
struct Approved {
    permits: Vec<Permit>,
    by: Decider,
    reason: String,
}

/// A request that is about to run, or has.
#[derive(Debug)]
pub struct Spent {
    case: Box<Case>,
    grants: Vec<Grant>,
    log: Result<Log, store::Error>,
}

impl Granted {
    /// Every presented grant is used up. Of the standing ones that allow the same, one is.
    pub(super) fn new(case: Case, presented: Vec<Grant>, standing: Vec<Grant>) -> Self {
        let mut granted = Self {
            case: Box::new(case),
            permits: Vec::new(),
            once: Vec::new(),
            approved: None,
        };
        let mut alternatives: Vec<Vec<Grant>> = Vec::new();
        for grant in standing {
            granted.permits.push(granted.permit_of(&grant));
            let alike = |other: &Grant| other.terms.permit == grant.terms.permit;
            if grant.terms.session.is_none() && !presented.iter().any(alike) {
                match alternatives.iter_mut().find(|set| set.iter().any(alike)) {
                    Some(set) => set.push(grant),
                    None => alternatives.push(vec![grant]),
                }
            }
        }
        for grant in distinct(presented) {
            granted.permits.push(granted.permit_of(&grant));
            if grant.terms.session.is_none() {
                granted.once.push(vec![grant]);
            }
        }
        granted.once.extend(alternatives);
        granted
    }

    pub(super) fn approved(mut self, needs: &[Need], by: Decider, reason: String) -> Self {
        let permits: Vec<_> = needs.iter().map(|need| need.permit.clone()).collect();
        self.permits.extend(permits.iter().cloned());
        self.approved = Some(Approved {
            permits,
            by,
            reason,
        });
        self
    }

    /// All that the sandbox is widened by, including what the command's text shows no need for.
    /// A path's folder is real, but the path itself may be a symlink, which must not be followed.
    pub fn permits(&self) -> &[Permit] {
        &self.permits
    }

    /// Uses up the one-shot grants, all or none, and writes the decision to the audit log. It is
    /// refused if another process got to one of them first.
    ///
    /// What needed approval does not go ahead unlogged. What needed none does, since a full disk
    /// must not stop the command that would clear it; see [`Spent::unlogged`].
    pub fn spend(self) -> Result<Result<Spent, Refusal>, Error> {
        let (case, store) = (&self.case, Store::new(&self.case.host));
        let Some(grants) = store.spend(&self.once)? else {
            let cause = "its grant was used up by another command, or has just expired".into();
            let decided = (Decision::Ask, Decider::Grant);
            return Ok(Err(Refusal::record(
                case,
                &case.verdict.needs,
                decided,
                vec![cause],
            )));
        };
        let entry = self.entry(&grants);
        let needed_approval = entry.by != Decider::Rule;
        match case.record(entry) {
            Err(error) if needed_approval => {
                store.restore(&grants)?;
                Err(error.into())
            }
            log => Ok(Ok(Spent {
                case: self.case,
                grants,
                log,
            })),
        }
    }

    /// Instead of spending it here, leaves what was just approved as one-shot grants for the
    /// `pi-perm exec` that runs this command within `life`. That logs the decision, and who made it.
    pub fn defer(self, life: Duration) -> Result<Vec<Grant>, Error> {
        let Some(Approved {
            permits,
            by,
            reason,
        }) = &self.approved
        else {
            return Ok(Vec::new());
        };
        let reason = redact(&self.case.host, reason);
        let binding = Binding::new(&self.case.host, &self.case.subject);
        issue(&self.case, permits, |permit| Terms {
            binding: self.case.binds.then(|| binding.clone()),
            by: *by,
            reason: reason.clone(),
            ..Terms::new(permit, life)
        })
    }

    fn entry(&self, spent: &[Grant]) -> Entry {
        let verdict = &self.case.verdict;
        let stored = spent
            .iter()
            .map(|grant| (grant.terms.by, grant.terms.reason.as_str()));
        let fresh = self
            .approved
            .iter()
            .map(|approved| (approved.by, approved.reason.as_str()));
        let (by, reason) = match stored.chain(fresh).max() {
            Some(credit) => credit,
            None if verdict.needs.is_empty() => (Decider::Rule, ""),
            None => (Decider::Grant, ""),
        };
        let reason = if reason.is_empty() {
            &verdict.reason
        } else {
            reason
        };
        Entry {
            granted: self
                .permits
                .iter()
                .take(MOST_ITEMS)
                .map(|permit| item(permit, ""))
                .collect(),
            ..self.case.entry(Decision::Allow, by, reason)
        }
    }

    fn permit_of(&self, grant: &Grant) -> Permit {
        match grant.terms.permit.kind {
            kind if is_for_command(kind) => Permit::new(kind, &self.case.subject),
            _ => grant.terms.permit.clone(),
        }
    }
}

/// Stores one grant for each different thing that `permits` allow.
pub(super) fn issue(
    case: &Case,
    permits: &[Permit],
    terms: impl Fn(&Permit) -> Terms,
) -> Result<Vec<Grant>, Error> {
    let store = Store::new(&case.host);
    let mut all: Vec<Terms> = Vec::new();
    for terms in permits.iter().map(terms) {
        if all.iter().all(|earlier| earlier.permit != terms.permit) {
            all.push(terms);
        }
    }
    all.into_iter()
        .map(|terms| Ok(store.issue(terms)?))
        .collect()
}

impl Spent {
    /// Why the decision is not in the audit log, if it is not. The user should be told.
    pub fn unlogged(&self) -> Option<&store::Error> {
        self.log.as_ref().err()
    }

    /// Puts the grants back, because the command could not be started.
    pub fn restore(self) -> Result<(), Error> {
        Ok(Store::new(&self.case.host).restore(&self.grants)?)
    }

    /// The log that [`refused`](Self::refused) writes to.
    pub fn log(&self) -> Option<&Log> {
        self.log.as_ref().ok()
    }

    /// Logs what the guard refused, each with the reason. It writes through a descriptor that is
    /// already open, so it works in a process that has since been confined.
    pub fn refused(&self, refusals: &[(Permit, String)]) -> Result<(), Error> {
        let (Ok(log), [_, ..]) = (&self.log, refusals) else {
            return Ok(());
        };
        let reason = "the command ran, and the sandbox refused some of what it did";
        let entry = Entry {
            needs: Vec::new(),
            refused: refusals
                .iter()
                .map(|(permit, why)| item(permit, why))
                .collect(),
            ..self.case.entry(Decision::Deny, Decider::Guard, reason)
        };
        Ok(log.append(&self.case.host, entry)?)
    }
}
