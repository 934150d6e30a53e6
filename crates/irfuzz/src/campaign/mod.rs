//! The fuzzing loop.

mod batch;
mod chores;
mod context;
mod execution;
mod inbox;
mod intake;
mod lanes;
mod twins;
mod variants;

use std::{
    mem,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Failure, Trace, Worker};
use irfuzz_mutate::{Aimer, Mutant, Mutator, OperationSet, Shot, Verdict};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub use self::{
    batch::traces_of,
    chores::finish_examinations,
    context::{Clock, Common, Feedback, Options, Post},
    twins::Twins,
};
use self::{
    batch::{Input, Origin},
    chores::Chores,
    execution::Execution,
    inbox::Inbox,
    lanes::{Harvest, Lanes, Source},
    variants::Variants,
};
use crate::{
    corpus::{Corpus, Merit},
    coverage::{Covered, Gain},
    findings::Sighting,
    progress::Pace,
    selection::{self, Selection},
    setup::{self, Setup},
    stats::{self, Stats},
};

/// The share of mutants that are made from nothing. They are the smallest, and so the fastest.
const FRESH: f64 = 0.25;
const NEWS_PERIOD: Duration = Duration::from_millis(500);

/// How long a campaign may go on before another gets the core.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub time: Duration,
    pub runs: u64,
}

/// One job's work on one target.
pub struct Campaign<'a> {
    common: &'a Common,
    post: &'a Post,
    /// Counts this run alone.
    stats: Stats,
    worker: Worker,
    /// Has no instrumentation.
    plain: Worker,
    /// The name of the table's listing.
    listing: Option<String>,
    chores: Chores,
    /// There is none unless the code is run.
    execution: Option<Execution>,
    variants: Variants,
    inbox: Inbox,
    mutator: Mutator,
    aimer: Option<Aimer>,
    lanes: Lanes,
    /// Of the batch in progress.
    harvest: Harvest,
    /// Spent on inputs that were too slow for their batches.
    slow_time: Duration,
    corpus: Corpus,
    covered: Covered,
    rng: Pcg64Mcg,
    /// The seconds of this run that an earlier campaign at this post had.
    seconds_before: f64,
    /// The time of the turns that are over, and the start of this one.
    time: (Duration, Option<Instant>),
    news: Pace,
}

impl<'a> Campaign<'a> {
    pub fn new(common: &'a Common, post: &'a Post) -> Result<Self> {
        let Options { operations, feedback, file_limits, .. } = common.options;
        let mut setup = Setup::of(post.target.clone(), common.llvm.clone())?;
        let (mut mutator, mut worker) = (setup.mutator(operations)?, setup.instrumented()?);
        let catalogue = setup::catalogue_or_warn(&mut worker);
        let aims = feedback == Feedback::All && operations == OperationSet::All;
        let mut aimer = aims.then(|| setup.aimer(&mut mutator, &mut worker, catalogue.clone())).transpose()?;
        let listing = catalogue.as_ref().map(|it| selection::save_listing(&common.directory, worker.backend(), it));
        let stats = post.bulletin.open().stats.clone().unwrap_or_default();
        // A campaign that takes over a post must not make the same mutants again.
        let mut rng = Pcg64Mcg::seed_from_u64(post.seed ^ stats.runs.rotate_left(16));
        aimer.iter_mut().for_each(|aimer| aimer.shuffle(rng.random()));
        setup.plain.limits = file_limits;
        Ok(Self {
            listing: listing.transpose()?,
            covered: Covered::new(worker.backend(), catalogue),
            lanes: Lanes::new(if aims { &Source::ALL } else { &Source::UNAIMED }),
            plain: setup.plain,
            chores: Chores::default(),
            execution: Execution::for_target(common, &post.target)?,
            variants: Variants::default(),
            inbox: Inbox::default(),
            harvest: Harvest::default(),
            slow_time: Duration::ZERO,
            corpus: Corpus::default(),
            seconds_before: stats.seconds,
            time: (Duration::ZERO, None),
            news: Pace::every(NEWS_PERIOD),
            common,
            post,
            stats,
            worker,
            mutator,
            aimer,
            rng,
        })
    }

    /// Makes a batch of inputs, compiles it, and keeps those that cover something new, until the turn is over. Gives
    /// the number of inputs.
    pub fn fuzz(&mut self, turn: Turn) -> Result<u64> {
        let (began, mut runs) = (*self.time.1.insert(Instant::now()), 0);
        while !self.common.clock.is_over() && began.elapsed() < turn.time && runs < turn.runs {
            self.hear_twins()?;
            let (lane, started) = (self.lanes.next(), Instant::now());
            let (source, size) = (lane.source, lane.batch_size().min(turn.runs - runs));
            let inputs = (0..size).map_while(|_| self.make_runnable(source).transpose()).collect::<Result<Vec<_>>>()?;
            self.harvest.tried = inputs.len() as u64;
            self.try_batch(inputs)?;
            runs += self.account_for(source, started.elapsed());
            self.execute_if_due()?;
            self.do_chores()?;
            self.try_variant_if_due()?;
            self.publish_if_due();
        }
        self.execute_waiting()?;
        self.time = (self.elapsed(), None);
        self.publish();
        Ok(runs)
    }

    /// The coverage that a second has brought lately.
    pub fn promise(&self) -> f64 {
        self.lanes.worth_a_second
    }

    /// Ends its processes until its next turn.
    pub fn rest(&mut self) {
        [&mut self.worker, &mut self.plain].into_iter().chain(self.chores.worker()).for_each(Worker::sleep);
        self.execution.iter_mut().for_each(Execution::rest);
    }

    fn make(&mut self, source: Source) -> Result<Option<Input>> {
        let seed = self.rng.random();
        let shot = match source {
            Source::Mutants => return Ok(Some(self.mutant(seed))),
            Source::Offers => return self.offer(),
            Source::Patterns => self.aimer.as_mut().and_then(|aimer| aimer.at_pattern(&self.mutator, seed)),
            Source::Operations => self.aimer.as_mut().and_then(|aimer| aimer.at_operation(&self.mutator, seed)),
        };
        Ok(shot.map(|Shot { module, aim }| Input { module, origin: Origin::Aimed(aim) }))
    }

    fn mutant(&mut self, seed: u64) -> Input {
        let parent = if self.rng.random_bool(FRESH) { None } else { self.corpus.parent(&mut self.rng) };
        let parent = parent.unwrap_or_else(|| self.mutator.dialect().empty_module());
        let Mutant { module, choices } =
            self.mutator.mutate(parent, self.corpus.any(&mut self.rng).map(Rc::as_ref), seed);
        Input { module, origin: Origin::Mutated(choices) }
    }

    fn learn(&mut self, origin: Origin, verdict: Verdict, entries: &[u32]) {
        match (origin, &mut self.aimer) {
            (Origin::Mutated(choices), _) => self.mutator.learn(&choices, verdict),
            (Origin::Aimed(aim), Some(aimer)) => aimer.learn(aim, verdict, entries),
            (Origin::Aimed(_), None) | (Origin::Offered { .. }, _) => {}
        }
    }

    fn reward(&mut self, origin: &Origin, trace: &Trace, gain: Gain) {
        let feedback = self.common.options.feedback;
        if let (Origin::Mutated(choices), false) = (origin, feedback == Feedback::None) {
            self.mutator.reward(choices, feedback.sees(gain).credit(), cost(trace));
        }
    }

    fn add_parent(&mut self, module: &Rc<Module>, trace: &Trace, gain: Gain) -> Result<()> {
        let merit = Merit { cost: cost(trace), found_entries: self.common.options.feedback.sees(gain).entries > 0 };
        self.corpus.add_parent(module, merit, &mut self.rng)
    }

    fn observe(&mut self, module: &Rc<Module>, trace: &Trace) {
        if let Some(aimer) = &mut self.aimer {
            aimer.observe(&self.mutator, module, &trace.entries);
        }
    }

    fn sighting<'i>(&self, input: &'i [u8], failure: &Failure) -> Sighting<'i> {
        Sighting::new(input, failure, &self.post.target, self.worker.backend())
    }

    fn record(&self, input: &[u8], failure: &Failure) -> Result<()> {
        self.common.findings.record(self.sighting(input, failure))
    }

    fn save_to_corpus(&mut self, text: &str) -> Result<()> {
        self.inbox.note(&self.post.store.add_to_corpus(text)?);
        Ok(())
    }

    /// Gives the size of the batch.
    fn account_for(&mut self, source: Source, time: Duration) -> u64 {
        let harvest = mem::take(&mut self.harvest);
        self.lanes.record(source, harvest, time);
        self.stats.runs += harvest.tried;
        if source == Source::Offers {
            self.stats.offered += harvest.tried;
            self.stats.imported += harvest.found;
        }
        harvest.tried
    }

    fn elapsed(&self) -> Duration {
        self.time.0 + self.time.1.map_or(Duration::ZERO, |began| began.elapsed())
    }

    fn publish_if_due(&mut self) {
        if self.news.is_due() {
            self.publish();
        }
    }

    fn publish(&mut self) {
        self.stats.seconds = self.seconds_before + self.elapsed().as_secs_f64();
        self.stats.coverage = self.covered.totals();
        self.stats.strategies = stats::yields(&self.mutator);
        self.stats.sources = self.lanes.yields();
        let selection = self.listing.clone().zip(self.covered.marks()).map(|(table, marks)| Selection { table, marks });
        let mut news = self.post.bulletin.open();
        (news.stats, news.selection, news.is_loading) = (Some(self.stats.clone()), selection, false);
    }
}

/// An input's time in LLVM's passes, and what it takes to print and parse it.
fn cost(trace: &Trace) -> Duration {
    trace.time + Duration::from_micros(300)
}
