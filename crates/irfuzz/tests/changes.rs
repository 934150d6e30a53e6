//! `--baseline`, `--focus`, coverage by name, and the gaps of a test suite.

use std::fs;

use irfuzz_exec::Executor;
use irfuzz_llvm::{Instrumentation, Limits};
use serde_json::Value;

use crate::common::{Scratch, case, files_in, llvm, plant, run_lit_test, snapshot};

const PRODUCT: &str = "define i32 @f(i32 %a, i32 %b) {\n%c = mul i32 %a, %b\nret i32 %c\n}\n";
const BRANCH: &str = "
define void @f(i32 %a, ptr %p) {
  %c = icmp ne i32 %a, 0
  br i1 %c, label %then, label %end
then:
  store i32 %a, ptr %p
  br label %end
end:
  ret void
}";

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_wrong_instruction_in_a_pattern_is_a_regression() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64", "IMUL32rr", "XOR32rr");
    let output =
        scratch.run("fuzz -t x86_64 --llvm ./planted.so --baseline 22 --runs 400 --seed 1 --fail-on-new -o out");
    let findings = scratch.findings("");
    assert!(output.status == Some(1) && output.stdout.starts_with("regressions"), "{}{}", output.stdout, output.stderr);
    let first = &findings[0];
    assert!(first["class"] == "wrong-code" && first["baseline"] == "passes" && first["priority"] == "high", "{first}");
    let focus = &scratch.json("out/targets/x86_64/stats.json")["focus"];
    assert!(focus["patterns_selected"].as_u64() > Some(0) && focus["differing"].as_u64() > Some(0), "{focus}");
}

#[test]
#[ignore = "needs lld-16 and llvm-22-dev"]
fn a_change_that_makes_the_driver_loop_is_still_judged() {
    let scratch = Scratch::new();
    plant(&scratch, "wasm32", "BR_UNLESS", "BR_IF");
    scratch.write("branch.ll", BRANCH);
    let words = "-t wasm32 --execute --llvm ./planted.so branch.ll";
    assert!(scratch.refuse(&format!("repro {words}")).contains("a system call that the driver never makes"));
    let (status, answer) = scratch.repro(&format!("{words} --baseline 22"));
    assert!(status == Some(1) && answer["class"] == "wrong-code" && answer["baseline"] == "passes", "{answer}");
}

#[test]
#[ignore = "needs lld-16, llvm-22-dev and qemu-user"]
fn code_can_still_be_run_if_a_change_makes_the_driver_hang_in_an_emulator() {
    let scratch = Scratch::new();
    plant(&scratch, "riscv64", "BEQ", "BNE");
    let planted = llvm(scratch.path("planted.so").to_str()).with_baseline(llvm(Some("22")));
    assert_eq!(
        Executor::new(&planted, &"riscv64".parse().unwrap(), Limits::default()).err().map(|it| it.to_string()),
        None
    );
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_wrong_encoding_is_a_regression_although_the_assembly_is_the_same() {
    // The bits of `mul` and of `xor` on RISC-V, without their registers.
    const ENCODINGS: [u64; 2] = [0x0200_0033, 0x0000_4033];
    let scratch = Scratch::new();
    let [right, wrong] = ENCODINGS.map(u64::to_le_bytes);
    let mut library = fs::read(llvm(Some("22")).library()).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&library, &right).filter(|place| place % 8 == 0).collect();
    places.into_iter().for_each(|place| library[place..][..8].copy_from_slice(&wrong));
    scratch.write("planted.so", library);
    scratch.write("product.ll", PRODUCT.replace("i32", "i64"));
    let output = scratch.run(
        "fuzz -t riscv64::+m --llvm ./planted.so --baseline 22 -i product.ll --runs 100 --seed 1 --fail-on-new -o out",
    );
    assert!(output.status == Some(1) && output.stderr.contains("0 of "), "{}{}", output.stdout, output.stderr);
    assert!(scratch.findings("").iter().any(|it| it["class"] == "wrong-code" && it["baseline"] == "passes"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_llvm_has_no_regression_against_itself() {
    let scratch = Scratch::new();
    let seed = case("aarch64-gisel-asm-memory-result");
    let output = scratch.succeed(&format!(
        "fuzz -t aarch64 -global-isel --llvm 22 --baseline 22 --runs 200 --seed 1 --fail-on-new -o out -i {seed}"
    ));
    assert!(output.stderr.contains("0 of "), "{}", output.stderr);
    let findings = scratch.findings("");
    let crash = findings.iter().find(|it| it["class"] == "crash").unwrap();
    assert!(crash["baseline"] == "fails" && crash["status"] == "pending", "{crash}");
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-19-dev"]
fn only_what_the_baseline_gets_right_fails_a_job() {
    let scratch = Scratch::new();
    let [new, old] = ["arm-vector-roundeven", "arm-musttail-stack-arguments"].map(case);
    let options = "-t armv7-linux-gnueabihf::+neon --llvm 19";
    let standing = |file: &str| {
        let (status, answer) = scratch.repro(&format!("{options} --baseline 16 {file}"));
        (status, answer["baseline"].as_str().unwrap().to_owned())
    };
    assert_eq!([standing(&new), standing(&old)], [(Some(1), "passes".into()), (Some(0), "fails".into())]);

    scratch.succeed(&format!("fuzz {options} --runs 0 -o out -i {old}"));
    scratch.succeed("findings out --llvm 19 --baseline 16 --fail-on-new");
    let output = scratch.run(&format!("fuzz {options} --baseline 16 --runs 0 --fail-on-new -o out -i {new} {old}"));
    assert!(output.status == Some(1) && output.stderr.contains("half of all functions differ"), "{}", output.stderr);
    let standings: Vec<_> = scratch.findings("").iter().map(|it| it["baseline"].clone()).collect();
    // Both LLVMs also crash on the sample of a stack map.
    assert_eq!(standings, ["passes", "fails", "fails"]);

    let is_ranked_as_regression = |it: &Value| it["priority_reason"].as_str().unwrap().contains("regression");
    assert!(scratch.findings("").iter().any(is_ranked_as_regression));
    assert!(!scratch.findings("--llvm 19 --baseline 19").iter().any(is_ranked_as_regression));
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn what_only_the_baseline_fails_on_is_listed_as_fixed() {
    let scratch = Scratch::new();
    let seed = case("arm-vector-roundeven");
    let words =
        "fuzz -t armv7-linux-gnueabihf::+neon --llvm 22 --baseline 19 --runs 60 --seed 1 --triage-share 0 -o out";
    let output = scratch.succeed(&format!("{words} -i {seed}"));
    let (_, fixed) = output.stdout.split_once("\nfixed").unwrap();
    assert!(fixed.contains("froundeven"), "{}", output.stdout);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_seed_that_reaches_a_focus_is_mutated_most() {
    const FUNCTION: &str = "combineGatherScatter";
    const GATHER: &str = "@llvm.masked.gather.v4i32.v4p0";
    // Each seed stores a number that nothing else has, by which its mutants are known.
    let gather = format!("call <4 x i32> {GATHER}(<4 x ptr> %p, i32 4, <4 x i1> %m, <4 x i32> %a)");
    let seeds = [("123456789", &gather[..]), ("987654321", "add <4 x i32> %a, %a")];
    let scratch = Scratch::new();
    for (number, operation) in seeds {
        let head = "define <4 x i32> @f(<4 x ptr> %p, <4 x i1> %m, <4 x i32> %a, ptr %q)";
        let body = format!("store volatile i32 {number}, ptr %q\n%c = {operation}\nret <4 x i32> %c");
        let declaration = format!("declare <4 x i32> {GATHER}(<4 x ptr>, i32, <4 x i1>, <4 x i32>)");
        scratch.write(&format!("in/{number}.ll"), format!("{head} {{\n{body}\n}}\n{declaration}"));
    }
    let words = "fuzz -t x86_64:skylake --llvm 22 --runs 300 --seed 1 --triage-share 0 -i in";
    let output = scratch.succeed(&format!("{words} -o out --focus {FUNCTION}"));
    assert!(output.stdout.contains(FUNCTION), "{}", output.stdout);
    let corpus = Vec::from_iter(snapshot(scratch.path("out/targets/x86_64-skylake/corpus")).into_values()).concat();
    let [reaching, other] = seeds.map(|(number, _)| String::from_utf8_lossy(&corpus).matches(number).count());
    assert!(reaching >= 10 && reaching > 3 * other, "{reaching} {other}");
    scratch.succeed("report out -o report.html");
    assert!(scratch.read("report.html").contains(FUNCTION));
    assert!(scratch.refuse(&format!("{words} -o out --focus NoSuchThing")).contains("matches no function"));
}

#[test]
fn constructors_and_encoders_count_as_reached() {
    let scratch = Scratch::new();
    let names = "X86TargetLowering::(X86TargetLowering|LowerWin64_i128OP)$|X86MCCodeEmitter::encodeInstruction$";
    scratch.succeed(&format!("fuzz -t x86_64-linux --runs 50 --seed 1 --triage-share 0 -o out --focus {names}"));
    let stats = scratch.json("out/targets/x86_64-linux/stats.json");
    let is_entered = |name: &str| {
        let mut rows = stats["focus"]["functions"].as_array().unwrap().iter();
        rows.any(|it| it["name"].as_str().unwrap().ends_with(name) && it["entered"].as_u64() > Some(0))
    };
    assert_eq!(["::X86TargetLowering", "encodeInstruction", "i128OP"].map(is_entered), [true, true, false], "{stats}");
}

#[test]
fn a_rearmed_block_is_reported_for_every_input() {
    let llvm = llvm(None);
    let code = llvm.code_map().unwrap();
    let function = code.functions().find(|&it| code.name(it).ends_with("SelectionDAGISel::CodeGenAndEmitDAG")).unwrap();
    let entry = code.blocks(function).start;
    let target = "x86_64".parse().unwrap();
    let mut worker = irfuzz_llvm::Worker::start_rearming(&llvm, &target, Instrumentation::On, &[entry]).unwrap();
    let both = format!("{PRODUCT}{}", PRODUCT.replace("@f", "@g"));
    for _ in 0..2 {
        let coverage = worker.compile(both.as_bytes()).unwrap().coverage;
        assert_eq!(coverage.functions.iter().filter(|trace| trace.blocks.contains(&entry)).count(), 2);
    }
}

#[test]
fn cov_gives_the_blocks_of_each_function() {
    let scratch = Scratch::new();
    scratch.write("product.ll", PRODUCT);
    let summary = scratch.cov("-t x86_64 product.ll --functions CodeGenAndEmitDAG|X86TargetLowering::LowerVASTART");
    let counts = |name: &str| {
        let is_named = |it: &&Value| it["name"].as_str().unwrap().ends_with(name);
        let function =
            summary["functions"].as_array().unwrap().iter().filter(is_named).max_by_key(|it| it["blocks"].as_u64());
        ["entered", "blocks"].map(|count| function.unwrap()[count].as_u64().unwrap())
    };
    assert!(matches!(counts("CodeGenAndEmitDAG"), [entered, blocks] if 0 < entered && entered < blocks), "{summary}");
    assert!(matches!(counts("LowerVASTART"), [0, blocks] if blocks > 0), "{summary}");
}

#[test]
fn run_lines_choose_the_cpu() {
    let scratch = Scratch::new();
    let count = "define i32 @f(i32 %a) {\n%b = call i32 @llvm.ctpop.i32(i32 %a)\nret i32 %b\n}\ndeclare i32 @llvm.ctpop.i32(i32)\n";
    scratch.write("count.ll", format!("; RUN: llc < %s -mtriple=x86_64 -mattr=-popcnt | FileCheck %s\n{count}"));
    let selected =
        |options| scratch.succeed(&format!("patterns -t x86_64:haswell --covered count.ll {options}")).stdout;
    assert!(selected("").contains("POPCNT32rr"));
    assert!(!selected("--run-lines").contains("POPCNT32rr") && selected("--run-lines").contains("SHR32ri"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_missed_pattern_gets_a_test_that_passes_and_selects_it() {
    let scratch = Scratch::new();
    scratch.write("product.ll", PRODUCT);
    let options = "patterns -t s390x:z16 --llvm 22 --instruction ^(MSGRKC|NCGRK)$";
    scratch.succeed(&format!("{options} --uncovered product.ll --tests gaps --time 20s"));
    let tests = files_in(scratch.path("gaps"));
    assert!(tests.len() >= 2, "{tests:?}");
    for test in tests {
        let output = run_lit_test(&test, 22);
        assert_eq!(output.status, Some(0), "{}", output.stderr);
        let (_, id) = test.file_stem().unwrap().to_str().unwrap().rsplit_once('-').unwrap();
        let covered = scratch.succeed(&format!("{options} --covered {}", test.display())).stdout;
        assert!(covered.split_whitespace().any(|word| word == id), "{id}: {covered}");
    }
}
