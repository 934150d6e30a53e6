//! New functions that are aimed at what the selector has not done yet.

use anyhow::Result;
use irfuzz_mutate::{Aim, Candidate};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::source::{Feedback, Generation, Input, Origin, Source, WeightFactors};
use crate::weights::source::{MAJOR, MINOR, SUCCESSFUL_AIMING};

/// While any input finds new blocks, the other sources look better than they are: those blocks would be found anyway,
/// and most patterns would not. So patterns get up to this much more weight, and half of it at this gain a second.
const EARLY_WEIGHT: f64 = 2.0;
const EARLY_WORTH: f64 = 2000.0;
/// The easy patterns are soon selected. That weight is whole until the source has had the first of these times, in
/// seconds, and is gone at the second.
const EARLY_SECONDS: [f64; 2] = [20.0, 35.0];
/// [`EARLY_SECONDS`] are this many times as long if the patterns are to be checked too.
const CHECKING_FACTOR: f64 = 3.0;
/// A large table has easy patterns for longer. So the weight also stays whole while this share of the tries succeed.
const EASY_FIND_RATE: f64 = 0.5;
/// A source has earned all of its extra weight when this share of its tries succeed.
const EARNING_FIND_RATE: f64 = 0.1;
/// Each operation has had a try or two after about this time. From then on, they too must earn their weight.
const FIRST_ROUND_SECONDS: f64 = 10.0;

pub enum Directed {
    /// Patterns that have not been selected.
    Patterns,
    /// Patterns whose code has not been run.
    UncheckedPatterns,
    /// Each operation and intrinsic, with each type.
    Operations,
}

impl Source for Directed {
    fn name(&self) -> &'static str {
        match self {
            Self::Patterns | Self::UncheckedPatterns => "patterns",
            Self::Operations => "operations",
        }
    }

    fn base_weight(&self, WeightFactors { worth_a_second, own_seconds, own_find_rate, .. }: WeightFactors) -> f64 {
        let earning = (own_find_rate / EARNING_FIND_RATE).min(1.0);
        match self {
            Self::Patterns | Self::UncheckedPatterns => {
                let factor = if matches!(self, Self::Patterns) { 1.0 } else { CHECKING_FACTOR };
                let [whole, gone] = EARLY_SECONDS.map(|seconds| factor * seconds);
                let time_left = ((gone - own_seconds) / (gone - whole)).clamp(0.0, 1.0);
                let left = if own_find_rate > EASY_FIND_RATE { 1.0 } else { time_left };
                let earned = SUCCESSFUL_AIMING * earning;
                MAJOR + earned + left * EARLY_WEIGHT * worth_a_second / (EARLY_WORTH + worth_a_second)
            }
            Self::Operations if own_seconds < FIRST_ROUND_SECONDS => MAJOR,
            Self::Operations => MINOR.max(MAJOR * earning),
        }
    }

    fn next(
        &mut self,
        Generation { mutator, directed, .. }: &mut Generation,
        rng: &mut Pcg64Mcg,
    ) -> Result<Option<Input>> {
        let candidate = directed.as_mut().and_then(|generator| match self {
            Self::Patterns | Self::UncheckedPatterns => generator.at_pattern(mutator, rng.random()),
            Self::Operations => generator.at_operation(mutator, rng.random()),
        });
        Ok(candidate.map(|Candidate { module, aim }| Input::new(module, aim)))
    }
}

impl Origin for Aim {
    fn is_guess(&self, entries: &[u32]) -> bool {
        Aim::is_guess(self, entries)
    }

    fn learn(self: Box<Self>, feedback: &Feedback, generation: &mut Generation) {
        if let Some(generator) = &mut generation.directed {
            generator.learn(*self, feedback.result, feedback.entries);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_keep_their_early_weight_while_most_tries_succeed() {
        let weight = |own_seconds, own_find_rate| {
            let factors = WeightFactors { worth_a_second: 5000.0, own_seconds, own_find_rate, unreached_share: 0.0 };
            Directed::Patterns.base_weight(factors)
        };
        assert_eq!([weight(60.0, 0.7), weight(60.0, 0.0)], [weight(1.0, 0.2), MAJOR]);
    }

    #[test]
    fn operations_lose_their_weight_once_they_stop_finding() {
        let weight = |(own_seconds, own_find_rate)| {
            let factors = WeightFactors { worth_a_second: 0.0, own_seconds, own_find_rate, unreached_share: 0.0 };
            Directed::Operations.base_weight(factors)
        };
        assert_eq!([(1.0, 0.0), (60.0, 0.2), (60.0, 0.0)].map(weight), [MAJOR, MAJOR, MINOR]);
    }
}
