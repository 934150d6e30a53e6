//! A module of the loaded LLVM.

use std::{ffi::c_int, iter, ptr};

use super::{
    api::{Api, Ref},
    child::exit,
};

const VERIFIER_RETURNS_STATUS: c_int = 2;
const ERROR: c_int = 0;
const WARNING: c_int = 1;

/// A module has a context of its own, so that nothing carries over from one input to the next.
pub struct LlvmModule {
    api: &'static Api,
    context: Ref,
    pub raw: Ref,
}

impl LlvmModule {
    /// Parses and verifies.
    pub fn read(api: &'static Api, input: &[u8]) -> Result<Self, String> {
        let module = Self::parse(api, input)?;
        module.verify().map(|()| module)
    }

    pub fn parse(api: &'static Api, input: &[u8]) -> Result<Self, String> {
        // SAFETY: it takes nothing.
        let mut parsed = Self { api, context: unsafe { (api.LLVMContextCreate)() }, raw: ptr::null_mut() };
        // SAFETY: the context is valid, and it will own the module.
        unsafe {
            (api.LLVMContextSetDiagnosticHandler)(parsed.context, report, api);
            parsed.raw = api.parse_ir(parsed.context, input)?;
        }
        Ok(parsed)
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut error = ptr::null_mut();
        // SAFETY: the module is valid, and `error` is ours to free.
        unsafe {
            let failed = (self.api.LLVMVerifyModule)(self.raw, VERIFIER_RETURNS_STATUS, &mut error) != 0;
            let message = self.api.take(error);
            if failed { Err(message) } else { Ok(()) }
        }
    }

    pub fn definitions(&self) -> Vec<Ref> {
        let api = self.api;
        let some = |function: Ref| (!function.is_null()).then_some(function);
        // SAFETY: the module is valid, and so is each function that it lists.
        unsafe {
            iter::successors(some((api.LLVMGetFirstFunction)(self.raw)), |&it| some((api.LLVMGetNextFunction)(it)))
                .filter(|&function| (api.LLVMIsDeclaration)(function) == 0)
                .collect()
        }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is valid, and the buffer is ours to free.
        unsafe { self.api.take_buffer((self.api.LLVMWriteBitcodeToMemoryBuffer)(self.raw)) }
    }

    pub fn print(&self) -> String {
        let api = self.api;
        // SAFETY: the module is valid, and the string is ours to free.
        unsafe {
            (api.LLVMStripModuleDebugInfo)(self.raw);
            api.take((api.LLVMPrintModuleToString)(self.raw))
        }
    }
}

/// Ends the process at the first error. From LLVM 23 on the default is to print it and go on.
extern "C" fn report(diagnostic: Ref, api: &'static Api) {
    // SAFETY: LLVM passes a valid diagnostic, and its description is ours to free.
    let describe = || unsafe { api.take((api.LLVMGetDiagInfoDescription)(diagnostic)) };
    // SAFETY: as above.
    match unsafe { (api.LLVMGetDiagInfoSeverity)(diagnostic) } {
        ERROR => {
            eprintln!("error: {}", describe());
            exit(1)
        }
        WARNING => eprintln!("warning: {}", describe()),
        _ => {}
    }
}

impl Drop for LlvmModule {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the context or its module any more.
        unsafe { (self.api.LLVMContextDispose)(self.context) }
    }
}
