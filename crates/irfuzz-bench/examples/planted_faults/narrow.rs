//! Chooses *narrow* faults. Each breaks a function of LLVM's own tests and leaves most others alone, as a real bug does.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use irfuzz_bench::faults::PlantedFault;
use irfuzz_engine::seeds;
use irfuzz_ir::Module;
use irfuzz_llvm::{Instrumentation, Limits, Worker};
use irfuzz_triage::{Class, Depth, Oracle, Report, Verdict, oracles::execution};
use rand::{
    Rng,
    seq::{IndexedRandom, SliceRandom},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    branches::{self, Part},
    experiment::Experiment,
    regressions::code_of,
};

const TEST_FILES: usize = 400;
/// A witness has at most this many instructions.
const LARGEST_WITNESS: usize = 40;
/// A narrow fault changes the code of at most one in a sample of this many functions.
const SAMPLE: usize = 20;
pub const LIMITS: Limits = Limits { time: Duration::from_millis(500), memory: 1 << 30 };

#[derive(Serialize, Deserialize)]
pub struct NarrowFault {
    pub kind: String,
    /// The function that it is in. For a pattern, it is the pattern's tree.
    pub place: String,
    pub fault: PlantedFault,
    pub witness: String,
}

/// A copy of the library that has one fault at a time.
pub struct FaultyCopy {
    pub path: PathBuf,
    original: Vec<u8>,
}

impl FaultyCopy {
    pub fn new(experiment: &Experiment) -> Result<Self> {
        Ok(Self { path: experiment.plant([], "alone.so")?, original: fs::read(&experiment.library)? })
    }

    /// The work must end the processes that it starts.
    pub fn with<T>(&self, fault: &PlantedFault, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let file = File::options().write(true).open(&self.path)?;
        file.write_all_at(&fault.bytes, fault.offset as u64)?;
        let result = work(&self.path);
        file.write_all_at(&self.original[fault.offset..][..fault.bytes.len()], fault.offset as u64)?;
        result
    }
}

struct Candidate<'a> {
    place: String,
    fault: PlantedFault,
    witness: &'a Module,
}

/// Equally many in patterns, in opcodes, and in the branches of combines, of lowerings and of machine passes. Most
/// faults crash where they are, which leaves nothing to find out, so each kind has at most one of those.
pub fn choose(experiment: &mut Experiment, count: usize, tests: &Path, rng: &mut impl Rng) -> Result<Vec<NarrowFault>> {
    let files: Vec<_> = seeds::find_files(&[tests.into()])?.sample(rng, TEST_FILES).cloned().collect();
    let witnesses = experiment
        .witnesses(&files, |module| module.split().filter(|part| part.size() <= LARGEST_WITNESS).collect())?;
    let first_to_enter: FxHashMap<_, _> =
        witnesses.iter().flat_map(|it| it.new_blocks.iter().map(move |&block| (block, &it.module))).collect();
    let copy = FaultyCopy::new(experiment)?;
    let mut kinds: [(_, Vec<_>); 5] =
        ["pattern", "opcode", "combine", "lowering", "machine pass"].map(|it| (it, vec![]));
    for (id, fault) in experiment.planter.all_faults(rng) {
        let place = experiment.planter.catalogue.pattern(id).root.to_string();
        let witness = witnesses.iter().find(|it| it.patterns.contains(&id));
        kinds[0].1.extend(witness.map(|it| Candidate { place, fault, witness: &it.module }));
    }
    for it in branches::all_faults(&experiment.setup.llvm, &copy.original, &experiment.setup.plain.backend().name)? {
        let kind = match it.part {
            _ if !it.is_branch => 1,
            Part::Combine => 2,
            Part::Lowering => 3,
            Part::MachinePass => 4,
        };
        let witness = first_to_enter.get(&it.block);
        kinds[kind].1.extend(witness.map(|witness| Candidate { place: it.function, fault: it.fault, witness }));
    }

    let sample = Vec::from_iter(witnesses.sample(rng, SAMPLE).map(|it| &it.module));
    let mut original = executing(experiment, &experiment.library)?;
    let mut chosen = Vec::<NarrowFault>::new();
    for (number, (kind, candidates)) in kinds.iter_mut().enumerate() {
        candidates.shuffle(rng);
        let mut has_obvious = false;
        while chosen.len() < count * (number + 1) / 5
            && let Some(Candidate { place, fault, witness }) = candidates.pop()
        {
            let failure = |library: &Path| narrow_failure(experiment, library, witness, &sample, original.as_mut());
            let is_taken = chosen.iter().any(|it| it.place == place);
            let Some(report) = (if is_taken { None } else { copy.with(&fault, failure)? }) else { continue };
            let is_obvious = report.backtrace.contains(&place);
            if !(is_obvious && has_obvious) {
                has_obvious |= is_obvious;
                chosen.push(NarrowFault { kind: (*kind).into(), place, fault, witness: witness.to_string() });
            }
        }
    }
    Ok(chosen)
}

pub fn executing(experiment: &Experiment, library: &Path) -> Result<Box<dyn Oracle>> {
    (execution::ORACLE.start)(&experiment.llvm_of(library)?, &experiment.target.parse()?, LIMITS, &Default::default())
}

/// The report on the witness, if the fault is narrow and breaks that.
fn narrow_failure(
    experiment: &mut Experiment,
    library: &Path,
    witness: &Module,
    sample: &[&Module],
    original: &mut dyn Oracle,
) -> Result<Option<Report>> {
    let started = Worker::start(&experiment.llvm_of(library)?, &experiment.target.parse()?, Instrumentation::Off);
    let Ok(mut worker) = started else { return Ok(None) };
    worker.limits = LIMITS;
    let mut differs = |it: &Module| anyhow::Ok(code_of(&mut worker, it)? != code_of(&mut experiment.setup.plain, it)?);
    if !differs(witness)? || sample.iter().filter(|it| differs(it).unwrap_or(true)).nth(1).is_some() {
        return Ok(None);
    }
    let text = witness.to_string();
    let Ok(mut faulty) = executing(experiment, library) else { return Ok(None) };
    let Some(report) = faulty.check(text.as_bytes(), LIMITS, Depth::Screening)?.into_report() else { return Ok(None) };
    let is_new = match original.check(text.as_bytes(), LIMITS, Depth::Screening)? {
        Verdict::Passes => true,
        Verdict::Unchecked(_) => report.class != Class::WrongCode,
        _ => false,
    };
    Ok(is_new.then_some(report))
}
