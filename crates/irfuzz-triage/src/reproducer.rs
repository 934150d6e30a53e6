//! Puts one input to an oracle, to say whether it fails and to reduce it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::{Function, Module, Operand, Symbol, Type};
use irfuzz_llvm::{Backend, Limits, Pause, Target};

use crate::{
    BaselineStanding, Depth, IrVocabulary, Oracle, OracleKind, Report, Toolchain, Verdict,
    import::{self, Refusal},
    priority::strangeness,
    report::is_of_separate_compilation,
};

/// While a hang is being reduced, a candidate that takes this long counts as one.
const REDUCED_HANG_TIME: Duration = Duration::from_millis(300);
/// Any other candidate gets the time limit divided by this.
const CANDIDATE_TIME_DIVISOR: u32 = 5;

pub struct Reproducer {
    pub oracle: Box<dyn Oracle>,
    pub kind: &'static OracleKind,
    pub target: Target,
    /// Long enough that an input which breaks them is more than slow.
    pub limits: Limits,
    pub(crate) toolchain: Arc<dyn Toolchain>,
    pub(crate) pause: Option<Arc<dyn Pause>>,
    /// While a regression is being reduced: the baseline, on which each candidate must pass.
    baseline: Option<Box<Reproducer>>,
}

impl Reproducer {
    pub fn start(
        toolchain: Arc<dyn Toolchain>,
        kind: &'static OracleKind,
        target: &Target,
        limits: Limits,
        pause: Option<Arc<dyn Pause>>,
    ) -> Result<Self> {
        let oracle = toolchain.oracle(kind, target, limits, pause.clone())?;
        Ok(Self { oracle, kind, target: target.clone(), limits, toolchain, pause, baseline: None })
    }

    /// The same oracle in new processes, for this target.
    pub(crate) fn restart(&self, target: &Target) -> Result<Self> {
        Self::start(Arc::clone(&self.toolchain), self.kind, target, self.limits, self.pause.clone())
    }

    /// Checks an input. If it passes, the other oracles are asked in turn, and the first that objects takes over.
    pub fn check_with_others(&mut self, others: &[&'static OracleKind], input: &[u8]) -> Result<Verdict> {
        let objects = |verdict: &Verdict| matches!(verdict, Verdict::Fails(_) | Verdict::Refused(_));
        let first = self.check(input)?;
        for kind in others.iter().filter(|kind| !objects(&first) && kind.screening_target(&self.target).is_some()) {
            let mut other =
                Self::start(Arc::clone(&self.toolchain), kind, &self.target, self.limits, self.pause.clone())?;
            let verdict = other.check(input)?;
            if objects(&verdict) {
                *self = other;
                return Ok(verdict);
            }
        }
        Ok(first)
    }

    pub fn backend(&mut self) -> &Backend {
        self.oracle.compiler().backend()
    }

    pub fn check(&mut self, input: &[u8]) -> Result<Verdict> {
        self.oracle.check(input, self.limits, Depth::Full)
    }

    /// Whether a name is that of an intrinsic of this target or of another.
    pub(crate) fn is_target_intrinsic(&mut self, name: &str) -> bool {
        Symbol::from(name).is_target_intrinsic()
            || self.backend().intrinsic_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }

    pub fn import(&mut self, input: &[u8]) -> Result<Result<Module, Refusal>> {
        self.oracle.compiler().import(input, self.limits)
    }

    pub(crate) fn still_fails(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<bool> {
        let time =
            if report.class.is_runaway() { REDUCED_HANG_TIME } else { self.limits.time / CANDIDATE_TIME_DIVISOR };
        let text = module.to_string();
        let verdict = self.oracle.check(text.as_bytes(), Limits { time, ..self.limits }, depth)?;
        let Some(other) = verdict.report().filter(|other| report.is_kept_by(other)) else { return Ok(false) };
        let Some(baseline) = &mut self.baseline else { return Ok(true) };
        baseline.limits.time = time;
        // Only a full check compiles callers and callees apart.
        let is_apart = other.mismatch.as_ref().is_some_and(is_of_separate_compilation);
        let depth = if is_apart { Depth::Full } else { Depth::Screening };
        Ok(baseline.standing(text.as_bytes(), other.mismatch.as_ref(), depth)? == BaselineStanding::Passes)
    }

    /// The most ordinary and then the smallest module that fails in the same way, of those found while `has_time`
    /// holds. There is none if the failure needs something that irfuzz drops, such as its own debug information. It
    /// gains no word that the vocabulary lacks, and a regression stays one. A hang must be confirmed again afterwards.
    pub fn reduce(
        &mut self,
        input: &[u8],
        report: &Report,
        vocabulary: &IrVocabulary,
        has_time: impl Fn() -> bool,
    ) -> Result<Option<Module>> {
        if let Some(mut baseline) = self.on_baseline()
            && baseline.standing(input, report.mismatch.as_ref(), Depth::Full)? == BaselineStanding::Passes
        {
            self.baseline = Some(baseline.into());
        }
        let reduced = self.reduce_module(input, report, vocabulary, has_time);
        self.baseline = None;
        reduced
    }

    fn reduce_module(
        &mut self,
        input: &[u8],
        report: &Report,
        vocabulary: &IrVocabulary,
        has_time: impl Fn() -> bool,
    ) -> Result<Option<Module>> {
        let Ok(module) = self.import(input)? else { return Ok(None) };
        if !self.still_fails(&module, report, Depth::Full)? {
            return Ok(None);
        }
        let mut reduced = self.shrink(&module, report, vocabulary, Depth::Reducing, &has_time)?;
        // An oracle's shortcuts can let a reduction slip to another bug, which would hide this one.
        if !report.class.is_runaway() && !self.still_fails(&reduced, report, Depth::Full)? {
            reduced = self.shrink(&module, report, vocabulary, Depth::Full, &has_time)?;
        }
        Ok(Some(match self.tidy(&reduced)? {
            Some(tidy) if self.still_fails(&tidy, report, Depth::Full)? => tidy,
            _ => reduced,
        }))
    }

    fn shrink(
        &mut self,
        original: &Module,
        report: &Report,
        vocabulary: &IrVocabulary,
        depth: Depth,
        has_time: impl Fn() -> bool,
    ) -> Result<Module> {
        let mut trouble = Ok(());
        let target = self.target.clone();
        let calls = self.target_calls(original, original);
        let foreign = vocabulary.foreign_words(original);
        let strangeness = |module: &Module| strangeness(module, &target);
        let reduced = irfuzz_mutate::reduce_preferring(original.clone(), &strangeness, &mut |candidate| {
            has_time().then_some(())?;
            // With other types or immediates a call could be a misuse, which often fails with the same message.
            if !self.target_calls(candidate, original).is_subset(&calls)
                || !vocabulary.foreign_words(candidate).is_subset(&foreign)
            {
                return Some(false);
            }
            self.still_fails(candidate, report, depth).map_err(|error| trouble = Err(error)).ok()
        });
        trouble.map(|()| reduced)
    }

    /// The name, the types and the immediates of each call of a target intrinsic. `original` has their declarations.
    fn target_calls(&mut self, module: &Module, original: &Module) -> HashSet<(Symbol, Vec<Type>, Vec<Operand>)> {
        let mut calls = HashSet::new();
        for (function, inst) in module.definitions().flat_map(|it| it.insts().map(move |inst| (it, inst))) {
            let callee = inst.callee().filter(|name| self.is_target_intrinsic(name.as_str()));
            let Some(Function { name, params, .. }) = callee.and_then(|name| original.function(name)) else { continue };
            let types = inst.operands.iter().map(|operand| function.type_of(operand)).chain([&inst.ty]);
            let immediates = params.iter().zip(&inst.operands[1..]).filter(|(param, _)| param.attributes.has("immarg"));
            calls.insert((name.clone(), types.cloned().collect(), immediates.map(|(_, it)| it.clone()).collect()));
        }
        calls
    }

    /// Has LLVM's reader correct the names of intrinsics.
    fn tidy(&mut self, module: &Module) -> Result<Option<Module>> {
        Ok(self.import(module.to_string().as_bytes())?.ok().map(import::without_additions))
    }
}
