//! `patterns`, and aiming at them, as a user sees it.

use std::{collections::BTreeMap, process::Command};

use regex::Regex;
use serde_json::Value;

use crate::common::{self, IRFUZZ, Scratch, files_in};

const RESET_LOWEST_BIT: &str = "define i32 @other(i32 %a) {\n  ret i32 %a\n}
define i32 @f(i32 %a) {\n  %b = add i32 %a, -1\n  %c = and i32 %a, %b\n  ret i32 %c\n}";

fn patterns(scratch: &Scratch, words: &str) -> Vec<Value> {
    serde_json::from_str(&scratch.succeed(&format!("patterns --json {words}")).stdout).unwrap()
}

#[test]
fn a_test_suite_is_asked_what_it_selects_and_what_it_misses() {
    let scratch = Scratch::new();
    scratch.write("suite/bits.ll", RESET_LOWEST_BIT);
    let cov = scratch.cov("-t x86_64:haswell suite");
    let [all, reachable, uncovered, covered] = ["", "--reachable", "--uncovered suite", "--covered suite"]
        .map(|it| patterns(&scratch, &format!("-t x86_64:haswell {it}")));
    assert_eq!(
        [&cov["patterns"], &cov["patterns_reachable"], &cov["patterns_selected"]],
        [all.len(), reachable.len(), covered.len()]
    );
    assert!(uncovered.len() + covered.len() == reachable.len() && reachable.len() < all.len() / 4);

    let [reset] = &patterns(&scratch, "-t x86_64:haswell --covered suite --instruction ^BLSR")[..] else { panic!() };
    assert_eq!((&reset["file"], &reset["definition"]), (&"suite/bits.ll".into(), &1.into()));
    let example =
        scratch.succeed(&format!("patterns -t x86_64:haswell --covered suite --example {}", reset["id"])).stdout;
    assert!(example.contains("and i32") && !example.contains("@other"), "{example}");

    let disabled = scratch.run(&format!("patterns -t x86_64:x86-64 --example {}", reset["id"]));
    assert!(disabled.status == Some(2) && disabled.stderr.contains("disabled"), "{}", disabled.stderr);
}

#[test]
fn the_plain_form_of_an_instruction_is_shadowed_by_that_with_a_third_register() {
    let scratch = Scratch::new();
    let rows = patterns(&scratch, "-t s390x:z16 --instruction ^AGRK?$");
    let of_addition = |instruction: &str| {
        rows.iter().find(|row| row["tree"] == "(add:i64 _, _)" && row["instructions"][0] == instruction).unwrap()
    };
    assert!(
        of_addition("AGR")["shadowed_by"] == of_addition("AGRK")["id"] && of_addition("AGRK")["shadowed_by"].is_null()
    );
}

#[test]
fn a_pattern_is_known_to_be_dead_if_the_cpu_has_no_registers_for_its_type() {
    let scratch = Scratch::new();
    let illegal_types = |target: &str| {
        let rows = patterns(&scratch, &format!("-t {target} --reachable"));
        rows.iter().filter_map(|row| Some(row["illegal_type"].as_str()?.to_owned())).collect::<Vec<_>>()
    };
    let [without_vectors, with_vectors] = ["arm:generic", "armv7:cortex-a15"].map(illegal_types);
    assert!(without_vectors.contains(&"v4i32".into()) && !with_vectors.contains(&"v4i32".into()));
    assert_eq!(
        scratch.succeed("patterns -t arm:generic").stdout.matches(" is illegal]").count(),
        without_vectors.len()
    );
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn scalable_rules_are_illegal_until_global_isel_is_told_to_take_them() {
    let scratch = Scratch::new();
    let is_illegal = |options: &str| {
        let words =
            format!("-t aarch64:neoverse-v2 -global-isel {options} --llvm 22 --reachable --instruction ^ADD_ZZZ_S$");
        patterns(&scratch, &words)[0]["illegal_type"].is_string()
    };
    assert_eq!(["", "-aarch64-enable-gisel-sve"].map(is_illegal), [true, false]);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_table_of_r600_is_decoded_although_it_has_intrinsics_of_amdgcn() {
    let run = Scratch::new().succeed("patterns -t r600:cypress --llvm 22");
    assert!(["llvm.r600.", "llvm.amdgcn.", "-> ADD_INT"].iter().all(|word| run.stdout.contains(word)));
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn the_intrinsics_of_hardware_loops_are_left_to_the_backend() {
    let scratch = Scratch::new();
    let [decrement] = &patterns(&scratch, "-t ppc64le:pwr9 --instruction ^DecreaseCTR8loop$")[..] else { panic!() };
    let example = scratch.run(&format!("patterns -t ppc64le:pwr9 --example {}", decrement["id"]));
    assert!(!example.stdout.contains("llvm.loop.decrement"), "{}", example.stdout);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_example_has_the_shape_that_only_the_backends_cpp_asks_for() {
    let scratch = Scratch::new();
    for (target, instruction, tree, expected) in [
        ("aarch64", "STRQpre", "v4i32", "getelementptr"),
        ("ppc64le:pwr9", "STDU", "store", "getelementptr"),
        ("aarch64", "SMULLv8i16_v4i32", "^\\(AArch64ISD::SMULL", "shufflevector"),
        ("aarch64", "UADDLv8i8_v8i16", "any_extend", " and "),
    ] {
        let options = format!("-t {target} --llvm 22");
        let rows = patterns(&scratch, &format!("{options} --reachable --instruction ^{instruction}$"));
        let tree = Regex::new(tree).unwrap();
        let row = rows.iter().find(|row| tree.is_match(row["tree"].as_str().unwrap())).expect(instruction);
        let example = scratch.succeed(&format!("patterns {options} --example {}", row["id"])).stdout;
        assert!(example.contains(expected), "{instruction}: {example}");
    }
}

#[test]
#[ignore = "needs llvm-16-dev and scripts/install-llvms"]
fn an_example_is_made_for_a_pattern_that_no_file_selects() {
    let scratch = Scratch::new();
    let [oldest, newest] = ["16".into(), common::installed("23")].map(|llvm| format!("--llvm {llvm}"));
    for (llvm, target, instruction) in
        [(oldest, "x86_64:haswell", "ANDN64rm"), (newest, "riscv64::+v", "PseudoVSADD_VV_M2_MASK")]
    {
        let options = format!("-t {target} {llvm} --instruction ^{instruction}$");
        let id = patterns(&scratch, &format!("{options} --reachable"))[0]["id"].clone();
        scratch.write("example.ll", scratch.succeed(&format!("patterns -t {target} {llvm} --example {id}")).stdout);
        assert!(patterns(&scratch, &format!("{options} --covered example.ll")).iter().any(|row| row["id"] == id));
    }
}

/// The selector names these, but they may reach the machine function as a `COPY`.
const COPIES: [&str; 2] = ["COPY_TO_REGCLASS", "EXTRACT_SUBREG"];

/// Pseudo-instructions are expanded by `finalize-isel`, so this looks just before it.
fn assert_aim_is_true(target: &str) {
    let scratch = Scratch::new();
    scratch.succeed(&format!("fuzz -t {target} --llvm 22 --runs 150 --seed 1 --triage-share 0 -o out"));
    let stats = scratch.json(files_in(scratch.path("out/targets"))[0].join("stats.json"));
    let covered = patterns(&scratch, &format!("-t {target} --llvm 22 --covered out/targets"));
    assert!(
        stats["invalid"] == 0 && covered.len() > 30 && covered.iter().all(|row| row["reachable"] == true),
        "{stats}"
    );

    assert!(covered.iter().all(|row| row["shadowed_by"].is_null() && row["illegal_type"].is_null()));

    let selected_in = |file: &str| {
        let mut llc = scratch.command("llc-22", "-stop-before=finalize-isel -o -");
        llc.args(stats["llc_args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap())).arg(file);
        common::output(&mut llc).stdout
    };
    let mut selected = BTreeMap::new();
    let mut named = Vec::new();
    for row in &covered {
        let mut instructions = row["instructions"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let Some(instruction) = instructions.rfind(|it| !COPIES.contains(it)) else { continue };
        let code = selected.entry(row["file"].as_str().unwrap()).or_insert_with_key(|file| selected_in(file));
        named.push((instruction, code.split_whitespace().any(|word| word == instruction)));
    }
    // A backend may rewrite an instruction as soon as it is selected.
    let missing = Vec::from_iter(named.iter().filter(|(_, is_emitted)| !is_emitted));
    assert!(5 * missing.len() < named.len(), "{target}: of {}, these are missing: {missing:?}", named.len());
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn aimed_inputs_are_valid_and_llc_emits_what_their_patterns_name() {
    let targets = "aarch64:neoverse-v2 hexagon:hexagonv73 ppc64:pwr9 wasm64:bleeding-edge x86_64:sapphirerapids";
    targets.split(' ').for_each(assert_aim_is_true);
}

#[test]
fn a_table_that_cannot_be_decoded_is_reported_once_and_intrinsics_are_still_called() {
    let scratch = Scratch::new();
    let run =
        |words| {
            let mut command: Command = scratch.command(IRFUZZ, words);
            common::output(command.env(
                "IRFUZZ_TABLE_FORMAT",
                concat!(env!("CARGO_MANIFEST_DIR"), "/../irfuzz-patterns/data/llvm-16.txt"),
            ))
        };
    let fuzz = run("fuzz -t s390x:z16 --runs 400 --seed 1 --triage-share 0 -o out");
    assert_eq!(
        (fuzz.status, fuzz.stderr.matches("cannot decode the matcher table").count()),
        (Some(0), 1),
        "{}",
        fuzz.stderr
    );
    let stats = scratch.json("out/targets/s390x-z16/stats.json");
    assert!(stats["table_read"].as_u64() > Some(5000) && stats["patterns"].is_null(), "{stats}");
    assert!(
        files_in(scratch.path("out/targets/s390x-z16/corpus"))
            .iter()
            .any(|file| scratch.read(file).contains("@llvm.s390."))
    );
    assert_eq!(run("patterns -t s390x").status, Some(2));
}
