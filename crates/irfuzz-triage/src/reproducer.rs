//! Puts one input to an oracle, to say whether it fails and to reduce it.

use std::{borrow::Cow, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::{FloatKind, Function, Module, Operand, Scalar, Symbol, Type};
use irfuzz_llvm::{Backend, Detour, Limits, Target};
use rustc_hash::FxHashSet;

use crate::{
    Artifacts, Baseline, BaselineOutcome, BaselineVerdict, Class, Depth, IrVocabulary, Oracle, OracleKind, Report,
    Toolchain, Verdict,
    diagnosis::reachable,
    import::{self, Refusal},
    priority::strangeness,
    report::is_of_separate_compilation,
    versions::{Translator, adapt},
};

/// While a hang is being reduced, a candidate that takes this long counts as one.
const REDUCED_HANG_TIME: Duration = Duration::from_millis(300);
/// Any other candidate gets the time limit divided by this.
const CANDIDATE_TIME_DIVISOR: u32 = 5;
/// Where this LLVM breaks a time limit, the baseline must keep to that limit divided by this. An input that takes both
/// about as long as the limit is no regression.
pub const BASELINE_HANG_DIVISOR: u32 = 4;

/// A regression must fail here and pass on the baseline this often in a row, in new processes. A failure that depends
/// on addresses could otherwise be taken for one.
const ROUNDS: usize = 4;
const ROUNDS_OF_WRONG_CODE: usize = 2;
/// One that comes and goes must fail this often within so many rounds, and pass on the baseline in each.
const INTERMITTENT_FAILURES: usize = 8;
const MOST_ROUNDS: usize = 32;

pub struct Reproducer {
    pub oracle: Box<dyn Oracle>,
    pub kind: &'static OracleKind,
    pub target: Target,
    /// Long enough that an input which breaks them is more than slow.
    pub limits: Limits,
    pub(crate) toolchain: Arc<dyn Toolchain>,
    /// The baseline is started when it is first asked.
    baseline: Option<Baseline>,
}

impl Reproducer {
    /// Starts the oracle in processes of its own.
    pub fn start(
        toolchain: Arc<dyn Toolchain>,
        kind: &'static OracleKind,
        target: &Target,
        limits: Limits,
    ) -> Result<Self> {
        Self::sharing(toolchain, kind, target, limits, &Artifacts::default())
    }

    pub(crate) fn sharing(
        toolchain: Arc<dyn Toolchain>,
        kind: &'static OracleKind,
        target: &Target,
        limits: Limits,
        artifacts: &Artifacts,
    ) -> Result<Self> {
        let oracle = toolchain.oracle(kind, target, limits, artifacts)?;
        Ok(Self { oracle, kind, target: target.clone(), limits, toolchain, baseline: None })
    }

    /// The same oracle in new processes, for this target.
    pub(crate) fn restart(&self, target: &Target) -> Result<Self> {
        Self::start(Arc::clone(&self.toolchain), self.kind, target, self.limits)
    }

    pub fn backend(&mut self) -> &Backend {
        self.oracle.compiler().backend()
    }

    pub fn check(&mut self, input: &[u8]) -> Result<Verdict> {
        self.oracle.check(input, self.limits, Depth::Full)
    }

    /// Does the work while LLVM takes a detour.
    pub(crate) fn with_detour<T>(&mut self, detour: Detour, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.oracle.take_detours(&[detour])?;
        let result = work(self);
        self.oracle.take_detours(&[]).and(result)
    }

    /// As [`adapt`].
    pub fn adapt<'a>(&mut self, input: &'a [u8]) -> Result<Result<Cow<'a, [u8]>, Refusal>> {
        adapt(self.oracle.compiler(), input, self.limits)
    }

    /// Gives the report with the verdict of the baseline, if there is one.
    pub fn compare(&mut self, input: &[u8], report: Report) -> Result<Report> {
        let divisor = if report.class.is_runaway() { BASELINE_HANG_DIVISOR } else { 1 };
        let limits = Limits { time: self.limits.time / divisor, ..self.limits };
        Ok(Report { baseline: self.ask_baseline(input, &report, limits, Depth::Full)?, ..report })
    }

    pub(crate) fn ask_baseline(
        &mut self,
        input: &[u8],
        report: &Report,
        limits: Limits,
        depth: Depth,
    ) -> Result<Option<BaselineVerdict>> {
        if self.baseline.is_none() {
            self.baseline = Baseline::start(self.toolchain.as_ref(), self.kind, &self.target, self.limits)?;
        }
        self.baseline.as_mut().map(|baseline| baseline.judge(input, report, limits, depth)).transpose()
    }

    /// Like `compare`, for an input that has just failed and will be reduced no further. A regression is tried on both
    /// again and again. There is no report if it fails too seldom to tell.
    pub(crate) fn compare_steadily(&mut self, input: &[u8], mut report: Report) -> Result<Option<Report>> {
        let in_a_row = match report.class {
            Class::Hang | Class::OutOfMemory => 1,
            Class::WrongCode => ROUNDS_OF_WRONG_CODE,
            _ => ROUNDS,
        };
        let mut failures = 1;
        for round in 1..=MOST_ROUNDS {
            self.baseline = None;
            report = self.compare(input, report)?;
            let is_sure = failures == round && failures == in_a_row || failures == INTERMITTENT_FAILURES;
            if is_sure || report.baseline_outcome() != Some(BaselineOutcome::Passes) {
                return Ok(Some(Report { baseline: report.baseline.take().map(BaselineVerdict::settled), ..report }));
            }
            // What LLVM does with memory that it has not written depends on its earlier work, so both get the same.
            let mut again = self.restart(&self.target)?;
            let _ = Translator::default().translate(again.oracle.compiler(), input, self.limits)?;
            failures += usize::from(again.check(input)?.report().is_some());
        }
        Ok(None)
    }

    /// Whether a name is that of an intrinsic of this target or of another.
    pub(crate) fn is_target_intrinsic(&mut self, name: &str) -> bool {
        Symbol::from(name).is_target_intrinsic()
            || self.backend().intrinsic_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }

    pub fn import(&mut self, input: &[u8]) -> Result<Result<Module, Refusal>> {
        self.oracle.compiler().import(input, self.limits)
    }

    /// For a module that was made from the input of the report.
    fn candidate_limits(&self, report: &Report) -> Limits {
        let time =
            if report.class.is_runaway() { REDUCED_HANG_TIME } else { self.limits.time / CANDIDATE_TIME_DIVISOR };
        Limits { time, ..self.limits }
    }

    pub(crate) fn check_candidate(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<Verdict> {
        self.oracle.check(module.to_string().as_bytes(), self.candidate_limits(report), depth)
    }

    /// Whether a module fails as the report says. If the baseline passed then, it must pass now.
    pub(crate) fn still_fails(&mut self, module: &Module, report: &Report, depth: Depth) -> Result<bool> {
        self.fails_like(module.to_string().as_bytes(), report, self.candidate_limits(report), depth)
    }

    pub(crate) fn fails_like(&mut self, input: &[u8], report: &Report, limits: Limits, depth: Depth) -> Result<bool> {
        let verdict = self.oracle.check(input, limits, depth)?;
        let Some(other) = verdict.report().filter(|other| report.is_kept_by(other)) else { return Ok(false) };
        if report.baseline_outcome() != Some(BaselineOutcome::Passes) {
            return Ok(true);
        }
        // Only a full check compiles callers and callees apart.
        let is_apart = other.mismatch.as_ref().is_some_and(is_of_separate_compilation);
        let baseline =
            self.ask_baseline(input, other, limits, if is_apart { Depth::Full } else { Depth::Screening })?;
        Ok(baseline.is_some_and(|verdict| verdict.outcome == BaselineOutcome::Passes))
    }

    /// The most ordinary and then the smallest module that fails in the same way, of those found while `goes_on`
    /// holds. That is given the size of the best so far. Gives `None` if the failure needs something that irfuzz drops, such as its own debug information. It
    /// gains no word that the vocabulary lacks, and a regression stays one. A hang must be confirmed again afterwards.
    pub fn reduce(
        &mut self,
        input: &[u8],
        report: &Report,
        vocabulary: &IrVocabulary,
        goes_on: impl Fn(usize) -> bool,
    ) -> Result<Option<Module>> {
        let Ok(whole) = self.import(input)? else { return Ok(None) };
        let mut starts = failing_function(&whole, report).into_iter().chain([whole]);
        let module = loop {
            let Some(module) = starts.next() else { return Ok(None) };
            if self.still_fails(&module, report, Depth::Full)? {
                break module;
            }
        };
        let mut reduced = self.shrink(&module, report, vocabulary, Depth::Reducing, &goes_on)?;
        // An oracle's shortcuts can let a reduction slip to another bug, which would hide this one.
        if !report.class.is_runaway() && !self.still_fails(&reduced, report, Depth::Full)? {
            reduced = self.shrink(&module, report, vocabulary, Depth::Full, &goes_on)?;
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
        goes_on: impl Fn(usize) -> bool,
    ) -> Result<Module> {
        let mut trouble = Ok(());
        let mut size = original.size();
        let mut widths = WordWidths::of(original);
        let target = self.target.clone();
        let calls = self.target_calls(original, original);
        let foreign = vocabulary.foreign_words(original);
        let strangeness = |module: &Module| strangeness(module, &target);
        let reduced = irfuzz_mutate::reduce_preferring(original.clone(), &strangeness, &mut |candidate| {
            goes_on(size).then_some(())?;
            // With other types or immediates a call could be a misuse, which often fails with the same message.
            if !self.target_calls(candidate, original).is_subset(&calls)
                || !vocabulary.foreign_words(candidate).is_subset(&foreign)
                || report.class == Class::WrongCode && widths.are_halved_in(candidate)
            {
                return Some(false);
            }
            let fails = self.still_fails(candidate, report, depth).map_err(|error| trouble = Err(error)).ok()?;
            if fails {
                (size, widths) = (candidate.size(), WordWidths::of(candidate));
            }
            Some(fails)
        });
        trouble.map(|()| reduced)
    }

    /// The name, the types and the immediates of each call of a target intrinsic. `original` has their declarations.
    fn target_calls(&mut self, module: &Module, original: &Module) -> FxHashSet<(Symbol, Vec<Type>, Vec<Operand>)> {
        let mut calls = FxHashSet::default();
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

/// How often a module uses `i32` and `i64`, and `float` and `double`.
///
/// Each of these has instructions of its own, and wrong code has no message that would show a slip to another's bug.
struct WordWidths([[usize; 2]; 2]);

impl WordWidths {
    fn of(module: &Module) -> Self {
        let pairs = [[32, 64].map(Scalar::Int), [FloatKind::Float, FloatKind::Double].map(Scalar::Float)];
        let types = || module.definitions().flat_map(Function::types);
        Self(pairs.map(|pair| pair.map(|scalar| types().filter(|ty| ty.scalar() == Some(scalar)).count())))
    }

    /// Whether a narrow type has taken the place of its wide one.
    fn are_halved_in(&self, candidate: &Module) -> bool {
        let mut pairs = self.0.into_iter().zip(Self::of(candidate).0);
        pairs.any(|([narrow, wide], [narrow_now, wide_now])| wide > 0 && wide_now == 0 && narrow_now > narrow)
    }
}

/// The function that a report is about, with only what it needs, if the module has others too. It may not fail alone.
fn failing_function(module: &Module, report: &Report) -> Option<Module> {
    let of_run = report.mismatch.as_ref().map(|it| it.function.trim_start_matches('@'));
    let name = of_run.or(report.ir_function.as_deref()).filter(|_| module.definitions().count() > 1)?;
    let is_named = |it: &&Function| it.name.as_str().trim_matches('"') == name.trim_matches('"');
    let name = module.definitions().find(is_named)?.name.as_str();
    // Wrong code may need the functions that it calls in order to run.
    let needed =
        if of_run.is_some() { reachable(module, name).iter().map(|it| it.name.as_str()).collect() } else { vec![name] };
    Some(module.extract(|function| needed.contains(&function.name.as_str())))
}
