//! The module flags that front ends set. Each applies to a whole module, so the inputs of a batch get the same ones.

use irfuzz_ir::{Metadata, Module, Type};

use crate::{TargetCapabilities, random::Random};

/// How the linker merges a flag. The verifier takes this one for all of them.
const MAX: i64 = 7;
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

pub fn add(module: &mut Module, random: &mut Random, capabilities: &TargetCapabilities) {
    let triple = &capabilities.triple;
    let family = capabilities.architecture.map(|it| it.family);
    for (key, values, _) in FLAGS.iter().filter(|(.., owner)| family == Some(owner) || triple.contains(owner)) {
        if random.percent(FLAG_CHANCE) {
            module.set_flag(MAX, key, Metadata::int(&Type::I32, values[random.below(values.len())]));
        }
    }
    module.set_debug_info(random.percent(DEBUG_CHANCE));
}

/// Other flags, such as one that names a seed's ABI, stay.
pub fn remove(module: &mut Module) {
    if module.flags().next().is_some() {
        module.retain_flags(|key| FLAGS.iter().all(|(ours, ..)| *ours != key));
        module.set_debug_info(false);
    }
}
