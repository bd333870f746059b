//! The paths that a running command has put something at, where that gives it rights.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

/// Clones share one set, so that every thread of a guard knows what the others did. Nothing but a
/// guard adds to it, and a guard is a process of its own.
#[derive(Debug, Clone, Default)]
pub struct Made(Arc<RwLock<HashSet<PathBuf>>>);

impl Made {
    pub fn add(&self, real: &Path) {
        self.0.write().insert(real.to_owned());
    }

    pub fn contains(&self, real: &Path) -> bool {
        self.0.read().contains(real)
    }
}
