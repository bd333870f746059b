//! Turns arguments into the paths that they plainly name.

use std::fs;
use std::path::{Component, Path, PathBuf};

use globset::Glob;

use super::arg::{Arg, Shape};
use super::call::Call;
use super::invoke::Use;
use super::lists::LISTS;
use super::program::Role;
use super::reader::Reader;
use super::{Class, PathOp};
use crate::host::paths::{resolve, resolve_entry, within};

/// More matches of a pattern than this, or more copies into one folder, stand for the folder.
const MAX_MATCHES: usize = 32;
/// How many folders are listed for one script. Past that, patterns stand for their folders.
const MAX_LISTINGS: usize = 64;

/// The path that `arg` names, if all of it is known.
pub fn absolute(arg: &Arg, call: &Call) -> Option<PathBuf> {
    join(arg.exact()?, call)
}

fn join(text: &str, call: &Call) -> Option<PathBuf> {
    match text.starts_with('/') {
        true => Some(text.into()),
        false => Some(call.folder.as_ref()?.join(text)),
    }
}

/// The folder that `cd` goes to: it takes `..` from the text, not from the file system.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(component),
        }
    }
    plain
}

impl Reader<'_> {
    /// Records that `subject` uses the path in `arg` as `role` says.
    pub fn path(&self, arg: &Arg, role: Role, subject: &str, call: &mut Call) {
        let stream = arg
            .exact()
            .is_some_and(|text| text == "-" || LISTS.streams.has(text));
        let process = arg.text == "<()" && arg.shape == Shape::Solid;
        let is_name = role == Role::MaybeRead && !arg.start().starts_with(['/', '.']);
        if self.remote || process || is_name || (stream && role <= Role::Write) {
            return;
        }
        call.removes |= matches!(role, Role::Remove | Role::Discard);
        let actions: &[PathOp] = match role {
            Role::List => &[PathOp::List],
            Role::Read | Role::MaybeRead => &[PathOp::Read],
            Role::Update => &[PathOp::Read, PathOp::Write],
            Role::Remove => &[PathOp::Remove],
            Role::Discard => return self.discard(arg, subject, call),
            _ => &[PathOp::Write],
        };
        call.raise(role.ceiling(), || match role {
            Role::Remove => format!("{subject} removes a file"),
            _ => format!("{subject} writes a file"),
        });
        let paths = match arg.shape {
            Shape::Exact if arg.text.is_empty() => return,
            Shape::Exact => absolute(arg, call).into_iter().collect(),
            Shape::Glob => self.glob(arg, role, subject, call),
            _ => {
                // If the variable is empty, this is `rm -rf /*`.
                let variable = arg
                    .text
                    .strip_suffix("/*")
                    .and_then(|t| t.strip_prefix('$'));
                let bare = variable.is_some_and(crate::shell::is_name) && arg.shape >= Shape::Name;
                if role == Role::Remove && bare {
                    call.raise(Class::Risky, || {
                        format!("{subject} empties / if the variable is not set")
                    });
                }
                return;
            }
        };
        for path in paths {
            if role == Role::Create && path.is_dir() {
                continue;
            }
            if role == Role::Remove {
                let real = match arg.text.ends_with('/') {
                    true => resolve(&path).real,
                    false => resolve_entry(&path),
                };
                self.check_removal(&real, subject, call);
            }
            for action in actions {
                call.add_path(path.clone(), *action);
            }
        }
    }

    /// Records that `subject` runs the file in `arg`.
    pub fn program_file(&self, arg: &Arg, subject: &str, call: &mut Call) {
        self.path(arg, Role::Read, subject, call);
        let path = absolute(arg, call).and_then(|path| path.into_os_string().into_string().ok());
        (call.part.programs).push(path.unwrap_or_else(|| arg.text.clone()));
    }

    /// The files that a pattern singles out. If it sweeps a folder instead, as `*.rs` does, the
    /// folder is recorded and there are none: the kernel keeps any secret among them hidden.
    fn glob(&self, arg: &Arg, role: Role, subject: &str, call: &mut Call) -> Vec<PathBuf> {
        let split = arg.start().rfind('/').map_or(0, |slash| slash + 1);
        let (folder, pattern) = arg.text.split_at(split);
        let Some(folder) = join(folder, call) else {
            return Vec::new();
        };
        let hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
        let in_hidden = folder.file_name().is_some_and(hidden) && !self.is_root(&folder);
        if role == Role::Remove && matches!(pattern, "*" | "*/" | "**") {
            self.check_removal(&resolve(&folder).real, subject, call);
        }
        if (arg.known > split || in_hidden) && !pattern.contains('/') {
            let mut names = self.list(&folder).unwrap_or_default();
            if !names.is_empty() {
                let glob = Glob::new(pattern).map(|glob| glob.compile_matcher());
                let shown = |name: &PathBuf| pattern.starts_with('.') || !hidden(name.as_os_str());
                names.retain(|name| shown(name) && glob.as_ref().is_ok_and(|g| g.is_match(name)));
            }
            if (1..=MAX_MATCHES).contains(&names.len()) {
                names.sort();
                return names.iter().map(|name| folder.join(name)).collect();
            }
        }
        if matches!(role, Role::Read | Role::MaybeRead | Role::Update) {
            call.add_path(folder.clone(), PathOp::Read);
        }
        match role {
            Role::List => call.add_path(folder, PathOp::List),
            Role::Read | Role::MaybeRead => {}
            _ => call.add_path(folder, PathOp::Write),
        }
        Vec::new()
    }

    /// The names in a folder. `None` if the script has used up its listings.
    fn list(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        self.listings.set(self.listings.get() + 1);
        (self.listings.get() <= MAX_LISTINGS).then(|| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.map(|entry| entry.file_name().into()).collect()
        })
    }

    /// Whether a pattern such as `*` may match a name that a program would take for a flag, as it
    /// is or once the shell has split it at blanks.
    pub fn has_dashed_file(&self, call: &Call) -> bool {
        let dashed = |name: &Path| {
            let mut words = name
                .as_os_str()
                .as_encoded_bytes()
                .split(u8::is_ascii_whitespace);
            words.any(|word| word.len() > 1 && word[0] == b'-')
        };
        let Some(names) = call.folder.as_ref().and_then(|folder| self.list(folder)) else {
            return true;
        };
        let earlier = self.effects.parts.iter().flat_map(|part| &part.paths);
        let mut earlier = earlier.filter_map(|used| used.path.file_name());
        names.iter().any(|name| dashed(name)) || earlier.any(|name| dashed(name.as_ref()))
    }

    fn is_root(&self, path: &Path) -> bool {
        self.context.workspace.iter().any(|root| root == path)
    }

    fn check_removal(&self, real: &Path, subject: &str, call: &mut Call) {
        let mut roots = self.context.workspace.iter();
        let what = if real.components().count() <= 2 && real.is_dir() {
            "a top-level folder"
        } else if within(&self.context.host.home, real) {
            "the home folder"
        } else if roots.clone().any(|root| within(root, real)) {
            "the workspace"
        } else if roots.any(|root| within(&root.join(".git/objects"), real)) {
            "the repository's history"
        } else {
            return;
        };
        call.raise(Class::Risky, || format!("{subject} removes {what}"));
    }

    fn discard(&self, arg: &Arg, subject: &str, call: &mut Call) {
        let everything = matches!(arg.text.as_str(), "." | "./" | "*" | ":/" | ":/*" | "./*");
        if everything || absolute(arg, call).is_some_and(|p| self.is_root(&without_dots(&p))) {
            call.raise(Class::Risky, || {
                format!("{subject} discards all uncommitted changes")
            });
        }
    }

    /// `cp a dir` writes `dir/a`, and `cp a b` writes `b`.
    pub fn copy_into(&self, target: &Arg, used: &Use<'_>, call: &mut Call) {
        let mut sources = &used.parsed.operands[..];
        let mut flagged = used.parsed.values(Role::Into);
        let by_flag = flagged.next().is_some();
        // A second target is an error, so nothing is copied.
        if flagged.next().is_some() {
            return;
        } else if !by_flag {
            sources = &sources[..sources.len().saturating_sub(1)];
        }
        let is_folder = by_flag
            || sources.len() > 1
            || target.text.ends_with('/')
            || absolute(target, call).is_some_and(|path| path.is_dir());
        let mut whole = !is_folder || sources.is_empty();
        for source in sources.iter().filter(|_| is_folder) {
            let name = source.exact().map(|text| text.trim_end_matches('/'));
            match name.and_then(|text| text.rsplit('/').next()) {
                _ if sources.len() > MAX_MATCHES => whole = true,
                None | Some("" | "." | "..") => whole = true,
                Some(name) => {
                    let mut inside = target.clone();
                    inside.append(&Arg::literal(format!("/{name}")));
                    self.path(&inside, Role::Write, &used.name, call);
                }
            }
        }
        if whole {
            self.path(target, Role::Write, &used.name, call);
        }
    }

    /// Records the folder that a program was moved to, which it is then taken to work on.
    pub fn works_in_folder(&self, role: Role, subject: &str, call: &mut Call) {
        let moved = call.folder.clone().filter(|f| *f != self.context.host.cwd);
        let Some(folder) = moved.filter(|_| role >= Role::List) else {
            return;
        };
        call.add_path(folder.clone(), PathOp::Read);
        let plain = without_dots(&folder);
        if role == Role::Write
            && !self
                .context
                .workspace
                .iter()
                .any(|root| within(&plain, root))
        {
            self.path(&Arg::literal("."), role, subject, call);
        }
    }
}
