//! Has a pending finding or a sample examined, and saves what comes of that.

use std::sync::Arc;

use anyhow::{Context, Result};
use irfuzz_ir::Module;
use irfuzz_llvm::{Llc, Target};

use super::{
    Failure, Finding, Folder, Status,
    excused::ExcuseLog,
    filing::{Filed, file, file_under},
    folder::{Evidence, MACHINE_TEST, MESSAGE, RIGHT_CODE, TEST, WRONG_CODE},
    lit::LitTest,
};
use crate::{
    BaselineOutcome, BaselineVerdict, Case, Classified, ConfirmedBug, Corroboration, ExaminationOptions, Examined,
    IrVocabulary, KnownCause, Rank, Report, Toolchain, Workshop,
    assembly::{code_of, mnemonics},
    diagnosis::TraitSet,
    files, import,
    oracles::execution::PROGRAM,
};

/// What all the examinations of a run have in common.
#[derive(Clone)]
pub struct Examiner {
    pub toolchain: Arc<dyn Toolchain>,
    pub vocabulary: Arc<IrVocabulary>,
    pub excused: Arc<ExcuseLog>,
}

pub struct ExaminationTask {
    pub folder: Folder,
    pub options: ExaminationOptions,
    pub known: Vec<KnownCause>,
}

#[derive(Default)]
pub struct Conclusion {
    /// Where the failure is filed, if a directory is left of it.
    pub filed: Option<Filed>,
    /// The traits of its own reduced input, if they explain later failures.
    pub traits: Option<TraitSet>,
    /// Whether another process had taken it away.
    pub was_moved: bool,
}

impl Conclusion {
    fn left_in(folder: &Folder, finding: Finding) -> Self {
        Self {
            filed: Some(Filed { folder: folder.clone(), finding, is_new: false, absorbed: Vec::new() }),
            ..Self::default()
        }
    }
}

impl Examiner {
    pub fn examine(&self, task: &ExaminationTask, workshop: &mut Workshop) -> Result<Conclusion> {
        let ExaminationTask { folder, options, known } = task;
        let lock = folder.lock();
        let Some(pending) = folder.load()? else { return Ok(Conclusion { was_moved: true, ..Conclusion::default() }) };
        if !pending.is_waiting() && !pending.lacks_cause() {
            return Ok(Conclusion::left_in(folder, pending));
        }
        let path = folder.best_input();
        let input = import::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let seen = pending.report(folder.read(MESSAGE)?.unwrap_or_default());
        drop(lock);
        let mut case = Case {
            reproducer: workshop.take(pending.oracle()?, &pending.target()?)?,
            workshop,
            known,
            input,
            varied_from: pending.details.varied_from.as_deref().map(Target::from_llc_args).transpose()?,
            describes_old: false,
            vocabulary: &self.vocabulary,
            reduction_time: options.reduction_time,
        };
        let conclusion = self.conclude(folder, &mut case, seen, pending);
        case.workshop.keep(case.reproducer);
        conclusion
    }

    fn conclude(&self, folder: &Folder, case: &mut Case, seen: Report, pending: Finding) -> Result<Conclusion> {
        match case.examine(seen.clone())? {
            Examined::Bug(bug) => self.file_bug(folder, case, *bug),
            Examined::Known(id, report, reduced) => {
                let text = reduced.map(|module| module.to_string());
                let failure = Finding::new(&report, &case.reproducer.target.clone(), case.reproducer.backend());
                let traits =
                    text.as_ref().map(|it| TraitSet::of(it.as_bytes(), &report.class).with_node(report.unnamed_node()));
                match file_under(folder, &id, failure, text.as_deref())? {
                    Some(filed) => Ok(Conclusion { filed: Some(filed), traits, was_moved: false }),
                    None => {
                        case.known = &[];
                        self.conclude(folder, case, seen, pending)
                    }
                }
            }
            // An earlier release has confirmed it, perhaps on another LLVM.
            _ if pending.lacks_cause() => Ok(Conclusion::left_in(folder, pending)),
            Examined::Excused(classified) => self.excuse(folder, case, *classified, &pending),
            Examined::Old(verdict, reduced) => {
                // Only failures that the baseline was seen to have may be taken for this one.
                let explains = pending.details.baseline_outcome == Some(BaselineOutcome::FailsOtherwise);
                let traits =
                    reduced.filter(|_| explains).map(|it| TraitSet::of(it.to_string().as_bytes(), &pending.class));
                Ok(Conclusion { traits, ..self.leave_as_old(folder, verdict)? })
            }
        }
    }

    fn file_bug(&self, folder: &Folder, case: &mut Case, bug: ConfirmedBug) -> Result<Conclusion> {
        let excused = bug.excused_by_evidence(&case.reproducer.backend().name);
        let ConfirmedBug { report, reduced, corroboration, description } = bug;
        let text = reduced.as_ref().map(Module::to_string);
        let best = text.as_ref().map_or(&case.input[..], |text| text.as_bytes());
        let mut evidence =
            Evidence { input: &case.input, message: &report.message, reduced: text.as_deref(), files: Vec::new() };
        let (kind, target) = (case.reproducer.kind, case.reproducer.target.clone());
        let mut finding = Finding::new(&report, &target, case.reproducer.backend());
        finding.describe(description);
        finding.details.targets.clear();
        finding.set_builds(self.toolchain.as_ref());

        let is_denied = corroboration.llc_reproduces == Some(false);
        let traits = Some(TraitSet::of(best, &report.class).with_node(report.unnamed_node()));
        finding.details.status = if excused.is_some() { Status::Flaky } else { Status::Confirmed };
        if let Some(classified) = excused {
            let failure = Failure::new(best, classified, &target, case.reproducer.backend());
            self.excused.record(&failure, self.toolchain.as_ref())?;
        }
        let details = &mut finding.details;
        details.instructions = reduced.as_ref().map(Module::size);
        details.traits.clone_from(&traits);
        details.llc_reproduces = corroboration.llc_reproduces;
        details.command = corroboration.program_command.clone().unwrap_or_else(|| match is_denied {
            true => self.toolchain.own_command(kind, &target, evidence.best_name()),
            false => self.toolchain.command(kind, &target, &report.class, evidence.best_name()),
        });
        details.needs_poisoned_heap = corroboration.needs_poisoned_heap;
        if details.needs_poisoned_heap {
            details.command = Llc::poisoned_command(&details.command);
        }
        if finding.is_bug() {
            evidence.files = further_files(&mut finding, &target, best, corroboration);
        }
        Ok(Conclusion { filed: Some(file(folder, finding, &evidence)?), traits, was_moved: false })
    }

    /// An unsupported input is still a finding. So is one that did not fail again, which becomes flaky.
    fn excuse(
        &self,
        folder: &Folder,
        case: &mut Case,
        classified: Classified,
        pending: &Finding,
    ) -> Result<Conclusion> {
        let is_flaky = classified.has_gone() && !pending.class.is_runaway();
        let target = case.reproducer.target.clone();
        let mut failure = Failure::new(&case.input, classified, &target, case.reproducer.backend());
        failure.draft.oracle.clone_from(&pending.oracle);
        self.excused.record(&failure, self.toolchain.as_ref())?;
        if failure.is_finding() {
            let Failure { input, message, draft: mut finding, .. } = failure;
            let evidence = Evidence { input, message: &message, reduced: None, files: Vec::new() };
            finding.set_builds(self.toolchain.as_ref());
            finding.details.status = Status::Confirmed;
            finding.details.command =
                self.toolchain.command(case.reproducer.kind, &target, &finding.class, evidence.best_name());
            let traits = Some(TraitSet::of(input, &finding.class));
            finding.details.traits.clone_from(&traits);
            return Ok(Conclusion { filed: Some(file(folder, finding, &evidence)?), traits, was_moved: false });
        }
        update_pending(folder, is_flaky, |finding| finding.details.status = Status::Flaky)
    }

    /// What the baseline has too stays pending.
    fn leave_as_old(&self, folder: &Folder, verdict: BaselineVerdict) -> Result<Conclusion> {
        update_pending(folder, true, |finding| {
            finding.rank = Rank::unknown();
            finding.set_baseline(Some(verdict));
            finding.set_builds(self.toolchain.as_ref());
        })
    }
}

/// Changes a finding that is still pending, or removes it. A sample is always removed.
fn update_pending(folder: &Folder, is_kept: bool, change: impl FnOnce(&mut Finding)) -> Result<Conclusion> {
    let _lock = folder.lock();
    let Some(mut finding) = folder.load()? else { return Ok(Conclusion { was_moved: true, ..Conclusion::default() }) };
    if finding.is_waiting() {
        if !is_kept || folder.is_sample() {
            return files::remove_directory(&folder.0).map(|()| Conclusion::default());
        }
        change(&mut finding);
        folder.save(&finding)?;
    }
    Ok(Conclusion::left_in(folder, finding))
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
    let test = ir.map(|ir| LitTest { finding, target, ir }.write(found.wrong_assembly.as_slice()));
    let mut files = vec![(TEST, test), (MACHINE_TEST, found.machine_test)];
    if let Some(details) = &mut finding.details.wrong_code {
        let wrong = found.wrong_assembly.map(|assembly| code_of(&assembly, &module));
        let nearest = found.culprit.as_ref().and_then(|culprit| culprit.right_code.clone());
        let right = nearest.or(found.right_assembly.map(|assembly| code_of(&assembly, &module)));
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
