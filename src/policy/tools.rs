//! `policies/tools.toml`, which says what each field means.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::classify::PathOp;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    pub safe: Vec<String>,
    pub runners: Vec<String>,
    pub revealing: Vec<String>,
    pub files: BTreeMap<String, FileTool>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileTool {
    pub action: PathOp,
    pub names: Vec<String>,
    #[serde(default)]
    pub optional_path: bool,
    #[serde(default)]
    pub patch: bool,
}

pub fn tools() -> &'static Tools {
    static TOOLS: LazyLock<Tools> = LazyLock::new(|| built_in!("tools"));
    &TOOLS
}
