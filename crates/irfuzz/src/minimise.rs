//! Replaces a corpus by its smallest functions that cover as much.
//!
//! A block is reported only the first time that it is reached, so the functions are compiled from the smallest up,
//! and each that adds something is kept. The old files are then checked against the new, and one goes only if it adds
//! nothing but noise. A young corpus has little to spare, so the old files are also checked against each other alone,
//! and the smaller of the two corpora stays. The new files are written first, so a kill loses nothing.

use std::{cmp, collections::HashSet, fmt, fs, path::PathBuf, rc::Rc};

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use irfuzz_llvm::{Capability, Limits, Outcome, Run, Worker};
use irfuzz_patterns::Catalogue;

use crate::{
    campaign::traces_of,
    coverage::{Covered, Gain, Totals},
    progress::Progress,
    seeds::{self, Importer},
    setup::{self, Setup},
    store::{self, Store},
};

const BATCH: usize = 64;
/// A file may reach so many new blocks by chance: LLVM hashes addresses, and its containers grow with the module.
const NOISE: usize = 10;

pub struct Size {
    files: usize,
    bytes: u64,
}

impl Size {
    fn of(files: &[PathBuf]) -> Self {
        Self { files: files.len(), bytes: files.iter().flat_map(fs::metadata).map(|file| file.len()).sum() }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} files of {} kB", self.files, self.bytes.div_ceil(1000))
    }
}

/// Gives the size before and after, and what is covered.
pub fn minimise(store: &Store, setup: &mut Setup, limits: Limits) -> Result<([Size; 2], Totals)> {
    let old = seeds::find_files(&[store.corpus()])?;
    let (before, distinct, mut worker) = (Size::of(&old), without_copies(&old), setup.instrumented()?);
    worker.limits = limits;
    let catalogue = setup::catalogue(&mut worker).ok();
    let chosen = choose(&functions_in(&distinct, setup)?, &mut worker)?;

    let mut rebuilt = Draft::new(&mut worker, catalogue.clone());
    rebuilt.add_functions(&chosen, store)?;
    rebuilt.add_files(&distinct)?;
    let rebuilt = rebuilt.finish();
    let mut pruned = Draft::new(&mut worker, catalogue);
    pruned.add_files(&distinct)?;
    let pruned = pruned.finish();

    let all: HashSet<_> = old.iter().chain(&rebuilt.0).cloned().collect();
    let (kept, totals) = cmp::min_by_key(pruned, rebuilt, |(files, _)| Size::of(files).bytes);
    for path in all.difference(&HashSet::from_iter(kept)) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    store.recount()?;
    Ok(([before, Size::of(&seeds::find_files(&[store.corpus()])?)], totals))
}

/// Of files with the same contents, the one that is named for them stays if there is one.
fn without_copies(files: &[PathBuf]) -> Vec<PathBuf> {
    let hashed = files.iter().map(|path| (path, fs::read(path).ok().map(|bytes| store::short_hash(&bytes))));
    let (mut hashed, mut seen) = (Vec::from_iter(hashed), HashSet::new());
    hashed.sort_by_key(|(path, hash)| path.file_stem().and_then(|stem| stem.to_str()) != hash.as_deref());
    hashed.retain(|(_, hash)| hash.clone().is_none_or(|hash| seen.insert(hash)));
    hashed.into_iter().map(|(path, _)| path.clone()).collect()
}

/// A corpus in the making, to which a file is added only if it covers more.
struct Draft<'a> {
    worker: &'a mut Worker,
    covered: Covered,
    files: Vec<PathBuf>,
}

impl<'a> Draft<'a> {
    fn new(worker: &'a mut Worker, catalogue: Option<Rc<Catalogue>>) -> Self {
        worker.sleep();
        Self { covered: Covered::new(worker.backend(), catalogue), worker, files: Vec::new() }
    }

    /// There is none if the input does not compile.
    fn gain_of(&mut self, input: &[u8]) -> Result<Option<Gain>> {
        let Run { outcome: Outcome::Done(()), coverage } = self.worker.compile(input)? else { return Ok(None) };
        Ok(coverage.traces().map(|trace| self.covered.add(trace)).reduce(Gain::plus))
    }

    fn add_functions(&mut self, functions: &[Module], store: &Store) -> Result<()> {
        in_batches("writing", functions, |batch| {
            let text = Module::link(batch).to_string();
            if self.gain_of(text.as_bytes())?.is_some_and(Gain::is_any) {
                self.files.push(store.add_to_corpus(&text)?);
            }
            Ok(())
        })
    }

    /// One that this LLVM cannot compile stays, since another may.
    fn add_files(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut progress = Progress::new("checking", files.len());
        for path in files {
            progress.step();
            let gain = seeds::read(path).ok().map(|input| self.gain_of(&input)).transpose()?.flatten();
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
    let (mut functions, mut progress) = (Vec::new(), Progress::new("reading", files.len()));
    for path in files {
        progress.step();
        Importer(&mut setup.plain).import(path)?.iter().for_each(|module| functions.extend(module.split()));
    }
    functions.sort_by_cached_key(Module::size);
    Ok(functions)
}

/// Passes on those that can be linked together, and each of the others alone.
fn in_batches(activity: &'static str, modules: &[Module], mut take: impl FnMut(&[Module]) -> Result<()>) -> Result<()> {
    let mut progress = Progress::new(activity, modules.len().div_ceil(BATCH));
    for batch in modules.chunks(BATCH) {
        progress.step();
        let (together, alone): (Vec<_>, Vec<_>) = batch.iter().cloned().partition(Module::is_linkable);
        together.chunks(BATCH).chain(alone.chunks(1)).try_for_each(&mut take)?;
    }
    Ok(())
}

/// Each function that covers something which those before it do not.
fn choose(functions: &[Module], worker: &mut Worker) -> Result<Vec<Module>> {
    let (mut covered, mut chosen) = (Covered::new(worker.backend(), None), Vec::new());
    let largest = if worker.backend().has(Capability::Batches) { BATCH } else { 1 };
    in_batches("choosing", functions, |batch| {
        let mut pending = Vec::from_iter(batch.chunks(largest).rev());
        while let Some(batch) = pending.pop() {
            let Run { outcome, mut coverage } = worker.compile(Module::link(batch).to_string().as_bytes())?;
            if let Outcome::Done(()) = outcome {
                let traced = batch.iter().zip(traces_of(batch.iter(), &mut coverage));
                chosen.extend(traced.filter(|(_, trace)| covered.add(trace).is_any()).map(|(it, _)| it.clone()));
            } else if batch.len() > 1 {
                pending.extend(batch.chunks(batch.len().div_ceil(2)).rev());
            }
        }
        Ok(())
    })?;
    Ok(chosen)
}
