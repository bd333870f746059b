//! The form of pi-perm's own config files.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::judge::JudgeConfig;
use super::pi::PiConfig;
use crate::classify::Programs;
use crate::policy::Decision;
use crate::policy::access::hosts;
use crate::policy::mode::{Definition, Profile};
use crate::policy::settings::{Listen, Outbound};

/// The newest format that this release reads. A file that states none is in format 1.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub version: Option<Spanned<u32>>,
    pub mode: Option<Spanned<String>>,
    pub permissions: Permissions,
    pub network: Network,
    pub env: Env,
    pub sandbox: Sandbox,
    pub credentials: Credentials,
    pub undo: Option<Undo>,
    pub judge: Option<JudgeConfig>,
    pub pi: Option<PiConfig>,
    pub profiles: BTreeMap<String, Profile>,
    pub modes: BTreeMap<Spanned<String>, Definition>,
    pub programs: Programs,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub allow: Vec<Spanned<String>>,
    pub ask: Vec<Spanned<String>>,
    pub deny: Vec<Spanned<String>>,
    #[serde(rename = "additionalDirectories", alias = "additional_directories")]
    pub folders: Vec<String>,
}

impl Permissions {
    pub fn lists(&self) -> [(Decision, &[Spanned<String>]); 3] {
        [
            (Decision::Deny, &self.deny),
            (Decision::Ask, &self.ask),
            (Decision::Allow, &self.allow),
        ]
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    #[serde(deserialize_with = "outbound")]
    pub outbound: Option<Outbound>,
    pub listen: Option<Listen>,
    pub sockets: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Env {
    pub keep: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub landlock_only: Option<bool>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Credentials {
    /// Patterns, as in `Bash(...)`, of the commands that may log in unprompted.
    pub allow: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Undo {
    pub workspace: Option<bool>,
    pub days: Option<u16>,
    pub max_mb: Option<u32>,
}

fn outbound<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Outbound>, D::Error> {
    struct WordOrList;

    impl<'de> Visitor<'de> for WordOrList {
        type Value = Outbound;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(r#""on", "off" or a list of hosts"#)
        }

        fn visit_str<E: de::Error>(self, word: &str) -> Result<Outbound, E> {
            match word {
                "on" => Ok(Outbound::On),
                "off" => Ok(Outbound::Off),
                _ => Err(E::invalid_value(de::Unexpected::Str(word), &self)),
            }
        }

        fn visit_seq<A: SeqAccess<'de>>(self, hosts: A) -> Result<Outbound, A::Error> {
            let hosts = Vec::<String>::deserialize(SeqAccessDeserializer::new(hosts))?;
            for host in &hosts {
                hosts::expand(host).map_err(de::Error::custom)?;
            }
            Ok(Outbound::Hosts(hosts))
        }
    }

    deserializer.deserialize_any(WordOrList).map(Some)
}
