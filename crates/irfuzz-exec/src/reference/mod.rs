//! Tells the interpreter what a target's intrinsics compute, by running another compilation of each.
//!
//! That one is at another level, by another selector where there is one, for the plainest CPU that has the intrinsic,
//! and with its operands in registers. If the code under test disagrees with it, either may be wrong.

mod catalogue;
mod encoding;
mod open_lanes;
mod replicas;
mod wrapper;

use std::collections::BTreeMap;

use irfuzz_ir::interpret::{Byte, Effects, Halt, Lane, Machine, Reference, TargetCall};
use irfuzz_llvm::Worker;

pub use self::wrapper::CallSite;
use self::{
    catalogue::WrapperCatalogue,
    replicas::{NoAnswer, Replicas},
};
use crate::{
    Result,
    runtime::{Purpose, Runtime},
    stop::Stop,
};

#[derive(Default)]
pub struct Intrinsics {
    catalogue: WrapperCatalogue,
    replicas: Option<Replicas>,
    /// Counts the wrappers that have turned out to be unfit.
    pub revision: u32,
}

/// Answers by running the wrappers that were prepared last.
pub struct Running<'a>(pub &'a mut Intrinsics, pub &'a Runtime);

/// Answers with zeros, unless an intrinsic is known to be left out. It tells whether a function is worth compiling.
pub struct Pretending<'a>(pub &'a Intrinsics, pub &'a Machine);

impl Intrinsics {
    /// Makes a program with a wrapper for each of the calls, unless the last one has them all.
    pub fn prepare(&mut self, sites: &[CallSite], runtime: &mut Runtime, worker: &mut Worker) -> Result<()> {
        self.catalogue.trim();
        let mut wrappers = BTreeMap::new();
        for &site in sites {
            wrappers.extend(self.catalogue.add(site, runtime, worker)?.map(|it| (it.name.as_str().to_owned(), it)));
        }
        let is_linked =
            |name| self.replicas.as_ref().is_some_and(|replicas| replicas.linked.addresses.contains_key(name));
        if !wrappers.keys().all(is_linked) {
            let objects: Vec<_> = wrappers.values().map(|wrapper| &wrapper.object[..]).collect();
            self.replicas = runtime.link(&objects, Purpose::Reference)?.ok().map(Replicas::new);
        }
        Ok(())
    }

    /// Makes sure that the calls have fit wrappers from now on, or none.
    pub fn verify(&mut self, sites: &[CallSite], runtime: &mut Runtime, worker: &mut Worker) -> Result<()> {
        for &site in sites {
            self.revision += u32::from(self.catalogue.verify(site, runtime, worker)?);
        }
        Ok(())
    }

    /// Ends the processes until they are needed again.
    pub fn rest(&mut self) {
        self.replicas.iter_mut().for_each(Replicas::rest);
    }

    fn check_admission(&self, call: &TargetCall) -> Result<(), Halt> {
        let reason = call.inst.callee().and_then(|name| self.catalogue.reason_to_leave_out(name));
        let reason = reason.or(open_lanes::is_all_open(call).then_some("is not defined for these operands"));
        reason.map_or(Ok(()), |reason| Err(left_out(call, reason)))
    }
}

fn left_out(call: &TargetCall, reason: &str) -> Halt {
    Halt::Unsupported(format!("{}, which {reason}", call.inst.callee().map_or("", |name| name.as_str())))
}

impl Reference for Running<'_> {
    fn answer(&mut self, call: &TargetCall) -> Result<Effects, Halt> {
        let Self(intrinsics, runtime) = self;
        intrinsics.check_admission(call)?;
        let wrapper = intrinsics.catalogue.find(call.caller, call.inst, &runtime.machine);
        let (Some(wrapper), Some(replicas)) = (wrapper, &mut intrinsics.replicas) else {
            return Err(left_out(call, "does not compile on its own with these operands"));
        };
        let reason = match replicas.ask(runtime, &wrapper, call) {
            Ok(effects) => return Ok(effects),
            Err(NoAnswer::Disagreement) if call.window.is_some() => {
                return Err(Halt::Undefined("a target's intrinsic depends on an address, or on memory with no value"));
            }
            Err(NoAnswer::Disagreement) => "reads hidden state",
            Err(NoAnswer::Stopped(stop))
                if matches!(stop, Stop::IllegalInstruction(_)) || stop.signal() == Some(libc::SIGILL) =>
            {
                "needs an instruction that the processor or the emulator lacks"
            }
            // Starting a process again costs as much as a hundred runs.
            Err(NoAnswer::Stopped(_)) => "faults on some operands",
        };
        call.inst.callee().into_iter().for_each(|name| intrinsics.catalogue.leave_out(name, reason));
        Err(left_out(call, reason))
    }
}

impl Reference for Pretending<'_> {
    fn answer(&mut self, call: &TargetCall) -> Result<Effects, Halt> {
        let Self(intrinsics, machine) = self;
        intrinsics.check_admission(call)?;
        let written = call.window.iter().map(|_| (0, Byte::Bits(0))).collect();
        Ok(Effects { result: machine.fill(&call.inst.ty, &Lane::number(0)), written })
    }
}
