//! What a `Bash(...)` pattern means: escapes, `--`, and patterns that span commands.

use crate::common::Fixture;

#[track_caller]
fn denies(rule: &str, caught: &[&str], passed: &[&str]) {
    let f = Fixture::new();
    f.rules("deny", &[rule]);
    f.expect("trusted", "deny", caught);
    f.expect("trusted", "allow", passed);
}

#[test]
fn an_escaped_star_is_no_wildcard() {
    let f = Fixture::new();
    f.rules(
        "allow",
        &[
            r"Bash(git push origin \*)",
            r"Bash(make \\*)",
            "Bash(rm 'a b')",
        ],
    );
    f.expect(
        "ask",
        "allow",
        &[
            "git push origin *",
            r"git push origin \*",
            "make *",
            "rm 'a b'",
        ],
    );
    f.expect(
        "ask",
        "ask",
        &[
            "git push origin main --force",
            "git push origin x",
            "make x",
            "rm a b",
        ],
    );
    denies(
        r"Bash(rm -rf \*)",
        &["rm -rf *", "rm -fr '*'"],
        &["rm -rf build"],
    );
}

#[test]
fn escaped_parentheses_are_parentheses() {
    denies(
        r#"Bash(python3 -c "print\(1\)")"#,
        &[r#"python3 -c "print(1)""#, "python3 -c 'print(1)'"],
        &["python3 -c 'print(2)'"],
    );
}

#[test]
fn two_dashes_are_a_word_and_no_flag() {
    denies(
        "Bash(git checkout -- *)",
        &[
            "git checkout -- a",
            "git checkout -q -- a",
            "git -C . checkout -- a",
        ],
        &[
            "git checkout -b topic",
            "git checkout -q main",
            "git checkout main",
        ],
    );
    denies("Bash(rm -- -rf *)", &["rm -- -rf a"], &["rm -rf a"]);
}

#[test]
fn a_flag_is_caught_in_the_spelling_that_stands_for_it() {
    denies(
        "Bash(git branch -D *)",
        &[
            "git branch --delete --force x",
            "git branch -fd x",
            "git branch x -D",
        ],
        &["git branch -d x", "git branch -f x"],
    );
    denies(
        "Bash(git branch --delete --force *)",
        &["git branch -D x"],
        &["git branch -M x"],
    );
    denies(
        "Bash(git push --force *)",
        &["git push origin +main"],
        &["git push origin a:b"],
    );
}

#[test]
fn a_pattern_with_a_pipe_is_held_against_the_pipelines() {
    denies(
        "Bash(* | bash*)",
        &[
            "cat x|bash",
            "cat x |\n /bin/bash -s",
            "cat x |& env bash",
            "sh -c 'cat x|bash'",
        ],
        &[
            "bash x",
            "grep -E 'zsh|bash' x",
            "cat x || bash y",
            "bash x | cat",
        ],
    );
    denies(
        "Bash(curl *|sh)",
        &["cd . && curl x | tee y | sh; ls"],
        &["curl x; ls | sh"],
    );
    denies(
        "Bash(curl | bash)",
        &["curl x | bash -s -- -y"],
        &["curl x | bashful"],
    );
    denies("Bash(cd * && rm *)", &["ls; cd a&&rm b"], &["rm b && cd a"]);
    denies(
        "Bash(echo * >> log)",
        &["ls; echo a>>log", "echo a >> 'log'"],
        &["echo a > log", "echo '>> log' x"],
    );
    denies(
        "Bash(* > /dev/*)",
        &["cat a >/dev/sda"],
        &["ls 2>/dev/null"],
    );
}

#[test]
fn a_heredoc_is_part_of_its_command() {
    denies(
        "Bash(*DROP TABLE:*)",
        &[
            "psql <<E\nselect 1;\nDROP TABLE t;\nE",
            "psql <<< 'DROP  TABLE t'",
            "cat <<'E' | psql\nDROP\nTABLE t\nE",
        ],
        &["psql <<E\nselect 1;\nE"],
    );
    denies(
        "Bash(psql*DROP*)",
        &["echo 'DROP TABLE t' | psql", "{ psql; } <<< 'DROP TABLE t'"],
        &["echo DROP"],
    );
    denies(
        "Bash(git *push*)",
        &["git push"],
        &["git commit -F - <<E\nAlways push\nE"],
    );
}
