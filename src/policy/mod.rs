//! From Effects to a [`Verdict`]: zones, modes, rules and config.

#![forbid(unsafe_code)]

pub mod access;
pub mod config;
mod decide;
pub mod git;
mod json;
pub mod mode;
pub mod path_rule;
pub mod registries;
mod request;
pub mod rule;
pub mod settings;
mod spelling;
mod tools;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use crate::decision::Decision;
pub use mode::Mode;
pub use request::{Action, Files, OtherTool, Request};
pub use verdict::{Kind, Need, Outcome, Permit, RuleMatch, Setting, Verdict};

use access::{Access, Op, Workspace, WorkspaceError};
use config::judge::JudgeConfig;
use config::{Config, Layer, Reader};
use path_rule::PathRule;
use rule::Rule;
use settings::Settings;

use crate::classify;
use crate::host::Host;

/// Why no verdict can be given.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Command(#[from] classify::Error),
    #[error("bad request: {0}")]
    Request(String),
}

/// What the command line says about the policy.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Outranks `PI_PERM_MODE`, which outranks the config.
    pub mode: Option<String>,
    /// Further folders to work in.
    pub workspaces: Vec<PathBuf>,
    /// Whether pi-perm runs inside its own sandbox, where a file that it cannot read counts as absent.
    pub nested: bool,
}

/// Everything that decides requests made in one folder.
#[derive(Debug, Clone)]
pub struct Policy {
    /// With the rules, and with what the mode opens for every command.
    pub access: Access,
    /// The network's and the environment's settings.
    pub settings: Settings,
    /// The mode in force.
    pub mode: Mode,
    /// Which model judges.
    pub judge: JudgeConfig,
    /// The files that all of this came from.
    pub config: Config,
    /// Allow rules about paths that hold for the agent's file tools and never reach the kernel.
    tool_rules: Vec<PathRule>,
}

impl Policy {
    /// Reads the config that holds in the host's current folder.
    pub fn load(host: &Host, options: &Options) -> Result<Self, Error> {
        let mut workspace = Workspace::find(host, &options.workspaces)?;
        let nested = options.nested;
        let mut config = Config::load_settled(Reader { host, nested }, &workspace)?;
        let inherited = host.var("PI_PERM_MODE").map(|name| name.to_string_lossy());
        let mode = config.choose_mode(options.mode.as_deref().or(inherited.as_deref()))?;
        config.add_folders(host, &mut workspace);

        let anchors = rule::Anchors {
            host,
            workspace: &workspace,
        };
        let anchored = anchors.anchor_all(config.rules());
        let mut access = Access::new(host, workspace, Vec::new());
        let files = config.layers.iter().map(|layer| layer.source.path.clone());
        access.policy_files = files.collect();
        let tool_rules = rule::install(anchored, &mut access);
        access.sensitive = mode.sensitive.allowed();
        if let Some(op) = mode.external.allowed().filter(|_| !mode.named_paths_only) {
            access.open(Path::new("/"), op);
        }
        // Inside a sandbox, the outer one holds the list of hosts.
        let settings = match nested {
            true => config.settings(BTreeMap::new()),
            false => config.settings(registries::find_all(&access, &config)),
        };
        Ok(Self {
            settings,
            access,
            judge: config.judge(),
            mode,
            config,
            tool_rules,
        })
    }

    /// What in the config has no effect, and why.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.config.notices();
        notices.extend(self.settings.empty_sets());
        notices
    }

    /// Why one of a file's rules has no effect, if it has none.
    pub fn why_ignored(&self, layer: &Layer, rule: &Rule) -> Option<&'static str> {
        let dropped = self.mode.drop_broad_rules && rule.is_broad();
        (layer.why_ignored(rule)).or(dropped.then_some("too broad for this mode"))
    }

    /// Whether the mode leaves commands no way to write.
    fn never_writes(&self) -> bool {
        self.mode.read_only_sandbox || self.mode.workspace.outcome(Op::Write) == Outcome::Deny
    }
}
