//! `fuzz`, `gen` and `cov`, as a user runs them.

use std::{collections::BTreeSet, fs};

use nix::sys::signal::Signal;

use crate::common::{self, Running, Scratch, files_in, fixture};

fn a_campaign_needs_no_seeds_and_its_corpus_covers_what_it_claims(llvm: Option<&str>) {
    let (scratch, target) = (Scratch::new(), format!("-t s390x:z15 {}", common::llvm_option(llvm)));
    let summary = scratch.succeed(&format!("fuzz {target} --runs 150 --seed 1 --triage-share 0 -o out")).stdout;
    let stats = scratch.json("out/targets/s390x-z15/stats.json");
    assert_eq!((&stats["runs"], &stats["invalid"]), (&150.into(), &0.into()));
    assert_eq!(stats["corpus"], files_in(scratch.path("out/targets/s390x-z15/corpus")).len());
    assert!(summary.contains(&format!("{} of {} entries", stats["table_read"], stats["table_size"])), "{summary}");
    assert!(stats["table_read"].as_u64() > Some(5000) && stats["strategies"][0]["found"].as_u64() > Some(0));
    scratch.assert_covers(&format!("{target} out/targets"), &stats);
}

common::for_each_llvm!(a_campaign_needs_no_seeds_and_its_corpus_covers_what_it_claims);

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_backend_that_fails_often_still_makes_progress() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t ve --llvm 22 --runs 400 --seed 1 --triage-share 0 -o out");
    let stats = scratch.json("out/targets/ve/stats.json");
    assert!(stats["failures"].as_u64() > Some(0) && stats["patterns_selected"].as_u64() > Some(50), "{stats}");
}

/// A fork after each crash copies the worker's page tables.
#[test]
fn workers_may_have_huge_pages() {
    let scratch = Scratch::new();
    let campaign = Running::start(&scratch, "fuzz -t bpfel --seed 1 --triage-share 0 -o out");
    campaign.run_until(|| fs::read_dir(scratch.path("out/targets/bpfel/corpus")).is_ok_and(|files| files.count() > 0));
    let states = campaign.descendants().into_iter().flat_map(|pid| fs::read_to_string(format!("/proc/{pid}/status")));
    let workers = Vec::from_iter(states.filter(|it| it.contains("irfuzz-worker") && it.contains("THP_enabled")));
    assert!(!workers.is_empty() && workers.iter().all(|it| it.contains("THP_enabled:\t1")), "{workers:?}");
}

#[test]
fn the_summary_opens_with_the_findings_and_its_counts_add_up() {
    let scratch = Scratch::new();
    let words = "fuzz -t mips --runs 200 --seed 1 --triage-share 0";
    let [brief, full] = ["-o brief", "-o full --yields"].map(|more| scratch.succeed(&format!("{words} {more}")).stdout);
    let (findings, details) = brief.split_once("\n\ntarget ").unwrap();
    assert!(findings.starts_with("findings ") && findings.lines().last().unwrap().starts_with("verdict "), "{brief}");
    let numbers = |text: &str| Vec::from_iter(text.split(' ').filter_map(|word| word.parse::<u64>().ok()));
    let (_, outcomes) = details.lines().nth(1).unwrap().split_once("): ").unwrap();
    assert_eq!(numbers(outcomes).iter().sum::<u64>(), 200, "{outcomes}");
    assert!(!brief.contains("\nsource ") && !brief.contains("\nstrategy "), "{brief}");
    let sources = full.split("\n\n").find(|table| table.starts_with("source ")).unwrap();
    assert_eq!(sources.lines().skip(1).map(|row| numbers(row)[0]).sum::<u64>(), 200, "{sources}");
}

#[test]
fn feedback_decides_what_steers_a_campaign() {
    let scratch = Scratch::new();
    let [all, branches, none] = ["all", "branches", "none"].map(|feedback| {
        let options = "-t s390x:z15 --runs 600 --seed 1 --triage-share 0";
        scratch.succeed(&format!("fuzz {options} --feedback {feedback} -o {feedback}"));
        scratch.json(format!("{feedback}/targets/s390x-z15/stats.json"))
    });
    let sources = |stats: &serde_json::Value| stats["sources"].as_array().unwrap().len();
    assert_eq!([&all, &branches, &none].map(sources), [9, 6, 6]);
    // How many of the inputs are mutants depends on what each source finds.
    let count = |stats: &serde_json::Value, field: &str| stats["sources"][0][field].as_f64().unwrap();
    let parent_share = |stats| count(stats, "found") / count(stats, "tried");
    assert!(parent_share(&branches) > 0.4 && parent_share(&none) < 0.2, "{branches}\n{none}");
    scratch.assert_covers("-t s390x:z15 none/targets", &none);
}

#[test]
fn the_sweep_goes_on_where_it_stopped_and_its_cells_get_every_oracle() {
    const MATRIX: &str = "out/targets/mips/sweep.json";
    let scratch = Scratch::new();
    let cells = |stage: &str| {
        let matrix = scratch.json(MATRIX);
        let rows = matrix["operations"].as_object().unwrap().iter();
        let of_row = |(name, row): (&String, &serde_json::Value)| {
            Vec::from_iter(row["passed"][stage].as_array().into_iter().flatten().map(|types| format!("{name} {types}")))
        };
        BTreeSet::from_iter(rows.flat_map(of_row))
    };
    scratch.succeed("fuzz -t mips --runs 150 --seed 1 --triage-share 0 -o out");
    let first = cells("compiled");
    assert!(!first.is_empty() && cells("screened").is_empty());

    let campaign = Running::start(&scratch, "fuzz -t mips --seed 1 --triage-share 90 -o out");
    campaign.run_until(|| !cells("screened").is_empty());
    campaign.end(Signal::SIGKILL);
    let compiled = cells("compiled");
    assert!(compiled.is_superset(&first) && compiled.is_superset(&cells("screened")));
}

#[test]
fn each_selector_and_level_compiles_in_its_own_way() {
    let scratch = Scratch::new();
    scratch.write("in.ll", "define i32 @f(i32 %a, i32 %b) {\n  %c = add i32 %a, %b\n  ret i32 %c\n}");
    let [dag, fast, slow_at_o0, global] =
        ["-t x86_64", "-mtriple=x86_64 -O0", "-t x86_64 -O0 -fast-isel=0", "-t x86_64 -global-isel"]
            .map(|target| scratch.cov(&format!("{target} in.ll")));
    assert_eq!((&dag["selector"], &global["selector"]), (&"SelectionDAG".into(), &"GlobalISel".into()));
    assert_eq!((&fast["table_size"], &fast["table_read"]), (&dag["table_size"], &0.into()));
    assert!(slow_at_o0["table_read"].as_u64() > Some(0) && global["table_read"].as_u64() > Some(0));
    assert!(slow_at_o0["blocks"].as_u64() < dag["blocks"].as_u64());
}

#[test]
fn a_failing_input_is_saved_with_its_message_and_fuzzing_goes_on() {
    let scratch = Scratch::new();
    let seed = fixture("failures/bad-assembly.ll");
    scratch.succeed(&format!(
        "fuzz -mtriple=x86_64 -mcpu=haswell -mattr=-avx2 -i {0} {0} --runs 5 --seed 1 -o out",
        seed.display()
    ));
    let is_ours = |finding: &std::path::PathBuf| scratch.read(finding.join("input.ll")).contains("no such instruction");
    let finding = files_in(scratch.path("out/findings")).into_iter().find(is_ours).unwrap();
    let json = scratch.json(finding.join("finding.json"));
    assert_eq!((&json["class"], &json["count"]), (&"unsupported".into(), &2.into()));
    assert_eq!(json["llc_args"], serde_json::json!(["-mtriple=x86_64", "-mcpu=haswell", "-mattr=-avx2", "-O2"]));
    assert!(scratch.read(finding.join("message.txt")).contains("<inline asm>"));
    assert_eq!(scratch.json("out/targets/x86_64-haswell--avx2/stats.json")["runs"], 5);
}

#[test]
fn the_same_seed_generates_the_same_bytes() {
    let scratch = Scratch::new();
    let [first, again, other] = [(7, "a"), (7, "b"), (8, "c")].map(|(seed, directory)| {
        scratch.succeed(&format!("gen -t riscv64::+v --seed {seed} --count 200 -o {directory}"));
        files_in(scratch.path(directory)).iter().map(|file| scratch.read(file)).collect::<Vec<_>>()
    });
    assert!(first.len() == 200 && first == again && first != other);
    assert!(
        first
            .iter()
            .all(|text| !text.contains("target-cpu") && !text.contains("target-features") && !text.contains(" undef"))
    );

    let all = first.concat();
    let expected = "constrained.f|musttail call|tail call|invoke|landingpad|va_start|thread_local|!nontemporal|load volatile|\
        cmpxchg|fence|atomicrmw|byval(|sret(|switch|phi|freeze|vscale|i128|<3 x|@llvm.vp.|@llvm.masked.|@llvm.mem| nsw| fast";
    assert_eq!(expected.split('|').filter(|word| !all.contains(word)).collect::<Vec<_>>(), [""; 0]);
}
