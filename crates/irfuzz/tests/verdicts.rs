//! The class, signature and priority that a failure gets, and its verdict on other versions.

use serde_json::Value;

use crate::common::{Scratch, files_in, fixture};

fn fault(name: &str) -> String {
    fixture(&format!("faults/{name}")).display().to_string()
}

fn repro(words: &str, file: &str) -> Value {
    Scratch::new().repro(&format!("{words} {}", fault(file))).1
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_phrase_does_not_make_a_failure_unsupported() {
    for (words, file) in [
        ("--llvm 22 -t mips64:mips64r6:+msa", "half-argument-with-msa.ll"),
        ("--llvm 22 -t x86_64", "strict-wide-conversion.ll"),
        ("--llvm 19 -t armv7-linux-gnueabihf", "../cases/arm-musttail-stack-arguments.ll"),
    ] {
        assert_eq!(repro(words, file)["class"], "fatal-error", "{file}");
    }
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_doubtful_failure_is_low_until_another_version_compiles_it() {
    let priority = |llvms: &str| {
        let words = format!("--llvm {llvms} -t aarch64::+sve");
        repro(&words, "scalable-product.ll")["priority"].clone()
    };
    assert!(priority("19") == "low" && priority("19,22") != "low");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn one_message_for_two_bugs_gives_two_signatures_and_priorities() {
    let [add, round] = ["one-lane-add.ll", "predicated-round.ll"].map(|file| repro("--llvm 22 -t x86_64", file));
    assert!(add["signature"] != round["signature"] && add["family"] == round["family"], "{add}\n{round}");
    assert_eq!([text(&add["priority"]), text(&round["priority"])], ["high", "low"]);
    let crash = repro("--llvm 22 -t x86_64:haswell", "nontemporal-byte.ll");
    assert_eq!([text(&crash["class"]), text(&crash["priority"])], ["crash", "high"], "{crash}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn merging_keeps_both_bugs_of_one_message_and_lists_the_important_one_first() {
    let scratch = Scratch::new();
    for (directory, file) in [("first", "predicated-round.ll"), ("second", "one-lane-add.ll")] {
        scratch
            .succeed(&format!("fuzz --llvm 22 -t x86_64 --runs 0 --triage-share 0 -o {directory} -i {}", fault(file)));
    }
    scratch.succeed("merge first second -o out");
    let hint = scratch.succeed("findings out").stderr;
    assert!(hint.contains("--examine goes through them, with --llvm for LLVM 22."), "{hint}");
    let findings = scratch.findings("--examine --llvm 22");
    assert_eq!(Vec::from_iter(findings.iter().map(|it| text(&it["priority"]))), ["high", "low"]);

    scratch.write("known.txt", text(&findings[1]["signature"]));
    assert_eq!(scratch.run("findings out --fail-on-new --known known.txt").status, Some(1));
    scratch.write("known.txt", text(&findings[0]["signature"]));
    scratch.succeed("findings out --fail-on-new --known known.txt --priority normal");
    scratch.write("known.txt", text(&findings[0]["family"]));
    scratch.succeed("findings out --fail-on-new --known known.txt");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_misused_intrinsic_in_one_input_does_not_hide_the_bug_in_another() {
    let options = "--llvm 22 -t mips64el:mips64r2:+dsp";
    let alone = repro(options, "hidden-by-intrinsic/2-other.ll");
    assert_ne!(alone["class"], "unsupported");
    let scratch = Scratch::new();
    scratch.succeed(&format!("fuzz {options} --runs 1 -o out -i {}", fault("hidden-by-intrinsic")));
    let findings = scratch.findings("");
    assert!(findings.iter().any(|it| it["family"] == alone["family"] && it["new"] == true), "{findings:#?}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_call_that_has_compiled_before_excuses_no_failure() {
    let crashing = std::fs::read_to_string(fault("nontemporal-carry.ll")).unwrap();
    let is_reported = |options: &str| {
        let scratch = Scratch::new();
        scratch.write("seed.ll", crashing.replace(", !nontemporal !0", ""));
        scratch.succeed("fuzz --llvm 22 -t x86_64:skylake --runs 0 --triage-share 0 -o out");
        scratch.write("out/targets/x86_64-skylake/corpus/offer.ll", &crashing);
        let common = "--llvm 22 -t x86_64:haswell --operations paper --triage-share 0 --runs 60 --seed 1 -j 1 -o out";
        scratch.succeed(&format!("fuzz {common} {options}"));
        scratch.findings("").iter().any(|it| text(&it["signature"]).contains("IsProfitableToFold"))
    };
    assert_eq!(["", "-i seed.ll"].map(is_reported), [false, true]);
}

#[test]
#[ignore = "needs scripts/install-llvms"]
fn a_crash_on_a_variable_where_a_literal_compiles_is_not_high() {
    // LLVM takes the variable for a constant. Without assertions, what comes of that depends on the heap.
    let llvm = crate::common::installed("assertions");
    let crash = repro(&format!("--llvm {llvm} -t ppc64le:pwr9"), "variable-condition.ll");
    assert_eq!([text(&crash["class"]), text(&crash["priority"])], ["assertion", "normal"], "{crash}");
    assert!(text(&crash["priority_reason"]).contains("literal"), "{crash}");
}

/// A function that passes its parameter twice to an intrinsic.
fn call(ty: &str, name: &str) -> String {
    let function = format!("define {ty} @f({ty} %a) {{\n%b = call {ty} @{name}({ty} %a, {ty} %a)\nret {ty} %b\n}}");
    format!("declare {ty} @{name}({ty}, {ty})\n{function}\n")
}

#[test]
fn a_target_intrinsic_is_unsupported_only_on_evidence() {
    let scratch = Scratch::new();
    let round = "declare <4 x float> @llvm.x86.sse41.round.ps(<4 x float>, i32)\n\
                 define <4 x float> @f(<4 x float> %a) {\n\
                 %b = call <4 x float> @llvm.x86.sse41.round.ps(<4 x float> %a, i32 1)\nret <4 x float> %b\n}";
    let shift = "declare <8 x i8> @llvm.aarch64.neon.rshrn.v8i8(<8 x i16>, i32)\n\
                 define <8 x i8> @f(<8 x i16> %a) {\n\
                 %b = call <8 x i8> @llvm.aarch64.neon.rshrn.v8i8(<8 x i16> %a, i32 99)\nret <8 x i8> %b\n}";
    let deposit = call("i32", "llvm.x86.bmi.pdep.32");
    for (target, module, evidence) in [
        ("x86_64", &*deposit, "CPU"),
        ("x86_64", round, "CPU"),
        ("aarch64", &deposit, "another target's"),
        ("aarch64", shift, "out of range"),
    ] {
        scratch.write("call.ll", module);
        let (status, json) = scratch.repro(&format!("-t {target} call.ll"));
        assert!(status == Some(0) && json["class"] == "unsupported", "{json}");
        assert!(text(&json["signature"]).contains(evidence), "{json}");
    }
    scratch.write("call.ll", call("<4 x i7>", "llvm.aarch64.neon.shadd.v4i7"));
    let (status, json) = scratch.repro("-t aarch64 call.ll");
    assert!(status == Some(1) && json["priority"] == "low", "{json}");
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn a_misused_intrinsic_does_not_excuse_another_failure_in_its_file() {
    let scratch = Scratch::new();
    let product = "declare i128 @llvm.smul.fix.i128(i128, i128, i32)\ndefine i128 @g(i128 %a) {\n\
                   %b = call i128 @llvm.smul.fix.i128(i128 %a, i128 %a, i32 2)\nret i128 %b\n}";
    scratch.write("both.ll", call("i64", "llvm.riscv.clmul.i64") + product);
    assert_eq!(scratch.repro("-t riscv64 --llvm 16 both.ll").1["class"], "fatal-error");
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_version_is_judged_only_on_intrinsics_that_it_has() {
    let options = "--llvm 19,22 -t aarch64:neoverse-v2";
    let lacked = repro(options, "intrinsic-that-19-lacks.ll");
    let older = &lacked["llvms"][0];
    assert!(older["class"] == "n/a" && text(&older["message"]).contains("llvm.minimumnum"), "{lacked}");
    assert!(lacked["trend"].is_null() && lacked["signature"].is_string(), "{lacked}");
    let changed = repro(options, "intrinsic-with-new-signature.ll");
    assert!(changed["llvms"][0]["signature"].is_string() && changed["trend"].is_null(), "{changed}");
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn a_feature_that_one_version_lacks_does_not_end_the_command() {
    let json = repro("--llvm 16,22 -t x86_64:haswell:+avxvnniint16", "nontemporal-byte.ll");
    assert!(json["llvms"][0]["class"] == "n/a" && json["class"] == "crash", "{json}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_miscompiled_call_in_the_harness_is_a_finding_that_has_the_caller() {
    let options = "--llvm 22 -t aarch64 -O0 --execute";
    let file = "../cases/aarch64-spill-after-callee-pop.ll";
    let json = repro(options, file);
    assert!(json["functions"][0]["verdict"] == "ok" && json["class"] == "ok", "{json}");
    assert!(
        json["caller"]["class"] == "wrong-code" && text(&json["caller"]["input"]).contains("call tailcc"),
        "{json}"
    );

    let scratch = Scratch::new();
    scratch.succeed(&format!("fuzz {options} --runs 0 -o out -i {}", fault(file)));
    assert_eq!(scratch.findings("")[0]["status"], "confirmed");
    let reduced = scratch.read(files_in(scratch.path("out/findings"))[0].join("reduced.ll"));
    assert!(reduced.contains("call tailcc"), "{reduced}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_in_one_function_hides_no_wrong_code_in_another() {
    let scratch = Scratch::new();
    // With the alias, the function that crashes cannot simply become a declaration.
    for alias in ["", "@other = alias i8 (ptr, i8), ptr @crash\n"] {
        scratch.write("both.ll", scratch.read(fault("crash-hides-wrong.ll")) + alias);
        let (_, answer) = scratch.repro("--llvm 22 -t x86_64 --execute both.ll");
        let classes = Vec::from_iter(answer["failures"].as_array().unwrap().iter().map(|it| text(&it["class"])));
        assert_eq!(classes, ["crash", "wrong-code"], "{answer:#}");
    }
}

#[test]
#[ignore = "needs llvm-19-dev"]
fn repro_asks_the_oracles_that_screen_a_campaign() {
    let answer = repro("--llvm 19 -t aarch64:apple-m1", "aarch64-one-lane-rotate.ll");
    assert_eq!([text(&answer["class"]), text(&answer["oracle"])], ["verifier", "machine-verifier"], "{answer:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_excused_failure_is_counted_and_keeps_an_example_that_fails() {
    let scratch = Scratch::new();
    scratch.write("seed.ll", "define i64 @f(i64 %a, i64 %b) {\n%c = sdiv i64 %a, %b\nret i64 %c\n}\n");
    let summary = scratch.succeed("fuzz --llvm 22 -t bpfel --operations paper --runs 0 -o out -i seed.ll").stdout;
    assert!(summary.lines().any(|it| it.starts_with("excused") && it.contains("declared-unsupported")), "{summary}");
    let rule = scratch.findings("--excused").into_iter().find(|it| it["rule"] == "declared-unsupported").unwrap();
    let example = rule["examples"].as_array().unwrap().iter().find(|it| text(&it["signature"]).contains("division"));
    let file = format!("{}/{}", text(&rule["directory"]), text(&example.unwrap()["file"]));
    let (status, answer) = scratch.repro(&format!("--llvm 22 -t bpfel {file}"));
    assert!(status == Some(0) && answer["excuse"] == "declared-unsupported", "{answer:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_immediate_is_not_out_of_range_because_llvm_folds_away_those_that_are() {
    let scratch = Scratch::new();
    // 33 stands for `ne`. The conditions start at 32, and a call with a lower number is poison.
    let call = "call i64 @llvm.amdgcn.icmp.i64.i1(i1 %a, i1 false, i32 33)";
    scratch.write("compare.ll", format!("define i64 @f(i1 %a) {{\n%b = {call}\nret i64 %b\n}}\n"));
    let (status, answer) = scratch.repro("--llvm 22 -t amdgcn-amd-amdhsa:gfx1100 compare.ll");
    assert!(status == Some(1) && answer["excuse"].is_null(), "{answer:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn inline_assembly_is_blamed_for_running_out_of_registers_only_if_it_does_so_alone() {
    let answer = repro("--llvm 22 -t riscv64::+v", "mask-register-in-use.ll");
    let failures = answer["failures"].as_array().unwrap().iter();
    let verdicts = Vec::from_iter(failures.map(|it| [text(&it["function"]), text(&it["class"]), text(&it["excuse"])]));
    assert_eq!(verdicts, [["@crowded", "fatal-error", ""], ["@greedy", "unsupported", "assembly-registers"]]);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_optimiser_that_leaves_invalid_ir_has_a_bug_of_low_priority() {
    let answer = repro("--llvm 22 -t aarch64", "deleted-landing-pad.ll");
    let verdict = ["class", "oracle", "priority"].map(|field| text(&answer[field]));
    assert_eq!(verdict, ["verifier", "optimiser", "low"], "{answer:#}");
}
