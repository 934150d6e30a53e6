//! A job with `--baseline` and `--fail-on-new` never passes a broken build.

use std::{fs, os::unix::fs::symlink};

use nix::{sys::stat::Mode, unistd::mkfifo};

use crate::common::{
    self, IRFUZZ, Output, Running, Scratch, case, files_in, fixture, installed, llvm, plant, replace_function, trap,
};

const REMAINDER: &str = "define i64 @f(i64 %a, i64 %b) {\n%c = urem i64 %a, %b\nret i64 %c\n}\n";
/// LLVM 22 crashes on `riscv64-read-reserved-register` with these, and 19 does not.
const RESERVED: &str = "-t riscv64::+reserve-x26 -verify-machineinstrs --llvm 22 --baseline 19 --operations paper";
const RESERVED_CRASH: &str = "crash in MachineVerifier::verifyLiveRange";
/// `mov eax, 2; ret`
const RETURN_TWO: &[u8] = &[0xb8, 2, 0, 0, 0, 0xc3];

fn job(scratch: &Scratch, words: &str) -> Output {
    scratch.run(&format!("fuzz --fail-on-new --runs 0 -o out {words}"))
}

/// The job exits with 1, and names a finding that has this in its signature.
#[track_caller]
fn assert_fails(output: &Output, cause: &str) {
    let is_named = output.stderr.lines().any(|line| line.starts_with("new: ") && line.contains(cause));
    assert!(output.status == Some(1) && is_named, "{}{}", output.stdout, output.stderr);
}

fn fault(name: &str) -> String {
    fixture(&format!("faults/{name}.ll")).display().to_string()
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_on_the_sample_of_a_feature_is_a_regression() {
    let scratch = Scratch::new();
    trap(&scratch, "AArch64TargetLowering::LowerDYNAMIC_STACKALLOC");
    assert_fails(&job(&scratch, "-t aarch64 --llvm ./planted.so --baseline 22"), "LowerDYNAMIC_STACKALLOC");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_on_an_empty_function_is_a_regression_here_and_trouble_in_the_baseline() {
    let scratch = Scratch::new();
    trap(&scratch, "SystemZTargetLowering::LowerReturn");
    assert_fails(&job(&scratch, "-t s390x --llvm ./planted.so --baseline 22"), "LowerReturn");
    assert!(scratch.refuse("fuzz -t s390x --llvm ./planted.so --runs 0 -o other").contains("LowerReturn"));
    let reversed = scratch.refuse("fuzz -t s390x --llvm 22 --baseline ./planted.so --runs 0 -o other");
    assert!(reversed.contains("the baseline does not work"), "{reversed}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_in_the_object_writer_is_a_regression_although_no_object_can_be_made() {
    let scratch = Scratch::new();
    trap(&scratch, "BPFMCCodeEmitter::encodeInstruction");
    scratch.write("remainder.ll", REMAINDER);
    assert_fails(&job(&scratch, "-t bpfel --llvm ./planted.so --baseline 22 -i remainder.ll"), "encodeInstruction");
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_stored_regression_fails_each_job_until_it_is_known_or_fixed() {
    let scratch = Scratch::new();
    assert_fails(&job(&scratch, &format!("{RESERVED} -i {}", case("riscv64-read-reserved-register"))), RESERVED_CRASH);
    assert_fails(&job(&scratch, RESERVED), RESERVED_CRASH);
    assert_fails(&scratch.run("findings out --llvm 22 --baseline 19 --fail-on-new"), RESERVED_CRASH);

    scratch.write("known.txt", scratch.succeed("findings out --signatures").stdout);
    assert_eq!(job(&scratch, &format!("{RESERVED} --known known.txt")).status, Some(0));
    // Neither of these has the bug.
    scratch.succeed("findings out --llvm 19 --baseline 19 --fail-on-new");
    assert_fails(&scratch.run("findings out --llvm 22 --baseline 19 --fail-on-new"), RESERVED_CRASH);
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn the_baseline_is_compared_without_the_option_and_the_cpu_that_it_lacks() {
    let scratch = Scratch::new();
    let seed = case("riscv64-read-reserved-register");
    let options = format!("{RESERVED} -riscv-enable-pipeliner -mcpu=mips-p8700 -i {seed}");
    let output = job(&scratch, &options);
    assert_fails(&output, RESERVED_CRASH);
    // Once it has been examined, the finding needs neither.
    let unexamined = scratch.succeed(&format!("fuzz {options} --runs 0 --triage-share 0 -o pending"));
    for part in ["the option `-riscv-enable-pipeliner`", "the CPU `mips-p8700`"] {
        assert!(output.stderr.contains(&format!("the baseline lacks {part}")), "{}", output.stderr);
        assert!(unexamined.stdout.contains(part), "{}", unexamined.stdout);
    }
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_hang_is_settled_before_the_exit_status_is() {
    let scratch = Scratch::new();
    let seed = case("riscv-select-mask-hang");
    let output = job(
        &scratch,
        &format!("-t riscv64 --llvm 22 --baseline 19 --operations paper --timeout 300ms --triage-share 0 -i {seed}"),
    );
    assert_fails(&output, "hang in");
    assert!(output.stdout.contains("1 confirmed and 0 pending"), "{}", output.stdout);
}

#[test]
#[ignore = "needs llvm-22-dev and scripts/install-llvms"]
fn the_baseline_gets_an_input_in_a_spelling_that_it_reads() {
    let scratch = Scratch::new();
    let words = format!("-t x86_64-linux-gnu -filetype=obj --llvm {} --baseline 22", installed("23"));
    assert_eq!(job(&scratch, &format!("{words} -i {}", fault("newer-spelling"))).status, Some(1));
    let finding = scratch.findings("").remove(0);
    assert!(finding["baseline"] == "passes" && finding["instructions"].is_u64(), "{finding:#}");
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn what_the_baseline_cannot_read_is_new_unless_its_reduced_input_fails_there() {
    let scratch = Scratch::new();
    let words = "-t aarch64:neoverse-v2 --llvm 22 --baseline 19";
    let output = job(&scratch, &format!("{words} -i {}", fault("intrinsic-that-19-lacks")));
    let (_, apart) = output.stdout.split_once("\nnot compared").unwrap_or_else(|| panic!("{}", output.stdout));
    assert!(output.status == Some(1) && apart.contains("llvm.minimumnum"), "{}", output.stdout);

    let old = scratch.read(fault("nontemporal-byte"));
    let (head, body) = old.split_once("{\n").unwrap();
    let newer = "%new = call float @llvm.minimumnum.f32(float 1.0, float poison)\nstore float %new, ptr null";
    scratch.write("old.ll", format!("{head}{{\n{newer}\n{body}"));
    let (status, answer) = scratch.repro("-t x86_64:haswell --llvm 22 --baseline 19 old.ll");
    assert!(status == Some(0) && answer["class"] == "crash" && answer["baseline"] == "fails", "{answer:#}");
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn wrong_code_where_the_baseline_failed_loudly_is_a_regression_and_no_fix() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64", "MULSSrm", "ADDSSrm");
    let output = job(&scratch, &format!("-t x86_64 --llvm ./planted.so --baseline 19 -i {}", fault("canonicalize")));
    assert_fails(&output, "wrong code");
    let finding = scratch.findings("").remove(0);
    assert!(
        finding["baseline_outcome"] == "fails-loudly" && files_in(scratch.path("out/fixed")).is_empty(),
        "{finding:#}"
    );
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_regression_counts_although_an_older_llc_does_not_show_it() {
    let scratch = Scratch::new();
    plant(&scratch, "riscv64::+m", "REMU", "REM");
    ["build/bin", "build/lib"].into_iter().for_each(|path| fs::create_dir_all(scratch.path(path)).unwrap());
    symlink("/usr/lib/llvm-22/bin/llc", scratch.path("build/bin/llc")).unwrap();
    let install = || fs::rename(scratch.path("planted.so"), scratch.path("build/lib/libLLVM.so")).unwrap();
    install();
    scratch.write("remainder.ll", REMAINDER);
    assert_fails(&job(&scratch, "-t riscv64::+m --llvm build --baseline 22 -i remainder.ll"), "wrong code");

    trap(&scratch, "RISCVTargetLowering::lowerVASTART");
    install();
    let output = job(&scratch, "-t riscv64::+m --llvm build --baseline 22");
    assert_fails(&output, "lowerVASTART");
    assert!(
        output.stdout.contains("`llc` does not show it") && !output.stderr.contains("wrong code"),
        "{}",
        output.stdout
    );
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_baseline_that_is_slow_on_a_seed_does_not_make_its_crash_old() {
    let scratch = Scratch::new();
    // The crash comes first, so only the baseline gets as far as the long function.
    let slow = "define <3000 x i64> @slow(<3000 x i64> %a, <3000 x i64> %b) {\n\
                %c = udiv <3000 x i64> %a, %b\nret <3000 x i64> %c\n}\n";
    scratch.write("seed.ll", scratch.read(case("riscv64-read-reserved-register")) + slow);
    assert_fails(&job(&scratch, &format!("{RESERVED} --timeout 300ms -i seed.ll")), RESERVED_CRASH);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_llvm_that_changes_during_a_run_is_trouble() {
    for (words, is_removed) in [("--llvm 22 --baseline ./copy.so", true), ("--llvm ./copy.so", false)] {
        let scratch = Scratch::new();
        fs::copy(llvm(Some("22")).library(), scratch.path("copy.so")).unwrap();
        let campaign = Running::start(&scratch, &format!("fuzz -t bpfel --operations paper --seed 1 -o out {words}"));
        campaign.run_until(|| scratch.read("log.txt").contains("fuzzing bpfel"));
        if is_removed {
            fs::remove_file(scratch.path("copy.so")).unwrap();
        } else {
            scratch.write("other.so", "");
            fs::rename(scratch.path("other.so"), scratch.path("copy.so")).unwrap();
        }
        let (status, log) = (campaign.wait(), scratch.read("log.txt"));
        assert!(status.code() == Some(2) && log.contains("copy.so was replaced or removed"), "{log}");
    }
}

#[test]
#[ignore = "needs llvm-22-dev and user namespaces"]
fn a_full_temporary_directory_is_trouble() {
    let scratch = Scratch::new();
    scratch.write("remainder.ll", REMAINDER);
    let script = r#"mkdir tmp && mount -t tmpfs -o size=8k none tmp &&
        TMPDIR=$PWD/tmp "$0" fuzz -t x86_64 --llvm 22 --baseline 22 --fail-on-new --runs 0 -o out -i remainder.ll"#;
    let full = common::output(scratch.command("unshare", "--map-root-user --mount sh -c").args([script, IRFUZZ]));
    assert!(full.status == Some(2) && full.stderr.contains("No space left"), "{}{}", full.stdout, full.stderr);
}

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn a_regression_fails_both_campaigns_of_a_directory_whichever_examines_it() {
    let scratch = Scratch::new();
    let seed = case("riscv64-read-reserved-register");
    mkfifo(&scratch.path("last.ll"), Mode::S_IRWXU).unwrap();
    let words = format!("fuzz --fail-on-new {RESERVED} --runs 0 --triage-share 0 -o out -i {seed} last.ll");
    let first = Running::start(&scratch, &words);
    // The first campaign has saved the failure, and waits for its last seed.
    first.run_until(|| scratch.read("log.txt").contains("makes LLVM fail"));
    assert_fails(&job(&scratch, "-t bpfel --llvm 22 --baseline 19"), RESERVED_CRASH);
    scratch.write("last.ll", REMAINDER);
    let (status, log) = (first.wait(), scratch.read("log.txt"));
    assert!(
        status.code() == Some(1) && log.lines().any(|it| it.starts_with("new: ") && it.contains(RESERVED_CRASH)),
        "{log}"
    );
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_seed_outside_the_vocabulary_is_still_run() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64", "IMUL64rr", "XOR64rr");
    scratch.write("like.ll", REMAINDER);
    scratch.write("product.ll", REMAINDER.replace("urem", "mul"));
    let words = "-t x86_64 --llvm ./planted.so --baseline 22 --execute --like like.ll -i product.ll";
    assert_fails(&job(&scratch, words), "wrong code");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_pending_finding_that_may_be_new_does_not_pass() {
    let scratch = Scratch::new();
    let seed = case("riscv-select-mask-hang");
    scratch.succeed(&format!("fuzz -t riscv64 --llvm 22 --timeout 100ms --runs 0 --triage-share 0 -o out -i {seed}"));
    assert!(scratch.refuse("findings out --fail-on-new").contains("hang in"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_clean_refusal_of_what_the_baseline_compiles_is_a_regression() {
    let scratch = Scratch::new();
    // That is `UnableToLegalize`.
    replace_function(&scratch, "LegalizerHelper::lower", RETURN_TWO);
    let shift = "define i8 @f(i8 %a, i8 %b) {\n%c = call i8 @llvm.fshl.i8(i8 %a, i8 %b, i8 %b)\nret i8 %c\n}\n";
    scratch.write("shift.ll", shift);
    let words = "-t aarch64 -global-isel --llvm ./planted.so shift.ll";
    assert_eq!(scratch.repro(words).1["excuse"], "globalisel-fallback");
    let (status, answer) = scratch.repro(&format!("{words} --baseline 22"));
    assert!(status == Some(1) && answer["class"] == "fatal-error" && answer["excuse"].is_null(), "{answer:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_on_the_call_in_the_harness_is_a_regression() {
    let scratch = Scratch::new();
    trap(&scratch, "SelectionDAG::getMemcpy");
    // Only a caller copies the argument.
    scratch
        .write("copy.ll", "define i64 @f(ptr byval([9 x i64]) align 8 %p) {\n%a = load i64, ptr %p\nret i64 %a\n}\n");
    let (status, answer) = scratch.repro("-t x86_64 --llvm ./planted.so --baseline 22 --execute copy.ll");
    assert!(status == Some(1) && answer["caller"]["backtrace"].to_string().contains("getMemcpy"), "{answer:#}");
}
