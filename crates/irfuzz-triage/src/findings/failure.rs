//! One input's failure, ready to be recorded.

use irfuzz_llvm::{Backend, Target};

use super::{Finding, Provenance};
use crate::{Report, diagnosis::Clues};

pub struct Failure<'a> {
    pub(super) input: &'a [u8],
    pub(super) message: String,
    pub(super) provenance: Provenance,
    /// The finding that it would be if it were the first of its kind.
    pub(super) draft: Finding,
}

impl<'a> Failure<'a> {
    pub fn new(input: &'a [u8], report: Report, target: &Target, backend: &Backend) -> Self {
        let mut draft = Finding::new(&report, target, backend);
        if draft.is_waiting() {
            draft.details.clues = Some(Clues::of_text(input).with_node(report.unnamed_node()));
        }
        Self { input, draft, message: report.message, provenance: Provenance::Generated }
    }

    pub fn is_regression(&self) -> bool {
        self.draft.is_regression()
    }

    pub fn with_provenance(self, provenance: Provenance) -> Self {
        Self { provenance, ..self }
    }

    /// Says that the target is a variant of `plain`. The examination then drops the options that the failure does not
    /// need.
    pub fn varied_from(mut self, plain: &Target) -> Self {
        let is_varied = self.draft.is_waiting() && self.draft.llc_args != plain.llc_args();
        self.draft.details.varied_from = is_varied.then(|| plain.llc_args());
        self
    }
}
