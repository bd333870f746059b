//! `policies/paths.toml` and `policies/toolchains.toml`, which say what each field means, with
//! `policies/macos-paths.toml` merged in on a Mac.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::host::System;

type List<'a> = Vec<&'a str>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Lists<'a> {
    system: List<'a>,
    scratch: List<'a>,
    pub closed: List<'a>,
    devices: List<'a>,
    program_devices: List<'a>,
    kernel: List<'a>,
    caches: List<'a>,
    pub dispensable: List<'a>,
    pub sensitive_sockets: List<'a>,
    pub dependency_folders: List<'a>,
    pub build_folders: List<'a>,
    pub cache_folders: List<'a>,
    pub secrets: SecretLists<'a>,
    pub protected: ProtectedLists<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct SecretLists<'a> {
    places: List<'a>,
    pub public: List<'a>,
    pub names: List<'a>,
    pub key_names: List<'a>,
    pub not_names: List<'a>,
    pub bundle_names: List<'a>,
    pub not_beneath: List<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct ProtectedLists<'a> {
    pub in_roots: List<'a>,
    pub beneath_roots: List<'a>,
    pub settings_names: List<'a>,
    places: List<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Toolchains<'a> {
    pub beside_bin: List<'a>,
    pub shared_prefixes: List<'a>,
    pub climbers: Climbers<'a>,
    pub waiters: BTreeMap<&'a str, List<'a>>,
    tools: BTreeMap<&'a str, Tool<'a>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Climbers<'a> {
    pub programs: List<'a>,
    pub files: List<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Tool<'a> {
    pub read: List<'a>,
    pub fetch: List<'a>,
    pub secrets: List<'a>,
    pub caches: BTreeMap<&'a str, &'a str>,
    pub settings: BTreeMap<&'a str, &'a str>,
}

/// `policies/macos-paths.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct OfMacos<'a> {
    instead: Instead<'a>,
    also: Also<'a>,
    toolchain: Tool<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct Instead<'a> {
    system: List<'a>,
    scratch: List<'a>,
    devices: List<'a>,
    kernel: List<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
struct Also<'a> {
    caches: List<'a>,
    secrets: List<'a>,
    protected: List<'a>,
    protected_in_temp: List<'a>,
}

/// Leave to read this file is leave to use a Mac's keychain.
pub const KEYCHAIN: &str = "~/Library/Keychains/login.keychain-db";

/// The lists that are the same on every system.
pub fn lists() -> &'static Lists<'static> {
    static LISTS: LazyLock<Lists> = LazyLock::new(|| built_in!("paths"));
    &LISTS
}

pub fn toolchains() -> &'static Toolchains<'static> {
    static TOOLCHAINS: LazyLock<Toolchains> = LazyLock::new(|| built_in!("toolchains"));
    &TOOLCHAINS
}

/// The lists that differ from one system to another.
pub struct SystemLists {
    pub system: List<'static>,
    pub scratch: List<'static>,
    pub devices: List<'static>,
    pub program_devices: List<'static>,
    pub kernel: List<'static>,
    pub caches: List<'static>,
    pub secrets: List<'static>,
    pub protected: List<'static>,
    pub tools: BTreeMap<&'static str, &'static Tool<'static>>,
}

impl System {
    pub(crate) fn lists(self) -> &'static SystemLists {
        static LINUX: LazyLock<SystemLists> = LazyLock::new(on_linux);
        static MACOS: LazyLock<SystemLists> = LazyLock::new(on_macos);
        match self {
            Self::Linux => &LINUX,
            Self::Macos => &MACOS,
        }
    }
}

fn on_linux() -> SystemLists {
    let lists = lists();
    let for_user = |place: &&'static str| match place.strip_suffix("{uid}") {
        Some(start) => &*format!("{start}{}", nix::unistd::geteuid()).leak(),
        None => place,
    };
    SystemLists {
        system: lists.system.clone(),
        scratch: lists.scratch.clone(),
        devices: lists.devices.clone(),
        program_devices: lists.program_devices.clone(),
        kernel: lists.kernel.clone(),
        caches: lists.caches.clone(),
        secrets: lists.secrets.places.clone(),
        protected: lists.protected.places.iter().map(for_user).collect(),
        tools: (toolchains().tools.iter())
            .map(|(name, tool)| (*name, tool))
            .collect(),
    }
}

fn on_macos() -> SystemLists {
    let OfMacos {
        instead,
        also,
        toolchain,
    } = built_in!("macos-paths");
    let mut lists = SystemLists {
        system: instead.system,
        scratch: instead.scratch,
        devices: instead.devices,
        program_devices: Vec::new(),
        kernel: instead.kernel,
        ..on_linux()
    };
    lists.caches.extend(also.caches);
    lists.secrets.extend(also.secrets);
    lists.protected.extend(also.protected);
    lists.tools.insert("macos", Box::leak(toolchain.into()));
    if let Some(temp) = user_temp() {
        let inside = also.protected_in_temp.iter();
        lists
            .protected
            .extend(inside.map(|name| &*format!("{temp}/{name}").leak()));
        lists.scratch.push(temp.leak());
    }
    lists
}

/// A Mac's per-user temp folder. `TMPDIR` usually names it, which spares asking the system.
fn user_temp() -> Option<String> {
    let if_it_is = |folder: &str| {
        let folder = folder.trim_end_matches(['/', '\n']);
        let rest = folder.trim_start_matches("/private");
        let names = Vec::from_iter(rest.strip_prefix("/var/folders/")?.split('/'));
        (matches!(names[..], [_, _, "T"]) && !rest.contains('.')).then(|| format!("/private{rest}"))
    };
    env::temp_dir().to_str().and_then(if_it_is).or_else(|| {
        let mut getconf = Command::new("/usr/bin/getconf");
        let answer = getconf.arg("DARWIN_USER_TEMP_DIR").output().ok()?;
        if_it_is(&String::from_utf8_lossy(&answer.stdout))
    })
}
