//! Puts a user's file to every oracle that a campaign asks. One function's failure hides nothing about the others.

use std::sync::Arc;

use anyhow::Result;
use irfuzz_ir::{Function, Module, Symbol};
use irfuzz_llvm::{Limits, Target};
use rustc_hash::FxHashSet;

use crate::{
    Artifacts, Circumstance, Class, FunctionResult, OracleKind, Report, Reproducer, Toolchain, Usage, Verdict,
    applicable, classify,
    import::Refusal,
    oracles::{self, execution},
    own_code::harness_target,
    wrong_function,
};

#[derive(Default)]
pub struct Inspection {
    /// The name of the oracle that only compiles for the target.
    pub first_oracle: Option<&'static str>,
    /// In the order of the oracles.
    pub objections: Vec<Objection>,
    /// The name of each oracle that could not judge all of the file, and why.
    pub unchecked: Vec<(&'static str, String)>,
    /// What came of running each function that compiles.
    pub functions: Vec<FunctionResult>,
}

/// One oracle's failure on a file or on a part of it.
pub struct Objection {
    pub kind: &'static OracleKind,
    pub target: Target,
    pub input: Vec<u8>,
    /// The function that fails alone, unless the failure needs the whole file.
    pub function: Option<Symbol>,
    pub report: Report,
}

impl Objection {
    fn lateness(&self) -> (bool, bool, bool) {
        let is_excused = classify(self.report.clone(), Circumstance::Plain, "").excuse.is_some();
        (is_excused, self.report.with_caller.is_some(), self.report.class != Class::WrongCode)
    }
}

pub struct Inspector {
    pub toolchain: Arc<dyn Toolchain>,
    pub target: Target,
    pub limits: Limits,
    pub executes: bool,
}

impl Inspector {
    pub fn start(&self, kind: &'static OracleKind, target: &Target) -> Result<Reproducer> {
        Reproducer::start(Arc::clone(&self.toolchain), kind, target, self.limits)
    }

    /// Wrong code in one function of a large file, or the failure of the whole file if it does not compile. Otherwise
    /// it is the first of a full inspection, with those in the oracle's own code or with an excuse last.
    pub fn first_objection(&self, file: &[u8]) -> Result<Result<Option<Objection>, Refusal>> {
        if self.executes
            && let Some(suspect) = wrong_function::find(&mut self.start(&execution::ORACLE, &self.target)?, file)?
            && let Some(wrong) = self.wrong_code_in(suspect.to_string().as_bytes())?
        {
            return Ok(Ok(Some(wrong)));
        }
        let kind = oracles::compiling_for(&self.target);
        let artifacts = Artifacts::default();
        if let Some(report) = self.start_sharing(kind, &self.target, &artifacts)?.check(file)?.into_report() {
            let target = self.target.clone();
            return Ok(Ok(Some(Objection { kind, target, input: file.into(), function: None, report })));
        }
        // Nothing goes before wrong code, so a file that has any is spared the other oracles.
        if self.executes
            && let Some(wrong) = self.wrong_code_in(file)?
        {
            return Ok(Ok(Some(wrong)));
        }
        Ok(self
            .inspect_sharing(file, &artifacts)?
            .map(|inspection| inspection.objections.into_iter().min_by_key(Objection::lateness)))
    }

    fn wrong_code_in(&self, input: &[u8]) -> Result<Option<Objection>> {
        let mut inspection = Inspection::default();
        inspection.execute(self.start(&execution::ORACLE, &self.target)?, input)?;
        Ok(inspection.objections.into_iter().find(|it| it.lateness() == Default::default()))
    }

    /// The error is LLVM's, and the refusal the file's.
    pub fn inspect(&self, file: &[u8]) -> Result<Result<Inspection, Refusal>> {
        self.inspect_sharing(file, &Artifacts::default())
    }

    fn start_sharing(&self, kind: &'static OracleKind, target: &Target, artifacts: &Artifacts) -> Result<Reproducer> {
        Reproducer::sharing(Arc::clone(&self.toolchain), kind, target, self.limits, artifacts)
    }

    fn inspect_sharing(&self, file: &[u8], artifacts: &Artifacts) -> Result<Result<Inspection, Refusal>> {
        let mut compilation = self.start_sharing(oracles::compiling_for(&self.target), &self.target, artifacts)?;
        let mut input = match compilation.adapt(file)? {
            Ok(input) => input.into_owned(),
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut inspection = Inspection { first_oracle: Some(compilation.kind.name), ..Inspection::default() };
        let verdict = compilation.check(&input)?;
        if let Verdict::Refused(refusal) = verdict {
            return Ok(Err(refusal));
        }
        if let Verdict::Fails(_) = verdict {
            inspection.note(&mut compilation, &input, verdict)?;
            match inspection.without_failing_functions(&mut compilation, &input)? {
                Some(rest) => input = rest,
                None => return Ok(Ok(inspection)),
            }
        }
        for kind in oracles::ALL {
            let of_source = matches!(kind.usage, Usage::Source(_)).then(|| self.target.clone());
            let Some(target) = kind.screening_target(&self.target).or(of_source) else { continue };
            let Ok(mut reproducer) = applicable(self.start_sharing(kind, &target, artifacts))? else { continue };
            let input = prepared(&mut reproducer, &input)?;
            let verdict = reproducer.check(&input)?;
            inspection.note(&mut reproducer, &input, verdict)?;
        }
        if self.executes {
            inspection.execute(self.start(&execution::ORACLE, &self.target)?, &input)?;
        }
        Ok(Ok(inspection))
    }
}

/// The input with what a campaign would add for the oracle's sake. The file stays as it is if it has that already.
fn prepared(reproducer: &mut Reproducer, input: &[u8]) -> Result<Vec<u8>> {
    let Usage::Comparison(comparison) = &reproducer.kind.usage else { return Ok(input.into()) };
    let Ok(mut module) = reproducer.import(input)? else { return Ok(input.into()) };
    let plain = module.to_string();
    (comparison.prepare)(&mut module);
    let text = module.to_string();
    Ok(if text == plain || reproducer.check(input)?.report().is_some() { input.into() } else { text.into() })
}

impl Inspection {
    /// An oracle stops at its first failure, so after one it is asked about each function alone. The file's own failure
    /// is kept too, unless a function has it.
    fn note(&mut self, reproducer: &mut Reproducer, input: &[u8], verdict: Verdict) -> Result<()> {
        if matches!(verdict, Verdict::Passes) {
            return Ok(());
        }
        let mut verdicts = Vec::new();
        let module = reproducer.import(input)?.ok().filter(|module| module.definitions().count() > 1);
        if let Some(mut module) = module {
            if let Usage::Comparison(comparison) = &reproducer.kind.usage {
                (comparison.prepare)(&mut module);
            }
            for (function, part) in module.definitions().zip(module.split()) {
                let text = part.to_string().into_bytes();
                verdicts.push((Some(function.name.clone()), reproducer.check(&text)?, text));
            }
        }
        let is_like =
            |other: &Verdict| verdict.report().zip(other.report()).is_some_and(|(it, other)| it.is_like(other));
        match verdicts.iter().position(|(_, other, _)| is_like(other)) {
            Some(first) => verdicts[..=first].rotate_right(1),
            None if verdict.report().is_some() || verdicts.is_empty() => {
                verdicts.insert(0, (None, verdict, input.into()))
            }
            None => {}
        }
        for (function, verdict, input) in verdicts {
            match verdict {
                Verdict::Fails(report) => self.object(reproducer, input, function, *report),
                Verdict::Unchecked(reason) => self.unchecked.push((reproducer.kind.name, reason)),
                Verdict::Refused(refusal) => {
                    self.unchecked.push((reproducer.kind.name, refusal.about("a function alone".as_ref())));
                }
                Verdict::Passes => {}
            }
        }
        self.unchecked.dedup();
        Ok(())
    }

    /// A failure that an earlier oracle has met in the same function is not listed again.
    fn object(&mut self, reproducer: &Reproducer, input: Vec<u8>, function: Option<Symbol>, report: Report) {
        if !self.objections.iter().any(|it| it.function == function && it.report.is_like(&report)) {
            let (kind, target) = (reproducer.kind, reproducer.target.clone());
            self.objections.push(Objection { kind, target, input, function, report });
        }
    }

    /// The input with those functions only declared that do not compile. Gives `None` unless the rest does.
    fn without_failing_functions(&mut self, compilation: &mut Reproducer, input: &[u8]) -> Result<Option<Vec<u8>>> {
        let Ok(mut module) = compilation.import(input)? else { return Ok(None) };
        let failing = FxHashSet::<_>::from_iter(self.objections.iter().filter_map(|it| it.function.clone()));
        if failing.is_empty() && module.definitions().count() < 2 || failing.len() == module.definitions().count() {
            return Ok(None);
        }
        for function in module.functions.iter_mut().filter(|function| failing.contains(&function.name)) {
            *function = function.declaration();
        }
        // An alias of a declaration is not valid, and a failure may take two functions or a variable.
        let is_sound = |function: &Function| !failing.contains(&function.name);
        let apart = || Module::link(&Vec::from_iter(module.split().filter(|part| part.definitions().all(is_sound))));
        for rest in [module.to_string(), apart().to_string()] {
            if matches!(compilation.check(rest.as_bytes())?, Verdict::Passes) {
                return Ok(Some(rest.into()));
            }
        }
        self.unchecked
            .push((compilation.kind.name, "the rest of the file fails too, so no other oracle is asked".into()));
        Ok(None)
    }

    fn execute(&mut self, mut reproducer: Reproducer, input: &[u8]) -> Result<()> {
        if let Verdict::Refused(refusal) = reproducer.check(input)? {
            self.unchecked.push((reproducer.kind.name, refusal.about("the file".as_ref())));
        }
        self.functions = reproducer.oracle.function_results().into();
        let failing =
            Vec::from_iter(self.functions.iter().filter_map(|it| Some((it.name.clone(), it.report.clone()?))));
        let module = reproducer.import(input)?.ok().filter(|_| failing.len() > 1);
        for (name, report) in failing {
            let own = module.as_ref().map(|module| execution::with_callees(module, name.as_str()).to_string().into());
            let target = match report.class {
                Class::WrongCode => reproducer.target.clone(),
                _ => harness_target(&reproducer.target),
            };
            let kind = oracles::objecting(&report, &target);
            let input = report.with_caller.clone().map(String::into_bytes).or(own).unwrap_or_else(|| input.into());
            self.objections.push(Objection { kind, target, input, function: Some(name), report });
        }
        Ok(())
    }
}
