//! With one job, one seed and a number of runs, a campaign repeats exactly.

use std::{collections::BTreeMap, os::unix::process::CommandExt, path::PathBuf};

use nix::libc;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};

use crate::common::{IRFUZZ, Scratch, output, plant, snapshot};

/// The corpus and the findings of a run, and its statistics without their times.
fn results(scratch: &Scratch, words: &str) -> (BTreeMap<PathBuf, Vec<u8>>, serde_json::Value) {
    scratch.succeed(&format!("fuzz {words} -o out"));
    let target = format!("out/targets/{}", scratch.names_in("out/targets")[0]);
    let mut files = snapshot(scratch.path(format!("{target}/corpus")));
    files.extend(snapshot(scratch.path("out/findings")));
    let mut stats = scratch.json(format!("{target}/stats.json"));
    stats["seconds"].take();
    stats.pointer_mut("/execution/seconds").map(serde_json::Value::take);
    std::fs::remove_dir_all(scratch.path("out")).unwrap();
    (files, stats)
}

fn assert_repeats(scratch: &Scratch, words: &str) {
    let [(files, stats), (files_again, stats_again)] = [(); 2].map(|()| results(scratch, words));
    assert!(files.keys().any(|path| path.ends_with("reduced.ll")), "it has examined no finding");
    assert_eq!(stats, stats_again);
    assert_eq!(Vec::from_iter(files.keys()), Vec::from_iter(files_again.keys()));
    assert_eq!(files.iter().find(|(path, bytes)| files_again[*path] != **bytes).map(|(path, _)| path), None);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_campaign_that_runs_its_code_repeats() {
    assert_repeats(&Scratch::new(), "-t x86_64 --llvm 22 --execute --runs 400 --seed 1");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_campaign_against_a_baseline_repeats() {
    let scratch = Scratch::new();
    plant(&scratch, "x86_64", "IMUL32rr", "XOR32rr");
    assert_repeats(&scratch, "-t x86_64 --llvm ./planted.so --baseline 22 --runs 200 --seed 1");
}

#[test]
fn a_system_that_refuses_fixed_addresses_still_fuzzes() {
    let scratch = Scratch::new();
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let rules = [(libc::SYS_personality, Vec::new())].into();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, TargetArch::x86_64).unwrap();
    let program = BpfProgram::try_from(filter).unwrap();
    let mut command = scratch.command(IRFUZZ, "fuzz -t s390x:z15 --runs 100 --seed 1 --triage-share 0 -o out");
    // SAFETY: applying a filter only makes system calls.
    unsafe { command.pre_exec(move || seccompiler::apply_filter(&program).map_err(std::io::Error::other)) };
    let output = output(&mut command);
    assert!(output.status == Some(0) && output.stderr.contains("fix the addresses"), "{}", output.stderr);
    assert!(scratch.json("out/targets/s390x-z15/stats.json")["table_read"].as_u64() > Some(1000));
}
