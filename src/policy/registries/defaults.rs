//! The registry that a package manager uses when nothing chooses one, as the manager itself has it.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_beyond_commands;
use super::settings::hosts_in;
use crate::host::paths::within;
use crate::policy::Decision;
use crate::policy::access::hosts::{Endpoint, Manager, sets};
use crate::policy::access::{Access, Op};
use crate::policy::git::read_small;
use crate::store;
use crate::text::printable_path;

const VERSION: u32 = 1;
/// How long a program's answer is kept, and how long its failure to give one.
const ANSWER_LASTS: Duration = Duration::from_secs(24 * 60 * 60);
const SILENCE_LASTS: Duration = Duration::from_secs(60);

/// Why no default was found.
#[derive(Debug, thiserror::Error)]
pub enum Gap {
    #[error("its package manager has not been asked")]
    Unasked(Query),
    #[error("{0} is not on PATH, or only where a command could write it")]
    Missing(String),
    #[error("{0} did not name its registry")]
    Silent(String),
    #[error("{} had no record that was safe from commands; to read it afresh, delete `registries` in the state folder", printable_path(.0))]
    NoRecord(PathBuf),
    #[error(transparent)]
    State(#[from] store::Error),
}

/// An answer in the state folder. It holds hosts alone, never a URL.
#[derive(Serialize, Deserialize)]
struct Kept {
    version: u32,
    hosts: Vec<String>,
}

/// A question for a package manager. The engine puts it, since a policy starts no program.
#[derive(Debug, Clone)]
pub struct Query {
    pub argv: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    /// Where the answer is kept.
    pub file: PathBuf,
    is_bare: bool,
}

impl Query {
    /// The answer that is kept, unless it is too old.
    pub fn kept(file: &Path) -> Option<Vec<Endpoint>> {
        let (hosts, age) = (load(file)?, store::age(file)?);
        (age < SILENCE_LASTS || (age < ANSWER_LASTS && !hosts.is_empty())).then_some(hosts)
    }

    /// Keeps the hosts in what the program printed.
    pub fn keep(&self, output: &str) -> Result<(), store::Error> {
        keep(&self.file, hosts_in(output, self.is_bare)).map(drop)
    }
}

pub fn of(access: &Access, manager: &Manager) -> Result<Vec<Endpoint>, Gap> {
    let folder = (manager.records.iter()).find_map(|place| access.host.expand(place));
    match (manager.ask.first(), folder) {
        (Some(program), _) => answered(access, manager, program),
        (None, Some(folder)) => recorded(access, folder),
        (None, None) => Ok(Vec::new()),
    }
}

fn answered(access: &Access, manager: &Manager, name: &str) -> Result<Vec<Endpoint>, Gap> {
    let mut candidates = path_folders(access).map(|folder| folder.join(name));
    let program = candidates.find(|file| file.is_file() && is_sound_program(access, file));
    let program = program.ok_or_else(|| Gap::Missing(name.to_owned()))?;
    let question = manager.ask.join(" ");
    let file = place(
        access,
        &[question.as_bytes(), program.as_os_str().as_bytes()],
    );
    let Some(hosts) = Query::kept(&file) else {
        return Err(Gap::Unasked(query(access, manager, program, file)));
    };
    if hosts.is_empty() {
        return Err(Gap::Silent(name.to_owned()));
    }
    let beneath = hosts.iter().filter(|_| manager.subdomains);
    let beneath = beneath.map(|Endpoint { host, port }| Endpoint {
        host: format!("*.{host}"),
        port: *port,
    });
    Ok(hosts.iter().cloned().chain(beneath).collect())
}

fn path_folders(access: &Access) -> impl Iterator<Item = PathBuf> {
    env::split_paths(access.host.var("PATH").unwrap_or_default()).filter(|f| f.is_absolute())
}

fn is_sound(access: &Access, file: &Path) -> bool {
    is_beyond_commands(access, &access.host.resolve(file))
}

/// Also of what it may load from beside its `bin`.
fn is_sound_program(access: &Access, file: &Path) -> bool {
    let real = access.host.resolve(file).real;
    let prefixes = [file, &real].map(|file| {
        file.parent()
            .filter(|bin| bin.ends_with("bin"))
            .and_then(Path::parent)
    });
    let beside = prefixes
        .into_iter()
        .flatten()
        .flat_map(|prefix| ["lib", "lib64", "libexec"].map(|name| prefix.join(name)));
    let allowed = access
        .rules
        .iter()
        .filter(|rule| rule.decision == Decision::Allow && rule.op == Op::Write);
    let written = Vec::from_iter(
        allowed
            .map(|rule| &rule.base)
            .chain(&access.places.workspace.roots),
    );
    let is_safe = |folder: PathBuf| {
        is_sound(access, &folder) && !written.iter().any(|path| within(path, &folder))
    };
    is_sound(access, file) && beside.filter(|folder| folder.exists()).all(is_safe)
}

/// The question, put so that nothing of a command's making is run or read: a planted program or
/// setting could otherwise name any host as the registry.
fn query(access: &Access, manager: &Manager, program: PathBuf, file: PathBuf) -> Query {
    let host = &access.host;
    let next = manager.interpreter.as_ref().unwrap_or(&manager.ask[0]);
    let folders =
        path_folders(access).filter(|folder| is_sound_program(access, &folder.join(next)));
    let path = env::join_paths(folders).unwrap_or_default();
    let mut environment = vec![
        ("HOME".into(), host.home.clone().into()),
        ("PATH".into(), path),
    ];
    environment.extend(sets().passed.iter().filter_map(|name| {
        let folder = host.locate(&format!("${name}"))?;
        is_beyond_commands(access, &folder).then(|| (name.into(), folder.real.into()))
    }));
    environment.extend((sets().asked_with.iter()).map(|(name, value)| (name.into(), value.into())));
    let arguments = manager.ask[1..].iter().map(OsString::from);
    let argv = [program.into()].into_iter().chain(arguments).collect();
    Query {
        argv,
        environment,
        file,
        is_bare: manager.bare,
    }
}

/// Reads the records that `path` holds or is part of, before a command may write there.
pub fn settle_records_in(access: &Access, path: &Path) -> Result<(), store::Error> {
    let places = sets()
        .registries
        .values()
        .flatten()
        .flat_map(|manager| &manager.records);
    for folder in places.filter_map(|place| access.host.expand(place)) {
        let (real, file) = (
            access.host.resolve(&folder).real,
            place(access, &[folder.as_os_str().as_bytes()]),
        );
        if (within(&real, path) || within(path, &real)) && load(&file).is_none() {
            keep(&file, read_records(access, &folder).unwrap_or_default())?;
        }
    }
    Ok(())
}

/// The hosts in the records of `folder`, as they were when first seen. A download needs a grant to
/// write there, and must not gain a host by it.
fn recorded(access: &Access, folder: PathBuf) -> Result<Vec<Endpoint>, Gap> {
    let file = place(access, &[folder.as_os_str().as_bytes()]);
    let kept = load(&file);
    let hosts = kept
        .clone()
        .map_or_else(|| read_records(access, &folder), Ok)?;
    match (hosts.is_empty(), kept) {
        (true, _) => Err(Gap::NoRecord(folder)),
        (false, Some(_)) => Ok(hosts),
        (false, None) => Ok(keep(&file, hosts)?),
    }
}

fn read_records(access: &Access, folder: &Path) -> Result<Vec<Endpoint>, store::Error> {
    #[derive(Deserialize)]
    struct Record {
        dl: String,
    }

    let addresses = |entry: &PathBuf| {
        let record = entry.join("config.json");
        let bytes = is_sound(access, &record).then(|| read_small(&record))?;
        let Record { dl } = serde_json::from_slice(&bytes.ok()?).ok()?;
        let (index, _hash) = entry.file_name()?.to_str()?.rsplit_once('-')?;
        Some(hosts_in(&format!("https://{index} {dl}"), false))
    };
    Ok(store::entries(folder)?
        .iter()
        .filter_map(addresses)
        .flatten()
        .collect())
}

fn place(access: &Access, question: &[&[u8]]) -> PathBuf {
    let name = format!("registries/{}.json", store::digest(question));
    access.host.state_dir().join(name)
}

fn load(file: &Path) -> Option<Vec<Endpoint>> {
    let kept: Kept = serde_json::from_slice(&store::read(file).ok()??).ok()?;
    let hosts = kept.hosts.iter().filter_map(|host| Endpoint::parse(host));
    (kept.version == VERSION).then(|| hosts.collect())
}

fn keep(file: &Path, hosts: Vec<Endpoint>) -> Result<Vec<Endpoint>, store::Error> {
    let kept = Kept {
        version: VERSION,
        hosts: hosts.iter().map(Endpoint::to_string).collect(),
    };
    store::replace(file, &store::to_json(&kept))?;
    Ok(hosts)
}
