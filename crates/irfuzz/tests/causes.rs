//! One finding for one cause, with its trigger, its culprit and a report that needs no editing.

use serde_json::Value;

use crate::common::{Scratch, case, fixture, llvm_option, plant_each, replace_function, run_lit_test};

fn bugs(scratch: &Scratch) -> Vec<Value> {
    scratch.findings("").into_iter().filter(|it| it["class"] != "unsupported").collect()
}

fn only_bug(scratch: &Scratch) -> Value {
    let [bug] = &bugs(scratch)[..] else { panic!("{:#?}", bugs(scratch)) };
    bug.clone()
}

fn file_of(finding: &Value, name: &str) -> String {
    format!("out/findings/{}/{name}", finding["id"].as_str().unwrap())
}

fn says(value: &Value, part: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(part))
}

fn six_uses_of_one_load_are_one_finding(llvm: Option<&str>) {
    let scratch = Scratch::new();
    let seeds = fixture("faults/one-bug");
    scratch.succeed(&format!("fuzz -t x86_64:alderlake {} --runs 0 -o out -i {}", llvm_option(llvm), seeds.display()));
    let bug = only_bug(&scratch);
    assert!(bug["count"] == 6 && says(&bug["trigger"], "any use of `load` with `!nontemporal`"), "{bug:#}");
    assert_eq!(bug["llc_args"], serde_json::json!(["-mtriple=x86_64", "-O2"]));
    let report = scratch.read(file_of(&bug, "report.md"));
    let title = report.lines().next().unwrap();
    assert!(title.starts_with("# [X86] Crash in `") && !title.contains('\\') && title.len() < 100, "{title}");
    assert!(title.contains("!nontemporal"), "{title}");
    assert!(
        !report.contains("--llvm /") && !report.contains("```sh\n/") && !report.contains("not with `llc`"),
        "{report}"
    );
}

#[test]
fn six_uses_of_one_load_are_one_finding_where_the_crash_is_in_a_dispatcher() {
    six_uses_of_one_load_are_one_finding(None);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn six_uses_of_one_load_are_one_finding_on_llvm_22() {
    six_uses_of_one_load_are_one_finding(Some("22"));
}

/// The count, the first culprit and the other signatures of each finding, when three seeds divide with patterns that emit these instructions.
fn findings_of_divisions(of_float: &str, of_double: &str) -> Vec<String> {
    let scratch = Scratch::new();
    plant_each(&scratch, "x86_64", &[["DIVSSrr", of_float], ["DIVSDrr", of_double]]);
    for (name, ty, divisor) in [("a", "float", "%c"), ("b", "double", "%c"), ("c", "double", "%b")] {
        let body = format!("%c = fadd {ty} %a, %b\n%d = fdiv {ty} %a, {divisor}\n%e = fadd {ty} %c, %d\nret {ty} %e");
        scratch.write(&format!("seeds/{name}.ll"), format!("define {ty} @f({ty} %a, {ty} %b) {{\n{body}\n}}"));
    }
    scratch.succeed("fuzz -t x86_64 --llvm planted.so --execute --runs 0 -o out -i seeds");
    let line = |it: &Value| format!("{} {} {}", it["count"], it["culprit_functions"][0], it["other_signatures"]);
    let mut found = Vec::from_iter(bugs(&scratch).iter().map(line));
    found.sort();
    found
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn two_wrong_patterns_that_look_alike_stay_apart_and_explain_their_repeats() {
    let expected = [r#"1 "pattern (fdiv:f32 _, _) -> SUBSSrr" []"#, r#"2 "pattern (fdiv:f64 _, _) -> MULSDrr" []"#];
    assert_eq!(findings_of_divisions("SUBSSrr", "MULSDrr"), expected);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn one_wrong_instruction_for_two_types_is_one_finding_that_names_both_patterns() {
    let [found] = &findings_of_divisions("SUBSSrr", "SUBSDrr")[..] else { panic!("there is not just one finding") };
    assert!(found.starts_with("3 ") && found.contains("-> SUBSSrr") && found.contains("-> SUBSDrr"), "{found}");
}

/// The planted predicate says that no user needs the upper half of a register, so a pass drops a sign extension.
#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn wrong_code_from_a_machine_pass_names_that_pass() {
    let scratch = Scratch::new();
    let always_true = [0xb8, 1, 0, 0, 0, 0xc3];
    replace_function(&scratch, "hasAllWUsers", &always_true);
    let body = "%c = xor i64 %a, %b\n%d = trunc i64 %c to i32\n%e = sext i32 %d to i64\nret i64 %e";
    scratch.write("extend.ll", format!("define i64 @f(i64 %a, i64 %b) {{\n{body}\n}}"));
    let (_, json) = scratch.repro("-t riscv64 --llvm planted.so --baseline 22 --execute extend.ll");
    assert!(json["class"] == "wrong-code" && says(&json["culprit_functions"][0], "RISCVOptWInstrs::"), "{json:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_in_a_machine_pass_gets_a_test_of_that_pass_alone() {
    let scratch = Scratch::new();
    let seed = fixture("faults/custom-inserter.ll");
    scratch.succeed(&format!("fuzz -t mips64 --llvm 22 --runs 0 -o out -i {}", seed.display()));
    let test = file_of(&only_bug(&scratch), "test.mir");
    let output = run_lit_test(&scratch.path(&test), 22);
    assert!(scratch.read(&test).contains("-run-pass=finalize-isel"));
    assert!(output.status != Some(0) && output.stderr.contains("Finalize ISel"), "{}", output.stderr);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_node_without_a_pattern_is_laid_to_the_lowering_and_says_that_this_is_no_experiment() {
    let scratch = Scratch::new();
    scratch.succeed(&format!(
        "fuzz -t x86_64 --llvm 19 --runs 0 -o out -i {}",
        fixture("faults/canonicalize.ll").display()
    ));
    let bug = bugs(&scratch).into_iter().find(|it| says(&it["signature"], "fcanonicalize")).unwrap();
    assert_eq!(bug["culprit_functions"][0], "X86TargetLowering::X86TargetLowering");
    assert!(scratch.read(file_of(&bug, "report.md")).contains("By inference, and no experiment"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_string_of_a_seed_does_not_become_a_directive_of_its_test() {
    let scratch = Scratch::new();
    scratch.write("gc.ll", "define void @f() gc \"a RUN: touch owned\" {\nret void\n}");
    scratch.succeed("fuzz -t x86_64 --llvm 22 --runs 0 -o out -i gc.ll");
    let test = file_of(&only_bug(&scratch), "test.ll");
    assert_eq!(scratch.read(&test).matches("RUN:").count(), 1);
    assert!(run_lit_test(&scratch.path(test), 22).stderr.contains("a RUN: touch owned"));
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_priority_goes_by_what_clang_emits_for_the_target() {
    let scratch = Scratch::new();
    let (_, json) =
        scratch.repro(&format!("-t armv7-linux-gnueabihf --llvm 19 {}", case("arm-musttail-stack-arguments")));
    assert_eq!(json["priority"], "high", "{json:#}");
    let ty = "<vscale x 1 x bfloat>";
    scratch.write("bfloat.ll", format!("define {ty} @f({ty} %a) {{\n%b = fadd {ty} %a, %a\nret {ty} %b\n}}"));
    let (_, json) = scratch.repro("-t riscv64::+v --llvm 22 bfloat.ll");
    assert!(json["priority"] == "low" && json["class"] != "ok", "{json:#}");
}

/// The seed's only fault is in its `double` division. With a plainer type it would fail by the other.
#[test]
#[ignore = "needs llvm-22-dev"]
fn a_reduction_that_slips_to_another_bug_is_done_again() {
    let scratch = Scratch::new();
    plant_each(&scratch, "x86_64", &[["DIVSSrr", "SUBSSrr"], ["DIVSDrr", "MULSDrr"]]);
    scratch.write("a.ll", "define double @f(double %a, double %b) {\n%c = fdiv double %a, %b\nret double %c\n}");
    scratch.succeed("fuzz -t x86_64 --llvm planted.so --execute --runs 0 -o out -i a.ll");
    assert_eq!(only_bug(&scratch)["culprit_functions"][0], "pattern (fdiv:f64 _, _) -> MULSDrr");
}
