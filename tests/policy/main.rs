//! Modes, rules and config, through the real binary.

#[path = "../common/mod.rs"]
mod common;

mod batch;
mod config;
mod credentials;
mod editing;
mod foreign;
mod modes;
mod path_rules;
mod patterns;
mod registries;
mod rules;
mod schema;
mod suggestions;
mod tools;
mod trust;

use std::process::Command;

use serde_json::{Value, json};

use common::{Fixture, finish};

const PROJECT: &str = ".pi/pi-perm.toml";
const GLOBAL: &str = "~/.config/pi-perm/config.toml";

impl Fixture {
    /// The answers of a `check --batch` to some bytes.
    fn answers(&self, mut command: Command, input: impl AsRef<[u8]>) -> Vec<Value> {
        let input = std::fs::File::open(self.write("~/requests", input)).unwrap();
        let output = finish(command.stdin(input)).ok();
        let lines = output.lines();
        lines.map(|l| serde_json::from_str(l).unwrap()).collect()
    }

    fn batch(&self, mode: &str) -> Command {
        self.pi_perm(&["check", "--batch", "--mode", mode])
    }

    /// The verdict on a call of a tool.
    fn call(&self, mode: &str, tool: &str, input: Value) -> Value {
        let request = json!({ "tool": tool, "input": input });
        let verdict = self
            .answers(self.batch(mode), request.to_string())
            .remove(0);
        assert_eq!(verdict["error"], Value::Null);
        verdict
    }

    /// The decision on a call of a file tool.
    fn file_tool(&self, mode: &str, tool: &str, path: &str) -> Value {
        self.call(mode, tool, json!({ "path": path }))["decision"].take()
    }

    fn verdict(&self, mode: &str, script: &str) -> Value {
        self.call(mode, "bash", json!({ "command": script }))
    }

    /// Checks that each script gets the decision.
    #[track_caller]
    fn expect(&self, mode: &str, decision: &str, scripts: &[&str]) {
        for script in scripts {
            let verdict = self.verdict(mode, script);
            assert_eq!(
                verdict["decision"], decision,
                "in {mode}: {script}\n{verdict:#}"
            );
        }
    }

    /// Writes a global config with one list of rules.
    fn rules(&self, list: &str, rules: &[&str]) {
        self.config(&format!("[permissions]\n{list} = {}\n", json!(rules)));
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).ok()).unwrap()
    }

    /// A verdict's needs or openings as `kind resource`, with home as `~`.
    fn permits(&self, list: &Value) -> Vec<String> {
        let show = |permit: &Value| {
            let [kind, resource] = ["kind", "resource"].map(|key| permit[key].as_str().unwrap());
            format!("{kind} {resource}").replace(self.home.to_str().unwrap(), "~")
        };
        list.as_array().into_iter().flatten().map(show).collect()
    }
}
