//! Works out what a function computes, as LLVM's language reference defines it, with no LLVM behind it.
//!
//! The interpreter makes up the arguments, and the contents of any memory that the function reads without having
//! written it. Where the reference allows more than one result, a value is [`Nondeterministic`], and no conclusion may
//! be drawn from it. Pointers are offsets into objects, which get real addresses if the machine has an arena.

mod accesses;
mod addresses;
mod admission;
mod assembly;
mod bytes;
mod calls;
mod casts;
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
mod machine;
mod memory;
mod object;
mod observation;
mod operations;
mod pairs;
mod pointers;
mod predicated;
mod promises;
mod reference;
mod state;
mod target_calls;
mod value;
mod variadic;
mod vectors;

pub use self::{
    bytes::Byte,
    exceptions::THROW,
    halt::Halt,
    machine::{ArgumentList, Machine},
    memory::{INPUT_ALIGNMENT, REACH},
    object::{Object, ObjectKind},
    observation::Observation,
    operations::base_name,
    reference::{Effects, Reference, TargetCall, Window},
    value::{Lane, Nondeterministic, ObjectId, Pointer, Value},
};
use self::{
    draws::Draws,
    halt::{Result, require, unsupported},
    state::State,
};
use crate::{Constant, Function, Module, Scalar, ValueId};

/// How many times a run is repeated in search of the integers that should be addresses.
const MOST_ADDRESS_GUESSES: usize = 8;

/// A valid module, on one machine.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    machine: Machine,
}

/// One call of a function, with all that went in and came out.
#[derive(Clone, Debug)]
pub struct Run {
    pub arguments: Vec<Value>,
    /// What was made up as the contents of memory, in the order in which it was read.
    pub inputs: Vec<(Pointer, Value)>,
    pub result: Value,
    /// By [`ObjectId`].
    pub objects: Vec<Object>,
    /// The fuel that it took.
    pub steps: u64,
    /// Whether it ended with an exception, and so has no result.
    pub has_thrown: bool,
    pub observed: Vec<Observation>,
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
        promises::remove(&mut module, machine.vscale);
        module.data_layout = machine.layout.clone();
        Self { module, machine }
    }

    /// The same without `noalias`, `!range` and the like, if it has any. More of its runs may be well defined.
    pub fn without_narrowing_promises(&self) -> Option<Self> {
        let mut program = self.clone();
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

    fn attempt(&self, function: &Function, conditions: &mut Conditions, draws: &mut Draws, fuel: &mut u64) -> Attempt {
        let tank = *fuel;
        draws.rewind();
        let mut draw = |scalar| draws.next(scalar);
        let reference = conditions.reference.as_deref_mut().map(|it| it as _);
        let mut state = State::new(&self.module, &self.machine, conditions.input_offset, reference, &mut draw, fuel);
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
        Attempt { outcome, steps, address_sources: stray.map_or_else(Vec::new, |it| draws.sources_of(it)) }
    }
}

struct Attempt {
    outcome: Result<Run>,
    steps: u64,
    /// The draws that may have failed it by not being addresses.
    address_sources: Vec<usize>,
}

impl State<'_> {
    fn call_with_made_up_arguments(&mut self, function: &Function) -> Result<(Vec<Value>, Value)> {
        let arguments = function.argument_types().map(|ty| self.invent(ty)).collect::<Result<Vec<_>>>()?;
        let result = self.enter(function, arguments.clone(), &[])?;
        self.lay_out().map(|()| (arguments, result))
    }
}

impl Run {
    /// Whether it took an address as a number, and so holds only with each object at its [`Object::address`].
    pub fn uses_addresses(&self) -> bool {
        self.objects.iter().any(|it| it.is_pinned)
    }

    /// Whether the instruction's result has reached the output.
    pub fn observes(&self, inst: ValueId) -> bool {
        self.observed.binary_search_by_key(&inst, |it| it.inst).is_ok()
    }

    /// Whether a caller could see anything that has only one right value.
    pub fn is_conclusive(&self) -> bool {
        let is_placed = |pointer: &Pointer| self.objects[pointer.object.0].kind.is_visible();
        let is_definite = |lane: &Lane| match lane {
            Lane::Pointer(pointer) => is_placed(pointer),
            _ => !lane.is_nondeterministic(),
        };
        let mut written = self.objects.iter().filter(|it| it.kind.is_visible()).flat_map(|it| it.written.values());
        self.has_thrown
            || self.result.leaves().into_iter().flat_map(Value::lanes).any(is_definite)
            || written.any(|byte| match byte {
                Byte::Pointer { pointer, .. } => is_placed(pointer),
                Byte::Ragged { mask, .. } => *mask != 0,
                _ => !matches!(byte, Byte::Vague(_)),
            })
    }

    /// Numbers, floating-point ones too, are shown as their bits.
    pub fn show(&self, value: &Value) -> String {
        let lane = |lane: &Lane| match lane {
            Lane::Bits(bits) => format!("{bits:#x}"),
            Lane::Nan { is_quiet } => if *is_quiet { "nan" } else { "snan" }.into(),
            Lane::Pointer(pointer) => self.show_pointer(*pointer),
            Lane::Vague(nondeterministic) => nondeterministic.to_string(),
        };
        match value {
            Value::Lanes(scalar, lanes) if lanes.len() == 1 => format!("{scalar} {}", lane(&lanes[0])),
            Value::Lanes(scalar, lanes) => {
                format!("<{} x {scalar}> <{}>", lanes.len(), lanes.iter().map(lane).collect::<Vec<_>>().join(", "))
            }
            Value::Members(members) => {
                format!("{{ {} }}", members.iter().map(|it| self.show(it)).collect::<Vec<_>>().join(", "))
            }
            Value::Word(word) => word.to_string(),
        }
    }

    pub fn show_pointer(&self, Pointer { object, offset }: Pointer) -> String {
        let name = match &self.objects[object.0].kind {
            ObjectKind::Input => format!("@input{}", object.0),
            ObjectKind::Declared(name)
            | ObjectKind::Initialised(name)
            | ObjectKind::Constant(name)
            | ObjectKind::Function(name) => name.to_string(),
            ObjectKind::Stack => "a stack slot".into(),
            ObjectKind::Block(..) => "a block".into(),
        };
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }
}
