//! Shares the time among the sources of inputs, and sizes the batches of each.

use std::time::Duration;

use crate::stats::Yield;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Mutants,
    Patterns,
    Operations,
    /// What other shards and sibling targets have kept.
    Offers,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::Mutants, Self::Patterns, Self::Operations, Self::Offers];
    pub const UNAIMED: [Self; 2] = [Self::Mutants, Self::Offers];
}

/// How a batch went.
#[derive(Clone, Copy, Default)]
pub struct Harvest {
    pub tried: u64,
    pub found: u64,
    pub failed: u64,
    /// The sum of [`Gain::worth`](crate::coverage::Gain::worth).
    pub worth: u64,
}

/// A source's weight is its share of the coverage that was gained lately, plus this.
const BASE_WEIGHT: f64 = 0.2;
/// A hang should not make its source sit out many turns, so no batch is charged more seconds.
const LONGEST_CHARGE: f64 = 0.5;
/// Roughly how much of the past a lane remembers: seconds for its finds, and inputs for its failures.
const FIND_MEMORY: f64 = 3.0;
const FAILURE_MEMORY: f64 = 300.0;
/// Setting up LLVM's passes costs as much as printing and parsing this many inputs.
const OVERHEAD: f64 = 40.0;
const LARGEST_BATCH: f64 = 64.0;

pub struct Lane {
    pub source: Source,
    total: Harvest,
    /// The time that it has had, over the share that it was due.
    clock: f64,
    worth_a_second: f64,
    failure_rate: f64,
}

impl Lane {
    /// After a failure, half a batch is printed and parsed again on average. This size makes that loss equal to the
    /// overhead.
    pub fn batch_size(&self) -> u64 {
        (2.0 * OVERHEAD / self.failure_rate).sqrt().clamp(1.0, LARGEST_BATCH) as u64
    }
}

pub struct Lanes {
    all: Vec<Lane>,
    /// Of all the lanes together.
    pub worth_a_second: f64,
}

impl Lanes {
    pub fn new(sources: &[Source]) -> Self {
        let lane =
            |&source| Lane { source, total: Harvest::default(), clock: 0.0, worth_a_second: 0.0, failure_rate: 0.2 };
        Self { all: sources.iter().map(lane).collect(), worth_a_second: 0.0 }
    }

    pub fn next(&self) -> &Lane {
        self.all.iter().min_by(|a, b| a.clock.total_cmp(&b.clock)).expect("there is a source")
    }

    /// Offers are left out until there has been one.
    pub fn yields(&self) -> Vec<Yield> {
        let of_lane = |&Lane { source, total: Harvest { tried, found, failed, .. }, .. }| {
            (source != Source::Offers || tried > 0).then(|| Yield { name: source.to_string(), tried, found, failed })
        };
        self.all.iter().filter_map(of_lane).collect()
    }

    pub fn record(&mut self, source: Source, harvest: Harvest, time: Duration) {
        let all_worth: f64 = self.all.iter().map(|lane| lane.worth_a_second).sum();
        let Some(lane) = self.all.iter_mut().find(|lane| lane.source == source) else { return };
        // A source that has nothing to give sits out a while.
        let seconds = if harvest.tried == 0 { 0.1 } else { time.as_secs_f64().clamp(1e-6, LONGEST_CHARGE) };
        lane.clock += seconds / (BASE_WEIGHT + lane.worth_a_second / all_worth.max(1e-9));
        let follow = |average: &mut f64, sum: u64, span: f64, memory: f64| {
            *average += (sum as f64 / span - *average) * span / (span + memory);
        };
        follow(&mut lane.worth_a_second, harvest.worth, seconds, FIND_MEMORY);
        follow(&mut lane.failure_rate, harvest.failed, harvest.tried.max(1) as f64, FAILURE_MEMORY);
        follow(&mut self.worth_a_second, harvest.worth, time.as_secs_f64().max(1e-6), 3.0 * FIND_MEMORY);
        lane.total.tried += harvest.tried;
        lane.total.found += harvest.found;
        lane.total.failed += harvest.failed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_follows_finds_and_batches_shrink_with_failures() {
        let mut lanes = Lanes::new(&[Source::Mutants, Source::Patterns]);
        for _ in 0..5000 {
            let source = lanes.next().source;
            let (found, failed) = if source == Source::Patterns { (10, 0) } else { (0, 10) };
            lanes.record(source, Harvest { tried: 20, found, failed, worth: found }, Duration::from_millis(20));
        }
        let [dull, lucky] = [&lanes.all[0], &lanes.all[1]];
        assert!((4..8).contains(&(lucky.total.tried / dull.total.tried)));
        assert_eq!((dull.batch_size(), lucky.batch_size()), (12, 64));
    }
}
