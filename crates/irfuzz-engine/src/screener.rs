//! One oracle for one target, whose objections become findings.

use std::{borrow::Borrow, sync::Arc};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, EMPTY, Target, Trace};
use irfuzz_triage::{Artifacts, Depth, OracleKind, Provenance, Report, Verdict, applicable};

use crate::{
    Shared,
    batch::{BatchOutcome, BatchRunner, Shortcuts, SuspectAction, ThroughOracle},
    recorder::{Recorder, Sighting},
};

pub struct Screener {
    compiler: ThroughOracle,
    recorder: Recorder,
}

/// What became of one input.
pub enum Screened {
    Passed,
    Unchecked,
    /// Holds the report as it was classified.
    Failed(Box<Report>),
}

impl Screener {
    /// Starts an oracle, if it applies to the target and accepts an empty function. A failure on that is recorded.
    pub fn start(
        kind: &OracleKind,
        shared: &Arc<Shared>,
        target: &Target,
        varied_from: Option<&Target>,
        artifacts: &Artifacts,
    ) -> Result<Option<Self>> {
        let limits = shared.options.limits.mutants;
        let Ok(mut oracle) = applicable(shared.findings.toolchain.oracle(kind, target, limits, artifacts))? else {
            return Ok(None);
        };
        let mut recorder = Recorder::new(shared, target, oracle.compiler().backend()).varied_from(varied_from);
        if kind.is_llc()
            && let Some(report) = oracle.check(EMPTY.as_bytes(), limits, Depth::Screening)?.into_report()
        {
            return recorder.record(Sighting::new(EMPTY.as_bytes(), report)).map(|_| None);
        }
        Ok(Some(Self { compiler: ThroughOracle { oracle, limits }, recorder }))
    }

    pub fn backend(&self) -> &Backend {
        &self.recorder.backend
    }

    /// Records the failures, and gives each input with what became of it.
    pub fn check<T: Borrow<Module>>(
        &mut self,
        batch: impl Iterator<Item = T>,
        provenance: Provenance,
    ) -> Result<Vec<(T, Screened)>> {
        let mut runner = BatchRunner::new(batch, &self.compiler);
        let mut results = Vec::new();
        while let Some(outcome) = runner.next(&mut self.compiler, &ScreenShortcuts(&self.recorder, provenance))? {
            let (input, text, verdict) = match outcome {
                BatchOutcome::Passed { inputs, .. } => {
                    results.extend(inputs.into_iter().map(|(input, _)| (input, Screened::Passed)));
                    continue;
                }
                BatchOutcome::Failed { input, text, verdict, .. } => (Some(input), text, verdict),
                BatchOutcome::FailedTogether { text, verdict } => (None, text, verdict),
                BatchOutcome::NotRetried { .. } | BatchOutcome::Dropped { .. } => {
                    unreachable!("no shortcut gives these")
                }
            };
            let result = match verdict {
                Verdict::Fails(report) => {
                    let sighting = Sighting { provenance, ..Sighting::new(text.as_bytes(), *report) };
                    Screened::Failed(self.recorder.record(sighting)?.report.into())
                }
                _ => Screened::Unchecked,
            };
            results.extend(input.map(|input| (input, result)));
        }
        Ok(results)
    }
}

struct ScreenShortcuts<'a>(&'a Recorder, Provenance);

impl<T> Shortcuts<T> for ScreenShortcuts<'_> {
    fn on_suspect(&self, _: &T, _: &Trace, text: &str, report: &Report) -> SuspectAction {
        let Self(recorder, provenance) = *self;
        let sighting = Sighting { provenance, ..Sighting::new(text.as_bytes(), report.clone()) };
        if !report.class.is_runaway() && recorder.knows(sighting) {
            SuspectAction::Blame
        } else {
            SuspectAction::CompileAlone
        }
    }
}
