//! `irfuzz-afl`, under the real AFL++ and libFuzzer.

use std::{fs, path::PathBuf, process::Command};

use crate::common::{self, IRFUZZ, Scratch, files_in, fixture};

const SEED: &str = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n";

/// Cargo builds no shared library for another package's tests.
fn plugin() -> PathBuf {
    let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("plugin");
    succeed(Command::new(env!("CARGO")).args(["build", "--package", "irfuzz-afl", "--target-dir"]).arg(&directory));
    directory.join("debug/libirfuzz_afl.so")
}

fn succeed(command: &mut Command) {
    let output = common::output(command.envs([("IRFUZZ", IRFUZZ), ("IRFUZZ_LLVM", "16"), ("TRIPLE", "x86_64")]));
    assert_eq!(output.status, Some(0), "{command:?}\n{}{}", output.stdout, output.stderr);
}

fn assert_all_valid(scratch: &Scratch, directory: &str, is_bitcode: bool) {
    let files: Vec<_> = files_in(scratch.path(directory)).into_iter().filter(|path| path.is_file()).collect();
    assert!(files.len() > 3, "{files:?}");
    for file in files {
        assert_eq!(fs::read(&file).unwrap().starts_with(b"BC"), is_bitcode);
        succeed(scratch.command("opt-16", "-passes=verify -disable-output").arg(file));
    }
}

#[test]
#[ignore = "needs afl++ and llvm-16-dev"]
fn afl_fills_its_queue_with_valid_text_or_bitcode() {
    let scratch = Scratch::new();
    succeed(scratch.command("afl-clang-fast", "-fsanitize=fuzzer -o harness").arg(fixture("harness.c")));
    scratch.write("text/seed", SEED);
    fs::create_dir(scratch.path("bitcode")).unwrap();
    succeed(&mut scratch.command("llvm-as-16", "text/seed -o bitcode/seed"));
    let switches = "CUSTOM_MUTATOR_ONLY NO_UI NO_AFFINITY SKIP_CPUFREQ I_DONT_CARE_ABOUT_MISSING_CRASHES";
    for form in ["text", "bitcode"] {
        let mut afl = scratch.command("afl-fuzz", &format!("-i {form} -o {form}-out -E 500 -s 1 -- ./harness"));
        afl.envs(switches.split(' ').map(|switch| (format!("AFL_{switch}"), "1")));
        succeed(afl.env("AFL_CUSTOM_MUTATOR_LIBRARY", plugin()));
        assert_all_valid(&scratch, &format!("{form}-out/default/queue"), form == "bitcode");
    }
    let summary = scratch.succeed("fuzz -t x86_64 --llvm 16 --runs 0 -o out -i bitcode-out/default/queue").stdout;
    assert!(scratch.names_in("out/targets/x86_64/corpus").len() > 3, "{summary}");
}

#[test]
#[ignore = "needs clang-16, libclang-rt-16-dev and llvm-16-dev"]
fn libfuzzer_grows_valid_bitcode_from_nothing() {
    let scratch = Scratch::new();
    succeed(scratch.command("clang-16", "-fsanitize=fuzzer -o harness").args([fixture("harness.c"), plugin()]));
    fs::create_dir(scratch.path("corpus")).unwrap();
    succeed(&mut scratch.command(scratch.path("harness"), "corpus -runs=500 -seed=1 -max_len=65536"));
    assert_all_valid(&scratch, "corpus", true);
}
