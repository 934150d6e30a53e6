//! Learns which choices bring the most new coverage for their time, and which lead to failures.

use std::time::Duration;

use rustc_hash::FxHashMap;

/// The tables that choices are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    Strategy,
    Operation,
    Intrinsic,
    Idiom,
    Attribute,
    Convention,
    Element,
    Shape,
    Mask,
}

/// One row of one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Choice {
    pub family: Family,
    pub name: &'static str,
}

/// What came of compiling a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputResult {
    NewCoverage,
    NothingNew,
    Failed,
}

/// How the mutants that involved a choice have fared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub tried: u64,
    pub found: u64,
    pub failed: u64,
    /// Averages that follow the recent past, since what pays changes as coverage grows.
    worth: Average,
    seconds: Average,
    failures: Average,
}

impl Tally {
    /// Roughly how many tries the averages remember. Finds are rarer, so they need more.
    const FIND_MEMORY: f32 = 600.0;
    const FAILURE_MEMORY: f32 = 100.0;

    fn record(&mut self, result: InputResult) {
        self.tried += 1;
        self.found += u64::from(result == InputResult::NewCoverage);
        self.failed += u64::from(result == InputResult::Failed);
        self.failures.add((result == InputResult::Failed).into(), Self::FAILURE_MEMORY);
    }

    fn reward(&mut self, worth: f32, time: Duration) {
        self.worth.add(worth, Self::FIND_MEMORY);
        self.seconds.add(time.as_secs_f32(), Self::FIND_MEMORY);
    }

    /// When nothing pays any more, the quick choices are the better ones.
    fn worth_a_second(&self) -> f32 {
        (self.worth.mean + 0.005) / (self.seconds.mean + 1e-6)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Average {
    mean: f32,
    count: f32,
}

impl Average {
    fn add(&mut self, value: f32, memory: f32) {
        self.count = memory.min(self.count + 1.0);
        self.mean += (value - self.mean) / self.count;
    }
}

#[derive(Default)]
pub struct Weights {
    overall: Tally,
    tallies: FxHashMap<Choice, Tally>,
}

impl Weights {
    /// A choice's yield changes its weight by at most this factor, either way.
    const MOST_BOOST: f32 = 5.0;
    /// Nothing is ever ruled out.
    const LEAST_FAVOUR: f32 = 0.005;
    /// A choice counts as average until it has been tried about this often.
    const PRIOR_TRIES: f32 = 8.0;

    pub fn record(&mut self, choices: &[Choice], result: InputResult) {
        self.overall.record(result);
        choices.iter().for_each(|&choice| self.tallies.entry(choice).or_default().record(result));
    }

    pub fn reward(&mut self, choices: &[Choice], worth: f32, time: Duration) {
        self.overall.reward(worth, time);
        choices.iter().for_each(|&choice| self.tallies.entry(choice).or_default().reward(worth, time));
    }

    pub fn tally(&self, choice: Choice) -> Tally {
        self.tallies.get(&choice).copied().unwrap_or_default()
    }

    /// The share of its table weight that a choice deserves now, from nearly 0 to 1.
    pub fn favour(&self, choice: Choice) -> f32 {
        let tally = self.tally(choice);
        let overall = &self.overall;
        let relative =
            |own: f32, usual: f32, tries: f32| 1.0 + (own / usual - 1.0) * tries / (tries + Self::PRIOR_TRIES);
        // A mutant has several choices, which dilute each other's effect on its yield. The square makes up for that.
        let pay = relative(tally.worth_a_second(), overall.worth_a_second(), tally.worth.count).powi(2);
        let boost = pay.clamp(1.0 / Self::MOST_BOOST, Self::MOST_BOOST);
        // A failure costs a fork and earns no coverage, so it weighs more than a miss.
        let safety = relative(1.002 - tally.failures.mean, 1.002 - overall.failures.mean, tally.tried as f32);
        (boost / Self::MOST_BOOST * safety.min(1.0).powi(4)).max(Self::LEAST_FAVOUR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_finds_raise_a_weight_and_failures_lower_it() {
        let [lucky, slow, dull, failing, untried] =
            ["lucky", "slow", "dull", "failing", "untried"].map(|name| Choice { family: Family::Strategy, name });
        let mut weights = Weights::default();
        for _ in 0..200 {
            for (choice, worth, milliseconds) in [(lucky, 1.0, 1), (slow, 1.0, 6), (dull, 0.0, 1)] {
                weights.record(&[choice], if worth > 0.0 { InputResult::NewCoverage } else { InputResult::NothingNew });
                weights.reward(&[choice], worth, Duration::from_millis(milliseconds));
            }
            weights.record(&[failing], InputResult::Failed);
        }
        let favours = [lucky, untried, slow, dull, failing].map(|choice| weights.favour(choice));
        assert!(favours.is_sorted_by(|a, b| a > &(2.0 * b)) && favours[4] > 0.0, "{favours:?}");
    }
}
