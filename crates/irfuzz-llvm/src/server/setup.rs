//! Brings a worker up: checks LLVM and the target, finds out which matcher table is the target's, and arms LLVM.

use std::io;

use irfuzz_ir::Syntax;
use irfuzz_probe::{ElfSymbol, Probe, ProbePlan, Reads};

use super::{
    api::Api,
    backtrace::Backtraces,
    checks,
    compiler::{EMPTY, InProcessLlc},
    fork_server::{ForkServer, Meter},
    internals::{Checked, symbols},
    module::LlvmModule,
    survey::Surveyor,
    trial::Trials,
    validation,
};
use crate::{
    Backend, Capability, Emit, Instrumentation, Loss, OptLevel, Selector, SetupError, Surveys, Target,
    install::memo,
    protocol::{Files, Job, Welcome},
};

/// `checked` is what an earlier worker found out about the same LLVM.
pub fn set_up(
    files: &Files,
    checked: Option<Checked>,
    target: &Target,
    instrumentation: Instrumentation,
    rearmed: Vec<u32>,
) -> Result<(ForkServer, Welcome), SetupError> {
    let api = Api::load(&files.libraries, symbols::is_wanted)?;
    validation::check_triple(api, target)?;
    let checked = checked.map_or_else(|| checks::run(api, target, &files.headers), Ok)?;
    let trials = Trials { api, checked: &checked, probe: None };
    validation::check_target(trials, target)?;

    let mut backtraces = Backtraces::install(api, &checked)?;
    let mut instruments = Instruments { losses: checked.losses.clone(), ..Instruments::default() };
    if instrumentation != Instrumentation::Off {
        instruments.attach(trials, files, target, instrumentation)?;
        // Drops the stacks that the trials recorded.
        backtraces.take();
    }
    let Instruments { meter, table, surveys, losses } = instruments;

    // Children inherit what LLVM builds on first use, such as the subtarget, and so start faster.
    let probe = meter.map(|meter| meter.probe);
    let compile_empty = Job::Compile(EMPTY.as_bytes().to_vec().into(), Emit::Assembly);
    let (compiler, mut set_up_blocks) = watch(probe, &rearmed, || {
        InProcessLlc::new(api, &checked, target).inspect(|compiler| _ = compiler.run(&compile_empty))
    });
    let mut compiler = compiler.map_err(SetupError::System)?;
    if !set_up_blocks.is_empty() {
        let (_, entered_again) = watch(probe, &set_up_blocks, || compiler.run(&compile_empty));
        set_up_blocks.retain(|block| entered_again.binary_search(block).is_err());
    }
    let sample = LlvmModule::read(api, Syntax::SAMPLE.as_bytes()).map(|module| module.print());
    let backend = Backend {
        version: api.version(),
        name: compiler.backend_name(),
        intrinsic_prefix: compiler.intrinsic_prefix(),
        triple: compiler.triple(),
        data_layout: compiler.data_layout(),
        table_selector: table.as_ref().and_then(|table| symbols::table_selector(table.name)),
        table_size: table.map_or(0, |table| table.range.len() as u32),
        block_count: meter.map_or(0, |meter| meter.probe.block_count()),
        syntax: Syntax::of_printed_sample(&sample.unwrap_or_default()),
        host: api.host(),
        losses,
    };
    if let Some(probe) = probe {
        probe.take();
        probe.arm_all_blocks();
        probe.rearm_at_marks(rearmed)?;
        compiler.probe = Some(probe);
    }
    let server = ForkServer { backtraces, compiler, meter, children: [None, None], uncommitted: Vec::new() };
    Ok((server, Welcome { backend, surveys, checked, set_up_blocks }))
}

/// Does the work, and gives those of the blocks that it enters, in order.
fn watch<T>(probe: Option<&Probe>, blocks: &[u32], work: impl FnOnce() -> T) -> (T, Vec<u32>) {
    probe.inspect(|probe| probe.arm_blocks(blocks.iter().copied()));
    let result = work();
    let mut entered = probe.map(|probe| probe.take().blocks).unwrap_or_default();
    entered.sort();
    (result, entered)
}

/// What only an instrumented worker has, and all that the worker has lost.
#[derive(Default)]
struct Instruments {
    meter: Option<Meter>,
    table: Option<ElfSymbol<'static>>,
    surveys: Surveys,
    losses: Vec<Loss>,
}

impl Instruments {
    fn attach(
        &mut self,
        trials: Trials,
        files: &Files,
        target: &Target,
        extent: Instrumentation,
    ) -> Result<(), SetupError> {
        let library = trials.api.library();
        let losses = &mut self.losses;
        let reads = if extent == Instrumentation::Unpatched { Reads::Faulting } else { Reads::Patched };
        let tables = symbols::matcher_tables(library.image());
        let marks = || symbols::marks(library.image());
        let new_plan = || ProbePlan::new(library.image(), &tables, symbols::is_selector_function, &marks());
        // SAFETY: a worker has one thread.
        let plan = unsafe { memo::remembered("blocks", &files.libraries, new_plan) };
        // SAFETY: a worker has one thread, which is not in LLVM now, and the tables are constants of this library.
        let probe = unsafe { Probe::attach(library, plan, reads) }?;
        let trials = Trials { probe: Some(probe), ..trials };

        trials.compile(|| Ok(()), target, EMPTY)?;
        let subjects: Vec<_> = probe.take().stretches.into_iter().map(|stretch| stretch.subject).collect();
        let has_marks = subjects.contains(&Some(0)) && subjects.last() == Some(&None);
        if !has_marks {
            losses.push(Loss { capability: Capability::Batches, cause: symbols::RUN_ON_FUNCTION.misbehaves() });
        }

        if extent == Instrumentation::BlocksOnly {
            self.meter = Some(Meter { probe, table: None, has_marks });
            return Ok(());
        }

        let with_dag = Target { selector: Some(Selector::Dag), opt_level: OptLevel::O2, ..target.clone() };
        let [table, dag] = find_tables(trials, [target, &with_dag], &tables)?;
        let mut surveyor = Surveyor { trials, probe, headers: &files.headers, tables: &tables, losses };
        let mut survey = |table: usize| surveyor.survey(table, if Some(table) == dag { &with_dag } else { target });
        self.surveys.measured = table.map(&mut survey);
        self.surveys.beside = dag.filter(|_| dag != table).and_then(|dag| survey(dag).ok());
        if let (Some(table), Some(Ok(selector))) = (table.filter(|_| table != dag), &self.surveys.measured) {
            self.surveys.combiners = surveyor.combiners(table, selector);
        }
        self.table = table.map(|table| tables[table].clone());
        self.meter = Some(Meter { probe, table, has_marks });
        Ok(())
    }
}

/// The table that each target reads first. FastISel has none, and falls back on SelectionDAG's.
fn find_tables(
    trials: Trials,
    [target, with_dag]: [&Target; 2],
    tables: &[ElfSymbol],
) -> io::Result<[Option<usize>; 2]> {
    let first_read = |target: &Target| {
        trials.entries_read(|| (), target, &[]).map(|entries| entries.first().map(|entry| entry.table))
    };
    let first = first_read(target)?;
    let dag = first_read(with_dag)?;
    if target.selector != Some(Selector::Global) {
        return Ok([first.or(dag), dag]);
    }
    // An incomplete GlobalISel may have a table that even the survey cannot reach.
    let twin = |dag: usize| tables.iter().position(|table| symbols::is_global_twin(tables[dag].name, table.name));
    Ok([first.filter(|_| first != dag).or(dag.and_then(twin)), dag])
}
