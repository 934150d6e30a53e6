//! The worker: what it measures, and what it survives.

use std::{collections::BTreeSet, fs, thread, time::Duration};

use irfuzz_llvm::{Compilation, Ending, FailureLog, Instrumentation, Outcome, Selector, Target, Trace, Worker};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::common::{self, Scratch, fixture};

const ADD: &[u8] = b"define i32 @f(i32 %a, i32 %b) {\n  %c = add i32 %a, %b\n  ret i32 %c\n}";
const MULTIPLY: &[u8] = b"define i32 @f(i32 %a, i32 %b) {\n  %c = mul i32 %a, %b\n  ret i32 %c\n}";

fn start(llvm: Option<&str>, target: &str, selector: Option<Selector>, instrumentation: Instrumentation) -> Worker {
    let target = Target { selector, ..target.parse().unwrap() };
    Worker::start(&common::llvm(llvm), &target, instrumentation).unwrap()
}

fn joined(run: Compilation) -> Trace {
    let all = |part: fn(&Trace) -> &Vec<u32>| run.coverage.traces().flat_map(part).copied().collect();
    Trace { blocks: all(|trace| &trace.blocks), entries: all(|trace| &trace.entries), ..Trace::default() }
}

fn failure(worker: &mut Worker, name: &str) -> FailureLog {
    match worker.compile(&fs::read(fixture(name)).unwrap()).unwrap().outcome {
        Outcome::Failed(failure) => failure,
        other => panic!("{name} gave {other:?}"),
    }
}

#[test]
#[ignore = "needs llvm-16-dev and scripts/install-llvms"]
fn patched_reads_equal_faulting_reads() {
    ["16", &common::installed("23")].map(Some).into_iter().for_each(assert_patches_are_true);
}

fn assert_patches_are_true(llvm: Option<&str>) {
    let scratch = Scratch::new();
    scratch
        .succeed(&format!("gen -t aarch64 --operations paper --seed 1 --count 4 -o in {}", common::llvm_option(llvm)));
    // An old GlobalISel gives up on most generated modules before it reads its table.
    let files = common::files_in(scratch.path("in")).into_iter().chain([fixture("execute/right.ll")]);
    let inputs: Vec<_> = files.map(|path| fs::read(path).unwrap()).collect();
    for selector in [Selector::Dag, Selector::Global] {
        let [patched, faulting] = [Instrumentation::On, Instrumentation::Unpatched].map(|instrumentation| {
            let mut worker = start(llvm, "aarch64", Some(selector), instrumentation);
            assert_eq!(worker.backend().table_selector, Some(selector));
            inputs.iter().flat_map(|input| joined(worker.compile(input).unwrap()).entries).collect::<BTreeSet<_>>()
        });
        assert!(patched.len() > 1000, "{selector}: {}", patched.len());
        assert!(patched == faulting, "{selector}: {} against {}", patched.len(), faulting.len());
    }
}

fn a_crash_uses_up_no_coverage_and_loses_none(llvm: Option<&str>) {
    let mut worker = start(llvm, "aarch64-linux-gnu", Some(Selector::Global), Instrumentation::On);
    let first = joined(worker.compile(ADD).unwrap());
    assert!(first.blocks.len() > 1000 && !first.entries.is_empty());

    let crasher = fs::read(fixture("cases/aarch64-gisel-asm-memory-result.ll")).unwrap();
    let [once, twice] = [(); 2].map(|()| worker.compile(&crasher).unwrap());
    assert!(
        matches!(twice.outcome, Outcome::Failed(FailureLog { ending: Ending::Signal(_), .. })),
        "{:?}",
        twice.outcome
    );
    let [once, twice] = [once, twice].map(joined);
    assert!(once.blocks.iter().filter(|block| twice.blocks.contains(block)).count() > 50);

    let again = joined(worker.compile(ADD).unwrap());
    assert!(again.entries == first.entries && again.blocks.iter().all(|block| !first.blocks.contains(block)));
    assert!(!joined(worker.compile(MULTIPLY).unwrap()).blocks.is_empty());
}

fn each_function_of_a_batch_has_its_own_trace(llvm: Option<&str>) {
    let mut worker = start(llvm, "s390x", None, Instrumentation::On);
    let [add, multiply] = [ADD, MULTIPLY].map(|text| irfuzz_ir::parse(str::from_utf8(text).unwrap()).unwrap());
    let batch = irfuzz_ir::Module::link([&add, &multiply, &add, &multiply]).to_string();
    let traces = worker.compile(batch.as_bytes()).unwrap().coverage.functions;
    assert!(traces.len() == 4 && traces[1].entries == traces[3].entries && traces[1].entries != traces[2].entries);
    assert!(traces[1].blocks.len() > traces[3].blocks.len(), "{} blocks are new", traces[3].blocks.len());

    let failing = irfuzz_ir::parse(&fs::read_to_string(fixture("failures/bad-assembly.ll")).unwrap()).unwrap();
    let batch = format!("{}\n{failing}", batch.replace("@f", "@earlier"));
    assert_eq!(worker.compile(batch.as_bytes()).unwrap().coverage.last_function, Some(4));
}

#[test]
fn a_pass_on_the_whole_module_is_not_credited_to_the_last_function() {
    let mut worker = start(None, "aarch64 -enable-machine-outliner", None, Instrumentation::On);
    let code = common::llvm(None).code_map().unwrap();
    let outliner: Vec<_> = code.functions().filter(|&it| code.name(it).contains("MachineOutliner::")).collect();
    let enters_outliner =
        |trace: &Trace| outliner.iter().any(|&it| trace.blocks.iter().any(|block| code.blocks(it).contains(block)));
    let coverage = worker.compile(ADD).unwrap().coverage;
    assert!(enters_outliner(&coverage.module) && !enters_outliner(&coverage.functions[0]));
}

common::for_each_llvm!(a_crash_uses_up_no_coverage_and_loses_none, each_function_of_a_batch_has_its_own_trace);

#[test]
fn a_worker_outlives_an_exit_runaway_memory_and_running_out_of_time() {
    let mut worker = start(None, "x86_64", None, Instrumentation::On);
    let exit = failure(&mut worker, "failures/bad-assembly.ll");
    assert_eq!(exit.ending, Ending::Exit(1));
    assert!(exit.message.contains("no such instruction"), "{}", exit.message);

    worker.limits.memory = 100 << 20;
    assert_eq!(failure(&mut worker, "failures/huge-vector.ll").ending, Ending::OutOfMemory);
    (worker.limits.memory, worker.limits.time) = (8 << 30, Duration::from_millis(100));
    assert_eq!(failure(&mut worker, "failures/huge-vector.ll").ending, Ending::OutOfTime);

    worker.limits = Default::default();
    assert!(matches!(worker.compile(b"not IR").unwrap().outcome, Outcome::Invalid(_)));
    assert!(matches!(worker.compile(ADD).unwrap().outcome, Outcome::Done(())));
}

#[test]
fn a_worker_that_is_paused_while_it_forks_leaves_no_child_stopped() {
    let mut worker = start(None, "x86_64", None, Instrumentation::Off);
    worker.limits.time = Duration::from_secs(1);
    let group = Pid::from_raw(fs::read_to_string("/proc/thread-self/children").unwrap().trim().parse().unwrap());
    // Each failure makes the worker fork again, and the pause comes at another moment each time.
    for delay in (0..2000).step_by(20).map(Duration::from_micros) {
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                [Signal::SIGSTOP, Signal::SIGCONT].map(|signal| killpg(group, signal).unwrap())
            });
            assert_eq!(failure(&mut worker, "failures/bad-assembly.ll").ending, Ending::Exit(1));
        });
    }
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_endless_loop_in_llvm_is_cut_short() {
    let mut worker = start(Some("22"), "riscv64-linux-gnu", None, Instrumentation::On);
    worker.limits.time = Duration::from_secs(1);
    assert_eq!(failure(&mut worker, "cases/riscv-select-mask-hang.ll").ending, Ending::OutOfTime);
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn table_sizes_are_those_of_the_paper() {
    for (target, size) in [("mips64:mips64r6", 54_044), ("s390x:z16", 53_271), ("ve", 71_577)] {
        assert_eq!(start(Some("16"), target, None, Instrumentation::On).backend().table_size, size, "{target}");
    }
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn a_table_is_found_even_if_the_selector_can_compile_next_to_nothing() {
    assert_eq!(
        start(Some("16"), "riscv64", Some(Selector::Global), Instrumentation::On).backend().table_size,
        1_209_000
    );
}
