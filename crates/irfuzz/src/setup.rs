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
pub fn find_llvms(args: &LlvmArgs) -> Result<Vec<(Llvm, Version)>> {
    let choices = args.choices();
    let choices = choices.iter().map(|choice| Some(choice.as_path())).chain(choices.is_empty().then_some(None));
    let with_version = |choice| {
        let llvm = find(choice)?;
        let (version, _) = irfuzz_llvm::architectures(&llvm)?;
        announce(&llvm, version);
        Ok((llvm, version))
    };
    choices.map(with_version).collect()
}

pub fn announce(llvm: &Llvm, version: Version) {
    eprintln!("using LLVM {version} from {}", llvm.origin().display());
}

/// The patterns of the table that an instrumented worker measures. They can be taken only once.
pub fn catalogue(worker: &mut Worker) -> Result<Rc<Catalogue>> {
    let survey = worker.surveys.measured.take().unwrap_or_else(|| Err("the backend reads none".into()));
    let decoded = survey.and_then(|survey| Catalogue::new(survey).map_err(|error| error.to_string()));
    let version = worker.backend().version;
    decoded.map(Rc::new).map_err(|cause| anyhow!("cannot decode the matcher table of LLVM {version}: {cause}"))
}

pub fn catalogue_or_warn(worker: &mut Worker) -> Option<Rc<Catalogue>> {
    catalogue(worker).inspect_err(|error| view::note(&format!("warning: {error}; going on without its patterns"))).ok()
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
        Ok(Self { plain: Worker::start(&llvm, &target, Instrumentation::Off)?, llvm, target })
    }

    pub fn instrumented(&self) -> Result<Worker> {
        Ok(Worker::start(&self.llvm, &self.target, Instrumentation::On)?)
    }

    pub fn mutator(&mut self, operations: OperationSet) -> Result<Mutator> {
        let (backend, intrinsics) = (self.plain.backend().clone(), self.plain.intrinsics(Dialect::intrinsic_names())?);
        if intrinsics.is_empty() {
            view::note("warning: cannot read this LLVM's signatures of intrinsics, so none will be called");
        }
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
        Ok(trouble.map(|()| Mutator::new(dialect))?)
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
