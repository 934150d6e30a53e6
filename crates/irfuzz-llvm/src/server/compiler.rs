//! Does the work of `llc` in this process. LLVM may end the process at any point.

use std::{
    ffi::{CString, c_int},
    ptr,
};

use irfuzz_probe::{Probe, Unwinder};
use serde_bytes::ByteBuf;

use super::{
    api::{Api, Ref, c_string},
    child::exit_at_once,
    disassembler::Disassembler,
    heap,
    internals::{Cause, Checked, machine, names, options, subtarget, symbols},
    intrinsics,
    module::LlvmModule,
    optimiser,
};
use crate::{
    ASSEMBLING, Capability, Emit, Outcome, Target,
    protocol::{Answer, Job},
};

/// What every backend must be able to compile.
pub const EMPTY: &str = include_str!("empty.ll");

const DEFAULT_MODEL: c_int = 0;
const ASSEMBLY: c_int = 0;
const OBJECT: c_int = 1;

pub struct InProcessLlc {
    api: &'static Api,
    checked: Checked,
    /// Has the host's CPU in place of `native`.
    target: Target,
    backend: Ref,
    triple: CString,
    machine: Ref,
    layout: Ref,
    /// Is told the functions of each module, if it is set.
    pub probe: Option<&'static Probe>,
}

/// Gives LLVM its options, as the first thing that `llc` does. They are global, and a process can register
/// `llc`'s own only once.
pub fn parse_options(api: &Api, checked: &Checked, words: &[String]) -> Result<(), Cause> {
    let arguments: Vec<_> = ["llc"].into_iter().chain(words.iter().map(String::as_str)).map(c_string).collect();
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    // SAFETY: the internals have passed their checks, and LLVM copies what it keeps of the strings.
    unsafe {
        if checked.has(Capability::LlcOptions) {
            options::register(api)?;
        }
        if checked.has(Capability::OptionParser) {
            return options::parse_strictly(api, &pointers);
        }
        (api.LLVMParseCommandLineOptions)(pointers.len() as c_int, pointers.as_ptr(), c"".as_ptr());
    }
    Ok(())
}

/// The options that go to LLVM's parser. Without `llc`'s own, the C interface may still take the ABI.
pub fn parsed_options(api: &Api, checked: &Checked, target: &Target) -> Vec<String> {
    let takes_abi = !checked.has(Capability::LlcOptions) && api.can_choose_abi();
    let mut words = target.library_options();
    words.retain(|word| !(takes_abi && word.starts_with("-target-abi=")));
    words
}

/// What the names of a registered target's own intrinsics start with, if it has any.
pub fn intrinsic_prefix(api: &Api, checked: &Checked, backend: Ref) -> Option<String> {
    let name = checked.has(Capability::TargetIntrinsics).then(|| api.registered_name(backend))?;
    // SAFETY: it has passed its check.
    let prefix = unsafe { names::intrinsic_prefix(api, &name) }.ok()?;
    (!prefix.is_empty()).then(|| format!("llvm.{prefix}."))
}

impl InProcessLlc {
    /// A process can make only one compiler. The triple must be a known one.
    pub fn new(api: &'static Api, checked: &Checked, target: &Target) -> Result<Self, Cause> {
        let (triple, backend) = api.look_up(&target.triple).expect("the triple was checked");
        parse_options(api, checked, &parsed_options(api, checked, target))?;
        if checked.has(Capability::LlcOptions) {
            // SAFETY: it has passed its check, and the flags were registered just above.
            unsafe { machine::take_options_from_flags(api, backend) }?;
        }
        let checked = checked.clone();
        let target = target.on_host(&api.host());
        let machine = ptr::null_mut();
        let layout = ptr::null_mut();
        let mut compiler =
            Self { api, checked, target, backend, triple: c_string(&triple), machine, layout, probe: None };
        compiler.machine = compiler.create_machine(&compiler.target);
        let is_verbose = compiler.target.flag("asm-verbose") != Some(false);
        // SAFETY: the machine is valid, and the internal has passed its check.
        unsafe {
            (api.LLVMSetTargetMachineAsmVerbosity)(compiler.machine, is_verbose.into());
            compiler.layout = (api.LLVMCreateTargetDataLayout)(compiler.machine);
            if compiler.checked.has(Capability::IrVerifier) && compiler.target.flag("disable-verify") != Some(true) {
                machine::verify_between_passes(api, compiler.machine)?;
            }
        }
        Ok(compiler)
    }

    fn create_machine(&self, target: &Target) -> Ref {
        let abi = target.option("target-abi").filter(|_| !self.checked.has(Capability::LlcOptions));
        let settings = [
            target.opt_level as c_int,
            target.relocation_model.map_or(DEFAULT_MODEL, |model| model as c_int),
            target.code_model.map_or(DEFAULT_MODEL, |model| model as c_int),
        ];
        let processor = [target.cpu.as_str(), &target.features.join(",")].map(c_string);
        // SAFETY: `backend` is a registered target.
        unsafe { self.api.create_machine(self.backend, &self.triple, &processor, settings, abi) }
    }

    pub fn backend_name(&self) -> String {
        self.api.backend_name(self.backend)
    }

    pub fn intrinsic_prefix(&self) -> Option<String> {
        intrinsic_prefix(self.api, &self.checked, self.backend)
    }

    pub fn triple(&self) -> String {
        self.triple.to_string_lossy().into_owned()
    }

    pub fn data_layout(&self) -> String {
        // SAFETY: the layout is valid, and the string is ours to free.
        unsafe { self.api.take((self.api.LLVMCopyStringRepOfTargetData)(self.layout)) }
    }

    pub fn run(&self, job: &Job) -> Outcome<Answer> {
        let api = self.api;
        let result = match job {
            Job::Compile(input, emit) => self.read(input).map(|module| self.compile(&module, *emit)),
            Job::CompileFor(input, emit, cpu, features) => {
                self.read_for(input, cpu, features).map(|module| self.compile(&module, *emit))
            }
            Job::EmitOnShuffledHeap(input, emit, seed) => {
                heap::shuffle(*seed);
                self.read(input).map(|module| Answer::Bytes(self.emit(&module, *emit).into()))
            }
            Job::EmitWithOptions(input, emit, options) => {
                parse_options(api, &Checked::default(), options).expect("the C interface reports no errors");
                self.read(input).map(|module| Answer::Bytes(self.emit(&module, *emit).into()))
            }
            Job::CompileWithDetours(input, emit, detours) => self.read(input).and_then(|module| {
                Unwinder::uninstall();
                // SAFETY: such jobs have a child of their own, which is not in LLVM now.
                let answer = unsafe { api.library().with_detours(detours, || self.compile(&module, *emit)) };
                answer.map_err(|error| error.to_string())
            }),
            Job::Trace(input, emit) => self.read(input).map(|module| {
                self.probe.map(Probe::take);
                self.compile(&module, *emit)
            }),
            Job::ListBlocks => Ok(Answer::Addresses(self.probe.map_or(&[][..], Probe::block_starts).into())),
            Job::Assemble(assembly) => Ok(Answer::Bytes(self.assemble(assembly).into())),
            Job::Disassemble(pieces, None) => Ok(self.disassemble(pieces, &self.target)),
            Job::Disassemble(pieces, Some([cpu, features])) => {
                let other = Target { cpu: cpu.clone(), features: vec![features.clone()], ..self.target.clone() };
                Ok(self.disassemble(pieces, &other))
            }
            Job::FindEnabledFeatures(names, cpu, features) => {
                self.enabled_features(names, cpu, features).map(Answer::Names)
            }
            Job::Optimise(input, level) => self.parse(input).and_then(|module| {
                module.verify()?;
                // SAFETY: the machine is valid.
                let optimised = unsafe { optimiser::optimise(api, &module, self.machine, *level) };
                Ok(optimised.map_or(Answer::Nothing, |()| Answer::Text(module.print())))
            }),
            Job::Encode(input) => LlvmModule::read(api, input).map(|module| Answer::Bytes(module.bitcode().into())),
            Job::Verify(input) => LlvmModule::read(api, input).map(|_| Answer::Nothing),
            Job::Upgrade(input) => LlvmModule::read(api, input).map(|module| Answer::Text(module.print())),
            Job::NameIntrinsics => {
                Ok(Answer::IntrinsicNames(intrinsics::names(api, self.intrinsic_prefix().as_deref())))
            }
            Job::DescribeIntrinsics(names) => Ok(Answer::Intrinsics(self.describe(names))),
            Job::FindUnknownIntrinsics(names) => {
                Ok(Answer::Names(names.iter().filter(|name| intrinsics::id_of(api, name).is_none()).cloned().collect()))
            }
            Job::PrintProcessors => self.print_processors(),
            Job::Trial | Job::Renew => Ok(Answer::Nothing),
        };
        result.map_or_else(Outcome::Invalid, Outcome::Done)
    }

    /// The features among `names` that this CPU and these features imply.
    pub fn enabled_features(&self, names: &[String], cpu: &str, features: &str) -> Result<Vec<String>, Cause> {
        if !self.checked.has(Capability::ImpliedFeatures) {
            return Err(symbols::CHECK_FEATURES.misbehaves());
        }
        // SAFETY: the backend is a registered target, and only a child that is free to die gets here.
        unsafe { subtarget::enabled_features(self.api, self.backend, &self.triple, [cpu, features], names) }
    }

    fn disassemble(&self, pieces: &[ByteBuf], target: &Target) -> Answer {
        let disassembler = Disassembler::new(self.api, &self.triple, target);
        disassembler
            .map_or(Answer::Nothing, |it| Answer::Instructions(pieces.iter().map(|code| it.run(code)).collect()))
    }

    /// Some backends exit after printing the list, and none prints it twice.
    pub fn print_processors(&self) -> ! {
        self.create_machine(&Target { cpu: "help".into(), ..Target::default() });
        exit_at_once(0)
    }

    /// Leaves out those that LLVM lacks, and those whose signature we cannot model.
    fn describe(&self, names: &[String]) -> Vec<irfuzz_ir::Intrinsic> {
        let describe = |name: &String| {
            // SAFETY: the reading has passed its check.
            let intrinsic = unsafe { self.checked.reading.as_ref()?.describe(self.api, name) }?;
            intrinsics::confirm(self.api, intrinsics::id_of(self.api, name)?, intrinsic)
        };
        names.iter().filter_map(describe).collect()
    }

    /// Parses a module, and gives it this target's triple and layout.
    pub fn parse(&self, input: &[u8]) -> Result<LlvmModule, String> {
        let api = self.api;
        let module = LlvmModule::parse(self.api, input)?;
        // SAFETY: the module and the layout are valid, and the triple ends in zero.
        unsafe {
            (api.LLVMSetTarget)(module.raw, self.triple.as_ptr());
            (api.LLVMSetModuleDataLayout)(module.raw, self.layout);
        }
        Ok(module)
    }

    /// Prepares a module as `llc` does. Some of the verifier's rules depend on the target.
    pub fn read(&self, input: &[u8]) -> Result<LlvmModule, String> {
        self.read_for(input, &self.target.cpu, &self.target.features.join(","))
    }

    fn read_for(&self, input: &[u8], cpu: &str, features: &str) -> Result<LlvmModule, String> {
        let module = self.parse(input)?;
        module.verify()?;
        if self.checked.has(Capability::LlcOptions) {
            let tune = self.target.option("mtune").unwrap_or_default();
            // SAFETY: it has passed its check, and `new` registered the flags.
            unsafe { options::set_attributes(self.api, module.raw, [cpu, features, tune]) }?;
        }
        Ok(module)
    }

    pub fn compile(&self, module: &LlvmModule, emit: Emit) -> Answer {
        if let Some(probe) = self.probe {
            module.definitions().into_iter().for_each(|function| probe.add_subject(function as usize));
        }
        let output = self.emit(module, emit);
        if emit == Emit::Reassembled {
            self.assemble(&output);
        }
        Answer::Bytes(output.into())
    }

    fn assemble(&self, assembly: &[u8]) -> Vec<u8> {
        eprintln!("{ASSEMBLING}");
        // The C interface reaches the assembler only through a module's own assembly.
        let carrier = self.read(b"").expect("an empty module is valid");
        // SAFETY: the module is valid, and the text is that long.
        unsafe { (self.api.LLVMSetModuleInlineAsm2)(carrier.raw, assembly.as_ptr(), assembly.len()) };
        self.emit(&carrier, Emit::Object)
    }

    pub fn emit(&self, module: &LlvmModule, emit: Emit) -> Vec<u8> {
        let api = self.api;
        let kind = if emit == Emit::Object { OBJECT } else { ASSEMBLY };
        let mut error = ptr::null_mut();
        let mut buffer = ptr::null_mut();
        // SAFETY: the module and the machine are valid, and the outputs are ours to free.
        unsafe {
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(self.machine, module.raw, kind, &mut error, &mut buffer) != 0 {
                eprintln!("error: {}", api.take(error));
                exit_at_once(1);
            }
            api.take_buffer(buffer)
        }
    }
}
