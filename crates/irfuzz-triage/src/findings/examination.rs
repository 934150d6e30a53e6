//! Reduces and confirms a pending finding, and files it under the signature that it turns out to have.

use std::{mem, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Llvm, Pause, Target};

use super::{Finding, Folder, Status, folder::Evidence};
use crate::{Class, Depth, JobContext, Oracle, OracleKind, Report, Reproducer, files, import};

/// A failure gets this many chances to happen again.
const CHANCES: usize = 3;
/// Until it has been reduced, a hang gets the time limit divided by this. It gets the full limit only once.
const UNREDUCED_HANG_DIVISOR: u32 = 40;

/// Where an examination gets its oracles: from an LLVM, or from a fake in a test.
pub trait Toolchain: Send + Sync {
    /// The oracle's processes must stop whenever the pause is due.
    fn oracle(
        &self,
        kind: &OracleKind,
        target: &Target,
        limits: Limits,
        pause: Arc<dyn Pause>,
    ) -> Result<Box<dyn Oracle>>;
}

impl Toolchain for Llvm {
    fn oracle(
        &self,
        kind: &OracleKind,
        target: &Target,
        limits: Limits,
        pause: Arc<dyn Pause>,
    ) -> Result<Box<dyn Oracle>> {
        (kind.start)(&self.with_pause(pause), target, limits)
    }
}

#[derive(Clone)]
pub struct ExaminationOptions {
    pub toolchain: Arc<dyn Toolchain>,
    /// An input that breaks these is a hang, and not merely slow.
    pub limits: Limits,
    /// The most that one reduction may take.
    pub reduction_time: Duration,
}

/// The finding as it is after its examination, and where. There is none if its input was merely slow.
pub type Examined = Option<(Folder, Finding)>;

pub fn examine(folder: &Folder, options: &ExaminationOptions, job: Arc<JobContext>) -> Result<Examined> {
    let lock = folder.lock();
    let Some(pending) = folder.load()? else { return Ok(None) };
    if !pending.is_waiting() {
        return Ok(Some((folder.clone(), pending)));
    }
    let input =
        import::read(&folder.input()).with_context(|| format!("cannot examine {}", folder.input().display()))?;
    drop(lock);
    let case = Case { kind: pending.oracle()?, target: pending.target()?, pending, input, options, job };
    case.examine(folder)
}

/// One pending finding, during its examination.
struct Case<'a> {
    pending: Finding,
    input: Vec<u8>,
    kind: &'static OracleKind,
    target: Target,
    options: &'a ExaminationOptions,
    job: Arc<JobContext>,
}

impl Case<'_> {
    fn examine(mut self, folder: &Folder) -> Result<Examined> {
        self.job.set_activity("reducing");
        let reduced = self.reduce()?;
        let reduced_text = reduced.as_ref().map(Module::to_string);

        self.job.set_activity("confirming");
        // A reduction can lose the failure, or turn a hang into an input that is only slow. The original then stands.
        let candidates = reduced_text.as_deref().map(Some).into_iter().chain([None]);
        for text in candidates {
            let input = text.map_or(&self.input[..], str::as_bytes);
            // A new process has nothing left over from other inputs.
            let mut reproducer = self.start(&self.target)?;
            let Some(report) = reproducer.judge(input)?.into_report() else { continue };
            let mut finding = Finding::new(&report, &self.target, reproducer.backend());
            finding.details.instructions = text.and(reduced.as_ref()).map(Module::size);
            let finding = match known_cause(folder, &finding)? {
                Some(cause) => Finding { count: 0, ..cause },
                None => corroborated(finding, &mut reproducer, input, &report)?,
            };
            return file(folder, finding, &Evidence { input: &self.input, message: &report.message, reduced: text })
                .map(Some);
        }
        dismiss(folder)
    }

    fn start(&self, target: &Target) -> Result<Reproducer> {
        let limits = self.options.limits;
        Ok(Reproducer { oracle: self.options.toolchain.oracle(self.kind, target, limits, self.job.clone())?, limits })
    }

    /// The report on an input, if it fails under a limit that is short for a hang.
    fn check_briefly(&self, reproducer: &mut Reproducer, input: &[u8]) -> Result<Option<Report>> {
        let mut limits = self.options.limits;
        if self.pending.class.is_runaway() {
            limits.time /= UNREDUCED_HANG_DIVISOR;
        }
        Ok(reproducer.oracle.check(input, limits, Depth::Full)?.into_report())
    }

    /// Reduces the input, if it fails again, and drops the options of the target that the failure does not need.
    fn reduce(&mut self) -> Result<Option<Module>> {
        let mut reproducer = self.start(&self.target)?;
        let mut chances = (0..CHANCES).map(|_| self.check_briefly(&mut reproducer, &self.input));
        let Some(report) = chances.find_map(Result::transpose).transpose()? else { return Ok(None) };

        let deadline = self.job.spent().saturating_add(self.options.reduction_time);
        let reduced = match report.class {
            Class::Unsupported => None,
            _ => reproducer.reduce(&self.input, &report, || self.job.spent() < deadline)?,
        };
        let smallest = reduced.as_ref().map_or(self.input.clone(), |module| module.to_string().into());
        self.target = self.plainest_target(&mut reproducer, &smallest, &report)?;
        Ok(reduced)
    }

    fn plainest_target(&self, reproducer: &mut Reproducer, input: &[u8], report: &Report) -> Result<Target> {
        // A target that LLVM refuses counts as one on which the input does not fail.
        let fails_for = |target: &Target| {
            let other = self.start(target).and_then(|mut reproducer| self.check_briefly(&mut reproducer, input));
            other.is_ok_and(|other| other.is_some_and(|other| report.is_kept_by(&other)))
        };
        let mut target = self.target.clone();
        if let Some(plain) = self.pending.details.varied_from.as_deref().map(Target::from_llc_args).transpose()? {
            while let Some(step) = target.steps_towards(&plain).into_iter().find(fails_for) {
                target = step;
            }
        }
        // `-mcpu=native` means another CPU to whoever reads the report. The host's features stay only if they are needed.
        let on_host = target.on_host(&reproducer.backend().host);
        if on_host != target {
            target = Some(Target { cpu: on_host.cpu.clone(), ..target }).filter(fails_for).unwrap_or(on_host);
        }
        Ok(target)
    }
}

/// The confirmed wrong code that explains this finding, if there is any.
fn known_cause(folder: &Folder, finding: &Finding) -> Result<Option<Finding>> {
    if finding.class != Class::WrongCode {
        return Ok(None);
    }
    let all = Folder::all_in(folder.0.parent().context("a finding has no directory")?)?;
    Ok(all.into_iter().map(|(_, other)| other).find(|other| other.explains(finding)))
}

/// Adds the oracle's outside evidence, and the status that follows from it.
fn corroborated(mut finding: Finding, reproducer: &mut Reproducer, input: &[u8], report: &Report) -> Result<Finding> {
    if finding.is_waiting() {
        let corroboration = reproducer.oracle.corroborate(input, report, reproducer.limits)?;
        finding.details.llc_reproduces = corroboration.llc_reproduces;
        if let Some(wrong_code) = &mut finding.details.wrong_code {
            wrong_code.program_command = corroboration.program_command;
            wrong_code.others = corroboration.others;
        }
    }
    finding.details.status =
        if finding.details.llc_reproduces == Some(false) { Status::Flaky } else { Status::Confirmed };
    Ok(finding)
}

/// Marks a failure that did not happen again as flaky, or removes it if its input was merely slow.
fn dismiss(folder: &Folder) -> Result<Examined> {
    let _lock = folder.lock();
    let Some(mut finding) = folder.load()? else { return Ok(None) };
    if finding.is_waiting() {
        if finding.class.is_runaway() {
            return files::remove_directory(&folder.0).map(|()| None);
        }
        finding.details.status = Status::Flaky;
        folder.save(&finding)?;
    }
    Ok(Some((folder.clone(), finding)))
}

/// Moves the finding to the directory of its signature. If one is there already, the better of the two stays.
fn file(old: &Folder, mut finding: Finding, evidence: &Evidence) -> Result<(Folder, Finding)> {
    let _lock = old.lock();
    let folder = Folder(old.0.with_file_name(finding.id()));
    let is_moved = folder.0 != old.0;
    let mut there = folder.load()?;
    let is_better = there.as_ref().is_none_or(|there| finding.merit() > there.merit());
    if let Some(there) = there.as_mut().filter(|_| !is_better) {
        mem::swap(&mut finding, there);
    }
    for other in there.into_iter().chain(if is_moved { old.load()? } else { None }) {
        finding.count += other.count;
        finding.details.backends.extend(other.details.backends);
    }
    if is_better { folder.replace(&finding, evidence) } else { folder.save(&finding) }?;
    if is_moved {
        files::remove_directory(&old.0)?;
    }
    Ok((folder, finding))
}
