//! `findings --mark`, and what becomes of a mark.

use crate::common::{Scratch, case};

#[test]
fn a_mark_clears_a_job_and_outlasts_examining_resuming_and_merging() {
    let scratch = Scratch::new();
    let fuzz = format!("fuzz -t aarch64 -global-isel --runs 0 -i {} -o", case("aarch64-gisel-asm-memory-result"));
    scratch.succeed(&format!("{fuzz} out --triage-share 0"));
    let id = scratch.names_in("out/findings").remove(0);
    assert!(scratch.succeed("findings out").stdout.starts_with("bugs: 0\npending: 1\n"));
    scratch.succeed(&format!("findings out --mark {id} filed --note #1234"));
    scratch.succeed(&format!("{fuzz} out --fail-on-new"));
    scratch.succeed(&format!("{fuzz} other"));
    scratch.succeed("merge out -o other");
    let listed = scratch.succeed("findings other --fail-on-new --state filed --grep 1234").stdout;
    assert!(listed.starts_with("bugs: 1\n") && listed.contains("filed: #1234"), "{listed}");
    assert!(scratch.findings("--state new").is_empty() && scratch.findings("--grep 4321").is_empty());

    // The later mark stands, whichever directory has it.
    scratch.succeed(&format!("findings other --mark {} new", scratch.names_in("other/findings")[0]));
    scratch.succeed("merge out -o other");
    assert_eq!(scratch.run("findings other --fail-on-new").status, Some(1));
}

#[test]
fn a_marked_finding_is_listed_last_and_a_wrong_mark_is_refused() {
    let scratch = Scratch::with_output("format-1");
    let first = scratch.findings("").remove(0)["id"].take();
    scratch.succeed(&format!("findings out --mark {} wont-fix", first.as_str().unwrap()));
    let last = scratch.findings("").pop().unwrap();
    assert!(last["id"] == first && last["state"] == "wont-fix" && last["new"] == false, "{last:#}");
    assert!(scratch.refuse("findings out --mark crash-0 filed").contains("has no finding `crash-0`"));
    assert!(scratch.refuse(&format!("findings out --mark {} done", first.as_str().unwrap())).contains("wont-fix"));
}
