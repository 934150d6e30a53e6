//! The matcher tables of real LLVMs decode into the right patterns.

use std::{path::PathBuf, process::Command};

use irfuzz_llvm::{Instrumentation, Selector, Target, Worker};
use irfuzz_patterns::{Catalogue, Format, Survey, Table, TableKind};

use crate::common;

fn start(llvm: Option<&str>, target: &str, selector: Option<Selector>) -> Worker {
    Worker::start(&common::llvm(llvm), &Target { selector, ..target.parse().unwrap() }, Instrumentation::On).unwrap()
}

fn survey(llvm: Option<&str>, target: &str, selector: Option<Selector>) -> Survey {
    start(llvm, target, selector).surveys.measured.take().unwrap().unwrap()
}

/// A table takes a second to decode. So the newest LLVM has all of them checked, and each other one a different sixth.
fn assert_known_counts(llvm: &str) {
    let lines = include_str!("fixtures/pattern-counts.txt").lines().skip(1);
    let rows: Vec<Vec<_>> = lines.map(|line| line.split_whitespace().collect()).collect();
    let version = common::worker(Some(llvm), "x86_64", Instrumentation::Off).backend().version.to_string();
    let counts = rows.iter().find(|row| row[0] == version).expect("the counts are for other releases");
    let count = |survey| Catalogue::new(survey).unwrap().table().patterns().len().to_string();
    let major: usize = version[..2].parse().unwrap();
    let period = if major == 23 { 1 } else { 6 };
    for (target, expected) in rows[0].iter().zip(counts).skip(1 + major % period).step_by(period) {
        let surveys = start(Some(llvm), target, expected.contains('/').then_some(Selector::Global)).surveys;
        let found: Vec<_> = surveys.beside.into_iter().chain(surveys.measured.map(Result::unwrap)).map(count).collect();
        assert_eq!(found.join("/"), *expected, "{target} in {version}");
    }
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-19-dev, llvm-22-dev and scripts/install-llvms"]
fn tables_have_the_known_number_of_patterns() {
    ["16", "19", "22", &common::installed("23")].into_iter().for_each(assert_known_counts);
}

#[test]
#[ignore = "needs scripts/install-llvms, with micromamba"]
fn tables_from_conda_forge_are_decoded_without_headers() {
    ["17", "18", "20", "21"].into_iter().for_each(|major| assert_known_counts(&common::installed(major)));
}

fn values_are_decoded_and_predicates_follow_the_cpu(llvm: Option<&str>) {
    for selector in [Selector::Dag, Selector::Global] {
        let [old, new] =
            ["x86_64:x86-64", "x86_64:haswell"].map(|it| Catalogue::new(survey(llvm, it, Some(selector))).unwrap());
        let emits = |name| new.reachable().filter(|&id| new.pattern(id).instructions == [name]).collect::<Vec<_>>();
        // One adds -1, and the other inverts its operand.
        let (name, operation) = if selector == Selector::Dag { ("BLSR32rr", "add") } else { ("ANDN32rr", "G_XOR") };
        assert!(!emits(name).is_empty() && emits(name).iter().all(|&id| !old.is_reachable(id)), "{selector}");
        for tree in emits(name).iter().map(|&id| new.pattern(id).root.to_string()) {
            assert!(tree.contains(operation) && tree.contains(" -1"), "{tree}");
        }
        for id in emits(name) {
            let (proofs, end) = (old.pattern(id).proofs, old.furthest(id));
            assert!(new.furthest(id) == proofs.last().copied() && end < new.furthest(id), "{selector}");
            assert!(end.is_none_or(|end| proofs.contains(&end)) && (end.is_some() || selector != Selector::Dag));
        }
        assert!(emits("ADD64rr").iter().any(|&id| old.is_reachable(id)), "{selector}");
        if selector == Selector::Dag {
            assert!(emits("MOV32ImmSExti8").iter().all(|&id| new.attributes(id).unwrap().contains(&"minsize")));
            assert!(new.reachable().any(|id| new.attributes(id) == Some(&["optsize"])));
        }
    }
}

common::for_each_llvm!(values_are_decoded_and_predicates_follow_the_cpu);

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn an_unknown_version_is_numbered_from_its_headers() {
    for major in [19, 22] {
        let output = common::output(Command::new(format!("llvm-config-{major}")).arg("--includedir"));
        let headers = [PathBuf::from(output.stdout.trim())];
        assert!(Format::candidates(99, &headers).contains(&Format::of_version(major).unwrap()), "{major}");
    }
    // The newest format's operands, under 19's numbers, do not fit 19's table.
    let bytes = survey(Some("19"), "x86_64", None).bytes;
    assert!(Table::decode(TableKind::Dag, &bytes, &Format::candidates(99, &[])[0]).is_err());
}
