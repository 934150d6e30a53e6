//! The interpreter agrees with the language reference, as seen from the command line.

use std::{collections::BTreeSet, iter};

use irfuzz_ir::{
    AddressSpace, Constant, DataLayout, FloatKind, Function, Intrinsic, Lanes, Scalar, Type,
    interpret::{ArgumentList, Halt, Machine, Program},
};
use irfuzz_llvm::Instrumentation;

use crate::common::{self, Scratch, fixture, for_each_llvm};

/// The verdict on each function of a fixture.
fn verdicts(file: &str, options: &str) -> Vec<String> {
    let file = fixture(&format!("semantics/{file}"));
    let (_, answer) = Scratch::new().repro(&format!("--execute {options} {}", file.display()));
    answer["functions"].as_array().unwrap().iter().map(|it| it["verdict"].as_str().unwrap().into()).collect()
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_function_with_one_right_result_gets_a_verdict() {
    assert_eq!(verdicts("one-right-result.ll", "--llvm 22 -t x86_64"), ["ok"; 13]);
}

#[test]
#[ignore = "needs llvm-19-dev"]
fn a_change_of_sign_that_quiets_a_nan_is_wrong_code() {
    assert_eq!(verdicts("signalling-nan.ll", "--llvm 19 -t x86_64:haswell"), ["wrong-code"; 2]);
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_partial_reduction_that_loses_lanes_is_wrong_code() {
    assert_eq!(verdicts("aarch64-partial-reduce-wide-sve.ll", "--llvm 22 -t aarch64:neoverse-v1"), ["wrong-code"]);
}

#[test]
#[ignore = "needs llvm-19-dev and qemu-user"]
fn an_address_has_an_upper_half() {
    assert_eq!(verdicts("aarch64-umull-after-preindex.ll", "--llvm 19 -t aarch64"), ["wrong-code"]);
}

#[test]
#[ignore = "needs llvm-19-dev and qemu-user"]
fn the_unwinder_clobbers_what_a_real_one_does() {
    assert_eq!(verdicts("s390x-hoist-past-landing-pad.ll", "--llvm 19 -t s390x-linux-gnu"), ["wrong-code"]);
}

#[test]
#[ignore = "needs qemu-user and scripts/install-llvms, with micromamba"]
fn a_path_through_a_declared_function_is_run_on_llvm_17_from_conda_forge() {
    let options = format!("--llvm {} -t aarch64::+mte", common::installed("17"));
    assert_eq!(verdicts("aarch64-tag-loop-clobbers-flags.ll", &options), ["wrong-code"]);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn a_store_to_a_slot_before_its_lifetime_is_not_judged() {
    assert_eq!(verdicts("slot-before-its-lifetime.ll", "--llvm 22 -t x86_64"), ["unchecked"]);
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_vscale_that_does_not_fit_its_type_is_not_wrong_code() {
    let verdicts = verdicts("narrow-vscale.ll", "--llvm 22 -t aarch64::+sve");
    assert!(verdicts == ["ok"] || verdicts == ["unchecked"], "{verdicts:?}");
}

#[test]
#[ignore = "needs llvm-22-dev and qemu-user"]
fn a_poison_tail_is_no_obstacle_to_an_intrinsic_that_does_not_read_it() {
    assert_eq!(verdicts("rvv-poison-tail.ll", "--llvm 22 -t riscv64::+v"), ["ok", "unchecked"]);
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn an_intrinsic_may_get_a_pointer_to_the_end_of_an_object() {
    assert_eq!(verdicts("pointer-past-the-end.ll", "--llvm 22 -t x86_64:x86-64-v3"), ["unchecked"]);
}

/// The names and patterns of `lacking-intrinsics.txt` that hold for this version.
fn listed_as_lacking(major: u32) -> Vec<&'static str> {
    let lines = include_str!("fixtures/semantics/lacking-intrinsics.txt").lines().filter(|it| !it.starts_with('#'));
    let for_version = |word: &'static str| {
        let (name, versions) = word.split_once(':').unwrap_or((word, "-"));
        let (first, last) = versions.split_once('-').unwrap();
        (first.parse().unwrap_or(0)..=last.parse().unwrap_or(u32::MAX)).contains(&major).then_some(name)
    };
    lines.flat_map(str::split_whitespace).filter_map(for_version).collect()
}

fn is_named_by(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
}

/// Each way to give the intrinsic's overloads one of a few types.
fn instances(intrinsic: &Intrinsic) -> impl Iterator<Item = Function> {
    let [float, half] = [FloatKind::Float, FloatKind::Half].map(Scalar::Float);
    let scalars = [Scalar::Int(32), float, Scalar::Pointer(AddressSpace(0)), Scalar::Int(16), half, Scalar::Int(1)];
    // This many lanes can be divided in every way that a signature asks for.
    let types = Vec::from_iter(
        [None, Some(Lanes::fixed(840))].into_iter().flat_map(|it| scalars.map(|scalar| scalar.spread(it))),
    );
    let count = intrinsic.overloads.len() as u32;
    (0..types.len().pow(count)).filter_map(move |choice| {
        let overloads = (0..count).map(|place| types[choice / types.len().pow(place) % types.len()].clone());
        intrinsic.declare(&Vec::from_iter(overloads), AddressSpace(0))
    })
}

/// Whether the interpreter knows what to do with a call, even if that is to find it undefined. The `word` is its
/// first metadata argument.
fn is_interpreted(callee: &Function, word: &str, machine: &Machine) -> bool {
    let mut words = iter::once(word).chain(iter::repeat("fpexcept.strict"));
    let argument = |ty: &Type| match ty {
        _ if *ty == Type::PTR => "ptr %slot".into(),
        _ if *ty == Type::metadata() => format!("metadata !\"{}\"", words.next().unwrap()),
        _ => format!("{ty} zeroinitializer"),
    };
    let arguments = Vec::from_iter(callee.param_types().map(argument)).join(", ");
    let call = format!("call {} {}({arguments})", callee.return_type, callee.name);
    let text = format!("define void @f(...) {{\n%slot = alloca [64 x i8], align 16\n{call}\nret void\n}}");
    let program =
        Program::new(irfuzz_ir::parse(&text).unwrap_or_else(|error| panic!("{call}: {error}")), machine.clone());
    let run = program.run(&program.module().functions[0], &mut |it| Constant::zero(&it.into()), &mut 100_000);
    !matches!(run, Err(Halt::Unsupported(_) | Halt::OutOfFuel))
}

fn the_intrinsics_that_the_interpreter_lacks_are_listed(llvm: Option<&str>) {
    let mut worker = common::worker(llvm, "x86_64", Instrumentation::Off);
    let major = worker.backend().version.major;
    let argument_list = Some(ArgumentList { size: 8, has_va_arg: true });
    let machine = Machine { major, argument_list, ..Machine::new(DataLayout::default()) };
    let names = Vec::from_iter(worker.intrinsic_names().unwrap().generic.into_values());
    let mut lacking = BTreeSet::from_iter(names.iter().map(|name| name.trim_start_matches("llvm.")));
    for intrinsic in worker.intrinsics(names.clone()).unwrap() {
        let words = ["round.tonearest", "oeq", "eq"];
        if instances(&intrinsic).any(|callee| words.iter().any(|word| is_interpreted(&callee, word, &machine))) {
            lacking.remove(intrinsic.name.trim_start_matches("llvm."));
        }
    }

    let listed = listed_as_lacking(major);
    let unlisted = Vec::from_iter(lacking.iter().filter(|name| !listed.iter().any(|it| is_named_by(it, name))));
    let is_outdated = |pattern: &&&str| {
        let mut named =
            names.iter().map(|name| name.trim_start_matches("llvm.")).filter(|it| is_named_by(pattern, it)).peekable();
        named.peek().is_none() || named.any(|name| !lacking.contains(name))
    };
    let outdated = Vec::from_iter(listed.iter().filter(is_outdated));
    assert!(
        unlisted.is_empty() && outdated.is_empty(),
        "LLVM {major}\nnot listed: {unlisted:?}\nnot lacking: {outdated:?}"
    );
}
for_each_llvm!(the_intrinsics_that_the_interpreter_lacks_are_listed);
