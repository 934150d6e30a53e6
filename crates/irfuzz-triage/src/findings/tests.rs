//! The store and its examinations, on a fake compiler.

use std::{fs, sync::Arc, time::Duration};

use irfuzz_exec::Mismatch;
use irfuzz_ir::Module;
use irfuzz_llvm::{Backend, Limits};
use tempfile::TempDir;

use super::{Failure, Finding, FindingStore, Folder, Known, Provenance, Status, Urgency};
use crate::{
    Class, Classified, ExaminationOptions,
    fake::{self, FakeToolchain, HANG_SLICES},
    oracles::execution,
};

fn options() -> ExaminationOptions {
    let limits = Limits { time: Duration::from_secs(20), ..Limits::default() };
    ExaminationOptions { limits, clock: irfuzz_llvm::Clock::Wall, reduction_time: Duration::MAX }
}

fn store_with(inputs: &[Module]) -> (TempDir, FindingStore) {
    let directory = tempfile::tempdir().unwrap();
    let store = FindingStore::open(directory.path().into(), directory.path().join(".excused"), Arc::new(FakeToolchain))
        .unwrap();
    inputs.iter().for_each(|input| store.record(fake::failure(&input.to_string())).unwrap());
    (directory, store)
}

/// Each finding, with its best input.
fn examined(directory: &TempDir, store: &FindingStore) -> Vec<(Finding, Module)> {
    while store.examine_next(options(), |_| true).unwrap() {}
    store.flush().unwrap();
    let input = |folder: Folder| irfuzz_ir::parse(&fs::read_to_string(folder.best_input()).unwrap()).unwrap();
    Folder::all_in(directory.path()).unwrap().into_iter().map(|(folder, finding)| (finding, input(folder))).collect()
}

#[test]
fn a_crash_in_any_position_is_one_finding_of_one_instruction() {
    let inputs = [["udiv", "add", "mul"], ["add", "udiv", "mul"], ["add", "mul", "udiv"]].map(|it| fake::module(&it));
    for first in 0..inputs.len() {
        let (directory, store) = store_with(&[&inputs[first..], &inputs[..first]].concat());
        let [(finding, reduced)] = &examined(&directory, &store)[..] else { panic!("there is not one finding") };
        assert_eq!((finding.count, finding.details.status), (3, Status::Confirmed));
        assert!(reduced.size() == 2 && reduced.to_string().contains("udiv"), "{reduced}");
    }
}

#[test]
fn two_crashes_are_two_findings() {
    let (directory, store) = store_with(&[fake::module(&["udiv"]), fake::module(&["urem"])]);
    let mut signatures: Vec<_> = examined(&directory, &store).into_iter().map(|(it, _)| it.signature).collect();
    signatures.sort();
    assert_eq!(signatures, ["Fake: cannot expand udiv", "Fake: cannot expand urem"]);
}

#[test]
fn one_generic_message_is_a_finding_for_each_operation() {
    let (directory, store) = store_with(&[fake::module(&["add", "and"]), fake::module(&["ashr", "add"])]);
    let mut findings = examined(&directory, &store);
    findings.sort_by_key(|(finding, _)| finding.signature.clone());
    let signatures = Vec::from_iter(findings.iter().map(|(it, _)| it.signature.strip_prefix(&it.family).unwrap()));
    assert_eq!(signatures, [" [and]", " [ashr]"]);
    assert!(findings.iter().all(|(it, _)| it.family == "CodeGen: cannot legalise this operator"));
}

#[test]
fn a_frequent_bug_does_not_mask_a_rare_one() {
    let [frequent, rare] = [["add", "and"], ["add", "ashr"]].map(|it| fake::module(&it).to_string());
    let (directory, store) = store_with(&[]);
    let mut examinations = 0;
    for hit in 0..1000 {
        store.record(fake::failure(if hit == 900 { &rare } else { &frequent })).unwrap();
        examinations += usize::from(store.examine_next(options(), |_| true).unwrap());
    }
    let mut counts = Vec::from_iter(examined(&directory, &store).into_iter().map(|(finding, _)| finding.count));
    counts.sort();
    assert_eq!((counts, examinations), (vec![1, 999], 5));
}

#[test]
fn every_novel_failure_of_the_sweep_is_saved_since_it_comes_only_once() {
    let inputs = ["add", "mul", "shl", "sub", "xor"].map(|other| fake::module(&[other, "ashr"]).to_string());
    for (provenance, saved) in [(Provenance::Generated, 2), (Provenance::Sweep, inputs.len())] {
        let (_directory, store) = store_with(&[]);
        inputs.iter().for_each(|input| store.record(fake::failure(input).with_provenance(provenance)).unwrap());
        assert_eq!(store.waiting().len(), saved);
    }
}

#[test]
fn a_failure_on_ordinary_ir_is_examined_before_a_smaller_odd_one() {
    let odd = fake::module(&["udiv"]).to_string().replace("i32", "i7");
    let (directory, store) = store_with(&[irfuzz_ir::parse(&odd).unwrap(), fake::module(&["add", "urem"])]);
    let first = Folder(directory.path().join(store.waiting().remove(0).id));
    assert!(std::fs::read_to_string(first.input()).unwrap().contains("urem"));
}

#[test]
fn a_sample_outlasts_its_run() {
    let (directory, store) = store_with(&[fake::module(&["and"]), fake::module(&["ashr"])]);
    drop(store);
    assert_eq!(Folder::all_in(directory.path()).unwrap().len(), 1);
    let resumed =
        FindingStore::open(directory.path().into(), directory.path().join(".excused"), Arc::new(FakeToolchain))
            .unwrap();
    assert_eq!(examined(&directory, &resumed).len(), 2);
    assert!(Folder::samples_in(directory.path()).unwrap().is_empty());
}

#[test]
fn a_known_line_matches_a_signature_a_family_or_the_id_of_either() {
    let (directory, store) = store_with(&[fake::module(&["and"])]);
    let (pending_id, pending) = store.met().remove(0);
    let (finding, _) = examined(&directory, &store).remove(0);
    for line in [&finding.signature, &finding.family, &finding.id(), &pending_id] {
        let known = Known::parse(line);
        assert!(!known.is_new(&finding.id(), &finding) && !known.is_new(&pending_id, &pending), "{line}");
    }
    let sibling = Known::parse(&format!("{} [ashr]", finding.family));
    assert!(sibling.is_new(&finding.id(), &finding) && sibling.is_undecided(&pending_id, &pending));
    assert!(Known::parse("Fake: cannot expand udiv").is_new(&pending_id, &pending));
}

#[test]
fn a_failure_that_needs_two_functions_keeps_just_those() {
    let batch = Module::link(&[["shl"], ["add"], ["lshr"]].map(|it| fake::module(&it)));
    let (directory, store) = store_with(&[batch]);
    let [(finding, reduced)] = &examined(&directory, &store)[..] else { panic!("there is not one finding") };
    assert_eq!((finding.details.status, reduced.definitions().count()), (Status::Confirmed, 2));
}

#[test]
fn a_hang_is_confirmed_in_slices_and_survives_an_abandoned_examination() {
    let (directory, store) = store_with(&[fake::module(&["add", "sdiv"])]);
    let id = store.waiting().remove(0).id;
    let begin = || store.begin(&id, options()).unwrap();
    let advance = |examination| store.advance(examination, Duration::MAX);

    let paused = begin().and_then(advance).unwrap();
    assert!(paused.activity() == "confirming" && begin().is_none());
    store.abandon(paused);
    assert!(!store.met()[0].1.is_bug());

    let mut unfinished = begin();
    let mut slices = 0;
    while let Some(examination) = unfinished {
        unfinished = advance(examination);
        slices += 1;
    }
    let (finding, reduced) = examined(&directory, &store).remove(0);
    assert_eq!((slices, &finding.class, finding.is_bug(), reduced.size()), (HANG_SLICES, &Class::Hang, true, 2));
}

#[test]
fn a_slow_input_is_dropped_but_does_not_hide_a_hang_beside_it() {
    let (directory, store) = store_with(&[fake::module(&["srem"])]);
    assert!(examined(&directory, &store).is_empty());
    for instructions in [["srem", "sdiv"], ["sdiv", "srem"]] {
        let (directory, store) = store_with(&[fake::module(&instructions)]);
        let (finding, input) = examined(&directory, &store).remove(0);
        assert!(finding.is_bug() && input.to_string().contains("sdiv"));
    }
}

#[test]
fn a_hang_that_a_campaign_had_no_time_for_is_confirmed_later() {
    let (directory, store) = store_with(&[]);
    for instruction in ["srem", "sdiv"] {
        let input = fake::module(&[instruction]).to_string();
        store.record(fake::failure(&input).with_provenance(Provenance::Unfinished)).unwrap();
    }
    let [(finding, input)] = &examined(&directory, &store)[..] else { panic!("only one of them hangs") };
    assert!(finding.is_bug() && input.to_string().contains("sdiv"));
}

#[test]
fn wrong_code_is_saved_although_it_has_all_that_a_confirmed_finding_has() {
    let (directory, store) = store_with(&[]);
    let record = |instructions: &[&str]| {
        let (module, target) = (fake::module(instructions), "fake".parse().unwrap());
        let mut mismatch = Mismatch::default();
        mismatch.function = "@f".into();
        let classified = Classified { report: execution::report(&module, mismatch, &target, "Fake"), excuse: None };
        let backend = Backend::unknown(fake::VERSION, "Fake", "fake");
        store.record(Failure::new(module.to_string().as_bytes(), classified, &target, &backend)).unwrap();
    };
    record(&["or"]);
    let (folder, mut finding) = Folder::all_in(directory.path()).unwrap().remove(0);
    finding.details.status = Status::Confirmed;
    finding.details.cause = Some(Default::default());
    folder.save(&finding).unwrap();
    store.reload().unwrap();
    ["mul", "udiv", "shl"].into_iter().for_each(|other| record(&["or", other]));
    assert_eq!(Vec::from_iter(store.waiting().iter().map(|it| it.urgency)), [Urgency::Explained; 3]);
}
