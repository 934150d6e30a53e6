//! Looks for arguments with which a function is well defined, ends soon, and has something to compare.

use irfuzz_ir::{
    Constant, Function, Module, ValueId,
    interpret::{Conditions, Halt, ObjectKind, Observation, Program, Reference, Run},
};
use rustc_hash::FxHashSet;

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

/// A run counts as one more for each so many steps, up to a limit. Even so, a function gets this many.
const STEPS_OF_A_RUN: u64 = 100;
const MOST_WORTH: u64 = 4;
const LEAST_RUNS: usize = 6;

/// How hard to look for well-defined runs of each function.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The sets of arguments are tried in turn from this one on.
    pub first_set: u32,
    pub tries: u32,
    /// How many are enough, if each instruction's result has reached the output in one of them.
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
    reference: Option<&'a mut dyn Reference>,
    constants: Vec<Constant>,
    enough: usize,
    /// The search goes on while there are any, and keeps each run that has something new to show.
    unobserved: Vec<ValueId>,
    observed: FxHashSet<Observation>,
    /// Each with the number of its set.
    runs: Vec<(u32, Run)>,
    /// What to say if there are none.
    obstacle: Option<Skip>,
}

/// What a search has found for one function.
pub struct Searched {
    /// Each with the number of its set, or why there are none.
    pub runs: Result<Vec<(u32, Run)>, Skip>,
    /// Whether some try met what the interpreter cannot run.
    pub is_incomplete: bool,
}

pub fn find_runs<'a>(
    program: &'a Program,
    function: &'a Function,
    effort: Effort,
    reference: Option<&'a mut dyn Reference>,
) -> Searched {
    Search { unobserved: function.observable(), ..Search::new(program, function, effort.runs, reference) }
        .finish(effort)
}

pub fn has_run(program: &Program, function: &Function, effort: Effort, reference: &mut dyn Reference) -> bool {
    Search::new(program, function, 1, Some(reference)).finish(effort).runs.is_ok()
}

pub fn is_fully_observed(function: &Function, runs: &[(u32, Run)]) -> bool {
    function.observable().into_iter().all(|inst| runs.iter().any(|(_, run)| run.observes(inst)))
}

impl<'a> Search<'a> {
    fn new(
        program: &'a Program,
        function: &'a Function,
        enough: usize,
        reference: Option<&'a mut dyn Reference>,
    ) -> Self {
        Self {
            program,
            function,
            reference,
            enough,
            constants: constants_of(function),
            unobserved: Vec::new(),
            observed: FxHashSet::default(),
            runs: Vec::new(),
            obstacle: None,
        }
    }

    fn finish(mut self, effort: Effort) -> Searched {
        let sets = (effort.first_set..).map(|set| set % ARGUMENT_SETS).take(effort.tries as usize).collect();
        let unfinished = self.try_sets(sets, effort.fuel.min(SHORT_RUN), FULL_TRIES * effort.fuel);
        if effort.fuel > SHORT_RUN {
            let fuel = if self.runs.is_empty() { effort.fuel } else { effort.fuel.min(LONG_RUN) };
            self.try_sets(unfinished, fuel, FULL_TRIES * fuel);
        }
        let is_incomplete = matches!(self.obstacle, Some(Skip::Unsupported(_)));
        let runs = if self.runs.is_empty() { Err(self.obstacle.unwrap_or(Skip::TooLong)) } else { Ok(self.runs) };
        Searched { runs, is_incomplete }
    }

    /// Each try gets `fuel`, until they have taken the `budget`. Gives the sets for which that was too little.
    fn try_sets(&mut self, sets: Vec<u32>, fuel: u64, mut budget: u64) -> Vec<u32> {
        let mut unfinished = Vec::new();
        for set in sets {
            if self.has_enough() && self.unobserved.is_empty() || budget == 0 {
                break;
            }
            let mut left = fuel;
            let (outcome, has_inputs) = self.run(set, &mut left);
            budget = budget.saturating_sub(fuel - left);
            match outcome {
                Ok(run) if run.is_conclusive() => self.offer(set, run),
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

    /// A run on long vectors tries many values at once.
    fn has_enough(&self) -> bool {
        let worth = |(_, run): &(u32, Run)| (run.steps / STEPS_OF_A_RUN).clamp(1, MOST_WORTH) as usize;
        self.runs.len() >= self.enough.min(LEAST_RUNS) && self.runs.iter().map(worth).sum::<usize>() >= self.enough
    }

    fn offer(&mut self, set: u32, run: Run) {
        let known = self.observed.len();
        self.observed.extend(&run.observed);
        if self.observed.len() > known {
            self.unobserved.retain(|&inst| !run.observes(inst));
        }
        if self.observed.len() > known || !self.has_enough() {
            self.runs.push((set, run));
        }
    }

    /// Also says whether another set could give another run.
    fn run(&mut self, set: u32, fuel: &mut u64) -> (Result<Run, Halt>, bool) {
        let mut attempt = |input_offset| {
            let mut arguments = Arguments::new(set, &self.constants);
            let conditions = Conditions { input_offset, reference: self.reference.as_deref_mut().map(|it| it as _) };
            let outcome = self.program.run_under(self.function, conditions, &mut |it| arguments.draw(it), fuel);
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
        let runs = find_runs(&program, &module.functions[0], Effort::thorough(module), None).runs.unwrap();
        let long = runs.iter().filter(|(_, run)| run.steps > SHORT_RUN).count();
        assert!(runs.len() > 400 && long < 20, "{} runs, {long} of them long", runs.len());
    }
}
