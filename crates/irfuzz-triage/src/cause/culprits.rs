//! Weighs the evidence against each of LLVM's functions.
//!
//! A function's weight is the sum of what kind of function it is, how suspect its branches are, whether it has repairs
//! and what those do to the variants, and where it is on the stack.

use std::sync::LazyLock;

use irfuzz_llvm::{COLD_PART, CodeMap, Detour, DetourKind, FunctionId};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::{record::Method, spectrum::SuspectBranch};
use crate::{
    Report,
    diagnosis::{belongs_to, is_helper, plain},
    dispatchers::is_dispatcher,
};

mod weight {
    /// A backend's own code is less tested than the shared code, and a dispatcher mostly passes the work on.
    pub const OWN: f64 = 1.0;
    pub const DISPATCHER: f64 = -0.6;
    /// A query only steers the transformation that asks it.
    pub const QUERY: f64 = -0.8;
    /// A free function may be the backend's, even if the library's layout does not say so.
    pub const FREE: f64 = 0.4;
    /// These two are multiplied by the suspicion, and by the share of failing variants that a repair mends.
    pub const SUSPICION: f64 = 4.0;
    pub const MENDING: f64 = 1.0;
    pub const REPAIR: f64 = 2.0;
    pub const HARMLESS: f64 = 1.0;
    /// These two are multiplied by the logarithm of a count. A faulty transformation has many guards.
    pub const REPAIRS: f64 = 0.3;
    pub const SUSPECT_BRANCHES: f64 = 0.1;
    /// This falls with the square of the depth.
    pub const FRAME: f64 = 1.0;
    /// Where LLVM fails counts in place of a repair: fully in a backend's own code, and in part in shared code.
    pub const OWN_FAILURE: f64 = REPAIR + MENDING + HARMLESS;
    pub const SHARED_FAILURE: f64 = 2.0;
    /// That a function belongs to the pass which a bisection has named.
    pub const PASS: f64 = 2.0;
    /// A pattern has no branch to invert. It counts for nearly a harmless repair if little other code is as suspect.
    pub const LONE_PATTERN: f64 = 5.0;
    pub const PATTERN: f64 = 1.5;
}

/// A branch of this suspicion is nearly as suspect as can be.
pub const HIGHLY_SUSPECT: f64 = 0.85;
/// A pattern is *lone* if fewer branches than this are highly suspect.
const FEW_SUSPECT_BRANCHES: usize = 120;
/// These only notice what other code has done, or do what it tells them. One check of a CPU's feature guards many patterns.
const REPORTERS: &str = r"^(?:operator|print|MachineVerifier|Verifier|verify|SelectionDAGISel::(?:CannotYetSelect|SelectCodeCommon)|\w+::CheckPatternPredicate|reportGISel|SDPatternMatch|DiagnosticHandler|SourceMgr|getModuleFromVal|(?:all|any|none)_of|(?:count|find)(?:_if|$))";

const QUERIES: &str = r"(?:^|::)(?:is|has|should|can|get)[A-Z]";
const OPTIONAL_WORK: &str = r"[cC]ombine|(?:^|::)(?:try|fold|optimize|runOnMachineFunction)";

/// A detour with which LLVM gets the reduced input right.
#[derive(Clone, Copy)]
pub struct Repair {
    pub detour: Detour,
    pub site: SuspectBranch,
    /// What it does to the variants, once it has been tried on them.
    pub effect: Option<Effect>,
}

#[derive(Clone, Copy)]
pub struct Effect {
    /// The share of the failing variants that it mends.
    pub mended: f64,
    /// Whether the passing variants still pass.
    pub is_harmless: bool,
}

/// What is known of one function. Its overloads, its lambdas and its cold part count as one with it.
#[derive(Default)]
pub struct FunctionEvidence {
    pub name: String,
    pub is_own: bool,
    pub is_helper: bool,
    is_of_failing_pass: bool,
    /// Among the frames that are no helpers, from the innermost.
    depth: Option<usize>,
    /// Its most suspect branch, and how many are highly suspect.
    branch: Option<SuspectBranch>,
    suspect_branches: usize,
    pub repairs: Vec<Repair>,
}

/// The evidence against each function that a failing compilation has entered.
pub struct Dossier<'a> {
    code: &'a CodeMap,
    backend: &'a str,
    numbers: FxHashMap<FunctionId, usize>,
    functions: Vec<FunctionEvidence>,
}

/// The name that a frame or a symbol is blamed by, unless it is only a helper's.
pub fn blamable_name(function: &str) -> Option<String> {
    static REPORTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(REPORTERS).expect("it is valid"));
    let name = plain(function.trim_end_matches(COLD_PART)).split('(').next()?.trim_end_matches("::operator").to_owned();
    Some(name).filter(|name| !is_helper(function) && !REPORTER.is_match(name))
}

impl<'a> Dossier<'a> {
    pub fn new(code: &'a CodeMap, backend: &'a str, report: &Report, branches: &[SuspectBranch]) -> Self {
        let helpers = FunctionEvidence { is_helper: true, ..FunctionEvidence::default() };
        let mut dossier = Self { code, backend, numbers: FxHashMap::default(), functions: vec![helpers] };
        for (depth, name) in report.backtrace.iter().filter_map(|frame| blamable_name(frame)).enumerate() {
            let number = dossier.number_of(name);
            dossier.functions[number].depth.get_or_insert(depth);
        }
        for branch in branches {
            let evidence = dossier.at(branch.block);
            evidence.suspect_branches += usize::from(branch.suspicion >= HIGHLY_SUSPECT);
            if evidence.branch.is_none_or(|it| it.cmp_suspicion(branch).is_lt()) {
                evidence.branch = Some(*branch);
            }
        }
        dossier
    }

    fn number_of(&mut self, name: String) -> usize {
        self.functions.iter().position(|it| it.name == name).unwrap_or_else(|| {
            self.functions.push(FunctionEvidence {
                is_own: belongs_to(&name, self.backend),
                name,
                ..FunctionEvidence::default()
            });
            self.functions.len() - 1
        })
    }

    /// That of the function with this block. All helpers share one.
    pub fn at(&mut self, block: u32) -> &mut FunctionEvidence {
        let function = self.code.function_of(block);
        if !self.numbers.contains_key(&function) {
            let number = blamable_name(&self.code.name(function)).map_or(0, |name| self.number_of(name));
            self.functions[number].is_own |= self.code.lies_among(function, self.backend);
            self.numbers.insert(function, number);
        }
        &mut self.functions[self.numbers[&function]]
    }

    /// A pass's class is mostly named for it, as `MachineCSEImpl` is for `machine-cse`.
    pub fn blame_pass(&mut self, pass: &str) {
        let pass = pass.replace(['-', ' '], "").to_lowercase();
        for function in &mut self.functions {
            function.is_of_failing_pass = function.name.to_lowercase().starts_with(&pass);
        }
    }

    /// The likeliest first, each with its weight.
    pub fn ranked(&self) -> Vec<(&FunctionEvidence, f64)> {
        let mut ranked = Vec::from_iter(self.suspects().map(|it| (it, it.weight())));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    fn suspects(&self) -> impl Iterator<Item = &FunctionEvidence> {
        self.functions.iter().filter(|it| !it.is_helper)
    }

    /// The weight of a pattern of this suspicion, and whether it is lone.
    pub fn weigh_pattern(&self, suspicion: f64) -> (f64, bool) {
        let is_lone = self.suspects().map(|it| it.suspect_branches).sum::<usize>() < FEW_SUSPECT_BRANCHES;
        (weight::SUSPICION * suspicion + if is_lone { weight::LONE_PATTERN } else { weight::PATTERN }, is_lone)
    }
}

impl Repair {
    fn weight(&self) -> f64 {
        let of_effect = |it: Effect| weight::MENDING * it.mended + weight::HARMLESS * f64::from(it.is_harmless);
        weight::REPAIR + weight::SUSPICION * self.site.suspicion + self.effect.map_or(weight::MENDING, of_effect)
    }
}

impl FunctionEvidence {
    /// The part of its weight that its kind gives it.
    pub fn prior(&self) -> f64 {
        let of_owner = if self.is_own { weight::OWN } else { weight::FREE * f64::from(!self.name.contains("::")) };
        static QUERY: LazyLock<Regex> = LazyLock::new(|| Regex::new(QUERIES).expect("it is valid"));
        of_owner
            + weight::DISPATCHER * f64::from(is_dispatcher(&self.name))
            + weight::QUERY * f64::from(QUERY.is_match(&self.name))
    }

    /// Whether it is one of the backend's combines or passes, which may always decline.
    pub fn is_optional(&self) -> bool {
        static OPTIONAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(OPTIONAL_WORK).expect("it is valid"));
        self.is_own && OPTIONAL.is_match(&self.name)
    }

    fn best_repair(&self) -> Option<&Repair> {
        self.repairs.iter().max_by(|a, b| a.weight().total_cmp(&b.weight()).then(a.site.time.cmp(&b.site.time)))
    }

    /// Whether it is shared code that is not running when LLVM fails.
    pub fn is_remote(&self) -> bool {
        !self.is_own && self.depth.is_none()
    }

    /// Its best repair, if that can tell its bug from others. One in a shared dispatcher mends many bugs.
    pub fn narrow_repair(&self) -> Option<Repair> {
        let is_clean = |it: &&Repair| it.effect.is_some_and(|it| it.is_harmless && it.mended >= 0.5);
        let repair = self.best_repair().filter(is_clean).filter(|it| it.site.suspicion >= HIGHLY_SUSPECT);
        repair.filter(|_| self.prior() >= 0.0).copied()
    }

    /// Whether it is worth naming. Coverage alone also points to much shared code that only reports the failure.
    pub fn is_telling(&self) -> bool {
        !self.repairs.is_empty()
            || self.depth.is_some_and(|depth| depth <= 1)
            || self.is_own && self.suspect_branches > 0
    }

    /// The block that the evidence points to.
    pub fn block(&self) -> Option<u32> {
        self.best_repair().map(|it| it.site).or(self.branch).map(|it| it.block)
    }

    fn weight(&self) -> f64 {
        let of_count = |count: usize| (1.0 + count as f64).ln();
        let of_coverage = weight::SUSPICION * self.branch.map_or(0.0, |it| it.suspicion);
        let of_failure = if self.is_own { weight::OWN_FAILURE } else { weight::SHARED_FAILURE };
        let without_repair = of_coverage + of_failure * f64::from(self.depth == Some(0));
        self.prior()
            + self.best_repair().map_or(without_repair, |it| it.weight().max(without_repair))
            + weight::PASS * f64::from(self.is_of_failing_pass)
            + weight::REPAIRS * of_count(self.repairs.len())
            + weight::SUSPECT_BRANCHES * of_count(self.suspect_branches)
            + self.depth.map_or(0.0, |depth| weight::FRAME / (1 + depth * depth) as f64)
    }

    pub fn method(&self) -> Method {
        match self.best_repair() {
            Some(repair) if repair.detour.kind == DetourKind::ReturnNothing => Method::ReturnsNothing,
            Some(_) => Method::Branch,
            None if self.depth.is_some() => Method::Stack,
            None => Method::Coverage,
        }
    }
}
