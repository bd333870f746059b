//! Calling a model through the Anthropic Messages or the OpenAI chat completions protocol.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use super::{Opinion, Prompt};
use crate::host::{Host, roots};
use crate::policy::config::judge::{Endpoint, Protocol};
use crate::store::redact::{MARK, excerpt};

const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The Messages protocol demands a limit. Chat servers disagree on its name, so they get none.
const MOST_REPLY_TOKENS: u32 = 2048;
const MOST_REPLY_BYTES: u64 = 1 << 20;
const MOST_ERROR_CHARACTERS: usize = 200;

/// The wait before the first retry. It doubles each time.
const FIRST_WAIT: Duration = Duration::from_millis(200);
const MOST_RETRIES: u32 = 4;

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("[judge] in the config names no model")]
    NoModel,
    #[error("the variable {0}, which should hold its API key, is not set")]
    NoKey(String),
    #[error("it did not answer within {} ms", .0.as_millis())]
    Timeout(Duration),
    #[error("HTTP {0}{1}")]
    Status(StatusCode, String),
    #[error("its reply is incomplete ({0})")]
    Incomplete(String),
    #[error("its reply does not follow the protocol")]
    Malformed,
    #[error(transparent)]
    Transport(#[from] ureq::Error),
}

/// Asks the configured endpoint. 429 and 5xx are tried again while the timeout allows.
pub fn consult(host: &Host, endpoint: &Endpoint, prompt: &Prompt) -> Opinion {
    match call(host, endpoint, prompt) {
        Ok((reply, tokens)) => Opinion::parse(&reply).unless_cut(prompt, tokens),
        Err(Failure::Transport(ureq::Error::Timeout(_))) => {
            Opinion::Failed(Failure::Timeout(endpoint.timeout).to_string())
        }
        Err(failure) => Opinion::Failed(failure.to_string()),
    }
}

/// The text of the reply, and how many tokens of the prompt the server says that it read.
fn call(host: &Host, endpoint: &Endpoint, prompt: &Prompt) -> Result<(String, u64), Failure> {
    if endpoint.model.is_empty() {
        return Err(Failure::NoModel);
    }
    let key = endpoint.api_key_env.as_ref().map(|name| {
        let value = host.var(name).and_then(|value| value.to_str());
        value
            .map(str::trim)
            .ok_or_else(|| Failure::NoKey(name.clone()))
    });
    let key = key.transpose()?;
    let start = Instant::now();
    let left = || endpoint.timeout.saturating_sub(start.elapsed());
    let mut retries = 0;
    loop {
        let mut response = send(endpoint, key, prompt, left())?;
        let status = response.status();
        let wait = retry_after(&response).unwrap_or(FIRST_WAIT * 2u32.pow(retries));
        let passing = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        if passing && retries < MOST_RETRIES && wait < left() {
            sleep(wait);
            retries += 1;
            continue;
        }
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MOST_REPLY_BYTES)
            .read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or(Value::Null);
        return match status.is_success() {
            true => Ok((reply_text(endpoint.protocol, &body)?, tokens_read(&body))),
            false => Err(Failure::Status(status, complaint(host, key, &body))),
        };
    }
}

fn send(
    endpoint: &Endpoint,
    key: Option<&str>,
    prompt: &Prompt,
    timeout: Duration,
) -> Result<Response<Body>, ureq::Error> {
    let mut config = Agent::config_builder()
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        // A redirect would take the key and the transcript to a host that the user never named.
        .max_redirects(0);
    if is_loopback(&endpoint.address) {
        config = config.proxy(None);
    }
    if !endpoint.address.starts_with("http:") {
        let roots = roots::trusted();
        let roots = roots
            .iter()
            .map(|root| Certificate::from_der(root).to_owned());
        config = config.tls_config(TlsConfig::builder().root_certs(roots.into()).build());
    }
    let mut request = config.build().new_agent().post(&endpoint.address);
    let question = json!({"role": "user", "content": prompt.user});
    let body = match endpoint.protocol {
        Protocol::Anthropic => {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
            if let Some(key) = key {
                request = request.header("x-api-key", key);
            }
            json!({
                "model": endpoint.model,
                "max_tokens": MOST_REPLY_TOKENS,
                "system": prompt.system,
                "messages": [question],
            })
        }
        Protocol::Openai => {
            if let Some(key) = key {
                request = request.header("authorization", format!("Bearer {key}"));
            }
            json!({
                "model": endpoint.model,
                "messages": [{"role": "system", "content": prompt.system}, question],
            })
        }
    };
    request.send_json(body)
}

fn is_loopback(address: &str) -> bool {
    let is_local = |host: &str| ["localhost", "127.0.0.1", "[::1]"].contains(&host);
    address
        .parse::<Uri>()
        .is_ok_and(|uri| uri.host().is_some_and(is_local))
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let seconds = response.headers().get("retry-after")?.to_str().ok()?;
    Duration::try_from_secs_f64(seconds.trim().parse().ok()?).ok()
}

/// The text of a reply that the model brought to its natural end.
fn reply_text(protocol: Protocol, body: &Value) -> Result<String, Failure> {
    let choice = &body["choices"][0];
    let (content, ending, natural) = match protocol {
        Protocol::Anthropic => (&body["content"], &body["stop_reason"], "end_turn"),
        Protocol::Openai => (
            &choice["message"]["content"],
            &choice["finish_reason"],
            "stop",
        ),
    };
    let of_blocks = |blocks: &Vec<Value>| {
        let texts = blocks.iter().filter(|block| block["type"] == "text");
        texts.filter_map(|block| block["text"].as_str()).collect()
    };
    let text = (content.as_array().map(of_blocks)).or(content.as_str().map(str::to_owned));
    match ending.as_str() {
        Some(ending) if ending != natural => Err(Failure::Incomplete(ending.to_owned())),
        _ => text.ok_or(Failure::Malformed),
    }
}

/// 0 if the server does not say. The Messages protocol counts cached tokens apart.
fn tokens_read(body: &Value) -> u64 {
    let count = |name: &str| body["usage"][name].as_u64();
    let parts = [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    count("prompt_tokens").unwrap_or(
        parts
            .into_iter()
            .filter_map(count)
            .fold(0, u64::saturating_add),
    )
}

/// What an error's body says. Both protocols put it in the same place, and some servers quote the key.
fn complaint(host: &Host, key: Option<&str>, body: &Value) -> String {
    let Some(message) = body["error"]["message"].as_str() else {
        return String::new();
    };
    let message = key.map_or(message.to_owned(), |key| message.replace(key, MARK));
    format!(": {}", excerpt(host, &message, MOST_ERROR_CHARACTERS))
}
