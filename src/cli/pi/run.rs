//! `pi-perm pi run`: runs a program in the sandbox of a file tool's call.
//!
//! The order comes on stdin, so that the extension can start this process before there is a call.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::process::ExitCode;

use serde::Deserialize;

use crate::agents::pi::Pass;
use crate::cli::run::launch;
use crate::cli::{Finished, Scope};
use crate::engine::Launch;
use crate::host::Host;
use crate::sandbox::Program;

#[derive(Deserialize)]
struct Order {
    pass: Pass,
    argv: Vec<String>,
}

pub fn run(host: &Host) -> Finished {
    let Order { pass, argv } = match read_order() {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(ExitCode::FAILURE),
        order => serde_json::from_slice(&order?)?,
    };
    if argv.is_empty() {
        return Err("the order names no program".into());
    }
    let mut host = host.clone();
    for (name, value) in pass.variables {
        host.set_var(name, value);
    }
    let policy = Scope::default().policy(&host)?;
    let order = Launch {
        request: &pass.request.translate(&policy)?,
        program: Program::argv(&host, argv.into_iter().map(Into::into).collect()),
        grant_files: &pass.grants,
        trace: false,
    };
    launch(order, policy, None)
}

/// JSON behind its length. It is read with no buffer, since what follows belongs to the program.
fn read_order() -> io::Result<Vec<u8>> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (mut length, mut order) = ([0; 8], Vec::new());
    stdin.read_exact(&mut length)?;
    stdin
        .take(u64::from_be_bytes(length))
        .read_to_end(&mut order)?;
    Ok(order)
}
