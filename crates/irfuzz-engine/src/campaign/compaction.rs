//! Keeps the corpus small. A batch with many finds is saved whole, since that is quick. Later, when there is time to
//! check that the finds compile without the rest, they take its place.

use std::{
    collections::VecDeque,
    fs::File,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_triage::Verdict;

use crate::{batch::BatchCompiler, output::TargetDirectory};

/// Of a campaign's time. It has none until it has run for the head start, while most inputs still find something.
const COMPACTION_SHARE: f64 = 0.03;
const HEAD_START: Duration = Duration::from_secs(60);

/// A file of the corpus that has more than its finds.
pub struct PaddedFile {
    pub hash: String,
    pub finds: Vec<Rc<Module>>,
}

#[derive(Default)]
pub struct Compaction {
    pub waiting: VecDeque<PaddedFile>,
    spent: Duration,
}

impl Compaction {
    /// Compacts one file, if the campaign has run for long enough to pay for that.
    pub fn run_slice(
        &mut self,
        elapsed: Duration,
        directory: &TargetDirectory,
        compiler: &mut impl BatchCompiler,
    ) -> Result<()> {
        let has_time = self.spent < elapsed.saturating_sub(HEAD_START).mul_f64(COMPACTION_SHARE);
        let Some(PaddedFile { hash, finds }) = has_time.then(|| self.waiting.pop_front()).flatten() else {
            return Ok(());
        };
        let started = Instant::now();
        let text = Module::link(finds.iter().map(Rc::as_ref)).to_string();
        // The user may have removed it.
        if let Ok(saved_at) = directory.corpus_file(&hash).metadata().and_then(|it| it.modified())
            && let (Verdict::Passes, _) = compiler.compile(&text, finds.len())?
        {
            // The times of the files tell how coverage grew.
            File::open(directory.add_to_corpus(&text)?)?.set_modified(saved_at)?;
            directory.remove_from_corpus(&hash)?;
        }
        self.spent += started.elapsed();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::Limits;
    use irfuzz_triage::{fake, files};

    use super::*;
    use crate::{batch::Direct, output::OutputDirectory};

    #[test]
    fn a_batch_gives_way_to_its_finds_later_and_only_if_they_compile() {
        let root = tempfile::tempdir().unwrap();
        let directory = OutputDirectory::create(root.path()).unwrap().claim("target").unwrap();
        let mut compaction = Compaction::default();
        let [compiling, crashing] = ["add", "udiv"].map(|name| {
            let [find, other] = [name, "xor"].map(|name| fake::module(&[name]));
            let whole = Module::link([&find, &other]).to_string();
            let texts = [Module::link([&find]).to_string(), whole.clone()];
            directory.add_to_corpus(&whole).unwrap();
            compaction
                .waiting
                .push_back(PaddedFile { hash: files::short_hash(whole.as_bytes()), finds: vec![find.into()] });
            texts
        });
        let mut compiler = Direct::new(fake::FakeCompiler::default(), Limits::default());
        let mut corpus_after = |elapsed| {
            (0..2).for_each(|_| compaction.run_slice(elapsed, &directory, &mut compiler).unwrap());
            let texts = files::list(&directory.corpus()).unwrap().into_iter().map(std::fs::read_to_string);
            texts.map(Result::unwrap).collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(corpus_after(HEAD_START), [compiling[1].clone(), crashing[1].clone()].into());
        assert_eq!(corpus_after(100 * HEAD_START), [compiling[0].clone(), crashing[1].clone()].into());
        assert_eq!(directory.corpus_size(), 2);
    }
}
