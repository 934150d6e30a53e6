//! The oracles that compare compilations, each on a real bug.

use crate::common::{Scratch, files_in, fixture, plant, run_lit_test, trap};

/// A seed becomes one confirmed finding, whose lit test fails on it and passes on harmless IR.
fn assert_is_caught(version: u32, target: &str, file: &str, oracle: &str, part_of_signature: &str) {
    let scratch = Scratch::new();
    let seed = fixture(&format!("failures/{file}.ll"));
    scratch
        .succeed(&format!("fuzz --llvm {version} -t {target} --feedback none --runs 0 -o out -i {}", seed.display()));
    let findings = scratch.findings("");
    let finding = findings.iter().find(|it| it["oracle"] == oracle).unwrap_or_else(|| panic!("{findings:#?}"));
    assert!(finding["class"] == oracle && finding["status"] == "confirmed", "{finding:#}");
    assert!(finding["signature"].as_str().unwrap().contains(part_of_signature), "{finding:#}");

    let folders = files_in(scratch.path("out/findings"));
    let test = folders.iter().find(|it| it.to_string_lossy().contains(oracle)).unwrap().join("test.ll");
    assert_eq!(run_lit_test(&test, version).status, Some(1));
    let runs: String = scratch.read(&test).split_inclusive('\n').filter(|line| line.starts_with("; RUN")).collect();
    scratch.write("harmless.ll", runs + "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n");
    let harmless = run_lit_test(&scratch.path("harmless.ll"), version);
    assert_eq!(harmless.status, Some(0), "{}{}", harmless.stdout, harmless.stderr);
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn code_that_depends_on_debug_information_is_traced_to_a_pass() {
    // The pass that inserts `wait` has no dump of its own, and this is the next.
    assert_is_caught(16, "x86_64", "wait-after-debug-value", "debug-info", "in funclet-layout");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_object_must_equal_the_assembled_text() {
    assert_is_caught(22, "i686 -x86-asm-syntax=intel", "variable-named-as-register", "reassembly", "in mov");
    assert_is_caught(22, "aarch64", "variable-named-dot", "reassembly", "in a relocation");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn two_spellings_of_one_register_are_no_difference() {
    let scratch = Scratch::new();
    scratch.write("a.ll", "define x86_fp80 @f(x86_fp80 %a) {\n  %b = fmul x86_fp80 %a, %a\n  ret x86_fp80 %b\n}\n");
    assert_eq!(scratch.repro("-t x86_64 --llvm 22 a.ll").1["class"], "ok");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_object_must_have_only_instructions_of_its_cpu() {
    assert_is_caught(22, "aarch64:neoverse-v2", "other-cpus-instruction", "disassembly", "no instruction of this CPU");
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn the_instructions_of_big_endian_targets_are_read_in_their_own_order() {
    let scratch = Scratch::new();
    scratch.write("add.ll", "define i32 @f(i32 %a) {\n  %b = add i32 %a, 7\n  ret i32 %b\n}\n");
    for target in ["armebv7-linux-gnueabihf", "thumbebv7-linux-gnueabihf", "aarch64_be"] {
        let (status, json) = scratch.repro(&format!("-t {target} --llvm 16,22 add.ll"));
        assert_eq!(status, Some(0), "{json:#}");
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_object_of_webassembly_must_be_valid() {
    let scratch = Scratch::new();
    plant(&scratch, "wasm32", "MUL_I32", "MUL_I64");
    scratch.write("a.ll", "define i32 @f(i32 %a, i32 %b) {\n  %c = mul i32 %a, %b\n  ret i32 %c\n}\n");
    let (status, json) = scratch.repro("-t wasm32 --llvm ./planted.so a.ll");
    assert!(status == Some(1) && json["class"] == "validation", "{json:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_trapped_function_crashes() {
    let scratch = Scratch::new();
    trap(&scratch, "RISCVTargetLowering::LowerCall");
    scratch.write("a.ll", "define void @f() {\n  call void @f()\n  ret void\n}\n");
    let (status, json) = scratch.repro("-t riscv64 --llvm ./planted.so a.ll");
    assert!(status == Some(1) && json["class"] == "crash", "{json:#}");
}
