//! The architecture in CONTRIBUTING.md, held against the source.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Lowest first. A module may import only itself and those before it.
const LAYERS: [&str; 12] = [
    "text", "decision", "host", "store", "shell", "classify", "policy", "approval", "sandbox",
    "engine", "agents", "cli",
];

/// Each line of code in `path`, without comments and unit tests.
fn code(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| code(&entry.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split("#[cfg(test)]\nmod ").next().unwrap().lines();
    let lines = lines.filter(|line| !line.trim_start().starts_with("//"));
    vec![(path.into(), Vec::from_iter(lines).join("\n"))]
}

/// Fails if `pattern`, given a layer's index, matches in the code of one of `layers`.
fn forbid(layers: &[&str], pattern: impl Fn(usize) -> String) {
    for (at, layer) in layers.iter().enumerate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("src")
            .join(layer);
        let paths = [folder.with_extension("rs"), folder];
        let files = Vec::from_iter(
            paths
                .iter()
                .filter(|path| path.exists())
                .flat_map(|path| code(path)),
        );
        assert!(!files.is_empty(), "there is no layer {layer}");
        let pattern = Regex::new(&pattern(at)).unwrap();
        for (file, code) in files {
            assert_eq!(
                pattern.find(&code).map(|found| found.as_str()),
                None,
                "{}",
                file.display()
            );
        }
    }
}

fn beneath(layer: &str) -> &'static [&'static str] {
    &LAYERS[..LAYERS.iter().position(|it| *it == layer).unwrap()]
}

#[test]
fn every_module_has_a_layer() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(
            LAYERS.contains(&name) || ["lib", "main"].contains(&name),
            "{name}"
        );
    }
}

#[test]
fn no_layer_imports_a_higher_one() {
    // The second alternative is a name that `lib.rs` exports, which could come from any layer.
    forbid(beneath("cli"), |at| {
        let higher = LAYERS[at + 1..].join("|");
        format!(r"\b(crate|super)::(\{{([^;]*[\s,])?)?({higher})\b|\bcrate::[A-Z]")
    });
}

#[test]
fn only_an_adapter_names_an_agent_s_tools_and_variables() {
    let listed: toml::Table = include_str!("../policies/pi-tools.toml").parse().unwrap();
    let safe = listed["safe"]
        .as_array()
        .unwrap()
        .iter()
        .map(|name| name.as_str().unwrap());
    let files = listed["files"]
        .as_table()
        .unwrap()
        .keys()
        .map(String::as_str);
    // These are also shell commands, kinds of grant, or words of pi-perm's own.
    let ordinary = [
        "read", "write", "edit", "grep", "find", "ls", "task", "ask_user",
    ];
    let tools = Vec::from_iter(safe.chain(files).filter(|name| !ordinary.contains(name))).join("|");
    forbid(beneath("agents"), |_| {
        format!(
            r#""({tools})"|"PI_(CODING|SESSION|SUBAGENT)|request\.tool(\.as_str\(\))?( ==|\.eq| \{{)"#
        )
    });
}

#[test]
fn only_the_command_line_parses_arguments() {
    forbid(beneath("cli"), |_| r"\bclap\b".into());
}

#[test]
fn the_engine_prints_nothing() {
    forbid(beneath("agents"), |_| {
        r"\be?print(ln)?!|write\w*!\(\s*io::std|io::std(out|err)\(\)\.(write|lock)".into()
    });
}

#[test]
fn reading_and_deciding_start_no_program() {
    // On a Mac the lists ask `getconf` for the temp folder, if TMPDIR does not name it.
    forbid(beneath("approval"), |_| {
        r#"Command::new\((\w|&|"[^/])"#.into()
    });
}
