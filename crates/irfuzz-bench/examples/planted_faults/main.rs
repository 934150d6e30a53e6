//! Plants wrong instructions in patterns, and counts those that `irfuzz fuzz --execute` catches.
//!
//! ```text
//! planted_faults IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY
//! ```
//!
//! The campaign is given only the planted copy. The original library serves to score it.

mod fault;

use std::{
    collections::{BTreeMap, HashSet},
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use irfuzz_engine::{seeds, setup::Setup};
use irfuzz_ir::Module;
use irfuzz_llvm::{Llvm, Worker};
use irfuzz_patterns::PatternId;
use irfuzz_triage::import;
use rand::{SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

use self::fault::{PlantedFault, Planter};

/// How long a campaign without `--execute` looks for functions that select the patterns.
const SEARCH_TIME: &str = "2m";

struct Experiment {
    irfuzz: PathBuf,
    library: PathBuf,
    target: String,
    directory: PathBuf,
    planter: Planter,
    /// Of the original library.
    worker: Worker,
    reader: Worker,
}

/// A module, with the patterns that it selects.
type Witness = (Module, HashSet<PatternId>);

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [irfuzz, library, target, count, seed, time, directory] = &arguments[..] else {
        bail!("usage: planted_faults IRFUZZ LIBRARY TARGET COUNT SEED TIME DIRECTORY");
    };
    let mut experiment = Experiment::new(irfuzz.into(), library.into(), target, directory.into())?;
    let mut rng = Pcg64Mcg::seed_from_u64(seed.parse()?);
    let faults: Vec<_> = experiment.planter.all_faults(&mut rng).sample(&mut rng, count.parse()?).copied().collect();

    let planted = experiment.plant(&faults, "planted.so")?;
    let found = experiment.fuzz(&planted, &format!("planted-{seed}"), &["--execute", "--time", time])?;
    let searched = experiment.fuzz(&experiment.library, "search", &["--triage-share", "0", "--time", SEARCH_TIME])?;
    let findings = experiment.witnesses(&[found.join("findings")], |module| vec![module])?;
    let corpus =
        experiment.witnesses(&[found.join("targets"), searched.join("targets")], |module| module.split().collect())?;

    let mut tally: BTreeMap<_, usize> = BTreeMap::new();
    for fault in faults {
        let score = experiment.score(fault, &findings, &corpus)?;
        println!("{score:<22} {}", experiment.planter.describe(fault));
        *tally.entry(score).or_default() += 1;
    }
    println!("{tally:?}");
    Ok(())
}

impl Experiment {
    fn new(irfuzz: PathBuf, library: PathBuf, target: &str, directory: PathBuf) -> Result<Self> {
        fs::create_dir_all(&directory)?;
        let setup =
            Setup::new(target.parse()?, Llvm::find(Some(&library), &|_| {})?.with_worker_program(irfuzz.clone()))?;
        let mut worker = setup.instrumented()?;
        let survey = worker.surveys.measured.take().context("it reads no table")?.map_err(anyhow::Error::msg)?;
        let planter = Planter::new(survey)?;
        Ok(Self { irfuzz, library, target: target.into(), directory, planter, worker, reader: setup.plain })
    }

    fn plant(&self, faults: &[PlantedFault], name: &str) -> Result<PathBuf> {
        let copy = self.directory.join(name);
        self.planter.plant(faults, &self.library, &copy).map(|()| copy)
    }

    fn command(&self, verb: &str, library: &Path) -> Command {
        let mut command = Command::new(&self.irfuzz);
        command.args([verb, "-t", &self.target, "--llvm"]).arg(library);
        command
    }

    /// A campaign that has been run is not run again.
    fn fuzz(&self, library: &Path, name: &str, options: &[&str]) -> Result<PathBuf> {
        let output = self.directory.join(name);
        if !output.exists() {
            let log = self.command("fuzz", library).args(["-j", "1", "-o"]).arg(&output).args(options).output()?;
            fs::write(output.with_extension("log"), [log.stdout, log.stderr].concat())?;
        }
        Ok(output)
    }

    fn witnesses(&mut self, directories: &[PathBuf], parts_of: fn(Module) -> Vec<Module>) -> Result<Vec<Witness>> {
        let mut witnesses = Vec::new();
        let directories: Vec<_> = directories.iter().filter(|it| it.exists()).cloned().collect();
        for path in seeds::find_files(&directories)? {
            let Ok(module) = import::bytes(&mut self.reader, &fs::read(path)?)? else { continue };
            for part in parts_of(module) {
                let coverage = self.worker.compile(part.to_string().as_bytes())?.coverage;
                let offsets = coverage.traces().flat_map(|trace| &trace.entries);
                let patterns = offsets.filter_map(|&offset| self.planter.catalogue.table().pattern_at(offset));
                witnesses.push((part, patterns.collect()));
            }
        }
        Ok(witnesses)
    }

    /// What `irfuzz repro --execute` prints.
    fn repro(&self, library: &Path, module: &Module) -> Result<String> {
        let input = self.directory.join("input.ll");
        fs::write(&input, module.to_string())?;
        let output = self.command("repro", library).args(["--execute", "--json"]).arg(input).output()?;
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// A fault is caught if a finding's input goes wrong with that fault alone, and not with the original library.
    fn score(&self, fault: PlantedFault, findings: &[Witness], corpus: &[Witness]) -> Result<&'static str> {
        let selecting = |all: &[Witness]| -> Vec<Module> {
            all.iter().filter(|(_, patterns)| patterns.contains(&fault.pattern)).map(|it| it.0.clone()).collect()
        };
        let is_plain = |module: &Module| !module.functions.iter().any(|it| it.name.is_target_intrinsic());
        let findings = selecting(findings);
        let corpus = selecting(corpus);
        let plain: Vec<_> = findings.iter().chain(&corpus).filter(|it| is_plain(it)).collect();
        if !findings.is_empty() {
            let alone = self.plant(&[fault], &format!("alone-{}.so", fault.pattern.index()))?;
            let is_wrong = |library, module| anyhow::Ok(self.repro(library, module)?.contains("wrong-code"));
            let mut is_caught = false;
            for module in &findings {
                is_caught = is_caught || is_wrong(&alone, module)? && !is_wrong(&self.library, module)?;
            }
            fs::remove_file(alone)?;
            if is_caught {
                return Ok(if plain.is_empty() { "intrinsic, caught" } else { "plain, caught" });
            }
        }
        let smallest = plain.iter().copied().min_by_key(|it| it.size()).or(corpus.iter().min_by_key(|it| it.size()));
        Ok(match smallest {
            None => "never selected",
            Some(module) if self.repro(&self.library, module)?.contains("the emulator lacks") => "cannot run",
            Some(_) if plain.is_empty() => "intrinsic, missed",
            Some(_) => "plain, missed",
        })
    }
}
