//! A shared library as a file: its symbols, segments and bytes. Every address here is relative to the load address.

use std::{fs::File, ops::Range, path::Path};

use memmap2::Mmap;
use object::{
    Architecture, Object, ObjectKind, ObjectSegment, ObjectSymbol, RelocationFlags, SymbolKind, elf::R_X86_64_GLOB_DAT,
    read::elf::ElfFile64,
};

use crate::Error;

/// A named range of a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
}

/// An x86-64 ELF shared library, mapped for reading.
pub struct Image {
    file: Mmap,
}

impl Image {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let unreadable = |cause| Error::Read { path: path.into(), cause };
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: linkers replace a library and do not rewrite it in place; the dynamic loader assumes the same.
        let file = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        match <ElfFile64>::parse(&*file) {
            Ok(elf) if elf.architecture() == Architecture::X86_64 && elf.kind() == ObjectKind::Dynamic => {
                Ok(Self { file })
            }
            _ => Err(Error::NotALibrary(path.into())),
        }
    }

    fn elf(&self) -> ElfFile64<'_> {
        ElfFile64::parse(&*self.file).expect("`open` parsed the same bytes")
    }

    /// The names that the dynamic symbol table defines. They survive stripping.
    pub fn exports(&self) -> Vec<&str> {
        let elf = self.elf();
        elf.dynamic_symbols().filter(ObjectSymbol::is_definition).filter_map(|symbol| symbol.name().ok()).collect()
    }

    /// The data objects of the full symbol table. A stripped library has none.
    pub fn objects(&self) -> Vec<Symbol<'_>> {
        self.symbols(SymbolKind::Data)
    }

    /// The functions of the full symbol table in address order, with one name for each address.
    pub fn functions(&self) -> Vec<Symbol<'_>> {
        let mut functions = self.symbols(SymbolKind::Text);
        functions.sort_by_key(|function| function.range.start);
        functions.dedup_by_key(|function| function.range.start);
        functions
    }

    fn symbols(&self, kind: SymbolKind) -> Vec<Symbol<'_>> {
        self.elf()
            .symbols()
            .filter(|symbol| symbol.kind() == kind && symbol.size() > 0 && symbol.is_definition())
            .filter_map(|symbol| {
                let start = symbol.address() as usize;
                Some(Symbol { name: symbol.name().ok()?, range: start..start + symbol.size() as usize })
            })
            .collect()
    }

    /// What the file holds for a symbol, before any relocation.
    pub fn bytes(&self, symbol: &Symbol) -> &[u8] {
        self.segments().bytes_from(symbol.range.start).get(..symbol.range.len()).unwrap_or_default()
    }

    /// The addresses of the global offset table's pointers to data.
    pub(crate) fn offset_table_slots(&self) -> Vec<usize> {
        let elf = self.elf();
        let relocations = elf.dynamic_relocations().into_iter().flatten();
        relocations
            .filter(|(_, relocation)| relocation.flags() == RelocationFlags::Elf { r_type: R_X86_64_GLOB_DAT })
            .map(|(address, _)| address as usize)
            .collect()
    }

    pub(crate) fn segments(&self) -> Segments<'_> {
        let elf = self.elf();
        Segments(
            elf.segments().filter_map(|segment| Some((segment.address() as usize, segment.data().ok()?))).collect(),
        )
    }
}

/// The loadable parts of an image: where each starts, and its bytes.
pub(crate) struct Segments<'a>(Vec<(usize, &'a [u8])>);

impl<'a> Segments<'a> {
    /// The bytes from `address` to the end of its segment; none if no segment holds it.
    pub fn bytes_from(&self, address: usize) -> &'a [u8] {
        self.0
            .iter()
            .find_map(|(start, bytes)| bytes.get(address.checked_sub(*start)?..).filter(|rest| !rest.is_empty()))
            .unwrap_or_default()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(start, bytes)| *start..start + bytes.len())
    }
}
