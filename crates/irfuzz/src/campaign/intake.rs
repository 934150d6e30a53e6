//! What a campaign takes in before it starts: its own earlier corpus, and the user's seeds.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::atomic::Ordering,
    time::Instant,
};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Coverage, Limits, Outcome, Run, Trace};

use super::{Campaign, batch::traces_of};
use crate::{
    seeds::{self, Importer, Refusal, Report},
    triage::{Class, Diagnosis},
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
                Ok(()) => self.stats.corpus += 1,
                Err(refusal) => self.progress.note(&refusal.about(&path)),
            }
            if self.progress.pace.is_due() {
                self.progress.show(&format!("resuming: {} inputs", self.stats.corpus));
            }
        }
        self.started = Instant::now();
        Ok(true)
    }

    /// The file is compiled as it is, so that it covers what it covered before. It is imported all the same,
    /// because another LLVM may have written it. Each of its functions becomes a parent.
    fn replay(&mut self, path: &Path, importer: &mut Importer) -> Result<Result<(), Refusal>> {
        let compiled = match seeds::read(path) {
            Ok(input) => self.try_input(&input)?,
            Err(refusal) => Err(refusal),
        };
        let (mut coverage, module) = match (compiled, importer.import(path)?) {
            (Ok(coverage), Ok(module)) => (coverage, module),
            (Err(refusal), _) | (_, Err(refusal)) => return Ok(Err(refusal)),
        };
        let parts: Vec<_> = if module.definitions().count() > 1 { module.split().collect() } else { vec![module] };
        for (trace, part) in traces_of(parts.iter(), &mut coverage).iter().zip(parts) {
            self.adopt(part, trace)?;
        }
        Ok(Ok(()))
    }

    fn adopt(&mut self, module: Module, trace: &Trace) -> Result<()> {
        let module = Rc::new(module);
        self.observe(&module, trace);
        self.chores.submit(&module, true);
        self.corpus.add_parent(&module)
    }

    /// Adds the user's seeds to the corpus, whether or not they cover something new.
    pub fn sow(&mut self, files: &[PathBuf], importer: &mut Importer, keep_cpu: bool) -> Result<Report> {
        let mut report = Report::default();
        for path in files {
            let seed = match importer.import(path)? {
                Ok(seed) => seed,
                Err(refusal) => {
                    if let Refusal::CrashesReader(input, failure) = &refusal {
                        self.record(input, failure)?;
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
                let tried = match importer.retarget(part, keep_cpu).map(|module| (module.to_string(), module)) {
                    Ok((text, module)) => self.try_input(text.as_bytes())?.map(|coverage| (text, module, coverage)),
                    Err(refusal) => Err(refusal),
                };
                match tried {
                    Ok((text, module, mut coverage)) => {
                        let traces = traces_of([&module].into_iter(), &mut coverage);
                        self.save_to_corpus(&text)?;
                        self.adopt(module, &traces[0])?;
                        report.loaded += 1;
                    }
                    Err(refusal) => self.progress.note(&report.skip(path, &refusal)),
                }
                self.tick()?;
            }
        }
        Ok(report)
    }

    fn try_input(&mut self, input: &[u8]) -> Result<Result<Coverage, Refusal>> {
        let Run { outcome, coverage } = self.worker.compile(input)?;
        Ok(match outcome {
            Outcome::Done(()) => {
                coverage.traces().for_each(|trace| _ = self.covered.add(trace));
                Ok(coverage)
            }
            Outcome::Invalid(message) => Err(Refusal::invalid(&message, 0)),
            Outcome::Failed(failure) => {
                self.record(input, &failure)?;
                let Diagnosis { class, signature, .. } = Diagnosis::of(&failure);
                Err(if class == Class::Unsupported {
                    Refusal::Unsupported(signature)
                } else {
                    Refusal::Fails(signature)
                })
            }
        })
    }
}
