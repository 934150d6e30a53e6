//! Tries failures on the baseline, which is the LLVM before the user's change. Only what passes there is a regression.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use anyhow::{Context, Result};
use irfuzz_llvm::{Limits, Pause};

use super::{Failure, Finding, Folder, Provenance};
use crate::{BaselineStanding, Depth, Reproducer, Toolchain, import};

/// It keeps the baseline's processes, which end with the thread that starts them.
pub struct BaselineJudge {
    baseline: Option<Arc<dyn Toolchain>>,
    limits: Limits,
    pause: Option<Arc<dyn Pause>>,
    /// By the oracle and the target. There is none if the baseline lacks either.
    reproducers: HashMap<(String, Vec<String>), Option<Reproducer>>,
}

impl BaselineJudge {
    pub fn new(toolchain: &dyn Toolchain, limits: Limits, pause: Option<Arc<dyn Pause>>) -> Self {
        Self { baseline: toolchain.baseline(), limits, pause, reproducers: HashMap::new() }
    }

    /// Without a baseline, the failure stays as it is.
    pub fn judge<'a>(&mut self, mut failure: Failure<'a>) -> Result<Failure<'a>> {
        let Some(baseline) = self.baseline.clone() else { return Ok(failure) };
        let standing = self.standing(&baseline, &failure.draft, failure.input)?;
        failure.draft.set_baseline(standing, baseline.as_ref());
        // That the baseline compiles it shows that a guess was right.
        if failure.is_regression() && failure.provenance != Provenance::Seed {
            failure.provenance = Provenance::Generated;
        }
        Ok(failure)
    }

    /// For a failure whose input the caller has seen the baseline get right.
    pub fn as_regression<'a>(&self, mut failure: Failure<'a>) -> Failure<'a> {
        self.baseline
            .iter()
            .for_each(|baseline| failure.draft.set_baseline(BaselineStanding::Passes, baseline.as_ref()));
        failure
    }

    /// Tries a finding's inputs, and gives the finding as it is saved afterwards.
    pub fn judge_finding(&mut self, folder: &Folder, finding: Finding) -> Result<Finding> {
        let is_due = |it: &Arc<dyn Toolchain>| finding.details.baseline_llvm != Some(it.identity());
        let Some(baseline) = self.baseline.clone().filter(is_due) else { return Ok(finding) };
        let mut standing = BaselineStanding::NotApplicable;
        // A reduction without the baseline may have slipped from a regression to an old bug.
        for path in [folder.best_input(), folder.input()] {
            let input = import::read(&path).with_context(|| format!("cannot try {}", path.display()))?;
            standing = standing.max(self.standing(&baseline, &finding, &input)?);
        }
        let _lock = folder.lock();
        let mut saved = folder.load()?.context("it is gone")?;
        saved.set_baseline(standing, baseline.as_ref());
        folder.write_report(&saved)?;
        folder.save(&saved).map(|()| saved)
    }

    fn standing(&mut self, baseline: &Arc<dyn Toolchain>, finding: &Finding, input: &[u8]) -> Result<BaselineStanding> {
        let reproducer = match self.reproducers.entry((finding.oracle.clone(), finding.llc_args.clone())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let target = finding.target()?;
                let started = Reproducer::start(
                    Arc::clone(baseline),
                    finding.oracle()?,
                    &target,
                    self.limits,
                    self.pause.clone(),
                );
                entry.insert(started.ok())
            }
        };
        let mismatch = finding.details.wrong_code.as_ref().map(|it| &it.mismatch);
        reproducer.as_mut().map_or(Ok(BaselineStanding::NotApplicable), |it| it.standing(input, mismatch, Depth::Full))
    }

    /// Ends its processes until they are needed again.
    pub fn sleep(&mut self) {
        self.reproducers.clear();
    }
}

impl Finding {
    pub(super) fn set_baseline(&mut self, standing: BaselineStanding, baseline: &dyn Toolchain) {
        self.details.baseline = Some(standing);
        self.details.baseline_llvm = Some(baseline.identity());
        self.rank.set_regression(self.is_regression() && self.is_bug());
    }

    pub(super) fn forget_baseline(&mut self) {
        self.details.baseline = None;
        self.details.baseline_llvm = None;
        self.rank.set_regression(false);
    }
}
