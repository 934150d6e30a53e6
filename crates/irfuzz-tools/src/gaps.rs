//! Writes lit tests for the patterns that a test suite misses.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_engine::{
    batch::{BatchOutcome, BatchRunner, CoverageMeter, NoShortcuts},
    progress::Progress,
    setup::Setup,
};
use irfuzz_exec::{Effort, Subject};
use irfuzz_ir::{DataLayout, Function, Literal, Module, Op, Operand, interpret::Machine};
use irfuzz_llvm::{Emit, Outcome, Worker};
use irfuzz_mutate::{Aim, Candidate, DirectedGenerator, InputResult, Mutator, OperationSet};
use irfuzz_patterns::{Catalogue, PatternId};
use irfuzz_triage::{exact_lit_test, files, import};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use tracing::warn;

use crate::examples::entries_read;

const BATCH_SIZE: usize = 32;
/// The shares of the inputs that are aimed at a missed pattern, and at an operation. The rest are mutants.
const PATTERN_SHARE: f64 = 0.7;
const OPERATION_SHARE: f64 = 0.15;
/// The search leaves this much time for reducing each example and writing its test.
const TIME_FOR_A_TEST: Duration = Duration::from_millis(60);
/// The search ends early once this many inputs for each missed pattern have found nothing.
const PATIENCE: usize = 400;
const EFFORT: Effort = Effort { first_set: 0, tries: 32, runs: 1, fuel: 4000 };

struct GapSearch<'a> {
    catalogue: &'a Catalogue,
    machine: Machine,
    mutator: Mutator,
    generator: DirectedGenerator,
    rng: Pcg64Mcg,
    missed: BTreeSet<PatternId>,
    /// The smallest well-defined module that selects each.
    examples: BTreeMap<PatternId, Rc<Module>>,
    /// The inputs that have selected a missed pattern first, whether or not they are well defined.
    parents: Vec<Rc<Module>>,
}

/// An input, and what it was aimed at.
struct Attempted(Rc<Module>, Option<Aim>);

impl std::borrow::Borrow<Module> for Attempted {
    fn borrow(&self) -> &Module {
        &self.0
    }
}

/// Gives the patterns that have a test in the directory afterwards.
pub fn write_tests(
    setup: &mut Setup,
    mut worker: Worker,
    catalogue: &Rc<Catalogue>,
    missed: BTreeSet<PatternId>,
    directory: &Path,
    time: Duration,
) -> Result<Vec<PatternId>> {
    let started = Instant::now();
    fs_err::create_dir_all(directory)?;
    let mut mutator = setup.mutator(OperationSet::All)?;
    let mut generator = setup.directed_generator(&mut mutator, &mut worker, Some(Rc::clone(catalogue)))?;
    generator.focus_on_all(missed.iter().copied());
    generator.add_checked(&[]);
    let machine = Machine::new(DataLayout::new(&worker.backend().data_layout));
    let rng = Pcg64Mcg::seed_from_u64(0);
    let mut search = GapSearch {
        catalogue,
        machine,
        mutator,
        generator,
        rng,
        missed,
        examples: BTreeMap::new(),
        parents: Vec::new(),
    };

    let limits = worker.limits;
    let mut compiler = CoverageMeter::new(worker, setup.target.emit, limits);
    let mut progress = Progress::new("searching", search.missed.len());
    let mut fruitless = 0;
    while started.elapsed() + TIME_FOR_A_TEST * (search.examples.len() as u32) < time
        && fruitless < PATIENCE * (search.missed.len() - search.examples.len())
    {
        let found = search.run_batch(&mut compiler)?;
        (0..found).for_each(|_| progress.step());
        fruitless = if found > 0 { 0 } else { fruitless + BATCH_SIZE };
    }
    drop(progress);

    let mut written = Vec::new();
    let mut progress = Progress::new("writing tests", search.examples.len());
    for (&id, example) in &search.examples {
        progress.step();
        let module = search.reduce(id, Module::clone(example), &mut compiler)?;
        if let Some(test) = test_of(setup, &mut compiler, catalogue, id, module)? {
            let last = catalogue.pattern(id).instructions.pop().unwrap_or("none");
            files::write(&directory.join(format!("{last}-{}.ll", id.index())), test)?;
            written.push(id);
        }
    }
    Ok(written)
}

impl GapSearch<'_> {
    fn draw(&mut self) -> Option<Attempted> {
        let Self { mutator, generator, rng, parents, .. } = self;
        let candidate = match rng.random::<f64>() {
            ..PATTERN_SHARE => generator.at_pattern(mutator, rng.random()),
            share if share < PATTERN_SHARE + OPERATION_SHARE => generator.at_operation(mutator, rng.random()),
            _ => {
                let parent = parents.choose(rng).map_or(mutator.capabilities().empty_module(), |it| Module::clone(it));
                return Some(Attempted(mutator.mutate(parent, None, rng.random()).module.into(), None));
            }
        };
        candidate.map(|Candidate { module, aim }| Attempted(module.into(), Some(aim)))
    }

    /// Gives the number of patterns that have their first example.
    fn run_batch(&mut self, compiler: &mut CoverageMeter) -> Result<usize> {
        let known = self.examples.len();
        let inputs: Vec<_> = (0..BATCH_SIZE).filter_map(|_| self.draw()).collect();
        let mut runner = BatchRunner::new(inputs, compiler);
        while let Some(outcome) = runner.next(compiler, &NoShortcuts)? {
            match outcome {
                BatchOutcome::Passed { inputs, .. } => {
                    for (Attempted(module, aim), trace) in inputs {
                        self.take_in(&module, &trace.entries);
                        aim.into_iter()
                            .for_each(|aim| self.generator.learn(aim, InputResult::NothingNew, &trace.entries));
                    }
                }
                BatchOutcome::Failed { input: Attempted(_, Some(aim)), .. } => {
                    self.generator.learn(aim, InputResult::Failed, &[])
                }
                _ => {}
            }
        }
        Ok(self.examples.len() - known)
    }

    fn take_in(&mut self, module: &Rc<Module>, entries: &[u32]) {
        let selected = self.catalogue.table().selected_by(entries);
        let is_better = |id: &PatternId| self.examples.get(id).is_none_or(|known| module.size() < known.size());
        let better: Vec<_> = selected.filter(|id| self.missed.contains(id) && is_better(id)).collect();
        if better.iter().any(|&id| !self.generator.has_selected(id)) {
            self.parents.push(Rc::clone(module));
        }
        self.generator.observe(&self.mutator, module, entries);
        if !better.is_empty() && self.is_well_defined(module) {
            self.generator.add_checked(&better);
            self.examples.extend(better.into_iter().map(|id| (id, Rc::clone(module))));
        }
    }

    /// An `undef` is never needed, and `poison` only as what a vector or an aggregate is built from.
    fn is_well_defined(&self, module: &Module) -> bool {
        let mut insts = module.definitions().flat_map(Function::insts);
        let has_stray_operand = insts.any(|inst| {
            let builds = matches!(inst.op, Op::InsertElement | Op::ShuffleVector | Op::InsertValue(_) | Op::Call(_));
            let mut literals = inst.operands.iter().filter_map(Operand::as_constant).map(|it| it.literal());
            literals.any(|literal| *literal == Literal::Undef || *literal == Literal::Poison && !builds)
        });
        !has_stray_operand
            && !Subject::new(module.clone(), module.definitions().count(), &self.machine, EFFORT).is_undefined()
    }

    fn reduce(&self, id: PatternId, module: Module, meter: &mut CoverageMeter) -> Result<Module> {
        let leaf = self.catalogue.table().leaf(id);
        let mut trouble = Ok(());
        let reduced = irfuzz_mutate::reduce(module, &mut |candidate| {
            if !self.is_well_defined(candidate) {
                return Some(false);
            }
            let compilation = meter.compile_whole(candidate.to_string().as_bytes(), meter.emit);
            let entries = entries_read(compilation.map_err(|error| trouble = Err(error)).ok()?);
            Some(entries.is_some_and(|entries| entries.contains(&leaf)))
        });
        trouble.map(|()| reduced)
    }
}

/// A lit test, unless the module does not compile in a new process, as `llc` is, or another worker prints other
/// assembly, since the test would then fail at random.
fn test_of(
    setup: &mut Setup,
    other: &mut CoverageMeter,
    catalogue: &Catalogue,
    id: PatternId,
    module: Module,
) -> Result<Option<String>> {
    // LLVM's reader corrects the names of intrinsics whose types have been reduced.
    let Ok(module) = import::bytes(&mut setup.plain, module.to_string().as_bytes())? else { return Ok(None) };
    let ir = import::without_additions(module).to_string();
    let Outcome::Done((assembly, _)) = setup.plain.emit_with_options(ir.as_bytes(), Emit::Assembly, &[])? else {
        return Ok(None);
    };
    if !matches!(other.compile_whole(ir.as_bytes(), Emit::Assembly)?.outcome, Outcome::Done(again) if again == assembly)
    {
        warn!("pattern {} gets no test, since LLVM's code for this differs from run to run:\n{ir}", id.index());
        return Ok(None);
    }
    let pattern = catalogue.pattern(id);
    let emitted = if pattern.instructions.is_empty() { "nothing".into() } else { pattern.instructions.join(", ") };
    let note = format!("This selects {emitted} for {}.", pattern.root);
    Ok(exact_lit_test(&setup.target, &ir, &String::from_utf8_lossy(&assembly), &note))
}
