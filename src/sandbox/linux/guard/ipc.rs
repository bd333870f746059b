//! System V shared memory, semaphores and queues: a command may use those that it made.
//!
//! Every argument that matters is in a register.

use libc::*;
use nix::Result;
use nix::errno::Errno;

use super::call::Call;
use super::{Answer, Guard};
use crate::sandbox::linux::sys;

impl Guard {
    #[expect(non_upper_case_globals, reason = "libc's names for system calls")]
    pub(super) fn system_v(&self, call: &Call) -> Result<Answer> {
        let kind = match call.number {
            SYS_shmget | SYS_shmat | SYS_shmctl => SYS_shmget,
            SYS_msgget | SYS_msgsnd | SYS_msgrcv | SYS_msgctl => SYS_msgget,
            _ => SYS_semget,
        };
        let mut own = self.ipc.lock();
        if call.number != kind {
            let is_own = own.contains(&(kind, call.int(0)));
            return is_own.then_some(Answer::Continue).ok_or(Errno::EACCES);
        }

        let [key, second, third, ..] = call.arguments;
        let flags = if kind == SYS_msgget { second } else { third };
        let get = |flags| {
            sys::ipc_get(
                kind,
                [key, if kind == SYS_msgget { flags } else { second }, flags],
            )
        };
        let creates = call.int(0) == IPC_PRIVATE || flags as i32 & IPC_CREAT != 0;
        if creates && let Ok(id) = get(flags | IPC_EXCL as u64) {
            own.insert((kind, id as i32));
            return Ok(Answer::Value(id));
        }
        let id = get(flags)?;
        own.contains(&(kind, id as i32))
            .then_some(Answer::Value(id))
            .ok_or(Errno::EACCES)
    }
}
