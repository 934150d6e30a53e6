//! Puts together the campaign for a real LLVM: starts its workers, and chooses its sources and its stages.

use std::{
    cell::RefCell,
    mem,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_llvm::{Instrumentation, Llvm, Worker};
use irfuzz_mutate::{OperationSet, TypeSweep};
use rand::RngExt;

use super::{Campaign, loading::Loader};
use crate::{
    Shared,
    batch::CoverageMeter,
    coverage::Covered,
    focus::FocusState,
    job::{Activity, FuzzJob},
    marks,
    options::{FeedbackMode, Options},
    setup::{self, Setup},
    sources::{
        Builds, Constraints, Directed, FocusedPatterns, Generation, Imports, Instructions, LeadMutants, Mutation,
        Optimiser, Ordinary, Source, SweepSource,
    },
    stages::{self, Stages},
    state::State,
    sweep::CellCheck,
};

/// Starts LLVM, replays the corpus and loads the seeds. Also gives how long the replay took. There is no campaign if the
/// run ends during it.
pub fn load(llvm: &Llvm, shared: &Arc<Shared>, job: &Arc<FuzzJob>) -> Result<Option<(Campaign, Duration)>> {
    job.status().activity = Activity::Starting;
    job.matrix.keep_to(shared.findings.toolchain.identity());
    let mut setup = Setup::new(job.target.clone(), llvm.clone())?;
    let mut state = start_state(shared, job, &mut setup)?;
    let stages = stages::ALL.iter().filter_map(|start| start(llvm, &mut state).transpose()).collect::<Result<_>>()?;
    let sources = sources_for(llvm, &state)?;
    let mut campaign = Campaign::new(state, Stages::new(stages));
    sources.into_iter().for_each(|source| campaign.add_source(source));

    let mut reader = setup.plain;
    reader.limits = shared.options.limits.files;
    let mut loader = Loader { reader: &mut reader, campaign: &mut campaign };
    let started = Instant::now();
    let Some(unreplayed) = loader.replay_corpus()? else { return Ok(None) };
    let replay_time = started.elapsed();
    shared.countdown.start();
    loader.load_seeds()?;
    let imports = Imports::new(Arc::clone(shared), &job.target, job.directory.path(), reader, unreplayed);
    campaign.add_source(Box::new(imports));
    Ok(Some((campaign, replay_time)))
}

/// Finds out what the target accepts and which patterns it has.
fn start_state(shared: &Arc<Shared>, job: &Arc<FuzzJob>, setup: &mut Setup) -> Result<State> {
    let Options { operations, feedback, limits, clock, .. } = shared.options;
    let mut worker = setup.rearming(&shared.focus.as_ref().map(|it| it.rearmed_blocks()).unwrap_or_default())?;
    let usual_limits = mem::replace(&mut setup.plain.limits, limits.mutants);
    let mut mutator = setup.mutator(operations)?;
    setup.plain.limits = usual_limits;
    let catalogue = setup::catalogue_or_warn(&mut worker);
    let aims = feedback == FeedbackMode::All && operations == OperationSet::All;
    let mut directed =
        aims.then(|| setup.directed_generator(&mut mutator, &mut worker, catalogue.clone())).transpose()?;
    directed.iter_mut().for_each(|generator| generator.shuffle(job.random_stream("goals").random()));

    let backend = worker.backend();
    let mut covered = Covered::new(backend, catalogue.clone());
    covered.listing = catalogue.as_ref().map(|it| marks::save_listing(&shared.directory, backend, it)).transpose()?;
    let mut focus_state = None;
    if let Some(focus) = &shared.focus {
        let patterns = focus.patterns(&setup.llvm, &job.target, catalogue.as_deref())?;
        focus_state = Some(FocusState::new(focus, &backend.name, patterns, &worker.set_up_blocks));
    }
    let generation = Generation::new(mutator, directed, backend);
    let meter = CoverageMeter { clock, ..CoverageMeter::new(worker, job.target.emit, limits.mutants) };
    let mut state = State { focus: focus_state, ..State::new(shared, job, meter, generation, covered) };
    if job.rank == 0 && state.stats.inputs.runs == 0 {
        state.recorder.record_samples(mem::take(&mut setup.failed_samples))?;
    }
    Ok(state)
}

/// Every source that makes its own inputs.
fn sources_for(llvm: &Llvm, State { shared, job, generation, focus, .. }: &State) -> Result<Vec<Box<dyn Source>>> {
    let Options { operations, execute, limits, .. } = shared.options;
    let mut sources: Vec<Box<dyn Source>> = vec![Box::new(Mutation)];
    if generation.directed.is_some() {
        let patterns = if execute { Directed::UncheckedPatterns } else { Directed::Patterns };
        sources.extend([patterns, Directed::Operations].map(|it| Box::new(it) as _));
        let sweep = TypeSweep::new(&generation.mutator, job.random_stream("cells").random());
        let goal = if execute { CellCheck::Executed } else { CellCheck::Compiled };
        // What matters to a focus is what the cells reach, and not whether they have compiled before.
        sources.push(Box::new(SweepSource::new(sweep, job.matrix.clone(), focus.is_none().then_some(goal))));
    }
    if operations == OperationSet::All {
        let mut worker = Worker::start(llvm, &job.target, Instrumentation::Off)?;
        worker.limits = limits.mutants;
        if worker.backend().name == "X86" {
            sources.push(Box::new(Instructions::in_intel_syntax(llvm, &job.target, worker.limits)?));
        }
        let worker = Rc::new(RefCell::new(worker));
        sources.push(Box::new(Ordinary));
        sources.push(Box::new(Instructions::new(Rc::clone(&worker))));
        sources.push(Box::new(Optimiser::new(worker)));
        sources.push(Box::new(Builds::default()));
        sources.push(Box::new(Constraints::new(&generation.mutator, job.random_stream("operands").random())));
    }
    if let Some(FocusState { focus, patterns, .. }) = focus {
        sources.push(Box::new(LeadMutants { is_broad: focus.is_broad }));
        if !patterns.is_empty() {
            sources.push(Box::new(FocusedPatterns { patterns: patterns.clone(), is_broad: focus.is_broad }));
        }
    }
    Ok(sources)
}
