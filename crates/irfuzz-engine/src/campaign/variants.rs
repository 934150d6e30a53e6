//! Compiles the corpus with other options than the target's, and for other systems: each time a few, drawn at random.

use std::{
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Llvm, Target};
use irfuzz_triage::{
    JobContext, Provenance, SlicedJob,
    import::{self, SeedCpu},
    oracles::compilation,
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{
    execution::Execution,
    screener::{Screened, Screener},
    variant_choice::VariantChoice,
};
use crate::{
    Shared,
    packed::PackedModule,
    recorder::Recorder,
    setup::Setup,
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

/// For another system, every other input is made for it, by this many rounds of mutation.
const FRESH_ROUNDS: usize = 3;

pub struct Variants {
    shared: Arc<Shared>,
    target: Target,
    /// LLVM is asked for it when the first variant is drawn.
    choice: Option<VariantChoice>,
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
        Self { shared, target, choice: None, job: None, spent: Duration::ZERO }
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
        let choice = self.choice.take().map_or_else(|| VariantChoice::new(&self.shared.llvm, &self.target), Ok)?;
        let target = self.choice.insert(choice).draw(rng)?;
        let sample =
            (0..SAMPLE_SIZE).filter_map(|_| corpus.any(rng)).map(PackedModule::unpack).collect::<Result<_>>()?;
        let variant =
            Variant { shared: Arc::clone(&self.shared), target, plain: self.target.clone(), seed: rng.random() };
        Ok(SlicedJob::new(move |context| variant.run(sample, &context))?)
    }
}

struct Variant {
    shared: Arc<Shared>,
    target: Target,
    plain: Target,
    seed: u64,
}

impl Variant {
    fn run(&self, mut sample: Vec<Module>, context: &Arc<JobContext>) -> Result<VariantCounts> {
        let Self { shared, target, plain, .. } = self;
        let mut counts = VariantCounts::default();
        // The backend may have no such selector, model or system.
        let Some(mut screener) = Screener::start(&compilation::ORACLE, shared, target, Some(plain), context)? else {
            return Ok(counts);
        };
        let llvm = shared.llvm.with_pause(context.clone());
        let mut execution = None;
        let recorder = Recorder::new(shared, target, screener.backend()).in_job(context.clone(), Some(plain));
        if target.triple != plain.triple {
            sample = self.for_other_system(sample, &llvm, recorder)?;
        } else if target.options == plain.options {
            execution = Execution::start(shared, &llvm, recorder)?;
        }
        let deadline = context.spent() + VARIANT_TIME;
        let sample: Vec<_> =
            sample.into_iter().filter(|it| shared.findings.vocabulary.admits(it)).map(Rc::new).collect();
        for batch in sample.chunks(BATCH_SIZE).take_while(|_| context.spent() < deadline) {
            counts.compiled += batch.len() as u64;
            for (module, result) in screener.check(batch.iter().cloned(), Provenance::Generated)? {
                if let (Some(execution), Screened::Passed) = (&mut execution, result) {
                    execution.submit(&module, Vec::new(), None);
                }
            }
        }
        counts.executed = execution.as_mut().map(Execution::run_last).transpose()?;
        Ok(counts)
    }

    /// Each system has its own sections, exceptions and hardening. So only the plain inputs of the corpus are kept, and
    /// new ones are made for the system. Every other batch gets the flags of one build.
    fn for_other_system(&self, sample: Vec<Module>, llvm: &Llvm, mut recorder: Recorder) -> Result<Vec<Module>> {
        let mut setup = Setup::new(self.target.clone(), llvm.clone())?;
        setup.plain.limits = self.shared.options.mutant_limits;
        let mutator = setup.mutator(self.shared.options.operations)?;
        recorder.record_samples(setup.failed_samples)?;
        let mut rng = Pcg64Mcg::seed_from_u64(self.seed);
        let mut inputs = Vec::new();
        for module in sample.into_iter().filter(Module::is_linkable) {
            inputs.extend(import::retarget(module, setup.plain.backend(), SeedCpu::Keep));
            let empty = mutator.capabilities().empty_module();
            inputs.push((0..FRESH_ROUNDS).fold(empty, |module, _| mutator.mutate(module, None, rng.random()).module));
        }
        for (batch, seed) in inputs.chunks_mut(BATCH_SIZE).step_by(2).zip(self.seed..) {
            batch.iter_mut().for_each(|module| mutator.add_module_flags(module, seed));
        }
        Ok(inputs)
    }
}
