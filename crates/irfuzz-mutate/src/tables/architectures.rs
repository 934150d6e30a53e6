//! What belongs to some architectures only. These are candidates: each is tried on the backend before it is used,
//! and an architecture that is not named here loses nothing else.

use irfuzz_ir::{AddressSpace, DataLayout, FloatKind};

use super::conventions::{CONVENTIONS, X86};
use crate::features::Feature;

const FLOATS: &[(&[&str], FloatKind)] = &[(X86, FloatKind::X86Fp80), (&["ppc", "powerpc"], FloatKind::PpcFp128)];

/// Address spaces that the data layout does not mention.
const SPACES: &[(&[&str], &[u32])] =
    &[(X86, &[256, 257]), (&["nvptx"], &[1, 3, 4, 5]), (&["r600", "spirv"], &[1, 2, 3, 4])];

const HANDLERS: &[(&[&str], &[&str])] = &[
    (&["riscv"], &[r#""interrupt"="machine""#, r#""interrupt"="supervisor""#, r#""interrupt"="user""#]),
    (&["arm", "thumb"], &[r#""interrupt"="IRQ""#, r#""interrupt"="FIQ""#, r#""interrupt"="SWI""#]),
    (&["mips"], &[r#""interrupt"="sw0""#, r#""interrupt"="eic""#]),
    (&["avr"], &[r#""interrupt""#, r#""signal""#]),
];

pub fn candidate_features(triple: &str, layout: &DataLayout) -> Vec<Feature> {
    let is = |names: &[&str]| names.is_empty() || names.iter().any(|name| triple.starts_with(name));
    let mut spaces = layout.address_spaces();
    spaces.extend(
        SPACES.iter().filter(|(names, _)| is(names)).flat_map(|(_, spaces)| *spaces).copied().map(AddressSpace),
    );
    spaces.sort();
    spaces.dedup();

    let floats = FLOATS.iter().filter(|(names, _)| is(names)).map(|(_, kind)| Feature::Float(*kind));
    let conventions = CONVENTIONS.iter().filter(|row| is(row.architectures)).map(Feature::Convention);
    let accesses = spaces.into_iter().flat_map(|space| [Feature::LoadsFrom(space), Feature::StoresTo(space)]);
    let handlers = HANDLERS.iter().filter(|(names, _)| is(names)).flat_map(|(_, all)| *all).copied();
    floats.chain(conventions).chain(handlers.map(Feature::Handler)).chain(accesses).collect()
}
