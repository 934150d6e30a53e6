//! Writes a batch's finds to the corpus, and keeps that small.
//!
//! A batch with many finds is saved whole, since that is quick. Such a *padded* file is compacted later, when there is
//! time to check that the finds compile without the rest.

use std::{
    borrow::Borrow,
    collections::VecDeque,
    fs::File,
    path::PathBuf,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::Trace;
use irfuzz_triage::{Verdict, files};

use crate::{
    batch::{BatchCompiler, BatchOutcome, BatchRunner, NoShortcuts},
    output::TargetDirectory,
    packed::PackedModule,
};

/// A batch is saved whole if at least one in this many of its inputs covered something new.
const WHOLE_BATCH_RATIO: usize = 3;
/// Of a campaign's time. It has none until it has run for the head start, while most inputs still find something.
const COMPACTION_SHARE: f64 = 0.03;
const HEAD_START: Duration = Duration::from_secs(60);

pub struct PaddedFile {
    pub hash: String,
    pub finds: Vec<PackedModule>,
}

#[derive(Default)]
pub struct CorpusWriter {
    pub padded: VecDeque<PaddedFile>,
    compaction_time: Duration,
}

/// What came of compiling finds without the rest of their batch.
#[derive(Default)]
pub struct Recompilation {
    pub traces: Vec<Trace>,
    /// Each with the text that fails.
    pub failures: Vec<(String, Verdict)>,
    files: Vec<PathBuf>,
}

impl PaddedFile {
    /// That of the file which takes its place.
    pub fn compacted_hash(&self) -> Result<String> {
        Ok(files::short_hash(Module::link(&self.unpacked_finds()?).to_string().as_bytes()))
    }

    fn unpacked_finds(&self) -> Result<Vec<Module>> {
        self.finds.iter().map(PackedModule::unpack).collect()
    }
}

impl CorpusWriter {
    /// `batch` is the text of this many inputs, which include the finds.
    pub fn save(
        &mut self,
        finds: Vec<Rc<Module>>,
        (batch, inputs): (&str, usize),
        directory: &TargetDirectory,
        compiler: &mut impl BatchCompiler,
    ) -> Result<Recompilation> {
        if WHOLE_BATCH_RATIO * finds.len() < inputs {
            let recompilation = save_apart(finds, directory, compiler)?;
            if !recompilation.failures.is_empty() {
                directory.add_to_corpus(batch)?;
            }
            return Ok(recompilation);
        }
        directory.add_to_corpus(batch)?;
        if finds.len() < inputs {
            let finds = finds.iter().map(|find| PackedModule::of(find)).collect();
            self.padded.push_back(PaddedFile { hash: files::short_hash(batch.as_bytes()), finds });
        }
        Ok(Recompilation::default())
    }

    /// Compacts one file, if a campaign that has run for this long can pay for that.
    pub fn compact_if_due(
        &mut self,
        elapsed: Duration,
        directory: &TargetDirectory,
        compiler: &mut impl BatchCompiler,
    ) -> Result<Recompilation> {
        let has_time = self.compaction_time < elapsed.saturating_sub(HEAD_START).mul_f64(COMPACTION_SHARE);
        let Some(padded) = has_time.then(|| self.padded.pop_front()).flatten() else {
            return Ok(Recompilation::default());
        };
        let Ok(saved_at) = directory.corpus_file(&padded.hash).metadata().and_then(|it| it.modified()) else {
            // The user has removed it.
            return Ok(Recompilation::default());
        };
        let started = Instant::now();
        let recompilation = save_apart(padded.unpacked_finds()?, directory, compiler)?;
        // The times of the files tell how coverage grew.
        recompilation.files.iter().try_for_each(|path| File::open(path)?.set_modified(saved_at))?;
        if recompilation.failures.is_empty() {
            directory.remove_from_corpus(&padded.hash)?;
        }
        self.compaction_time += started.elapsed();
        Ok(recompilation)
    }
}

/// Every file of the corpus must compile, and one function can hide a failure in the next. So finds are saved without
/// the rest of their batch only if they compile in that way too.
fn save_apart(
    finds: Vec<impl Borrow<Module>>,
    directory: &TargetDirectory,
    compiler: &mut impl BatchCompiler,
) -> Result<Recompilation> {
    let mut recompilation = Recompilation::default();
    let mut runner = BatchRunner::new(finds, compiler);
    while let Some(outcome) = runner.next(compiler, &NoShortcuts)? {
        match outcome {
            BatchOutcome::Passed { inputs, overhead, text } => {
                recompilation.traces.extend(inputs.into_iter().map(|(_, trace)| trace).chain([overhead]));
                recompilation.files.push(directory.add_to_corpus(&text)?);
            }
            BatchOutcome::Failed { text, verdict, .. } | BatchOutcome::FailedTogether { text, verdict } => {
                recompilation.failures.push((text, verdict));
            }
            BatchOutcome::NotRetried { .. } | BatchOutcome::Dropped { .. } => unreachable!("there are no shortcuts"),
        }
    }
    Ok(recompilation)
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs};

    use irfuzz_llvm::Limits;
    use irfuzz_triage::fake;

    use super::*;
    use crate::{batch::Direct, output::OutputDirectory};

    #[test]
    fn a_batch_gives_way_to_its_finds_later_unless_they_fail() {
        let root = tempfile::tempdir().unwrap();
        let directory = OutputDirectory::create(root.path()).unwrap().claim("target").unwrap();
        let mut compiler = Direct::new(fake::FakeCompiler::default(), Limits::default());
        let mut writer = CorpusWriter::default();
        let [[sound_find, sound_batch], [failing_find, failing_batch]] = ["add", "udiv"].map(|name| {
            let [find, other] = [name, "xor"].map(|name| fake::module(&[name]));
            let texts = [Module::link([&find]), Module::link([&find, &other])].map(|it| it.to_string());
            writer.save(vec![find.into()], (&texts[1], 2), &directory, &mut compiler).unwrap();
            texts
        });
        let compacted = directory.corpus_file(&writer.padded[0].compacted_hash().unwrap());
        let mut failures_and_corpus_after = |elapsed| {
            let compact = |_| writer.compact_if_due(elapsed, &directory, &mut compiler).unwrap().failures;
            let failures = Vec::from_iter((0..2).flat_map(compact).map(|(text, _)| text));
            let paths = files::list(&directory.corpus()).unwrap();
            (failures, BTreeSet::from_iter(paths.iter().map(|path| fs::read_to_string(path).unwrap())))
        };
        assert_eq!(failures_and_corpus_after(HEAD_START), (vec![], [sound_batch, failing_batch.clone()].into()));
        assert_eq!(
            failures_and_corpus_after(100 * HEAD_START),
            (vec![failing_find], [sound_find, failing_batch].into())
        );
        assert!(compacted.exists() && directory.corpus_size() == 2);
    }
}
