//! Finds the calls of target intrinsics that LLVM is not meant to compile. A call is excused only on evidence.

use std::sync::LazyLock;

use anyhow::Result;
use irfuzz_ir::{Attribute, Constant, Function, Module, Operand, ValueId};
use regex::Regex;

use crate::{
    Class, Priority, Rank, Report, Reproducer, Verdict, assembly, diagnosis::without_overloads,
    import::may_call_intrinsics,
};

/// At most this many of an input's calls of target intrinsics are tried alone.
const MOST_LONE_CALLS: usize = 100;
/// Most ranges of immediates have two of these. One alone says little, since LLVM may fold the call away for it.
const USUAL_IMMEDIATES: [i32; 7] = [0, 1, 2, 4, 8, 16, 32];

/// These features make another machine of the target, or take things away from it.
const RESTRICTIVE_FEATURES: &str = r"mode|^\d+bit|soft|^no|reserve|wavefront|^e$|only|^ptx|^sm_";

pub fn is_restrictive_feature(name: &str) -> bool {
    static RESTRICTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(RESTRICTIVE_FEATURES).expect("it is valid"));
    RESTRICTIVE.is_match(name)
}

#[derive(Clone, Copy, strum::Display)]
enum Excuse {
    #[strum(serialize = "is another target's")]
    Foreign,
    #[strum(serialize = "has patterns only for other CPUs")]
    DisabledPatterns,
    #[strum(serialize = "needs a feature that this CPU lacks")]
    MissingFeature,
    #[strum(serialize = "has an immediate out of range")]
    BadImmediate,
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
    /// Takes the misused intrinsics out of a failing input, and gives the input to go on with and its report.
    ///
    /// If the rest fails too, that is the bug. If it does not, the failure is `unsupported`.
    pub fn without_misuse(&mut self, input: &[u8], mut report: Report) -> Result<(Vec<u8>, Report)> {
        let module = if report.may_be_misuse() && may_call_intrinsics(input) { self.import(input)?.ok() } else { None };
        let Some(module) = module else { return Ok((input.into(), report)) };
        let mut misused = Vec::new();
        for call in self.failing_lone_calls(&module)? {
            misused.extend(self.excuse(&call)?.map(|excuse| (call, excuse)));
        }
        let Some((first, excuse)) = misused.first() else { return Ok((input.into(), report)) };
        let rest = irfuzz_mutate::without_calls(&module, |name| misused.iter().any(|(it, _)| it.name == name.as_str()));
        let rest = rest.to_string().into_bytes();
        if let Verdict::Fails(other) = self.check(&rest)? {
            return Ok((rest, *other));
        }
        report.class = Class::Unsupported;
        report.signature.component = self.backend().name.clone();
        report.signature.subject = Some(format!("{} {excuse}", without_overloads(&first.name)));
        Ok((first.module.to_string().into(), report))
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
        let calls = irfuzz_mutate::lone_calls(module, "llvm.").filter(|(name, _)| self.is_target_intrinsic(name));
        let mut failing = Vec::new();
        for (name, module) in Vec::from_iter(calls.take(MOST_LONE_CALLS)) {
            if self.check(module.to_string().as_bytes())?.report().is_some() {
                let patterns = self.toolchain.intrinsic_patterns(&self.target, self.pause.clone());
                // The patterns are those of the target, and not of a function's own CPU.
                let has_own_cpu =
                    module.definitions().any(|it| it.attributes.has_any(&[r#""target-cpu""#, r#""target-features""#]));
                let is_enabled = patterns.get(&without_overloads(&name)).copied().filter(|&it| it || !has_own_cpu);
                failing.push(LoneCall { name, module, is_enabled });
            }
        }
        Ok(failing)
    }

    fn excuse(&mut self, call: &LoneCall) -> Result<Option<Excuse>> {
        let is_foreign = self.backend().intrinsic_prefix.as_ref().is_some_and(|ours| !call.name.starts_with(ours));
        Ok(match call.is_enabled {
            Some(false) => Some(Excuse::DisabledPatterns),
            None if is_foreign => Some(Excuse::Foreign),
            _ if self.has_bad_immediate(call)? => Some(Excuse::BadImmediate),
            // Its patterns are for these very types, so a feature that avoids the failure does not excuse it.
            Some(true) if !call.is_overloaded() => None,
            _ => self.needs_feature(call)?.then_some(Excuse::MissingFeature),
        })
    }

    /// Whether other values compile. A literal is not out of range if a variable, or the values on both sides, do too.
    fn has_bad_immediate(&mut self, call: &LoneCall) -> Result<bool> {
        let literals = call.literals();
        for (position, literal) in &literals {
            let one = [(*position, literal.clone())];
            let value = literal.as_int().expect("it is an integer");
            let as_variable = call.changed(|caller, id| {
                caller[id].operands[*position] = caller.add_param(literal.ty().clone(), Default::default()).into()
            });
            if self.has_other_values(call, &one)? {
                let is_inside = self.passes(&with_value(call, &one, value - 1))?
                    && self.passes(&with_value(call, &one, value + 1))?;
                return Ok(!is_inside && !self.passes(&as_variable)?);
            }
        }
        Ok(literals.len() > 1 && self.has_other_values(call, &literals)?)
    }

    fn has_other_values(&mut self, call: &LoneCall, literals: &[(usize, Constant)]) -> Result<bool> {
        let mut passing = 0;
        for value in USUAL_IMMEDIATES {
            passing += usize::from(self.passes(&with_value(call, literals, value.into()))?);
            if passing == 2 {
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

fn with_value(call: &LoneCall, literals: &[(usize, Constant)], value: irfuzz_ir::BigInt) -> Module {
    call.changed(|caller, id| {
        for (position, old) in literals {
            caller[id].operands[*position] = Operand::from(Constant::int(old.ty(), value.clone()));
        }
    })
}
