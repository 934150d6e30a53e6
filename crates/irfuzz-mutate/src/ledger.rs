//! Learns which choices lead to new coverage, and which lead to failures.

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
pub enum Verdict {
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
    find_rate: f32,
    failure_rate: f32,
}

impl Tally {
    /// Roughly how many tries the averages remember. Finds are rarer, so they need more.
    const FIND_MEMORY: u64 = 600;
    const FAILURE_MEMORY: u64 = 100;

    fn record(&mut self, verdict: Verdict) {
        let (found, failed) = (verdict == Verdict::NewCoverage, verdict == Verdict::Failed);
        self.tried += 1;
        self.found += u64::from(found);
        self.failed += u64::from(failed);
        self.find_rate += (f32::from(found) - self.find_rate) / self.tried.min(Self::FIND_MEMORY) as f32;
        self.failure_rate += (f32::from(failed) - self.failure_rate) / self.tried.min(Self::FAILURE_MEMORY) as f32;
    }
}

#[derive(Default)]
pub struct Ledger {
    overall: Tally,
    tallies: FxHashMap<Choice, Tally>,
}

impl Ledger {
    /// A choice's yield changes its weight by at most this factor, either way.
    const MOST_BOOST: f32 = 3.0;
    /// Nothing is ever ruled out.
    const LEAST_FAVOUR: f32 = 0.005;
    /// A choice counts as average until it has been tried about this often.
    const DOUBT: f32 = 8.0;

    pub fn record(&mut self, choices: &[Choice], verdict: Verdict) {
        self.overall.record(verdict);
        choices.iter().for_each(|&choice| self.tallies.entry(choice).or_default().record(verdict));
    }

    pub fn tally(&self, choice: Choice) -> Tally {
        self.tallies.get(&choice).copied().unwrap_or_default()
    }

    /// The share of its table weight that a choice deserves now, from nearly 0 to 1.
    pub fn favour(&self, choice: Choice) -> f32 {
        let (tally, overall) = (self.tally(choice), &self.overall);
        let trust = tally.tried as f32 / (tally.tried as f32 + Self::DOUBT);
        let relative = |own: f32, usual: f32| 1.0 + trust * ((own + 0.002) / (usual + 0.002) - 1.0);
        let boost = relative(tally.find_rate, overall.find_rate).clamp(1.0 / Self::MOST_BOOST, Self::MOST_BOOST);
        // A failure costs a fork and earns no coverage, so it weighs more than a miss.
        let safety = relative(1.0 - tally.failure_rate, 1.0 - overall.failure_rate).min(1.0).powi(4);
        (boost / Self::MOST_BOOST * safety).max(Self::LEAST_FAVOUR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_raise_a_weight_and_failures_lower_it() {
        let [lucky, dull, failing, untried] =
            ["lucky", "dull", "failing", "untried"].map(|name| Choice { family: Family::Strategy, name });
        let mut ledger = Ledger::default();
        for _ in 0..200 {
            ledger.record(&[lucky], Verdict::NewCoverage);
            ledger.record(&[dull], Verdict::NothingNew);
            ledger.record(&[failing], Verdict::Failed);
        }
        let favours = [lucky, untried, dull, failing].map(|choice| ledger.favour(choice));
        assert!(favours.is_sorted_by(|a, b| a > &(2.0 * b)) && favours[3] > 0.0, "{favours:?}");
    }
}
