//! A module that is kept for later. A campaign keeps tens of thousands, and their text takes a fraction of the memory.

use std::rc::Rc;

use anyhow::Result;
use irfuzz_ir::{Module, Syntax};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleText {
    text: Rc<str>,
    syntax: Syntax,
}

impl ModuleText {
    pub fn of(module: &Module) -> Self {
        Self { text: module.to_string().into(), syntax: module.syntax }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn parse(&self) -> Result<Module> {
        Ok(self.syntax.parse(&self.text)?)
    }
}
