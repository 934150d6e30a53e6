//! An LLVM whose C++ internals are not as we expect costs one feature and one warning.
//!
//! irfuzz finds each internal in the symbol table, so a copy of a library with one entry changed stands in for an LLVM
//! that has dropped that function or changed what it does. LLVM's own calls do not go through that table.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
};

use object::{Object, ObjectSection, ObjectSymbol};

use crate::common::{self, Scratch};

/// This target is quick to start, and has types that depend on the hardware mode.
const USUAL: &str = "loongarch64";
const GLOBAL: &str = "mipsel -global-isel";

/// Parts of mangled names, the target that needs them, and a part of the warning.
const INTERNALS: [(&[&str], &str, &str); 25] = [
    (&["2cl23ParseCommandLineOptions"], USUAL, "only the options in -help-hidden"),
    (&["7codegen20RegisterCodeGenFlagsC"], USUAL, "llc's own options"),
    (&["7codegen20RegisterCodeGenFlagsC", "7codegen17RegisterMTuneFlagC"], USUAL, "llc's own options"),
    (&["33InitTargetOptionsFromCodeGenFlags"], USUAL, "llc's own options"),
    (&["7codegen21setFunctionAttributes"], USUAL, "llc's own options"),
    (&["21RegisterTargetMachineI"], USUAL, "llc's own options"),
    (&["19addPassesToEmitFile"], USUAL, "the IR verifier does not run"),
    (&["20SavePrettyStackState"], USUAL, "do not name their pass"),
    (&["_ZN4llvm4errsEv"], USUAL, "do not name their pass"),
    (&["28getIntrinsicInfoTableEntries"], USUAL, "no intrinsic is called"),
    (&["22getArchTypeForLLVMName"], USUAL, "own intrinsics are not called"),
    (&["17getArchTypePrefix"], USUAL, "own intrinsics are not called"),
    (&["6TripleC2ERKNS_5TwineE"], USUAL, "which extensions its CPU has"),
    (&["15MCSubtargetInfo13checkFeatures"], USUAL, "which extensions its CPU has"),
    (&["6SDNode16getOperationName"], USUAL, "without its patterns"),
    (&["3EVT12getEVTString"], USUAL, "without its patterns"),
    // Either of the two will do.
    (&["12SelectionDAG8LegalizeEv", "12SelectionDAG22AssignTopologicalOrder"], USUAL, "without its patterns"),
    (&["InstrNameIndices"], USUAL, "without its patterns"),
    (&["16SelectionDAGISel16SelectCodeCommon"], USUAL, "some patterns lack their types"),
    (&["21getValueTypeForHwMode"], USUAL, "some patterns lack their types"),
    (&["3LLT5print"], GLOBAL, "some patterns lack their types"),
    (&["13FPPassManager13runOnFunction"], USUAL, "compiled one at a time"),
    (&["13FPPassManager14doFinalization"], USUAL, "compiled one at a time"),
    (&["14TargetLowering20SimplifyDemandedBits"], USUAL, "illegal types are not known"),
    (&["17getTypeConversion"], USUAL, "illegal types are not known"),
];

/// An `Elf64_Sym`: the offset of its name, 4 other bytes, its address and its size.
type Entry = [u8; 24];

struct Symbol {
    name: String,
    position: u64,
    entry: Entry,
}

fn symbols(bytes: &[u8]) -> Vec<Symbol> {
    let file = object::File::parse(bytes).unwrap();
    let (table, _) = file.section_by_name(".symtab").unwrap().file_range().unwrap();
    let read = |symbol: object::Symbol| {
        let position = table + (symbol.index().0 * size_of::<Entry>()) as u64;
        let entry = *bytes[position as usize..].first_chunk().unwrap();
        Symbol { name: symbol.name().unwrap().into(), position, entry }
    };
    file.symbols().map(read).collect()
}

/// `damage` is given an entry to change, and that of a function which aborts. Two tests share the internals, and
/// `first` says where this one starts.
fn break_every_other(first: usize, damage: fn(&mut Entry, &Entry)) {
    let (scratch, original) = (Scratch::new(), common::llvm(Some(&common::installed("23"))));
    let bytes = fs::read(original.library()).unwrap();
    scratch.write("libLLVM.so", &bytes);
    let (copy, symbols) = (File::options().write(true).open(scratch.path("libLLVM.so")).unwrap(), symbols(&bytes));
    let aborts = symbols.iter().find(|it| it.name.starts_with("_ZN4llvm25llvm_unreachable_internal")).unwrap();

    for (number, (parts, target, expected)) in INTERNALS.into_iter().enumerate().skip(first).step_by(2) {
        let broken: Vec<_> = symbols.iter().filter(|it| parts.iter().any(|part| it.name.contains(part))).collect();
        assert!(!broken.is_empty(), "{parts:?}");
        for symbol in &broken {
            let mut entry = symbol.entry;
            damage(&mut entry, &aborts.entry);
            copy.write_all_at(&entry, symbol.position).unwrap();
        }
        let words = format!("fuzz -t {target} --llvm libLLVM.so --runs 30 --seed 1 --triage-share 0 -o {number}");
        let mut command = scratch.command(common::IRFUZZ, &words);
        let run = common::output(command.env("LD_LIBRARY_PATH", original.library().parent().unwrap()));
        let warnings: Vec<_> = run.stderr.lines().filter(|line| line.starts_with("warning")).collect();
        assert!(run.status == Some(0) && warnings.len() == 1, "{parts:?}\n{}", run.stderr);
        assert!(warnings[0].contains(expected), "{parts:?}\n{}", run.stderr);
        assert!(!["{ ", "Some(", "Signal("].iter().any(|dump| run.stderr.contains(dump)), "{}", run.stderr);
        let stats = scratch.json(common::files_in(scratch.path(format!("{number}/targets")))[0].join("stats.json"));
        assert!(stats["runs"] == 30 && stats["corpus"] != 0 && stats["invalid"] == 0, "{parts:?}\n{stats}");
        broken.iter().for_each(|symbol| copy.write_all_at(&symbol.entry, symbol.position).unwrap());
    }
}

#[test]
#[ignore = "needs scripts/install-llvms"]
fn a_campaign_goes_on_without_an_internal_that_is_missing() {
    break_every_other(0, |entry, _| entry[..4].fill(0));
}

#[test]
#[ignore = "needs scripts/install-llvms"]
fn a_campaign_goes_on_without_an_internal_that_crashes() {
    break_every_other(1, |entry, aborts| entry[8..].copy_from_slice(&aborts[8..]));
}

#[test]
fn every_function_that_irfuzz_calls_is_among_those_that_are_broken() {
    let source = include_str!("../../irfuzz-llvm/src/server/internals/symbols.rs");
    let names: Vec<_> = source.split('"').filter(|literal| literal.starts_with("_Z")).collect();
    let parts = || INTERNALS.iter().flat_map(|(parts, ..)| parts.iter());
    // One name is there only to be left out.
    let unbroken: Vec<_> = names.iter().filter(|name| !parts().any(|part| name.contains(part))).collect();
    assert_eq!(unbroken, [&"_ZN4llvm13TargetMachine19"]);
}
