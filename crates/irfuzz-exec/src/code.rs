//! Reads the machine code of each function of an object file or a program.

use object::{Architecture, File, Object, ObjectSection, ObjectSymbol, SymbolKind};

pub struct FunctionCode<'a> {
    pub name: String,
    pub address: u64,
    pub bytes: &'a [u8],
    /// The number of bytes before the first data, such as a constant pool.
    pub instruction_bytes: usize,
}

impl FunctionCode<'_> {
    pub fn offset_of(&self, address: u64) -> Option<usize> {
        usize::try_from(address.checked_sub(self.address)?).ok().filter(|&offset| offset < self.bytes.len())
    }
}

/// The result is empty in WebAssembly.
pub fn functions(bytes: &[u8]) -> Vec<FunctionCode<'_>> {
    let Ok(file) = File::parse(bytes) else { return Vec::new() };
    // An odd address marks Thumb and microMIPS code.
    let is_marked = matches!(file.architecture(), Architecture::Arm | Architecture::Mips);
    let is_data_mark = |name: &str| name == "$d" || name.starts_with("$d.");
    let mut data: Vec<_> =
        file.symbols().filter(|it| it.name().is_ok_and(is_data_mark)).map(|it| it.address()).collect();
    data.sort();
    let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let functions = symbols.filter_map(|symbol| {
        let address = symbol.address() & !u64::from(is_marked);
        let bytes = file.section_by_index(symbol.section_index()?).ok()?.data_range(address, symbol.size()).ok()??;
        let first_data = data.get(data.partition_point(|&start| start < address));
        let instruction_bytes = first_data.map_or(bytes.len(), |start| bytes.len().min((start - address) as usize));
        let name = String::from_utf8_lossy(symbol.name_bytes().ok()?).into();
        Some(FunctionCode { name, address, bytes, instruction_bytes })
    });
    functions.collect()
}
