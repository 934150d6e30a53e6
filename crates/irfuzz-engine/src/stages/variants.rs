//! Compiles the corpus with other options than the target's, and for other systems: each time a few, drawn at random.
//! Only with `--vary`.

use std::{rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{
    Llvm, Target,
    job::{self, SlicedJob},
};
use irfuzz_triage::{
    Artifacts, Provenance,
    import::{self, SeedCpu},
    oracles::compilation,
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::Stage;
use crate::{
    Shared,
    examinations::SLICE,
    packed::PackedModule,
    recorder::Recorder,
    screener::{Screened, Screener},
    setup::Setup,
    state::State,
    stats::Executed,
    variant_choice::VariantChoice,
    weights::share,
    wrong_code::{Submission, USUAL_LOOK, WrongCodeCheck},
};

/// How long one variant is used. It must outweigh the start of its worker.
const VARIANT_TIME: Duration = Duration::from_secs(1);
/// A variant is given this many inputs, which is more than most have time for.
const SAMPLE_SIZE: usize = 512;
const BATCH_SIZE: usize = 16;

/// For another system, every other input is made for it, by this many rounds of mutation.
const FRESH_ROUNDS: usize = 3;

struct Variants {
    llvm: Llvm,
    choice: VariantChoice,
    job: Option<SlicedJob<Result<VariantCounts>>>,
    rng: Pcg64Mcg,
}

#[derive(Default)]
struct VariantCounts {
    compiled: u64,
    executed: Option<Executed>,
}

pub fn start(llvm: &Llvm, State { shared, job, .. }: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let choice = shared.options.vary.then(|| VariantChoice::new(llvm, &job.target)).transpose()?;
    let rng = job.random_stream("variants");
    Ok(choice.map(|choice| Box::new(Variants { llvm: llvm.clone(), choice, job: None, rng }) as _))
}

impl Stage for Variants {
    /// The first variant waits until the campaign has had time for it, and so has a corpus.
    fn share(&self, state: &State) -> f64 {
        if state.elapsed.mul_f64(share::VARIANTS) > VARIANT_TIME { share::VARIANTS } else { 0.0 }
    }

    fn step(&mut self, state: &mut State) -> Result<bool> {
        let mut job = self.job.take().map_or_else(|| self.begin(state), Ok)?;
        match job.run(SLICE).transpose()? {
            Some(counts) => {
                state.stats.inputs.varied += counts.compiled;
                counts.executed.into_iter().for_each(|executed| state.stats.add_executed(executed));
            }
            None => self.job = Some(job),
        }
        Ok(true)
    }

    /// Gives up the current variant.
    fn sleep(&mut self) {
        self.job = None;
    }
}

impl Variants {
    fn begin(&mut self, state: &State) -> Result<SlicedJob<Result<VariantCounts>>> {
        let sample = (0..SAMPLE_SIZE).filter_map(|_| state.generation.corpus.all.any(&mut self.rng));
        let sample = sample.map(PackedModule::unpack).collect::<Result<_>>()?;
        let variant = Variant {
            shared: Arc::clone(&state.shared),
            llvm: self.llvm.clone(),
            target: self.choice.draw(&mut self.rng)?,
            plain: state.job.target.clone(),
            seed: self.rng.random(),
        };
        Ok(SlicedJob::new(state.clock(), move || variant.run(sample))?)
    }
}

struct Variant {
    shared: Arc<Shared>,
    llvm: Llvm,
    target: Target,
    plain: Target,
    seed: u64,
}

impl Variant {
    fn run(&self, mut sample: Vec<Module>) -> Result<VariantCounts> {
        let Self { shared, llvm, target, plain, .. } = self;
        let mut counts = VariantCounts::default();
        // The backend may have no such selector, model or system.
        let Some(mut screener) =
            Screener::start(&compilation::ORACLE, shared, target, Some(plain), &Artifacts::default())?
        else {
            return Ok(counts);
        };
        let mut check = None;
        let recorder = Recorder::new(shared, target, screener.backend()).varied_from(Some(plain));
        if target.triple != plain.triple {
            sample = self.for_other_system(sample, recorder)?;
        } else if target.options == plain.options {
            check = WrongCodeCheck::start(shared, llvm, recorder)?;
        }
        let deadline = job::spent() + VARIANT_TIME;
        let sample: Vec<_> =
            sample.into_iter().filter(|it| shared.findings.vocabulary.admits(it)).map(Rc::new).collect();
        let mut passed = Vec::new();
        for batch in sample.chunks(BATCH_SIZE).take_while(|_| job::spent() < deadline) {
            counts.compiled += batch.len() as u64;
            let results = screener.check(batch.iter().cloned(), Provenance::Generated)?.into_iter();
            passed.extend(
                results.filter(|it| matches!(it.1, Screened::Passed)).map(|it| Submission::new(&it.0, USUAL_LOOK)),
            );
        }
        counts.executed = check.map(|mut check| check.run(passed)).transpose()?.map(|(executed, _)| executed);
        Ok(counts)
    }

    /// Each system has its own sections, exceptions and hardening. So only the plain inputs of the corpus are kept, and
    /// new ones are made for the system. Every other batch gets the flags of one build.
    fn for_other_system(&self, sample: Vec<Module>, mut recorder: Recorder) -> Result<Vec<Module>> {
        let mut setup = Setup::new(self.target.clone(), self.llvm.clone())?;
        setup.plain.limits = self.shared.options.limits.mutants;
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
