//! Deciding many requests in one process.

use std::error::Error;
use std::io::{self, BufRead, Read, Write};
use std::process::ExitCode;

use serde_json::json;

use crate::agents::pi::ToolCall;
use crate::cli::Finished;
use crate::engine::{self, Engine};
use crate::policy::Verdict;

/// The longest line of a batch. It is far above any command, since a `write` carries its file.
const MOST_LINE_BYTES: u64 = 64 << 20;

/// Answers each line of stdin as soon as it is read.
pub fn serve(engine: &mut Engine) -> Finished {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let mut line = Vec::new();
    loop {
        line.clear();
        let length = (input.by_ref().take(MOST_LINE_BYTES)).read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        let request = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let answer = if length as u64 == MOST_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err(format!("a request may be at most {} MiB", MOST_LINE_BYTES >> 20).into())
        } else if request.trim_ascii().is_empty() {
            continue;
        } else {
            answer(engine, request)
        };
        let mut answer = answer.unwrap_or_else(|error| refusal(&error.to_string()));
        answer.push('\n');
        output.write_all(answer.as_bytes())?;
        output.flush()?;
    }
}

fn answer(engine: &mut Engine, line: &[u8]) -> Result<String, Box<dyn Error>> {
    let request = serde_json::from_slice(line).map_err(|error| format!("bad request: {error}"))?;
    Ok(serde_json::to_string(&decide(engine, &request)?)?)
}

pub fn decide(engine: &mut Engine, call: &ToolCall) -> Result<Verdict, Box<dyn Error>> {
    let policy = engine.policy(call.cwd.as_deref())?;
    Ok(engine::decide(policy, &call.translate(policy)?)?)
}

/// The verdict on a request that could not be decided.
fn refusal(error: &str) -> String {
    let verdict = json!({
        "decision": "deny", "class": "other", "reason": error, "needs": [], "error": error,
    });
    verdict.to_string()
}
