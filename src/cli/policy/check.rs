//! `pi-perm check`.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Args;

use super::batch;
use crate::classify::{Command, PathOp};
use crate::cli::{Finished, Scope};
use crate::engine::{self, Engine};
use crate::host::Host;
use crate::policy::{Decision, Kind, Policy, Setting, Verdict};
use crate::text::{printable, printable_path, shell_word};

#[derive(Debug, Args)]
#[command(after_help = "Exits with 0 for allow, 3 for ask and 4 for deny.

Examples:
  pi-perm check -- 'cat ~/notes.txt | head'
  echo '{\"tool\":\"read\",\"input\":{\"path\":\".env\"}}' | pi-perm check --batch")]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,

    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,

    /// Read a JSON request from each line of stdin, and answer each with a line
    #[arg(long, conflicts_with = "command")]
    batch: bool,

    /// One word is a bash script; several are a program and its arguments
    #[arg(required_unless_present = "batch", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, host: &Host) -> Finished {
        let options = self.scope.options();
        if self.batch {
            return batch::serve(&mut Engine::new(host, options)?);
        }
        let policy = Policy::load(host, &options)?;
        let verdict = engine::decide(&policy, &Command::from_words(self.command).into())?;
        let mut out = Vec::new();
        if self.json {
            serde_json::to_writer(&mut out, &verdict)?;
            out.push(b'\n');
        } else {
            explain(&policy, &verdict, &mut out)?;
        }
        let status = match verdict.decision {
            Decision::Allow => 0,
            Decision::Ask => 3,
            Decision::Deny => 4,
        };
        super::print_answer(&out, status)
    }
}

fn explain(policy: &Policy, verdict: &Verdict, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{}: {}", verdict.decision, printable(&verdict.reason))?;
    let (mode, class, sandbox) = (printable(&policy.mode.name), verdict.class, verdict.sandbox);
    writeln!(out, "mode {mode}, class {class}, {sandbox} sandbox")?;
    if let Some(why) = &verdict.effects.opaque {
        writeln!(out, "not fully understood: {}", printable(why))?;
    }
    for (part, ruling) in verdict.effects.parts.iter().zip(&verdict.rulings) {
        writeln!(out, "\n  {}", printable(&part.text))?;
        writeln!(out, "    {}: {}", part.class, printable(&part.reason))?;
        for named in &part.paths {
            let verb = match named.action {
                PathOp::List => "lists",
                PathOp::Read => "reads",
                PathOp::Write => "writes",
                PathOp::Remove => "removes",
            };
            writeln!(out, "    {verb} {}", printable_path(&named.path))?;
        }
        let decision = Decision::from(ruling.outcome);
        match &ruling.rule {
            Some(rule) => writeln!(out, "    {decision} by the rule {rule}")?,
            None => writeln!(out, "    {decision} by the mode")?,
        }
    }
    if !verdict.needs.is_empty() {
        writeln!(out, "\nneeds")?;
    }
    for need in &verdict.needs {
        let what = match need.permit.kind {
            Kind::Run => "run".to_owned(),
            kind => format!("{kind} {}", printable(&need.permit.resource)),
        };
        writeln!(
            out,
            "  {what} ({}): {}",
            need.outcome,
            printable(&need.reason)
        )?;
        if let Some(Setting::Credentials(pattern)) = &need.by_hand {
            let entry = toml::Value::from(vec![pattern.as_str()]).to_string();
            let entry = printable(&entry);
            writeln!(
                out,
                "    for good, in your global config: [credentials] allow = {entry}"
            )?;
        }
        for rule in need.lasting_rules() {
            writeln!(
                out,
                "    for good: pi-perm rules add allow {}",
                shell_word(rule)
            )?;
        }
    }
    super::write_notices(policy, out)
}
