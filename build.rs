//! Compiles `policies/` into the binary.
//!
//! TOML is slow to parse next to a one-millisecond budget, so each `policies/NAME.toml` becomes
//! compact JSON, and `policies/programs/` becomes a sorted table with one JSON text per program,
//! of which a run parses only the entries that its command names.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=policies");
    let out = PathBuf::from(env::var("OUT_DIR")?);

    for (file, table) in tables(Path::new("policies"))? {
        let name = file.with_extension("json");
        fs::write(out.join(name), serde_json::to_string(&table)?)?;
    }

    fs::write(out.join("programs.rs"), program_table()?)?;
    Ok(())
}

/// Rust source for all names and entries as one text, and rows of offsets into it. Offsets,
/// unlike pointers, need no relocating when the binary starts.
fn program_table() -> Result<String> {
    let mut text = String::new();
    let mut rows = BTreeMap::new();
    for (file, table) in tables(Path::new("policies/programs"))? {
        for (key, mut entry) in table {
            if let Some(entry) = entry.as_table_mut() {
                entry.remove("examples");
            }
            let span = append(&mut text, &serde_json::to_string(&entry)?);
            for name in names(&key) {
                if rows.insert(name.clone(), span).is_some() {
                    return Err(format!("{}: {name} is defined twice", file.display()).into());
                }
            }
        }
    }
    let rows = rows.iter();
    let rows: Vec<_> = rows
        .map(|(name, entry)| (append(&mut text, name), entry))
        .collect();
    Ok(format!(
        "static TEXT: &str = {text:?};\nstatic ROWS: [(Span, Span); {}] = {rows:?};",
        rows.len()
    ))
}

fn append(text: &mut String, more: &str) -> [usize; 2] {
    *text += more;
    [text.len() - more.len(), text.len()]
}

/// Every name that a key such as `npm|pnpm run|test` stands for.
fn names(key: &str) -> Vec<String> {
    let Some((first, rest)) = key.split_once(' ') else {
        return key.split('|').map(String::from).collect();
    };
    let rest = names(rest);
    let each = |first| rest.iter().map(move |rest| format!("{first} {rest}"));
    first.split('|').flat_map(each).collect()
}

/// The name and contents of each TOML file in `folder`.
fn tables(folder: &Path) -> Result<Vec<(PathBuf, toml::Table)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if path.extension().is_some_and(|ending| ending == "toml") {
            let table = toml::from_str(&fs::read_to_string(&path)?)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            found.push((entry.file_name().into(), table));
        }
    }
    Ok(found)
}
