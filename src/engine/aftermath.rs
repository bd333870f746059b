//! Telling the user and the model what the sandbox is known to have refused.

use super::suggest::suggest_rules;
use crate::approval;
use crate::approval::{Spent, grant_line};
use crate::classify::Command;
use crate::host::Host;
use crate::policy::access::Barrier;
use crate::policy::{Kind, Permit, Policy};
use crate::sandbox::{Plan, Refusal, Report};
use crate::store;
use crate::text::{printable, shell_word};

/// How many refusals are shown without `--trace`.
const MOST_SHOWN: usize = 4;

/// Says once that a deny or ask rule is not in force, and again whenever those rules change.
pub fn lost_guards(policy: &Policy) -> Option<String> {
    let lost = policy.config.lost_guards();
    let first = lost.first()?;
    let name = store::digest(&Vec::from_iter(lost.iter().map(String::as_bytes)));
    let told = policy.access.host.state_dir().join("told").join(name);
    if told.exists() {
        return None;
    }
    let more = match lost.len() - 1 {
        0 => String::new(),
        more => format!(". `pi-perm status` lists {more} more"),
    };

    // Without the record, the next command says it again.
    let _ = store::replace(&told, b"");
    Some(format!("pi-perm: {first}{more}"))
}

/// Says so when the text uses a variable that the command will not get.
pub fn removed_variables(plan: &Plan, command: &Command) -> Vec<String> {
    let text = command.text();
    let names = plan.removed.iter().filter_map(|name| name.to_str());
    let is_used = |name: &&str| {
        let mut uses = text
            .split('$')
            .skip(1)
            .map(|rest| rest.trim_start_matches('{'));
        uses.any(|rest| {
            rest.strip_prefix(name)
                .is_some_and(|r| !r.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        })
    };
    let mention = |name| {
        let line = grant_line(&Permit::new(Kind::Env, name), command);
        let name = printable(name);
        format!("pi-perm: {name} looks like a secret, so it is unset. To keep it once:\n  {line}")
    };
    names.filter(is_used).map(mention).collect()
}

/// Audits the refusals, and gives lines about them if the command failed or is traced, or they are notable.
pub fn conclude(
    host: &Host,
    report: &Report,
    spent: &Spent,
    command: Option<&Command>,
    trace: bool,
) -> Vec<String> {
    let unaudited = audit(spent, &report.refusals)
        .err()
        .map(|error| error.to_string());
    let notices = report.notices.iter().chain(&unaudited);
    let mut lines = Vec::from_iter(notices.map(|notice| format!("pi-perm: {}", printable(notice))));

    let matters = |refusal: &&Refusal| trace || refusal.notable || report.status != 0;
    let mut shown = Vec::from_iter(report.refusals.iter().filter(matters));
    // Programs look for many files that they can do without, and stop soon after one they cannot.
    shown.reverse();
    shown.sort_by_key(|refusal| refusal.permit.kind == Kind::Read);
    let more = if trace {
        0
    } else {
        shown.len().saturating_sub(MOST_SHOWN)
    };
    shown.truncate(shown.len() - more);
    lines.extend(
        shown
            .iter()
            .map(|refusal| format!("pi-perm: the sandbox refused {}", describe(refusal))),
    );
    if more > 0 {
        lines.push(format!("pi-perm: and {more} more, which --trace lists"));
    }

    let grantable = Vec::from_iter(shown.into_iter().filter(|refusal| refusal.grantable));
    if trace && report.refusals.is_empty() {
        lines.push("pi-perm: no refusal was seen".into());
    } else if trace {
        // A rule would open a secret to every command, `cat` included.

        let (secrets, rest): (Vec<_>, Vec<_>) = grantable
            .into_iter()
            .partition(|it| it.is_behind(Barrier::Secret));
        lines.extend((!secrets.is_empty()).then(|| "This opens a secret once:".to_owned()));
        lines.extend(
            secrets
                .iter()
                .map(|it| format!("  {}", how_to_grant(&it.permit, command))),
        );
        lines.extend(suggest_rules(host, &rest));
    } else if !grantable.is_empty() {
        if command.is_some_and(|command| would_store_secret(command, &grantable)) {
            lines.push(
                "Git would store that secret. To leave it out, name it in .gitignore.".into(),
            );
        }
        lines.push("If the command needs it, this allows it once:".into());
        lines.extend(
            grantable
                .iter()
                .map(|refusal| format!("  {}", how_to_grant(&refusal.permit, command))),
        );
    }
    lines.dedup();
    lines
}

/// Whether the grants that are about to be offered would put a secret into git.
fn would_store_secret(command: &Command, refusals: &[&Refusal]) -> bool {
    let text = command.text();
    (text.contains("git add") || text.contains("git stash"))
        && (refusals.iter()).any(|r| r.permit.kind == Kind::Read && r.is_behind(Barrier::Secret))
}

fn describe(refusal: &Refusal) -> String {
    let Permit { kind, resource } = &refusal.permit;
    let what = match kind {
        Kind::Listen => "to listen on a port".to_owned(),
        Kind::Socket | Kind::Host => format!("to connect to {resource}"),
        kind => format!("to {kind} {resource}"),
    };
    printable(&format!("{what}: {}", refusal.reason)).into_owned()
}

pub fn how_to_grant(permit: &Permit, command: Option<&Command>) -> String {
    match command {
        Some(command) => grant_line(permit, command),
        None => format!(
            "pi-perm grant {} {}",
            permit.kind,
            shell_word(&permit.resource)
        ),
    }
}

/// Adds refusals to the audit log.
pub fn audit(spent: &Spent, refusals: &[Refusal]) -> Result<(), approval::Error> {
    let item = |refusal: &Refusal| (refusal.permit.clone(), refusal.reason.to_string());
    spent.refused(&Vec::from_iter(refusals.iter().map(item)))
}
