//! `pi-perm test`.

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use super::batch;
use crate::agents::pi::ToolCall;
use crate::cli::{Finished, Scope};
use crate::engine::Engine;
use crate::host::Host;
use crate::policy::config::{self, Lines};
use crate::policy::{Decision, Options, Policy};
use crate::text::{printable, printable_path};

#[derive(Debug, Args)]
#[command(
    after_help = r#"Runs nothing. Exits with 0 if every case passes, else with 1.

Example:
  cat > policy-tests.toml <<'END'
  allow = ["git status", "npm test"]
  ask = ["git push"]

  [[case]]
  tool = "read"
  path = ".env"
  expect = "ask"
  END
  pi-perm test policy-tests.toml"#
)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,

    /// A TOML file of cases
    file: PathBuf,
}

/// Commands, by the decision expected, and the cases that need more words.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    mode: Option<String>,
    allow: Vec<Spanned<String>>,
    ask: Vec<Spanned<String>>,
    deny: Vec<Spanned<String>>,
    case: Vec<Spanned<Case>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    expect: Decision,
    command: Option<String>,
    tool: Option<String>,
    path: Option<String>,
    input: Option<serde_json::Map<String, Value>>,
    mode: Option<String>,
    cwd: Option<PathBuf>,
}

impl Table {
    /// Every case, in the file's order.
    fn into_cases(self) -> Vec<Spanned<Case>> {
        let mut cases = self.case;
        for (expect, commands) in [
            (Decision::Allow, self.allow),
            (Decision::Ask, self.ask),
            (Decision::Deny, self.deny),
        ] {
            for command in commands {
                let span = command.span();
                let case = Case {
                    expect,
                    command: Some(command.into_inner()),
                    tool: None,
                    path: None,
                    input: None,
                    mode: None,
                    cwd: None,
                };
                cases.push(Spanned::new(span, case));
            }
        }
        cases.sort_by_key(|case| case.span().start);
        cases
    }
}

impl Case {
    fn call(&self) -> ToolCall {
        let mut input = self.input.clone().unwrap_or_default();
        for (key, value) in [("command", &self.command), ("path", &self.path)] {
            input.extend(value.iter().map(|value| (key.to_owned(), json!(value))));
        }
        ToolCall {
            tool: self.tool.clone().unwrap_or("bash".into()),
            input: input.into(),
            cwd: self.cwd.clone(),
        }
    }

    fn title(&self) -> String {
        let words = [&self.tool, &self.command, &self.path].into_iter();
        Vec::from_iter(words.filter_map(Option::as_deref)).join(" ")
    }
}

impl Arguments {
    pub fn run(self, host: &Host) -> Finished {
        let file = printable_path(&self.file);
        let (table, lines) = read(&self.file)?;
        let options = Options {
            mode: self.scope.mode.clone().or(table.mode.clone()),
            ..self.scope.options()
        };
        let cases = table.into_cases();
        if cases.is_empty() {
            return Err(format!("{file} has no cases: see `pi-perm test --help`").into());
        }

        let mut by_mode = BTreeMap::new();
        let mut decide = |case: &Case| {
            let engine = match by_mode.entry(case.mode.clone().or(options.mode.clone())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let mut options = options.clone();
                    options.mode = new.key().clone();
                    new.insert(Engine::new(host, options)?)
                }
            };
            batch::decide(engine, &case.call())
        };
        let (mut report, mut failed) = (Vec::new(), 0);
        for case in &cases {
            let (line, case) = (lines.of(case.span()), case.get_ref());
            let verdict = decide(case).map_err(|error| format!("{file}:{line}: {error}"))?;
            if verdict.decision != case.expect {
                failed += 1;
                let (expected, got) = (case.expect, verdict.decision);
                writeln!(report, "{file}:{line}: {}", printable(&case.title()))?;
                writeln!(
                    report,
                    "  expected {expected}, got {got}: {}",
                    printable(&verdict.reason)
                )?;
            }
        }
        super::write_notices(&Policy::load(host, &options)?, &mut report)?;
        writeln!(report, "{} passed, {failed} failed", cases.len() - failed)?;
        super::print_answer(&report, u8::from(failed > 0))
    }
}

fn read(file: &Path) -> Result<(Table, Lines), Box<dyn Error>> {
    let text = std::fs::read_to_string(file).map_err(crate::store::failed("read", file))?;
    Ok((config::parse_toml(file, &text)?, Lines::new(&text)))
}
