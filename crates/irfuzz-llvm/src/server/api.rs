//! The functions that we call in the loaded LLVM. All are in its stable C interface.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    iter, mem,
    path::Path,
    ptr, slice,
};

use irfuzz_probe::Library;

use crate::{Architecture, SetupError, Version, symbols};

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
            /// The backend that registered each target.
            backends: Vec<(Ref, String)>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            fn resolve(library: Library) -> Result<Self, SetupError> {
                Ok(Self {
                    $($name: {
                        let name = stringify!($name);
                        let address = library.export(name).ok_or_else(|| SetupError::MissingFunction(name.into()))?;
                        // SAFETY: this is the signature that LLVM's headers give the function.
                        unsafe {
                            mem::transmute::<*const c_void, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(address)
                        }
                    },)*
                    library,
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
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMCopyStringRepOfTargetData(Ref) -> Message;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut Message, *mut Ref) -> Bool;

    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Ref;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Message) -> Bool;
    fn LLVMVerifyModule(Ref, c_int, *mut Message) -> Bool;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMSetModuleInlineAsm2(Ref, *const u8, usize);
    fn LLVMSetTarget(Ref, *const c_char);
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

impl Api {
    /// Loads a library and registers every backend in it.
    pub fn load(path: &Path) -> Result<&'static Self, SetupError> {
        // SAFETY: the user chose this LLVM in order to run it.
        let library = unsafe { Library::load(path) }?;
        let mut api = Self::resolve(library)?;
        for backend in symbols::backends(api.library.image()) {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
                if let Some(initialise) = api.library.export(&format!("LLVMInitialize{backend}{part}")) {
                    // SAFETY: these functions take nothing and give nothing.
                    unsafe { mem::transmute::<*const c_void, unsafe extern "C" fn()>(initialise)() }
                }
            }
            // New targets are put first.
            let new = api.targets().len() - api.backends.len();
            let registered: Vec<_> = api.targets().into_iter().take(new).map(|it| (it, backend.to_owned())).collect();
            api.backends.extend(registered);
        }
        Ok(Box::leak(Box::new(api)))
    }

    fn targets(&self) -> Vec<Ref> {
        let some = |target: Ref| (!target.is_null()).then_some(target);
        // SAFETY: registered targets last for ever.
        unsafe {
            iter::successors(some((self.LLVMGetFirstTarget)()), |&it| some((self.LLVMGetNextTarget)(it))).collect()
        }
    }

    /// That of a registered target, such as `X86`.
    pub fn backend_name(&self, target: Ref) -> String {
        self.backends.iter().find(|(known, _)| *known == target).map(|(_, name)| name.clone()).unwrap_or_default()
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn version(&self) -> Version {
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        // SAFETY: the three pointers are valid.
        unsafe { (self.LLVMGetVersion)(&mut major, &mut minor, &mut patch) };
        Version { major, minor, patch }
    }

    /// The normal form of a triple, and its backend.
    pub fn look_up(&self, triple: &str) -> Option<(String, Ref)> {
        let (mut backend, mut error) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the strings end in zero, and both messages are ours to free.
        unsafe {
            let normal = self.take((self.LLVMNormalizeTargetTriple)(c_string(triple).as_ptr()));
            let failed = (self.LLVMGetTargetFromTriple)(c_string(&normal).as_ptr(), &mut backend, &mut error) != 0;
            self.take(error);
            (!failed).then_some((normal, backend))
        }
    }

    pub fn architectures(&self) -> Vec<Architecture> {
        // SAFETY: registered targets, and their names, last for ever.
        let mut all: Vec<_> = unsafe {
            self.targets()
                .into_iter()
                .map(|target| Architecture {
                    triple: triple_of(&text((self.LLVMGetTargetName)(target))),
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
