//! The pattern in a `Bash(...)` rule.

use std::ffi::OsStr;

use super::flags;
use super::sequence::Sequence;
use crate::classify::{Part, Spellings};
use crate::host::paths::name_matches;
use crate::policy::spelling::{LITERAL_STAR, fits, single_spaced};
use crate::policy::tools::tools;

/// The forms that one written pattern stands for, in each of which `*` is any text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandPattern {
    forms: Vec<String>,
    /// How many of the forms mean the same as what was written. The rest only catch other spellings.
    faithful: usize,
    compound: bool,
    sequence: Option<Sequence>,
}

impl CommandPattern {
    /// Reads a pattern with Claude Code's two layers of escapes: `\(`, `\)` and `\\` for the rule,
    /// and then `\*` and `\\` for the wildcard.
    pub fn new(written: &str) -> Self {
        let pattern = match written.contains('\\') {
            true => &unescape(written, |c| "()\\".contains(c).then_some(c)),
            false => written,
        };
        let pattern = match pattern.strip_suffix(":*") {
            Some(prefix) => &[prefix, " *"].concat(),
            None => pattern,
        };
        let compound = pattern.contains(['|', ';', '&', '>', '<']);
        Self {
            compound,
            sequence: compound.then(|| Sequence::parse(pattern)).flatten(),
            ..Self::simple(pattern)
        }
    }

    /// A pattern for one command, with the rule's own escapes already read.
    pub(super) fn simple(pattern: &str) -> Self {
        let mut forms = vec![single_spaced(pattern)];
        if pattern.contains('\\') {
            // The backslash may be the wildcard's escape, or the shell's and part of the command.
            let star = |c| (c == '*').then_some(LITERAL_STAR);
            let read = unescape(&forms[0], |c| star(c).or((c == '\\').then_some(c)));
            let kept = read.replace(LITERAL_STAR, &format!("\\{LITERAL_STAR}"));
            let whole = (!read.contains('*')).then(|| forms[0].replace('*', "\0"));
            forms = Vec::from_iter([read, kept].into_iter().chain(whole));
            forms.dedup();
        }
        // Commands are matched without their quotes too, but `rm 'a b'` must not allow `rm a b`.
        let quoted = forms[0].contains(['"', '\'', '\\']);
        let words = quoted.then(|| shell_words::split(&forms[0]).ok()).flatten();
        let is_inert = |c: char| c.is_alphanumeric() || "*-_./:=@%+,".contains(c);
        let is_plain = |word: &String| !word.is_empty() && word.chars().all(is_inert);
        let is_faithful = words.iter().flatten().all(is_plain);
        let add_bare_forms = |forms: &mut Vec<String>, from| {
            for at in from..forms.len() {
                let bare = forms[at].strip_suffix(" *").filter(|it| !it.contains('*'));
                forms.extend(bare.map(str::to_owned));
            }
        };
        add_bare_forms(&mut forms, 0);
        let written = forms.len();
        forms.extend(words.map(|words| single_spaced(&words.join(" "))));
        add_bare_forms(&mut forms, written);
        Self {
            faithful: if is_faithful { forms.len() } else { written },
            forms,
            compound: false,
            sequence: None,
        }
    }

    /// Whether it stands for a command, with its words one space apart, as an allow rule must.
    pub fn allows(&self, command: &str) -> bool {
        let faithful = &self.forms[..self.faithful];
        faithful.iter().any(|form| fits(form, command))
    }

    /// Whether a command, with its words one space apart, fits with or without its quotes.
    pub fn matches(&self, command: &str) -> bool {
        self.forms.iter().any(|form| fits(form, command))
    }

    /// Whether it fits any spelling of a part, as a deny or ask rule may.
    pub fn catches(&self, part: &Candidate<'_>) -> bool {
        // `cat *.env*` is not about a heredoc that `cat` copies, but `*DROP TABLE*` may be.
        let sees_input = part.part.spellings.runs_input || self.written().starts_with('*');
        let fed = part.fed.iter().filter(|_| sees_input);
        part.texts.iter().chain(fed).any(|text| self.matches(text))
            || self.matches_reordered(&part.part.spellings)
    }

    /// Whether it spans several commands, as `curl * | sh` does, and the script has them.
    pub fn catches_sequence(&self, script: &str, parts: &[Candidate<'_>]) -> bool {
        (self.sequence.as_ref()).is_some_and(|sequence| sequence.is_in(script, parts))
    }

    /// Whether a command fits once its flags are reordered, unbundled or spelled another way.
    pub fn matches_reordered(&self, spellings: &Spellings) -> bool {
        spellings.invocations.iter().any(|invocation| {
            let mut forms = self.forms.iter().filter(|form| form.contains(" -"));
            forms.any(|form| flags::fit(form, invocation))
        })
    }

    /// The word that every command that fits starts with, if there is one.
    pub(super) fn first_word(&self) -> Option<&str> {
        let mut words = self.forms.iter().filter_map(|form| form.split(' ').next());
        let first = words.next().filter(|_| self.sequence.is_none())?;
        let is_fixed = !first.contains(['*', LITERAL_STAR]) && !first.starts_with('-');
        (is_fixed && words.all(|word| word == first)).then_some(first)
    }

    /// Whether it spans several commands or holds a redirect, and so can only fit a whole script.
    pub fn is_compound(&self) -> bool {
        self.compound
    }

    /// Whether it leaves the choice of what to run to a wildcard, as `python *` and `npm *` do.
    pub fn is_broad(&self) -> bool {
        let Some((fixed, _)) = self.written().split_once('*') else {
            return false;
        };
        let mut words: Vec<&str> = fixed.split(' ').collect();
        // The start of a word that the wildcard finishes.
        let begun = words.pop().unwrap_or_default();
        let name = |word: &'_ str| word.rsplit('/').next().unwrap_or(word).to_owned();
        tools().runners.iter().any(|runner| {
            let mut given = words.iter().filter(|word| !word.starts_with('-'));
            for wanted in runner.split(' ') {
                let is = |word| name_matches(wanted, OsStr::new(&name(word)));
                match given.next() {
                    Some(word) if is(word) => {}
                    Some(_) => return false,
                    None if begun.contains('/') && name(begun).is_empty() => {
                        return begun.starts_with('/');
                    }
                    None => return is(begun) || wanted.starts_with(&name(begun)),
                }
            }
            given.next().is_none() && (begun.is_empty() || begun.starts_with('-'))
        })
    }

    pub fn has_wildcard(&self) -> bool {
        self.written().contains('*')
    }

    fn written(&self) -> &str {
        self.forms.first().map_or("", String::as_str)
    }
}

/// A part, with each spelling that deny and ask rules are matched against.
pub struct Candidate<'a> {
    pub(super) part: &'a Part,
    texts: Vec<String>,
    /// The same, followed by its input.
    fed: Vec<String>,
}

impl<'a> Candidate<'a> {
    pub fn new(part: &'a Part) -> Self {
        let spellings = &part.spellings;
        let written = (spellings.deny.iter().chain([&part.text])).chain(&spellings.allow);
        let mut texts = Vec::from_iter(written.map(|text| single_spaced(text)));
        texts.sort_unstable();
        texts.dedup();
        let fed = spellings.input.iter().flat_map(|input| {
            let words = Vec::from_iter(input.split_whitespace()).join(" ");
            texts.iter().map(move |text| format!("{text} << {words} "))
        });
        let fed = fed.collect();
        Self { part, texts, fed }
    }
}

/// `text` without the backslash before each character that `escaped` gives a meaning.
fn unescape(text: &str, escaped: impl Fn(char) -> Option<char>) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars
            .peek()
            .and_then(|next| escaped(*next))
            .filter(|_| c == '\\')
        {
            Some(meaning) => plain.extend(chars.next().map(|_| meaning)),
            None => plain.push(c),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_claude_code() {
        for (pattern, command, expected) in [
            ("go", "go", true),
            ("go", "go build", false),
            ("ls *", "ls", true),
            ("ls *", "ls -la", true),
            ("ls *", "lsof", false),
            ("ls*", "lsof", true),
            ("ls:*", "ls", true),
            ("ls:*", "lsof", false),
            ("npm run test:* x", "npm run test:unit x", true),
            ("git * main *", "git push main", false),
            ("git  \tpush *", "git push x", true),
            ("git commit -m 'a b'", "git commit -m a b", true),
            (r"echo \*", "echo *", true),
            (r"echo \*", r"echo \*", true),
            (r"echo \*", "echo a", false),
            (r"echo \\*", "echo a", false),
            (r"echo \* *", "echo * a*b", true),
            (r"echo \\\\*", r"echo \a", true),
            (r"echo f\(1\)", "echo f(1)", true),
        ] {
            let found = CommandPattern::new(pattern).matches(command);
            assert_eq!(found, expected, "{pattern} on {command}");
        }
    }

    #[test]
    fn broad_patterns_are_those_that_run_anything() {
        let broad = |pattern: &&str| CommandPattern::new(pattern).is_broad();
        let wide = [
            "python *",
            "python3:*",
            "py*",
            "python3 -c *",
            "/usr/bin/node *",
            "/usr/bin/*",
            "npm *",
            "npm run *",
            "* --version",
        ];
        let narrow = [
            "python3 -m pytest *",
            "npm run test *",
            "npm test *",
            "python x.py",
            "./scripts/*",
            "cargo test *",
        ];
        assert_eq!(wide.into_iter().find(|p| !broad(p)), None);
        assert_eq!(narrow.into_iter().find(broad), None);
    }
}
