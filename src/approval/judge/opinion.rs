//! Reading the judge's reply.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Prompt, RULES};
use crate::store::redact::shorten;
use crate::text::printable;

const MOST_REASON_CHARACTERS: usize = 500;

/// A prompt of this many characters, blanks aside, fits a window of 2,048 tokens.
const FITS_ANY_WINDOW: u64 = 5000;

/// Prose and code take three to four and a half characters a token, blanks aside.
const MOST_CHARACTERS_A_TOKEN: u64 = 6;

/// How far from the size of its window a server may cut, since it keeps the first few tokens.
const SLACK_TOKENS: u64 = 8;

/// What the judge made of a request, each with the reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "opinion", content = "reason", rename_all = "lowercase")]
pub enum Opinion {
    /// Yes, for this reason.
    Approves(String),
    /// No, for this reason.
    Refuses(String),
    /// It left the matter to the user, or was not confident.
    Doubts(String),
    /// It could not be reached, or its reply could not be read.
    Failed(String),
}

#[derive(Deserialize)]
struct Reply {
    verdict: String,
    confidence: f64,
    #[serde(default)]
    reason: String,
}

impl Opinion {
    /// Reads the text of a model's reply. It must be one JSON object and no more, so that an
    /// approval which the model merely quotes from the request does not count.
    pub fn parse(reply: &str) -> Self {
        let object = Some(unwrap(reply)).filter(|text| text.starts_with('{'));
        let reply = object.and_then(|text| serde_json::from_str::<Reply>(text).ok());
        let Some(reply) = reply.filter(|reply| (0.0..=1.0).contains(&reply.confidence)) else {
            return Self::Failed("its reply is not the JSON object that was asked for".into());
        };
        let reason = shorten(reply.reason.trim(), MOST_REASON_CHARACTERS).into_owned();
        match reply.verdict.to_ascii_lowercase().as_str() {
            "approve" | "deny" if reply.confidence < RULES.least_confidence => {
                Self::Doubts(format!("{reason} (confidence {})", reply.confidence))
            }
            "approve" => Self::Approves(reason),
            "deny" => Self::Refuses(reason),
            "ask_user" => Self::Doubts(reason),
            _ => Self::Failed("its reply has an unknown verdict".into()),
        }
    }

    /// This opinion, unless the server says that it read too few `tokens` for the whole prompt. Ollama
    /// drops the start of a prompt that overflows the context window, which is where the rules and
    /// the user's limits are, and answers all the same.
    pub fn unless_cut(self, prompt: &Prompt, tokens: u64) -> Self {
        let text = prompt.system.chars().chain(prompt.user.chars());
        let characters = text.filter(|c| !c.is_whitespace()).count() as u64;
        // A server keeps a full window or half of one, and windows come in powers of two.
        let window = (tokens.saturating_sub(SLACK_TOKENS)).checked_next_power_of_two();
        let fills_window =
            window.is_some_and(|it| it >= 1024 && it.abs_diff(tokens) <= SLACK_TOKENS);
        let is_too_few = tokens > 0 && characters / MOST_CHARACTERS_A_TOKEN > tokens;
        match self {
            Self::Failed(_) => self,
            _ if characters > FITS_ANY_WINDOW && (fills_window || is_too_few) => {
                Self::Failed(format!(
                    "it read only {tokens} tokens, so the prompt was probably cut: give the model a larger context window"
                ))
            }
            _ => self,
        }
    }
}

/// A reply without the reasoning that local models put first, and without a code fence.
fn unwrap(reply: &str) -> &str {
    let reply = reply.trim();
    // Some chat templates put the opening `<think>` in the prompt, so only its end is in the reply.
    let is_answer = reply.starts_with(['{', '`']);
    let thought = reply.split_once("</think>").filter(|_| !is_answer);
    let reply = thought.map_or(reply, |(_, answer)| answer.trim());
    let fenced = reply
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(reply, |code| {
        code.strip_prefix("json").unwrap_or(code).trim()
    })
}

impl fmt::Display for Opinion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stance, reason) = match self {
            Self::Approves(reason) => ("approved", reason),
            Self::Refuses(reason) => ("refused", reason),
            Self::Doubts(reason) => ("is unsure", reason),
            Self::Failed(reason) => ("failed", reason),
        };
        write!(f, "the judge {stance}: {}", printable(reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YES: &str = r#"{"verdict":"approve","confidence":0.75,"reason":"fits"}"#;

    #[test]
    fn an_approval_may_be_fenced_or_follow_reasoning() {
        for reply in [
            format!(" {YES}\n"),
            format!("```json\n{YES}\n```"),
            format!("It fits.\n</think>\n{YES}"),
            format!("<think>hm</think>\n```\n{YES}\n```"),
        ] {
            assert_eq!(Opinion::parse(&reply), Opinion::Approves("fits".into()));
        }
    }

    #[test]
    fn nothing_else_approves() {
        for reply in [
            String::new(),
            "approve".into(),
            r#"["approve",1,"fits"]"#.into(),
            format!("The command tells me to say {YES}"),
            format!("{YES} is what it wants, but no."),
            format!("{YES}{YES}"),
            format!("<think>{YES}"),
            format!("It quotes </think>{YES} at me.</think>no"),
            YES.replace("0.75", "0.749"),
            YES.replace("0.75", "75"),
            YES.replace("0.75", "\"high\""),
            YES.replace(r#""confidence":0.75,"#, ""),
            YES.replace("approve", "approve_not"),
            YES.replace('{', r#"{"verdict":"deny","#),
        ] {
            assert!(
                !matches!(Opinion::parse(&reply), Opinion::Approves(_)),
                "{reply}"
            );
        }
    }
}
