//! Large and deep input.

use pi_perm::internals::classify::{Class, Command};
use pi_perm::internals::shell::{MAX_BYTES, MAX_COMMANDS, MAX_DEPTH, MAX_PIPES, MAX_WORDS};

use crate::fixture::Fixture;

fn nest(open: &str, close: &str, depth: usize) -> String {
    format!("{}ls{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn large_scripts_within_the_limits_are_read() {
    let fixture = Fixture::new();
    for script in [
        format!(
            "cat <<'E'\n{}E",
            "it's a `line` $(of) text\n".repeat(40_000)
        ),
        format!("cat <<E\n{}\nE", "$x ".repeat(30_000)),
        format!("echo {}", "word ".repeat(50_000)),
        vec!["ls"; MAX_PIPES + 1].join(" | "),
        vec!["true"; MAX_COMMANDS].join(" && "),
        nest("echo $(", ")", MAX_DEPTH),
        nest("if true; then ", "; fi", MAX_DEPTH),
        nest("nice ", "", MAX_DEPTH),
    ] {
        let effects = fixture.read(&script);
        assert_eq!(effects.class(), Class::ReadOnly, "{}", &script[..40]);
    }
}

#[test]
fn a_script_past_a_limit_is_refused_with_that_limit() {
    let fixture = Fixture::new();
    let refilling_loops = nest("x=1; while true; do ", "; x=2; done", 30);
    for (script, message) in [
        ("#".repeat(MAX_BYTES + 1), "longer than"),
        ("a|".repeat(32_000), "pipes"),
        ("a;".repeat(MAX_COMMANDS + 1), "commands"),
        (nest("$(", ")", 10_000), "deep"),
        (nest("( ", " )", MAX_DEPTH + 1), "deep"),
        (nest("${x:-", "}", 10_000), "deep"),
        (nest("$((", "))", 10_000), "deep"),
        (nest("eval ", "", 1_000), "deep"),
        (nest("env ", "", 10_000), "deep"),
        ("a ".repeat(MAX_WORDS + 1), "words"),
        (refilling_loops, "expand to"),
    ] {
        let error = fixture.classify(&Command::Script(script.into()));
        let error = error.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

/// Each of these takes the grammar quadratic time or memory if it is given the text itself.
#[test]
fn long_syntax_errors_are_opaque() {
    let fixture = Fixture::new();
    for script in [
        ")".repeat(200_000),
        "a|".repeat(MAX_PIPES),
        "a|".repeat(MAX_PIPES) + "&& b",
        format!("if {}a; fi", "a|".repeat(MAX_PIPES)),
        "a && ".repeat(10_000),
        "f() ".repeat(10_000),
        "${a[}".repeat(100_000),
    ] {
        assert!(fixture.read(&script).opaque.is_some(), "{}", &script[..40]);
    }
}
