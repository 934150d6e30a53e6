//! One input's failure, ready to be recorded.

use irfuzz_llvm::{Backend, Target};

use super::{Finding, Provenance};
use crate::{BaselineOutcome, Class, Classified, Excuse, diagnosis::TraitSet};

pub struct Failure<'a> {
    pub(super) input: &'a [u8],
    pub(super) message: String,
    pub(super) provenance: Provenance,
    pub(super) excuse: Option<&'static Excuse>,
    /// The finding that it would be if it were the first of its kind.
    pub(super) draft: Finding,
}

impl<'a> Failure<'a> {
    pub fn new(input: &'a [u8], Classified { report, excuse }: Classified, target: &Target, backend: &Backend) -> Self {
        let mut draft = Finding::new(&report, target, backend);
        draft.details.excuse = excuse.map(|excuse| excuse.name.into());
        if excuse.is_none() {
            draft.details.traits = Some(TraitSet::of(input, &report.class).with_node(report.unnamed_node()));
        }
        Self { input, draft, excuse, message: report.message, provenance: Provenance::Generated }
    }

    /// Whether it is a bug or an unsupported input. Any other is only counted under its excuse.
    pub(super) fn is_finding(&self) -> bool {
        self.excuse.is_none() || self.draft.class == Class::Unsupported
    }

    pub fn with_provenance(self, provenance: Provenance) -> Self {
        // That the baseline compiles the input shows that a guess was right, or that the input is not merely slow.
        let is_proven = matches!(provenance, Provenance::Guess | Provenance::Unfinished)
            && self.draft.details.baseline_outcome == Some(BaselineOutcome::Passes);
        Self { provenance: if is_proven { Provenance::Generated } else { provenance }, ..self }
    }

    /// Says that the target is a variant of `plain`. The examination then drops the options that the failure does not
    /// need.
    pub fn varied_from(mut self, plain: &Target) -> Self {
        let is_varied = self.draft.is_waiting() && self.draft.llc_args != plain.llc_args();
        self.draft.details.varied_from = is_varied.then(|| plain.llc_args());
        self
    }
}
