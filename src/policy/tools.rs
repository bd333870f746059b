//! `policies/tools.toml`, which says what each field means.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    pub runners: Vec<String>,
    pub revealing: Vec<String>,
}

pub fn tools() -> &'static Tools {
    static TOOLS: LazyLock<Tools> = LazyLock::new(|| built_in!("tools"));
    &TOOLS
}
