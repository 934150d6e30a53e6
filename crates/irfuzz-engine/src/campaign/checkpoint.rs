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

use super::{feedback::Feedback, guesses::IntrinsicGuesses, saving::PaddedFile};
use crate::{
    corpus::{Corpus, Merit},
    coverage::Covered,
    options::Options,
    packed::PackedModule,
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
    guesses: IntrinsicGuesses,
    modules: Vec<PackedModule>,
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
    by_content: HashMap<PackedModule, ModuleId>,
}

impl ModuleTable {
    fn id(&mut self, packed: &PackedModule) -> ModuleId {
        let next = ModuleId(self.by_content.len());
        *self.by_content.entry(packed.clone()).or_insert(next)
    }

    fn id_of_module(&mut self, module: &Rc<Module>) -> ModuleId {
        let known = self.by_address.get(&Rc::as_ptr(module)).copied();
        let id = known.unwrap_or_else(|| self.id(&PackedModule::of(module)));
        self.by_address.insert(Rc::as_ptr(module), id);
        id
    }

    fn parents(&mut self, corpus: &Corpus) -> BTreeMap<ModuleId, Merit> {
        corpus.parents().map(|(packed, merit)| (self.id(packed), merit)).collect()
    }

    fn into_modules(self) -> Vec<PackedModule> {
        BTreeMap::from_iter(self.by_content.into_iter().map(|(packed, id)| (id, packed))).into_values().collect()
    }
}

/// A target's first job saves it, with what the others have found.
pub fn save(feedback: &mut Feedback) -> Result<()> {
    if feedback.job.rank > 0 || feedback.pursuit.is_some() {
        return Ok(());
    }
    let files = feedback.job.directory.measured().clone();
    feedback.receive_from_other_jobs();
    let Generation { corpus, ordinary, directed, .. } = &feedback.generation;
    let mut table = ModuleTable::default();
    let mut readers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (entry, module) in directed.iter().flat_map(DirectedGenerator::readers) {
        readers.entry(table.id_of_module(module)).or_default().push(entry);
    }
    let unexecuted = feedback.execution.iter().flat_map(|execution| execution.waiting());
    let padded = feedback.writer.padded.iter();
    let checkpoint = Checkpoint {
        padded: padded.map(|file| (file.hash.clone(), file.finds.iter().map(|it| table.id(it)).collect())).collect(),
        files,
        readers,
        covered: feedback.covered.clone(),
        guesses: feedback.guesses.clone(),
        parents: table.parents(corpus),
        ordinary_parents: table.parents(ordinary),
        experience: directed.as_ref().map(DirectedGenerator::experience),
        unscreened: feedback
            .screening
            .seeds
            .iter()
            .chain(&feedback.screening.backlog)
            .map(|packed| table.id(packed))
            .collect(),
        unexecuted: unexecuted.map(|(module, unchecked)| (table.id_of_module(module), unchecked.into())).collect(),
        modules: table.into_modules(),
    };
    let body = postcard::to_stdvec(&checkpoint)?;
    files::write(&path(feedback), postcard::to_stdvec(&(seal(feedback, &body), &body))?)
}

/// `corpus` has the hashes of the corpus's files. Gives those of the files that need not be replayed.
pub fn restore(feedback: &mut Feedback, corpus: &[String]) -> Result<BTreeSet<String>> {
    let Some(mut saved) = read(feedback) else { return Ok(BTreeSet::new()) };
    let packed = |ModuleId(position)| saved.modules[position].clone();
    let on_disk = HashSet::<_>::from_iter(corpus);
    let mut padded = Vec::new();
    for (hash, finds) in saved.padded {
        let file = PaddedFile { hash, finds: finds.into_iter().map(packed).collect() };
        if on_disk.contains(&file.hash) {
            padded.push(file);
        } else if on_disk.contains(&file.compacted_hash()?) {
            // A run has compacted it, and was killed before it saved a checkpoint.
            saved.files.remove(&file.hash);
        }
    }
    if !saved.files.iter().all(|hash| on_disk.contains(hash)) {
        return Ok(BTreeSet::new());
    }

    let Feedback { covered, generation, guesses, screening, execution, writer, .. } = feedback;
    let Generation { mutator, directed, corpus, ordinary, rng, .. } = generation;
    covered.resume(saved.covered);
    *guesses = saved.guesses;
    writer.padded = padded.into();
    screening.backlog = saved.unscreened.into_iter().map(packed).collect();
    for (corpus, parents) in [(corpus, saved.parents), (ordinary, saved.ordinary_parents)] {
        parents.into_iter().for_each(|(id, merit)| corpus.add_parent(packed(id), merit, rng));
    }
    if let Some((directed, experience)) = directed.as_mut().zip(saved.experience) {
        for (id, entries) in saved.readers {
            directed.observe(mutator, &Rc::new(packed(id).unpack()?), &entries);
        }
        directed.resume(experience);
    }
    if let Some(execution) = execution {
        for (id, unchecked) in saved.unexecuted {
            execution.submit(&Rc::new(packed(id).unpack()?), unchecked, None);
        }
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
