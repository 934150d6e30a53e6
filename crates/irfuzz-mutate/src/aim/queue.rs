//! The order in which goals are tried. Each try that makes no progress delays the goal's next try further.

use std::{cmp::Reverse, collections::BinaryHeap};

use serde::{Deserialize, Serialize};

/// A goal waits this long for its next try, and one more for each of its misses.
const LEAST_WAIT: u64 = 4;
/// A failure counts as this many misses, and the next try then waits this many times the misses.
const FAILURE_MISSES: u32 = 8;
const FAILURE_WAIT_FACTOR: u64 = 4;
/// When a ticket that is not the queue's is due.
const NEVER: u64 = u64::MAX;

/// A goal that has been taken out, and must be put back if it is to be tried again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket {
    due: u64,
    /// Keeps the goals of one round from being tried in the table's order.
    lot: u32,
    pub goal: usize,
    /// How long it has gone without progress. A failure counts as several tries.
    pub misses: u32,
}

impl Ticket {
    /// For a try beside those of the queue, which does not take it back.
    pub fn extra(goal: usize, misses: u32) -> Self {
        Self { due: NEVER, lot: 0, goal, misses }
    }

    pub fn is_extra(self) -> bool {
        self.due == NEVER
    }
}

/// What came of a try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Try {
    Progress,
    Miss,
    /// LLVM failed, which costs far more than a miss.
    Failure,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GoalQueue(BinaryHeap<Reverse<Ticket>>);

impl GoalQueue {
    pub fn new(goals: impl Iterator<Item = usize>) -> Self {
        let mut queue = Self(BinaryHeap::new());
        queue.add(goals, 0);
        queue
    }

    /// The goals are treated as if they had already had this many misses.
    pub fn add(&mut self, goals: impl Iterator<Item = usize>, misses: u32) {
        let lot = |goal: usize| (goal as u32).wrapping_mul(0x9e37_79b9);
        let due = (1..=misses).map(wait).sum();
        self.0.extend(goals.map(|goal| Reverse(Ticket { due, lot: lot(goal), goal, misses })));
    }

    /// The chosen goals wait as long as this many misses would make them.
    pub fn delay(&mut self, is_chosen: impl Fn(usize) -> bool, misses: u32) {
        self.postpone(|goal| if is_chosen(goal) { (1..=misses).map(wait).sum() } else { 0 });
    }

    /// Orders the first tries by their ranks, and leaves them all ahead of the second tries.
    pub fn stagger(&mut self, rank: impl Fn(usize) -> u64) {
        self.postpone(|goal| rank(goal).min(LEAST_WAIT));
    }

    fn postpone(&mut self, delay: impl Fn(usize) -> u64) {
        self.0 = self.0.drain().map(|Reverse(it)| Reverse(Ticket { due: it.due + delay(it.goal), ..it })).collect();
    }

    /// Starts each round at another goal.
    pub fn rotate(&mut self, by: u32) {
        self.0 = self.0.drain().map(|Reverse(it)| Reverse(Ticket { lot: it.lot.wrapping_add(by), ..it })).collect();
    }

    pub fn take(&mut self) -> Option<Ticket> {
        self.0.pop().map(|Reverse(ticket)| ticket)
    }

    pub fn put_back(&mut self, ticket: Ticket, result: Try) {
        if ticket.is_extra() {
            return;
        }
        let misses = match result {
            Try::Progress => 0,
            Try::Miss => ticket.misses.saturating_add(1),
            Try::Failure => ticket.misses.saturating_add(FAILURE_MISSES),
        };
        let wait = if result == Try::Failure { FAILURE_WAIT_FACTOR * u64::from(misses) } else { wait(misses) };
        self.0.push(Reverse(Ticket { due: ticket.due + wait, misses, ..ticket }));
    }
}

fn wait(misses: u32) -> u64 {
    LEAST_WAIT + u64::from(misses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_goals_wait_until_the_others_have_had_their_tries() {
        let mut queue = GoalQueue::new(0..1);
        queue.add(1..2, 3);
        let mut next = || queue.take().inspect(|&ticket| queue.put_back(ticket, Try::Miss)).unwrap().goal;
        assert_eq!([(); 5].map(|()| next()), [0, 0, 0, 0, 1]);
    }

    #[test]
    fn a_delayed_goal_comes_after_the_first_tries_of_the_others() {
        let mut queue = GoalQueue::new(0..2);
        queue.delay(|goal| goal == 0, 2);
        let mut next = || queue.take().inspect(|&ticket| queue.put_back(ticket, Try::Miss)).unwrap().goal;
        assert_eq!([(); 3].map(|()| next()), [1, 1, 0]);
    }

    #[test]
    fn goals_that_resist_or_fail_are_tried_less_but_never_dropped() {
        let mut queue = GoalQueue::new(0..3);
        let mut tries = [0; 3];
        for _ in 0..1000 {
            let ticket = queue.take().unwrap();
            tries[ticket.goal] += 1;
            queue.put_back(ticket, [Try::Progress, Try::Miss, Try::Failure][ticket.goal]);
        }
        assert!(tries.is_sorted_by(|a, b| *a > 4 * b) && tries[2] > 5, "{tries:?}");
    }
}
