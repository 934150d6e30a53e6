//! The experiments on a failure that has been confirmed: what causes it, and where else it happens.

use anyhow::Result;
use irfuzz_ir::Module;
use irfuzz_llvm::{OptLevel, Selector, Target};

use crate::{
    Cause, Class, Corroboration, Depth, KnownCause, Report, Reproducer, Workshop, cause::CauseSearch, culprit::Culprit,
    report::is_of_separate_compilation, versions::VersionResult,
};

/// Between them they have both byte orders, and each needs few library routines.
const OTHER_TARGETS: [&str; 3] = ["x86_64:x86-64-v2", "aarch64", "s390x:z14"];

pub struct Investigation<'a> {
    /// It has just seen the input fail.
    pub reproducer: &'a mut Reproducer,
    pub workshop: &'a mut Workshop,
    pub known: &'a [KnownCause],
    pub report: &'a Report,
    pub input: &'a [u8],
}

impl Investigation<'_> {
    /// `reduced` is the input, if that has been reduced.
    pub fn run(mut self, reduced: Option<&Module>) -> Result<(Cause, Corroboration)> {
        let Self { reproducer, workshop, known, report, input } = &mut self;
        let limits = reproducer.limits;
        let mut corroboration = reproducer.oracle.corroborate(input, report, limits)?;
        let faulty_pass =
            corroboration.culprit.as_ref().filter(|it| it.follows_selection || it.is_on_ir).map(|it| &it.pass[..]);
        let is_traced = reduced.is_some() && reproducer.kind.is_of_one_compilation();
        let tracer = if is_traced { workshop.tracer(&reproducer.target, &report.class)? } else { None };
        let known_repairs = known.iter().filter_map(|it| it.cause.repair).collect();
        let cause = CauseSearch { reproducer, report, tracer, known_repairs, faulty_pass }.run(reduced)?;

        if let Some(mismatch) = &report.mismatch {
            if let Some(repair) = cause.repair {
                corroboration.right_assembly =
                    reproducer.with_detour(repair, |it| it.oracle.compiler().assembly(input, limits))?;
            }
            if !is_of_separate_compilation(mismatch) {
                self.try_others(&cause, &mut corroboration)?;
            }
        }
        Ok((cause, corroboration))
    }

    /// The emulator can be wrong too, and so can the interpreter. Either would show in which other targets agree. Those
    /// are not asked once an experiment has found the fault in the backend's own code.
    fn try_others(&mut self, cause: &Cause, corroboration: &mut Corroboration) -> Result<()> {
        let target = self.reproducer.target.clone();
        let with = |opt_level, selector| Target { opt_level, selector, ..target.clone() };
        let variants = [with(OptLevel::O2, None), with(OptLevel::O0, None), with(OptLevel::O2, Some(Selector::Global))];
        let elsewhere =
            OTHER_TARGETS.iter().filter(|_| !cause.is_of_backend).map(|it| it.parse().expect("it is valid"));
        let backend = self.reproducer.backend().name.clone();
        for other in variants.into_iter().chain(elsewhere).filter(|other| *other != target) {
            let judge = |it: &mut Reproducer| {
                let verdict = it.oracle.check_for(self.report, self.input, it.limits, Depth::Screening)?;
                let outcome = VersionResult::of(verdict, &it.backend().name);
                corroboration.is_shared |=
                    it.backend().name != backend && outcome == VersionResult::Fails(Class::WrongCode);
                if outcome == VersionResult::Ok && other.triple == target.triple {
                    let assembly = it.oracle.compiler().assembly(self.input, it.limits)?;
                    corroboration.right_assembly = corroboration.right_assembly.take().or(assembly);
                    corroboration.culprit = corroboration.culprit.take().or_else(|| blame_selector(&target, &other));
                }
                Ok(outcome)
            };
            let outcome = self.workshop.with(self.reproducer.kind, &other, judge)?.unwrap_or_default();
            corroboration.others.insert(other.to_string(), outcome.to_string());
        }
        Ok(())
    }
}

/// The selector of a target with wrong code, if one whose code is right differs only in that.
fn blame_selector(wrong: &Target, right: &Target) -> Option<Culprit> {
    let [ours, theirs] = [wrong, right].map(|it| it.selector.unwrap_or(Selector::Dag));
    let is_fair = ours != theirs && wrong.opt_level == right.opt_level && wrong.opt_level != OptLevel::O0;
    is_fair.then(|| Culprit::new(ours, format!("The code is right with {theirs}.")))
}
