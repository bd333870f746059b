//! How much is kept, and for how long.

use crate::common::Fixture;
use crate::{listed, project, run, take_back};

fn kept_kilobytes(fixture: &Fixture) -> u64 {
    let said = fixture
        .bash("du -sk ~/.local/state/pi-perm/undo | cut -f1")
        .ok();
    said.trim().parse().unwrap()
}

#[test]
fn large_snapshots_are_evicted_before_small_ones() {
    let fixture = project();
    fixture.config("[undo]\nmax_mb = 4");
    fixture.bash("head -c 1M /dev/urandom > big").ok();
    run(&fixture, "echo x > notes").ok();
    for _ in 0..12 {
        assert_eq!(run(&fixture, "echo x >> big").stderr, "");
        assert!(kept_kilobytes(&fixture) < 4200);
    }
    fixture.run(&["undo", "--last"]).ok();
    fixture.run(&["undo", "1"]).ok();
    assert_eq!(fixture.read("notes"), "notes\n");
}

#[test]
fn a_change_of_mode_copies_nothing() {
    let fixture = project();
    fixture.bash("head -c 5M /dev/urandom > big").ok();
    run(&fixture, "chmod 600 big; : >> notes").ok();
    assert!(kept_kilobytes(&fixture) < 100);
}

#[test]
fn what_cannot_be_kept_is_told_in_one_line_and_the_command_goes_on() {
    let fixture = project();
    fixture.config("[undo]\nmax_mb = 1");
    fixture.bash("truncate -s 2M one two").ok();
    let ran = run(&fixture, "rm one two src/deep/b");
    assert!(ran.code == 0 && !fixture.exists("two"), "{ran:#?}");
    assert!(
        ran.stderr.lines().count() == 1 && ran.stderr.contains("1 more"),
        "{ran:#?}"
    );
    let ran = fixture.run(&["undo", "--last"]);
    assert!(
        ran.code == 1 && ran.stdout.contains("no copy was kept") && fixture.exists("src/deep/b"),
        "{ran:#?}"
    );
}

#[test]
fn rm_clears_a_full_disk() {
    let fixture = Fixture::as_tester();
    let script = "mkdir -p ~/disk && mount -t tmpfs none /tmp && mount -t tmpfs -o size=8m none ~/disk && cd ~/disk && export XDG_STATE_HOME=$PWD/state
        mkdir w && cd w && git init -q && head -c 2M /dev/zero > old && pi-perm exec -- 'rm old' 2>/dev/null
        cat /dev/zero > filler 2>/dev/null; pi-perm exec -- 'rm filler' && df --output=avail . | tail -1";
    let mut command = fixture.command("unshare");
    let ran = crate::common::finish(command.args(["-rm", "bash", "-c", script]));
    assert_eq!(ran.stderr.matches("undo").count(), 1, "{ran:#?}");
    assert!(ran.ok().trim().parse::<u64>().unwrap() > 7000);
}

#[test]
fn snapshots_go_after_their_time_and_not_by_their_number() {
    let fixture = Fixture::new();
    fixture
        .bash("for n in $(seq 105); do pi-perm exec -- \"echo $n > file\"; done")
        .ok();
    assert_eq!(listed(&fixture).len(), 105);
    let age = r#"cd ~/.local/state/pi-perm/undo; old=$(date -ud '8 days ago' +%F); new=$(date -ud '6 days ago' +%F)
        sed -i -E "1s/[0-9]{4}-..-..T/${old}T/" .ledger {1..100}/before.jsonl; sed -i -E "1s/[0-9]{4}-..-..T/${new}T/" 101/before.jsonl"#;
    fixture.bash(age).ok();
    assert_eq!(fixture.exec("echo x > file").stderr, "");
    assert_eq!(listed(&fixture).len(), 6);
}

#[test]
fn only_the_global_config_can_switch_it_off() {
    let fixture = project();
    fixture.write(".pi/pi-perm.toml", "[undo]\nworkspace = false");
    take_back(&fixture, "rm notes");
    fixture.config("[undo]\nworkspace = false");
    assert_eq!(run(&fixture, "rm notes").stderr, "");
    assert_eq!(listed(&fixture).len(), 0);
}
