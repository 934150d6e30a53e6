//! Compiles the corpus with other options than the target's: each time a few, drawn at random.

use std::{
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{CodeModel, Instrumentation, OptLevel, RelocationModel, Selector, Target, Worker};
use irfuzz_triage::{JobContext, SlicedJob, is_restrictive_feature, oracles::compilation};
use rand::{Rng, RngExt, seq::IndexedRandom};
use strum::VariantArray;

use super::{execution::Execution, screening::Screener};
use crate::{
    Shared,
    sources::Generation,
    stats::{Executed, Stats},
    triage::SLICE,
};

/// Of the campaign's time.
const SHARE: f64 = 0.25;
/// How long one variant is used. It must outweigh the start of its worker.
const VARIANT_TIME: Duration = Duration::from_secs(1);
/// A variant is given this many inputs, which is more than most have time for.
const SAMPLE_SIZE: usize = 512;
const BATCH_SIZE: usize = 16;

/// The chance that a variant draws each of these anew.
const LEVEL_CHANCE: f64 = 0.6;
const SELECTOR_CHANCE: f64 = 0.3;
const MODEL_CHANCE: f64 = 0.3;
const FEATURES_CHANCE: f64 = 0.5;
const MOST_FEATURES: usize = 3;
/// `-O0` differs the most from the others, so it is drawn twice as often.
const LEVELS: [OptLevel; 5] = [OptLevel::O0, OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3];

pub struct Variants {
    shared: Arc<Shared>,
    target: Target,
    /// Those that may be switched on. LLVM is asked for them when the first variant is drawn.
    features: Option<Vec<String>>,
    job: Option<SlicedJob<Result<VariantCounts>>>,
    spent: Duration,
}

#[derive(Default)]
struct VariantCounts {
    compiled: u64,
    executed: Option<Executed>,
}

impl Variants {
    pub fn new(shared: Arc<Shared>, target: Target) -> Self {
        Self { shared, target, features: None, job: None, spent: Duration::ZERO }
    }

    /// Goes on with the current variant, or begins another if there is time for it. `elapsed` is the campaign's time.
    pub fn run_slice(&mut self, elapsed: Duration, generation: &mut Generation, stats: &mut Stats) -> Result<()> {
        let started = Instant::now();
        let mut job = match self.job.take() {
            Some(job) => job,
            None if self.spent + VARIANT_TIME < elapsed.mul_f64(SHARE) => self.begin(generation)?,
            None => return Ok(()),
        };
        match job.run(SLICE).transpose()? {
            Some(counts) => {
                stats.varied += counts.compiled;
                counts.executed.into_iter().for_each(|executed| stats.add_executed(executed));
            }
            None => self.job = Some(job),
        }
        self.spent += started.elapsed();
        Ok(())
    }

    /// Gives up the current variant, which ends its processes.
    pub fn sleep(&mut self) {
        self.job = None;
    }

    fn begin(&mut self, Generation { corpus, rng, .. }: &mut Generation) -> Result<SlicedJob<Result<VariantCounts>>> {
        let variant = self.draw(rng)?;
        let sample = (0..SAMPLE_SIZE).filter_map(|_| corpus.any(rng)).map(|module| Module::clone(module)).collect();
        let shared = Arc::clone(&self.shared);
        let plain = self.target.clone();
        Ok(SlicedJob::new(move |context| try_variant(&shared, &variant, &plain, sample, &context))?)
    }

    fn draw(&mut self, rng: &mut impl Rng) -> Result<Target> {
        if self.features.is_none() {
            let all = Worker::start(&self.shared.llvm, &self.target, Instrumentation::Off)?.processors()?.features;
            self.features =
                Some(all.into_iter().map(|it| it.name).filter(|name| !is_restrictive_feature(name)).collect());
        }
        let mut variant = self.target.clone();
        while variant == self.target {
            if rng.random_bool(LEVEL_CHANCE) {
                variant.opt_level = LEVELS[rng.random_range(0..LEVELS.len())];
            }
            if rng.random_bool(SELECTOR_CHANCE) {
                variant.selector = [Selector::Dag, Selector::Fast, Selector::Global].choose(rng).copied();
            }
            if rng.random_bool(MODEL_CHANCE) {
                variant.relocation_model = [RelocationModel::Static, RelocationModel::Pic].choose(rng).copied();
            }
            if rng.random_bool(MODEL_CHANCE) {
                variant.code_model = CodeModel::VARIANTS.choose(rng).copied();
            }
            let count = if rng.random_bool(FEATURES_CHANCE) { rng.random_range(1..=MOST_FEATURES) } else { 0 };
            for feature in self.features.as_deref().unwrap_or_default().sample(rng, count) {
                variant.add_features(feature)?;
            }
        }
        Ok(variant)
    }
}

fn try_variant(
    shared: &Arc<Shared>,
    variant: &Target,
    plain: &Target,
    sample: Vec<Module>,
    context: &Arc<JobContext>,
) -> Result<VariantCounts> {
    let mut counts = VariantCounts::default();
    // The backend may have no such selector or model.
    let Some(mut screener) = Screener::start(&compilation::ORACLE, shared, variant, Some(plain), context)? else {
        return Ok(counts);
    };
    let deadline = context.spent() + VARIANT_TIME;
    let mut execution =
        Execution::start(shared, &shared.llvm.with_pause(context.clone()), variant, plain, screener.backend())?;
    let sample: Vec<_> = sample.into_iter().map(Rc::new).collect();
    for batch in sample.chunks(BATCH_SIZE).take_while(|_| context.spent() < deadline) {
        counts.compiled += batch.len() as u64;
        for module in screener.check(batch.iter().cloned(), &shared.findings)? {
            execution.iter_mut().for_each(|execution| execution.submit(&module));
        }
    }
    counts.executed = execution.as_mut().map(Execution::run).transpose()?;
    Ok(counts)
}
