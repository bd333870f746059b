//! The paths that Pi's file tools take their arguments to mean.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::classify::PathOp;
use crate::host::Host;
use crate::host::paths::{below, resolve, resolve_entry};
use crate::policy::Policy;

/// The files that a patch names, in the `*** Begin Patch` form or as a unified diff.
pub fn patched_paths(patch: &str) -> Vec<(&str, PathOp)> {
    const HEADERS: [(&str, PathOp); 4] = [
        ("*** Add File:", PathOp::Write),
        ("*** Update File:", PathOp::Write),
        ("*** Move to:", PathOp::Write),
        ("*** Delete File:", PathOp::Remove),
    ];
    let mut found = Vec::new();
    let lines: Vec<&str> = patch.lines().collect();
    for line in &lines {
        for (header, action) in HEADERS {
            let path = line.trim().strip_prefix(header);
            found.extend(path.map(|path| (path.trim(), action)));
        }
    }
    for pair in lines.windows(2) {
        let (Some(old), Some(new)) = (pair[0].strip_prefix("--- "), pair[1].strip_prefix("+++ "))
        else {
            continue;
        };
        for (name, side) in [(old, "a/"), (new, "b/")] {
            let name = name.split('\t').next().unwrap_or(name);
            if name != "/dev/null" {
                found.push((name.strip_prefix(side).unwrap_or(name), PathOp::Write));
            }
        }
    }
    found
}

/// The path that Pi takes `written` for, then those it may fall back on when that one is missing.
pub fn readings(written: &str, host: &Host) -> Vec<PathBuf> {
    let mut paths = vec![as_pi_resolves(written, host)];
    if (written.is_ascii() && !written.contains(['@', '\''])) || paths[0].exists() {
        return paths;
    }
    let plain_spaces = written.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    let others = [plain_spaces, written.replace('\'', "\u{2019}")];
    let others = others.iter().map(|other| as_pi_resolves(other, host));
    paths.extend(others.filter(|path| path.exists()));
    // Before 1.11, Pi dropped a leading `@`.
    paths.extend((written.strip_prefix('@')).map(|rest| as_pi_resolves(rest, host)));
    paths
}

/// Pi expands `~` and `file://`, and collapses `..` as text, before any symlink is followed.
fn as_pi_resolves(written: &str, host: &Host) -> PathBuf {
    let path = match written.strip_prefix("file://") {
        Some(url) => percent_decoded(url.strip_prefix("localhost").unwrap_or(url)),
        None => written.to_owned(),
    };
    let mut collapsed = PathBuf::new();
    for component in host.absolute(Path::new(&path)).components() {
        match component {
            Component::ParentDir => drop(collapsed.pop()),
            component => collapsed.push(component),
        }
    }
    collapsed
}

/// The path in what follows `file://`.
fn percent_decoded(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or(url);
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// Whether a real path is where a plan is kept and, if the agent has said which plan is the
/// current one, is that one.
pub fn is_plan_file(policy: &Policy, real: &Path) -> bool {
    if real.extension() != Some(OsStr::new("md")) {
        return false;
    }
    let host = &policy.access.host;
    let in_plans = || real.parent() == Some(&resolve(&host.agent_dir()).real.join("plans"));
    let in_project = |folder: &PathBuf| {
        let rest = below(real, &folder.join(".pi/projects"));
        rest.is_some_and(|rest| rest.iter().skip(1).eq(["plan.md"]))
    };
    let folders = [&policy.access.places.workspace.project, &host.cwd];
    let current = host.var("PI_PERM_PLAN_FILE").map(Path::new);
    (folders.into_iter().any(in_project) || in_plans())
        && current.is_none_or(|file| resolve_entry(&host.absolute(file)) == real)
}
