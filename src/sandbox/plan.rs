//! What a command may do, in terms that every backend understands.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::fd::RawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::{Error, Network, Survey, environment, private};
use crate::classify::{Class, PathOp, PathUse};
use crate::host::paths::{name_listed, resolve_entry};
use crate::policy::access::{Access, Region, toolchains};
use crate::policy::settings::{Settings, UndoSettings};
use crate::policy::{Kind, Permit, Verdict, registries};

/// What the verdict and the approval have settled about one command.
#[derive(Debug, Clone, Default)]
pub struct Spec<'a> {
    /// The class whose sandbox it runs in.
    pub class: Class,
    /// What grants, rules and the mode allow it beyond that.
    pub permits: Vec<&'a Permit>,
    /// The paths that its text names.
    pub named: Vec<&'a PathUse>,
    /// Whether it may leave a job running.
    pub background: bool,
    /// Whether it may wait for something, so that files can appear while it runs.
    pub waits: bool,
    /// Whether it is a shell command, rather than the work of a file tool.
    pub is_shell: bool,
    /// Each command in it, without wrappers or the program's folder.
    pub commands: Vec<&'a str>,
    /// Whether refused reads are to be reported too.
    pub trace: bool,
    /// What to call it in `pi-perm undo`.
    pub description: String,
}

impl<'a> Spec<'a> {
    /// What a verdict settles, before any grant.
    pub fn of(verdict: &'a Verdict, description: String) -> Self {
        let named = verdict.effects.parts.iter().flat_map(|part| &part.paths);
        let spellings = (verdict.effects.parts.iter()).filter_map(|part| {
            let all = &part.spellings.deny;
            all.iter().rfind(|it| is_git(it)).or(all.last())
        });
        let commands = Vec::from_iter(spellings.map(String::as_str));
        Self {
            class: verdict.sandbox,
            permits: verdict.opens.iter().collect(),
            named: named.collect(),
            background: verdict.effects.background,
            waits: verdict.effects.polls || commands.iter().any(|it| may_wait(it)),
            is_shell: true,
            commands,
            trace: false,
            description,
        }
    }
}

/// The sandbox for one command.
#[derive(Debug)]
pub struct Plan {
    pub class: Class,
    pub access: Access,
    /// `None` when the command gets no sockets at all.
    pub network: Option<Network>,
    /// The command's whole environment.
    pub environment: BTreeMap<OsString, OsString>,
    /// The variables that were left out of it.
    pub removed: Vec<OsString>,
    pub survey: Survey,
    /// The real paths that the command's text names.
    pub named: Vec<PathBuf>,
    /// The real paths that it plainly writes or removes.
    pub written: Vec<PathBuf>,
    pub background: bool,
    /// [`Spec::waits`].
    pub waits: bool,
    /// How much of the workspace's bulletin the survey has made redundant.
    #[cfg(target_os = "linux")]
    pub bulletin_read: u64,
    /// [`Spec::commands`].
    pub commands: Vec<String>,
    pub trace: bool,
    /// Whether it has to change modes in its temp folder, though it is read-only.
    pub sets_modes: bool,
    /// Whether to run without the guard where none can be installed.
    pub landlock_only: bool,
    pub undo: UndoSettings,
    /// What to call it in `pi-perm undo`. Nothing else may depend on it.
    pub description: String,
}

impl Plan {
    /// Works out the sandbox, and makes the private folders that it refers to.
    pub fn new(access: Access, settings: &Settings, spec: Spec<'_>) -> Result<Self, Error> {
        if spec.class != Class::ReadOnly {
            // `rm` must be able to clear a full disk.
            let recorded = access.places.workspace.record(&access.host);
            recorded.or_else(|error| {
                if spec.class == Class::Edit {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
            let written = spec
                .permits
                .iter()
                .filter(|permit| permit.kind == Kind::Write);
            for permit in written {
                registries::settle_records_in(&access, Path::new(&permit.resource))?;
            }
        }
        let mut plan = Self::bare(access, settings, &spec);
        private::provide(&mut plan)?;
        #[cfg(target_os = "linux")]
        if !plan.access.read_only {
            plan.bulletin_read = super::linux::LockFile::bulletin_length(&plan.access);
        }
        plan.survey = Survey::take_for_command(&mut plan.access)?;
        Ok(plan)
    }

    /// The plan inside another sandbox, which has already seen to secrets and private folders.
    pub fn nested(mut access: Access, settings: &Settings, spec: Spec<'_>) -> Self {
        if let Some(temp) = access.host.locate("$TMPDIR") {
            access.places.add(temp.real, Region::Temp);
        }
        Self::bare(access, settings, &spec)
    }

    /// Whether the command plainly runs git.
    pub fn runs_git(&self) -> bool {
        self.commands.iter().any(|command| is_git(command))
    }

    /// The pipe through which `make` shares out its jobs.
    pub fn jobserver(&self) -> Vec<RawFd> {
        let flags = self
            .access
            .host
            .var("MAKEFLAGS")
            .unwrap_or_default()
            .to_string_lossy();
        let option = flags.split(' ').filter_map(|flag| {
            flag.strip_prefix("--jobserver-auth=")
                .or(flag.strip_prefix("--jobserver-fds="))
        });
        let numbers = option.flat_map(|pair| pair.split(',')).flat_map(str::parse);
        let is_pipe = |fd: &RawFd| {
            let metadata = fs::metadata(format!("/dev/fd/{fd}"));
            *fd > 2 && metadata.is_ok_and(|metadata| metadata.file_type().is_fifo())
        };
        let mut fds = Vec::from_iter(numbers.filter(is_pipe));
        fds.sort_unstable();
        fds.dedup();
        fds
    }

    fn bare(mut access: Access, settings: &Settings, spec: &Spec<'_>) -> Self {
        access.read_only = spec.class == Class::ReadOnly;
        if spec.is_shell && !access.host.is_macos() {
            let others = spec.commands.iter().filter(|command| !is_git(command));
            access.spare_git(&Vec::from_iter(
                others.flat_map(|command| command.split(' ')),
            ));
        }
        for permit in &spec.permits {
            if let Some(op) = permit.kind.op() {
                access.open(Path::new(&permit.resource), op);
            }
        }
        let runs_programs = spec.class >= Class::Other;
        if runs_programs {
            let devices = access
                .host
                .system
                .lists()
                .program_devices
                .iter()
                .map(PathBuf::from);
            let regions = &mut access.places.regions;
            regions.extend(devices.map(|device| (device, Region::Device)));
        }
        let (environment, removed) = environment::scrub(&access.host, settings, &spec.permits);
        let named = spec.named.iter();
        let named = Vec::from_iter(named.map(|used| access.host.resolve(&used.path).real));
        let written =
            (spec.named.iter().zip(&named)).filter_map(|(used, real)| match used.action {
                PathOp::Write => Some(real.clone()),
                PathOp::Remove => Some(resolve_entry(&used.path)),
                PathOp::List | PathOp::Read => None,
            });
        Self {
            class: spec.class,
            network: runs_programs.then(|| Network::new(&access, settings, &spec.permits)),
            environment,
            removed,
            survey: Survey::default(),
            written: written.collect(),
            named,
            background: spec.background,
            waits: spec.waits,
            #[cfg(target_os = "linux")]
            bulletin_read: 0,
            commands: spec.commands.iter().map(|it| (*it).to_owned()).collect(),
            trace: spec.trace,
            sets_modes: false,
            landlock_only: settings.landlock_only,
            undo: settings.undo,
            description: spec.description.clone(),
            access,
        }
    }
}

fn is_git(command: &str) -> bool {
    command.starts_with("git ")
}

fn may_wait(command: &str) -> bool {
    let mut words = command.split(' ');
    let patterns = words.next().and_then(|it| toolchains().waiters.get(it));
    patterns.is_some_and(|it| it.is_empty() || words.any(|word| name_listed(it, word.as_ref())))
}
