//! Runs LLVM's optimiser for the target, and objects if it fails. A change to a backend's cost model shows only here.

use anyhow::Result;
use irfuzz_llvm::{Limits, Llvm, OptLevel, Outcome, Target, Worker, shell_words};

use crate::{Artifacts, Compiler, Depth, Oracle, OracleKind, Usage, Verdict, import};

pub const ORACLE: OracleKind = OracleKind { name: "optimiser", usage: Usage::Source(lit_runs), start };

const LEVELS: [OptLevel; 2] = [OptLevel::O2, OptLevel::O3];

fn lit_runs(target: &Target) -> Vec<String> {
    let Target { triple, cpu, features, .. } = target.clone();
    let plain = Target { triple, cpu, features, ..Target::default() };
    let run = |opt_level| {
        format!("opt {} -disable-output < %s", shell_words(&Target { opt_level, ..plain.clone() }.llc_args()))
    };
    LEVELS.map(run).into()
}

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(OptimiserOracle { worker: artifacts.worker(llvm, target)? }))
}

struct OptimiserOracle {
    worker: Worker,
}

impl Oracle for OptimiserOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        self.worker.limits = limits;
        let (input, added_lines) = import::with_data_layout(input, self.worker.backend());
        for level in LEVELS {
            match self.worker.optimise(&input, level)? {
                Outcome::Done(Some(_)) => {}
                Outcome::Done(None) => return Ok(Verdict::Unchecked("this LLVM has no optimiser".into())),
                failed => return Ok(Verdict::of_outcome(&failed, added_lines).by_oracle(ORACLE.name)),
            }
        }
        Ok(Verdict::Passes)
    }
}
