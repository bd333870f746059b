//! What commands changed, as a unified diff.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::Error;
use crate::host::Host;
use crate::host::paths::outermost_dot_git;
use crate::policy::access::{Access, Barrier, Op, Secrets};
use crate::policy::{Options, Policy};
use crate::sandbox::{Survey, WorkspaceTerrain};
use crate::store::undo::{self, Contents, Difference, Snapshot, Span, State};
use crate::text::printable_path;

/// A larger file is only named.
const MOST_BYTES: u64 = 1 << 20;

/// After this long on one file, a coarser diff will do.
const PATIENCE: Duration = Duration::from_secs(1);

/// The diff, in git's form. A line that starts with `#` tells of what is not shown, such as a secret.
pub fn render(host: &Host, span: &Span) -> Result<String, Error> {
    let project = span.workspace();
    let host = &project
        .as_ref()
        .map_or(host.clone(), |it| host.in_folder(it));
    let mut access = Policy::load(host, &Options::default())?.access;
    let survey = Survey::take(&mut access);
    let terrain = WorkspaceTerrain::new(host);
    let differences = span.differences(&*terrain)?;

    let (mut text, mut of_git, mut later) = (String::new(), BTreeMap::<_, usize>::new(), None);
    let name_of = |path: &Path| {
        printable_path(
            project
                .as_ref()
                .and_then(|it| path.strip_prefix(it).ok())
                .unwrap_or(path),
        )
    };
    for (index, difference) in differences.iter().enumerate() {
        let Difference {
            path, was, left, ..
        } = difference;
        if let Some(git) = outermost_dot_git(path) {
            *of_git.entry(name_of(git)).or_default() += 1;
            continue;
        }
        let name = name_of(path);
        let is_empty = || {
            differences
                .get(index + 1)
                .is_none_or(|next| !next.path.starts_with(path))
        };
        if was.is_folder() && left.is_folder() {
            let _ = writeln!(text, "# {name}/: its mode or attributes changed");
        } else if (was.is_folder() || left.is_folder()) && is_empty() {
            let _ = writeln!(
                text,
                "# {name}/: an empty folder was {}",
                if was.is_folder() { "removed" } else { "made" }
            );
        }
        let is_aliased = |state: &State| {
            state
                .file()
                .is_some_and(|it| survey.aliased.iter().any(|(_, inode)| *inode == it.inode))
        };
        if mode(was).is_none() && mode(left).is_none() {
            continue;
        } else if is_hidden(&access, path)
            || survey.missing_targets.contains(path)
            || is_aliased(was)
            || is_aliased(left)
        {
            let _ = writeln!(
                text,
                "# {name}: changed, and not shown since it may be a secret"
            );
            continue;
        }
        let after = Span::still_there(difference, &*terrain).or_else(|| {
            let newest = span.snapshots.last()?.id;
            let all = || {
                Vec::from_iter(
                    undo::list(host, |id, _| id > newest)
                        .into_iter()
                        .flatten()
                        .flatten(),
                )
            };
            kept_later(later.get_or_insert_with(all), difference)
        });
        write_file(&mut text, &name, difference, after);
    }
    for (git, count) in of_git {
        let _ = writeln!(text, "# {git}: {count} of git's own paths changed");
    }
    Ok(text)
}

/// A file that is gone cannot be looked into, so a secret's name is enough.
fn is_hidden(access: &Access, path: &Path) -> bool {
    Secrets::has_secret_name(&access.places, path)
        || !matches!(
            access.check(path, Op::Read),
            Ok(()) | Err(Barrier::External)
        )
}

/// What the commands left at a path, as one of the `later` snapshots found it.
fn kept_later(later: &[Snapshot], difference: &Difference) -> Option<Contents> {
    let left = difference.left.file()?;
    let mut found = later
        .iter()
        .rev()
        .filter_map(|it| it.earlier(&difference.path));
    found.find_map(|(was, contents)| {
        contents.filter(|_| was.file().is_some_and(|it| it.same_contents(left)))
    })
}

/// As git writes it. `None` for what git does not track.
fn mode(state: &State) -> Option<u32> {
    match state {
        State::File(file) => Some(0o100_000 | file.mode),
        State::Symlink { .. } => Some(0o120_000),
        _ => None,
    }
}

fn write_file(text: &mut String, name: &str, difference: &Difference, after: Option<Contents>) {
    let Difference {
        was,
        left,
        contents,
        ..
    } = difference;
    let [a, b] = ["a", "b"].map(|side| format!("{side}/{}", name.trim_start_matches('/')));
    let _ = writeln!(text, "diff --git {a} {b}");
    let _ = match (mode(was), mode(left)) {
        (None, Some(new)) => writeln!(text, "new file mode {new:o}"),
        (Some(old), None) => writeln!(text, "deleted file mode {old:o}"),
        (Some(old), Some(new)) if old != new => {
            writeln!(text, "old mode {old:o}\nnew mode {new:o}")
        }
        _ => Ok(()),
    };
    if difference.keeps_contents {
        return;
    }
    let before = as_text(was, contents.as_ref(), "no copy of it was kept");
    match before.and_then(|before| {
        Ok((
            before,
            as_text(left, after.as_ref(), "it has changed since")?,
        ))
    }) {
        Ok((before, after)) => {
            let side = |state, name| {
                if mode(state).is_some() {
                    name
                } else {
                    "/dev/null"
                }
            };
            let diff = TextDiff::configure()
                .timeout(PATIENCE)
                .diff_lines(&before, &after);
            let _ = write!(
                text,
                "{}",
                diff.unified_diff().header(side(was, &a), side(left, &b))
            );
        }
        Err(reason) => drop(writeln!(text, "# {name}: not shown, since {reason}")),
    }
}

/// `missing` is the reason to give if a file's contents cannot be had.
fn as_text(
    state: &State,
    contents: Option<&Contents>,
    missing: &'static str,
) -> Result<String, &'static str> {
    match state {
        State::Symlink { target } => Ok(printable_path(&target.to_path())),
        State::File(file) if file.size > MOST_BYTES => Err("it is too large"),
        State::File(_) => {
            let mut bytes = Vec::new();
            let read = contents.map(|it| it.open()?.take(MOST_BYTES).read_to_end(&mut bytes));
            read.and_then(Result::ok).ok_or(missing)?;
            if memchr::memmem::find(&bytes, b"PRIVATE KEY-----").is_some() {
                return Err("it holds a private key");
            }
            String::from_utf8(bytes)
                .ok()
                .filter(|it| !it.contains('\0'))
                .ok_or("it is binary")
        }
        _ => Ok(String::new()),
    }
}
