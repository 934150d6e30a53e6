//! Objects when a volatile or atomic access is dropped, split or widened. No result of a run shows that.
//!
//! Each access is looked for among the memory operands of the machine code, by its pointer. Only those that every target
//! can make whole are judged, and any other leaves the input unchecked.

mod operands;
mod ordered;

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_ir::{Function, Module};
use irfuzz_llvm::{EMPTY, Emit, Limits, Llvm, Outcome, Target, Worker};
use regex::bytes::Regex;

use self::{
    operands::{MemoryOperand, memory_operands},
    ordered::{WholeAccess, is_ordered, make_plain, ordered_accesses, removable_accesses},
};
use super::objects::needed;
use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::repro_run,
    import::{self, Refusal},
    oracle::Inapplicable,
    signature::Symptom,
};

const NAME: &str = "accesses";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 1,
        complaint: "changes a volatile or atomic access",
        compiles_once: true,
        suits: |_| true,
        prepare: |_| {},
        lit_runs: |target| vec![repro_run(target)],
    }),
    start,
};

/// The last pass that most backends share, and one for those that allocate no registers.
const PRINT_OPTIONS: [&str; 2] = ["-print-after=livedebugvalues", "-print-after=finalize-isel"];
const DUMP_HEADING: &str = "Machine code for function";
/// Text with none of these has no ordered access, and need not be read.
const ORDERED_WORDS: &str = r"volatile|atomic|cmpxchg|llvm\.mem";

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let mut terse = target.clone();
    terse.apply(&["-asm-verbose=0"])?;
    let mut worker = artifacts.worker(llvm, &terse)?;
    for print_option in PRINT_OPTIONS {
        let outcome = worker.emit_with_options(EMPTY.as_bytes(), Emit::Assembly, &[print_option.into()])?;
        // If the printer fails, each check reports that.
        if !matches!(outcome, Outcome::Done((_, log)) if !log.contains(DUMP_HEADING)) {
            return Ok(Box::new(AccessOracle { worker, print_option }));
        }
    }
    Err(Inapplicable("LLVM prints no machine IR for this target".into()).into())
}

struct AccessOracle {
    worker: Worker,
    print_option: &'static str,
}

/// What a module with one function compiles to.
struct MachineCode {
    assembly: Vec<u8>,
    /// The memory operands of the function's machine code, if LLVM generates any code for it.
    operands: Option<Vec<MemoryOperand>>,
}

impl Oracle for AccessOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    /// This oracle compiles each function alone.
    fn takes_batches(&self) -> bool {
        false
    }

    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(ORDERED_WORDS).expect("it is valid"));
        if !import::is_bitcode(input) && !WORDS.is_match(input) {
            return Ok(Verdict::Passes);
        }
        let module = match self.worker.import(input, limits)? {
            Ok(module) => module,
            Err(refusal @ Refusal::Invalid(_)) => return Ok(Verdict::Refused(refusal)),
            Err(refusal) => return Ok(Verdict::Unchecked(format!("the input {refusal}"))),
        };
        let mut verdict = Verdict::Passes;
        for part in module.split().filter(|part| part.definitions().flat_map(Function::insts).any(is_ordered)) {
            match self.check_function(&part)? {
                Verdict::Passes => {}
                failure @ Verdict::Fails(_) => return Ok(failure.by_oracle(NAME)),
                unchecked => verdict = unchecked,
            }
        }
        Ok(verdict)
    }
}

impl AccessOracle {
    /// Takes a module with one definition.
    fn check_function(&mut self, module: &Module) -> Result<Verdict> {
        let number = module.functions.iter().position(Function::is_definition).expect("a part has a definition");
        let function = &module.functions[number];
        let mut accesses = Vec::new();
        let mut unchecked = None;
        for access in ordered_accesses(module, function) {
            match access {
                Ok(access) => accesses.push(access),
                Err(reason) => unchecked = Some(reason),
            }
        }
        let removable = removable_accesses(function);
        if let Some(reason) = unchecked.filter(|_| accesses.is_empty() && removable.is_empty()) {
            return Ok(Verdict::Unchecked(reason.into()));
        }
        let (assembly, operands) = match self.compile(module)? {
            Outcome::Done(MachineCode { assembly, operands: Some(operands) }) => (assembly, operands),
            Outcome::Done(_) => return Ok(Verdict::Unchecked("LLVM generates no code for a function".into())),
            failed => {
                // It is this oracle's failure only if it takes the printing of machine IR.
                let plain = self.worker.emit(module.to_string().as_bytes(), Emit::Assembly)?;
                return Ok(needed(plain, "compile a function", 0)
                    .err()
                    .unwrap_or_else(|| Verdict::of_outcome(&failed, 0)));
            }
        };

        for at in removable {
            let mut without = module.clone();
            let kind = <&str>::from(&function[without.functions[number].remove(at)].op);
            match self.compile(&without)? {
                Outcome::Done(code) if code.assembly == assembly => {
                    let message = format!("{} has the same code without a volatile {kind}.", function.name);
                    return Ok(self.objection("a volatile access is dropped", message));
                }
                Outcome::Done(_) => {}
                failed => return Ok(Verdict::of_outcome(&failed, 0)),
            }
        }
        for access in accesses.iter().filter(|it| !is_made_whole(it, &accesses, &operands)) {
            // An operand may be that of an intrinsic or of another access, and then stays when this one is plain.
            let mut plain = module.clone();
            let alike = accesses.iter().filter(|it| (it.direction, it.bits) == (access.direction, access.bits));
            alike.for_each(|it| make_plain(&mut plain.functions[number][it.id]));
            let remaining = match self.compile(&plain)? {
                Outcome::Done(code) => code.operands.unwrap_or_default(),
                failed => return Ok(Verdict::of_outcome(&failed, 0)),
            };
            if let Some(MemoryOperand { bits, pointer, .. }) = other_width(access, &accesses, &operands, &remaining) {
                let message = format!(
                    "{} accesses {} bits at {pointer}, and its machine code accesses {bits}.",
                    function.name, access.bits
                );
                return Ok(self.objection("a volatile or atomic access has another width", message));
            }
            unchecked = Some("a volatile or atomic access has no memory operand of its own in the machine code");
        }
        Ok(unchecked.map_or(Verdict::Passes, |reason| Verdict::Unchecked(reason.into())))
    }

    /// Each compilation has a new process, since some backends number their labels across the modules of one.
    fn compile(&mut self, module: &Module) -> Result<Outcome<MachineCode>> {
        let options = [self.print_option.into()];
        let outcome = self.worker.emit_with_options(module.to_string().as_bytes(), Emit::Assembly, &options)?;
        Ok(outcome.map(|(assembly, log)| {
            let operands = log.contains(DUMP_HEADING).then(|| memory_operands(&log, &module.data_layout));
            MachineCode { assembly, operands }
        }))
    }

    fn objection(&self, symptom: &str, message: String) -> Verdict {
        let signature = Signature::new(&self.worker.backend().name, Symptom::Message(symptom.into()));
        Verdict::Fails(Report::new(Class::OfOracle(NAME.into()), signature, message).into())
    }
}

fn is_at_pointer(operand: &MemoryOperand, access: &WholeAccess) -> bool {
    operand.direction == access.direction && Some(&operand.pointer) == access.pointer.as_ref()
}

/// The operands that may be an access's. They are those at its pointer, unless a pass on IR has replaced that pointer.
/// Then they are those that no other access has.
fn operands_of<'a>(access: &WholeAccess, all: &[WholeAccess], operands: &'a [MemoryOperand]) -> Vec<&'a MemoryOperand> {
    let is_own = |it: &&MemoryOperand| is_at_pointer(it, access) && (it.is_ordered || access.is_sole_volatile);
    let own = Vec::from_iter(operands.iter().filter(is_own));
    if !own.is_empty() {
        return own;
    }
    let ordered = operands.iter().filter(|it| it.is_ordered && it.direction == access.direction);
    ordered.filter(|it| !all.iter().any(|other| is_at_pointer(it, other))).collect()
}

/// Whether there is an operand of the right width for this access, and for each other that could claim the same ones.
fn is_made_whole(access: &WholeAccess, all: &[WholeAccess], operands: &[MemoryOperand]) -> bool {
    let candidates = operands_of(access, all, operands);
    let rivals = all.iter().filter(|it| it.bits == access.bits && operands_of(it, all, operands) == candidates);
    candidates.iter().filter(|it| it.bits == access.bits).count() >= rivals.count()
}

/// An operand of an access that has the wrong width. `remaining` are the function's operands when the access is plain.
fn other_width<'a>(
    access: &WholeAccess,
    all: &[WholeAccess],
    operands: &'a [MemoryOperand],
    remaining: &[MemoryOperand],
) -> Option<&'a MemoryOperand> {
    operands_of(access, all, operands).into_iter().filter(|it| it.bits != access.bits).find(|&operand| {
        if is_at_pointer(operand, access) {
            let count = |list: &[MemoryOperand]| list.iter().filter(|it| *it == operand).count();
            return access.is_sole_volatile || count(remaining) < count(operands);
        }
        // A narrow atomic access may become a loop on the word around it.
        let may_be_loop = access.is_atomic && operand.bits > access.bits;
        let is_alike =
            |it: &MemoryOperand| it.is_ordered && (it.direction, it.bits) == (operand.direction, operand.bits);
        !may_be_loop && !remaining.iter().any(is_alike)
    })
}
