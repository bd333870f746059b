//! Undoing what a sandboxed command changed.

use std::fs;
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::common::{Fixture, Ran, eventually};
use crate::prompt::converse;
use crate::undo::{listed, outside};
use crate::*;

fn unprompted(script: &str) -> [&str; 5] {
    ["exec", "--mode", "bypass", "--", script]
}

fn exec(f: &Fixture, script: &str) -> Ran {
    f.run(&unprompted(script))
}

/// Runs a script until `ready`, and then kills it and its guard.
fn kill_when(f: &Fixture, script: &str, ready: impl Fn() -> bool) {
    let mut child = f
        .pi_perm(&unprompted(script))
        .process_group(0)
        .spawn()
        .unwrap();
    while !ready() {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL).unwrap();
    child.wait().unwrap();
}

fn undo_once_idle(f: &Fixture) {
    eventually("undo succeeds", || f.run(&["undo", "--all"]).code == 0);
}

#[test]
fn every_kind_of_change_is_undone() {
    let f = Fixture::new();
    f.bash(
        "mkdir -p ~/out/{dir/sub,gone/sub} && cd ~/out && ln -s a link && \
            for n in a b c d e f dir/sub/g gone/sub/h; do echo $n >$n; done",
    )
    .ok();
    let before = outside(&f);
    f.write(
        "change.sh",
        "cd ~/out; echo 1 >a; echo 2 >>a; sed -i s/b/x/ b; chmod 600 c; truncate -s0 d; mv e f
         ln -sf b link; ln c hard; mv dir moved; echo 3 >moved/sub/g; rm -r gone; mkdir -p new/deep
         echo 4 >new/deep/file",
    );
    exec(&f, "sh -e change.sh").ok();
    assert_eq!(listed(&f), ["sh -e change.sh"]);
    let ran = converse(f.pi_perm(&["undo"]), "", &["1\n"]);
    assert_says(&ran.ok(), "Undid 1");
    assert_eq!(outside(&f), before);
}

#[test]
fn a_granted_write_is_undone_with_the_folders_made_for_it() {
    let f = Fixture::new();
    f.write("write.sh", "mkdir -p ~/a/b && echo new >~/a/b/file");
    f.run(&["grant", "write", "~/a/b/file", "--command", "sh write.sh"])
        .ok();
    f.exec("sh write.sh").ok();
    f.run(&["undo", "--all"]).ok();
    assert!(!f.exists("~/a"));
}

#[test]
fn scratch_and_caches_are_not_kept() {
    let f = Fixture::new();
    exec(
        &f,
        "echo >$TMPDIR/a; mkdir -p ~/.cache/tool; echo >~/.cache/tool/a",
    )
    .ok();
    assert_eq!(listed(&f), [""; 0]);
}

#[test]
fn the_user_is_told_of_a_file_too_big_to_keep() {
    let f = Fixture::new();
    f.bash("truncate -s 101M ~/big").ok();
    let ran = exec(&f, "rm ~/big");
    assert_says(&ran.stderr, "too big");
    assert!(ran.code == 0 && !f.exists("~/big"));
}

#[test]
fn a_command_that_was_killed_can_be_undone() {
    let f = Fixture::new();
    f.write("~/out/a", "old");
    kill_when(&f, "printf new >~/out/a; sleep 60", || {
        f.read("~/out/a") == "new"
    });
    undo_once_idle(&f);
    assert_eq!(f.read("~/out/a"), "old");
}

#[test]
fn a_kill_in_the_middle_of_a_snapshot_loses_nothing() {
    let f = Fixture::new();
    for n in 0..500 {
        f.write(&format!("~/out/dir/{n}"), n.to_string().repeat(5000));
    }
    let before = outside(&f);
    let copies = f.path("~/.local/state/pi-perm/undo/1/bytes");
    let has_begun = || fs::metadata(&copies).is_ok_and(|found| found.len() > 0);
    kill_when(&f, "mv ~/out/dir ~/out/moved; sleep 60", has_begun);
    undo_once_idle(&f);
    assert_eq!(outside(&f), before);

    exec(&f, "rm ~/out/dir/7").ok();
    f.run(&["undo", "--all"]).ok();
    assert_eq!(outside(&f), before);
}

#[test]
fn with_no_room_for_the_copy_the_change_is_refused() {
    let f = Fixture::new();
    let big = "old\n".repeat(100_000);
    f.write("~/out/big", &big);
    f.write("~/out/small", "old");
    let script = "printf new >~/out/small; printf new >~/out/big";
    let ran = f.bash(&format!(
        "{} pi-perm exec --mode bypass -- '{script}'",
        room_for(64)
    ));
    assert!(ran.code == 1 && ran.stderr.contains("undo"), "{ran:?}");
    assert_eq!(
        (f.read("~/out/small").as_str(), f.read("~/out/big") == big),
        ("new", true)
    );
    f.run(&["undo", "--all"]).ok();
    assert_eq!(f.read("~/out/small"), "old");
}

#[test]
fn extended_attributes_and_times_come_back() {
    let f = Fixture::new();
    let paths =
        ["edited", "removed", "retagged", "touched", "dir"].map(|name| format!("~/out/{name}"));
    f.bash(
        "mkdir -p ~/out/dir && cd ~/out && touch -t 202001010000 edited removed retagged touched",
    )
    .ok();
    for path in &paths {
        xattr::set(f.path(path), "user.tag", b"old\0\xff").unwrap();
    }
    f.bash("chmod 444 ~/out/re*").ok();
    let look = || {
        paths.each_ref().map(|path| {
            let path = f.path(path);
            let values = ["user.tag", "user.new"].map(|name| xattr::get(&path, name).ok());
            let found = path.metadata().ok().filter(|found| found.is_file());
            (
                values,
                found.map(|it| (it.modified().unwrap(), it.permissions())),
            )
        })
    };
    let before = look();
    let tag = match cfg!(target_os = "macos") {
        true => "xattr -w user.new 1 ~/out/retagged ~/out/dir",
        false => {
            r#"python3 -c 'import os; [os.setxattr(p, "user.new", b"1") for p in ["retagged", "dir"]]'"#
        }
    };
    let script = format!(
        "cd ~/out && echo new >edited && rm -f removed && touch touched dir && \
         chmod 644 retagged && {tag} && chmod 444 retagged"
    );
    exec(&f, &script).ok();
    assert!(look().iter().zip(&before).all(|(now, was)| now != was));
    f.run(&["undo", "--all"]).ok();
    assert_eq!(look(), before);
}

#[test]
fn a_big_file_comes_back_though_its_size_and_time_never_changed() {
    let f = Fixture::new();
    f.bash("mkdir ~/out && truncate -s 5M ~/out/big && touch -r ~/out/big stamp")
        .ok();
    let before = outside(&f);
    exec(&f, "echo new 1<>~/out/big; touch -r stamp ~/out/big").ok();
    assert_ne!(outside(&f), before);
    f.run(&["undo", "--all"]).ok();
    assert_eq!(outside(&f), before);
}
