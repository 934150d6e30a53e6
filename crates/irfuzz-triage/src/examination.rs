//! Takes one failure to its verdict: repeats it, asks the baseline, classifies, explains, reduces, confirms and describes
//! it. Campaigns, `findings` and `repro` all come here.

use std::{mem, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Clock, Limits, Target, job};

use crate::{
    BaselineOutcome, BaselineVerdict, Cause, Circumstance, Class, Classified, Corroboration, Depth, Description,
    IrVocabulary, KnownCause, Reduction, Report, Reproducer, Workshop, classify,
    explanation::{Explained, Explainer},
    investigation::Investigation,
    option_reduction::OptionReduction,
    workshop::Nearness,
};

/// A failure gets this many chances to happen again.
const CHANCES: usize = 3;
/// A reduction is done again at most this often.
const MOST_SLIPS: usize = 2;
/// Until it has been reduced, a hang gets the time limit divided by this. It gets the full limit only once.
const UNREDUCED_HANG_DIVISOR: u32 = 40;
/// An input that finishes is still a regression if it breaks the time limit divided by this, and the baseline is this
/// many times as quick again.
const SLOWDOWN: u32 = 10;

#[derive(Clone, Copy)]
pub struct ExaminationOptions {
    /// An input that breaks these is a hang, and not merely slow.
    pub limits: Limits,
    /// The most that one reduction may take.
    pub reduction_time: Duration,
    /// Measures that time, and the examination's slices.
    pub clock: Clock,
}

/// One failure, during its examination.
pub struct Case<'a> {
    /// The reproducer's target loses the options that the failure does not need.
    pub reproducer: Reproducer,
    pub workshop: &'a mut Workshop,
    pub known: &'a [KnownCause],
    /// The input loses its misused intrinsics and the known triggers that it can do without. It gains our caller if that is what LLVM gets wrong.
    pub input: Vec<u8>,
    /// The target that irfuzz drew this one as a variant of.
    pub varied_from: Option<Target>,
    /// Whether a failure that the baseline has too is reduced and described like any other.
    pub describes_old: bool,
    pub vocabulary: &'a IrVocabulary,
    pub reduction_time: Duration,
}

pub enum Examined {
    Bug(Box<ConfirmedBug>),
    /// It is one more failure of the finding with this id. It has been reduced, if it took that to tell.
    Known(String, Box<Report>, Option<Module>),
    Excused(Box<Classified>),
    /// The baseline fails too. This has the reduced input, if it took that to tell.
    Old(BaselineVerdict, Option<Module>),
}

pub struct ConfirmedBug {
    /// On the reduced input, if there is one.
    pub report: Report,
    pub reduced: Option<Module>,
    pub corroboration: Corroboration,
    pub description: Description,
}

impl ConfirmedBug {
    /// The failure with its excuse, if the outside evidence gives it one.
    pub fn excused_by_evidence(&self, backend: &str) -> Option<Classified> {
        let is_denied = self.corroboration.llc_reproduces == Some(false);
        is_denied
            .then(|| classify(self.report.clone(), Circumstance::NotInLlc, backend))
            .filter(|it| it.excuse.is_some())
    }
}

impl Reproducer {
    /// The report on an input, if it fails within a few tries.
    pub(crate) fn recur(&mut self, input: &[u8], limits: Limits) -> Result<Option<Report>> {
        for _ in 0..CHANCES {
            if let Some(report) = self.oracle.check(input, limits, Depth::Full)?.into_report() {
                return Ok(Some(report));
            }
        }
        Ok(None)
    }
}

impl<'a> Case<'a> {
    /// `seen` is the report with which the failure was met.
    pub fn examine(&mut self, seen: Report) -> Result<Examined> {
        job::set_activity("reducing");
        if let Some(report) = self.recur(self.brief_limits(&seen))? {
            let report = self.reproducer.compare(&self.input, report)?;
            if let Some(verdict) = self.verdict_if_old(&report) {
                return Ok(Examined::Old(verdict, None));
            }
            let classified;
            (self.input, classified) = self.reproducer.classify(&self.input, report)?;
            if classified.excuse.is_some() {
                return Ok(Examined::Excused(classified.into()));
            }
            let report = classified.report;
            let input = self.input.clone();
            match self.explainer(&report).explain(&input)? {
                Explained::By(id) => return Ok(Examined::Known(id, report.into(), None)),
                Explained::Not(rest) => rest.iter().for_each(|it| self.input = it.to_string().into()),
            }
            if let Some(examined) = self.reduce(&report)? {
                return Ok(examined);
            }
        }

        // A reduction can lose the failure, or turn a hang into an input that is only slow. The original then stands.
        if let Some(examined) = self.confirm(None)? {
            return Ok(examined);
        }
        if let Some(report) = self.slowdown(&seen)? {
            return self.describe(report, None);
        }
        let circumstance = if seen.class.is_runaway() { Circumstance::Finished } else { Circumstance::NotRepeated };
        // The baseline's verdict was on a failure that is no longer there.
        let report = Report { baseline: None, ..seen };
        Ok(Examined::Excused(classify(report, circumstance, &self.reproducer.backend().name).into()))
    }

    fn brief_limits(&self, report: &Report) -> Limits {
        let divisor = if report.class.is_runaway() { UNREDUCED_HANG_DIVISOR } else { 1 };
        Limits { time: self.reproducer.limits.time / divisor, ..self.reproducer.limits }
    }

    /// Gives the verdict on the reduced input, unless the original must stand.
    ///
    /// Wrong code has no message that would show a slip to another bug. Its cause shows that, if the original does not come
    /// to the culprit. The reduction is then done again, and keeps away from there.
    fn reduce(&mut self, report: &Report) -> Result<Option<Examined>> {
        let met_with = self.reproducer.target.clone();
        let mut avoided = Vec::new();
        loop {
            let Some(reduced) = self.reduce_avoiding(report, &avoided)? else {
                return self.reduce_options(report, None).map(|()| None);
            };
            let (cause, examined) = match self.explainer(report).explain_reduced(&reduced)? {
                Some(known) => {
                    (known.cause.clone(), Examined::Known(known.id.clone(), report.clone().into(), Some(reduced)))
                }
                None => match self.confirm_reduced(report, reduced)? {
                    Some(Examined::Bug(bug)) => (bug.description.cause.clone(), Examined::Bug(bug)),
                    other => return Ok(other),
                },
            };
            if report.class != Class::WrongCode || avoided.len() == MOST_SLIPS {
                return Ok(Some(examined));
            }
            // The sibling of a known pattern is examined, so that the finding comes to name it.
            let needed = if matches!(examined, Examined::Known(..)) { Nearness::Same } else { Nearness::Sibling };
            let nearness = self.workshop.nearness(&cause, &self.input, &met_with, &report.class)?;
            let Some(nearness) = nearness.filter(|it| *it < needed) else { return Ok(Some(examined)) };
            avoided.push((cause, nearness));
            self.change_target(&met_with)?;
        }
    }

    /// No step comes nearer to each of these causes than the original does.
    fn reduce_avoiding(&mut self, report: &Report, avoided: &[(Cause, Nearness)]) -> Result<Option<Module>> {
        job::set_activity("reducing");
        let Self { reproducer, workshop, vocabulary, input, .. } = self;
        let deadline = job::spent().saturating_add(self.reduction_time);
        let target = reproducer.target.clone();
        let mut has_slipped = |module: &Module| {
            for (cause, of_original) in avoided {
                if workshop.nearness(cause, module.to_string().as_bytes(), &target, &report.class)? > Some(*of_original)
                {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let goes_on = &|_| job::spent() < deadline;
        Reduction { reproducer, report, vocabulary, goes_on, has_slipped: Some(&mut has_slipped) }.run(input)
    }

    /// Gives nothing, and keeps the target, if the reduction has lost what matters about the failure.
    fn confirm_reduced(&mut self, report: &Report, reduced: Module) -> Result<Option<Examined>> {
        let met_with = self.reproducer.target.clone();
        self.reduce_options(report, Some(&reduced))?;
        let mut examined = self.confirm(Some(reduced.clone()))?;
        // Wrong code loses an option that leaves its own code the same, but its caller's may be what is wrong.
        if examined.is_none() && report.class == Class::WrongCode && self.reproducer.target != met_with {
            self.change_target(&met_with)?;
            self.reduce_options(report, None)?;
            examined = self.confirm(Some(reduced))?;
        }
        match examined {
            Some(Examined::Old(..)) if report.baseline_outcome() == Some(BaselineOutcome::Passes) => {}
            Some(Examined::Excused(_)) | None => {}
            examined => return Ok(examined),
        }
        self.change_target(&met_with).map(|()| None)
    }

    /// The report on the input, which first gains the oracle's caller if the failure is in that.
    fn recur(&mut self, limits: Limits) -> Result<Option<Report>> {
        match self.reproducer.recur(&self.input, limits)? {
            Some(Report { with_caller: Some(text), .. }) => {
                self.input = text.into();
                Ok(self.reproducer.recur(&self.input, limits)?.filter(|report| report.with_caller.is_none()))
            }
            report => Ok(report),
        }
    }

    fn verdict_if_old(&self, report: &Report) -> Option<BaselineVerdict> {
        report.baseline.clone().filter(|verdict| verdict.outcome == BaselineOutcome::Fails && !self.describes_old)
    }

    fn explainer<'b>(&'b mut self, report: &'b Report) -> Explainer<'b, 'a> {
        Explainer { reproducer: &mut self.reproducer, workshop: self.workshop, known: self.known, report }
    }

    fn reduce_options(&mut self, report: &Report, module: Option<&Module>) -> Result<()> {
        let limits = self.brief_limits(report);
        let input = &module.map_or(self.input.clone(), |module| module.to_string().into());
        let Self { reproducer, varied_from, .. } = self;
        let target = OptionReduction { reproducer, report, input, module, limits }.run(varied_from.as_ref())?;
        self.change_target(&target)
    }

    fn change_target(&mut self, target: &Target) -> Result<()> {
        if *target != self.reproducer.target {
            let other = self.workshop.take(self.reproducer.kind, target)?;
            self.workshop.keep(mem::replace(&mut self.reproducer, other));
        }
        Ok(())
    }

    /// Tries the reduced input, or else the original, under the full limits. Gives nothing unless it fails.
    fn confirm(&mut self, reduced: Option<Module>) -> Result<Option<Examined>> {
        job::set_activity("confirming");
        let input = reduced.as_ref().map_or(self.input.clone(), |module| module.to_string().into());
        let mut failure = None;
        // A failure that comes and goes is worth more tries where it may be a regression.
        let chances = if self.reproducer.toolchain.baseline().is_some() { CHANCES } else { 1 };
        for chance in 0..chances {
            match chance {
                0 => self.reproducer.oracle.renew()?,
                // Each new worker has its heap at another address.
                _ => self.reproducer = self.reproducer.restart(&self.reproducer.target)?,
            }
            failure = self.reproducer.check(&input)?.into_report().filter(|report| report.with_caller.is_none());
            if failure.is_some() {
                break;
            }
        }
        let Some(report) = failure else { return Ok(None) };
        let Some(report) = self.reproducer.compare_steadily(&input, report)? else { return Ok(None) };
        if let Some(verdict) = self.verdict_if_old(&report) {
            return Ok(Some(Examined::Old(verdict, reduced)));
        }
        match classify(report, Circumstance::Plain, &self.reproducer.backend().name) {
            Classified { report, excuse: None } => self.describe(report, reduced).map(Some),
            excused => Ok(Some(Examined::Excused(excused.into()))),
        }
    }

    /// The report on an input that finishes, but takes many times as long as on the baseline.
    fn slowdown(&mut self, seen: &Report) -> Result<Option<Report>> {
        if !seen.class.is_runaway() || self.reproducer.toolchain.baseline().is_none() {
            return Ok(None);
        }
        let [ours, theirs] = [SLOWDOWN, SLOWDOWN * SLOWDOWN]
            .map(|divisor| Limits { time: self.reproducer.limits.time / divisor, ..self.reproducer.limits });
        let verdict = self.reproducer.oracle.check(&self.input, ours, Depth::Full)?;
        let Some(report) = verdict.into_report().filter(|report| report.class.is_runaway()) else { return Ok(None) };
        let baseline = self.reproducer.ask_baseline(&self.input, &report, theirs, Depth::Full)?;
        let reason =
            format!("it takes under {:?} there; here it finishes, but takes over {:?}", theirs.time, ours.time);
        let is_regression = baseline.is_some_and(|verdict| verdict.outcome == BaselineOutcome::Passes);
        Ok(is_regression
            .then(|| Report { baseline: Some(BaselineVerdict::new(BaselineOutcome::Passes, reason)), ..report }))
    }

    /// Gathers the outside evidence on a failure that has happened again, and finds its cause.
    fn describe(&mut self, report: Report, reduced: Option<Module>) -> Result<Examined> {
        job::set_activity("finding the cause");
        let input = &reduced.as_ref().map_or(self.input.clone(), |module| module.to_string().into());
        let Self { reproducer, workshop, known, .. } = self;
        let (cause, corroboration) =
            Investigation { reproducer, workshop, known, report: &report, input }.run(reduced.as_ref())?;
        let mut drawn = reproducer.target.features.clone();
        drawn.retain(|feature| self.varied_from.as_ref().is_some_and(|plain| !plain.features.contains(feature)));
        let description = reproducer.describe(&report, reduced.as_ref(), &corroboration, cause, &drawn)?;
        Ok(Examined::Bug(ConfirmedBug { report, reduced, corroboration, description }.into()))
    }
}
