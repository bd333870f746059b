//! The lists in `policies/shell.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

pub static LISTS: LazyLock<Lists> = LazyLock::new(|| built_in!("shell"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound = "'de: 'static")]
pub struct Lists {
    pub system_folders: Names,
    pub streams: Names,
    pub harmless_variables: Names,
    pub helper_variables: Names,
    pub steering_variables: Names,
    pub code_variables: Names,
    pub text_variables: Names,
    pub integer_variables: Names,
    pub harmless_options: Names,
    pub harmless_settings: Names,
    pub changing_verbs: Names,
    pub destroying_words: Names,
    pub destroying_tasks: Names,
    pub harmless_verbs: Names,
    pub delicate_words: Names,
}

/// Names in which letter case matters, and a `*` after other text stands for any ending.
#[derive(Deserialize)]
#[serde(bound = "'de: 'static")]
pub struct Names(Vec<&'static str>);

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|listed| match listed.strip_suffix('*') {
            Some(start) if !start.is_empty() => name.starts_with(start),
            _ => name == *listed,
        })
    }
}
