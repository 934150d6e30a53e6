//! A C++ function that is found by its mangled name, and the strings that such functions take.

use std::slice;

use crate::server::api::Api;

/// Why an internal cannot be used, as the end of a sentence for the user.
pub type Cause = String;

/// A C++ function of the library.
pub struct CxxFunction {
    /// As the user is told it.
    pub(super) name: &'static str,
    /// What its mangled name starts with.
    pub(super) prefix: &'static str,
}

impl CxxFunction {
    /// The mangled name and the address of each function that this stands for.
    pub fn all<'a>(&self, api: &'a Api) -> impl Iterator<Item = (&'a str, usize)> + use<'a> {
        let prefix = self.prefix;
        api.functions().filter(move |(name, _)| name.starts_with(prefix))
    }

    pub fn address(&self, api: &Api) -> Result<usize, Cause> {
        self.all(api).next().map(|(_, address)| address).ok_or_else(|| format!("this LLVM lacks {}", self.name))
    }

    /// # Safety
    /// `F` must be a pointer to a function with this one's signature, or the process must be free to die.
    pub unsafe fn get<F>(&self, api: &Api) -> Result<F, Cause> {
        // SAFETY: by the caller's promise.
        self.address(api).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// The cause to give when the function crashed, or gave a wrong answer.
    pub fn misbehaves(&self) -> Cause {
        format!("this LLVM's {} does not behave as irfuzz expects", self.name)
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct StringRef(*const u8, usize);

impl StringRef {
    pub fn new(text: &str) -> Self {
        Self(text.as_ptr(), text.len())
    }

    /// # Safety
    /// It must lead to that many bytes.
    pub unsafe fn copy(self) -> String {
        // SAFETY: by the caller's promise. An empty one may be null.
        let bytes = if self.1 == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, self.1) } };
        String::from_utf8_lossy(bytes).into()
    }
}
