//! Forwarding: a subagent with no screen puts its question to the session that started it.
//!
//! They meet in a folder that no sandbox can reach. Each side holds a file lock for as long as it
//! is there, so neither waits on a process that has died.
//!
//! ```text
//! permission-modes-forwarding/pi-perm/SESSION/listening          locked by the parent
//!                                            /requests/ID.json   locked by the child
//!                                            /replies/ID.json
//! ```

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Answer, Question};
use crate::host::Host;
use crate::store::{self, Error, digest, failed, tidy};

const VERSION: u32 = 1;

/// How long a child waits for the user.
pub const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// How often each side should look for the other's files.
pub const POLL: Duration = Duration::from_millis(50);

/// Why a forwarded question got no answer. None of these is the user's refusal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("the parent session is not listening, so nobody could be asked")]
    NoListener,
    #[error("the parent session ended before the user answered")]
    ListenerLeft,
    #[error("the user did not answer in time")]
    TimedOut,
    #[error("the reply did not come from the parent session")]
    Forged,
}

/// A child's question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forwarded {
    version: u32,
    pub id: String,
    /// Known only to those who can read the request. The reply must repeat it.
    challenge: String,
    /// The child's session.
    pub from: Option<String>,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    version: u32,
    id: String,
    challenge: String,
    from: String,
    answer: Answer,
}

/// Puts a question to the user of the session `parent`, and waits for at most `patience`.
pub fn ask(
    host: &Host,
    parent: &str,
    question: Question,
    patience: Duration,
) -> Result<Result<Answer, Silence>, Error> {
    let inbox = Inbox::of(host, parent);
    if !is_held(&inbox.listening()) {
        return Ok(Err(Silence::NoListener));
    }
    let random = || store::random_name().map_err(failed("name a file in", &inbox.0));
    let request = Forwarded {
        version: VERSION,
        id: random()?,
        challenge: random()?,
        from: host.session().map(str::to_owned),
        question,
    };
    let file = inbox.request(&request.id);
    let _held = post(&inbox.requests(), &file, &request).map_err(failed("write", &file))?;
    let answer = wait(&inbox, parent, &request, patience);
    store::remove(&file)?;
    store::remove(&inbox.reply(&request.id))?;
    answer
}

/// Makes a request appear whole and already locked.
fn post(folder: &Path, file: &Path, request: &Forwarded) -> io::Result<File> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&store::to_json(request))?;
    draft.as_file().lock()?;
    Ok(draft.persist(file)?)
}

fn wait(
    inbox: &Inbox,
    parent: &str,
    request: &Forwarded,
    patience: Duration,
) -> Result<Result<Answer, Silence>, Error> {
    let start = Instant::now();
    loop {
        // Looked at first, so that an answer given just before leaving still counts.
        let listening = is_held(&inbox.listening());
        if let Some(bytes) = store::read(&inbox.reply(&request.id))? {
            let reply = serde_json::from_slice::<Reply>(&bytes)
                .ok()
                .filter(|reply| {
                    reply.version == VERSION
                        && reply.id == request.id
                        && reply.challenge == request.challenge
                        && reply.from == parent
                        && request.question.offers(reply.answer.choice)
                });
            return Ok(reply.map(|reply| reply.answer).ok_or(Silence::Forged));
        }
        if !listening {
            return Ok(Err(Silence::ListenerLeft));
        }
        if start.elapsed() >= patience {
            return Ok(Err(Silence::TimedOut));
        }
        sleep(POLL);
    }
}

/// What has happened in an inbox.
#[derive(Debug, Clone)]
pub enum Event {
    Asked(Box<Forwarded>),
    /// The child that sent the request with this id has stopped waiting.
    Withdrawn(String),
}

/// The parent's end. Children are told that somebody is listening for as long as it lives.
#[derive(Debug)]
pub struct Listener {
    inbox: Inbox,
    session: String,
    /// The challenge of each request that has been reported, until it is answered.
    reported: HashMap<String, Option<String>>,
    _held: File,
}

impl Listener {
    /// Fails if another process is listening for `session`.
    pub fn open(host: &Host, session: &str) -> Result<Self, Error> {
        let inbox = Inbox::of(host, session);
        store::private_folder(&inbox.requests())?;
        let file = inbox.listening();
        let held = File::create(&file)
            .and_then(hold)
            .map_err(failed("listen at", &file))?;
        tidy::prune(&Inbox::all(host), |other| Inbox(other.into()).is_deserted())?;
        Ok(Self {
            inbox,
            session: session.to_owned(),
            reported: HashMap::new(),
            _held: held,
        })
    }

    /// What has happened since the last call. It does not wait: call it every [`POLL`].
    pub fn poll(&mut self) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        self.reported.retain(|id, unanswered| {
            let waiting = is_held(&self.inbox.request(id));
            if !waiting && unanswered.is_some() {
                events.push(Event::Withdrawn(id.clone()));
            }
            waiting
        });
        for file in store::entries(&self.inbox.requests())? {
            let id = file.file_stem().unwrap_or_default().to_string_lossy();
            if !is_held(&file) {
                store::remove(&self.inbox.reply(&id))?;
                store::remove(&file)?;
            } else if !self.reported.contains_key(&*id)
                && let Some(bytes) = store::read(&file)?
                && let Ok(request) = serde_json::from_slice::<Forwarded>(&bytes)
                && request.id == id
            {
                self.reported
                    .insert(request.id.clone(), Some(request.challenge.clone()));
                events.push(Event::Asked(Box::new(request)));
            }
        }
        Ok(events)
    }

    /// Sends the user's answer, which the child carries out for its own session and project. An
    /// answer to a request that was withdrawn or answered is dropped.
    pub fn answer(&mut self, id: &str, answer: Answer) -> Result<(), Error> {
        let Some(challenge) = self.reported.get_mut(id).and_then(Option::take) else {
            return Ok(());
        };
        let reply = Reply {
            version: VERSION,
            id: id.to_owned(),
            challenge,
            from: self.session.clone(),
            answer,
        };
        store::replace(&self.inbox.reply(id), &store::to_json(&reply))
    }
}

#[derive(Debug)]
struct Inbox(PathBuf);

impl Inbox {
    fn all(host: &Host) -> PathBuf {
        host.agent_dir()
            .join("sessions/permission-modes-forwarding/pi-perm")
    }

    fn of(host: &Host, session: &str) -> Self {
        Self(Self::all(host).join(digest(&[session.as_bytes()])))
    }

    fn is_deserted(&self) -> bool {
        let file = self.listening();
        store::age(&file).is_some_and(|age| age > tidy::DAY) && !is_held(&file)
    }

    fn listening(&self) -> PathBuf {
        self.0.join("listening")
    }

    fn requests(&self) -> PathBuf {
        self.0.join("requests")
    }

    fn request(&self, id: &str) -> PathBuf {
        self.requests().join(format!("{id}.json"))
    }

    fn reply(&self, id: &str) -> PathBuf {
        self.0.join(format!("replies/{id}.json"))
    }
}

/// Locks a file, allowing a moment for a child that is looking at it or a listener that is leaving.
fn hold(file: File) -> io::Result<File> {
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => sleep(POLL),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Err(io::Error::new(
        ErrorKind::AddrInUse,
        "another process is listening for this session",
    ))
}

fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
