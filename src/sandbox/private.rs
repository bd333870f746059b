//! The workspace's own temp folder, caches and copies of settings.
//!
//! Programs outside the sandbox run code from the shared ones, so a command never writes there.

use std::ffi::OsString;
use std::fs;
use std::io::{
    self,
    ErrorKind::{QuotaExceeded, StorageFull},
};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use super::{Error, Plan};
use crate::classify::Class;
use crate::policy::access::{Barrier, Op, Place, Region, is_secret_setting};
use crate::policy::git::git_dir_of;
use crate::store::{self, failed};

/// Makes the private folders, and points the command's variables at them.
pub fn provide(plan: &mut Plan) -> Result<(), Error> {
    let temp = plan.access.places.temp.clone();
    match provide_temp(&temp) {
        Ok(()) => {
            // zsh puts its heredocs under TMPPREFIX, whatever TMPDIR says.
            set(plan, "TMPPREFIX", temp.join("zsh"));
            set(plan, "TMPDIR", temp);
        }
        // Commands must still run, or nothing could find out what filled the disk and remove it.
        Err(error) if matches!(error.source.kind(), StorageFull | QuotaExceeded) => {
            let regions = &mut plan.access.places.regions;
            regions.retain(|(_, region)| *region != Region::Temp);
        }
        Err(error) => return Err(error.into()),
    }
    if plan.class == Class::ReadOnly {
        provide_lfs_storage(plan);
    } else if plan.class >= Class::Other {
        provide_caches(plan)?;
        provide_for_ssh_agent(plan);
        let tools = &plan.access.host.system.lists().tools;
        for (file, variable) in tools.values().flat_map(|tool| &tool.settings) {
            provide_settings(plan, file, variable)?;
        }
    }
    Ok(())
}

/// Anyone can make a folder in `/tmp`, so ours is used only if it is really ours.
fn provide_temp(temp: &Path) -> Result<(), store::Error> {
    let all = temp.parent().unwrap_or(temp);
    if !temp.is_dir() {
        store::private_folder(temp)?;
    }
    let metadata = fs::symlink_metadata(all).map_err(failed("use", all))?;
    if metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    let cause = io::Error::other("it is not a folder of yours alone; remove it");
    Err(failed("use", all)(cause))
}

/// Git LFS stores a copy of every file that `git status` or `git diff` has it look at, and fails
/// if it cannot. A read-only command's copies go to the temp folder.
fn provide_lfs_storage(plan: &mut Plan) {
    const SETTINGS: &str = "GIT_CONFIG_PARAMETERS";
    let places = &plan.access.places;
    let uses_lfs =
        |root: &PathBuf| git_dir_of(root).is_some_and(|(_, store)| store.join("lfs").is_dir());
    if plan.runs_git() && places.workspace.roots.iter().any(uses_lfs) {
        let storage = OsString::from(format!("'lfs.storage={}/lfs'", places.temp.display()));
        let given = plan.access.host.var(SETTINGS).into_iter();
        let all = Vec::from_iter(given.chain([storage.as_os_str()])).join(" ".as_ref());
        set(plan, SETTINGS, all);
        plan.sets_modes = true;
    }
}

fn provide_caches(plan: &mut Plan) -> Result<(), store::Error> {
    let cache = plan.access.places.cache.clone();
    if !cache.is_dir() {
        store::private_folder(&cache)?;
    }
    let tools = &plan.access.host.system.lists().tools;
    for (variable, folder) in tools.values().flat_map(|tool| &tool.caches) {
        let access = &plan.access;
        let chosen = access.host.locate(&format!("${variable}"));
        let usable = chosen.is_some_and(|chosen| {
            access.places.region(&chosen.real) == Region::Workspace
                || access.check(&chosen.real, Op::Write).is_ok()
        });
        if !usable {
            set(plan, variable, cache.join(folder));
        }
    }
    Ok(())
}

/// A program names the key that it wants of ssh-agent by its public half. With leave to use the
/// agent, it also gets ssh's own settings, so that one grant is enough for a pull.
fn provide_for_ssh_agent(plan: &mut Plan) {
    let Some(agent) = plan.access.host.locate("$SSH_AUTH_SOCK") else {
        return;
    };
    let reached = plan
        .network
        .as_ref()
        .is_some_and(|net| net.may_reach(&agent.real));
    for file in Place::existing(&Vec::from_iter(&plan.access.secrets.public)) {
        let wanted = reached || file.extension().is_some_and(|ending| ending == "pub");
        if wanted && plan.access.check(&file, Op::Read) == Err(Barrier::External) && file.is_file()
        {
            plan.access.open(&file, Op::Read);
        }
    }
}

/// Lets the settings in a file apply, but not the credentials beside them.
fn provide_settings(plan: &mut Plan, file: &str, variable: &str) -> Result<(), store::Error> {
    let access = &plan.access;
    let Some(file) = access.host.locate(file).filter(|file| file.exists) else {
        return Ok(());
    };
    let closed = matches!(
        access.check(&file.real, Op::Read),
        Err(Barrier::Secret | Barrier::External)
    );
    let redirected = file
        .links
        .iter()
        .any(|link| access.check(link, Op::Write).is_ok())
        || access
            .places
            .workspace
            .may_have_redirected(&access.host, &file);
    let Some(text) = fs::read_to_string(&file.real)
        .ok()
        .filter(|_| closed && !redirected)
    else {
        return Ok(());
    };
    if !text.lines().any(is_secret_setting) {
        plan.access.open(&file.real, Op::Read);
    } else if !variable.is_empty() && access.host.var(variable).is_none() {
        let plain = text
            .split_inclusive('\n')
            .filter(|line| !is_secret_setting(line));
        let plain = String::from_iter(plain);
        // Beside the temp folder, where a command can read it and cannot put a link.
        let copy = access.places.temp.with_extension(variable);
        if fs::read_to_string(&copy).ok().as_ref() != Some(&plain) {
            store::replace(&copy, plain.as_bytes())?;
        }
        set(plan, variable, copy);
    }
    Ok(())
}

fn set(plan: &mut Plan, variable: &str, value: impl Into<OsString>) {
    plan.environment.insert(variable.into(), value.into());
}
