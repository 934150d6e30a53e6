//! Asks the baseline about an input that fails.

use anyhow::Result;
use irfuzz_exec::Mismatch;

use crate::{BaselineStanding, Class, Depth, Report, Reproducer, Verdict};

/// A regression must fail here and pass on the baseline this often, in new processes. A failure that depends on
/// addresses could otherwise be taken for one.
const ROUNDS: usize = 4;
const ROUNDS_OF_WRONG_CODE: usize = 2;

impl Reproducer {
    /// What this, as the baseline, makes of an input. For wrong code, it must have run the function that goes wrong.
    pub(crate) fn standing(
        &mut self,
        input: &[u8],
        mismatch: Option<&Mismatch>,
        depth: Depth,
    ) -> Result<BaselineStanding> {
        let Ok(input) = self.adapt(input)? else { return Ok(BaselineStanding::NotApplicable) };
        let verdict = self.oracle.check(&input, self.limits, depth)?;
        let verdicts = self.oracle.function_verdicts();
        let has_run =
            |it: &Mismatch| verdicts.iter().any(|(name, verdict)| name.to_string() == it.function && verdict.agrees());
        Ok(match verdict {
            // It may get only our own call of the function wrong.
            Verdict::Passes if self.oracle.own_failing_input().is_some() => BaselineStanding::Fails,
            Verdict::Passes if mismatch.is_none_or(has_run) => BaselineStanding::Passes,
            Verdict::Fails(_) => BaselineStanding::Fails,
            _ => BaselineStanding::NotApplicable,
        })
    }

    /// The same oracle and target on the baseline, if there is one that has them.
    pub(crate) fn on_baseline(&self) -> Option<Self> {
        Self::start(self.toolchain.baseline()?, self.kind, &self.target, self.limits, self.pause.clone()).ok()
    }

    /// There is none without a baseline.
    pub fn baseline_standing(&self, input: &[u8], report: &Report) -> Result<Option<BaselineStanding>> {
        if self.toolchain.baseline().is_none() {
            return Ok(None);
        }
        let standing = self.on_baseline().map(|mut it| it.standing(input, report.mismatch.as_ref(), Depth::Full));
        Ok(Some(standing.transpose()?.unwrap_or(BaselineStanding::NotApplicable)))
    }

    /// Whether an input that has just failed fails again and again, and passes on the baseline each time.
    pub(crate) fn is_steady_regression(&self, input: &[u8], report: &Report) -> Result<bool> {
        let rounds = match report.class {
            Class::Hang | Class::OutOfMemory => 1,
            Class::WrongCode => ROUNDS_OF_WRONG_CODE,
            _ => ROUNDS,
        };
        for round in 0..rounds {
            if self.baseline_standing(input, report)? != Some(BaselineStanding::Passes)
                || round > 0 && self.restart(&self.target)?.check(input)?.report().is_none()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
