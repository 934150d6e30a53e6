//! Looks for *repairs*: detours with which LLVM gets a failing input right.
//!
//! Each trial sends one suspect branch the other way, or has one function return nothing. Many repairs only lead LLVM
//! around the fault, so the likeliest are then tried on the input's variants too.

use std::time::Duration;

use anyhow::Result;
use irfuzz_llvm::{Detour, DetourKind, Emit, Limits, job};
use rustc_hash::FxHashMap;

use super::{
    culprits::{Dossier, Effect, HIGHLY_SUSPECT, Repair},
    spectrum::{Spectrum, SuspectBranch},
};
use crate::{Class, Depth, Report, Reproducer, Verdict, assembly::mnemonics};

/// A trial gets the time limit divided by this. Its input is tiny, and many detours lead into an endless loop.
const TRIAL_TIME_DIVISOR: u32 = 300;
/// The trials end after this many once a highly suspect branch is a repair, and otherwise after this many.
const TRIALS: [usize; 2] = [80, 160];
/// They also end once this many different objects have been run.
const MOST_RUNS: usize = 30;
/// And they end once so many have been slow, as one is whose code never returns.
const MOST_SLOW_TRIALS: usize = 3;
const SLOW_TRIAL: Duration = Duration::from_millis(900);
/// A less suspect branch is not tried, since a repair there would say little.
const LEAST_SUSPICION: f64 = 0.6;
/// In the order of the trials, a function's kind counts for this much suspicion, and so does a repair by declining.
/// Each of its detours lowers the next by this much, so that a long function cannot use up the trials.
const PRIOR_FACTOR: f64 = 0.2;
const CROWDING: f64 = 0.004;
/// The repairs of this many functions are tried on the variants, this many of each, and on this many of either kind.
const VETTED_FUNCTIONS: usize = 4;
const VETTED_REPAIRS: usize = 2;
const VETTING_VARIANTS: usize = 4;

/// This many of the backend's combines and passes are made to decline, before any branch is tried.
const MOST_DECLINING: usize = 24;

pub struct RepairSearch<'a> {
    pub reproducer: &'a mut Reproducer,
    pub report: &'a Report,
    pub input: &'a [u8],
    /// The assembly of the input with no operation.
    pub control_code: Option<String>,
    pub spectrum: &'a Spectrum<'a>,
}

#[derive(Default)]
struct RepairTrials {
    tried: Vec<Detour>,
    /// The address of each repair.
    mending: Vec<u32>,
    /// For wrong code: whether each object that has been run is right. Most detours give one of a few.
    objects: FxHashMap<Vec<u8>, bool>,
    slow: usize,
    has_highly_suspect_repair: bool,
}

impl RepairSearch<'_> {
    /// Adds the repairs to the dossier, and gives their addresses. `known` are the first branches to be tried.
    pub fn run(mut self, branches: &[SuspectBranch], known: &[Detour], dossier: &mut Dossier) -> Result<Vec<u32>> {
        let mut trials = RepairTrials::default();
        if self.report.class == Class::WrongCode {
            let wrong = self.reproducer.oracle.compiler().output(self.input, Emit::Object, self.reproducer.limits)?;
            trials.objects.extend(wrong.map(|object| (object, false)));
        }
        let returns = self.returns(branches, dossier);
        let mut declining = returns.clone();
        declining.retain(|(_, site)| dossier.at(site.block).is_optional());
        declining.sort_by(|(_, a), (_, b)| b.cmp_suspicion(a));
        declining.truncate(MOST_DECLINING);
        self.try_each(declining, &mut trials, dossier)?;
        self.try_each(self.candidates(returns, branches, known, dossier), &mut trials, dossier)?;

        let repaired = dossier.ranked().into_iter().filter_map(|(evidence, _)| evidence.repairs.first());
        for block in Vec::from_iter(repaired.take(VETTED_FUNCTIONS).map(|it| it.site.block)) {
            let repairs = &mut dossier.at(block).repairs;
            repairs.sort_by(|a, b| b.site.suspicion.total_cmp(&a.site.suspicion));
            for repair in repairs.iter_mut().take(VETTED_REPAIRS) {
                repair.effect = Some(self.effect_of(repair)?);
            }
        }
        Ok(trials.mending)
    }

    fn try_each(
        &mut self,
        all: Vec<(Detour, SuspectBranch)>,
        trials: &mut RepairTrials,
        dossier: &mut Dossier,
    ) -> Result<()> {
        for (detour, site) in all {
            // Each trial of a hang that is no repair takes all its time.
            let most = TRIALS[usize::from(!trials.has_highly_suspect_repair && !self.report.class.is_runaway())];
            if trials.tried.len() >= most || trials.objects.len() > MOST_RUNS || trials.slow == MOST_SLOW_TRIALS {
                break;
            }
            if trials.tried.contains(&detour) {
                continue;
            }
            trials.tried.push(detour);
            let started = job::spent();
            if self.repairs(detour, &mut trials.objects)? {
                trials.mending.push(detour.address);
                trials.has_highly_suspect_repair |= site.suspicion >= HIGHLY_SUSPECT;
                dossier.at(site.block).repairs.push(Repair { detour, site, effect: None });
            }
            trials.slow += usize::from(job::spent() - started > SLOW_TRIAL);
        }
        Ok(())
    }

    /// For each function with one of the branches, the detour that has it return nothing.
    fn returns(&self, branches: &[SuspectBranch], dossier: &mut Dossier) -> Vec<(Detour, SuspectBranch)> {
        let code = &self.spectrum.tracer.code;
        let functions = branches.chunk_by(|a, b| code.function_of(a.block) == code.function_of(b.block));
        let of_function = |sites: &[SuspectBranch]| {
            let block = code.blocks(code.function_of(sites[0].block)).start;
            let suspicion = self.spectrum.suspicion(|it| self.spectrum.tracer.enters(it, block));
            let detour = Detour { address: code.address_of(block), kind: DetourKind::ReturnNothing };
            (detour, SuspectBranch { block, landmark: block, suspicion, ..sites[0] })
        };
        functions.map(of_function).filter(|(_, site)| self.is_worth_trying(site, dossier)).collect()
    }

    fn limits(&self) -> Limits {
        Limits { time: self.reproducer.limits.time / TRIAL_TIME_DIVISOR, ..self.reproducer.limits }
    }

    /// The detours to try, the likeliest first: `all` the returns, and the inversions.
    fn candidates(
        &self,
        mut all: Vec<(Detour, SuspectBranch)>,
        branches: &[SuspectBranch],
        known: &[Detour],
        dossier: &mut Dossier,
    ) -> Vec<(Detour, SuspectBranch)> {
        let code = &self.spectrum.tracer.code;
        let sites = branches.iter().filter(|it| self.is_worth_trying(it, dossier));
        all.extend(sites.map(|&site| (Detour { address: site.branch.address, kind: DetourKind::Invert }, site)));
        all.retain(|(detour, site)| {
            site.suspicion >= LEAST_SUSPICION || known.contains(detour) || !dossier.at(site.block).repairs.is_empty()
        });
        all.sort_by(|(_, a), (_, b)| b.cmp_suspicion(a));
        let mut earlier = FxHashMap::<_, f64>::default();
        let promise = |(detour, site): (Detour, SuspectBranch)| {
            let count = earlier.entry(code.function_of(site.block)).and_modify(|count| *count += 1.0).or_default();
            let evidence = dossier.at(site.block);
            let prior = evidence.prior() + f64::from(!evidence.repairs.is_empty());
            let promise = site.suspicion + PRIOR_FACTOR * prior - CROWDING * *count;
            (if known.contains(&detour) { f64::INFINITY } else { promise }, (detour, site))
        };
        let mut all = Vec::from_iter(all.into_iter().map(promise));
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
        all.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// That an input compiles says little. A detour in the shared code that ordinary input takes too mostly gets there by
    /// compiling something else, such as a plain call in place of an intrinsic.
    fn is_worth_trying(&self, site: &SuspectBranch, dossier: &mut Dossier) -> bool {
        let evidence = dossier.at(site.block);
        let is_ordinary = self.spectrum.tracer.enters(&self.spectrum.tracer.ordinary, site.block);
        !evidence.is_helper && (self.report.class == Class::WrongCode || !evidence.is_remote() || !is_ordinary)
    }

    fn repairs(&mut self, detour: Detour, objects: &mut FxHashMap<Vec<u8>, bool>) -> Result<bool> {
        let (input, limits) = (self.input, self.limits());
        let passes =
            |it: &mut Reproducer| Ok(matches!(it.oracle.check(input, limits, Depth::Reducing)?, Verdict::Passes));
        if self.report.class != Class::WrongCode {
            return Ok(self.reproducer.with_detour(detour, passes)? && !self.drops_operations(detour)?);
        }
        self.reproducer.with_detour(detour, |it| {
            let Some(object) = it.oracle.compiler().output(input, Emit::Object, limits)? else { return Ok(false) };
            let is_right = objects.get(&object).copied().map_or_else(|| passes(it), Ok)?;
            objects.insert(object, is_right);
            Ok(is_right)
        })
    }

    /// Whether the input compiles only because its operations vanish, so that its code has no more than the control's.
    fn drops_operations(&mut self, detour: Detour) -> Result<bool> {
        let Some(control) = &self.control_code else { return Ok(false) };
        let limits = self.limits();
        let repaired = self.reproducer.with_detour(detour, |it| it.oracle.compiler().assembly(self.input, limits))?;
        Ok(repaired.is_some_and(|code| mnemonics(&code).is_subset(&mnemonics(control))))
    }

    fn effect_of(&mut self, Repair { detour, site, .. }: &Repair) -> Result<Effect> {
        let Self { spectrum, report, .. } = *self;
        let affected = |fails: bool| {
            let alike = spectrum.variants.iter().filter(move |(it, _)| it.fails == fails);
            let reaching = alike.filter(move |(_, reached)| fails || spectrum.tracer.enters(reached, site.block));
            reaching.take(VETTING_VARIANTS).map(|(variant, _)| &variant.module)
        };
        let modules = Vec::from_iter(affected(true).chain(affected(false)));
        let limits = self.limits();
        let failures = self.reproducer.with_detour(*detour, |it| it.oracle.fails_each(report, &modules, limits))?;
        let (of_failing, of_passing) = failures.split_at(affected(true).count());
        let passing = |failures: &[Option<bool>]| failures.iter().filter(|fails| **fails == Some(false)).count();
        // The reduced input is one more that it mends.
        let mended = (1 + passing(of_failing)) as f64 / (1 + of_failing.len()) as f64;
        Ok(Effect { mended, is_harmless: passing(of_passing) == of_passing.len() })
    }
}
