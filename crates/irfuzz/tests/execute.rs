//! `--execute`: running what a backend emits.

use std::fs;

use irfuzz_exec::{Effort, Executor, FunctionVerdict, Precompiled};
use irfuzz_llvm::{Emit, Instrumentation, Limits, Worker};
use irfuzz_triage::{
    Compiler,
    import::{self, SeedCpu},
};
use serde_json::Value;

use crate::common::{self, IRFUZZ, Scratch, case, files_in, fixture, for_each_llvm, llvm_option, output, run_lit_test};

const MARKED: &str = "define i32 @marked(i32 %a) {\n%b = xor i32 %a, 1094861636\nret i32 %b\n}\n";

pub fn functions(scratch: &Scratch, words: &str) -> Vec<Value> {
    let answer: Value =
        serde_json::from_str(&scratch.succeed(&format!("repro --execute --json {words}")).stdout).unwrap();
    answer["functions"].as_array().unwrap().clone()
}

pub fn assert_all_agree(file: &str, words: &str) {
    let file = fixture(&format!("execute/{file}"));
    let verdicts = functions(&Scratch::new(), &format!("{words} {}", file.display()));
    let defined = fs::read_to_string(file).unwrap().matches("\ndefine ").count();
    assert!(verdicts.len() == defined && verdicts.iter().all(|it| it["verdict"] == "ok"), "{words}: {verdicts:#?}");
}

fn right_code_agrees_natively(llvm: Option<&str>) {
    assert_all_agree("right.ll", &format!("-t x86_64 {}", llvm_option(llvm)));
}
for_each_llvm!(right_code_agrees_natively);

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn right_code_agrees_on_every_platform() {
    let targets =
        ["i686:pentium4", "aarch64", "aarch64_be", "arm", "thumbv7-linux-gnueabihf", "riscv64::+m,+d", "riscv32"];
    let targets = targets.into_iter().chain(["ppc64le", "s390x", "mips64el", "mips64", "aarch64 -global-isel"]);
    let targets =
        targets.chain(["armebv7-linux-gnueabihf", "mips", "mipsel", "ppc", "ppc64-linux-musl", "loongarch64::-lsx"]);
    let targets = targets.chain(["hexagon:hexagonv67", "wasm32", "wasm64::+simd128", "sparcv9", "thumbv7m-none-eabi"]);
    let targets = targets.chain(["x86_64-pc-windows-msvc", "i686-pc-windows-msvc:pentium4", "aarch64-pc-windows-msvc"]);
    let targets = targets.chain(["x86_64-apple-macosx", "arm64-apple-macosx"]);
    let llvm = common::llvm(Some("22"));
    for (target, level) in targets.zip(["-O0", "-O2"].into_iter().cycle()) {
        // `repro` would take three times as long, with its other oracles and its thousand sets of arguments.
        let target = format!("{target} {level}").parse().unwrap();
        let mut reader = Worker::start(&llvm, &target, Instrumentation::Off).unwrap();
        let module = import::file(&mut reader, &fixture("execute/right.ll")).unwrap().unwrap();
        let module = import::retarget(module, reader.backend(), SeedCpu::Remove).unwrap();
        let count = module.definitions().count();
        let effort = Effort { runs: 64, ..Effort::thorough(&module) };
        let mut executor = Executor::new(&llvm, &target, Limits::default()).unwrap();
        let subjects = [executor.subject(module, count, effort).unwrap()];
        let verdicts = executor.check(&subjects).unwrap().concat();
        assert!(verdicts.len() == count && verdicts.iter().all(FunctionVerdict::agrees), "{target}: {verdicts:#?}");
    }
}

/// A campaign runs the object that it has compiled for coverage. The interpreter ignores the promise, and tries NaNs.
#[test]
#[ignore = "needs llvm-22-dev"]
fn code_that_relies_on_a_promise_is_not_wrong_for_a_run_that_breaks_it() {
    let llvm = common::llvm(Some("22"));
    let target = "x86_64".parse().unwrap();
    let mut executor = Executor::new(&llvm, &target, Limits::default()).unwrap();
    let header = "define i1 @f(double %a, double %b) strictfp \"no-nans-fp-math\"=\"true\"";
    let name = "@llvm.experimental.constrained.fcmp.f64";
    let call =
        format!("call i1 {name}(double %a, double %b, metadata !\"oeq\", metadata !\"fpexcept.ignore\") strictfp");
    let text =
        format!("{header} {{\n%c = {call}\nret i1 %c\n}}\ndeclare i1 {name}(double, double, metadata, metadata)");
    let module = irfuzz_ir::parse(&text).unwrap();
    let form = executor.linkable_form(module.clone(), "p.").unwrap().to_string();
    let mut worker = Worker::start(&llvm, &target, Instrumentation::Off).unwrap();
    let assembly = worker.assembly(form.as_bytes(), Limits::default()).unwrap().unwrap();
    assert!(assembly.contains("sete") && !assembly.contains("setnp"), "the code tests for NaN: {assembly}");
    let object = worker.output(form.as_bytes(), Emit::Object, Limits::default()).unwrap().unwrap();
    let subject = executor.subject(module.clone(), 1, Effort::thorough(&module)).unwrap();
    let code = Precompiled { object: object.into(), prefix: "p.".into() };
    let verdicts = executor.check_precompiled(&[(&subject, &code)]).unwrap().concat();
    assert!(verdicts[0].agrees(), "{verdicts:#?}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_cpu_that_is_newer_than_the_emulator_still_runs_plain_code() {
    let scratch = Scratch::new();
    scratch.write("marked.ll", MARKED);
    for target in ["riscv64::+zicond", "s390x:z17"] {
        assert_eq!(functions(&scratch, &format!("-t {target} --llvm 22 marked.ll"))[0]["verdict"], "ok", "{target}");
    }
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-22-dev and qemu-user"]
fn known_miscompiles_are_wrong_code_until_they_are_fixed() {
    for (name, options) in [
        ("armeb-vector-divide", "-t armebv7-linux-gnueabihf::+neon"),
        ("wasm32-half-excess-precision", "-t wasm32"),
        ("mipsel-fastisel-unaligned-load", "-t mipsel-linux-gnu -O0 -relocation-model=pic"),
    ] {
        let (_, json) = Scratch::new().repro(&format!("--execute {options} --llvm 16,22 {}", case(name)));
        assert_eq!([0, 1].map(|it| json["llvms"][it]["class"].as_str().unwrap()), ["wrong-code", "ok"], "{name}");
    }
}

#[test]
#[ignore = "needs llvm-19-dev, llvm-22-dev and qemu-user"]
fn routines_take_halves_as_each_llvm_passes_them() {
    for target in ["x86_64", "armv7-linux-gnueabihf", "riscv64::+d", "mips64el"] {
        for llvm in ["19", "22"] {
            assert_all_agree("halves.ll", &format!("-t {target} --llvm {llvm}"));
        }
    }
    for target in ["x86_64", "armv7-linux-gnueabihf", "riscv64::+d"] {
        assert_all_agree("bfloat.ll", &format!("-t {target} --llvm 22"));
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn darwin_passes_a_half_from_a_long_double_as_a_float() {
    let scratch = Scratch::new();
    scratch.write("narrow.ll", "define half @f(x86_fp80 %a) {\n%b = fptrunc x86_fp80 %a to half\nret half %b\n}\n");
    assert_eq!(functions(&scratch, "-t x86_64-apple-darwin --llvm 22 narrow.ll")[0]["verdict"], "ok");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn atomic_routines_and_those_with_two_results_are_served() {
    for target in ["thumbv6m-none-eabi", "armv5te-linux-gnueabi", "riscv64", "ppc"] {
        assert_all_agree("routines.ll", &format!("-t {target} --llvm 22"));
    }
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_young_global_isel_need_not_select_the_harness() {
    let scratch = Scratch::new();
    for (target, ty) in [("ppc64le", "i64"), ("mips64el", "i32")] {
        scratch
            .write("sum.ll", format!("define {ty} @sum({ty} %a, {ty} %b) {{\n%c = add {ty} %a, %b\nret {ty} %c\n}}\n"));
        let options = format!("-mtriple={target} -global-isel -global-isel-abort=1 --llvm 22 sum.ll");
        assert_eq!(functions(&scratch, &options)[0]["verdict"], "ok", "{target}");
    }
}

#[test]
#[ignore = "needs llvm-16-dev and qemu-user"]
fn a_routine_puts_its_result_in_a_place_of_any_alignment() {
    assert_all_agree("quad.ll", "-t i686:pentium4 --llvm 16");
}

#[test]
#[ignore = "needs llvm-16-dev and qemu-user"]
fn routines_take_halves_rightly_under_a_code_model_that_has_no_globals() {
    assert_all_agree("halves.ll", "-t riscv64::+d -code-model=large --llvm 16");
}

#[test]
#[ignore = "needs llvm-16-dev and qemu-user"]
fn a_miscompiled_driver_is_not_blamed_on_the_input() {
    let scratch = Scratch::new();
    scratch.write("marked.ll", MARKED);
    // Its indirect calls go through a thunk of 64-bit code.
    let refusal = scratch.refuse("repro --execute -t i686:pentium4:+seses --llvm 16 marked.ll");
    assert!(refusal.contains("cannot run even an empty program"), "{refusal}");
}

/// Runs irfuzz with a linker that first replaces some bytes of each object.
pub fn with_corruption(scratch: &Scratch, from: &str, to: &str, words: &str) -> common::Output {
    let corrupt = format!("for file; do case $file in */0.o) LC_ALL=C sed -i 's/{from}/{to}/g' \"$file\";; esac; done");
    scratch.run_with_linker(&format!("{corrupt}\nlink \"$@\""), words)
}

#[test]
fn corrupted_code_is_caught() {
    let scratch = Scratch::new();
    scratch.write("marked.ll", MARKED);
    let repro = |from, to| with_corruption(&scratch, from, to, "repro --execute -t x86_64 marked.ll");
    assert_eq!(repro("DCBA", "DCBA").status, Some(0));
    // Another constant, a store to address zero, an endless loop, a callee-saved register that is not restored, a trap,
    // and an instruction that processors no longer have.
    for (from, to, status, part) in [
        ("DCBA", "ECBA", 1, "the result should be"),
        ("5DCBA", r"\x31\xc0\x89\x00\x90", 1, "SIGSEGV"),
        ("5DCBA", r"\xeb\xfe\x90\x90\x90", 1, "an endless loop"),
        ("5DCBA", r"\x4d\x31\xed\x90\x90", 1, "a callee-saved register"),
        ("5DCBA", r"\x0f\x0b\x90\x90\x90", 1, "a trap instruction"),
        ("5DCBA", r"\x0f\x0e\x90\x90\x90", 1, "`femms` of 3dnow, which the target lacks"),
    ] {
        let output = repro(from, to);
        assert!(
            output.status == Some(status) && output.stdout.contains(part),
            "{to}\n{}{}",
            output.stdout,
            output.stderr
        );
    }
}

#[test]
fn a_program_can_neither_read_nor_remove_a_file() {
    let scratch = Scratch::new();
    scratch.write("kept", "text");
    // This stands in for the routine that divides, which the interpreter does not know. It calls `openat` and `unlink`,
    // and gives the right result only if both fail.
    let path = scratch.path("kept").display().to_string();
    let assembly = [
        "hook: pushq %rdi; pushq %rsi; pushq %rdx; movl $257, %eax; leaq path(%rip), %rsi; xorl %edx, %edx; syscall",
        "movq %rax, %r8; movl $87, %eax; leaq path(%rip), %rdi; syscall; popq %rdx; popq %rsi; popq %rdi",
        "andq %r8, %rax; js real; xorl %eax, %eax; ret",
        "real: movl %edi, %eax; ret",
        &format!("path: .byte {},0", path.bytes().map(|it| it.to_string()).collect::<Vec<_>>().join(",")),
        ".set __udivti3, hook",
    ];
    let lines: String = assembly.iter().map(|line| format!("module asm \"{line}\"\n")).collect();
    let function = "define i32 @f(i32 %a) {\n%wide = zext i32 %a to i128\n%one = load volatile i128, ptr @one\n\
                    %same = udiv i128 %wide, %one\n%b = trunc i128 %same to i32\nret i32 %b\n}\n@one = global i128 1\n";
    scratch.write("hooked.ll", lines + function);
    assert_eq!(functions(&scratch, "-t x86_64 hooked.ll")[0]["verdict"], "ok");
    assert_eq!(scratch.read("kept"), "text");
}

#[test]
fn a_declared_function_gets_a_body_that_shows_its_arguments() {
    let scratch = Scratch::new();
    scratch.write("call.ll", "define void @f() {\ncall void @g(i32 1094861636)\nret void\n}\ndeclare void @g(i32)\n");
    let verdicts = functions(&scratch, "-t x86_64 call.ll");
    assert!(verdicts.len() == 1 && verdicts[0]["verdict"] == "ok", "{verdicts:#?}");
    assert_eq!(with_corruption(&scratch, "DCBA", "ECBA", "repro --execute -t x86_64 call.ll").status, Some(1));
}

#[test]
fn a_routine_that_is_called_with_soft_floats_is_not_blamed_on_llvm() {
    let scratch = Scratch::new();
    let body = "%b = sitofp i32 %a to float\nret float %b";
    scratch.write("soft.ll", format!("define float @f(i32 %a) \"use-soft-float\"=\"true\" {{\n{body}\n}}\n"));
    let function = &functions(&scratch, "-t x86_64 soft.ll")[0];
    assert!(
        function["verdict"] == "unchecked" && function["detail"].as_str().unwrap().contains("__floatsisf"),
        "{function}"
    );
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_module_that_needs_another_runtime_is_not_blamed_on_llvm() {
    for (target, name, part) in [("i686", "regparm", "memset"), ("x86_64", "erlang", "Erlang")] {
        let file = fixture(&format!("execute/{name}.ll"));
        let function = &functions(&Scratch::new(), &format!("-t {target} --llvm 22 {}", file.display()))[0];
        assert!(
            function["verdict"] == "unchecked" && function["detail"].as_str().unwrap().contains(part),
            "{function}"
        );
    }
}

#[test]
#[ignore = "needs scripts/install-llvms"]
fn a_call_that_llvm_prints_with_a_comment_is_run() {
    let scratch = Scratch::new();
    let call = "%b = call i1 @llvm.is.fpclass.f32(float %a, i32 3)";
    scratch.write("class.ll", format!("define i1 @f(float %a) {{\n{call}\nret i1 %b\n}}\n"));
    let words = format!("-t x86_64 --llvm {} class.ll", common::installed("23"));
    assert_eq!(functions(&scratch, &words)[0]["verdict"], "ok");
}

#[test]
fn repro_says_why_it_cannot_check_a_function() {
    let scratch = Scratch::new();
    let cases = [
        ("%r = udiv i32 %a, 0", "it divides by zero"),
        ("%r = freeze i32 poison", "nothing that has only one right value"),
        ("%t = call i64 @llvm.x86.rdtsc()\n%r = trunc i64 %t to i32", "llvm.x86.rdtsc, which has hidden state"),
        ("%r = call i32 asm \"rdtsc\", \"=r\"()", "inline assembly"),
        (
            "%x = sitofp i32 %a to x86_fp80\n%y = frem x86_fp80 %x, %x\n%r = fptosi x86_fp80 %y to i32",
            "`fmodl`, a library routine that irfuzz lacks",
        ),
    ];
    let define = |(number, (line, _))| format!("define i32 @f{number}(i32 %a, ptr %p) {{\n{line}\nret i32 %r\n}}\n");
    let declaration = "declare i64 @llvm.x86.rdtsc()\n";
    scratch.write("all.ll", cases.into_iter().enumerate().map(define).collect::<String>() + declaration);
    let functions = functions(&scratch, "-t x86_64 all.ll");
    assert_eq!(functions.len(), cases.len());
    for (function, (_, reason)) in functions.iter().zip(cases) {
        assert!(
            function["verdict"] == "unchecked" && function["detail"].as_str().unwrap().contains(reason),
            "{function}"
        );
    }
    assert!(scratch.succeed("repro --execute -t x86_64 all.ll").stdout.lines().next().unwrap().ends_with("unchecked"));
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn what_is_missing_is_named() {
    let scratch = Scratch::new();
    scratch.write("marked.ll", MARKED);
    assert!(scratch.refuse("fuzz --execute -t nvptx64 --llvm 22").contains("cannot run code for nvptx64"));
    assert!(scratch.refuse("repro --execute -t ppc64-linux-gnu --llvm 22 marked.ll").contains("-target-abi=elfv2"));
    let mut command = scratch.command(IRFUZZ, "repro --execute -t aarch64 --llvm /usr/lib/llvm-22 marked.ll");
    scratch.succeed("targets --llvm /usr/lib/llvm-22");
    let output = output(command.env("PATH", scratch.path("")));
    assert!(
        output.status == Some(2) && output.stderr.contains("`qemu-aarch64`, which is in Debian's package qemu-user"),
        "{}",
        output.stderr
    );
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-22-dev, lld-16 and qemu-user"]
fn wrong_code_becomes_a_reduced_finding_with_a_program_that_stands_alone() {
    let (scratch, seed) = (Scratch::new(), fixture("execute/funnel.ll"));
    scratch.succeed(&format!("fuzz --execute -t aarch64 --llvm 16 --runs 0 -o out -i {}", seed.display()));
    let listed = scratch.succeed("findings out --json --examine --llvm 16,22").stdout;
    let [finding] = &serde_json::from_str::<Vec<Value>>(&listed).unwrap()[..] else { panic!("{listed}") };
    let (folder, wrong_code) = (files_in(scratch.path("out/findings")).remove(0), &finding["wrong_code"]);
    assert!(finding["class"] == "wrong-code" && finding["status"] == "confirmed", "{listed}");
    assert!(
        finding["instructions"].as_u64() <= Some(5) && finding["trend"].as_str().unwrap().starts_with("fixed"),
        "{listed}"
    );
    assert!(wrong_code["expected"] != wrong_code["actual"], "{listed}");
    // The fault is in an optimisation that all targets share.
    let others = &wrong_code["others"];
    assert!(others["aarch64 -O0"] == "ok" && others["s390x:z14"] == "wrong-code", "{listed}");

    let (report, command) = (scratch.read(folder.join("report.md")), finding["command"].as_str().unwrap());
    assert!(report.contains("```sh\nllc ") && report.contains("&& ld.lld ") && report.contains("&& qemu-aarch64 "));
    let without_directories =
        command.split(' ').map(|word| word.strip_prefix('/').map_or(word, |path| path.rsplit('/').next().unwrap()));
    let portable = Vec::from_iter(without_directories).join(" ").replace("rust-lld -flavor gnu", "ld.lld");
    assert!(report.contains(&portable), "{portable}\n{report}");
    assert!(report.contains(wrong_code["actual"].as_str().unwrap()), "{report}");
    for (version, status) in [(16, 1), (22, 0)] {
        let line = command.replace("llvm-16/bin/llc", &format!("llvm-{version}/bin/llc"));
        let output = output(scratch.command("/bin/sh", "-c").arg(line).env_clear().current_dir(&folder));
        assert_eq!((output.status, &*output.stderr), (Some(status), ""));
        assert_eq!(run_lit_test(&folder.join("test.ll"), version).status == Some(0), status == 0);
    }
    assert!(finding["culprit"] == "SelectionDAG" && report.contains("| Right"), "{report}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn what_the_emulator_runs_wrongly_is_not_blamed_on_llvm() {
    let scratch = Scratch::new();
    let class = "%r = call i1 @llvm.is.fpclass.f32(float %a, i32 7)";
    let declaration = "declare i1 @llvm.is.fpclass.f32(float, i32)";
    scratch.write("class.ll", format!("define i1 @f(float %a) {{\n{class}\nret i1 %r\n}}\n{declaration}\n"));
    scratch.write("mask.ll", "define <2 x i1> @f(<2 x i1> %a) {\nret <2 x i1> %a\n}\n");
    scratch.write(
        "shift.ll",
        "define <4 x i32> @f(<4 x i32> %a, <4 x i32> %b) {\n%r = ashr <4 x i32> %a, %b\nret <4 x i32> %r\n}\n",
    );
    for words in ["ppc64le:pwr9 class.ll", "i686:pentium4:+sse4a mask.ll", "i686:bdver2 shift.ll"] {
        let (target, file) = words.split_once(' ').unwrap();
        let function = &functions(&scratch, &format!("{file} --llvm 22 -t {target}"))[0];
        let reasons = ["the fault is the emulator's", "the emulator lacks"];
        let blames_emulator = reasons.iter().any(|it| function["detail"].as_str().unwrap().contains(it));
        assert!(function["verdict"] == "ok" || blames_emulator, "{words}: {function}");
    }
}

#[test]
fn examining_counts_what_a_smaller_finding_explains() {
    let scratch = Scratch::new();
    scratch.write("small.ll", MARKED);
    scratch.write("large.ll", MARKED.replace("ret i32 %b", "%c = mul i32 %b, %a\nret i32 %c"));
    let corrupted = |words| with_corruption(&scratch, "DCBA", "ECBA", words).stdout;
    corrupted("fuzz --execute -t x86_64 --triage-share 0 --runs 0 -o out -i small.ll large.ll");
    assert_eq!(files_in(scratch.path("out/findings")).len(), 2);
    let listed: Vec<Value> = serde_json::from_str(&corrupted("findings out --json --examine")).unwrap();
    assert!(matches!(&listed[..], [it] if it["count"] == 2 && it["status"] == "confirmed"), "{listed:#?}");
}

#[test]
fn most_generated_functions_get_a_verdict() {
    let scratch = Scratch::new();
    // A batch or two of assembly, which gets no verdict, would be a tenth of a few hundred runs.
    scratch.succeed("fuzz --execute -t x86_64 --feedback entries --triage-share 0 --runs 2000 --seed 1 -o out");
    let stats = scratch.json("out/targets/x86_64/stats.json");
    let [functions, agreed] = ["functions", "agreed"].map(|it| stats["execution"][it].as_u64().unwrap());
    assert!(functions > 1000 && agreed > functions * 9 / 10, "{stats}");
    let [selected, checked] = ["patterns_selected", "patterns_checked"].map(|it| stats[it].as_u64().unwrap());
    assert!((selected * 2 / 3..=selected).contains(&checked), "{stats}");
}

#[test]
fn cov_counts_a_pattern_as_checked_only_if_its_result_is_seen() {
    let scratch = Scratch::new();
    scratch.write("seen.ll", MARKED);
    scratch.write(
        "unseen.ll",
        MARKED.replace("%b = xor i32 %a,", "%c = call i32 asm \"rdtsc\", \"=r\"()\n%b = xor i32 %c,"),
    );
    let [seen, unseen] = ["seen", "unseen"].map(|name| scratch.cov(&format!("--execute -t x86_64 {name}.ll")));
    assert!(seen["patterns_checked"].as_u64() > Some(0) && seen["patterns_checked"] == seen["patterns_selected"]);
    assert!(unseen["patterns_selected"].as_u64() > Some(0) && unseen["patterns_checked"] == 0, "{unseen}");
}

#[test]
fn a_call_whose_sides_disagree_on_the_width_of_vectors_is_not_run() {
    let scratch = Scratch::new();
    let text = "define <8 x i64> @f(<8 x i64> %a) {\n%v = call <8 x i64> @g(<8 x i64> %a)\nret <8 x i64> %v\n}\n\
                define <8 x i64> @g(<8 x i64> %a) \"min-legal-vector-width\"=\"0\" {\nret <8 x i64> %a\n}";
    scratch.write("a.ll", text);
    let output = scratch.run("repro -t x86_64 --execute a.ll").stdout;
    assert!(output.contains("pass a wide vector in different registers"), "{output}");
}
