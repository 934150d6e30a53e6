//! Starts the workers for a target, and learns what the target accepts.
//!
//! Every job would give the same warnings here, so they have the field `once`.

use std::rc::Rc;

use anyhow::{Result, anyhow};
use irfuzz_ir::Module;
use irfuzz_llvm::{FailureLog, Instrumentation, IntrinsicNames, Llvm, Outcome, Target, Worker};
use irfuzz_mutate::{DirectedGenerator, Mutator, OperationSet, TargetCapabilities};
use irfuzz_patterns::Catalogue;
use tracing::warn;

/// Starts a worker, and warns of what its LLVM denies us.
fn start(llvm: &Llvm, target: &Target, instrumentation: Instrumentation, rearmed: &[u32]) -> Result<Worker> {
    let worker = Worker::start_rearming(llvm, target, instrumentation, rearmed)?;
    worker.backend().losses.iter().for_each(|loss| warn!(once = true, "{loss}"));
    Ok(worker)
}

/// The patterns of the table that an instrumented worker measures. They can be taken only once.
pub fn catalogue(worker: &mut Worker) -> Result<Rc<Catalogue>> {
    let survey = worker.surveys.measured.take().unwrap_or_else(|| Err("the backend was not seen to read one".into()));
    let decoded = survey.and_then(|survey| Catalogue::new(survey).map_err(|error| error.to_string()));
    let version = worker.backend().version;
    decoded.map(Rc::new).map_err(|cause| anyhow!("cannot decode the matcher table of LLVM {version}: {cause}"))
}

pub fn catalogue_or_warn(worker: &mut Worker) -> Option<Rc<Catalogue>> {
    catalogue(worker).inspect_err(|error| warn!(once = true, "{error}; going on without its patterns")).ok()
}

/// An LLVM that is known to work for a target.
pub struct Setup {
    pub llvm: Llvm,
    pub target: Target,
    /// Has no instrumentation, so that asking it things uses up no coverage.
    pub plain: Worker,
    /// The samples of features on which LLVM failed when the mutator was made.
    pub failed_samples: Vec<(Module, FailureLog)>,
}

impl Setup {
    pub fn new(target: Target, llvm: Llvm) -> Result<Self> {
        Ok(Self { plain: start(&llvm, &target, Instrumentation::Off, &[])?, llvm, target, failed_samples: Vec::new() })
    }

    pub fn instrumented(&self) -> Result<Worker> {
        self.rearming(&[])
    }

    /// An instrumented worker, whose every input reports those of these blocks that it enters.
    pub fn rearming(&self, blocks: &[u32]) -> Result<Worker> {
        start(&self.llvm, &self.target, Instrumentation::On, blocks)
    }

    pub fn mutator(&mut self, operations: OperationSet) -> Result<Mutator> {
        let backend = self.plain.backend().clone();
        let intrinsics = self.plain.intrinsics(TargetCapabilities::intrinsic_names())?;
        let mut trouble = Ok(());
        let compiles = |module: &Module| match self.plain.compile(module.to_string().as_bytes()).map(|run| run.outcome)
        {
            Ok(Outcome::Failed(log)) => {
                self.failed_samples.push((module.clone(), log));
                false
            }
            Ok(outcome) => matches!(outcome, Outcome::Done(())),
            Err(error) => {
                trouble = Err(error);
                false
            }
        };
        let major = backend.version.major;
        let layout = &backend.data_layout;
        let capabilities =
            TargetCapabilities::discover(major, &backend.triple, layout, operations, intrinsics, compiles);
        Ok(trouble.map(|()| Mutator::new(capabilities.with_syntax(backend.syntax)))?)
    }

    /// Also tells the mutator of every intrinsic. `catalogue` is that of the instrumented `worker`.
    pub fn directed_generator(
        &mut self,
        mutator: &mut Mutator,
        worker: &mut Worker,
        catalogue: Option<Rc<Catalogue>>,
    ) -> Result<DirectedGenerator> {
        let IntrinsicNames { own, generic } = self.plain.intrinsic_names()?;
        let [own, generic] = [own, generic].map(|names| self.plain.intrinsics(names.into_values().collect()));
        mutator.add_intrinsics(own?, generic?);
        let guide = worker.surveys.beside.take().and_then(|survey| Catalogue::new(survey).ok());
        let mut generator = DirectedGenerator::new(mutator, catalogue, guide.map(Rc::new));
        worker.surveys.combiners.drain(..).flat_map(Catalogue::new).for_each(|it| generator.add_combiner(it));
        Ok(generator)
    }
}
