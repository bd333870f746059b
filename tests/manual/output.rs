//! Every subcommand that prints, at a terminal and into a pipe that nobody reads.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};

use crate::commands;
use crate::common::{Fixture, finish};

/// A use of each subcommand, with the status that it ends with. `exec` prints nothing of its own.
const USES: [(&str, i32); 26] = [
    ("--version", 0),
    ("profile -- ls", 0),
    ("explain 'cat: .env: Permission denied'", 0),
    ("doctor", 0),
    ("check -- 'git push'", 3),
    ("check --json -- ls", 0),
    ("check --batch < requests", 0),
    ("status", 0),
    ("mode", 0),
    ("zone", 0),
    ("rules", 0),
    ("rules add deny 'Bash(nc *)'", 0),
    ("rules remove 'Bash(nc *)'", 0),
    ("trust", 0),
    ("import", 0),
    ("test cases.toml", 1),
    ("grant read ~/notes", 0),
    ("grants", 0),
    ("grants list --json", 0),
    ("grants clear", 0),
    ("log", 0),
    ("undo --list", 0),
    ("diff 1", 0),
    ("install pi", 0),
    ("uninstall pi", 0),
    ("completions bash", 0),
];

/// A project in which each of [`USES`] has something to show.
fn busy() -> Fixture {
    let mut f = Fixture::new();
    f.env.push(("TERM", "xterm-256color".into()));
    f.write(".env", "x");
    f.write("~/notes", "x");
    f.write("requests", r#"{"tool":"ls"}"#);
    f.write("cases.toml", "deny = ['ls']");
    f.config("[permissions]\nask = ['Bash(terraform plan *)']\n[network]\noutbound = ['@forges']");
    f.run(&["exec", "--mode", "bypass", "--", "echo y > ~/notes"])
        .ok();
    f
}

fn pi_perm(f: &Fixture, words: &str) -> Command {
    let mut command = f.command("bash");
    command.args(["-c", &format!("exec pi-perm {words}")]);
    command
}

/// What a command shows on a terminal of this width.
fn screen(mut command: Command, columns: u16) -> String {
    let size = Winsize {
        ws_row: 24,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let pty = openpty(&size, None).unwrap();
    for end in [&pty.master, &pty.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
    }
    command.stdout(pty.slave.try_clone().unwrap());
    let mut child = command.stderr(pty.slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux reports the end as an error.
    let _ = File::from(pty.master).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap().replace("\r\n", "\n")
}

fn helps() -> impl Iterator<Item = String> {
    let all = commands().into_iter();
    all.map(|(words, _)| format!("{} --help", &words["pi-perm".len()..]))
}

#[test]
fn each_subcommand_has_a_use_here() {
    for (words, _) in commands() {
        let is_used = |(used, _): &(&str, _)| format!("pi-perm {used}").starts_with(&words);
        let is_quiet = ["pi-perm exec", "pi-perm grants revoke"].contains(&words.as_str());
        assert!(is_quiet || USES.iter().any(is_used), "{words}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_secret_that_stops_git_add_is_offered_to_gitignore_first() {
    let f = Fixture::new();
    f.write(".env", "x");
    assert!(f.exec("git add .").stderr.contains("name it in .gitignore"));
    f.exec("echo .env > .gitignore && git add .").ok();
    assert_eq!(f.bash("git ls-files").ok(), ".gitignore\nREADME\n");
}

#[test]
fn a_closed_pipe_changes_no_status_and_causes_no_complaint() {
    let f = busy();
    let uses = USES.map(|(words, status)| (words.to_owned(), status));
    for (words, status) in uses.into_iter().chain(helps().map(|words| (words, 0))) {
        let (_, nobody) = std::io::pipe().unwrap();
        let ran = finish(pi_perm(&f, &words).stdout(nobody));
        let complains = ran.stderr.contains("pipe") || ran.stderr.contains("panicked");
        assert!(ran.code == status && !complains, "{words}: {ran:#?}");
    }
    let (_, nobody) = std::io::pipe().unwrap();
    let refused = finish(pi_perm(&f, "exec -- cat ~/notes").stderr(nobody));
    assert_eq!(refused.code, 126);
}

#[test]
fn with_no_color_there_is_no_escape_sequence() {
    let mut f = busy();
    assert!(screen(pi_perm(&f, "--help"), 80).contains('\x1b'));
    f.env.push(("NO_COLOR", "1".into()));
    let failures = ["exec -- cat ~/notes", "--no-such-flag"];
    let uses = USES.iter().map(|(words, _)| *words).chain(failures);
    for words in uses.map(str::to_owned).chain(helps()) {
        let shown = screen(pi_perm(&f, &words), 80);
        assert!(
            !shown.is_empty() && !shown.contains('\x1b'),
            "{words}: {shown}"
        );
    }
}

/// Columns are folded to fit. Other lines are left whole, since many are there to be pasted.
#[test]
fn a_narrow_terminal_loses_no_word_and_its_columns_fit() {
    let mut f = busy();
    f.env.push(("NO_COLOR", "1".into()));
    let in_columns = ["doctor", "status", "mode", "zone", "rules"];
    let uses = in_columns.into_iter().map(str::to_owned);
    for words in uses.chain(helps()) {
        let [narrow, wide] = [40, 200].map(|columns| screen(pi_perm(&f, &words), columns));
        let letters = |text: &str| String::from_iter(text.split_whitespace());
        assert_eq!(letters(&narrow), letters(&wide), "{words}");
        let fits = |line: &str| {
            let last = line.split_whitespace().last().unwrap_or_default();
            line.chars().count() <= 40 || last.len() > 24 || line.contains("pi-perm ")
        };
        assert!(narrow.lines().all(fits), "{words}:\n{narrow}");
    }
    for (words, _) in USES {
        let shown = screen(pi_perm(&f, words), 1);
        assert!(
            !shown.is_empty() && !shown.contains("panicked"),
            "{words}: {shown}"
        );
    }
}
