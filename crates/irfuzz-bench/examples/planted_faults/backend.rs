//! Tells a backend's own functions from the rest of LLVM.

use std::ops::Range;

use anyhow::Result;
use irfuzz_llvm::Llvm;
use irfuzz_probe::{ElfSymbol, Image, demangle};
use object::{Object, ObjectSymbol, SymbolKind};
use rustc_hash::FxHashSet;

pub struct BackendFunction<'a> {
    /// Demangled, and without parameters.
    pub name: String,
    pub symbol: ElfSymbol<'a>,
    /// The first is its entry.
    pub blocks: Range<u32>,
}

/// The functions that have the backend in their name, and the static ones of its source files. `image` and `file` are
/// both the LLVM's library.
pub fn own_functions<'a>(
    llvm: &Llvm,
    image: &'a Image,
    file: &object::File,
    backend: &str,
) -> Result<Vec<BackendFunction<'a>>> {
    let local_to_backend = local_to(file, backend);
    let code = llvm.code_map()?;
    let all = code.functions().zip(image.functions());
    let all = all.map(|(id, symbol)| BackendFunction { name: demangle(symbol.name), symbol, blocks: code.blocks(id) });
    Ok(all
        .filter(|it| it.name.contains(backend) || local_to_backend.contains(&(it.symbol.range.start as u64)))
        .collect())
}

/// The addresses of the static functions in the source files that are named for the backend.
fn local_to(file: &object::File, backend: &str) -> FxHashSet<u64> {
    let mut is_in_backend = false;
    let mut addresses = FxHashSet::default();
    for symbol in file.symbols() {
        match symbol.kind() {
            SymbolKind::File => is_in_backend = symbol.name().is_ok_and(|name| name.starts_with(backend)),
            SymbolKind::Text if is_in_backend && symbol.is_local() => _ = addresses.insert(symbol.address()),
            _ => {}
        }
    }
    addresses
}
