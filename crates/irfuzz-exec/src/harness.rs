//! Passes values through memory: a harness calls a function with what it loads, and stores the result.

use irfuzz_ir::{CastOp, Constant, Function, Module, Op, Operand, Scalar, Symbol, Type, interpret::Machine};

use crate::builder::FunctionBuilder;

const SLOT_ALIGNMENT: u64 = 16;

/// The attributes that may change how a function's arguments are passed.
const OF_THE_CPU: [&str; 5] = [
    r#""target-cpu""#,
    r#""target-features""#,
    r#""min-legal-vector-width""#,
    r#""prefer-vector-width""#,
    r#""use-soft-float""#,
];

/// The place of one scalar or vector.
pub struct Slot {
    /// To the member of an aggregate.
    path: Vec<u32>,
    pub ty: Type,
    /// What is loaded or stored. Its lanes are of a usual width, so that a fault with the others is not every
    /// function's.
    pub carrier: Type,
    pub offset: u64,
}

/// The memory through which a function gets its arguments and gives its result.
pub struct HarnessFrame {
    pub arguments: Vec<Vec<Slot>>,
    pub result: Vec<Slot>,
    pub size: u64,
}

impl HarnessFrame {
    pub fn of(function: &Function, machine: &Machine) -> Self {
        let mut size = 0;
        let arguments = function.param_types().map(|ty| slots(ty, &[], &mut size, machine)).collect();
        Self { arguments, result: slots(&function.return_type, &[], &mut size, machine), size }
    }
}

fn slots(ty: &Type, path: &[u32], end: &mut u64, machine: &Machine) -> Vec<Slot> {
    let carrier = match ty.scalar() {
        Some(Scalar::Int(bits @ ..=64)) => ty.with_scalar(Scalar::Int(bits.next_power_of_two().max(8))),
        Some(Scalar::Int(bits)) => ty.with_scalar(Scalar::Int(bits.next_multiple_of(64))),
        Some(_) => ty.clone(),
        None => {
            let members = (0..ty.member_count()).filter_map(|index| Some((index as u32, ty.member(index)?)));
            return members
                .flat_map(|(index, member)| slots(member, &[path, &[index]].concat(), end, machine))
                .collect();
        }
    };
    let offset = *end;
    *end += machine.size(&carrier).next_multiple_of(SLOT_ALIGNMENT);
    vec![Slot { path: path.into(), ty: ty.clone(), carrier, offset }]
}

impl FunctionBuilder {
    fn resize(&mut self, op: CastOp, value: Operand, ty: &Type) -> Operand {
        if self.0.type_of(&value) == ty { value } else { self.add(Op::Cast(op), ty, vec![value]) }
    }

    pub fn gather(&mut self, ty: &Type, slots: &[Slot], frame: &Operand) -> Operand {
        slots.iter().fold(Constant::poison(ty).into(), |whole, slot| {
            let address = self.displace(frame, slot.offset);
            let carried = self.load(&slot.carrier, address, SLOT_ALIGNMENT);
            let part = self.resize(CastOp::Trunc, carried, &slot.ty);
            if slot.path.is_empty() {
                part
            } else {
                self.add(Op::InsertValue(slot.path.clone()), ty, vec![whole, part])
            }
        })
    }

    pub fn scatter(&mut self, whole: &Operand, slots: &[Slot], frame: &Operand) {
        for Slot { path, ty, carrier, offset } in slots {
            let part = if path.is_empty() {
                whole.clone()
            } else {
                self.add(Op::ExtractValue(path.clone()), ty, vec![whole.clone()])
            };
            let carried = self.resize(CastOp::ZExt, part, carrier);
            let address = self.displace(frame, *offset);
            self.store(carried, address, SLOT_ALIGNMENT);
        }
    }
}

pub fn harness_name(function: &Symbol) -> Symbol {
    function.with_prefix("run.")
}

/// It takes the address of the function's [`HarnessFrame`].
pub fn harness(function: &Function, machine: &Machine) -> Function {
    let frame = HarnessFrame::of(function, machine);
    let mut builder = FunctionBuilder::new(harness_name(&function.name), Type::Void);
    function
        .attributes
        .iter()
        .filter(|it| OF_THE_CPU.contains(&it.name()))
        .for_each(|it| builder.0.attributes.push(it.clone()));
    let memory = builder.param(&Type::PTR);
    let arguments =
        function.param_types().zip(&frame.arguments).map(|(ty, slots)| builder.gather(ty, slots, &memory)).collect();
    let result = builder.call(function, arguments);
    builder.scatter(&result, &frame.result, &memory);
    builder.finish(result)
}

/// Lets a module link and run with no C library, and gives each of its variables an address that can be looked up.
pub fn make_freestanding(module: &mut Module) {
    const UNLINKABLE: [&str; 6] =
        ["private", "available_externally", "extern_weak", "dllimport", "thread_local", "common"];
    for global in module.globals.iter_mut().filter(|global| !global.name.is_reserved()) {
        global.linkage.remove(&UNLINKABLE);
        if global.initialiser.is_none() {
            (global.initialiser, global.constant) = (Some(Constant::zero(&global.ty)), false);
        }
    }
    for function in &mut module.functions {
        function.linkage.remove(&UNLINKABLE);
        function.attributes.remove(&["ssp", "sspstrong", "sspreq", "safestack", "shadowcallstack", r#""split-stack""#]);
    }
}
