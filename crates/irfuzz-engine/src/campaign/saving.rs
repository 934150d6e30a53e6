//! Writes a batch's finds to the corpus, and keeps that small.
//!
//! A batch with many finds is saved whole, since that is quick. Such a *padded* file is compacted later, when there is
//! time to check that the finds compile without the rest.

use std::{
    collections::VecDeque,
    fs::File,
    path::PathBuf,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_triage::{Provenance, files};

use super::feedback::Feedback;
use crate::{
    batch::{BatchCompiler, BatchOutcome, BatchRunner, NoShortcuts},
    module_text::ModuleText,
};

/// A batch is saved whole if at least one in this many of its inputs covered something new.
const WHOLE_BATCH_RATIO: usize = 3;
/// Of a campaign's time. It has none until it has run for the head start, while most inputs still find something.
const COMPACTION_SHARE: f64 = 0.03;
const HEAD_START: Duration = Duration::from_secs(60);

pub struct PaddedFile {
    pub hash: String,
    pub finds: Vec<ModuleText>,
}

#[derive(Default)]
pub struct Compaction {
    pub waiting: VecDeque<PaddedFile>,
    spent: Duration,
}

impl PaddedFile {
    /// That of the file which takes its place.
    pub fn compacted_hash(&self) -> Result<String> {
        Ok(files::short_hash(Module::link(&self.parsed_finds()?).to_string().as_bytes()))
    }

    fn parsed_finds(&self) -> Result<Vec<Module>> {
        self.finds.iter().map(ModuleText::parse).collect()
    }
}

impl Compaction {
    /// The next file, if a campaign that has run for this long can pay for it.
    fn take_due(&mut self, elapsed: Duration) -> Option<PaddedFile> {
        let allowed = elapsed.saturating_sub(HEAD_START).mul_f64(COMPACTION_SHARE);
        self.waiting.pop_front_if(|_| self.spent < allowed)
    }
}

impl Feedback {
    /// `batch` is the text of this many inputs, which include the finds.
    pub fn save_finds(
        &mut self,
        finds: Vec<Rc<Module>>,
        batch: &str,
        inputs: usize,
        compiler: &mut impl BatchCompiler,
    ) -> Result<()> {
        if WHOLE_BATCH_RATIO * finds.len() < inputs {
            if self.save_apart(finds, compiler)?.is_none() {
                self.job.directory.add_to_corpus(batch)?;
            }
            return Ok(());
        }
        self.job.directory.add_to_corpus(batch)?;
        if finds.len() < inputs {
            let finds = finds.iter().map(|find| ModuleText::of(find)).collect();
            self.compaction.waiting.push_back(PaddedFile { hash: files::short_hash(batch.as_bytes()), finds });
        }
        Ok(())
    }

    pub fn compact_if_due(&mut self, elapsed: Duration, compiler: &mut impl BatchCompiler) -> Result<()> {
        let Some(padded) = self.compaction.take_due(elapsed) else { return Ok(()) };
        let started = Instant::now();
        let finds = padded.parsed_finds()?.into_iter().map(Rc::new).collect();
        // The user may have removed it.
        if let Ok(saved_at) = self.job.directory.corpus_file(&padded.hash).metadata().and_then(|it| it.modified())
            && let Some(paths) = self.save_apart(finds, compiler)?
        {
            // The times of the files tell how coverage grew.
            paths.into_iter().try_for_each(|path| File::open(path)?.set_modified(saved_at))?;
            self.job.directory.remove_from_corpus(&padded.hash)?;
        }
        self.compaction.spent += started.elapsed();
        Ok(())
    }

    /// Every file of the corpus must compile, and one function can hide a failure in the next. So finds are compiled
    /// again without the rest of their batch. Gives the files that they are saved in, or nothing if any of them fails.
    fn save_apart(
        &mut self,
        finds: Vec<Rc<Module>>,
        compiler: &mut impl BatchCompiler,
    ) -> Result<Option<Vec<PathBuf>>> {
        let mut paths = Vec::new();
        let mut has_failed = false;
        let mut runner = BatchRunner::new(finds, compiler);
        while let Some(outcome) = runner.next(compiler, &NoShortcuts)? {
            match outcome {
                BatchOutcome::Passed { inputs, overhead, text } => {
                    inputs.iter().map(|(_, trace)| trace).chain([&overhead]).for_each(|it| _ = self.covered.add(it));
                    let path = self.job.directory.add_to_corpus(&text)?;
                    paths.push(path);
                }
                BatchOutcome::Failed { text, verdict, .. } | BatchOutcome::FailedTogether { text, verdict } => {
                    self.record(&text, verdict, Provenance::Generated)?;
                    has_failed = true;
                }
                BatchOutcome::NotRetried { .. } | BatchOutcome::Dropped(_) => unreachable!("there are no shortcuts"),
            }
        }
        Ok((!has_failed).then_some(paths))
    }
}
