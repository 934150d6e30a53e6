//! Compiles the corpus with other options than the target's: each time a few, drawn at random.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{
    CodeModel, Instrumentation, OptLevel, Outcome, RelocationModel, Selector, Target, Worker, WorkerError,
};
use rand::{RngExt, seq::IndexedRandom};
use regex::Regex;
use strum::VariantArray;

use super::{Campaign, Execution};
use crate::findings::Sighting;

/// Of the campaign's time.
const SHARE: f64 = 0.25;
/// How long one variant is used. It must outweigh the start of its worker.
const SPELL: Duration = Duration::from_secs(1);
const LARGEST_BATCH: usize = 16;

/// These features make another machine of the target, or take things away from it.
const RESTRICTIVE: &str = r"mode|^\d+bit|soft|^no|reserve|wavefront|^e$|only|^ptx|^sm_";

#[derive(Default)]
pub struct Variants {
    /// Those that may be switched on. They are asked for at the first spell.
    features: Option<Vec<String>>,
    spent: Duration,
}

impl Campaign<'_> {
    pub(super) fn try_variant_if_due(&mut self) -> Result<()> {
        if self.common.options.vary && self.variants.spent + SPELL < self.elapsed().mul_f64(SHARE) {
            let (started, variant) = (Instant::now(), self.draw_variant()?);
            match Worker::start(&self.common.llvm, &variant, Instrumentation::Off) {
                // The backend has no such selector or model.
                Err(WorkerError::Setup(_)) => {}
                worker => self.try_variant(&variant, worker?)?,
            }
            self.variants.spent += started.elapsed();
        }
        Ok(())
    }

    fn draw_variant(&mut self) -> Result<Target> {
        static UNWANTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(RESTRICTIVE).expect("it is valid"));
        if self.variants.features.is_none() {
            let names = self.plain.processors()?.features.into_iter().map(|feature| feature.name);
            self.variants.features = Some(names.filter(|name| !UNWANTED.is_match(name)).collect());
        }
        let (rng, mut variant) = (&mut self.rng, self.post.target.clone());
        while variant == self.post.target {
            if rng.random_bool(0.6) {
                variant.opt_level =
                    [OptLevel::O0, OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][rng.random_range(0..5)];
            }
            if rng.random_bool(0.3) {
                variant.selector = [Selector::Dag, Selector::Fast, Selector::Global].choose(rng).copied();
            }
            if rng.random_bool(0.3) {
                variant.relocation_model = [RelocationModel::Static, RelocationModel::Pic].choose(rng).copied();
            }
            if rng.random_bool(0.3) {
                variant.code_model = CodeModel::VARIANTS.choose(rng).copied();
            }
            let count = if rng.random_bool(0.5) { rng.random_range(1..=3) } else { 0 };
            for feature in self.variants.features.as_deref().unwrap_or_default().sample(rng, count) {
                variant.add_features(feature)?;
            }
        }
        Ok(variant)
    }

    /// A failure hides the rest of its batch, so batches grow only while none fails.
    fn try_variant(&mut self, variant: &Target, mut worker: Worker) -> Result<()> {
        let (started, mut size) = (Instant::now(), 1);
        worker.limits = self.common.options.mutant_limits;
        let mut execution = Execution::for_target(self.common, variant)?;
        while started.elapsed() < SPELL && !self.common.clock.is_over() {
            let mut batch: Vec<_> = (0..size).filter_map(|_| self.corpus.any(&mut self.rng)).collect();
            batch.retain(|module| size == 1 || module.is_linkable());
            if batch.is_empty() {
                break;
            }
            self.stats.varied += batch.len() as u64;
            let text = Module::link(batch.iter().map(|it| it.as_ref())).to_string();
            size = match worker.compile(text.as_bytes())?.outcome {
                Outcome::Failed(failure) => {
                    let sighting = Sighting::new(text.as_bytes(), &failure, variant, worker.backend());
                    self.common.findings.record(sighting.varied_from(&self.post.target)).map(|()| 1)?
                }
                _ => {
                    execution.iter_mut().for_each(|execution| batch.iter().for_each(|it| execution.submit(it)));
                    LARGEST_BATCH.min(2 * size)
                }
            };
        }
        execution.iter_mut().try_for_each(|execution| self.execute(execution))
    }
}
