//! Reading other tools' JSON, which may have comments and trailing commas.

use serde::de::{DeserializeOwned, Error};

/// The parser recurses into each bracket, so a deeply nested file would overflow the stack.
const MOST_BRACKETS: usize = 4096;

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, json5::Error> {
    match text.matches(['[', '{']).nth(MOST_BRACKETS) {
        Some(_) => Err(Error::custom(format!(
            "it has over {MOST_BRACKETS} opening brackets"
        ))),
        None => json5::from_str(text),
    }
}
