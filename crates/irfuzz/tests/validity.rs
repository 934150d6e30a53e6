//! Every mutant is valid, by our validator and by LLVM's verifier, and every row of every table is reached.

use std::{collections::BTreeSet, env};

use irfuzz_ir::Module;
use irfuzz_llvm::{Instrumentation, Outcome, Worker};
use irfuzz_mutate::{CellTurn, Choice, Family, Mutant, Mutator, OperationSet, TargetCapabilities, TypeSweep};

use crate::common::{self, Scratch};

/// Between them they have scalable vectors, address spaces, entry points, funclets, and every floating-point format.
const TARGETS: [&str; 7] = [
    "x86_64:haswell",
    "aarch64::+sve2,+mte",
    "riscv64::+v",
    "amdgcn:gfx1030",
    "ppc64le:pwr9",
    "avr:atmega328",
    "x86_64-pc-windows-msvc",
];

/// The rarest row fires well within this many small mutants.
const MOST_FRESH_MUTANTS: u64 = 60_000;

/// Mutants for each LLVM. `IRFUZZ_TEST_MUTANTS` asks for more.
fn mutant_count() -> u64 {
    env::var("IRFUZZ_TEST_MUTANTS").map_or(1400, |count| count.parse().unwrap())
}

struct Checker {
    worker: Worker,
    mutator: Mutator,
    fired: BTreeSet<Choice>,
}

impl Checker {
    fn new(llvm: Option<&str>, target: &str, operations: OperationSet) -> Self {
        let mut worker = common::worker(llvm, target, Instrumentation::Off);
        let (backend, intrinsics) =
            (worker.backend().clone(), worker.intrinsics(TargetCapabilities::intrinsic_names()).unwrap());
        let compiles = |module: &Module| {
            matches!(worker.compile(module.to_string().as_bytes()).unwrap().outcome, Outcome::Done(()))
        };
        let (major, layout) = (backend.version.major, &backend.data_layout);
        let capabilities =
            TargetCapabilities::discover(major, &backend.triple, layout, operations, intrinsics, compiles);
        Self { worker, mutator: Mutator::new(capabilities), fired: BTreeSet::new() }
    }

    fn check(&mut self, Mutant { module, choices }: Mutant) -> Module {
        let text = module.to_string();
        let verdict = self.worker.verify(text.as_bytes()).unwrap();
        assert!(matches!(verdict, Outcome::Done(())), "{verdict:?}\nafter {choices:?}\n{text}");
        assert_eq!(irfuzz_ir::validate(&module), Ok(()), "after {choices:?}\n{text}");
        let reread = irfuzz_ir::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        // A block keeps its label only while something takes its address.
        assert!(reread.to_string() == text || text.contains("addressed."), "{text}\nwas read as\n{reread}");
        self.fired.extend(choices);
        module
    }

    /// Grows modules step by step: by one strategy at a time, or by several as a campaign does.
    fn walk(&mut self, start: &Module, seeds: std::ops::Range<u64>) {
        let strategies = self.mutator.choices(Family::Strategy);
        let (mut module, mut donor) = (start.clone(), start.clone());
        for seed in seeds {
            if seed % 12 == 0 {
                donor = std::mem::replace(&mut module, start.clone());
            }
            let mutant = match strategies.get(seed as usize * 7 % (2 * strategies.len() + 3)) {
                Some(strategy) => self.mutator.mutate_with(strategy.name, module, Some(&donor), seed),
                None => self.mutator.mutate(module, Some(&donor), seed),
            };
            module = self.check(mutant);
            if seed % 12 == 11 {
                self.mutator.add_module_flags(&mut module, seed);
                let copies = if module.link_group().is_some() { 2 } else { 1 };
                self.check(Mutant { module: Module::link(vec![&module; copies]), choices: Vec::new() });
            }
        }
    }

    /// Accepts every operand of inline assembly without a trial, since the IR must be valid even if it cannot compile.
    fn accept_constraints(&mut self) {
        for trial in self.mutator.constraint_trials(0) {
            self.check(Mutant { module: self.mutator.sample_of(&trial, 0), choices: Vec::new() });
            self.mutator.accept(trial);
        }
    }

    fn sweep(&mut self, count: u64) {
        let mut sweep = TypeSweep::new(&self.mutator, count);
        for seed in 0..count {
            let Some((module, _)) = sweep.next(&self.mutator, seed, |_| CellTurn::Now) else { break };
            self.check(Mutant { module, choices: Vec::new() });
        }
    }

    /// Makes small mutants until every row has fired, and checks those that have a new one.
    fn fire_other_rows(&mut self) {
        let mut unfired: BTreeSet<_> = self.rows().filter(|row| !self.fired.contains(row)).collect();
        for seed in 0..MOST_FRESH_MUTANTS {
            let Some(wanted) = unfired.first() else { break };
            let parent = self.mutator.capabilities().empty_module();
            let mutant = match wanted.family {
                Family::Intrinsic => self.mutator.mutate_with("intrinsic", parent, None, seed),
                _ => self.mutator.generate(seed),
            };
            if mutant.choices.iter().filter(|choice| unfired.remove(choice)).count() > 0 {
                self.check(mutant);
            }
        }
    }

    fn rows(&self) -> impl Iterator<Item = Choice> {
        use Family::*;
        let families = [Strategy, Operation, Intrinsic, Idiom, Attribute, Convention, Element, Shape, Mask];
        families.into_iter().flat_map(|family| self.mutator.choices(family))
    }
}

fn mutants_are_valid_and_reach_every_row(llvm: Option<&str>) {
    let (mut rows, mut fired) = (BTreeSet::new(), BTreeSet::new());
    let each = mutant_count().div_ceil(TARGETS.len() as u64);
    for (number, target) in (0..).zip(TARGETS) {
        let mut checker = Checker::new(llvm, target, OperationSet::All);
        checker.accept_constraints();
        checker.walk(&checker.mutator.capabilities().empty_module(), number * each..(number + 1) * each);
        checker.sweep(each / 4);
        rows.extend(checker.rows());
        checker.fired.append(&mut fired);
        checker.fire_other_rows();
        fired = checker.fired;
    }
    assert_eq!(rows.difference(&fired).collect::<Vec<_>>(), Vec::<&Choice>::new());
    // These are rows only if LLVM gave a signature, or if a trial succeeded.
    let intrinsics = ["masked.gather", "vector.reduce.add", "fptosi.sat", "memcpy", "vp.icmp", "umul.with.overflow"];
    let features = ["scalable", "x86_fp80", "ppc_fp128", "ptr addrspace", "amdgpu_kernel", "x86_regcallcc"];
    let strategies = ["asm-goto", "distance", "funclet", "statepoint", "swifterror", "comdat", "asm-macro"];
    for name in intrinsics.into_iter().chain(features).chain(strategies) {
        assert!(rows.iter().any(|choice| choice.name == name), "{name} was not discovered");
    }
}

fn seeds_survive_mutation(llvm: Option<&str>) {
    let mut checker = Checker::new(llvm, "x86_64", OperationSet::All);
    for path in common::fixtures("seeds") {
        let Outcome::Done(text) = checker.worker.upgrade(&std::fs::read(&path).unwrap()).unwrap() else {
            panic!("LLVM rejects {path:?}")
        };
        let module = irfuzz_ir::parse(&text).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        for part in module.split().chain([module.clone()]) {
            let part = checker.check(Mutant { module: part, choices: Vec::new() });
            checker.walk(&part, 0..72);
        }
    }
}

fn generated(llvm: Option<&str>, target: &str) -> String {
    let checker = Checker::new(llvm, target, OperationSet::All);
    (0..1000).map(|seed| checker.mutator.generate(seed).module.to_string()).collect()
}

fn only_what_a_target_has_is_generated(llvm: Option<&str>) {
    for target in ["aarch64", "hexagon", "nvptx64", "riscv64", "wasm32"] {
        let text = generated(llvm, target);
        assert!(["<vscale", "llvm.vscale", "x86_", "ppc_fp128"].iter().all(|word| !text.contains(word)), "{target}");
        assert_eq!(text.contains(r#""interrupt"="machine""#), target == "riscv64", "{target}");
        assert!(target != "riscv64" || text.contains("blockaddress(") && text.contains("indirectbr"));
    }
}

#[test]
#[ignore = "needs llvm-16-dev"]
fn a_target_with_no_stack_arguments_gets_few_functions_that_need_them() {
    let text = generated(Some("16"), "bpfel");
    let has_six = |line: &&str| line.starts_with("define") && line.contains("%a5");
    let count = text.lines().filter(has_six).count();
    assert!(count < 40, "{count}");
}

#[test]
#[ignore = "needs llvm-19-dev"]
fn an_address_space_that_cannot_be_written_is_only_read() {
    let text = generated(Some("19"), "amdgcn:gfx900");
    let accesses =
        |opcode| text.lines().filter(|line| line.contains(opcode) && line.contains(", ptr addrspace(4) %")).count();
    assert!(accesses("= load ") > 0 && accesses("  store ") == 0);
}

#[test]
#[ignore = "needs llvm-19-dev"]
fn mutants_are_valid_where_debug_records_are_new() {
    mutants_are_valid_and_reach_every_row(Some("19"));
}

common::for_each_llvm!(
    mutants_are_valid_and_reach_every_row,
    seeds_survive_mutation,
    only_what_a_target_has_is_generated
);

#[test]
fn the_sweep_has_each_operation_on_each_type_and_tries_a_failure_again_from_memory() {
    let mutator = Checker::new(None, "mips", OperationSet::All).mutator;
    let mut sweep = TypeSweep::new(&mutator, 0);
    let (failed, ticket) = sweep.next(&mutator, 0, |_| CellTurn::Now).unwrap();
    sweep.learn(ticket, true);
    let (again, _) = sweep.next(&mutator, 0, |_| CellTurn::Never).unwrap();
    assert!(again.size() < failed.size() && again.functions[0].params.len() == 1, "{failed}\n{again}");

    let text: String =
        (0..).map_while(|seed| Some(sweep.next(&mutator, seed, |_| CellTurn::Now)?.0.to_string())).collect();
    for cell in [
        r"udiv[a-z ]* <3 x i128>",
        r"sitofp <1 x i8> \S+ to <1 x bfloat>",
        r"bitcast <8 x half> \S+ to <1 x i128>",
        r"extractelement <3 x fp128> \S+ i32 %",
        r"@llvm.fptoui.sat.i16.f64",
        r"@llvm.vector.reduce.umax.v16i8",
        r"sext <1024 x i8>",
    ] {
        assert!(regex::Regex::new(cell).unwrap().is_match(&text), "{cell}");
    }
}

#[test]
fn the_papers_set_has_only_the_papers_types_and_operations() {
    let mut checker = Checker::new(None, "aarch64::+sve2", OperationSet::Paper);
    let mut module = checker.mutator.capabilities().empty_module();
    checker.walk(&module, 0..6000);
    assert_eq!(checker.rows().filter(|row| !checker.fired.contains(row)).collect::<Vec<_>>(), []);
    assert!(checker.mutator.choices(Family::Attribute).len() >= 15);

    for seed in 0..2000 {
        module =
            if seed % 10 == 0 { checker.mutator.generate(seed) } else { checker.mutator.mutate(module, None, seed) }
                .module;
        let text = module.to_string();
        let body = text.split_once("target triple").unwrap().1;
        for word in
            ["@llvm.", "vscale", "atomic", "freeze", "i128", "bfloat", " nsw", "volatile", "<3 x", "<64 x", " undef,"]
        {
            assert!(!body.contains(word), "{word} in\n{text}");
        }
    }
}

#[test]
fn a_flag_is_a_literal_even_where_the_verifier_would_take_any_value() {
    let scratch = Scratch::new();
    scratch.succeed("gen -t riscv64::+v --seed 1 --count 4000 -o modules");
    let text: String = common::files_in(scratch.path("modules")).iter().map(|path| scratch.read(path)).collect();
    let calls: Vec<_> = text.lines().filter(|line| line.contains(" call ") && line.contains("@llvm.vp.abs.")).collect();
    assert!(!calls.is_empty() && calls.iter().all(|call| !call.contains(", i1 %")), "{calls:#?}");
}
