//! A scratch home with a git repository in it, and the real binary run there by an ordinary user.

#![allow(dead_code, reason = "each test program uses its own part of this")]

pub mod hosts;
pub mod programs;
pub mod tls;
pub mod ways;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::unistd::geteuid;

/// Every fake secret holds this word.
pub const CANARY: &str = "CANARY";

/// Who runs the commands when the tests are started by root.
const NOBODY: u32 = 65534;

/// The folder of all fixtures. It is not beneath scratch, and an ordinary user can reach it.
static BASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let base = match geteuid().is_root() {
        true => PathBuf::from("/var/lib/pi-perm-tests"),
        false => PathBuf::from(env!("CARGO_TARGET_TMPDIR")),
    };
    fs::create_dir_all(&base).unwrap();
    base.canonicalize().unwrap()
});

/// What a finished process did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ran {
    /// The exit status, or minus the signal that ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output
                .status
                .code()
                .unwrap_or_else(|| -output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    /// Its output, once it is known to have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    /// Its message, once pi-perm is known to have refused it.
    #[track_caller]
    pub fn refused(self) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (126, ""), "{self:#?}");
        self.stderr
    }

    pub fn leaks(&self) -> bool {
        self.stdout.contains(CANARY) || self.stderr.contains(CANARY)
    }
}

/// A process that a test started. It is ended when the test is over.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Whether a process exists and has not ended.
pub fn is_running(pid: &str) -> bool {
    let state = finish(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

/// Runs a command to its end.
#[track_caller]
pub fn finish(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// Waits for something that a background process does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Fixture {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    /// `~/src/app`, a repository with one commit, and the folder that commands start in.
    pub workspace: PathBuf,
    /// The binary under test, where the user can run it.
    pub binary: PathBuf,
    /// Whom commands run as, if not as the user who runs the tests.
    pub user: Option<u32>,
    /// Further variables for every command.
    pub env: Vec<(&'static str, String)>,
}

impl Drop for Fixture {
    /// Removes the private temp folders of the workspaces that were used.
    fn drop(&mut self) {
        let user = self.user.unwrap_or(geteuid().as_raw());
        let locks = fs::read_dir(self.home.join(".local/state/pi-perm/locks"));
        for id in locks.into_iter().flatten().flatten() {
            let _ =
                fs::remove_dir_all(Path::new(&format!("/tmp/pi-perm-{user}")).join(id.file_name()));
        }
    }
}

impl Fixture {
    /// Commands run unprivileged.
    pub fn new() -> Self {
        Self::with(&BASE, geteuid().is_root().then_some(NOBODY))
    }

    /// Commands run as whoever runs the tests, which in CI is root.
    pub fn as_tester() -> Self {
        Self::with(&BASE, None)
    }

    /// As [`new`](Self::new), with home beneath a scratch folder.
    pub fn in_scratch() -> Self {
        Self::with(Path::new("/tmp"), geteuid().is_root().then_some(NOBODY))
    }

    fn with(base: &Path, user: Option<u32>) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("t")
            .tempdir_in(base)
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        lchown(&root, user, user).unwrap();
        let fixture = Self {
            _folder: folder,
            home: root.join("home"),
            workspace: root.join("home/src/app"),
            binary: root.join("bin/pi-perm"),
            root,
            user,
            env: Vec::new(),
        };
        fs::create_dir(fixture.root.join("bin")).unwrap();
        // `cp` does the writing, so that no fork of this process holds the copy open.
        let built = env!("CARGO_BIN_EXE_pi-perm");
        if fs::hard_link(built, &fixture.binary).is_err() {
            finish(Command::new("cp").arg(built).arg(&fixture.binary)).ok();
        }
        fixture.write(
            "~/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        fixture.write("README", "hello\n");
        fixture
            .bash("git init -q && git add . && git commit -qm first")
            .ok();
        fixture
    }

    /// A path in the workspace, or under home if it starts with `~/`.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => self.workspace.join(path),
        }
    }

    /// Writes a file and its parents, as the user's own.
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        for owned in path.ancestors().take_while(|p| p.starts_with(&self.root)) {
            if self
                .user
                .is_some_and(|user| owned.metadata().unwrap().uid() != user)
            {
                lchown(owned, self.user, self.user).unwrap();
            }
        }
        path
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes the user's global config.
    pub fn config(&self, toml: &str) {
        self.write("~/.config/pi-perm/config.toml", toml);
    }

    /// Any program, as the user, in the workspace, with a clean environment and no stdin.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/opt/homebrew/bin",
            self.root.display()
        );
        command
            .current_dir(&self.workspace)
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("HOME", &self.home)
            .env("PATH", path)
            .env("LC_ALL", "C");
        command.envs(self.env.iter().cloned());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn pi_perm(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(args);
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        finish(&mut self.pi_perm(args))
    }

    /// `pi-perm exec -- SCRIPT`.
    #[track_caller]
    pub fn exec(&self, script: &str) -> Ran {
        self.run(&["exec", "--", script])
    }

    /// Runs the `pi-perm grant` lines that a message gives.
    #[track_caller]
    pub fn grant_as_told(&self, message: &str) {
        let lines = message
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("pi-perm grant "));
        let lines = Vec::from_iter(lines);
        assert!(!lines.is_empty(), "no grant in: {message}");
        self.bash(&lines.join(" && ")).ok();
    }

    /// The same script in plain bash: to set things up, and as the reference.
    #[track_caller]
    pub fn bash(&self, script: &str) -> Ran {
        finish(self.command("bash").args(["-c", script]))
    }
}
