//! Replaces a corpus by its smallest functions that cover as much.
//!
//! A block is reported only the first time that it is reached, so the functions are compiled from the smallest up,
//! and each that adds something is kept. The old files are then checked against the new, and one goes only if it adds
//! nothing but noise. The new are written first, so a kill loses nothing.

use std::{collections::HashSet, fmt, fs, path::PathBuf};

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Outcome, Run, Worker};

use crate::{
    campaign::traces_of,
    coverage::{Covered, Gain, Totals},
    progress::Progress,
    seeds::{self, Importer},
    setup::{self, Setup},
    store::Store,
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
    let (before, mut worker) = (Size::of(&old), setup.instrumented()?);
    worker.limits = limits;
    let mut chooser = Chooser { covered: Covered::new(worker.backend(), None), worker, chosen: Vec::new() };
    let functions = functions_in(&old, setup)?;
    let mut progress = Progress::new("choosing", functions.len().div_ceil(BATCH));
    for batch in functions.chunks(BATCH) {
        progress.step();
        in_batches(batch, |batch| chooser.consider(batch))?;
    }
    drop(progress);

    let Chooser { mut worker, chosen, .. } = chooser;
    worker.sleep();
    let catalogue = setup::catalogue(&mut worker).ok();
    let mut covered = Covered::new(worker.backend(), catalogue);
    let mut gain_of = |input: &[u8]| -> Result<Option<Gain>> {
        let Run { outcome: Outcome::Done(()), coverage } = worker.compile(input)? else { return Ok(None) };
        Ok(coverage.traces().map(|trace| covered.add(trace)).reduce(Gain::plus))
    };
    let (mut new, mut progress) = (HashSet::new(), Progress::new("checking", chosen.len().div_ceil(BATCH) + old.len()));
    for batch in chosen.chunks(BATCH) {
        progress.step();
        in_batches(batch, |batch| {
            let text = Module::link(batch).to_string();
            if gain_of(text.as_bytes())?.is_some_and(Gain::is_any) {
                new.insert(store.add_to_corpus(&text)?);
            }
            Ok(())
        })?;
    }
    // One that this LLVM cannot compile stays, since another may.
    let mut spare = Vec::new();
    for path in old.iter().filter(|path| !new.remove(*path)) {
        progress.step();
        let gain = seeds::read(path).ok().map(|input| gain_of(&input)).transpose()?.flatten();
        spare.extend(gain.is_some_and(|gain| gain.entries == 0 && gain.blocks <= NOISE).then(|| path.clone()));
    }
    // A young corpus has little to spare, and may be smaller as it was.
    let new = Vec::from_iter(new);
    for path in if Size::of(&spare).bytes > Size::of(&new).bytes { spare } else { new } {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    store.recount()?;
    Ok(([before, Size::of(&seeds::find_files(&[store.corpus()])?)], covered.totals()))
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
fn in_batches(modules: &[Module], mut take: impl FnMut(&[Module]) -> Result<()>) -> Result<()> {
    let (together, alone): (Vec<_>, Vec<_>) = modules.iter().cloned().partition(Module::is_linkable);
    together.chunks(BATCH).chain(alone.chunks(1)).try_for_each(&mut take)
}

struct Chooser {
    worker: Worker,
    covered: Covered,
    chosen: Vec<Module>,
}

impl Chooser {
    fn consider(&mut self, batch: &[Module]) -> Result<()> {
        let Run { outcome, mut coverage } = self.worker.compile(Module::link(batch).to_string().as_bytes())?;
        if !matches!(outcome, Outcome::Done(())) {
            return batch
                .chunks(batch.len().div_ceil(2))
                .filter(|_| batch.len() > 1)
                .try_for_each(|half| self.consider(half));
        }
        for (module, trace) in batch.iter().zip(traces_of(batch.iter(), &mut coverage)) {
            self.chosen.extend(self.covered.add(&trace).is_any().then(|| module.clone()));
        }
        Ok(())
    }
}
