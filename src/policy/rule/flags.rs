//! Matching the flags in a `Bash(...)` pattern as a set, so that `rm -rf *` catches `rm -f -r x`.

use std::iter::Peekable;

use crate::classify::{FlagUse, Invocation};
use crate::policy::spelling::fits;

/// Whether the command has each flag of `pattern`, and its other words fit the rest. Only a
/// pattern with a wildcard leaves room for further flags.
pub fn fit(pattern: &str, command: &Invocation) -> bool {
    let (mut words, mut rest) = (pattern.split(' ').peekable(), Vec::new());
    let mut unmet = Vec::from_iter(&command.flags);
    while let Some(word) = words.next() {
        if !word.starts_with('-') || word == "-" || word == "--" || rest.contains(&"--") {
            rest.push(word);
        } else {
            let Some(met) = meet(word, &mut words, command) else {
                return false;
            };
            unmet.retain(|flag| !met.contains(flag));
        }
        // A wildcard that ends the pattern covers the operands too.
        if words.peek().is_none() && rest.last() != Some(&word) && pattern.ends_with('*') {
            rest.push("*");
        }
    }
    rest.dedup_by(|a, b| *a == "*" && *b == "*");
    // `--` says what the next words are: `git checkout -- *` is about files, not branches.
    let given = match rest.contains(&"--") {
        true => command.with_dashes.as_ref(),
        false => Some(&command.words),
    };
    let rest = rest.join(" ");
    let bare = rest.strip_suffix(" *").unwrap_or(&rest);
    (unmet.is_empty() || pattern.contains('*'))
        && given.is_some_and(|given| fits(&rest, given) || fits(bare, given))
}

/// The given flags that one word of a pattern stands for. A flag's value is taken from `words`.
fn meet<'p, 'c>(
    word: &'p str,
    words: &mut Peekable<impl Iterator<Item = &'p str>>,
    command: &'c Invocation,
) -> Option<Vec<&'c FlagUse>> {
    let named = |name: &str| {
        let has_name = |flag: &&FlagUse| flag.names.split(' ').any(|own| fits(name, own));
        Vec::from_iter(command.flags.iter().filter(has_name))
    };
    let mut with_value = |flags: Vec<&'c FlagUse>, joined: Option<&'p str>| {
        let takes_one = flags.iter().any(|flag| flag.value.is_some());
        let Some(wanted) = joined.or_else(|| words.next_if(|_| takes_one)) else {
            return flags.first().copied();
        };
        let has_it = |flag: &&FlagUse| flag.value.as_ref().is_some_and(|own| fits(wanted, own));
        flags.into_iter().find(has_it)
    };
    let (name, joined) = word
        .split_once('=')
        .map_or((word, None), |(n, v)| (n, Some(v)));
    let whole = named(name);
    if !whole.is_empty() || word.starts_with("--") {
        return with_value(whole, joined).map(|flag| vec![flag]);
    }
    let mut met = Vec::new();
    for (at, letter) in word.trim_end_matches('*').char_indices().skip(1) {
        let name = format!("-{letter}");
        if let Some(meaning) = command.shorthands.get(&name) {
            for flag in meaning.split(' ') {
                met.push(*named(flag).first()?);
            }
            continue;
        }
        let flags = named(&name);
        if flags.first()?.value.is_some() {
            let joined = Some(&word[at + letter.len_utf8()..]).filter(|value| !value.is_empty());
            met.push(with_value(flags, joined)?);
            break;
        }
        met.push(flags[0]);
    }
    (!met.is_empty()).then_some(met)
}
