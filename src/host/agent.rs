//! What the environment says of the agent that started pi-perm.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::Host;

/// `policies/agents.toml`, which says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Agents {
    folder_variables: Vec<String>,
    folder: PathBuf,
    session: Vec<String>,
    parent_session: Vec<String>,
}

static AGENTS: LazyLock<Agents> = LazyLock::new(|| built_in!("agents"));

impl Host {
    /// The agent's session that this process belongs to.
    pub fn session(&self) -> Option<&str> {
        self.first_var(&AGENTS.session)?.to_str()
    }

    /// The session that started this one, if this is a subagent.
    pub(crate) fn parent_session(&self) -> Option<&str> {
        self.first_var(&AGENTS.parent_session)?.to_str()
    }

    pub(crate) fn agent_dir(&self) -> PathBuf {
        let chosen = self.first_var(&AGENTS.folder_variables);
        self.absolute(chosen.map_or(&AGENTS.folder, Path::new))
    }

    fn first_var(&self, names: &[String]) -> Option<&OsStr> {
        names.iter().find_map(|name| self.var(name))
    }
}
