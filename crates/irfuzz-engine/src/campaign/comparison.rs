//! Has both the LLVM and its baseline compile inputs, to find those whose code differs and those that a change has mended.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Coverage, Emit, Instrumentation, Llvm, Outcome, Target, Worker};
use irfuzz_triage::{Circumstance, Classified, Failure, Report, Verdict, applicable, assembly::mnemonics, classify};

use crate::{
    Shared,
    batch::{BatchCompiler, BatchOutcome, BatchRunner, NoShortcuts},
    recorder::{Recorder, Sighting},
};

const BATCH_SIZE: usize = 32;
const LONGEST_BACKLOG: usize = 2000;
/// The shares of the time for the inputs that have reached the focus, and for the others. Those may show a change
/// in a table of data.
const SHARES: [f64; 2] = [0.3, 0.08];
/// A change in how the target is set up may show in any input.
const SHARES_AFTER_SET_UP: [f64; 2] = [0.2, 0.2];
/// Of the batches that have the same assembly in both builds, one in this many has its objects compared too.
const OBJECT_PERIOD: u64 = 4;
/// The directives that say what a function does, or what its constants are.
const TELLING_DIRECTIVES: [&str; 9] =
    [".cfi", ".byte", ".short", ".hword", ".half", ".word", ".long", ".quad", ".xword"];

pub struct BuildComparison {
    target: Target,
    builds: BothBuilds,
    /// For each of the shares: its inputs, and the time that it has had.
    queues: [(VecDeque<Rc<Module>>, Duration); 2],
    shares: [f64; 2],
    /// How many batches have had the same assembly. They are not counted if the backend writes no objects.
    alike_batches: Option<u64>,
    pub compared: u64,
    pub differing: u64,
}

/// How likely an input is to show a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// It has reached a part of the focus that few others have.
    Rare,
    InFocus,
    Elsewhere,
}

/// An input that the baseline does not compile to the same code.
pub struct CodeDifference {
    pub module: Rc<Module>,
    /// A hash of the mnemonics that only one build has. There is none if the baseline gives no code.
    pub kind: Option<u64>,
    pub fix: Option<Fix>,
}

/// A bug that only the baseline has, unless the code for its input is now wrong.
pub struct Fix {
    text: String,
    classified: Classified,
    target: Target,
    backend: Backend,
}

impl Fix {
    pub fn record(self, shared: &Shared) -> Result<()> {
        let failure = Failure::new(self.text.as_bytes(), self.classified, &self.target, &self.backend);
        shared.fixed.as_ref().map_or(Ok(()), |fixed| fixed.record(failure))
    }
}

impl CodeDifference {
    fn new(module: Rc<Module>, ours: &str, theirs: &str) -> Self {
        let kind = BuildHasherDefault::<DefaultHasher>::default().hash_one(&mnemonics(ours) ^ &mnemonics(theirs));
        Self { module, kind: Some(kind), fix: None }
    }
}

/// A batch passes if both compile it.
struct BothBuilds {
    ours: Worker,
    theirs: Worker,
    /// Of the latest batch, up to the build that failed. The baseline's is first.
    assemblies: Vec<String>,
}

impl BothBuilds {
    fn has_baseline_passed(&self) -> bool {
        !self.assemblies.is_empty()
    }

    /// Whether the baseline writes an object, and ours writes another or none. Also gives our failure.
    fn have_other_objects(&mut self, text: &str) -> Result<(bool, Option<Report>)> {
        let Outcome::Done(theirs) = self.theirs.emit(text.as_bytes(), Emit::Object)? else { return Ok((false, None)) };
        Ok(match self.ours.emit(text.as_bytes(), Emit::Object)? {
            Outcome::Done(ours) => (ours != theirs, None),
            failed => (true, Verdict::of_outcome(&failed, 0).into_report()),
        })
    }
}

impl BatchCompiler for BothBuilds {
    fn compile(&mut self, text: &str, _: usize) -> Result<(Verdict, Coverage)> {
        self.assemblies.clear();
        for worker in [&mut self.theirs, &mut self.ours] {
            match worker.emit(text.as_bytes(), Emit::Assembly)? {
                Outcome::Done(bytes) => self.assemblies.push(String::from_utf8_lossy(&bytes).into()),
                failure => return Ok((Verdict::of_outcome(&failure, 0), Coverage::default())),
            }
        }
        Ok((Verdict::Passes, Coverage::default()))
    }
}

impl BuildComparison {
    /// There is none without a baseline that has the target.
    pub fn start(shared: &Arc<Shared>, target: &Target, has_changed_set_up: bool) -> Result<Option<Self>> {
        let start = |llvm: &Llvm| {
            let mut worker = Worker::start(llvm, target, Instrumentation::Off)?;
            worker.limits = shared.options.mutant_limits;
            anyhow::Ok(worker)
        };
        let Some(baseline) = shared.llvm.baseline() else { return Ok(None) };
        let Ok(mut theirs) = applicable(start(&baseline))? else { return Ok(None) };
        Ok(Some(Self {
            target: target.clone(),
            shares: if has_changed_set_up { SHARES_AFTER_SET_UP } else { SHARES },
            alike_batches: theirs.can_emit(Emit::Object)?.then_some(0),
            builds: BothBuilds { ours: start(&shared.llvm)?, theirs, assemblies: Vec::new() },
            queues: Default::default(),
            compared: 0,
            differing: 0,
        }))
    }

    pub fn submit(&mut self, module: &Rc<Module>, promise: Promise) {
        let (queue, _) = &mut self.queues[usize::from(promise == Promise::Elsewhere)];
        if promise == Promise::InFocus {
            queue.push_back(Rc::clone(module));
        } else {
            queue.push_front(Rc::clone(module));
        }
        queue.truncate(LONGEST_BACKLOG);
    }

    /// Compares a batch from a queue that has had less than its share of the time. The recorder gets what only
    /// our build fails on.
    pub fn run_batch(&mut self, elapsed: Duration, recorder: &mut Recorder) -> Result<Vec<CodeDifference>> {
        let is_due = |&place: &usize| {
            !self.queues[place].0.is_empty() && self.queues[place].1 < elapsed.mul_f64(self.shares[place])
        };
        let Some(place) = (0..SHARES.len()).find(is_due) else { return Ok(Vec::new()) };
        let started = Instant::now();
        let queue = &mut self.queues[place].0;
        let mut runner = BatchRunner::new(queue.drain(..queue.len().min(BATCH_SIZE)), &self.builds);
        let mut differing = Vec::new();
        while let Some(outcome) = runner.next(&mut self.builds, &NoShortcuts)? {
            match outcome {
                BatchOutcome::Passed { inputs, text, .. } => {
                    self.compared += inputs.len() as u64;
                    let inputs: Vec<_> = inputs.into_iter().map(|(input, _)| input).collect();
                    let others = self.with_other_assembly(&inputs);
                    differing.extend(match others.is_empty() {
                        true => self.with_other_objects(inputs, &text, recorder)?,
                        false => others,
                    });
                }
                // It may fail only without instrumentation.
                BatchOutcome::Failed { input, text, verdict, .. } if self.builds.has_baseline_passed() => {
                    self.compared += 1;
                    differing.push(CodeDifference::new(input, "", ""));
                    verdict.into_report().map(|it| recorder.record(Sighting::new(text.as_bytes(), it))).transpose()?;
                }
                BatchOutcome::Failed { input, text, verdict, .. } => {
                    let fix = verdict.into_report().map(|report| self.fix(&input, text, report)).transpose()?.flatten();
                    differing.push(CodeDifference { module: input, kind: None, fix });
                }
                _ => {}
            }
        }
        self.differing += differing.iter().filter(|difference| difference.kind.is_some()).count() as u64;
        self.queues[place].1 += started.elapsed();
        Ok(differing)
    }

    /// The inputs must be the latest batch, which has passed.
    fn with_other_assembly(&self, inputs: &[Rc<Module>]) -> Vec<CodeDifference> {
        let [theirs, ours] = &self.builds.assemblies[..] else { unreachable!("both have compiled it") };
        let mut pairs = functions_in(ours).zip(functions_in(theirs));
        let differing = inputs.iter().filter_map(|input| {
            let own: Vec<_> = pairs.by_ref().take(input.definitions().count()).collect();
            own.iter().find(|(a, b)| a != b).map(|(a, b)| CodeDifference::new(Rc::clone(input), a, b))
        });
        differing.collect()
    }

    /// A change in an encoding or a fixup shows only in objects. `text` is that of the inputs together.
    fn with_other_objects(
        &mut self,
        inputs: Vec<Rc<Module>>,
        text: &str,
        recorder: &mut Recorder,
    ) -> Result<Vec<CodeDifference>> {
        let is_due = self.alike_batches.is_some_and(|count| count.is_multiple_of(OBJECT_PERIOD));
        self.alike_batches.iter_mut().for_each(|count| *count += 1);
        let mut differing = Vec::new();
        if is_due && self.builds.have_other_objects(text)?.0 {
            for input in inputs {
                let text = input.to_string();
                let (differs, failure) = self.builds.have_other_objects(&text)?;
                differing.extend(differs.then(|| CodeDifference::new(input, "", "")));
                if let Some(report) = failure {
                    let target = Some(Target { emit: Emit::Object, ..self.target.clone() });
                    recorder.record(Sighting { target, ..Sighting::new(text.as_bytes(), report) })?;
                }
            }
        }
        Ok(differing)
    }

    /// The baseline takes an intrinsic that it lacks for an ordinary function, and may well fail on that. A misused
    /// intrinsic of the target may crash one build and not the other, by luck.
    fn fix(&mut self, input: &Module, text: String, report: Report) -> Result<Option<Fix>> {
        let backend = self.builds.theirs.backend().clone();
        let names = input.functions.iter().filter(|it| it.name.is_reserved()).map(|it| it.name.as_str().into());
        let calls_own = input.functions.iter().any(|it| it.name.is_target_intrinsic());
        let is_unsure = report.class.is_runaway() || report.class.is_crash_or_assertion() && calls_own;
        let classified = classify(report, Circumstance::Plain, &backend.name);
        let is_bug = !is_unsure
            && classified.excuse.is_none()
            && self.builds.theirs.unknown_intrinsics(names.collect())?.is_empty();
        Ok(is_bug.then(|| Fix { text, classified, target: self.target.clone(), backend }))
    }

    /// Ends its processes until they are needed again.
    pub fn sleep(&mut self) {
        self.builds.ours.sleep();
        self.builds.theirs.sleep();
    }
}

/// The instructions of each function in turn, with the constants that are printed before it.
fn functions_in(assembly: &str) -> impl Iterator<Item = String> {
    let tells = |line: &&str| {
        let word = line.split_whitespace().next().unwrap_or_default();
        let is_instruction = line.starts_with(['\t', ' ']) && word.starts_with(char::is_alphabetic);
        is_instruction || TELLING_DIRECTIVES.iter().any(|directive| word.starts_with(directive))
    };
    assembly.split("-- End function").map(move |function| function.lines().filter(tells).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_its_instructions_and_constants_alone() {
        let assembly =
            "\t.file \"a\"\n.LCPI0_0:\n\t.long 7\n\t.p2align 4\nf: # @f\n\tretq\n # -- End function\ng:\n\tud2\n";
        assert_eq!(functions_in(assembly).collect::<Vec<_>>(), ["\t.long 7\n\tretq", "\tud2"]);
    }
}
