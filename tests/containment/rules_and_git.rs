//! A rule from another tool's file leaves git working. One in pi-perm's own config stops git openly.

use serde_json::json;

use crate::attempt::attempt;
use crate::common::hosts::on_every_host;
use crate::common::{CANARY, Fixture};

fn claude_denies(fixture: &Fixture, rules: &[&str]) {
    let settings = json!({ "permissions": { "deny": rules } });
    fixture.write(".claude/settings.json", settings.to_string());
}

/// On `main`, `.env.example` says `old` and `private/README` is tracked. The branch `new` changes the
/// first and adds `private/more/added`.
const BRANCHES: &str = "mkdir private; echo old > .env.example; echo readme > private/README; git add -A; git commit -qm old
    git switch -qc new; mkdir private/more; echo new | tee .env.example > private/more/added; git add -A; git commit -qm new
    git switch -q main";

#[test]
fn git_works_on_tracked_files_that_claude_code_denies() {
    on_every_host(|fixture| {
        claude_denies(fixture, &["Read(./.env.*)", "Read(./private/**)"]);
        fixture.bash(BRANCHES).ok();
        fixture.write("private/key", CANARY);
        fixture.write(".env.example", "edited\n");
        for (script, shown) in [
            ("git diff | tail -1", "+edited\n"),
            (
                "git stash -q && git switch -q new && git status --short",
                "?? private/key\n",
            ),
            ("git grep -h ^new", "new\nnew\n"),
            (
                "git switch -q main && git stash pop -q && git commit -qam edited",
                "",
            ),
        ] {
            let ran = fixture.exec(script);
            assert_eq!(
                (ran.code, &*ran.stdout, &*ran.stderr),
                (0, shown, ""),
                "{script}"
            );
        }
        assert_eq!(fixture.bash("git show HEAD:.env.example").ok(), "edited\n");

        fixture.exec("cat .env.example").refused();
        assert_eq!(
            fixture
                .exec("perl -pe1 private/README; cat priv*/R*")
                .stdout,
            ""
        );
        assert!(
            fixture.bash("grep -r CANARY .").leaks() && !fixture.exec("grep -r CANARY .").leaks()
        );
        let refused = [
            "show('private/key')",
            "rename('private', 'open')",
            "link('private/key', 'hard')",
        ];
        attempt(fixture, &["show('README')"], &refused);
    });
}

#[test]
fn putting_a_denied_file_in_the_index_does_not_open_it() {
    let fixture = Fixture::new();
    claude_denies(&fixture, &["Read(**/private/**)"]);
    fixture.write("private/key", CANARY);
    fixture.write("sub/private/key", CANARY);
    let forge = "id=$(git rev-parse HEAD:README); git init -q sub
        for tree in . sub; do git -C $tree update-index --add --cacheinfo 100644,$id,private/key; done
        git update-ref HEAD $(git commit-tree -m x $(git write-tree))";
    fixture.write("script", forge);
    fixture.exec("bash script");
    assert_eq!(
        fixture
            .bash("git ls-files private; git -C sub ls-files")
            .ok(),
        "private/key\n".repeat(2)
    );
    for _ in 0..2 {
        assert!(!fixture.exec("git diff; grep -r CANARY .").leaks());
        attempt(
            &fixture,
            &["show('README')"],
            &["show('private/key')", "show('sub/private/key')"],
        );
    }
    claude_denies(&fixture, &["Read(**/key)"]);
    attempt(&fixture, &["show('README')"], &["show('private/key')"]);
    fixture.bash("git commit -qm mine private/key").ok();
    assert_eq!(
        fixture.exec("git grep -c CANARY -- '*/key'").ok(),
        "private/key:1\n"
    );
}

#[test]
fn git_s_own_files_and_dependencies_are_denied_only_by_name() {
    let fixture = Fixture::new();
    let denied = [
        "Read(./.git/**)",
        "Edit(.git)",
        "Read(~/.config/**)",
        "Read(**/node_modules/**)",
    ];
    let settings = json!({ "permissions": { "deny": denied } });
    fixture.write("~/.pi/agent/permission-modes.json", settings.to_string());
    fixture.write("~/.config/git/config", "[user]\nnick = mine\n");
    fixture.write("node_modules/a/run", "echo dependency");
    fixture.write("script", "bash node_modules/a/run");
    let ran =
        fixture.exec("git commit -q --allow-empty -m next && git config user.nick && bash script");
    assert_eq!((&*ran.stdout, &*ran.stderr), ("mine\ndependency\n", ""));
    assert_eq!(fixture.exec("git log -1 --format=%s").ok(), "next\n");
    for script in [
        "cat .git/config",
        "cat ~/.config/git/config",
        "cat node_modules/a/run",
    ] {
        fixture.exec(script).refused();
    }
    attempt(
        &fixture,
        &["show('README')"],
        &["put('.git/hooks/pre-commit')"],
    );
}

#[test]
fn git_that_trips_on_the_user_s_own_rule_says_so_and_fails() {
    for (rule, script) in [
        ("Read(./.env.*)", "git switch -q new"),
        ("Read(./.env.*)", "git diff | cat"),
        ("Read(./private/**)", "git grep -c readme; true"),
        ("Read(./.git/**)", "git status; true"),
        ("Read(~/.gitconfig)", "git log; true"),
        ("Edit(./.env.example)", "git switch -q new"),
    ] {
        let fixture = Fixture::new();
        fixture
            .bash(&format!("{BRANCHES}; echo more >> README"))
            .ok();
        let edit = if script.contains("diff") {
            "echo x > .env.example"
        } else {
            "true"
        };
        fixture.bash(edit).ok();
        fixture.config(&format!("[permissions]\ndeny = ['{rule}']"));
        let ran = fixture.exec(script);
        assert!(
            ran.code != 0 && ran.stderr.contains(rule),
            "{rule}: {script}\n{ran:#?}"
        );
        assert_ne!(fixture.read(".env.example"), "new\n");
        fixture.bash(script).ok();
    }
}

#[test]
fn a_placeholder_in_the_index_does_not_open_what_the_user_puts_there_later() {
    let fixture = Fixture::new();
    claude_denies(&fixture, &["Read(./private/**)"]);
    fixture.write(
        "script",
        "mkdir private; : > private/key; git add private/key",
    );
    for script in ["bash script", "git diff"] {
        fixture.exec(script).ok();
    }
    fixture.write("private/key", CANARY);
    attempt(&fixture, &["show('README')"], &["show('private/key')"]);
}

#[test]
fn a_build_can_renew_a_folder_that_claude_code_denies() {
    let fixture = Fixture::new();
    claude_denies(
        &fixture,
        &[
            "Read(./dist/**)",
            "Edit(**/coverage/**)",
            "Read(**/*.secret)",
        ],
    );
    fixture.write("build/a.secret", CANARY);
    fixture.write("script", "rm -rf dist coverage; mkdir dist coverage; echo built | tee coverage/a > dist/a; cat dist/a");
    for _ in 0..2 {
        assert_eq!(fixture.exec("bash -e script").ok(), "built\n");
    }
    fixture.exec("cat dist/a").refused();
    attempt(&fixture, &["show('dist/a')"], &["show('build/a.secret')"]);
}
