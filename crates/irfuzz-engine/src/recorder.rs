//! The way from any failure of a run to the store: it asks the baseline, and has the failure classified.

use std::{collections::hash_map::Entry, sync::Arc};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Emit, FailureLog, Limits, Target};
use irfuzz_triage::{
    BASELINE_HANG_DIVISOR, Baseline, BaselineOutcome, BaselineVerdict, Circumstance, Classified, Depth, Failure,
    Provenance, Report, classify, oracles,
};
use rustc_hash::FxHashMap;

use crate::{Shared, batch::BATCH_TIME_DIVISOR};

/// A recorder keeps the baseline's processes, which end with the thread that starts them.
pub struct Recorder {
    shared: Arc<Shared>,
    target: Target,
    pub backend: Backend,
    /// The campaign's own target, if this one is a variant of it.
    varied_from: Option<Target>,
    /// By the oracle and the target.
    baselines: FxHashMap<(&'static str, String), Option<Baseline>>,
}

/// A failure as it was met.
pub struct Sighting<'a> {
    pub input: &'a [u8],
    /// The report has the baseline's verdict if the caller knows that.
    pub report: Report,
    pub provenance: Provenance,
    pub circumstance: Circumstance,
    /// The target on which LLVM failed, unless that is the recorder's.
    pub target: Option<Target>,
    /// Whether the failure may need none of the ways in which that target differs from the recorder's.
    pub is_variant: bool,
}

pub struct Recorded {
    /// As it was classified.
    pub report: Report,
    pub is_excused: bool,
    /// Whether it may be a bug that this run has not met, and that the baseline does not have.
    pub is_novel: bool,
}

impl<'a> Sighting<'a> {
    pub fn new(input: &'a [u8], report: Report) -> Self {
        Self {
            input,
            report,
            provenance: Provenance::Generated,
            circumstance: Circumstance::Plain,
            target: None,
            is_variant: false,
        }
    }

    pub fn of_seed(input: &'a [u8], report: Report) -> Self {
        Self { provenance: Provenance::Seed, ..Self::new(input, report) }
    }
}

impl Recorder {
    pub fn new(shared: &Arc<Shared>, target: &Target, backend: &Backend) -> Self {
        Self {
            shared: Arc::clone(shared),
            target: target.clone(),
            backend: backend.clone(),
            varied_from: None,
            baselines: FxHashMap::default(),
        }
    }

    /// For a variant of the campaign's target, which is `plain`.
    pub fn varied_from(self, plain: Option<&Target>) -> Self {
        Self { varied_from: plain.cloned(), ..self }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// A failure of a compilation that had this kind of output in place of the target's, and may not need it.
    pub fn sighting_with<'a>(&self, emit: Emit, text: &'a str, report: Report) -> Sighting<'a> {
        let target = (emit != self.target.emit).then(|| Target { emit, ..self.target.clone() });
        Sighting { is_variant: target.is_some(), target, ..Sighting::new(text.as_bytes(), report) }
    }

    /// Gives the report the verdict of the baseline, if there is one and it has none yet.
    pub fn compare(&mut self, sighting: &mut Sighting) -> Result<()> {
        if sighting.report.baseline.is_some() {
            return Ok(());
        }
        let options = &self.shared.options;
        let Limits { time, .. } = options.limits.mutants;
        let limits = match sighting.provenance {
            Provenance::Seed => options.limits.files,
            Provenance::Unfinished => {
                Limits { time: time / (BATCH_TIME_DIVISOR * BASELINE_HANG_DIVISOR), ..options.limits.mutants }
            }
            _ => options.limits.mutants,
        };
        let target = sighting.target.as_ref().unwrap_or(&self.target);
        let kind = oracles::objecting(&sighting.report, target);
        let baseline = match self.baselines.entry((kind.name, target.to_string())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let toolchain = self.shared.findings.toolchain.as_ref();
                entry.insert(Baseline::start(toolchain, kind, target, options.limits.mutants)?)
            }
        };
        if let Some(baseline) = baseline {
            let mut verdict = baseline.judge(sighting.input, &sighting.report, limits, Depth::Full)?;
            // So short a limit can show that the baseline is quick, but not that it hangs.
            if sighting.provenance == Provenance::Unfinished && verdict.outcome == BaselineOutcome::Fails {
                verdict = BaselineVerdict::new(BaselineOutcome::CannotJudge, "it has not been given time to finish");
            }
            sighting.report.baseline = Some(verdict);
        }
        Ok(())
    }

    pub fn record(&mut self, mut sighting: Sighting) -> Result<Recorded> {
        self.compare(&mut sighting)?;
        let (failure, Classified { report, excuse }) = self.failure(sighting);
        let is_novel = !self.shared.findings.knows(&failure);
        self.shared.findings.record(failure).map(|()| Recorded { report, is_excused: excuse.is_some(), is_novel })
    }

    /// A sample asks whether the target has a feature. If a change breaks the feature, no other input will have it.
    pub fn record_samples(&mut self, samples: Vec<(Module, FailureLog)>) -> Result<()> {
        for (module, log) in samples {
            if self.shared.findings.vocabulary.admits(&module) {
                let text = module.to_string();
                let sighting = Sighting::new(text.as_bytes(), Report::of_log(&log));
                self.record(Sighting { circumstance: Circumstance::FeatureSample, ..sighting })?;
            }
        }
        Ok(())
    }

    /// Whether recording it would only add to a count, as far as can be told without the baseline.
    pub fn knows(&self, sighting: Sighting) -> bool {
        self.shared.findings.knows(&self.failure(sighting).0)
    }

    fn failure<'a>(&self, sighting: Sighting<'a>) -> (Failure<'a>, Classified) {
        let classified = classify(sighting.report, sighting.circumstance, &self.backend.name);
        let target = sighting.target.as_ref().unwrap_or(&self.target);
        let failure = Failure::new(sighting.input, classified.clone(), target, &self.backend)
            .with_provenance(sighting.provenance);
        let plain = self.varied_from.as_ref().or(sighting.is_variant.then_some(&self.target));
        (plain.into_iter().fold(failure, Failure::varied_from), classified)
    }

    /// Ends its processes until they are needed again.
    pub fn sleep(&mut self) {
        self.baselines.clear();
    }
}
