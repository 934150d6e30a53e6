//! Divides what a run reaches among the *subjects* that it works on, one after another.
//!
//! A *mark* is a lasting breakpoint on a function whose second argument is the subject. It notes the time, and how
//! long the logs are at that moment.

use std::{ops::Range, time::Duration};

use nix::time::{ClockId, clock_gettime};

use crate::{Error, log::Log};

/// A run may reach marks this often. The last subject gets whatever follows.
const MOST_MARKS: usize = 1 << 20;

pub struct Marks {
    /// Each marked address, and where its first instruction was moved to.
    places: Vec<(usize, usize)>,
    /// The low half of each subject's address. That tells them apart, since they are in one heap.
    subjects: Log,
    /// For each mark that was reached: its argument, the time, and the lengths of the logs of blocks and of entries.
    reached: Log,
}

/// A stretch of a run between two marks.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// A position among the subjects, unless the mark's argument was none of them.
    pub subject: Option<usize>,
    /// Positions in the lists of [`Hits`](crate::Hits).
    pub blocks: Range<usize>,
    pub entries: Range<usize>,
    /// Zero for the first stretch, whose start is not known.
    pub time: Duration,
}

impl Marks {
    pub fn new(places: Vec<(usize, usize)>) -> Result<Self, Error> {
        Ok(Self { places, subjects: Log::with_capacity(MOST_MARKS)?, reached: Log::with_capacity(4 * MOST_MARKS)? })
    }

    /// Where to go on from a breakpoint, if it is a mark. Runs in a signal handler.
    pub fn resumption(&self, address: usize) -> Option<usize> {
        self.places.iter().find(|(marked, _)| *marked == address).map(|(_, moved)| *moved)
    }

    pub fn progress(&self) -> usize {
        self.reached.len()
    }

    pub fn add_subject(&self, address: usize) {
        self.subjects.push(address as u32);
    }

    /// Gives the length that the log of entries had at the mark before. Runs in a signal handler.
    pub fn note(&self, argument: usize, blocks: usize, entries: usize) -> usize {
        let before = self.reached.since(self.reached.len().saturating_sub(1)).next().unwrap_or(0);
        [argument, microseconds(), blocks, entries].into_iter().for_each(|word| self.reached.push(word as u32));
        before as usize
    }

    /// Empties the logs, given the final lengths of the others. The first stretch is the one before any mark.
    pub fn take(&self, blocks: usize, entries: usize) -> Vec<Stretch> {
        let mut subjects: Vec<_> = self.subjects.take().into_iter().zip(0..).collect();
        subjects.sort_unstable();
        let mut stretches =
            vec![Stretch { subject: None, blocks: 0..blocks, entries: 0..entries, time: Duration::ZERO }];
        let now = microseconds() as u32;
        for &[argument, start, first_block, first_entry] in self.reached.take().as_chunks().0 {
            let first_block = first_block as usize;
            let first_entry = first_entry as usize;
            let time = Duration::from_micros(now.wrapping_sub(start).into());
            let previous = stretches.last_mut().expect("there is a first stretch");
            (previous.blocks.end, previous.entries.end) = (first_block, first_entry);
            previous.time = previous.time.saturating_sub(time);
            let subject =
                subjects.binary_search_by_key(&argument, |(address, _)| *address).ok().map(|at| subjects[at].1);
            stretches.push(Stretch { subject, blocks: first_block..blocks, entries: first_entry..entries, time });
        }
        stretches
    }
}

/// Runs in a signal handler.
fn microseconds() -> usize {
    clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |time| Duration::from(time).as_micros() as usize)
}
