//! Learns which immediates an intrinsic accepts, where only its backend's source says so.
//!
//! A literal that one fussy intrinsic accepts, such as a rounding mode, tends to suit its relatives. Each may also lead to
//! another node, so they are all tried.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::queue::Ticket;
use crate::{random::Random, synthesis::guess_literal};

/// An intrinsic that has accepted nothing yet gets a literal that others have accepted this often, and otherwise a guess.
const REMEDY_PERCENT: u32 = 80;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Verdicts {
    accepted: Vec<u32>,
    refused: Vec<u32>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Literals {
    /// For each goal that LLVM has refused at least once.
    fussy: FxHashMap<usize, Verdicts>,
    /// Each literal appears once for each fussy goal that accepts it.
    remedies: Vec<u32>,
}

impl Literals {
    /// The value for all of a call's immediates. Gives `None` if each should get a guess of its own.
    pub fn choose(&self, ticket: Ticket, random: &mut Random) -> Option<u32> {
        let Some(Verdicts { accepted, refused }) = self.fussy.get(&ticket.goal) else {
            return (ticket.misses == 0).then(|| guess_literal(random));
        };
        let untried = self.remedies.iter().filter(|it| !accepted.contains(it) && !refused.contains(it));
        let is_due = if accepted.is_empty() { random.percent(REMEDY_PERCENT) } else { ticket.misses == 0 };
        let known = random.pick(untried).filter(|_| is_due).or_else(|| random.pick(accepted));
        Some(known.copied().unwrap_or_else(|| guess_literal(random)))
    }

    /// Gives whether another literal may be all that the goal needs: at its first refusal, and once it has accepted one.
    pub fn learn(&mut self, goal: usize, literal: u32, is_refused: bool) -> bool {
        if is_refused {
            let Verdicts { accepted, refused } = self.fussy.entry(goal).or_default();
            let is_new = !accepted.contains(&literal) && !refused.contains(&literal);
            refused.extend(is_new.then_some(literal));
            return is_new && (refused.len() == 1 || !accepted.is_empty());
        }
        if let Some(verdicts) = self.fussy.get_mut(&goal).filter(|it| !it.accepted.contains(&literal)) {
            verdicts.accepted.push(literal);
            self.remedies.push(literal);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::weights::Weights;

    #[test]
    fn a_fussy_intrinsic_tries_what_its_relatives_accept_and_then_keeps_to_what_it_accepts() {
        let mut literals = Literals::default();
        for (goal, accepted) in [(0, 8), (1, 4)] {
            assert!(literals.learn(goal, 0, true));
            literals.learn(goal, accepted, false);
        }
        let weights = Weights::default();
        let mut random = Random::new(1, &weights);
        let mut choose = |literals: &Literals, misses| literals.choose(Ticket::extra(0, misses), &mut random);
        assert_eq!([0, 1].map(|misses| choose(&literals, misses)), [Some(4), Some(8)]);
        assert!(literals.learn(0, 4, true));
        assert_eq!(choose(&literals, 0), Some(8));
        assert!(!literals.learn(0, 8, true));
    }
}
