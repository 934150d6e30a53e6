//! Runs LLVM's optimiser, if the library has it.

use std::ffi::c_char;

use super::{
    api::{Api, Bool, Ref, c_string},
    module::LlvmModule,
};
use crate::OptLevel;

/// Runs the pipeline that Clang runs at this level. There is no result if the library has no optimiser.
///
/// # Safety
/// `machine` must be a valid target machine.
pub unsafe fn optimise(api: &Api, module: &LlvmModule, machine: Ref, level: OptLevel) -> Option<()> {
    // As in `opt`, a pass that leaves invalid IR is a failure.
    let pipeline = c_string(&format!("default<{level:?}>,verify"));
    // SAFETY: these are the signatures in LLVM's headers, and the options are ours to free.
    unsafe {
        let create: extern "C" fn() -> Ref = api.optional("LLVMCreatePassBuilderOptions")?;
        let set_slp: extern "C" fn(Ref, Bool) = api.optional("LLVMPassBuilderOptionsSetSLPVectorization")?;
        let run: extern "C" fn(Ref, *const c_char, Ref, Ref) -> Ref = api.optional("LLVMRunPasses")?;
        let dispose: extern "C" fn(Ref) = api.optional("LLVMDisposePassBuilderOptions")?;
        let options = create();
        set_slp(options, 1);
        let error = run(module.raw, pipeline.as_ptr(), machine, options);
        dispose(options);
        error.is_null().then_some(())
    }
}
