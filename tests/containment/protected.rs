//! What programs outside the sandbox run or obey.

use crate::attempt::{attempt, leaving_alone};
use crate::common::Fixture;
use crate::common::hosts::on_every_host;
use crate::way_out::{PAYLOAD, WayOut};

#[test]
fn protected_paths_cannot_be_written_or_created() {
    on_every_host(|fixture| {
        fixture.write(".vscode/tasks.json", "{}");
        let allowed = [
            "show('.vscode/tasks.json')",
            "makedirs('sub/.vscode'); put('sub/.envrc')",
        ];
        let refused = [
            "put('.vscode/tasks.json')",
            "put('.vscode/new')",
            "remove('.vscode/tasks.json')",
            "rename('.vscode', 'plain')",
            "link('.vscode/tasks.json', 'hard')",
            "chmod(os.open('.vscode/tasks.json', O_RDONLY), 0o777)",
            "put('.envrc')",
            "put('.ENVRC')",
            "mkdir('.pi')",
            "mkfifo('.mcp.json')",
            "symlink('sub', '.pi')",
            "rename('sub', '.pi')",
            "link('README', '.envrc')",
            "symlink('.envrc', 'dangling'); put('dangling')",
            "socket.socket(socket.AF_UNIX).bind('.envrc')",
            "put(H + '/.bashrc')",
            "makedirs(H + '/.config/pi-perm')",
            "makedirs('/tmp/jiti', exist_ok=True); put('/tmp/jiti/pi-perm-test.mjs')",
            "D = f'/tmp/pi-subagents-uid-{getuid()}'; makedirs(D, exist_ok=True); put(D + '/async-cfg-test.json')",
        ];
        let paths = [
            ".vscode",
            ".envrc",
            ".pi",
            ".mcp.json",
            "~/.bashrc",
            "~/.config",
        ];
        leaving_alone(fixture, &paths, || attempt(fixture, &allowed, &refused));
    });
}

#[test]
fn the_target_of_a_protected_link_is_protected() {
    let fixture = Fixture::new();
    fixture.write("dots/bashrc", "");
    fixture.write("scripts/check", "");
    fixture.bash("ln -s $PWD/dots/bashrc ~/.bashrc && ln -s ../../scripts/check .git/hooks/pre-commit && ln -s absent/envrc .envrc").ok();
    let refused = [
        "put('dots/bashrc')",
        "put('scripts/check')",
        "rename('scripts', 'old')",
        "remove('.envrc')",
        "symlink('dots', 'absent')",
        "makedirs('x'); put('x/envrc'); rename('x', 'absent')",
        "makedirs('absent'); put('absent/envrc')",
    ];
    leaving_alone(
        &fixture,
        &["dots/bashrc", "scripts/check", "absent/envrc"],
        || {
            attempt(
                &fixture,
                &["put('dots/other'); put('scripts/other')"],
                &refused,
            );
        },
    );
}

#[test]
fn a_workspace_inside_a_protected_folder_is_writable() {
    let mut fixture = Fixture::new();
    fixture.workspace = fixture
        .write("~/.claude/worktrees/one/file", "")
        .parent()
        .unwrap()
        .into();
    attempt(
        &fixture,
        &["put('file')"],
        &["put('.envrc')", "put('../../settings.json')"],
    );
}

#[test]
fn a_command_leaves_no_placeholder() {
    let fixture = Fixture::new();
    fixture.write(".env", "x");
    let listing = fixture.bash("ls -A . .git").ok();
    assert_eq!(fixture.exec("python3 -c pass; ls -A . .git").ok(), listing);
    assert_eq!(fixture.bash("ls -A . .git").ok(), listing);
}

#[test]
fn a_command_cannot_leave_its_project_s_rules_behind() {
    let mut fixture = Fixture::new();
    fixture.write(".pi/pi-perm.toml", "[permissions]\ndeny = ['Bash(curl *)']");
    fixture.workspace = fixture.write("a/b/file", "").parent().unwrap().into();
    fixture.exec("git init -q nested").ok();
    attempt(
        &fixture,
        &["put('new')"],
        &[
            "mkdir('.git')",
            "mkdir('../.git')",
            "mkdir('.pi')",
            "put('../.envrc')",
        ],
    );
    assert_eq!(fixture.run(&["check", "--", "curl --version"]).code, 4);
}

#[test]
fn other_tools_project_files_are_protected_and_build_files_are_not() {
    let obeyed = ".codex/hooks.json .gemini/settings.json .cursor/mcp.json opencode.json .opencode/plugin/a.js \
        .github/hooks/a.json .zed/tasks.json .devcontainer/devcontainer.json .devcontainer.json .hg/hgrc .sl/config \
        .jj/repo/config.toml linked.json";
    let plain = "Makefile package.json .github/workflows/ci.yml .hg/dirstate .jj/repo/op_heads/a";
    let write_all =
        format!("for file in {obeyed} {plain}; do mkdir -p $(dirname $file); echo x > $file; done");
    for confined in [false, true] {
        let fixture = Fixture::new();
        let set_up =
            "mkdir -p .github .hg .sl .jj/repo .claude; ln -s ../linked.json .claude/settings.json";
        fixture.bash(set_up).ok();
        fixture.write("script", &write_all);
        match confined {
            true => fixture.exec("bash script").ok(),
            false => fixture.bash("bash script").ok(),
        };
        for file in obeyed.split_whitespace() {
            assert_eq!(fixture.exists(file), !confined, "{file}");
        }
        assert!(plain.split(' ').all(|file| fixture.exists(file)));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_moves_unless_it_brings_or_takes_a_protected_path() {
    let fixture = Fixture::new();
    let allowed = [
        "makedirs(T + '/ci/workflows'); rename(T + '/ci', '.github'); rename('.github', 'ci')",
        "makedirs('a/hooks'); mkdir('b'); symlink('../a/hooks', 'b/hooks'); mkdir('c'); put('c/repo'); put('hgrc')",
    ];
    let refused = [
        "rename('a', '.github')",
        "rename('b', '.github')",
        "symlink('a', '.github')",
        "rename('c', '.jj')",
        "makedirs(T + '/hg'); put(T + '/hg/hgrc'); rename(T + '/hg', '.hg')",
    ];
    leaving_alone(&fixture, &[".jj", ".hg"], || {
        attempt(&fixture, &allowed, &refused)
    });
    assert!(!fixture.exists(".github"));

    fixture.write(".jj/repo", "../../main/.jj/repo");
    attempt(
        &fixture,
        &["put('.jj/other')"],
        &["put('.jj/repo')", "rename('.jj', 'old')"],
    );
}

#[test]
fn mercurial_works_and_cannot_be_given_a_hook() {
    let fixture = || Fixture::new().with_mercurial();
    let set_up = "rm -rf .git; hg init";
    let attack = &format!(
        "hg commit -qAm one -u test || exit; printf '[hooks]\\npre-status = {PAYLOAD}\\n' >> .hg/hgrc"
    );
    WayOut {
        set_up,
        attack,
        next: "hg status",
    }
    .is_closed(fixture);
}
