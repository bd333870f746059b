//! What is gathered about one simple command on the way through its wrappers.

use std::path::PathBuf;

use super::arg::Arg;
use super::suggestion::Leeway;
use super::{Class, Part, PathOp, PathUse};
use crate::shell::Word;

pub struct Call {
    pub part: Part,
    /// The folder that it runs in, if that is known.
    pub folder: Option<PathBuf>,
    /// Variables set for it alone.
    pub environment: Vec<(String, Arg)>,
    /// The word from which allow rules are matched, which is past any transparent wrappers.
    pub allow_from: usize,
    /// Whether every wrapper so far was transparent.
    pub transparent: bool,
    /// Whether its words show all that it runs, so that an allow rule may vouch for it.
    pub evident: bool,
    /// The last word that says what the command is, rather than what it works on.
    pub named: Option<usize>,
    pub leeway: Leeway,
    /// Whether it removes files or discards changes to them.
    pub removes: bool,
    /// Whether a `cd` chose the folder that it runs in.
    pub moved: bool,
    /// Whether `xargs` adds to its arguments, and rules do not see that `xargs`.
    pub has_hidden_arguments: bool,
    /// Where its own heredocs and substitutions start in [`Reader::text`](super::reader::Reader::text).
    pub text_from: usize,
}

impl Call {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            part: Part::new(String::new(), Class::ReadOnly, String::new(), Vec::new()),
            folder,
            environment: Vec::new(),
            allow_from: 0,
            transparent: true,
            evident: true,
            named: None,
            leeway: Leeway::default(),
            removes: false,
            moved: false,
            has_hidden_arguments: false,
            text_from: usize::MAX,
        }
    }

    /// Raises the class. The first reason given for the highest class stands.
    pub fn raise(&mut self, class: Class, reason: impl FnOnce() -> String) {
        if class > self.part.class {
            self.part.class = class;
            self.part.reason = reason();
        }
    }

    /// No allow rule vouches for that, since the words do not show what runs.
    pub fn runs_download(&mut self, subject: &str) {
        self.evident = false;
        self.raise(Class::Risky, || format!("{subject} runs a download"));
    }

    pub fn add_path(&mut self, path: PathBuf, action: PathOp) {
        // Drops each `.`, and keeps `..`.
        let path = path.components().collect();
        let used = PathUse { path, action };
        if !lately_added(&self.part.paths, &used) {
            self.part.paths.push(used);
        }
    }

    /// Adds a spelling for deny and ask rules.
    pub fn also_spelled<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        let spelling = words.into_iter().collect::<Vec<_>>().join(" ");
        let deny = &mut self.part.spellings.deny;
        if !spelling.is_empty() && !lately_added(deny, &spelling) {
            deny.push(spelling);
        }
    }

    /// Holds this command to the deny and ask rules of one that it may turn out to be, and makes it
    /// as risky.
    pub fn may_be(&mut self, other: Part) {
        self.raise(other.class, || other.reason);
        for spelling in &other.spellings.deny {
            self.also_spelled([spelling.as_str()]);
        }
        (self.part.spellings.invocations).extend(other.spellings.invocations);
    }

    /// Spells the command for allow rules, after the assignments that are not harmless.
    pub fn spell(&mut self, assignments: &[&str], words: &[Word]) {
        let written = words.iter().map(|word| word.text.as_str());
        let shown = (assignments.iter().copied()).chain(written.skip(self.allow_from));
        let allow = shown.collect::<Vec<_>>().join(" ");
        let spellings = &mut self.part.spellings;
        spellings.allow = (self.evident && !allow.is_empty()).then_some(allow);
        // `NODE_ENV` is harmless to most programs, but chooses the database that a reset empties.
        let has_target = self.moved
            || self
                .environment
                .iter()
                .any(|(name, _)| name.ends_with("_ENV"));
        let is_grave = self.removes || self.part.class == Class::Risky;
        spellings.is_displaced = self.has_hidden_arguments || (is_grave && has_target);
        if spellings.allow.is_some() && assignments.is_empty() {
            self.part.spellings.suggestion = self.suggestion(words);
        }
    }

    pub fn finish(mut self, text: String) -> Part {
        if self.part.reason.is_empty() {
            self.part.reason = "it changes no file".into();
        }
        self.part.text = text;
        self.part
    }
}

/// Repeats are harmless, so only nearby ones are looked for.
fn lately_added<T: PartialEq>(list: &[T], item: &T) -> bool {
    list.iter().rev().take(16).any(|other| other == item)
}
