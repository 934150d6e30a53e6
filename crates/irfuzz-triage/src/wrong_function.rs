//! Looks quickly for a function with wrong code in a large file. A thorough run of every function takes minutes there.

use anyhow::Result;
use irfuzz_ir::{Function, Module};
use rustc_hash::FxHashSet;

use crate::{Depth, Reproducer, diagnosis::reachable};

/// This many functions run in one program.
const BATCH: usize = 48;

/// The first function that a few runs show to be wrong, with those that it refers to. The shortest are run first. A file of
/// one batch is not looked at.
pub fn find(execution: &mut Reproducer, file: &[u8]) -> Result<Option<Module>> {
    let module = execution.import(file)?.ok().filter(|it| it.definitions().count() > BATCH);
    let Some(module) = module else { return Ok(None) };
    let mut functions = Vec::from_iter(module.definitions());
    functions.sort_by_cached_key(|it| it.size());
    for batch in functions.chunks(BATCH) {
        let text = extract_reachable(&module, batch).to_string();
        let report = execution.oracle.check(text.as_bytes(), execution.limits, Depth::Reducing)?.into_report();
        if let Some(mismatch) = report.and_then(|it| it.mismatch).filter(|it| it.caveat.is_none()) {
            let wrong = Vec::from_iter(module.definitions().filter(|it| it.name.to_string() == mismatch.function));
            return Ok(Some(extract_reachable(&module, &wrong)));
        }
    }
    Ok(None)
}

/// Leaves out the declarations and the large initialisers too, which would make each batch cost as much as the file.
fn extract_reachable(module: &Module, functions: &[&Function]) -> Module {
    let needed = functions.iter().flat_map(|it| reachable(module, it.name.as_str()));
    let names = FxHashSet::from_iter(needed.map(|it| &it.name));
    module.extract(|it| names.contains(&it.name))
}
