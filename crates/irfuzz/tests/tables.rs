//! The matcher tables of real LLVMs decode into the right patterns.

mod common;

use std::{path::PathBuf, process::Command};

use irfuzz_llvm::{Instrumentation, Selector, Target, Worker};
use irfuzz_patterns::{Catalogue, Format, Kind, Survey, Table};

const VERSIONS: [&str; 3] = ["16.0.6", "19.1.7", "22.1.8"];

/// One for each of `VERSIONS`.
type Counts = [usize; 3];

/// SelectionDAG's patterns, and GlobalISel's rules.
const COUNTS: [(&str, Counts, Option<Counts>); 12] = [
    ("aarch64", [12872, 14859, 18002], Some([3688, 6260, 7936])),
    ("amdgcn:gfx1100", [8627, 11789, 37701], Some([4531, 7593, 29037])),
    ("arm", [6321, 6334, 6889], Some([2027, 2011, 2204])),
    ("hexagon", [7531, 7561, 8185], None),
    ("mipsel", [2464, 2488, 2692], Some([1133, 1232, 1412])),
    ("nvptx64", [6870, 7565, 5822], None),
    ("ppc64le", [5241, 5251, 7675], Some([881, 1286, 4742])),
    ("riscv64", [67795, 69946, 77521], Some([3321, 5945, 33134])),
    ("s390x", [2136, 2506, 6046], None),
    ("ve", [2960, 2960, 2960], None),
    ("wasm64", [1154, 1246, 1795], None),
    ("x86_64", [23937, 24527, 27412], Some([1475, 1724, 4185])),
];

fn start(llvm: Option<&str>, target: &str, selector: Option<Selector>) -> Worker {
    Worker::start(&common::llvm(llvm), &Target { selector, ..target.parse().unwrap() }, Instrumentation::On).unwrap()
}

fn survey(llvm: Option<&str>, target: &str, selector: Option<Selector>) -> Survey {
    start(llvm, target, selector).surveys.measured.take().unwrap().unwrap()
}

#[test]
#[ignore = "needs llvm-16-dev, llvm-19-dev and llvm-22-dev"]
fn every_table_has_the_known_number_of_patterns() {
    let count = |survey| Catalogue::new(survey).unwrap().table().patterns().len();
    for (column, version) in VERSIONS.into_iter().enumerate() {
        for (target, patterns, rules) in COUNTS {
            let mut worker = start(Some(&version[..2]), target, rules.map(|_| Selector::Global));
            assert_eq!(worker.backend().version.to_string(), version, "the counts are for another release");
            let (measured, beside) = (worker.surveys.measured.take().unwrap().unwrap(), worker.surveys.beside.take());
            let found = match beside {
                Some(dag) => (count(dag), Some(count(measured))),
                None => (count(measured), None),
            };
            assert_eq!(found, (patterns[column], rules.map(|rules| rules[column])), "{target} in {version}");
        }
    }
}

fn values_are_decoded_and_predicates_follow_the_cpu(llvm: Option<&str>) {
    for selector in [Selector::Dag, Selector::Global] {
        let [old, new] =
            ["x86_64:x86-64", "x86_64:haswell"].map(|it| Catalogue::new(survey(llvm, it, Some(selector))).unwrap());
        let emits = |name| new.reachable().filter(|&id| new.pattern(id).instructions == [name]).collect::<Vec<_>>();
        // One adds -1, and the other inverts its operand.
        let (name, operation) = if selector == Selector::Dag { ("BLSR32rr", "add") } else { ("ANDN32rr", "G_XOR") };
        assert!(!emits(name).is_empty() && emits(name).iter().all(|&id| !old.is_reachable(id)), "{selector}");
        for tree in emits(name).iter().map(|&id| new.pattern(id).root.to_string()) {
            assert!(tree.contains(operation) && tree.contains(" -1"), "{tree}");
        }
        for id in emits(name) {
            let (proofs, end) = (old.pattern(id).proofs, old.furthest(id));
            assert!(new.furthest(id) == proofs.last().copied() && end < new.furthest(id), "{selector}");
            assert!(end.is_none_or(|end| proofs.contains(&end)) && (end.is_some() || selector != Selector::Dag));
        }
        assert!(emits("ADD64rr").iter().any(|&id| old.is_reachable(id)), "{selector}");
        if selector == Selector::Dag {
            assert!(emits("MOV32ImmSExti8").iter().all(|&id| new.attributes(id).unwrap().contains(&"minsize")));
            assert!(new.reachable().any(|id| new.attributes(id) == Some(&["optsize"])));
        }
    }
}

common::for_each_llvm!(values_are_decoded_and_predicates_follow_the_cpu);

#[test]
#[ignore = "needs llvm-19-dev and llvm-22-dev"]
fn an_unknown_version_is_numbered_from_its_headers() {
    for (major, pretended) in [(22, 99), (19, 20)] {
        let output = common::output(Command::new(format!("llvm-config-{major}")).arg("--includedir"));
        let headers = [PathBuf::from(output.stdout.trim())];
        assert!(Format::candidates(pretended, &headers)[0] == Format::of_version(major).unwrap(), "{major}");
    }
    // The newest format's operands, under 19's numbers, do not fit 19's table.
    let bytes = survey(Some("19"), "x86_64", None).bytes;
    assert!(Table::decode(Kind::Dag, &bytes, &Format::candidates(99, &[])[0]).is_err());
}
