//! What a campaign takes in before it starts: its own earlier corpus, and the user's seeds.

use std::{
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::Instant,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Outcome, Run};

use super::Campaign;
use crate::{
    seeds::{self, Importer, Refusal, Report},
    triage::Class,
};

impl Campaign {
    /// Replays the corpus that the directory has, which does not count towards the time. Says whether it got
    /// through all of it.
    pub fn resume(&mut self, importer: &mut Importer, limits: Limits) -> Result<bool> {
        self.worker.limits = limits;
        for path in seeds::find_files(&[self.store.corpus()])? {
            if self.budget.interrupted.load(Ordering::Relaxed) {
                return Ok(false);
            }
            match self.replay(&path, importer)? {
                Ok(module) => self.corpus.add(module),
                Err(refusal) => self.progress.note(&refusal.about(&path)),
            }
            if self.progress.pace.is_due() {
                self.progress.show(&format!("resuming: {} inputs", self.corpus.len()));
            }
        }
        self.started = Instant::now();
        Ok(true)
    }

    /// The file is compiled as it is, so that it covers what it covered before. It is imported all the same,
    /// because another LLVM may have written it.
    fn replay(&mut self, path: &Path, importer: &mut Importer) -> Result<Result<Module, Refusal>> {
        let compiled = match seeds::read(path) {
            Ok(input) => self.try_input(&input)?,
            Err(refusal) => Err(refusal),
        };
        Ok(match compiled {
            Ok(()) => importer.import(path)?,
            Err(refusal) => Err(refusal),
        })
    }

    /// Adds the user's seeds to the corpus, whether or not they cover something new.
    pub fn sow(&mut self, files: &[PathBuf], importer: &mut Importer, keep_cpu: bool) -> Result<Report> {
        let mut report = Report::default();
        for path in files {
            let seed = match importer.import(path)? {
                Ok(seed) => seed,
                Err(refusal) => {
                    if let Refusal::CrashesReader(input, failure) = &refusal {
                        self.findings.record(input, failure)?;
                    }
                    self.progress.note(&report.skip(path, &refusal));
                    continue;
                }
            };
            for part in seeds::parts(&seed) {
                if self.is_over() {
                    self.progress.note("stopped before all the seeds were loaded");
                    return Ok(report);
                }
                let text = importer.retarget(part, keep_cpu).map(|module| module.to_string());
                let tried = match text {
                    Ok(text) => self.try_input(text.as_bytes())?.map(|()| text),
                    Err(refusal) => Err(refusal),
                };
                match tried {
                    Ok(text) => self.keep(&text).map(|()| report.loaded += 1)?,
                    Err(refusal) => self.progress.note(&report.skip(path, &refusal)),
                }
                self.tick()?;
            }
        }
        Ok(report)
    }

    fn try_input(&mut self, input: &[u8]) -> Result<Result<(), Refusal>> {
        let Run { outcome, coverage } = self.worker.compile(input)?;
        Ok(match outcome {
            Outcome::Done(()) => {
                self.covered.add(&coverage);
                Ok(())
            }
            Outcome::Invalid(message) => Err(Refusal::invalid(&message, 0)),
            Outcome::Failed(failure) => Err(match self.findings.record(input, &failure)? {
                finding if finding.class == Class::Unsupported => Refusal::Unsupported(finding.signature.clone()),
                finding => Refusal::Fails(finding.signature.clone()),
            }),
        })
    }
}
