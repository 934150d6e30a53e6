//! The state of one run.

use rustc_hash::FxHashMap;

use super::{
    Halt, Machine, Object, ObjectId, Pointer, Reference, Result, Value, choices::PathChoices, observation::TraceStep,
    open_bytes::StoredLanes,
};
use crate::{Constant, Module, Scalar, Symbol};

pub struct RunState<'a> {
    pub module: &'a Module,
    pub machine: &'a Machine,
    pub objects: Vec<Object>,
    pub symbols: FxHashMap<Symbol, ObjectId>,
    pub inputs: Vec<(Pointer, Value)>,
    /// Where in its object a made-up pointer points.
    pub input_offset: i64,
    /// The number of calls in progress.
    pub depth: usize,
    pub stack_size: u64,
    /// The arguments that each `va_start` found, by the object that stands for them.
    pub variable_arguments: Vec<(ObjectId, Vec<Value>)>,
    pub(super) exception: Exception,
    pub(super) trace: Vec<TraceStep>,
    pub reference: Option<&'a mut dyn Reference>,
    pub(super) choices: PathChoices,
    /// How many unknown values have been made.
    pub fresh_values: u64,
    pub(super) stored_lanes: StoredLanes,
    /// For each function that has allocated a slot: which of its values have a `lifetime.start`.
    pub marked_slots: FxHashMap<Symbol, Vec<bool>>,
    /// The objects whose addresses have been used as numbers.
    pub pinned: Vec<ObjectId>,
    /// The last number that became a pointer to no object.
    pub stray_address: Option<u64>,
    /// Gives no number where an address is wanted.
    pub draw: &'a mut dyn FnMut(Scalar) -> Option<Constant>,
    pub fuel: &'a mut u64,
}

impl<'a> RunState<'a> {
    pub fn new(
        module: &'a Module,
        machine: &'a Machine,
        input_offset: i64,
        reference: Option<&'a mut dyn Reference>,
        draw: &'a mut dyn FnMut(Scalar) -> Option<Constant>,
        fuel: &'a mut u64,
    ) -> Self {
        Self {
            module,
            machine,
            objects: Vec::new(),
            symbols: FxHashMap::default(),
            inputs: Vec::new(),
            input_offset,
            depth: 0,
            stack_size: 0,
            variable_arguments: Vec::new(),
            exception: Exception::None,
            trace: Vec::new(),
            reference,
            choices: PathChoices::default(),
            fresh_values: 0,
            stored_lanes: StoredLanes::default(),
            marked_slots: FxHashMap::default(),
            pinned: Vec::new(),
            stray_address: None,
            draw,
            fuel,
        }
    }

    /// Only the steps of the outermost call are kept.
    pub(super) fn record(&mut self, step: impl FnOnce() -> TraceStep) {
        if self.depth == 1 {
            self.trace.push(step());
        }
    }

    pub fn spend(&mut self, amount: u64) -> Result<()> {
        *self.fuel = self.fuel.saturating_sub(amount);
        if *self.fuel == 0 { Err(Halt::OutOfFuel) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Exception {
    #[default]
    None,
    Unwinding,
    /// LLVM removes a `resume` that only pads with no `cleanup` lead to.
    Caught {
        may_resume: bool,
    },
}
