//! Looks for arguments with which a function is well defined, ends soon, and has something to compare.

use irfuzz_ir::{
    Constant, Function, Module,
    interpret::{Halt, ObjectKind, Program, Run},
};

use crate::{
    ARGUMENT_SETS, Skip,
    arguments::{Arguments, constants_of, pointer_offset},
};

/// Every set gets this much fuel first, so that a loop's few long runs do not crowd out its many short ones.
const SHORT_RUN: u64 = 4000;
/// The most fuel for a long run of a function that has short ones.
const LONG_RUN: u64 = 1 << 15;
/// All the tries of one pass may take the fuel of this many.
const FULL_TRIES: u64 = 8;

/// How hard to look for well-defined runs of each function.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The sets of arguments are tried in turn from this one on.
    pub first_set: u32,
    pub tries: u32,
    /// How many are enough.
    pub runs: usize,
    /// The most that one try may take.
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

struct Search<'a> {
    program: &'a Program,
    function: &'a Function,
    constants: Vec<Constant>,
    enough: usize,
    /// Each with the number of its set.
    runs: Vec<(u32, Run)>,
    /// What to say if there are none.
    obstacle: Option<Skip>,
}

pub fn find_runs(program: &Program, function: &Function, effort: Effort) -> Result<Vec<(u32, Run)>, Skip> {
    let constants = constants_of(function);
    let mut search = Search { program, function, constants, enough: effort.runs, runs: Vec::new(), obstacle: None };
    let sets = (effort.first_set..).map(|set| set % ARGUMENT_SETS).take(effort.tries as usize).collect();
    let unfinished = search.try_sets(sets, effort.fuel.min(SHORT_RUN), FULL_TRIES * effort.fuel);
    if effort.fuel > SHORT_RUN {
        let fuel = if search.runs.is_empty() { effort.fuel } else { effort.fuel.min(LONG_RUN) };
        search.try_sets(unfinished, fuel, FULL_TRIES * fuel);
    }
    if search.runs.is_empty() { Err(search.obstacle.unwrap_or(Skip::TooLong)) } else { Ok(search.runs) }
}

impl Search<'_> {
    /// Each try gets `fuel`, until they have taken the `budget`. Gives the sets for which that was too little.
    fn try_sets(&mut self, sets: Vec<u32>, fuel: u64, mut budget: u64) -> Vec<u32> {
        let mut unfinished = Vec::new();
        for set in sets {
            if self.runs.len() >= self.enough || budget == 0 {
                break;
            }
            let mut left = fuel;
            let (outcome, has_inputs) = self.run(set, &mut left);
            budget = budget.saturating_sub(fuel - left);
            match outcome {
                Ok(run) if run.is_conclusive() => self.runs.push((set, run)),
                Ok(_) => _ = self.obstacle.get_or_insert(Skip::Inconclusive),
                Err(Halt::Undefined(cause)) => _ = self.obstacle.get_or_insert(Skip::Undefined(cause)),
                Err(Halt::OutOfFuel) => unfinished.push(set),
                Err(Halt::Unsupported(what)) => self.obstacle = Some(Skip::Unsupported(what)),
            }
            if !has_inputs {
                break;
            }
        }
        unfinished
    }

    /// Also says whether another set could give another run.
    fn run(&self, set: u32, fuel: &mut u64) -> (Result<Run, Halt>, bool) {
        let mut attempt = |offset| {
            let mut arguments = Arguments::new(set, &self.constants);
            let outcome = self.program.run_displaced(self.function, offset, &mut |it| arguments.draw(it), fuel);
            let has_pointers = outcome.iter().flat_map(|run| &run.objects).any(|it| it.kind == ObjectKind::Input);
            (outcome, has_pointers || !arguments.is_unused())
        };
        match attempt(pointer_offset(set)) {
            // The function may need more alignment.
            (Err(Halt::Undefined(_)), _) if pointer_offset(set) != 0 => attempt(0),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use irfuzz_ir::{DataLayout, interpret::Machine};

    use super::*;

    #[test]
    fn a_loop_gets_many_short_runs() {
        let text = "define i32 @f(i32 %n) {\nentry:\nbr label %loop\nloop:\n\
                    %i = phi i32 [ 0, %entry ], [ %next, %loop ]\n%next = add i32 %i, 1\n\
                    %more = icmp ult i32 %next, %n\nbr i1 %more, label %loop, label %done\ndone:\nret i32 %i\n}";
        let program = Program::new(irfuzz_ir::parse(text).unwrap(), Machine::new(DataLayout::default()));
        let module = program.module();
        let runs = find_runs(&program, &module.functions[0], Effort::thorough(module)).unwrap();
        let long = runs.iter().filter(|(_, run)| run.steps > SHORT_RUN).count();
        assert!(runs.len() > 400 && long < 20, "{} runs, {long} of them long", runs.len());
    }
}
