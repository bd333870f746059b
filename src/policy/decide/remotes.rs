//! Asking before git removes or renames a remote that pushes rely on.
//!
//! Git does that in several steps, and the sandbox would refuse only the last, once the remote's
//! branches were gone.

use std::path::Path;

use super::findings::Findings;
use crate::classify::{Part, PathOp};
use crate::policy::{Policy, git};

impl Policy {
    pub(super) fn add_for_remotes(&self, part: &Part, findings: &mut Findings) {
        for text in part.spellings.allow.iter().chain(&part.spellings.deny) {
            let mut words = text
                .strip_prefix("git remote ")
                .into_iter()
                .flat_map(str::split_whitespace);
            let (Some("remove" | "rm" | "rename"), Some(remote)) = (words.next(), words.next())
            else {
                continue;
            };
            let folder = self.folder_of(part, text);
            let store_of = |tree: &Path| Some(git::git_dir_of(tree)?.1);
            let store = folder
                .ancestors()
                .filter(|_| folder.is_dir())
                .find_map(store_of);
            let roots = &self.access.places.workspace.roots;
            let is_a_root_s = |store: &_| {
                roots
                    .iter()
                    .any(|root| store_of(root).as_ref() == Some(store))
            };
            if let Some(config) = store.filter(is_a_root_s).map(|store| store.join("config"))
                && git::pushes_rely_on(&config, remote)
            {
                findings.add(self.of_path(&config, PathOp::Write).1.named_by(part.class));
            }
        }
    }
}
