//! The `[judge]` table.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const USUAL_TIMEOUT_MS: u64 = 30_000;
const LONGEST_TIMEOUT_MS: u64 = 3_600_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Openai,
    Anthropic,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgeConfig {
    /// `false` sends everything to the user.
    pub enabled: Option<bool>,
    pub protocol: Option<Protocol>,
    pub url: Option<String>,
    pub model: Option<String>,
    /// The variable that holds the API key.
    pub api_key_env: Option<String>,
    pub timeout_ms: Option<u64>,
    /// The user's own guidance on what to approve.
    pub allow: Vec<String>,
    /// The user's own guidance on what to refuse.
    pub block: Vec<String>,
}

/// A judge that pi-perm calls itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub protocol: Protocol,
    /// The whole URL to post to.
    pub address: String,
    pub model: String,
    pub api_key_env: Option<String>,
    pub timeout: Duration,
}

impl JudgeConfig {
    /// How long to wait for a reply, retries included.
    pub fn timeout(&self) -> Duration {
        let asked = self.timeout_ms.unwrap_or(USUAL_TIMEOUT_MS);
        Duration::from_millis(asked.min(LONGEST_TIMEOUT_MS))
    }

    /// `None` without a `url`: nothing is sent to a host that the user did not name.
    pub fn endpoint(&self) -> Option<Endpoint> {
        let url = self.url.as_deref()?.trim();
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = base.trim_end_matches('/');
        let protocol = self.protocol.unwrap_or(Protocol::Openai);
        let rest = match protocol {
            Protocol::Openai if base.ends_with("/chat/completions") => "",
            Protocol::Openai => "/chat/completions",
            Protocol::Anthropic if base.ends_with("/messages") => "",
            Protocol::Anthropic if base.ends_with("/v1") => "/messages",
            Protocol::Anthropic => "/v1/messages",
        };
        Some(Endpoint {
            protocol,
            address: format!("{base}{rest}{query}"),
            model: self.model.clone().unwrap_or_default(),
            api_key_env: self.api_key_env.clone(),
            timeout: self.timeout(),
        })
    }
}
