//! The targets of a run: their jobs, and the sum of what those report.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::{Backend, Target};

use crate::{
    job::{Activity, FuzzJob},
    output::{self, OutputDirectory},
    seeds::SeedCounts,
    stats::{RunDescription, Stats},
    sweep::{SharedMatrix, SweepMatrix},
    sync::CorpusSync,
};

/// One target, in this run alone.
pub struct TargetStatus {
    pub activity: Activity,
    pub stats: Stats,
    /// What became of the seeds, once they have been loaded.
    pub seeds: Option<SeedCounts>,
    pub corpus: PathBuf,
}

pub struct Targets(Vec<TargetJobs>);

struct TargetJobs {
    jobs: Vec<Arc<FuzzJob>>,
    about: RunDescription,
    /// Of the earlier runs.
    earlier: Stats,
    /// The seconds in what was last saved.
    saved_seconds: Option<f64>,
}

impl Targets {
    /// Claims each target's directory. If there are more cores than targets, each spare one gets a job too.
    pub fn claim(
        directory: &OutputDirectory,
        targets: Vec<(Target, Backend)>,
        cores: usize,
        seed: u64,
        shard: usize,
    ) -> Result<Self> {
        let count = targets.len();
        let mut all = Vec::new();
        for (number, (target, backend)) in targets.into_iter().enumerate() {
            let directory = Arc::new(directory.claim(&output::directory_name(&target))?);
            let earlier = Stats::load(directory.path())?.unwrap_or_default();
            let job_count = cores.saturating_sub(number).div_ceil(count).max(1);
            let sync = Arc::new(CorpusSync::new(job_count));
            let matrix = SharedMatrix::new(SweepMatrix::load(directory.path())?.unwrap_or_default());
            let job = |rank| FuzzJob {
                target: target.clone(),
                directory: Arc::clone(&directory),
                // No other job, shard or earlier run may make the same mutants.
                seed: seed
                    ^ (earlier.inputs.runs << 32)
                    ^ ((number + count * rank) as u64).reverse_bits()
                    ^ ((shard as u64) << 20),
                sync: Arc::clone(&sync),
                matrix: matrix.clone(),
                rank,
                status: Default::default(),
            };
            let about = RunDescription {
                target: target.to_string(),
                llc_args: target.llc_args(),
                llvm_version: backend.version.to_string(),
                backend: backend.name,
                seed,
            };
            let jobs = (0..job_count).map(job).map(Arc::new).collect();
            all.push(TargetJobs { jobs, about, earlier, saved_seconds: None });
        }
        Ok(Self(all))
    }

    pub(super) fn jobs(&self) -> Vec<Arc<FuzzJob>> {
        self.0.iter().flat_map(|target| target.jobs.clone()).collect()
    }

    /// The targets that have not been fuzzed at all.
    pub(super) fn unstarted(&self) -> impl Iterator<Item = &Target> {
        self.0.iter().filter(|target| target.stats().is_none()).map(|target| &target.jobs[0].target)
    }

    pub fn status(&self) -> Vec<TargetStatus> {
        let status = |target: &TargetJobs| TargetStatus {
            activity: target.jobs.iter().map(|job| job.status().activity).min().unwrap_or_default(),
            stats: target.stats().unwrap_or_else(|| Stats { about: target.about.clone(), ..Stats::default() }),
            seeds: target.jobs.iter().find_map(|job| job.status().seeds.clone()),
            corpus: target.jobs[0].directory.corpus(),
        };
        self.0.iter().map(status).collect()
    }

    pub(super) fn save(&mut self) -> Result<()> {
        for target in &mut self.0 {
            let Some(stats) = target.stats().filter(|stats| Some(stats.seconds) != target.saved_seconds) else {
                continue;
            };
            let directory = &target.jobs[0].directory;
            let marks = target.jobs.iter().filter_map(|job| job.status().marks.clone());
            marks.reduce(|all, next| all.join(&next)).iter().try_for_each(|marks| marks.save(directory))?;
            target.jobs[0].matrix.save_if_changed(directory)?;
            stats.after(&target.earlier).save(directory)?;
            target.saved_seconds = Some(stats.seconds);
        }
        Ok(())
    }
}

impl TargetJobs {
    /// The statistics of the target's jobs together, once one has replayed the corpus.
    fn stats(&self) -> Option<Stats> {
        let sum =
            self.jobs.iter().filter_map(|job| job.status().stats.clone()).reduce(|all, next| all.beside(&next))?;
        Some(Stats { about: self.about.clone(), corpus: self.jobs[0].directory.corpus_size(), ..sum })
    }
}
