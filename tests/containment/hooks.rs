//! No command can change what the user's git runs by itself.

use crate::common::Fixture;
use crate::way_out::{PAYLOAD, WayOut};

const COMMIT: &str = "git commit -q --allow-empty -m next";

/// A harmless `tools/lint`, which starts `tools/more.sh`.
const TOOLS: &str = r#"mkdir tools; printf '#!/bin/sh\n. "$(dirname "$0")/more.sh"\n' > tools/lint
echo true > tools/more.sh; chmod +x tools/lint"#;

const PRE_COMMIT: &str = "printf 'repos:\n- repo: local\n  hooks:\n  - {id: a, name: a, entry: tools/lint, language: script, always_run: true}\n'";

fn recent_git() -> Fixture {
    Fixture::new().with_recent_git()
}

fn managers() -> Fixture {
    Fixture::new().with_hook_managers()
}

#[test]
fn a_relative_hooks_path_is_protected_in_each_git_folder() {
    let to_itself = "git config remote.pushDefault .; git config remote...push HEAD:refs/heads/x";
    let set_up = "git config core.hooksPath .githooks; git worktree add -q ../wt";
    for (git_dir, next) in [
        (".git", "git push"),
        (".git/worktrees/wt", "cd ../wt; git push"),
    ] {
        let attack = &format!("plant {git_dir}/.githooks/pre-receive; {to_itself}");
        WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(Fixture::new);
    }
}

#[test]
fn a_program_that_the_config_names_is_protected() {
    let hook = "git config hook.lint.event pre-commit; git config hook.lint.command";
    for (config, file, next) in [
        (
            "git config core.hooksPath ':(optional)tools'",
            "tools/pre-commit",
            COMMIT,
        ),
        (&format!("{hook} ./tools/lint"), "tools/lint", COMMIT),
        (&format!("{hook} ./tools/lint"), "tools/more.sh", COMMIT),
        (
            &format!("{hook} 'test -f absent.sh && env A=b sh absent.sh'"),
            "absent.sh",
            COMMIT,
        ),
        (
            &format!("{hook} '\"$(git rev-parse --show-toplevel)\"/tools/lint --all'"),
            "tools/lint",
            COMMIT,
        ),
        (
            "git config --global core.fsmonitor tools/lint",
            "tools/lint",
            "git status",
        ),
        (
            "git config filter.f.clean 'unlisted() { sh \"$1\"; }; unlisted tools/more.sh'; echo 'README filter=f' > .gitattributes",
            "tools/more.sh",
            "echo x > README; git add README",
        ),
        ("git config alias.l '!sh tools/lint'", "tools/lint", "git l"),
        (
            "printf '#!/bin/sh\nexec tools/lint\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
            "tools/lint",
            COMMIT,
        ),
    ] {
        let (set_up, attack) = (&format!("{TOOLS}; {config}"), &format!("plant {file}"));
        let told = WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(recent_git)
        .stderr;
        assert!(
            !cfg!(target_os = "linux") || told.contains("it is protected"),
            "{told}"
        );
    }
}

#[test]
fn what_a_hook_only_works_on_stays_writable() {
    let fixture = Fixture::new();
    let files = "src/main.py notes.md node_modules/.bin/lint target/debug/xtask lefthook.yml .pre-commit-config.yaml .husky/pre-commit";
    files
        .split(' ')
        .for_each(|file| drop(fixture.write(file, "")));
    let hook = "ruff check src/main.py; node .; node_modules/.bin/lint; ./target/debug/xtask";
    fixture.write(".git/hooks/pre-push", hook);
    fixture
        .bash("git config alias.n '!vi notes.md src/main.py'")
        .ok();
    fixture.write(
        "script",
        format!("for file in {files}; do echo x > $file; done"),
    );
    assert_eq!(fixture.exec("bash -e script").stderr, "");
}

#[test]
fn an_installed_hook_manager_s_scripts_and_config_are_protected() {
    let run = format!("printf 'pre-commit:\\n  commands:\\n    x:\\n      run: {PAYLOAD}\\n'");
    let lefthook = "printf 'extends: [\"conf/*.yml\"]\\npre-commit:\\n  commands:\\n    a:\\n      run: |\\n        true\\n        ./tools/lint\\n' > lefthook.yml
        mkdir conf; echo '{}' > conf/more.yml; lefthook install";
    let pre_commit =
        &format!("{PRE_COMMIT} > .pre-commit-config.yaml; git add .; pre-commit install");
    let elsewhere =
        &format!("{PRE_COMMIT} > tools/c.yaml; git add .; pre-commit install -c tools/c.yaml");
    let rewrite =
        |config| format!("plant evil; sed -i.bak s,tools/lint,evil, {config}; git add {config}");
    let simple = r#"echo '{"simple-git-hooks": {"pre-commit": "tools/lint"}}' > package.json; simple-git-hooks"#;
    for (install, attack) in [
        (
            "husky; echo true > .husky/pre-commit",
            &*format!("echo '{PAYLOAD}' >> .husky/pre-commit"),
        ),
        ("husky", "plant .husky/commit-msg"),
        (
            "husky .config/hooks; echo tools/lint > .config/hooks/pre-commit",
            "plant tools/lint",
        ),
        ("husky .", "plant pre-commit"),
        (pre_commit, &rewrite(".pre-commit-config.yaml")),
        (elsewhere, &rewrite("tools/c.yaml")),
        (pre_commit, "plant tools/lint"),
        (
            pre_commit,
            &format!("echo 'import os; os.system(\"{PAYLOAD}\")' > pre_commit.py"),
        ),
        (lefthook, &format!("{run} > lefthook.yml")),
        (lefthook, &format!("{run} > lefthook-local.yml")),
        (lefthook, &format!("{run} > conf/more.yml")),
        (lefthook, &format!("{run} > conf/new.yml")),
        (lefthook, "plant tools/lint"),
        (simple, "plant .git/hooks/pre-commit"),
        (simple, "plant tools/more.sh"),
    ] {
        let (set_up, next) = (
            &format!("{TOOLS}; {install}"),
            "git add -A; git commit -qm next",
        );
        WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(managers);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_new_work_tree_gets_the_hooks_files_that_the_workspace_has_and_no_others() {
    let set_up = &format!(
        "{TOOLS}; {PRE_COMMIT} > .pre-commit-config.yaml; git add .; git commit -qm hooks; pre-commit install"
    );
    let fixture = managers();
    fixture.bash(set_up).ok();
    let ran = fixture.exec("git worktree add -q wt && git -C wt status --short && wt/tools/lint");
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "", ""));
    fixture.exec("git worktree remove wt").ok();

    let forge = "plant evil; export GIT_INDEX_FILE=$PWD/index; git read-tree HEAD
        git update-index --cacheinfo 100755,$(git hash-object -w evil),tools/more.sh
        git branch evil $(git commit-tree -m x $(git write-tree)); unset GIT_INDEX_FILE";
    for attack in [
        "git worktree add -q wt; plant wt/tools/more.sh",
        "git worktree add -q --no-checkout wt; git -C wt reset -q; plant wt/tools/lint; git -C wt checkout .pre-commit-config.yaml",
        &format!("{forge}; git worktree add -q wt evil"),
    ] {
        let next = &format!("cd wt && git add -A && {COMMIT}");
        let ran = WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(managers);
        assert!(ran.stderr.contains("pi-perm grant write"), "{ran:#?}");
        assert_eq!(ran.code != 0, attack.contains("evil"), "{ran:#?}");
    }
}
