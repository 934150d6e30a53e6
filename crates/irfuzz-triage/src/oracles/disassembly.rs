//! Disassembles the functions of an object file for the target's CPU, and objects to bytes that are no instruction.
//!
//! The encoder is then wrong, or the backend has used an instruction that this CPU lacks.

use std::ops::Range;

use anyhow::Result;
use irfuzz_exec::code::{FunctionCode, functions};
use irfuzz_ir::{Function, Module};
use irfuzz_llvm::{Emit, Limits, Llvm, Outcome, Target, Worker};

use super::objects::{NO_DISASSEMBLER, needed, sample_object};
use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{Listing, listings, llc_run},
    import,
    oracle::Inapplicable,
    signature::Symptom,
};

const NAME: &str = "disassembly";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "emits bytes that are no instruction of the CPU",
        compiles_once: true,
        suits: |_| true,
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

/// A function with any other directive may have data among its instructions, or instructions of another mode.
const HARMLESS_DIRECTIVES: &[&str] = &[
    ".cfi_",
    ".loc",
    ".p2align",
    ".reloc",
    ".save",
    ".vsave",
    ".pad",
    ".setfp",
    ".set\tno",
    ".set\tat",
    ".set\tmacro",
    ".set\treorder",
    ".end\t",
];
/// The directives whose one value has the same size on every target.
const DATA_DIRECTIVES: [(&str, usize); 4] = [(".byte", 1), (".short", 2), (".long", 4), (".quad", 8)];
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

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let mut worker = artifacts.worker(llvm, target)?;
    if functions(&sample_object(&mut worker)?).is_none_or(|all| all.is_empty()) {
        return Err(Inapplicable("this target's objects do not say where a function's code ends".into()).into());
    }
    if matches!(worker.disassemble(&[])?, Outcome::Done(None)) {
        return Err(Inapplicable(NO_DISASSEMBLER.into()).into());
    }
    Ok(Box::new(DisassemblyOracle { worker }))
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
        let (prepared, added_lines) = import::with_data_layout(input, self.worker.backend());
        let object = match needed(self.worker.emit(&prepared, Emit::Object)?, "write the object file", added_lines) {
            Ok(object) => object,
            Err(verdict) => return Ok(verdict),
        };
        let Some(functions) = functions(&object) else {
            return Ok(Verdict::Unchecked("the object file cannot be read".into()));
        };
        let pieces =
            Vec::from_iter(functions.iter().flat_map(|it| it.instructions.iter().map(move |range| (it, range))));
        let code = Vec::from_iter(pieces.iter().map(|&(function, range)| &function.bytes[range.clone()]));
        let decoded = match self.worker.disassemble(&code)? {
            Outcome::Done(Some(decoded)) => decoded,
            Outcome::Done(None) => return Ok(Verdict::Unchecked(NO_DISASSEMBLER.into())),
            failed => return Ok(Verdict::of_outcome(&failed, added_lines).by_oracle(NAME)),
        };
        let ends = decoded.iter().map(|instructions| instructions.last().map_or(0, |last| last.bytes.end));
        let undecoded =
            pieces.iter().zip(ends).map(|(&(function, range), end)| (function, range.start + end..range.end));
        let suspects = Vec::from_iter(undecoded.filter(|(_, rest)| !rest.is_empty()));
        // A private function has no symbol, so its code is not among the pieces.
        let may_hide_code = import::is_bitcode(input) || String::from_utf8_lossy(input).contains("define private");
        if suspects.is_empty() && !may_hide_code {
            return Ok(Verdict::Passes);
        }

        let module = match self.worker.import(input, limits)? {
            Ok(module) => module,
            Err(refusal) => return Ok(Verdict::Unchecked(format!("the input {refusal}"))),
        };
        let Some(assembly) = self.worker.assembly(input, limits)? else {
            return Ok(Verdict::Unchecked("LLVM fails to print the assembly".into()));
        };
        let listings = listings(&assembly, &module);
        let is_hidden = |function: &Function| function.linkage.has("private");
        let mut obstacle =
            module.definitions().any(is_hidden).then_some("a private function has no symbol to find it by");
        for (function, rest) in suspects {
            match data_after_code(&function.name, &module, &listings) {
                Ok(data) if rest.end == function.bytes.len() && data >= rest.len() => {}
                Ok(_) => return Ok(Verdict::Fails(self.report(function, rest).into()).by_oracle(NAME)),
                Err(reason) => obstacle = Some(reason),
            }
        }
        Ok(obstacle.map_or(Verdict::Passes, |reason| Verdict::Unchecked(reason.into())))
    }
}

impl DisassemblyOracle {
    /// `rest` starts with the bytes that the disassembler rejects.
    fn report(&self, FunctionCode { name, bytes, .. }: &FunctionCode, rest: Range<usize>) -> Report {
        let symptom = Symptom::Message("the object has bytes that are no instruction of this CPU".into());
        let quoted = &bytes[rest.start..rest.end.min(rest.start + QUOTED_BYTES)];
        let message = format!("At offset {} of `{name}`, the disassembler rejects {quoted:02x?}.", rest.start);
        let signature = Signature::new(&self.worker.backend().name, symptom);
        Report { ir_function: Some(name.to_string()), ..Report::new(Class::OfOracle(NAME.into()), signature, message) }
    }
}

/// How many bytes of data end a function, as a traceback table does on PowerPC. The rest must be instructions of the
/// target's CPU, and the error says why they need not be.
fn data_after_code(name: &str, module: &Module, listings: &[Listing]) -> Result<usize, &'static str> {
    let (Some(function), Some(listing)) = (module.function(&name.into()), listings.iter().find(|it| it.name == name))
    else {
        return Err("bytes that are no instruction lie outside the functions that the assembly shows");
    };
    if function.attributes.has_any(&OWN_CPU) {
        return Err("a function has a CPU of its own");
    }
    let data_size = |line: &&str| {
        let directive = line.split_whitespace().next().filter(|_| !line.contains(','))?;
        DATA_DIRECTIVES.iter().find(|(name, _)| *name == directive).map(|(_, size)| *size)
    };
    let is_harmless = |line: &&str| {
        line.strip_prefix('\t')
            .is_none_or(|it| !it.starts_with('.') || HARMLESS_DIRECTIVES.iter().any(|start| it.starts_with(start)))
    };
    let sizes = Vec::from_iter(listing.lines.iter().rev().map_while(data_size));
    let code = &listing.lines[..listing.lines.len() - sizes.len()];
    if function.clauses.has("prologue") || !code.iter().all(is_harmless) {
        return Err("a function may have data among its instructions");
    }
    Ok(sizes.iter().sum())
}
