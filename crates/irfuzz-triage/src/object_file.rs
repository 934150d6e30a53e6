//! Finds the code and the data in the object files that LLVM writes.

use object::{File, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

/// A function or a section.
pub struct NamedBytes<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// The functions that have a size, which only ELF gives them.
pub fn functions(object: &[u8]) -> Vec<NamedBytes<'_>> {
    let Ok(file) = File::parse(object) else { return Vec::new() };
    let with_code = |symbol: object::Symbol<'_, '_>| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        // An odd address marks Thumb and microMIPS code. Only X86 starts a function at one.
        let is_marked = matches!(file.architecture(), object::Architecture::Arm | object::Architecture::Mips);
        let address = symbol.address() & !u64::from(is_marked);
        Some((symbol.index(), section.data_range(address, symbol.size()).ok()??))
    };
    let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let named = |(index, bytes)| Some(NamedBytes { name: file.symbol_by_index(index).ok()?.name().ok()?, bytes });
    symbols.filter_map(with_code).filter_map(named).collect()
}

/// The sections of code and of variables that are not empty, each with whether it has code.
pub fn sections(object: &[u8]) -> Vec<(NamedBytes<'_>, bool)> {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text, Tls};
    let Ok(file) = File::parse(object) else { return Vec::new() };
    let wanted = file.sections().filter(|it| matches!(it.kind(), Text | Data | ReadOnlyData | ReadOnlyString | Tls));
    let named =
        wanted.filter_map(|it| Some((NamedBytes { name: it.name().ok()?, bytes: it.data().ok()? }, it.kind() == Text)));
    named.filter(|(section, _)| !section.bytes.is_empty()).collect()
}
