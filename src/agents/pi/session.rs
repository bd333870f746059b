//! What is kept about a Pi session. It lies in the state folder, since Pi's own session file may
//! lie where a command can write.

use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, PRESENTATION};
use crate::approval::grants::Store;
use crate::approval::judge::snapshot_instructions;
use crate::host::Host;
use crate::policy::config::pi::Plans;
use crate::policy::{Options, Policy};
use crate::store::{self, digest, failed, tidy};

const VERSION: u32 = 1;

/// How many names are tried for a plan before one is made of digits.
const TRIES: usize = 100;

pub const BYPASS: &str = "bypassPermissions";

/// The session that a request comes from.
#[derive(Debug, Deserialize)]
pub struct Caller {
    pub id: String,
    cwd: PathBuf,
    /// Whether there is a user to ask.
    pub attended: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opening {
    /// The mode for a session that has none yet.
    initial: Option<String>,
    /// The mode that the user has chosen now.
    mode: Option<String>,
    fork_of: Option<String>,
    /// The session that started this one as a subagent.
    parent: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    version: u32,
    /// With none, the configured mode holds.
    pub mode: Option<String>,
    /// The mode before this one.
    pub previous_mode: Option<String>,
    /// Whether the user has ever put this session in bypass.
    pub bypassed: bool,
    plan_name: String,
    /// For a subagent, the top-level session, whose mode, grants and user are its own.
    root: Option<String>,
}

/// The words that plan files are named from.
#[derive(Deserialize)]
pub struct Words {
    adjectives: Vec<String>,
    verbs: Vec<String>,
    nouns: Vec<String>,
}

pub struct Session {
    /// Its host has the session's variables.
    pub policy: Policy,
    /// For a subagent, that of the top-level session.
    pub record: Record,
    pub plan_file: PathBuf,
    id: String,
}

impl Session {
    /// The session as it stands.
    pub fn current(host: &Host, caller: &Caller) -> Result<Self, Error> {
        Self::with(
            host,
            caller,
            Record::load(host, &caller.id)?.unwrap_or_default(),
        )
    }

    /// Starts the session if it is new, and makes the changes in `opening`.
    pub fn open(host: &Host, caller: &Caller, opening: Opening) -> Result<Self, Error> {
        let stored = Record::load(host, &caller.id)?;
        let forked = opening
            .fork_of
            .as_deref()
            .filter(|_| stored.is_none() && opening.parent.is_none());
        let origin = forked
            .map(|id| Record::load(host, id))
            .transpose()?
            .flatten();
        let mut record = match &stored {
            Some(record) => record.clone(),
            None => Record::fresh(host, origin.as_ref())?,
        };
        if let Some(parent) = &opening.parent {
            let above = Record::load(host, parent)?.and_then(|record| record.root);
            record.root = Some(above.unwrap_or_else(|| parent.clone()));
        } else if caller.attended {
            // The user has resumed a subagent's session as their own.
            record.root = None;
        }

        let mut session = Self::with(host, caller, record.clone())?;
        let wanted = opening
            .mode
            .or(opening.initial.filter(|_| record.mode.is_none()));
        if let Some(wanted) = wanted.filter(|_| record.root.is_none()) {
            let before = session.policy.mode.name;
            record.mode = Some(wanted);
            session = Self::with(host, caller, record.clone())?;
            record.switch(before, &session.policy.mode.name);
            session.record = record.clone();
        }

        snapshot_instructions(&session.policy.access, &session.id, forked)?;
        if let (Some(id), Some(origin)) = (forked, &origin) {
            Store::new(host).copy_session(id, &caller.id)?;
            if let Some(plan) = store::read(&plan_in_agent_dir(host, &origin.plan_name))? {
                store::replace(&plan_in_agent_dir(host, &record.plan_name), &plan)?;
            }
        }
        let file = Record::file(host, &caller.id);
        if stored.as_ref() != Some(&record) || !tidy::renew(&file)? {
            store::replace(&file, &store::to_json(&record))?;
        }
        tidy::forget_old_sessions(&Record::folder(host))?;
        Ok(session)
    }

    fn with(host: &Host, caller: &Caller, own: Record) -> Result<Self, Error> {
        let mut host = host.in_folder(&caller.cwd);
        let id = own.root.clone().unwrap_or_else(|| caller.id.clone());
        let record = match &own.root {
            Some(root) => {
                host.set_var("PI_SUBAGENT_PARENT_SESSION", root);
                Record::load(&host, root)?.unwrap_or(own)
            }
            None => own,
        };
        host.set_var("PI_PERM_SESSION", &id);
        let options = Options {
            mode: record.mode.clone(),
            ..Options::default()
        };
        let mut policy = Policy::load(&host, &options)?;
        let plan_file = match policy.config.pi().plans {
            Plans::Agent => plan_in_agent_dir(&host, &record.plan_name),
            Plans::Project => {
                let project = hex::encode(&Sha256::digest(host.cwd.as_os_str().as_bytes())[..4]);
                host.cwd.join(format!(".pi/projects/{project}/plan.md"))
            }
        };
        policy.access.host.set_var("PI_PERM_PLAN_FILE", &plan_file);
        Ok(Self {
            policy,
            record,
            plan_file,
            id,
        })
    }

    /// The variables under which another run of pi-perm decides as this session does.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("PI_PERM_SESSION", self.id.clone()),
            ("PI_PERM_MODE", self.policy.mode.name.clone()),
            (
                "PI_PERM_PLAN_FILE",
                self.plan_file.to_string_lossy().into_owned(),
            ),
        ]
    }
}

impl Record {
    fn folder(host: &Host) -> PathBuf {
        host.state_dir().join("pi")
    }

    fn file(host: &Host, session: &str) -> PathBuf {
        Self::folder(host).join(format!("{}.json", digest(&[session.as_bytes()])))
    }

    fn load(host: &Host, session: &str) -> Result<Option<Self>, store::Error> {
        let file = Self::file(host, session);
        let parsed = store::read(&file)?.map(|bytes| serde_json::from_slice(&bytes));
        parsed
            .transpose()
            .map_err(|error| failed("read", &file)(error.into()))
    }

    /// A fork goes on in its origin's mode, with a plan file of its own.
    fn fresh(host: &Host, origin: Option<&Self>) -> Result<Self, Error> {
        Ok(Self {
            version: VERSION,
            plan_name: unused_plan_name(host)?,
            ..origin.cloned().unwrap_or_default()
        })
    }

    fn switch(&mut self, from: String, to: &str) {
        if from != to {
            self.previous_mode = Some(from);
        }
        self.bypassed |= to == BYPASS;
        self.mode = Some(to.to_owned());
    }
}

fn plan_in_agent_dir(host: &Host, name: &str) -> PathBuf {
    host.agent_dir().join(format!("plans/{name}.md"))
}

/// An `adjective-verb-noun` that no plan has yet.
fn unused_plan_name(host: &Host) -> Result<String, store::Error> {
    let Words {
        adjectives,
        verbs,
        nouns,
    } = &PRESENTATION.plan_words;
    let pick =
        |list: &'static [String]| &list[RandomState::new().hash_one(()) as usize % list.len()];
    let mut names =
        (0..TRIES).map(|_| format!("{}-{}-{}", pick(adjectives), pick(verbs), pick(nouns)));
    match names.find(|name| !plan_in_agent_dir(host, name).exists()) {
        Some(name) => Ok(name),
        None => store::random_name().map_err(failed("name a plan in", &host.agent_dir())),
    }
}
