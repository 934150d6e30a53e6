//! The directed generator, on the real LLVM.

use std::{collections::BTreeSet, iter, rc::Rc};

use irfuzz_engine::setup::{self, Setup};
use irfuzz_ir::Module;
use irfuzz_llvm::{Outcome, Worker};
use irfuzz_mutate::{DirectedGenerator, InputResult, Mutator, OperationSet};
use irfuzz_patterns::{Catalogue, PatternId};

use crate::common;

struct Aiming {
    setup: Setup,
    worker: Worker,
    catalogue: Rc<Catalogue>,
    mutator: Mutator,
    generator: DirectedGenerator,
    seed: u64,
}

impl Aiming {
    fn at(target: &str) -> Self {
        let mut setup = Setup::new(target.parse().unwrap(), common::llvm(Some("22"))).unwrap();
        let mut worker = setup.instrumented().unwrap();
        let catalogue = setup::catalogue(&mut worker).unwrap();
        let mut mutator = setup.mutator(OperationSet::All).unwrap();
        let generator = setup.directed_generator(&mut mutator, &mut worker, Some(Rc::clone(&catalogue))).unwrap();
        Self { setup, worker, catalogue, mutator, generator, seed: 0 }
    }

    fn patterns(&self, instructions: &str) -> Vec<PatternId> {
        let wanted = regex::Regex::new(instructions).unwrap();
        let emits =
            |&id: &PatternId| self.catalogue.pattern(id).instructions.last().is_some_and(|it| wanted.is_match(it));
        self.catalogue.reachable().filter(emits).collect()
    }

    /// Gives the entries that the module reads, if it compiles.
    fn show(&mut self, module: Module) -> Option<Vec<u32>> {
        let run = self.worker.compile(module.to_string().as_bytes()).unwrap();
        let Outcome::Done(()) = run.outcome else { return None };
        let entries: Vec<_> = run.coverage.traces().flat_map(|trace| trace.entries.clone()).collect();
        self.generator.observe(&self.mutator, &Rc::new(module), &entries);
        Some(entries)
    }

    /// The percent of the goals that are selected after this many tries for each.
    fn percent_selected(&mut self, goals: &[PatternId], tries: usize) -> usize {
        self.generator.focus_on_all(goals.iter().copied());
        for seed in 0..tries * goals.len() {
            let Some(candidate) = self.generator.at_pattern(&self.mutator, seed as u64) else { continue };
            let entries = self.show(candidate.module);
            let result = if entries.is_some() { InputResult::NothingNew } else { InputResult::Failed };
            self.generator.learn(candidate.aim, result, &entries.unwrap_or_default());
        }
        100 * goals.iter().filter(|&&id| self.generator.has_selected(id)).count() / goals.len()
    }

    /// The text of one candidate for each operation.
    fn operations(&mut self) -> Vec<String> {
        let mut next = || {
            self.seed += 1;
            self.generator.at_operation(&self.mutator, self.seed)
        };
        let candidates: Vec<_> = iter::from_fn(&mut next).collect();
        let texts = candidates.iter().map(|candidate| candidate.module.to_string()).collect();
        candidates.into_iter().for_each(|it| self.generator.learn(it.aim, InputResult::NewCoverage, &[]));
        texts
    }

    fn compiles(&mut self, text: &str) -> bool {
        matches!(self.setup.plain.compile(text.as_bytes()).unwrap().outcome, Outcome::Done(()))
    }
}

const BROADCAST: &str = "define <16 x i32> @f(ptr %p) {
  %s = load i32, ptr %p
  %i = insertelement <16 x i32> poison, i32 %s, i64 0
  %v = shufflevector <16 x i32> %i, <16 x i32> poison, <16 x i32> zeroinitializer
  ret <16 x i32> %v
}";
const SHIFT_AMONG_OTHER_CODE: &str = "define i32 @f(<16 x i32> %a, <16 x i32> %b, ptr %p, ptr %q, i32 %n) {
  %c = mul <16 x i32> %a, %b
  store <16 x i32> %c, ptr %p
  %s = call <16 x i32> @llvm.x86.avx512.psrav.d.512(<16 x i32> %c, <16 x i32> %b)
  store <16 x i32> %s, ptr %q
  ret i32 %n
}
declare <16 x i32> @llvm.x86.avx512.psrav.d.512(<16 x i32>, <16 x i32>)";

#[test]
#[ignore = "needs llvm-22-dev"]
fn every_form_of_a_backends_own_node_follows_from_one_use_of_it() {
    let mut aiming = Aiming::at("x86_64:sapphirerapids");
    for text in [BROADCAST, SHIFT_AMONG_OTHER_CODE] {
        aiming.show(irfuzz_ir::parse(text).unwrap()).unwrap();
    }
    let forms = aiming.patterns("^VPSRAVDZr[rm]b?(k|kz)?$");
    assert_eq!((forms.len(), aiming.percent_selected(&forms, 20)), (9, 100));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_rules_of_global_isel_are_built_from_their_own_trees() {
    let mut aiming = Aiming::at("aarch64:neoverse-v2 -global-isel");
    let rules = aiming.patterns("^(F?MADD[WXSD]rrr|FCMGTv.f32|CSINV[WX]r|SMAXv.i16|FCVTZSU[WX][SD]r|ML[AS]v4i32)$");
    let percent = aiming.percent_selected(&rules, 6);
    assert!(rules.len() > 20 && percent > 50, "{percent}% of {}", rules.len());
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn the_rules_of_combiners_are_goals_too() {
    let self_cancelling = regex::Regex::new(r"(%v\d+) = sub .*, (%a\d+)\n.* = add .* (%v\d+), (%a\d+)\n").unwrap();
    let cancels = |text: &String| self_cancelling.captures(text).is_some_and(|it| it[1] == it[3] && it[2] == it[4]);
    let mut aiming = Aiming::at("aarch64 -global-isel");
    assert!((0..5).any(|_| aiming.operations().iter().any(cancels)));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn each_segment_access_gets_a_tuple_that_suits_it() {
    let mut aiming = Aiming::at("riscv64::+v -verify-machineinstrs");
    let mut calls = aiming.operations();
    // LLVM 22 cannot pass a tuple under `fastcc`.
    calls.retain(|text| text.contains("riscv.vector.tuple") && !text.contains("cc "));
    assert!(calls.len() > 100, "{}", calls.len());
    calls.iter().for_each(|text| assert!(aiming.compiles(text), "{text}"));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn intrinsics_are_called_with_tokens_and_with_metadata() {
    let mut aiming = Aiming::at("amdgcn:gfx1250");
    let calls = aiming.operations();
    for word in [r#""convergencectrl"(token"#, "metadata !{"] {
        let calls: Vec<_> = calls.iter().filter(|text| text.contains(word)).collect();
        let reread: Vec<_> = calls.iter().map(|text| irfuzz_ir::parse(text).unwrap().to_string()).collect();
        assert!(reread.iter().any(|text| text.contains(word) && aiming.compiles(text)), "{word}: {}", calls.len());
    }
}

const CONSTANT_VECTOR: &str = "define <8 x i16> @f() {
  %v = add <8 x i16> splat (i16 5), zeroinitializer
  ret <8 x i16> %v
}";

/// The constant would be replaced with the whole tree, without end.
#[test]
#[ignore = "needs llvm-22-dev"]
fn a_constant_vector_is_no_recipe_for_a_vector_that_is_built_from_lanes() {
    let mut aiming = Aiming::at("ppc64:pwr9");
    aiming.show(irfuzz_ir::parse(CONSTANT_VECTOR).unwrap()).unwrap();
    let is_built = |&id: &PatternId| aiming.catalogue.pattern(id).root.to_string().starts_with("(BUILD_VECTOR");
    let patterns: Vec<_> = aiming.catalogue.reachable().filter(is_built).collect();
    let tries = (0..2000).zip(patterns.iter().cycle());
    let made = tries.filter_map(|(seed, &id)| aiming.generator.at_given_pattern(id, &aiming.mutator, seed));
    assert_ne!(made.count(), 0);
}

const CONTIGUOUS_LOAD: &str = "define <vscale x 4 x i32> @f(<vscale x 4 x i1> %m, ptr %p) {
  %v = call <vscale x 4 x i32> @llvm.aarch64.sve.ld1.nxv4i32(<vscale x 4 x i1> %m, ptr %p)
  ret <vscale x 4 x i32> %v
}
declare <vscale x 4 x i32> @llvm.aarch64.sve.ld1.nxv4i32(<vscale x 4 x i1>, ptr)";

#[test]
#[ignore = "needs llvm-22-dev"]
fn each_width_extension_and_address_of_a_backends_own_load_follows_from_one_use_of_it() {
    let mut aiming = Aiming::at("aarch64:neoverse-v2");
    aiming.show(irfuzz_ir::parse(CONTIGUOUS_LOAD).unwrap()).unwrap();
    let mut forms = aiming.patterns("^LD1(W|S?[BH]_S)(_IMM)?$");
    forms.retain(|&id| aiming.catalogue.pattern(id).root.to_string().contains("_MERGE_ZERO:nxv4i32"));
    assert_eq!((forms.len(), aiming.percent_selected(&forms, 200)), (15, 100));
}

#[test]
#[ignore = "needs llvm-22-dev"]
fn no_candidate_for_a_pattern_is_compiled_twice() {
    let mut aiming = Aiming::at("aarch64:neoverse-v2");
    let goals = aiming.patterns("^(ADD[WX]rr|FNEG[SD]r)$");
    aiming.generator.focus_on_all(goals.into_iter());
    let mut texts = Vec::new();
    for seed in 0..300 {
        let Some(candidate) = aiming.generator.at_pattern(&aiming.mutator, seed) else { continue };
        texts.push(candidate.module.to_string());
        // The generator is not shown what the candidate selects, so the goal stays.
        aiming.generator.learn(candidate.aim, InputResult::NothingNew, &[]);
    }
    assert!(texts.len() > 20, "{texts:?}");
    assert_eq!(BTreeSet::from_iter(&texts).len(), texts.len());
}
