//! What a campaign takes in before it starts: its own earlier corpus, and the user's seeds.

use std::{fs, path::Path, rc::Rc, time::Instant};

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Compilation, Coverage, Trace, Worker};
use irfuzz_triage::{
    BaselineOutcome, Class, Report, Verdict, files,
    import::{self, Refusal},
};
use tracing::{info, warn};

use super::{Campaign, checkpoint, seed_progress::SeedProgress};
use crate::{
    batch::traces_of,
    job::Activity,
    recorder::Sighting,
    seeds::{self, SeedCounts},
    stages::{Arrival, CompiledBatch, CompiledInput},
    state::State,
};

pub struct Loader<'a> {
    /// Has no instrumentation.
    pub reader: &'a mut Worker,
    pub campaign: &'a mut Campaign,
}

impl Loader<'_> {
    /// Takes what it can from the checkpoint, and compiles the other files. Gives the functions of those that this LLVM
    /// fails on, to be tried one by one. Gives nothing if the run ends first.
    pub fn replay_corpus(&mut self) -> Result<Option<Vec<Module>>> {
        let paths = seeds::find_files(&[self.campaign.state.job.directory.corpus()])?;
        let hashes: Vec<_> = paths.iter().map(|path| files::short_hash(&fs::read(path).unwrap_or_default())).collect();
        let restored = checkpoint::restore(
            &mut self.campaign.state,
            &mut self.campaign.stages,
            &hashes.iter().cloned().collect(),
        )?;
        let files: Vec<_> = paths.iter().zip(hashes).filter(|(_, hash)| !restored.contains(hash)).collect();
        self.campaign.state.job.directory.measured().extend(restored);
        let mut unreplayed = Vec::new();
        let mut refusals = Vec::new();
        for (number, (path, hash)) in files.iter().enumerate() {
            if self.campaign.state.shared.countdown.is_over() {
                return Ok(None);
            }
            self.campaign.state.job.status().activity = Activity::Replaying { file: number + 1, files: files.len() };
            match self.replay(path, &mut unreplayed)? {
                Ok(()) => _ = self.campaign.state.job.directory.measured().insert(hash.clone()),
                Err(refusal) => refusals.push(refusal.about(path)),
            }
        }
        refusals.first().inspect(|first| warn!("{first}"));
        if refusals.len() > 1 {
            warn!("and {} more files of that corpus", refusals.len() - 1);
        }
        Ok(Some(unreplayed))
    }

    /// Makes each of the file's functions a parent. The file is compiled as it is, so that it covers what it did
    /// before.
    fn replay(&mut self, path: &Path, unreplayed: &mut Vec<Module>) -> Result<Result<(), Refusal>> {
        let input = match import::read(path) {
            Ok(input) => input,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let parts: Vec<_> = match import::bytes(self.reader, &input)? {
            Ok(module) if module.definitions().count() > 1 => module.split().collect(),
            Ok(module) => vec![module],
            Err(refusal) => return self.try_unread(&input, &refusal).map(|()| Err(refusal)),
        };
        let mut compiled = self.compile(&input, None)?;
        if compiled.is_err() {
            // Some failures depend on what the process compiled before, and after a failure there is a new process.
            compiled = self.compile(&input, None)?;
        }
        match compiled {
            Ok(mut coverage) => {
                let traces = traces_of(parts.iter(), &mut coverage);
                self.adopt(Arrival::Replayed, "", parts.into_iter().zip(traces)).map(Ok)
            }
            Err(refusal) => {
                unreplayed.extend(parts);
                Ok(Err(refusal))
            }
        }
    }

    /// Adds the user's seeds to the corpus, whether or not they cover something new. One job does so for each target.
    pub fn load_seeds(&mut self) -> Result<()> {
        let shared = self.campaign.state.shared.clone();
        let job = self.campaign.state.job.clone();
        if job.rank > 0 || shared.options.inputs.seeds.is_empty() || job.status().seeds.is_some() {
            return Ok(());
        }
        self.campaign.published.0 = Instant::now();
        let mut counts = SeedCounts::default();
        let mut progress = SeedProgress::load(job.directory.path(), self.reader.backend().version);
        'files: for (number, path) in shared.options.inputs.seeds.iter().enumerate() {
            let activity = Activity::LoadingSeeds { file: number + 1, files: shared.options.inputs.seeds.len() };
            job.status().activity = activity;
            let Some(done) = progress.begin(path) else { continue };
            let seed = self.read_seed(path, &mut counts)?;
            let parts = seed.iter().flat_map(|(module, file)| seeds::parts(module).map(move |part| (part, file)));
            for (part, file) in parts.skip(done) {
                if shared.countdown.is_over() {
                    info!("stopped before all the seeds were loaded; the next run goes on from there");
                    progress.interrupt();
                    break 'files;
                }
                let started = shared.options.clock.now();
                counts.count(path, &self.load_seed(part, file)?);
                progress.count_part();
                self.campaign.state.elapsed += shared.options.clock.since(started);
                self.campaign.publish_if_due(activity);
            }
            progress.finish_file();
        }
        progress.save()?;
        job.status().seeds = Some(counts);
        // Even a short run checks its first seeds.
        let Campaign { state, stages, .. } = self.campaign;
        for stage in stages.all.iter_mut().filter(|_| !shared.countdown.is_over()) {
            stage.check_seeds(state)?;
        }
        self.campaign.publish(Activity::Fuzzing);
        Ok(())
    }

    /// Gives the module with the file's own bytes.
    fn read_seed(&mut self, path: &Path, counts: &mut SeedCounts) -> Result<Option<(Module, Vec<u8>)>> {
        let Ok(file) = import::read(path).inspect_err(|refusal| counts.skip(path, refusal)) else { return Ok(None) };
        match import::bytes(self.reader, &file)? {
            Ok(module) => Ok(Some((module, file))),
            Err(refusal) => {
                counts.skip(path, &refusal);
                self.try_unread(&file, &refusal).map(|()| None)
            }
        }
    }

    /// LLVM may have a bug on a file that irfuzz can make no use of.
    fn try_unread(&mut self, file: &[u8], refusal: &Refusal) -> Result<()> {
        let report = match refusal {
            Refusal::CrashesReader(report) => Some(*report.clone()),
            Refusal::NotModelled(_) => self.failure_on(file)?,
            _ => None,
        };
        report
            .into_iter()
            .try_for_each(|report| self.campaign.state.recorder.record(Sighting::of_seed(file, report)).map(drop))
    }

    fn failure_on(&mut self, file: &[u8]) -> Result<Option<Report>> {
        let (input, _) = import::with_data_layout(file, self.reader.backend());
        Ok(Verdict::of_outcome(&self.reader.compile(&input)?.outcome, 0).into_report())
    }

    /// `file` is the one that the seed is a part of. If the seed fails, its functions are tried one by one.
    fn load_seed(&mut self, seed: Module, file: &[u8]) -> Result<Result<(), Refusal>> {
        let module =
            match import::retarget(seed, self.reader.backend(), self.campaign.state.shared.options.inputs.seed_cpu) {
                Ok(module) => module,
                Err(refusal) => return Ok(Err(refusal)),
            };
        let text = module.to_string();
        let trace = match self.compile(text.as_bytes(), Some(file))? {
            Ok(mut coverage) => traces_of([&module].into_iter(), &mut coverage).remove(0),
            Err(refusal) => {
                // A part can keep a second function that its first one needs, and must not be split for ever.
                let count = module.definitions().count();
                for part in module.split().filter(|part| part.definitions().count() < count) {
                    let _ = self.load_seed(part, file)?;
                }
                return Ok(Err(refusal));
            }
        };
        self.adopt(Arrival::Seed, &text, [(module, trace)].into_iter()).map(Ok)
    }

    /// Shows the stages what has compiled, and makes parents of it. What leaves the vocabulary becomes no parent, and
    /// reaches the stages only if it is a seed.
    fn adopt(&mut self, arrival: Arrival, text: &str, parts: impl Iterator<Item = (Module, Trace)>) -> Result<()> {
        let Campaign { state, stages, .. } = self.campaign;
        let mut inputs = Vec::new();
        for (module, trace) in parts {
            let module = Rc::new(module);
            let mut relevance = None;
            if state.shared.findings.vocabulary.admits(&module) {
                state.add_parent(&module, &trace);
                let State { focus, covered, generation, .. } = state;
                generation.observe(&module, &trace);
                relevance = focus.as_mut().map(|it| it.follow(&module, &trace, true, covered, &mut generation.leads));
            } else if arrival != Arrival::Seed {
                continue;
            }
            inputs.push(CompiledInput { module, runnable: None, trace, is_new: true, relevance, cell: None });
        }
        stages.show(&CompiledBatch { arrival, inputs, text, object: None, new_overhead: None }, state)
    }

    /// Counts the coverage of an input that compiles, and records the failure of one that does not. The baseline gets
    /// the user's `file` as it came, if it cannot read the input as this LLVM spells it.
    fn compile(&mut self, input: &[u8], file: Option<&[u8]>) -> Result<Result<Coverage, Refusal>> {
        let State { meter, job, shared, covered, focus, .. } = &mut self.campaign.state;
        let Compilation { outcome, coverage } =
            meter.compiler.run(input, job.target.emit, shared.options.limits.files)?;
        let mut sighting = match Verdict::of_outcome(&outcome, 0) {
            Verdict::Fails(report) => Sighting::of_seed(input, *report),
            Verdict::Refused(refusal) => return Ok(Err(refusal)),
            Verdict::Passes | Verdict::Unchecked(_) => {
                coverage.traces().for_each(|trace| _ = covered.add(trace));
                return Ok(Ok(coverage));
            }
        };
        focus.iter_mut().for_each(|it| coverage.traces().for_each(|trace| it.count_entered(&trace.blocks)));
        self.campaign.state.recorder.compare(&mut sighting)?;
        if let Some(file) = file.filter(|_| sighting.report.baseline_outcome() == Some(BaselineOutcome::CannotJudge))
            && let Some(report) = self.failure_on(file)?
            && sighting.report.is_kept_by(&report)
            && sighting.report.ir_function == report.ir_function
        {
            let mut as_it_came = Sighting::of_seed(file, report);
            self.campaign.state.recorder.compare(&mut as_it_came)?;
            // Any other outcome may be due to another function of the file.
            if as_it_came.report.baseline_outcome().is_some_and(|outcome| !outcome.is_provisional()) {
                sighting = as_it_came;
            }
        }
        let report = self.campaign.state.recorder.record(sighting)?.report;
        let refusal = if report.class == Class::Unsupported { Refusal::Unsupported } else { Refusal::Fails };
        Ok(Err(refusal(report.signature.to_string())))
    }
}
