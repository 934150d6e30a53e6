//! `repro` and `reduce`, on known bugs of real LLVMs.

use std::time::Duration;

use irfuzz_llvm::{Instrumentation, Outcome};
use irfuzz_triage::Report;

use crate::common::{self, Scratch, case};

/// A file of `fixtures/cases`, its options, and its class in LLVM 16, 19 and 22.
const CASES: [(&str, &str, [&str; 3]); 10] = [
    ("aarch64-bf16-load-to-double", "-t aarch64-linux-gnu", ["missing-pattern", "ok", "ok"]),
    ("aarch64-one-lane-half-cast", "-t aarch64-linux-gnu", ["crash", "crash", "ok"]),
    ("aarch64-gisel-asm-memory-result", "-t aarch64-linux-gnu -global-isel", ["crash"; 3]),
    ("hexagon-false-mask", "-t hexagon", ["missing-pattern", "missing-pattern", "ok"]),
    ("riscv-select-mask-hang", "-t riscv64-linux-gnu --timeout 1s", ["ok", "ok", "hang"]),
    ("wasm-half-variable-insert", "-t wasm32:bleeding-edge", ["ok", "fatal-error", "fatal-error"]),
    ("x86-gisel-jump-table", "-t x86_64-linux-gnu -global-isel", ["unsupported"; 3]),
    ("x86-huge-half-narrow", "-t x86_64-linux-gnu:skylake-avx512", ["fatal-error", "ok", "ok"]),
    ("x86-vaarg-verifier", "-t x86_64-linux-gnu -verify-machineinstrs", ["verifier"; 3]),
    ("x86-wide-reduce", "-t x86_64-linux-gnu:znver4", ["crash", "crash", "ok"]),
];

/// As `CASES`, for inputs that are not mutated. Most need something that irfuzz does not model.
const FIXED_CASES: [(&str, &str, [&str; 3]); 8] = [
    ("aarch64-preserve-all-save-offset", "-t aarch64-linux-gnu --assemble", ["ok", "verifier", "verifier"]),
    ("aarch64-windows-asm-alignment", "-t aarch64-windows-gnu -filetype=obj", ["fatal-error"; 3]),
    ("arm-musttail-stack-arguments", "-t armv7-linux-gnueabihf", ["fatal-error", "fatal-error", "ok"]),
    ("arm-vector-roundeven", "-t armv7-linux-gnueabihf::+neon", ["ok", "missing-pattern", "ok"]),
    ("bpf-far-branch", "-t bpfel -filetype=obj", ["fatal-error"; 3]),
    (
        "i686-large-model-jump-table",
        "-t i686-linux-gnu -code-model=large -relocation-model=pic",
        ["ok", "missing-pattern", "missing-pattern"],
    ),
    ("riscv64-read-reserved-register", "-t riscv64::+reserve-x26 -verify-machineinstrs", ["ok", "ok", "crash"]),
    ("x86_64-probe-huge-frame", "-t x86_64-linux-gnu --assemble", ["verifier", "verifier", "ok"]),
];

#[test]
#[ignore = "needs llvm-16-dev, llvm-19-dev and llvm-22-dev"]
fn each_case_gets_its_class_in_each_version() {
    for (name, options, classes) in CASES.into_iter().chain(FIXED_CASES) {
        let (status, json) = Scratch::new().repro(&format!("{options} --llvm 16,19 --llvm 22 {}", case(name)));
        assert_eq!([0, 1, 2].map(|it| json["llvms"][it]["class"].as_str().unwrap()), classes, "{name}");
        assert_eq!(status, Some((classes[0] != "unsupported").into()), "{name}");
        let trend = match classes.map(|class| class == "ok") {
            [false, _, true] | [_, false, true] => "fixed after",
            [true, _, false] => "a regression after",
            _ => "",
        };
        let said = json["trend"].as_str().unwrap_or_default();
        assert!(said.starts_with(trend) && said.is_empty() == trend.is_empty(), "{name}: {said}");
    }
}

/// Gives the family of an input's failure, without the reduction that `repro` makes.
fn families(options: &str, llvm: u32) -> impl FnMut(String) -> Option<String> + use<> {
    let target = options.trim_start_matches("-t ").trim_end_matches(" --timeout 1s");
    let mut worker = common::worker(Some(&llvm.to_string()), target, Instrumentation::Off);
    worker.limits.time = Duration::from_secs(1);
    move |input| match worker.compile(input.as_bytes()).unwrap().outcome {
        Outcome::Failed(log) => Some(Report::of_log(&log).signature.family().to_string()),
        _ => None,
    }
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn cases_are_dug_out_of_generated_code() {
    for (name, options, classes) in CASES.into_iter().step_by(2) {
        let (scratch, llvm) = (Scratch::new(), if classes[0] == "ok" { 22 } else { 16 });
        let mut family_of = families(options, llvm);
        let options = format!("{options} --llvm {llvm}");
        let family = family_of(scratch.read(case(name)));
        assert!(family.is_some(), "{name}");
        let size = |file: &str| scratch.read(file).lines().filter(|line| line.starts_with("  ")).count();
        // Other bugs may get in the way, so a mutant is kept only if it still fails in the same way.
        let (mutation, buried) = (options.replace("--timeout 1s", ""), format!("in/{name}.ll"));
        scratch.write(&buried, scratch.read(case(name)));
        for seed in (0..100).take_while(|_| size(&buried) <= 25) {
            scratch.succeed(&format!("mutate {mutation} --operations paper --rounds 2 --seed {seed} -o next {buried}"));
            if family_of(scratch.read(format!("next/{name}.ll"))) == family {
                scratch.write(&buried, scratch.read(format!("next/{name}.ll")));
            }
        }
        assert!(size(&buried) > 25, "{name}");

        scratch.succeed(&format!("reduce {options} in/{name}.ll -o out.ll"));
        assert_eq!(family_of(scratch.read("out.ll")), family, "{name}");
        assert!(size("out.ll") <= size(&case(name)) + 2, "{name}:\n{}", scratch.read("out.ll"));
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_pass_that_leaves_invalid_ir_is_a_verifier_finding() {
    let (status, json) =
        Scratch::new().repro(&format!("-t amdgcn:gfx1100 --llvm 22 {}", case("amdgpu-prefetch-invalid-ir")));
    assert_eq!((status, &json["class"]), (Some(1), &"verifier".into()));
    assert!(json["signature"].as_str().unwrap().starts_with("AMDGPU: a pass leaves invalid IR"), "{json}");
}

#[test]
fn a_crash_has_a_pass_a_component_and_a_backtrace() {
    let (status, json) =
        Scratch::new().repro(&format!("-t aarch64 -global-isel {}", case("aarch64-gisel-asm-memory-result")));
    assert_eq!(
        (status, &json["pass"], &json["component"]),
        (Some(1), &"IRTranslator".into(), &"CodeGen".into()),
        "{json}"
    );
    assert!(
        json["backtrace"].as_array().unwrap().contains(&"llvm::IRTranslator::runOnMachineFunction".into()),
        "{json}"
    );
}

#[test]
fn a_stack_overflow_is_named_for_its_cycle() {
    let scratch = Scratch::new();
    // Instruction selection visits a constant expression by recursion.
    let aliases = (1..100_000).map(|n| format!("@a{n} = alias i8, getelementptr (i8, ptr @a{}, i64 1)\n", n - 1));
    scratch.write("deep.ll", format!("{}@a0 = global i8 0\n", aliases.rev().collect::<String>()));
    let (_, json) = scratch.repro("-t x86_64 deep.ll");
    assert!(json["class"] == "crash" && json["signature"].as_str().unwrap().contains("endless recursion in"), "{json}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_hang_is_located() {
    let (_, json) = Scratch::new()
        .repro(&format!("-t riscv64-linux-gnu --llvm 22 --timeout 1s {}", case("riscv-select-mask-hang")));
    assert!(json["pass"].as_str().unwrap().contains("Instruction Selection"), "{json}");
    assert!(json["signature"].as_str().unwrap().contains("Combine"), "{json}");
}

#[test]
fn what_cannot_be_classified_or_reduced_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("fine.ll", "define void @f() {\n  ret void\n}");
    scratch.write("broken.ll", "\ndefine void @f( {");
    for (words, complaint) in [
        ("repro -t x86_64 broken.ll", "broken.ll is not valid IR for this LLVM: line 2"),
        ("repro -t x86_64 missing.ll", "missing.ll cannot be read"),
        ("reduce -t x86_64 fine.ll -o out.ll", "nothing to reduce"),
        ("reduce -t x86_64 --llvm 16,19 fine.ll", "more than one --llvm"),
        ("findings .", "not an output directory"),
    ] {
        let output = scratch.run(words);
        assert!(output.status == Some(2) && output.stderr.contains(complaint), "{words}: {}", output.stderr);
    }
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn an_exception_of_the_cpp_library_is_a_crash_where_it_is_thrown() {
    let scratch = Scratch::new();
    let body = "%b = call bfloat @llvm.round.bf16(bfloat %a)\nret bfloat %b";
    scratch
        .write("a.ll", format!("declare bfloat @llvm.round.bf16(bfloat)\ndefine bfloat @f(bfloat %a) {{\n{body}\n}}"));
    let (_, json) = scratch.repro("-t aarch64:neoverse-v2 --llvm 16 a.ll");
    assert_eq!(json["signature"], "AArch64: crash in AArch64TargetLowering::LowerCall");
    assert!(json["message"].as_str().unwrap().contains("std::logic_error"), "{json:#}");
}
