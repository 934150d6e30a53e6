//! Has both the LLVM and its baseline compile inputs, and flags those whose code differs or that a change has mended.

use std::{collections::VecDeque, hash::BuildHasher, rc::Rc};

use anyhow::Result;
use irfuzz_ir::{Function, Module};
use irfuzz_llvm::{Emit, Instrumentation, Llvm, Outcome, Target, Worker};
use irfuzz_triage::{Circumstance, Report, Verdict, applicable, assembly::mnemonics, classify};
use rustc_hash::FxBuildHasher;

use super::{CompiledBatch, Stage};
use crate::{
    batch::{BatchCompiler, BatchOutcome, BatchResult, BatchRunner, NoShortcuts},
    focus::{Fix, Flag, Flagged, LEAD_WEIGHT, LeadKind, Relevance},
    packed::PackedModule,
    recorder::{Recorder, Sighting},
    scheduler::Scheduler,
    state::State,
    weights::share,
};

const BATCH_SIZE: usize = 32;
const LONGEST_BACKLOG: usize = 2000;
/// Of the batches that have the same assembly in both builds, one in this many has its objects compared too.
const OBJECT_PERIOD: u64 = 4;
/// The directives that say what a function does, or what its constants are.
const TELLING_DIRECTIVES: [&str; 9] =
    [".cfi", ".byte", ".short", ".hword", ".half", ".word", ".long", ".quad", ".xword"];

struct BuildComparison {
    builds: BothBuilds,
    /// The inputs that have reached the focus, and the others.
    queues: [VecDeque<Rc<Module>>; 2],
    shares: [f64; 2],
    scheduler: Scheduler<usize>,
    /// How many batches have had the same assembly. They are not counted if the backend writes no objects.
    alike_batches: Option<u64>,
}

/// The stage needs a baseline that has the target.
pub fn start(llvm: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let start = |llvm: &Llvm| {
        let mut worker = Worker::start(llvm, &state.job.target, Instrumentation::Off)?;
        worker.limits = state.shared.options.limits.mutants;
        anyhow::Ok(worker)
    };
    let Some((baseline, focus)) = llvm.baseline().zip(state.focus.as_mut()) else { return Ok(None) };
    let Ok(mut theirs) = applicable(start(&baseline))? else { return Ok(None) };
    focus.compared = Some(state.stats.focus.as_ref().map_or([0, 0], |it| [it.compared, it.differing]));
    Ok(Some(Box::new(BuildComparison {
        shares: if focus.includes_set_up { share::COMPARISON_AFTER_SET_UP } else { share::COMPARISON },
        alike_batches: theirs.can_emit(Emit::Object)?.then_some(0),
        builds: BothBuilds { ours: start(llvm)?, theirs, assemblies: Vec::new() },
        queues: Default::default(),
        scheduler: Scheduler::default(),
    })))
}

impl Stage for BuildComparison {
    fn see(&mut self, batch: &CompiledBatch, _: &mut State) -> Result<()> {
        let [focused, others] = &mut self.queues;
        for input in &batch.inputs {
            let module = || for_any_version(&input.module);
            match input.relevance {
                Some(Relevance::Rare) => focused.push_front(module()),
                Some(Relevance::InFocus) => focused.push_back(module()),
                Some(Relevance::Elsewhere) if input.is_new => others.push_front(module()),
                _ => {}
            }
        }
        self.queues.iter_mut().for_each(|queue| queue.truncate(LONGEST_BACKLOG));
        Ok(())
    }

    /// Each queue has a share of its own.
    fn share(&self, _: &State) -> f64 {
        share::UNLIMITED
    }

    /// An input whose code differs is the best lead.
    fn step(&mut self, state: &mut State) -> Result<bool> {
        let is_due = |&place: &usize| !self.queues[place].is_empty() && self.scheduler.is_due(place, state.elapsed);
        let (Some(place), Some(focus)) = ((0..2).find(is_due), &mut state.focus) else { return Ok(false) };
        let clock = state.shared.options.clock;
        let started = clock.now();
        let queue = &mut self.queues[place];
        let inputs = queue.drain(..queue.len().min(BATCH_SIZE)).collect();
        let [compared, differing] = focus.compared.get_or_insert_default();
        for flagged in self.compare(inputs, compared, &mut state.recorder)? {
            if let Flag::Differs(mnemonics) = flagged.flag {
                *differing += 1;
                if state.generation.leads.add(&flagged.module, [(LeadKind::Difference(mnemonics), LEAD_WEIGHT)]) {
                    state.job.directory.add_to_corpus(&flagged.module.to_string())?;
                }
            }
            focus.flagged.push(flagged);
        }
        self.scheduler.charge(place, clock.since(started), self.shares[place]);
        Ok(true)
    }

    fn save(&self) -> Result<Vec<u8>> {
        let packed = self.queues.each_ref().map(|queue| Vec::from_iter(queue.iter().map(|it| PackedModule::of(it))));
        Ok(postcard::to_stdvec(&packed)?)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        for (queue, packed) in self.queues.iter_mut().zip(postcard::from_bytes::<[Vec<PackedModule>; 2]>(saved)?) {
            *queue = packed.iter().map(|it| it.unpack().map(Rc::new)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    fn sleep(&mut self) {
        self.builds.ours.sleep();
        self.builds.theirs.sleep();
    }
}

/// A seed comes with the attributes that this LLVM gives its intrinsics, and an older baseline may not know them. Each
/// LLVM adds its own when it reads a module, so they can go.
fn for_any_version(module: &Rc<Module>) -> Rc<Module> {
    let has_attributes = |function: &Function| function.name.is_reserved() && !function.attributes.is_empty();
    let mut module = Rc::clone(module);
    if module.functions.iter().any(has_attributes) {
        for intrinsic in Rc::make_mut(&mut module).functions.iter_mut().filter(|it| has_attributes(it)) {
            (intrinsic.attributes, intrinsic.return_attributes) = Default::default();
            intrinsic.params.iter_mut().for_each(|param| param.attributes = Default::default());
        }
    }
    module
}

/// Flags an input whose assembly is `ours` here, and `theirs` on the baseline.
fn differing(module: Rc<Module>, ours: &str, theirs: &str) -> Flagged {
    Flagged { module, flag: Flag::Differs(FxBuildHasher.hash_one(&mnemonics(ours) ^ &mnemonics(theirs))), fix: None }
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
    fn compile(&mut self, text: &str, _: usize) -> Result<BatchResult> {
        self.assemblies.clear();
        for worker in [&mut self.theirs, &mut self.ours] {
            match worker.emit(text.as_bytes(), Emit::Assembly)? {
                Outcome::Done(bytes) => self.assemblies.push(String::from_utf8_lossy(&bytes).into()),
                failure => return Ok(Verdict::of_outcome(&failure, 0).into()),
            }
        }
        Ok(Verdict::Passes.into())
    }
}

impl BuildComparison {
    /// Counts the inputs that the baseline compiles. The recorder gets what only our build fails on.
    fn compare(
        &mut self,
        inputs: Vec<Rc<Module>>,
        compared: &mut u64,
        recorder: &mut Recorder,
    ) -> Result<Vec<Flagged>> {
        let mut runner = BatchRunner::new(inputs, &self.builds);
        let mut flagged = Vec::new();
        while let Some(outcome) = runner.next(&mut self.builds, &NoShortcuts)? {
            match outcome {
                BatchOutcome::Passed { inputs, text, .. } => {
                    *compared += inputs.len() as u64;
                    let inputs: Vec<_> = inputs.into_iter().map(|(input, _)| input).collect();
                    let others = self.with_other_assembly(&inputs);
                    flagged.extend(if others.is_empty() {
                        self.with_other_objects(inputs, &text, recorder)?
                    } else {
                        others
                    });
                }
                // It may fail only without instrumentation.
                BatchOutcome::Failed { input, text, verdict, .. } if self.builds.has_baseline_passed() => {
                    *compared += 1;
                    flagged.push(differing(input, "", ""));
                    verdict.into_report().map(|it| recorder.record(Sighting::new(text.as_bytes(), it))).transpose()?;
                }
                BatchOutcome::Failed { input, text, verdict, .. } => {
                    let fix = verdict.into_report().map(|report| self.fix(&input, text, report, recorder.target()));
                    flagged.push(Flagged { fix: fix.transpose()?.flatten(), module: input, flag: Flag::BaselineFails });
                }
                _ => {}
            }
        }
        Ok(flagged)
    }

    /// The inputs must be the latest batch, which has passed.
    fn with_other_assembly(&self, inputs: &[Rc<Module>]) -> Vec<Flagged> {
        let [theirs, ours] = &self.builds.assemblies[..] else { unreachable!("both have compiled it") };
        let mut pairs = functions_in(ours).zip(functions_in(theirs));
        let flagged = inputs.iter().filter_map(|input| {
            let own: Vec<_> = pairs.by_ref().take(input.definitions().count()).collect();
            own.iter().find(|(a, b)| a != b).map(|(a, b)| differing(Rc::clone(input), a, b))
        });
        flagged.collect()
    }

    /// A change in an encoding or a fixup shows only in objects. `text` is that of the inputs together.
    fn with_other_objects(
        &mut self,
        inputs: Vec<Rc<Module>>,
        text: &str,
        recorder: &mut Recorder,
    ) -> Result<Vec<Flagged>> {
        let is_due = self.alike_batches.is_some_and(|count| count.is_multiple_of(OBJECT_PERIOD));
        self.alike_batches.iter_mut().for_each(|count| *count += 1);
        let mut flagged = Vec::new();
        if is_due && self.builds.have_other_objects(text)?.0 {
            for input in inputs {
                let text = input.to_string();
                let (differs, failure) = self.builds.have_other_objects(&text)?;
                flagged.extend(differs.then(|| differing(input, "", "")));
                if let Some(report) = failure {
                    let target = Some(Target { emit: Emit::Object, ..recorder.target().clone() });
                    recorder.record(Sighting { target, ..Sighting::new(text.as_bytes(), report) })?;
                }
            }
        }
        Ok(flagged)
    }

    /// The baseline takes an intrinsic that it lacks for an ordinary function, and may well fail on that. A misused
    /// intrinsic of the target may crash one build and not the other, by luck.
    fn fix(&mut self, input: &Module, text: String, report: Report, target: &Target) -> Result<Option<Fix>> {
        let backend = self.builds.theirs.backend().clone();
        let names = input.functions.iter().filter(|it| it.name.is_reserved()).map(|it| it.name.as_str().into());
        let calls_own = input.functions.iter().any(|it| it.name.is_target_intrinsic());
        let is_unsure = report.class.is_runaway() || report.class.is_crash_or_assertion() && calls_own;
        let classified = classify(report, Circumstance::Plain, &backend.name);
        let is_bug = !is_unsure
            && classified.excuse.is_none()
            && self.builds.theirs.unknown_intrinsics(names.collect())?.is_empty();
        Ok(is_bug.then(|| Fix { text, classified, target: target.clone(), backend }))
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
