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
use irfuzz_llvm::{Coverage, Emit, Instrumentation, Llvm, Outcome, Target, Worker};
use irfuzz_triage::{Class, Failure, Report, Verdict, assembly::mnemonics};

use crate::{
    Shared,
    batch::{BatchCompiler, BatchOutcome, BatchRunner, NoShortcuts},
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
    shared: Arc<Shared>,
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

    /// Whether the baseline writes an object, and ours writes another or none.
    fn have_other_objects(&mut self, text: &str) -> Result<bool> {
        let Outcome::Done(theirs) = self.theirs.emit(text.as_bytes(), Emit::Object)? else { return Ok(false) };
        Ok(!matches!(self.ours.emit(text.as_bytes(), Emit::Object)?, Outcome::Done(ours) if ours == theirs))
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
        let Some(Ok(mut theirs)) = shared.llvm.baseline().as_ref().map(start) else { return Ok(None) };
        Ok(Some(Self {
            shared: Arc::clone(shared),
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

    /// Compares a batch from a queue that has had less than its share of the time. Gives each input whose code
    /// differs, with a hash of the mnemonics that only one build has.
    pub fn run_batch(&mut self, elapsed: Duration) -> Result<Vec<(Rc<Module>, u64)>> {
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
                    differing.extend(if others.is_empty() { self.with_other_objects(inputs, &text)? } else { others });
                }
                // It may fail only without instrumentation, or only among these inputs.
                BatchOutcome::Failed { input, .. } if self.builds.has_baseline_passed() => {
                    self.compared += 1;
                    differing.push((input, difference("", "")));
                }
                BatchOutcome::Failed { input, text, verdict: Verdict::Fails(report), .. } => {
                    self.record_fix(&input, &text, *report)?
                }
                _ => {}
            }
        }
        self.differing += differing.len() as u64;
        self.queues[place].1 += started.elapsed();
        Ok(differing)
    }

    /// The inputs must be the latest batch, which has passed.
    fn with_other_assembly(&self, inputs: &[Rc<Module>]) -> Vec<(Rc<Module>, u64)> {
        let [theirs, ours] = &self.builds.assemblies[..] else { unreachable!("both have compiled it") };
        let mut pairs = functions_in(ours).zip(functions_in(theirs));
        let differing = inputs.iter().filter_map(|input| {
            let own: Vec<_> = pairs.by_ref().take(input.definitions().count()).collect();
            own.iter().find(|(a, b)| a != b).map(|(a, b)| (Rc::clone(input), difference(a, b)))
        });
        differing.collect()
    }

    /// A change in an encoding or a fixup shows only in objects. `text` is that of the inputs together.
    fn with_other_objects(&mut self, inputs: Vec<Rc<Module>>, text: &str) -> Result<Vec<(Rc<Module>, u64)>> {
        let is_due = self.alike_batches.is_some_and(|count| count.is_multiple_of(OBJECT_PERIOD));
        self.alike_batches.iter_mut().for_each(|count| *count += 1);
        let mut differing = Vec::new();
        if is_due && self.builds.have_other_objects(text)? {
            for input in inputs {
                if self.builds.have_other_objects(&input.to_string())? {
                    differing.push((input, difference("", "")));
                }
            }
        }
        Ok(differing)
    }

    /// The baseline takes an intrinsic that it lacks for an ordinary function, and may well fail on that. A misused
    /// intrinsic of the target may crash one build and not the other, by luck.
    fn record_fix(&mut self, input: &Module, text: &str, report: Report) -> Result<()> {
        let names = input.functions.iter().filter(|it| it.name.is_reserved()).map(|it| it.name.as_str().into());
        let may_be_luck = report.may_be_luck() && input.functions.iter().any(|it| it.name.is_target_intrinsic());
        let is_bug = report.class != Class::Unsupported && !report.class.is_runaway() && !may_be_luck;
        if let Some(fixed) = self.shared.fixed.as_ref().filter(|_| is_bug)
            && self.builds.theirs.unknown_intrinsics(names.collect())?.is_empty()
        {
            fixed.record(Failure::new(text.as_bytes(), report, &self.target, self.builds.theirs.backend()))?;
        }
        Ok(())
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

fn difference(ours: &str, theirs: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(&mnemonics(ours) ^ &mnemonics(theirs))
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
