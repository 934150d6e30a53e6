//! Drops the options of a target that a failure does not need.

use std::sync::Arc;

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{Limits, Target};

use crate::{Class, Depth, Report, Reproducer, assembly::code_of, oracles, priority::lacking_feature};

pub struct OptionReduction<'a> {
    pub reproducer: &'a mut Reproducer,
    pub report: &'a Report,
    pub input: &'a [u8],
    /// The same input, if it has been reduced.
    pub module: Option<&'a Module>,
    pub limits: Limits,
}

impl OptionReduction<'_> {
    /// `varied_from` is the target that irfuzz drew the reproducer's as a variant of.
    pub fn run(mut self, varied_from: Option<&Target>) -> Result<Target> {
        let mut target = self.reproducer.target.clone();
        if let Some(plain) = varied_from {
            target = self.go_towards(target, plain, Self::fails_for)?;
        }
        // `-mcpu=native` means another CPU to whoever reads the report. The host's features stay only if they are needed.
        let on_host = target.on_host(&self.reproducer.backend().host);
        if on_host != target {
            let named = Target { cpu: on_host.cpu.clone(), ..target };
            target = if self.fails_for(&named)? { named } else { on_host };
        }
        let Some(module) = self.module else { return Ok(target) };
        let Target { triple, emit, verify_machine_code, .. } = target.clone();
        let mut bare = Target { triple, emit, verify_machine_code, ..Target::default() };
        // Without its feature, such a call is a misuse that may fail with the same message.
        let has_assembly = module.definitions().flat_map(|it| it.insts()).any(|inst| inst.inline_asm().is_some());
        if has_assembly || module.functions.iter().any(|it| it.name.is_target_intrinsic()) {
            (bare.cpu, bare.features) = (target.cpu.clone(), target.features.clone());
        }
        self.go_towards(target, &bare, Self::is_same_for)
    }

    /// Tries all the way first, and then each step once.
    fn go_towards(
        &mut self,
        mut target: Target,
        goal: &Target,
        holds: fn(&mut Self, &Target) -> Result<bool>,
    ) -> Result<Target> {
        if target == *goal || holds(self, goal)? {
            return Ok(goal.clone());
        }
        let mut refused = 0;
        while let Some(step) = target.steps_towards(goal).into_iter().nth(refused) {
            if step != *goal && holds(self, &step)? {
                target = step;
            } else {
                refused += 1;
            }
        }
        Ok(target)
    }

    /// A target that LLVM refuses counts as one on which the input does not fail.
    fn fails_for(&mut self, target: &Target) -> Result<bool> {
        let other = self.reproducer.restart(target);
        Ok(other.and_then(|mut it| it.fails_like(self.input, self.report, self.limits, Depth::Full)).unwrap_or(false))
    }

    /// Like `fails_for`, and surer that it is the same bug. Wrong code must be the very same code.
    fn is_same_for(&mut self, target: &Target) -> Result<bool> {
        let module = self.module.expect("the input is reduced");
        let limits = self.limits;
        let ours = self.reproducer.oracle.compiler();
        if lacking_feature(module, target, ours)?.is_some() {
            return Ok(false);
        }
        if self.report.class != Class::WrongCode {
            return self.fails_for(target);
        }
        let code = |assembly: Option<String>| assembly.map(|text| code_of(&text, module));
        let wrong = code(ours.assembly(self.input, limits)?);
        let toolchain = Arc::clone(&self.reproducer.toolchain);
        let Ok(mut other) = Reproducer::start(toolchain, &oracles::compilation::ORACLE, target, limits) else {
            return Ok(false);
        };
        let other = other.oracle.compiler().assembly(self.input, limits)?;
        Ok(wrong.is_some() && code(other) == wrong)
    }
}
