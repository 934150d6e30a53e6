//! Objects when a volatile or atomic access is dropped, split or widened. No result of a run shows that.
//!
//! Only accesses that every target can make whole are judged: those of aligned integers and pointers that fit a register.

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_ir::{Flags, Function, Inst, Literal, Module, Op, Scalar, Type};
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker, shell_words};
use regex::Regex;

use crate::{
    Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict, signature::Symptom,
};

const NAME: &str = "accesses";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 1,
        complaint: "changes a volatile or atomic access",
        suits: |_| true,
        prepare: |_| {},
        lit_runs: |target| vec![format!("irfuzz repro {} %s", shell_words(&target.llc_args()))],
    }),
    start,
};

/// The last pass that most backends share.
const PRINT_MACHINE_CODE: &str = "-print-after=livedebugvalues";
/// As in `(volatile load (s32) from %ir.p + 4`, with its bits and its pointer.
const MEMORY_OPERAND: &str =
    r"\((?:volatile [^()]*|[^()]*(?:monotonic|acquire|release|seq_cst) )\(s(\d+)\) (?:from|into) (%ir\.[\w.]+|@[\w.]+)";

fn start(llvm: &Llvm, target: &Target, _: Limits) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(AccessOracle { worker: Worker::start(llvm, target, Instrumentation::Off)? }))
}

struct AccessOracle {
    worker: Worker,
}

impl Oracle for AccessOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        let Ok(module) = self.worker.import(input, limits)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        if !module.definitions().flat_map(Function::insts).any(is_ordered) {
            return Ok(Verdict::Passes);
        }
        for part in module.split().filter(|part| part.definitions().flat_map(Function::insts).any(is_ordered)) {
            let options = [PRINT_MACHINE_CODE.into()];
            let compiled = self.worker.emit_with_options(part.to_string().as_bytes(), Emit::Assembly, &options)?;
            let Outcome::Done((_, machine_code)) = compiled else { continue };
            let found = match other_width(&part, &machine_code) {
                Some(message) => Some(("a volatile or atomic access has another width", message)),
                None => self.dropped_access(&part)?.map(|message| ("a volatile access is dropped", message)),
            };
            if let Some((symptom, message)) = found {
                let signature = Signature::new(&self.worker.backend().name, Symptom::Message(symptom.into()));
                let report = Report::new(Class::OfOracle(NAME.into()), signature, message);
                return Ok(Verdict::Fails(report.into()).by_oracle(NAME));
            }
        }
        Ok(Verdict::Passes)
    }
}

impl AccessOracle {
    fn code_of(&mut self, module: &Module) -> Result<Option<Vec<u8>>> {
        let outcome = self.worker.emit(module.to_string().as_bytes(), Emit::Assembly)?;
        Ok(if let Outcome::Done(code) = outcome { Some(code) } else { None })
    }

    /// One that always runs and whose result is unused is dropped if the code is the same without it.
    fn dropped_access(&mut self, module: &Module) -> Result<Option<String>> {
        for (number, function) in module.functions.iter().enumerate() {
            let uses = function.use_counts();
            for (at, id) in function.positions().filter(|(at, _)| at.block == function.layout[0]) {
                let inst = &function[id];
                let is_judged = inst.flags.contains(Flags::VOLATILE) && uses[id.index()] == 0;
                if !is_judged || whole_access(module, function, inst).is_none() {
                    continue;
                }
                let mut without = module.clone();
                without.functions[number].remove(at);
                let code = self.code_of(module)?;
                if code.is_some() && code == self.code_of(&without)? {
                    let kind = <&str>::from(&inst.op);
                    return Ok(Some(format!("{} has the same code without a volatile {kind}.", function.name)));
                }
            }
        }
        Ok(None)
    }
}

fn is_ordered(inst: &Inst) -> bool {
    let is_atomic = matches!(&inst.op, Op::Load(access) | Op::Store(access) if access.ordering.is_some());
    is_atomic || inst.flags.contains(Flags::VOLATILE)
}

/// The bits of an access that the target must make whole, through a parameter or to a variable.
fn whole_access(module: &Module, function: &Function, inst: &Inst) -> Option<u32> {
    let (access, ty, pointer) = match (&inst.op, &inst.operands[..]) {
        (Op::Load(access), [pointer]) => (access, &inst.ty, pointer),
        (Op::Store(access), [value, pointer]) => (access, function.type_of(value), pointer),
        _ => return None,
    };
    let word = module.data_layout.pointer_bits(Default::default());
    let bits = match ty {
        Type::Scalar(Scalar::Int(bits)) => *bits,
        _ => (*ty == Type::PTR).then_some(word)?,
    };
    let is_named = match pointer.as_value() {
        Some(id) => function[id].op == Op::Parameter,
        None => matches!(pointer.as_constant()?.literal(), Literal::Address(_)),
    };
    let is_whole = bits.is_power_of_two() && (8..=word).contains(&bits) && access.align? >= u64::from(bits / 8);
    (is_named && is_whole && *function.type_of(pointer) == Type::PTR).then_some(bits)
}

/// Compares the widths that the machine code's memory operands state with those in the IR.
fn other_width(module: &Module, machine_code: &str) -> Option<String> {
    static OPERAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(MEMORY_OPERAND).expect("it is valid"));
    let mut widths = Vec::new();
    for function in module.definitions() {
        // Any of these may become accesses of other widths.
        let is_opaque = |inst: &Inst| {
            matches!(inst.op, Op::AtomicRmw(..) | Op::CmpXchg(..)) || inst.callee().is_some_and(|it| it.is_reserved())
        };
        for inst in function.insts().filter(|inst| is_ordered(inst) || is_opaque(inst)) {
            widths.push(whole_access(module, function, inst)?);
        }
    }
    OPERAND.captures_iter(machine_code).find_map(|groups| {
        let bits = groups[1].parse().ok()?;
        let pointer = &groups[2];
        // Parameters are printed as `%a0` and so on. A stack protector has volatile accesses of its own.
        let is_ours = pointer.starts_with("%ir.a") || module.symbols().any(|name| name == &pointer[1..]);
        (is_ours && !widths.contains(&bits)).then(|| {
            format!("The machine code accesses {bits} bits at {pointer}, and no access in the IR has that width.")
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_counts_only_if_every_target_can_keep_it() {
        let found = |load: &str, operand: &str| {
            let text = format!("define void @f(ptr %a0) {{\n%v = load {load}\nret void\n}}");
            other_width(&irfuzz_ir::parse(&text).unwrap(), &format!("$w8 = LDR $x0 :: ({operand} from %ir.a0)"))
                .is_some()
        };
        assert!(!found("volatile i32, ptr %a0, align 4", "volatile load (s32)"));
        assert!(found("volatile i32, ptr %a0, align 4", "volatile load (s8)"));
        assert!(found("atomic i16, ptr %a0 acquire, align 2", "load acquire (s32)"));
        assert!(!found("volatile i32, ptr %a0, align 1", "volatile load (s8)"));
        assert!(!found("volatile i128, ptr %a0, align 16", "volatile load (s64)"));
    }
}
