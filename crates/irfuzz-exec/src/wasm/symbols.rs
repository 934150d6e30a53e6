//! Reads the symbols of WebAssembly's object files and link maps.

use std::collections::HashMap;

use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef};

use crate::tools::Symbols;

/// Nothing has an address until it is linked.
pub fn object_symbols(object: &[u8]) -> Symbols {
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

/// Only the linker's map has the internal variables. A line of it is an address, an offset, a size and a name.
pub fn variable_addresses(map: &str) -> HashMap<String, u64> {
    let variable = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        Some((words.get(3..)?.join(" "), u64::from_str_radix(words[0], 16).ok()?))
    };
    map.lines().filter_map(variable).collect()
}
