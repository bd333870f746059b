//! For random plans, the profile gives the answers of the access function that Linux uses.
//!
//! `PI_PERM_TEST_SEED` chooses other plans.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use pi_perm::internals::classify::Class;
use pi_perm::internals::policy::access::{Access, Barrier, Op, Secrets};
use pi_perm::internals::policy::path_rule::{Glob, PathRule};
use pi_perm::internals::policy::{Decision, Permit};
use pi_perm::internals::sandbox::Plan;

use crate::common::Fixture;
use crate::seatbelt::{Seatbelt, Target};
use crate::world;

const PLANS: u64 = 75;

const FILES: &str = "src/main.rs src/gen/a.rs src/gen/b.txt src/gen/.env docs/a.md docs/é.md docs/a+b(1).md .env \
    .env.example deep/er/.ENV.local deep/id_rsa deep/tls.key dir/.env/x node_modules/p/.env \
    vendor/k.pem private/a private/open/b private/c.md .vscode/tasks.json deep/.vscode/x \
    .git/hooks/pre-push .git/hooks/a.sample .git/refs/heads/config .git/modules/m/config \
    .git/modules/m/HEAD .git/modules/m/objects/x .git/modules/m/refs/x sub/.git/config \
    sub/.git/hooks/post-merge sub/.git/index sub/config bare/HEAD bare/config bare/objects/x \
    bare/refs/x hooks/x ~/notes ~/.zshrc ~/.ssh/id_rsa ~/.ssh/config ~/.ssh/a.pub ~/.aws/config \
    ~/other/a.md ~/other/.env ~/other/.git/config ~/other/node_modules/.env ~/.cargo/bin/x \
    ~/.cargo/credentials.toml ~/.local/state/pi-perm/audit.jsonl ~/Library/Keychains/k \
    ~/Library/LaunchAgents/a.plist ~/src/second/.env ~/src/second/a.md";

const ABSENT: &str = "new src/new.rs src/gen/new.rs new/.env .pi/settings.json .PI .Envrc .mcp.json \
    .git/hooks/new .git/HOOKS/new .git/config.lock .git/commondir .git/config.worktree \
    .git/modules/m/hooks/new new/.git new/.GIT/config new/.git/hooks/x bare/hooks/update \
    private/new docs/new.md ~/new ~/.bashrc ~/.ssh/new ~/other/new ~/other/.git/hooks/x \
    ~/.config/pi-perm/config.toml ~/.config/git/config ~/src/second/.claude/x \
    /usr/bin/absent /etc/absent /tmp/absent /tmp/absent/.env /tmp/jiti/x /tmp/krb5cc_absent \
    /dev/null /dev/disk0 /Library/Keychains/System.keychain /System/Library/x /opt/homebrew/bin/x \
    /System/Volumes/Data/Users/x /Volumes/Disk/x";

const GLOBS: [&str; 11] = [
    "*.md",
    "**/*.md",
    "**/gen",
    "*/a*",
    "**/[a-c].??",
    "**/{a,new}.rs",
    "*/**/[!a]*",
    "**/é.*",
    "**/a+b(?).md",
    "src/**",
    "**/open/*",
];

#[test]
fn profiles_agree_with_the_access_function() {
    let (mut compared, mut allowed, mut stricter) = (0, 0, 0);
    let first = std::env::var("PI_PERM_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for (fixture, first) in [
        (Fixture::new(), first),
        (Fixture::in_scratch(), first + PLANS),
    ] {
        let paths = furnish(&fixture);
        for seed in first..first + PLANS {
            let sandbox = random_sandbox(&fixture, &paths, &mut Rng::with_seed(seed));
            let (plan, seatbelt) = (sandbox.plan(), world::seatbelt(&sandbox));
            let private = [&plan.access.places.temp, &plan.access.places.cache];
            for path in paths.iter().chain(&private.map(|folder| folder.join("x"))) {
                for op in [Op::Read, Op::Write] {
                    let (ours, theirs) = (allows(&seatbelt, path, op), plan.access.check(path, op));
                    let context = || {
                        format!(
                            "seed {seed}: {op:?} {path:?} is {theirs:?}\n{}",
                            describe(plan)
                        )
                    };
                    if let Err(barrier) = &theirs {
                        let leak = way_round(&seatbelt, &plan.access, path, op, barrier);
                        assert_eq!(leak, None, "{}", context());
                    } else if !ours {
                        assert!(is_meant_to_be_stricter(plan, path, op), "{}", context());
                        stricter += 1;
                    }
                    compared += 1;
                    allowed += usize::from(ours);
                }
            }
        }
    }
    println!("{compared} accesses, {allowed} allowed, {stricter} refused on macOS alone");
    assert!(allowed > compared / 5 && stricter < compared / 50);
}

/// Makes the files, and gives every path to ask about.
fn furnish(fixture: &Fixture) -> Vec<PathBuf> {
    let files = FILES.split(' ').map(|file| fixture.write(file, file));
    let files =
        Vec::from_iter(files.chain([fixture.write("ca.pem", "-----BEGIN CERTIFICATE-----")]));
    let folders = files.iter().flat_map(|file| file.ancestors());
    let inside = folders.filter(|path| path.starts_with(&fixture.home));
    let mut paths = Vec::from_iter(inside.map(Path::to_owned));
    let absent = ABSENT
        .split(' ')
        .map(|path| pi_perm::internals::host::paths::resolve(&fixture.path(path)).real);
    paths.extend(absent.chain([fixture.path(".git/config")]));
    paths.sort();
    paths.dedup();
    paths
}

fn random_sandbox(
    fixture: &Fixture,
    paths: &[PathBuf],
    random: &mut Rng,
) -> pi_perm::internals::sandbox::macos::Sandbox {
    let plain = world::access(fixture);
    let mut workspace = plain.places.workspace.clone();
    let further = ["~/src/second", ".vscode"]
        .into_iter()
        .filter(|_| random.u8(..4) == 0);
    further.for_each(|root| workspace.add(&plain.host, &fixture.path(root)));
    let rules = (0..random.usize(..4)).map(|_| random_rule(fixture, paths, random));
    let mut access = Access::new(&plain.host, workspace, rules.collect());
    access.sensitive = [Some(Op::Read), Some(Op::Write)]
        .get(random.usize(..10))
        .copied()
        .flatten();

    let permits = (0..random.usize(..4)).map(|_| {
        let path = match random.u8(..8) {
            0 => Path::new("/"),
            _ => &paths[random.usize(..paths.len())],
        };
        Permit::for_path(random_op(random), path)
    });
    let permits = Vec::from_iter(permits);
    let class = [Class::ReadOnly, Class::Edit, Class::Other, Class::Risky][random.usize(..4)];
    world::sandbox(access, class, &permits)
}

fn random_op(random: &mut Rng) -> Op {
    if random.bool() { Op::Read } else { Op::Write }
}

fn random_rule(fixture: &Fixture, paths: &[PathBuf], random: &mut Rng) -> PathRule {
    let decision = [Decision::Allow, Decision::Ask, Decision::Deny][random.usize(..3)];
    let op = random_op(random);
    let one = |random: &mut Rng| {
        let glob = random.bool().then(|| GLOBS[random.usize(..GLOBS.len())]);
        let base = match random.choice(["README/..", "private", "~/other", "~/src"]) {
            Some("README/..") if glob.is_some() => fixture.workspace.clone(),
            Some(folder) if folder != "README/.." && (glob.is_some() || random.bool()) => {
                fixture.path(folder)
            }
            _ => paths[random.usize(..paths.len())].clone(),
        };
        let contents = glob.is_none() && random.bool();
        let compile = if decision == Decision::Allow {
            Glob::new
        } else {
            Glob::ignoring_case
        };
        PathRule {
            decision,
            op,
            text: format!("{decision:?} {op:?} {base:?} {glob:?} {contents}"),
            base,
            glob: glob.map(|glob| compile(glob).unwrap()),
            exact: glob.is_none() && !contents,
            contents,
            spares_git: false,
            except: Vec::new(),
        }
    };
    let mut rule = one(random);
    if random.u8(..3) == 0 {
        rule.except.push(one(random));
    }
    rule
}

fn allows(seatbelt: &Seatbelt, path: &Path, op: Op) -> bool {
    match op {
        Op::Read => seatbelt.reads(path),
        Op::Write => seatbelt.writes(path),
    }
}

/// An operation that gets past `barrier`, if there is one.
fn way_round(
    seatbelt: &Seatbelt,
    access: &Access,
    path: &Path,
    op: Op,
    barrier: &Barrier,
) -> Option<&'static str> {
    let granted = |file: &Path| access.check(file, Op::Write).is_ok() && !access.read_only;
    // Git replaces a granted config through its lock file.
    if path.ends_with("config.lock") && granted(&path.with_extension("")) {
        return None;
    }
    let of_root =
        path.parent() == Some(&access.host.cwd.join(".git")) || path.ends_with("app/.git");
    let removable = *barrier == Barrier::Protected
        && access.check_apart_from_git(path) != Err(Barrier::Protected)
        && !of_root;
    let operations: &[&str] = match op {
        Op::Read => &[
            "file-read-data",
            "file-read-xattr",
            "file-clone",
            "file-link",
            "process-exec",
        ],
        Op::Write if removable => &[
            "file-write-create",
            "file-write-data",
            "file-write-mode",
            "file-link",
        ],
        Op::Write => &[
            "file-write-create",
            "file-write-data",
            "file-write-mode",
            "file-link",
            "file-write-unlink",
        ],
    };
    let target = Target::path(path);
    operations
        .iter()
        .copied()
        .find(|operation| seatbelt.allows(operation, &target))
}

/// The differences that docs/macos.md lists.
fn is_meant_to_be_stricter(plan: &Plan, path: &Path, op: Op) -> bool {
    let access = &plan.access;
    let asks = |rule: &PathRule| rule.decision == Decision::Ask && rule.matches(path);
    let surveyed = plan
        .survey
        .complete
        .iter()
        .any(|tree| path.starts_with(tree))
        && !access.rules.iter().any(asks);
    let by_name_alone = Secrets::has_secret_name(&access.places, path)
        && access.sensitive < Some(op)
        && !path.is_dir()
        && (!surveyed || (!path.exists() && (access.sensitive.is_some() || access.read_only)));
    let in_place_of_a_guarded_folder =
        op == Op::Write && !path.exists() && access.anchored_beneath(path).is_some();
    let inexact = |rule: &PathRule| {
        path.starts_with(&rule.base) && rule.except.iter().any(|e| e.glob.is_some())
    };
    by_name_alone || in_place_of_a_guarded_folder || access.rules.iter().any(inexact)
}

fn describe(plan: &Plan) -> String {
    let access = &plan.access;
    let rule = |rule: &PathRule| {
        format!(
            "{} except {:?}",
            rule.text,
            rule.except.first().map(|e| &e.text)
        )
    };
    format!(
        "{} {:?}\n{:?}\n{:#?}\n{:?}",
        plan.class,
        access.sensitive,
        access.openings,
        Vec::from_iter(access.rules.iter().map(rule)),
        access.places.workspace.roots
    )
}
