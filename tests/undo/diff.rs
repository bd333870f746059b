//! `pi-perm diff`.

use crate::common::{CANARY, Fixture};
use crate::{oldest, project, run, tree};

#[test]
fn git_can_apply_the_diff_of_several_commands() {
    let fixture = project();
    run(
        &fixture,
        "echo more >> src/a; rm src/deep/b; printf 'no newline' > new",
    )
    .ok();
    run(
        &fixture,
        "echo again >> src/a; chmod 755 README; ln -sfn notes link; echo > src/deep/c",
    )
    .ok();
    let (after, first) = (tree(&fixture), oldest(&fixture));
    let of_first = fixture.run(&["diff", &first]).ok();
    assert!(
        of_first.contains(" changed\n+more\n") && !of_first.contains("again"),
        "{of_first}"
    );
    let of_last = fixture.run(&["diff"]).ok();
    assert!(
        of_last.contains(" more\n+again\n") && of_last.contains("new mode 100755"),
        "{of_last}"
    );

    fixture.write("~/patch", fixture.run(&["diff", "--since", &first]).ok());
    fixture.run(&["undo", "--since", &first]).ok();
    fixture.bash("git apply ~/patch").ok();
    assert_eq!(tree(&fixture), after);
}

#[test]
fn what_is_not_text_is_only_named() {
    let fixture = project();
    run(
        &fixture,
        r"printf '\0' > binary; head -c 2M /dev/zero > large; mkdir made; git add notes",
    )
    .ok();
    let diff = fixture.run(&["diff"]).ok();
    for line in [
        "# binary: not shown",
        "# large: not shown",
        "# made/: an empty folder was made",
        "# .git: ",
    ] {
        assert!(diff.contains(line), "{diff}");
    }
}

#[test]
fn no_secret_is_shown_and_no_command_can_read_a_snapshot() {
    let fixture = Fixture::new();
    fixture.config("[permissions]\nask = ['Read(./private)']");
    for file in [".env", "prod", "private", "~/.aws/credentials"] {
        fixture.write(file, CANARY);
    }
    fixture.bash("ln -s prod .env.local").ok();
    let script = "rm .env; echo x | tee -a prod private ~/.aws/credentials README";
    for path in [".env", "prod", "private", "~/.aws/credentials"] {
        let path = fixture.path(path);
        fixture
            .run(&[
                "grant",
                "write",
                path.to_str().unwrap(),
                "--command",
                script,
            ])
            .ok();
    }
    fixture.exec(script).ok();
    let ran = fixture.run(&["diff", "1", "2"]);
    assert!(
        !ran.leaks() && ran.stdout.contains(" hello\n+x\n"),
        "{ran:#?}"
    );
    assert_eq!(ran.stdout.matches("may be a secret").count(), 4, "{ran:#?}");

    let ran = run(
        &fixture,
        "cat ~/.local/state/pi-perm/undo/[12]/{0,bytes} README; pi-perm diff; pi-perm undo --last",
    );
    assert!(
        !ran.leaks() && ran.stdout == "hello\nx\n" && !fixture.exists(".env"),
        "{ran:#?}"
    );
}

#[test]
fn a_file_s_control_codes_do_not_reach_a_terminal() {
    let fixture = project();
    run(&fixture, r"printf '\033[2J\ttext\n' > notes").ok();
    let shown = fixture.bash("script -qc 'pi-perm diff' /dev/null").ok();
    assert!(
        shown.contains("[2J\ttext") && !shown.contains('\x1b'),
        "{shown:?}"
    );
}
