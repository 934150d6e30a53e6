//! Tries stored findings on the LLVM under test and on its baseline. So a regression fails each job until it is fixed.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use irfuzz_llvm::Limits;
use tracing::warn;

use super::{Finding, Folder, Status};
use crate::{
    BaselineOutcome, BaselineVerdict, Circumstance, Class, Depth, Reproducer, Toolchain, Verdict, applicable, classify,
    import,
};

/// A stored hang has been seen not to finish, so it gets the time limit divided by this.
const HANG_DIVISOR: u32 = 10;

pub struct Retrial {
    /// The toolchain under test, which has a baseline.
    toolchain: Arc<dyn Toolchain>,
    limits: Limits,
    /// The reproducer of the latest finding, which often suits the next.
    reproducer: Option<Reproducer>,
}

impl Retrial {
    pub fn new(toolchain: Arc<dyn Toolchain>, limits: Limits) -> Self {
        Self { toolchain, limits, reproducer: None }
    }

    /// The findings and samples that are new, or whose verdict is that of other builds. Those that can share processes
    /// follow each other.
    pub fn due_in(&self, directory: &Path) -> Result<Vec<(Folder, Finding)>> {
        let baseline = self.toolchain.baseline().map(|baseline| baseline.identity());
        let is_due = |finding: &Finding| match finding.details.baseline_outcome {
            _ if finding.class == Class::Unsupported => false,
            Some(BaselineOutcome::Fails) => finding.details.baseline_llvm != baseline,
            Some(_) => true,
            None => !finding.is_of_builds(self.toolchain.as_ref()),
        };
        let mut due = Folder::all_in(directory)?;
        due.extend(Folder::samples_in(directory)?.into_iter().filter(|(_, sample)| sample.may_be_new()));
        due.retain(|(_, finding)| is_due(finding));
        due.sort_by_cached_key(|(_, finding)| (finding.oracle.clone(), finding.llc_args.clone()));
        Ok(due)
    }

    /// Saves the verdict, and gives the finding with it. Gives `None` if another process has moved the finding.
    pub fn run(&mut self, folder: &Folder, finding: &Finding) -> Result<Option<Finding>> {
        let verdict = match self.verdict(folder, finding) {
            Err(_) if !folder.0.exists() => return Ok(None),
            Err(error) if !finding.may_be_new() => {
                warn!("{} is not tried on the baseline: {error:#}", folder.name());
                return Ok(Some(finding.clone()));
            }
            verdict => verdict.with_context(|| format!("cannot tell whether {} is fixed", folder.name()))?,
        };
        let _lock = folder.lock();
        let Some(mut saved) = folder.load()? else { return Ok(None) };
        saved.set_baseline(verdict);
        saved.set_builds(self.toolchain.as_ref());
        if saved.may_be_new() && saved.details.status != Status::Confirmed {
            // Only the LLVM that a pending finding names examines it.
            saved.details.status = Status::Pending;
            saved.llvm_version = self.toolchain.version().to_string();
        }
        folder.write_report(&saved)?;
        folder.save(&saved).map(|()| Some(saved))
    }

    /// The baseline's verdict on a finding, if the LLVM under test still fails on it.
    fn verdict(&mut self, folder: &Folder, finding: &Finding) -> Result<Option<BaselineVerdict>> {
        let (kind, target) = (finding.oracle()?, finding.target()?);
        let reproducer = match self.reproducer.take().filter(|it| it.kind.name == kind.name && it.target == target) {
            Some(reproducer) => reproducer,
            None => match applicable(Reproducer::start(Arc::clone(&self.toolchain), kind, &target, self.limits))? {
                Ok(reproducer) => reproducer,
                Err(reason) if finding.may_be_new() && !kind.is_llc() => return Err(reason.into()),
                // An LLVM that lacks the target cannot have its bugs.
                Err(_) => return Ok(None),
            },
        };
        let reproducer = self.reproducer.insert(reproducer);
        reproducer.limits.time = self.limits.time / if finding.class.is_runaway() { HANG_DIVISOR } else { 1 };
        let [best, original] = [folder.best_input(), folder.input()];
        let verdict = try_input(reproducer, &best, finding)?;
        if best == original || verdict.as_ref().is_some_and(|verdict| verdict.outcome.is_regression()) {
            return Ok(verdict);
        }
        // A reduction without this baseline may have slipped from a regression to an old bug.
        let of_original = try_input(reproducer, &original, finding)?;
        Ok(of_original.filter(|verdict| verdict.outcome == BaselineOutcome::Passes).or(verdict))
    }
}

fn try_input(reproducer: &mut Reproducer, path: &Path, finding: &Finding) -> Result<Option<BaselineVerdict>> {
    let input = import::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let Ok(input) = reproducer.adapt(&input)? else { return Ok(None) };
    let report = match reproducer.oracle.check(&input, reproducer.limits, Depth::Full)? {
        Verdict::Fails(report) => Some(*report),
        Verdict::Passes if finding.may_be_new() => reproducer.recur(&input, reproducer.limits)?,
        Verdict::Unchecked(reason) if finding.may_be_new() && finding.class == Class::WrongCode => {
            let reason = format!("nothing shows that it is fixed, since {reason}");
            return Ok(Some(BaselineVerdict::new(BaselineOutcome::CannotJudge, reason)));
        }
        _ => None,
    };
    let Some(report) = report else { return Ok(None) };
    let report = match finding.details.status {
        Status::Pending => Some(reproducer.compare(&input, report)?),
        Status::Confirmed | Status::Flaky => reproducer.compare_steadily(&input, report)?,
    };
    let classified = report.map(|report| classify(report, Circumstance::Plain, &reproducer.backend().name));
    Ok(classified.filter(|it| it.excuse.is_none()).and_then(|it| it.report.baseline))
}
