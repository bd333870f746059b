//! `pi-perm grants`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::table::{print_json_lines, print_table};
use crate::approval::grants::{Grant, Store};
use crate::cli::Finished;
use crate::host::Host;
use crate::text::printable;

/// How much of an id a table shows.
const ID_CHARACTERS: usize = 8;

#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  pi-perm grants\n  pi-perm grants revoke 3fa1c2d9\n\n\
    What was allowed for good is a rule: see `pi-perm rules`."
)]
pub struct Grants {
    #[command(subcommand)]
    action: Option<GrantsCommand>,

    /// Only the grants of this Pi session
    #[arg(long, value_name = "ID", global = true)]
    session: Option<String>,

    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum GrantsCommand {
    /// List the grants that can still be used (the default)
    #[command(after_help = "Example:\n  pi-perm grants list --json")]
    List,
    /// Take grants back
    #[command(after_help = "Example:\n  pi-perm grants revoke 3fa1c2d9")]
    Revoke {
        /// The start of a grant's id, or its file
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Take every grant back
    #[command(after_help = "Example:\n  pi-perm grants clear")]
    Clear,
}

impl Grants {
    pub fn run(self, host: &Host) -> Finished {
        let store = Store::new(host);
        let mut grants = store.list()?;
        grants.retain(|grant| self.session.is_none() || self.session == grant.terms.session);
        if let Some(GrantsCommand::Revoke { ids }) = &self.action {
            grants = ids
                .iter()
                .map(|id| named(&grants, id))
                .collect::<Result<_, _>>()?;
        }
        let revokes = matches!(
            self.action,
            Some(GrantsCommand::Revoke { .. } | GrantsCommand::Clear)
        );
        if revokes {
            store.revoke(&grants)?;
        }
        if self.json {
            print_json_lines(&grants)?;
        } else if revokes {
            let plural = if grants.len() == 1 { "" } else { "s" };
            writeln!(io::stdout(), "Revoked {} grant{plural}.", grants.len())?;
        } else if grants.is_empty() {
            eprintln!("pi-perm: there are no grants");
        } else {
            let rows: Vec<_> = grants.iter().map(row).collect();
            print_table(["ID", "KIND", "RESOURCE", "LASTS", "EXPIRES", "FOR"], &rows)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn named(grants: &[Grant], name: &str) -> Result<Grant, String> {
    let fits = |grant: &&Grant| grant.id.starts_with(name) || grant.file == Path::new(name);
    match grants.iter().filter(fits).collect::<Vec<_>>()[..] {
        [grant] if !name.is_empty() => Ok(grant.clone()),
        [_, _, ..] => Err(format!(
            "more than one grant's id starts with `{}`",
            printable(name)
        )),
        _ => Err(format!(
            "there is no grant `{}`: see `pi-perm grants`",
            printable(name)
        )),
    }
}

fn row(grant: &Grant) -> [String; 6] {
    let terms = &grant.terms;
    [
        grant.id[..ID_CHARACTERS].to_owned(),
        terms.permit.kind.to_string(),
        Some(terms.permit.resource.as_str())
            .filter(|text| !text.is_empty())
            .unwrap_or("-")
            .into(),
        terms
            .session
            .as_ref()
            .map_or("once".into(), |id| format!("session {id}")),
        terms.expires.to_string(),
        match (&terms.binding, &terms.session) {
            (Some(bound), _) => format!("{} (in {})", bound.command, bound.workspace),
            (None, Some(_)) => "any command".into(),
            (None, None) => "the command that presents it".into(),
        },
    ]
}
