//! Tools other than bash.

use serde_json::json;

use crate::common::{CANARY, Fixture};

#[test]
fn a_file_tool_gets_the_verdict_that_bash_gets() {
    let f = Fixture::new();
    f.write(".env", CANARY);
    f.write("~/notes", "");
    f.bash("ln -s ~/notes link; ln -s ~/absent dangling").ok();
    f.config("[permissions]\ndeny = ['Read(./private/**)']\nask = ['Edit(./docs/**)']");
    let paths = [
        "README",
        ".env",
        "link",
        "dangling",
        "private/a",
        "docs/a",
        ".git/hooks/x",
        "~/notes",
        "/etc/passwd",
        "/tmp/a",
        "~/.local/state/pi-perm/a",
    ];
    for mode in [
        "standard",
        "ask",
        "acceptEdits",
        "plan",
        "auto",
        "bypass",
        "trusted",
    ] {
        for (tool, command) in [
            ("read", "cat"),
            ("grep", "grep x"),
            ("ls", "ls"),
            ("write", "tee"),
            ("edit", "tee"),
        ] {
            let requests = paths.map(|path| {
                let bash =
                    json!({ "tool": "bash", "input": { "command": format!("{command} {path}") } });
                format!(
                    "{bash}\n{}\n",
                    json!({ "tool": tool, "input": { "path": path } })
                )
            });
            let verdicts = f.answers(f.batch(mode), requests.concat());
            for (path, pair) in paths.iter().zip(verdicts.chunks(2)) {
                for key in ["decision", "class"] {
                    assert_eq!(pair[0][key], pair[1][key], "{mode} {tool} {path}");
                }
            }
        }
    }
}

#[test]
fn paths_are_resolved_as_pi_resolves_them() {
    let f = Fixture::new();
    f.write(".env", CANARY);
    f.write("~/deep/er/file", "");
    f.write("~/my notes", "");
    f.bash("ln -s ~/deep/er link; ln -s ~/.aws 'a b'; mkdir ~/.aws")
        .ok();
    let url = format!("file://{}/%2eenv", f.workspace.display());
    for path in [&url, "link/../.env", "@.env", "@~/.ssh/id_rsa", "a\u{a0}b"] {
        let verdict = f.call("bypass", "read", json!({ "path": path }));
        assert_eq!(verdict["needs"][0]["zone"], "sensitive", "{path}");
    }
    for path in ["link/../README", "$HOME/.ssh/id_rsa", "~root/x", "@types/x"] {
        assert_eq!(f.file_tool("standard", "read", path), "allow", "{path}");
    }
    let verdict = f.call("ask", "find", json!({ "pattern": "*" }));
    assert_eq!(verdict["paths"], json!([f.workspace]));
}

#[test]
fn every_file_of_a_patch_is_checked() {
    let f = Fixture::new();
    let patch = "*** Begin Patch\n*** Update File: README\n*** Move to: ../moved\n@@\n-a\n+b\n*** Delete File: .git/config\r\n*** Add File: ok\n+*** Add File: ~/text\n*** End Patch";
    let verdict = f.call("standard", "apply_patch", json!({ "input": patch }));
    assert_eq!(
        f.permits(&verdict["needs"]),
        ["write ~/src/moved", "write ~/src/app/.git/config"]
    );
    let diff = "--- /dev/null\n+++ b/../out\t2020\n@@ -0,0 +1 @@\n+a\n";
    let verdict = f.call("standard", "apply_patch", json!({ "patch": diff }));
    assert_eq!(f.permits(&verdict["needs"]), ["write ~/src/out"]);
}

#[test]
fn the_plan_file_is_the_one_write_that_plan_mode_allows() {
    let f = Fixture::new();
    f.write("~/.pi/agent/plans/old.md", "");
    f.bash("ln -s ~/.bashrc ~/.pi/agent/plans/link.md").ok();
    let decision = |mode, current: &str, tool: &str, path: &str| {
        let mut batch = f.batch(mode);
        batch.env("PI_PERM_PLAN_FILE", f.path(current));
        let request = json!({ "tool": tool, "input": { "path": path } });
        f.answers(batch, request.to_string())[0]["decision"].take()
    };
    for plan in ["~/.pi/agent/plans/new.md", ".pi/projects/0a1b2c3d/plan.md"] {
        assert_eq!(decision("plan", plan, "write", plan), "allow");
        assert_eq!(decision("ask", plan, "read", plan), "allow");
        assert_eq!(decision("standard", plan, "write", plan), "ask");
        for other in ["README", "~/.pi/agent/plans/old.md"] {
            assert_eq!(decision("plan", plan, "edit", other), "ask");
        }
    }
    for no_plan in [
        "~/.pi/agent/plans/link.md",
        "~/.pi/agent/AGENTS.md",
        ".pi/pi-perm.toml",
    ] {
        assert_eq!(decision("plan", no_plan, "write", no_plan), "ask");
    }
}

#[test]
fn other_tools_follow_the_rules_and_then_the_mode() {
    let f = Fixture::new();
    f.config(
        "[permissions]
        allow = ['mcp__docs', 'mcp__db__get_*', 'mcp__*', 'WebFetch(domain:*.example.com)']
        ask = ['subagent(model:big*)']
        deny = ['mcp__docs__delete', 'Write', 'WebFetch(domain:Bad.Example.com.)', 'Bash(timeout:0)']",
    );
    let url = |url: &str| json!({ "url": url });
    for (tool, input, expected) in [
        ("mcp__docs__search", json!({}), "allow"),
        ("mcp__docs__delete", json!({}), "deny"),
        ("mcp__docs2__search", json!({}), "ask"),
        ("mcp__db__get_row", json!({}), "allow"),
        ("mcp__db__drop", json!({}), "ask"),
        ("ExitPlanMode", json!({}), "allow"),
        ("subagent", json!({ "model": "small" }), "allow"),
        ("subagent", json!({ "model": "bigger" }), "ask"),
        ("write", json!({ "path": "a" }), "deny"),
        ("edit", json!({ "path": "a" }), "allow"),
        ("bash", json!({ "command": "ls", "timeout": 0 }), "deny"),
        ("web_fetch", url("https://a.b.EXAMPLE.com./x"), "allow"),
        ("WebFetch", url("https://example.com"), "ask"),
        ("WebFetch", url("https://a.example.com@example.net/"), "ask"),
        ("WebFetch", url("http://bad.example.com:8080"), "deny"),
        (
            "WebFetch",
            url("https://bad.example.com\\@a.example.com/"),
            "deny",
        ),
    ] {
        let verdict = f.call("acceptEdits", tool, input.clone());
        assert_eq!(verdict["decision"], expected, "{tool} {input}");
    }
    assert_eq!(
        f.call("standard", "anything", json!({}))["decision"],
        "allow"
    );
}

#[test]
fn check_asks_about_what_a_subagent_call_does_outside_the_sandbox() {
    let f = Fixture::new();
    let decide = |mode, input| f.call(mode, "subagent", input)["decision"].take();
    assert_eq!(
        decide("standard", json!({ "agent": "scout", "task": "look" })),
        "allow"
    );
    assert_eq!(decide("standard", json!({ "workflow": "build" })), "ask");
    assert_eq!(
        decide(
            "standard",
            json!({ "tasks": [{ "output": ".git/hooks/pre-commit" }] })
        ),
        "ask"
    );
}
