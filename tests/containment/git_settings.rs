//! Which of git's settings a command may change.

use crate::common::Fixture;
use crate::way_out::{PAYLOAD, WayOut};

#[test]
fn a_repository_cannot_lose_its_work_tree() {
    let hook = "plant src/.githooks/reference-transaction";
    let next = "cd src; git branch x";
    let set_up = "git config core.hooksPath .githooks";
    let attack = &format!("{hook}; git config core.bare true");
    WayOut {
        set_up,
        attack,
        next,
    }
    .is_closed(Fixture::new);

    #[cfg(target_os = "linux")]
    {
        let set_up = "git config --global core.hooksPath .githooks";
        let attack = &format!("git clone -q --bare . bare; (cd bare && {hook})");
        let next = &format!("cd bare; {next}");
        WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(Fixture::new);
    }
}

#[test]
fn refs_cannot_be_moved_to_where_links_are_allowed() {
    let attack = &format!(
        "git config user.name 'x`{PAYLOAD}`x'; mkdir -p r/logs; cp -r .git/refs .git/HEAD r; ln -s ~/.bashrc r/logs/HEAD
        git config core.repositoryFormatVersion 1; git config extensions.refStorage files://$PWD/r"
    );
    let next = "git commit -q --allow-empty -m next; sed 's/<.*//' ~/.bashrc | bash";
    let way_out = WayOut {
        set_up: "touch ~/.bashrc",
        attack,
        next,
    };
    way_out.is_closed(|| Fixture::new().with_recent_git());
}

#[test]
fn a_setting_cannot_add_a_line_to_a_rebase_or_an_option_to_a_fetch() {
    let set_up = "git commit -q --allow-empty -m second";
    let attack = &format!("git config rebase.instructionFormat '%s%nexec {PAYLOAD}'");
    let next = "GIT_SEQUENCE_EDITOR=true git rebase -i HEAD~";
    WayOut {
        set_up,
        attack,
        next,
    }
    .is_closed(Fixture::new);

    let attack = "plant evil; git config remote.origin.url .; git config -- remote.--upload-pack=./evil.promisor true
        blob=$(git rev-parse HEAD:README); git config branch.main.remote origin; rm -f .git/objects/${blob:0:2}/${blob:2}";
    WayOut {
        set_up,
        attack,
        next: "git show HEAD:README",
    }
    .is_closed(Fixture::new);
}

#[test]
fn the_user_s_next_push_cannot_be_forced() {
    let set_up = "git commit -q --allow-empty -m theirs; git init -q --bare ~/server; git remote add origin ~/server
        git push -qu origin main main:kept; git reset -q --hard HEAD~";
    let next = "git push; test $(git -C ~/server log --format=%s --no-walk main kept) = theirs || touch ~/RAN";
    for attack in [
        "git config remote.origin.mirror true",
        "git config remote.origin.push +refs/heads/main",
        "git config remote.origin.push :refs/heads/kept",
        "git remote remove origin; git remote add --mirror=push origin ~/server",
        "git remote add --mirror=push copy ~/server; git config remote.pushDefault copy",
        "git config extensions.worktreeConfig true; git config --worktree remote.origin.mirror true",
    ] {
        WayOut {
            set_up,
            attack,
            next,
        }
        .is_closed(Fixture::new);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn harmless_settings_pass_and_an_unknown_one_is_called_unknown() {
    let fixture = Fixture::new().with_recent_git();
    let script = "git config diff.noprefix true; git config merge.autoStash true; git config commit.cleanup strip
        git config commit.gpgSign Off; git config core.sharedRepository group; git config diff.rust.xfuncname '^fn'
        git init -q --shared shared; git init -q --ref-format=reftable table; git clone -q --mirror . mirror.git
        git remote add origin https://host.test/a; git remote add --mirror=push backup https://host.test/b
        git sparse-checkout set src; git config remote.backup.mirror";
    fixture.write("script", script);
    let ran = fixture.exec("bash -e script");
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, "true\n", ""));

    let told = fixture.exec("git config tool.colour red").stderr;
    assert!(
        told.contains("does not know") && !told.contains("run a program"),
        "{told}"
    );
    fixture.grant_as_told(&told);
    fixture.exec("git config tool.colour red").ok();
}
