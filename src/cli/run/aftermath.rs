//! Telling the user and the model what the sandbox is known to have refused.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use crate::approval;
use crate::approval::{Spent, grant_line};
use crate::classify::Command;
use crate::host::Host;
use crate::host::paths::within;
use crate::policy::access::{Barrier, Op};
use crate::policy::{Kind, Permit, Policy, rule};
use crate::sandbox::{Plan, Refusal, Report};
use crate::store;
use crate::text::{printable, shell_word};

/// How many refusals are shown without `--trace`.
const MOST_SHOWN: usize = 4;

/// Says once that a deny or ask rule is not in force, and again whenever those rules change.
pub fn mention_lost_guards(policy: &Policy) {
    let lost = policy.config.lost_guards();
    let Some(first) = lost.first() else {
        return;
    };
    let name = store::digest(&Vec::from_iter(lost.iter().map(String::as_bytes)));
    let told = policy.access.host.state_dir().join("told").join(name);
    if told.exists() {
        return;
    }
    let more = match lost.len() - 1 {
        0 => String::new(),
        more => format!(". `pi-perm status` lists {more} more"),
    };
    let _ = writeln!(io::stderr(), "pi-perm: {first}{more}");
    // Without the record, the next command says it again.
    let _ = store::replace(&told, b"");
}

/// Says so when the text uses a variable that the command will not get.
pub fn mention_removed_variables(plan: &Plan, command: Option<&Command>) {
    let names = plan.removed.iter().filter_map(|name| name.to_str());
    let is_used = |name: &&str| {
        let mut uses = plan
            .description
            .split('$')
            .skip(1)
            .map(|rest| rest.trim_start_matches('{'));
        uses.any(|rest| {
            rest.strip_prefix(name)
                .is_some_and(|r| !r.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        })
    };
    for name in names.filter(is_used) {
        let line = how_to_grant(&Permit::new(Kind::Env, name), command);
        let _ = writeln!(
            io::stderr(),
            "pi-perm: {} looks like a secret, so it is unset. To keep it once:\n  {line}",
            printable(name)
        );
    }
}

/// Audits the refusals, and shows them if the command failed or is traced, or they are notable.
pub fn tell(host: &Host, report: &Report, spent: &Spent, command: Option<&Command>, trace: bool) {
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
    for line in lines {
        let _ = writeln!(io::stderr(), "{line}");
    }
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

/// The fewest settings that allow all this. Files of one folder become the folder, unless that is
/// home or they are sensitive.
fn suggest_rules(host: &Host, refusals: &[&Refusal]) -> Vec<String> {
    let mut by_folder: BTreeMap<(&Path, Op), Vec<&Path>> = BTreeMap::new();
    let mut network: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for refusal in refusals {
        let permit = &refusal.permit;
        let path = Path::new(&permit.resource);
        match (permit.kind.op(), permit.kind) {
            // Only a look at a folder on the way. A rule for it would open all of home.
            (Some(_), _) if within(&host.home, path) => {}
            (Some(op), _) => {
                let folder = path.parent().filter(|folder| {
                    refusal.is_behind(Barrier::External) && !within(&host.home, folder)
                });
                by_folder
                    .entry((folder.unwrap_or(path), op))
                    .or_default()
                    .push(path);
            }
            (_, Kind::Host) => network
                .entry("outbound")
                .or_default()
                .push(&permit.resource),
            (_, Kind::Socket) => network.entry("sockets").or_default().push(&permit.resource),
            _ => drop(network.entry("listen").or_default()),
        }
    }
    let narrowest = by_folder
        .iter()
        .map(|((folder, op), paths)| match paths[..] {
            [only] => (only, *op),
            _ => (*folder, *op),
        });
    let all = Vec::from_iter(narrowest);
    let covered = |(path, op): &(&Path, Op)| {
        let is_sensitive = refusals
            .iter()
            .any(|r| Path::new(&r.permit.resource) == *path && !r.is_behind(Barrier::External));
        !is_sensitive
            && all.iter().any(|(wider, its_op)| {
                (wider, its_op) != (path, op) && within(path, wider) && its_op >= op
            })
    };
    let rules = all
        .iter()
        .filter(|rule| !covered(rule))
        .map(|(path, op)| rule::for_path(*op, path));
    let rules = Vec::from_iter(rules);

    let mut lines = Vec::new();
    if !rules.is_empty() {
        lines.extend([
            "  [permissions]".to_owned(),
            format!("  allow = {}", toml::Value::from(rules)),
        ]);
    }
    lines.extend((!network.is_empty()).then(|| "  [network]".to_owned()));
    lines.extend(network.into_iter().map(|(key, values)| match key {
        "listen" => "  listen = \"loopback\"".to_owned(),
        key => format!("  {key} = {}", toml::Value::from(values)),
    }));
    if !lines.is_empty() {
        lines.insert(
            0,
            "To allow all of that for good, add to your config:".into(),
        );
    }
    lines
        .iter()
        .map(|line| printable(line).into_owned())
        .collect()
}

/// Adds refusals to the audit log.
pub fn audit(spent: &Spent, refusals: &[Refusal]) -> Result<(), approval::Error> {
    let item = |refusal: &Refusal| (refusal.permit.clone(), refusal.reason.to_string());
    spent.refused(&Vec::from_iter(refusals.iter().map(item)))
}
