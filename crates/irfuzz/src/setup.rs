//! The first steps of every command: find LLVM, start workers, and learn what the target accepts.

use std::{path::Path, rc::Rc};

use anyhow::{Result, anyhow, ensure};
use irfuzz_llvm::{Instrumentation, IntrinsicNames, Llvm, Outcome, Target, Version, Worker};
use irfuzz_mutate::{Aimer, Dialect, Mutator, OperationSet};
use irfuzz_patterns::Catalogue;

use crate::{
    cli::{LlvmArgs, TargetArgs},
    view,
};

fn find(choice: Option<&Path>) -> Result<Llvm> {
    Ok(Llvm::find(choice, &|archives| eprintln!("linking the libraries in {}, once", archives.display()))?)
}

pub fn find_llvm(args: &LlvmArgs) -> Result<Llvm> {
    let choices = args.choices();
    ensure!(choices.len() < 2, "only `repro` and `findings` take more than one --llvm");
    find(choices.first().map(AsRef::as_ref))
}

/// Each one that was asked for, or else the default.
pub fn find_each(args: &LlvmArgs) -> impl Iterator<Item = Result<Llvm>> + use<> {
    let choices = args.choices();
    let default = choices.is_empty().then_some(None);
    choices.into_iter().map(Some).chain(default).map(|choice| find(choice.as_deref()))
}

/// Like [`find_each`], with their versions.
pub fn find_llvms(args: &LlvmArgs) -> Result<Vec<(Llvm, Version)>> {
    let with_version = |llvm: Result<Llvm>| {
        let llvm = llvm?;
        let (version, _) = irfuzz_llvm::architectures(&llvm)?;
        announce(&llvm, version);
        Ok((llvm, version))
    };
    find_each(args).map(with_version).collect()
}

pub fn announce(llvm: &Llvm, version: Version) {
    let kind = if llvm.has_assertions() { ", with assertions" } else { "" };
    eprintln!("using LLVM {version} from {}{kind}", llvm.origin().display());
}

/// Starts a worker, and warns of what its LLVM denies us.
fn start(llvm: &Llvm, target: &Target, instrumentation: Instrumentation) -> Result<Worker> {
    let worker = Worker::start(llvm, target, instrumentation)?;
    worker.backend().losses.iter().for_each(|loss| view::warn_once(&loss.to_string()));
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
    catalogue(worker).inspect_err(|error| view::warn_once(&format!("{error}; going on without its patterns"))).ok()
}

/// An LLVM that is known to work for a target.
pub struct Setup {
    pub llvm: Llvm,
    pub target: Target,
    /// Has no instrumentation, so that asking it things uses up no coverage.
    pub plain: Worker,
}

impl Setup {
    pub fn new(args: &TargetArgs) -> Result<Self> {
        let setup = Self::of(args.target()?, find_llvm(&args.llvm)?)?;
        announce(&setup.llvm, setup.plain.backend().version);
        Ok(setup)
    }

    pub fn of(target: Target, llvm: Llvm) -> Result<Self> {
        Ok(Self { plain: start(&llvm, &target, Instrumentation::Off)?, llvm, target })
    }

    pub fn instrumented(&self) -> Result<Worker> {
        start(&self.llvm, &self.target, Instrumentation::On)
    }

    pub fn mutator(&mut self, operations: OperationSet) -> Result<Mutator> {
        let (backend, intrinsics) = (self.plain.backend().clone(), self.plain.intrinsics(Dialect::intrinsic_names())?);
        let mut trouble = Ok(());
        let compiles = |module: &irfuzz_ir::Module| match self.plain.compile(module.to_string().as_bytes()) {
            Ok(run) => matches!(run.outcome, Outcome::Done(())),
            Err(error) => {
                trouble = Err(error);
                false
            }
        };
        let (major, layout) = (backend.version.major, &backend.data_layout);
        let dialect = Dialect::discover(major, &backend.triple, layout, operations, intrinsics, compiles);
        Ok(trouble.map(|()| Mutator::new(dialect.with_syntax(backend.syntax)))?)
    }

    /// Also tells the mutator of every intrinsic. `catalogue` is that of the instrumented `worker`.
    pub fn aimer(
        &mut self,
        mutator: &mut Mutator,
        worker: &mut Worker,
        catalogue: Option<Rc<Catalogue>>,
    ) -> Result<Aimer> {
        let IntrinsicNames { own, generic } = self.plain.intrinsic_names()?;
        let [own, generic] = [own, generic].map(|names| self.plain.intrinsics(names.into_values().collect()));
        mutator.add_intrinsics(own?, generic?);
        let guide = worker.surveys.beside.take().and_then(|survey| Catalogue::new(survey).ok());
        Ok(Aimer::new(mutator, catalogue, guide.map(Rc::new)))
    }
}
