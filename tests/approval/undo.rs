//! Snapshots written through the library, and put back by the real binary.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use pi_perm::internals::store::undo::{Journal, Limits, Notice};

use crate::common::Fixture;
use crate::{host, json_lines};

/// Runs `script` in plain bash as a guarded command would run: `paths` are kept first.
fn change(f: &Fixture, paths: &[&str], script: &str) -> String {
    let mut journal = Journal::new(&host(f), script);
    for path in paths {
        assert_eq!(journal.before_change(&f.path(path)).unwrap().notices, []);
    }
    f.bash(script).ok();
    let id = journal.id().unwrap();
    journal.finish().unwrap();
    id.to_string()
}

/// Every name, type, mode, link target and checksum under `~/out`.
pub fn outside(f: &Fixture) -> String {
    let script = "cd ~/out && find . -printf '%p %y %m %l\\n' | sort && \
                  find . -type f -exec cksum {} + | sort";
    f.bash(script).ok()
}

pub fn listed(f: &Fixture) -> Vec<String> {
    let snapshots = json_lines(&f.run(&["undo", "--list", "--json"]).ok());
    snapshots
        .iter()
        .map(|s| s["command"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn bytes_mode_link_target_and_absence_come_back() {
    let f = Fixture::as_tester();
    f.bash(
        "mkdir -p ~/out/dir && cd ~/out && printf 'a\\0\\377' >a && echo b >b && echo c >c && \
            chmod 751 b && ln -s a link && echo d >d",
    )
    .ok();
    let before = outside(&f);
    let paths = ["a", "b", "c", "d", "dir", "link", "new"].map(|name| format!("~/out/{name}"));
    let id = change(
        &f,
        &paths.each_ref().map(String::as_str),
        "cd ~/out && echo x >a && chmod 600 b && rm c d && mkdir d && echo in >d/in && \
         rmdir dir && echo file >dir && ln -sf b link && mkdir -p new/deep && echo n >new/deep/n && \
         chmod 555 new/deep",
    );
    assert_ne!(outside(&f), before);
    f.run(&["undo", &id]).ok();
    assert_eq!(outside(&f), before);
    assert_eq!(listed(&f), [""; 0]);
}

#[test]
fn a_renamed_folder_comes_back_even_if_it_was_then_edited() {
    let f = Fixture::as_tester();
    f.write("~/out/a/sub/file", "one");
    fs::write(f.path("~/out/a").join(OsStr::from_bytes(b"\xff\n")), "odd").unwrap();
    let before = outside(&f);
    let mut journal = Journal::new(&host(&f), "mv");
    journal.before_attributes(&f.path("~/out/a")).unwrap();
    f.bash("chmod 700 ~/out/a").ok();
    journal.before_change(&f.path("~/out/a")).unwrap();
    journal.before_change(&f.path("~/out/b")).unwrap();
    f.bash("mv ~/out/a ~/out/b").ok();
    journal.before_change(&f.path("~/out/b/sub/file")).unwrap();
    f.write("~/out/b/sub/file", "two");
    journal.finish().unwrap();
    f.run(&["undo", "--all"]).ok();
    assert_eq!(outside(&f), before);
}

#[test]
fn all_goes_newest_first_and_the_oldest_cannot_jump_the_queue() {
    let f = Fixture::as_tester();
    f.write("~/out/a", "0");
    let first = change(&f, &["~/out/a"], "printf 1 >~/out/a");
    change(&f, &["~/out/a"], "printf 2 >~/out/a");
    assert_eq!(listed(&f), ["printf 2 >~/out/a", "printf 1 >~/out/a"]);
    assert_eq!(f.run(&["undo", &first]).code, 1);
    assert!(f.run(&["undo"]).ok().contains("printf 2"));
    assert_eq!(f.read("~/out/a"), "2");
    for _ in 0..2 {
        f.run(&["undo", "--all"]).ok();
        assert_eq!(f.read("~/out/a"), "0");
    }
}

#[test]
fn a_later_change_is_overwritten_only_by_force_and_even_then_kept() {
    let f = Fixture::as_tester();
    f.write("~/out/a", "old");
    let id = change(
        &f,
        &["~/out/a", "~/out/new"],
        "printf cmd >~/out/a; mkdir ~/out/new",
    );
    // The same size and time, so that only the contents tell.
    f.bash("cd ~/out && cp -p a ~/stamp && printf you >a && touch -r ~/stamp a && echo >new/mine")
        .ok();
    let edited = outside(&f);

    let ran = f.run(&["undo", &id]);
    assert_eq!(ran.code, 1);
    for part in ["out/a has changed", "new/mine has changed", "--force"] {
        assert!(ran.stderr.contains(part), "{ran:?}");
    }
    assert_eq!(outside(&f), edited);

    f.run(&["undo", "--force", &id]).ok();
    assert_eq!(
        (f.read("~/out/a").as_str(), f.exists("~/out/new")),
        ("old", false)
    );
    let replaced = json_lines(&f.run(&["undo", "--replaced", "--json"]).ok());
    f.run(&["undo", &replaced[0]["id"].to_string()]).ok();
    assert_eq!(outside(&f), edited);
}

#[test]
fn undo_does_not_write_through_a_link_put_in_a_folders_place() {
    let f = Fixture::as_tester();
    f.write("~/out/dir/a", "old");
    f.write("~/other/a", "other");
    let id = change(&f, &["~/out/dir/a"], "rm ~/out/dir/a");
    f.bash("rmdir ~/out/dir && ln -s ~/other ~/out/dir").ok();
    let ran = f.run(&["undo", "--force", &id]);
    assert!(ran.code == 125 && ran.stderr.contains("symlink"), "{ran:?}");
    assert_eq!(f.read("~/other/a"), "other");
    assert_eq!(listed(&f).len(), 1);
}

#[test]
fn hard_links_stay_linked() {
    let f = Fixture::as_tester();
    f.write("~/out/a", "old");
    f.bash("ln ~/out/a ~/out/b").ok();
    let id = change(&f, &["~/out/a"], "echo longer >~/out/a");
    f.run(&["undo", &id]).ok();
    assert_eq!([f.read("~/out/a"), f.read("~/out/b")], ["old", "old"]);
}

#[test]
fn an_unfinished_journal_is_undone_unless_the_file_changed_after_it_ended() {
    for edited_later in [false, true] {
        let f = Fixture::as_tester();
        f.write("~/out/a", "old");
        let mut journal = Journal::new(&host(&f), "killed");
        journal.before_change(&f.path("~/out/a")).unwrap();
        f.write("~/out/a", "half");
        let running = f.run(&["undo", "--force", "1"]);
        assert!(
            running.code == 1 && running.stderr.contains("still running"),
            "{running:?}"
        );
        drop(journal);
        if edited_later {
            std::thread::sleep(Duration::from_millis(100));
            f.write("~/out/a", "mine");
        }
        let expected = if edited_later {
            (1, "mine")
        } else {
            (0, "old")
        };
        assert_eq!(
            (f.run(&["undo", "1"]).code, f.read("~/out/a").as_str()),
            expected
        );
    }
}

#[test]
fn a_background_jobs_changes_get_their_own_snapshot() {
    let f = Fixture::as_tester();
    f.write("~/out/a", "0");
    let mut journal = Journal::new(&host(&f), "job");
    for contents in ["1", "2"] {
        journal.before_change(&f.path("~/out/a")).unwrap();
        f.write("~/out/a", contents);
        journal.finish().unwrap();
    }
    assert_eq!(listed(&f).len(), 2);
    f.run(&["undo", "--all"]).ok();
    assert_eq!(f.read("~/out/a"), "0");
}

#[test]
fn size_limits_evict_the_oldest_and_skip_what_is_too_big() {
    let f = Fixture::as_tester();
    let limits = Limits {
        total_bytes: 100,
        file_bytes: 60,
        ..Limits::default()
    };
    let overwrite = |size: usize| {
        let file = f.write("~/out/a", "x".repeat(size));
        let mut journal = Journal::new(&host(&f), size.to_string()).with_limits(limits);
        let kept = journal.before_change(&file).unwrap();
        f.write("~/out/a", "new");
        journal.finish().unwrap();
        kept.notices
    };
    assert_eq!([overwrite(50), overwrite(40)], [[], []]);
    assert!(matches!(overwrite(60)[..], [Notice::Evicted { id: 1, .. }]));
    assert_eq!(overwrite(61), [Notice::TooBig(f.path("~/out/a"))]);

    let ran = f.run(&["undo", "4"]);
    assert!(
        ran.code == 1 && ran.stdout.contains("no copy was kept"),
        "{ran:?}"
    );
    assert_eq!(f.read("~/out/a"), "new");
}

#[test]
fn the_only_copy_of_a_big_file_is_never_removed() {
    let f = Fixture::as_tester();
    f.bash("mkdir ~/out && truncate -s 101M big").ok();
    let id = change(&f, &["~/out/big"], "mv big ~/out/big");
    let ran = f.run(&["undo", "--force", &id]);
    assert!(
        ran.code == 1 && ran.stderr.contains("would be lost"),
        "{ran:?}"
    );
    assert!(f.exists("~/out/big"));
}

#[test]
fn an_undo_killed_halfway_is_finished_by_running_it_again() {
    let f = Fixture::as_tester();
    for n in 100..400 {
        f.write(&format!("~/out/dir/{n}"), n.to_string().repeat(1000));
    }
    let before = outside(&f);
    let id = change(
        &f,
        &["~/out/dir", "~/out/moved"],
        "mv ~/out/dir ~/out/moved",
    );

    let mut undoing = f.pi_perm(&["undo", &id]).spawn().unwrap();
    while !f.exists("~/out/dir/110") {
        assert_eq!(undoing.try_wait().unwrap(), None);
    }
    undoing.kill().unwrap();
    undoing.wait().unwrap();
    // On a busy machine it may have got to the end before the signal did.
    if !listed(&f).is_empty() {
        f.run(&["undo", &id]).ok();
    }
    assert_eq!(outside(&f), before);
}

#[test]
fn an_undo_with_no_room_to_write_loses_nothing() {
    let f = Fixture::as_tester();
    let old = "old\n".repeat(10_000);
    f.write("~/out/a", &old);
    let id = change(&f, &["~/out/a"], "echo new >~/out/a");
    let changed = outside(&f);
    let ran = f.bash(&format!("{} pi-perm undo {id}", crate::room_for(8)));
    assert!(
        ran.code == 125 && ran.stderr.contains("cannot restore"),
        "{ran:?}"
    );
    assert_eq!(outside(&f), changed);
    f.run(&["undo", &id]).ok();
    assert_eq!(f.read("~/out/a"), old);
}

#[test]
fn snapshots_are_private_and_hold_no_token() {
    let f = Fixture::as_tester();
    change(&f, &["~/a"], "TOKEN=CANARY touch ~/a");
    crate::assert_no_canary_is_stored(&f);
    let state = fs::metadata(f.path("~/.local/state/pi-perm")).unwrap();
    assert_eq!(state.permissions().mode() & 0o777, 0o700);
}
