//! Does the work of `llc` in this process. LLVM may end the process at any point.

use std::{
    ffi::{CString, c_int},
    iter, ptr,
};

use irfuzz_probe::Probe;

use super::{
    api::{Api, Ref, c_string},
    child::exit_at_once,
};
use crate::{
    ASSEMBLING, Emit, Outcome, Target,
    protocol::{Answer, Job},
};

const DEFAULT_MODEL: c_int = 0;
const ASSEMBLY: c_int = 0;
const OBJECT: c_int = 1;
const VERIFIER_RETURNS_STATUS: c_int = 2;

pub struct Compiler {
    api: &'static Api,
    backend: Ref,
    triple: CString,
    machine: Ref,
    /// Is told the functions of each module, if it is set.
    pub probe: Option<&'static Probe>,
}

impl Compiler {
    /// LLVM's options are global, so a process can make only one compiler. The triple must be a known one.
    pub fn new(api: &'static Api, target: &Target) -> Self {
        let (triple, backend) = api.look_up(&target.triple).expect("the triple was checked");
        let arguments: Vec<CString> = ["llc"].into_iter().chain(target.library_options()).map(c_string).collect();
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        // SAFETY: `pointers` leads to that many strings, and LLVM copies what it keeps.
        unsafe { (api.LLVMParseCommandLineOptions)(pointers.len() as c_int, pointers.as_ptr(), c"".as_ptr()) };
        let mut compiler = Self { api, backend, triple: c_string(&triple), machine: ptr::null_mut(), probe: None };
        compiler.machine = compiler.create_machine(target);
        compiler
    }

    fn create_machine(&self, target: &Target) -> Ref {
        // SAFETY: `backend` is a registered target, and the strings outlive the call.
        unsafe {
            (self.api.LLVMCreateTargetMachine)(
                self.backend,
                self.triple.as_ptr(),
                c_string(&target.cpu).as_ptr(),
                c_string(&target.features.join(",")).as_ptr(),
                target.opt_level as c_int,
                target.relocation_model.map_or(DEFAULT_MODEL, |model| model as c_int),
                target.code_model.map_or(DEFAULT_MODEL, |model| model as c_int),
            )
        }
    }

    pub fn backend_name(&self) -> String {
        self.api.backend_name(self.backend)
    }

    pub fn intrinsic_prefix(&self) -> Option<String> {
        super::names::intrinsic_prefix(self.api, self.backend)
    }

    pub fn triple(&self) -> String {
        self.triple.to_string_lossy().into_owned()
    }

    pub fn data_layout(&self) -> String {
        let api = self.api;
        // SAFETY: `machine` is valid, and the string is ours to free.
        unsafe { api.take((api.LLVMCopyStringRepOfTargetData)((api.LLVMCreateTargetDataLayout)(self.machine))) }
    }

    pub fn run(&self, job: &Job) -> Outcome<Answer> {
        let result = match job {
            Job::Compile(input, emit) => Module::read(self.api, input).map(|module| self.compile(&module, *emit)),
            Job::Emit(input, emit) => {
                Module::read(self.api, input).map(|module| Answer::Bytes(self.emit(&module, *emit).into()))
            }
            Job::Encode(input) => Module::read(self.api, input).map(|module| Answer::Bytes(module.bitcode().into())),
            Job::Verify(input) => Module::read(self.api, input).map(|_| Answer::Nothing),
            Job::Upgrade(input) => Module::read(self.api, input).map(|module| Answer::Text(module.print())),
            Job::NameIntrinsics => Ok(Answer::IntrinsicNames(super::names::intrinsics(self.api, self.backend))),
            Job::DescribeIntrinsics(names) => Ok(Answer::Intrinsics(super::intrinsics::describe(self.api, names))),
            Job::PrintProcessors => {
                // Some backends exit after printing the list, and none prints it twice.
                self.create_machine(&Target { cpu: "help".into(), ..Target::default() });
                exit_at_once(0)
            }
        };
        result.map_or_else(Outcome::Invalid, Outcome::Done)
    }

    fn compile(&self, module: &Module, emit: Emit) -> Answer {
        if let Some(probe) = self.probe {
            module.definitions().into_iter().for_each(|function| probe.add_subject(function as usize));
        }
        let output = self.emit(module, emit);
        if emit == Emit::Reassembled {
            eprintln!("{ASSEMBLING}");
            // The C interface reaches the assembler only through a module's own assembly.
            let carrier = Module::read(self.api, b"").expect("an empty module is valid");
            // SAFETY: the module is valid, and the text is that long.
            unsafe { (self.api.LLVMSetModuleInlineAsm2)(carrier.module, output.as_ptr(), output.len()) };
            self.emit(&carrier, Emit::Object);
        }
        Answer::Nothing
    }

    fn emit(&self, module: &Module, emit: Emit) -> Vec<u8> {
        let (api, kind) = (self.api, if emit == Emit::Object { OBJECT } else { ASSEMBLY });
        let (mut error, mut buffer) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the module and the machine are valid, and the outputs are ours to free.
        unsafe {
            (api.LLVMSetTarget)(module.module, self.triple.as_ptr());
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(self.machine, module.module, kind, &mut error, &mut buffer)
                != 0
            {
                eprintln!("error: {}", api.take(error));
                exit_at_once(1);
            }
            api.take_buffer(buffer)
        }
    }
}

/// A valid module in a context of its own, so that nothing carries over from one input to the next.
struct Module {
    api: &'static Api,
    context: Ref,
    module: Ref,
}

impl Module {
    fn read(api: &'static Api, input: &[u8]) -> Result<Self, String> {
        let mut error = ptr::null_mut();
        // SAFETY: the parser takes over the buffer, the context owns the module, and `error` is ours to free.
        unsafe {
            let mut read = Self { api, context: (api.LLVMContextCreate)(), module: ptr::null_mut() };
            let buffer =
                (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(input.as_ptr(), input.len(), c"input".as_ptr());
            let failed = (api.LLVMParseIRInContext)(read.context, buffer, &mut read.module, &mut error) != 0
                || (api.LLVMVerifyModule)(read.module, VERIFIER_RETURNS_STATUS, &mut error) != 0;
            let message = api.take(error);
            if failed { Err(message) } else { Ok(read) }
        }
    }

    fn definitions(&self) -> Vec<Ref> {
        let (api, some) = (self.api, |function: Ref| (!function.is_null()).then_some(function));
        // SAFETY: the module is valid, and so is each function that it lists.
        unsafe {
            iter::successors(some((api.LLVMGetFirstFunction)(self.module)), |&it| some((api.LLVMGetNextFunction)(it)))
                .filter(|&function| (api.LLVMIsDeclaration)(function) == 0)
                .collect()
        }
    }

    fn bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is valid, and the buffer is ours to free.
        unsafe { self.api.take_buffer((self.api.LLVMWriteBitcodeToMemoryBuffer)(self.module)) }
    }

    fn print(&self) -> String {
        let api = self.api;
        // SAFETY: the module is valid, and the string is ours to free.
        unsafe {
            (api.LLVMStripModuleDebugInfo)(self.module);
            api.take((api.LLVMPrintModuleToString)(self.module))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the context or its module any more.
        unsafe { (self.api.LLVMContextDispose)(self.context) }
    }
}
