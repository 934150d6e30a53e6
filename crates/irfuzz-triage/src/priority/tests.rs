//! The priority of small inputs.

use super::{Priority::*, *};

/// A function with a parameter `%a` and a result `%b` of this type.
fn rank(target: &str, ty: &str, prefix: &str, operation: &str) -> Rank {
    let text =
        format!("define {prefix} {ty} @f({ty} %a, ptr %p) {{\n%b = {}\nret {ty} %b\n}}", operation.replace('T', ty));
    let intrinsic = operation.split_once('@').and_then(|(_, rest)| rest.split_once('('));
    let declaration = intrinsic.map(|(name, _)| format!("declare {ty} @{name}({ty})")).unwrap_or_default();
    Rank::of(&irfuzz_ir::parse(&format!("{text}\n{declaration}")).unwrap(), &target.parse().unwrap())
}

#[test]
fn the_least_usual_thing_decides_and_is_the_reason() {
    const ADD: &str = "add T %a, %a";
    const NEGATE: &str = "fneg T %a";
    for (target, ty, prefix, operation, priority, reason) in [
        ("x86_64", "<1 x i128>", "", ADD, High, "front ends emit"),
        ("riscv64 -O0 -target-abi=lp64", "i32", "fastcc", "call T @llvm.ctpop.i32(T %a)", High, "front ends emit"),
        ("aarch64", "<vscale x 4 x i32>", "", ADD, High, "front ends emit"),
        ("x86_64", "bfloat", "", NEGATE, High, "front ends emit"),
        ("riscv64", "<vscale x 1 x i32>", "", ADD, High, "front ends emit"),
        ("x86_64", "i32", "", "call T @llvm.experimental.noalias.scope.decl(T %a)", High, "front ends emit"),
        ("x86_64", "i7", "", ADD, Normal, "odd width"),
        ("x86_64", "i1", "", "call T @llvm.ctpop.i1(T %a)", Normal, "such operands"),
        ("aarch64", "<vscale x 2 x i1>", "", "load T, ptr %p", Normal, "in memory"),
        ("x86_64", "i32", "", "add T %a, poison", Normal, "undefined"),
        ("x86_64", "i32", "", "load atomic T, ptr %p acquire, align 1", Normal, "atomic"),
        ("x86_64", "i32", "swiftcc", ADD, Normal, "swiftcc"),
        ("x86_64 -global-isel", "i32", "", ADD, Normal, "-global-isel"),
        ("aarch64", "<vscale x 2 x i8>", "", ADD, Normal, "of this size"),
        ("mips", "i32", "", r#"call T asm "", "=r,0,~{memory}"(T %a)"#, High, "front ends emit"),
        ("mips", "i32", "", r#"call T asm "", "=rm"()"#, Normal, "constraints"),
        ("amdgcn", "i32", "", r#"call T asm "", "=r"()"#, Normal, "GPU"),
        ("zebra", "i32", "swiftcc", ADD, Normal, "swiftcc"),
        ("mips", "i7", "swiftcc", ADD, Low, "has no `swiftcc`"),
        ("s390x", "bfloat", "", NEGATE, Low, "no ABI for `bfloat`"),
        ("x86_64", "<vscale x 4 x i32>", "", ADD, Low, "scalable"),
        ("x86_64", "<2 x float>", "", "call T @llvm.vp.round.v2f32(T %a)", Low, "experimental"),
    ] {
        let rank = rank(target, ty, prefix, operation);
        assert!(
            rank.priority == priority && rank.priority_reason.contains(reason),
            "{target} {ty} {operation}: {rank:?}"
        );
    }
}

#[test]
fn byval_is_ordinary_only_where_the_abi_has_it() {
    let module = irfuzz_ir::parse("define void @f(ptr byval([9 x i64]) %a) {\nret void\n}").unwrap();
    let priority = |target: &str| Rank::of(&module, &target.parse().unwrap()).priority;
    assert_eq!(["x86_64", "ppc64le", "s390x", "riscv64"].map(priority), [High, High, Normal, Normal]);
}

#[test]
fn a_function_of_libm_is_ordinary_only_with_the_integers_of_c() {
    let priority = |pointer_bits: u32| {
        let text = format!(
            "target datalayout = \"p:{pointer_bits}:32\"\ndeclare i64 @llvm.lrint.i64.f32(float)\n\
             define i64 @f(float %a) {{\n%b = call i64 @llvm.lrint.i64.f32(float %a)\nret i64 %b\n}}"
        );
        Rank::of(&irfuzz_ir::parse(&text).unwrap(), &"ppc".parse().unwrap()).priority
    };
    assert_eq!([64, 32].map(priority), [High, Normal]);
}
