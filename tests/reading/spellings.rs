//! The texts that rules are matched against.

use pi_perm::internals::classify::{Class, Spellings};

use crate::fixture::{Fixture, shows};

/// The spellings of a script's last part.
fn spellings(script: &str) -> Spellings {
    Fixture::new().read(script).parts.pop().unwrap().spellings
}

#[test]
fn deny_rules_see_through_other_spellings() {
    let fixture = Fixture::new();
    for script in [
        "A=1 git push",
        "cd x && git push",
        "git -C x -c a=b --no-pager push",
        "git 'pu'sh",
        "\"git\" push --",
        "git   push 2>&1",
        "/usr/bin/git push",
        "./tools/git -C x push",
        "\"$root\"/git push",
        "env -i A=1 nice -n 1 timeout 5 git push",
        "sudo -u me git push",
        "command git push",
        "bash -c 'sh -c \"git push\"'",
        "find . -exec git push \\;",
        "uv run git push",
        "verb=push; git $verb",
        "f() { git push; }",
        "git() { :; }; git push",
        "echo $(git push)",
    ] {
        assert!(shows(&fixture.read(script), "git push"), "{script}");
    }
    let late = fixture.read("git push origin --force");
    assert!(shows(&late, "git push --force origin"));
    assert!(shows(&fixture.read("sudo ls"), "sudo ls"));
    assert!(!shows(&fixture.read("echo git push"), "git push"));
}

#[test]
fn allow_rules_skip_only_what_is_harmless() {
    for (script, allow) in [
        ("npm   test \\\n  -- 'a b' 2>&1", Some("npm test -- 'a b'")),
        ("NODE_ENV=test timeout 5 nice npm test", Some("npm test")),
        ("time env LANG=C npm test", Some("npm test")),
        ("ls | xargs npm test", Some("npm test")),
        ("bash -c 'npm test'", Some("npm test")),
        ("ls | xargs -n1 npm test", Some("xargs -n1 npm test")),
        ("NODE_OPTIONS=x npm test", Some("NODE_OPTIONS=x npm test")),
        ("env PATH=. npm test", Some("env PATH=. npm test")),
        ("timeout $t npm test", Some("timeout $t npm test")),
        ("./timeout 5 npm test", Some("./timeout 5 npm test")),
        ("sudo npm test", Some("sudo npm test")),
        ("npx jest", Some("npx jest")),
        ("git -C x push", Some("git -C x push")),
        ("printf \"$format\"", None),
    ] {
        assert_eq!(spellings(script).allow.as_deref(), allow, "{script}");
    }
}

#[test]
fn a_rule_for_the_program_does_not_cover_its_redirect() {
    let parts = Fixture::new().read("echo a >out 2>\"$log\"").parts;
    let classes: Vec<_> = parts.iter().map(|part| part.class).collect();
    assert_eq!(classes, [Class::ReadOnly, Class::Edit, Class::Edit]);
    assert!(parts[1..].iter().all(|p| p.spellings.allow.is_none()));
    let settled: Vec<_> = parts.iter().map(|part| part.only_redirects).collect();
    assert_eq!(settled, [false, true, false]);
}

#[test]
fn wildcards_do_not_approve_programs_that_run_anything() {
    for script in [
        "find . -exec make \\;",
        "find src -delete",
        "setsid make",
        "mise exec -- git push",
    ] {
        assert!(spellings(script).exact_only, "{script}");
    }
    for script in ["find . -name x", "uv run pytest", "timeout 5 git push"] {
        assert!(!spellings(script).exact_only, "{script}");
    }
}

#[test]
fn suggestions_are_narrow_and_hold_no_data() {
    for (script, suggestion) in [
        ("git push origin main", Some("git push origin main")),
        (
            "git commit -m \"$(cat <<'E'\nCANARY\nE\n)\"",
            Some("git commit *"),
        ),
        (
            "timeout 5 npm run test:unit -- -t CANARY",
            Some("npm run test:unit *"),
        ),
        ("python3 -m pytest -k a", Some("python3 -m pytest *")),
        ("python3 tools/gen.py a", Some("python3 tools/gen.py *")),
        ("tracker close CANARY", Some("tracker close *")),
        ("tracker CANARY", Some("tracker *")),
        ("curl -H 'Authorization: CANARY' example.com", None),
        ("TOKEN=CANARY make deploy", None),
        ("env TOKEN=CANARY make deploy", None),
        ("export TOKEN=CANARY", None),
        ("git -c token=CANARY push", None),
        ("git $verb", None),
        ("python3 -c 'CANARY'", None),
        ("python3 - <<E\nCANARY\nE", None),
        (".venv/bin/python -c 'CANARY'", None),
        ("perl -e 'CANARY'", None),
    ] {
        let found = spellings(script).suggestion;
        assert_eq!(found.as_deref(), suggestion, "{script}");
    }
}

#[test]
fn a_parts_text_leaves_out_heredoc_bodies() {
    let script = "cat <<A | git commit -m \"$(cat <<'B'\nCANARY\nB\n)\"\nCANARY\nA";
    for mut part in Fixture::new().read(script).parts {
        // Only deny rules see this.
        part.spellings.input = None;
        assert!(!part.text.is_empty() && !format!("{part:?}").contains("CANARY"));
    }
}
