//! Turns constrained and vector-predicated intrinsics into the plain operations that they are variants of.

use irfuzz_ir::{Call, Constant, Function, Inst, Literal, Module, Op, Operand, Symbol, Type, interpret::base_name};

use super::{Changes, definitions, positions};
use crate::tables::intrinsics;

const CONSTRAINED: &str = "llvm.experimental.constrained.";
const PREDICATED: &str = "llvm.vp.";

/// Each change is a whole function, since a function cannot have both constrained and plain operations.
pub fn replace_variants(module: &mut Module, changes: &mut Changes) {
    let mut declarations = Vec::new();
    for function in definitions(module) {
        let twins: Vec<_> = positions(function)
            .into_iter()
            .filter_map(|(_, id)| Some((id, plain_twin(function, &function[id])?)))
            .collect();
        if twins.is_empty() || !changes.takes_next() {
            continue;
        }
        for (id, twin) in twins {
            declarations.extend(twin.callee().map(|name| declaration(function, name, &twin)));
            function[id] = twin;
        }
    }
    for declaration in declarations {
        if module.function(&declaration.name).is_none() {
            module.functions.push(declaration);
        }
    }
}

fn plain_twin(function: &Function, inst: &Inst) -> Option<Inst> {
    let callee = inst.callee()?.as_str();
    let (words, mut operands): (Vec<_>, Vec<_>) =
        inst.operands[1..].iter().cloned().partition(|it| *function.type_of(it) == Type::metadata());
    let name = callee.strip_prefix(CONSTRAINED).or_else(|| {
        // The mask and the length come last.
        callee.strip_prefix(PREDICATED).inspect(|_| operands.truncate(operands.len().saturating_sub(2)))
    })?;
    let predicate = || match words.first()?.as_constant()?.literal() {
        Literal::Other(text) => Some(text.trim_matches(['!', '"'])),
        _ => None,
    };
    let op = match base_name(name) {
        "fneg" => Op::FNeg,
        "icmp" => Op::ICmp(predicate()?.parse().ok()?),
        "fcmp" | "fcmps" => Op::FCmp(predicate()?.parse().ok()?),
        // `llvm.vp.trunc` is the cast, and the constrained one is the rounding.
        base if intrinsics::names().any(|it| it == base) && !(base == "trunc" && inst.ty.is_int()) => {
            let call = Call { arguments: vec![Default::default(); operands.len()], ..Call::default() };
            let callee = Constant::address(&format!("llvm.{name}").as_str().into(), function.address_space);
            operands.insert(0, Operand::from(callee));
            Op::Call(call.into())
        }
        base => base.parse().map(Op::Binary).or(base.parse().map(Op::Cast)).ok()?,
    };
    Some(Inst::new(op, inst.ty.clone(), operands))
}

fn declaration(caller: &Function, name: &Symbol, call: &Inst) -> Function {
    let mut declaration = Function::new(name.clone(), call.ty.clone(), caller.address_space);
    for argument in &call.operands[1..] {
        declaration.add_param(caller.type_of(argument).clone(), Default::default());
    }
    declaration
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_variant_that_the_failure_does_not_need_becomes_the_plain_operation() {
        let text = r#"
            define <2 x float> @f(<2 x float> %a, <2 x i1> %m, i32 %n) {
              %b = call <2 x float> @llvm.vp.fdiv.v2f32(<2 x float> %a, <2 x float> %a, <2 x i1> %m, i32 %n)
              ret <2 x float> %b
            }
            define float @g(float %a) strictfp {
              %b = call float @llvm.experimental.constrained.ceil.f32(float %a, metadata !"fpexcept.strict") strictfp
              ret float %b
            }
            declare <2 x float> @llvm.vp.fdiv.v2f32(<2 x float>, <2 x float>, <2 x i1>, i32)
            declare float @llvm.experimental.constrained.ceil.f32(float, metadata)"#;
        let has_both = &mut |it: &super::Module| {
            Some(["fdiv", "ceil.f32(float %"].iter().all(|name| it.to_string().contains(name)))
        };
        let reduced = crate::reduce(irfuzz_ir::parse(text).unwrap(), has_both).to_string();
        assert!(reduced.contains("= fdiv float") && reduced.contains("call float @llvm.ceil.f32("), "{reduced}");
        assert!(!reduced.contains("strictfp") && !reduced.contains("llvm.vp."), "{reduced}");
    }
}
