//! Instruments a small library whose reads are known. Each test forks, because a process can have only one probe.

use std::{mem, panic, process::Command, sync::Mutex};

use irfuzz_probe::{Hits, Library, Probe, ProbePlan, Reads, Unwinder};
use nix::{
    sys::{
        prctl,
        signal::Signal,
        wait::{WaitStatus, waitpid},
    },
    unistd::{ForkResult, fork},
};

struct Subject {
    library: Library,
    probe: &'static Probe,
    unwinder: &'static Unwinder,
}

impl Subject {
    fn call(&self, name: &str, argument: usize) -> u64 {
        let address = self.library.export(name).unwrap();
        // SAFETY: every function of the fixture has this signature.
        let function: extern "C" fn(usize) -> u64 = unsafe { mem::transmute(address) };
        function(argument)
    }

    fn offsets(&self) -> Vec<u32> {
        self.probe.take().entries.iter().map(|entry| entry.offset).collect()
    }

    fn hits_of_child(&self, name: &str, argument: usize) -> Hits {
        in_child(|| _ = self.call(name, argument));
        self.probe.take()
    }
}

fn in_child(work: impl FnOnce()) -> WaitStatus {
    // SAFETY: `with_subject` lets only one test thread work at a time, so the child finds no lock held.
    match unsafe { fork() }.unwrap() {
        ForkResult::Parent { child } => waitpid(child, None).unwrap(),
        ForkResult::Child => {
            prctl::set_dumpable(false).unwrap();
            let failed = panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err();
            // SAFETY: ends the child without running the test harness's exit code.
            unsafe { libc::_exit(failed.into()) }
        }
    }
}

fn with_subject(reads: Reads, test: impl FnOnce(&Subject)) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let turn = ONE_AT_A_TIME.lock().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("libsubject.so");
    let built = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "-O", "tests/fixtures/subject.rs", "-o"])
        .arg(&path)
        .status();
    let status = in_child(|| {
        assert!(built.unwrap().success());
        // SAFETY: the fixture was built just above.
        let library = unsafe { Library::load(&path) }.unwrap();
        // SAFETY: the closure does nothing.
        let unwinder = unsafe { Unwinder::install(&library, || ()) }.unwrap();
        let mut tables = library.image().objects();
        tables.retain(|object| object.name == "TABLE");
        let is_user = |name: &str| name.contains("read") || name.contains("work_on");
        let plan = ProbePlan::new(library.image(), &tables, is_user, &["work_on"]);
        // SAFETY: only this thread calls the fixture, and its table is constant.
        let probe = unsafe { Probe::attach(&library, plan, reads) }.unwrap();
        probe.arm_all_blocks();
        test(&Subject { library, probe, unwinder });
    });
    drop(turn);
    assert!(matches!(status, WaitStatus::Exited(_, 0)), "{status:?}; run with --nocapture for the cause");
}

#[test]
fn reads_give_the_right_value_and_are_reported_once() {
    for reads in [Reads::Patched, Reads::Faulting] {
        with_subject(reads, |subject| {
            for at in [3, 200, 3, 255, 0] {
                assert_eq!(subject.call("read_table", at), 255 - at as u64);
                assert_eq!(subject.call("read_other", at / 2), 7);
            }
            assert_eq!(subject.offsets(), [3, 200, 255, 0]);

            for at in [10, 20] {
                assert_eq!(subject.call("read_pair_keeping_flags", at), 0x0101 << 16 | (501 - 2 * at as u64));
            }
            assert_eq!(subject.offsets(), [10, 19, 20, 29]);

            let values = [40, 0, 41].map(|at| subject.call("read_before_label", at));
            assert_eq!((values, subject.offsets()), ([1215, 1000, 1214], vec![40, 41]));
        });
    }
}

#[test]
fn a_block_is_reported_once() {
    with_subject(Reads::Patched, |subject| {
        assert_eq!(subject.call("choose", 0), 8);
        let first = subject.probe.take().blocks;
        subject.call("choose", 0);
        assert_eq!(subject.probe.take().blocks, [0; 0]);

        assert_eq!(subject.call("choose", 5), 15);
        let other_arm = subject.probe.take().blocks;
        assert!(!other_arm.is_empty() && other_arm.iter().all(|block| !first.contains(block)));
    });
}

#[test]
fn each_subject_gets_all_of_its_reads() {
    with_subject(Reads::Patched, |subject| {
        [200, 100].into_iter().for_each(|address| subject.probe.add_subject(address));
        assert_eq!(subject.call("work_on_each", 5), 250 + 250 + 249 + 600);
        let Hits { entries, stretches, .. } = subject.probe.take();
        let offsets = |range| entries.iter().map(|entry| entry.offset).collect::<Vec<_>>().drain(range).collect();
        let found: Vec<(_, Vec<_>)> = stretches.into_iter().map(|it| (it.subject, offsets(it.entries))).collect();
        assert_eq!(found, [(None, vec![]), (Some(1), vec![5]), (Some(0), vec![5]), (None, vec![6])]);
    });
}

#[test]
fn children_inherit_only_what_was_committed() {
    with_subject(Reads::Patched, |subject| {
        let first = subject.hits_of_child("read_table", 5);
        let again = subject.hits_of_child("read_table", 5);
        assert_eq!((first.entries.len(), &first.blocks, &first.entries), (1, &again.blocks, &again.entries));

        subject.probe.commit(&first);
        let after = subject.hits_of_child("read_table", 5);
        assert!(after.blocks.is_empty() && after.entries == first.entries);
        assert_eq!(subject.hits_of_child("read_table", 6).entries[0].offset, 6);
    });
}

#[test]
fn a_real_fault_still_kills_the_process_and_is_located() {
    with_subject(Reads::Patched, |subject| {
        let status = in_child(|| _ = subject.call("crash", 0));
        assert!(matches!(status, WaitStatus::Signaled(_, Signal::SIGSEGV, _)), "{status:?}");
        let address = subject.unwinder.take()[0][0];
        let functions = subject.library.image().functions();
        assert!(functions.iter().any(|function| function.range.contains(&address) && function.name.contains("4read")));
    });
}
