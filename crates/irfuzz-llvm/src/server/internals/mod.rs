//! Every use of LLVM's C++ internals: mangled names, the layouts of objects, and the numbering of enums.
//!
//! None of it is stable, and a mangled name does not even fix a return type. So each use runs first in a child that
//! may die, and its answer is checked: see `checks` and `survey`. Nothing here is called unless it passed.

pub mod machine;
pub mod names;
pub mod options;
pub mod signatures;
pub mod stack_dump;
pub mod symbols;

use std::slice;

use serde::{Deserialize, Serialize};

use self::signatures::Reading;
use super::api::Api;
use crate::{Capability, Loss};

/// What passed its check. It is the same for every worker of one LLVM.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub working: Vec<Capability>,
    pub losses: Vec<Loss>,
    /// How to read the descriptors of intrinsics.
    pub reading: Option<Reading>,
}

impl Checked {
    pub fn has(&self, capability: Capability) -> bool {
        self.working.contains(&capability)
    }
}

/// Why an internal cannot be used, as the end of a sentence for the user.
pub type Cause = String;

/// A C++ function of the library.
pub struct Function {
    /// As the user is told it.
    name: &'static str,
    /// What its mangled name starts with.
    prefix: &'static str,
}

impl Function {
    /// The mangled name and the address of each function that this stands for.
    fn all<'a>(&self, api: &'a Api) -> impl Iterator<Item = (&'a str, usize)> + use<'a> {
        let prefix = self.prefix;
        api.functions().filter(move |(name, _)| name.starts_with(prefix))
    }

    pub fn address(&self, api: &Api) -> Result<usize, Cause> {
        self.all(api).next().map(|(_, address)| address).ok_or_else(|| format!("this LLVM lacks {}", self.name))
    }

    /// # Safety
    /// `F` must be a pointer to a function with this one's signature, or the process must be free to die.
    unsafe fn get<F>(&self, api: &Api) -> Result<F, Cause> {
        // SAFETY: by the caller's promise.
        self.address(api).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// For when it crashed, or gave a wrong answer.
    pub fn misbehaves(&self) -> Cause {
        format!("this LLVM's {} does not behave as irfuzz expects", self.name)
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
struct StringRef(*const u8, usize);

impl StringRef {
    fn new(text: &str) -> Self {
        Self(text.as_ptr(), text.len())
    }

    /// # Safety
    /// It must lead to that many bytes.
    unsafe fn copy(self) -> String {
        // SAFETY: by the caller's promise. An empty one may be null.
        let bytes = if self.1 == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, self.1) } };
        String::from_utf8_lossy(bytes).into()
    }
}
