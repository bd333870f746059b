//! Asking the user at the terminal.

use std::io::{self, IsTerminal, Write};

use nix::errno::Errno;
use nix::sys::termios::{FlushArg, tcflush};
use nix::unistd::{getpgrp, read, tcgetpgrp};

use crate::approval::judge::{Opinion, Transcript};
use crate::approval::{Answer, Asker, Choice, Error, Pending, Question};
use crate::text::printable;

/// Asks the configured judge, and then the user if there is a terminal.
#[derive(Default)]
pub struct Terminal<'a> {
    /// What the user asked for, for the judge.
    pub task: Option<&'a str>,
}

impl Asker for Terminal<'_> {
    fn consult(&mut self, pending: &Pending) -> Result<Option<Opinion>, Error> {
        pending.consult_judge(&Transcript::of_task(self.task))
    }

    fn ask(&mut self, question: &Question) -> Result<Option<Answer>, Error> {
        let choice = is_attended().then(|| ask(question)).transpose();
        let failed = |error| Error::Asker(format!("cannot ask at the terminal: {error}").into());
        Ok(choice.map_err(failed)?.map(Answer::from))
    }
}

/// Whether there is a terminal to ask at. A background job would be stopped by reading from it.
pub fn is_attended() -> bool {
    io::stdin().is_terminal()
        && io::stderr().is_terminal()
        && tcgetpgrp(io::stdin())
            .ok()
            .is_none_or(|front| front == getpgrp())
}

/// Asks until the answer is one of the choices. An empty line and the end of input deny.
fn ask(question: &Question) -> io::Result<Choice> {
    let keys: Vec<_> = question
        .choices
        .iter()
        .map(|offer| words(offer.choice)[0])
        .collect();
    let mut preamble = render(question);
    loop {
        let typed = prompt(&format!(
            "{preamble}Allow? [{}, Enter denies] ",
            keys.join("/")
        ))?;
        preamble.clear();
        if typed.is_empty() {
            return Ok(Choice::Deny);
        }
        let mut choices = question.choices.iter().map(|offer| offer.choice);
        if let Some(choice) = choices.find(|choice| words(*choice).contains(&typed.as_str())) {
            return Ok(choice);
        }
    }
}

/// Shows `text` and gives the line that is then typed, trimmed and in lower case.
pub fn prompt(text: &str) -> io::Result<String> {
    // What was typed before the question appeared is no answer to it.
    tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
    io::stderr().write_all(text.as_bytes())?;
    Ok(read_line()?.trim().to_lowercase())
}

/// What may be typed for a choice. The first is the one shown.
fn words(choice: Choice) -> &'static [&'static str] {
    match choice {
        Choice::Once => &["y", "yes", "o", "once"],
        Choice::Session => &["s", "session"],
        Choice::Project => &["p", "project"],
        Choice::Always => &["g", "global"],
        Choice::Deny => &["n", "no", "d", "deny"],
    }
}

fn render(question: &Question) -> String {
    let mut lines = vec!["pi-perm: this command needs your approval".to_owned()];
    // Every line is marked, so that a command cannot pass its own text off as part of the question.
    lines.extend(
        question
            .command
            .split('\n')
            .map(|line| format!("  | {}", printable(line))),
    );
    lines.extend(question.reasons.iter().map(|reason| format!("  {reason}")));
    for offer in &question.choices {
        lines.push(format!("    {}  {}", words(offer.choice)[0], offer.label));
    }
    lines.join("\n") + "\n"
}

/// Reads byte by byte, since the rest of the input belongs to the command. A line that the input
/// ends in the middle of counts as empty.
fn read_line() -> io::Result<String> {
    let mut line = Vec::new();
    loop {
        let mut byte = [0];
        match (read(io::stdin(), &mut byte), byte) {
            (Err(Errno::EINTR), _) => {}
            (Ok(0) | Err(Errno::EIO), _) => return Ok(String::new()),
            (Err(error), _) => return Err(error.into()),
            (Ok(_), [b'\n' | b'\r']) => return Ok(String::from_utf8_lossy(&line).into_owned()),
            (Ok(_), [byte]) => line.push(byte),
        }
    }
}
