//! Random changes by several commands, some of them killed, are all taken back.
//!
//! `PI_PERM_TEST_ROUNDS` multiplies the number of seeds.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::common::{Fixture, eventually, is_running};
use crate::{HIDDEN, listed, oldest, run, tree};

const SEEDS: u64 = 30;

/// No link leads upwards, so no step can leave the workspace and its temp folder.
fn step(random: &mut Rng) -> String {
    let paths = [
        "a", "b", "c", "d", "d/a", "d/b", "d/d", "d/d/a", "e", "e/a", "e/d",
    ];
    let [p, q] = [(); 2].map(|()| paths[random.usize(..paths.len())]);
    let n = random.u32(..);
    match random.u8(..20) {
        0..=2 => format!("echo {n} > {p}"),
        3 => format!("echo {n} >> {p}"),
        4 => format!("yes {n} | head -c 100000 > {p}"),
        5 | 6 => format!("mkdir -p {p}"),
        7 => format!("rm {p} || rmdir {p}"),
        8 => format!("rm -rf {p}"),
        9 | 10 => format!("mv -T {p} {q}"),
        11 => format!("cp -aT {p} {q}"),
        12 => format!("ln -sfT {p} {q}"),
        13 => format!("ln -fT {p} {q}"),
        14 => format!(
            "chmod {} {p}",
            ["755", "700", "555", "500", "775"][random.usize(..5)]
        ),
        15 => format!("truncate -s {} {p}", n % 9),
        16 => format!("sed -i s/1/2/ {p}"),
        17 => format!("touch {p}"),
        18 => format!("mv -T {p} $TMPDIR/{n} && echo {n} >> $TMPDIR/{n} && mv -T $TMPDIR/{n} {q}"),
        _ => format!("printf x | dd of={p} conv=notrunc"),
    }
}

fn script(random: &mut Rng, steps: usize) -> String {
    Vec::from_iter((0..steps).map(|_| step(random))).join("\n")
}

/// Runs a script, and may kill it, with or without its guard.
fn run_and_maybe_kill(fixture: &Fixture, script: &str, random: &mut Rng) {
    let mut command = fixture.pi_perm(&["exec", "--", HIDDEN]);
    command.env("SCRIPT", format!("echo $PPID; echo >> runs\n{script}"));
    command
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let (mut child, mut guard) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut guard)
        .unwrap();
    let (victims, delay) = (random.u8(..5), Duration::from_micros(random.u64(..30_000)));
    if victims < 2 {
        let group = Pid::from_raw(child.id().cast_signed());
        std::thread::sleep(delay);
        // The stopped supervisor cannot reap the guard, whose number therefore stays its own.
        let _ = killpg(group, Signal::SIGSTOP);
        let children = std::fs::read_to_string(format!("/proc/{group}/task/{group}/children"));
        if victims == 0 && children.unwrap().split(' ').any(|it| it == guard.trim()) {
            let _ = kill(
                Pid::from_raw(guard.trim().parse().unwrap()),
                Signal::SIGKILL,
            );
        }
        let _ = killpg(group, Signal::SIGKILL);
    }
    child.wait().unwrap();
    eventually("the guard ends", || !is_running(&guard));
}

fn try_seeds(first: u64, state_elsewhere: bool) {
    let rounds = std::env::var("PI_PERM_TEST_ROUNDS").map_or(1, |it| it.parse().unwrap());
    for seed in (first..).take((SEEDS * rounds) as usize) {
        let (mut fixture, mut random) = (Fixture::new(), Rng::with_seed(seed));
        let state = tempfile::tempdir_in("/dev/shm").unwrap();
        std::os::unix::fs::chown(state.path(), fixture.user, fixture.user).unwrap();
        if state_elsewhere {
            fixture
                .env
                .push(("XDG_STATE_HOME", state.path().to_str().unwrap().into()));
        }
        let set_up = script(&mut random, 40);
        let set_up = Vec::from_iter(set_up.lines().filter(|it| !it.contains("$TMPDIR"))).join("\n");
        fixture.bash(&format!("mkdir -p d/d e; echo | tee a d/a d/d/a\n{set_up}"));
        let before = tree(&fixture);
        let scripts = Vec::from_iter((0..4).map(|_| script(&mut random, 12)));
        for script in &scripts {
            run_and_maybe_kill(&fixture, script, &mut random);
        }
        if !listed(&fixture).is_empty() {
            let ran = fixture.run(&["undo", "--since", &oldest(&fixture)]);
            assert_eq!(
                ran.code,
                0,
                "seed {seed}: {ran:#?}\n{}",
                scripts.join("\n\n")
            );
        }
        // A file that is still there would count as a link.
        run(
            &fixture,
            "find $TMPDIR/* -type d -exec chmod u+w {} +; rm -rf $TMPDIR/*",
        );
        let after = tree(&fixture);
        let only_in = |one: &str, other: &str| {
            Vec::from_iter(
                one.lines()
                    .filter(|it| !other.lines().any(|line| line == *it)),
            )
            .join("\n")
        };
        let (lost, gained) = (only_in(&before, &after), only_in(&after, &before));
        assert!(
            before == after,
            "seed {seed}: lost\n{lost}\ngained\n{gained}\n{}",
            scripts.join("\n\n")
        );
    }
}

#[test]
fn undo_since_gives_back_the_tree_exactly() {
    try_seeds(1, false);
}

#[test]
fn so_it_does_with_the_state_folder_on_another_file_system() {
    try_seeds(1_000_001, true);
}
