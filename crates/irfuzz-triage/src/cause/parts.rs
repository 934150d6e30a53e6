//! The parts of an input that a trigger can name, in LLVM's own words.

use std::collections::BTreeSet;

use irfuzz_ir::{Attribute, FloatKind, Function, Inst, Module, Op, Scalar, Type, interpret::base_name};
use irfuzz_mutate::operation_name;

use crate::diagnosis::{group_of, kind};

/// These only move values, and are in a reduced input to keep the failing operation alive.
const GLUE: &str =
    "br phi load store bitcast freeze alloca getelementptr extractvalue insertvalue insertelement extractelement";
/// These often prepare the operands of the failing operation.
const AUXILIARY: &str = "zext sext trunc icmp select shufflevector switch";

/// These are there for the sake of other things. A kernel or a shader often only gets operands into the right registers.
const INCIDENTAL: [&str; 4] = ["nounwind", "noinline", "strictfp", "align"];
/// These only choose the level of optimisation.
const LEVELS: [&str; 3] = ["optnone", "optsize", "minsize"];

pub fn instructions(module: &Module) -> impl Iterator<Item = &Inst> {
    module.definitions().flat_map(Function::insts)
}

/// Whether it does more than end a block.
pub fn is_operation(inst: &Inst) -> bool {
    !matches!(inst.op, Op::Ret | Op::Unreachable) && (inst.op != Op::Br || !inst.operands.is_empty())
}

/// The module with nothing but its parameters, its results and its branches, if it has more and the failure may need that.
pub fn control_for(reduced: &Module) -> Option<Module> {
    let mut control = irfuzz_mutate::without_instructions(reduced, |_| true);
    control.remove_symbols(&control.unused_symbols());
    (control.size() < reduced.size() && modes(reduced).is_empty()).then_some(control)
}

/// Whether one piece of LLVM is likely to handle, or to forget, both operations.
pub fn are_kin(one: &str, other: &str) -> bool {
    let is_constrained = |name: &str| name.contains(".constrained.");
    let group = |name| match name {
        "llvm.trunc" => group_of("ftrunc"),
        "sub" => "add",
        _ => group_of(base_name(name)),
    };
    is_constrained(one) && is_constrained(other) || group(one) == group(other)
}

pub fn is_glue(operation: &str) -> bool {
    GLUE.split(' ').any(|it| it == operation)
}

/// The items whose operations matter most. One with a qualifier of its own always does.
pub fn main_operations<T>(mut items: Vec<T>, name_of: impl Fn(&T) -> Option<String>) -> Vec<T> {
    for minor in [GLUE, AUXILIARY] {
        let is_major = |item: &T| name_of(item).is_none_or(|name| minor.split(' ').all(|it| it != name));
        if items.iter().any(is_major) {
            items.retain(is_major);
        }
    }
    items
}

/// The names of a module's main operations.
pub fn main_operations_of(module: &Module) -> Vec<String> {
    let all = instructions(module).filter(|inst| is_operation(inst)).collect();
    let main = main_operations(all, |inst| qualifiers_of(inst).is_empty().then(|| operation_name(inst)));
    main.into_iter().map(operation_name).collect()
}

/// An instruction's flags, the kinds of its metadata, and whether it is an atomic load or store.
pub fn qualifiers_of(inst: &Inst) -> BTreeSet<String> {
    let flags = inst.flags.iter_names().map(|(name, _)| name.to_lowercase());
    let is_atomic = matches!(&inst.op, Op::Load(access) | Op::Store(access) if access.ordering.is_some());
    flags.chain(inst.metadata.iter().map(|it| it.name().into())).chain(is_atomic.then(|| "atomic".into())).collect()
}

fn word(attribute: &Attribute) -> String {
    attribute.name().trim_matches('"').into()
}

fn matters(word: &str) -> bool {
    !INCIDENTAL.contains(&word) && !word.starts_with("amdgpu_") && !word.ends_with("kernel")
}

/// The conventions and the attributes of functions, which change how all of a function is compiled.
pub fn modes(module: &Module) -> BTreeSet<String> {
    let of_calls = instructions(module).filter_map(Inst::as_call).flat_map(|call| &call.convention);
    let own = module.definitions().flat_map(|it| it.attributes.iter().chain(&it.convention));
    own.chain(of_calls).map(word).filter(|it| matters(it) && !LEVELS.contains(&&it[..])).collect()
}

/// The module with the usual convention, and without the attributes of functions, that these words name.
pub fn without_modes(module: &Module, modes: &BTreeSet<String>) -> Module {
    let mut module = module.clone();
    let is_named = |it: &Attribute| modes.contains(&word(it));
    for function in &mut module.functions {
        function.attributes.retain(|it| !is_named(it));
        function.convention.take_if(|it| is_named(it));
        for id in Vec::from_iter(function.positions().map(|(_, id)| id)) {
            if let Op::Call(call) = &mut function[id].op {
                call.convention.take_if(|it| is_named(it));
            }
        }
    }
    module
}

/// All else that qualifies a function, a parameter, a variable or the module.
pub fn other_qualifiers(module: &Module) -> BTreeSet<String> {
    let of_function = |function: &Function| {
        let lists = function.params.iter().map(|it| &it.attributes).chain([&function.return_attributes]);
        let levels = function.attributes.iter().filter(|it| LEVELS.contains(&it.name()));
        let attributes = lists.chain([&function.clauses]).flat_map(|it| it.iter()).chain(levels).map(word);
        Vec::from_iter(attributes.chain(function.variadic.then(|| "varargs".into())))
    };
    let of_calls = instructions(module).filter_map(Inst::as_call).flat_map(|call| &call.arguments);
    let lists = of_calls.chain(module.globals.iter().map(|global| &global.linkage));
    let words = lists.flat_map(|it| it.iter()).map(word).chain(module.definitions().flat_map(of_function));
    words.chain(module.flags().map(String::from)).filter(|it| matters(it)).collect()
}

/// The least usual type that is computed with, passed or stored in a variable.
pub fn main_type(module: &Module) -> Option<&Type> {
    let oddness = |ty: &&Type| {
        let element = match ty.scalar() {
            Some(Scalar::Pointer(_)) => 0,
            // Most comparisons and masks have these.
            Some(Scalar::Int(1)) => 1,
            // Many operations give a pair.
            None => 2,
            Some(Scalar::Int(8 | 16 | 32 | 64)) => 3,
            Some(Scalar::Float(FloatKind::Float | FloatKind::Double)) => 4,
            Some(Scalar::Int(_)) => 5,
            Some(Scalar::Float(kind)) => 6 + kind as u8,
        };
        (ty.is_scalable(), ty.is_vector(), element, u64::MAX - ty.bits().unwrap_or(0))
    };
    types(module).filter(|ty| kind(ty).is_some()).max_by_key(oddness)
}

pub fn types(module: &Module) -> impl Iterator<Item = &Type> {
    module.definitions().flat_map(Function::types).chain(module.globals.iter().map(|global| &global.ty))
}
