//! What a module has that Clang and rustc do not emit, even after LLVM's optimiser.

use std::{collections::BTreeSet, sync::LazyLock};

use irfuzz_ir::{
    Architecture, Attribute, CastOp, FloatKind, Function, InlineAsm, Inst, Literal, Module, Op, RmwOp, Scalar, Type,
    interpret::base_name,
};
use regex::Regex;

use super::level::Priority::{self, Low, Normal};
use crate::diagnosis::without_overloads;

/// The widest vectors that programs commonly declare.
const MOST_VECTOR_BITS: u64 = 1024;

/// An array on the stack seldom has more elements.
const LARGEST_LOCAL: u64 = 1 << 21;
/// The address spaces of a GPU above this one are for the backend's own use.
const LAST_GPU_SPACE: u32 = 5;

/// The generic intrinsics behind operators, builtins and the standard libraries, and those that the optimiser adds.
const ORDINARY_INTRINSICS: &str = r"(?x)^(?:
    [su](?:min|max|cmp) | abs | ct[lt]z | ctpop | bswap | bitreverse | fsh[lr] | [su](?:add|sub)\.sat
    | [su](?:add|sub|mul)\.with\.overflow | fma | fmuladd | fabs | sqrt | copysign | (?:min|max)(?:num|imum|imumnum)
    | floor | ceil | trunc | l{0,2}(?:rint|round) | nearbyint | roundeven | canonicalize | a?(?:sin|cos|tan)h? | powi?
    | (?:exp|log)(?:2|10)? | ldexp | frexp | is\.fpclass | fpto[su]i\.sat | vector\.reduce\..* | vscale
    | masked\.(?:load|store|gather|scatter) | mem(?:cpy|move|set)(?:\.inline)? | prefetch | (?:frame|return)address
    | (?:debug|ubsan)?trap | readcyclecounter | get\.rounding | thread\.pointer | threadlocal\.address | va_\w+
    | stack(?:save|restore) | lifetime\.\w+ | assume | expect | (?:read|write)_register | dbg\.\w+ | eh\.typeid\.for
    | noalias\.scope\.decl
)$";

/// The attributes that only say what a function or a value is like, or that common options add.
const ORDINARY_ATTRIBUTES: &str = r#"(?x)^(?:
    optsize | minsize | optnone | noinline | alwaysinline | inlinehint | cold | hot | uwtable | ssp | sspstrong
    | no(?:unwind|recurse|return|free|sync|callback|undef|alias|capture|null|fpclass|nlazybind) | nonnull | mustprogress
    | willreturn | memory | read(?:only|none) | writ(?:eonly|able) | captures | initializes | range | dead_on_\w+
    | zeroext | signext | align | dereferenceable(?:_or_null)? | byval | sret | returned | vscale_range | convergent | elementtype | returns_twice
    | "(?:frame-pointer|probe-stack|target-cpu|target-features|tune-cpu|min-legal-vector-width|no-trapping-math)"
    | "stack-protector-buffer-size"
)$"#;

/// The highest priority that an input with it can have, and the reason.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Demotion(pub Priority, pub String);

/// An architecture that irfuzz knows nothing of gets the benefit of the doubt.
pub fn demotions(module: &Module, architecture: Option<&Architecture>) -> BTreeSet<Demotion> {
    let mut found = BTreeSet::new();
    for ty in module.globals.iter().map(|global| &global.ty) {
        let is_mask = ty.is_vector() && ty.scalar() == Some(Scalar::Int(1));
        found.extend(of_type(ty, architecture).or(rare("a vector of `i1` as a variable").filter(|_| is_mask)));
    }
    for function in module.definitions() {
        let types: Vec<_> = function.types().collect();
        found.extend(types.iter().filter_map(|ty| of_type(ty, architecture)));
        found.extend(function.param_types().chain([&function.return_type]).filter_map(of_passing));
        found.extend(function.insts().filter_map(|inst| of_instruction(function, inst)));
        found.extend(function.insts().filter_map(|inst| of_c_integer(module, function, inst)));
        if function.attributes.has("strictfp")
            && types.iter().any(|it| it.scalar() == Some(Scalar::Float(FloatKind::BFloat)))
        {
            found.insert(Demotion(Low, "`bfloat` has no strict semantics in most backends".into()));
        }

        if architecture.is_some_and(is_gpu) && function.insts().any(|inst| inst.inline_asm().is_some()) {
            found.extend(rare("inline assembly for a GPU"));
        }
        let calls = || function.insts().filter_map(Inst::as_call);
        let conventions = calls().map(|call| &call.convention).chain([&function.convention]).flatten();
        found.extend(conventions.filter_map(|convention| of_convention(convention.as_str(), architecture)));
        let of_values = function.params.iter().map(|it| &it.attributes).chain(calls().flat_map(|it| &it.arguments));
        let lists = of_values.chain([&function.attributes, &function.return_attributes]);
        found.extend(lists.flat_map(|list| list.iter()).filter_map(|it| of_attribute(it, architecture)));
    }
    found
}

fn rare(what: impl std::fmt::Display) -> Option<Demotion> {
    Some(Demotion(Normal, format!("front ends seldom emit {what}")))
}

fn of_type(ty: &Type, architecture: Option<&Architecture>) -> Option<Demotion> {
    let lacks = |what: String| Some(Demotion(Low, format!("the target has no ABI for {what}")));
    match (ty.scalar()?, ty.lanes()) {
        (_, Some(lanes)) if lanes.scalable && architecture.is_some_and(|it| it.scalable_bits.is_empty()) => {
            lacks("scalable vectors".into())
        }
        (Scalar::Float(kind), _) if architecture.is_some_and(|it| !has_float(it, kind)) => match kind {
            // Rust's unstable `f16` and `f128` are these on every target.
            FloatKind::Half | FloatKind::Fp128 => rare(format_args!("`{kind}` for this target")),
            _ => lacks(format!("`{kind}`")),
        },
        (Scalar::Pointer(space), _) if space.0 > if architecture.is_some_and(is_gpu) { LAST_GPU_SPACE } else { 0 } => {
            rare("other address spaces")
        }
        (Scalar::Pointer(_), Some(_)) => rare("vectors of pointers"),
        (Scalar::Int(bits), _) if bits > 128 => rare("integers of more than 128 bits"),
        (Scalar::Int(bits), None) if bits != 1 && bits % 8 != 0 => rare("integers of an odd width"),
        (Scalar::Int(bits), Some(_)) if !matches!(bits, 1 | 8 | 16 | 32 | 64 | 128) => rare("vectors of odd integers"),
        (Scalar::Float(kind), Some(_)) if kind.bits() > 64 => rare(format_args!("vectors of `{kind}`")),
        (_, Some(lanes)) if lanes.count != 3 && !lanes.count.is_power_of_two() => rare("an odd number of lanes"),
        (_, Some(_)) if ty.bits() > Some(MOST_VECTOR_BITS) => rare("such long vectors"),
        (Scalar::Int(1), Some(lanes)) if lanes.count > 64 => rare("such long vectors"),
        (Scalar::Int(1), Some(lanes)) if lanes.count > 1 => None,
        (_, Some(lanes)) if lanes.scalable => {
            let fills_register = architecture.zip(ty.bits()).is_some_and(|(it, bits)| it.scalable_bits.contains(&bits));
            rare("scalable vectors of this size").filter(|_| !fills_register || ty.scalar_bits() > Some(64))
        }
        _ => None,
    }
}

fn has_float(architecture: &Architecture, kind: FloatKind) -> bool {
    matches!(kind, FloatKind::Float | FloatKind::Double) || architecture.c_floats.contains(&kind)
}

fn is_gpu(architecture: &Architecture) -> bool {
    matches!(architecture.family, "amdgcn" | "r600" | "nvvm" | "spv")
}

fn of_passing(ty: &Type) -> Option<Demotion> {
    let is_mask = ty.is_vector() && !ty.is_scalable() && ty.scalar() == Some(Scalar::Int(1));
    rare("a vector of `i1` as a parameter or a result").filter(|_| is_mask)
}

fn of_instruction(function: &Function, inst: &Inst) -> Option<Demotion> {
    let is_undefined = |literal: &Literal| matches!(literal, Literal::Poison | Literal::Undef);
    let has_undefined = inst.operands.iter().filter_map(|it| it.as_constant()).any(|it| match it.literal() {
        Literal::Elements(elements) => elements.iter().any(|element| is_undefined(element.literal())),
        literal => is_undefined(literal),
    });
    let accessed = inst.operands.iter().map(|it| function.type_of(it)).find(|ty| !ty.is_pointer()).unwrap_or(&inst.ty);
    match &inst.op {
        Op::Call(_) if inst.callee().is_some_and(|it| it.is_reserved()) => {
            of_intrinsic(inst.callee()?.as_str(), function, inst)
                .or(rare("undefined operands").filter(|_| has_undefined))
        }
        Op::InsertElement | Op::InsertValue(_) | Op::ShuffleVector | Op::Phi => None,
        _ if has_undefined => rare("undefined operands"),
        Op::Call(_) if inst.inline_asm().is_some() => of_assembly(&inst.inline_asm()?, function, inst),
        Op::Call(call) if !call.bundles.iter().all(|(tag, _)| &**tag == r#""funclet""#) => rare("operand bundles"),
        Op::Alloca { allocated: Type::Array(length, _), .. } if *length > LARGEST_LOCAL => rare("such large frames"),
        Op::Cast(CastOp::FPToUI | CastOp::FPToSI) if inst.ty.scalar() == Some(Scalar::Int(1)) => {
            rare("conversions of reals to `i1`")
        }
        Op::VaArg => rare("`va_arg`"),
        Op::AtomicRmw(op, _) if !is_of_c(*op) => rare(format_args!("`atomicrmw {op}`")),
        Op::Load(access)
        | Op::Store(access)
        | Op::AtomicRmw(_, access)
        | Op::CmpXchg(access, _)
        | Op::Fence(access)
            if access.ordering.is_some() =>
        {
            let is_misaligned = access.align.zip(accessed.bits()).is_some_and(|(align, bits)| 8 * align < bits);
            rare("such an atomic access").filter(|_| accessed.is_vector() || is_misaligned || access.scope.is_some())
        }
        Op::Load(_) | Op::Store(_) if is_short_mask(accessed) => rare("such a vector of `i1` in memory"),
        Op::Load(_) | Op::Store(_) | Op::Select | Op::Freeze if accessed.is_aggregate() || inst.ty.is_aggregate() => {
            rare("aggregates as values")
        }
        _ => None,
    }
}

/// Clang does not check every type against its constraint, so a failure on an unusual pair may be the user's mistake.
fn of_assembly(assembly: &InlineAsm, function: &Function, call: &Inst) -> Option<Demotion> {
    // Clang passes an output that may be in memory by its address.
    let is_usual = |code: &String| matches!(&code[..], "r" | "=r" | "=&r" | "*m" | "=*m" | "rm" | "i" | "n" | "!i");
    let mut operands = assembly.constraints.iter().filter(|it| !it.starts_with('~') && it.parse::<u32>().is_err());
    let mut types = call.operands.iter().map(|it| function.type_of(it)).chain([&call.ty]);
    let is_word = |ty: &Type| *ty == Type::Void || ty.is_pointer() || matches!(ty, Type::Scalar(Scalar::Int(..=64)));
    match operands.all(is_usual) && types.all(is_word) {
        true => rare("directives in inline assembly").filter(|_| assembly.template.starts_with('.')),
        false => Some(Demotion(Normal, "the operands of its inline assembly may not suit their constraints".into())),
    }
}

/// Front ends keep masks in memory as whole bytes, or as a whole predicate register.
fn is_short_mask(ty: &Type) -> bool {
    ty.scalar() == Some(Scalar::Int(1)) && ty.lanes().is_some_and(|it| it.count < if it.scalable { 16 } else { 8 })
}

fn is_of_c(op: RmwOp) -> bool {
    use RmwOp::*;
    matches!(op, Xchg | Add | Sub | And | Nand | Or | Xor | Max | Min | UMax | UMin | FAdd | FSub | FMax | FMin)
}

fn of_intrinsic(name: &str, function: &Function, call: &Inst) -> Option<Demotion> {
    static ORDINARY: LazyLock<Regex> = LazyLock::new(|| Regex::new(ORDINARY_INTRINSICS).expect("it is valid"));
    let base = base_name(name);
    let is_scalable = call.operands.iter().any(|operand| function.type_of(operand).is_scalable());
    match base.split('.').next().unwrap_or_default() {
        "constrained" => {
            Some(Demotion(Normal, "front ends emit constrained intrinsics only for strict floating point".into()))
        }
        // The loop vectoriser emits some of them, for scalable vectors.
        "vp" if is_scalable => rare("vector-predicated intrinsics"),
        "vp" => Some(Demotion(Low, "vector-predicated intrinsics are experimental".into())),
        _ if name.starts_with("llvm.experimental.") && !ORDINARY.is_match(base) => {
            Some(Demotion(Low, format!("`llvm.experimental.{base}` is experimental")))
        }
        owner if Architecture::is_family(owner) => {
            rare("target intrinsics of freely chosen types").filter(|_| without_overloads(name) != name)
        }
        _ if !ORDINARY.is_match(base) => rare(format_args!("`llvm.{base}`")),
        _ => {
            rare(format_args!("`llvm.{base}` with such operands")).filter(|_| !has_usual_operands(base, function, call))
        }
    }
}

/// These intrinsics stand for functions of libm, so front ends give them the `int` or the `long` of C.
fn of_c_integer(module: &Module, function: &Function, call: &Inst) -> Option<Demotion> {
    let base = base_name(call.callee().filter(|name| name.is_reserved())?.as_str());
    let is_unlike_c = match base {
        "powi" | "ldexp" => !matches!(function.type_of(call.operands.get(2)?).scalar_bits(), Some(16 | 32)),
        "lrint" | "lround" => call.ty.scalar_bits() > Some(module.data_layout.pointer_bits(Default::default())),
        _ => false,
    };
    rare(format_args!("`llvm.{base}` with another integer than C's")).filter(|_| is_unlike_c)
}

/// Whether a builtin or the optimiser calls an ordinary intrinsic in this way.
fn has_usual_operands(name: &str, function: &Function, call: &Inst) -> bool {
    let Some(first) = call.operands.get(1).map(|it| function.type_of(it)) else { return true };
    let has_bits = |ty: &Type| ty.scalar() == Some(Scalar::Int(1));
    let is_of_libm = !matches!(first.scalar(), Some(Scalar::Float(FloatKind::Half | FloatKind::BFloat)));
    match name {
        "lrint" | "lround" => is_of_libm && matches!(call.ty.scalar_bits(), Some(32 | 64)),
        "llrint" | "llround" => is_of_libm && call.ty.scalar_bits() == Some(64),
        "powi" | "frexp" | "ldexp" => first.scalar() != Some(Scalar::Float(FloatKind::BFloat)),
        "vector.reduce.mul" | "vector.reduce.fmul" => {
            !call.operands.iter().any(|it| function.type_of(it).is_scalable())
        }
        "frameaddress" | "returnaddress" => call.ty == Type::PTR,
        // The last argument is 0 for the cache of instructions.
        "prefetch" => call.operands.last().and_then(|it| it.as_constant()?.as_int()) == Some(&1.into()),
        "assume" | "expect" | "is.fpclass" | "vector.reduce.and" | "vector.reduce.or" | "vector.reduce.xor" => true,
        _ => !has_bits(first) && !has_bits(&call.ty),
    }
}

fn of_convention(name: &str, architecture: Option<&Architecture>) -> Option<Demotion> {
    let is_implemented = architecture.is_none_or(|it| it.conventions.iter().any(|start| name.starts_with(start)));
    match name {
        "ccc" | "fastcc" | "arm_aapcscc" | "arm_aapcs_vfpcc" => None,
        _ if is_implemented && name.ends_with("kernel") => None,
        _ if is_implemented || name == "coldcc" => rare(format_args!("`{name}`")),
        _ => Some(Demotion(Low, format!("the target has no `{name}`"))),
    }
}

fn of_attribute(attribute: &Attribute, architecture: Option<&Architecture>) -> Option<Demotion> {
    static ORDINARY: LazyLock<Regex> = LazyLock::new(|| Regex::new(ORDINARY_ATTRIBUTES).expect("it is valid"));
    let name = attribute.name();
    match name {
        "byval" if architecture.is_some_and(|it| it.passes_copies) => rare("`byval` for this target"),
        _ => rare(format_args!("the attribute `{name}`")).filter(|_| !ORDINARY.is_match(name)),
    }
}
