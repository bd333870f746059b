//! Allow, ask or deny: what rules say, verdicts conclude and the audit log records.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Mildest first, so that the strictest is the maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Go ahead.
    Allow,
    /// Go ahead only with approval.
    Ask,
    /// Refuse.
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
