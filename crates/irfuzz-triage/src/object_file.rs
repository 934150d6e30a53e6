//! Finds the code and the data in the object files that LLVM writes.

use std::fmt;

use object::{
    File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget, Section, SectionKind,
};

#[derive(Clone, Copy)]
pub struct SectionBytes<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub is_code: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RelocationEntry<'a> {
    pub section: &'a str,
    pub offset: u64,
    kind: u32,
    /// The target. A local symbol is given by its section, since the assembler makes up the names of some.
    pub base: &'a str,
    addend: i64,
    pub is_to_global: bool,
}

/// The sections of code and of variables, and their relocations in order.
pub struct ObjectContents<'a> {
    sections: Vec<SectionBytes<'a>>,
    pub relocations: Vec<RelocationEntry<'a>>,
}

impl<'a> ObjectContents<'a> {
    /// Reads an ELF, Mach-O or COFF object.
    pub fn read(object: &'a [u8]) -> Option<Self> {
        let file = File::parse(object).ok()?;
        let mut sections = Vec::new();
        let mut relocations = Vec::new();
        for section in file.sections().filter(is_code_or_data) {
            let name = section.name().ok()?;
            sections.push(SectionBytes {
                name,
                bytes: section.data().ok()?,
                is_code: section.kind() == SectionKind::Text,
            });
            for (offset, relocation) in section.relocations() {
                let (base, place, is_to_global) = target_of(&relocation, &file).unwrap_or_default();
                let addend = relocation.addend().wrapping_add_unsigned(place);
                let kind = type_of(&relocation);
                relocations.push(RelocationEntry { section: name, offset, kind, base, addend, is_to_global });
            }
        }
        sections.retain(|section| !section.bytes.is_empty());
        relocations.sort();
        Some(Self { sections, relocations })
    }

    /// Each section of either object, with the one of that name in the other. One that an object lacks is empty there.
    pub fn pair_sections(&self, other: &Self) -> Vec<(SectionBytes<'a>, SectionBytes<'a>)> {
        let emptied = |section| SectionBytes { bytes: &[], ..section };
        let mut unpaired = other.sections.clone();
        let mut pairs = Vec::new();
        for &section in &self.sections {
            let twin = unpaired.iter().position(|it| it.name == section.name);
            pairs.push((section, twin.map_or(emptied(section), |at| unpaired.remove(at))));
        }
        pairs.extend(unpaired.into_iter().map(|section| (emptied(section), section)));
        pairs
    }
}

/// A relocation's type and target, as in `type 4: f-4`.
impl fmt::Display for RelocationEntry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "type {}: {}{:+}", self.kind, self.base, self.addend)
    }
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

/// The name of a global symbol or of a local one's section, the offset from that, and whether it is the former.
fn target_of<'a>(relocation: &Relocation, file: &File<'a>) -> Option<(&'a str, u64, bool)> {
    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
    let symbol = file.symbol_by_index(index).ok()?;
    Some(match symbol.section_index().filter(|_| symbol.is_local()) {
        Some(section) => (file.section_by_index(section).ok()?.name().ok()?, symbol.address(), false),
        None => (symbol.name().ok()?, 0, true),
    })
}
