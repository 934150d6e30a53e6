//! Steers a campaign away from the triggers of its frequent bugs, so that those stop costing time.
//!
//! A trigger is avoided only while a good share of the inputs that have it do fail. A bug that needs a common operation
//! and something rare would otherwise take that operation out of the campaign.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use irfuzz_llvm::Llvm;
use irfuzz_triage::Trigger;

use super::Stage;
use crate::{
    Shared,
    sources::{Input, Source},
    state::State,
};

/// A bug is frequent once it has been met this often since it was confirmed.
const FREQUENT: u64 = 8;
/// It is avoided while at least one in so many inputs with its trigger fails.
const MOST_INPUTS_FOR_A_FAILURE: u64 = 4;
/// One in so many inputs with an avoided trigger is still compiled, since another bug may need that too.
const ADMISSION_PERIOD: u64 = 16;

struct Avoidance {
    shared: Arc<Shared>,
    backend: String,
    /// By the finding's id.
    bugs: BTreeMap<String, WatchedBug>,
}

#[derive(Default)]
struct WatchedBug {
    triggers: Vec<Trigger>,
    /// Its finding's count when it was last looked at in this turn, and how much that has grown since the bug became
    /// frequent.
    count: Option<u64>,
    failures: u64,
    is_frequent: bool,
    /// How many inputs with a trigger have been offered since then, and how many admitted.
    offered: u64,
    admitted: u64,
}

/// With a baseline or a focus, any input may be the one that shows what the user is after.
pub fn start(llvm: &Llvm, state: &mut State) -> Result<Option<Box<dyn Stage>>> {
    let (shared, backend) = (Arc::clone(&state.shared), state.recorder.backend.name.clone());
    let is_wanted = llvm.baseline().is_none() && state.focus.is_none();
    Ok(is_wanted.then(|| Box::new(Avoidance { shared, backend, bugs: BTreeMap::new() }) as _))
}

impl WatchedBug {
    fn see_count(&mut self, count: u64) {
        self.failures += self.count.replace(count).map_or(0, |before| count.saturating_sub(before));
        if !self.is_frequent && self.failures >= FREQUENT {
            (self.is_frequent, self.failures) = (true, 0);
        }
    }

    /// For an input that has a trigger.
    fn admits(&mut self) -> bool {
        let is_avoided = self.failures >= FREQUENT && self.failures * MOST_INPUTS_FOR_A_FAILURE >= self.admitted;
        self.offered += 1;
        let admits = !is_avoided || self.offered.is_multiple_of(ADMISSION_PERIOD);
        self.admitted += u64::from(admits);
        admits
    }
}

impl Stage for Avoidance {
    fn begin_batch(&mut self, _: &dyn Source) {
        for (id, count, triggers) in self.shared.findings.triggers_in(&self.backend) {
            let bug = self.bugs.entry(id).or_default();
            bug.see_count(count);
            bug.triggers = triggers;
        }
    }

    /// The sweep makes each of its inputs only once.
    fn admit(&mut self, input: &mut Input) -> bool {
        let has_trigger =
            |bug: &&mut WatchedBug| bug.is_frequent && bug.triggers.iter().any(|it| it.is_in(&input.module));
        input.origin.cell().is_some() || self.bugs.values_mut().filter(has_trigger).all(WatchedBug::admits)
    }

    /// What other targets meet in the meantime says nothing of this one's inputs.
    fn end_turn(&mut self, _: &mut State) -> Result<()> {
        self.bugs.values_mut().for_each(|bug| bug.count = None);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,600 inputs with the trigger are admitted, if one in `period` of them fails.
    fn admitted(period: u64) -> u64 {
        let mut bug = WatchedBug { is_frequent: true, count: Some(0), ..WatchedBug::default() };
        for _ in 0..1600 {
            bug.admits();
            bug.see_count(bug.admitted / period);
        }
        bug.admitted
    }

    #[test]
    fn only_a_trigger_that_mostly_fails_is_avoided_and_never_wholly() {
        assert_eq!([1, 2, 10].map(admitted), [108, 115, 1600]);
    }
}
