//! A module that is kept for later. A campaign keeps tens of thousands, so each is held as compressed text.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::{Module, Syntax};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PackedModule {
    compressed: Rc<[u8]>,
    syntax: Syntax,
}

impl PackedModule {
    pub fn of(module: &Module) -> Self {
        let compressed = lz4_flex::compress_prepend_size(module.to_string().as_bytes());
        Self { compressed: compressed.into(), syntax: module.syntax }
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8(lz4_flex::decompress_size_prepended(&self.compressed)?)?)
    }

    pub fn unpack(&self) -> Result<Module> {
        Ok(self.syntax.parse(&self.text()?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_comes_back_with_its_debug_information() {
        let mut module = irfuzz_triage::fake::module(&["add", "mul"]);
        module.set_debug_info(true);
        let unpacked = PackedModule::of(&module).unpack().unwrap();
        assert!(unpacked.has_debug_info());
        assert_eq!(unpacked.to_string(), module.to_string());
    }
}
