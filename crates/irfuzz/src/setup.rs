//! The first steps of every command: find LLVM, start workers, and learn what the target accepts.

use anyhow::Result;
use irfuzz_llvm::{Instrumentation, Llvm, Outcome, Target, Version, Worker};
use irfuzz_mutate::{Dialect, Mutator, OperationSet};

use crate::cli::{LlvmArgs, TargetArgs};

pub fn find_llvm(args: &LlvmArgs) -> Result<Llvm> {
    let on_link = |archives: &std::path::Path| eprintln!("linking the libraries in {}, once", archives.display());
    Ok(Llvm::find(args.llvm.as_deref(), &on_link)?)
}

pub fn announce(llvm: &Llvm, version: Version) {
    eprintln!("using LLVM {version} from {}", llvm.origin().display());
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
        let (target, llvm) = (args.target()?, find_llvm(&args.llvm)?);
        let plain = Worker::start(&llvm, &target, Instrumentation::Off)?;
        announce(&llvm, plain.backend().version);
        Ok(Self { llvm, target, plain })
    }

    pub fn instrumented(&self) -> Result<Worker> {
        Ok(Worker::start(&self.llvm, &self.target, Instrumentation::On)?)
    }

    pub fn mutator(&mut self, operations: OperationSet) -> Result<Mutator> {
        let (backend, intrinsics) = (self.plain.backend().clone(), self.plain.intrinsics(Dialect::intrinsic_names())?);
        if intrinsics.is_empty() {
            eprintln!("warning: cannot read this LLVM's signatures of intrinsics, so none will be called");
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
}
