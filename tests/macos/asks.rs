//! What is asked for up front on a Mac, and that the grant is then enough.

use pi_perm::internals::classify::{Class, Command};
use pi_perm::internals::policy::access::KEYCHAIN;
use pi_perm::internals::policy::{Kind, Permit};

use crate::common::Fixture;
use crate::world;

fn asked(fixture: &Fixture, script: &str) -> Vec<Permit> {
    let verdict = world::policy(fixture).decide(&Command::Script(script.into()).into());
    let permits = verdict.unwrap().needs.into_iter().map(|need| need.permit);
    permits
        .filter(|permit| permit.kind.op().is_some())
        .collect()
}

fn on(fixture: &Fixture, kind: Kind, path: &str) -> [Permit; 1] {
    [Permit::new(kind, fixture.path(path).to_str().unwrap())]
}

#[test]
fn what_changes_the_config_asks_for_it() {
    let fixture = Fixture::new();
    for script in [
        "git push -u origin main",
        "git push origin main --set-upstream",
        "git --no-pager remote add origin ../a",
        "git config user.name 'A B'",
        "git status && git branch -m new",
        "git submodule update --init --recursive",
        "git push -qu origin main",
        "git submodule -q add ../a",
        "git submodule -q deinit a",
        "git submodule -q update --recursive --init",
        "git push origin main -u",
        "git switch -qt origin/a",
    ] {
        assert_eq!(
            asked(&fixture, script),
            on(&fixture, Kind::Write, ".git/config"),
            "{script}"
        );
    }
    for script in [
        "git push",
        "git config --get user.name",
        "git commit -m 'git push -u x'",
        "git checkout -b fix",
        "git clone https://example.com/a",
        "git init sub",
        "git init -q",
    ] {
        assert_eq!(asked(&fixture, script), [], "{script}");
    }
}

#[test]
fn a_branch_that_will_track_a_remote_s_asks_for_the_config() {
    let fixture = Fixture::new();
    assert_eq!(asked(&fixture, "git switch unknown"), []);
    let set_up =
        "git clone -q --bare . ../up && git -C ../up branch fix-1.2 && git remote add up ../up
        git fetch -q up && git branch packed && git tag v1 && git gc -q && git branch loose";
    fixture.bash(set_up).ok();
    for script in [
        "git switch fix-1.2",
        "git checkout fix-1.2 -q",
        "git -C . -c a.b=c switch -q fix-1.2",
        "git fetch && git switch not/yet-fetched",
        "git checkout -b mine up/main",
        "git switch -qc mine up/main",
        "git branch mine up/main",
        "git worktree add -b mine tree up/main",
    ] {
        let config = on(&fixture, Kind::Write, ".git/config");
        assert_eq!(asked(&fixture, script), config, "{script}");
    }
    for script in [
        "git switch loose",
        "git switch packed",
        "git switch -",
        "git switch -qc mine",
        "git switch -c mine --no-track up/main",
        "git switch --detach up/main",
        "git checkout v1",
        "git checkout up/main",
        "git checkout 1a2b3c4",
        "git checkout HEAD~2",
        "git checkout README",
        "git checkout up/main gone.rs",
        "git checkout -- gone",
        "git branch -rd up/main",
    ] {
        assert_eq!(asked(&fixture, script), [], "{script}");
    }
}

#[test]
fn the_config_is_that_of_the_repository_where_git_runs() {
    let fixture = Fixture::new();
    fixture.bash("git init -q sub && mkdir sub/src").ok();
    for (script, config) in [
        ("cd sub/src && git push -u origin main", "sub/.git/config"),
        ("git -C sub config user.name A", "sub/.git/config"),
        ("git push -u ./sub main", ".git/config"),
    ] {
        let config = on(&fixture, Kind::Write, config);
        assert_eq!(asked(&fixture, script), config, "{script}");
    }
    let new = "git init new && cd new && git remote add origin ../a";
    assert_eq!(asked(&fixture, new), []);
}

#[test]
fn bun_asks_to_list_the_folders_above_the_workspace_and_gets_no_more() {
    let fixture = Fixture::new();
    fixture.write("~/docs/notes", "x");
    assert_eq!(asked(&fixture, "npm run bun"), []);
    let permits = asked(&fixture, "bun run dev");
    assert_eq!(permits, on(&fixture, Kind::Read, "~/.DS_Store"));
    for (permits, lists) in [(permits, true), (Vec::new(), false)] {
        let sandbox = world::sandbox(world::access(&fixture), Class::Other, &permits);
        let seatbelt = world::seatbelt(&sandbox);
        for folder in fixture.path("~/src").ancestors().take(3) {
            assert_eq!(seatbelt.reads(folder), lists, "{folder:?}");
        }
        assert!(!seatbelt.reads(fixture.path("~/docs")));
        assert!(!seatbelt.reads(fixture.path("~/docs/notes")));
    }

    let fixture = Fixture::new();
    fixture.config("permissions.allow = ['Read(~/.DS_Store)']");
    assert_eq!(asked(&fixture, "bunx tsc"), []);
    assert!(world::printed(&fixture, &[], "make").reads(&fixture.home));
}

#[test]
fn making_the_workspace_a_repository_asks_for_it() {
    let fixture = Fixture::new();
    fixture.bash("rm -rf .git").ok();
    for script in [
        "git init",
        "git init -b main",
        "git clone https://example.com/a .",
    ] {
        assert_eq!(
            asked(&fixture, script),
            on(&fixture, Kind::Write, ".git"),
            "{script}"
        );
    }
    for script in ["git init -q sub", "mkdir sub && cd sub && git init"] {
        assert_eq!(asked(&fixture, script), [], "{script}");
    }
    let config = fixture.path(".git/config");
    for (permits, writes) in [(asked(&fixture, "git init"), true), (Vec::new(), false)] {
        let sandbox = world::sandbox(world::access(&fixture), Class::Other, &permits);
        assert_eq!(world::seatbelt(&sandbox).writes(&config), writes);
    }
}

#[test]
fn a_push_over_https_asks_for_the_keychain() {
    let fixture = Fixture::new();
    fixture.write(KEYCHAIN, "x");
    assert_eq!(asked(&fixture, "git push"), []);
    fixture
        .bash("git remote add origin https://example.com/a")
        .ok();
    assert_eq!(
        asked(&fixture, "git push"),
        on(&fixture, Kind::Read, KEYCHAIN)
    );
}
