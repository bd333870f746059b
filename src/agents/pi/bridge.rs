//! Serving the extension, one request at a time. Each request reads the config and the session's
//! record afresh, so a change takes effect at once.

use std::io::{self, BufRead, ErrorKind, Write};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::dialog::{Dialog, Reply};
use super::gate::{self, Call};
use super::launch::Shell;
use super::session::{Caller, Opening, Session};
use super::view::View;
use super::wire::Wire;
use super::{Error, reading};
use crate::approval::forward::{Event, Listener};
use crate::engine::Gate;
use crate::host::Host;

#[derive(Deserialize)]
struct Message {
    caller: Caller,
    #[serde(flatten)]
    operation: Operation,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
enum Operation {
    /// Describe the session, after starting it or changing its mode.
    Open(Opening),
    /// Decide a tool call.
    Gate { call: Call, shell: Shell },
    /// Every call so far has run, or never will.
    Settle,
    /// Every call that was allowed to do its own I/O has ended.
    Resume,
    /// Pi has pointed the model at these, which may hold the rest of a long output.
    Reading { paths: Vec<PathBuf>, output: bool },
    /// Report what subagents have asked or withdrawn since the last time.
    Inbox,
    /// Pass on the user's reply to a subagent.
    Answer { id: String, reply: Reply },
}

#[derive(Default)]
struct Bridge {
    gate: Gate,
    listener: Option<Listener>,
}

/// Answers requests until the input ends.
pub fn serve(host: &Host, input: &mut dyn BufRead, output: &mut dyn Write) -> io::Result<()> {
    let mut wire = Wire { input, output };
    let mut bridge = Bridge::default();
    let ending = loop {
        let answer = wire
            .receive()
            .and_then(|message| bridge.answer(host, message, &mut wire));
        match answer {
            Err(Error::Wire(error)) => break error,
            answer => {
                if let Err(error) = wire.send(answer) {
                    break error;
                }
            }
        }
    };
    bridge.gate.settle(host).map_err(io::Error::other)?;
    match ending.kind() {
        ErrorKind::UnexpectedEof => Ok(()),
        _ => Err(ending),
    }
}

impl Bridge {
    fn answer(&mut self, host: &Host, message: Message, wire: &mut Wire) -> Result<Value, Error> {
        let Message { caller, operation } = message;
        Ok(match operation {
            Operation::Open(opening) => json!(View::of(&Session::open(host, &caller, opening)?)),
            Operation::Gate { call, shell } => {
                json!(gate::decide(
                    &mut self.gate,
                    host,
                    &caller,
                    &call,
                    &shell,
                    wire
                )?)
            }
            Operation::Settle => json!(self.gate.settle(host)?),
            Operation::Resume => json!(self.gate.resume()),
            Operation::Reading { paths, output } => json!(reading::open(
                &Session::current(host, &caller)?.policy,
                &paths,
                output
            )?),
            Operation::Inbox => {
                let describe = |event| match event {
                    Event::Asked(it) => {
                        json!({ "id": it.id, "dialog": Dialog::forwarded(host, &it.question) })
                    }
                    Event::Withdrawn(id) => json!({ "id": id }),
                };
                self.listener(host, &caller)?
                    .poll()?
                    .into_iter()
                    .map(describe)
                    .collect()
            }
            Operation::Answer { id, reply } => {
                self.listener(host, &caller)?.answer(&id, reply.answer())?;
                json!({ "abort": reply.aborts() })
            }
        })
    }

    fn listener(&mut self, host: &Host, caller: &Caller) -> Result<&mut Listener, Error> {
        let listener = match self.listener.take() {
            Some(listener) => listener,
            None => Listener::open(host, &caller.id)?,
        };
        Ok(self.listener.insert(listener))
    }
}
