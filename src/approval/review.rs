//! The first step: holding a verdict against the grants.

use std::path::PathBuf;

use serde_json::json;

use super::case::Case;
use super::grants::{self, Grant, Store};
use super::{Approval, Error, Granted, Pending, Refusal};
use crate::classify::Command;
use crate::policy::access::Zone;
use crate::policy::{Action, Decision, Need, OtherTool, Outcome, Policy, Request, Verdict};
use crate::store::audit::Decider;
use crate::text::printable_path;

/// How far a request has got.
#[derive(Debug)]
pub enum Step<'a> {
    Settled(Approval),
    Open(Pending<'a>),
}

/// Holds a verdict against the grants that are presented, bound to this command, or the session's.
/// The `reserved` ones do not count: they were deferred for calls that have yet to run. While the
/// request stays open this changes nothing, so another process can take it up by reviewing it again.
pub fn review<'a>(
    policy: &'a Policy,
    request: &Request,
    verdict: &Verdict,
    grant_files: &[PathBuf],
    reserved: &[Grant],
) -> Result<Step<'a>, Error> {
    let case = Case::new(policy, request, verdict);
    review_case(policy, case, grant_files, reserved)
}

/// [`review`] for one thing that an agent asks for ahead of time with `tool`, as [`Policy::need`] gave it.
/// [`Granted::defer`] then binds the grant to `command`; with none, it must be presented.
pub fn review_need<'a>(
    policy: &'a Policy,
    tool: &str,
    mut need: Need,
    command: Option<&str>,
) -> Result<Step<'a>, Error> {
    let input =
        json!({"kind": need.permit.kind, "resource": need.permit.resource, "command": command});
    let action = Action::Other(OtherTool {
        is_harmless: true,
        ..OtherTool::default()
    });
    let asking = Request {
        tool: tool.into(),
        input,
        action,
    };
    let request = command.map_or(asking.clone(), |script| {
        Command::Script(script.into()).into()
    });
    let mut verdict = policy.decide(&request)?;
    if verdict
        .needs
        .iter()
        .any(|other| other.zone == Some(Zone::Sensitive))
    {
        need.outcome = need.outcome.max(Outcome::User);
    }
    if verdict.decision != Decision::Deny {
        verdict.decision = need.outcome.into();
        verdict.reason = need.reason.clone();
        verdict.needs = vec![need];
    }
    let case = Case {
        tool: asking.tool,
        input: asking.input,
        binds: command.is_some(),
        ..Case::new(policy, &request, &verdict)
    };
    review_case(policy, case, &[], &[])
}

fn review_case<'a>(
    policy: &'a Policy,
    case: Case,
    grant_files: &[PathBuf],
    reserved: &[Grant],
) -> Result<Step<'a>, Error> {
    let verdict = &case.verdict;
    if verdict.decision == Decision::Deny {
        let mut denied = verdict.needs.clone();
        denied.retain(|need| need.outcome == Outcome::Deny);
        return Ok(refuse(&case, &denied, Decider::Rule, Vec::new()));
    }

    let store = Store::new(&case.host);
    let mut presented = Vec::new();
    for file in grant_files {
        let found = store.presented(&case.host, file, &case.subject)?;
        match found.and_then(|grant| grants::still_valid(policy, &grant).map(|()| grant)) {
            Ok(grant) => presented.push(grant),
            Err(flaw) => {
                let cause = format!("the grant {} {flaw}; leave it out", printable_path(file));
                return Ok(refuse(&case, &verdict.needs, Decider::Grant, vec![cause]));
            }
        }
    }
    let mut standing = store.standing(&case.host, &case.subject)?;
    standing.retain(|grant| reserved.iter().all(|other| other.id != grant.id));
    standing.retain(|grant| grants::still_valid(policy, grant).is_ok());

    let granted = Granted::new(case, presented, standing);
    let needs = grants::unmet(
        &policy.access,
        granted.permits(),
        &granted.case.verdict.needs,
    );
    if let Some((need, flaw)) = needs.iter().find_map(|need| {
        let flaw = grants::spelled_in_full(&need.permit).err()?;
        Some((need.clone(), flaw))
    }) {
        let outcome = Outcome::Deny;
        let needs = [Need { outcome, ..need }];
        return Ok(refuse(
            &granted.case,
            &needs,
            Decider::Rule,
            vec![flaw.to_string()],
        ));
    }
    Ok(match needs.is_empty() {
        true => Step::Settled(Approval::Granted(granted)),
        false => Step::Open(Pending::new(policy, granted, needs)),
    })
}

fn refuse<'a>(case: &Case, needs: &[Need], by: Decider, causes: Vec<String>) -> Step<'a> {
    let refusal = Refusal::record(case, needs, (Decision::Deny, by), causes);
    Step::Settled(Approval::Refused(refusal))
}
