//! What the loop and the stages of one campaign work on.

use std::{rc::Rc, sync::Arc, time::Duration};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Clock, Trace};
use irfuzz_triage::{Verdict, files};
use tracing::warn;

use crate::{
    Shared, batch::CoverageMeter, coverage::Covered, focus::FocusState, job::FuzzJob, recorder::Recorder,
    sources::Generation, stats::Stats,
};

pub struct State {
    pub shared: Arc<Shared>,
    pub job: Arc<FuzzJob>,
    pub meter: CoverageMeter,
    pub generation: Generation,
    pub covered: Covered,
    /// Only with `--baseline` or `--focus`.
    pub focus: Option<FocusState>,
    pub recorder: Recorder,
    /// For this run alone.
    pub stats: Stats,
    /// The time that the campaign has had since it was loaded, by its clock.
    pub elapsed: Duration,
}

impl State {
    /// The state of a campaign that has covered nothing yet, and has no focus.
    pub fn new(
        shared: &Arc<Shared>,
        job: &Arc<FuzzJob>,
        meter: CoverageMeter,
        generation: Generation,
        covered: Covered,
    ) -> Self {
        Self {
            shared: Arc::clone(shared),
            job: Arc::clone(job),
            recorder: Recorder::new(shared, &job.target, meter.compiler.backend()),
            stats: job.status().stats.clone().unwrap_or_default(),
            focus: None,
            elapsed: Duration::ZERO,
            meter,
            generation,
            covered,
        }
    }

    pub fn clock(&self) -> Clock {
        self.shared.options.clock
    }

    /// Lets the sources draw on a module that has compiled.
    pub fn add_parent(&mut self, module: &Module, trace: &Trace) {
        self.generation.corpus.add(module, self.shared.options.clock.cost_of(trace));
    }

    pub fn receive_from_other_jobs(&mut self) {
        for discovery in self.job.sync.receive(self.job.rank) {
            let gain = self.covered.add(&discovery.trace);
            if let Some(module) = discovery.module.as_ref().filter(|_| gain.is_any()) {
                self.generation.observe(&Rc::new(module.clone()), &discovery.trace);
                self.add_parent(module, &discovery.trace);
            }
        }
    }

    /// Records the meter's verdict on some generated IR, if that is a failure.
    pub fn record(&mut self, text: &str, verdict: Verdict) -> Result<()> {
        match verdict {
            Verdict::Fails(report) => {
                self.recorder.record(self.recorder.sighting_with(self.meter.emit, text, *report)).map(drop)
            }
            // A mutant must be valid, so this is our bug and not LLVM's. The first is saved for a bug report.
            Verdict::Refused(refusal) => {
                self.stats.inputs.invalid += 1;
                if self.stats.inputs.invalid == 1 {
                    let path = self.job.directory.path().join("invalid.ll");
                    files::write(&path, text)?;
                    warn!("{}, which is a bug in irfuzz", refusal.about(&path));
                }
                Ok(())
            }
            Verdict::Passes | Verdict::Unchecked(_) => Ok(()),
        }
    }
}
