//! The *traits* of an input: each operation with the kind of type that it works on, and whatever is unusual about the
//! functions. Reduction leaves those that matter. They are the signature of wrong code until it is examined.

use std::collections::BTreeSet;

use irfuzz_ir::{CastOp, FloatKind, Function, Inst, Module, Op, Scalar, Type, interpret::base_name};
use irfuzz_llvm::{OptLevel, Selector, Target};

use crate::{
    Signature,
    signature::{SelectionMode, Symptom, Trait},
};

/// Operations that backends compile together go by the first one's name.
const FAMILIES: [&[&str]; 6] = [
    &["atomicrmw max", "atomicrmw min", "atomicrmw umax", "atomicrmw umin"],
    &[
        "atomicrmw fadd",
        "atomicrmw fsub",
        "atomicrmw fmax",
        "atomicrmw fmin",
        "atomicrmw fmaximum",
        "atomicrmw fminimum",
    ],
    &["lround", "lrint"],
    &["llround", "llrint"],
    &["fcmp", "fcmps"],
    &["maximumnum", "minimumnum"],
];

/// On a type that a processor lacks, these are all done in a wider type or by a library.
const ARITHMETIC: [&str; 5] = ["fadd", "fsub", "fmul", "fdiv", "frem"];

impl Signature {
    /// `function` is the one that went wrong, with its `@`.
    pub(crate) fn of_wrong_code(module: &Module, function: &str, target: &Target, backend: &str) -> Self {
        let selection = match (target.selector, target.opt_level) {
            (Some(selector @ (Selector::Fast | Selector::Global)), _) => SelectionMode::Chosen(selector),
            (None, OptLevel::O0) => SelectionMode::Unoptimised,
            _ => SelectionMode::Usual,
        };
        let traits = traits(&reachable(module, function.trim_start_matches('@')));
        Self::new(backend, Symptom::WrongCode { selection, traits })
    }
}

/// The definition, and those that it refers to.
pub fn reachable<'a>(module: &'a Module, name: &'a str) -> Vec<&'a Function> {
    let mut found = Vec::<&Function>::new();
    let mut wanted = vec![name];
    while let Some(name) = wanted.pop() {
        let is_new = found.iter().all(|it| it.name.as_str() != name);
        if let Some(function) = module.definitions().find(|it| is_new && it.name.as_str() == name) {
            function.visit_uses(&mut |used| wanted.push(used));
            found.push(function);
        }
    }
    found
}

pub fn traits_of(module: &Module) -> BTreeSet<Trait> {
    traits(&Vec::from_iter(module.definitions()))
}

fn traits(functions: &[&Function]) -> BTreeSet<Trait> {
    let insts =
        || functions.iter().flat_map(|&it| it.insts().map(move |inst| (it, inst))).filter(|(_, it)| it.op != Op::Ret);
    let mut traits: BTreeSet<_> = insts().filter_map(|(function, inst)| operation(function, inst)).collect();
    let computed = insts().filter(|(_, inst)| inst.callee().is_none_or(|it| it.is_reserved()));
    let types =
        computed.flat_map(|(function, inst)| inst.operands.iter().map(|it| function.type_of(it)).chain([&inst.ty]));
    let usual: BTreeSet<_> = types.filter_map(kind).chain(["int", "float", "ptr"].map(String::from)).collect();
    for function in functions {
        let kinds = function.param_types().chain([&function.return_type]).filter_map(kind);
        traits.extend(kinds.filter(|kind| !usual.contains(kind)).map(Trait::Passing));
        let of_values = function.params.iter().map(|param| &param.attributes).chain([&function.return_attributes]);
        let attributes = of_values.chain([&function.attributes]).flat_map(|it| it.iter()).chain(&function.convention);
        let names = attributes.map(|it| it.name().trim_matches('"').replace(", ", " "));
        traits.extend(names.filter(|name| !["nounwind", "noinline"].contains(&name.as_str())).map(Trait::Attribute));
    }
    traits
}

pub fn operation(function: &Function, inst: &Inst) -> Option<Trait> {
    let untyped = |name| Trait::Operation { name, kinds: Vec::new() };
    let name = match (&inst.op, inst.callee()) {
        (Op::Unreachable, _) => return None,
        (Op::Br, _) => return inst.operands.first().map(|_| untyped("br".into())),
        (_, Some(callee)) if callee.is_reserved() => {
            base_name(callee.as_str()).trim_start_matches("constrained.").into()
        }
        (Op::Call(call), _) => return Some(untyped(call.kind.to_string())),
        (Op::Binary(op), _) => op.to_string(),
        (Op::Cast(op), _) => op.to_string(),
        (Op::AtomicRmw(op, _), _) => format!("atomicrmw {op}"),
        (op, _) => op.name().into(),
    };
    let name = FAMILIES.iter().find(|family| family.contains(&name.as_str())).map_or(name, |family| family[0].into());
    // A callee or a condition says nothing.
    let operands = inst.operands.iter().skip(usize::from(matches!(inst.op, Op::Select | Op::Call(_))));
    let first = operands.map(|it| function.type_of(it)).next();
    let name = match (name.as_str(), inst.ty.scalar()) {
        ("trunc", Some(Scalar::Float(_))) => "ftrunc".into(),
        (name, Some(Scalar::Float(FloatKind::Half | FloatKind::BFloat | FloatKind::Fp128)))
            if ARITHMETIC.contains(&name) =>
        {
            "arithmetic".into()
        }
        _ => name,
    };
    let kinds = match (first.and_then(kind), kind(&inst.ty)) {
        (Some(from), Some(to)) if name.parse::<CastOp>().is_ok() => vec![from, to],
        (_, result) if first.is_none_or(Type::is_pointer) => Vec::from_iter(result),
        (operand, _) => Vec::from_iter(operand),
    };
    Some(Trait::Operation { name, kinds })
}

/// Types of one kind are mostly compiled alike.
pub fn kind(ty: &Type) -> Option<String> {
    let element = match ty.scalar() {
        Some(Scalar::Int(1)) => "i1".into(),
        Some(Scalar::Int(8 | 16 | 32 | 64)) => "int".into(),
        Some(Scalar::Int(..64)) => "odd int".into(),
        Some(Scalar::Int(_)) => "wide int".into(),
        Some(Scalar::Float(FloatKind::Double)) => "float".into(),
        Some(Scalar::Float(kind)) => kind.to_string(),
        Some(Scalar::Pointer(_)) => "ptr".into(),
        None => return ty.is_aggregate().then(|| "aggregate".into()),
    };
    Some(element + ty.lanes().map_or("", |lanes| if lanes.scalable { " scalable vector" } else { " vector" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_code_is_named_for_the_traits_of_its_input() {
        let signature = |function: &str| {
            let module = irfuzz_ir::parse(function).unwrap();
            Signature::of_wrong_code(&module, "@f", &"x86_64".parse().unwrap(), "X86").to_string()
        };
        assert_eq!(signature("define half @f(half %a) {\nret half %a\n}"), "X86: wrong code for passing half");
        assert_eq!(
            signature(
                "define i16 @f(half %a) optsize {\n%b = fdiv half %a, %a\n%c = bitcast half %b to i16\nret i16 %c\n}"
            ),
            "X86: wrong code for arithmetic(half), bitcast(half to int), optsize"
        );
    }
}
