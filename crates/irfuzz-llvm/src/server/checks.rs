//! Tries each of LLVM's C++ internals in a child that may die, and checks what it answers.

use std::{io, path::PathBuf};

use irfuzz_ir::{AddressSpace, Lanes, Scalar, Type};
use irfuzz_probe::Unwinder;

use super::{
    api::{Api, c_string},
    child::exit_at_once,
    compiler::{EMPTY, InProcessLlc},
    internals::{Cause, Checked, CxxFunction, names, options, signatures::Reading, stack_dump, symbols},
    trial::{Trial, in_child},
};
use crate::{Capability, Emit, Loss, Target};

/// Makes any backend report an error from inside a pass.
const FORBIDDEN_CALL: &str = r#"
    declare void @forbidden() "dontcall-error"
    define void @caller() {
      call void @forbidden()
      ret void
    }"#;

/// Only the verifier objects to it.
const INVALID: &str = "define void @both() noinline alwaysinline {\n ret void\n}";

/// Intrinsics that every LLVM has, with their parameters when their only overload is `<4 x i32>`. Between them they
/// have most kinds of descriptor.
const KNOWN_SIGNATURES: [(&str, &str); 4] = [
    ("llvm.trap", "void"),
    ("llvm.vector.reduce.add", "i32 <4 x i32>"),
    ("llvm.abs", "<4 x i32> <4 x i32> i1"),
    ("llvm.umul.with.overflow", "{ <4 x i32>, <4 x i1> } <4 x i32> <4 x i32>"),
];

/// `target` must be one that LLVM can compile for.
pub fn run(api: &'static Api, target: &Target, headers: &[PathBuf]) -> io::Result<Checked> {
    let Target { triple, cpu, features, .. } = target.clone();
    let checker = InternalsChecker { api, target: Target { triple, cpu, features, ..Target::default() } };
    let reading = checker.reading(headers)?;
    let results = [
        (Capability::LlcOptions, checker.llc_options()?),
        (Capability::OptionParser, checker.option_parser()?),
        (Capability::IrVerifier, checker.ir_verifier()?),
        (Capability::RunningPass, checker.running_pass()?),
        (Capability::TargetIntrinsics, checker.intrinsic_prefix()?),
        (Capability::ImpliedFeatures, checker.implied_features()?),
        (Capability::IntrinsicSignatures, reading.clone().map(drop)),
    ];
    let mut checked = Checked { reading: reading.ok(), ..Checked::default() };
    for (capability, result) in results {
        match result {
            Ok(()) => checked.working.push(capability),
            Err(cause) => checked.losses.push(Loss { capability, cause }),
        }
    }
    Ok(checked)
}

struct InternalsChecker {
    api: &'static Api,
    target: Target,
}

impl InternalsChecker {
    /// A compiler that uses no internal but this one.
    fn compiler(&self, capability: Option<Capability>, options: &[&str]) -> Result<InProcessLlc, Cause> {
        let checked = Checked { working: Vec::from_iter(capability), ..Checked::default() };
        let target = Target { options: options.iter().map(|&it| it.into()).collect(), ..self.target.clone() };
        InProcessLlc::new(self.api, &checked, &target)
    }

    /// One option must reach the machine, and the other the function's attributes.
    fn llc_options(&self) -> io::Result<Result<(), Cause>> {
        let trial = in_child(|| {
            let compiler = self.compiler(Some(Capability::LlcOptions), &["-asm-show-inst", "-frame-pointer=all"])?;
            let module = compiler.read(EMPTY.as_bytes())?;
            let text = module.print();
            Ok(text + &String::from_utf8_lossy(&compiler.emit(&module, Emit::Assembly)))
        })?;
        let is_right = |it: &Trial| it.answer().contains("<MCInst") && it.answer().contains(r#""frame-pointer"="all""#);
        Ok(trial.check(is_right, symbols::OPTIONS_FROM_FLAGS.misbehaves()))
    }

    fn option_parser(&self) -> io::Result<Result<(), Cause>> {
        let trial = in_child(|| {
            let arguments = ["llc", "-verify-machineinstrs", "-no-such-option"].map(c_string);
            // SAFETY: this child may die, and the strings end in zero.
            unsafe { options::parse_strictly(self.api, &arguments.each_ref().map(|it| it.as_ptr())) }?;
            Ok(String::new())
        })?;
        let is_right = |it: &Trial| it.printed.contains("-no-such-option") && !it.printed.contains("'-verify-mach");
        Ok(trial.check(is_right, symbols::PARSE_OPTIONS.misbehaves()))
    }

    fn ir_verifier(&self) -> io::Result<Result<(), Cause>> {
        let trial = in_child(|| {
            let compiler = self.compiler(Some(Capability::IrVerifier), &[])?;
            compiler.emit(&compiler.parse(INVALID.as_bytes())?, Emit::Assembly);
            Ok(String::new())
        })?;
        let is_right = |it: &Trial| !it.is_finished() && it.printed.contains("alwaysinline");
        Ok(trial.check(is_right, "this LLVM's addPassesToEmitFile does not behave as irfuzz expects".into()))
    }

    fn running_pass(&self) -> io::Result<Result<(), Cause>> {
        let trial = in_child(|| {
            // SAFETY: the unwinder calls it only as the process dies.
            let printer = unsafe { stack_dump::printer(self.api) }?;
            // SAFETY: this child has one thread, and may die.
            unsafe { Unwinder::install(self.api.library(), printer) }.map_err(|error| error.to_string())?;
            let compiler = self.compiler(None, &[])?;
            compiler.emit(&compiler.read(FORBIDDEN_CALL.as_bytes())?, Emit::Assembly);
            exit_at_once(0)
        })?;
        Ok(trial.check(|it| it.printed.contains("Running pass '"), symbols::STACK_DUMP_HEAD.misbehaves()))
    }

    fn intrinsic_prefix(&self) -> io::Result<Result<(), Cause>> {
        // SAFETY: this child may die.
        let trial = in_child(|| unsafe { names::intrinsic_prefix(self.api, "thumb") })?;
        Ok(trial.check(|it| it.answer() == "arm", symbols::INTRINSIC_PREFIX.misbehaves()))
    }

    /// No feature has a name that every backend knows, so this asks about none. Each real answer is checked later.
    fn implied_features(&self) -> io::Result<Result<(), Cause>> {
        let trial = in_child(|| {
            let compiler = self.compiler(Some(Capability::ImpliedFeatures), &[])?;
            compiler.enabled_features(&[], "", "").map(|_| String::new())
        })?;
        Ok(trial.check(Trial::is_finished, symbols::CHECK_FEATURES.misbehaves()))
    }

    /// The first way of reading descriptors that gives the known signatures.
    fn reading(&self, headers: &[PathBuf]) -> io::Result<Result<Reading, Cause>> {
        const DESCRIPTORS: CxxFunction = symbols::INTRINSIC_DESCRIPTORS;
        if let Err(cause) = DESCRIPTORS.address(self.api) {
            return Ok(Err(cause));
        }
        let overload = [Type::Vector(Lanes::fixed(4), Scalar::Int(32))];
        let signature = |reading: &Reading, name: &str| {
            // SAFETY: only the child calls this.
            let intrinsic = unsafe { reading.describe(self.api, name) }?;
            let declared = intrinsic.declare(overload.get(..intrinsic.overloads.len())?, AddressSpace(0))?;
            let types = [&declared.return_type].into_iter().chain(declared.param_types());
            Some(types.map(Type::to_string).collect::<Vec<_>>().join(" "))
        };
        for reading in Reading::candidates(self.api.version().major, headers) {
            let is_right = |(name, expected): &(&str, &str)| signature(&reading, name).as_deref() == Some(expected);
            if in_child(|| Ok(KNOWN_SIGNATURES.iter().all(is_right).to_string()))?.answer() == "true" {
                return Ok(Ok(reading));
            }
        }
        Ok(Err(DESCRIPTORS.misbehaves()))
    }
}
