//! Takes a reduced input through the steps that find its cause.

use anyhow::Result;
use irfuzz_ir::{Architecture, Module};
use irfuzz_llvm::{Detour, Limits};
use irfuzz_mutate::Variation;

use super::{
    culprits::{Dossier, Repair, blamable_name},
    innocent::plain_code,
    parts::{are_kin, control_for, main_type},
    pattern::SelectedPattern,
    record::{Cause, CulpritFunction, Method},
    repairs::RepairSearch,
    spectrum::Spectrum,
    tracer::{Reached, Tracer},
    trigger::{Trigger, VariedInput},
};
use crate::{
    Class, Report, Reproducer,
    diagnosis::{Specifics, unselected_node},
    signature::KEY_VERSION,
};

/// A larger input has not been reduced far enough to be varied.
const MOST_INSTRUCTIONS: usize = 60;
const MOST_VARIANTS: usize = 48;
/// A variant gets the time limit divided by this, and a trace by this. Breakpoints make a compilation slow.
const VARIANT_TIME_DIVISOR: u32 = 200;
const TRACE_TIME_DIVISOR: u32 = 50;
/// How many of the passing variants are traced, and how many of the failing ones.
const MOST_TRACED: [usize; 2] = [12, 4];
/// A less suspect pattern is no culprit.
const LEAST_SUSPECT_PATTERN: f64 = 0.7;
const MOST_CULPRITS: usize = 5;

pub struct CauseSearch<'a> {
    pub reproducer: &'a mut Reproducer,
    pub report: &'a Report,
    /// For the reproducer's target, if its oracle's failures come from one compilation.
    pub tracer: Option<&'a mut Tracer>,
    /// The repairs of the causes that are known.
    pub known_repairs: Vec<Detour>,
    /// The pass before or after instruction selection that a bisection has found at fault.
    pub faulty_pass: Option<&'a str>,
}

/// A culprit with its weight, and with what would tell its bug from others.
struct WeighedCulprit {
    culprit: CulpritFunction,
    weight: f64,
    repair: Option<Repair>,
    pattern: Option<SelectedPattern>,
    is_own: bool,
}

struct SuspectPattern {
    pattern: SelectedPattern,
    suspicion: f64,
    /// Whether the related operations that fail mostly select it too. If they do not, the bug is wider than this pattern.
    covers_kin: bool,
}

impl CauseSearch<'_> {
    pub fn run(mut self, reduced: Option<&Module>) -> Result<Cause> {
        let Report { class, signature, backtrace, .. } = self.report;
        let innermost = backtrace.iter().find_map(|frame| blamable_name(frame));
        let mut cause = Cause {
            version: KEY_VERSION,
            culprits: Vec::from_iter(innermost.map(|name| CulpritFunction::new(name, Method::Stack))),
            symptom: signature.group(),
            specifics: Specifics::of(class, signature),
            node: self.report.unnamed_node().map(String::from),
            build: self.reproducer.toolchain.identity(),
            ..Cause::default()
        };
        let Some(reduced) = reduced else { return Ok(cause) };
        let is_small = reduced.size() <= MOST_INSTRUCTIONS;
        let variants = if is_small { self.variants(reduced)? } else { Vec::new() };
        cause.trigger = Some(Trigger::of(reduced, &variants));
        if let Some(tracer) = self.tracer.take().filter(|_| is_small) {
            self.blame(tracer, reduced, &variants, &mut cause)?;
        }
        Ok(cause)
    }

    fn limits(&self, divisor: u32) -> Limits {
        Limits { time: self.reproducer.limits.time / divisor, ..self.reproducer.limits }
    }

    /// Leaves out those that LLVM rejects, that fail in another way, or that the oracle cannot judge.
    fn variants(&mut self, reduced: &Module) -> Result<Vec<VariedInput>> {
        let mut all = Vec::new();
        for (variation, module) in irfuzz_mutate::variations(reduced, main_type(reduced), are_kin) {
            // Another type can break the rules of an intrinsic or an attribute, which only LLVM knows.
            if self.reproducer.import(module.to_string().as_bytes())?.is_ok() {
                all.push((variation, module));
            }
        }
        // The first ones change operations, and a long input has the most of those.
        all.drain(..all.len().saturating_sub(MOST_VARIANTS));
        let limits = self.limits(VARIANT_TIME_DIVISOR);
        let modules = Vec::from_iter(all.iter().map(|(_, module)| module));
        let failures = self.reproducer.oracle.fails_each(self.report, &modules, limits)?;
        let judged =
            |((variation, module), fails): (_, Option<bool>)| Some(VariedInput { variation, module, fails: fails? });
        Ok(all.into_iter().zip(failures).filter_map(judged).collect())
    }

    fn blame(
        &mut self,
        tracer: &mut Tracer,
        reduced: &Module,
        variants: &[VariedInput],
        cause: &mut Cause,
    ) -> Result<()> {
        let limits = self.limits(TRACE_TIME_DIVISOR);
        let input = &reduced.to_string().into_bytes();
        let reached = tracer.trace(input, limits)?;
        // A repair of wrong code must give the right result, so it needs no control.
        let control = control_for(reduced)
            .filter(|_| self.report.class != Class::WrongCode)
            .map(|module| module.to_string().into_bytes());
        let of_control = control.as_ref().map(|it| tracer.trace(it, limits)).transpose()?.unwrap_or_default();
        let mut traced = Vec::new();
        for (fails, most) in [false, true].into_iter().zip(MOST_TRACED) {
            let alike = Vec::from_iter(variants.iter().filter(|it| it.fails == fails));
            let count = alike.len().min(most);
            for variant in (0..count).map(|number| alike[number * alike.len() / count]) {
                traced.push((variant, tracer.trace(variant.module.to_string().as_bytes(), limits)?));
            }
        }
        let may_be_pattern = self.report.class.may_be_of_pattern() && self.faulty_pass.is_none();
        let patterns = if may_be_pattern { tracer.patterns_in(&reached) } else { Vec::new() };
        let innocent = self.trace_innocent(tracer, reduced)?;
        let spectrum = &Spectrum { tracer, reduced: &reached, control: of_control, innocent, variants: traced };
        let branches = spectrum.branches();
        let backend = self.reproducer.backend().name.clone();
        let mut dossier = Dossier::new(&tracer.code, &backend, self.report, &branches);
        let compiler = self.reproducer.oracle.compiler();
        let control_code = control.map(|it| compiler.assembly(&it, limits)).transpose()?.flatten();
        let search = RepairSearch { reproducer: self.reproducer, report: self.report, input, control_code, spectrum };
        cause.mending = search.run(&branches, &self.known_repairs, &mut dossier)?;
        self.faulty_pass.into_iter().for_each(|pass| dossier.blame_pass(pass));

        let mut culprits = leading_functions(&dossier, tracer, &self.report.class);
        let has_narrow_repair = culprits.iter().any(|it| it.repair.is_some());
        let patterns = suspect_patterns(patterns, spectrum, has_narrow_repair);
        let is_only_pattern = patterns.get(1).is_none_or(|second| second.suspicion < patterns[0].suspicion);
        for SuspectPattern { pattern, suspicion, covers_kin } in patterns {
            let (weight, is_lone) = dossier.weigh_pattern(suspicion);
            let culprit = CulpritFunction::new(pattern.to_string(), Method::Pattern);
            let pattern = (is_lone && covers_kin).then_some(pattern);
            culprits.push(WeighedCulprit { culprit, weight, repair: None, pattern, is_own: true });
        }
        culprits.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        // The assembler's message says what is wrong. Each of the many instructions that have it has its own way there.
        if let Some(first) = culprits.first().filter(|_| !self.report.signature.symptom.is_of_assembler()) {
            (cause.repair, cause.landmark) = first.repair.map(|it| (it.detour, it.site.landmark)).unzip();
            cause.pattern.clone_from(&first.pattern);
            cause.is_only_pattern = is_only_pattern && first.pattern.is_some();
            cause.is_of_backend = first.is_own && (first.repair.is_some() || first.pattern.is_some());
        }
        let unhandled = lowering_constructor(self.report, &backend, tracer).filter(|_| !cause.is_of_backend);
        if unhandled.is_some() {
            (cause.repair, cause.landmark) = (None, None);
        }
        cause.culprits =
            unhandled.into_iter().chain(culprits.into_iter().map(|it| it.culprit)).take(MOST_CULPRITS).collect();
        Ok(())
    }

    /// A failure with a message names its place well enough without this.
    fn trace_innocent(&mut self, tracer: &mut Tracer, reduced: &Module) -> Result<Reached> {
        let modules = if self.report.class == Class::WrongCode { plain_code(reduced) } else { Vec::new() };
        let modules = Vec::from_iter(&modules);
        let failures = self.reproducer.oracle.fails_each(self.report, &modules, self.limits(VARIANT_TIME_DIVISOR))?;
        let passing = modules.into_iter().zip(failures).filter(|(_, fails)| *fails == Some(false));
        match Vec::from_iter(passing.map(|(module, _)| module)) {
            passing if passing.is_empty() => Ok(Reached::default()),
            passing => tracer.trace(Module::link(passing).to_string().as_bytes(), self.reproducer.limits),
        }
    }
}

/// The likeliest first. Among equals that is the largest.
fn suspect_patterns(
    selected: Vec<(u32, SelectedPattern)>,
    spectrum: &Spectrum,
    has_repair: bool,
) -> Vec<SuspectPattern> {
    // With no repair to link them, a failure on another type or operation may come from a pattern of its own.
    let counts_type = |it: &VariedInput| has_repair || !(it.fails && matches!(it.variation, Variation::Type(_)));
    let counts_kin = |it: &VariedInput| has_repair || !(it.fails && matches!(it.variation, Variation::Kin(_)));
    let judge = |(leaf, pattern)| {
        let selects = |it: &Reached| it.entries.contains(&leaf);
        let suspicion = spectrum.suspicion_among(|it| counts_type(it) && counts_kin(it), selects);
        let covers_kin = spectrum.suspicion_among(counts_type, selects) >= LEAST_SUSPECT_PATTERN;
        SuspectPattern { pattern, suspicion, covers_kin }
    };
    let open = selected.into_iter().filter(|(leaf, it)| !it.is_copy() && !spectrum.innocent.entries.contains(leaf));
    let mut all = Vec::from_iter(open.map(judge).filter(|it| it.suspicion >= LEAST_SUSPECT_PATTERN));
    all.sort_by(|a, b| b.suspicion.total_cmp(&a.suspicion).then(b.pattern.size().cmp(&a.pattern.size())));
    all
}

/// A generic node that gets to the selector has been called legal, if only by default, where the backend's lowering is set up.
fn lowering_constructor(report: &Report, backend: &str, tracer: &Tracer) -> Option<CulpritFunction> {
    unselected_node(&report.message).filter(|(_, node)| !node.contains("::"))?;
    let prefixes = Architecture::class_prefixes_of(backend).iter().chain([&backend]);
    let function = prefixes.filter_map(|prefix| tracer.code.find(&format!("{prefix}TargetLoweringC"))).next()?;
    Some(CulpritFunction::new(blamable_name(&tracer.code.name(function))?, Method::Legality))
}

fn leading_functions(dossier: &Dossier, tracer: &Tracer, class: &Class) -> Vec<WeighedCulprit> {
    let leading = Vec::from_iter(dossier.ranked().into_iter().filter(|(it, _)| it.is_telling()).take(MOST_CULPRITS));
    let mut lines = tracer.code.source_lines(leading.iter().filter_map(|(evidence, _)| evidence.block())).into_iter();
    let mut culprits = Vec::new();
    for (evidence, weight) in leading {
        let (file, line) = evidence.block().and_then(|_| lines.next()?).map(|it| (it.file, it.line)).unzip();
        let culprit = CulpritFunction { file, line, ..CulpritFunction::new(evidence.name.clone(), evidence.method()) };
        // Far more than a bug's cause lies on the way to a crash, so only the right result vouches for a remote repair.
        let repair = evidence.narrow_repair().filter(|_| *class == Class::WrongCode || !evidence.is_remote());
        culprits.push(WeighedCulprit { culprit, weight, repair, pattern: None, is_own: evidence.is_own });
    }
    culprits
}
