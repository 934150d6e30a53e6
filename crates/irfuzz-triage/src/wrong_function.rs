//! Looks for a function with wrong code in a large file. Run as a whole, such a file gives each function few arguments.

use anyhow::Result;
use irfuzz_ir::{Function, Module};
use rustc_hash::FxHashSet;

use crate::{Class, Depth, Reproducer, diagnosis::reachable};

/// So many functions run in one program: each with a few sets of arguments, or each with all of them.
const QUICK_BATCH: usize = 48;
const THOROUGH_BATCH: usize = 8;
/// A function costs about this many times as much with all the sets as with a few.
const THOROUGH_COST: usize = 6;

/// The first function that is seen to be wrong, with those that it refers to. Each is run quickly and later thoroughly, the
/// cheapest batch first. The search ends at a batch that does not compile. A file of one batch is not looked at.
pub fn find(execution: &mut Reproducer, file: &[u8]) -> Result<Option<Module>> {
    let module = execution.import(file)?.ok().filter(|it| it.definitions().count() > THOROUGH_BATCH);
    let Some(module) = module else { return Ok(None) };
    let mut functions = Vec::from_iter(module.definitions());
    let size =
        |function: &Function| reachable(&module, function.name.as_str()).iter().map(|it| it.size()).sum::<usize>();
    functions.sort_by_cached_key(|it| size(it));
    let quick = functions.chunks(QUICK_BATCH).map(|batch| (size(batch[0]), batch, Depth::Reducing));
    let thorough =
        functions.chunks(THOROUGH_BATCH).map(|batch| (THOROUGH_COST * size(batch[0]), batch, Depth::Screening));
    let mut batches = Vec::from_iter(quick.chain(thorough));
    batches.sort_by_key(|&(cost, ..)| cost);
    for (_, batch, depth) in batches {
        let text = extract_reachable(&module, batch).to_string();
        let Some(report) = execution.oracle.check(text.as_bytes(), execution.limits, depth)?.into_report() else {
            continue;
        };
        if report.class != Class::WrongCode {
            break;
        }
        if let Some(mismatch) = report.mismatch.filter(|it| it.caveat.is_none()) {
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
