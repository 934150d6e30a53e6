//! Finds the code and the data in the object files that LLVM writes.

use object::{
    File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget, Section, SectionKind,
    SymbolKind,
};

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
    let Ok(file) = File::parse(object) else { return Vec::new() };
    let named = file.sections().filter(is_code_or_data).filter_map(|section| {
        let is_code = section.kind() == SectionKind::Text;
        Some((NamedBytes { name: section.name().ok()?, bytes: section.data().ok()? }, is_code))
    });
    named.filter(|(section, _)| !section.bytes.is_empty()).collect()
}

/// A line for each relocation of those sections, in order. Each starts with the relocation's type and a colon.
pub fn relocations(object: &[u8]) -> Vec<String> {
    let Ok(file) = File::parse(object) else { return Vec::new() };
    let mut lines = Vec::new();
    for section in file.sections().filter(is_code_or_data) {
        let name = section.name().unwrap_or_default();
        for (offset, relocation) in section.relocations() {
            let target = target_of(&relocation, &file).unwrap_or_default();
            lines.push(format!("type {}: {target} at {name}+{offset:#x}", type_of(&relocation)));
        }
    }
    lines.sort();
    lines
}

fn is_code_or_data(section: &Section) -> bool {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyString, Text, Tls};
    matches!(section.kind(), Text | Data | ReadOnlyData | ReadOnlyString | Tls)
}

fn type_of(relocation: &Relocation) -> u32 {
    match relocation.flags() {
        RelocationFlags::Elf { r_type } => r_type.0,
        RelocationFlags::MachO { r_type, .. } => r_type.0.into(),
        RelocationFlags::Coff { typ } => typ.0.into(),
        _ => 0,
    }
}

/// A local symbol is given by its place, since the assembler makes up the names of some.
fn target_of(relocation: &Relocation, file: &File) -> Option<String> {
    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
    let symbol = file.symbol_by_index(index).ok()?;
    let (base, offset) = match symbol.section_index().filter(|_| symbol.is_local()) {
        Some(section) => (file.section_by_index(section).ok()?.name().ok()?, symbol.address()),
        None => (symbol.name().ok()?, 0),
    };
    Some(format!("{base}{:+}", relocation.addend().wrapping_add_unsigned(offset)))
}
