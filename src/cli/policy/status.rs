//! `pi-perm status`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Args;
use serde_json::{Value, json};

use super::mode::describe_zone;
use crate::approval::grants::Store;
use crate::cli::{Finished, Scope};
use crate::host::Host;
use crate::policy::access::Zone;
use crate::policy::access::hosts::{Endpoint, set_name};
use crate::policy::settings::{Listen, Outbound, Settings};
use crate::policy::{Decision, Policy};
use crate::text::columns::write_row;
use crate::text::printable_path;

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  pi-perm status --mode plan")]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,

    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, host: &Host) -> Finished {
        let policy = crate::engine::with_registries(&self.scope.policy(host)?).into_owned();
        if self.json {
            return super::print_json(&as_json(&policy));
        }
        write_text(&policy, &mut io::stdout().lock())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn count(policy: &Policy, decision: Decision) -> usize {
    let rules = policy.config.rules();
    rules.filter(|rule| rule.decision == decision).count()
}

fn grants(host: &Host) -> String {
    let grants = match Store::new(host).list() {
        Ok(grants) => grants,
        Err(error) => return error.to_string(),
    };
    let sessions = grants.iter().map(|grant| grant.terms.session.as_deref());
    let once = sessions.clone().filter(Option::is_none).count();
    match host.session() {
        Some(this) => {
            let lasting = sessions.filter(|session| *session == Some(this)).count();
            format!("{lasting} for this session, {once} one-shot")
        }
        None => format!("{} for sessions, {once} one-shot", grants.len() - once),
    }
}

#[cfg(target_os = "linux")]
fn backend(host: &Host) -> String {
    match crate::sandbox::linux::Kernel::probe(host) {
        Ok(kernel) => format!("Landlock ABI {} and seccomp", kernel.abi),
        Err(_) => "unavailable: see `pi-perm doctor`".into(),
    }
}

#[cfg(target_os = "macos")]
fn backend(_: &Host) -> String {
    "Seatbelt".into()
}

/// The hosts of each set that is in use.
fn sets(settings: &Settings) -> BTreeMap<String, Vec<String>> {
    let listed = match &settings.outbound {
        Outbound::Hosts(list) => &list[..],
        Outbound::On | Outbound::Off => &[],
    };
    let with_hosts = |entry: &String| {
        let name = format!("@{}", set_name(entry)?);
        let hosts = settings.expand(std::slice::from_ref(entry));
        Some((name, hosts.iter().map(Endpoint::to_string).collect()))
    };
    listed.iter().filter_map(with_hosts).collect()
}

fn as_json(policy: &Policy) -> Value {
    let (settings, workspace) = (&policy.settings, &policy.access.places.workspace);
    let files = policy.config.layers.iter().map(|layer| {
        json!({
            "path": layer.source.path.to_string_lossy(),
            "scope": layer.source.scope,
            "own": layer.source.own,
            "trusted": layer.trusted,
        })
    });
    json!({
        "mode": policy.mode,
        "project": workspace.project.to_string_lossy(),
        "roots": Vec::from_iter(workspace.roots.iter().map(|root| root.to_string_lossy())),
        "network": {
            "outbound": settings.outbound,
            "sets": sets(settings),
            "denied_hosts": settings.denied_hosts,
            "listen": settings.listen,
            "sockets": settings.sockets,
        },
        "env": { "keep": settings.keep_env },
        "sandbox": { "landlock_only": settings.landlock_only },
        "judge": policy.judge,
        "rules": {
            "allow": count(policy, Decision::Allow),
            "ask": count(policy, Decision::Ask),
            "deny": count(policy, Decision::Deny),
        },
        "files": Vec::from_iter(files),
        "notices": policy.notices(),
    })
}

fn listed(what: &str, list: &[String]) -> Option<String> {
    (!list.is_empty()).then(|| format!("{what} {}", list.join(", ")))
}

fn network_lines(settings: &Settings) -> Vec<String> {
    let outbound = match &settings.outbound {
        Outbound::On => "on".to_owned(),
        Outbound::Off => "off".to_owned(),
        Outbound::Hosts(hosts) => format!("to [{}]", hosts.join(", ")),
    };
    let listen = match settings.listen {
        Listen::Off => "off",
        Listen::Loopback => "on loopback",
    };
    let mut lines = vec![format!("outbound {outbound}, listening {listen}")];
    for (name, hosts) in sets(settings) {
        lines.extend(listed(&format!("{name} is"), &hosts));
        let found = settings.registries.get(&name[1..]);
        let gaps = found.filter(|_| !hosts.is_empty()).map(|found| &found.gaps);
        lines
            .extend((gaps.into_iter().flatten()).map(|gap| format!("{name} may lack some: {gap}")));
    }
    lines.extend(listed("never to", &settings.denied_hosts));
    lines.extend(listed("sockets", &settings.sockets));
    lines
}

fn write_text(policy: &Policy, out: &mut impl Write) -> io::Result<()> {
    let (mode, settings) = (&policy.mode, &policy.settings);
    let mut section = |name: &str, lines: Vec<String>, empty: &str| {
        let lines = lines.iter().map(String::as_str);
        let lines = lines.clone().chain((lines.len() == 0).then_some(empty));
        let names = [name].into_iter().chain(std::iter::repeat(""));
        (names.zip(lines)).try_for_each(|(name, line)| write_row(out, name, 11, line))
    };

    let title = format!("{}  {}", mode.name, mode.description);
    section("mode", vec![title.trim_end().to_owned()], "")?;
    let classes = (mode.classes.iter()).map(|(class, outcome)| format!("{class}: {outcome}"));
    section("commands", vec![Vec::from_iter(classes).join(", ")], "")?;
    let zones = Zone::ALL.map(|zone| format!("{:<10} {}", zone.name(), describe_zone(mode, zone)));
    section("zones", zones.into(), "")?;
    let roots = policy.access.places.workspace.roots.iter();
    let roots = roots.map(|root| printable_path(root)).collect();
    section("workspace", roots, "none: name one with --workspace")?;

    section("network", network_lines(settings), "")?;
    let kept = Vec::from_iter(listed("secrets removed, except", &settings.keep_env));
    section("variables", kept, "secrets removed")?;

    let judge = match (policy.judge.enabled, &policy.judge.model) {
        (Some(false), _) => "off",
        (_, model) if policy.judge.endpoint().is_some() => model.as_deref().unwrap_or("set"),
        (_, Some(model)) => &format!("{model}, in Pi only"),
        (_, None) => "the current model, in Pi only",
    };
    section("judge", vec![judge.to_owned()], "")?;
    section("grants", vec![grants(&policy.access.host)], "")?;
    section("sandbox", vec![backend(&policy.access.host)], "")?;
    let counts = [Decision::Deny, Decision::Ask, Decision::Allow];
    let counts = counts.map(|decision| format!("{} {decision}", count(policy, decision)));
    section("rules", vec![counts.join(", ")], "")?;
    let files = policy
        .config
        .layers
        .iter()
        .map(|layer| match layer.trusted {
            true => layer.source.label.clone(),
            false => format!("{} (not trusted)", layer.source.label),
        });
    section("config", files.collect(), "none: these are the defaults")?;
    super::write_notices(policy, out)
}
