//! Reads what an object file or a program defines and needs.

use std::collections::HashMap;

use object::{Object, ObjectSymbol};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolFlags, SymbolInfo, TypeRef};

#[derive(Default)]
pub struct Symbols {
    /// Each with its address.
    pub defined: HashMap<String, u64>,
    pub needed: Vec<String>,
}

impl Symbols {
    pub fn of(file: &[u8]) -> Self {
        if Parser::is_core_wasm(file) {
            return of_webassembly(file);
        }
        let mut symbols = Self::default();
        for symbol in object::File::parse(file).iter().flat_map(|file| file.symbols()) {
            match symbol.name() {
                Ok("") | Err(_) => {}
                Ok(name) if symbol.is_undefined() => symbols.needed.push(name.into()),
                Ok(name) => _ = symbols.defined.insert(name.into(), symbol.address()),
            }
        }
        symbols
    }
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
