//! Finding a program's entry: the user's own, else the built-in one.

use std::sync::{LazyLock, OnceLock};

use super::{Program, Programs};

/// Where something lies in `TEXT`.
type Span = [u32; 2];

// `ROWS` pairs each name with its entry's JSON, sorted by name.
include!(concat!(env!("OUT_DIR"), "/programs.rs"));

static PARSED: [OnceLock<Box<Program>>; ROWS.len()] = [const { OnceLock::new() }; ROWS.len()];

fn text([start, end]: Span) -> &'static str {
    &TEXT[start as usize..end as usize]
}

/// The entry for a program, or for a subcommand such as `git stash list`. A name that only leads
/// to a user's subcommand gets an empty one.
pub fn find<'a>(programs: &'a Programs, name: &str) -> Option<&'a Program> {
    static EMPTY: LazyLock<Program> = LazyLock::new(Program::default);
    let mut own = programs.iter();
    let own = own.find_map(|(key, entry)| (words_beyond(key, name) == Some(0)).then_some(entry));
    own.or_else(|| built_in(name))
        .or_else(|| has_subcommands(programs, name).then(|| &*EMPTY))
}

fn built_in(name: &str) -> Option<&'static Program> {
    let row = ROWS.binary_search_by_key(&name, |row| text(row.0)).ok()?;
    let parse = || serde_json::from_str(text(ROWS[row].1)).expect("entries fit their type");
    Some(PARSED[row].get_or_init(parse))
}

pub fn has_subcommands(programs: &Programs, name: &str) -> bool {
    let next = ROWS.get(ROWS.partition_point(|row| text(row.0) <= name));
    let rest = next.and_then(|row| text(row.0).strip_prefix(name));
    rest.is_some_and(|rest| rest.starts_with(' '))
        || programs
            .keys()
            .any(|key| words_beyond(key, name).is_some_and(|count| count > 0))
}

/// How many words a key such as `npm|pnpm run|test` has left after spelling `name`.
fn words_beyond(key: &str, name: &str) -> Option<usize> {
    let mut choices = key.split_whitespace();
    let mut spelled = |word| {
        choices
            .next()
            .is_some_and(|c| c.split('|').any(|c| c == word))
    };
    name.split(' ').all(&mut spelled).then(|| choices.count())
}
