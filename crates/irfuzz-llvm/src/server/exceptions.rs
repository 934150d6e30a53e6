//! Makes a C++ exception end a child as it ends `llc`.
//!
//! LLVM catches nothing, but the C++ library throws, as when a vector gets a negative size. In `llc` the process then
//! aborts at the throw, with the exception's name and the whole stack. Rust's `main` would catch it, and lose both.

use std::arch::naked_asm;

type Work<'a> = &'a mut dyn FnMut();

/// Whatever `work` throws finds no handler, so the process aborts with its stack intact.
pub fn without_unwinding(mut work: Work) {
    extern "C-unwind" fn run(work: &mut Work) {
        work()
    }
    call_from_last_frame(&mut work, run)
}

/// This frame has no unwind information, so the search for a handler ends here.
// SAFETY: it passes its first argument on, keeps the stack aligned, and changes no callee-saved register.
#[unsafe(naked)]
extern "C" fn call_from_last_frame(work: &mut Work, run: extern "C-unwind" fn(&mut Work)) {
    naked_asm!("push rax", "call rsi", "pop rax", "ret")
}
