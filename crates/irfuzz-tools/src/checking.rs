//! Runs the functions of the user's files, to tell which of the patterns that they select are checked.

use std::path::PathBuf;

use anyhow::Result;
use irfuzz_engine::{CLOSE_LOOK, coverage::Covered, progress::Progress, setup::Setup};
use irfuzz_exec::{Executor, FunctionVerdict, steer};
use irfuzz_llvm::{Outcome, Worker};
use irfuzz_triage::import;
use tracing::warn;

/// Adds to what is `covered`. Only a function that selects a pattern which has not been checked is run.
pub fn check_patterns(setup: &mut Setup, worker: &mut Worker, paths: &[PathBuf], covered: &mut Covered) -> Result<()> {
    let mut executor = Executor::new(&setup.llvm, &setup.target, worker.limits)?;
    let mut progress = Progress::new("running", paths.len());
    covered.add_checked(&[]);
    for path in paths {
        progress.step();
        let Ok(input) = import::read(path) else { continue };
        let Ok(module) = import::bytes(&mut setup.plain, &input)? else { continue };
        let mut modules = Vec::new();
        let mut patterns = Vec::new();
        for part in module.split() {
            let compilation = worker.compile(part.to_string().as_bytes())?;
            let unchecked: Vec<_> = compilation.coverage.traces().flat_map(|it| covered.unchecked_in(it)).collect();
            if matches!(compilation.outcome, Outcome::Done(())) && !unchecked.is_empty() {
                let count = part.definitions().count();
                modules.push((steer(part, executor.machine()), count, CLOSE_LOOK));
                patterns.push(unchecked);
            }
        }
        let subjects = executor.subjects(modules)?;
        for ((subject, verdicts), patterns) in subjects.iter().zip(executor.check(&subjects)?).zip(patterns) {
            if subject.is_checked_by(&verdicts) {
                covered.add_checked(&patterns);
            }
            for verdict in verdicts {
                if let FunctionVerdict::Wrong(mismatch) = verdict
                    && mismatch.caveat.is_none()
                {
                    warn!("{}: {} goes wrong; see `irfuzz repro --execute`", path.display(), mismatch.function);
                }
            }
        }
    }
    Ok(())
}
