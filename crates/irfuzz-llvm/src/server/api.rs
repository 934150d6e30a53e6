//! The functions that we call in the loaded LLVM. All are in its stable C interface.
//!
//! They are found through the full symbol table, since a library that LLVM is linked into may not export them.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    iter, mem,
    path::PathBuf,
    ptr, slice,
};

use irfuzz_probe::{Image, Library};

use crate::{Host, RegisteredTarget, SetupError, Version, install::memo};

/// A pointer to one of LLVM's objects.
pub type Ref = *mut c_void;
pub type Bool = c_int;
/// A string that LLVM allocated for us.
pub type Message = *mut c_char;

macro_rules! api {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            library: Library,
            /// The addresses of the C interface, and of the other functions that were asked for.
            functions: BTreeMap<String, usize>,
            /// The backend that registered each target.
            backends: Vec<(Ref, String)>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn resolve(library: Library, functions: BTreeMap<String, usize>) -> Result<Self, SetupError> {
                Ok(Self {
                    $($name: {
                        let name = stringify!($name);
                        let address = *functions.get(name).ok_or_else(|| SetupError::MissingFunction(name.into()))?;
                        // SAFETY: this is the signature that LLVM's headers give the function.
                        unsafe {
                            mem::transmute::<usize, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(address)
                        }
                    },)*
                    library,
                    functions,
                    backends: Vec::new(),
                })
            }
        }
    };
}

api! {
    fn LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    fn LLVMParseCommandLineOptions(c_int, *const *const c_char, *const c_char);
    fn LLVMDisposeMessage(Message);

    fn LLVMGetFirstTarget() -> Ref;
    fn LLVMGetNextTarget(Ref) -> Ref;
    fn LLVMGetTargetName(Ref) -> *const c_char;
    fn LLVMGetTargetDescription(Ref) -> *const c_char;
    fn LLVMGetTargetFromTriple(*const c_char, *mut Ref, *mut Message) -> Bool;
    fn LLVMNormalizeTargetTriple(*const c_char) -> Message;
    fn LLVMCreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Ref;
    fn LLVMSetTargetMachineAsmVerbosity(Ref, Bool);
    fn LLVMGetHostCPUName() -> Message;
    fn LLVMGetHostCPUFeatures() -> Message;
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMCopyStringRepOfTargetData(Ref) -> Message;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> Bool;

    fn LLVMContextCreate() -> Ref;
    fn LLVMContextSetDiagnosticHandler(Ref, extern "C" fn(Ref, &'static Api), &'static Api);
    fn LLVMGetDiagInfoSeverity(Ref) -> c_int;
    fn LLVMGetDiagInfoDescription(Ref) -> Message;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Ref;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMVerifyModule(Ref, c_int, *mut Message) -> Bool;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMSetModuleInlineAsm2(Ref, *const u8, usize);
    fn LLVMSetTarget(Ref, *const c_char);
    fn LLVMSetModuleDataLayout(Ref, Ref);
    fn LLVMGetFirstFunction(Ref) -> Ref;
    fn LLVMGetNextFunction(Ref) -> Ref;
    fn LLVMIsDeclaration(Ref) -> Bool;
    fn LLVMStripModuleDebugInfo(Ref) -> Bool;
    fn LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    fn LLVMPrintModuleToString(Ref) -> Message;

    fn LLVMModuleCreateWithNameInContext(*const c_char, Ref) -> Ref;
    fn LLVMLookupIntrinsicID(*const c_char, usize) -> c_uint;
    fn LLVMGetIntrinsicDeclaration(Ref, c_uint, *mut Ref, usize) -> Ref;
    fn LLVMIntTypeInContext(Ref, c_uint) -> Ref;
    fn LLVMFloatTypeInContext(Ref) -> Ref;
    fn LLVMPointerTypeInContext(Ref, c_uint) -> Ref;
    fn LLVMVectorType(Ref, c_uint) -> Ref;
}

/// The C interface and the C++ functions that irfuzz calls, each with its address in the image.
fn wanted_functions(image: &Image, is_wanted: fn(&str) -> bool) -> Vec<(String, usize)> {
    // What follows a dot marks a fragment or a specialised copy, except that ThinLTO renames whole functions.
    let whole = |name| Some(str::split(name, ".llvm.").next()?).filter(|name| !name.contains('.'));
    let functions = image.functions_named(|name| name.starts_with("LLVM") || is_wanted(name));
    functions.iter().filter_map(|it| Some((whole(it.name)?.into(), it.range.start))).collect()
}

impl Api {
    /// Loads an LLVM and registers every backend in it. `is_wanted` names the C++ functions to look up.
    pub fn load(paths: &[PathBuf], is_wanted: fn(&str) -> bool) -> Result<&'static Self, SetupError> {
        // SAFETY: the user chose this LLVM in order to run it.
        let library = unsafe { Library::load_all(paths) }?;
        // SAFETY: only a worker loads LLVM, and it has one thread.
        let functions =
            unsafe { memo::remembered("functions", paths, || wanted_functions(library.image(), is_wanted)) };
        let functions = functions.into_iter().map(|(name, start)| (name, library.address(start))).collect();
        let mut api = Self::resolve(library, functions)?;
        let backend = |name: &String| Some(name.strip_prefix("LLVMInitialize")?.strip_suffix("TargetInfo")?.to_owned());
        for backend in Vec::from_iter(api.functions.keys().filter_map(backend)) {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"] {
                // SAFETY: these functions take nothing and give nothing.
                unsafe { api.optional::<extern "C" fn()>(&format!("LLVMInitialize{backend}{part}")) }
                    .inspect(|it| it());
            }
            // New targets are put first.
            let new = api.targets().len() - api.backends.len();
            let registered: Vec<_> = api.targets().into_iter().take(new).map(|it| (it, backend.clone())).collect();
            api.backends.extend(registered);
        }
        Ok(Box::leak(Box::new(api)))
    }

    pub fn function(&self, name: &str) -> Option<usize> {
        self.functions.get(name).copied()
    }

    /// The names and addresses of the C++ functions that were asked for.
    pub fn functions(&self) -> impl Iterator<Item = (&str, usize)> {
        self.functions.range("_".to_owned()..).map(|(name, address)| (name.as_str(), *address))
    }

    /// A function that only some versions have.
    ///
    /// # Safety
    /// `F` must be a pointer to a function with its signature.
    pub unsafe fn optional<F>(&self, name: &str) -> Option<F> {
        // SAFETY: by the caller's promise.
        self.function(name).map(|address| unsafe { mem::transmute_copy(&address) })
    }

    fn targets(&self) -> Vec<Ref> {
        let some = |target: Ref| (!target.is_null()).then_some(target);
        // SAFETY: registered targets last for ever.
        unsafe {
            iter::successors(some((self.LLVMGetFirstTarget)()), |&it| some((self.LLVMGetNextTarget)(it))).collect()
        }
    }

    /// The name of the backend of a registered target, such as `X86`.
    pub fn backend_name(&self, target: Ref) -> String {
        self.backends.iter().find(|(known, _)| *known == target).map(|(_, name)| name.clone()).unwrap_or_default()
    }

    /// The name that `-march` has for a registered target.
    pub fn registered_name(&self, target: Ref) -> String {
        assert!(self.targets().contains(&target), "the target is not a registered one");
        // SAFETY: registered targets, and their names, last for ever.
        unsafe { text((self.LLVMGetTargetName)(target)) }
    }

    pub fn host(&self) -> Host {
        // SAFETY: both strings are ours to free.
        let [cpu, features] =
            unsafe { [(self.LLVMGetHostCPUName)(), (self.LLVMGetHostCPUFeatures)()].map(|it| self.take(it)) };
        Host { cpu, features: features.split_terminator(',').map(String::from).collect() }
    }

    /// The context owns the module.
    ///
    /// # Safety
    /// `context` must be valid.
    pub unsafe fn parse_ir(&self, context: Ref, input: &[u8]) -> Result<Ref, String> {
        type Parse = unsafe extern "C" fn(Ref, Ref, *mut Ref, *mut Message) -> Bool;
        let mut module = ptr::null_mut();
        let mut error = ptr::null_mut();
        // SAFETY: both have that signature. The older takes over the buffer, and the newer leaves it to us.
        unsafe {
            let newer = self.optional::<Parse>("LLVMParseIRInContext2");
            let parse = newer.or_else(|| self.optional("LLVMParseIRInContext")).ok_or("this LLVM cannot read IR")?;
            let buffer =
                (self.LLVMCreateMemoryBufferWithMemoryRangeCopy)(input.as_ptr(), input.len(), c"input".as_ptr());
            let failed = parse(context, buffer, &mut module, &mut error) != 0;
            newer.inspect(|_| (self.LLVMDisposeMemoryBuffer)(buffer));
            let message = self.take(error);
            if failed { Err(message) } else { Ok(module) }
        }
    }

    /// LLVM 18 and later can.
    pub fn can_choose_abi(&self) -> bool {
        self.function("LLVMTargetMachineOptionsSetABI").is_some()
    }

    /// # Safety
    /// `backend` must be a registered target.
    pub unsafe fn create_machine(
        &self,
        backend: Ref,
        triple: &CStr,
        [cpu, features]: &[CString; 2],
        [level, relocation_model, code_model]: [c_int; 3],
        abi: Option<&str>,
    ) -> Ref {
        // SAFETY: these are the signatures in LLVM's headers, and the strings outlive the calls.
        let with_abi = |abi: &str| unsafe {
            let options = self.optional::<extern "C" fn() -> Ref>("LLVMCreateTargetMachineOptions")?();
            let setter = |name| format!("LLVMTargetMachineOptionsSet{name}");
            for (name, text) in [("CPU", cpu), ("Features", features), ("ABI", &c_string(abi))] {
                self.optional::<extern "C" fn(Ref, *const c_char)>(&setter(name))?(options, text.as_ptr());
            }
            for (name, number) in
                [("CodeGenOptLevel", level), ("RelocMode", relocation_model), ("CodeModel", code_model)]
            {
                self.optional::<extern "C" fn(Ref, c_int)>(&setter(name))?(options, number);
            }
            let create: extern "C" fn(Ref, *const c_char, Ref) -> Ref =
                self.optional("LLVMCreateTargetMachineWithOptions")?;
            Some(create(backend, triple.as_ptr(), options))
        };
        let [triple, cpu, features] = [triple, cpu, features].map(CStr::as_ptr);
        // SAFETY: by the caller's promise.
        abi.and_then(with_abi).unwrap_or_else(|| unsafe {
            (self.LLVMCreateTargetMachine)(backend, triple, cpu, features, level, relocation_model, code_model)
        })
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn version(&self) -> Version {
        let mut major = 0;
        let mut minor = 0;
        let mut patch = 0;
        // SAFETY: the three pointers are valid.
        unsafe { (self.LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
        Version { major, minor, patch }
    }

    /// The normal form of a triple, and its backend.
    pub fn look_up(&self, triple: &str) -> Option<(String, Ref)> {
        let mut backend = ptr::null_mut();
        let mut error = ptr::null_mut();
        // SAFETY: the strings end in zero, and both messages are ours to free.
        unsafe {
            let normal = self.take((self.LLVMNormalizeTargetTriple)(c_string(triple).as_ptr()));
            let failed = (self.LLVMGetTargetFromTriple)(c_string(&normal).as_ptr(), &mut backend, &mut error) != 0;
            self.take(error);
            (!failed).then_some((normal, backend))
        }
    }

    pub fn architectures(&self) -> Vec<RegisteredTarget> {
        // SAFETY: registered targets, and their names, last for ever.
        let mut all: Vec<_> = unsafe {
            self.targets()
                .into_iter()
                .map(|target| RegisteredTarget {
                    triple: triple_of(&self.registered_name(target)),
                    backend: self.backend_name(target),
                    description: text((self.LLVMGetTargetDescription)(target)),
                })
                .collect()
        };
        all.retain(|architecture| self.look_up(&architecture.triple).is_some());
        all.sort_by(|a, b| a.triple.cmp(&b.triple));
        all
    }

    /// Copies and frees a memory buffer.
    ///
    /// # Safety
    /// `buffer` must come from LLVM and be ours to free.
    pub unsafe fn take_buffer(&self, buffer: Ref) -> Vec<u8> {
        // SAFETY: by the caller's promise.
        unsafe {
            let copy =
                slice::from_raw_parts((self.LLVMGetBufferStart)(buffer), (self.LLVMGetBufferSize)(buffer)).to_vec();
            (self.LLVMDisposeMemoryBuffer)(buffer);
            copy
        }
    }

    /// Copies and frees a message.
    ///
    /// # Safety
    /// `message` must be null, or come from LLVM and be ours to free.
    pub unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: by the caller's promise.
        unsafe {
            let copy = text(message);
            (self.LLVMDisposeMessage)(message);
            copy
        }
    }
}

/// A backend's registered name is also a triple, but for these.
fn triple_of(registered: &str) -> String {
    match registered {
        "x86" => "i686",
        "x86-64" => "x86_64",
        "systemz" => "s390x",
        other => other,
    }
    .into()
}

/// # Safety
/// `pointer` must lead to a string that ends in zero.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: by the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("every zero was removed")
}
