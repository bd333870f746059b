//! Random scripts of stub programs, run in real bash and compared with what was read.
//!
//! The only programs on the path are the stubs `p` and `m`, which log their arguments. Scripts run
//! in an empty scratch folder and hold no `/`, so they can touch nothing outside it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fastrand::Rng;
use pi_perm::internals::classify::{Effects, Part, PathOp};

use crate::fixture::{Fixture, rounds};

/// In these, `C` stands for a command, `W` for a word and `S` for a simple command.
const COMMANDS: &[&str] = &[
    "S",
    "S",
    "S",
    "S",
    "C; C",
    "C\nC",
    "C && C",
    "C || C",
    "S | S | S\nC",
    "S |\nC",
    "! S",
    "(C)",
    "{ C; }",
    "{ C\n} >f",
    "time S",
    "S & wait",
    "if C; then C; else C; fi",
    "v=W; C",
    "v=W S",
    "for v in W W; do C; done",
    "while C; do C; break; done",
    "case W in a|W) C;; *) C;; esac",
    "g() { C; }; g",
    "[[ W == W ]] || C",
    "[ W ] && C",
    "S # W\nC",
    "S <<E\n W\nE\nC",
    "S <<'E' | S\nW\nE",
    "S <<-E; S\n\tW\n\tE\nC",
    "S <<< W",
    "eval 'p a'; C",
    "a=(W W); C",
    "((1)) && C",
    "command S",
    "S 2>&1 W",
    "S >f W",
    ">g S",
];
const SIMPLE: &[&str] = &[
    "p W", "p W W", "m", "m W", "\\m", "'m' W", "p - W", "m\\\n W",
];
const WORDS: &[&str] = &[
    "a",
    "b",
    "-x",
    "WW",
    "'a b'",
    "\"W\"",
    "\"a W\"",
    "''",
    "$v",
    "\"$v\"",
    "${v}",
    "$(C)",
    "\"$(C)\"",
    "`S`",
    "<(S)",
    "${u:-W}",
    "${v#W}",
    "$((1+2))",
    "$'a\\x2d\\''",
    "\\ ",
    "\\#",
    "a#",
    "\\\n",
    "{a,b}",
    "{1..2}",
    "{}",
    "\\$",
    "\\\\",
    "\\\"",
    "a=b",
    "é",
];
/// Dropped into a script at random, to reach the cases that no grammar would write.
const NOISE: &[&str] = &[
    " ", "\n", "\t", "\r", "\\", "\\\n", "'", "\"", "`", "$", "#", " #", "(", ")", "{", "}", ";",
    "|", "<", ">", "E", "\nE\n", "-", "=", ",", "!", "[", "]", "2", ";m;", "$(m)",
];

fn grow(random: &mut Rng, choices: &[&str], depth: u32, script: &mut String) {
    // The first few choices of each kind nest least.
    let choices = if depth == 0 { &choices[..3] } else { choices };
    for c in choices[random.usize(..choices.len())].chars() {
        match c {
            'C' => grow(random, COMMANDS, depth.saturating_sub(1), script),
            'S' => grow(random, SIMPLE, depth, script),
            'W' => grow(random, WORDS, depth.saturating_sub(1), script),
            _ => script.push(c),
        }
    }
}

fn script(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut script = String::new();
    grow(&mut random, &COMMANDS[3..], 3, &mut script);
    // A damaged `break` would loop for ever, and a damaged function may call itself.
    let damage = match script.contains("while") || script.contains("g()") {
        true => 0,
        false => random.usize(..3),
    };
    for _ in 0..damage {
        let at = script.floor_char_boundary(random.usize(..=script.len()));
        script.insert_str(at, NOISE[random.usize(..NOISE.len())]);
    }
    script
}

struct Bash {
    program: PathBuf,
    stubs: PathBuf,
    log: PathBuf,
}

impl Bash {
    fn new(home: &Path) -> Self {
        let path = std::env::var_os("PATH").unwrap();
        let mut places = std::env::split_paths(&path).map(|folder| folder.join("bash"));
        let (stubs, log) = (home.join("stubs"), home.join("log"));
        fs::create_dir(&stubs).unwrap();
        for name in ["p", "m"] {
            let stub = format!(
                "#!/bin/sh\nline={name}; for a; do line=\"$line $a\"; done\n\
                 printf '%s\\0' \"$line\" >>'{}'\n",
                log.display()
            );
            fs::write(stubs.join(name), stub).unwrap();
            fs::set_permissions(stubs.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let program = places.find(|place| place.is_file()).unwrap();
        Self {
            program,
            stubs,
            log,
        }
    }

    /// The commands that ran, and the files that were created.
    fn run(&self, script: &str, folder: &Path) -> (Vec<String>, Vec<PathBuf>) {
        fs::remove_dir_all(folder).unwrap();
        fs::create_dir(folder).unwrap();
        fs::write(&self.log, "").unwrap();
        // Every job inherits descriptor 9, so the output ends only when the last of them has.
        Command::new(&self.program)
            .args(["-c", "exec 9>&1; exec \"$0\" -c -- \"$1\""])
            .args([self.program.as_os_str(), script.as_ref()])
            .env_clear()
            .env("PATH", &self.stubs)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let log = String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned();
        let files = fs::read_dir(folder).unwrap().map(|f| f.unwrap().path());
        let commands = log.split_terminator('\0').map(String::from);
        (commands.collect(), files.collect())
    }
}

/// Whether some part is this very command, or the same program with arguments that were not known.
fn accounts_for(effects: &Effects, ran: &str) -> bool {
    let mut spellings = effects.parts.iter().flat_map(|part| {
        // The first spellings are as written, and the rest are expanded.
        let expanded = part.spellings.deny.last();
        let unknown = expanded.is_some_and(|text| text.contains(['$', '<', '{', '*', '[']));
        part.spellings.deny.iter().map(move |text| (text, unknown))
    });
    let program = |text: &str| text.split(' ').next().map(String::from);
    spellings.any(|(text, unknown)| text == ran || (unknown && program(text) == program(ran)))
}

/// Whether some part writes this file, or a file whose name was not known.
fn writes(effects: &Effects, file: &Path) -> bool {
    let is_redirect = |part: &&Part| part.spellings.deny.iter().all(|it| it.starts_with('>'));
    let mut redirects = effects.parts.iter().filter(is_redirect);
    redirects.any(|part| match &part.paths[..] {
        [used] => used.action == PathOp::Write && file.starts_with(&used.path),
        paths => paths.is_empty(),
    })
}

#[test]
fn every_command_that_bash_runs_was_seen_or_the_script_is_opaque() {
    let fixture = Fixture::new();
    let bash = Bash::new(&fixture.host.home);
    let (mut compared, mut wrong) = (0, Vec::new());
    let rounds = rounds(1_000);
    for seed in 0..rounds {
        let script = script(seed);
        let effects = fixture.read(&script);
        if effects.opaque.is_some() {
            continue;
        }
        let (commands, files) = bash.run(&script, &fixture.host.cwd);
        compared += u64::from(!commands.is_empty());
        let unseen = commands.iter().find(|ran| !accounts_for(&effects, ran));
        let unwritten = files.iter().find(|file| !writes(&effects, file));
        if unseen.is_some() || unwritten.is_some() {
            wrong.push(format!("seed {seed}: {script:?} {unseen:?} {unwritten:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(
        compared > rounds / 2,
        "only {compared} scripts were compared"
    );
}
