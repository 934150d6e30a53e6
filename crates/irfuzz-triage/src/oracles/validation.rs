//! Puts an object file of WebAssembly to a validator, which every engine runs before it runs any code.

use anyhow::Result;
use irfuzz_llvm::{Emit, Limits, Llvm, Target, Worker};
use wasmparser::{BinaryReaderError, Parser, ValidPayload, Validator, WasmFeatures};

use super::objects::{needed, sample_object};
use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::llc_run, import, signature::Symptom,
};

const NAME: &str = "validation";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 1,
        complaint: "writes a module that is not valid WebAssembly",
        compiles_once: true,
        suits: |target| target.triple.starts_with("wasm"),
        prepare: |_| {},
        lit_runs: |target| vec![format!("{} -filetype=obj | wasm-tools validate --features all", llc_run(target))],
    }),
    start,
};

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let mut worker = artifacts.worker(llvm, target)?;
    sample_object(&mut worker)?;
    Ok(Box::new(ValidationOracle { worker }))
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
        let (input, added_lines) = import::with_data_layout(input, self.worker.backend());
        let object = match needed(self.worker.emit(&input, Emit::Object)?, "write the object file", added_lines) {
            Ok(object) => object,
            Err(verdict) => return Ok(verdict),
        };
        let errors = errors_in(&object);
        Ok(match (errors.iter().find(|error| !is_beyond_validator(error)), errors.first()) {
            (Some(error), _) => Verdict::Fails(self.report(error).into()).by_oracle(NAME),
            (None, Some(error)) => Verdict::Unchecked(format!("the validator cannot go on: {}", error.message())),
            (None, None) => Verdict::Passes,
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

/// The first error of each function, so that one which is beyond the validator hides no other. An error outside the
/// functions ends the list.
fn errors_in(object: &[u8]) -> Vec<BinaryReaderError> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut errors = Vec::new();
    for payload in Parser::new(0).parse_all(object) {
        match payload.and_then(|payload| validator.payload(&payload)) {
            Ok(ValidPayload::Func(function, body)) => {
                errors.extend(function.into_validator(Default::default()).validate(&body).err());
            }
            Ok(_) => {}
            Err(error) => {
                errors.push(error);
                break;
            }
        }
    }
    errors
}

/// LLVM has proposals that the validator lacks, such as the instructions on `half`, and none of its limits on size.
fn is_beyond_validator(error: &BinaryReaderError) -> bool {
    ["subopcode", "too many", "size is out of bounds", "exceeds limit"].iter().any(|it| error.message().contains(it))
}
