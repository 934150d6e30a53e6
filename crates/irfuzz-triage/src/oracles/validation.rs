//! Puts an object file of WebAssembly to a validator, which every engine runs before it runs any code.

use anyhow::Result;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker};
use wasmparser::{BinaryReaderError, Validator, WasmFeatures};

use crate::{
    Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict, assembly::llc_run,
    import, signature::Symptom,
};

const NAME: &str = "validation";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 1,
        complaint: "writes a module that is not valid WebAssembly",
        suits: |target| target.triple.starts_with("wasm"),
        prepare: |_| {},
        lit_runs: |target| vec![format!("{} -filetype=obj | wasm-tools validate --features all", llc_run(target))],
    }),
    start,
};

fn start(llvm: &Llvm, target: &Target, _: Limits) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(ValidationOracle { worker: Worker::start(llvm, target, Instrumentation::Off)? }))
}

struct ValidationOracle {
    worker: Worker,
}

impl Oracle for ValidationOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    /// Another oracle objects when LLVM cannot write the object.
    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        self.worker.limits = limits;
        let (input, _) = import::with_data_layout(input, self.worker.backend());
        let Outcome::Done(object) = self.worker.emit(&input, Emit::Object)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        Ok(match Validator::new_with_features(WasmFeatures::all()).validate_all(&object) {
            Ok(_) => Verdict::Passes,
            Err(error) if is_beyond_validator(&error) => {
                Verdict::Unchecked("LLVM does not give what it compares".into())
            }
            Err(error) => Verdict::Fails(self.report(&error).into()).by_oracle(NAME),
        })
    }
}

impl ValidationOracle {
    fn report(&self, error: &BinaryReaderError) -> Report {
        let kind =
            error.message().split([':', ',']).next().unwrap_or_default().trim_end_matches(|c: char| !c.is_alphabetic());
        let symptom = Symptom::Message(format!("the object is not valid WebAssembly: {kind}"));
        let signature = Signature::new(&self.worker.backend().name, symptom);
        Report::new(Class::OfOracle(NAME.into()), signature, format!("The validator says: {error}."))
    }
}

/// LLVM has proposals that the validator lacks, such as the instructions on `half`, and none of its limits on size.
fn is_beyond_validator(error: &BinaryReaderError) -> bool {
    ["subopcode", "too many", "size is out of bounds", "exceeds limit"].iter().any(|it| error.message().contains(it))
}
