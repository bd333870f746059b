//! Looking up a git alias.

use std::path::Path;

use crate::host::Host;
use crate::policy::git::git_dir_of;
use crate::policy::git::obeyed::Settings;

/// What the alias `name`, in lower case, stands for when git is run in `folder`.
pub fn find(host: &Host, folder: &Path, name: &str) -> Option<String> {
    let mut settings = Settings::of_user(host);
    if let Some((own, common)) = folder.ancestors().find_map(git_dir_of) {
        for file in [common.join("config"), own.join("config.worktree")] {
            settings.read(host, &file, 0);
        }
    }
    let keys = [format!("alias.{name}"), format!("alias.{name}.command")];
    let entry = settings
        .entries
        .into_iter()
        .rfind(|entry| keys.iter().any(|key| key.eq_ignore_ascii_case(&entry.key)))?;
    String::from_utf8(entry.value?).ok()
}
