//! Hiding secrets in text that is stored or sent away. The patterns are in `policies/redact.toml`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::host::Host;
use crate::host::paths::name_listed;

/// What stands where a secret was.
pub const MARK: &str = "[redacted]";

/// A variable's value shorter than this is a setting such as `true`, and no secret.
const SHORTEST_VALUE: usize = 8;

/// How far past a cut the text is searched, so that a secret lying across it is still recognised.
const OVERLAP: usize = 512;

const HEADLINE_CHARACTERS: usize = 200;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Patterns {
    value: String,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Rule {
    hints: Vec<Hint>,
    #[serde(default)]
    and: Vec<Hint>,
    pattern: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// Every command's start reads these, so they stay in the binary unless JSON had to escape them.
#[derive(Deserialize)]
#[serde(transparent)]
struct Hint(#[serde(borrow)] Cow<'static, str>);

#[derive(Deserialize)]
struct Variables {
    names: Vec<String>,
    not_names: Vec<String>,
}

static VARIABLES: LazyLock<Variables> = LazyLock::new(|| built_in!("variables"));
static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| built_in!("redact"));

/// `text` with each secret replaced by [`MARK`].
pub fn redact(host: &Host, text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut done = 0;
    for secret in secrets(host, text) {
        if secret.start >= done {
            shown.push_str(&text[done..secret.start]);
            shown.push_str(MARK);
        }
        done = done.max(secret.end);
    }
    shown + &text[done..]
}

/// [`redact`], cut to `most` characters. The cost does not grow with what is cut off.
pub fn excerpt(host: &Host, text: &str, most: usize) -> String {
    let redacted = redact(host, &shorten(text, most + OVERLAP));
    shorten(&redacted, most).into_owned()
}

/// [`excerpt`] for each string in a JSON value. A field's name can mark its value as a secret.
pub fn redact_json(host: &Host, value: Value, most: usize) -> Value {
    let field = |(name, value): (String, Value)| {
        let marked =
            value.is_string() && !secrets(host, &format!(r#""{name}": "value""#)).is_empty();
        (
            name,
            if marked {
                MARK.into()
            } else {
                redact_json(host, value, most)
            },
        )
    };
    match value {
        Value::String(text) => excerpt(host, &text, most).into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| redact_json(host, item, most))
            .collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        other => other,
    }
}

/// A command as lists show it: the start of its first line, redacted. That leaves out any heredoc.
pub fn headline(host: &Host, command: &str) -> String {
    match command.trim().split_once('\n') {
        Some((first, _)) => excerpt(host, first, HEADLINE_CHARACTERS) + " …",
        None => excerpt(host, command.trim(), HEADLINE_CHARACTERS),
    }
}

/// `text`, or if it has more than `most` characters, its start and an ellipsis.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Where the secrets in `text` are, by their start. They may overlap.
pub fn secrets(host: &Host, text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // No rule matches less than `key=x`.
    if text.len() < "key=x".len() {
        return found;
    }
    let lower = text.to_ascii_lowercase();
    let mut present = [false; 256];
    lower
        .bytes()
        .for_each(|byte| present[usize::from(byte)] = true);
    // Most hints have a byte that the text lacks, which is far quicker to tell than to search.
    let has = |Hint(hint): &Hint| {
        hint.bytes().all(|byte| present[usize::from(byte)]) && lower.contains(&**hint)
    };
    let holds = |hints: &[Hint]| hints.iter().any(has);
    for rule in &PATTERNS.rules {
        if holds(&rule.hints) && (rule.and.is_empty() || holds(&rule.and)) {
            for groups in rule.regex().captures_iter(text) {
                found.extend(groups.iter().skip(1).flatten().map(|group| group.range()));
            }
        }
    }
    for (name, value) in host.vars.iter() {
        if (SHORTEST_VALUE..=text.len()).contains(&value.len())
            && let Some(value) = value.to_str()
            && !value.starts_with('/')
            && text.contains(value)
            && name_listed(&VARIABLES.names, name)
            && !name_listed(&VARIABLES.not_names, name)
        {
            found.extend(
                text.match_indices(value)
                    .map(|(at, _)| at..at + value.len()),
            );
        }
    }
    found.sort_by_key(|range| range.start);
    found
}

impl Rule {
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let pattern = self.pattern.replace("{value}", &PATTERNS.value);
            Regex::new(&pattern).expect("policies/redact.toml holds valid patterns")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host() -> Host {
        Host {
            system: crate::host::System::NATIVE,
            home: "/home/me".into(),
            cwd: "/home/me".into(),
            binary: None,
            vars: std::sync::Arc::new([("DEPLOY_TOKEN".into(), "plainCANARYvalue".into())].into()),
        }
    }

    #[test]
    fn secrets_are_hidden() {
        for text in [
            "TOKEN=CANARY make deploy",
            "export AWS_SECRET_ACCESS_KEY='a CANARY'",
            "PGPASSWORD=\"CANARY x\" psql",
            "SECRET_KEY_BASE=CANARY rails s",
            "tool --api-key=CANARY",
            "tool --password CANARY",
            "curl -H 'Authorization: Bearer CANARY' x",
            "curl -H \"Authorization: token CANARY\" x",
            "curl -H 'X-Api-Key: CANARY' x",
            "curl -H 'Cookie: a=b; id=CANARY' x",
            "curl -su me:CANARY x",
            "curl 'https://x/?a=1&access_token=CANARY&b=2'",
            r#"curl -d '{"password":"CANARY"}' x"#,
            r#"curl -d "{\"client_secret\": \"CANARY\"}" x"#,
            "git clone https://me:p@CANARY@example.com/x",
            "mysql -u root -pCANARY db",
            "docker login -u me -p CANARY",
            "echo ghp_CANARY0123456789",
            "echo sk-ant-CANARY0123456789abc",
            "echo '-----BEGIN RSA PRIVATE KEY-----\nCANARY\n-----END RSA PRIVATE KEY-----'",
            "deploy plainCANARYvalue",
            "the password is CANARY",
        ] {
            let shown = redact(&host(), text);
            assert!(shown.contains(MARK) && !shown.contains("CANARY"), "{shown}");
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "git commit --author=me -m 'pass the token along'",
            "grep -rn password src/auth.rs",
            "curl -H \"Authorization: Bearer $TOKEN\" https://example.com:8080/a@b",
            "TOKEN=$(cat file) make",
            "mkdir -p task-list && ssh -p 22 git@example.com",
            "cargo test auth::login",
        ] {
            assert_eq!(redact(&host(), text), text);
        }
    }

    #[test]
    fn every_pattern_compiles_and_hides_something() {
        for rule in &PATTERNS.rules {
            assert!(rule.regex().captures_len() > 1, "{}", rule.pattern);
        }
    }

    #[test]
    fn what_surrounds_a_secret_stays() {
        let shown = redact(&host(), "TOKEN=ghp_0123456789abc;make é");
        assert_eq!(shown, "TOKEN=[redacted];make é");
    }

    #[test]
    fn a_secret_across_the_cut_is_hidden() {
        let shown = excerpt(&host(), "git clone https://me:CANARY@example.com/x", 26);
        assert!(!shown.contains("CAN"), "{shown}");
    }
}
