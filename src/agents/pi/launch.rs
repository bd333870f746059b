//! How an allowed call is made to run confined.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ToolCall;
use super::session::Session;
use crate::approval::grants::Grant;

/// What the user's command prefix has set up in Pi's shell, as a script that sets it up again.
/// Exported variables carry over by themselves.
const BASH_STATE: &str = r#""$(alias -p; shopt -p; declare -f)
set -o ${SHELLOPTS//:/ -o }""#;
const ZSH_STATE: &str = r#""$(typeset -f)""#;

/// That script comes on stdin, where Pi gives nothing, since nvm's functions alone outgrow an argument.
const PRELUDE: &str = r#"--prelude=eval "$(cat)"; exec </dev/null"#;

/// The user's settings for Pi's shell.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shell {
    path: Option<String>,
    has_prefix: bool,
}

/// The line for Pi's shell that hands `script` to `pi-perm exec`.
pub fn command(
    session: &Session,
    binary: &Path,
    shell: &Shell,
    grants: &[Grant],
    script: &str,
) -> String {
    let mut line = String::new();
    for (name, value) in session.variables() {
        let _ = write!(line, "{name}={} ", quote(&value));
    }
    let words = [binary.to_string_lossy().into_owned(), "exec".into()].into_iter();
    let words = words
        .chain(
            grants
                .iter()
                .map(|grant| format!("--grant={}", grant.file.display())),
        )
        .chain(shell.path.iter().map(|path| format!("--shell={path}")));
    line += "exec";
    for word in words {
        let _ = write!(line, " {}", quote(&word));
    }
    let state = match shell.path.as_deref().map(Path::new) {
        Some(path) if path.ends_with("zsh") => Some(ZSH_STATE),
        Some(path) if !path.ends_with("bash") => None,
        _ => Some(BASH_STATE),
    };
    match state.filter(|_| shell.has_prefix) {
        Some(state) => format!("{line} {} -- {} <<<{state}", quote(PRELUDE), quote(script)),
        None => format!("{line} -- {}", quote(script)),
    }
}

/// What `pi-perm pi run` needs to decide a file tool's call as the gate did.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub request: ToolCall,
    pub grants: Vec<PathBuf>,
    pub variables: Vec<(String, String)>,
}

pub fn pass(session: &Session, request: &ToolCall, grants: &[Grant]) -> Pass {
    Pass {
        request: request.clone(),
        grants: grants.iter().map(|grant| grant.file.clone()).collect(),
        variables: session
            .variables()
            .map(|(name, value)| (name.into(), value))
            .into(),
    }
}

/// One word in every shell that Pi may be set to use. fish reads a backslash inside single quotes
/// as an escape, so that goes outside them, as a quote does.
fn quote(word: &str) -> String {
    let mut quoted = String::from("'");
    for c in word.chars() {
        match c {
            '\'' | '\\' => quoted.extend(['\'', '\\', c, '\'']),
            c => quoted.push(c),
        }
    }
    quoted + "'"
}
