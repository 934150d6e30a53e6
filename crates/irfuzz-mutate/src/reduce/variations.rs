//! Changes one part of a reduced input at a time, to see which parts its failure needs.

use irfuzz_ir::{
    BinaryOp, CastOp, Constant, FloatKind, FloatPredicate, Function, Inst, IntPredicate, Lanes, Module, Op, Operand,
    RmwOp, Scalar, Symbol, Type, ValueId, VariantArray, interpret::base_name,
};

use super::{attributes, instructions, operands, pass::Changes, types::Change};
use crate::tables::intrinsics;

/// An operation is replaced by at most this many of its kin, and a pass makes at most this many variations.
const MOST_KIN: usize = 8;
const MOST_OF_A_PASS: usize = 6;

const INTEGERS: [u32; 5] = [8, 16, 32, 64, 128];
const FLOATS: [FloatKind; 5] =
    [FloatKind::Half, FloatKind::BFloat, FloatKind::Float, FloatKind::Double, FloatKind::Fp128];
const LANES: [u32; 5] = [1, 2, 4, 8, 16];

/// What has been changed. An instruction goes by its position among all those of the module.
#[derive(Clone, Debug, PartialEq)]
pub enum Variation {
    /// The instruction has a related operation, or another predicate.
    Kin(usize),
    /// The instruction has an unrelated operation.
    Stranger(usize),
    /// The main type has become this one.
    Type(Type),
    /// A constant has become a parameter.
    Parameter,
    /// A constant has another value, or an instruction, a flag or an attribute is gone.
    Other,
}

/// `are_kin` is given the names of two operations, as [`operation_name`] has them.
pub fn variations(module: &Module, main: Option<&Type>, are_kin: fn(&str, &str) -> bool) -> Vec<(Variation, Module)> {
    let mut all = Vec::new();
    for (number, (function, id)) in instructions_of(module).enumerate() {
        let inst = &module.functions[function][id];
        let name = operation_name(inst);
        let changed = |new: Inst| {
            let mut changed = module.clone();
            changed.functions[function][id] = new;
            changed
        };
        let with_op = |op| Inst { op, ..inst.clone() };
        let others = related(&inst.op).into_iter().map(with_op);
        let kin = others.filter(|it| it.op != inst.op && are_kin(&name, &operation_name(it))).map(changed);
        let kin = kin.chain(kin_of_intrinsic(module, inst, are_kin)).filter(|it| irfuzz_ir::validate(it).is_ok());
        all.extend(kin.take(MOST_KIN).map(|it| (Variation::Kin(number), it)));
        all.extend(stranger(&module.functions[function], inst).map(|it| (Variation::Stranger(number), changed(it))));
    }
    // With other types, a call of a target's intrinsic is most likely a misuse.
    if let Some(main) = main.filter(|_| !module.functions.iter().any(|it| it.name.is_target_intrinsic())) {
        for change in changes_of(main) {
            let mut changed = module.clone();
            changed.functions.iter_mut().for_each(|function| change.apply(function));
            all.push((Variation::Type(change.of(main)), changed));
        }
    }
    all.extend(each_change(module, operands::replace_numbers).map(|it| (Variation::Parameter, it)));
    for pass in [next_integers, instructions::replace_by_parameters, attributes::remove] {
        all.extend(each_change(module, pass).map(|it| (Variation::Other, it)));
    }
    all.retain(|(_, changed)| irfuzz_ir::validate(changed).is_ok());
    all.iter_mut().for_each(|(_, changed)| changed.remove_symbols(&changed.unused_symbols()));
    all
}

/// As LLVM spells it, such as `sdiv`, `atomicrmw max` or `llvm.smax`.
pub fn operation_name(inst: &Inst) -> String {
    match (&inst.op, inst.callee()) {
        (_, Some(callee)) if callee.is_reserved() => {
            let (name, base) = (callee.as_str(), base_name(callee.as_str()));
            name[..name.find(&format!(".{base}")).map_or(name.len(), |start| start + 1 + base.len())].into()
        }
        (Op::Call(_), _) if inst.inline_asm().is_some() => "asm".into(),
        (Op::Call(call), _) => call.kind.to_string(),
        (Op::Binary(op), _) => op.to_string(),
        (Op::Cast(op), _) => op.to_string(),
        (Op::AtomicRmw(op, _), _) => format!("atomicrmw {op}"),
        (Op::Funclet(funclet), _) => funclet.opcode.to_string(),
        (op, _) => op.name().into(),
    }
}

fn instructions_of(module: &Module) -> impl Iterator<Item = (usize, ValueId)> {
    let functions = module.functions.iter().enumerate();
    functions.flat_map(|(number, function)| function.positions().map(move |(_, id)| (number, id)))
}

fn related(op: &Op) -> Vec<Op> {
    use {FloatPredicate::*, IntPredicate as Int};
    match op {
        Op::Binary(_) => BinaryOp::VARIANTS.iter().copied().map(Op::Binary).collect(),
        Op::Cast(_) => CastOp::VARIANTS.iter().copied().map(Op::Cast).collect(),
        Op::AtomicRmw(_, access) => RmwOp::VARIANTS.iter().map(|&it| Op::AtomicRmw(it, access.clone())).collect(),
        Op::ICmp(_) => [Int::Eq, Int::Ugt, Int::Slt].map(Op::ICmp).into(),
        Op::FCmp(_) => [Oeq, Olt, Uge].map(Op::FCmp).into(),
        _ => Vec::new(),
    }
}

/// The module with each related intrinsic in place of the one that the instruction calls.
fn kin_of_intrinsic(module: &Module, inst: &Inst, are_kin: fn(&str, &str) -> bool) -> Vec<Module> {
    let Some(old) = inst.callee().filter(|name| name.is_reserved()) else { return Vec::new() };
    let name = operation_name(inst);
    let kin = intrinsics::names().map(|it| format!("llvm.{it}")).filter(|it| *it != name && are_kin(&name, it));
    let renamed = |other: String| {
        let new = Symbol::from(old.as_str().replacen(&name, &other, 1).as_str());
        let mut changed = module.clone();
        changed.functions.iter_mut().filter(|it| it.name == *old).for_each(|it| it.name = new.clone());
        changed.rename_uses(&[(old.clone(), new)].into_iter().collect());
        changed
    };
    kin.take(MOST_KIN).map(renamed).collect()
}

/// A plain operation on the same operands, if two of them have the result's type.
fn stranger(function: &Function, inst: &Inst) -> Option<Inst> {
    let op = match inst.op {
        Op::Phi => return None,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub) => BinaryOp::Xor,
        Op::Binary(op) if op.is_float() => return None,
        _ if inst.ty.is_int() => BinaryOp::Add,
        _ if inst.ty.is_float() => BinaryOp::FAdd,
        _ => return None,
    };
    let alike = inst.operands.iter().filter(|it| *function.type_of(it) == inst.ty).take(2).cloned();
    Some(Inst::new(Op::Binary(op), inst.ty.clone(), alike.collect())).filter(|it| it.operands.len() == 2)
}

/// Other elements in as many lanes, and the same elements in other lanes. What only moves data may fail for integers and
/// floats alike, so one element is of the other kind.
fn changes_of(ty: &Type) -> Vec<Change> {
    let elements = match ty.scalar() {
        Some(Scalar::Int(_)) => {
            INTEGERS.map(Scalar::Int).into_iter().chain([Scalar::Float(FloatKind::Float)]).collect()
        }
        Some(Scalar::Float(_)) => FLOATS.map(Scalar::Float).into_iter().chain([Scalar::Int(32)]).collect(),
        _ => Vec::new(),
    };
    let of_elements =
        ty.scalar().into_iter().flat_map(|old| elements.iter().map(move |&new| Change::Element(old, new)));
    let of_lanes = ty.lanes().into_iter().flat_map(|old| {
        let others = LANES.map(|count| Some(old.with_count(count))).into_iter();
        others.chain([None, Some(Lanes::fixed(old.count))]).map(move |new| Change::Lanes(old, new))
    });
    of_elements.chain(of_lanes).filter(|change| change.of(ty) != *ty).collect()
}

fn each_change(module: &Module, pass: fn(&mut Module, &mut Changes)) -> impl Iterator<Item = Module> {
    (0..MOST_OF_A_PASS).map_while(move |number| {
        let mut changed = module.clone();
        let mut changes = Changes { chosen: number..number + 1, seen: 0 };
        pass(&mut changed, &mut changes);
        (number < changes.seen).then_some(changed)
    })
}

fn next_integers(module: &mut Module, changes: &mut Changes) {
    operands::replace_constants(module, changes, |_, old, _| {
        Some(Operand::from(Constant::int(old.ty(), old.as_int()? + 1)))
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_is_repeated_to_fill_more_lanes() {
        let body = "%v = sub <2 x i8> <i8 1, i8 2>, %a\nret <2 x i8> %v";
        let module = irfuzz_ir::parse(&format!("define <2 x i8> @f(<2 x i8> %a) {{\n{body}\n}}")).unwrap();
        let wider = Variation::Type(Scalar::Int(8).spread(Some(Lanes::fixed(4))));
        let all = variations(&module, Some(&module.functions[0].return_type), |_, _| false);
        let text = all.iter().find(|(variation, _)| *variation == wider).unwrap().1.to_string();
        assert!(text.contains("sub <4 x i8> <i8 1, i8 2, i8 1, i8 2>"), "{text}");
    }
}
