//! The oracles that compare compilations, each on a real or a planted bug.

use std::fs;

use irfuzz_llvm::{Limits, Target};
use irfuzz_triage::{Depth, Inapplicable, Oracle, Usage, Verdict, applicable, oracles};

use crate::common::{Scratch, files_in, fixture, llvm, plant, replace_function, run_lit_test, swap_strings, trap};

/// X86's `ret`, and `mov eax, 1` before it.
const RETURN: [u8; 1] = [0xc3];
const RETURN_ONE: [u8; 6] = [0xb8, 1, 0, 0, 0, 0xc3];

const HARMLESS: &str = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n";

fn start(oracle: &str, which: &str, target: &str) -> Result<Box<dyn Oracle>, Inapplicable> {
    let target: Target = target.parse().unwrap();
    applicable((oracles::named(oracle).unwrap().start)(
        &llvm(Some(which)),
        &target,
        Limits::default(),
        &Default::default(),
    ))
    .unwrap()
}

fn verdict(oracle: &str, which: &str, target: &str, input: &str) -> Verdict {
    start(oracle, which, target).unwrap().check(input.as_bytes(), Limits::default(), Depth::Full).unwrap()
}

/// The oracle passes the input with LLVM 22, and objects to it with `planted.so`.
#[track_caller]
fn assert_objects(scratch: &Scratch, oracle: &str, target: &str, input: &str, part_of_signature: &str) {
    let original = verdict(oracle, "22", target, input);
    assert!(matches!(original, Verdict::Passes), "{original:?}");
    let planted = verdict(oracle, scratch.path("planted.so").to_str().unwrap(), target, input);
    let report = planted.report().unwrap_or_else(|| panic!("{planted:?}"));
    assert!(report.oracle == Some(oracle) && report.signature.to_string().contains(part_of_signature), "{report:?}");
}

#[track_caller]
fn assert_is_unchecked(oracle: &str, target: &str, input: &str, part_of_reason: &str) {
    let verdict = verdict(oracle, "22", target, input);
    assert!(matches!(&verdict, Verdict::Unchecked(reason) if reason.contains(part_of_reason)), "{verdict:?}");
}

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
    scratch.write("harmless.ll", runs + HARMLESS);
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
fn a_lit_test_shows_code_that_depends_on_the_order_of_addresses() {
    let input = fs::read_to_string(fixture("failures/order-of-addresses.ll")).unwrap();
    assert!(verdict("nondeterminism", "22", "hexagon", &input).report().is_some());

    let Usage::Comparison(comparison) = &oracles::named("nondeterminism").unwrap().usage else { panic!() };
    let runs = (comparison.lit_runs)(&"hexagon".parse().unwrap()).join(" && ");
    let scratch = Scratch::new();
    for (function, status) in [(input.as_str(), 1), (HARMLESS, 0)] {
        scratch.write("test.ll", format!("; RUN: {runs}\n{function}"));
        assert_eq!(run_lit_test(&scratch.path("test.ll"), 22).status, Some(status), "{function}");
    }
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
    let product = "define i32 @f(i32 %a, i32 %b) {\n  %c = mul i32 %a, %b\n  ret i32 %c\n}\n";
    assert_objects(&scratch, "validation", "wasm32", product, "not valid WebAssembly: type mismatch");
    scratch.write("a.ll", product);
    let (status, json) = scratch.repro("-t wasm32 --llvm ./planted.so a.ll");
    // The machine verifier is asked first, and sees the wrong register class too.
    let classes = Vec::from_iter(json["failures"].as_array().unwrap().iter().map(|it| &it["class"]));
    assert!(status == Some(1) && classes == ["verifier", "validation"], "{json:#}");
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

#[test]
#[ignore = "needs llvm-22-dev"]
fn instructions_must_keep_their_order_through_the_assembly() {
    let scratch = Scratch::new();
    swap_strings(&scratch, "lfence", "sfence");
    let fences =
        "define void @f() {\n  call void @llvm.x86.sse2.lfence()\n  call void @llvm.x86.sse.sfence()\n  ret void\n}\n";
    assert_objects(&scratch, "reassembly", "x86_64", fences, "in sfence");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn nops_that_the_assembly_lacks_are_a_difference() {
    let scratch = Scratch::new();
    replace_function(&scratch, "MCAsmStreamer::emitCodeAlignment", &RETURN);
    let two_functions = "define void @f() {\n  ret void\n}\ndefine void @g() {\n  ret void\n}\n";
    assert_objects(&scratch, "reassembly", "x86_64", two_functions, "in nop");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_volatile_load_must_be_made_whole_even_beside_an_intrinsic() {
    let scratch = Scratch::new();
    // Every load then has the flag of a load and no other, so the combiner takes it for a plain one.
    replace_function(&scratch, "TargetLoweringBase::getLoadMemOperandFlags", &RETURN_ONE);
    let returning = |operand: &str| {
        format!(
            "define i32 @f(ptr %p, ptr %q, i32 %a) {{
              call void @llvm.memset.p0.i64(ptr %q, i8 0, i64 3, i1 false)
              %loaded = load volatile i32, ptr %p
              %low = and i32 {operand}, 255
              ret i32 %low
            }}"
        )
    };
    assert_objects(&scratch, "accesses", "aarch64", &returning("%loaded"), "has another width");
    assert_objects(&scratch, "accesses", "aarch64", &returning("%a"), "is dropped");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_narrow_stores_of_an_intrinsic_are_not_blamed_on_a_store_beside_it() {
    let input = "define void @f(ptr %p) {
      store volatile i32 1, ptr %p
      call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 3, i1 true)
      ret void
    }";
    assert_is_unchecked("accesses", "x86_64", input, "copy or fill");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn code_is_judged_even_with_data_after_it() {
    let constant = "define i32 @f() {\n  ret i32 305419896\n}\n";
    for target in ["ppc64le", "thumbv6m"] {
        let verdict = verdict("disassembly", "22", target, constant);
        assert!(matches!(verdict, Verdict::Passes), "{target}: {verdict:?}");
    }
    let scratch = Scratch::new();
    plant(&scratch, "ppc64le", "MULLD", "EVAND");
    let product = "define i64 @f(i64 %a, i64 %b) {\n  %c = mul i64 %a, %b\n  ret i64 %c\n}\n";
    assert_objects(&scratch, "disassembly", "ppc64le", product, "no instruction of this CPU");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_of_the_disassembler_is_a_failure() {
    let scratch = Scratch::new();
    trap(&scratch, "RISCVDisassembler::getInstruction");
    assert_objects(&scratch, "disassembly", "riscv64", "define void @f() {\n  ret void\n}\n", "crash");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn what_an_oracle_cannot_judge_is_unchecked_with_its_reason() {
    let running = |assembly| format!("define void @f() {{\n  call void asm \"{assembly}\", \"\"()\n  ret void\n}}\n");
    assert_is_unchecked("reassembly", "x86_64", &running("nonsense"), "fails to write the object file");
    assert_is_unchecked("disassembly", "x86_64", &running(".byte 6"), "data among its instructions");
    let library_call = "define void @f(ptr %p) {\n  %a = load atomic i32, ptr %p acquire, align 4\n  ret void\n}\n";
    assert_is_unchecked("accesses", "riscv32", library_call, "no memory operand");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_oracle_that_can_judge_nothing_does_not_start() {
    for (oracle, target, part_of_reason) in [
        ("reassembly", "nvptx64", "no object file"),
        ("reassembly", "wasm32", "only ELF, Mach-O and COFF"),
        ("disassembly", "x86_64-apple-macosx", "where a function's code ends"),
        ("disassembly", "ppc64-linux-gnu", "where a function's code ends"),
    ] {
        let reason = start(oracle, "22", target).err().unwrap_or_else(|| panic!("{oracle} starts on {target}"));
        assert!(reason.0.contains(part_of_reason), "{reason}");
    }
}
