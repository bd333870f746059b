//! The rule to save for "always allow", which must allow nothing worse than what was asked.
//!
//! That is `NAME *` where no arguments can make the command worse, as with `cargo test *`. Otherwise
//! it is the very command, as with `git push -u origin x` and `rm -rf build`.

use super::Class;
use super::call::Call;
use super::lists::LISTS;
use super::program::Program;
use crate::shell::Word;

/// A longer command is too particular to come again.
const MOST_EXACT_BYTES: usize = 200;

/// How much worse a program can get with other arguments or input.
#[derive(Debug, Clone, Copy)]
pub struct Leeway {
    /// The highest class that arguments can give it.
    pub worst: Class,
    pub has_force_flag: bool,
    /// Its standard input can make it risky, and no rule sees that.
    pub obeys_input: bool,
}

/// That of a program with no entry.
impl Default for Leeway {
    fn default() -> Self {
        Self {
            worst: Class::Other,
            has_force_flag: false,
            obeys_input: false,
        }
    }
}

impl Leeway {
    pub fn of(program: &Program, lacks_subcommand: bool) -> Self {
        Self {
            worst: match lacks_subcommand || program.may_be_risky() {
                true => Class::Risky,
                false => program.ceiling(),
            },
            has_force_flag: program.has_flag("--force"),
            obeys_input: program.sends_input || program.language.is_some(),
        }
    }
}

impl Call {
    pub fn suggestion(&self, words: &[Word]) -> Option<String> {
        let (class, leeway) = (self.part.class, self.leeway);
        let is_grave = class == Class::Risky || self.removes;
        if leeway.obeys_input {
            return None;
        }
        let own = words.get(self.allow_from..)?;
        let exactly = |words| exactly(words).filter(|_| !self.part.spellings.is_displaced);
        if is_grave {
            // What `rm -rf .` removes depends on the folder that the agent is in, and removing the
            // workspace or home is nothing to make a habit of.
            let is_here = |word: &Word| word.text.chars().all(|c| "./*".contains(c));
            let is_sweeping = self.removes && (class == Class::Risky || own.iter().any(is_here));
            return exactly(own).filter(|_| !is_sweeping);
        }
        let name = words.get(self.allow_from..=self.named?)?;
        let is_delicate = |word: &Word| {
            let mut pieces = word.text.split(['-', ':', '_']);
            pieces.any(|piece| LISTS.delicate_words.has(piece))
        };
        let can_worsen = leeway.worst > class || leeway.has_force_flag;
        match can_worsen || self.part.spellings.exact_only || name.iter().any(is_delicate) {
            true => exactly(own),
            false => with_any_arguments(name),
        }
    }
}

/// `NAME *`, if the name is plain words. A flag's value or an assignment may be a secret.
fn with_any_arguments(name: &[Word]) -> Option<String> {
    let is_plain = |text: &str| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./:+~".contains(c);
        matches!(text, "-m" | "--") || (!text.starts_with('-') && text.chars().all(allowed))
    };
    let words = Vec::from_iter(name.iter().map(|word| word.text.as_str()));
    (!words.is_empty() && words.iter().all(|word| is_plain(word))).then(|| words.join(" ") + " *")
}

/// A pattern for these words alone, if they are plain. An expansion means something else each time,
/// and a quoted string or `NAME=value` may be a secret.
fn exactly(words: &[Word]) -> Option<String> {
    let is_plain = |word: &str| {
        let marks = if word.starts_with("--") {
            "=-_./:+~@%,^*"
        } else {
            "-_./:+~@%,^*"
        };
        word.chars()
            .all(|c| c.is_alphanumeric() || marks.contains(c))
    };
    let words = Vec::from_iter(words.iter().map(|word| word.text.as_str()));
    let text = words.join(" ");
    let is_fit = words.into_iter().all(is_plain) && (1..=MOST_EXACT_BYTES).contains(&text.len());
    is_fit.then(|| text.replace('*', "\\*"))
}
