//! Tries each thing that irfuzz needs of an LLVM and of this machine.

use std::path::PathBuf;

use anyhow::Result;
use irfuzz_engine::{plan, progress::Progress};
use irfuzz_exec::{Error, Executor};
use irfuzz_llvm::{
    Backend, Capability, Emit, Instrumentation, Limits, Llc, Llvm, Loss, Selector, SetupError, Target, Worker,
    WorkerError,
};
use irfuzz_patterns::{Catalogue, Survey};
use serde::Serialize;
use strum::VariantArray;

const ADAPT: &str = "try a newer irfuzz, or report this with the output of `irfuzz doctor --json`";

#[derive(Serialize)]
pub struct Checkup {
    pub llvm_version: String,
    pub origin: PathBuf,
    /// The checks that are the same for every target.
    pub checks: Vec<DoctorCheck>,
    pub targets: Vec<TargetChecks>,
}

#[derive(Serialize)]
pub struct TargetChecks {
    pub target: String,
    pub checks: Vec<DoctorCheck>,
}

#[derive(PartialEq, Serialize)]
pub struct DoctorCheck {
    pub name: String,
    pub works: bool,
    /// Of bytes, patterns or intrinsics.
    pub count: Option<usize>,
    pub problem: Option<String>,
    /// What the user can do about it, if anything.
    pub remedy: Option<&'static str>,
}

/// What is wrong, and how to mend it.
type Problem = (String, Option<&'static str>);

impl DoctorCheck {
    fn new(name: impl ToString, result: Result<(), Problem>) -> Self {
        let (problem, remedy) = result.err().unzip();
        Self { name: name.to_string(), works: problem.is_none(), count: None, problem, remedy: remedy.flatten() }
    }

    fn counting(name: &str, result: Result<usize, Problem>) -> Self {
        Self { count: result.as_ref().ok().copied(), ..Self::new(name, result.map(drop)) }
    }

    pub fn cell(&self) -> String {
        self.count.map_or_else(|| if self.works { "yes" } else { "no" }.into(), |count| count.to_string())
    }
}

fn require(holds: bool, problem: &str, remedy: impl Into<Option<&'static str>>) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err((problem.into(), remedy.into())) }
}

impl Checkup {
    /// A target may be a set.
    pub fn of(llvm: &Llvm, named: Vec<Target>) -> Result<Self> {
        let targets = plan::expand(named, llvm)?;
        let mut progress = Progress::new("examining", targets.len());
        let mut rows = Vec::new();
        let mut backends = Vec::new();
        for target in targets {
            progress.step();
            let (checks, backend) = examine(llvm, &target)?;
            rows.push(TargetChecks { target: target.to_string(), checks });
            backends.push(backend);
        }

        let assertions = require(
            llvm.has_assertions(),
            "many bugs go unnoticed, or crash far from their cause",
            "build LLVM with -DLLVM_ENABLE_ASSERTIONS=ON",
        );
        let llc = require(
            Llc::beside(llvm, &backends[0]).is_some(),
            "there is none of this version beside the library, so findings are confirmed without it",
            "build or install llc",
        );
        let linker =
            require(irfuzz_exec::has_linker(), "--execute needs one", "install lld, or name one in IRFUZZ_LINKER");
        let mut checks = vec![
            DoctorCheck::new("assertions", assertions),
            DoctorCheck::new("llc", llc),
            DoctorCheck::new("linker", linker),
        ];
        for &capability in Capability::VARIANTS {
            let loss = backends.iter().flat_map(|it| &it.losses).find(|loss| loss.capability == capability);
            checks.push(DoctorCheck::new(
                capability,
                loss.map_or(Ok(()), |loss| Err((loss.to_string(), Some(remedy(loss))))),
            ));
        }
        Ok(Self { llvm_version: backends[0].version.to_string(), origin: llvm.origin().into(), checks, targets: rows })
    }
}

fn remedy(loss: &Loss) -> &'static str {
    match loss.capability {
        Capability::LlcOptions => {
            "use LLVM's build directory or libLLVM.so, and not a program that LLVM is linked into"
        }
        Capability::RunningPass => "build LLVM with -DLLVM_ENABLE_BACKTRACES=ON",
        _ => ADAPT,
    }
}

fn examine(llvm: &Llvm, target: &Target) -> Result<(Vec<DoctorCheck>, Backend)> {
    // A worker for GlobalISel surveys both tables.
    let start = |selector| Worker::start(llvm, &Target { selector, ..target.clone() }, Instrumentation::On);
    let mut global = match start(Some(Selector::Global)) {
        Err(WorkerError::Setup(SetupError::NoGlobalIsel { .. } | SetupError::Unusable { .. })) => None,
        started => Some(started?).filter(|it| it.backend().table_selector == Some(Selector::Global)),
    };
    let rules = global.as_mut().and_then(|worker| worker.surveys.measured.take());
    let (worker, dag) = match global.as_mut().and_then(|worker| worker.surveys.beside.take()).zip(global) {
        Some((survey, worker)) => (worker, Some(Ok(survey))),
        None => {
            let mut worker = start(None)?;
            let survey =
                worker.surveys.measured.take().filter(|_| worker.backend().table_selector == Some(Selector::Dag));
            (worker, survey)
        }
    };
    let backend = worker.backend().clone();
    drop(worker);

    let mut plain = Worker::start(llvm, target, Instrumentation::Off)?;
    let names = plain.intrinsic_names()?.own;
    let intrinsics = plain.intrinsics(names.values().cloned().collect())?.len();
    let has_table = backend.table_size > 0;
    let checks = vec![
        DoctorCheck::new(
            "table",
            require(has_table, "no matcher table was seen to be read, so only blocks are measured", ADAPT),
        ),
        DoctorCheck::counting("patterns", count_patterns(dag, "the backend does not use SelectionDAG's table")),
        DoctorCheck::counting("global-isel", count_patterns(rules, "GlobalISel does not work for this target")),
        DoctorCheck::counting("intrinsics", Ok(intrinsics)),
        DoctorCheck::new(
            "objects",
            require(plain.can_emit(Emit::Object)?, "the backend cannot write object files", None),
        ),
        DoctorCheck::new("assembler", {
            let remedy = "build the backend's AsmParser library, if it has one";
            require(plain.can_emit(Emit::Reassembled)?, "LLVM cannot assemble what it prints", remedy)
        }),
        DoctorCheck::new("execution", execution(llvm, target)),
    ];
    Ok((checks, backend))
}

fn count_patterns(survey: Option<Result<Survey, String>>, if_none: &str) -> Result<usize, Problem> {
    let survey = survey.ok_or((if_none.into(), None))?;
    let catalogue = survey.and_then(|survey| Catalogue::new(survey).map_err(|error| error.to_string()));
    let remedy = "install LLVM's headers, or describe its table in a file that IRFUZZ_TABLE_FORMAT names";
    catalogue
        .map(|it| it.table().patterns().len())
        .map_err(|cause| (format!("cannot decode the table: {cause}"), Some(remedy)))
}

fn execution(llvm: &Llvm, target: &Target) -> Result<(), Problem> {
    Executor::new(llvm, target, Limits::default()).map(drop).map_err(|error| match error {
        Error::Platform(_) => ("irfuzz cannot run code for this architecture".into(), None),
        Error::NoEmulator(_) => ("its emulator is not on the path".into(), Some("install qemu-user")),
        Error::NoLinker => ("there is no linker".into(), None),
        Error::Unusable { cause, .. } => (cause, None),
        other => (format!("{:#}", anyhow::Error::from(other)), None),
    })
}
