//! `Read(...)` and `Edit(...)` rules, as the access function and the backends see them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{GlobBuilder, GlobMatcher};

use super::Decision;
use super::access::Op;
use crate::host::paths::below;

/// One rule about paths, anchored and resolved.
#[derive(Debug, Clone)]
pub struct PathRule {
    pub decision: Decision,
    pub op: Op,
    /// The real path at or beneath which everything that the rule matches lies.
    pub base: PathBuf,
    /// What it matches, relative to `base`. `None` means `base` itself. Whatever lies beneath a
    /// match is matched too.
    pub glob: Option<Glob>,
    /// Whether the user spelled out one path, which may then be a sensitive one.
    pub exact: bool,
    /// Whether it was written as `base/**`, so that an exception can carve out an entry of `base`.
    pub contents: bool,
    /// The `!` rules that carve out of it. As in a gitignore file, none reopens what lies in a
    /// folder that the rule still matches.
    pub except: Vec<PathRule>,
    /// Whether it is a deny or ask rule from another tool's file. In a shell command's sandbox such
    /// a rule leaves git what git needs: see [`Spared`](super::access::Spared).
    pub spares_git: bool,
    /// The rule as written, and where.
    pub text: String,
}

impl PathRule {
    /// Whether the rule speaks of `op`: what may not be read may not be written, and what may be
    /// written may be read.
    pub fn covers(&self, op: Op) -> bool {
        match self.decision {
            Decision::Allow => op <= self.op,
            Decision::Ask | Decision::Deny => op >= self.op,
        }
    }

    pub fn matches(&self, real: &Path) -> bool {
        let Some(rest) = below(real, &self.base) else {
            return false;
        };
        let stands = |part: &Path| {
            let mut exceptions = self.except.iter();
            !exceptions.any(|rule| rule.matches(&self.base.join(part)))
        };
        match &self.glob {
            Some(glob) => {
                let mut parts = rest.ancestors().filter(|part| !part.as_os_str().is_empty());
                parts.any(|part| glob.is_match(part) && stands(part))
            }
            None => match rest.iter().next().filter(|_| self.contents) {
                Some(entry) => stands(Path::new(entry)),
                None => stands(Path::new("")),
            },
        }
    }
}

/// A gitignore pattern. Compiling one takes longer than all the rest of a decision, so that waits
/// until a path comes along that could match.
#[derive(Debug, Clone)]
pub struct Glob {
    glob: globset::Glob,
    /// Text that every match contains.
    landmark: String,
    matcher: OnceLock<GlobMatcher>,
}

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, globset::Error> {
        let plain = pattern.split(['[', '{', '\\']).next().unwrap_or_default();
        let landmark = plain.split(['*', '?', '/']).max_by_key(|run| run.len());
        Ok(Self {
            glob: GlobBuilder::new(pattern).literal_separator(true).build()?,
            landmark: landmark.unwrap_or_default().to_owned(),
            matcher: OnceLock::new(),
        })
    }

    /// The same pattern, for a file system that ignores letter case.
    pub fn ignoring_case(pattern: &str) -> Result<Self, globset::Error> {
        let mut builder = GlobBuilder::new(pattern);
        Ok(Self {
            glob: builder
                .literal_separator(true)
                .case_insensitive(true)
                .build()?,
            landmark: String::new(),
            matcher: OnceLock::new(),
        })
    }

    pub fn glob(&self) -> &globset::Glob {
        &self.glob
    }

    pub fn is_match(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let compile = || self.glob.compile_matcher();
        path.to_string_lossy().contains(&self.landmark)
            && self.matcher.get_or_init(compile).is_match(path)
    }
}
