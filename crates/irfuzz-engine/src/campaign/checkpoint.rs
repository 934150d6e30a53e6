//! Saves what a campaign holds in memory, so that the next need not compile the corpus to get it back.
//!
//! A checkpoint is only a cache. Its first bytes are a hash of the rest and of the circumstances that it was made in,
//! so one that is damaged, or is of another LLVM, baseline or focus, is passed over.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs, mem,
    path::PathBuf,
    rc::Rc,
};

use anyhow::Result;
use irfuzz_llvm::file_stamp;
use irfuzz_mutate::{DirectedGenerator, Experience};
use irfuzz_triage::files;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    corpus::Corpus,
    coverage::Covered,
    focus::{SavedFocus, SavedLeads},
    guesses::IntrinsicGuesses,
    options::Options,
    packed::PackedModule,
    sources::Generation,
    stages::Stages,
    state::State,
};

const FILE: &str = "checkpoint.bin";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// The hashes of the corpus's files that it stands for.
    files: BTreeSet<String>,
    covered: Covered,
    guesses: IntrinsicGuesses,
    corpus: Corpus,
    /// Each module with the entries of which it is the smallest reader.
    readers: Vec<(PackedModule, Vec<u32>)>,
    experience: Option<Experience>,
    focus: Option<(SavedFocus, SavedLeads)>,
    /// By the names of the stages, since another run may have others.
    stages: BTreeMap<String, Vec<u8>>,
}

/// A target's first job saves it, with what the others have found. The state loses its parents.
pub fn save(state: &mut State, stages: &Stages) -> Result<()> {
    if state.job.rank > 0 {
        return Ok(());
    }
    let files = state.job.directory.measured().clone();
    state.receive_from_other_jobs();
    let Generation { corpus, directed, guesses, leads, .. } = &mut state.generation;
    let mut readers = Vec::new();
    let mut places = FxHashMap::default();
    for (entry, module) in directed.iter().flat_map(DirectedGenerator::readers) {
        let place = *places.entry(Rc::as_ptr(module)).or_insert_with(|| {
            readers.push((PackedModule::of(module), Vec::new()));
            readers.len() - 1
        });
        readers[place].1.push(entry);
    }
    let body = postcard::to_stdvec(&Checkpoint {
        covered: state.covered.clone(),
        guesses: guesses.clone(),
        corpus: mem::take(corpus),
        experience: directed.as_ref().map(DirectedGenerator::experience),
        focus: state.focus.as_ref().map(|focus| (focus.reached.clone(), leads.save())),
        stages: stages.all.iter().map(|stage| Ok((stage.name().into(), stage.save()?))).collect::<Result<_>>()?,
        files,
        readers,
    })?;
    files::write(&path(state), postcard::to_stdvec(&(seal(state, &body), &body))?)
}

/// `corpus` has the hashes of the corpus's files. Gives those of the files that need not be replayed.
pub fn restore(state: &mut State, stages: &mut Stages, corpus: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let Some(saved) = read(state).filter(|saved| saved.files.is_subset(corpus)) else { return Ok(BTreeSet::new()) };
    let Generation { mutator, directed, corpus, guesses, leads, .. } = &mut state.generation;
    state.covered.resume(saved.covered);
    (*corpus, *guesses) = (saved.corpus, saved.guesses);
    if let Some((directed, experience)) = directed.as_mut().zip(saved.experience) {
        for (module, entries) in saved.readers {
            directed.observe(mutator, &Rc::new(module.unpack()?), &entries);
        }
        directed.resume(experience);
    }
    if let Some((focus, (reached, saved_leads))) = state.focus.as_mut().zip(saved.focus) {
        (focus.reached, *leads) = (reached, saved_leads.restore()?);
    }
    for stage in &mut stages.all {
        saved.stages.get(stage.name()).into_iter().try_for_each(|bytes| stage.restore(bytes))?;
    }
    Ok(saved.files)
}

fn read(state: &State) -> Option<Checkpoint> {
    let bytes = fs::read(path(state)).ok()?;
    let (saved_seal, body): (&str, &[u8]) = postcard::from_bytes(&bytes).ok()?;
    (saved_seal == seal(state, body)).then(|| postcard::from_bytes(body))?.ok()
}

fn path(state: &State) -> PathBuf {
    state.job.directory.path().join(FILE)
}

/// A hash of a checkpoint, and of all that its meaning depends on.
fn seal(State { shared, job, .. }: &State, body: &[u8]) -> String {
    let irfuzz = env::current_exe().and_then(|path| file_stamp(&path)).ok();
    let toolchain = &shared.findings.toolchain;
    let builds = (irfuzz, toolchain.identity(), toolchain.baseline().map(|it| it.identity()));
    let aims = (shared.focus.as_ref().map(|it| it.names()), shared.findings.vocabulary.identity());
    let Options { operations, feedback, execute, .. } = shared.options;
    let facts = (files::short_hash(body), builds, aims, job.target.llc_args(), operations, feedback, execute);
    files::short_hash(format!("{facts:?}").as_bytes())
}
