//! Asking up front, on a Mac, for what the guard on Linux checks as it happens.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;

use super::findings::{Findings, Requirement};
use crate::classify::{Class, Part, PathOp};
use crate::host::paths::{resolve, resolve_from};
use crate::policy::access::{Access, Barrier, KEYCHAIN, Op, Region, toolchains};
use crate::policy::rule::CommandPattern;
use crate::policy::spelling::single_spaced;
use crate::policy::{Need, Policy, git};

/// Finder's record of the names in home. Leave to read it is leave to list the folders above the
/// workspace, which a grant on those folders would open whole.
const LISTING: &str = "~/.DS_Store";

/// `policies/macos.toml`, which says what each field means.
#[derive(Deserialize)]
struct Asks {
    asks: Vec<Ask>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ask {
    needs: Needs,
    commands: Vec<String>,
    #[serde(default)]
    except: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Needs {
    Config,
    StartPoint,
    Guess,
    Repository,
    Keychain,
    Password,
}

static ASKS: LazyLock<Asks> = LazyLock::new(|| built_in!("macos"));

impl Policy {
    /// `waived` says whether `[credentials]` lets the command have a credential with no prompt.
    pub(super) fn add_for_macos(
        &self,
        part: &Part,
        waived: impl Fn(&Need) -> bool,
        findings: &mut Findings,
    ) {
        if !self.access.host.is_macos() || part.class < Class::Other {
            return;
        }
        let spellings = &part.spellings;
        let flagless = spellings.invocations.iter().map(|used| &used.words);
        let texts = (spellings.deny.iter().chain(&spellings.allow)).chain(flagless.clone());
        let texts = Vec::from_iter(texts.map(|text| single_spaced(text)));
        // The spelling that fits one of the patterns.
        let fitting = |patterns: &[String]| {
            patterns.iter().find_map(|pattern| {
                let pattern = CommandPattern::new(pattern);
                let reordered = flagless.clone().next_back();
                let reordered = || reordered.filter(|_| pattern.matches_reordered(spellings));
                texts
                    .iter()
                    .find(|text| pattern.matches(text))
                    .or_else(reordered)
            })
        };
        for ask in &ASKS.asks {
            let text = fitting(&ask.commands).filter(|_| fitting(&ask.except).is_none());
            let Some((path, action)) = text.and_then(|text| self.path_for(ask.needs, part, text))
            else {
                continue;
            };
            findings.add(match self.of_path(&path, action).1 {
                Requirement::Needs(need) if action == PathOp::Read && waived(&need) => {
                    Requirement::Opens(need.permit)
                }
                requirement => requirement.named_by(part.class),
            });
        }
        let mut programs = texts.iter().filter_map(|text| text.split(' ').next());
        if let Some(program) = programs.find(|name| toolchains().climbers.programs.contains(name)) {
            findings.add(self.of_listing(program));
        }
    }

    /// Seatbelt cannot show a program an empty folder in place of a closed one, as the guard does.
    fn of_listing(&self, program: &str) -> Requirement {
        let file = self.access.host.expand(LISTING);
        let Some(file) = file.filter(|_| self.access.closed_above().next().is_some()) else {
            return Requirement::Open;
        };
        match self.of_path(&file, PathOp::Read).1 {
            Requirement::Needs(need) => Requirement::Needs(Need {
                reason: format!(
                    "{program} must list the folders above the workspace. This shows the command \
                     the names in them, and no file's contents"
                ),
                ..need
            }),
            requirement => requirement,
        }
    }

    fn path_for(&self, needs: Needs, part: &Part, text: &str) -> Option<(PathBuf, PathOp)> {
        let (host, places) = (&self.access.host, &self.access.places);
        let folder = self.folder_of(part, text);
        // One that the script has yet to make is checked once it has ended.
        let above = folder.ancestors().filter(|_| folder.is_dir());
        let mut above = above.take_while(|tree| places.region(tree) == Region::Workspace);
        let store = above
            .find_map(git::git_dir_of)
            .map(|(_, store)| Store::at(store));
        let config = |store: Store| (store.path.join("config"), PathOp::Write);
        let keychain = || Some((host.expand(KEYCHAIN).filter(|f| f.exists())?, PathOp::Read));
        let last = text
            .rsplit(' ')
            .find(|word| *word == "-" || !word.starts_with('-'))?;
        match needs {
            Needs::Config => store.map(config),
            Needs::StartPoint => store.filter(|s| s.is_of_remote(last)).map(config),
            Needs::Guess => {
                let is_path = folder.join(last).symlink_metadata().is_ok();
                let is_name = text.starts_with("git switch") || !is_path;
                store.filter(|s| is_name && s.must_guess(last)).map(config)
            }
            Needs::Repository => {
                let root = places.workspace.roots.first()?;
                let mut made = part.paths.iter().filter(|p| p.action == PathOp::Write);
                let at_root = folder == *root && made.all(|p| resolve(&p.path).real == *root);
                (at_root && store.is_none()).then(|| (root.join(".git"), PathOp::Write))
            }
            Needs::Keychain => {
                let mut variables = part.credential_vars.iter();
                keychain().filter(|_| !variables.any(|name| host.var(name).is_some()))
            }
            Needs::Password => keychain().filter(|_| store.is_some_and(|s| s.has("https://"))),
        }
    }

    /// Where git runs. After `cd` or `-C` that is among the part's paths, and is no operand.
    pub(super) fn folder_of(&self, part: &Part, text: &str) -> PathBuf {
        let cwd = &self.access.host.cwd;
        let operand = |word| resolve_from(cwd, Path::new(word)).real;
        let operands = Vec::from_iter(text.split(' ').skip(2).map(operand));
        let read = part.paths.iter().filter(|p| p.action == PathOp::Read);
        let mut folders = read.map(|named| resolve(&named.path).real);
        let moved = folders.find(|path| !operands.contains(path) && !path.is_file());
        moved.unwrap_or_else(|| cwd.clone())
    }
}

impl Access {
    /// The folders above the workspace that are closed only for lying outside it.
    pub fn closed_above(&self) -> impl Iterator<Item = &Path> {
        let above = self.places.workspace.project.ancestors();
        let above = above.filter(|folder| folder.parent().is_some());
        above.filter(|folder| self.check(folder, Op::Read) == Err(Barrier::External))
    }

    /// Whether a Mac lets the command list [those](Self::closed_above).
    pub fn may_list_above(&self) -> bool {
        let file = self.host.locate(LISTING);
        file.is_some_and(|file| self.check(&file.real, Op::Read).is_ok())
    }
}

/// The folder that holds a repository's config and refs. What is read here settles only whether to
/// ask, so a wrong answer costs a prompt or a failed command, and opens nothing.
struct Store {
    path: PathBuf,
    config: String,
}

impl Store {
    fn at(path: PathBuf) -> Self {
        let config = text_of(&path.join("config"));
        Self { path, config }
    }

    fn has(&self, text: &str) -> bool {
        self.config.contains(text)
    }

    fn remotes(&self) -> impl Iterator<Item = &str> {
        let lines = self.config.lines();
        lines.filter_map(|line| line.trim().strip_prefix("[remote \"")?.strip_suffix("\"]"))
    }

    fn is_of_remote(&self, name: &str) -> bool {
        let first = name.split_once('/').map(|(first, _)| first);
        self.remotes().any(|remote| Some(remote) == first)
    }

    /// Whether checking `name` out would make a branch that tracks a remote's. That one may be
    /// unknown until the script has fetched it.
    fn must_guess(&self, name: &str) -> bool {
        let packed = text_of(&self.path.join("packed-refs"));
        let exists = |kind: &str| {
            let full = format!("refs/{kind}/{name}");
            self.path.join(&full).is_file() || packed.contains(&format!(" {full}\n"))
        };
        let is_local =
            exists("heads") || exists("tags") || self.has(&format!("[branch \"{name}\"]"));
        let is_plain = |c: char| c.is_alphanumeric() || "-_/".contains(c);
        let may_be_fetched = name.chars().all(is_plain)
            && !(name == "-" || name.ends_with("HEAD") || self.is_of_remote(name))
            && !name.chars().all(|c| c.is_ascii_hexdigit());
        let has_it = |remote| may_be_fetched || exists(&format!("remotes/{remote}"));
        !is_local && self.remotes().any(has_it)
    }
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&git::read_small(file).unwrap_or_default()).into_owned()
}
