//! [`Access::check`] as Seatbelt rules: what the regions, grants and rules allow, and then a denial
//! for each barrier.
//!
//! Among rules on one operation the last match wins, and a rule on one operation beats a rule on a
//! wildcard wherever it stands. So no allow follows a denial, a grant is an exception inside the
//! denial that it lifts, and each denial names the operations that were allowed, or narrower ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::git;
use super::patterns::{self, ALONE, AND_BENEATH, FOLDERS, as_deep_as, names};
use super::reach::Reach;
use super::sbpl::{Filter, Profile};
use super::scene::Scene;
use crate::host::System;
use crate::host::paths::{below, within};
use crate::policy::Decision;
use crate::policy::access::{Access, Op, Place, Region, Secrets, lists};
use crate::sandbox::{Error, Plan};

/// Running, mapping or cloning a file gives away what is in it, as reading does.
const READ: &str = "file-read-data file-read-xattr file-map-executable file-clone process-exec";
/// A second name for a file is a way to write it. Seatbelt checks both ends of a link.
const WRITE: &str = "file-write* file-link";
/// Removing, which is also the check on what is renamed.
const REMOVE: &str = "file-write-unlink file-link";
/// Creating, which is also the check on the new name of what is renamed.
const CREATE: &str = "file-write-create";
const ALTER: &str = "file-write-create file-write-data file-write-mode file-write-owner \
    file-write-flags file-write-acl file-write-xattr file-link";
/// Each way to keep its owner from listing a folder.
const LOCK: &str = "file-write-mode file-write-owner file-write-acl";

pub fn add(profile: &mut Profile, plan: &Plan, scene: &Scene) -> Result<(), Error> {
    let files = Files {
        plan,
        scene,
        access: &plan.access,
        reach: Reach(&plan.access),
    };
    files.allow(profile)?;
    files.deny(profile, Op::Read)?;
    files.deny(profile, Op::Write)?;
    if !plan.access.read_only && !plan.access.opens_sensitive(Op::Write) {
        files.protect(profile)?;
    }
    files.hold_in_place(profile)
}

struct Files<'a> {
    plan: &'a Plan,
    scene: &'a Scene,
    access: &'a Access,
    reach: Reach<'a>,
}

impl Files<'_> {
    fn allow(&self, profile: &mut Profile) -> Result<(), Error> {
        let readable = self.reach.regions(|region| region.allows(Op::Read));
        profile.allow("Reading.", READ, readable | self.widened(Op::Read)?)?;
        let listed = Filter::entries(&self.scene.listed);
        profile.allow("Names above the workspace.", "file-read-data", listed)?;
        if self.access.read_only {
            let private = |region| matches!(region, Region::Temp | Region::Device);
            return profile.allow("Writing.", WRITE, self.reach.regions(private));
        }
        let writable = self.reach.regions(|region| region.allows(Op::Write));
        profile.allow("Writing.", WRITE, writable)?;
        profile.allow(
            "Writing where it has been opened. A hard link would keep that open for good.",
            match self.access.sensitive {
                Some(Op::Write) => WRITE,
                _ => "file-write*",
            },
            self.widened(Op::Write)?,
        )
    }

    /// What grants, the mode and allow rules add to the regions.
    fn widened(&self, op: Op) -> Result<Filter, Error> {
        let granted = Filter::any(self.reach.granted(op).map(opened_tree));
        Ok(granted | self.ruled(Decision::Allow, op)? | self.drafts())
    }

    /// The barriers that stand in the way of both reading and writing.
    fn deny(&self, profile: &mut Profile, op: Op) -> Result<(), Error> {
        let operations = if op == Op::Read { READ } else { WRITE };
        let state = Filter::trees(&self.access.places.state);
        profile.deny("pi-perm's own state.", operations, state)?;
        profile.deny("Deny rules.", operations, self.ruled(Decision::Deny, op)?)?;
        profile.deny("Ask rules.", operations, self.asked(op)?)?;
        // A folder that could not be listed can still have its mode put right.
        let unlisted = &self.scene.unlisted;
        let hidden = (Filter::entries(&self.scene.hidden) | Filter::trees(unlisted))
            & !Filter::entries(unlisted).when(op == Op::Write);
        profile.deny("Found at the start, and to be hidden.", operations, hidden)?;
        if self.access.opens_sensitive(op) {
            return Ok(());
        }

        let unopened = !(self.opened(op, Filter::entry, |_| true)? | self.drafts());
        let secrets = &self.access.secrets;
        // Every secret is named once, so that no later allow of the fixed part can reach one.
        let at_risk = |place: &&Place| op == Op::Read || self.reach.touches(&place.path, op);
        let by_place = Filter::any(secrets.places.iter().filter(at_risk).map(place))
            & !Filter::any(secrets.public.iter().map(place));
        profile.deny("Secrets by place.", operations, by_place & unopened.clone())?;

        if op == Op::Write && self.access.read_only {
            return Ok(());
        }
        // Where every secret is known, any other file of such a name is the command's own.
        let may_own = self.access.sensitive.is_none() && !self.access.read_only;
        let known = (self.surveyed()? & !self.oddly_spelled()).when(may_own);
        let shown = Filter::entries(&self.scene.shown_secrets).when(op == Op::Write);
        let by_name = self.secret_names(op) & unopened & (!known | shown);
        let why = "Secrets by name that are not among those found.";
        profile.deny(why, operations, by_name)
    }

    /// Where every secret has been found. A survey does not go into what an ask rule hides, and a
    /// grant may open that. Nor does it go into a dependency folder, where another root may be.
    fn surveyed(&self) -> Result<Filter, Error> {
        let trees = &self.scene.surveyed;
        let gaps = self.plan.survey.incomplete.iter();
        let gaps = gaps.filter(|gap| trees.iter().any(|tree| within(gap, tree)));
        Ok(Filter::trees(trees) & !(Filter::trees(gaps) | self.ruled(Decision::Ask, Op::Read)?))
    }

    /// All paths as deep as a secret whose path is not plain ASCII. The kernel might spell that one
    /// another way, so there the name goes on counting.
    fn oddly_spelled(&self) -> Filter {
        let is_odd = |secret: &&PathBuf| {
            let mut rests = self
                .scene
                .surveyed
                .iter()
                .filter_map(|tree| below(secret, tree));
            let is_plain = |byte: &u8| (b' '..=b'~').contains(byte);
            secret.file_name().is_some_and(Secrets::is_secret_name)
                && rests.any(|rest| !rest.as_os_str().as_encoded_bytes().iter().all(is_plain))
        };
        let depths = self.scene.hidden.iter().filter(is_odd);
        let depths = BTreeSet::from_iter(depths.map(|secret| as_deep_as(secret) + ALONE));
        Filter::any(depths.into_iter().map(Filter::Regex))
    }

    fn secret_names(&self, op: Op) -> Filter {
        let (lists, anywhere) = (&lists().secrets, format!("^{FOLDERS}"));
        let secret = [&lists.names[..], &lists.key_names].concat();
        let public = Filter::any(self.access.secrets.public.iter().map(place));
        names(&anywhere, &secret, ALONE)
            & !names(&anywhere, &lists.not_names, ALONE)
            & !Filter::of_type("DIRECTORY")
            & self.where_names_count(op)
            & !(Filter::entries(&self.scene.cleared) | public)
    }

    fn where_names_count(&self, op: Op) -> Filter {
        let exempt = [
            &lists().dependency_folders[..],
            &lists().secrets.not_beneath,
        ]
        .concat();
        let outside_exempt = |start: &str| !names(&format!("{start}{FOLDERS}"), &exempt, "/");
        self.reach.by_name(op, outside_exempt)
    }

    fn protect(&self, profile: &mut Profile) -> Result<(), Error> {
        let lifts = |path: &Path| self.scene.protected_openings.iter().any(|p| p == path);
        let unopened = !(self.opened(Op::Write, Filter::tree, lifts)? | self.drafts());
        let roots = &self.access.places.workspace.roots;
        // A workspace inside a protected folder is a workspace.
        let tree = |path: &Path| {
            let inside = roots.iter().filter(|r| *r != path && within(r, path));
            Filter::tree(path) & !Filter::trees(inside)
        };
        let at_risk = |path: &&Path| self.reach.touches(path, Op::Write);
        let places = self.access.protected().places.iter().map(AsRef::as_ref);
        let tops = roots
            .iter()
            .chain([&self.access.host.home])
            .map(AsRef::as_ref);
        let in_top =
            |top| tree(top) & names(&as_deep_as(top), &lists().protected.in_roots, AND_BENEATH);
        let git = git::protected(self.plan, self.scene);
        let protected = Filter::any(places.filter(at_risk).map(tree))
            | Filter::any(tops.filter(at_risk).map(in_top))
            | git.of_roots;

        let why = "Protected paths, whether or not they exist.";
        profile.deny(why, WRITE, protected.clone() & unopened.clone())?;
        let why = "Hooks, config and pointers of nested repositories, which may be removed.";
        profile.deny(why, ALTER, git.nested.clone() & unopened.clone())?;
        let why = "A grant ends with the command, and a hard link would not.";
        profile.deny(why, "file-link", !unopened & (protected | git.nested))?;

        let unsurveyed = Filter::trees(self.reach.beyond_regions(Op::Write))
            | Filter::trees(&self.plan.survey.incomplete);
        let safe = self.surveyed()? | Filter::trees(&self.scene.caches);
        profile.deny(
            "A folder that nobody has looked through could carry a secret to where names do not count.",
            REMOVE,
            Filter::of_type("DIRECTORY") & unsurveyed & !safe & self.where_names_count(Op::Write),
        )
    }

    /// Rules go by names, so whatever gives a thing another name takes it out from under them.
    fn hold_in_place(&self, profile: &mut Profile) -> Result<(), Error> {
        let (held, anchored) = (
            Filter::entries(&self.scene.held),
            Filter::entries(&self.scene.anchored),
        );
        let why = "The folders and links on the way to what is guarded stay where they are.";
        profile.deny(why, REMOVE, held.clone() | anchored.clone())?;
        let why = "Nor can a prepared folder, or a link, be put in their place.";
        profile.deny(why, CREATE, anchored | (held & Filter::of_type("SYMLINK")))?;
        let why = "Nor can a link to a secret be hidden from the next command's survey.";
        profile.deny(why, LOCK, Filter::entries(&self.scene.kept_listable))?;

        let granted = self.plan.network.iter().flat_map(|net| &net.sockets);
        let reachable = Filter::tree(&self.access.places.temp) | Filter::entries(granted);
        let why = "Another program's socket cannot be moved to where it could be reached.";
        profile.deny(why, REMOVE, Filter::of_type("SOCKET") & !reachable)?;
        profile.deny(
            "Cloning a folder copies all that is in it, with no check on each file.",
            "file-clone",
            Filter::of_type("DIRECTORY") & !Filter::tree(&self.access.places.cache),
        )
    }

    fn ruled(&self, decision: Decision, op: Op) -> Result<Filter, Error> {
        let rules = self.reach.rules(decision, op).map(patterns::rule);
        Ok(Filter::any(rules.collect::<Result<Vec<_>, _>>()?))
    }

    /// The first ask rule that matches a path decides, and only a grant that it matches lifts it.
    fn asked(&self, op: Op) -> Result<Filter, Error> {
        let (mut asked, mut lifted) = (Filter::NOTHING, self.drafts());
        for rule in self.reach.rules(Decision::Ask, op) {
            let granted = self.reach.granted(op).filter(|path| rule.matches(path));
            lifted = lifted | Filter::any(granted.map(opened_tree));
            asked = asked | (patterns::rule(rule)? & !lifted.clone());
        }
        Ok(asked)
    }

    /// The paths that grants and exact allow rules name, if `chosen`, each as `shape` has it.
    fn opened<'p>(
        &'p self,
        op: Op,
        shape: impl Fn(&'p Path) -> Filter,
        chosen: impl Fn(&Path) -> bool,
    ) -> Result<Filter, Error> {
        let granted = self.reach.granted(op).filter(|path| chosen(path));
        let ruled = self.reach.spelled_out(op).filter(|path| chosen(path));
        let unasked = !self.ruled(Decision::Ask, op)?;
        Ok(Filter::any(granted.map(&shape)) | (Filter::any(ruled.map(&shape)) & unasked))
    }

    /// The new files through which `sed -i`, git and others replace a granted one.
    fn drafts(&self) -> Filter {
        let beside = |folder: &Path| {
            let regex = format!("{}/[.]![0-9]+![^/]*$", as_deep_as(folder));
            Filter::tree(folder) & Filter::Regex(regex)
        };
        let folders = self.scene.granted_files.iter().filter_map(|f| f.parent());
        (Filter::any(folders.map(beside)) | Filter::entries(&self.scene.drafts))
            & !(Filter::of_type("DIRECTORY") | Filter::of_type("SYMLINK"))
    }
}

/// Opening the whole disk leaves the ways round every other rule closed.
fn opened_tree(real: &Path) -> Filter {
    Filter::tree(real) & !Filter::trees(&System::Macos.lists().kernel).when(real.parent().is_none())
}

fn place(place: &Place) -> Filter {
    let named = |pattern| names(&as_deep_as(&place.path), &[pattern], AND_BENEATH);
    Filter::tree(&place.path) & place.pattern.map_or(Filter::EVERYTHING, named)
}
