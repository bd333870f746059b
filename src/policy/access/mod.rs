//! The one function that answers "may this access happen?".
//!
//! The gate, Pi's file tools, the guard and both backends all ask [`Access::check`].

pub mod hosts;
mod lists;
mod made;
mod places;
mod protected;
mod secrets;
mod spared;
mod toolchains;
mod variables;
mod workspace;

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use lists::{KEYCHAIN, lists, toolchains};
pub use places::{Place, Places, Region};
pub use protected::Protected;
pub use secrets::Secrets;
pub use spared::Spared;
pub use variables::{is_secret_setting, is_secret_variable};
pub use workspace::{Workspace, WorkspaceError};

use super::Decision;
use super::git::{self, UserConfig};
use super::path_rule::PathRule;
use crate::classify::PathOp;
use crate::host::paths::{self, within};
use crate::host::{HomeNames, Host, Locator};

/// Leave to write includes leave to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    /// Read or list.
    Read,
    /// Create, change or remove, and read too.
    Write,
}

impl From<PathOp> for Op {
    fn from(action: PathOp) -> Self {
        match action {
            PathOp::List | PathOp::Read => Self::Read,
            PathOp::Write | PathOp::Remove => Self::Write,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    Workspace,
    External,
    Sensitive,
}

/// What stands in the way of an access.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barrier {
    External,
    /// An ask rule, with its text.
    AskRule(String),
    Protected,
    Secret,
    /// The command runs in the read-only sandbox.
    ReadOnly,
    /// A deny rule, with its text.
    DenyRule(String),
    /// pi-perm's own state.
    State,
}

impl Barrier {
    /// The one to report of several on one path, since lifting a milder one would not do.
    pub fn worst(barriers: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        barriers.into_iter().flatten().max_by_key(Self::severity)
    }

    fn severity(&self) -> u8 {
        match self {
            Self::External => 0,
            Self::AskRule(_) => 1,
            Self::Protected => 2,
            Self::Secret => 3,
            Self::ReadOnly => 4,
            Self::DenyRule(_) => 5,
            Self::State => 6,
        }
    }

    /// Whether a grant can lift it.
    pub fn grantable(&self) -> bool {
        matches!(
            self,
            Self::External | Self::AskRule(_) | Self::Protected | Self::Secret
        )
    }
}

impl fmt::Display for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::External => f.write_str("it is outside the workspace"),
            Self::AskRule(rule) => write!(f, "the rule {rule} asks about it"),
            Self::Protected => f.write_str("it is protected: programs outside the sandbox obey it"),
            Self::Secret => f.write_str("it is a secret"),
            Self::ReadOnly => f.write_str("the command runs in the read-only sandbox"),
            Self::DenyRule(rule) => write!(f, "the rule {rule} denies it"),
            Self::State => f.write_str("it is pi-perm's own state"),
        }
    }
}

/// A path, and what lies beneath it, that a grant or the mode has opened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    pub path: PathBuf,
    pub op: Op,
}

/// Everything that bears on whether a path may be read or written.
#[derive(Debug, Clone)]
pub struct Access {
    pub host: Host,
    pub places: Places,
    pub secrets: Secrets,
    pub git: UserConfig,
    pub rules: Vec<PathRule>,
    pub openings: Vec<Opening>,
    /// How far the mode opens secrets and protected paths.
    pub sensitive: Option<Op>,
    /// Whether only the private temp folder and the devices may be written.
    pub read_only: bool,
    /// The config files that were read. One may be a link into a place that is not protected.
    pub policy_files: Vec<PathBuf>,
    /// Set for a shell command's sandbox, if another tool's file has a rule about paths.
    pub spared: Option<Spared>,
    in_home: HomeNames,
    /// Worked out at the first write, which most commands never get to.
    protected: OnceLock<Protected>,
}

impl Access {
    pub fn new(host: &Host, workspace: Workspace, rules: Vec<PathRule>) -> Self {
        let (in_home, git) = (HomeNames::list(host), UserConfig::read(host));
        let mut locator = Locator::new(host, &in_home);
        let places = Places::new(&mut locator, workspace, &git);
        Self {
            host: host.clone(),
            secrets: Secrets::new(&mut locator),
            places,
            git,
            in_home,
            rules,
            openings: Vec::new(),
            sensitive: None,
            read_only: false,
            policy_files: Vec::new(),
            spared: None,
            protected: OnceLock::new(),
        }
    }

    /// Opens a real path. That opens a secret only if it is this very path, and a protected path
    /// or one under an ask rule only if this path is such a one itself.
    pub fn open(&mut self, path: &Path, op: Op) {
        let path = path.to_owned();
        self.openings.push(Opening { path, op });
    }

    /// Whether `op` may be done to a real path.
    pub fn check(&self, real: &Path, op: Op) -> Result<(), Barrier> {
        self.check_with(real, op, |path| self.is_protected(path))
    }

    /// [`check`](Self::check) for a write to one of git's files that the guard has found harmless.
    pub fn check_apart_from_git(&self, real: &Path) -> Result<(), Barrier> {
        let protected = self.protected();
        self.check_with(real, Op::Write, |path| {
            protected.contains(&self.places, path) && !protected.serves_nested_repository(path)
        })
    }

    /// The part of [`check`](Self::check) that no opening changes.
    pub fn check_openable(&self, real: &Path, op: Op) -> Result<(), Barrier> {
        if self.places.is_state(real) {
            return Err(Barrier::State);
        }
        let denied = self.rule(Decision::Deny, real, op);
        denied.map_or(Ok(()), |rule| Err(Barrier::DenyRule(rule.text.clone())))
    }

    fn check_with(
        &self,
        real: &Path,
        op: Op,
        is_protected: impl Fn(&Path) -> bool,
    ) -> Result<(), Barrier> {
        self.check_openable(real, op)?;
        let region = self.places.region(real);
        if op == Op::Write && self.read_only && !matches!(region, Region::Temp | Region::Device) {
            return Err(Barrier::ReadOnly);
        }
        let mut opened = self.opened(real, op);
        if !self.opens_sensitive(op) {
            if !opened.clone().any(|path| path == real) && self.is_secret(real) {
                return Err(Barrier::Secret);
            }
            if op == Op::Write
                && is_protected(real)
                && !opened.clone().any(|path| self.is_protected(path))
            {
                return Err(Barrier::Protected);
            }
        }
        if let Some(rule) = self.rule(Decision::Ask, real, op)
            && !opened.clone().any(|path| rule.matches(path))
        {
            return Err(Barrier::AskRule(rule.text.clone()));
        }
        let allowed = region.allows(op)
            || opened.next().is_some()
            || self.rule(Decision::Allow, real, op).is_some();
        allowed.then_some(()).ok_or(Barrier::External)
    }

    /// Whether the mode allows `op` on secrets and protected files.
    pub fn opens_sensitive(&self, op: Op) -> bool {
        self.sensitive.is_some_and(|most| most >= op)
    }

    /// [`check`](Self::check) for a path as a command names it. Gives the real path too. Where a
    /// link and its target differ, the stricter wins.
    pub fn check_named(&self, path: &Path, action: PathOp) -> (PathBuf, Result<(), Barrier>) {
        let op = Op::from(action);
        if Places::is_descriptor(path) {
            return (path.to_owned(), Ok(()));
        }
        if action == PathOp::Remove {
            let entry = paths::resolve_entry(path);
            let answer = self.check(&entry, op);
            return (entry, answer);
        }
        let found = paths::resolve(path);
        if action == PathOp::List && !found.real.is_dir() && found.exists {
            return (found.real, Ok(()));
        }
        let mut barrier = self.check(&found.real, op).err();
        let settled = self.opened(&found.real, op).any(|path| path == found.real);
        let rest = path.file_name();
        for link in &found.links {
            let of_link = self.check(link, op).err().filter(|barrier| match barrier {
                // A linked dotfile or a linked home is only a way to get somewhere.
                Barrier::External => {
                    link.file_name() == rest
                        && self.places.region(&found.real) == Region::Workspace
                        && !self.places.workspace.roots.contains(&found.real)
                        && self.opened(&found.real, op).next().is_none()
                }
                barrier => !(settled && barrier.grantable()),
            });
            barrier = Barrier::worst([barrier, of_link]);
        }
        (found.real, barrier.map_or(Ok(()), Err))
    }

    /// The zone of a real path, whatever has been opened.
    pub fn zone(&self, real: &Path, op: Op) -> Zone {
        if self.places.is_state(real)
            || self.is_secret(real)
            || (op == Op::Write && self.is_protected(real))
        {
            Zone::Sensitive
        } else if self.places.region(real) == Region::Workspace {
            Zone::Workspace
        } else {
            Zone::External
        }
    }

    pub fn is_secret(&self, real: &Path) -> bool {
        self.secrets.contains(&self.places, real)
    }

    pub fn is_protected(&self, real: &Path) -> bool {
        self.protected().contains(&self.places, real) || self.places.git_role(real).is_some()
    }

    /// The tool's shared cache that `real` lies in, or is the missing parent of.
    pub fn shared_cache(&self, real: &Path) -> Option<PathBuf> {
        let listed = self
            .host
            .system
            .lists()
            .tools
            .values()
            .flat_map(|tool| &tool.fetch);
        let mut caches = listed.filter_map(|place| Some(self.host.locate(place)?.real));
        caches.find(|cache| within(real, cache) || cache.parent() == Some(real))
    }

    /// The outermost protected path in a root, such as `.vscode`, that `real` lies at or beneath.
    pub fn protected_folder<'a>(&self, real: &'a Path) -> Option<&'a Path> {
        let roots = &self.places.workspace.roots;
        let is_inside = |path: &&Path| roots.iter().any(|r| r != path && within(path, r));
        let above = real.ancestors().take_while(is_inside);
        above
            .take_while(|path| self.protected().contains(&self.places, path))
            .last()
    }

    pub fn protected(&self) -> &Protected {
        self.protected.get_or_init(|| {
            let mut protected = Protected::new(
                Locator::new(&self.host, &self.in_home),
                &self.places,
                &self.git,
            );
            for file in &self.policy_files {
                protected.add(self.host.resolve(file));
            }
            protected
        })
    }

    /// Notes that the command has put something at `real`, which is therefore no secret from it.
    pub fn note_made(&self, real: &Path) {
        if Secrets::has_secret_name(&self.places, real) {
            self.secrets.made.add(real);
        }
        self.spare_made(real);
    }

    /// Protects what the config and hooks of a repository nested in the workspace refer to.
    pub fn protect_repository(&mut self, work_tree: &Path) {
        let obeyed = git::obeyed_paths(&self.host, &self.git, work_tree);
        self.protect_in(work_tree, &obeyed);
        if let Some((own, _)) = git::git_dir_of(work_tree)
            && !within(&own, work_tree)
        {
            self.note_pointed_at(own);
        }
    }

    /// Notes that a `.git` file names `git_dir`. See [`Protected::pointed_at`].
    pub fn note_pointed_at(&mut self, git_dir: PathBuf) {
        self.protected();
        if let Some(protected) = self.protected.get_mut() {
            protected.pointed_at.push(git_dir);
        }
    }

    /// Protects `obeyed` for as long as the nested `work_tree` is not removed.
    pub fn protect_in(&mut self, work_tree: &Path, obeyed: &[PathBuf]) {
        self.protected();
        if let Some(protected) = self.protected.get_mut() {
            protected.add_nested_repository(&self.host, work_tree, obeyed);
        }
    }

    /// A path at or beneath `real` that is known by its place, and so would lose or gain its
    /// requirement if `real` were moved away or something were put there.
    pub fn anchored_beneath(&self, real: &Path) -> Option<&Path> {
        self.anchor(real, |_| true)
    }

    /// As [`anchored_beneath`](Self::anchored_beneath), for moving the folder that is now at
    /// `folder` to or from `real`. A protected path does not count if nothing in the folder would
    /// take its place, so a `.github` with workflows alone can move.
    pub fn anchored_in_move(&self, real: &Path, folder: &Path) -> Option<&Path> {
        self.anchor(real, |place| {
            let rest = paths::below(place, real).unwrap_or(place);
            let error = folder.join(rest).symlink_metadata().err();
            error.is_none_or(|error| error.kind() != ErrorKind::NotFound)
                || !paths::resolve_from(folder, rest).links.is_empty()
        })
    }

    fn anchor(&self, real: &Path, is_taken: impl Fn(&Path) -> bool) -> Option<&Path> {
        let protected = self.protected();
        let ruled = self.rules.iter().filter(|r| r.decision != Decision::Allow);
        let taken = (protected.places.iter()).filter(|path| within(path, real) && is_taken(path));
        let places = (self.secrets.paths().chain(taken))
            .chain(ruled.map(|rule| &rule.base))
            .filter(|path| within(path, real) && self.check(path, Op::Write).is_err());
        let granted = |link: &PathBuf| self.opened(link, Op::Write).any(|path| path == link);
        let links = (self.secrets.links.iter().chain(&protected.links)).filter(|link| {
            within(link, real) && !self.opens_sensitive(Op::Write) && !granted(link)
        });
        let roots = self.places.anchors().filter(|path| within(path, real));
        places
            .chain(links)
            .map(PathBuf::as_path)
            .chain(roots)
            .next()
    }

    /// The paths at or above `real` that a grant, the mode or an exact allow rule names.
    fn opened<'a>(&'a self, real: &'a Path, op: Op) -> impl Iterator<Item = &'a Path> + Clone {
        let granted = self.openings.iter().filter(move |o| op <= o.op);
        let ruled = self
            .rules
            .iter()
            .filter(move |rule| rule.exact && rule.decision == Decision::Allow && rule.covers(op));
        let in_kernel = move || {
            self.host
                .system
                .lists()
                .kernel
                .iter()
                .any(|k| within(real, Path::new(k)))
        };
        let asked = self.rule(Decision::Ask, real, op).is_some();
        (granted.map(|opening| opening.path.as_path()))
            .chain(ruled.filter(move |_| !asked).map(|r| r.base.as_path()))
            .filter(move |path| within(real, path))
            .filter(move |path| path.parent().is_some() || !in_kernel())
    }

    fn rule(&self, decision: Decision, real: &Path, op: Op) -> Option<&PathRule> {
        let mut rules = self.rules.iter();
        rules.find(|rule| {
            (rule.decision == decision && rule.covers(op) && rule.matches(real))
                && !(rule.spares_git && self.is_spared(real, rule.op))
        })
    }
}
