//! Real programs that a system's packages do not have, installed once beside the fixtures.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{BASE, Fixture, finish};

/// Runs `install` on a new folder called `name`, unless that has been done.
fn installed(name: &str, install: impl FnOnce(&Path) -> Command) -> PathBuf {
    let folder = BASE.join(name);
    let turn = File::create(BASE.join(format!("{name}.lock"))).unwrap();
    turn.lock().unwrap();
    if !folder.join("installed").exists() {
        let _ = fs::remove_dir_all(&folder);
        finish(&mut install(&folder)).ok();
        fs::write(folder.join("installed"), "").unwrap();
    }
    folder
}

fn from_conda_forge(name: &str, packages: &[&str]) -> PathBuf {
    installed(name, |folder| {
        let mut command = Command::new("micromamba");
        command.args([
            "create",
            "--quiet",
            "--yes",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        command.arg(folder).args(packages);
        command
    })
}

impl Fixture {
    fn with_on_path(mut self, folder: PathBuf) -> Self {
        let usual = self.command("true");
        let (_, path) = usual.get_envs().find(|(name, _)| *name == "PATH").unwrap();
        let path = format!("{}:{}", folder.display(), path.unwrap().display());
        self.env.push(("PATH", path));
        self
    }

    /// With a git that has `hook.*.command`, `:(optional)` and URLs for `extensions.refStorage`.
    pub fn with_recent_git(self) -> Self {
        self.with_on_path(from_conda_forge("git-2.56", &["git=2.56"]).join("bin"))
    }

    pub fn with_mercurial(self) -> Self {
        self.with_on_path(from_conda_forge("mercurial", &["mercurial"]).join("bin"))
    }

    /// With husky, lefthook, simple-git-hooks and pre-commit.
    pub fn with_hook_managers(self) -> Self {
        let of_npm = installed("hook-managers", |folder| {
            let mut command = Command::new("npm");
            command.args([
                "install",
                "--no-audit",
                "--no-fund",
                "--ignore-scripts",
                "--prefix",
            ]);
            command
                .arg(folder)
                .args(["husky@9", "lefthook@2", "simple-git-hooks@2"]);
            command
        });
        let of_conda = from_conda_forge("pre-commit", &["pre-commit", "nodejs"]);
        self.with_on_path(of_conda.join("bin"))
            .with_on_path(of_npm.join("node_modules/.bin"))
    }
}
