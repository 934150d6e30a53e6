//! Compiles an input several times, each on a differently shuffled heap, and objects if the bytes differ.
//!
//! They do when a pass iterates over a container that is ordered or hashed by address, or reads memory that it has not
//! written. Such a compiler breaks reproducible builds and build caches.

use anyhow::Result;
use irfuzz_llvm::{Emit, Limits, Llc, Llvm, Outcome, Target, Worker};

use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{first_difference, llc_run},
    import,
    signature::Symptom,
};

const NAME: &str = "nondeterminism";
/// Two plain runs mostly put their objects in the same order. With this glibc maps them one by one, from the top
/// down.
const OTHER_ORDER: &str = "MALLOC_MMAP_THRESHOLD_=0";

pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 4,
        complaint: "emits different code from one run to the next",
        compiles_once: false,
        suits: |_| true,
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

/// Two layouts give the same order to a pair of objects half of the time. So a single input gets this many, which
/// miss such a bug once in 128 times. A batch, or an input of more than `LARGE` bytes, gets two.
const LAYOUTS: u64 = 8;
const LARGE: usize = 100_000;

fn lit_runs(target: &Target) -> Vec<String> {
    let llc = llc_run(target);
    vec![format!("{llc} > %t && env {OTHER_ORDER} {} | diff %t -", Llc::poisoned_command(&llc))]
}

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(NondeterminismOracle { worker: artifacts.worker(llvm, target)?, emit: target.emit }))
}

struct NondeterminismOracle {
    worker: Worker,
    emit: Emit,
}

impl Oracle for NondeterminismOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    fn check(&mut self, input: &[u8], limits: Limits, depth: Depth) -> Result<Verdict> {
        let layouts = if depth == Depth::Screening || input.len() > LARGE { 2 } else { LAYOUTS };
        let (input, added_lines) = import::with_data_layout(input, self.worker.backend());
        self.worker.limits = limits;
        let mut first = None;
        for layout in 0..layouts {
            let output = match self.worker.emit_on_shuffled_heap(&input, self.emit, layout)? {
                Outcome::Done(output) => output,
                // LLVM may fail on some layouts only, so a plain compilation need not show this.
                failed => return Ok(Verdict::of_outcome(&failed, added_lines).by_oracle(NAME)),
            };
            let first = first.get_or_insert_with(|| output.clone());
            if *first != output {
                let symptom = Symptom::Message("the output depends on the layout of the heap".into());
                let signature = Signature::new(&self.worker.backend().name, symptom);
                let report = Report::new(Class::OfOracle(NAME.into()), signature, self.difference(first, &output));
                return Ok(Verdict::Fails(report.into()).by_oracle(NAME));
            }
        }
        Ok(Verdict::Passes)
    }
}

impl NondeterminismOracle {
    fn difference(&self, one: &[u8], other: &[u8]) -> String {
        if self.emit == Emit::Object {
            let offset = one.iter().zip(other).take_while(|(a, b)| a == b).count();
            return format!("Two object files differ from byte {offset} on.");
        }
        let [one, other] = [one, other].map(|it| Vec::from_iter(String::from_utf8_lossy(it).lines().map(String::from)));
        first_difference([("One run gives", &one), ("Another gives", &other)])
    }
}

/// The reason of an oracle that leaves an input unchecked because it [`varies`].
pub(super) const VARIES: &str = "the code varies from one compilation to the next";

/// Whether an input also compiles to something else than `output`. Other comparisons then mean nothing.
pub(super) fn varies(worker: &mut Worker, input: &[u8], emit: Emit, output: &[u8]) -> Result<bool> {
    Ok(!matches!(worker.emit_on_shuffled_heap(input, emit, 0)?, Outcome::Done(again) if again == output))
}
