//! Tells where LLVM was when it died or got stuck: the running pass, and the functions on its stack.

use std::{collections::HashMap, ffi::c_void, iter, mem};

use cpp_demangle::DemangleOptions;
use irfuzz_probe::{Symbol, Witness};

use super::api::{Api, Ref};
use crate::{SetupError, symbols};

pub struct Backtraces {
    api: &'static Api,
    witness: &'static Witness,
    /// In address order. Filled at the first failure.
    functions: Vec<Symbol<'static>>,
    demangled: HashMap<&'static str, String>,
}

impl Backtraces {
    /// From now on a child that dies prints its running passes, as `llc` does, and records its stack.
    pub fn install(api: &'static Api) -> Result<Self, SetupError> {
        let functions =
            api.library().export(symbols::STACK_DUMP_HEAD).zip(api.library().export(symbols::STANDARD_ERROR));
        let witness = Witness::install(api.library(), move || {
            if let Some((head, stream)) = functions {
                // SAFETY: these are the two functions that it asks for.
                unsafe { print_running_passes(head, stream) };
            }
        })?;
        Ok(Self { api, witness, functions: Vec::new(), demangled: HashMap::new() })
    }

    /// What the last child recorded.
    pub fn take(&mut self) -> Vec<Vec<String>> {
        let stacks = self.witness.take();
        stacks
            .into_iter()
            .map(|stack| stack.into_iter().filter_map(|address| self.function_at(address)).collect())
            .collect()
    }

    fn function_at(&mut self, address: usize) -> Option<String> {
        if self.functions.is_empty() {
            self.functions = self.api.library().image().functions();
        }
        let after = self.functions.partition_point(|function| function.range.start <= address);
        let name = self.functions[..after].last().filter(|function| function.range.contains(&address))?.name;
        Some(self.demangled.entry(name).or_insert_with(|| demangle(name)).clone())
    }
}

/// Without parameters, and without the suffix that an optimiser gives to a part or a copy of a function.
fn demangle(name: &str) -> String {
    let name = name.split('.').next().unwrap_or(name);
    let options = DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(name).ok().and_then(|it| it.demangle_with_options(&options).ok()).unwrap_or(name.into())
}

/// Prints the innermost entries of LLVM's "stack dump", the innermost last. Runs in a signal handler.
///
/// # Safety
/// `head` must be `llvm::SavePrettyStackState`, and `stream` must be `llvm::errs`.
unsafe fn print_running_passes(head: *const c_void, stream: *const c_void) {
    /// LLVM's `PrettyStackTraceEntry`. Its virtual functions are two destructors and `print`.
    #[repr(C)]
    struct Entry {
        functions: &'static [extern "C" fn(&Entry, Ref); 3],
        next: Option<&'static Entry>,
    }
    // SAFETY: by the caller's promise. The entries are on the stack below us.
    let (head, stream) = unsafe {
        let head = mem::transmute::<*const c_void, extern "C" fn() -> Option<&'static Entry>>(head);
        (head(), mem::transmute::<*const c_void, extern "C" fn() -> Ref>(stream))
    };
    for depth in (0..3).rev() {
        if let Some(entry) = iter::successors(head, |entry| entry.next).nth(depth) {
            entry.functions[2](entry, stream());
        }
    }
}
