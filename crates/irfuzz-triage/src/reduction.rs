//! Reduces a failing input for as long as an oracle says that it fails in the same way.

use anyhow::Result;
use irfuzz_ir::{Function, Module, Operand, Symbol, Type};
use irfuzz_mutate::Reducer;
use rustc_hash::FxHashSet;

use crate::{Class, Depth, IrVocabulary, Report, Reproducer, diagnosis::reachable, import, priority::strangeness};

/// An input gains no word that the vocabulary lacks, and a regression stays one.
pub struct Reduction<'a> {
    pub reproducer: &'a mut Reproducer,
    pub report: &'a Report,
    pub vocabulary: &'a IrVocabulary,
    /// Is given the size of the best so far. The reduction ends once it does not hold.
    pub goes_on: &'a dyn Fn(usize) -> bool,
}

type Steps = fn(&mut Reducer) -> Option<()>;

impl Reduction<'_> {
    /// The most ordinary and then the smallest module that fails in the same way. Gives `None` if the failure needs
    /// something that irfuzz drops, such as its own debug information. A hang must be confirmed again afterwards.
    ///
    /// Wrong code keeps its types, since it has no message that would show a slip to another type's bug.
    pub fn run(&mut self, input: &[u8]) -> Result<Option<Module>> {
        let Ok(whole) = self.reproducer.import(input)? else { return Ok(None) };
        let steps: Steps = match self.report.class {
            Class::WrongCode => |it| it.shrink(),
            _ => |it| it.shrink().and_then(|()| it.retype()),
        };
        for module in failing_function(&whole, self.report).into_iter().chain([whole]) {
            if self.still_fails(&module)? {
                let reduced = self.take_steps(&module, steps)?;
                return self.tidy(reduced).map(Some);
            }
        }
        Ok(None)
    }

    /// The reduced module with plainer types, if it fails with any.
    pub(crate) fn retype(&mut self, reduced: &Module) -> Result<Option<Module>> {
        let plain = self.take_steps(reduced, |it| it.retype())?;
        (plain.to_string() != reduced.to_string()).then(|| self.tidy(plain)).transpose()
    }

    fn still_fails(&mut self, module: &Module) -> Result<bool> {
        self.reproducer.still_fails(module, self.report, Depth::Full)
    }

    /// An oracle's shortcuts can let a reduction slip to another bug, which would hide this one. The steps are then taken
    /// again without those.
    fn take_steps(&mut self, module: &Module, steps: Steps) -> Result<Module> {
        let reduced = self.take_steps_at(Depth::Reducing, module, steps)?;
        if self.report.class.is_runaway() || reduced.to_string() == module.to_string() || self.still_fails(&reduced)? {
            return Ok(reduced);
        }
        self.take_steps_at(Depth::Full, module, steps)
    }

    fn take_steps_at(&mut self, depth: Depth, original: &Module, steps: Steps) -> Result<Module> {
        let mut trouble = Ok(());
        let mut size = original.size();
        let target = self.reproducer.target.clone();
        let calls = self.target_calls(original, original);
        let foreign = self.vocabulary.foreign_words(original);
        let strangeness = |module: &Module| strangeness(module, &target);
        let mut is_interesting = |candidate: &Module| {
            (self.goes_on)(size).then_some(())?;
            // With other types or immediates a call could be a misuse, which often fails with the same message.
            if !self.target_calls(candidate, original).is_subset(&calls)
                || !self.vocabulary.foreign_words(candidate).is_subset(&foreign)
            {
                return Some(false);
            }
            let fails = self.reproducer.still_fails(candidate, self.report, depth);
            let fails = fails.map_err(|error| trouble = Err(error)).ok()?;
            size = if fails { candidate.size() } else { size };
            Some(fails)
        };
        let mut reducer = Reducer::new(original.clone(), &strangeness, &mut is_interesting);
        steps(&mut reducer);
        let reduced = reducer.best;
        trouble.map(|()| reduced)
    }

    /// The name, the types and the immediates of each call of a target intrinsic. `original` has their declarations.
    fn target_calls(&mut self, module: &Module, original: &Module) -> FxHashSet<(Symbol, Vec<Type>, Vec<Operand>)> {
        let mut calls = FxHashSet::default();
        for (function, inst) in module.definitions().flat_map(|it| it.insts().map(move |inst| (it, inst))) {
            let callee = inst.callee().filter(|name| self.reproducer.is_target_intrinsic(name.as_str()));
            let Some(Function { name, params, .. }) = callee.and_then(|name| original.function(name)) else { continue };
            let types = inst.operands.iter().map(|operand| function.type_of(operand)).chain([&inst.ty]);
            let immediates = params.iter().zip(&inst.operands[1..]).filter(|(param, _)| param.attributes.has("immarg"));
            calls.insert((name.clone(), types.cloned().collect(), immediates.map(|(_, it)| it.clone()).collect()));
        }
        calls
    }

    /// Has LLVM's reader correct the names of intrinsics, unless that loses the failure.
    fn tidy(&mut self, module: Module) -> Result<Module> {
        Ok(match self.reproducer.import(module.to_string().as_bytes())?.map(import::without_additions) {
            Ok(tidy) if self.still_fails(&tidy)? => tidy,
            _ => module,
        })
    }
}

/// The function that a report is about, with only what it needs, if the module has others too. It may not fail alone.
fn failing_function(module: &Module, report: &Report) -> Option<Module> {
    let of_run = report.mismatch.as_ref().map(|it| it.function.trim_start_matches('@'));
    let name = of_run.or(report.ir_function.as_deref()).filter(|_| module.definitions().count() > 1)?;
    let is_named = |it: &&Function| it.name.as_str().trim_matches('"') == name.trim_matches('"');
    let name = module.definitions().find(is_named)?.name.as_str();
    // Wrong code may need the functions that it calls in order to run.
    let needed =
        if of_run.is_some() { reachable(module, name).iter().map(|it| it.name.as_str()).collect() } else { vec![name] };
    Some(module.extract(|function| needed.contains(&function.name.as_str())))
}
