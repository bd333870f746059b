//! `pi-perm rules`.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::json;

use super::{Saving, print_edit, print_json};
use crate::cli::values;
use crate::cli::{self, Finished};
use crate::host::Host;
use crate::policy::access::Workspace;
use crate::policy::config::edit::Target;
use crate::policy::config::{Config, Reader, Scope};
use crate::policy::rule::Rule;
use crate::policy::{Decision, Policy};
use crate::text::columns::write_row;
use crate::text::{printable, printable_path};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  pi-perm rules
  pi-perm rules add deny 'Bash(git push *)'
  pi-perm rules remove 'Bash(git push *)'")]
pub struct Arguments {
    #[command(subcommand)]
    change: Option<Change>,

    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Change {
    /// Add rules to a list
    #[command(
        after_help = "Example:\n  pi-perm rules add allow 'Bash(npm test *)' --scope project"
    )]
    Add {
        /// The list
        #[arg(value_parser = values::rule_list())]
        decision: Decision,

        /// Tool or Tool(specifier)
        #[arg(required = true, value_name = "RULE")]
        rules: Vec<String>,

        #[command(flatten)]
        saving: Saving,
    },
    /// Remove a rule from pi-perm's config files
    #[command(after_help = "Example:\n  pi-perm rules remove 'Bash(npm test *)'")]
    Remove {
        /// The rule, as `pi-perm rules` shows it
        rule: String,

        /// The one config file to change, instead of each that holds the rule
        #[arg(long, value_parser = values::scope())]
        scope: Option<Scope>,
    },
}

impl Arguments {
    pub fn run(self, host: &Host) -> Finished {
        let Some(change) = self.change else {
            return list(&cli::Scope::default().policy(host)?, self.json);
        };
        let workspace = &Workspace::find(host, &[])?;
        let (what, edits) = match change {
            Change::Add {
                decision,
                rules,
                saving,
            } => {
                let edited = saving.target(host, workspace).add_rules(decision, &rules)?;
                (format!("{decision} {}", rules.join(", ")), vec![edited])
            }
            Change::Remove { rule, scope } => {
                let scopes = holders(&Config::load(Reader::new(host), workspace)?, &rule, scope)?;
                let remove = |scope| {
                    let target = Target {
                        host,
                        workspace,
                        scope,
                    };
                    target.remove_rule(&rule)
                };
                let edits = scopes.into_iter().map(remove).collect::<Result<_, _>>()?;
                (format!("removed {rule}"), edits)
            }
        };
        if self.json {
            return print_json(&json!({ "saved": edits }));
        }
        for edited in &edits {
            print_edit(&printable(&what), edited)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The scopes in which pi-perm's own file holds a rule, or why there is none.
fn holders(config: &Config, text: &str, only: Option<Scope>) -> Result<Vec<Scope>, String> {
    let rules = config.layers.iter().flat_map(|layer| &layer.rules);
    let sources = rules.filter(|r| r.text == text.trim()).map(|r| &r.source);
    let in_scope = sources.filter(|source| only.is_none_or(|scope| scope == source.scope));
    let (own, others): (Vec<_>, Vec<_>) = in_scope.partition(|source| source.own);
    let mut scopes = Vec::from_iter(own.iter().map(|source| source.scope));
    scopes.dedup();
    let rule = printable(text);
    match (scopes.is_empty(), others.first()) {
        (false, _) => Ok(scopes),
        (true, None) => Err(format!("there is no rule {rule}: see `pi-perm rules`")),
        (true, Some(other)) => Err(format!(
            "{rule} is in {}, which is another tool's file: remove it there",
            printable_path(&other.path)
        )),
    }
}

fn list(policy: &Policy, json: bool) -> Finished {
    let layers = policy.config.layers.iter();
    let mut rules: Vec<(&Rule, Option<&str>)> = layers
        .flat_map(|layer| layer.rules.iter().map(move |rule| (layer, rule)))
        .map(|(layer, rule)| (rule, policy.why_ignored(layer, rule)))
        .collect();
    rules.sort_by_key(|(rule, _)| Reverse(rule.decision));
    if json {
        let rules = rules.iter().map(|(rule, ignored)| {
            json!({
                "decision": rule.decision,
                "rule": rule.text,
                "file": rule.source.path.to_string_lossy(),
                "line": rule.line,
                "scope": rule.source.scope,
                "own": rule.source.own,
                "ignored": ignored,
            })
        });
        let notices = policy.notices();
        return print_json(&json!({ "rules": Vec::from_iter(rules), "notices": notices }));
    }

    let mut out = io::BufWriter::new(io::stdout().lock());
    if rules.is_empty() {
        writeln!(out, "no rules: add one with `pi-perm rules add`")?;
    }
    let widths = rules.iter().map(|(rule, _)| rule.text.chars().count());
    let width = widths.filter(|width| *width <= 48).max().unwrap_or(0);
    for (rule, ignored) in rules {
        let ignored = ignored.map_or(String::new(), |why| format!("  (ignored: {why})"));
        let label = format!("{:<5}  {} ", rule.decision, rule.text);
        write_row(
            &mut out,
            &label,
            width + 9,
            &format!("{}{ignored}", rule.place()),
        )?;
    }
    super::write_notices(policy, &mut out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
