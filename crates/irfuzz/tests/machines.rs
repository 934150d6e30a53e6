//! The machine that runs the code is the target.

use serde_json::Value;

use crate::common::{Scratch, fixture, plant};

/// What `repro --execute` says of a file's one function.
fn function(scratch: &Scratch, words: &str) -> Value {
    scratch.repro(&format!("--execute {words}")).1["functions"][0].take()
}

#[track_caller]
fn assert_verdict(function: &Value, verdict: &str, part_of_detail: &str) {
    let detail = function["detail"].as_str().unwrap_or_default();
    assert!(function["verdict"] == verdict && detail.contains(part_of_detail), "{function:#}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn right_code_for_an_unusual_machine_is_never_wrong_code() {
    for (file, target, verdict, part_of_detail) in [
        ("float-add.ll", "riscv64::+zfinx", "ok", "agree"),
        ("own-vector-length.ll", "riscv64::+v", "ok", "agree"),
        ("assembler-name.ll", "x86_64", "ok", "agree"),
        ("unaligned-vector-load.ll", "x86_64::+sse-unaligned-mem", "unchecked", "sse-unaligned-mem"),
    ] {
        let words = format!("--llvm 22 -t {target} {}", fixture(&format!("machines/{file}")).display());
        assert_verdict(&function(&Scratch::new(), &words), verdict, part_of_detail);
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_instruction_that_the_target_lacks_is_wrong_code_although_the_host_runs_it() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64", "PADDDrr", "VPADDDrr");
    scratch.write(
        "add.ll",
        "define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b) {\n%c = add <4 x i32> %a, %b\nret <4 x i32> %c\n}",
    );
    assert_verdict(&function(&scratch, "--llvm ./planted.so -t x86_64 add.ll"), "wrong-code", "the target lacks");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn an_instruction_that_only_the_emulator_lacks_is_a_skip() {
    let scratch = Scratch::new();
    // QEMU has no AVX-512.
    scratch.write(
        "shift.ll",
        "define <2 x i64> @f(<2 x i64> %a, <2 x i64> %b) {\n%c = ashr <2 x i64> %a, %b\nret <2 x i64> %c\n}",
    );
    assert_verdict(&function(&scratch, "--llvm 22 -t i686:skylake-avx512 shift.ll"), "unchecked", "lacks");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_operand_that_a_constant_makes_dead_is_not_taken_for_an_immediate() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64:x86-64-v2", "PMULLDrr", "PADDDrr");
    scratch.write(
        "blend.ll",
        "define <4 x i32> @f(<16 x i8> %a, <16 x i8> %b, <4 x i32> %c) {
           %d = call <16 x i8> @llvm.x86.sse41.pblendvb(<16 x i8> %a, <16 x i8> %b, <16 x i8> zeroinitializer)
           %e = bitcast <16 x i8> %d to <4 x i32>
           %f = mul <4 x i32> %e, %c
           ret <4 x i32> %f
         }",
    );
    assert_verdict(&function(&scratch, "--llvm ./planted.so -t x86_64:x86-64-v2 blend.ll"), "wrong-code", "should be");
}
