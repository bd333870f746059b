//! Writing SBPL, the language of Seatbelt profiles.
//!
//! A path becomes a parameter and never part of the text, so no file name can change a rule.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::ops::{BitAnd, BitOr, Not};
use std::path::{Path, PathBuf};

use crate::host::paths::within;
use crate::sandbox::Error;
use crate::text::printable_path;

/// A longer string makes Seatbelt reject the whole profile.
const MOST_STRING_BYTES: usize = 1024;

/// Seatbelt compiles the paths and regexes of a rule into one pattern of at most 65,535 bytes. Half of
/// that leaves room for what it adds to their text.
const MOST_RULE_BYTES: usize = 32 << 10;

/// Compiling more paths than this would take longer than anyone waits for a command.
const MOST_PATHS: usize = 5_000;

/// How many simple filters share a line.
const FILTERS_PER_LINE: usize = 4;

/// A set of things that a rule applies to. `&`, `|` and `!` combine them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filter {
    /// A path, between the text that opens the filter and as many parentheses as close it.
    Path(&'static str, PathBuf),
    Regex(String),
    /// SBPL of our own, as it stands.
    Text(String),
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
}

impl Filter {
    pub const EVERYTHING: Self = Self::All(Vec::new());
    pub const NOTHING: Self = Self::Any(Vec::new());

    /// A real path and all beneath it.
    pub fn tree(real: impl AsRef<Path>) -> Self {
        match real.as_ref().parent() {
            Some(_) => Self::path("(subpath", real.as_ref()),
            None => Self::Regex("^/".into()),
        }
    }

    pub fn entry(real: impl AsRef<Path>) -> Self {
        Self::path("(literal", real.as_ref())
    }

    pub fn path(opening: &'static str, real: &Path) -> Self {
        Self::Path(opening, as_on_a_mac(real))
    }

    pub fn trees(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::any(paths.into_iter().map(Self::tree))
    }

    pub fn entries(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self::any(paths.into_iter().map(Self::entry))
    }

    /// `DIRECTORY`, `SYMLINK` or `SOCKET`.
    pub fn of_type(name: &str) -> Self {
        Self::Text(format!("(vnode-type {name})"))
    }

    pub fn any(filters: impl IntoIterator<Item = Self>) -> Self {
        filters.into_iter().fold(Self::NOTHING, BitOr::bitor)
    }

    /// This filter if `condition` holds, else nothing.
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NOTHING }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Path(_, path) => path.as_os_str().len(),
            Self::Regex(text) | Self::Text(text) => text.len(),
            Self::All(members) | Self::Any(members) => members.iter().map(Self::bytes).sum(),
            Self::Not(inner) => inner.bytes(),
        }
    }

    /// Filters of at most `most` bytes each, which together are this one. `None` if there are none
    /// such, as for the complement of a long list.
    fn split(self, most: usize) -> Option<Vec<Self>> {
        match self {
            _ if self.bytes() <= most => Some(vec![self]),
            Self::Any(members) => {
                let (mut pieces, mut room) = (Vec::<Self>::new(), 0);
                let members = members.into_iter().map(|member| member.split(most));
                for member in members.collect::<Option<Vec<_>>>()?.into_iter().flatten() {
                    let bytes = member.bytes();
                    let last = pieces.pop_if(|_| bytes <= room);
                    room = if last.is_some() { room } else { most } - bytes;
                    pieces.push(last.unwrap_or(Self::NOTHING) | member);
                }
                Some(pieces)
            }
            Self::All(mut members) => {
                let longest = (0..members.len()).max_by_key(|at| members[*at].bytes())?;
                let (longest, rest) = (members.remove(longest), Self::All(members));
                let pieces = longest.split(most.checked_sub(rest.bytes())?)?;
                Some(pieces.into_iter().map(|it| it & rest.clone()).collect())
            }
            _ => None,
        }
    }

    fn is_simple(&self) -> bool {
        matches!(self, Self::Path(..) | Self::Text(_))
    }
}

impl BitOr for Filter {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        if self == Self::EVERYTHING || other == Self::EVERYTHING {
            return Self::EVERYTHING;
        }
        let members = |filter| match filter {
            Self::Any(members) => members,
            one => vec![one],
        };
        join(members(self), members(other), Self::Any)
    }
}

impl BitAnd for Filter {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        if self == Self::NOTHING || other == Self::NOTHING {
            return Self::NOTHING;
        }
        let members = |filter| match filter {
            Self::All(members) => members,
            one => vec![one],
        };
        join(members(self), members(other), Self::All)
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            _ if self == Self::EVERYTHING => Self::NOTHING,
            _ if self == Self::NOTHING => Self::EVERYTHING,
            _ => Self::Not(Box::new(self)),
        }
    }
}

fn join(mut members: Vec<Filter>, more: Vec<Filter>, group: fn(Vec<Filter>) -> Filter) -> Filter {
    members.extend(more);
    match members.len() {
        1 => members.remove(0),
        _ => group(members),
    }
}

/// Seatbelt sees real paths, and on a Mac these three are links into `/private`. Elsewhere they
/// are real, and a profile that is only shown there is spelled as it would be on a Mac.
pub fn as_on_a_mac(real: &Path) -> PathBuf {
    let linked = ["/tmp", "/var", "/etc"].map(Path::new);
    match linked.iter().any(|link| within(real, link)) {
        true => Path::new("/private").join(real.strip_prefix("/").unwrap_or(real)),
        false => real.to_owned(),
    }
}

/// A profile, with the values of its parameters.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    text: String,
    /// The value of `Pn` is at `n`.
    paths: Vec<PathBuf>,
    numbers: HashMap<PathBuf, usize>,
    /// What each denial is marked with in the system log.
    tag: String,
}

impl Profile {
    /// A profile that denies everything. With a `tag`, its denials can be found in the system log.
    pub fn new(tag: Option<&str>) -> Self {
        let tag = tag.map_or_else(String::new, |tag| format!(" (with message \"{tag}\")"));
        Self {
            text: format!("(version 1)\n(deny default{tag})\n"),
            tag,
            ..Self::default()
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// An argument `-DNAME=value` for each parameter.
    pub fn definitions(&self) -> impl Iterator<Item = OsString> {
        self.paths.iter().enumerate().map(|(number, path)| {
            OsString::from_iter([format!("-DP{number}=").as_ref(), path.as_os_str()])
        })
    }

    pub fn include(&mut self, fixed: &str) {
        self.text.extend(["\n", fixed]);
    }

    pub fn allow(&mut self, why: &str, operations: &str, to: Filter) -> Result<(), Error> {
        self.rule(why, &format!("allow {operations}"), to, "")
    }

    pub fn deny(&mut self, why: &str, operations: &str, to: Filter) -> Result<(), Error> {
        self.rule(why, &format!("deny {operations}"), to, &self.tag.clone())
    }

    fn rule(&mut self, why: &str, head: &str, filter: Filter, tail: &str) -> Result<(), Error> {
        // A rule with no filter would apply to everything.
        if filter == Filter::NOTHING {
            return Ok(());
        }
        let pieces = filter.split(MOST_RULE_BYTES);
        let _ = write!(self.text, "\n;; {why}\n");
        for piece in pieces.ok_or_else(|| too_much("one rule would need too many paths"))? {
            self.text.extend(["(", head]);
            match piece {
                Filter::Any(members) => self.list(&members, 1)?,
                Filter::All(members) if members.is_empty() => {}
                one => self.list(&[one], 1)?,
            }
            self.text.extend([tail, ")\n"]);
        }
        Ok(())
    }

    fn list(&mut self, filters: &[Filter], depth: usize) -> Result<(), Error> {
        let mut on_line = 0;
        for filter in filters {
            if !filter.is_simple() || on_line % FILTERS_PER_LINE == 0 {
                let _ = write!(self.text, "\n{}", "  ".repeat(depth));
            } else {
                self.text.push(' ');
            }
            on_line = if filter.is_simple() { on_line + 1 } else { 0 };
            self.filter(filter, depth)?;
        }
        Ok(())
    }

    fn filter(&mut self, filter: &Filter, depth: usize) -> Result<(), Error> {
        match filter {
            Filter::Text(text) => {
                self.text.push_str(text);
                return Ok(());
            }
            Filter::Path(opening, path) => {
                let number = self.number(path)?;
                let closing = ")".repeat(opening.matches('(').count() - 1);
                let _ = write!(self.text, "{opening} (param \"P{number}\"){closing}");
            }
            Filter::Regex(regex) if regex.len() > MOST_STRING_BYTES => {
                return Err(too_much(
                    "a folder is too deep, or a rule's pattern too long,",
                ));
            }
            Filter::Regex(regex) => {
                let escaped = regex.replace('\\', "\\\\").replace('"', "\\\"");
                let _ = write!(self.text, "(regex \"{escaped}\"");
            }
            Filter::All(members) => {
                self.text.push_str("(require-all");
                self.list(members, depth + 1)?;
            }
            Filter::Any(members) => {
                self.text.push_str("(require-any");
                self.list(members, depth + 1)?;
            }
            Filter::Not(inner) => {
                self.text.push_str("(require-not ");
                self.filter(inner, depth)?;
            }
        }
        self.text.push(')');
        Ok(())
    }

    fn number(&mut self, path: &Path) -> Result<usize, Error> {
        if let Some(number) = self.numbers.get(path) {
            return Ok(*number);
        }
        if path.as_os_str().len() > MOST_STRING_BYTES {
            return Err(too_much(&format!("{} is too long", printable_path(path))));
        }
        if self.paths.len() == MOST_PATHS {
            let what = format!("over {MOST_PATHS} secrets, repositories and rules are too many");
            return Err(too_much(&what));
        }
        self.numbers.insert(path.to_owned(), self.paths.len());
        self.paths.push(path.to_owned());
        Ok(self.paths.len() - 1)
    }
}

fn too_much(what: &str) -> Error {
    Error::Host(format!("{what} for a macOS sandbox; nothing was run"))
}
