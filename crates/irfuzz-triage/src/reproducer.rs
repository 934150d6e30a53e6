//! Puts one input to an oracle, to say what its failure is and to reduce it.

use std::time::Duration;

use anyhow::Result;
use irfuzz_ir::{DataLayout, Module};
use irfuzz_llvm::{Backend, Limits, Llvm, Target};

use crate::{
    Class, Depth, Oracle, OracleKind, Report, Signature, Verdict, diagnosis::without_overloads, import::Refusal,
    signature::Symptom,
};

/// While a hang is being reduced, a candidate that takes this long counts as one.
const REDUCED_HANG_TIME: Duration = Duration::from_millis(300);
/// Any other candidate gets the time limit divided by this.
const CANDIDATE_TIME_DIVISOR: u32 = 5;
/// At most this many of an input's calls of target intrinsics are tried alone.
const MOST_LONE_CALLS: usize = 100;
/// In an input of at most this many instructions, a misused intrinsic explains any failure.
const FEW_INSTRUCTIONS: usize = 5;

pub struct Reproducer {
    pub oracle: Box<dyn Oracle>,
    /// Long enough that an input which breaks them is more than slow.
    pub limits: Limits,
}

impl Reproducer {
    pub fn start(kind: &OracleKind, llvm: &Llvm, target: &Target, limits: Limits) -> Result<Self> {
        Ok(Self { oracle: (kind.start)(llvm, target, limits)?, limits })
    }

    /// Asks the oracles in turn, and gives the first that does not let the input pass, or else the first of all.
    pub fn first_to_object(
        kinds: &[&OracleKind],
        llvm: &Llvm,
        target: &Target,
        limits: Limits,
        input: &[u8],
    ) -> Result<(Self, Verdict)> {
        let mut first = None;
        for kind in kinds {
            let mut reproducer = Self::start(kind, llvm, target, limits)?;
            let verdict = reproducer.check(input)?;
            if matches!(verdict, Verdict::Fails(_) | Verdict::Refused(_)) {
                return Ok((reproducer, verdict));
            }
            first.get_or_insert((reproducer, verdict));
        }
        Ok(first.expect("there is an oracle"))
    }

    pub fn backend(&mut self) -> &Backend {
        self.oracle.compiler().backend()
    }

    pub fn check(&mut self, input: &[u8]) -> Result<Verdict> {
        self.oracle.check(input, self.limits, Depth::Full)
    }

    /// Like `check`, but a failure that comes from a misused intrinsic is `unsupported`.
    pub fn judge(&mut self, input: &[u8]) -> Result<Verdict> {
        let verdict = self.check(input)?;
        self.excuse_misuse(input, verdict)
    }

    /// Makes a failure `unsupported` if a call of a target intrinsic fails in the same way with nothing around it. The
    /// CPU then lacks that intrinsic, or the intrinsic is not for these types or immediates.
    pub fn excuse_misuse(&mut self, input: &[u8], mut verdict: Verdict) -> Result<Verdict> {
        if let Verdict::Fails(report) = &mut verdict
            && let Some(name) = self.misused_intrinsic(input, report)?
        {
            report.class = Class::Unsupported;
            report.signature =
                Signature::new(&self.backend().name, Symptom::MisusedIntrinsic(without_overloads(&name)));
        }
        Ok(verdict)
    }

    fn misused_intrinsic(&mut self, input: &[u8], report: &Report) -> Result<Option<String>> {
        let Some(prefix) = self.backend().intrinsic_prefix.clone().filter(|_| report.may_be_misuse()) else {
            return Ok(None);
        };
        let Ok(module) = self.import(input)? else { return Ok(None) };
        let is_bad_machine_code =
            report.class == Class::Verifier && !matches!(report.signature.symptom, Symptom::RejectedAssembly(_));
        // What a misused intrinsic does is undefined, so it need not crash in the same place when it is alone.
        let is_alike = |other: &Report| {
            module.size() <= FEW_INSTRUCTIONS
                || report.is_kept_by(other)
                || report.class == Class::Crash && other.class == Class::Crash
        };
        for (name, alone) in irfuzz_mutate::lone_calls(&module, &prefix).take(MOST_LONE_CALLS) {
            let mut arguments = alone.definitions().flat_map(|it| it.insts()).flat_map(|it| it.operands.iter().skip(1));
            // Bad machine code means that the call was selected, so only an immediate or an overload can be wrong.
            let can_be_wrong = !is_bad_machine_code
                || arguments.any(|it| it.as_constant().is_some())
                || without_overloads(&name) != name;
            if can_be_wrong && self.check(alone.to_string().as_bytes())?.report().is_some_and(is_alike) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub fn import(&mut self, input: &[u8]) -> Result<Result<Module, Refusal>> {
        self.oracle.compiler().import(input, self.limits)
    }

    fn still_fails(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<bool> {
        let time =
            if report.class.is_runaway() { REDUCED_HANG_TIME } else { self.limits.time / CANDIDATE_TIME_DIVISOR };
        let verdict = self.oracle.check(module.to_string().as_bytes(), Limits { time, ..self.limits }, depth)?;
        Ok(verdict.report().is_some_and(|other| report.is_kept_by(other)))
    }

    /// The smallest module that fails in the same way, of those found while `has_time` holds. There is none if the
    /// failure needs something that irfuzz drops, such as debug information. A hang must be confirmed again afterwards.
    pub fn reduce(&mut self, input: &[u8], report: &Report, has_time: impl Fn() -> bool) -> Result<Option<Module>> {
        let Ok(module) = self.import(input)? else { return Ok(None) };
        if !self.still_fails(&module, report, Depth::Full)? {
            return Ok(None);
        }
        let mut trouble = Ok(());
        let reduced = irfuzz_mutate::reduce(module, &mut |candidate| {
            has_time().then_some(())?;
            self.still_fails(candidate, report, Depth::Reducing).map_err(|error| trouble = Err(error)).ok()
        });
        trouble?;
        Ok(Some(match self.tidy(&reduced)? {
            Some(tidy) if self.still_fails(&tidy, report, Depth::Full)? => tidy,
            _ => reduced,
        }))
    }

    /// Has LLVM's reader correct the names of intrinsics. Removes the attributes that the reader adds to those, and the
    /// triple and data layout, which `llc`'s options supply.
    fn tidy(&mut self, module: &Module) -> Result<Option<Module>> {
        let Ok(mut module) = self.import(module.to_string().as_bytes())? else { return Ok(None) };
        for function in module.functions.iter_mut().filter(|function| function.name.is_reserved()) {
            function.attributes = Default::default();
            function.return_attributes = Default::default();
            function.params.iter_mut().for_each(|param| param.attributes = Default::default());
        }
        Ok(Some(Module { triple: "".into(), data_layout: DataLayout::default(), ..module }))
    }
}
