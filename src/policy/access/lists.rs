//! `policies/paths.toml` and `policies/toolchains.toml`, which say what each field means, with
//! `policies/macos-paths.toml` merged in on a Mac.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

type List<'a> = Vec<&'a str>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Lists<'a> {
    pub system: List<'a>,
    pub scratch: List<'a>,
    pub closed: List<'a>,
    pub devices: List<'a>,
    pub program_devices: List<'a>,
    pub kernel: List<'a>,
    pub caches: List<'a>,
    pub dispensable: List<'a>,
    pub sensitive_sockets: List<'a>,
    pub dependency_folders: List<'a>,
    pub build_folders: List<'a>,
    pub secrets: SecretLists<'a>,
    pub protected: ProtectedLists<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct SecretLists<'a> {
    pub places: List<'a>,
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
    pub places: List<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct Toolchains<'a> {
    pub beside_bin: List<'a>,
    pub shared_prefixes: List<'a>,
    pub climbers: Climbers<'a>,
    pub tools: BTreeMap<&'a str, Tool<'a>>,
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
    dispensable: List<'a>,
    secrets: List<'a>,
    protected: List<'a>,
    protected_in_temp: List<'a>,
}

/// Leave to read this file is leave to use a Mac's keychain.
pub const KEYCHAIN: &str = "~/Library/Keychains/login.keychain-db";

static FOR_MACOS: AtomicBool = AtomicBool::new(cfg!(target_os = "macos"));

/// Whether this process decides as on a Mac.
pub fn is_for_macos() -> bool {
    FOR_MACOS.load(Ordering::Relaxed)
}

/// Makes this process decide as on a Mac, to show a Mac's sandbox on another system. It must come
/// before the first use of any list.
pub fn decide_for_macos() {
    FOR_MACOS.store(true, Ordering::Relaxed);
}

pub fn lists() -> &'static Lists<'static> {
    static LISTS: LazyLock<Lists> = LazyLock::new(|| {
        let mut lists: Lists = built_in!("paths");
        if is_for_macos() {
            lists = with_macos(lists);
        }
        for place in &mut lists.protected.places {
            if let Some(start) = place.strip_suffix("{uid}") {
                *place = format!("{start}{}", nix::unistd::geteuid()).leak();
            }
        }
        lists
    });
    &LISTS
}

pub fn toolchains() -> &'static Toolchains<'static> {
    static TOOLCHAINS: LazyLock<Toolchains> = LazyLock::new(|| {
        let mut toolchains: Toolchains = built_in!("toolchains");
        if is_for_macos() {
            toolchains.tools.insert("macos", of_macos().toolchain);
        }
        toolchains
    });
    &TOOLCHAINS
}

fn of_macos() -> OfMacos<'static> {
    built_in!("macos-paths")
}

fn with_macos(mut lists: Lists<'static>) -> Lists<'static> {
    let OfMacos { instead, also, .. } = of_macos();
    lists.system = instead.system;
    lists.scratch = instead.scratch;
    lists.devices = instead.devices;
    lists.kernel = instead.kernel;
    lists.program_devices.clear();
    lists.caches.extend(also.caches);
    lists.dispensable.extend(also.dispensable);
    lists.secrets.places.extend(also.secrets);
    lists.protected.places.extend(also.protected);
    if let Some(temp) = user_temp() {
        let inside = also.protected_in_temp.iter();
        let inside = inside.map(|name| &*format!("{temp}/{name}").leak());
        lists.protected.places.extend(inside);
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
