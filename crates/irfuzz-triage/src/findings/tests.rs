//! The store and its examinations, on a fake compiler.

use std::{fs, sync::Arc, time::Duration};

use irfuzz_ir::Module;
use irfuzz_llvm::Limits;
use tempfile::TempDir;

use super::{ExaminationOptions, Finding, FindingStore, Folder, Status};
use crate::{
    Class,
    fake::{self, FakeToolchain, HANG_SLICES},
};

fn options() -> ExaminationOptions {
    let limits = Limits { time: Duration::from_secs(20), ..Limits::default() };
    ExaminationOptions { toolchain: Arc::new(FakeToolchain), limits, reduction_time: Duration::MAX }
}

fn store_with(inputs: &[Module]) -> (TempDir, FindingStore) {
    let directory = tempfile::tempdir().unwrap();
    let store = FindingStore::open(directory.path().into(), fake::VERSION).unwrap();
    inputs.iter().for_each(|input| store.record(fake::failure(&input.to_string())).unwrap());
    (directory, store)
}

/// Each finding, with its best input.
fn examined(directory: &TempDir, store: &FindingStore) -> Vec<(Finding, Module)> {
    while store.examine_next(&options(), |_| true).unwrap() {}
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
fn a_smaller_input_replaces_a_pending_one_and_a_larger_does_not() {
    let [large, small] = [fake::module(&["add", "udiv"]), fake::module(&["udiv"])];
    let (directory, store) = store_with(&[large.clone(), small.clone(), large.clone()]);
    let (folder, _) = Folder::all_in(directory.path()).unwrap().remove(0);
    assert_eq!(fs::read_to_string(folder.input()).unwrap(), small.to_string());
    assert!(store.knows(&fake::failure(&large.to_string())));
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
    let begin = || store.begin(&id, &options()).unwrap();
    let advance = |examination| store.advance(examination, Duration::MAX).unwrap();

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
