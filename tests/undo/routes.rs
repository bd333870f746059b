//! Each way of changing a file, and each way of asking for it back.

use crate::common::hosts::on_every_host;
use crate::common::{Fixture, eventually, finish};
use crate::{listed, oldest, project, run, take_back, tree};

#[test]
fn a_workspace_that_was_wiped_comes_back_with_its_history() {
    let fixture = project();
    for script in [
        r#"rm -rf "$PWD/$OUT""#,
        "python3 -c 'import pathlib, shutil; shutil.rmtree(pathlib.Path(), ignore_errors=True)'",
        "find . -mindepth 1 -maxdepth 2 -type d ! -name keep -exec rm -rf {} +",
    ] {
        let said = take_back(&fixture, script);
        let line = Vec::from_iter(said.lines().filter(|it| it.contains("pi-perm undo")));
        assert!(
            matches!(line[..], [line] if line.contains("git history and")),
            "{said}"
        );
        fixture.bash("git fsck --strict").ok();
    }
}

#[test]
fn every_route_to_a_file_is_covered() {
    let fixture = project();
    fixture
        .bash("mkdir node_modules target; ln notes twin; head -c 300000 /dev/urandom > big")
        .ok();
    for script in [
        "cd build; rm -rf [a-m]* notes run.log src",
        "git restore src/",
        ": > notes; truncate -s 1 src/a; echo >> big",
        "mv src lib; echo x > lib/a; mv notes lib/deep/b",
        "sed -i s/a/z/ src/a; chmod 0 src/deep src; ln -sfn x link; rmdir empty",
        "chmod 600 big; touch big; rm big",
        r#"python3 -c 'import mmap; file = open("big", "r+b"); mmap.mmap(file.fileno(), 0)[:4] = b"new!"'"#,
        "ln src/a other; echo x >> other; rm other",
        "echo x >> twin; rm twin",
        "ln -f src/a src/deep/b",
        "ln src/a $TMPDIR/a && echo x >> $TMPDIR/a; rm -f $TMPDIR/a; rm run.log",
        "mv src/a $TMPDIR/a; echo x > $TMPDIR/a; rm $TMPDIR/a",
        "mv src node_modules/; echo x > node_modules/src/a; rm -r node_modules/src",
        "exec 3< big; rm big; echo x > /proc/self/fd/3",
        r#"python3 -c 'import os; held = os.open("big", os.O_PATH); os.remove("big"); open(f"/proc/self/fd/{held}", "w")'"#,
        "chmod 555 .; rm big; chmod 755 .; echo x >> big",
        "echo x > new; mv new big",
        "rm -r src; ln -s empty src",
        "echo x > notes; kill -KILL $$",
    ] {
        take_back(&fixture, script);
    }
}

#[test]
fn it_works_on_every_host() {
    on_every_host(|fixture| {
        take_back(
            fixture,
            "mv README moved; rm -rf .git; mkdir new; echo > new/file",
        );
    });
}

#[test]
fn a_background_job_s_changes_come_back() {
    let fixture = project();
    let before = tree(&fixture);
    let job = "exec 3>> notes; (until [ -e $TMPDIR/go ]; do sleep .01; done; echo late >&3; rm -r src) >/dev/null 2>&1 &";
    run(&fixture, job).ok();
    run(&fixture, ": > $TMPDIR/go").ok();
    eventually("the job removes", || !fixture.exists("src"));
    eventually("undo succeeds", || {
        fixture.run(&["undo", "--since", &oldest(&fixture)]).code == 0
    });
    assert_eq!(tree(&fixture), before);
}

#[test]
fn what_a_job_removed_comes_back_while_it_still_runs() {
    let fixture = project();
    let pid = run(
        &fixture,
        "(sleep .3; rm -r src; exec sleep 600) >/dev/null 2>&1 & echo $!",
    )
    .ok();
    eventually("the job removes", || !fixture.exists("src"));
    fixture.run(&["undo", "--last"]).ok();
    fixture.stop_job(&pid);
    assert_eq!(fixture.read("src/a"), "a\nchanged\n");
}

#[test]
fn undo_works_where_the_current_folder_and_git_are_gone() {
    let fixture = project();
    let before = tree(&fixture);
    let ran = fixture.bash("top=$PWD; cd src/deep; pi-perm exec --mode bypass -- \"find $top -mindepth 1 -delete\"; rm -r $top/.git && pi-perm diff && pi-perm undo --last");
    assert!(ran.ok().contains("-notes\n"));
    // The sandbox had kept the command from git's config and hooks, and the user removed them.
    fixture.bash("git init -q").ok();
    assert_eq!(tree(&fixture), before);
}

#[test]
fn a_later_change_is_kept_unless_forced_and_an_undo_can_be_undone() {
    let fixture = project();
    let before = tree(&fixture);
    run(&fixture, "echo agent > notes; rm run.log; mkdir new").ok();
    fixture.bash("echo user > notes; echo mine > new/file").ok();
    run(&fixture, "rm link").ok();
    let (edited, first) = (tree(&fixture), oldest(&fixture));
    let ran = fixture.run(&["undo", "--since", &first]);
    assert!(
        ran.code == 1 && ran.stderr.contains("notes has changed"),
        "{ran:#?}"
    );
    assert_eq!(tree(&fixture), edited);

    let said = fixture.run(&["undo", "--force", "--since", &first]).ok();
    assert_eq!(tree(&fixture), before);
    let reverse = said.split('`').nth(1).unwrap();
    fixture.bash(reverse).ok();
    assert_eq!(tree(&fixture), edited);
    fixture.run(&["undo", "--last"]).ok();
    assert_eq!(tree(&fixture), before);
}

#[test]
fn the_user_s_edits_can_be_spared() {
    let fixture = project();
    run(
        &fixture,
        "echo agent > notes; echo agent > README; rm run.log; mkdir new; echo > new/own",
    )
    .ok();
    fixture.bash("echo user | tee notes README new/mine").ok();
    run(&fixture, "echo again >> notes; mv new moved").ok();
    let first = oldest(&fixture);
    assert_eq!(fixture.run(&["undo", "--since", &first]).code, 1);
    fixture.run(&["undo", "--spare", "--since", &first]).ok();
    let left = fixture
        .bash("cat notes README new/* run.log; ls -d new moved")
        .stdout;
    assert_eq!(left, "user\nuser\nuser\nlog\nnew\n");
}

#[test]
fn last_since_and_all_each_keep_to_their_own() {
    let (fixture, other) = (project(), |fixture: &Fixture, args: &[&str]| {
        finish(fixture.pi_perm(args).current_dir(fixture.path("~/other")))
    });
    fixture.bash("git init -q ~/other").ok();
    run(&fixture, "echo 1 > one").ok();
    other(&fixture, &["exec", "--", "touch theirs"]).ok();
    fixture
        .run(&["exec", "--mode", "bypass", "--", "touch ~/outside two"])
        .ok();
    let mut places = Vec::from_iter(listed(&fixture).iter().map(|it| it["where"].to_string()));
    places.sort();
    assert_eq!(places.join(" "), r#""inside" "inside" "inside" "outside""#);

    fixture.run(&["undo", "--all"]).ok();
    assert!(!fixture.exists("~/outside") && fixture.exists("two"));
    fixture.run(&["undo", "--since", &oldest(&fixture)]).ok();
    assert!(!fixture.exists("one") && !fixture.exists("two"));
    assert!(
        fixture
            .run(&["undo", "--last"])
            .stderr
            .contains("nothing to undo")
    );
    assert!(fixture.exists("~/other/theirs"));
}

#[test]
fn only_a_loss_is_told_of() {
    let fixture = project();
    for script in [
        "echo x >> notes; sed -i s/x/y/ notes",
        "mkdir -p target/a node_modules/b; touch target/a/o node_modules/b/c tmp; rm tmp",
        "rm -rf target node_modules",
        "mv notes moved; sed -i s/y/z/ moved",
        "rm src/deep/b; git rm -q README",
        "git stash -qu; git stash pop -q",
        "echo x >> src/a; git add -A; git commit -qm third; git gc -q",
    ] {
        let ran = run(&fixture, script);
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""), "{script}");
    }
    let said = run(&fixture, "rm run.log src/a; echo x > new").stderr;
    let id = &listed(&fixture)[0]["id"];
    assert!(
        said.contains(" 1 file that git does not have")
            && said.ends_with(&format!("pi-perm undo {id}\n")),
        "{said}"
    );
}

#[test]
fn a_command_that_changes_nothing_worth_keeping_leaves_no_snapshot() {
    let fixture = project();
    for script in [
        "touch notes; : >> README",
        "echo > own; rm own",
        "mkdir -p target/a; echo > target/a/o",
        "rm -r target; rmdir src; git status",
    ] {
        run(&fixture, script);
        assert_eq!(listed(&fixture).len(), 0, "{script}");
    }
}

#[test]
fn a_build_folder_is_skipped_only_if_git_ignored_it_from_the_start() {
    let fixture = project();
    let set_up = "mkdir -p build target app/node_modules/p; echo > build/script; echo > target/kept; echo > app/node_modules/p/i; git add -f target/kept";
    fixture.bash(set_up).ok();
    take_back(&fixture, "echo build >> .gitignore; rm -r build target");
    take_back(&fixture, "mv app web");
    run(&fixture, "rm -r .gitignore .git app");
    assert!(!fixture.exists("app") && !fixture.exists(".git/HEAD"));
    assert!(
        !listed(&fixture)[0]["paths"]
            .to_string()
            .contains("node_modules/p")
    );
}

#[test]
fn a_snapshot_that_version_0_1_0_wrote_is_put_back() {
    let fixture = Fixture::as_tester();
    let home = fixture.home.to_str().unwrap();
    for (name, text) in [
        ("before.jsonl", include_str!("0.1.0/before.jsonl")),
        ("left.json", include_str!("0.1.0/left.json")),
        ("bytes", include_str!("0.1.0/bytes")),
    ] {
        fixture.write(
            &format!("~/.local/state/pi-perm/undo/1/{name}"),
            text.replace("/HOME", home),
        );
    }
    fixture.bash("mkdir -p ~/out/new && cd ~/out && echo new > edited && echo made > new/file && chmod 644 edited new/file && chmod 755 new").ok();
    fixture.config("[undo]\ndays = 0");
    fixture.exec("echo x > README").ok();
    assert!(fixture.run(&["diff", "1"]).ok().contains("-old\n+new\n"));
    fixture.run(&["undo", "--all"]).ok();
    let found = fixture.bash("cd ~/out; ls; cat edited removed; readlink link; stat -c %a removed");
    assert_eq!(
        found.ok(),
        "edited\nlink\nremoved\nold\ngone\nedited\n600\n"
    );
}

#[test]
fn what_has_no_copy_is_moved_back_or_left_and_never_removed() {
    let fixture = project();
    fixture.config("[undo]\nmax_mb = 1");
    fixture.bash("mkdir -p target app/node_modules; echo | tee target/result app/node_modules/p; truncate -s 2M big").ok();
    for script in [
        "mv big moved",
        "mv target old",
        "mkdir new; mv target big app new",
        "mv app web",
    ] {
        assert_eq!(take_back(&fixture, script), "", "{script}");
    }
    run(&fixture, "mv app web; mv big target web").ok();
    let moved = tree(&fixture);
    let said = fixture.run(&["undo", "--last"]).ok();
    fixture.bash(said.split('`').nth(1).unwrap()).ok();
    assert_eq!(tree(&fixture), moved);

    run(&fixture, "mkdir made; echo > made/file").ok();
    fixture.write("made/node_modules/mine", "");
    assert!(
        fixture
            .run(&["undo", "--last"])
            .ok()
            .contains("left in place")
    );
    assert!(fixture.exists("made/node_modules/mine") && !fixture.exists("made/file"));
}

#[test]
fn commands_that_overlap_are_undone_in_the_order_of_their_changes() {
    let fixture = project();
    let before = tree(&fixture);
    std::thread::scope(|scope| {
        scope.spawn(|| run(&fixture, "echo > first; until grep -q one notes; do sleep .01; done; sleep .5; echo two > notes").ok());
        eventually("the first begins", || fixture.exists("first"));
        run(&fixture, "echo one > notes").ok();
    });
    fixture.run(&["undo", "--since", "1"]).ok();
    assert_eq!(tree(&fixture), before);
}

#[test]
fn a_job_that_is_never_quiet_does_not_block_undo() {
    let fixture = project();
    let job = "rm notes; (sleep .3; rm README; while :; do echo x >> run.log; sleep .1; done) >/dev/null 2>&1 & echo $!";
    let pid = run(&fixture, job).ok();
    eventually("the job removes", || !fixture.exists("README"));
    let ran = fixture.run(&["undo", "--since", "1"]);
    fixture.stop_job(&pid);
    assert!(
        ran.code == 0 && fixture.exists("notes") && fixture.exists("README"),
        "{ran:#?}"
    );
}

#[test]
fn a_folder_that_has_become_a_link_stops_only_what_lay_in_it() {
    let fixture = project();
    run(&fixture, "rm src/a notes").ok();
    fixture
        .bash("mv src ~/src/elsewhere; ln -s ../elsewhere src")
        .ok();
    assert!(fixture.run(&["undo", "--last"]).code == 1 && !fixture.exists("notes"));
    fixture.run(&["undo", "--last", "--spare"]).ok();
    assert!(fixture.exists("notes") && !fixture.exists("src/a"));
}

#[test]
fn work_that_git_discards_is_told_of() {
    let said = take_back(&project(), "git restore src");
    assert!(said.contains(" 1 file that git does not have"), "{said}");
}

#[test]
fn a_gitignore_counts_however_it_was_saved() {
    for text in ["\u{feff}target\r\n", "target/  \n", "**/target"] {
        let fixture = project();
        fixture.write(".gitignore", text);
        fixture.write("target/built", "");
        assert_eq!(run(&fixture, "rm -r target").stderr, "", "{text:?}");
        assert!(listed(&fixture).is_empty() && !fixture.exists("target"));
    }
}
