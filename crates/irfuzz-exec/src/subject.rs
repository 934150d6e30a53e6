//! A module, with the runs of its functions that have one right result.

use irfuzz_ir::{
    Attribute, Function, Module,
    interpret::{Machine, Program, Reference, Run},
};

use crate::{
    Effort, FunctionVerdict, Mismatch, Skip,
    harness::{add_harness, cpu_attributes, harness_name, make_freestanding, splits_vectors_unalike},
    search::{find_runs, is_fully_observed},
    stand_in::declared_callees,
};

/// Each takes the floating-point registers away.
const SOFT_FEATURES: [&str; 5] = ["+soft-float", "-sse", "-sse2", "-fp-armv8", "-hard-float"];
const NARROWED_RUNS: usize = 16;

#[derive(Clone)]
pub struct Subject {
    pub(crate) program: Program,
    /// For each of the definitions that are to be checked: its runs with the numbers of their sets, or why it has none.
    pub(crate) runs: Vec<Result<Vec<(u32, Run)>, Skip>>,
    /// Whether some try met what the interpreter cannot run.
    is_incomplete: bool,
    pub(crate) effort: Effort,
    /// The revision of the wrappers which its runs have asked.
    pub(crate) revision: u32,
}

impl Subject {
    /// The first `count` definitions will be checked. The module must be valid.
    pub fn new(module: Module, count: usize, machine: &Machine, effort: Effort) -> Self {
        Self::search(Program::new(module, machine.clone()), count, effort, None)
    }

    pub(crate) fn search(
        program: Program,
        count: usize,
        effort: Effort,
        mut reference: Option<&mut dyn Reference>,
    ) -> Self {
        let mut search = |program: Program| {
            let runs_of = |function| find_runs(&program, function, effort, reference.as_deref_mut().map(|it| it as _));
            let searched: Vec<_> = program.module().definitions().take(count).map(runs_of).collect();
            let is_incomplete = searched.iter().any(|it| it.is_incomplete);
            Self { program, runs: searched.into_iter().map(|it| it.runs).collect(), is_incomplete, effort, revision: 0 }
        };
        let mut strict = search(program);
        if splits_vectors_unalike(strict.module()) {
            strict.runs.fill(Err(Skip::Undefined("a caller and its callee pass a wide vector in different registers")));
            return strict;
        }
        if !strict.is_undefined() {
            return strict;
        }
        strict.program.without_narrowing_promises().map_or(strict, search)
    }

    /// Keeps the run with this set of arguments and a few others, which is enough to tell whether a mismatch is gone.
    pub fn narrowed_to(mut self, set: u32) -> Self {
        for runs in self.runs.iter_mut().flatten() {
            runs.sort_by_key(|(other, _)| *other != set);
            runs.truncate(NARROWED_RUNS);
        }
        self
    }

    /// What is compiled, but for the harnesses.
    pub fn module(&self) -> &Module {
        self.program.module()
    }

    /// Whether each of the functions has a run.
    pub fn is_runnable(&self) -> bool {
        self.runs.iter().all(Result::is_ok)
    }

    /// Whether some function was seen to have no run that is well defined and has a result.
    pub fn is_undefined(&self) -> bool {
        self.runs.iter().any(|runs| matches!(runs, Err(Skip::Undefined(_) | Skip::Inconclusive)))
    }

    /// Whether each function has a verdict, from runs in which each result that can reach its output does so.
    pub fn is_checked_by(&self, verdicts: &[FunctionVerdict]) -> bool {
        let mut checked = self.module().definitions().zip(&self.runs);
        !verdicts.iter().any(|verdict| matches!(verdict, FunctionVerdict::Skipped(_)))
            && checked.all(|(function, runs)| runs.as_ref().is_ok_and(|runs| is_fully_observed(function, runs)))
    }

    /// Whether a call of a function that has no body may be why some path has no run.
    pub fn needs_declared_function(&self) -> bool {
        self.is_incomplete && !declared_callees(self.module()).is_empty()
    }

    /// Whether a function's own attributes change how it passes floating-point numbers to a library routine.
    pub(crate) fn has_own_float_abi(&self) -> bool {
        let changes_abi = |attribute: &Attribute| {
            let features = attribute.as_str().strip_prefix(r#""target-features"="#).unwrap_or_default();
            attribute.as_str() == r#""use-soft-float"="true""#
                || features.split(['"', ',']).any(|feature| SOFT_FEATURES.contains(&feature))
        };
        self.module().definitions().flat_map(cpu_attributes).any(changes_abi)
    }

    /// Whether it passes integers to library routines in registers, as the Linux kernel does on 32-bit x86. Clang
    /// gives every module for that target the flag, and most of them the value 0.
    pub(crate) fn has_own_integer_abi(&self) -> bool {
        self.module().integer_flag("NumRegisterParameters").is_some_and(|count| count > 0)
    }

    /// Whether its prologues may look for the limit of the stack in the process of an Erlang runtime.
    pub(crate) fn needs_erlang(&self) -> bool {
        self.module().entities.iter().any(|entity| entity.name.as_deref() == Some("!hipe.literals"))
    }

    pub(crate) fn machine(&self) -> &Machine {
        self.program.machine()
    }

    pub fn function(&self, number: usize) -> &Function {
        self.module().definitions().nth(number).expect("it is one of those that are checked")
    }

    /// A mismatch in one of the functions that names no run. It takes what differs, what is right, and what is there.
    pub(crate) fn mismatch(&self, number: usize, [place, expected, actual]: [String; 3]) -> Mismatch {
        let set = self.runs[number].iter().flatten().next().map_or(0, |(set, _)| *set);
        Mismatch {
            function: self.function(number).name.to_string(),
            place,
            expected,
            actual,
            set,
            ..Mismatch::default()
        }
    }

    /// The module with a harness for each of these definitions.
    pub(crate) fn harnessed(&self, numbers: &[usize]) -> Module {
        let mut module = self.module().clone();
        for function in numbers.iter().map(|&number| self.function(number)) {
            add_harness(&mut module, function, harness_name(&function.name), self.machine());
        }
        make_freestanding(&mut module);
        module
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_module_with_register_parameters_has_an_integer_abi_of_its_own() {
        let has_own = |count| {
            let flag =
                format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"NumRegisterParameters\", i32 {count}}}");
            let module = irfuzz_ir::parse(&flag).unwrap();
            let effort = Effort::thorough(&module);
            Subject::new(module, 0, &Machine::new(Default::default()), effort).has_own_integer_abi()
        };
        assert_eq!([0, 3].map(has_own), [false, true]);
    }
}
