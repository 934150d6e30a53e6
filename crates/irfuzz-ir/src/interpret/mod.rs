//! Works out what a function computes, as LLVM's language reference defines it, with no LLVM behind it.
//!
//! The interpreter makes up the arguments, and the contents of any memory that the function reads without having
//! written it. Where the reference allows more than one result, a value is [`Vague`], and no conclusion may be drawn
//! from it. Pointers are offsets into objects, so that a run holds wherever those are placed.

mod accesses;
mod bytes;
mod calls;
mod casts;
mod constants;
mod exact;
mod fast_math;
mod floats;
mod flow;
mod integers;
mod machine;
mod memory;
mod operations;
mod pointers;
mod predicated;
mod promises;
mod value;
mod vectors;

use std::collections::HashMap;

pub use self::{
    bytes::Byte,
    machine::Machine,
    memory::{INPUT_ALIGNMENT, Kind, Object, REACH},
    operations::base_name,
    value::{Lane, ObjectId, Pointer, Vague, Value},
};
use crate::{Constant, Function, Module, Scalar, Symbol};

/// Why a run did not come to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The behaviour is undefined, or would be for one of the results that LLVM allows.
    #[error("{0}")]
    Undefined(&'static str),
    #[error("it takes too many steps")]
    OutOfFuel,
    #[error("the interpreter cannot run {0}")]
    Unsupported(String),
}

type Result<T, E = Halt> = std::result::Result<T, E>;

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Halt::Undefined(otherwise)) }
}

fn unsupported<T>(what: impl ToString) -> Result<T> {
    Err(Halt::Unsupported(what.to_string()))
}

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
}

impl Program {
    /// Attributes and metadata that promise something which the interpreter does not check are removed.
    pub fn new(mut module: Module, machine: Machine) -> Self {
        promises::remove(&mut module, machine.vscale);
        module.data_layout = machine.layout.clone();
        Self { module, machine }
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
        let tank = *fuel;
        let mut state = State {
            module: &self.module,
            machine: &self.machine,
            objects: Vec::new(),
            symbols: HashMap::new(),
            inputs: Vec::new(),
            depth: 0,
            stack_size: 0,
            draw,
            fuel,
        };
        let arguments = function.param_types().map(|ty| state.invent(ty)).collect::<Result<Vec<_>>>()?;
        let result = state.enter(function, arguments.clone(), &[])?;
        Ok(Run { arguments, inputs: state.inputs, result, objects: state.objects, steps: tank - *state.fuel })
    }
}

struct State<'a> {
    module: &'a Module,
    machine: &'a Machine,
    objects: Vec<Object>,
    symbols: HashMap<Symbol, ObjectId>,
    inputs: Vec<(Pointer, Value)>,
    /// Of calls.
    depth: usize,
    stack_size: u64,
    draw: &'a mut dyn FnMut(Scalar) -> Constant,
    fuel: &'a mut u64,
}

impl State<'_> {
    fn spend(&mut self, amount: u64) -> Result<()> {
        *self.fuel = self.fuel.saturating_sub(amount);
        if *self.fuel == 0 { Err(Halt::OutOfFuel) } else { Ok(()) }
    }
}

impl Run {
    /// Whether a caller could see anything that has only one right value.
    pub fn is_conclusive(&self) -> bool {
        let is_placed = |pointer: &Pointer| self.objects[pointer.object.0].kind.is_visible();
        let is_definite = |lane: &Lane| match lane {
            Lane::Pointer(pointer) => is_placed(pointer),
            _ => !lane.is_vague(),
        };
        let mut written = self.objects.iter().filter(|it| it.kind.is_visible()).flat_map(|it| it.written.values());
        self.result.leaves().into_iter().flat_map(Value::lanes).any(is_definite)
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
            Lane::Vague(vague) => vague.to_string(),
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
            Kind::Input => format!("@input{}", object.0),
            Kind::Declared(name) | Kind::Initialised(name) | Kind::Constant(name) | Kind::Function(name) => {
                name.to_string()
            }
            Kind::Stack => "a stack slot".into(),
            Kind::Block(..) => "a block".into(),
        };
        if offset == 0 { name } else { format!("{name}{offset:+}") }
    }
}
