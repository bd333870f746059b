//! JSON lines to and from the extension. `extension/bridge/protocol.ts` is the other end.

use std::io::{self, BufRead, ErrorKind, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Error;
use crate::store::to_json;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Wire<'a> {
    pub input: &'a mut dyn BufRead,
    pub output: &'a mut dyn Write,
}

impl Wire<'_> {
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let mut line = Vec::new();
        if self.input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
        }
        let message: Value = serde_json::from_slice(&line)?;
        if message["version"] != VERSION {
            return Err(Error::Version);
        }
        Ok(serde_json::from_value(message)?)
    }

    pub fn send(&mut self, answer: Result<impl Serialize, Error>) -> io::Result<()> {
        let message = match answer {
            Ok(answer) => json!({ "version": VERSION, "ok": answer }),
            Err(error) => json!({ "version": VERSION, "error": error.to_string() }),
        };
        self.output.write_all(&to_json(&message))?;
        self.output.flush()
    }

    /// Has the extension do something in the middle of a request.
    pub fn ask<T: DeserializeOwned>(&mut self, errand: impl Serialize) -> Result<T, Error> {
        self.send(Ok(errand))?;
        self.receive()
    }
}
