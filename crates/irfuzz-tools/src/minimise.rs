//! Replaces a corpus by its smallest functions that cover as much.
//!
//! A block is reported only the first time that it is reached, so the functions are compiled from the smallest up,
//! and each that adds something is kept. The old files are then checked against the new, and one goes only if it adds
//! nothing but noise. A young corpus has little to spare, so the old files are also checked against each other alone,
//! and the smaller of the two corpora stays. The new files are written first, so a kill loses nothing.

use std::{cmp, fmt, path::PathBuf, rc::Rc};

use anyhow::Result;
use fs_err as fs;
use irfuzz_engine::{
    batch::{BatchOutcome, BatchRunner, CoverageMeter, NoShortcuts},
    coverage::{Covered, Gain, Totals},
    output::TargetDirectory,
    progress::Progress,
    seeds,
    setup::{self, Setup},
};
use irfuzz_ir::Module;
use irfuzz_llvm::{Compilation, Limits, Outcome, Trace};
use irfuzz_patterns::Catalogue;
use irfuzz_triage::{files, import};
use rustc_hash::FxHashSet;

const BATCH: usize = 64;
/// A file may reach this many new blocks by chance: LLVM hashes addresses, and its containers grow with the module.
const NOISE: usize = 10;

pub struct CorpusSize {
    files: usize,
    bytes: u64,
}

impl CorpusSize {
    fn of(files: &[PathBuf]) -> Self {
        Self { files: files.len(), bytes: files.iter().flat_map(fs::metadata).map(|file| file.len()).sum() }
    }
}

impl fmt::Display for CorpusSize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} files of {} kB", self.files, self.bytes.div_ceil(1000))
    }
}

/// Gives the size before and after, and what is covered.
pub fn minimise(directory: &TargetDirectory, setup: &mut Setup, limits: Limits) -> Result<([CorpusSize; 2], Totals)> {
    let old = seeds::find_files(&[directory.corpus()])?;
    let before = CorpusSize::of(&old);
    let distinct = without_copies(&old);
    let mut worker = setup.instrumented()?;
    let catalogue = setup::catalogue(&mut worker).ok();
    let mut meter = CoverageMeter::new(worker, setup.target.emit, limits);
    let chosen = choose(&functions_in(&distinct, setup)?, &mut meter)?;

    let mut rebuilt = Draft::new(&mut meter, catalogue.clone());
    rebuilt.add_functions(&chosen, directory)?;
    rebuilt.add_files(&distinct)?;
    let rebuilt = rebuilt.finish();
    let mut pruned = Draft::new(&mut meter, catalogue);
    pruned.add_files(&distinct)?;
    let pruned = pruned.finish();

    let all: FxHashSet<_> = old.iter().chain(&rebuilt.0).cloned().collect();
    let (kept, totals) = cmp::min_by_key(pruned, rebuilt, |(files, _)| CorpusSize::of(files).bytes);
    for path in all.difference(&FxHashSet::from_iter(kept)) {
        fs::remove_file(path)?;
    }
    directory.recount()?;
    Ok(([before, CorpusSize::of(&seeds::find_files(&[directory.corpus()])?)], totals))
}

/// Of files with the same contents, the one that is named for them stays if there is one.
fn without_copies(files: &[PathBuf]) -> Vec<PathBuf> {
    let hashed = files.iter().map(|path| (path, fs::read(path).ok().map(|bytes| files::short_hash(&bytes))));
    let mut hashed = Vec::from_iter(hashed);
    let mut seen = FxHashSet::default();
    hashed.sort_by_key(|(path, hash)| path.file_stem().and_then(|stem| stem.to_str()) != hash.as_deref());
    hashed.retain(|(_, hash)| hash.clone().is_none_or(|hash| seen.insert(hash)));
    hashed.into_iter().map(|(path, _)| path.clone()).collect()
}

/// A corpus in the making, to which a file is added only if it covers more.
struct Draft<'a> {
    meter: &'a mut CoverageMeter,
    covered: Covered,
    files: Vec<PathBuf>,
}

impl<'a> Draft<'a> {
    fn new(meter: &'a mut CoverageMeter, catalogue: Option<Rc<Catalogue>>) -> Self {
        meter.compiler.sleep();
        Self { covered: Covered::new(meter.compiler.backend(), catalogue), meter, files: Vec::new() }
    }

    /// What an input adds to the coverage, if it compiles.
    fn gain_of(&mut self, input: &[u8]) -> Result<Option<Gain>> {
        let Compilation { outcome: Outcome::Done(_), coverage } = self.meter.compile_whole(input, self.meter.emit)?
        else {
            return Ok(None);
        };
        Ok(coverage.traces().map(|trace| self.covered.add(trace)).reduce(Gain::plus))
    }

    fn add_functions(&mut self, functions: &[Module], directory: &TargetDirectory) -> Result<()> {
        compile_in_batches("writing", functions, self.meter, |inputs, overhead, text| {
            let traces = inputs.iter().map(|(_, trace)| trace).chain([overhead]);
            let gain = traces.map(|trace| self.covered.add(trace)).fold(Gain::default(), Gain::plus);
            if gain.is_any() {
                self.files.push(directory.add_to_corpus(text)?);
            }
            Ok(())
        })
    }

    /// One that this LLVM cannot compile stays, since another may.
    fn add_files(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut progress = Progress::new("checking", files.len());
        for path in files {
            progress.step();
            let gain = import::read(path).ok().map(|input| self.gain_of(&input)).transpose()?.flatten();
            if gain.is_none_or(|gain| gain.entries > 0 || gain.blocks > NOISE) && !self.files.contains(path) {
                self.files.push(path.clone());
            }
        }
        Ok(())
    }

    fn finish(self) -> (Vec<PathBuf>, Totals) {
        (self.files, self.covered.totals())
    }
}

/// The smallest first.
fn functions_in(files: &[PathBuf], setup: &mut Setup) -> Result<Vec<Module>> {
    let mut functions = Vec::new();
    let mut progress = Progress::new("reading", files.len());
    for path in files {
        progress.step();
        import::file(&mut setup.plain, path)?.iter().for_each(|module| functions.extend(module.split()));
    }
    functions.sort_by_cached_key(Module::size);
    Ok(functions)
}

/// Passes on the fields of each [`BatchOutcome::Passed`].
fn compile_in_batches(
    task: &'static str,
    functions: &[Module],
    meter: &mut CoverageMeter,
    mut take: impl FnMut(&[(&Module, Trace)], &Trace, &str) -> Result<()>,
) -> Result<()> {
    let mut progress = Progress::new(task, functions.len().div_ceil(BATCH));
    for batch in functions.chunks(BATCH) {
        progress.step();
        let mut runner = BatchRunner::new(batch, meter);
        while let Some(outcome) = runner.next(meter, &NoShortcuts)? {
            if let BatchOutcome::Passed { inputs, overhead, text, .. } = outcome {
                take(&inputs, &overhead, &text)?;
            }
        }
    }
    Ok(())
}

/// Each function that covers something which those before it do not.
fn choose(functions: &[Module], meter: &mut CoverageMeter) -> Result<Vec<Module>> {
    let mut covered = Covered::new(meter.compiler.backend(), None);
    let mut chosen = Vec::new();
    compile_in_batches("choosing", functions, meter, |inputs, _, _| {
        chosen.extend(inputs.iter().filter(|(_, trace)| covered.add(trace).is_any()).map(|&(it, _)| it.clone()));
        Ok(())
    })?;
    Ok(chosen)
}
