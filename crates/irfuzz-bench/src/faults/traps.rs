//! A *trap* is an illegal instruction at the start of one of LLVM's functions, so that every call of it crashes.

use anyhow::{Context, Result, bail};
use irfuzz_probe::demangle;
use object::{File, Object, ObjectSegment, ObjectSymbol, SymbolKind};

use super::planting::PlantedFault;

/// X86's `ud2`.
const TRAP: [u8; 2] = [0x0f, 0x0b];

/// Where the library's file has the code at this address.
pub fn file_offset(library: &File, address: u64) -> Result<usize> {
    let segment = library.segments().find(|it| (it.address()..it.address() + it.size()).contains(&address));
    let segment = segment.with_context(|| format!("the library has no code at {address:#x}"))?;
    Ok((segment.file_range().0 + address - segment.address()) as usize)
}

/// A trap in the function that starts at this address. The fault's description is the function's name.
pub fn trap_at(library: &File, address: u64, name: &str) -> Result<PlantedFault> {
    Ok(PlantedFault { offset: file_offset(library, address)?, bytes: TRAP.into(), description: name.into() })
}

/// A trap in each overload of the one function whose demangled name ends with `part`, or else contains it.
pub fn traps_named(library: &[u8], part: &str) -> Result<Vec<PlantedFault>> {
    let library = File::parse(library)?;
    // Demangling every name would take seconds. A mangled name spells out the function's own identifier.
    let identifier = part.rsplit("::").next().unwrap_or(part);
    let mut traps = Vec::new();
    for symbol in library.symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition()) {
        let mangled = symbol.name()?;
        if mangled.contains(identifier) && !mangled.contains(".cold") && demangle(mangled).contains(part) {
            traps.push(trap_at(&library, symbol.address(), &demangle(mangled))?);
        }
    }
    if traps.iter().any(|trap| trap.description.ends_with(part)) {
        traps.retain(|trap| trap.description.ends_with(part));
    }
    let Some(first) = traps.first() else { bail!("no function has `{part}` in its name") };
    if let Some(other) = traps.iter().find(|trap| trap.description != first.description) {
        bail!("`{part}` could be `{}` or `{}`", first.description, other.description);
    }
    Ok(traps)
}
