//! Resolving and comparing paths.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

/// How many symlinks the kernel follows in one path.
pub const MAX_LINKS: usize = 40;

/// Whether the usual file system takes names that differ in letter case for the same.
const FOLDS_CASE: bool = cfg!(target_os = "macos");

/// Where a path leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved {
    /// Absolute, with no symlink, `.` or `..` in it. Whatever does not exist is kept as spelled.
    pub real: PathBuf,
    /// Where each symlink on the way lies.
    pub links: Vec<PathBuf>,
    pub exists: bool,
}

/// Follows an absolute path as the kernel would, and carries on through what does not exist yet.
pub fn resolve(path: &Path) -> Resolved {
    resolve_from(Path::new("/"), path)
}

/// [`resolve`] for a path relative to `start`, which is already real.
pub fn resolve_from(start: &Path, path: &Path) -> Resolved {
    resolve_with(start, path, &mut Entry::at)
}

/// What is at a path whose folder is real.
#[derive(Debug, Clone)]
pub(super) enum Entry {
    Absent,
    Plain,
    Link(PathBuf),
}

impl Entry {
    pub(super) fn at(path: &Path) -> Self {
        match fs::read_link(path) {
            Ok(target) => Self::Link(target),
            Err(error) if error.kind() == ErrorKind::InvalidInput => Self::Plain,
            Err(_) => Self::Absent,
        }
    }
}

/// [`resolve_from`], with `look` to say what is at each step.
pub(super) fn resolve_with(
    start: &Path,
    path: &Path,
    look: &mut dyn FnMut(&Path) -> Entry,
) -> Resolved {
    let mut real = PathBuf::with_capacity(start.as_os_str().len() + path.as_os_str().len() + 1);
    real.push(start);
    let mut resolved = Resolved {
        real,
        links: Vec::new(),
        exists: true,
    };
    follow(&mut resolved, path, look);
    if FOLDS_CASE {
        resolved.real = as_on_disk(resolved.real);
    }
    resolved
}

/// A real path with the part that exists spelled as the file system has it, which on a Mac settles
/// letter case and the form of accents.
fn as_on_disk(real: PathBuf) -> PathBuf {
    let respelled = real.ancestors().find_map(|existing| {
        let rest = real.strip_prefix(existing).ok()?;
        Some(
            fs::canonicalize(existing)
                .ok()?
                .iter()
                .chain(rest)
                .collect(),
        )
    });
    respelled.unwrap_or(real)
}

/// The real path of the directory entry that `path` names: a last symlink is not followed.
pub fn resolve_entry(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).real.join(name),
        _ => resolve(path).real,
    }
}

fn follow(at: &mut Resolved, path: &Path, look: &mut dyn FnMut(&Path) -> Entry) {
    for component in path.components() {
        match component {
            Component::RootDir => at.real.push("/"),
            Component::CurDir | Component::Prefix(_) => {}
            Component::ParentDir => {
                at.real.pop();
                at.exists = at.exists || at.real.exists();
            }
            Component::Normal(name) => {
                at.real.push(name);
                if !at.exists {
                    continue;
                }
                match look(&at.real) {
                    Entry::Link(target) if at.links.len() < MAX_LINKS => {
                        at.links.push(at.real.clone());
                        at.real.pop();
                        follow(at, &target, look);
                    }
                    Entry::Plain => {}
                    _ => at.exists = false,
                }
            }
        }
    }
}

/// What follows `root` in `path`, if `path` is `root` or lies beneath it. Both must be real.
///
/// The guard asks this hundreds of times for each call, so it compares bytes, not components.
#[inline]
pub fn below<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    let (path, root) = (path.as_os_str().as_bytes(), root.as_os_str().as_bytes());
    let (head, rest) = match path.split_at_checked(root.len())? {
        (head, [b'/', rest @ ..]) => (head, rest),
        (head, rest) if rest.is_empty() || root == b"/" => (head, rest),
        _ => return None,
    };
    is_same(head, root, FOLDS_CASE).then(|| Path::new(OsStr::from_bytes(rest)))
}

fn is_same(path: &[u8], other: &[u8], folded: bool) -> bool {
    match folded {
        true => path.eq_ignore_ascii_case(other),
        false => path.last() == other.last() && path == other,
    }
}

/// The names in a real path, or in a part of one. Far quicker than [`Path::iter`].
pub fn names(real: &Path) -> impl DoubleEndedIterator<Item = &OsStr> {
    let names = real.as_os_str().as_bytes().split(|byte| *byte == b'/');
    names.filter(|name| !name.is_empty()).map(OsStr::from_bytes)
}

/// The outermost `.git` that a path lies at or beneath.
pub fn outermost_dot_git(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|it| it.ends_with(".git")).last()
}

/// The folders above a real path but the root, nearest first. Far quicker than [`Path::ancestors`].
pub fn folders_above(real: &Path) -> impl Iterator<Item = &OsStr> {
    let bytes = real.as_os_str().as_bytes();
    let ends = memchr::memrchr_iter(b'/', bytes).filter(|end| *end > 0);
    ends.map(|end| OsStr::from_bytes(&bytes[..end]))
}

/// Whether `path` is `root` or lies beneath it. Both must be real.
#[inline]
pub fn within(path: &Path, root: &Path) -> bool {
    below(path, root).is_some()
}

/// Whether a path is someone else's and its mode already keeps this user out.
pub fn is_out_of_reach(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| {
        let barred = |flag| access(path, flag).is_err();
        metadata.uid() != geteuid().as_raw()
            && barred(AccessFlags::R_OK)
            && (!metadata.is_dir() || barred(AccessFlags::X_OK))
    })
}

/// Whether a name fits a pattern in which `*` stands for any text. Letter case is ignored, since
/// some file systems ignore it.
#[inline]
pub fn name_matches(pattern: &str, name: &OsStr) -> bool {
    fn fits(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([b'*'], _) | ([], []) => true,
            ([b'*', rest @ ..], _) => (0..=name.len())
                .any(|skip| may_fit(rest.first(), name.get(skip)) && fits(rest, &name[skip..])),
            ([p, pattern @ ..], [n, name @ ..]) => p.eq_ignore_ascii_case(n) && fits(pattern, name),
            _ => false,
        }
    }
    // Nearly every name fails at one end or the other.
    fn may_fit(wanted: Option<&u8>, found: Option<&u8>) -> bool {
        wanted
            .zip(found)
            .is_none_or(|(p, n)| *p == b'*' || p.eq_ignore_ascii_case(n))
    }
    let (pattern, name) = (pattern.as_bytes(), name.as_bytes());
    may_fit(pattern.first(), name.first())
        && may_fit(pattern.last(), name.last())
        && fits(pattern, name)
}

/// Whether a name fits any of `patterns`, as [`name_matches`] has it.
pub fn name_listed(patterns: &[impl AsRef<str>], name: &OsStr) -> bool {
    patterns.iter().any(|p| name_matches(p.as_ref(), name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn resolves_links_before_dots_and_keeps_the_missing_tail() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let found = resolve(&root.join("link/../new/file"));
        assert_eq!(found.real, root.join("a/new/file"));
        assert_eq!(found.links, [root.join("link")]);
        assert!(!found.exists);
        assert_eq!(resolve(&root.join("none/../link")).real, root.join("a/b"));
        assert_eq!(resolve_entry(&root.join("link")), root.join("link"));
        assert!(!resolve(&root.join("loop")).exists);
    }

    #[test]
    fn within_respects_component_borders() {
        assert!(within(Path::new("/a/b"), Path::new("/a")));
        assert!(within(Path::new("/a"), Path::new("/a")));
        assert!(within(Path::new("/a"), Path::new("/")));
        assert!(!within(Path::new("/ab"), Path::new("/a")));
    }

    #[test]
    fn letter_case_is_folded_only_where_the_file_system_does() {
        assert!(is_same(b"/u/.SSH", b"/u/.ssh", true));
        assert!(!is_same(b"/u/.SSH", b"/u/.ssh", false));
        assert!(!is_same(b"/u", b"/u/.ssh", true));

        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        fs::create_dir(root.join("Folder")).unwrap();
        let spelled = if root.join("FOLDER").exists() {
            "Folder/New"
        } else {
            "FOLDER/New"
        };
        assert_eq!(as_on_disk(root.join("FOLDER/New")), root.join(spelled));
    }

    #[test]
    fn names_match_stars_in_any_case() {
        assert!(name_matches(".env.*", OsStr::new(".ENV.local")));
        assert!(name_matches("*token*", OsStr::new("TOKEN")));
        assert!(!name_matches("*.pem", OsStr::new("a.pem.txt")));
    }

    #[test]
    fn names_match_as_globs_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[u8]| {
            String::from_iter(
                (0..random.usize(..6)).map(|_| char::from(letters[random.usize(..letters.len())])),
            )
        };
        for _ in 0..2000 {
            let pattern = word(b"aB**");
            let glob = globset::GlobBuilder::new(&pattern)
                .case_insensitive(true)
                .build()
                .unwrap()
                .compile_matcher();
            for name in [(); 8].map(|()| word(b"abA")) {
                assert_eq!(
                    name_matches(&pattern, name.as_ref()),
                    glob.is_match(&name),
                    "{pattern} {name}"
                );
            }
        }
    }
}
