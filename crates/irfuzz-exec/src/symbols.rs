//! Reads what an object file or a program defines and needs.

use irfuzz_ir::Symbol;
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashMap;
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef};

#[derive(Default)]
pub struct Symbols {
    /// Each with its address.
    pub defined: FxHashMap<String, u64>,
    pub needed: Vec<String>,
}

impl Symbols {
    pub fn of(file: &[u8]) -> Self {
        if Parser::is_core_wasm(file) {
            return of_webassembly(file);
        }
        let mut symbols = Self::default();
        for symbol in object::File::parse(file).iter().flat_map(|file| file.symbols()) {
            match String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()) {
                name if name.is_empty() => {}
                name if symbol.is_undefined() => symbols.needed.push(name.into()),
                name => _ = symbols.defined.insert(name.into(), symbol.address()),
            }
        }
        symbols
    }
}

/// What an object file calls a symbol of the IR that has been given the prefix.
pub fn linked_name(symbol: &Symbol, prefix: &str) -> String {
    let symbol = symbol.with_prefix(prefix);
    let mut bytes = Vec::new();
    let mut rest = symbol.as_str().trim_matches('"').as_bytes();
    while let Some((&first, after)) = rest.split_first() {
        let escaped = || u8::from_str_radix(str::from_utf8(after.get(..2)?).ok()?, 16).ok();
        let (byte, length) = match (first, after) {
            (b'\\', [b'\\', ..]) => (first, 2),
            (b'\\', _) => escaped().map_or((first, 1), |byte| (byte, 3)),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    // This byte only asks LLVM not to mangle the name.
    String::from_utf8_lossy(bytes.strip_prefix(b"\x01").unwrap_or(&bytes)).into()
}

/// Nothing has an address until it is linked.
fn of_webassembly(object: &[u8]) -> Symbols {
    let mut symbols = Symbols::default();
    for payload in Parser::new(0).parse_all(object).map_while(Result::ok) {
        match payload {
            Payload::ImportSection(imports) => {
                let imports = imports.into_iter().map_while(Result::ok);
                symbols.needed.extend(imports.filter(|it| matches!(it.ty, TypeRef::Func(_))).map(|it| it.name.into()));
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Linking(linking) = section.as_known() else { continue };
                for subsection in linking.subsections().map_while(Result::ok) {
                    let Linking::SymbolTable(table) = subsection else { continue };
                    symbols.defined.extend(table.into_iter().map_while(Result::ok).filter_map(definition));
                }
            }
            _ => {}
        }
    }
    symbols
}

fn definition(symbol: SymbolInfo) -> Option<(String, u64)> {
    match symbol {
        SymbolInfo::Func { flags, name: Some(name), .. } | SymbolInfo::Data { flags, name, .. } => {
            (!flags.contains(SymbolFlags::UNDEFINED)).then(|| (name.into(), 0))
        }
        _ => None,
    }
}
