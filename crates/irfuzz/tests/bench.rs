//! `irfuzz bench`, with the real peers.

use crate::common::{self, Scratch, files_in, snapshot};

/// The directory for the one LLVM and time that were asked for.
fn results(scratch: &Scratch) -> String {
    format!("irfuzz-bench/{}", scratch.names_in("irfuzz-bench")[0])
}

#[test]
fn a_trial_is_scored_as_cov_would_and_is_not_run_twice() {
    let scratch = Scratch::new();
    let page = scratch.succeed("bench paper -t mips64:mips64r6 --time 1s").stdout;
    assert!(page.contains("| `mips64:mips64r6` |") && page.contains("| 18.3% |"), "{page}");
    let (results, before) = (results(&scratch), snapshot(scratch.path("irfuzz-bench")));
    assert_eq!(scratch.read(format!("{results}/results.md")), page);
    assert!(scratch.read(format!("{results}/paper.svg")).contains("<polyline"));

    // What was kept after the time was up does not count.
    let trial = format!("{results}/mips64-mips64r6/irfuzz-1");
    let score = scratch.json(format!("{trial}/score.json"))["table_read"].as_u64().unwrap();
    let all = scratch.cov(&format!("-t mips64:mips64r6 {trial}/targets"))["table_read"].as_u64().unwrap();
    assert!(0 < score && score <= all, "{score} {all}");

    assert_eq!(scratch.succeed("bench paper -t mips64:mips64r6 --time 1s").stdout, page);
    assert!(snapshot(scratch.path("irfuzz-bench")) == before);
}

#[test]
#[ignore = "needs lld-16 and llvm-22-dev"]
fn a_fuzzer_is_measured_against_a_suite_and_against_planted_faults() {
    let scratch = Scratch::new();
    scratch.write("suite/less.ll", "define i1 @f(i32 %a, i32 %b) {\n  %c = icmp slt i32 %a, %b\n  ret i1 %c\n}");
    // What a fuzzer makes in its time depends on the machine, so a seed has all that this test needs of it.
    let comparisons = [("icmp", "i32", "eq ne sgt sge slt sle"), ("fcmp", "float", "oeq une ogt oge olt ole")];
    let mut seed = String::new();
    for (opcode, ty, predicates) in comparisons {
        for predicate in predicates.split(' ') {
            let body = format!("%c = {opcode} {predicate} {ty} %a, %b\nret i1 %c");
            seed += &format!("define i1 @{predicate}({ty} %a, {ty} %b) {{\n{body}\n}}\n");
        }
    }
    scratch.write("seed.ll", seed);
    let words = "bench baselines -t wasm32 --llvm 22 --time 1s --fuzzers paper-operations --suite suite --faults 12";
    let page = scratch.succeed(&format!("{words} -i seed.ll")).stdout;
    let row = regex::Regex::new(r"\| paper-operations \| ([\d.]+)% \| (\d+).0 of 12 \|")
        .unwrap()
        .captures(&page)
        .expect(&page);
    let [reach, caught] = [1, 2].map(|at| row[at].parse::<f64>().unwrap());
    assert!((90.0..=100.0).contains(&reach) && (1.0..=12.0).contains(&caught), "{page}");
    assert!(scratch.read(format!("{}/baselines-wasm32-bugs.svg", results(&scratch))).contains("Distinct bugs"));
}

#[test]
fn a_missing_peer_is_named_before_any_trial_runs() {
    let scratch = Scratch::new();
    let mut command = scratch.command(common::IRFUZZ, "bench baselines -t x86_64 --fuzzers irfuzz,afl");
    let library = common::llvm(None).library().to_owned();
    let output = common::output(command.arg("--llvm").arg(library).env("PATH", ""));
    assert!(output.status == Some(2) && output.stderr.contains("install afl++"), "{}", output.stderr);
    assert_eq!(files_in(scratch.path(results(&scratch))).len(), 0);
}

#[test]
#[ignore = "needs afl++, clang-16, csmith, libcsmith-dev and llvm-16-dev"]
fn every_peer_reaches_the_matcher_table() {
    let (scratch, peers) = (Scratch::new(), ["afl", "csmith-o2", "fuzzmutate", "llvm-stress"]);
    scratch.succeed(&format!("bench baselines -t aarch64:apple-m1 --llvm 16 --time 2s --fuzzers {}", peers.join(",")));
    let csv = scratch.read(format!("{}/results.csv", results(&scratch)));
    let rows: Vec<Vec<_>> = csv.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(rows.iter().map(|row| row[1]).collect::<Vec<_>>(), peers);
    assert!(rows.iter().all(|row| row[4].parse::<u64>().unwrap() > 100), "{csv}");
}
