//! Names what a reduced input is about, to tell apart the bugs that share a generic symptom.

use std::{collections::BTreeSet, sync::LazyLock};

use irfuzz_ir::{Architecture, FloatKind, Function, Inst, Lanes, Module, Op, Scalar, Type};
use regex::Regex;

use super::{
    SHARED,
    messages::{unselected_node, without_overloads},
    trait_set::group_of,
    traits::{kind, operation},
};
use crate::{
    Class, Report, Signature,
    signature::{Symptom, Trait},
};

/// Functions that dispatch on an opcode, and the passes that stand in for them when there is no stack. In a release
/// build, each opcode that one of them forgets crashes in the same place.
const DISPATCHERS: &str = r" |::(?:LegalizeOp|Combine|combine|Run|run|runImpl|Select|SelectCodeCommon|DoInstructionSelection|LowerOperation|ReplaceNodeResults|PerformDAGCombine|ExpandNode|PromoteNode|executeMatchTable|select|translate)$";

/// Fatal errors of shared code that name the operation, so that each is one bug.
const SPECIFIC_MESSAGES: &str = "masked_compress|Expanding reductions|scalable vector (?:loads|stores)|callbase";
/// These object to a type, whatever the operation.
const TYPE_MESSAGES: [&str; 2] = ["legalize this scalable vector type", "unsupported library call operation"];

/// These only move values, and are in the reduced input to keep the failing operation alive.
const GLUE: &[&str] = &[
    "br",
    "phi",
    "load",
    "store",
    "bitcast",
    "freeze",
    "alloca",
    "getelementptr",
    "extractvalue",
    "insertvalue",
    "insertelement",
    "extractelement",
];
/// These often prepare the operands of the failing operation.
const AUXILIARY: &[&str] = &["an extension", "trunc", "icmp", "select", "shufflevector", "switch"];

/// Wrong code has no message or stack, so it takes its operations to tell one wrong combine from another.
const MOST_NAMED_OPERATIONS: usize = 3;

/// These are there for the sake of other things, or only choose the level of optimisation.
const INCIDENTAL_ATTRIBUTES: &[&str] = &["nounwind", "noinline", "strictfp", "optnone", "optsize", "minsize"];

/// Whether many bugs can have this signature.
pub fn is_generic(class: &Class, signature: &Signature) -> bool {
    static DISPATCHER: LazyLock<Regex> = LazyLock::new(|| Regex::new(DISPATCHERS).expect("it is valid"));
    static SPECIFIC: LazyLock<Regex> = LazyLock::new(|| Regex::new(SPECIFIC_MESSAGES).expect("it is valid"));
    match (class, &signature.symptom) {
        (Class::Unsupported, _) | (_, Symptom::RejectedAssembly(_)) => false,
        (Class::WrongCode | Class::Hang | Class::OutOfMemory | Class::MissingPattern, _) => true,
        (Class::OfOracle(_), Symptom::Message(_)) => true,
        (_, Symptom::CorruptHeap | Symptom::EndlessRecursion { .. }) => true,
        (_, Symptom::Silent { place: function, .. } | Symptom::FailedCheck { function, .. }) => {
            function.as_ref().is_none_or(|function| DISPATCHER.is_match(function))
        }
        (Class::FatalError, Symptom::Message(text)) => signature.component == SHARED && !SPECIFIC.is_match(text),
        _ => false,
    }
}

/// What the reduced input adds to the signature, unless the signature says enough.
pub fn of(report: &Report, reduced: &Module, architecture: Option<&Architecture>) -> Option<String> {
    if !is_generic(&report.class, &report.signature) {
        return None;
    }
    if let Some(intrinsic) = target_intrinsic(reduced).filter(|_| report.class != Class::WrongCode) {
        return Some(intrinsic);
    }
    let kind = oddest_kind(reduced);
    if report.class == Class::MissingPattern {
        return of_missing_pattern(report, kind, architecture);
    }
    if report.signature.symptom.message().is_some_and(|text| TYPE_MESSAGES.iter().any(|part| text.contains(part))) {
        return kind.map(|kind| kind.trim_end_matches(" vector").trim_end_matches(" scalable").into());
    }
    Some(qualifier(reduced).or_else(|| construct(report, reduced)).unwrap_or_else(|| {
        match (operations(reduced, &report.class), kind) {
            // These are predicated on any type in the same way.
            (Some(operation), _) if operation == "a vp intrinsic" => operation,
            (Some(operation), Some(kind)) => format!("{operation} on {kind}"),
            (Some(operation), None) => operation,
            (None, Some(kind)) => format!("passing {kind}"),
            (None, None) => "an empty function".into(),
        }
    }))
}

/// The message names the node, so the kind of type is all that is missing.
fn of_missing_pattern(report: &Report, kind: Option<String>, architecture: Option<&Architecture>) -> Option<String> {
    let message = report.signature.symptom.message()?;
    let node = unselected_node(&report.message);
    if let Some(name) = report.unnamed_node() {
        let has_bfloat = architecture.is_some_and(|it| it.c_floats.contains(&FloatKind::BFloat));
        // Most nodes are named for their instruction or intrinsic, with or without an `f` in front.
        let group =
            |name: &str| Some(group_of(name.strip_prefix('f')?)).filter(|it| it.contains(' ')).map(String::from);
        return has_bfloat.then(|| group(name).unwrap_or_else(|| group_of(name).into()));
    }
    // A longer text stands for a whole group of nodes and types.
    let (_, name) = message.split_once("select: ")?;
    let kind = node.and_then(|(ty, _)| kind_of_value_type(ty)).or(kind);
    kind.filter(|_| !name.contains(' ') || name.ends_with("choice") || name.ends_with("update"))
}

/// The kind of one of SelectionDAG's types, such as `nxv4f32`. A chain has none.
fn kind_of_value_type(name: &str) -> Option<String> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(nxv|v|)\d*(i|b?f)(\d+)$").expect("it is valid"));
    let (_, [shape, letters, bits]) = PARTS.captures(name)?.extract();
    let scalar = match (letters, bits) {
        ("i", _) => Scalar::Int(bits.parse().ok()?),
        ("bf", _) => Scalar::Float(FloatKind::BFloat),
        (_, "16") => Scalar::Float(FloatKind::Half),
        (_, "80") => Scalar::Float(FloatKind::X86Fp80),
        (_, "128") => Scalar::Float(FloatKind::Fp128),
        _ => Scalar::Float(FloatKind::Float),
    };
    let lanes = Lanes { count: 2, scalable: shape == "nxv" };
    kind(&if shape.is_empty() { scalar.into() } else { Type::Vector(lanes, scalar) })
}

/// An overloaded one is not named, since most failures on those come from types that it is not meant for. One that
/// takes a special kind of pointer goes by its family, since those fail together on a pointer that points elsewhere.
fn target_intrinsic(module: &Module) -> Option<String> {
    let is_of_target = |name: &str| name.split('.').nth(1).is_some_and(Architecture::is_family);
    let function = module.functions.iter().find(|it| it.name.is_reserved() && is_of_target(it.name.as_str()))?;
    let name = function.name.as_str();
    let is_special = |ty: &Type| matches!(ty.scalar(), Some(Scalar::Pointer(space)) if space.0 != 0);
    Some(match Vec::from_iter(name.split('.'))[..] {
        _ if without_overloads(name) != name => "an overloaded target intrinsic".into(),
        [_, owner, family, _, ..] if function.param_types().any(is_special) => format!("llvm.{owner}.{family}.*"),
        _ => name.into(),
    })
}

/// The calling conventions and attributes that the reducer could not remove.
fn qualifier(module: &Module) -> Option<String> {
    let calls = || module.definitions().flat_map(Function::insts).filter_map(Inst::as_call);
    let conventions = module.definitions().map(|it| &it.convention).chain(calls().map(|it| &it.convention)).flatten();
    let attributes = module.definitions().flat_map(|function| function.attributes.iter());
    let mut names: BTreeSet<_> = conventions.chain(attributes).map(|it| it.name().trim_matches('"')).collect();
    // A kernel or a shader is often needed only to get the operands into the right registers.
    names.retain(|name| {
        !INCIDENTAL_ATTRIBUTES.contains(name) && !name.starts_with("amdgpu_") && !name.ends_with("kernel")
    });
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

/// What the reducer could not remove, and what fails in the same way whatever the types around it.
fn construct(report: &Report, module: &Module) -> Option<String> {
    let has_operands =
        |inst: &Inst| inst.inline_asm().is_some_and(|it| it.constraints.iter().any(|it| !it.starts_with('~')));
    // Wrong code needs an initialiser only to have a value to go wrong on.
    let has_initialiser = report.class != Class::WrongCode && module.globals.iter().any(|it| it.initialiser.is_some());
    match module.definitions().flat_map(Function::insts).any(has_operands) {
        true => Some("an operand of inline assembly".into()),
        false => has_initialiser.then(|| "an initialised variable".into()),
    }
}

/// The groups of the operations that matter, if there is any operation.
fn operations(module: &Module, class: &Class) -> Option<String> {
    let insts = module.definitions().flat_map(|function| function.insts().map(move |inst| (function, inst)));
    let mut names = BTreeSet::new();
    for (function, inst) in insts.filter(|(_, inst)| inst.op != Op::Ret) {
        if let Some(Trait::Operation { name, .. }) = operation(function, inst) {
            let is_constrained = inst.callee().is_some_and(|it| it.as_str().contains(".constrained."));
            let is_atomic = matches!(&inst.op, Op::Load(access) | Op::Store(access) if access.ordering.is_some());
            names.insert(match group_of(&name) {
                _ if is_constrained => "a constrained operation".into(),
                _ if is_atomic => "an atomic access".into(),
                group => group.to_owned(),
            });
        }
    }
    for minor in [GLUE, AUXILIARY] {
        if names.iter().any(|name| !minor.contains(&name.as_str())) {
            names.retain(|name| !minor.contains(&name.as_str()));
        }
    }
    let most = if *class == Class::WrongCode { MOST_NAMED_OPERATIONS } else { 1 };
    match names.len() {
        0 => None,
        count if count > most => Some("several operations".into()),
        _ => Some(Vec::from_iter(names).join(" and ")),
    }
}

/// The kind of the least usual type that is computed with or passed.
pub fn oddest_kind(module: &Module) -> Option<String> {
    let oddness = |ty: &&Type| {
        let element = match ty.scalar() {
            Some(Scalar::Pointer(_)) => 0,
            // Most comparisons and masks have these.
            Some(Scalar::Int(1)) => 1,
            Some(Scalar::Int(8 | 16 | 32 | 64)) => 2,
            None => 3,
            Some(Scalar::Float(FloatKind::Float | FloatKind::Double)) => 4,
            Some(Scalar::Int(_)) => 5,
            Some(Scalar::Float(kind)) => 6 + kind as u8,
        };
        (ty.is_scalable(), ty.is_vector(), element)
    };
    module.definitions().flat_map(Function::types).filter(|ty| kind(ty).is_some()).max_by_key(oddness).and_then(kind)
}

#[cfg(test)]
mod tests {
    use irfuzz_llvm::{Ending, FailureLog};

    use super::*;

    #[test]
    fn wrong_code_is_named_for_each_operation_of_a_combine() {
        let text = "define i32 @f(i32 %a) {\n%b = ashr i32 %a, 23\n%c = or i32 %a, %b\nret i32 %c\n}";
        let named = |class| operations(&irfuzz_ir::parse(text).unwrap(), &class).unwrap();
        assert_eq!(
            [Class::WrongCode, Class::Crash].map(named),
            ["a bitwise operation and a shift", "several operations"]
        );
    }

    #[test]
    fn a_subject_has_what_the_message_leaves_out() {
        let module =
            irfuzz_ir::parse("define void @f(<2 x fp128> %a) {\n%b = fneg <2 x fp128> %a\nret void\n}").unwrap();
        for (message, subject) in [
            ("Do not know how to split this operator's operand!", Some("fneg on fp128 vector")),
            ("unsupported library call operation", Some("fp128")),
            ("Expanding reductions for scalable vectors is undefined.", None),
            ("Cannot select: t3: nxv8f16,ch = fneg t2", Some("half scalable vector")),
            ("Cannot select: t3: ch = store<(store (s128))> t2", Some("fp128 vector")),
        ] {
            let log = FailureLog {
                ending: Ending::Exit(1),
                message: format!("LLVM ERROR: {message}\n"),
                stacks: vec![vec!["llvm::DAGTypeLegalizer::run".into()]],
                backend: "X86".into(),
            };
            assert_eq!(of(&Report::of_log(&log), &module, None).as_deref(), subject, "{message}");
        }
    }
}
