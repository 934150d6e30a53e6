//! An oracle says whether one input fails in one configuration, and how. The same oracle discovers a failure, judges
//! the candidates of its reduction, confirms it, and reproduces it for `irfuzz repro`.

use std::collections::BTreeMap;

use anyhow::Result;
use irfuzz_exec::FunctionVerdict;
use irfuzz_ir::{Module, Symbol};
use irfuzz_llvm::{Detour, Limits, Llvm, Outcome, Target, WorkerError};

use crate::{Artifacts, Compiler, Report, culprit::Culprit, import::Refusal};

pub trait Oracle {
    /// A compiler for the oracle's target, with no instrumentation.
    fn compiler(&mut self) -> &mut dyn Compiler;

    /// Whether it saves time to link a campaign's inputs and check them together.
    fn takes_batches(&self) -> bool {
        true
    }

    /// Takes text or bitcode. The limits are for each compilation.
    fn check(&mut self, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict>;

    /// Like `check`, but only for the part of the input that an earlier report is about. An oracle that judges
    /// functions one by one gives its verdict on the report's function.
    fn check_for(&mut self, _report: &Report, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        self.check(input, limits, depth)
    }

    /// Whether each variant of the input that has just failed does so too. There is no answer for one that fails in
    /// another way, or that the oracle cannot judge. The variants must be valid IR.
    fn fails_each(&mut self, report: &Report, variants: &[&Module], limits: Limits) -> Result<Vec<Option<bool>>> {
        let fails = |variant: &&Module| {
            Ok(match self.check(variant.to_string().as_bytes(), limits, Depth::Reducing)? {
                Verdict::Passes => Some(false),
                verdict => verdict.report().filter(|other| report.is_kept_by(other)).map(|_| true),
            })
        };
        variants.iter().map(fails).collect()
    }

    /// Has the LLVM that it judges take these detours from now on.
    fn take_detours(&mut self, detours: &[Detour]) -> Result<()> {
        self.compiler().take_detours(detours);
        Ok(())
    }

    /// Forgets the inputs that it has seen.
    fn renew(&mut self) -> Result<()> {
        self.compiler().renew()
    }

    /// Looks for evidence from outside this oracle, once `check` has confirmed the report.
    fn corroborate(&mut self, _input: &[u8], _report: &Report, _limits: Limits) -> Result<Corroboration> {
        Ok(Corroboration::default())
    }

    /// What the latest `check` made of each function, if this oracle judges them one by one.
    fn function_results(&self) -> &[FunctionResult] {
        &[]
    }
}

#[derive(Clone)]
pub struct FunctionResult {
    pub name: Symbol,
    /// The verdict on the function itself, even if LLVM gets the oracle's call of it wrong.
    pub verdict: FunctionVerdict,
    /// The failure of the function, or else that of the oracle's call of it.
    pub report: Option<Report>,
}

/// How hard an oracle should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// For a batch of a campaign's inputs, most of which pass.
    Screening,
    /// For a smaller version of an input that this oracle has just seen fail.
    Reducing,
    Full,
}

#[derive(Debug)]
pub enum Verdict {
    Passes,
    /// The oracle could not tell, for this reason. That never counts as passing.
    Unchecked(String),
    /// The input is not IR for this LLVM.
    Refused(Refusal),
    Fails(Box<Report>),
}

impl Verdict {
    /// `added_lines` is how many lines were put in front of the input.
    pub fn of_outcome<T>(outcome: &Outcome<T>, added_lines: usize) -> Self {
        match outcome {
            Outcome::Done(_) => Self::Passes,
            Outcome::Invalid(message) => Self::Refused(Refusal::invalid(message, added_lines)),
            Outcome::Failed(log) => Self::Fails(Report::of_log(log).into()),
        }
    }

    /// Says that it takes this oracle to see the failure, if there is one.
    pub(crate) fn by_oracle(mut self, name: &'static str) -> Self {
        if let Self::Fails(report) = &mut self {
            report.oracle = Some(name);
        }
        self
    }

    pub fn report(&self) -> Option<&Report> {
        if let Self::Fails(report) = self { Some(report) } else { None }
    }

    pub fn into_report(self) -> Option<Report> {
        if let Self::Fails(report) = self { Some(*report) } else { None }
    }
}

#[derive(Default)]
pub struct Corroboration {
    /// Whether `llc` fails in the same way, if one was tried.
    pub llc_reproduces: Option<bool>,
    /// Whether `llc` fails only if its heap is filled with junk.
    pub(crate) needs_poisoned_heap: bool,
    /// How `llc` fails, in whatever way.
    pub(crate) llc_failure: Option<Report>,
    /// Builds and runs the report's program, if that has been seen to fail.
    pub program_command: Option<String>,
    /// What the oracle makes of the input for other targets and options.
    pub others: BTreeMap<String, String>,
    /// Whether another backend goes wrong on the input too.
    pub(crate) is_shared: bool,
    pub(crate) culprit: Option<Culprit>,
    /// The assembly that is wrong.
    pub(crate) wrong_assembly: Option<String>,
    /// The assembly of the same LLVM where it gets the input right, by a repair or under other options.
    pub(crate) right_assembly: Option<String>,
    /// A lit test that runs only the machine pass at fault.
    pub(crate) machine_test: Option<String>,
}

pub type StartOracle = fn(&Llvm, &Target, Limits, &Artifacts) -> Result<Box<dyn Oracle>>;

/// An oracle gives this when it is started, if LLVM lacks something that it needs, such as a disassembler.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Inapplicable(pub String);

/// Tells an oracle that did not start because it does not apply to this LLVM and target from real trouble.
pub fn applicable<T>(started: Result<T>) -> Result<Result<T, Inapplicable>> {
    let Err(error) = started else { return started.map(Ok) };
    let does_not_apply = match error.downcast_ref() {
        Some(irfuzz_exec::Error::Platform(_) | irfuzz_exec::Error::Unusable { .. }) => true,
        Some(irfuzz_exec::Error::Worker(error)) => error.is_refusal(),
        _ => error.is::<Inapplicable>() || error.downcast_ref().is_some_and(WorkerError::is_refusal),
    };
    if does_not_apply { Ok(Err(Inapplicable(error.to_string()))) } else { Err(error) }
}

/// An entry of [`ALL`](crate::oracles::ALL).
pub struct OracleKind {
    /// As `finding.json` has it.
    pub name: &'static str,
    pub usage: Usage,
    pub start: StartOracle,
}

/// When an oracle is asked.
pub enum Usage {
    /// The oracle is the compilation that every input gets.
    Compilation,
    /// The oracle compiles with one more option of `llc`, which this function adds. Campaigns screen their inputs with
    /// it.
    LlcOption(fn(&Target) -> Target),
    /// Only when the user gives this flag.
    Flag(&'static str),
    /// The oracle compares compilations. Campaigns screen their inputs with it, and `repro` and `reduce` ask it about a
    /// file that compiles.
    Comparison(Comparison),
    /// The oracle does what a source of inputs does, and only the failures of that are put to it. This function gives
    /// the RUN lines of a lit test that does the same.
    Source(fn(&Target) -> Vec<String>),
}

pub struct Comparison {
    /// The oracle screens one batch in this many.
    pub period: u64,
    /// What LLVM does, as in "LLVM 22 crashes".
    pub complaint: &'static str,
    /// Whether it compares one compilation with something else, and not two with each other.
    pub compiles_once: bool,
    /// Whether it has anything to say about a target.
    pub suits: fn(&Target) -> bool,
    /// Gives an input of a campaign what the oracle needs in order to judge it.
    pub prepare: fn(&mut Module),
    /// The RUN lines of a lit test that fails as long as the oracle objects.
    pub lit_runs: fn(&Target) -> Vec<String>,
}

impl OracleKind {
    /// The target for which a campaign screens its inputs with this oracle, if it does.
    pub fn screening_target(&self, target: &Target) -> Option<Target> {
        match &self.usage {
            Usage::Compilation | Usage::Flag(_) | Usage::Source(_) => None,
            Usage::LlcOption(add) => Some(add(target)).filter(|with_option| with_option != target),
            Usage::Comparison(comparison) => (comparison.suits)(target).then(|| target.clone()),
        }
    }

    /// Whether what it objects to comes from one compilation for the target, which can be traced and sent on detours.
    pub(crate) fn is_of_one_compilation(&self) -> bool {
        self.is_llc()
            || matches!(self.usage, Usage::Flag(_) | Usage::Comparison(Comparison { compiles_once: true, .. }))
    }

    /// Whether `llc` alone shows what this oracle objects to.
    pub fn is_llc(&self) -> bool {
        matches!(self.usage, Usage::Compilation | Usage::LlcOption(_))
    }
}
