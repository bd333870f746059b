//! The config that would allow what a traced command was refused.

use std::collections::BTreeMap;
use std::path::Path;

use crate::host::Host;
use crate::host::paths::within;
use crate::policy::access::{Barrier, Op};
use crate::policy::{Kind, rule};
use crate::sandbox::Refusal;
use crate::text::printable;

/// The fewest settings that allow all this. Files of one folder become the folder, unless that is
/// home or they are sensitive.
pub fn suggest_rules(host: &Host, refusals: &[&Refusal]) -> Vec<String> {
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
