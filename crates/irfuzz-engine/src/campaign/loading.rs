//! What a campaign takes in before it starts: its own earlier corpus, and the user's seeds.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Compilation, Coverage, Worker};
use irfuzz_triage::{
    Class, Provenance, Verdict, files,
    import::{self, Refusal},
};
use tracing::{info, warn};

use super::{checkpoint, feedback::Feedback, job::Activity, seed_progress::SeedProgress};
use crate::{
    batch::traces_of,
    clock::Pace,
    seeds::{self, SeedCounts},
};

/// How often the job's status gets the coverage of the seeds so far.
const STATUS_PERIOD: Duration = Duration::from_millis(500);

pub struct Loader<'a> {
    /// Has no instrumentation.
    pub reader: &'a mut Worker,
    pub worker: &'a mut Worker,
    pub feedback: &'a mut Feedback,
}

impl Loader<'_> {
    /// Takes what it can from the checkpoint, and compiles the other files. Gives the functions of those that this LLVM
    /// fails on, to be tried one by one. Gives nothing if the run ends first.
    pub fn replay_corpus(&mut self) -> Result<Option<Vec<Module>>> {
        let paths = seeds::find_files(&[self.feedback.job.directory.corpus()])?;
        let hashes: Vec<_> = paths.iter().map(|path| files::short_hash(&fs::read(path).unwrap_or_default())).collect();
        let restored = checkpoint::restore(self.feedback, &hashes)?;
        let files: Vec<_> = paths.iter().zip(hashes).filter(|(_, hash)| !restored.contains(hash)).collect();
        self.feedback.job.directory.measured().extend(restored);
        let mut unreplayed = Vec::new();
        let mut refusals = Vec::new();
        for (number, (path, hash)) in files.iter().enumerate() {
            if self.feedback.shared.clock.is_over() {
                return Ok(None);
            }
            self.feedback.job.status().activity = Activity::Replaying { file: number + 1, files: files.len() };
            match self.replay(path, &mut unreplayed)? {
                Ok(()) => _ = self.feedback.job.directory.measured().insert(hash.clone()),
                Err(refusal) => refusals.push(refusal.about(path)),
            }
        }
        refusals.first().inspect(|first| warn!("{first}"));
        if refusals.len() > 1 {
            warn!("and {} more files of that corpus", refusals.len() - 1);
        }
        Ok(Some(unreplayed))
    }

    /// Makes each of the file's functions a parent. The file is compiled as it is, so that it covers what it did
    /// before.
    fn replay(&mut self, path: &Path, unreplayed: &mut Vec<Module>) -> Result<Result<(), Refusal>> {
        let input = match import::read(path) {
            Ok(input) => input,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let parts: Vec<_> = match import::bytes(self.reader, &input)? {
            Ok(module) if module.definitions().count() > 1 => module.split().collect(),
            Ok(module) => vec![module],
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut compiled = self.compile(&input)?;
        if compiled.is_err() {
            // Some failures depend on what the process compiled before, and after a failure there is a new process.
            compiled = self.compile(&input)?;
        }
        match compiled {
            Ok(mut coverage) => {
                let traces = traces_of(parts.iter(), &mut coverage);
                parts.into_iter().zip(&traces).for_each(|(part, trace)| self.feedback.adopt(part, trace));
                Ok(Ok(()))
            }
            Err(refusal) => {
                unreplayed.extend(parts);
                Ok(Err(refusal))
            }
        }
    }

    /// Adds the user's seeds to the corpus, whether or not they cover something new. One job does so for each target.
    pub fn load_seeds(&mut self) -> Result<()> {
        let shared = self.feedback.shared.clone();
        let job = self.feedback.job.clone();
        if job.rank > 0 || shared.seeds.is_empty() || job.status().seeds.is_some() {
            return Ok(());
        }
        let started = Instant::now();
        let mut pace = Pace::every(STATUS_PERIOD);
        let mut counts = SeedCounts::default();
        let mut progress = SeedProgress::load(job.directory.path(), self.reader.backend().version);
        'files: for (number, path) in shared.seeds.iter().enumerate() {
            let activity = Activity::LoadingSeeds { file: number + 1, files: shared.seeds.len() };
            job.status().activity = activity;
            let Some(done) = progress.begin(path) else { continue };
            let seed = self.read_seed(path, &mut counts)?;
            for part in seed.iter().flat_map(seeds::parts).skip(done) {
                if shared.clock.is_over() {
                    info!("stopped before all the seeds were loaded; the next run goes on from there");
                    progress.interrupt();
                    break 'files;
                }
                counts.count(path, &self.load_seed(part)?);
                progress.count_part();
                if pace.is_due() {
                    self.feedback.publish(started.elapsed(), activity);
                }
            }
            progress.finish_file();
        }
        progress.save()?;
        job.status().seeds = Some(counts);
        if shared.options.triage_share > 0.0 && !shared.clock.is_over() {
            self.feedback.stats.audited += self.feedback.screening.screen_one_batch()?;
        }
        Ok(())
    }

    fn read_seed(&mut self, path: &Path, counts: &mut SeedCounts) -> Result<Option<Module>> {
        let seed = import::file(self.reader, path)?;
        if let Err(refusal) = &seed {
            counts.skip(path, refusal);
            if let Refusal::CrashesReader(input, report) = refusal {
                self.feedback.record_failure(input, *report.clone(), Provenance::Seed)?;
            }
        }
        Ok(seed.ok())
    }

    fn load_seed(&mut self, seed: Module) -> Result<Result<(), Refusal>> {
        let module = match import::retarget(seed, self.reader.backend(), self.feedback.shared.options.seed_cpu) {
            Ok(module) => module,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let text = module.to_string();
        let trace = match self.compile(text.as_bytes())? {
            Ok(mut coverage) => traces_of([&module].into_iter(), &mut coverage).remove(0),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let job = &self.feedback.job;
        job.directory.add_to_corpus(&text)?;
        job.sync.send(job.rank, Some(&module), &trace);
        self.feedback.adopt(module, &trace);
        Ok(Ok(()))
    }

    /// Counts the coverage of an input that compiles, and records the failure of one that does not.
    fn compile(&mut self, input: &[u8]) -> Result<Result<Coverage, Refusal>> {
        let Compilation { outcome, coverage } = self.worker.compile(input)?;
        Ok(match Verdict::of_outcome(&outcome, 0) {
            Verdict::Passes | Verdict::Unchecked(_) => {
                self.feedback.add_coverage(&coverage);
                Ok(coverage)
            }
            Verdict::Refused(refusal) => Err(refusal),
            Verdict::Fails(report) => {
                let refusal = if report.class == Class::Unsupported { Refusal::Unsupported } else { Refusal::Fails };
                let signature = report.signature.to_string();
                self.feedback.record_failure(input, *report, Provenance::Seed)?;
                Err(refusal(signature))
            }
        })
    }
}
