//! Finds out by experiment whether a failure is that of a bug which is known, so that it need not be examined.

use anyhow::Result;
use irfuzz_ir::Module;

use crate::{
    BaselineOutcome, Cause, Depth, Priority, Rank, Report, Reproducer, Verdict, Workshop, cause::Trigger,
    workshop::Nearness,
};

/// At most this many causes are tried on one input.
const MOST_TRIED: usize = 12;

/// A cause of a confirmed finding, on the build under test.
#[derive(Clone)]
pub struct KnownCause {
    pub id: String,
    pub cause: Cause,
    pub priority: Priority,
    pub baseline_outcome: Option<BaselineOutcome>,
}

pub enum Explained {
    /// The id of the finding.
    By(String),
    /// The failure may be a new bug. The module is the input without the known triggers that it does not need.
    Not(Option<Module>),
}

pub struct Explainer<'a, 'k> {
    pub reproducer: &'a mut Reproducer,
    pub workshop: &'a mut Workshop,
    pub known: &'k [KnownCause],
    pub report: &'a Report,
}

impl<'k> Explainer<'_, 'k> {
    /// For an input as it was met.
    pub fn explain(&mut self, input: &[u8]) -> Result<Explained> {
        let module = if self.known.is_empty() { None } else { self.reproducer.import(input)?.ok() };
        let Some(mut module) = module else { return Ok(Explained::Not(None)) };
        let mut is_changed = false;
        for (known, trigger) in self.candidates(&module) {
            if !trigger.is_in(&module) {
                continue;
            }
            let may_stand = self.may_stand_for(known, &module);
            if may_stand && self.is_repaired(&known.cause, &module)? {
                return Ok(Explained::By(known.id.clone()));
            }
            let Some(rest) = trigger.taken_out_of(&module) else { continue };
            if self.reproducer.still_fails(&rest, self.report, Depth::Reducing)? {
                (module, is_changed) = (rest, true);
            } else if may_stand
                // A new bug may need a known one's operation, but seldom its convention or its metadata.
                && (trigger.is_of_mode() || known.cause.pattern.is_some())
                && self.is_alike(known, &module)?
                && self.passes(&rest)?
            {
                return Ok(Explained::By(known.id.clone()));
            }
        }
        Ok(Explained::Not(Some(module).filter(|_| is_changed)))
    }

    /// The cause that a reduced input is one more failure of.
    pub fn explain_reduced(&mut self, reduced: &Module) -> Result<Option<&'k KnownCause>> {
        for (known, trigger) in self.candidates(reduced) {
            if self.may_stand_for(known, reduced)
                && (self.is_repaired(&known.cause, reduced)?
                    || trigger.is_all_of(reduced) && self.is_alike(known, reduced)?)
            {
                return Ok(Some(known));
            }
        }
        Ok(None)
    }

    /// Those with the same symptom are first. An old bug does not explain a regression.
    fn candidates(&self, module: &Module) -> Vec<(&'k KnownCause, &'k Trigger)> {
        let comparable = self.known.iter().filter(|it| it.baseline_outcome == self.report.baseline_outcome());
        let mut all = Vec::from_iter(comparable.filter_map(|it| Some((it, it.cause.trigger.as_ref()?))));
        let symptom = self.report.signature.group();
        all.retain(|(known, trigger)| {
            (known.cause.symptom == symptom || known.cause.repair.is_some()) && trigger.is_in(module)
        });
        all.sort_by_key(|(known, _)| known.cause.symptom != symptom);
        all.truncate(MOST_TRIED);
        all
    }

    /// An input that front ends are likelier to emit is examined, so that it becomes the finding's main one.
    fn may_stand_for(&self, known: &KnownCause, module: &Module) -> bool {
        known.priority >= Rank::of(module, &self.reproducer.target).priority
    }

    fn passes(&mut self, module: &Module) -> Result<bool> {
        let verdict = self.reproducer.check_candidate(module, self.report, Depth::Reducing)?;
        Ok(matches!(verdict, Verdict::Passes))
    }

    fn is_repaired(&mut self, cause: &Cause, module: &Module) -> Result<bool> {
        let Some(repair) = cause.repair else { return Ok(false) };
        let verdict =
            self.reproducer.with_detour(repair, |it| it.check_candidate(module, self.report, Depth::Reducing))?;
        Ok(matches!(verdict, Verdict::Passes))
    }

    /// Whether all that can be seen without a repair says that the module has this bug.
    fn is_alike(&mut self, KnownCause { cause, .. }: &KnownCause, module: &Module) -> Result<bool> {
        let Report { class, signature, .. } = self.report;
        if cause.repair.is_some()
            || cause.symptom != signature.group()
            || cause.node.as_deref() != self.report.unnamed_node()
        {
            return Ok(false);
        }
        // A sibling of the pattern may need a fix of its own. It is examined, so that the finding comes to name it.
        let nearness = self.workshop.nearness(cause, module.to_string().as_bytes(), &self.reproducer.target, class)?;
        Ok(cause.pattern.is_none() || nearness == Some(Nearness::Same))
    }
}
