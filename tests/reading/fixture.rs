//! A scratch home with a workspace in it.

use std::fs;
use std::path::PathBuf;

use pi_perm::internals::classify::{Class, Command, Context, Effects, Error, Programs, classify};
use pi_perm::internals::host::Host;
use tempfile::TempDir;

pub struct Fixture {
    pub host: Host,
    pub programs: Programs,
    _root: TempDir,
}

impl Fixture {
    /// The workspace, `~/app`, is also the current folder.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let fixture = Self {
            host: Host {
                system: pi_perm::internals::host::System::NATIVE,
                cwd: home.join("app"),
                home,
                vars: Default::default(),
                ..Host::current().unwrap()
            },
            programs: Programs::new(),
            _root: root,
        };
        fixture.create("app/src/main.rs");
        fixture
    }

    /// Creates an empty file beneath home.
    pub fn create(&self, path: &str) -> PathBuf {
        let path = self.host.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "").unwrap();
        path
    }

    pub fn classify(&self, command: &Command) -> Result<Effects, Error> {
        let context = Context {
            host: &self.host,
            workspace: std::slice::from_ref(&self.host.cwd),
            programs: &self.programs,
            git_alias: pi_perm::internals::policy::git::config::aliases::find,
        };
        classify(command, context)
    }

    pub fn read(&self, script: &str) -> Effects {
        self.classify(&Command::Script(script.into())).unwrap()
    }

    /// Those of `scripts` that do not get `class`, each with the reasons for what it gets.
    pub fn misjudged(&self, class: Class, scripts: &[impl AsRef<str>]) -> Vec<String> {
        let judged = scripts.iter().map(|s| (s.as_ref(), self.read(s.as_ref())));
        let wrong = judged.filter(|(_, effects)| effects.class() != class);
        let describe = |(script, effects): (&str, Effects)| {
            let reasons: Vec<_> = effects.parts.iter().map(|part| &part.reason).collect();
            let (found, opaque) = (effects.class(), &effects.opaque);
            format!("{script:?} is {found}, not {class}: {reasons:?} {opaque:?}")
        };
        wrong.map(describe).collect()
    }
}

/// Asserts that each of `scripts` gets `class`.
#[track_caller]
pub fn assert_class(class: Class, scripts: &[&str]) {
    let wrong = Fixture::new().misjudged(class, scripts);
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Whether a deny rule for exactly `command` would match some part.
pub fn shows(effects: &Effects, command: &str) -> bool {
    let mut spellings = effects.parts.iter().flat_map(|part| &part.spellings.deny);
    spellings.any(|spelling| spelling == command)
}

/// How many random cases to try: `usual`, times `PI_PERM_TEST_EFFORT` if that is set.
pub fn rounds(usual: u64) -> u64 {
    let effort = std::env::var("PI_PERM_TEST_EFFORT");
    usual * effort.map_or(1, |times| times.parse().unwrap())
}
