//! Compiles an input once, and objects if LLVM fails.
//!
//! A release build has no assertions, so much goes unnoticed in a plain compilation. Three more oracles compile with an
//! option that makes LLVM check or reread its own output.

use anyhow::{Context, Result};
use irfuzz_llvm::{Emit, Limits, Llc, Llvm, Target};

use crate::{
    Artifacts, BrokenTarget, Class, Compiler, Depth, Oracle, OracleKind, Report, Usage, Verdict, import,
    machine_test::{MachineTest, faulty_pass},
    oracle::Corroboration,
};

pub const ORACLE: OracleKind = OracleKind { name: "compilation", usage: Usage::Compilation, start };
pub const MACHINE_VERIFIER: OracleKind =
    with_option("machine-verifier", |target| Target { verify_machine_code: true, ..target.clone() });
pub const OBJECT: OracleKind = with_option("object", |target| Target { emit: Emit::Object, ..target.clone() });
pub const ASSEMBLER: OracleKind =
    with_option("assembler", |target| Target { emit: Emit::Reassembled, ..target.clone() });

/// A hang has been confirmed by the time that `llc` is tried, so `llc` gets the limit divided by this.
const LLC_HANG_DIVISOR: u32 = 8;

const fn with_option(name: &'static str, add: fn(&Target) -> Target) -> OracleKind {
    OracleKind { name, usage: Usage::LlcOption(add), start }
}

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let compiler: Box<dyn Compiler> = match artifacts.worker(llvm, target) {
        Ok(worker) => Box::new(worker),
        Err(error) => Box::new(BrokenTarget::of(llvm, target, &error)?.ok_or(error)?),
    };
    Ok(Box::new(CompilationOracle { compiler, target: target.clone(), llvm: Some(llvm.clone()) }))
}

pub(crate) struct CompilationOracle {
    pub compiler: Box<dyn Compiler>,
    pub target: Target,
    /// Where to look for `llc`. A fake compiler has none.
    pub llvm: Option<Llvm>,
}

impl Oracle for CompilationOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        self.compiler.as_mut()
    }

    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        let (prepared, added_lines) = import::with_data_layout(input, self.compiler.backend());
        Ok(Verdict::of_outcome(&self.compiler.compile(&prepared, limits)?.outcome, added_lines))
    }

    fn corroborate(&mut self, input: &[u8], report: &Report, mut limits: Limits) -> Result<Corroboration> {
        let Some(llvm) = &self.llvm else { return Ok(Corroboration::default()) };
        if report.class.is_runaway() {
            limits.time /= LLC_HANG_DIVISOR;
        }
        let llc = Llc::beside(llvm, self.compiler.backend()).filter(|llc| llc.has_tools_for(&self.target));
        let Some(llc) = llc else { return Ok(Corroboration::default()) };
        let failure_of = |llc: &Llc| -> Result<_> {
            Ok(llc.run(&self.target, input, limits).context("cannot run llc")?.map(|log| Report::of_log(&log)))
        };
        let mut corroboration = Corroboration { llc_failure: failure_of(&llc)?, ..Corroboration::default() };
        if corroboration.llc_failure.is_none() && report.class == Class::Crash {
            corroboration.llc_failure = failure_of(&llc.with_poisoned_heap())?.filter(|it| report.agrees_with(it));
            corroboration.needs_poisoned_heap = corroboration.llc_failure.is_some();
        } else if corroboration.llc_failure.iter().any(|it| report.agrees_with(it))
            && let Some(pass) = faulty_pass(report)
        {
            corroboration.machine_test =
                MachineTest { llc: &llc, target: &self.target, limits }.of(input, pass, report)?;
        }
        corroboration.llc_reproduces = Some(corroboration.llc_failure.iter().any(|it| report.agrees_with(it)));
        Ok(corroboration)
    }
}
