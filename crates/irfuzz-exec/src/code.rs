//! Reads the machine code of each function of an object file or a program.

use std::{borrow::Cow, ops::Range};

use object::{Architecture, File, Object, ObjectSection, ObjectSymbol, SectionKind, Symbol, SymbolKind};

pub struct FunctionCode<'a> {
    pub name: Cow<'a, str>,
    pub address: u64,
    pub bytes: &'a [u8],
    /// The stretches of instructions between its data, such as a constant pool. The first starts the function.
    pub instructions: Vec<Range<usize>>,
}

impl FunctionCode<'_> {
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(self.address)?).ok().filter(|&offset| offset < self.bytes.len())
    }
}

/// The functions that have a size, which only ELF gives them. Gives `None` if the file cannot be read, as in WebAssembly.
pub fn functions(object: &[u8]) -> Option<Vec<FunctionCode<'_>>> {
    let file = File::parse(object).ok()?;
    // An odd address marks Thumb and microMIPS code. Only X86 starts a function at one.
    let mode_bit = u64::from(matches!(file.architecture(), Architecture::Arm | Architecture::Mips));
    let mark = |symbol: Symbol| Some(((symbol.section_index()?.0, symbol.address()), marks_data(&symbol)?));
    let mut marks = Vec::from_iter(file.symbols().filter_map(mark));
    marks.sort_by_key(|&(place, _)| place);
    let mut functions = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
        let Some(index) = symbol.section_index() else { continue };
        let section = file.section_by_index(index).ok()?;
        // The symbol of a function may be that of its descriptor, which is data.
        if section.kind() != SectionKind::Text {
            continue;
        }
        let address = symbol.address() & !mode_bit;
        let bytes = section.data_range(address, symbol.size()).ok()??;
        let marks_before = |address| marks.partition_point(|&(place, _)| place < (index.0, address));
        let inside = &marks[marks_before(address)..marks_before(address + symbol.size())];
        let edges = inside.iter().map(|&((_, place), is_data)| ((place - address) as usize, is_data));
        let edges = Vec::from_iter([(0, false)].into_iter().chain(edges).chain([(bytes.len(), true)]));
        // These are the places where code turns to data, or data to code.
        let turns = Vec::from_iter(edges.chunk_by(|a, b| a.1 == b.1).map(|alike| alike[0].0));
        let instructions = turns.chunks_exact(2).map(|turn| turn[0]..turn[1]).collect();
        let name = String::from_utf8_lossy(symbol.name_bytes().ok()?);
        functions.push(FunctionCode { name, address, bytes, instructions });
    }
    Some(functions)
}

/// Whether data or code starts at a *mapping symbol*, as ARM, AArch64 and RISC-V have them. Other symbols give nothing.
fn marks_data(symbol: &Symbol) -> Option<bool> {
    let name = symbol.name().ok().filter(|_| symbol.is_local() && symbol.size() == 0)?;
    match name.get(..2)? {
        "$d" => Some(true),
        "$a" | "$t" | "$x" => Some(false),
        _ => None,
    }
}
