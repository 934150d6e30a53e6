//! Guesses from the name of one of LLVM's functions what leads there. `LowerCTPOP` is reached by `ctpop`, and
//! `performPTestFirstCombine` by `llvm.aarch64.sve.ptest.first`.

use std::sync::LazyLock;

use irfuzz_patterns::PatternId;
use regex::Regex;
use rustc_hash::FxHashMap;

use crate::random::Random;

/// A shorter part of a name says nothing.
const SHORTEST_KEY: usize = 3;
/// This share of the guesses go by the longest part that two names have in common, and the rest by any part.
const LONGEST_PERCENT: u32 = 70;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Namesake {
    /// A goal of the search for operations.
    Operation(usize),
    Pattern(PatternId),
}

/// By each of the keys of their names.
pub struct Namesakes(FxHashMap<String, Vec<Namesake>>);

impl Namesakes {
    pub fn new<'a>(named: impl IntoIterator<Item = (&'a str, Namesake)>) -> Self {
        let mut by_key: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (name, namesake) in named {
            keys_of(name).into_iter().for_each(|key| by_key.entry(key).or_default().push(namesake));
        }
        Self(by_key)
    }

    pub fn choose(&self, function: &str, random: &mut Random) -> Option<Namesake> {
        let mut matches: Vec<_> = keys_of(function).iter().filter_map(|key| self.0.get_key_value(key)).collect();
        if random.percent(LONGEST_PERCENT) {
            let longest = matches.iter().map(|(key, _)| key.len()).max()?;
            matches.retain(|(key, _)| key.len() == longest);
        }
        let (_, namesakes) = random.pick(matches)?;
        Some(namesakes[random.below(namesakes.len())])
    }
}

/// Each run of the words after the last `::`, joined and in lower case.
fn keys_of(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[a-z]+|[A-Z]+|[0-9]+").expect("it is valid"));
    let own_name = name.rsplit("::").next().unwrap_or(name);
    let mut starts = Vec::new();
    let mut joined = String::new();
    for word in WORD.find_iter(own_name) {
        // In `PTest`, the last capital belongs to the word that follows.
        let is_after_capital = own_name[..word.start()].ends_with(|last: char| last.is_ascii_uppercase());
        let continues = is_after_capital && word.as_str().starts_with(|first: char| first.is_ascii_lowercase());
        starts.push(joined.len() - usize::from(continues));
        joined += &word.as_str().to_lowercase();
    }
    starts.push(joined.len());
    starts.dedup();
    let runs = starts.iter().enumerate().flat_map(|(at, &start)| starts[at..].iter().map(move |&end| start..end));
    runs.filter(|run| run.len() >= SHORTEST_KEY).map(|run| joined[run].into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::weights::Weights;

    #[test]
    fn a_function_is_matched_by_whole_words_and_mostly_by_its_longest_run_of_them() {
        let names = ["and", "ctpop", "llvm.aarch64.sve.ptest.any", "llvm.aarch64.sve.ptest.first", "X86ISD::SHUFP"];
        let namesakes = Namesakes::new(names.into_iter().zip((0..).map(Namesake::Operation)));
        let weights = Weights::default();
        let mut random = Random::new(1, &weights);
        let mut hits = |function, goal| {
            (0..100).filter(|_| namesakes.choose(function, &mut random) == Some(Namesake::Operation(goal))).count()
        };
        assert_eq!(hits("llvm::X86TargetLowering::LowerCTPOP", 1), 100);
        assert_eq!(hits("lowerShuffleWithSHUFP", 4), 100);
        assert_eq!([hits("combineAnd", 0), hits("expandMul", 0)], [100, 0]);
        assert!(hits("performPTestFirstCombine", 3) > 80);
    }
}
