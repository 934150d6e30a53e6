//! Reduces and confirms a pending finding or a sample, and works out which bug it is.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Target};

use super::{
    Finding, Folder, Status,
    filing::{Filed, file},
    folder::{Evidence, RIGHT_CODE, TEST, WRONG_CODE},
    lit::LitTest,
};
use crate::{
    BaselineStanding, Class, Corroboration, Depth, IrVocabulary, JobContext, Rank, Report, Reproducer, Toolchain,
    Verdict,
    assembly::{code_of, mnemonics},
    diagnosis::Clues,
    files, import,
    oracles::execution::PROGRAM,
};

/// A failure gets this many chances to happen again.
const CHANCES: usize = 3;
/// Until it has been reduced, a hang gets the time limit divided by this. It gets the full limit only once.
const UNREDUCED_HANG_DIVISOR: u32 = 40;

#[derive(Clone, Copy)]
pub struct ExaminationOptions {
    /// An input that breaks these is a hang, and not merely slow.
    pub limits: Limits,
    /// The most that one reduction may take.
    pub reduction_time: Duration,
}

/// Gives nothing if the input was merely slow, or was a sample that did not fail again.
pub fn examine(
    folder: &Folder,
    toolchain: Arc<dyn Toolchain>,
    vocabulary: Arc<IrVocabulary>,
    options: ExaminationOptions,
    job: Arc<JobContext>,
) -> Result<Option<Filed>> {
    let lock = folder.lock();
    let Some(pending) = folder.load()? else { return Ok(None) };
    if !pending.is_waiting() {
        return Ok(Some(Filed { folder: folder.clone(), finding: pending, clues: None, is_new: false }));
    }
    let input = import::read(&folder.input()).with_context(|| format!("cannot read {}", folder.input().display()))?;
    drop(lock);
    job.set_activity("reducing");
    let reproducer =
        Reproducer::start(toolchain, pending.oracle()?, &pending.target()?, options.limits, Some(job.clone()))?;
    Case { target: pending.target()?, pending, input, reproducer, vocabulary, options, job }.examine(folder)
}

/// One failure, during its examination.
struct Case {
    pending: Finding,
    /// It loses its misused intrinsics, and gains our caller if that is what LLVM gets wrong.
    input: Vec<u8>,
    /// It loses the options that the failure does not need.
    target: Target,
    reproducer: Reproducer,
    vocabulary: Arc<IrVocabulary>,
    options: ExaminationOptions,
    job: Arc<JobContext>,
}

impl Case {
    fn examine(mut self, folder: &Folder) -> Result<Option<Filed>> {
        let mut reduced = None;
        if let Some(mut report) = self.recur()? {
            let standing = self.reproducer.baseline_standing(&self.input, &report)?;
            if let Some(standing) = standing.filter(|it| *it != BaselineStanding::Passes) {
                return self.leave_as_old(folder, standing);
            }
            if standing.is_none() || report.may_be_luck() {
                (self.input, report) = self.reproducer.without_misuse(&self.input, report)?;
            }
            if report.class == Class::Unsupported {
                return self.conclude(folder, &report, None).map(Some);
            }
            reduced = self.reduce(&report)?;
        }

        self.job.set_activity("confirming");
        // A reduction can lose the failure, or turn a hang into an input that is only slow. The original then stands.
        for module in reduced.into_iter().map(Some).chain([None]) {
            // A new process has nothing left over from other inputs.
            self.reproducer = self.reproducer.restart(&self.target)?;
            let input = module.as_ref().map_or(self.input.clone(), |module| module.to_string().into());
            if let Some(report) = self.reproducer.check(&input)?.into_report()
                && (self.reproducer.toolchain.baseline().is_none()
                    || self.reproducer.is_steady_regression(&input, &report)?)
            {
                return self.conclude(folder, &report, module.as_ref()).map(Some);
            }
        }
        dismiss(folder)
    }

    /// What is no regression stays pending.
    fn leave_as_old(&self, folder: &Folder, standing: BaselineStanding) -> Result<Option<Filed>> {
        let _lock = folder.lock();
        let Some((mut finding, baseline)) = folder.load()?.zip(self.reproducer.toolchain.baseline()) else {
            return Ok(None);
        };
        if folder.is_sample() {
            return files::remove_directory(&folder.0).map(|()| None);
        }
        finding.rank = Rank::unknown();
        finding.set_baseline(standing, baseline.as_ref());
        folder.save(&finding)?;
        Ok(Some(Filed { folder: folder.clone(), finding, clues: None, is_new: false }))
    }

    /// The report on the input, if it fails again.
    fn recur(&mut self) -> Result<Option<Report>> {
        let limits = self.brief_limits();
        for _ in 0..CHANCES {
            if let Some(report) = self.reproducer.oracle.check(&self.input, limits, Depth::Full)?.into_report() {
                return Ok(Some(report));
            }
            if let Some(module) = self.reproducer.oracle.own_failing_input() {
                self.input = module.to_string().into();
            }
        }
        Ok(None)
    }

    fn brief_limits(&self) -> Limits {
        let divisor = if self.pending.class.is_runaway() { UNREDUCED_HANG_DIVISOR } else { 1 };
        Limits { time: self.options.limits.time / divisor, ..self.options.limits }
    }

    /// Also drops the options of the target that the failure does not need.
    fn reduce(&mut self, report: &Report) -> Result<Option<Module>> {
        let deadline = self.job.spent().saturating_add(self.options.reduction_time);
        let reduced = self.reproducer.reduce(&self.input, report, &self.vocabulary, || self.job.spent() < deadline)?;
        let smallest = reduced.as_ref().map_or(self.input.clone(), |module| module.to_string().into());
        let host = self.reproducer.backend().host.clone();
        // A target that LLVM refuses counts as one on which the input does not fail.
        let fails_for = |target: &Target| {
            let Ok(mut other) = self.reproducer.restart(target) else { return false };
            let verdict = other.oracle.check(&smallest, self.brief_limits(), Depth::Full);
            verdict.ok().and_then(Verdict::into_report).is_some_and(|again| {
                report.is_kept_by(&again)
                    && matches!(other.baseline_standing(&smallest, &again), Ok(None | Some(BaselineStanding::Passes)))
            })
        };
        let mut target = self.target.clone();
        if let Some(plain) = self.varied_from()? {
            while let Some(step) = target.steps_towards(&plain).into_iter().find(fails_for) {
                target = step;
            }
        }
        // `-mcpu=native` means another CPU to whoever reads the report. The host's features stay only if they are
        // needed.
        let on_host = target.on_host(&host);
        if on_host != target {
            target = Some(Target { cpu: on_host.cpu.clone(), ..target }).filter(fails_for).unwrap_or(on_host);
        }
        self.target = target;
        Ok(reduced)
    }

    fn varied_from(&self) -> Result<Option<Target>> {
        Ok(self.pending.details.varied_from.as_deref().map(Target::from_llc_args).transpose()?)
    }

    /// Gathers the outside evidence on a failure that has happened again, and files it.
    fn conclude(mut self, folder: &Folder, report: &Report, reduced: Option<&Module>) -> Result<Filed> {
        let text = reduced.map(Module::to_string);
        let best = text.as_ref().map_or(&self.input[..], |text| text.as_bytes());
        let corroboration = match report.class {
            Class::Unsupported => Corroboration::default(),
            _ => self.reproducer.oracle.corroborate(best, report, self.options.limits)?,
        };
        let mut drawn = self.target.features.clone();
        let plain = self.varied_from()?;
        drawn.retain(|feature| plain.as_ref().is_some_and(|plain| !plain.features.contains(feature)));

        let mut finding = Finding::new(report, &self.target, self.reproducer.backend());
        finding.describe(self.reproducer.describe(report, reduced, &corroboration, &drawn)?);
        let mut evidence =
            Evidence { input: &self.input, message: &report.message, reduced: text.as_deref(), files: Vec::new() };
        let Reproducer { toolchain, kind, .. } = &self.reproducer;
        let details = &mut finding.details;
        details.instructions = reduced.map(Module::size);
        details.clues = Some(Clues::of_text(best).with_node(report.unnamed_node()));
        details.llc_reproduces = corroboration.llc_reproduces;
        details.status = if details.llc_reproduces == Some(false) { Status::Flaky } else { Status::Confirmed };
        details.command = (corroboration.program_command.clone())
            .unwrap_or_else(|| toolchain.command(kind, &self.target, &report.class, evidence.best_name()));
        toolchain.baseline().inspect(|baseline| finding.set_baseline(BaselineStanding::Passes, baseline.as_ref()));
        if finding.is_bug() {
            evidence.files = further_files(&mut finding, &self.target, best, corroboration);
        }
        file(folder, finding, &evidence)
    }
}

/// The lit test, and for wrong code the program and the listings. What those show is added to the finding.
fn further_files(
    finding: &mut Finding,
    target: &Target,
    input: &[u8],
    found: Corroboration,
) -> Vec<(&'static str, String)> {
    let ir = str::from_utf8(input).ok().filter(|_| !import::is_bitcode(input));
    let module = ir.and_then(|text| irfuzz_ir::parse(text).ok()).unwrap_or_default();
    let test = ir.map(|ir| {
        let wrong_assembly = found.wrong_assembly.as_deref();
        LitTest { finding, target, ir, module: &module }
            .without_right_version(wrong_assembly, found.right_assembly.as_ref())
    });
    let mut files = vec![(TEST, test)];
    if let Some(details) = &mut finding.details.wrong_code {
        let wrong = found.wrong_assembly.map(|assembly| code_of(&assembly, &module));
        let nearest = found.culprit.as_ref().and_then(|culprit| culprit.right_code.clone());
        let right = nearest.or(found.right_assembly.map(|(_, assembly)| code_of(&assembly, &module)));
        if let Some((wrong, right)) = wrong.as_ref().zip(right.as_ref()) {
            details.suspects = mnemonics(wrong).difference(&mnemonics(right)).map(|&it| it.into()).collect();
        }
        details.evidence = found.culprit.map(|culprit| culprit.evidence);
        details.others = found.others;
        details.program_command = found.program_command;
        let program = details.mismatch.reproducer.as_ref().map(|text| text.trim_start().into());
        files.extend([(WRONG_CODE, wrong), (RIGHT_CODE, right), (PROGRAM, program)]);
    }
    files.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

/// Marks a failure that did not happen again as flaky. It is removed if it was merely slow, or only a sample.
fn dismiss(folder: &Folder) -> Result<Option<Filed>> {
    let _lock = folder.lock();
    let Some(mut finding) = folder.load()? else { return Ok(None) };
    if finding.is_waiting() {
        if finding.class.is_runaway() || folder.is_sample() {
            return files::remove_directory(&folder.0).map(|()| None);
        }
        finding.details.status = Status::Flaky;
        folder.save(&finding)?;
    }
    Ok(Some(Filed { folder: folder.clone(), finding, clues: None, is_new: false }))
}
