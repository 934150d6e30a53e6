//! Saves what a campaign holds in memory, so that the next need not compile the corpus to get it back.
//!
//! A checkpoint is only a cache. Its first bytes are a hash of the rest and of the circumstances that it was made in,
//! so one that is damaged, or is of another LLVM, is passed over. A run with a focus has no use for one, since it must
//! see which inputs reach that focus.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    env, fs,
    path::PathBuf,
    rc::Rc,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::file_stamp;
use irfuzz_mutate::{DirectedGenerator, Experience};
use irfuzz_patterns::PatternId;
use irfuzz_triage::files;
use serde::{Deserialize, Serialize};

use super::{compaction::PaddedFile, feedback::Feedback};
use crate::{
    corpus::{Corpus, Merit},
    coverage::Covered,
    options::Options,
    sources::Generation,
};

const FILE: &str = "checkpoint.bin";

/// A position in [`Checkpoint::modules`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ModuleId(usize);

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// The hashes of the corpus's files that it stands for.
    files: BTreeSet<String>,
    covered: Covered,
    modules: Vec<String>,
    parents: BTreeMap<ModuleId, Merit>,
    ordinary_parents: BTreeMap<ModuleId, Merit>,
    /// The entries of which each module is the smallest reader.
    readers: BTreeMap<ModuleId, Vec<u32>>,
    experience: Option<Experience>,
    unscreened: Vec<ModuleId>,
    /// The hash and the finds of each file that waits to be compacted.
    padded: Vec<(String, Vec<ModuleId>)>,
    unexecuted: Vec<(ModuleId, Vec<PatternId>)>,
}

/// Prints each module once, and gives equal ones the same id.
#[derive(Default)]
struct ModuleTable {
    by_address: HashMap<*const Module, ModuleId>,
    by_text: HashMap<String, ModuleId>,
}

impl ModuleTable {
    fn id(&mut self, module: &Rc<Module>) -> ModuleId {
        *self.by_address.entry(Rc::as_ptr(module)).or_insert_with(|| {
            let next = ModuleId(self.by_text.len());
            *self.by_text.entry(module.to_string()).or_insert(next)
        })
    }

    fn parents(&mut self, corpus: &Corpus) -> BTreeMap<ModuleId, Merit> {
        corpus.parents().map(|(module, merit)| (self.id(module), merit)).collect()
    }

    fn into_texts(self) -> Vec<String> {
        BTreeMap::from_iter(self.by_text.into_iter().map(|(text, id)| (id, text))).into_values().collect()
    }
}

/// A target's first job saves it, with what the others have found.
pub fn save(feedback: &mut Feedback) -> Result<()> {
    if feedback.job.rank > 0 || feedback.pursuit.is_some() {
        return Ok(());
    }
    let files = feedback.job.directory.measured().clone();
    feedback.receive_from_other_jobs()?;
    let Generation { corpus, ordinary, directed, .. } = &feedback.generation;
    let mut table = ModuleTable::default();
    let mut readers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (entry, module) in directed.iter().flat_map(DirectedGenerator::readers) {
        readers.entry(table.id(module)).or_default().push(entry);
    }
    let unexecuted = feedback.execution.iter().flat_map(|execution| execution.waiting());
    let padded = feedback.compaction.waiting.iter();
    let checkpoint = Checkpoint {
        padded: padded.map(|file| (file.hash.clone(), file.finds.iter().map(|it| table.id(it)).collect())).collect(),
        files,
        readers,
        covered: feedback.covered.clone(),
        parents: table.parents(corpus),
        ordinary_parents: table.parents(ordinary),
        experience: directed.as_ref().map(DirectedGenerator::experience),
        unscreened: feedback.screening.backlog.iter().map(|module| table.id(module)).collect(),
        unexecuted: unexecuted.map(|(module, unchecked)| (table.id(module), unchecked.into())).collect(),
        modules: table.into_texts(),
    };
    let body = postcard::to_stdvec(&checkpoint)?;
    files::write(&path(feedback), postcard::to_stdvec(&(seal(feedback, &body), &body))?)
}

/// `corpus` has the hashes of the corpus's files. Gives those of the files that need not be replayed.
pub fn restore(feedback: &mut Feedback, corpus: &[String]) -> Result<BTreeSet<String>> {
    let corpus = HashSet::<_>::from_iter(corpus);
    let Some(saved) = read(feedback).filter(|it| it.files.iter().all(|hash| corpus.contains(hash))) else {
        return Ok(BTreeSet::new());
    };
    let syntax = feedback.backend.syntax;
    let modules = saved.modules.into_iter().map(|text| Ok(Rc::new(syntax.parse(&text)?)));
    let modules = modules.collect::<Result<Vec<_>>>()?;
    let module = |ModuleId(position)| &modules[position];

    let Feedback { covered, generation, guesses, screening, execution, compaction, .. } = feedback;
    let Generation { mutator, directed, corpus, ordinary, rng, .. } = generation;
    covered.resume(saved.covered);
    modules.iter().for_each(|module| guesses.count_success(module));
    for (corpus, parents) in [(corpus, saved.parents), (ordinary, saved.ordinary_parents)] {
        parents.into_iter().try_for_each(|(id, merit)| corpus.add_parent(module(id), merit, rng).map(drop))?;
    }
    if let Some((directed, experience)) = directed.as_mut().zip(saved.experience) {
        saved.readers.into_iter().for_each(|(id, entries)| directed.observe(mutator, module(id), &entries));
        directed.resume(experience);
    }
    saved.unscreened.into_iter().for_each(|id| screening.submit_last(module(id)));
    for (hash, finds) in saved.padded {
        compaction.waiting.push_back(PaddedFile { hash, finds: finds.into_iter().map(module).cloned().collect() });
    }
    if let Some(execution) = execution {
        saved.unexecuted.into_iter().for_each(|(id, unchecked)| execution.submit(module(id), unchecked, None));
    }
    Ok(saved.files)
}

fn read(feedback: &Feedback) -> Option<Checkpoint> {
    let bytes = feedback.pursuit.is_none().then(|| fs::read(path(feedback)))?.ok()?;
    let (saved_seal, body): (&str, &[u8]) = postcard::from_bytes(&bytes).ok()?;
    (saved_seal == seal(feedback, body)).then(|| postcard::from_bytes(body))?.ok()
}

fn path(feedback: &Feedback) -> PathBuf {
    feedback.job.directory.path().join(FILE)
}

/// A hash of a checkpoint, and of all that its meaning depends on.
fn seal(Feedback { shared, job, .. }: &Feedback, body: &[u8]) -> String {
    let irfuzz = env::current_exe().and_then(|path| file_stamp(&path)).ok();
    let llvm = shared.findings.toolchain().identity();
    let vocabulary = shared.findings.vocabulary.identity();
    let Options { operations, feedback, execute, .. } = shared.options;
    let facts =
        (files::short_hash(body), irfuzz, llvm, job.target.llc_args(), vocabulary, operations, feedback, execute);
    files::short_hash(format!("{facts:?}").as_bytes())
}
