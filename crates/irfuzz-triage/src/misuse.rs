//! Looks for evidence that a call of a target intrinsic, or of inline assembly, is one that LLVM is not meant to compile.

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_ir::{Attribute, BigInt, Constant, Function, Module, Operand, Symbol, ValueId};
use regex::Regex;
use rustc_hash::FxHashSet;

use crate::{
    BaselineOutcome, Circumstance, Classified, Misuse, Priority, Rank, Report, Reproducer, Verdict, assembly, classify,
    diagnosis::without_overloads, import::may_call_intrinsics, signature::Topic,
};

/// At most this many of an input's calls of target intrinsics are tried alone.
const MOST_LONE_CALLS: usize = 100;
/// Most ranges of immediates have two of these.
const USUAL_IMMEDIATES: [i32; 7] = [0, 1, 2, 4, 8, 16, 32];
/// A range of immediates is followed this far.
const LONGEST_RANGE: u32 = 256;
/// A shorter one is as likely to be a list of modes as a field of bits.
const SHORTEST_FIELD: u32 = 8;

/// LLVM says this of inline assembly, whether the statement asks for too much or the code around it is in the way.
const TOO_FEW_REGISTERS: &str = "requires more registers than available";

/// These features make another machine of the target, or take things away from it.
const RESTRICTIVE_FEATURES: &str = r"mode|^\d+bit|soft|^no|reserve|wavefront|^e$|only|^ptx|^sm_";

pub fn is_restrictive_feature(name: &str) -> bool {
    static RESTRICTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(RESTRICTIVE_FEATURES).expect("it is valid"));
    RESTRICTIVE.is_match(name)
}

/// A call that fails with nothing around it.
struct LoneCall {
    name: String,
    module: Module,
    /// Whether the CPU enables any of the intrinsic's patterns, if it has patterns.
    is_enabled: Option<bool>,
}

impl LoneCall {
    fn is_overloaded(&self) -> bool {
        without_overloads(&self.name) != self.name
    }

    fn changed(&self, change: impl FnOnce(&mut Function, ValueId)) -> Module {
        let mut module = self.module.clone();
        let caller = module.functions.last_mut().expect("the caller is the last");
        let (_, call) = caller.positions().next().expect("the call is its first instruction");
        change(caller, call);
        module
    }

    /// Some intrinsics take only literals, though their declarations do not say so.
    fn with_literals_only(&self) -> Module {
        self.changed(|caller, id| {
            for position in 0..caller[id].operands.len() {
                let operand = &caller[id].operands[position];
                let ty = caller.type_of(operand).clone();
                if operand.as_value().is_some() && ty.is_scalar() && ty.is_int() {
                    caller[id].operands[position] = Constant::int(&ty, 1).into();
                }
            }
        })
    }

    /// The positions and the values of its integer literals.
    fn literals(&self) -> Vec<(usize, Constant)> {
        let call = self.module.definitions().flat_map(Function::insts).next().expect("there is a call");
        let constants = call.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_constant()?.clone())));
        constants.filter(|(_, constant)| constant.as_int().is_some()).collect()
    }
}

impl Reproducer {
    /// Classifies a failure by its report, and then by experiments on its calls of target intrinsics. Also gives the input
    /// to go on with: the rest without any misused calls if that fails too, and otherwise the first such call.
    pub fn classify(&mut self, input: &[u8], report: Report) -> Result<(Vec<u8>, Classified)> {
        let backend = self.backend().name.clone();
        let mut plain = classify(report, Circumstance::Plain, &backend);
        let lacks_registers = plain.report.message.contains(TOO_FEW_REGISTERS);
        let is_open = plain.excuse.is_none()
            && plain.report.baseline_outcome() != Some(BaselineOutcome::Passes)
            && plain.report.may_be_misuse()
            && (may_call_intrinsics(input) || lacks_registers);
        let module = if is_open { self.import(input)?.ok() } else { None };
        let Some(module) = module else { return Ok((input.into(), plain)) };
        if lacks_registers && let Some(alone) = self.failing_lone_assembly(&module, &plain.report)? {
            return Ok((alone, classify(plain.report, Circumstance::AssemblyFailsAlone, &backend)));
        }
        let mut misused = Vec::new();
        for call in self.failing_lone_calls(&module)? {
            misused.extend(self.misuse(&call)?.map(|misuse| (call, misuse)));
        }
        let Some((first, misuse)) = misused.first() else { return Ok((input.into(), plain)) };
        let rest = irfuzz_mutate::without_instructions(&module, |inst| {
            inst.callee().is_some_and(|name| misused.iter().any(|(it, _)| it.name == name.as_str()))
        });
        let rest = rest.to_string().into_bytes();
        if let Verdict::Fails(other) = self.check(&rest)? {
            let other = if plain.report.baseline.is_some() { self.compare(&rest, *other)? } else { *other };
            return Ok((rest, classify(other, Circumstance::Plain, &backend)));
        }
        plain.report.signature.subject = Some(Topic::Text(format!("{} {misuse}", without_overloads(&first.name))));
        Ok((first.module.to_string().into(), classify(plain.report, Circumstance::Misuse(*misuse), &backend)))
    }

    /// The highest rank that a failure can have if a call in its input fails alone, with no excuse.
    pub(crate) fn rank_of_lone_calls(&mut self, module: &Module, report: &Report) -> Result<Option<Rank>> {
        let calls = if report.may_be_misuse() { self.failing_lone_calls(module)? } else { Vec::new() };
        let is_crash = report.class.is_crash_or_assertion();
        let mut ranks = Vec::new();
        for call in calls {
            let (priority, reason) = match (call.is_enabled, is_crash) {
                _ if call.is_overloaded() => (Priority::Low, "may not be meant for these types"),
                (_, true) if self.passes(&call.with_literals_only())? => {
                    (Priority::Normal, "compiles with literal integers, and may be meant only for those")
                }
                (Some(true), true) if call.literals().is_empty() => continue,
                (Some(true), _) => {
                    (Priority::Normal, "is enabled on this CPU, but may not be meant for these operands")
                }
                (_, true) => (Priority::Normal, "has no pattern, so it may not be meant for this CPU"),
                (_, false) => (Priority::Low, "has no pattern, so it may not be meant to reach the backend"),
            };
            ranks.push(Rank::new(priority, format!("`{}` {reason}", without_overloads(&call.name))));
        }
        Ok(ranks.into_iter().min_by_key(|rank| rank.priority))
    }

    fn failing_lone_calls(&mut self, module: &Module) -> Result<Vec<LoneCall>> {
        let calls = irfuzz_mutate::lone_calls(module, |inst| inst.callee().is_some_and(Symbol::is_reserved));
        let calls = calls.filter(|(name, _)| self.is_target_intrinsic(name));
        let mut failing = Vec::new();
        for (name, module) in Vec::from_iter(calls.take(MOST_LONE_CALLS)) {
            if self.check(module.to_string().as_bytes())?.report().is_some() {
                let patterns = self.toolchain.intrinsic_patterns(&self.target);
                // The patterns are those of the target, and not of a function's own CPU.
                let has_own_cpu =
                    module.definitions().any(|it| it.attributes.has_any(&[r#""target-cpu""#, r#""target-features""#]));
                let is_enabled = patterns.get(&without_overloads(&name)).copied().filter(|&it| it || !has_own_cpu);
                failing.push(LoneCall { name, module, is_enabled });
            }
        }
        Ok(failing)
    }

    /// A module of one statement that fails in the same way. If there is none, LLVM could have made room.
    fn failing_lone_assembly(&mut self, module: &Module, report: &Report) -> Result<Option<Vec<u8>>> {
        for (_, alone) in irfuzz_mutate::lone_calls(module, |inst| inst.inline_asm().is_some()) {
            let alone = alone.to_string().into_bytes();
            if self.check(&alone)?.report().is_some_and(|other| report.is_like(other)) {
                return Ok(Some(alone));
            }
        }
        Ok(None)
    }

    fn misuse(&mut self, call: &LoneCall) -> Result<Option<Misuse>> {
        let is_foreign = self.backend().intrinsic_prefix.as_ref().is_some_and(|ours| !call.name.starts_with(ours));
        Ok(match call.is_enabled {
            Some(false) => Some(Misuse::DisabledPatterns),
            None if is_foreign => Some(Misuse::Foreign),
            _ if self.has_bad_immediate(call)? => Some(Misuse::BadImmediate),
            // Its patterns are for these very types, so a feature that avoids the failure does not excuse it.
            Some(true) if !call.is_overloaded() => None,
            _ => self.needs_feature(call)?.then_some(Misuse::MissingFeature),
        })
    }

    /// Whether other values compile. A literal is not out of range if a variable does too.
    fn has_bad_immediate(&mut self, call: &LoneCall) -> Result<bool> {
        let literals = call.literals();
        for (position, literal) in &literals {
            let one = [(*position, literal.clone())];
            let value = literal.as_int().expect("it is an integer");
            let as_variable = call.changed(|caller, id| {
                caller[id].operands[*position] = caller.add_param(literal.ty().clone(), Default::default()).into()
            });
            if self.has_other_values(call, &one)? {
                let verdict_at =
                    |offset: i64| self.check(with_value(call, &one, value + offset).to_string().as_bytes());
                return Ok(is_outside_range(value, verdict_at)? && !self.passes(&as_variable)?);
            }
        }
        Ok(literals.len() > 1 && self.has_other_values(call, &literals)?)
    }

    /// Whether two values compile to different code. LLVM may fold a call away for every value that is out of range.
    fn has_other_values(&mut self, call: &LoneCall, literals: &[(usize, Constant)]) -> Result<bool> {
        let mut codes = FxHashSet::default();
        for value in USUAL_IMMEDIATES {
            let module = with_value(call, literals, value.into());
            if self.passes(&module)? {
                codes.extend(self.oracle.compiler().assembly(module.to_string().as_bytes(), self.limits)?);
            }
            if codes.len() == 2 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the call compiles with all features, or else for some CPU or with some one feature.
    fn needs_feature(&mut self, call: &LoneCall) -> Result<bool> {
        let processors = self.oracle.compiler().processors()?;
        let features: Vec<_> = processors
            .features
            .iter()
            .filter(|it| !is_restrictive_feature(&it.name))
            .map(|it| format!("+{}", it.name))
            .collect();
        let with_features = |list: &str| format!(r#""target-features"="{list}""#);
        let cpus = processors.cpus.iter().rev().map(|cpu| format!(r#""target-cpu"="{}""#, cpu.name));
        let singles = cpus.chain(features.iter().map(|it| with_features(it)));
        // Most failing overloads are of types that no CPU has, so the long search is not worth it for them.
        for attribute in
            [with_features(&features.join(","))].into_iter().chain(singles.filter(|_| !call.is_overloaded()))
        {
            let attribute = Attribute::from(attribute.as_str());
            let module = call.changed(|caller, _| {
                caller.attributes.remove(&[attribute.name()]);
                caller.attributes.push(attribute.clone());
            });
            // AMDGPU drops a function that has features which its CPU lacks.
            let text = self.oracle.compiler().assembly(module.to_string().as_bytes(), self.limits)?;
            if text.is_some_and(|text| !assembly::listings(&text, &module).is_empty()) && self.passes(&module)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn passes(&mut self, module: &Module) -> Result<bool> {
        Ok(matches!(self.check(module.to_string().as_bytes())?, Verdict::Passes))
    }
}

/// A value beside the range that compiles may be its true end. It is taken for that if it fails in another way than
/// the next one out, or if it would make the range a whole field of bits, as 31 does for 0 to 30.
/// `verdict_at` takes an offset from the value.
fn is_outside_range(value: &BigInt, mut verdict_at: impl FnMut(i64) -> Result<Verdict>) -> Result<bool> {
    let (inwards, beyond) = match [verdict_at(-1)?, verdict_at(1)?] {
        [Verdict::Passes, Verdict::Passes] => return Ok(false),
        [Verdict::Passes, beyond] => (-1, beyond),
        [beyond, Verdict::Passes] => (1, beyond),
        _ => return Ok(true),
    };
    if !verdict_at(0)?.report().zip(beyond.report()).is_some_and(|(own, beyond)| own.is_like(beyond)) {
        return Ok(false);
    }
    let mut length = 2;
    while length <= LONGEST_RANGE && matches!(verdict_at(inwards * i64::from(length))?, Verdict::Passes) {
        length += 1;
    }
    // A field counts from 0, from 1 or from its negative half.
    let other_end = value + inwards * i64::from(length - 1);
    let starts = [0, 1, -i64::from(length / 2)].map(BigInt::from);
    Ok(!(length >= SHORTEST_FIELD && length.is_power_of_two() && starts.contains(value.min(&other_end))))
}

fn with_value(call: &LoneCall, literals: &[(usize, Constant)], value: BigInt) -> Module {
    call.changed(|caller, id| {
        for (position, old) in literals {
            caller[id].operands[*position] = Operand::from(Constant::int(old.ty(), value.clone()));
        }
    })
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::{Class, Signature, signature::Symptom};

    /// `value` fails with the message `own`, and the others outside `compiling` with "out of range".
    fn is_excused(value: i64, compiling: Range<i64>, own: &str) -> bool {
        let failure = |text: &str| {
            let signature = Signature::new("X86", Symptom::Message(text.into()));
            Verdict::Fails(Report::new(Class::FatalError, signature, text.into()).into())
        };
        let verdict_at = |offset| match offset {
            0 => Ok(failure(own)),
            _ if compiling.contains(&(value + offset)) => Ok(Verdict::Passes),
            _ => Ok(failure("out of range")),
        };
        is_outside_range(&value.into(), verdict_at).unwrap()
    }

    #[test]
    fn a_failure_at_the_end_of_a_range_of_immediates_is_a_bug() {
        for (value, compiling) in [(31, 0..31), (32, 1..32), (-16, -15..16), (7, 0..32)] {
            assert!(!is_excused(value, compiling, "out of range"), "{value}");
        }
        assert!(!is_excused(5, 0..5, "cannot select"));
        for (value, compiling) in [(32, 0..32), (33, 1..33), (-17, -16..16), (5, 0..5), (99, 0..32)] {
            assert!(is_excused(value, compiling, "out of range"), "{value}");
        }
    }
}
