//! Gives the sources their turns by what each has found lately, and sizes their batches.

use std::time::Duration;

use rand_pcg::Pcg64Mcg;

use super::{Source, source::WeightFactors};
use crate::{scheduler::Scheduler, stats::Yield};

/// No batch is charged more seconds, so that a hang does not make its source sit out many turns.
const LONGEST_CHARGE: f64 = 0.5;
/// The seconds that a source is charged when it has nothing to give.
const EMPTY_CHARGE: f64 = 0.1;
/// Roughly how many seconds count towards a source's recent gain, and towards that of all sources together.
const GAIN_MEMORY: f64 = 3.0;
const TOTAL_GAIN_MEMORY: f64 = 9.0;
/// Roughly how many inputs count towards the shares of a source's inputs that fail and that find something.
const INPUT_MEMORY: f64 = 300.0;
const FIRST_FAILURE_RATE: f64 = 0.2;
/// Setting up LLVM's passes costs as much as printing and parsing this many inputs.
const BATCH_OVERHEAD: f64 = 40.0;
const LARGEST_BATCH: f64 = 64.0;

/// How the inputs of one batch fared.
#[derive(Clone, Copy, Default)]
pub struct BatchStats {
    pub tried: u64,
    pub found: u64,
    pub failed: u64,
    /// The sum of [`Gain::worth`](crate::coverage::Gain::worth).
    pub worth: u64,
}

struct ScheduledSource {
    source: Box<dyn Source>,
    rng: Pcg64Mcg,
    total: BatchStats,
    seconds: f64,
    worth_a_second: f64,
    failure_rate: f64,
    find_rate: f64,
}

#[derive(Default)]
pub struct Sources {
    sources: Vec<ScheduledSource>,
    scheduler: Scheduler<usize>,
    current: usize,
    /// What all the sources together have gained lately.
    pub worth_a_second: f64,
    /// Of the functions of the focus.
    pub unreached_share: f64,
}

impl Sources {
    pub fn add(&mut self, source: Box<dyn Source>, rng: Pcg64Mcg) {
        self.sources.push(ScheduledSource {
            total: BatchStats::default(),
            seconds: 0.0,
            worth_a_second: 0.0,
            failure_rate: FIRST_FAILURE_RATE,
            find_rate: 0.0,
            source,
            rng,
        });
    }

    /// The source whose turn it is, its random numbers, and the size of its batch.
    pub fn next(&mut self) -> (&mut dyn Source, &mut Pcg64Mcg, u64) {
        self.current = self.scheduler.in_order(0..self.sources.len())[0];
        let next = &mut self.sources[self.current];
        // After a failure, half a batch is printed and parsed again on average. At this size that loss equals the
        // overhead.
        let size = (2.0 * BATCH_OVERHEAD / next.failure_rate).sqrt().clamp(1.0, LARGEST_BATCH);
        (next.source.as_mut(), &mut next.rng, size as u64)
    }

    /// Charges the source that `next` gave for its batch.
    pub fn record(&mut self, batch: BatchStats, time: Duration) {
        let all_worth: f64 = self.sources.iter().map(|it| it.worth_a_second).sum();
        let current = &mut self.sources[self.current];
        let seconds = time.as_secs_f64().max(f64::EPSILON);
        let charged = if batch.tried == 0 { EMPTY_CHARGE } else { seconds.min(LONGEST_CHARGE) };
        current.seconds += seconds;
        let factors = WeightFactors {
            worth_a_second: self.worth_a_second,
            own_seconds: current.seconds,
            own_find_rate: current.find_rate,
            unreached_share: self.unreached_share,
        };
        let base_weight = current.source.base_weight(factors);
        let weight = base_weight + current.worth_a_second / all_worth.max(f64::EPSILON);
        self.scheduler.charge(self.current, Duration::from_secs_f64(charged), weight);
        follow(&mut current.worth_a_second, batch.worth, charged, GAIN_MEMORY);
        follow(&mut current.failure_rate, batch.failed, batch.tried.max(1) as f64, INPUT_MEMORY);
        follow(&mut current.find_rate, batch.found, batch.tried.max(1) as f64, INPUT_MEMORY);
        follow(&mut self.worth_a_second, batch.worth, seconds, TOTAL_GAIN_MEMORY);
        current.total.tried += batch.tried;
        current.total.found += batch.found;
        current.total.failed += batch.failed;
    }

    /// A source of imports is left out until it has had an input.
    pub fn yields(&self) -> Vec<Yield> {
        let of_source = |ScheduledSource { source, total, .. }: &ScheduledSource| Yield {
            name: source.name().into(),
            tried: total.tried,
            found: total.found,
            failed: total.failed,
        };
        self.sources.iter().filter(|it| !it.source.imports() || it.total.tried > 0).map(of_source).collect()
    }

    pub fn sleep(&mut self) {
        self.sources.iter_mut().for_each(|it| it.source.sleep());
    }
}

/// Updates a moving average of a rate with a sum that was seen over a span.
fn follow(average: &mut f64, sum: u64, span: f64, memory: f64) {
    *average += (sum as f64 / span - *average) * span / (span + memory);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::{Directed, Mutation};

    #[test]
    fn time_follows_finds_and_batches_shrink_with_failures() {
        let mut scheduler = Sources::default();
        scheduler.add(Box::new(Mutation), Pcg64Mcg::new(0));
        scheduler.add(Box::new(Directed::Patterns), Pcg64Mcg::new(0));
        let mut sizes = [0; 2];
        for _ in 0..5000 {
            let (source, _, size) = scheduler.next();
            let is_lucky = source.name() == "patterns";
            sizes[usize::from(is_lucky)] = size;
            let (found, failed) = if is_lucky { (10, 0) } else { (0, 10) };
            scheduler.record(BatchStats { tried: 20, found, failed, worth: found }, Duration::from_millis(20));
        }
        let [dull, lucky] = &scheduler.yields()[..] else { panic!("there are two sources") };
        assert!((4..8).contains(&(lucky.tried / dull.tried)));
        assert_eq!(sizes, [12, 64]);
    }
}
