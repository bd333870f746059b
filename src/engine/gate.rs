//! Deciding tool calls ahead of their runs.
//!
//! An agent may pass every call of a reply through the gate before it runs any. So an approval is
//! left as a one-shot grant for the run that follows, and taken back if that run never comes.

use std::time::Duration;

use super::{Error, decide};
use crate::approval::grants::{Grant, ONE_SHOT_LIFE, Store};
use crate::approval::{self, Approval, Asker, Granted};
use crate::classify::Class;
use crate::host::Host;
use crate::policy::access::Region;
use crate::policy::{self, Need, Policy, Request, Verdict};
use crate::sandbox::{Pause, Recorder};
use crate::store::audit::Decider;
use crate::store::undo::Journal;
use crate::store::{self, Time};

/// How long an approved call may wait for the dialogs of the calls after it.
const BATCH_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// What the agent may do with a call.
pub enum Clearance {
    /// Run it through a [`Launch`](super::Launch) that presents these grants.
    Confined(Vec<Grant>),
    /// Run it as it is.
    Unconfined,
    /// The same, and call [`Gate::resume`] afterwards: until then no command can change a file.
    Exclusive,
    /// Do not run it, for this reason.
    Refused(String),
}

/// One session's calls that are allowed and have yet to end.
#[derive(Default)]
pub struct Gate {
    /// Grants for calls that are allowed and have not run yet. No other call may count on them.
    reserved: Vec<Grant>,
    /// Grants that the model requested for no particular command.
    held: Vec<Grant>,
    /// Snapshots for tools that write by themselves.
    journals: Vec<Journal>,
    /// One for all the tools that write in the workspace during a pause.
    recorder: Option<Recorder>,
    /// Held while such a tool runs. The workspace's guards wait for it, so no command can put a link
    /// in the place of a path that has been checked.
    pause: Option<Pause>,
}

impl Gate {
    /// Decides a call and gets approval for it. `confined` says whether a launch will do its work.
    /// `translate` is called again just before an unconfined call, since paths may have changed.
    pub fn clear(
        &mut self,
        policy: &Policy,
        translate: &dyn Fn() -> Result<Request, policy::Error>,
        confined: bool,
        asker: &mut dyn Asker,
    ) -> Result<Clearance, Error> {
        let request = translate()?;
        let verdict = decide(policy, &request)?;
        let is_shell = request.command().is_some();
        self.held
            .retain(|grant| grant.terms.expires > Time::now() && grant.file.exists());
        let takes_held = is_shell || (confined && !verdict.needs.is_empty());
        let offered = self.held.iter().filter(|_| takes_held);
        let offered = Vec::from_iter(offered.map(|grant| grant.file.clone()));
        let step = approval::review(policy, &request, &verdict, &offered, &self.reserved)?;
        let granted = match approval::settle(step, asker)? {
            Approval::Granted(granted) => granted,
            Approval::Refused(refusal) => {
                // A held grant that no longer fits must not spoil every later call.
                self.reserved
                    .extend(self.held.extract_if(.., |_| refusal.by == Decider::Grant));
                return Ok(Clearance::Refused(refusal.summary()));
            }
        };
        if !is_shell && !confined {
            return self.clear_unconfined(policy, translate, &verdict, granted);
        }
        let mut grants = granted.defer(BATCH_LIFE)?;
        grants.extend(self.held.extract_if(.., |_| takes_held));
        self.reserved.extend_from_slice(&grants);
        Ok(Clearance::Confined(grants))
    }

    /// Gets approval for what the agent asks for ahead of time with `tool`, or gives the reason for
    /// refusing. The grant is for one run of `command`, or else for the next command.
    pub fn grant_ahead(
        &mut self,
        policy: &Policy,
        tool: &str,
        need: Need,
        command: Option<&str>,
        asker: &mut dyn Asker,
    ) -> Result<Result<(), String>, Error> {
        let step = approval::review_need(policy, tool, need, command)?;
        let grants = match approval::settle(step, asker)? {
            Approval::Granted(granted) => granted.defer(ONE_SHOT_LIFE)?,
            Approval::Refused(refusal) => return Ok(Err(refusal.summary())),
        };
        if command.is_none() {
            self.held.extend(grants);
        }
        Ok(Ok(()))
    }

    /// Lets commands change files again.
    pub fn resume(&mut self) {
        if let Some(mut recorder) = self.recorder.take() {
            recorder.finish(false);
        }
        self.pause = None;
    }

    /// Tidies up after calls that have run, or never will.
    pub fn settle(&mut self, host: &Host) -> Result<(), store::Error> {
        self.resume();
        let mut unused = std::mem::take(&mut self.reserved);
        unused.retain(|grant| grant.file.exists());
        if !unused.is_empty() {
            Store::new(host).revoke(&unused)?;
        }
        self.journals
            .drain(..)
            .try_for_each(|mut journal| journal.finish().map(drop))
    }

    /// Neither a sandbox nor a run of pi-perm follows. So the paths are held still here, the call is
    /// logged, and what it replaces is kept.
    fn clear_unconfined(
        &mut self,
        policy: &Policy,
        translate: &dyn Fn() -> Result<Request, policy::Error>,
        verdict: &Verdict,
        granted: Granted,
    ) -> Result<Clearance, Error> {
        let access = &policy.access;
        let mut pause = None;
        if !verdict.paths.is_empty() {
            pause = Some(Pause::begin(access)?);
            let now = decide(policy, &translate()?)?;
            if (&now.paths, &now.needs) != (&verdict.paths, &verdict.needs) {
                let reason =
                    "pi-perm: a path in this call has just come to lead elsewhere. Try again.";
                return Ok(Clearance::Refused(reason.into()));
            }
        }
        if let Err(refusal) = granted.spend()? {
            return Ok(Clearance::Refused(refusal.summary()));
        }
        if let (Class::Edit, [part]) = (verdict.class, verdict.effects.parts.as_slice()) {
            let settings = policy.settings.undo;
            let mut journal = Journal::new(&access.host, &part.text).with_limits(settings.limits);
            self.recorder = self
                .recorder
                .take()
                .or_else(|| Recorder::new(access, settings, &part.text));
            for path in &verdict.paths {
                if let Some(recorder) = &mut self.recorder {
                    recorder.before_writing(&access.places, path);
                }
                if matches!(
                    access.places.region(path),
                    Region::Readable | Region::Closed
                ) {
                    journal.before_change(path)?;
                }
            }
            self.journals.push(journal);
        }
        let Some(pause) = pause else {
            return Ok(Clearance::Unconfined);
        };
        self.pause = Some(pause);
        Ok(Clearance::Exclusive)
    }
}
