//! Brings a worker up: checks the target, finds out which matcher table is its own, and arms LLVM.
//!
//! A bad target can make LLVM abort, so everything is tried in a throwaway child before the server does it.

use std::path::{Path, PathBuf};

use irfuzz_probe::{Probe, Reads, Symbol, Watch};

use super::{
    Meter, Server,
    api::Api,
    backtrace::Backtraces,
    compiler::Compiler,
    survey::Surveyor,
    trial::{Trial, compile, entries_read, trial},
};
use crate::{
    Backend, Emit, Instrumentation, OptLevel, Processors, Selector, SetupError, Surveys, Target, protocol::Job, symbols,
};

pub const EMPTY: &str = include_str!("empty.ll");

pub fn set_up(
    path: &Path,
    headers: &[PathBuf],
    target: &Target,
    instrumentation: Instrumentation,
) -> Result<(Server, (Backend, Surveys)), SetupError> {
    let api = Api::load(path)?;
    check(api, target)?;

    let mut backtraces = Backtraces::install(api)?;
    let tables = symbols::matcher_tables(api.library().image());
    let reads = match instrumentation {
        Instrumentation::Off => None,
        Instrumentation::On => Some(Reads::Patched),
        Instrumentation::Unpatched => Some(Reads::Faulting),
    };
    let (mut meter, mut surveys) = (None, Surveys::default());
    if let Some(reads) = reads {
        let watch = Watch { tables: &tables, is_user: symbols::is_selector_function, reads, marks: &symbols::MARKS };
        let probe = Probe::attach(api.library(), &watch)?;
        let with_dag = Target { selector: Some(Selector::Dag), opt_level: OptLevel::O2, ..target.clone() };
        let [table, dag] = find_tables(api, [target, &with_dag], probe, &tables)?;
        let surveyor = Surveyor { api, probe, headers, tables: &tables };
        let survey = |table: usize| surveyor.survey(table, if Some(table) == dag { &with_dag } else { target });
        surveys.measured = table.map(survey);
        surveys.beside = dag.filter(|_| dag != table).and_then(|dag| survey(dag).ok());
        meter = Some(Meter { probe, table });
    }

    if meter.is_some() {
        // These are of the trials.
        backtraces.take();
    }

    // Children inherit what LLVM builds on first use, such as the subtarget, and so start faster.
    let mut compiler = Compiler::new(api, target);
    compiler.run(&compile(EMPTY, Emit::Assembly));
    if let Some(Meter { probe, .. }) = meter {
        probe.take();
        probe.arm_all_blocks();
        compiler.probe = Some(probe);
    }

    let table = meter.and_then(|meter| meter.table).map(|table| &tables[table]);
    let backend = Backend {
        version: api.version(),
        name: compiler.backend_name(),
        intrinsic_prefix: compiler.intrinsic_prefix(),
        triple: compiler.triple(),
        data_layout: compiler.data_layout(),
        table_selector: table.and_then(|table| symbols::table_selector(table.name)),
        table_size: table.map_or(0, |table| table.range.len() as u32),
        block_count: meter.map_or(0, |meter| meter.probe.block_count()),
    };
    Ok((Server { backtraces, compiler, meter, child: None, uncommitted: Vec::new() }, (backend, surveys)))
}

fn check(api: &'static Api, target: &Target) -> Result<(), SetupError> {
    let (version, triple) = (api.version(), target.triple.clone());
    if api.look_up(&triple).is_none() {
        let near = nearest(target.architecture(), api.architectures().into_iter().map(|known| known.triple));
        return Err(SetupError::UnknownTriple { version, triple, near });
    }

    let Trial { finished, printed } = trial(api, target, compile(EMPTY, target.emit))?;
    if let Some((kind, name)) = ignored_name(target, &printed) {
        let plain = Target { triple: triple.clone(), ..Target::default() };
        let Processors { cpus, features } = Processors::parse(&trial(api, &plain, Job::PrintProcessors)?.printed);
        let known = if kind == "CPU" { cpus } else { features };
        let near = nearest(name, known.into_iter().map(|choice| choice.name));
        return Err(SetupError::UnknownName { version, triple, kind: kind.into(), name: name.into(), near });
    }
    if finished {
        Ok(())
    } else if target.selector == Some(Selector::Global) && printed.contains("can't emit a file of this type") {
        Err(SetupError::NoGlobalIsel { version, triple })
    } else {
        let cause = printed.lines().find(|line| !line.is_empty()).unwrap_or_default().into();
        Err(SetupError::Unusable { version, target: target.to_string(), cause })
    }
}

/// A CPU or feature that LLVM did not know. It only warns about those, and carries on with another CPU.
fn ignored_name<'a>(target: &'a Target, printed: &str) -> Option<(&'static str, &'a str)> {
    let ignored = |spelling: &str, name: &str| {
        matches!(name, "help" | "cpuhelp") || printed.contains(&format!("'{spelling}' is not a recognized"))
    };
    if ignored(&target.cpu, &target.cpu) {
        return Some(("CPU", &target.cpu));
    }
    target.features.iter().find(|feature| ignored(feature, &feature[1..])).map(|feature| ("feature", &feature[1..]))
}

fn nearest(name: &str, known: impl Iterator<Item = String>) -> Option<String> {
    let name = name.to_lowercase();
    let scored = known.map(|candidate| (strsim::normalized_damerau_levenshtein(&name, &candidate), candidate));
    scored.filter(|(similarity, _)| *similarity >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The table that each target reads first. FastISel has none, and falls back on SelectionDAG's.
fn find_tables(
    api: &'static Api,
    [target, with_dag]: [&Target; 2],
    probe: &Probe,
    tables: &[Symbol],
) -> Result<[Option<usize>; 2], SetupError> {
    let first_read = |target: &Target| {
        entries_read(|| (), api, probe, target, &[]).map(|entries| entries.first().map(|entry| entry.table))
    };
    let (first, dag) = (first_read(target)?, first_read(with_dag)?);
    if target.selector != Some(Selector::Global) {
        return Ok([first.or(dag), dag]);
    }
    // A young GlobalISel may have a table that even the survey cannot reach.
    let class =
        dag.and_then(|dag| symbols::backend_of(tables[dag].name)).map(|name| format!("{name}InstructionSelector"));
    Ok([first.or(class.and_then(|class| tables.iter().position(|table| table.name.contains(&class)))), dag])
}
