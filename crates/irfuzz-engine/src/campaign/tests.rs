//! The loop, on a fake compiler and the work clock.

use std::{cell::Cell, collections::BTreeSet, path::Path, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_llvm::{Backend, Clock, Emit, Limits};
use irfuzz_mutate::{Mutator, OperationSet, TargetCapabilities};
use irfuzz_triage::{
    Status,
    fake::{self, FakeCompiler, FakeToolchain},
    files,
    import::SeedCpu,
};
use rand::{RngExt, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

use super::{Campaign, Turn};
use crate::{
    Shared,
    batch::CoverageMeter,
    countdown::Countdown,
    coverage::Covered,
    job::FuzzJob,
    options::{FeedbackMode, GivenInputs, InputLimits, MUTANT_TIME, Options},
    output::OutputDirectory,
    sources::{Generation, Input, Origin, Source},
    stages::{CompiledBatch, Stage, Stages, corpus::CorpusWriter, examination::FindingExaminer},
    state::State,
    sweep::SharedMatrix,
    sync::CorpusSync,
};

const LONGEST_FUNCTION: usize = 20;

/// Functions of any length, of which one in 50 ends in this instruction.
struct Functions(&'static str);

impl Origin for () {}

impl Source for Functions {
    fn name(&self) -> &'static str {
        "functions"
    }

    fn next(&mut self, _: &mut Generation, rng: &mut Pcg64Mcg) -> Result<Option<Input>> {
        let length = rng.random_range(1..=LONGEST_FUNCTION);
        let mut names = Vec::from_iter((1..length).filter_map(|_| ["add", "xor"].choose(rng).copied()));
        names.push(if rng.random_ratio(1, 50) { self.0 } else { "mul" });
        Ok(Some(Input::new(fake::module(&names), ())))
    }
}

/// A stage that always has work. It counts the inputs that it sees, and the time that it gets.
struct Greedy {
    share: f64,
    seen: Rc<Cell<(usize, Duration)>>,
}

impl Stage for Greedy {
    fn see(&mut self, batch: &CompiledBatch, _: &mut State) -> Result<()> {
        self.seen.update(|(inputs, time)| (inputs + batch.inputs.len(), time));
        Ok(())
    }

    fn share(&self, _: &State) -> f64 {
        self.share
    }

    fn step(&mut self, _: &mut State) -> Result<bool> {
        const STEP: Duration = Duration::from_millis(5);
        Clock::charge(STEP);
        self.seen.update(|(inputs, time)| (inputs, time + STEP));
        Ok(true)
    }
}

fn campaign(root: &Path, seed: u64, source: Functions, stages: Vec<Box<dyn Stage>>) -> Campaign {
    let limits = Limits { time: MUTANT_TIME, ..Limits::default() };
    let options = Options {
        operations: OperationSet::All,
        feedback: FeedbackMode::All,
        clock: Clock::Work,
        limits: InputLimits { mutants: limits, files: limits },
        triage_share: 0.3,
        vary: false,
        execute: false,
        inputs: GivenInputs { seeds: Vec::new(), seed_cpu: SeedCpu::Remove, shards: None },
    };
    let directory = OutputDirectory::create(root).unwrap();
    let job = Arc::new(FuzzJob {
        target: "fake".parse().unwrap(),
        directory: directory.claim("fake").unwrap().into(),
        sync: CorpusSync::new(1).into(),
        matrix: SharedMatrix::new(Default::default()),
        rank: 0,
        status: Default::default(),
        seed,
    });
    let countdown = Countdown::new(None, Arc::default());
    let shared = Arc::new(Shared::new(Arc::new(FakeToolchain), options, None, countdown, directory).unwrap());
    let backend = Backend { table_size: 100, ..Backend::unknown(fake::VERSION, "Fake", "fake") };
    let capabilities = TargetCapabilities::discover(22, "fake", "", OperationSet::All, Vec::new(), |_| true);
    let generation = Generation::new(Mutator::new(capabilities), None, &backend);
    let meter =
        CoverageMeter { clock: Clock::Work, ..CoverageMeter::new(FakeCompiler::default(), Emit::Assembly, limits) };
    let state = State::new(&shared, &job, meter, generation, Covered::new(&backend, None));
    let mut campaign = Campaign::new(state, Stages::new(stages));
    campaign.add_source(Box::new(source));
    campaign
}

fn fuzz(campaign: &mut Campaign, runs: u64) {
    assert_eq!(campaign.fuzz(Turn { time: Duration::MAX, runs }).unwrap(), runs);
}

#[test]
fn each_stage_sees_every_input_and_gets_its_share_of_the_time() {
    let root = tempfile::tempdir().unwrap();
    let stages = [0.1, 0.3].map(|share| Greedy { share, seen: Rc::default() });
    let seen = stages.each_ref().map(|stage| Rc::clone(&stage.seen));
    let mut campaign = campaign(root.path(), 1, Functions("mul"), stages.map(|it| Box::new(it) as _).into());
    fuzz(&mut campaign, 3000);
    let percent = |time: Duration| (100.0 * time.div_duration_f64(campaign.state.elapsed)).round();
    assert_eq!(seen.map(|it| (it.get().0, percent(it.get().1))), [(3000, 10.0), (3000, 30.0)]);
}

#[test]
fn a_frequent_crash_is_one_confirmed_finding_and_costs_no_coverage() {
    let root = tempfile::tempdir().unwrap();
    let mut campaign = campaign(root.path(), 1, Functions("udiv"), vec![Box::new(FindingExaminer::default())]);
    fuzz(&mut campaign, 2000);
    let State { shared, stats, .. } = &campaign.state;
    let [(_, finding)] = &shared.findings.met()[..] else { panic!("there is one bug") };
    assert_eq!((finding.details.status, finding.details.instructions), (Status::Confirmed, Some(2)));
    assert!(stats.inputs.failures > 10);
    assert_eq!(stats.coverage.table_read, LONGEST_FUNCTION);
}

#[test]
fn the_seed_decides_the_corpus() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let root = tempfile::tempdir().unwrap();
        let mut campaign = campaign(root.path(), seed, Functions("udiv"), vec![Box::new(CorpusWriter)]);
        fuzz(&mut campaign, 300);
        BTreeSet::from_iter(
            files::list(&campaign.state.job.directory.corpus()).unwrap().iter().map(|it| files::name_of(it)),
        )
    });
    assert!(first == again && first != other);
}
