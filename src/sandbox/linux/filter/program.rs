//! Compiling a table of system calls into one seccomp program.
//!
//! seccompiler gives a filter one action and tries its calls in turn. Several such filters are
//! slow to install, since the kernel compiles each and runs it for every call number. So
//! seccompiler compiles the test on each call's arguments, and a binary search joins the tests.

use std::collections::BTreeMap;
use std::ffi::c_long;

use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use nix::errno::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule,
    sock_filter,
};

use super::shorten::{BPF_CLASS, shorten};

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;

const LOAD: u32 = BPF_LD | BPF_W | BPF_ABS;

const NUMBER_OFFSET: u32 = 0;
const ARCH_OFFSET: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SeccompReturn {
    #[default]
    Allow,
    Fail(Errno),
    /// Report success and do nothing.
    Skip,
    /// Ask the guard.
    Notify,
}

impl SeccompReturn {
    fn value(self) -> u32 {
        match self {
            Self::Allow => libc::SECCOMP_RET_ALLOW,
            Self::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
            Self::Skip => libc::SECCOMP_RET_ERRNO,
            Self::Notify => libc::SECCOMP_RET_USER_NOTIF,
        }
    }
}

/// A condition on one argument.
#[derive(Debug, Clone)]
pub struct Is(u8, SeccompCmpArgLen, SeccompCmpOp, u64);

/// The `int` argument at `index` has this value. The kernel ignores the high half, so we must.
pub fn equal(index: u8, value: impl TryInto<u32>) -> Is {
    let value = value.try_into().unwrap_or(u32::MAX);
    Is(
        index,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::Eq,
        value.into(),
    )
}

/// The bits `mask` of the `int` argument at `index` have this value.
pub fn masked(index: u8, mask: i32, value: i32) -> Is {
    let (mask, value) = (mask.cast_unsigned().into(), value.cast_unsigned().into());
    Is(
        index,
        SeccompCmpArgLen::Dword,
        SeccompCmpOp::MaskedEq(mask),
        value,
    )
}

pub fn null(index: u8) -> Is {
    Is(index, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0)
}

/// What to do about each call. Calls that are not in it are allowed.
#[derive(Debug, Default)]
pub struct Table(BTreeMap<c_long, Test>);

#[derive(Debug, Default)]
struct Test {
    /// Each case gives its action when all of its conditions hold. The first one decides.
    cases: Vec<(Vec<Vec<Is>>, SeccompReturn)>,
    otherwise: SeccompReturn,
}

impl Table {
    /// Does this about these calls, in every case that [`when`](Self::when) does not settle.
    pub fn otherwise(&mut self, calls: &[c_long], action: SeccompReturn) {
        for call in calls {
            self.0.entry(*call).or_default().otherwise = action;
        }
    }

    /// Does `action` when all conditions of any one of the `cases` hold, unless an earlier case did.
    pub fn when(
        &mut self,
        call: c_long,
        cases: impl IntoIterator<Item = Vec<Is>>,
        action: SeccompReturn,
    ) {
        let test = self.0.entry(call).or_default();
        test.cases.push((Vec::from_iter(cases), action));
    }

    /// Whether the call goes to the guard.
    pub fn traps(&self, call: c_long, arguments: [u64; 6]) -> bool {
        self.answer(call, &arguments) == SeccompReturn::Notify
    }

    pub(super) fn answer(&self, call: c_long, arguments: &[u64]) -> SeccompReturn {
        let holds = |Is(index, length, op, value): &Is| {
            let mask = match (length, op) {
                (_, SeccompCmpOp::MaskedEq(mask)) => *mask,
                (SeccompCmpArgLen::Dword, _) => u32::MAX.into(),
                (SeccompCmpArgLen::Qword, _) => u64::MAX,
            };
            arguments[usize::from(*index)] & mask == *value
        };
        self.0.get(&call).map_or(SeccompReturn::Allow, |test| {
            let mut cases = test.cases.iter();
            let first = cases.find(|(cases, _)| cases.iter().any(|all| all.iter().all(holds)));
            first.map_or(test.otherwise, |(_, action)| *action)
        })
    }

    /// Calls from `first_unknown` up fail as on an older kernel, and so do x32's. A call through a
    /// foreign table, where the numbers mean other things, kills the process.
    pub fn compile(self, first_unknown: c_long) -> Result<BpfProgram, BackendError> {
        let allow = vec![ret(SeccompReturn::Allow.value())];
        let mut ranges = vec![(0, allow.clone())];
        for (call, test) in self.0 {
            ranges.pop_if(|(start, _)| *start == call as u32);
            let code = test.compile()?;
            if ranges.last().is_none_or(|(_, last)| *last != code) {
                ranges.push((call as u32, code));
            }
            ranges.push((call as u32 + 1, allow.clone()));
        }
        ranges.retain(|(start, _)| *start < first_unknown as u32);
        ranges.push((
            first_unknown as u32,
            vec![ret(SeccompReturn::Fail(Errno::ENOSYS).value())],
        ));
        let mut program = vec![
            instruction(LOAD, ARCH_OFFSET, 0, 0),
            instruction(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH, 1, 0),
            ret(libc::SECCOMP_RET_KILL_PROCESS),
            instruction(LOAD, NUMBER_OFFSET, 0, 0),
        ];
        search(&ranges, &mut program);
        Ok(shorten(&program))
    }
}

impl Test {
    fn compile(self) -> Result<BpfProgram, BackendError> {
        let (mut code, mut loaded) = (Vec::new(), Vec::new());
        for (cases, action) in self.cases {
            let rules = cases.into_iter().map(|case| {
                let conditions = case
                    .into_iter()
                    .map(|Is(i, len, op, v)| SeccompCondition::new(i, len, op, v));
                SeccompRule::new(conditions.collect::<Result<_, _>>()?)
            });
            for rule in rules {
                // The code of a rule skips the one instruction after it unless it holds. It
                // starts with jumps that only chain it to other rules.
                let is_chaining = |step: &sock_filter| u32::from(step.code) == BPF_JMP | BPF_JA;
                let mut steps =
                    Vec::from_iter(BpfProgram::from(rule?).into_iter().skip_while(is_chaining));
                // After a single comparison that failed, its operand is still loaded.
                let operand = steps[..steps.len() - 1].to_vec();
                let is_single = !operand
                    .iter()
                    .any(|step| u32::from(step.code) & BPF_CLASS == BPF_JMP);
                if is_single && operand == loaded {
                    steps.drain(..operand.len());
                }
                loaded = if is_single { operand } else { Vec::new() };
                code.extend(steps);
                code.push(ret(action.value()));
            }
        }
        code.push(ret(self.otherwise.value()));
        Ok(code)
    }
}

/// Adds code that runs the code of the range in which the loaded number lies.
fn search(ranges: &[(u32, BpfProgram)], program: &mut BpfProgram) {
    if let [(_, code)] = ranges {
        return program.extend_from_slice(code);
    }
    let (low, high) = ranges.split_at(ranges.len() / 2);
    let (branch, border) = (program.len(), high[0].0);
    program.push(instruction(BPF_JMP | BPF_JGE | BPF_K, border, 0, 0));
    search(low, program);
    let length = program.len() - branch - 1;
    match u8::try_from(length) {
        Ok(skip) => program[branch].jt = skip,
        Err(_) => {
            program[branch].jf = 1;
            program.insert(
                branch + 1,
                instruction(BPF_JMP | BPF_JA, length as u32, 0, 0),
            );
        }
    }
    search(high, program);
}

pub fn ret(value: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, value, 0, 0)
}

pub fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}
