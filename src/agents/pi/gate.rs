//! Taking one of Pi's tool calls through the engine's gate, and telling the extension what to do.

use serde::{Deserialize, Serialize};

use super::asking::{Asked, Asking};
use super::launch::{self, Pass, Shell};
use super::session::{Caller, Session};
use super::wire::Wire;
use super::{Error, ToolCall};
use crate::approval::{self, grants};
use crate::engine::{self, Clearance, Gate};
use crate::host::Host;
use crate::policy::Kind;

/// The tool with which the model asks for something ahead of time.
const ASKING_TOOL: &str = "request_permission";

#[derive(Debug, Deserialize)]
pub struct Call {
    #[serde(flatten)]
    call: ToolCall,
    /// Whether this is a file tool that will do its work through `pi-perm pi run`.
    #[serde(default)]
    confined: bool,
}

/// The input of `request_permission`.
#[derive(Deserialize)]
struct PermissionRequest {
    capability: Kind,
    resource: String,
    justification: String,
    command: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "step", rename_all = "camelCase")]
enum Instruction {
    /// Let the call run as it is.
    Allow,
    /// The same, for a file tool that does its own I/O. Commands change no file until the extension
    /// says that it has ended.
    Alone,
    /// Run this in place of the bash command.
    Run {
        command: String,
    },
    /// Do the file tool's work through `pi-perm pi run`.
    Launch {
        pass: Box<Pass>,
    },
    /// Answer `request_permission`.
    Tell {
        message: &'static str,
    },
    Block {
        reason: String,
    },
}

#[derive(Serialize)]
pub struct Ending {
    #[serde(flatten)]
    instruction: Instruction,
    #[serde(flatten)]
    asked: Asked,
}

pub fn decide(
    gate: &mut Gate,
    host: &Host,
    caller: &Caller,
    call: &Call,
    shell: &Shell,
    wire: &mut Wire,
) -> Result<Ending, Error> {
    loop {
        let session = Session::current(host, caller)?;
        let mut asking = Asking::new(&session, caller, &call.call, wire);
        let instruction = match call.call.tool.as_str() {
            ASKING_TOOL => request_permission(gate, &mut asking),
            _ => clear(gate, &mut asking, call.confined, shell),
        };
        if !matches!(
            instruction,
            Err(Error::Engine(engine::Error::Approval(
                approval::Error::ModeChanged
            )))
        ) {
            return Ok(Ending {
                instruction: instruction?,
                asked: asking.asked,
            });
        }
    }
}

fn clear(
    gate: &mut Gate,
    asking: &mut Asking,
    confined: bool,
    shell: &Shell,
) -> Result<Instruction, Error> {
    let (session, call) = (asking.session, asking.call);
    let policy = &session.policy;
    if !confined && call.is_managed(policy, "grep") {
        let reason = "pi-perm: another extension provides grep, and it could return the contents of secrets. \
            Run rg with the bash tool instead.";
        return Ok(Instruction::Block {
            reason: reason.into(),
        });
    }
    Ok(
        match gate.clear(policy, &|| call.translate(policy), confined, asking)? {
            Clearance::Refused(reason) => Instruction::Block { reason },
            Clearance::Unconfined => Instruction::Allow,
            Clearance::Exclusive => Instruction::Alone,
            Clearance::Confined(grants) => match call.script() {
                Some(script) => {
                    let binary = policy.access.host.binary.as_deref().ok_or(Error::Binary)?;
                    let command = launch::command(session, binary, shell, &grants, script);
                    Instruction::Run { command }
                }
                None => Instruction::Launch {
                    pass: launch::pass(session, call, &grants).into(),
                },
            },
        },
    )
}

fn request_permission(gate: &mut Gate, asking: &mut Asking) -> Result<Instruction, Error> {
    let policy = &asking.session.policy;
    let asked = PermissionRequest::deserialize(&asking.call.input)?;
    let mut resource = Some(asked.resource.as_str()).filter(|text| !text.is_empty());
    let mut command = asked.command.as_deref().filter(|text| !text.is_empty());
    if matches!(asked.capability, Kind::Run | Kind::Unsandboxed) {
        command = command.or(resource);
        resource = None;
    }
    let Some(need) = policy.need(grants::permit(policy, asked.capability, resource, command)?)
    else {
        let message = "That is allowed already, and needs no grant.";
        return Ok(Instruction::Tell { message });
    };
    asking.justification = Some(asked.justification);
    let message = match command {
        Some(_) => "Granted for one run. Now run that command, unchanged.",
        None => "Granted for your next command only.",
    };
    Ok(
        match gate.grant_ahead(policy, ASKING_TOOL, need, command, asking)? {
            Ok(()) => Instruction::Tell { message },
            Err(reason) => Instruction::Block { reason },
        },
    )
}
