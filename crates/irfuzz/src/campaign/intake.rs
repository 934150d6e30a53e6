//! What a campaign takes in before it starts: its own earlier corpus, and the user's seeds.

use std::{path::Path, rc::Rc, time::Instant};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Coverage, Outcome, Run, Trace};

use super::{Campaign, batch::traces_of};
use crate::{
    coverage::Gain,
    seeds::{self, Importer, Refusal, Report},
    triage::{Class, Diagnosis},
    view,
};

impl Campaign<'_> {
    /// Replays the corpus that the directory has. Says whether it got through all of it.
    pub fn resume(&mut self) -> Result<bool> {
        self.worker.limits = self.common.options.file_limits;
        let (files, mut refusals) = (seeds::find_files(&[self.post.store.corpus()])?, Vec::new());
        for path in &files {
            if self.common.clock.is_over() {
                return Ok(false);
            }
            self.inbox.note(path);
            refusals.extend(self.replay(path)?.err().map(|refusal| refusal.about(path)));
        }
        match &refusals[..] {
            [first, _, ..] => {
                view::note(&format!("{first}\nwarning: and {} more files of that corpus", refusals.len() - 1))
            }
            _ => refusals.iter().for_each(|line| view::note(line)),
        }
        Ok(true)
    }

    /// The file is compiled as it is, so that it covers what it covered before. It is imported all the same,
    /// because another LLVM may have written it. Each of its functions becomes a parent. If this LLVM fails on one of
    /// them, they are all tried again in the way of offers.
    fn replay(&mut self, path: &Path) -> Result<Result<(), Refusal>> {
        let read = seeds::read(path).map(|input| (Importer(&mut self.plain).import_bytes(input.clone()), input));
        let (module, input) = match read {
            Ok((Ok(Ok(module)), input)) => (module, input),
            Ok((imported, _)) => return imported.map(|refused| refused.map(drop)),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let parts: Vec<_> = if module.definitions().count() > 1 { module.split().collect() } else { vec![module] };
        // Some failures depend on what the process compiled before, and the second try gets a new one.
        let mut coverage = match self.try_input(&input)?.map_or_else(|_| self.try_input(&input), |it| Ok(Ok(it)))? {
            Ok(coverage) => coverage,
            Err(refusal) => {
                self.inbox.functions.extend(parts);
                return Ok(Err(refusal));
            }
        };
        for (trace, part) in traces_of(parts.iter(), &mut coverage).iter().zip(parts) {
            self.adopt(part, trace)?;
        }
        Ok(Ok(()))
    }

    fn adopt(&mut self, module: Module, trace: &Trace) -> Result<()> {
        let module = Rc::new(module);
        self.observe(&module, trace);
        self.chores.submit(&module, true);
        self.execution.iter_mut().for_each(|it| it.submit(&module));
        self.add_parent(&module, trace, Gain::default())
    }

    /// Adds the user's seeds to the corpus, whether or not they cover something new.
    pub fn sow(&mut self) -> Result<Report> {
        let mut report = Report::default();
        self.time.1 = Some(Instant::now());
        for path in &self.common.seeds {
            if !self.sow_file(path, &mut report)? {
                view::note("stopped before all the seeds were loaded");
                break;
            }
        }
        self.time = (self.elapsed(), None);
        Ok(report)
    }

    /// Says whether there was time for all of it.
    fn sow_file(&mut self, path: &Path, report: &mut Report) -> Result<bool> {
        let seed = match Importer(&mut self.plain).import(path)? {
            Ok(seed) => seed,
            Err(refusal) => {
                if let Refusal::CrashesReader(input, failure) = &refusal {
                    self.record(input, failure)?;
                }
                view::note(&report.skip(path, &refusal));
                return Ok(true);
            }
        };
        for part in seeds::parts(&seed) {
            if self.common.clock.is_over() {
                return Ok(false);
            }
            let module = Importer(&mut self.plain).retarget(part, self.common.options.keep_seed_cpu);
            let tried = match module.map(|module| (module.to_string(), module)) {
                Ok((text, module)) => self.try_input(text.as_bytes())?.map(|coverage| (text, module, coverage)),
                Err(refusal) => Err(refusal),
            };
            match tried {
                Ok((text, module, mut coverage)) => {
                    let traces = traces_of([&module].into_iter(), &mut coverage);
                    self.save_to_corpus(&text)?;
                    self.tell_twins(Some(&module), &traces[0]);
                    self.adopt(module, &traces[0])?;
                    report.loaded += 1;
                }
                Err(refusal) => view::note(&report.skip(path, &refusal)),
            }
            self.publish_if_due();
        }
        Ok(true)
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
