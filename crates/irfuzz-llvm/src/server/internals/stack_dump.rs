//! Prints the passes that are running, from the "stack dump" that `llc` shows when it crashes.

use std::iter;

use super::{Cause, symbols};
use crate::server::api::{Api, Ref};

/// A pass manager, its pass, and a pass that that one runs.
const DEPTH: usize = 3;

/// LLVM's `PrettyStackTraceEntry`. Its virtual functions are two destructors and `print`.
#[repr(C)]
struct StackDumpEntry {
    functions: &'static [extern "C" fn(&StackDumpEntry, Ref); 3],
    next: Option<&'static StackDumpEntry>,
}

/// Gives a function that prints the innermost entries, the innermost last. It runs in a signal handler.
///
/// # Safety
/// The function may be called only in a process that is about to die.
pub unsafe fn printer(api: &Api) -> Result<impl Fn() + use<>, Cause> {
    // SAFETY: by the caller's promise. The entries are on the stack below the handler.
    let (head, stream): (extern "C" fn() -> Option<&'static StackDumpEntry>, extern "C" fn() -> Ref) =
        unsafe { (symbols::STACK_DUMP_HEAD.get(api)?, symbols::STANDARD_ERROR.get(api)?) };
    Ok(move || {
        for depth in (0..DEPTH).rev() {
            if let Some(entry) = iter::successors(head(), |entry| entry.next).nth(depth) {
                entry.functions[2](entry, stream());
            }
        }
    })
}
