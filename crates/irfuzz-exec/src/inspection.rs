//! Gives the functions of a linked program their verdicts: runs them, and weighs what happens against the target's CPU.

use std::rc::Rc;

use irfuzz_ir::Function;
use rustc_hash::FxHashMap;

use crate::{
    Caveat, FunctionVerdict, Mismatch, Result, Skip,
    code::{FunctionCode, functions},
    cpu::Cpu,
    executable::Executable,
    runtime::{Linked, Runtime},
    session::{LinkedFunction, Session},
    stop::Stop,
    symbols::linked_name,
};

/// The runtime must be fitted to the functions' subjects.
pub fn check(runtime: &mut Runtime, linked: &Linked, checked: &[LinkedFunction]) -> Result<Vec<FunctionVerdict>> {
    let mut session = Session::new(Executable { runtime, linked });
    let run = |function: &LinkedFunction| match &runtime.emulation.conflict {
        Some(conflict) => Ok((FunctionVerdict::Skipped(Skip::OtherMachine(conflict.clone())), None)),
        None => session.check(*function),
    };
    let outcomes: Result<Vec<_>> = checked.iter().map(run).collect();
    drop(session);
    let mut code = LinkedCode { runtime, code: functions(&linked.bytes).unwrap_or_default() };
    let mut verdicts = Vec::new();
    for (&function, outcome) in checked.iter().zip(outcomes?) {
        verdicts.push(match outcome {
            (FunctionVerdict::Wrong(mismatch), stop) => code.weigh(function, mismatch, stop)?,
            (verdict, _) => verdict,
        });
    }
    code.find_foreign_instructions(checked, &mut verdicts)?;
    Ok(verdicts)
}

struct LinkedCode<'a> {
    runtime: &'a mut Runtime,
    code: Vec<FunctionCode<'a>>,
}

impl LinkedCode<'_> {
    /// A run that would have gone right on the target's own CPU shows nothing.
    fn weigh(
        &mut self,
        function: LinkedFunction,
        mut mismatch: Box<Mismatch>,
        stop: Option<Stop>,
    ) -> Result<FunctionVerdict> {
        match stop {
            Some(Stop::IllegalInstruction(address)) => {
                let Some((fault, caveat)) = address.map(|it| self.fault_at(it, function)).transpose()?.flatten() else {
                    return Ok(FunctionVerdict::Skipped(Skip::IllegalInstruction));
                };
                (mismatch.actual, mismatch.caveat) = (format!("an illegal instruction: {fault}"), caveat);
            }
            Some(stop) if stop.signal() == Some(libc::SIGSEGV) => {
                let cpus = self.runtime.cpus_of(function.subject.module())?;
                if cpus.iter().any(|cpu| cpu.has("sse-unaligned-mem")) {
                    let reason = "it faults on the unaligned operands that sse-unaligned-mem allows";
                    return Ok(FunctionVerdict::Skipped(Skip::OtherMachine(reason.into())));
                }
            }
            _ => {}
        }
        Ok(FunctionVerdict::Wrong(mismatch))
    }

    fn fault_at(&mut self, address: u64, checked: LinkedFunction) -> Result<Option<(String, Option<Caveat>)>> {
        let Some((code, offset)) = self.code.iter().find_map(|it| Some((it, it.offset_of(address)?))) else {
            return Ok(None);
        };
        // A harness has the CPU of its function.
        let mut definitions = checked.subject.module().definitions();
        let owner = definitions.find(|it| linked_name(&it.name, checked.prefix) == code.name);
        let owner = owner.unwrap_or(checked.subject.function(checked.number));
        let cpu = self.runtime.cpu_of(owner)?;
        Ok(self.runtime.judge().fault_in(&code.bytes[offset..], &cpu)?.map(|fault| (fault, own_request(owner))))
    }

    /// The host or the emulator may have more extensions than the target, and a run may not reach the instruction.
    fn find_foreign_instructions(
        &mut self,
        checked: &[LinkedFunction],
        verdicts: &mut [FunctionVerdict],
    ) -> Result<()> {
        let by_name: FxHashMap<_, _> =
            self.code.iter().map(|it| (&*it.name, &it.bytes[it.instructions[0].clone()])).collect();
        let mut pending: Vec<(Rc<Cpu>, usize, &[u8])> = Vec::new();
        for (place, LinkedFunction { subject, number, prefix, .. }) in checked.iter().enumerate() {
            let function = subject.function(*number);
            if let Some(code) = by_name.get(&*linked_name(&function.name, prefix))
                && !matches!(verdicts[place], FunctionVerdict::Wrong(_))
            {
                pending.push((self.runtime.cpu_of(function)?, place, code));
            }
        }
        pending.sort_by_key(|(cpu, ..)| Rc::as_ptr(cpu));
        for alike in pending.chunk_by(|a, b| Rc::ptr_eq(&a.0, &b.0)) {
            let code: Vec<_> = alike.iter().map(|&(.., code)| code).collect();
            let foreign = self.runtime.judge().foreign_instructions(&code, &alike[0].0)?;
            for (&(_, place, _), instruction) in alike.iter().zip(foreign) {
                let LinkedFunction { subject, number, .. } = checked[place];
                let Some(instruction) = instruction else { continue };
                let mismatch = subject.mismatch(number, ["an instruction".into(), "the target's".into(), instruction]);
                let caveat = own_request(subject.function(number));
                verdicts[place] = FunctionVerdict::Wrong(Mismatch { caveat, ..mismatch }.into());
            }
        }
        Ok(())
    }
}

/// LLVM emits some instructions that a function asks for by name, whatever the CPU.
fn own_request(function: &Function) -> Option<Caveat> {
    let intrinsic = function.insts().filter_map(|inst| inst.callee()).find(|name| name.is_target_intrinsic());
    let has_assembly = function.insts().filter_map(|inst| inst.inline_asm()).any(|it| !it.template.is_empty())
        || function.clauses.iter().any(|clause| clause.name() == "prologue");
    let request = intrinsic.map(|name| name.as_str()).or(has_assembly.then_some("assembly of its own"));
    request.map(|it| Caveat::RequestedInstruction(it.into()))
}
