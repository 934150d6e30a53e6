//! What the benchmarks need: the original library, the inputs that it compiles, and ways to run irfuzz.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Output},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use irfuzz_bench::faults::{PatternPlanter, PlantedFault, plant};
use irfuzz_engine::setup::Setup;
use irfuzz_ir::Module;
use irfuzz_llvm::{Llvm, Outcome, Worker};
use irfuzz_patterns::PatternId;
use irfuzz_triage::{
    Finding, Folder, Status,
    import::{self, SeedCpu},
};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rustc_hash::FxHashSet;

const POLL_PERIOD: Duration = Duration::from_millis(500);

pub struct Experiment {
    irfuzz: PathBuf,
    pub library: PathBuf,
    pub target: String,
    /// The time of each campaign on a planted copy.
    pub time: String,
    pub directory: PathBuf,
    pub planter: PatternPlanter,
    /// Of the original library.
    pub setup: Setup,
    instrumented: Worker,
}

/// A module that the original library compiles.
pub struct Witness {
    pub module: Module,
    pub patterns: FxHashSet<PatternId>,
    /// The blocks that no earlier witness entered.
    pub new_blocks: Vec<u32>,
}

impl Experiment {
    pub fn new(irfuzz: PathBuf, library: PathBuf, target: &str, time: &str, directory: PathBuf) -> Result<Self> {
        fs::create_dir_all(&directory)?;
        let setup = set_up(&irfuzz, &library, target)?;
        let mut instrumented = setup.instrumented()?;
        let survey = instrumented.surveys.measured.take().context("it reads no table")?.map_err(anyhow::Error::msg)?;
        let planter = PatternPlanter::new(survey, &fs::read(&library)?)?;
        Ok(Self { irfuzz, library, target: target.into(), time: time.into(), directory, planter, setup, instrumented })
    }

    pub fn plant<'a>(&self, faults: impl IntoIterator<Item = &'a PlantedFault>, name: &str) -> Result<PathBuf> {
        let copy = self.directory.join(name);
        plant(faults, &self.library, &copy).map(|()| copy)
    }

    pub fn worker_of(&self, library: &Path) -> Result<Worker> {
        Ok(set_up(&self.irfuzz, library, &self.target)?.plain)
    }

    pub fn llvm_of(&self, library: &Path) -> Result<Llvm> {
        Ok(Llvm::find(Some(library), &|_| {})?.with_worker_program(&self.irfuzz))
    }

    /// A campaign on one core, whose log lies beside its output.
    pub fn fuzz(&self, library: &Path, output: &Path) -> Result<Command> {
        let log = File::create(output.with_extension("log"))?;
        let mut command = Command::new(&self.irfuzz);
        command.args(["fuzz", "-j", "1", "-t", &self.target, "--llvm"]).arg(library).arg("-o").arg(output);
        command.stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    /// Fuzzes a copy against the original library, and gives the regressions. The campaign is stopped once it has
    /// confirmed one that is wanted.
    pub fn fuzz_until_regression(
        &self,
        planted: &Path,
        output: &Path,
        options: &[&str],
        is_wanted: impl Fn(&Finding) -> bool,
    ) -> Result<(ExitStatus, Vec<(Folder, Finding)>)> {
        // The findings of an earlier run would be taken for this one's.
        ensure!(!output.exists(), "{} is left from an earlier run", output.display());
        let mut command = self.fuzz(planted, output)?;
        let mut campaign =
            command.args(options).args(["--time", &self.time, "--baseline"]).arg(&self.library).spawn()?;
        let regressions = || {
            let mut all = Folder::all_in(&output.join("findings")).unwrap_or_default();
            all.retain(|(_, it)| it.is_regression() && it.is_bug());
            all
        };
        while campaign.try_wait()?.is_none() {
            if regressions().iter().any(|(_, it)| it.details.status == Status::Confirmed && is_wanted(it)) {
                kill(Pid::from_raw(campaign.id() as i32), Signal::SIGINT)?;
                break;
            }
            thread::sleep(POLL_PERIOD);
        }
        Ok((campaign.wait()?, regressions()))
    }

    /// Examines all that a campaign has left.
    pub fn examine(&self, library: &Path, output: &Path) -> Result<()> {
        let log = File::options().append(true).open(output.with_extension("log"))?;
        let mut command = Command::new(&self.irfuzz);
        command.args(["findings", "--examine", "--timeout", "10s", "--llvm"]).arg(library).arg(output);
        ensure!(command.stdout(log.try_clone()?).stderr(log).status()?.success(), "the examination has failed");
        Ok(())
    }

    pub fn repro(&self, library: &Path, target: &str, input: &Path) -> Result<Output> {
        let mut command = Command::new(&self.irfuzz);
        Ok(command.args(["repro", "--execute", "--json", "-t", target, "--llvm"]).arg(library).arg(input).output()?)
    }

    /// The verdict of `irfuzz repro --execute`, as JSON.
    pub fn verdict(&self, library: &Path, module: &Module) -> Result<serde_json::Value> {
        let input = self.directory.join("input.ll");
        fs::write(&input, module.to_string())?;
        Ok(serde_json::from_slice(&self.repro(library, &self.target, &input)?.stdout).unwrap_or_default())
    }

    pub fn witnesses(&mut self, files: &[PathBuf], parts_of: fn(Module) -> Vec<Module>) -> Result<Vec<Witness>> {
        let mut witnesses = Vec::new();
        for path in files {
            let reader = &mut self.setup.plain;
            let module =
                import::file(reader, path)?.and_then(|it| import::retarget(it, reader.backend(), SeedCpu::Remove));
            for module in module.map(parts_of).unwrap_or_default() {
                let compilation = self.instrumented.compile(module.to_string().as_bytes())?;
                let traces = || compilation.coverage.traces();
                let table = self.planter.catalogue.table();
                let patterns = traces().flat_map(|it| table.selected_by(&it.entries)).collect();
                let new_blocks = traces().flat_map(|it| it.blocks.clone()).collect();
                if matches!(compilation.outcome, Outcome::Done(())) {
                    witnesses.push(Witness { module, patterns, new_blocks });
                }
            }
        }
        Ok(witnesses)
    }
}

fn set_up(irfuzz: &Path, library: &Path, target: &str) -> Result<Setup> {
    Setup::new(target.parse()?, Llvm::find(Some(library), &|_| {})?.with_worker_program(irfuzz))
}
