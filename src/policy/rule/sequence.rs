//! Patterns that span several commands, such as `curl * | sh` and `echo * >> ~/.bashrc`.
//!
//! They are matched against a script's parts, so neither blanks nor the commands around matter, and a
//! quoted `|` is no pipe.

use std::collections::HashMap;

use super::command::{Candidate, CommandPattern};

/// Longest first.
const OPERATORS: [&str; 7] = ["&&", "||", "|&", ">>", "|", ";", ">"];

/// Each command's pattern, with the operator in front of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sequence(Vec<(&'static str, CommandPattern)>);

impl Sequence {
    /// `None` if the pattern has no operator outside quotes, or nothing after its last one.
    pub fn parse(pattern: &str) -> Option<Self> {
        let (mut pieces, mut start, mut before) = (Vec::new(), 0, "");
        let (mut quote, mut chars) = (None, pattern.char_indices());
        while let Some((at, c)) = chars.next() {
            let operator = OPERATORS.iter().find(|it| pattern[at..].starts_with(*it));
            match (quote, c, operator) {
                (Some(open), ..) if c == open => quote = None,
                (None | Some('"'), '\\', _) => drop(chars.next()),
                (None, '\'' | '"', _) => quote = Some(c),
                (None, _, Some(operator)) if at >= start => {
                    pieces.push((before, pattern[start..at].trim()));
                    (start, before) = (at + operator.len(), operator);
                }
                _ => {}
            }
        }
        let last = Some(pattern[start..].trim()).filter(|last| start > 0 && !last.is_empty())?;
        pieces.push((before, last));
        let steps = pieces.into_iter().filter(|(_, text)| !text.is_empty());
        let step = |(operator, text): (&'static str, &str)| match operator {
            // A redirect is a part of its own, whose text starts with the operator.
            ">" | ">>" => (
                operator,
                CommandPattern::simple(&format!("{operator} {text}")),
            ),
            // `curl | bash` is about any `curl` and any `bash`.
            _ => match text
                .strip_suffix(":*")
                .or(Some(text).filter(|it| !it.contains('*')))
            {
                Some(name) => (operator, CommandPattern::simple(&format!("{name} *"))),
                None => (operator, CommandPattern::simple(text)),
            },
        };
        Some(Self(steps.map(step).collect()))
    }

    /// Whether the parts have a match for each command, in order, and in one pipeline across a pipe.
    pub fn is_in(&self, script: &str, parts: &[Candidate<'_>]) -> bool {
        let stage = |at: &usize| parts[*at].part.spellings.stage;
        let mut matched: Option<Vec<usize>> = None;
        for (operator, pattern) in &self.0 {
            let mut earliest = HashMap::new();
            for (pipeline, place) in matched.iter().flatten().rev().filter_map(stage) {
                earliest.insert(pipeline, place);
            }
            let follows = |at: &usize| match (*operator, &matched) {
                ("|" | "|&", None) => stage(at).is_some_and(|(_, place)| place > 0),
                ("|" | "|&", _) => stage(at).is_some_and(|(pipeline, place)| {
                    earliest.get(&pipeline).is_some_and(|first| *first < place)
                }),
                (_, None) => true,
                (_, Some(before)) => before[0] < *at,
            };
            let fitting = (0..parts.len()).filter(follows);
            let found = Vec::from_iter(fitting.filter(|at| pattern.catches(&parts[*at])));
            if found.is_empty() || !(*operator == "|&" || script.contains(operator)) {
                return false;
            }
            matched = Some(found);
        }
        true
    }
}
