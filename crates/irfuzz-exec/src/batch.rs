//! Compiles many subjects into one program, and has each function checked.

use irfuzz_ir::{Function, Module, Symbol};
use rustc_hash::FxHashMap;

use crate::{
    FunctionVerdict, Result, Skip, Subject,
    compilers::{Compilers, Role, first_line},
    inspection, link_failure,
    runtime::Runtime,
    separation::{Callees, separate},
    session::LinkedFunction,
};

/// This many subjects share an object file, and so the cost of setting up LLVM's passes. If LLVM fails on one, the work
/// on those before it is lost.
const PER_OBJECT: usize = 48;

/// Which compiler gets which functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Build {
    Together,
    /// Another compiler gets what calls the functions, and what they call.
    Apart,
}

/// Some of the functions of one subject.
struct Part {
    subject: usize,
    functions: Vec<usize>,
    /// Keeps its symbols apart from those of the others. One that cannot be renamed has none, and a program to itself.
    prefix: String,
}

/// Parts that have been compiled as one.
struct Unit {
    parts: Vec<Part>,
    objects: Vec<Vec<u8>>,
}

pub struct ProgramBatch<'a> {
    compilers: &'a mut Compilers,
    runtime: &'a mut Runtime,
    subjects: &'a [&'a Subject],
    build: Build,
    verdicts: Vec<Vec<FunctionVerdict>>,
    /// The parts of each program that is still to be made.
    programs: Vec<Vec<Part>>,
}

impl<'a> ProgramBatch<'a> {
    /// The runtime must be fitted to each of the subjects.
    pub fn new(
        compilers: &'a mut Compilers,
        runtime: &'a mut Runtime,
        subjects: &'a [&'a Subject],
        build: Build,
    ) -> Self {
        let mut batch = Self { compilers, runtime, subjects, build, verdicts: Vec::new(), programs: vec![Vec::new()] };
        for (number, subject) in subjects.iter().enumerate() {
            let presumed = |runs: &Result<_, Skip>| {
                runs.as_ref().map_or_else(|skip| FunctionVerdict::Skipped(skip.clone()), |_| FunctionVerdict::Agrees(0))
            };
            batch.verdicts.push(subject.runs.iter().map(presumed).collect());
            let functions: Vec<_> = (0..subject.runs.len()).filter(|&it| subject.runs[it].is_ok()).collect();
            match (functions.is_empty(), can_share_program(subject.module())) {
                (true, _) => {}
                (_, true) => batch.programs[0].push(Part { subject: number, functions, prefix: format!("p{number}.") }),
                (_, false) => batch.programs.push(vec![Part { subject: number, functions, prefix: String::new() }]),
            }
        }
        batch
    }

    /// For each subject, a verdict on each function that it checks.
    pub fn check(mut self) -> Result<Vec<Vec<FunctionVerdict>>> {
        while let Some(mut parts) = self.programs.pop() {
            let mut units = Vec::new();
            while !parts.is_empty() {
                units.extend(self.compile(parts.split_off(parts.len().saturating_sub(PER_OBJECT)))?);
            }
            self.run(units)?;
        }
        Ok(self.verdicts)
    }

    fn modules_of(&self, parts: &[Part]) -> Vec<(Role, Module)> {
        let whole = |part: &Part| with_prefix(self.subjects[part.subject].harnessed(&part.functions), &part.prefix);
        if self.build == Build::Together {
            return vec![(Role::Tested, Module::link(&parts.iter().map(whole).collect::<Vec<_>>()))];
        }
        let halves = |part| separate(whole(part), part.functions.len(), Callees::Move).into();
        let (tested, others): (Vec<_>, Vec<_>) = parts.iter().map(halves).collect::<Vec<(_, _)>>().into_iter().unzip();
        vec![(Role::Tested, Module::link(&tested)), (Role::OtherSelector, Module::link(&others))]
    }

    fn compile(&mut self, mut parts: Vec<Part>) -> Result<Vec<Unit>> {
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let complaint = match self.compilers.objects(self.modules_of(&parts))? {
            Ok(objects) => return Ok(vec![Unit { parts, objects }]),
            Err(complaint) => complaint,
        };
        let is_named = |part: &Part| complaint.contains(&format!("function '@{}", part.prefix));
        match parts.iter().position(is_named).or((parts.len() == 1).then_some(0)) {
            Some(culprit) => {
                let skip = Skip::DoesNotCompile(first_line(&complaint));
                self.give_up(parts.remove(culprit), |_| FunctionVerdict::Skipped(skip));
                self.compile(parts)
            }
            None => {
                let rest = parts.split_off(parts.len() / 2);
                Ok([self.compile(parts)?, self.compile(rest)?].into_iter().flatten().collect())
            }
        }
    }

    fn run(&mut self, mut units: Vec<Unit>) -> Result<()> {
        if units.is_empty() {
            return Ok(());
        }
        let objects: Vec<_> = units.iter().flat_map(|unit| &unit.objects).map(Vec::as_slice).collect();
        let subjects = self.subjects;
        let parts = || units.iter().flat_map(|unit| &unit.parts);
        let modules: Vec<_> = parts().map(|part| subjects[part.subject].module()).collect();
        match self.runtime.link_for_test(&objects, &modules)? {
            Ok(linked) => {
                let places: Vec<_> =
                    parts().flat_map(|part| part.functions.iter().map(move |&it| (part, it))).collect();
                let functions = places.iter().map(|&(part, number)| LinkedFunction {
                    subject: subjects[part.subject],
                    number,
                    prefix: &part.prefix,
                    shared_harness: None,
                });
                let verdicts = inspection::check(self.runtime, &linked, &functions.collect::<Vec<_>>())?;
                for ((part, number), verdict) in places.into_iter().zip(verdicts) {
                    self.verdicts[part.subject][number] = verdict;
                }
            }
            Err(_) if units.len() > 1 => {
                let rest = units.split_off(units.len() / 2);
                [units, rest].into_iter().try_for_each(|half| self.run(half))?;
            }
            Err(complaint) => {
                let mut parts = units.remove(0).parts;
                match parts.len() {
                    1 => {
                        let subject = subjects[parts[0].subject];
                        let complaint = complaint.replace(&parts[0].prefix, "");
                        self.give_up(parts.remove(0), |function| link_failure::verdict(subject, function, complaint));
                    }
                    count => self.programs.extend([parts.split_off(count / 2), parts]),
                }
            }
        }
        Ok(())
    }

    /// One function's harness must not cost the others their verdicts, so each half of them gets another try.
    fn give_up(&mut self, mut part: Part, verdict: impl FnOnce(usize) -> FunctionVerdict) {
        match part.functions[..] {
            [only] => self.verdicts[part.subject][only] = verdict(only),
            _ => {
                let functions = part.functions.split_off(part.functions.len() / 2);
                self.programs.extend([vec![Part { functions, prefix: part.prefix.clone(), ..part }], vec![part]]);
            }
        }
    }
}

pub fn can_share_program(module: &Module) -> bool {
    let has_alias = module.entities.iter().any(|entity| entity.line.starts_with('@'));
    !has_alias && module.link_group().is_some_and(|flags| flags.is_empty())
}

/// A function that is only declared keeps its name, by which LLVM may know it.
pub fn with_prefix(mut module: Module, prefix: &str) -> Module {
    let functions = module.functions.iter_mut().filter(|it| Function::is_definition(it)).map(|it| &mut it.name);
    let names = functions.chain(module.globals.iter_mut().map(|it| &mut it.name)).filter(|_| !prefix.is_empty());
    let renamed: FxHashMap<Symbol, Symbol> =
        names.map(|name| (std::mem::replace(name, name.with_prefix(prefix)), name.clone())).collect();
    module.rename_uses(&renamed);
    module
}
