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
    /// Says whether a module that fails does so by another bug. Without this, wrong code keeps its types, since each type
    /// has instructions and bugs of its own.
    pub has_slipped: Option<&'a mut Judge<'a>>,
}

type Judge<'a> = dyn FnMut(&Module) -> Result<bool> + 'a;

impl Reduction<'_> {
    /// The most ordinary and then the smallest module that fails in the same way. Gives `None` if the failure needs
    /// something that irfuzz drops, such as its own debug information. A hang must be confirmed again afterwards.
    pub fn run(mut self, input: &[u8]) -> Result<Option<Module>> {
        let Ok(whole) = self.reproducer.import(input)? else { return Ok(None) };
        for module in failing_function(&whole, self.report).into_iter().chain([whole]) {
            if self.still_fails(&module, Depth::Full)? {
                let mut reduced = self.shrink(&module, Depth::Reducing)?;
                // An oracle's shortcuts can let a reduction slip to another bug, which would hide this one.
                if !self.report.class.is_runaway() && !self.still_fails(&reduced, Depth::Full)? {
                    reduced = self.shrink(&module, Depth::Full)?;
                }
                return self.tidy(reduced).map(Some);
            }
        }
        Ok(None)
    }

    fn still_fails(&mut self, module: &Module, depth: Depth) -> Result<bool> {
        Ok(self.reproducer.still_fails(module, self.report, depth)?
            && !self.has_slipped.as_mut().map_or(Ok(false), |has_slipped| has_slipped(module))?)
    }

    fn shrink(&mut self, original: &Module, depth: Depth) -> Result<Module> {
        let retypes = self.report.class != Class::WrongCode || self.has_slipped.is_some();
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
            let fails = self.still_fails(candidate, depth).map_err(|error| trouble = Err(error)).ok()?;
            size = if fails { candidate.size() } else { size };
            Some(fails)
        };
        let mut reducer = Reducer::new(original.clone(), &strangeness, &mut is_interesting);
        if reducer.shrink().is_some() && retypes {
            reducer.retype();
        }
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
            Ok(tidy) if self.still_fails(&tidy, Depth::Full)? => tidy,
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
