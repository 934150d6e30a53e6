//! A module, with the runs of its functions that have one right result.

use irfuzz_ir::{
    Function, Module,
    interpret::{Halt, Machine, ObjectKind, Program, Run},
};

use crate::{
    ARGUMENT_SETS, Skip,
    arguments::{Arguments, constants_of, pointer_offset},
    harness::{harness, make_freestanding},
};

/// How hard to look for well-defined runs of each function.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The sets of arguments are tried in turn from this one on.
    pub first_set: u32,
    pub tries: u32,
    /// How many are enough.
    pub runs: usize,
    /// For each try, and an eighth of what all of them may have.
    pub fuel: u64,
}

impl Effort {
    /// Every set, unless the module has very many functions.
    pub fn thorough(module: &Module) -> Self {
        let tries =
            (8 * ARGUMENT_SETS as usize / module.definitions().count().max(1)).clamp(16, ARGUMENT_SETS as usize);
        Self { first_set: 0, tries: tries as u32, runs: usize::MAX, fuel: 1 << 20 }
    }
}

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

fn find_runs(program: &Program, function: &Function, effort: Effort) -> Result<Vec<(u32, Run)>, Skip> {
    let constants = constants_of(function);
    let mut budget = effort.fuel * 8;
    let mut runs = Vec::new();
    let mut obstacle = None;
    for set in (effort.first_set..).map(|set| set % ARGUMENT_SETS).take(effort.tries as usize) {
        let mut fuel = effort.fuel;
        let mut attempt = |offset| {
            let mut arguments = Arguments::new(set, &constants);
            (program.run_displaced(function, offset, &mut |scalar| arguments.draw(scalar), &mut fuel), arguments)
        };
        let (outcome, arguments) = match attempt(pointer_offset(set)) {
            // The function may need more alignment.
            (Err(Halt::Undefined(_)), _) if pointer_offset(set) != 0 => attempt(0),
            other => other,
        };
        let has_pointers = outcome.iter().flat_map(|run| &run.objects).any(|it| it.kind == ObjectKind::Input);
        match outcome {
            Ok(run) if run.is_conclusive() => runs.push((set, run)),
            Ok(_) => _ = obstacle.get_or_insert(Skip::Inconclusive),
            Err(Halt::Undefined(cause)) => _ = obstacle.get_or_insert(Skip::Undefined(cause)),
            Err(Halt::OutOfFuel) => _ = obstacle.get_or_insert(Skip::TooLong),
            Err(Halt::Unsupported(what)) => obstacle = Some(Skip::Unsupported(what)),
        }
        budget = budget.saturating_sub(effort.fuel - fuel);
        if runs.len() >= effort.runs || budget == 0 || arguments.is_unused() && !has_pointers {
            break;
        }
    }
    if runs.is_empty() { Err(obstacle.unwrap_or(Skip::Inconclusive)) } else { Ok(runs) }
}
