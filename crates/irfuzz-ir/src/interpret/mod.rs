//! Works out what a function computes, as LLVM's language reference defines it, with no LLVM behind it.
//!
//! The interpreter makes up the arguments, and the contents of any memory that the function reads without having
//! written it. Where the reference allows more than one result, a [`Lane`] says which: a few alternatives, some known bits,
//! an interval, or anything at all. Pointers are offsets into objects, which get real addresses if the machine has an
//! arena.

mod accesses;
mod address_intrinsics;
mod addresses;
mod admission;
mod alternatives;
mod assembly;
mod blocks;
mod byte;
mod bytes;
mod calls;
mod casts;
mod choices;
mod comparison;
mod constants;
mod double_double;
mod draws;
mod exact;
mod exceptions;
mod fast_math;
mod floats;
mod flow;
mod halt;
mod integers;
mod intervals;
mod intrinsics;
mod known_bits;
mod lifetimes;
mod linear_form;
mod machine;
mod memory;
mod object;
mod observation;
mod open_bytes;
mod open_results;
mod operations;
mod pairs;
mod paths;
mod pointers;
mod predicated;
mod promises;
mod reference;
mod run;
mod state;
mod symbolic;
mod target_calls;
mod value;
mod variadic;
mod vector_tails;
mod vectors;
mod versions;

pub use self::{
    byte::{Byte, LaneOrigin},
    exceptions::THROW,
    halt::Halt,
    machine::{ArgumentList, Machine},
    memory::{INPUT_ALIGNMENT, REACH},
    object::{Object, ObjectKind},
    observation::Observation,
    operations::base_name,
    reference::{Effects, Reference, TargetCall, Window},
    run::Run,
    value::{Lane, Nondeterministic, ObjectId, Pointer, Symbolic, Value},
};
use self::{
    draws::Draws,
    halt::{Result, require, unsupported},
    state::RunState,
};
use crate::{Constant, Function, Module, Scalar};

/// How many times a run is repeated in search of the integers that should be addresses.
const MOST_ADDRESS_GUESSES: usize = 8;

/// A valid module, on one machine.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    machine: Machine,
    /// Whether the original promises more than the module, so that its code may rightly give other results.
    pub has_lost_promises: bool,
}

/// What a run depends on besides the numbers that are drawn.
#[derive(Default)]
pub struct Conditions<'a> {
    /// Each made-up pointer is this many bytes past a multiple of [`INPUT_ALIGNMENT`].
    pub input_offset: i64,
    /// Without one, the target's own intrinsics are unsupported.
    pub reference: Option<&'a mut dyn Reference>,
}

impl Program {
    /// Attributes and metadata that promise something which the interpreter does not check are removed.
    pub fn new(mut module: Module, machine: Machine) -> Self {
        let has_lost_promises = promises::remove(&mut module, machine.vscale);
        module.data_layout = machine.layout.clone();
        Self { module, machine, has_lost_promises }
    }

    /// The same without `noalias`, `!range` and the like, if it has any. More of its runs may be well defined.
    pub fn without_narrowing_promises(&self) -> Option<Self> {
        let mut program = Self { has_lost_promises: true, ..self.clone() };
        promises::remove_narrowing(&mut program.module).then_some(program)
    }

    /// This, and not the original, is what the runs are true of.
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// `draw` gives a number for each lane that has to be made up. Each lane that is computed takes one of the `fuel`.
    pub fn run(&self, function: &Function, draw: &mut dyn FnMut(Scalar) -> Constant, fuel: &mut u64) -> Result<Run> {
        self.run_under(function, Conditions::default(), draw, fuel)
    }

    pub fn run_under(
        &self,
        function: &Function,
        mut conditions: Conditions,
        draw: &mut dyn FnMut(Scalar) -> Constant,
        fuel: &mut u64,
    ) -> Result<Run> {
        let address_type = self.machine.arena.as_ref().map(|_| Scalar::Int(self.machine.pointer_bits()));
        let mut draws = Draws::new(draw, address_type);
        let mut best = self.attempt(function, &mut conditions, &mut draws, fuel);
        for _ in 0..MOST_ADDRESS_GUESSES {
            let Some(guess) = best.address_sources.pop() else { break };
            draws.addresses.push(guess);
            let next = self.attempt(function, &mut conditions, &mut draws, fuel);
            if next.steps > best.steps || !matches!(next.outcome, Err(Halt::Undefined(_))) {
                best = next;
            } else {
                draws.addresses.pop();
            }
        }
        best.outcome
    }

    fn attempt(
        &self,
        function: &Function,
        conditions: &mut Conditions,
        draws: &mut Draws,
        fuel: &mut u64,
    ) -> RunAttempt {
        let tank = *fuel;
        draws.rewind();
        let mut draw = |scalar| draws.next(scalar);
        let reference = conditions.reference.as_deref_mut().map(|it| it as _);
        let mut state = RunState::new(&self.module, &self.machine, conditions.input_offset, reference, &mut draw, fuel);
        let ending = state.call_with_made_up_arguments(function);
        let steps = tank - *state.fuel;
        let stray = state.stray_address.filter(|_| matches!(ending, Err(Halt::Undefined(_))));
        let outcome = ending.map(|(arguments, result)| Run {
            arguments,
            result,
            steps,
            has_thrown: state.is_unwinding(),
            observed: observation::observations(function, &state.trace),
            inputs: state.inputs,
            objects: state.objects,
        });
        RunAttempt { outcome, steps, address_sources: stray.map_or_else(Vec::new, |it| draws.sources_of(it)) }
    }
}

struct RunAttempt {
    outcome: Result<Run>,
    steps: u64,
    /// The draws that may have failed it by not being addresses.
    address_sources: Vec<usize>,
}

impl RunState<'_> {
    fn call_with_made_up_arguments(&mut self, function: &Function) -> Result<(Vec<Value>, Value)> {
        let arguments = function.argument_types().map(|ty| self.invent(ty)).collect::<Result<Vec<_>>>()?;
        let result = self.run_paths(function, &arguments)?;
        self.lay_out().map(|()| (arguments, result))
    }
}
