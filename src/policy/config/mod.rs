//! The config files, merged. A project's files may always tighten the policy, and loosen it only
//! once the user has trusted them.

pub mod edit;
mod file;
mod foreign;
pub mod import;
pub mod judge;
mod layer;
mod merge;
pub mod pi;
mod reader;
mod trust;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use layer::{Layer, Lines, Scope, Source, parse_toml};
pub use reader::Reader;

use super::access::Workspace;
use super::mode::{self, Catalog};
use super::rule::{CommandPattern, Index, Malformed, Rule};
use crate::classify::Programs;
use crate::store;
use crate::text::printable_path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}{}: {problem}", printable_path(path), at(*line))]
    Invalid {
        path: PathBuf,
        line: Option<usize>,
        problem: String,
    },
    #[error(transparent)]
    Mode(#[from] mode::Error),
    #[error(transparent)]
    Rule(#[from] Malformed),
    #[error(transparent)]
    File(#[from] store::Error),
}

fn at(line: Option<usize>) -> String {
    line.map_or(String::new(), |line| format!(":{line}"))
}

/// Every file that bears on one workspace.
#[derive(Debug, Clone)]
pub struct Config {
    /// Weakest first.
    pub layers: Vec<Layer>,
    /// The built-in modes and profiles, with those of the trusted files.
    pub catalog: Catalog,
    pub(super) programs: Programs,
    /// The commands that may use their program's credential unprompted.
    pub(super) credentials: Vec<CommandPattern>,
    /// By layer, and place in the layer.
    bash_rules: OnceLock<Index<(usize, usize)>>,
}

impl Config {
    pub fn load(reader: Reader<'_>, workspace: &Workspace) -> Result<Self, Error> {
        Self::from_layers(reader.layers(workspace)?)
    }

    /// [`load`](Self::load), for a caller that is not editing. Saving a rule changes the local file
    /// and then its hash, so where the two disagree this waits for any writer and looks again.
    pub(super) fn load_settled(reader: Reader<'_>, workspace: &Workspace) -> Result<Self, Error> {
        let config = Self::load(reader, workspace)?;
        if config.distrusts_local_file()
            && !reader.nested
            && let Ok(_turn) = edit::lock(reader.host)
        {
            return Self::load(reader, workspace);
        }
        Ok(config)
    }

    /// Whether a rule saved for this project would have no effect.
    pub fn distrusts_local_file(&self) -> bool {
        let is_local = |layer: &Layer| layer.source.scope == Scope::Local && layer.source.own;
        self.layers.iter().any(|it| is_local(it) && !it.trusted)
    }

    fn from_layers(mut layers: Vec<Layer>) -> Result<Self, Error> {
        let (mut programs, mut credentials) = (Programs::new(), Vec::new());
        for layer in &mut layers {
            if layer.trusted {
                programs.extend(layer.file.programs.clone());
            }
            let commands = &layer.file.credentials.allow;
            if layer.source.scope == Scope::Global {
                credentials.extend(commands.iter().map(|c| CommandPattern::new(c)));
            } else if !commands.is_empty() || layer.file.pi.is_some() || layer.file.undo.is_some() {
                layer.note("`[undo]`, `[credentials]` and `[pi]` count only in your global config");
            }
        }
        Ok(Self {
            catalog: merge::catalog(&layers)?,
            layers,
            programs,
            credentials,
            bash_rules: OnceLock::new(),
        })
    }

    /// The rules in force.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> + Clone {
        self.layers.iter().flat_map(|layer| {
            let rules = layer.rules.iter();
            rules.filter(|rule| layer.why_ignored(rule).is_none())
        })
    }

    /// Those of the [`rules`](Self::rules) about bash that could match one of `texts`, or an input
    /// with one of `fields`.
    pub(super) fn rules_for_command<'a>(
        &self,
        texts: impl Iterator<Item = &'a str>,
        fields: impl Iterator<Item = &'a str>,
    ) -> Vec<&Rule> {
        let index = self.bash_rules.get_or_init(|| {
            Index::new(self.layers.iter().enumerate().flat_map(|(at, layer)| {
                let rules = layer.rules.iter().enumerate();
                let in_force = rules.filter(|(_, rule)| layer.why_ignored(rule).is_none());
                in_force.map(move |(place, rule)| ((at, place), rule))
            }))
        });
        let places = index.find(texts, fields).into_iter();
        Vec::from_iter(places.map(|(at, place)| &self.layers[at].rules[place]))
    }

    /// A sentence for each deny or ask rule that is not in force.
    pub fn lost_guards(&self) -> Vec<String> {
        self.layers.iter().flat_map(Layer::lost_guards).collect()
    }

    /// What the files say that has no effect, and why.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for layer in &self.layers {
            notices.extend(layer.all_notices());
            if !layer.trusted && !layer.loosenings().is_empty() {
                let file = &layer.source.label;
                notices.push(format!(
                    "{file} is not trusted, so it can only tighten: read it, then run `pi-perm trust`"
                ));
            }
        }
        notices
    }
}
