//! What we know of the names in LLVM's symbol table. Namespaces and suffixes vary by build, so these match parts.

use irfuzz_probe::{Image, Symbol};

use crate::Selector;

/// `llvm::Intrinsic::getIntrinsicInfoTableEntries(ID, SmallVectorImpl<IITDescriptor>&)`
pub const INTRINSIC_DESCRIPTORS: &str =
    "_ZN4llvm9Intrinsic28getIntrinsicInfoTableEntriesEjRNS_15SmallVectorImplINS0_13IITDescriptorEEE";

/// The selector whose matcher table has this mangled name.
pub fn table_selector(name: &str) -> Option<Selector> {
    if name.contains("DAGToDAGISel10SelectCode") && name.contains("12MatcherTable") {
        Some(Selector::Dag)
    } else if name.contains("InstructionSelector13getMatchTable") && name.contains("MatchTable0") {
        Some(Selector::Global)
    } else {
        None
    }
}

/// The name of the class that GlobalISel has in the backend which this SelectionDAG table belongs to.
pub fn global_selector_beside(dag_table: &str) -> Option<String> {
    const CLASS: &str = "DAGToDAGISel";
    let (before, _) = dag_table.split_once(CLASS)?;
    // A mangled name has its length in front of it.
    let mut splits = (1..before.len()).filter_map(|at| before.split_at_checked(at));
    let (_, backend) = splits.find(|(head, backend)| head.ends_with(&(backend.len() + CLASS.len()).to_string()))?;
    Some(format!("{backend}InstructionSelector"))
}

pub fn matcher_tables(image: &Image) -> Vec<Symbol<'_>> {
    let mut objects = image.objects();
    objects.retain(|object| table_selector(object.name).is_some());
    objects
}

/// Whether a function belongs to an instruction selector, or is instantiated for one.
pub fn is_selector_function(name: &str) -> bool {
    name.contains("DAGToDAGISel") || name.contains("InstructionSelector")
}

/// The backends in a library, under the names that `LLVMInitialize…` uses.
pub fn backends(image: &Image) -> Vec<&str> {
    image
        .exports()
        .into_iter()
        .filter_map(|name| name.strip_prefix("LLVMInitialize")?.strip_suffix("TargetInfo"))
        .collect()
}

pub fn is_llvm(image: &Image) -> bool {
    image.exports().contains(&"LLVMContextCreate")
}
