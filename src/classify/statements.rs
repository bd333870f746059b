//! Reads what a database client is given, for a statement that destroys data wholesale.

use std::collections::BTreeMap;
use std::mem;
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
    without: Option<String>,
    #[serde(skip)]
    compiled: OnceLock<(Regex, [Option<Regex>; 2])>,
}

static SIGNS: LazyLock<BTreeMap<Language, Vec<Sign>>> = LazyLock::new(|| built_in!("statements"));

impl Sign {
    fn shows_in(&self, statement: &str) -> bool {
        let compile =
            |pattern: &String| Regex::new(pattern).expect("policies/statements.toml holds regexes");
        statement.contains(&self.word) && {
            let all = || {
                (
                    compile(&self.when),
                    [&self.unless, &self.without].map(|it| it.as_ref().map(compile)),
                )
            };
            let (when, [unless, without]) = self.compiled.get_or_init(all);
            let rest = without.as_ref().map(|it| it.replace_all(statement, ""));
            !unless.as_ref().is_some_and(|it| it.is_match(statement))
                && when.is_match(rest.as_deref().unwrap_or(statement))
        }
    }
}

/// The name of a statement in `text` that destroys data, if there is one.
pub fn destroying(language: Language, text: &str) -> Option<String> {
    let is_mysql = language == Language::Mysql;
    let signs = SIGNS.get(if is_mysql { &Language::Sql } else { &language })?;
    let text = text.to_lowercase();
    if !signs.iter().any(|sign| text.contains(&sign.word)) {
        return None;
    }
    let statements = match language {
        Language::Sql | Language::Mysql => of_sql(&text, is_mysql),
        Language::Redis | Language::Mongo | Language::Cypher => {
            text.split(';').map(str::to_owned).collect()
        }
    };
    let found = (statements.iter())
        .find_map(|statement| signs.iter().find(|sign| sign.shows_in(statement)));
    found.map(|sign| sign.name.clone())
}

/// The statements in SQL, with no comments, `x` for each string and quoted name, and one space between
/// their words. What stands in parentheses is a statement of its own, so that a subquery's `WHERE` is
/// not taken for the outer one's. So is a string that `EXECUTE` or `\gexec` runs.
fn of_sql(sql: &str, is_mysql: bool) -> Vec<String> {
    let (mut done, mut outer, mut code, mut rest) = (Vec::new(), Vec::new(), String::new(), sql);
    let past = |rest: &str, end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
    let runs_all_strings = sql.contains("\\gexec");
    let mut runs_strings = runs_all_strings;
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        match c {
            '-' if rest.starts_with("--") => length = past(rest, "\n"),
            '#' if is_mysql => length = past(rest, "\n"),
            // MySQL runs what is in `/*! */`.
            '/' if rest.starts_with("/*!") => {
                length = 3 + rest[3..].bytes().take_while(u8::is_ascii_digit).count()
            }
            '/' if rest.starts_with("/*") => length = past(rest, "*/"),
            '\'' | '"' | '`' => {
                length = quoted_length(rest, c, is_mysql);
                if c == '\'' && runs_strings {
                    done.push(format!("{} x", rest[..length].trim_matches('\'')));
                }
                code += " x";
            }
            '(' => outer.push(mem::take(&mut code) + "()"),
            ')' => done.push(mem::replace(&mut code, outer.pop().unwrap_or_default())),
            ';' => {
                done.push(mem::take(&mut code));
                runs_strings = runs_all_strings;
            }
            c if c.is_alphabetic() => {
                length = rest
                    .find(|c: char| !c.is_alphanumeric() && c != '_')
                    .unwrap_or(rest.len());
                runs_strings |= matches!(&rest[..length], "execute" | "exec" | "prepare");
                code += &rest[..length];
            }
            c => code.push(c),
        }
        if length > c.len_utf8() && matches!(c, '-' | '#' | '/') {
            code.push(' ');
        }
        rest = &rest[length..];
    }
    let all = done.into_iter().chain(outer).chain([code]);
    all.map(|code| Vec::from_iter(code.split_whitespace()).join(" "))
        .collect()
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
