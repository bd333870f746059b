//! `pi-perm log`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde::Serialize;

use super::table::{print_json_lines, print_table};
use crate::cli::Finished;
use crate::cli::values;
use crate::decision::Decision;
use crate::host::Host;
use crate::store::audit::{Decider, Entry, Item, Line, Query};
use crate::store::redact::shorten;
use crate::store::to_json;

/// How many rows a table has, unless told.
const ROWS: usize = 50;

const CELL_CHARACTERS: usize = 120;

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  pi-perm log --since 2h --verdict deny\n  pi-perm log --summary"
)]
pub struct Log {
    /// Only this Pi session
    #[arg(long, value_name = "ID")]
    session: Option<String>,

    /// Only this outcome
    #[arg(long, value_parser = values::logged_decision())]
    verdict: Option<Decision>,

    /// Only what this one decided
    #[arg(long, value_name = "WHO", value_parser = values::decider())]
    by: Option<Decider>,

    /// Only the last TIME, such as 30m or 2d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    since: Option<Duration>,

    /// Only where the command, its folder or something it needed holds TEXT
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,

    /// At most N rows [default: 50 in a table, all in JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    /// Count what needed approval most often
    #[arg(long)]
    summary: bool,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

/// How often one thing needed approval.
#[derive(Debug, Default, Serialize)]
struct Prompted {
    /// The rule that would allow it, else its kind and resource.
    what: String,
    count: usize,
    allowed: usize,
}

impl Log {
    pub fn run(self, host: &Host) -> Finished {
        let limit = self.limit.or((!self.json).then_some(ROWS));
        let query = Query {
            session: self.session,
            verdict: self.verdict,
            by: self.by,
            since: self.since,
            text: self.grep,
            last: limit.filter(|_| !self.summary),
        };
        let (mut counts, mut rows) = (BTreeMap::new(), Vec::new());
        let mut out = BufWriter::new(io::stdout());
        let unreadable = query.run::<Box<dyn Error>>(host, |line| {
            match (self.summary, self.json) {
                (true, _) => count(&mut counts, &line.entry),
                (false, true) => out.write_all(&to_json(&line))?,
                (false, false) => rows.push(row(&line)),
            }
            Ok(())
        })?;
        out.flush()?;
        if unreadable > 0 {
            eprintln!("pi-perm: {unreadable} of the log's lines could not be read");
        }
        if self.summary {
            print_summary(counts, limit.unwrap_or(usize::MAX), self.json)?;
        } else if !self.json {
            print_table(["TIME", "MODE", "CLASS", "VERDICT", "BY", "COMMAND"], &rows)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(line: &Line) -> [String; 6] {
    let entry = &line.entry;
    let mut command = shorten(&entry.command, CELL_CHARACTERS).into_owned();
    if !entry.refused.is_empty() {
        let refused: Vec<_> = entry.refused.iter().map(name).collect();
        command += &format!(
            "  (refused: {})",
            shorten(&refused.join(", "), CELL_CHARACTERS)
        );
    }
    [
        line.time.to_string(),
        entry.mode.clone(),
        entry.class.clone(),
        entry.verdict.to_string(),
        entry.by.to_string(),
        command,
    ]
}

/// Counts what an entry needed approval for.
fn count(counts: &mut BTreeMap<String, Prompted>, entry: &Entry) {
    // What a rule denies never comes to a prompt.
    if (entry.verdict, entry.by) == (Decision::Deny, Decider::Rule) {
        return;
    }
    let names = |need: &Item| match need.rules.is_empty() {
        true => vec![name(need)],
        false => need.rules.clone(),
    };
    for what in BTreeSet::from_iter(entry.needs.iter().flat_map(names)) {
        let prompted = counts.entry(what.clone()).or_default();
        prompted.what = what;
        prompted.count += 1;
        prompted.allowed += usize::from(entry.verdict == Decision::Allow);
    }
}

fn print_summary(counts: BTreeMap<String, Prompted>, limit: usize, json: bool) -> io::Result<()> {
    let mut ranked = Vec::from_iter(counts.into_values());
    ranked.sort_by_key(|prompted| Reverse(prompted.count));
    ranked.truncate(limit);
    if json {
        return print_json_lines(ranked);
    }
    let row = |p: Prompted| [p.count.to_string(), p.allowed.to_string(), p.what];
    let rows = Vec::from_iter(ranked.into_iter().map(row));
    print_table(["NEEDED", "ALLOWED", "WHAT"], &rows)
}

fn name(item: &Item) -> String {
    format!("{} {}", item.kind, shorten(&item.resource, CELL_CHARACTERS))
}
