//! A module, with the runs of its functions that have one right result.

use irfuzz_ir::{
    Function, Module,
    interpret::{Machine, Program, Run},
};

use crate::{
    Effort, Skip,
    harness::{harness, make_freestanding},
    search::find_runs,
};

pub struct Subject {
    pub(crate) program: Program,
    /// For each of the definitions that are to be checked: its runs with the numbers of their sets, or why it has none.
    pub(crate) runs: Vec<Result<Vec<(u32, Run)>, Skip>>,
}

impl Subject {
    /// The first `count` definitions will be checked. The module must be valid.
    pub fn new(module: Module, count: usize, machine: &Machine, effort: Effort) -> Self {
        let search = |program: Program| {
            let runs = program.module().definitions().take(count).map(|it| find_runs(&program, it, effort)).collect();
            Self { program, runs }
        };
        let strict = search(Program::new(module, machine.clone()));
        let may_break_promise = |runs: &Result<_, _>| matches!(runs, Err(Skip::Undefined(_) | Skip::Inconclusive));
        if !strict.runs.iter().any(may_break_promise) {
            return strict;
        }
        strict.program.without_narrowing_promises().map_or(strict, search)
    }

    /// What is compiled, but for the harnesses.
    pub fn module(&self) -> &Module {
        self.program.module()
    }

    /// Whether each of the functions has a run.
    pub fn is_runnable(&self) -> bool {
        self.runs.iter().all(Result::is_ok)
    }

    /// Whether a call of a function that has no body may be why another has no run.
    pub fn needs_declared_function(&self) -> bool {
        let calls_declared = |function: &Function| {
            let mut callees = function.insts().filter_map(|inst| self.module().function(inst.callee()?));
            callees.any(|callee| !callee.is_definition() && !callee.name.is_reserved())
        };
        self.module().definitions().any(calls_declared)
            && self.runs.iter().any(|runs| matches!(runs, Err(Skip::Unsupported(_))))
    }

    pub(crate) fn function(&self, number: usize) -> &Function {
        self.module().definitions().nth(number).expect("it is one of those that are checked")
    }

    /// The module with a harness for each of these definitions.
    pub(crate) fn harnessed(&self, numbers: &[usize]) -> Module {
        let mut module = self.module().clone();
        module.functions.extend(numbers.iter().map(|&number| harness(self.function(number), self.program.machine())));
        make_freestanding(&mut module);
        module
    }
}
