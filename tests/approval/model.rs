//! A loopback server that plays a model from a script.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use crate::common::Fixture;

#[derive(Clone)]
pub enum Reply {
    /// A status with any further header lines, and a body.
    Http(&'static str, Value),
    /// Nothing, until the client gives up.
    Silence,
}

/// What the server was sent.
#[derive(Debug)]
pub struct Call {
    pub request_line: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct Model {
    pub url: String,
    calls: Receiver<Call>,
}

/// The text of a judge's reply.
pub fn ruling(verdict: &str, confidence: f64) -> String {
    json!({"verdict": verdict, "confidence": confidence, "reason": "because\u{1b}[2K so"})
        .to_string()
}

/// A chat completion.
pub fn chat(text: &str, finish_reason: &str) -> Reply {
    let message = json!({"role": "assistant", "content": text, "refusal": null});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
    Reply::Http(
        "200 OK",
        json!({"object": "chat.completion", "choices": [choice]}),
    )
}

/// A confident verdict, as a chat completion.
pub fn says(verdict: &str) -> Reply {
    chat(&ruling(verdict, 0.9), "stop")
}

impl Model {
    /// Gives the replies in turn, and then stops listening.
    pub fn start(replies: impl Into<Vec<Reply>>) -> Self {
        Self::behind("http", |stream| stream, replies)
    }

    /// The same, with each connection passed through `wrap`.
    pub fn behind<S: Read + Write>(
        scheme: &str,
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        replies: impl Into<Vec<Reply>>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}/v1", listener.local_addr().unwrap());
        let (report, calls) = mpsc::channel();
        let replies = replies.into();
        std::thread::spawn(move || {
            for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
                let mut stream = wrap(stream.unwrap());
                let Some(call) = receive(&mut stream) else {
                    continue;
                };
                report.send(call).unwrap();
                match reply {
                    Reply::Silence => drop(stream.read(&mut [0])),
                    Reply::Http(status, body) => {
                        let body = body.to_string();
                        let length = body.len();
                        let head = format!(
                            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}"
                        );
                        write!(stream, "{head}\r\n\r\n{body}").unwrap();
                    }
                }
            }
        });
        Self { url, calls }
    }

    /// Makes it the fixture's judge. `more` is further lines for the table.
    pub fn appoint(self, f: &Fixture, more: &str) -> Self {
        f.config(&format!(
            "[judge]\nurl = '{}'\nmodel = 'small'\n{more}\n",
            self.url
        ));
        self
    }

    /// The calls since this was last asked.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.try_iter().collect()
    }
}

fn receive(stream: impl Read) -> Option<Call> {
    let mut reader = BufReader::new(stream);
    let mut lines = (&mut reader)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let request_line = lines.next()?;
    let header = |line: String| {
        let (name, value) = line.split_once(": ").unwrap();
        (name.to_lowercase(), value.to_owned())
    };
    let headers: BTreeMap<_, _> = lines.map(header).collect();
    let body = reader.take(headers["content-length"].parse().unwrap());
    Some(Call {
        request_line,
        headers,
        body: serde_json::from_reader(body).unwrap(),
    })
}
