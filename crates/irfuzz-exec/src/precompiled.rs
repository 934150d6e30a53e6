//! Runs functions from the objects that a campaign has compiled for their coverage, so that nothing is compiled twice.
//!
//! Such a function is called through a harness that it shares with the others of its signature. Whatever goes wrong in
//! that way is checked again with a harness of its own, which is how it will be reproduced.

use std::rc::Rc;

use irfuzz_ir::Module;
use rustc_hash::FxHashSet;

use crate::{
    Executor, FunctionVerdict, Result, Skip, Subject,
    batch::{can_share_program, with_prefix},
    harness::make_freestanding,
    inspection,
    session::LinkedFunction,
    shared_harnesses::SharedHarness,
};

/// Where the code of a subject is.
#[derive(Clone)]
pub struct Precompiled {
    /// The object has the subject's [linkable form](Executor::linkable_form), and may have those of others.
    pub object: Rc<[u8]>,
    pub prefix: String,
}

/// A subject whose functions all have their harnesses.
struct Harnessed<'a> {
    /// The position among the subjects.
    place: usize,
    subject: &'a Subject,
    code: &'a Precompiled,
    /// Each function that has runs, by its number.
    functions: Vec<(usize, SharedHarness)>,
}

/// The verdicts on the functions of one subject, unless it could not be run from its object.
type Attempt = Option<Vec<FunctionVerdict>>;

impl Executor {
    /// What to compile in place of a module, so that its object can join a program. No other module may have the
    /// prefix. Gives `None` if the module needs a program to itself, or if the target needs other options to link.
    pub fn linkable_form(&self, mut module: Module, prefix: &str) -> Option<Module> {
        (self.links_as_it_is && can_share_program(&module)).then(|| {
            make_freestanding(&mut module);
            with_prefix(module, prefix)
        })
    }

    /// Like [`check`](Self::check), for subjects that have been compiled.
    pub fn check_precompiled(&mut self, subjects: &[(&Subject, &Precompiled)]) -> Result<Vec<Vec<FunctionVerdict>>> {
        let settings = self.settings_of(subjects.iter().map(|&(subject, _)| subject))?;
        let attempts = self.by_setting(settings.into_iter().zip(subjects.iter().copied()).collect(), Self::attempt)?;
        let is_settled = |attempt: &Attempt| attempt.as_ref().is_some_and(|verdicts| verdicts.iter().all(stands));
        let unsettled = subjects.iter().zip(&attempts).filter(|(_, attempt)| !is_settled(attempt));
        let mut again = self.check(&Vec::from_iter(unsettled.map(|(&(subject, _), _)| subject.clone())))?.into_iter();
        let mut verdicts = Vec::new();
        for (attempt, (subject, _)) in attempts.into_iter().zip(subjects) {
            let own = (!is_settled(&attempt)).then(|| again.next().expect("each has been checked again"));
            verdicts.push(match (attempt, own) {
                // The object was compiled with promises that the runs may break.
                (_, Some(own)) if subject.program.has_lost_promises => own,
                (Some(shared), Some(own)) => shared.into_iter().zip(own).map(weightier).collect(),
                (shared, own) => shared.or(own).expect("it has one of them"),
            });
        }
        Ok(verdicts)
    }

    fn attempt(&mut self, subjects: Vec<(&Subject, &Precompiled)>) -> Result<Vec<Attempt>> {
        let runnable =
            |subject: &Subject| Vec::from_iter((0..subject.runs.len()).filter(|&it| subject.runs[it].is_ok()));
        let wanted =
            subjects.iter().flat_map(|&(subject, _)| runnable(subject).into_iter().map(move |it| (subject, it)));
        let mut harnesses = self.harnesses.for_each(wanted, &mut self.compilers)?.into_iter();
        let mut harnessed = Vec::new();
        for (place, &(subject, code)) in subjects.iter().enumerate() {
            let functions = Vec::from_iter(runnable(subject).into_iter().zip(&mut harnesses));
            let functions =
                functions.into_iter().map(|(number, harness)| Some((number, harness?))).collect::<Option<_>>();
            harnessed.extend(functions.map(|functions| Harnessed { place, subject, code, functions }));
        }
        let mut attempts = vec![None; subjects.len()];
        self.run_together(&harnessed, &mut attempts)?;
        Ok(attempts)
    }

    /// If the objects do not link, each half of them gets a program.
    fn run_together(&mut self, all: &[Harnessed], attempts: &mut [Attempt]) -> Result<()> {
        let of_subjects = Vec::from_iter(all.chunk_by(|a, b| Rc::ptr_eq(&a.code.object, &b.code.object)));
        if of_subjects.is_empty() {
            return Ok(());
        }
        let of_harnesses = all.iter().flat_map(|it| &it.functions).map(|(_, harness)| &harness.object);
        let objects = of_subjects.iter().map(|alike| &alike[0].code.object).chain(of_harnesses);
        let mut seen = FxHashSet::default();
        let objects = Vec::from_iter(objects.filter(|it| seen.insert(Rc::as_ptr(it))).map(|it| &it[..]));
        let modules = Vec::from_iter(all.iter().map(|it| it.subject.module()));
        let Ok(linked) = self.runtime.link_for_test(&objects, &modules)? else {
            let (first, second) = all.split_at(of_subjects[..of_subjects.len() / 2].iter().map(|it| it.len()).sum());
            return [first, second]
                .iter()
                .filter(|_| !first.is_empty())
                .try_for_each(|it| self.run_together(it, attempts));
        };
        let mut functions = Vec::new();
        for Harnessed { subject, code, functions: own, .. } in all {
            functions.extend(own.iter().map(|(number, harness)| LinkedFunction {
                subject,
                number: *number,
                prefix: &code.prefix,
                shared_harness: Some(&harness.name),
            }));
        }
        let mut verdicts = inspection::check(&mut self.runtime, &linked, &functions)?.into_iter();
        for Harnessed { place, subject, .. } in all {
            let verdict = |runs: &Result<_, Skip>| match runs {
                Ok(_) => verdicts.next().expect("each function that has runs has a verdict"),
                Err(skip) => FunctionVerdict::Skipped(skip.clone()),
            };
            attempts[*place] = Some(subject.runs.iter().map(verdict).collect());
        }
        Ok(())
    }
}

/// Whether a harness of its own would not change a function's verdict.
fn stands(verdict: &FunctionVerdict) -> bool {
    !matches!(verdict, FunctionVerdict::Wrong(_) | FunctionVerdict::Skipped(Skip::DoesNotLink(_)))
}

/// A function that goes wrong only through the shared harness is still wrong.
fn weightier((shared, own): (FunctionVerdict, FunctionVerdict)) -> FunctionVerdict {
    if own.agrees() && matches!(shared, FunctionVerdict::Wrong(_)) { shared } else { own }
}
