//! `--execute`: the ABI, exceptions, and the target's intrinsics.

use serde_json::Value;

use crate::{
    common::{Scratch, fixture},
    execute::{assert_all_agree, functions, with_corruption},
};

fn class_on(llvm: u32, options: &str, file: &str) -> String {
    let (_, json) = Scratch::new().repro(&format!("--execute {options} --llvm {llvm} {file}"));
    json["llvms"][0]["class"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn extensions_exceptions_and_variable_arguments_agree() {
    let targets =
        ["x86_64", "i686:pentium4", "riscv64::+d", "riscv32", "ppc64le", "loongarch64::-lsx", "arm64-apple-macosx"];
    for (target, level) in targets.into_iter().zip(["-O2", "-O0"].into_iter().cycle()) {
        assert_all_agree("calls.ll", &format!("-t {target} {level} --llvm 22"));
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn nothing_is_caught_without_a_personality_routine() {
    let scratch = Scratch::new();
    for personality in ["undef", "null"] {
        let text = format!(
            "declare void @g()\ndefine i32 @f() personality ptr {personality} {{\n\
             invoke void @g() to label %done unwind label %pad\ndone:\nret i32 1\n\
             pad:\n%caught = landingpad {{ ptr, i32 }} cleanup\nret i32 0\n}}"
        );
        scratch.write("catch.ll", text);
        let (_, json) = scratch.repro("--execute -t x86_64 --llvm 22 catch.ll");
        assert_eq!(json["functions"][0]["verdict"], "ok", "{json}");
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_broken_promise_of_the_abi_is_wrong_code() {
    let scratch = Scratch::new();
    scratch.write("extend.ll", "define i32 @f(i8 %a) {\n%b = zext i8 %a to i32\nret i32 %b\n}\n");
    scratch.write(
        "call.ll",
        "define void @f() {\ncall void @g(i32 1094861636)\nret void\n}\ndeclare void @g(i32) nounwind\n",
    );
    scratch.write("calls.ll", std::fs::read_to_string(fixture("execute/calls.ll")).unwrap());
    for (file, from, to, part) in [
        // `movzbl %dil, %eax` becomes `movl %edi, %eax`, which trusts the upper bits.
        ("extend.ll", r"\x40\x0f\xb6\xc7", r"\x89\xf8\x90\x90", "the result should be"),
        // The `push` and the `pop` that align the stack for a call are gone.
        ("call.ll", r"\x50\xbfDCBA\xe8\x00\x00\x00\x00\x58", r"\x90\xbfDCBA\xe8\x00\x00\x00\x00\x90", "&0f"),
        // The unwind table says that `%rbx` is saved one word further down.
        ("calls.ll", r"\x83\x03", r"\x83\x05", "wrong-code"),
    ] {
        let repro = |to| with_corruption(&scratch, from, to, &format!("repro --execute -t x86_64 --llvm 22 {file}"));
        let output = repro(to);
        assert!(output.status == Some(1) && output.stdout.contains(part), "{file}\n{}", output.stdout);
        assert_eq!(repro(from).status, Some(0), "{file}");
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn compilations_that_pass_an_argument_differently_are_wrong_together() {
    let scratch = Scratch::new();
    // FastISel extends this argument with zeros.
    scratch.write("sign.ll", "define i32 @f(i1 signext %a) {\n%b = sext i1 %a to i32\nret i32 %b\n}\n");
    let output = scratch.run("repro --execute -t x86_64 --llvm 22 sign.ll");
    assert!(output.status == Some(1) && output.stdout.contains("each is right alone"), "{}", output.stdout);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_intrinsic_is_judged_by_another_compilation() {
    let scratch = Scratch::new();
    let call = "%r = call <16 x i8> @llvm.x86.sse2.pavg.b(<16 x i8> %a, <16 x i8> <ELEMENTS>)";
    let elements = ["i8 68, i8 67, i8 66, i8 65"; 4].join(", ");
    let declaration = "declare <16 x i8> @llvm.x86.sse2.pavg.b(<16 x i8>, <16 x i8>)";
    let call = call.replace("ELEMENTS", &elements);
    scratch.write(
        "mean.ll",
        format!("define <16 x i8> @f(<16 x i8> %a) {{\n{call}\nret <16 x i8> %r\n}}\n{declaration}\n"),
    );
    assert_eq!(functions(&scratch, "-t x86_64 --llvm 22 mean.ll")[0]["verdict"], "ok");
    let output = with_corruption(&scratch, "DCBA", "XCBA", "repro --execute -t x86_64 --llvm 22 mean.ll");
    assert!(output.status == Some(1) && output.stdout.contains("rests on  disagreement"), "{}", output.stdout);
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-22-dev and qemu-user"]
fn an_intrinsic_that_accesses_memory_keeps_its_lane_and_its_order() {
    let classes = [16, 22]
        .map(|llvm| class_on(llvm, "-t aarch64-linux-gnu", &fixture("execute/store-lane.ll").to_string_lossy()));
    assert_eq!(classes, ["wrong-code", "ok"]);
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn an_unfit_reference_for_an_intrinsic_gives_no_wrong_code() {
    for (target, name, class) in [
        ("armv7-linux-gnueabihf::+neon", "neon-vector-immediate", "ok"),
        ("armv7-linux-gnueabihf::+neon", "neon-immediate-out-of-range", "reassembly"),
        ("armv7-linux-gnueabihf::+neon", "neon-negative-immediate", "unchecked"),
        ("mips64el:mips64r5:+msa,+fp64", "msa-zero-divisor", "unchecked"),
        ("ppc64le:pwr9", "altivec-denormals", "ok"),
        ("ppc64le:pwr9", "altivec-one-lane", "unchecked"),
        ("ppc64le:pwr9", "amo-stray-register", "unchecked"),
        ("ppc", "slow-clock", "unchecked"),
        ("riscv64::+m,+a,+f,+d,+v -O0", "rvv-empty-agnostic", "ok"),
        ("x86_64:haswell", "avx-predicate", "ok"),
        ("x86_64:haswell", "mmx-beside-x87", "unchecked"),
        ("x86_64:haswell", "status-register", "unchecked"),
    ] {
        let file = fixture(&format!("execute/{name}.ll"));
        assert_eq!(class_on(22, &format!("-t {target}"), &file.to_string_lossy()), class, "{name}");
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_lane_that_sse4a_leaves_undefined_is_not_compared() {
    let class = class_on(22, "-t x86_64::+sse4a", &fixture("execute/sse4a-high-lane.ll").to_string_lossy());
    assert!(class == "ok" || class == "unchecked" && !is_x86_feature_detected!("sse4a"), "{class}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn scalable_code_is_run_with_each_vscale() {
    let scratch = Scratch::new();
    // The corruption turns `rdvl x0, #1` into `mov x0, #32`, which is right for the usual `vscale` alone.
    let body = "%v = call i64 @llvm.vscale.i64()\n%r = mul i64 %v, 16\nret i64 %r";
    let text = format!("define i64 @f(<vscale x 2 x i64> %a) {{\n{body}\n}}\ndeclare i64 @llvm.vscale.i64()\n");
    scratch.write("length.ll", text);
    let words = "repro --execute --json -t aarch64::+sve --llvm 22 length.ll";
    assert_eq!(scratch.run(words).status, Some(0));
    let output = with_corruption(&scratch, r"\x20\x50\xbf\x04", r"\x00\x04\x80\xd2", words);
    let answer: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(answer["llvms"][0]["class"] == "wrong-code" && output.stdout.contains("vscale = 1"), "{answer}");
}
