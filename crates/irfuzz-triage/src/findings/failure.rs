//! One input's failure, ready to be recorded.

use irfuzz_llvm::{Backend, Target};

use super::Finding;
use crate::Report;

pub struct Failure<'a> {
    pub(super) input: &'a [u8],
    pub(super) message: String,
    /// The finding that it would be if it were the first of its kind.
    pub(super) draft: Finding,
}

impl<'a> Failure<'a> {
    pub fn new(input: &'a [u8], mut report: Report, target: &Target, backend: &Backend) -> Self {
        let is_called = |prefix: &String| String::from_utf8_lossy(input).contains(&format!("@{prefix}"));
        report.signature.may_be_misuse =
            report.may_be_misuse() && backend.intrinsic_prefix.as_ref().is_some_and(is_called);
        Self { input, draft: Finding::new(&report, target, backend), message: report.message }
    }

    /// Says that the target is a variant of `plain`. The examination then drops the options that the failure does not
    /// need.
    pub fn varied_from(mut self, plain: &Target) -> Self {
        let is_varied = self.draft.is_waiting() && self.draft.llc_args != plain.llc_args();
        self.draft.details.varied_from = is_varied.then(|| plain.llc_args());
        self
    }
}
