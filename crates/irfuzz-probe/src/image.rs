//! Shared libraries as files: their symbols, segments and bytes.
//!
//! The files of an image follow each other in one range of addresses, which is the same wherever they are loaded.
//! Every address here is in that range. With one file, it is relative to the load address.

use std::{
    ffi::CStr,
    fs::File,
    ops::Range,
    path::{Path, PathBuf},
};

use memchr::memmem;
use memmap2::Mmap;
use object::{
    Architecture, Endianness, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SymbolKind,
    elf::{DT_NEEDED, R_X86_64_GLOB_DAT},
    read::elf::{Dyn, ElfFile64},
};

use crate::{Error, memory};

/// A named range of a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElfSymbol<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
}

/// One or more x86-64 ELF shared libraries, mapped for reading.
pub struct Image {
    /// Each with the addresses that it takes up.
    files: Vec<(Mmap, Range<usize>)>,
    paths: Vec<PathBuf>,
}

impl Image {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_all(&[path])
    }

    pub fn open_all(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let mut files = Vec::new();
        let mut start = 0;
        for path in paths.iter().map(AsRef::as_ref) {
            let unreadable = |cause| Error::Read { path: path.into(), cause };
            let file = File::open(path).map_err(unreadable)?;
            // SAFETY: linkers replace a library and do not rewrite it in place; the dynamic loader assumes the same.
            let file = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
            let size = match <ElfFile64>::parse(&*file) {
                Ok(elf) if elf.architecture() == Architecture::X86_64 && elf.kind() == ObjectKind::Dynamic => {
                    elf.segments().map(|segment| segment.address() + segment.size()).max().unwrap_or(0)
                }
                _ => return Err(Error::NotALibrary(path.into())),
            };
            let end = start + memory::whole_pages(size as usize);
            files.push((file, start..end));
            start = end;
        }
        Ok(Self { files, paths: paths.iter().map(|path| path.as_ref().into()).collect() })
    }

    /// Each file, and the address at which it starts.
    fn elves(&self) -> impl Iterator<Item = (ElfFile64<'_>, usize)> {
        let parse = |file| ElfFile64::parse(file).expect("`open_all` parsed the same bytes");
        self.files.iter().map(move |(file, range)| (parse(&file[..]), range.start))
    }

    pub(crate) fn file_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.files.iter().map(|(_, range)| range.clone())
    }

    /// The file that has an address, and that address in the file.
    pub(crate) fn file_at(&self, address: usize) -> Option<(&Path, usize)> {
        let (range, path) = self.file_ranges().zip(&self.paths).find(|(range, _)| range.contains(&address))?;
        Some((path, address - range.start))
    }

    /// The names that the dynamic symbol table defines. They survive stripping.
    pub fn exports(&self) -> Vec<&str> {
        self.dynamic_symbols(true)
    }

    /// The names that the dynamic symbol table leaves to other libraries.
    pub fn imports(&self) -> Vec<&str> {
        self.dynamic_symbols(false)
    }

    fn dynamic_symbols(&self, defined: bool) -> Vec<&str> {
        let mut names = Vec::new();
        for (elf, _) in self.elves() {
            let symbols = elf.dynamic_symbols().filter(|symbol| symbol.is_definition() == defined);
            names.extend(symbols.filter_map(|symbol| symbol.name().ok()));
        }
        names
    }

    /// The file names of the libraries that must be loaded first.
    pub fn dependencies(&self) -> Vec<&str> {
        fn of_file<'a>(elf: &ElfFile64<'a>) -> Option<Vec<&'a str>> {
            let sections = elf.elf_section_table();
            let endian = Endianness::Little;
            let (entries, strings) = sections.dynamic(endian, elf.data()).ok()??;
            let strings = sections.strings(endian, elf.data(), strings).ok()?;
            let needed = entries.iter().filter(|entry| entry.d_tag(endian) == DT_NEEDED);
            needed.map(|entry| str::from_utf8(entry.string(endian, strings).ok()?).ok()).collect()
        }
        self.elves().filter_map(|(elf, _)| of_file(&elf)).flatten().collect()
    }

    /// The data objects of the full symbol table. A stripped library has none.
    pub fn objects(&self) -> Vec<ElfSymbol<'_>> {
        self.symbols(SymbolKind::Data, |_| true)
    }

    /// The functions of the full symbol table in address order, with one name for each address.
    pub fn functions(&self) -> Vec<ElfSymbol<'_>> {
        let mut functions = self.functions_named(|_| true);
        functions.sort_by_key(|function| function.range.start);
        functions.dedup_by_key(|function| function.range.start);
        functions
    }

    /// The wanted functions of the full symbol table, whether or not they are exported.
    pub fn functions_named(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<ElfSymbol<'_>> {
        self.symbols(SymbolKind::Text, is_wanted)
    }

    fn symbols(&self, kind: SymbolKind, is_wanted: impl Fn(&str) -> bool) -> Vec<ElfSymbol<'_>> {
        let mut found = Vec::new();
        for (elf, file_start) in self.elves() {
            let symbols = elf.symbols().filter(|it| it.kind() == kind && it.size() > 0 && it.is_definition());
            found.extend(symbols.filter_map(|symbol| {
                let name = symbol.name().ok()?;
                let start = file_start + symbol.address() as usize;
                is_wanted(name).then(|| ElfSymbol { name, range: start..start + symbol.size() as usize })
            }));
        }
        found
    }

    /// The constant C strings that start with `prefix`. One may be the end of a longer one.
    pub fn strings(&self, prefix: &str) -> Vec<&str> {
        let mut constants = Vec::new();
        for (elf, _) in self.elves() {
            // BOLT renames the original section.
            let sections = elf.sections().filter(|section| section.name().is_ok_and(|name| name.contains(".rodata")));
            constants.extend(sections.filter_map(|section| section.data().ok()));
        }
        let rests =
            constants.into_iter().flat_map(|bytes| memmem::find_iter(bytes, prefix).map(move |start| &bytes[start..]));
        rests.filter_map(|rest| CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()).collect()
    }

    /// What the file holds for a symbol, before any relocation.
    pub fn bytes(&self, symbol: &ElfSymbol) -> &[u8] {
        self.segments().bytes_from(symbol.range.start).get(..symbol.range.len()).unwrap_or_default()
    }

    /// The addresses of the global offset table's pointers to data.
    pub(crate) fn offset_table_slots(&self) -> Vec<usize> {
        let mut slots = Vec::new();
        for (elf, start) in self.elves() {
            let relocations = elf.dynamic_relocations().into_iter().flatten();
            let to_data =
                relocations.filter(|(_, it)| it.flags() == RelocationFlags::Elf { r_type: R_X86_64_GLOB_DAT });
            slots.extend(to_data.map(|(address, _)| start + address as usize));
        }
        slots
    }

    /// The address of each pointer that the loader fills in by a name, and that name.
    pub(crate) fn imported_slots(&self) -> Vec<(usize, &str)> {
        let mut slots = Vec::new();
        for (elf, start) in self.elves() {
            let Some(symbols) = elf.dynamic_symbol_table() else { continue };
            for (address, relocation) in elf.dynamic_relocations().into_iter().flatten() {
                let RelocationTarget::Symbol(index) = relocation.target() else { continue };
                let name = symbols.symbol_by_index(index).and_then(|symbol| symbol.name());
                slots.extend(name.map(|name| (start + address as usize, name)));
            }
        }
        slots
    }

    pub(crate) fn segments(&self) -> Segments<'_> {
        let mut segments = Vec::new();
        for (elf, start) in self.elves() {
            segments.extend(elf.segments().filter_map(|it| Some((start + it.address() as usize, it.data().ok()?))));
        }
        segments.sort_by_key(|(start, _)| *start);
        Segments(segments)
    }
}

/// The loadable parts of an image in address order: where each starts, and its bytes.
pub(crate) struct Segments<'a>(Vec<(usize, &'a [u8])>);

impl<'a> Segments<'a> {
    /// The bytes from `address` to the end of its segment; none if no segment holds it.
    pub fn bytes_from(&self, address: usize) -> &'a [u8] {
        let last_before = self.0[..self.0.partition_point(|(start, _)| *start <= address)].last();
        last_before.and_then(|(start, bytes)| bytes.get(address - start..)).unwrap_or_default()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(start, bytes)| *start..start + bytes.len())
    }
}
