//! The source of every random decision, and the record of those that the weights are learnt from.

use std::{mem, ops::RangeInclusive};

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;

use crate::{Choice, Family, weights::Weights};

/// A row of a table that the mutator chooses from.
pub trait TableRow {
    const FAMILY: Family;

    fn name(&self) -> &'static str;
    fn weight(&self) -> u32;

    fn choice(&self) -> Choice {
        Choice { family: Self::FAMILY, name: self.name() }
    }
}

/// Implements [`TableRow`] for a struct with the fields `name` and `weight`.
macro_rules! table_row {
    ($row:ty, $family:ident) => {
        impl $crate::random::TableRow for $row {
            const FAMILY: $crate::Family = $crate::Family::$family;

            fn name(&self) -> &'static str {
                self.name
            }

            fn weight(&self) -> u32 {
                self.weight
            }
        }
    };
}
pub(crate) use table_row;

/// A gene with this bit is *plain*: whatever has less than this chance in percent never happens, and the rest always does.
pub const PLAIN_GENE: u64 = 1;
const PLAIN_PERCENT: u32 = 60;

/// The state that decisions are drawn from.
pub struct Stream {
    rng: Pcg64Mcg,
    is_plain: bool,
}

pub struct Random<'a> {
    rng: Pcg64Mcg,
    is_plain: bool,
    weights: &'a Weights,
    pub choices: Vec<Choice>,
}

impl<'a> Random<'a> {
    pub fn new(seed: u64, weights: &'a Weights) -> Self {
        Self { rng: Pcg64Mcg::seed_from_u64(seed), is_plain: false, weights, choices: Vec::new() }
    }

    /// Makes the coming decisions depend on a gene alone, until the result is given to `resume`.
    pub fn branch_off(&mut self, gene: u64) -> Stream {
        self.resume(Stream { rng: Pcg64Mcg::seed_from_u64(gene), is_plain: gene & PLAIN_GENE != 0 })
    }

    /// Gives the stream that it had.
    pub fn resume(&mut self, Stream { rng, is_plain }: Stream) -> Stream {
        Stream { rng: mem::replace(&mut self.rng, rng), is_plain: mem::replace(&mut self.is_plain, is_plain) }
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// A seed for other decisions.
    pub fn gene(&mut self) -> u64 {
        self.rng.random()
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        if self.is_plain { chance >= PLAIN_PERCENT } else { self.rng.random_ratio(chance, 100) }
    }

    pub fn flip(&mut self) -> bool {
        self.rng.random()
    }

    pub fn bits(&mut self) -> u128 {
        self.rng.random()
    }

    pub fn between(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.rng.random_range(range)
    }

    /// `bound` must not be zero.
    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound)
    }

    pub fn one_of<T, const N: usize>(&mut self, options: [T; N]) -> T {
        options.into_iter().nth(self.below(N)).expect("the index is in range")
    }

    pub fn pick<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        let mut options: Vec<T> = options.into_iter().collect();
        (!options.is_empty()).then(|| options.swap_remove(self.below(options.len())))
    }

    /// Like `pick`, but favours the last options.
    pub fn pick_late<T>(&mut self, options: impl DoubleEndedIterator<Item = T>) -> Option<T> {
        let reach = self.one_of([1, 1, 3, usize::MAX]);
        self.pick(options.rev().take(reach))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.rng);
    }

    /// Chooses among rows by their weights and by what has been learnt of them, and records the choice.
    pub fn choose<'r, R: TableRow>(&mut self, rows: impl IntoIterator<Item = &'r R>) -> Option<&'r R> {
        let mut total = 0;
        let with_running_total = |row: &'r R| {
            total += row.weight();
            (row, total)
        };
        let rows: Vec<_> = rows.into_iter().map(with_running_total).collect();
        if total == 0 {
            return None;
        }
        loop {
            let point = self.rng.random_range(0..total);
            let (row, _) = rows[rows.partition_point(|(_, end)| *end <= point)];
            if self.rng.random::<f32>() < self.weights.favour(row.choice()) {
                self.choices.push(row.choice());
                return Some(row);
            }
        }
    }
}
