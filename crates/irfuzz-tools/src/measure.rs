//! Compiles the user's files as they are, and adds up what they cover.

use std::{collections::BTreeMap, fmt, path::PathBuf, rc::Rc};

use anyhow::{Result, ensure};
use irfuzz_engine::{coverage::Covered, progress::Progress, setup::Setup};
use irfuzz_llvm::{Compilation, Instrumentation, Outcome, Target, Worker};
use irfuzz_patterns::{Catalogue, PatternId};
use irfuzz_triage::{
    Class, Report,
    import::{self, Refusal},
};
use serde::Serialize;
use tracing::warn;

use crate::run_lines;

/// Where a pattern was selected.
#[derive(Serialize)]
pub struct SelectedBy {
    pub file: String,
    /// Which of the file's function definitions, counting from zero.
    pub definition: Option<usize>,
    #[serde(skip)]
    pub path: PathBuf,
    /// How much of the table that function read. One that reads little is a plain example.
    #[serde(skip)]
    entries: usize,
}

impl fmt::Display for SelectedBy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        self.definition.iter().try_for_each(|number| write!(f, ", definition {number}"))
    }
}

#[derive(Default, Serialize)]
pub struct FileCounts {
    pub compiled: usize,
    /// What these reached before LLVM failed is counted.
    pub failed: usize,
    pub skipped: usize,
}

pub struct Measurement {
    pub covered: Covered,
    pub files: FileCounts,
    pub sources: BTreeMap<PatternId, SelectedBy>,
}

/// A file, and the target whose CPU and features it gets if those are not the worker's.
type FileRun<'a> = (&'a PathBuf, Option<Target>);

impl Measurement {
    pub fn take(worker: &mut Worker, catalogue: Option<&Rc<Catalogue>>, paths: &[PathBuf]) -> Result<Self> {
        let mut result = Self::new(worker, catalogue);
        let runs: Vec<_> = paths.iter().map(|path| (path, None)).collect();
        result.compile(worker, catalogue, &runs, true, &mut Progress::new("compiling", paths.len()))?;
        result.checked()
    }

    /// Compiles each file for the target of each of its RUN lines, and counts each of those as a file. A file that has
    /// none is compiled for the worker's target.
    pub fn take_under_run_lines(
        setup: &Setup,
        worker: &mut Worker,
        catalogue: Option<&Rc<Catalogue>>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        // A worker can take any CPU, so targets that differ in nothing else share one.
        let mut groups: BTreeMap<Option<String>, (Target, Vec<FileRun>)> = BTreeMap::new();
        for path in paths {
            let text = import::read(path).unwrap_or_default();
            let targets = run_lines::targets_in(&String::from_utf8_lossy(&text), &setup.target.triple);
            let runs = targets.iter().cloned().map(Some).chain(targets.is_empty().then_some(None));
            for target in runs {
                let plain = target.clone().map(|it| Target { cpu: String::new(), features: Vec::new(), ..it });
                let group = groups.entry(plain.as_ref().map(Target::to_string));
                group.or_insert((plain.unwrap_or_default(), Vec::new())).1.push((path, target));
            }
        }
        let mut result = Self::new(worker, catalogue);
        let mut progress = Progress::new("compiling", groups.values().map(|(_, runs)| runs.len()).sum());
        for (name, (target, runs)) in &groups {
            let Some(name) = name else {
                result.compile(worker, catalogue, runs, true, &mut progress)?;
                continue;
            };
            match Worker::start(&setup.llvm, target, Instrumentation::On) {
                Ok(mut other) => {
                    other.limits = worker.limits;
                    let table = |it: &Worker| (it.backend().name.clone(), it.backend().table_selector);
                    let has_our_table = table(&other) == table(worker);
                    result.compile(&mut other, catalogue, runs, has_our_table, &mut progress)?;
                }
                Err(error) => {
                    warn!("{}: the RUN lines for `{name}` are left out: {error}", runs[0].0.display());
                    result.files.skipped += runs.len();
                }
            }
        }
        result.checked()
    }

    fn new(worker: &Worker, catalogue: Option<&Rc<Catalogue>>) -> Self {
        let covered = Covered::new(worker.backend(), catalogue.cloned());
        Self { covered, files: FileCounts::default(), sources: BTreeMap::new() }
    }

    fn checked(self) -> Result<Self> {
        ensure!(self.files.compiled + self.files.failed > 0, "there was no valid .ll or .bc file to measure");
        Ok(self)
    }

    fn compile(
        &mut self,
        worker: &mut Worker,
        catalogue: Option<&Rc<Catalogue>>,
        runs: &[FileRun],
        has_our_table: bool,
        progress: &mut Progress,
    ) -> Result<()> {
        for (path, target) in runs {
            progress.step();
            let mut run = match import::read(path) {
                Ok(input) => Ok(compile_file(worker, &input, target.as_ref())?),
                Err(refusal) => Err(refusal),
            };
            let files = &mut self.files;
            let (count, refusal) = match &run {
                Ok(Compilation { outcome: Outcome::Done(()), .. }) => (&mut files.compiled, None),
                Ok(Compilation { outcome: Outcome::Failed(failure), .. }) => {
                    (&mut files.failed, Some(Refusal::Fails(Report::of_log(failure).signature.to_string()).about(path)))
                }
                Ok(Compilation { outcome: Outcome::Invalid(message), .. }) => {
                    (&mut files.skipped, Some(Refusal::invalid(message, 0).about(path)))
                }
                Err(refusal) => (&mut files.skipped, Some(refusal.about(path))),
            };
            *count += 1;
            refusal.iter().for_each(|line| warn!("{line}"));
            if let (Ok(Compilation { coverage, .. }), false) = (&mut run, has_our_table) {
                coverage.functions.iter_mut().chain([&mut coverage.module]).for_each(|trace| trace.entries.clear());
            }
            run.iter().for_each(|run| self.add(run, path, catalogue));
        }
        Ok(())
    }

    fn add(
        &mut self,
        Compilation { coverage, .. }: &Compilation,
        path: &std::path::Path,
        catalogue: Option<&Rc<Catalogue>>,
    ) {
        for (number, trace) in coverage.traces().enumerate() {
            self.covered.add(trace);
            let definition = (number < coverage.functions.len()).then_some(number);
            let entries = trace.entries.len();
            for id in catalogue.iter().flat_map(|it| it.table().selected_by(&trace.entries)) {
                if self.sources.get(&id).is_none_or(|known| entries < known.entries) {
                    let source =
                        SelectedBy { file: path.display().to_string(), definition, path: path.into(), entries };
                    self.sources.insert(id, source);
                }
            }
        }
    }
}

/// Compiles a file. A crash may be due to what the process compiled before, so the file then gets a new process, as it
/// would from `llc`.
pub fn compile_file(worker: &mut Worker, input: &[u8], target: Option<&Target>) -> Result<Compilation> {
    let mut compile = || match target {
        Some(target) => worker.compile_for(input, target),
        None => worker.compile(input),
    };
    let first = compile()?;
    let has_crashed = matches!(&first.outcome, Outcome::Failed(log) if Report::of_log(log).class == Class::Crash);
    Ok(if has_crashed { compile()? } else { first })
}
