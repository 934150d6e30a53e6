//! What becomes of an output directory when its campaign is stopped, killed, starved or resumed.

use std::{fs, path::Path};

use nix::sys::signal::{Signal, kill};

use crate::common::{self, IRFUZZ, Running, Scratch, files_in, has_ended, snapshot, wait_until};

const CORPUS: &str = "out/targets/s390x-z15/corpus";
const STATS: &str = "out/targets/s390x-z15/stats.json";

fn wait_for_more_files(campaign: &Running, scratch: &Scratch, more: usize) {
    let count = || fs::read_dir(scratch.path(CORPUS)).map_or(0, Iterator::count);
    let goal = count() + more;
    campaign.run_until(|| count() >= goal);
}

fn assert_whole(directory: &Path) {
    for (path, bytes) in snapshot(directory).iter().filter(|(path, _)| !path.to_string_lossy().contains(".partial-")) {
        if path.extension().is_some_and(|extension| extension == "json") {
            serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
        } else if path.parent().unwrap().ends_with("corpus") {
            assert_eq!(path.file_stem().unwrap(), &blake3::hash(bytes).to_hex()[..16]);
        }
    }
}

#[test]
fn a_campaign_outlives_its_workers_and_ctrl_c_ends_it_with_a_summary() {
    let scratch = Scratch::new();
    let campaign = Running::start(&scratch, "fuzz -t s390x:z15 --seed 1 -o out");
    campaign.run_until(|| scratch.read("log.txt").contains(" runs ("));
    assert!(scratch.refuse("fuzz -t s390x:z15 -o out --runs 1").contains("another campaign"));

    let killed = campaign.descendants();
    killed.iter().for_each(|&worker| _ = kill(worker, Signal::SIGKILL));
    wait_for_more_files(&campaign, &scratch, 3);
    let mut workers = Vec::new();
    campaign.run_until(|| {
        workers = campaign.descendants();
        !workers.is_empty()
    });
    assert!(campaign.end(Signal::SIGINT).success() && scratch.read("log.txt").contains("matcher table"));
    // A process that dies with its parent is not gone at once.
    wait_until(|| workers.iter().all(has_ended));
    assert!(!killed.is_empty() && scratch.json(STATS)["runs"].as_u64() > Some(0));
    assert!(!scratch.succeed("findings out --all").stdout.contains("KILL"));
}

#[test]
fn kill_9_loses_nothing_and_leaves_no_process() {
    let (scratch, mut files) = (Scratch::new(), Vec::new());
    for round in 1..=2 {
        let campaign = Running::start(&scratch, &format!("fuzz -t s390x:z15 -j {round} --seed {round} -o out"));
        wait_for_more_files(&campaign, &scratch, 5);
        let workers = campaign.descendants();
        campaign.end(Signal::SIGKILL);
        wait_until(|| workers.iter().all(has_ended));
        assert_whole(&scratch.path("out"));
        files.extend(files_in(scratch.path(CORPUS)).into_iter().filter(|file| file.extension().is_some()));
    }
    scratch.write("out/targets/s390x-z15/corpus/.partial-1-1", "define vo");
    scratch.succeed("fuzz -o out -t s390x:z15 --runs 0");
    assert!(files.iter().all(|file| file.exists()) && scratch.names_in(CORPUS).iter().all(|it| it.ends_with(".ll")));
    scratch.assert_covers("-t s390x:z15 out/targets", &scratch.json(STATS));
}

#[test]
fn a_checkpoint_stands_for_the_corpus_only_while_both_are_whole() {
    const CHECKPOINT: &str = "out/targets/s390x-z15/checkpoint.bin";
    let scratch = Scratch::new();
    let resume = |options: &str| {
        scratch.succeed(&format!("fuzz -t s390x:z15 --seed 1 --triage-share 0 -o out {options}"));
        let stats = scratch.json(STATS);
        ["table_read", "blocks"].map(|field| stats[field].as_u64().unwrap())
    };
    let size = || fs::metadata(scratch.path(CHECKPOINT)).unwrap().len();
    resume("--runs 0");
    let empty = size();
    let [entries, blocks] = resume("--runs 200");
    let learned = size() - empty;
    // A replay enters other blocks, since LLVM hashes addresses.
    assert_eq!(resume("--runs 0"), [entries, blocks]);
    assert!(learned > 10_000 && size() - empty > learned * 3 / 4, "{empty} {learned} {}", size());

    let mut bytes = fs::read(scratch.path(CHECKPOINT)).unwrap();
    let half = bytes.len() / 2;
    bytes[half..].fill(b'x');
    scratch.write(CHECKPOINT, bytes);
    assert!(resume("--runs 0")[0] > entries * 9 / 10);

    files_in(scratch.path(CORPUS)).iter().for_each(|file| fs::remove_file(file).unwrap());
    let [of_one, of_both] = ["mul", "udiv"].map(|opcode| {
        let text = format!("define i32 @f(i32 %a, i32 %b) {{\n  %c = {opcode} i32 %a, %b\n  ret i32 %c\n}}");
        scratch.write(&format!("{CORPUS}/{opcode}.ll"), format!("target triple = \"s390x\"\n{text}"));
        resume("--runs 0")[0]
    });
    assert!(0 < of_one && of_one < of_both && of_both < entries / 2, "{of_one} {of_both} {entries}");
    scratch.assert_covers("-t s390x:z15 out/targets", &scratch.json(STATS));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_run_with_a_baseline_resumes_from_its_checkpoint_too() {
    let scratch = Scratch::new();
    let resume = |runs: u32| {
        scratch.succeed(&format!(
            "fuzz -t s390x:z15 --llvm 22 --baseline 22 --seed 1 --triage-share 0 -o out --runs {runs}"
        ));
        scratch.json(STATS)
    };
    let first = resume(200);
    let again = resume(0);
    assert_eq!([&again["table_read"], &again["blocks"]], [&first["table_read"], &first["blocks"]]);
    // What aiming has learned is only in the checkpoint, so a replay leaves another one.
    let checkpoint = scratch.path("out/targets/s390x-z15/checkpoint.bin");
    let resumed = fs::read(&checkpoint).unwrap();
    fs::remove_file(&checkpoint).unwrap();
    resume(0);
    assert_ne!(fs::read(&checkpoint).unwrap().len(), resumed.len());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_ends_a_campaign_with_its_directory_intact() {
    let scratch = Scratch::new();
    let script = r#"mkdir disk && mount -t tmpfs -o size=456k none disk && "$0" fuzz -t s390x:z15 -j 2 --seed 1 -o disk/out
        status=$?; cp -r disk/out out; exit $status"#;
    let full = common::output(scratch.command("unshare", "--map-root-user --mount sh -c").args([script, IRFUZZ]));
    let cause = full.stderr.lines().last().unwrap();
    assert!(full.status == Some(2) && cause.contains("disk/out/") && cause.contains("No space left"), "{cause}");
    assert_whole(&scratch.path("out"));
    scratch.succeed("fuzz -t s390x:z15 -o out --runs 0");
    assert!(scratch.json(STATS)["table_read"].as_u64() > Some(0));
}

#[test]
fn a_directory_of_format_1_is_resumed() {
    let (scratch, path) = (Scratch::with_output("format-1"), "out/targets/riscv64/stats.json");
    let (before, files) = (scratch.json(path), files_in(scratch.path("out/targets/riscv64/corpus")));
    scratch.succeed("report out -o report.html");
    scratch.succeed("fuzz --runs 0 -o out");
    let replayed = scratch.json(path);
    assert_eq!((&replayed["corpus"], &replayed["runs"]), (&files.len().into(), &before["runs"]));

    scratch.succeed("fuzz -t riscv64 --runs 20 --seed 1 -o out");
    let after = scratch.json(path);
    assert_eq!(after["runs"], before["runs"].as_u64().unwrap() + 20);
    assert!(after["table_read"].as_u64() > replayed["table_read"].as_u64() && files.iter().all(|file| file.exists()));
}

/// The fixture has four findings of one bug, as the release wrote them.
#[test]
#[ignore = "needs llvm-22-dev"]
fn the_findings_of_format_1_get_their_causes_and_keep_their_inputs_and_names() {
    let scratch = Scratch::with_output("format-1");
    let is_crash = |it: &serde_json::Value| it["class"] == "crash";
    let old = Vec::from_iter(scratch.findings("").into_iter().filter(is_crash));
    let mut inputs = snapshot(scratch.path("out/findings"));
    inputs.retain(|path, _| ["input.ll", "reduced.ll"].iter().any(|name| path.ends_with(name)));
    let new = Vec::from_iter(scratch.findings("--examine --llvm 22").into_iter().filter(is_crash));
    assert!(old.len() == 4 && matches!(&new[..], [it] if it["count"] == 7 && it["trigger"].is_string()), "{new:#?}");
    assert_eq!(scratch.json("out/irfuzz.json")["format"], 2);
    let kept = Vec::from_iter(snapshot(scratch.path("out/findings")).into_values());
    assert!(inputs.values().all(|input| kept.contains(input)));
    assert_eq!(scratch.run("findings out --fail-on-new").status, Some(1));
    for line in old.iter().flat_map(|it| [&it["id"], &it["signature"]]) {
        scratch.write("known.txt", line.as_str().unwrap());
        scratch.succeed("findings out --fail-on-new --known known.txt");
    }
}

#[test]
fn a_directory_of_format_2_keeps_its_cause_and_its_mark() {
    let scratch = Scratch::with_output("format-2");
    scratch.succeed("report out -o report.html");
    scratch.succeed("merge out -o merged");
    let [finding] = &scratch.findings("")[..] else { panic!("there is not one finding") };
    assert!(finding["state"] == "filed" && finding["cause"]["culprits"][0]["method"] == "branch", "{finding:#}");
}

#[test]
fn a_directory_of_a_newer_format_is_refused_and_left_alone() {
    let scratch = Scratch::with_output("format-1");
    scratch.write("out/irfuzz.json", r#"{"format": 3, "novelty": true}"#);
    let before = snapshot(scratch.path(""));
    for command in ["fuzz -t riscv64 --runs 1 -o", "findings", "report", "minimise", "merge -o merged"] {
        assert!(scratch.refuse(&format!("{command} out")).contains("format 3"), "{command}");
    }
    assert!(snapshot(scratch.path("")) == before);
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn a_newer_llvm_takes_over_a_corpus() {
    let scratch = Scratch::new();
    scratch.succeed("fuzz -t s390x:z15 --llvm 16 --runs 300 --seed 1 --triage-share 0 -o out");
    let (old, files) = (scratch.json(STATS), files_in(scratch.path(CORPUS)));
    assert!(scratch.refuse("minimise out --llvm 22").contains("last fuzzed on LLVM 16"));
    scratch.succeed("fuzz --llvm 22 --runs 0 --triage-share 0 -o out");
    let new = scratch.json(STATS);
    assert!(new["llvm_version"].as_str().unwrap().starts_with("22.") && files.iter().all(|file| file.exists()));
    assert!(new["patterns_selected"].as_u64().unwrap() > old["patterns_selected"].as_u64().unwrap() / 2);
}
