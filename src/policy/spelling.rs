//! Matching text against patterns, and guessing what a misspelt name meant.

/// In a pattern, a star that is no wildcard. No command that bash runs holds this character.
pub const LITERAL_STAR: char = '\0';

/// Whether `text` fits a pattern in which `*` stands for any text. It never backtracks, so a long
/// command cannot make it slow.
pub fn fits(pattern: &str, text: &str) -> bool {
    // Among thousands of rules, nearly all fail within their first few bytes.
    let mut start = pattern
        .bytes()
        .take_while(|byte| *byte != b'*' && *byte != LITERAL_STAR as u8)
        .zip(text.bytes());
    if start.any(|(wanted, found)| wanted != found) {
        return false;
    }
    // Once the text's stars are written the same way, they need no further care.
    let text = match pattern.contains(LITERAL_STAR) {
        true => &text.replace('*', LITERAL_STAR.encode_utf8(&mut [0])),
        false => text,
    };
    let Some((head, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, tail) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let inside = text.strip_prefix(head).and_then(|t| t.strip_suffix(tail));
    let after = |rest, piece| str::split_once(rest, piece).map(|(_, rest)| rest);
    inside.is_some_and(|inside| middle.split('*').try_fold(inside, after).is_some())
}

/// The words of `text`, one space apart.
pub fn single_spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for word in text.split([' ', '\t']).filter(|word| !word.is_empty()) {
        if !spaced.is_empty() {
            spaced.push(' ');
        }
        spaced.push_str(word);
    }
    spaced
}

/// The known name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&typed, &name.to_lowercase());
    let best = known.into_iter().min_by_key(|name| distance(name))?;
    (distance(best) <= best.len().div_ceil(3)).then_some(best)
}

/// "did you mean ...?" if a known name is near, else the list of them.
pub fn suggestion(typed: &str, known: &[&str]) -> String {
    match nearest(typed, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(fits("git * main", "git push origin main"));
        assert!(fits("*a*b*", "xaybz"));
        assert!(!fits("*a*b*", "xbyaz"));
        assert!(!fits("ab*ba", "aba"));
        assert!(!fits("go", "go build"));
    }

    #[test]
    fn only_near_names_are_suggested() {
        assert_eq!(nearest("alow", ["ask", "allow"]), Some("allow"));
        assert_eq!(nearest("colour", ["ask", "allow"]), None);
    }
}
