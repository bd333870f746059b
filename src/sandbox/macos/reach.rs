//! Where a command can get to, before anything is hidden or protected there.

use std::path::{Path, PathBuf};

use super::patterns::as_deep_as;
use super::sbpl::Filter;
use crate::host::paths::within;
use crate::policy::Decision;
use crate::policy::access::{Access, Op, Region};
use crate::policy::path_rule::PathRule;

#[derive(Debug, Clone, Copy)]
pub struct Reach<'a>(pub &'a Access);

impl<'a> Reach<'a> {
    pub fn rules(self, decision: Decision, op: Op) -> impl Iterator<Item = &'a PathRule> {
        let rules = self.0.rules.iter();
        rules.filter(move |rule| rule.decision == decision && rule.covers(op))
    }

    /// The paths that grants and the mode open.
    pub fn granted(self, op: Op) -> impl Iterator<Item = &'a Path> {
        let openings = self.0.openings.iter();
        let fitting = openings.filter(move |opening| op <= opening.op);
        fitting.map(|opening| opening.path.as_path())
    }

    /// The paths that allow rules spell out.
    pub fn spelled_out(self, op: Op) -> impl Iterator<Item = &'a Path> {
        let exact = self.rules(Decision::Allow, op).filter(|rule| rule.exact);
        exact.map(|rule| rule.base.as_path())
    }

    /// The trees in which a grant, the mode or a rule allows something.
    pub fn beyond_regions(self, op: Op) -> impl Iterator<Item = &'a Path> {
        let ruled = self.rules(Decision::Allow, op);
        self.granted(op)
            .chain(ruled.map(|rule| rule.base.as_path()))
    }

    /// Whether `op` may be allowed at `real` or beneath it. If not, no rule need deny it.
    pub fn touches(self, real: &Path, op: Op) -> bool {
        let mut regions = self.0.places.regions.iter();
        self.0.places.region(real).allows(op)
            || regions.any(|(root, region)| region.allows(op) && within(root, real))
            || (self.beyond_regions(op)).any(|root| within(real, root) || within(root, real))
    }

    /// The paths in the regions that are `wanted`, which [`Region::Closed`] must not be.
    pub fn regions(self, wanted: impl Fn(Region) -> bool) -> Filter {
        let roots = self.roots().filter(|(_, region)| wanted(*region));
        Filter::any(roots.map(|(root, _)| self.less_deeper(root, |region| !wanted(region))))
    }

    /// Wherever a name can make a path sensitive, the paths that `fitting` gives. It is passed the
    /// start of a regex that reaches to where names begin to count.
    pub fn by_name(self, op: Op, fitting: impl Fn(&str) -> Filter) -> Filter {
        let workspaces = self.roots().filter(|(_, r)| *r == Region::Workspace);
        let in_workspaces = workspaces
            .map(|(root, _)| self.less_deeper(root, |_| true) & fitting(&as_deep_as(root)));
        let opens_closed = self.beyond_regions(op).any(|root| {
            let closed = |(path, region)| region == Region::Closed && within(path, root);
            self.0.places.region(root) == Region::Closed || self.roots().any(closed)
        });
        let closed = (!self.regions(|region| region != Region::Closed)).when(opens_closed);
        Filter::any(in_workspaces) | (closed & fitting("^"))
    }

    /// Whether a write to `real` changes something of the user's that lies outside the workspace.
    pub fn is_outside(self, real: &Path) -> bool {
        !self.0.places.region(real).allows(Op::Write)
    }

    /// The shared caches, in which nothing is precious.
    pub fn caches(self) -> Vec<PathBuf> {
        let places = self.0.host.system.lists().caches.iter();
        let found = places.filter_map(|place| self.0.host.locate(place));
        found.map(|cache| cache.real).collect()
    }

    fn roots(self) -> impl Iterator<Item = (&'a Path, Region)> {
        let places = &self.0.places;
        let roots = places.regions.iter().map(|(root, _)| root.as_path());
        roots.map(|root| (root, places.region(root)))
    }

    /// A region's root, less the regions beneath it that are `other`.
    fn less_deeper(self, root: &Path, other: impl Fn(Region) -> bool) -> Filter {
        let deeper = self
            .roots()
            .filter(|(path, region)| *path != root && within(path, root) && other(*region));
        Filter::tree(root) & !Filter::trees(deeper.map(|(path, _)| path))
    }
}
