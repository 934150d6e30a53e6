//! Runs an input on an LLVM with no instrumentation, to say what its failure is and to shrink it.

mod execution;

use std::time::{Duration, Instant};

use anyhow::Result;
use irfuzz_exec::Mismatch;
use irfuzz_ir::{DataLayout, Module};
use irfuzz_llvm::{Failure, Instrumentation, Limits, Llvm, Outcome, Target, Worker};

use self::execution::Execution;
use crate::{
    seeds::{self, Importer, Refusal},
    triage::{self, Class, Diagnosis},
};

/// While a hang is being reduced, a candidate that takes this long counts as one.
const SHORT_TIME: Duration = Duration::from_millis(300);
/// At most so many of an input's calls of target intrinsics are tried alone.
const MOST_LONE_CALLS: usize = 100;
const FEW_INSTRUCTIONS: usize = 5;

/// A failure, and what we make of it.
#[derive(Clone)]
pub struct Incident {
    pub failure: Failure,
    pub diagnosis: Diagnosis,
    /// For wrong code.
    pub mismatch: Option<Mismatch>,
}

impl From<Failure> for Incident {
    fn from(failure: Failure) -> Self {
        Self { diagnosis: Diagnosis::of(&failure), failure, mismatch: None }
    }
}

/// There is no incident if the input compiles, and a refusal if it is not IR for this LLVM.
pub type Trial = Result<Option<Incident>, Refusal>;

pub struct Examiner {
    pub worker: Worker,
    limits: Limits,
    /// There is none unless it also runs what it compiles.
    execution: Option<Execution>,
}

impl Examiner {
    /// `limits` must be long enough that whatever breaks them is more than slow.
    pub fn new(llvm: &Llvm, target: &Target, limits: Limits, executes: bool) -> Result<Self> {
        let execution = executes.then(|| Execution::new(llvm, target, limits)).transpose()?;
        Ok(Self { worker: Worker::start(llvm, target, Instrumentation::Off)?, limits, execution })
    }

    pub fn run(&mut self, input: &[u8]) -> Result<Trial> {
        self.run_within(input, self.limits.time)
    }

    pub fn run_within(&mut self, input: &[u8], time: Duration) -> Result<Trial> {
        self.worker.limits = Limits { time, ..self.limits };
        let prepared = (!seeds::is_bitcode(input)).then(|| Importer(&mut self.worker).with_data_layout(input));
        Ok(match self.worker.compile(prepared.as_deref().unwrap_or(input))?.outcome {
            Outcome::Done(()) => return self.execute(input),
            Outcome::Invalid(message) => Err(Refusal::invalid(&message, prepared.is_some().into())),
            Outcome::Failed(failure) => Ok(Some(failure.into())),
        })
    }

    /// Like `run`, but sees through the misuse of an intrinsic.
    pub fn judge(&mut self, input: &[u8]) -> Result<Trial> {
        let mut trial = self.run(input)?;
        if let Ok(Some(incident)) = &mut trial {
            incident.diagnosis = self.excuse(input, incident.diagnosis.clone())?;
        }
        Ok(trial)
    }

    /// If a call of a target intrinsic fails in the same way with nothing around it, then the CPU lacks that
    /// intrinsic, or it was not meant for these types or immediates.
    pub fn excuse(&mut self, input: &[u8], diagnosis: Diagnosis) -> Result<Diagnosis> {
        let backend = self.worker.backend().clone();
        let is_open =
            !matches!(diagnosis.class, Class::Unsupported | Class::WrongCode) && !diagnosis.class.is_runaway();
        let Some(prefix) = backend.intrinsic_prefix.filter(|_| is_open) else { return Ok(diagnosis) };
        let Ok(module) = self.import(input)? else { return Ok(diagnosis) };
        for (name, alone) in irfuzz_mutate::lone_calls(&module, &prefix).take(MOST_LONE_CALLS) {
            let has_literals = alone
                .definitions()
                .flat_map(|it| it.insts())
                .any(|it| it.operands.iter().skip(1).any(|it| it.as_constant().is_some()));
            // Only an immediate or a type can excuse bad machine code for a call that was selected.
            let is_excusable = has_literals
                || triage::without_overloads(&name) != name
                || diagnosis.class != Class::Verifier
                || diagnosis.signature.contains("assembler");
            // What such a call does is undefined, so one crash is as good as another. Beside very little else,
            // any failure is.
            let is_alike = |other: &Diagnosis| {
                module.size() <= FEW_INSTRUCTIONS
                    || diagnosis.is_kept_by(other)
                    || (diagnosis.class, other.class) == (Class::Crash, Class::Crash)
            };
            if is_excusable
                && matches!(self.run(alone.to_string().as_bytes())?, Ok(Some(other)) if is_alike(&other.diagnosis))
            {
                return Ok(diagnosis.of_misused_intrinsic(&backend.name, &name));
            }
        }
        Ok(diagnosis)
    }

    pub fn import(&mut self, input: &[u8]) -> Result<Result<Module, Refusal>> {
        self.worker.limits = self.limits;
        Importer(&mut self.worker).import_bytes(input.to_vec())
    }

    fn keeps(&mut self, module: &Module, diagnosis: &Diagnosis) -> Result<bool> {
        let time = if diagnosis.class.is_runaway() { SHORT_TIME } else { self.limits.time / 5 };
        Ok(
            matches!(self.run_within(module.to_string().as_bytes(), time)?, Ok(Some(it)) if diagnosis.is_kept_by(&it.diagnosis)),
        )
    }

    /// The smallest module found by the deadline that fails in the same way. There is none if the failure needs
    /// something that irfuzz does not carry, such as debug information. A hang must be confirmed again afterwards.
    pub fn reduce(&mut self, input: &[u8], diagnosis: &Diagnosis, deadline: Option<Instant>) -> Result<Option<Module>> {
        let Ok(module) = self.import(input)? else { return Ok(None) };
        if !self.keeps(&module, diagnosis)? {
            return Ok(None);
        }
        self.set_hasty(true);
        let mut trouble = Ok(());
        let reduced = irfuzz_mutate::reduce(module, &mut |candidate| {
            deadline.is_none_or(|deadline| Instant::now() < deadline).then_some(())?;
            self.keeps(candidate, diagnosis).map_err(|error| trouble = Err(error)).ok()
        });
        self.set_hasty(false);
        trouble?;
        Ok(Some(match self.tidy(&reduced)? {
            Some(tidy) if self.keeps(&tidy, diagnosis)? => tidy,
            _ => reduced,
        }))
    }

    /// LLVM's reader corrects the names of intrinsics. What it adds, and what `llc`'s options say, can go.
    fn tidy(&mut self, module: &Module) -> Result<Option<Module>> {
        Ok(self.import(module.to_string().as_bytes())?.ok().map(|mut module| {
            for function in module.functions.iter_mut().filter(|function| function.name.is_reserved()) {
                (function.attributes, function.return_attributes) = Default::default();
                function.params.iter_mut().for_each(|param| param.attributes = Default::default());
            }
            Module { triple: "".into(), data_layout: DataLayout::default(), ..module }
        }))
    }
}
