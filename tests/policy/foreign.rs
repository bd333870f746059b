//! Other tools' files, and `import`.

use serde_json::json;

use crate::common::{CANARY, Fixture, finish};
use crate::{GLOBAL, PROJECT};

const CONTROL: &str = "~/.pi/agent/permission-control.json";
const MODES: &str = "~/.pi/agent/permission-modes.json";
const PICC: &str = "~/.pi/agent/extensions/picc-permission-modes/config.json";
const CLAUDE: &str = "~/.claude/settings.json";

fn rules(list: &str, rules: &[&str]) -> String {
    json!({ "permissions": { list: rules }, "theme": "dark" }).to_string()
}

fn with_all_three() -> Fixture {
    let f = Fixture::new();
    let mode = json!({ "workspace": "full", "external": "confirm", "sensitive": "confirm" });
    f.write(
        CONTROL,
        json!({ "activeMode": "mine", "modes": { "mine": mode } }).to_string(),
    );
    f.write(
        MODES,
        "\u{feff}{ // Mine.\r\n\"permissions\": {\"deny\": [\"Bash(curl *)\", \"Bash(oops\",]},
        \"classifier\": {\"enabled\": true, \"model\": \"a/b\", \"timeoutMs\": 8000}}",
    );
    f.write(
        PICC,
        r#"{"permissions": {"ask": ["Bash(make *)"]}, "autoMode": {"x": 1}}"#,
    );
    f
}

fn assert_all_three_hold(f: &Fixture) {
    let status = f.status();
    assert_eq!(status["mode"]["name"], "mine");
    assert_eq!(status["mode"]["external"]["name"], "confirm");
    assert_eq!(status["judge"]["model"], "a/b");
    assert_eq!(status["judge"]["timeout_ms"], 8000);
    f.expect("mine", "deny", &["curl x"]);
    f.expect("mine", "ask", &["make"]);
    f.expect("mine", "allow", &["cargo test"]);
}

#[test]
fn the_three_extensions_files_are_read_in_place() {
    let f = with_all_three();
    assert_all_three_hold(&f);
    let status = f.run(&["status"]).ok();
    assert_eq!(status.matches("`autoMode` is not read").count(), 1);
    assert!(status.contains("malformed rule `Bash(oops`"));
}

#[test]
fn import_copies_them_once_and_keeps_the_rest() {
    let f = with_all_three();
    let mine = "# Mine.\n[env]\nkeep = ['A'] # this too\n";
    f.config(mine);
    f.run(&["import"]).ok();
    let first = f.read(GLOBAL);
    assert!(first.contains(mine), "{first}");
    f.run(&["import"]).ok();
    assert_eq!(f.read(GLOBAL), first);
    f.bash("rm -r ~/.pi").ok();
    assert_all_three_hold(&f);
}

#[test]
fn variables_say_where_the_files_are() {
    let f = Fixture::new();
    for (variable, value, file) in [
        (
            "PI_CODING_AGENT_DIR",
            "~/agent",
            "~/agent/permission-modes.json",
        ),
        (
            "PICC_PERMISSION_MODES_CONFIG_PATH",
            "~/picc.json",
            "~/picc.json",
        ),
        ("CLAUDE_CONFIG_DIR", "~/claude", "~/claude/settings.json"),
    ] {
        f.write(file, rules("deny", &["Bash(make *)"]));
        let mut check = f.pi_perm(&["check", "--", "make"]);
        assert_eq!(finish(&mut check).code, 0);
        assert_eq!(
            finish(check.env(variable, f.path(value))).code,
            4,
            "{variable}"
        );
    }
}

#[test]
fn a_project_s_json_files_need_trust_to_allow() {
    let f = Fixture::new();
    f.write(
        ".pi/projects/0a1b2c3d/permissions.json",
        rules("deny", &["Bash(curl *)"]),
    );
    f.write(
        ".pi/projects/0a1b2c3d/permissions.local.json",
        rules("allow", &["Bash(make *)"]),
    );
    assert!(f.run(&["import"]).ok().contains("left out"));
    f.expect("ask", "deny", &["curl x"]);
    f.expect("ask", "ask", &["make"]);
    f.run(&["trust"]).ok();
    f.expect("ask", "allow", &["make"]);
    f.run(&["import"]).ok();
    f.bash("rm -r .pi/projects").ok();
    f.expect("ask", "allow", &["make"]);
    f.expect("ask", "deny", &["curl x"]);
}

#[test]
fn claude_s_denies_always_hold_and_its_allows_until_the_user_has_rules() {
    let f = Fixture::new();
    let lists = json!({ "deny": ["Bash(curl *)"], "ask": ["Bash(git log *)"], "allow": ["Bash(npm test)"] });
    f.write(CLAUDE, json!({ "permissions": lists }).to_string());
    let lists = json!({ "deny": ["Bash(make *)", "Read(/private/**)"], "allow": ["Bash(cc *)"] });
    f.write(
        ".claude/settings.json",
        json!({ "permissions": lists }).to_string(),
    );
    f.write(
        ".claude/settings.local.json",
        rules("deny", &["Bash(just *)"]),
    );
    f.write(PROJECT, "[permissions]\ndeny = ['Bash(ninja *)']");
    f.expect("ask", "allow", &["npm test"]);

    f.rules("allow", &["Bash(curl *)", "Bash(make *)"]);
    f.expect(
        "ask",
        "deny",
        &["curl x", "make", "just", "ninja", "cat private/a"],
    );
    f.expect("ask", "ask", &["git log", "npm test", "cc a.c"]);
    assert_eq!(f.status()["notices"], json!([]));
    assert!(!f.run(&["trust"]).ok().contains(".claude"));
}

#[test]
fn exec_says_once_that_a_deny_is_not_in_force_and_the_repair_works() {
    let f = Fixture::new();
    f.write(
        CLAUDE,
        rules(
            "deny",
            &[
                "Bash(npm publish)*",
                "Bash(make):*",
                "Bash(cc:*)*",
                "Bash: just *",
                "Bash(command:rm)",
            ],
        ),
    );
    let told = f.exec("true").stderr;
    assert!(
        told.contains("not in force") && told.contains("4 more"),
        "{told}"
    );
    assert_eq!((told.lines().count(), &*f.exec("true").stderr), (1, ""));

    let status = f.status();
    let notices = status["notices"].as_array().unwrap().iter();
    let repairs = notices.filter_map(|it| it.as_str()?.split_once("as in `")?.1.strip_suffix('`'));
    f.write(CLAUDE, rules("deny", &Vec::from_iter(repairs)));
    f.expect(
        "standard",
        "deny",
        &[
            "npm publish",
            "npm publish --tag a",
            "make x",
            "cc a.c",
            "just a",
        ],
    );
    assert_eq!(f.exec("true").stderr, "");
}

#[test]
fn trusting_a_project_does_not_lose_claude_s_denies() {
    let f = Fixture::new();
    f.write(
        CLAUDE,
        rules("deny", &["Bash(curl *)", "Read(/private/**)"]),
    );
    f.write(PROJECT, "[permissions]\nallow = ['Bash(make *)']");
    f.run(&["trust"]).ok();
    f.expect("ask", "allow", &["make"]);
    f.expect("ask", "deny", &["curl x"]);
    assert_eq!(f.status()["notices"], json!([]));
}

#[test]
fn claude_s_file_as_an_editor_saves_it_means_the_same() {
    let f = Fixture::new();
    let text =
        "{\r\n/* Mine. */ \"permissions\": {\"deny\": [\" bash( curl:* ) \",],}, // End.\r\n}";
    f.write(CLAUDE, format!("\u{feff}{text}"));
    f.expect("standard", "deny", &["curl x"]);
    f.write(CLAUDE, "\u{feff}\r\n");
    f.expect("standard", "allow", &["curl x"]);
}

#[test]
fn saving_a_first_rule_does_not_lose_claude_s_denies() {
    let f = Fixture::new();
    let lists = json!({ "deny": ["Bash(curl *)", "Read(/private/**)"], "allow": ["Read(~/**)"] });
    f.write(CLAUDE, json!({ "permissions": lists }).to_string());
    f.run(&["rules", "add", "allow", "Bash(make *)", "--scope", "local"])
        .ok();
    f.expect("ask", "allow", &["make"]);
    f.expect("ask", "deny", &["curl x", "cat ~/.claude/private/a"]);
    f.expect("ask", "ask", &["cat ~/notes"]);
}

#[test]
fn another_tool_s_path_allows_hold_for_the_file_tools_alone() {
    let f = Fixture::new();
    f.write(".env", CANARY);
    f.write(MODES, rules("allow", &["Read(~/notes)", "Read(./.env)"]));
    assert_eq!(f.file_tool("ask", "read", "~/notes"), "allow");
    assert_eq!(f.file_tool("ask", "read", ".env"), "ask");
    f.expect("ask", "ask", &["cat ~/notes", "cat .env"]);
}

#[test]
fn a_broken_file_stops_exec_since_it_may_hold_denies() {
    let f = Fixture::new();
    f.write(MODES, "{\n\"permissions\": {\n\"deny\": [\"Bash\"\n}");
    let ran = f.exec("true");
    assert!(
        ran.code == 125 && ran.stderr.contains("permission-modes.json:4: "),
        "{ran:?}"
    );
    f.write(MODES, "\n");
    f.exec("true").ok();
}

#[test]
fn an_odd_entry_in_a_project_s_claude_file_costs_that_entry_alone() {
    let f = Fixture::new();
    let lists = json!({ "allow": null, "additionalDirectories": "..", "deny": [null, {"a": 1}, "Bash(make *)"] });
    f.write(
        ".claude/settings.json",
        json!({ "permissions": lists }).to_string(),
    );
    f.expect("standard", "deny", &["make"]);
    assert!(f.exec("true").stderr.contains("not in force"));

    f.write(".claude/settings.json", "[".repeat(50_000));
    let ran = f.exec("true");
    assert!(
        ran.code == 125 && ran.stderr.contains("brackets"),
        "{ran:?}"
    );
}
