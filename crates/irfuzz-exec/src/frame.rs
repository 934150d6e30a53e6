//! The memory through which a function gets its arguments and gives its result.

use irfuzz_ir::{
    Attributes, BigInt, CastOp, Constant, Flags, Function, Op, Operand, Scalar, Type,
    interpret::{Byte, Lane, Machine, Nondeterministic, Value},
};

use crate::builder::FunctionBuilder;

const SLOT_ALIGNMENT: u64 = 16;
/// Fills the bits of a register that an argument leaves open. It has no long run of zeros or of ones.
const JUNK: u64 = 0xa5c3_96e1_b4d2_7869;

/// The place of one scalar or vector.
pub struct Slot {
    /// To the member of an aggregate.
    path: Vec<u32>,
    ty: Type,
    /// What is loaded or stored. The lanes of a vector are of a usual width, so that a fault with the others is not
    /// every function's. A narrow integer has a whole register, so that its upper bits go in and come out too.
    carrier: Type,
    is_signed: bool,
    offset: u64,
}

pub struct HarnessFrame {
    pub arguments: Vec<Vec<Slot>>,
    pub result: Vec<Slot>,
    /// The offset of sixteen bytes that no value takes.
    pub spare: u64,
    pub size: u64,
}

impl HarnessFrame {
    pub fn of(function: &Function, machine: &Machine) -> Self {
        let mut end = 0;
        let mut slots = |ty, attributes: Option<&Attributes>| {
            slots(ty, &[], attributes.is_some_and(|it| it.has("signext")), &mut end, machine)
        };
        let of_argument = |(place, ty)| slots(ty, function.params.get::<usize>(place).map(|it| &it.attributes));
        let arguments = function.argument_types().enumerate().map(of_argument).collect();
        let result = slots(&function.return_type, Some(&function.return_attributes));
        Self { arguments, result, spare: end, size: end + SLOT_ALIGNMENT }
    }

    /// The offset at which a shared harness finds the address of the function to call.
    pub fn callee(&self) -> u64 {
        self.spare + 8
    }

    /// The frame's bytes before the call.
    pub fn with_arguments(&self, arguments: &[Value], machine: &Machine) -> Vec<Byte> {
        let leaves = self.arguments.iter().zip(arguments).flat_map(|(slots, value)| slots.iter().zip(value.leaves()));
        self.with(leaves.map(|(slot, leaf)| (slot, slot.widened(leaf, |_| JUNK))), machine)
    }

    /// The frame's bytes after the call.
    pub fn with_result(&self, result: Option<&Value>, machine: &Machine) -> Vec<Byte> {
        let leaves = self.result.iter().zip(result.into_iter().flat_map(Value::leaves));
        self.with(leaves.map(|(slot, leaf)| (slot, slot.extended(leaf))), machine)
    }

    fn with<'a>(&self, leaves: impl Iterator<Item = (&'a Slot, Value)>, machine: &Machine) -> Vec<Byte> {
        let mut bytes = vec![Byte::Vague(Nondeterministic::Unspecified); self.size as usize];
        for (slot, leaf) in leaves {
            let encoded = machine.encode(&leaf, &slot.carrier);
            bytes[slot.offset as usize..][..encoded.len()].copy_from_slice(&encoded);
        }
        bytes
    }

    /// Each scalar or vector of the result, with its upper bits if they are wrong.
    pub fn results_in(&self, bytes: &[u8], machine: &Machine) -> Vec<Value> {
        let leaf = |slot: &Slot| {
            let bytes = bytes[slot.offset as usize..].iter().take(machine.size(&slot.carrier) as usize);
            let carried = machine.decode(&bytes.map(|&bits| Byte::Bits(bits)).collect::<Vec<_>>(), &slot.carrier);
            let scalar = slot.ty.scalar().expect("it is no aggregate");
            if let (Some((own, _)), [Lane::Bits(bits)]) = (slot.widths(), carried.lanes()) {
                let narrow = Value::single(scalar, Lane::Bits(bits & BigInt::from(u64::MAX >> (64 - own))));
                if slot.extended(&narrow) == carried {
                    return narrow;
                }
            }
            Value::Lanes(scalar, carried.lanes().into())
        };
        self.result.iter().map(leaf).collect()
    }
}

impl Slot {
    /// The widths of a narrow integer and of its carrier.
    fn widths(&self) -> Option<(u32, u32)> {
        match (&self.ty, &self.carrier) {
            (&Type::Scalar(Scalar::Int(own)), &Type::Scalar(Scalar::Int(all @ ..=64))) if own < all => Some((own, all)),
            _ => None,
        }
    }

    fn extended(&self, leaf: &Value) -> Value {
        self.widened(leaf, |is_negative| if is_negative && self.is_signed { u64::MAX } else { 0 })
    }

    /// `upper` is told whether a narrow integer is negative, and gives the bits above it.
    fn widened(&self, leaf: &Value, upper: impl Fn(bool) -> u64) -> Value {
        let (Some((own, all)), [Lane::Bits(bits)]) = (self.widths(), leaf.lanes()) else { return leaf.clone() };
        let above = upper(bits.bit((own - 1).into())) << own & u64::MAX >> (64 - all);
        Value::single(Scalar::Int(all), Lane::Bits(bits | BigInt::from(above)))
    }
}

fn slots(ty: &Type, path: &[u32], is_signed: bool, end: &mut u64, machine: &Machine) -> Vec<Slot> {
    let least = if ty.is_vector() { 8 } else { machine.layout.pointer_bits(Default::default()) };
    let carrier = match ty.scalar() {
        Some(Scalar::Int(bits @ ..=64)) => ty.with_scalar(Scalar::Int(bits.next_power_of_two().max(least))),
        Some(Scalar::Int(bits)) => ty.with_scalar(Scalar::Int(bits.next_multiple_of(64))),
        Some(_) => ty.clone(),
        None => {
            let members = (0..ty.member_count()).filter_map(|index| Some((index as u32, ty.member(index)?)));
            return members
                .flat_map(|(index, member)| slots(member, &[path, &[index]].concat(), false, end, machine))
                .collect();
        }
    };
    let mut slot = Slot { path: path.into(), ty: ty.clone(), carrier, is_signed: false, offset: *end };
    slot.is_signed = is_signed && slot.widths().is_some();
    *end += machine.size(&slot.carrier).next_multiple_of(SLOT_ALIGNMENT);
    vec![slot]
}

impl FunctionBuilder {
    fn resize(&mut self, op: CastOp, value: Operand, ty: &Type) -> Operand {
        if self.0.type_of(&value) == ty { value } else { self.add(Op::Cast(op), ty, vec![value]) }
    }

    pub fn gather(&mut self, ty: &Type, slots: &[Slot], frame: &Operand) -> Operand {
        slots.iter().fold(Constant::poison(ty).into(), |whole, slot| {
            let address = self.displace(frame, slot.offset);
            let carried = self.load(&slot.carrier, address, SLOT_ALIGNMENT);
            // LLVM would otherwise load only the bits that count.
            if let (Some(load), Some(_)) = (carried.as_value(), slot.widths()) {
                self.0[load].flags.insert(Flags::VOLATILE);
            }
            let part = self.resize(CastOp::Trunc, carried, &slot.ty);
            if slot.path.is_empty() {
                part
            } else {
                self.add(Op::InsertValue(slot.path.clone()), ty, vec![whole, part])
            }
        })
    }

    pub fn scatter(&mut self, whole: &Operand, slots: &[Slot], frame: &Operand) {
        for Slot { path, ty, carrier, is_signed, offset } in slots {
            let part = if path.is_empty() {
                whole.clone()
            } else {
                self.add(Op::ExtractValue(path.clone()), ty, vec![whole.clone()])
            };
            let carried = self.resize(if *is_signed { CastOp::SExt } else { CastOp::ZExt }, part, carrier);
            let address = self.displace(frame, *offset);
            self.store(carried, address, SLOT_ALIGNMENT);
        }
    }
}
