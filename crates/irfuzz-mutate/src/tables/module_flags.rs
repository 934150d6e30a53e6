//! The module flags that front ends set. Each applies to a whole module, so the inputs of a batch get the same ones.

use irfuzz_ir::{Metadata, Module, Type};

use crate::{TargetCapabilities, random::Random};

/// How the linker merges a flag. The verifier takes this one for every number.
const MAX: i64 = 7;
/// LLVM takes only this merge behaviour for a profile's summary.
const ERROR: i64 = 1;
/// The chances in a hundred of debug information, and of each flag.
const DEBUG_CHANCE: u32 = 60;
const FLAG_CHANCE: u32 = 30;

/// A key, its values, and the family of the architectures or the part of the triples that have it.
const FLAGS: &[(&str, &[i64], &str)] = &[
    ("PIC Level", &[1, 2], ""),
    ("PIE Level", &[2], ""),
    ("uwtable", &[1, 2], ""),
    ("frame-pointer", &[1, 2], ""),
    ("RtLibUseGOT", &[1], ""),
    ("direct-access-external-data", &[0, 1], ""),
    ("Dwarf Version", &[2, 4, 5, 5], ""),
    ("CodeView", &[1], "windows"),
    ("cfguard", &[1, 2], "windows"),
    ("ehcontguard", &[1], "windows"),
    ("cf-protection-branch", &[1], "x86"),
    ("cf-protection-return", &[1], "x86"),
    ("indirect_branch_cs_prefix", &[1], "x86"),
    ("branch-target-enforcement", &[1], "aarch64"),
    ("sign-return-address", &[1], "aarch64"),
    ("SmallDataLimit", &[8], "riscv"),
];

const PROFILE: &str = "ProfileSummary";
/// The counts of a cold, a usual and a hot function.
const COUNTS: [i64; 3] = [0, 50, 5000];

pub fn add(module: &mut Module, random: &mut Random, capabilities: &TargetCapabilities) {
    let triple = &capabilities.triple;
    let family = capabilities.architecture.map(|it| it.family);
    for (key, values, _) in FLAGS.iter().filter(|(.., owner)| family == Some(owner) || triple.contains(owner)) {
        if random.percent(FLAG_CHANCE) {
            module.set_flag(MAX, key, Metadata::int(&Type::I32, values[random.below(values.len())]));
        }
    }
    module.set_debug_info(random.percent(DEBUG_CHANCE));
    if random.percent(FLAG_CHANCE) {
        add_profile(module);
    }
}

/// With a profile, LLVM optimises cold functions and blocks for size.
fn add_profile(module: &mut Module) {
    let [_, usual, hot] = COUNTS;
    let pair = |key: &str, value| Metadata::Node(vec![key.into(), value]);
    let totals = ["TotalCount", "MaxCount", "MaxInternalCount", "MaxFunctionCount", "NumCounts", "NumFunctions"];
    let totals = totals.map(|key| pair(key, Metadata::int(&Type::I64, hot)));
    // Each gives millionths of the total, the least count among the blocks that make those up, and how many they are.
    let cutoffs = [(990_000, hot), (999_999, usual / 2)].map(|(share, least)| {
        let fields = [(Type::I32, share), (Type::I64, least), (Type::I32, 1)];
        Metadata::Node(fields.map(|(ty, value)| Metadata::int(&ty, value)).into())
    });
    let format = pair("ProfileFormat", "InstrProf".into());
    let details = pair("DetailedSummary", Metadata::Node(cutoffs.into()));
    module.set_flag(ERROR, PROFILE, Metadata::Node([vec![format], totals.into(), vec![details]].concat()));
    for number in 0..module.functions.len() {
        let function = &module.functions[number];
        if function.is_definition() && !function.metadata.has("!prof") {
            let count = Metadata::int(&Type::I64, COUNTS[function.size() % COUNTS.len()]);
            let attachment = module.attachment("!prof", vec!["function_entry_count".into(), count]);
            module.functions[number].metadata.push(attachment);
        }
    }
}

/// Other flags, such as one that names a seed's ABI, stay.
pub fn remove(module: &mut Module) {
    if module.flags().next().is_some() {
        module.retain_flags(|key| key != PROFILE && FLAGS.iter().all(|(ours, ..)| *ours != key));
        module.set_debug_info(false);
    }
}
