//! Commands in surroundings that are not tidy: closed pipes, devices, damaged files and signals.

use std::{
    fs, io,
    os::unix::fs::{FileTypeExt, symlink},
    thread,
};

use nix::{
    sys::{signal::Signal, stat::Mode},
    unistd::mkfifo,
};
use serde_json::{Value, json};

use crate::common::{IRFUZZ, Running, Scratch, files_in, fixture, wait_until};

const CRASHING_TARGET: &str = "-t aarch64 -global-isel";
const STATS: &str = "out/targets/x86_64/stats.json";

fn crash() -> String {
    fixture("cases/aarch64-gisel-asm-memory-result.ll").display().to_string()
}

/// An output directory with one pending finding, and the path of that finding's `finding.json`.
fn with_pending_finding() -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.succeed(&format!("fuzz {CRASHING_TARGET} --runs 0 --triage-share 0 -o out -i {}", crash()));
    let path = format!("out/findings/{}/finding.json", scratch.names_in("out/findings")[0]);
    (scratch, path)
}

#[test]
fn a_closed_pipe_leaves_the_exit_status_alone() {
    let (scratch, _) = with_pending_finding();
    for (words, status) in [
        ("findings out --fail-on-new".into(), 1),
        ("findings out".into(), 0),
        (format!("repro {CRASHING_TARGET} {}", crash()), 1),
    ] {
        let (_, closed) = io::pipe().unwrap();
        let output = scratch.command(IRFUZZ, &words).stdout(closed).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{words}");
    }
}

#[test]
fn output_goes_through_a_link_or_a_fifo() {
    let scratch = Scratch::new();
    let reduce = |to: &str| scratch.succeed(&format!("reduce {CRASHING_TARGET} {} -o {to}", crash()));
    scratch.write("real.ll", "");
    symlink("real.ll", scratch.path("link.ll")).unwrap();
    reduce("link.ll");
    assert!(scratch.path("link.ll").is_symlink() && scratch.read("real.ll").contains("define"));

    let fifo = scratch.path("fifo");
    mkfifo(&fifo, Mode::S_IRWXU).unwrap();
    let reader = thread::spawn(move || fs::read_to_string(fifo).unwrap());
    reduce("fifo");
    assert!(fs::metadata(scratch.path("fifo")).unwrap().file_type().is_fifo());
    assert!(reader.join().unwrap().contains("define"));
}

#[test]
fn a_known_bug_does_not_fail_a_job_while_it_is_pending() {
    let (examined, _) = with_pending_finding();
    let signatures = examined.succeed("findings out --examine --signatures").stdout;
    let (scratch, _) = with_pending_finding();
    scratch.write("known.txt", signatures);
    scratch.succeed("findings out --fail-on-new --known known.txt");
}

#[test]
fn a_damaged_finding_or_one_for_another_backend_stops_no_command() {
    let (scratch, path) = with_pending_finding();
    let mut foreign = scratch.json(&path);
    foreign["llc_args"] = json!(["-mtriple=zebra"]);
    scratch.write("out/findings/crash-0000000000/finding.json", foreign.to_string());
    scratch.write("out/findings/crash-0000000000/input.ll", "");
    scratch.write("out/findings/crash-1111111111/finding.json", "{\"class\": ");

    let fuzz = format!("fuzz {CRASHING_TARGET} --runs 0 -o");
    for command in [&fuzz, "findings --examine", "report -o page.html", "merge -o merged"] {
        assert!(scratch.succeed(&format!("{command} out")).stderr.contains("crash-1111111111"), "{command}");
    }
    let mut statuses = Vec::from_iter(scratch.findings("").iter().map(|it| it["status"].to_string()));
    statuses.sort();
    assert_eq!(statuses, [r#""confirmed""#, r#""pending""#]);
    assert_eq!(scratch.read("out/findings/crash-1111111111/finding.json"), "{\"class\": ");
}

#[test]
fn a_key_that_the_user_adds_outlasts_examination_and_merging() {
    let (scratch, path) = with_pending_finding();
    let mut finding = scratch.json(&path);
    finding["issue"] = json!({"number": 207440});
    scratch.write(&path, finding.to_string());
    scratch.succeed(&format!("fuzz {CRASHING_TARGET} --runs 0 -o out -i {}", crash()));
    scratch.succeed("merge out -o merged");
    let merged: Value = serde_json::from_str(&scratch.succeed("findings merged --json").stdout).unwrap();
    assert!(merged[0]["status"] == "confirmed" && merged[0]["issue"] == finding["issue"], "{merged}");
}

/// A campaign that runs code, with `tmp` as its temporary directory.
fn executing(scratch: &Scratch, words: &str) -> Running {
    fs::create_dir_all(scratch.path("tmp")).unwrap();
    let mut command =
        scratch.command(IRFUZZ, &format!("fuzz -t x86_64 --execute --seed 1 --triage-share 0 -o out {words}"));
    let campaign = Running::spawn(scratch, command.env("TMPDIR", scratch.path("tmp")));
    campaign.run_until(|| scratch.read("log.txt").contains(" runs (") && !files_in(scratch.path("tmp")).is_empty());
    campaign
}

#[test]
fn a_campaign_outlasts_its_temporary_directory_and_a_hang_up_keeps_its_counts() {
    let scratch = Scratch::new();
    let campaign = executing(&scratch, "--fail-if-interrupted");
    wait_until(|| fs::remove_dir_all(scratch.path("tmp")).is_ok());
    campaign.run_until(|| scratch.path("tmp").exists());
    assert_eq!(campaign.end(Signal::SIGHUP).code(), Some(128 + Signal::SIGHUP as i32), "{}", scratch.read("log.txt"));
    assert!(scratch.json(STATS)["runs"].as_u64() > Some(0) && scratch.read("log.txt").contains("matcher table"));
    assert!(files_in(scratch.path("tmp")).is_empty());
}

#[test]
fn each_program_runs_although_its_file_is_removed_after_the_link() {
    // This linker hands its output over through a FIFO, which it removes before the reader gets to the end.
    const LINKER: &str = r#"
        for word; do [[ $last == -o ]] && program=$word; last=$word; done
        link "$@" || exit
        mv "$program" "$program.real" && mkfifo "$program"
        (exec &>/dev/null; { cat "$program.real" && rm "$program"; } >"$program") &"#;
    let scratch = Scratch::new();
    scratch.write("same.ll", "define i32 @f(i32 %a) {\nret i32 %a\n}\n");
    let output = scratch.run_with_linker(LINKER, "repro --execute --json -t x86_64 same.ll");
    assert_eq!(output.status, Some(0), "{}", output.stderr);
    assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap()["functions"][0]["verdict"], "ok");
}

#[test]
fn even_kill_9_leaves_no_temporary_file() {
    let scratch = Scratch::new();
    executing(&scratch, "").end(Signal::SIGKILL);
    wait_until(|| files_in(scratch.path("tmp")).is_empty());
}

#[test]
fn a_resumed_campaign_goes_on_with_the_seeds_that_it_had_not_loaded() {
    let scratch = Scratch::new();
    let seed = |number: u32| format!("define i32 @f() {{\nret i32 {number}\n}}\n");
    scratch.write("1.ll", seed(1));
    scratch.write("3.ll", seed(3));
    mkfifo(&scratch.path("2.ll"), Mode::S_IRWXU).unwrap();
    let campaign = Running::start(&scratch, "fuzz -t x86_64 --runs 0 -o out -i 1.ll 2.ll 3.ll");
    // The campaign has loaded the first seed once it opens the second.
    let pipe = fs::File::create(scratch.path("2.ll")).unwrap();
    campaign.signal_each_thread(Signal::SIGTERM);
    drop(pipe);
    assert!(campaign.wait().success());

    let corpus = || files_in(scratch.path("out/targets/x86_64/corpus"));
    assert_eq!(corpus().len(), 1);
    fs::remove_file(&corpus()[0]).unwrap();
    scratch.succeed("fuzz -t x86_64 --runs 0 -o out -i 1.ll 3.ll");
    assert!(matches!(&corpus()[..], [file] if scratch.read(file).contains("ret i32 3")));
}
