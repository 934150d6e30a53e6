//! Hands the inputs that have compiled to the further oracles, to the baseline and to execution.

use std::{mem, rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::Trace;
use rand::RngExt;

use super::{
    comparison::{CodeDifference, Promise},
    execution::Execution,
    feedback::Feedback,
    pursuit::LEAD_WEIGHT,
};
use crate::{focus::LeadKind, stats::Executed, sweep::SweptCell};

/// This share of the inputs that cover nothing new go to the further oracles too.
const SCREENED_SHARE: f64 = 0.05;

impl Feedback {
    /// With a baseline, the oracles' time is for the inputs that reach what has changed.
    pub fn submit_to_oracles(&mut self, module: &Rc<Module>, trace: &Trace, is_new: bool, cell: Option<SweptCell>) {
        let promise = self.pursuit.as_mut().map(|it| it.follow(module, trace, is_new, &mut self.generation.leads));
        let has_baseline = self.shared.fixed.is_some();
        if promise == Some(Promise::Rare) || is_new && !has_baseline {
            self.screening.submit_first(module);
        } else if self.generation.rng.random_bool(SCREENED_SHARE) {
            self.screening.submit_last(module);
        }
        // Where the baseline lacks the target, any input may have new code.
        let is_uncompared = is_new && self.pursuit.as_ref().is_some_and(|pursuit| pursuit.comparison.is_none());
        if let Some(execution) = self.execution.as_mut().filter(|_| self.shared.options.execute || is_uncompared) {
            execution.submit(module, self.covered.unchecked_in(trace), cell);
        }
    }

    /// With a baseline a seed is run even without `--execute`, and whatever its code is there.
    pub fn submit_seed(&mut self, module: &Rc<Module>, trace: &Trace) {
        if let Some(pursuit) = self.pursuit.as_mut().filter(|_| self.shared.findings.vocabulary.admits(module)) {
            pursuit.follow(module, trace, true, &mut self.generation.leads);
        }
        self.screening.submit_seed(module);
        self.execution.iter_mut().for_each(|execution| execution.submit_seed(module, self.covered.unchecked_in(trace)));
    }

    /// Puts the seeds that still wait to the further oracles, and runs them.
    pub fn check_waiting_seeds(&mut self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        while shared.options.triage_share > 0.0 && self.screening.has_seeds() && !shared.clock.is_stopped() {
            self.screening.screen_one_batch(&mut self.stats)?;
        }
        while self.execution.as_ref().is_some_and(Execution::has_seeds) && !shared.clock.is_stopped() {
            self.execute_waiting()?;
        }
        Ok(())
    }

    /// An input whose code differs from the baseline's is the best lead, and every oracle gets it first.
    pub fn compare_with_baseline(&mut self, elapsed: Duration) -> Result<()> {
        let Some(comparison) = self.pursuit.as_mut().and_then(|it| it.comparison.as_mut()) else { return Ok(()) };
        for difference in comparison.run_batch(elapsed, &mut self.recorder)? {
            let CodeDifference { module, kind, .. } = &difference;
            if let Some(kind) = *kind
                && self.generation.leads.add(module, [(LeadKind::Difference(kind), LEAD_WEIGHT)])
            {
                self.job.directory.add_to_corpus(&module.to_string())?;
            }
            self.screening.submit_first(module);
            match &mut self.execution {
                Some(execution) => execution.submit_lead(difference),
                None => difference.fix.into_iter().try_for_each(|fix| fix.record(&self.shared))?,
            }
        }
        Ok(())
    }

    pub fn execute_if_due(&mut self) -> Result<()> {
        let Some(execution) = &mut self.execution else { return Ok(()) };
        execution.vary_arguments(&mut self.generation.rng);
        if execution.is_due() { self.execute(Execution::run) } else { Ok(()) }
    }

    pub fn execute_waiting(&mut self) -> Result<()> {
        self.execute(Execution::run_last)
    }

    fn execute(&mut self, run: fn(&mut Execution) -> Result<Executed>) -> Result<()> {
        let Some(execution) = &mut self.execution else { return Ok(()) };
        let counts = run(execution)?;
        if self.shared.options.execute || counts.functions > 0 {
            self.stats.add_executed(counts);
        }
        self.take_checked_patterns();
        Ok(())
    }

    pub fn take_checked_patterns(&mut self) {
        let execution = self.execution.as_mut().filter(|_| self.shared.options.execute);
        let Some(checked) = execution.map(|it| mem::take(&mut it.checked)) else { return };
        self.covered.add_checked(&checked);
        self.generation.directed.iter_mut().for_each(|generator| generator.add_checked(&checked));
    }
}
