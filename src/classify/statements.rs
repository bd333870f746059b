//! Reads what a database client is given, for a statement that destroys data wholesale.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex_lite::Regex;
use serde::Deserialize;

use super::program::Language;

/// An entry of `policies/statements.toml`, which says what each field means.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sign {
    name: String,
    word: String,
    when: String,
    unless: Option<String>,
    #[serde(skip)]
    compiled: OnceLock<(Regex, Option<Regex>)>,
}

static SIGNS: LazyLock<BTreeMap<Language, Vec<Sign>>> = LazyLock::new(|| built_in!("statements"));

impl Sign {
    fn shows_in(&self, statement: &str) -> bool {
        let compile =
            |pattern: &String| Regex::new(pattern).expect("policies/statements.toml holds regexes");
        statement.contains(&self.word) && {
            let both = || (compile(&self.when), self.unless.as_ref().map(compile));
            let (when, unless) = self.compiled.get_or_init(both);
            when.is_match(statement) && !unless.as_ref().is_some_and(|it| it.is_match(statement))
        }
    }
}

/// The name of a statement in `text` that destroys data, if there is one.
pub fn destroying(language: Language, text: &str) -> Option<String> {
    let (text, signs) = (text.to_lowercase(), SIGNS.get(&language)?);
    if !signs.iter().any(|sign| text.contains(&sign.word)) {
        return None;
    }
    let readings = match language {
        // Such a statement runs the text in a string.
        Language::Sql if text.contains("execute") || text.contains("\\gexec") => {
            vec![code(&text, false), code(&text.replace('\'', ";"), false)]
        }
        Language::Sql => vec![code(&text, false), code(&text, true)],
        Language::Redis | Language::Mongo | Language::Cypher => vec![text],
    };
    let mut statements = readings.iter().flat_map(|code| code.split(';'));
    let found = statements.find_map(|statement| signs.iter().find(|sign| sign.shows_in(statement)));
    found.map(|sign| sign.name.clone())
}

/// SQL with no comments, `x` for each string and quoted name, and one space between its words. As
/// MySQL has it, `#` starts a comment and a backslash escapes a quote.
fn code(sql: &str, as_mysql: bool) -> String {
    let (mut code, mut rest) = (String::new(), sql);
    let past = |rest: &'_ str, end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
    while let Some(c) = rest.chars().next() {
        let (length, stands_for) = match c {
            '-' if rest.starts_with("--") => (past(rest, "\n"), ' '),
            '#' if as_mysql => (past(rest, "\n"), ' '),
            // MySQL runs what is in `/*! */`.
            '/' if rest.starts_with("/*") && !rest.starts_with("/*!") => (past(rest, "*/"), ' '),
            '\'' | '"' | '`' => {
                code.push(' ');
                (quoted_length(rest, c, as_mysql), 'x')
            }
            _ if c.is_whitespace() => (c.len_utf8(), ' '),
            _ => (c.len_utf8(), c),
        };
        code.push(stands_for);
        rest = &rest[length..];
    }
    Vec::from_iter(code.split_whitespace()).join(" ")
}

/// The length of the quoted text that `text` starts with.
fn quoted_length(text: &str, quote: char, has_escapes: bool) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return at + 1;
        } else if c == '\\' && has_escapes {
            chars.next();
        }
    }
    text.len()
}
