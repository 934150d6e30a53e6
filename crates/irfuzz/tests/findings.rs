//! What a campaign makes of a failure, and `findings`.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::Value;

use crate::common::{self, Scratch, case, files_in};

fn only_folder(scratch: &Scratch) -> PathBuf {
    let [folder] = &files_in(scratch.path("out/findings"))[..] else { panic!("{:?}", scratch.findings("")) };
    folder.clone()
}

/// Makes the installation `other` of one version's library, with this script as its `llc`.
fn install_with_llc(scratch: &Scratch, version: &str, script: &str) {
    scratch.write("other/bin/llc", format!("#!/bin/bash\n{script}\n"));
    fs::set_permissions(scratch.path("other/bin/llc"), fs::Permissions::from_mode(0o700)).unwrap();
    fs::create_dir(scratch.path("other/lib")).unwrap();
    fs::copy(common::llvm(Some(version)).library(), scratch.path("other/lib/libLLVM.so")).unwrap();
}

/// Files a crash of LLVM 22, whose `llc` succeeds unless this condition of Bash holds.
fn fuzz_crash_that_llc_has_if(condition: &str) -> Scratch {
    let (scratch, seed) = (Scratch::new(), common::fixture("faults/one-bug/nontemporal-add.ll"));
    install_with_llc(&scratch, "22", &format!("[[ $1 == --version || {condition} ]] || exit 0\nexec llc-22 \"$@\""));
    scratch.succeed(&format!("fuzz -t x86_64:alderlake --llvm other --runs 0 -o out -i {}", seed.display()));
    scratch
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-19-dev and llvm-22-dev"]
fn a_failure_becomes_one_reduced_report_that_llc_reproduces() {
    let (scratch, seed) = (Scratch::new(), case("wasm-half-variable-insert"));
    scratch.write("wider.ll", scratch.read(&seed).replace("<3 x", "<7 x"));
    scratch.succeed(&format!("fuzz -t wasm32:bleeding-edge --llvm 22 --runs 0 -o out -i {seed}"));
    scratch.succeed("fuzz -t wasm64:bleeding-edge --llvm 22 --runs 0 -o out -i wider.ll");
    let (folder, finding) = (only_folder(&scratch), scratch.findings("--llvm 16,19").remove(0));
    assert_eq!(
        (&finding["count"], &finding["status"], &finding["llc_reproduces"]),
        (&2.into(), &"confirmed".into(), &true.into())
    );
    assert!(
        finding["instructions"].as_u64() <= Some(3)
            && finding["trend"].as_str().unwrap().contains("regression after 16")
    );

    let report = scratch.read(folder.join("report.md"));
    for part in [
        scratch.read(folder.join("reduced.ll")).trim(),
        finding["command"].as_str().unwrap().strip_prefix("/usr/lib/llvm-22/bin/").unwrap(),
        "- 16.0.6: ok",
        "#0 ",
        "A fuzzer found",
    ] {
        assert!(report.contains(part), "{part}\n{report}");
    }
    // The test fails where the bug is, and passes where it is not.
    for (version, passes) in [(22, false), (16, true)] {
        let output = common::run_lit_test(&folder.join("test.ll"), version);
        assert_eq!(
            (output.status == Some(0), output.stderr.contains("Do not know how")),
            (passes, !passes),
            "{}",
            output.stderr
        );
    }
}

#[test]
#[ignore = "needs llvm-16-dev and llvm-22-dev"]
fn a_version_is_not_right_if_only_its_llc_fails() {
    let (scratch, seed) = (Scratch::new(), case("wasm-half-variable-insert"));
    scratch.succeed(&format!("fuzz -t wasm32:bleeding-edge --llvm 22 --runs 0 -o out -i {seed}"));
    // The library is 16's, which compiles the input. The `llc` beside it gives 16's version, and fails as 22's does.
    install_with_llc(&scratch, "16", "[[ $1 == --version ]] && exec llc-16 --version\nexec llc-22 \"$@\"");
    let finding = scratch.findings("--llvm other").remove(0);
    assert_eq!(finding["versions"]["16.0.6"], finding["class"], "{finding:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_crash_that_llc_has_only_with_a_poisoned_heap_gets_a_command_and_a_test_that_poison_it() {
    let scratch = fuzz_crash_that_llc_has_if("$MALLOC_PERTURB_");
    let (folder, finding) = (only_folder(&scratch), scratch.findings("").remove(0));
    assert!(finding["llc_reproduces"] == true && finding["needs_poisoned_heap"] == true, "{finding:#}");
    for (file, start) in [("report.md", "```sh\n"), ("test.ll", "; RUN: ")] {
        let text = scratch.read(folder.join(file));
        assert!(text.contains(&format!("{start}env MALLOC_PERTURB_=165 llc -mtriple")), "{text}");
    }
    assert!(common::run_lit_test(&folder.join("test.ll"), 22).stderr.contains("Stack dump"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_test_of_a_crash_that_llc_survives_runs_irfuzz_too() {
    let scratch = fuzz_crash_that_llc_has_if("0 == 1");
    let test = only_folder(&scratch).join("test.ll");
    let text = scratch.read(&test);
    let run = text.lines().find_map(|it| it.strip_prefix("; RUN: irfuzz repro --llvm llc ")).expect(&text);
    let (status, json) = scratch.repro(&format!("--llvm other {}", run.replace("%s", test.to_str().unwrap())));
    assert!(status == Some(1) && json["class"] == "crash", "{json:#}");
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_verifier_sees_what_compiles() {
    let scratch = Scratch::new();
    scratch.succeed(&format!("fuzz -t x86_64-linux-gnu --llvm 22 --runs 0 -o out -i {}", case("x86-vaarg-verifier")));
    let found = scratch
        .findings("")
        .into_iter()
        .find(|it| it["signature"].as_str().unwrap().contains("killed virtual register"));
    assert!(found.unwrap()["llc_args"].as_array().unwrap().contains(&"-verify-machineinstrs".into()));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn llc_confirms_a_diagnostic_although_it_goes_on_to_another_failure() {
    let scratch = Scratch::new();
    let body = "%a = alloca [1024 x i8], addrspace(5)\nret ptr addrspace(5) %a";
    scratch.write("guarded.ll", format!("define ptr addrspace(5) @f() safestack sspstrong {{\n{body}\n}}\n"));
    scratch.succeed("fuzz -t amdgcn-amd-amdhsa:gfx942 --llvm 22 --operations paper --runs 0 -o out -i guarded.ll");
    let finding = scratch.findings("").remove(0);
    assert!(finding["status"] == "confirmed" && finding["llc_reproduces"] == true, "{finding:#}");
}

#[test]
fn only_a_new_bug_fails_a_nightly_job() {
    let scratch = Scratch::new();
    let nightly = format!(
        "fuzz -t aarch64 -global-isel --runs 0 -o out --fail-on-new -i {}",
        case("aarch64-gisel-asm-memory-result")
    );
    let first = scratch.run(&nightly);
    assert!(first.status == Some(1) && first.stderr.contains("new: crash-"), "{}", first.stderr);
    assert_eq!(scratch.run("findings out --fail-on-new").status, Some(1));

    let signatures = scratch.succeed("findings out --signatures").stdout;
    scratch.write("known.txt", format!("\u{feff}{}\r\n# Reported.\r\n", signatures.trim()));
    scratch.succeed(&format!("{nightly} --known known.txt"));
    scratch.succeed("findings out --fail-on-new --known known.txt");
}

#[test]
fn what_was_left_pending_is_examined_later_and_what_does_not_recur_is_flaky() {
    let scratch = Scratch::new();
    let fuzz = "fuzz -t aarch64 -global-isel --runs 0 -o out";
    for (input, status) in [(None, "confirmed"), (Some("define void @f() {\n  ret void\n}"), "flaky")] {
        scratch.succeed(&format!("{fuzz} --triage-share 0 -i {}", case("aarch64-gisel-asm-memory-result")));
        assert_eq!(scratch.findings("")[0]["status"], "pending");
        let folder = only_folder(&scratch);
        // This is what a failure that the instrumentation caused looks like.
        input.iter().for_each(|text| std::fs::write(folder.join("input.ll"), text).unwrap());
        scratch.succeed(if input.is_some() { "findings out --examine" } else { fuzz });
        let finding = scratch.findings("").remove(0);
        assert_eq!((&finding["status"], &finding["new"]), (&status.into(), &input.is_none().into()));
        let folder = only_folder(&scratch);
        assert_eq!(folder.join("report.md").exists(), input.is_none());
        std::fs::remove_dir_all(folder).unwrap();
    }
}

#[test]
fn an_input_that_is_merely_slow_is_no_hang() {
    let scratch = Scratch::new();
    scratch.write("slow.ll", "define <2048 x i64> @f(<2048 x i64> %a) {\n  %b = udiv <2048 x i64> %a, %a\n  %c = mul <2048 x i64> %a, %a\n  ret <2048 x i64> %c\n}");
    scratch.succeed("fuzz -t riscv64 --runs 0 --timeout 10ms --triage-share 0 -o out -i slow.ll");
    assert_eq!(scratch.findings("")[0]["class"], "hang");
    assert_eq!(scratch.findings("--examine --timeout 10m"), [] as [Value; 0]);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_hang_is_confirmed_between_batches_by_the_next_run() {
    let scratch = Scratch::new();
    let fuzz = "fuzz -t riscv64-linux-gnu --llvm 22 --timeout 300ms -o out";
    scratch.succeed(&format!("{fuzz} --runs 0 --triage-share 0 -i {}", case("riscv-select-mask-hang")));
    let pending = scratch.findings("").remove(0);
    assert!(pending["class"] == "hang" && pending["status"] == "pending", "{pending}");
    scratch.succeed(&format!("{fuzz} --time 1s --seed 1"));
    let is_confirmed_hang =
        |it: &Value| it["class"] == "hang" && it["status"] == "confirmed" && it["llc_reproduces"] == true;
    assert!(scratch.findings("").iter().any(is_confirmed_hang), "{:#?}", scratch.findings(""));
}
