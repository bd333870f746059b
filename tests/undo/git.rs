//! Undoing git's own work, and putting the workspace back when git is stopped.

use crate::common::Fixture;
use crate::{project, run, take_back, tree};

/// A project whose branch `other` deletes `src/deep/b` and changes a protected file.
fn with_branches() -> Fixture {
    let fixture = project();
    let set_up = "mkdir .vscode; echo 1 > .vscode/settings.json; git add -A; git commit -qm third; git switch -qc other
        echo > 0-first; git add 0-first; git commit -qm fine
        git rm -q src/deep/b; echo 2 > .vscode/settings.json; echo > z; git add -A; git commit -qm both
        git switch -q main; echo > own; git add own; git commit -qm own; git switch -qc side HEAD~; echo > s; git add s; git commit -qm s
        git switch -q main; echo mine > untracked";
    fixture.bash(set_up).ok();
    fixture
}

#[test]
fn a_repository_is_sound_after_each_undo() {
    for (script, loses_history) in [
        ("rm -rf .git", true),
        ("git rebase -q side", false),
        ("git gc -q --prune=now", false),
        (
            "git branch -qD other; git reflog expire --expire=now --all; git gc -q --prune=now",
            true,
        ),
        (
            "git reset -q --hard HEAD~; git commit -q --amend -m new",
            false,
        ),
    ] {
        for packed in [false, true] {
            let fixture = with_branches();
            fixture
                .bash(if packed {
                    "git gc -q; git commit -q --allow-empty -m loose"
                } else {
                    ":"
                })
                .ok();
            let said = take_back(&fixture, script);
            assert_eq!(
                said.contains("git history"),
                loses_history,
                "{script}: {said}"
            );
            fixture.bash("git fsck --strict --full").ok();
        }
    }
}

#[test]
fn a_removed_work_tree_comes_back_with_its_uncommitted_work() {
    let fixture = project();
    fixture
        .bash("git worktree add -q .worktrees/f && echo work > .worktrees/f/new")
        .ok();
    let said = take_back(&fixture, "git worktree remove --force .worktrees/f");
    assert!(said.contains(" 1 file that git"), "{said}");
    assert_eq!(
        fixture.bash("git -C .worktrees/f status --short").ok(),
        "?? new\n"
    );
}

#[test]
fn git_that_is_stopped_leaves_nothing_half_done() {
    let fixture = with_branches();
    let refused = |script: &str| {
        let before = tree(&fixture);
        let ran = fixture.exec(script);
        assert!(
            ran.code != 0 && ran.stderr.contains("as it was before this command"),
            "{script}\n{ran:#?}"
        );
        assert_eq!(tree(&fixture), before, "{script}");
        ran.stderr
    };
    for script in [
        "git switch other",
        "git rebase other",
        "git cherry-pick other~ other",
        "git merge other; echo > more; true",
    ] {
        refused(script);
    }
    fixture.bash("echo 3 | tee .vscode/settings.json own").ok();
    refused("git stash");
    fixture.bash("git stash -q").ok();
    refused("git stash pop");
    fixture.grant_as_told(&refused("git merge -q --no-edit other"));
    fixture.exec("git merge -q --no-edit other").ok();
    assert_eq!(fixture.read(".vscode/settings.json"), "2\n");
}

#[test]
fn the_user_s_own_git_commands_are_respected() {
    let fixture = project();
    run(&fixture, "echo 1 > one; git add one").ok();
    fixture.bash("sleep 1; touch README; git status").ok();
    fixture.run(&["undo", "--last"]).ok();
    assert!(!fixture.bash("git status --short").ok().contains("one"));

    run(&fixture, "echo 2 > two; git add two").ok();
    fixture.bash("git add notes").ok();
    assert_eq!(fixture.run(&["undo", "--last"]).code, 1);
    fixture.bash("git commit -qm mine").ok();
    fixture.run(&["undo", "--last", "--force"]).ok();
    assert_eq!(
        fixture
            .bash("git fsck --strict >&2; git show HEAD:two")
            .ok(),
        "2\n"
    );
}
