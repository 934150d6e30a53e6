//! Disassembles the functions of an object file for the target's CPU, and objects to bytes that are no instruction.
//!
//! The encoder is then wrong, or the backend has used an instruction that this CPU lacks.

use anyhow::Result;
use irfuzz_ir::{Function, Module};
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker};

use crate::{
    Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{listings, llc_run},
    import,
    object_file::{NamedBytes, functions},
    signature::Symptom,
};

const NAME: &str = "disassembly";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "emits bytes that are no instruction of the CPU",
        suits: |_| true,
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

/// A function with any other directive may have data among its instructions, or instructions of another mode.
const HARMLESS_DIRECTIVES: [&str; 9] =
    [".cfi_", ".loc", ".p2align", ".reloc", ".save", ".vsave", ".pad", ".setfp", ".set\tno"];
/// These choose other instructions than the target's.
const OWN_CPU: [&str; 4] = [r#""target-cpu""#, r#""target-features""#, r#""micromips""#, r#""mips16""#];
const QUOTED_BYTES: usize = 8;

fn lit_runs(target: &Target) -> Vec<String> {
    let cpu = (!target.cpu.is_empty()).then(|| format!(" --mcpu={}", target.cpu));
    let features = (!target.features.is_empty()).then(|| format!(" --mattr={}", target.features.join(",")));
    let options = String::from_iter(cpu.into_iter().chain(features));
    let objdump = format!("llvm-objdump -d --triple={}{options} -", target.triple);
    vec![format!("{} -filetype=obj | {objdump} > %t", llc_run(target)), "not grep '<unknown>' %t".into()]
}

fn start(llvm: &Llvm, target: &Target, _: Limits) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(DisassemblyOracle { worker: Worker::start(llvm, target, Instrumentation::Off)? }))
}

struct DisassemblyOracle {
    worker: Worker,
}

impl Oracle for DisassemblyOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    /// Another oracle objects when LLVM cannot write the object.
    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        self.worker.limits = limits;
        let (prepared, _) = import::with_data_layout(input, self.worker.backend());
        let Outcome::Done(object) = self.worker.emit(&prepared, Emit::Object)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        let functions = functions(&object);
        let code = Vec::from_iter(functions.iter().map(|function| function.bytes));
        let Outcome::Done(Some(decoded)) = self.worker.disassemble(&code)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        let ends = decoded.iter().map(|instructions| instructions.last().map_or(0, |last| last.bytes.end));
        let suspects = Vec::from_iter(functions.iter().zip(ends).filter(|(function, end)| *end < function.bytes.len()));
        if suspects.is_empty() {
            return Ok(Verdict::Passes);
        }
        let Ok(module) = self.worker.import(input, limits)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        let assembly = self.worker.assembly(input, limits)?.unwrap_or_default();
        let faulty = suspects.into_iter().find(|(function, _)| is_plain_code(function.name, &module, &assembly));
        Ok(faulty.map_or(Verdict::Passes, |(function, offset)| {
            Verdict::Fails(self.report(function, offset).into()).by_oracle(NAME)
        }))
    }
}

impl DisassemblyOracle {
    fn report(&self, NamedBytes { name, bytes }: &NamedBytes, offset: usize) -> Report {
        let symptom = Symptom::Message("the object has bytes that are no instruction of this CPU".into());
        let quoted = &bytes[offset..bytes.len().min(offset + QUOTED_BYTES)];
        let message = format!("At offset {offset} of `{name}`, the disassembler rejects {quoted:02x?}.");
        let signature = Signature::new(&self.worker.backend().name, symptom);
        Report { ir_function: Some((*name).into()), ..Report::new(Class::OfOracle(NAME.into()), signature, message) }
    }
}

/// Whether the function should be nothing but instructions of the target's CPU.
fn is_plain_code(name: &str, module: &Module, assembly: &str) -> bool {
    let has_own_code = |function: &Function| function.attributes.has_any(&OWN_CPU) || function.clauses.has("prologue");
    let is_harmless = |line: &&str| {
        line.strip_prefix('\t')
            .is_none_or(|it| !it.starts_with('.') || HARMLESS_DIRECTIVES.iter().any(|start| it.starts_with(start)))
    };
    module.function(&name.into()).is_some_and(|function| !has_own_code(function))
        && listings(assembly, module)
            .iter()
            .any(|listing| listing.name == name && listing.lines.iter().all(is_harmless))
}
