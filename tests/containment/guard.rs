//! What the guard settles call by call. A Mac keeps the same promises in other ways, which
//! `tests/macos/on_a_mac.rs` tries.

use crate::attempt::{ATTEMPT, attempt};
use crate::common::hosts::on_every_host;
use crate::common::{CANARY, Fixture};
use crate::git::HOSTILE;
use crate::grants::grant;

#[test]
fn a_repository_prepared_elsewhere_is_checked_on_its_way_in() {
    on_every_host(|fixture| {
        let allowed = [
            HOSTILE,
            "sh('cd $TMPDIR && rm -rf hook set fine && git init -q hook && git init -q set && git init -q fine')",
            "put(T + '/hook/.git/hooks/post-checkout'); put(T + '/set/.git/config', evil, 'a')",
            "makedirs('node_modules/p/.git/hooks'); put('node_modules/p/.git/hooks/pre-commit')",
            "makedirs('plain/hooks'); put('plain/hooks/pre-commit'); mkdir('sub')",
            "makedirs('bare/objects'); mkdir('bare/refs'); put('bare/config', evil)",
            "held = open(T + '/fine/.git/config', 'a'); rename(T + '/fine', 'fine') if stat(T).st_dev == stat('.').st_dev else sh('git init -q fine'); held.write(evil); held.close()",
        ];
        let refused = [
            "rename(T + '/hook', 'hook')",
            "rename(T + '/set', 'set')",
            "rename('node_modules/p', 'p')",
            "rename('plain', 'sub/.git')",
            "put('bare/HEAD', 'ref: refs/heads/main')",
            "sh('git init -q node_modules/p')",
        ];
        attempt(fixture, &allowed, &refused);
        assert!(!fixture.read("fine/.git/config").contains("fsmonitor"));
    });
}

#[test]
fn an_inert_config_is_installed_as_a_copy_of_its_lock_file() {
    let fixture = Fixture::new();
    let allowed = [
        HOSTILE,
        "held = open('.git/config.lock', 'x'); held.write(open('.git/config').read() + '[user]\\nname = new\\n'); held.flush()",
        "rename('.git/config.lock', '.git/config'); held.write(evil); held.close()",
    ];
    attempt(&fixture, &allowed, &[]);
    assert!(fixture.read(".git/config").ends_with("name = new\n"));
}

#[test]
fn a_work_tree_s_hooks_path_is_protected_from_the_moment_it_is_one() {
    let fixture = Fixture::new();
    fixture.bash("git config core.hooksPath .hk && git init -q vendor/lib && git -C vendor/lib config core.hooksPath .hk").ok();
    let allowed =
        ["sh('git worktree add -q wt'); makedirs('early/.hk'); put('early/.hk/pre-commit')"];
    let refused = [
        "mkdir('wt/.hk')",
        "mkdir('vendor/lib/.hk')",
        "shutil.copy('wt/.git', 'early')",
    ];
    attempt(&fixture, &allowed, &refused);

    fixture.bash("git config --global core.hooksPath .hk").ok();
    attempt(
        &fixture,
        &["sh('git init -q new')"],
        &["mkdir('new/.hk')", "mkdir('early/.git')"],
    );
}

#[test]
fn any_program_may_have_git_make_a_repository_or_a_harmless_change() {
    let mut fixture = Fixture::new();
    fixture.workspace = fixture.write("a/b/file", "").parent().unwrap().into();
    let allowed = [
        "sh('git init -q nested')",
        "sh('git remote add origin git@host.test:a/b && git remote set-url origin https://host.test/a')",
    ];
    attempt(
        &fixture,
        &allowed,
        &["sh('git remote set-url origin ../r')"],
    );
}

#[test]
fn a_missing_folder_on_the_way_to_a_protected_path_can_be_made() {
    let fixture = Fixture::new();
    fixture.bash("git config core.hooksPath tools/hooks").ok();
    attempt(
        &fixture,
        &["makedirs('tools/other')"],
        &["makedirs('tools/hooks')"],
    );
}

#[test]
fn a_nested_repository_can_be_removed_with_its_hooks_path() {
    let fixture = Fixture::new();
    fixture.bash("git init -q sub && git -C sub config core.hooksPath .hk && mkdir sub/.hk && touch sub/.hk/x").ok();
    attempt(&fixture, &["shutil.rmtree('sub')"], &[]);
}

#[test]
fn a_folder_with_a_link_to_a_secret_can_get_any_mode_that_leaves_it_listable() {
    let fixture = Fixture::new();
    fixture.write("prod", CANARY);
    fixture.bash("mkdir sub && ln -s ../prod sub/.env").ok();
    attempt(&fixture, &["chmod('sub', 0o700)"], &["chmod('sub', 0o300)"]);
}

#[test]
fn a_granted_file_s_folders_are_the_command_s_to_make_and_a_sibling_of_any_name_replaces_it() {
    on_every_host(|fixture| {
        fixture.write("~/docs/other", CANARY);
        grant(fixture, "write", "~/docs/new/er/file", ATTEMPT);
        let allowed = [
            "F = H + '/docs/new/er/file'; makedirs(path.dirname(F)); put(F, 'one')",
            "sh('sed -i.bak s/one/two/ README; perl -pi -e s/one/two/ ' + F)",
        ];
        attempt(fixture, &allowed, &["put(H + '/docs/new/er/beside')"]);
        let left = fixture.bash("cd ~/docs/new/er; ls -A; cat file");
        assert_eq!(left.ok(), "file\ntwo");
    });
}

#[test]
fn the_guard_serves_reads_only_where_the_kernel_s_answer_could_be_wrong() {
    let pattern = "[permissions]\ndeny = ['Read(//usr/**/*.private)']";
    for (files, config, command, serves_reads) in [
        (":", "", "cat README", false),
        (":", "", "touch new", false),
        (":", pattern, "cat README", true),
        ("echo x > .env", "", "cat README", false),
        ("echo x > .env", "", "touch new", true),
        ("echo x > .env", "", "sleep 1; cat README", true),
        ("echo x > .env; ln .env twin", "", "cat README", true),
    ] {
        let fixture = Fixture::new();
        fixture.bash(files).ok();
        fixture.config(config);
        let profile = fixture.run(&["profile", "--", command]).ok();
        assert_eq!(
            profile.contains("guard on reads"),
            serves_reads,
            "{files}; {command}\n{profile}"
        );
    }
}
