//! Turning the access function into trees that Landlock can express.
//!
//! Landlock only adds rights, to whole trees. Something inside a tree is hidden by giving the right
//! to each of its neighbours instead. Where that would not do, the guard serves reads.

use std::path::{Path, PathBuf};

use super::LockFile;
use crate::host::paths::{is_out_of_reach, within};
use crate::policy::Decision;
use crate::policy::access::{Access, Barrier, Op, Place, Region, toolchains};
use crate::sandbox::Plan;
use crate::sandbox::survey::places;

/// Which opens for reading go through the guard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reads {
    /// None: Landlock's own answer is right.
    Kernel,
    /// Those of files. Landlock's answer is right for folders.
    Files,
    All,
}

/// A tree in which a command can read, and perhaps write.
#[derive(Debug, Clone)]
pub struct Root {
    pub path: PathBuf,
    pub op: Op,
    /// Whether nothing in it needs the guard's care, so that the kernel can allow writes itself.
    pub direct: bool,
    /// Whether the guard alone may open it, since only some of it is allowed.
    pub partial: bool,
}

/// Something inside a root that may not be read.
#[derive(Debug, Clone)]
pub struct Hidden {
    pub path: PathBuf,
    /// Whether even the names in it must not show.
    pub unlisted: bool,
}

#[derive(Debug)]
pub struct Layout {
    pub roots: Vec<Root>,
    /// Complete only if Landlock may have to hide them.
    pub hidden: Vec<Hidden>,
    pub reads: Reads,
}

impl Layout {
    pub fn new(plan: &Plan) -> Self {
        let access = &plan.access;
        let by_name = plan.survey.hidden.iter().map(|path| Hidden {
            path: path.clone(),
            unlisted: false,
        });
        let mut layout = Self {
            roots: roots(access),
            hidden: by_name.collect(),
            reads: Reads::Kernel,
        };
        let exposed = access
            .secrets
            .places
            .iter()
            .filter(|place| layout.in_root(&place.path));
        let (at_home, elsewhere): (Vec<_>, Vec<_>) =
            exposed.partition(|place| access.places.region(&place.path) == Region::Closed);
        layout.hide(
            access,
            closed_places(access).chain(Place::existing(&at_home)),
        );
        layout.reads = layout.reads_for(plan);
        // A guard that opens every file needs no list of these, and making one means listing `/tmp`.
        if layout.reads == Reads::Kernel || plan.landlock_only {
            layout.hide(access, places::existing(&access.host, &elsewhere));
            layout.reads = layout.reads_for(plan);
        }
        layout
    }

    fn in_root(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| within(path, &root.path))
    }

    /// Hides those of `paths` that could be read in some root, and may not be.
    fn hide(&mut self, access: &Access, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            if self.in_root(&path)
                && let Err(barrier) = access.check(&path, Op::Read)
                && !is_out_of_reach(&path)
            {
                let is_closed = access.places.region(&path) == Region::Closed;
                let unlisted = barrier == Barrier::State || (is_closed && path.is_dir());
                self.hidden.push(Hidden { path, unlisted });
            }
        }
    }

    /// Whether one of the user's own rules hides a file that git may read. Git passes over some such
    /// files in silence, so only the guard can tell.
    fn may_trip_git(&self, access: &Access) -> bool {
        let hiding = Vec::from_iter(access.rules.iter().filter(|rule| {
            rule.decision != Decision::Allow && rule.op == Op::Read && !rule.spares_git
        }));
        let is_ruled = |path: &Path| {
            hiding
                .iter()
                .any(|rule| rule.matches(path) || within(&rule.base, path))
        };
        let mut hidden = self.hidden.iter().map(|hidden| hidden.path.as_path());
        !hiding.is_empty()
            && (access.git_settings().any(|path| is_ruled(&path))
                || hidden.any(|path| {
                    access.places.region(path) == Region::Workspace
                        && is_ruled(path)
                        && !access.is_secret(path)
                }))
    }

    fn reads_for(&self, plan: &Plan) -> Reads {
        let (access, survey) = (&plan.access, &plan.survey);
        let in_writable = |path: &Path| {
            let mut writable = self.roots.iter().filter(|root| root.op == Op::Write);
            writable.any(|root| within(path, &root.path))
        };
        // A file that does not exist yet, or that `sed -i` replaces, can carry no rule.
        let opened = access
            .openings
            .iter()
            .map(|opening| (&opening.path, opening.op));
        let ruled = access
            .rules
            .iter()
            .filter(|rule| rule.decision == Decision::Allow);
        let mut opened = opened.chain(ruled.map(|rule| (&rule.base, rule.op)));
        let writes_lone_file = opened.any(|(path, op)| {
            op == Op::Write
                && !access.read_only
                && access.places.region(path) == Region::Closed
                && !path.is_dir()
        });
        let in_secret = |root: &Root| {
            access
                .secrets
                .places
                .iter()
                .any(|place| place.contains(&root.path))
                && root.path.is_dir()
        };
        let by_pattern = access.rules.iter().any(|rule| {
            let unsurveyed = |root: &Root| {
                let surveyed = survey
                    .complete
                    .iter()
                    .any(|tree| within(&root.path, tree) || within(&rule.base, tree));
                !surveyed && (within(&root.path, &rule.base) || within(&rule.base, &root.path))
            };
            rule.decision != Decision::Allow
                && rule.op == Op::Read
                && rule.glob.is_some()
                && self.roots.iter().any(unsurveyed)
        });
        let unlisted = || self.hidden.iter().filter(|hidden| hidden.unlisted);
        let lists_parent = |named: &PathBuf| unlisted().any(|hidden| within(&hidden.path, named));
        let opened_around = |hidden: &Hidden| {
            access
                .openings
                .iter()
                .any(|opening| within(&hidden.path, &opening.path))
                || access.places.region(&hidden.path) == Region::Workspace
        };

        // Rules laid around a secret name its neighbours as they are now, so they hide newer ones.
        let may_get_neighbours = |hidden: &Hidden| {
            let folder = hidden.path.parent().unwrap_or(&hidden.path);
            access.places.region(folder).allows(Op::Write)
        };
        let may_miss_new_files = || {
            access.read_only
                && self.hidden.iter().any(may_get_neighbours)
                && (plan.waits || LockFile::has_writer(access))
        };

        let folders = plan.trace
            || may_climb(plan)
            || writes_lone_file
            || self.roots.iter().any(|root| root.partial)
            || plan.named.iter().any(lists_parent)
            || unlisted().any(|hidden| in_writable(&hidden.path) || opened_around(hidden));
        let files = by_pattern
            || (plan.runs_git() && self.may_trip_git(access))
            || access
                .rules
                .iter()
                .any(|rule| rule.op == Op::Read && !rule.except.is_empty())
            || !survey.incomplete.is_empty()
            || !survey.aliased.is_empty()
            || self.hidden.iter().any(|hidden| in_writable(&hidden.path))
            || self.roots.iter().any(in_secret)
            || may_miss_new_files();
        if folders || (files && unlisted().next().is_some()) {
            Reads::All
        } else if files {
            Reads::Files
        } else {
            Reads::Kernel
        }
    }
}

fn roots(access: &Access) -> Vec<Root> {
    let most = if access.read_only {
        Op::Read
    } else {
        Op::Write
    };
    let regions = access.places.regions.iter().filter_map(|(path, region)| {
        let (op, direct) = match region {
            Region::Closed => return None,
            Region::Readable => (Op::Read, false),
            Region::Workspace | Region::Scratch => (most, false),
            Region::Cache => (most, true),
            Region::Temp | Region::Device => (Op::Write, true),
        };
        Some((path, op, direct, false))
    });
    let opened = access
        .openings
        .iter()
        .filter(|o| access.check_openable(&o.path, Op::Read).is_ok())
        .map(|o| (&o.path, o.op.min(most), false, false));
    let allowed = access
        .rules
        .iter()
        .filter(|rule| rule.decision == Decision::Allow);
    let ruled = allowed.map(|rule| {
        let partial =
            rule.glob.is_some() && !access.places.region(&rule.base).allows(rule.op.min(most));
        (&rule.base, rule.op.min(most), false, partial)
    });
    let is_ruled_in = |path: &Path| {
        let mut tighter = access
            .rules
            .iter()
            .filter(|rule| rule.decision != Decision::Allow);
        tighter.any(|rule| within(&rule.base, path) || rule.matches(path))
    };
    let is_readable = |(path, _, _, partial): &(&PathBuf, Op, bool, bool)| {
        *partial || access.check(path, Op::Read).is_ok()
    };
    let all = regions
        .filter(is_readable)
        .chain(opened)
        .chain(ruled.filter(is_readable));
    all.map(|(path, op, direct, partial)| Root {
        path: path.clone(),
        op,
        direct: direct && !(access.places.region(path) != Region::Device && is_ruled_in(path)),
        partial,
    })
    .collect()
}

/// Home and the like, pi-perm's state, and what a rule with no pattern hides.
fn closed_places(access: &Access) -> impl Iterator<Item = PathBuf> {
    let regions = access.places.regions.iter();
    let closed = regions.filter(|(_, region)| *region == Region::Closed);
    let ruled = access.rules.iter().filter(|rule| {
        rule.decision != Decision::Allow
            && rule.op == Op::Read
            && rule.glob.is_none()
            && rule.base.symlink_metadata().is_ok()
    });
    let ruled = ruled.map(|rule| &rule.base);
    closed
        .map(|(path, _)| path)
        .chain(&access.places.state)
        .chain(ruled)
        .cloned()
}

/// Whether the command may run a program that opens each folder above the workspace.
fn may_climb(plan: &Plan) -> bool {
    let (climbers, project) = (
        &toolchains().climbers,
        &plan.access.places.workspace.project,
    );
    let mut words = plan
        .commands
        .iter()
        .flat_map(|command| command.split([' ', '/', '=']));
    plan.network.is_some()
        && (words.any(|word| climbers.programs.contains(&word))
            || climbers
                .files
                .iter()
                .any(|file| project.join(file).exists()))
}
