//! What we know of the names in LLVM's symbol table. Namespaces and suffixes vary by build, so these match parts.

use irfuzz_probe::{Image, Symbol};

use crate::Selector;

/// `llvm::Intrinsic::getIntrinsicInfoTableEntries(ID, SmallVectorImpl<IITDescriptor>&)`
pub const INTRINSIC_DESCRIPTORS: &str =
    "_ZN4llvm9Intrinsic28getIntrinsicInfoTableEntriesEjRNS_15SmallVectorImplINS0_13IITDescriptorEEE";

/// Where LLVM's pass manager begins on a function, and where it has finished with them all.
pub const MARKS: [&str; 2] =
    ["_ZN4llvm13FPPassManager13runOnFunctionERNS_8FunctionE", "_ZN4llvm13FPPassManager14doFinalizationERNS_6ModuleE"];

/// Methods that a `SelectionDAG` runs before selection. An optimiser may have inlined one of them.
pub const DAG_METHODS: [&str; 2] =
    ["_ZN4llvm12SelectionDAG8LegalizeEv", "_ZN4llvm12SelectionDAG22AssignTopologicalOrderEv"];

// Each of the next two returns a `std::string` of libstdc++.
pub const NODE_NAME: &str = "_ZNK4llvm6SDNode16getOperationNameB5cxx11EPKNS_12SelectionDAGE";
pub const VALUE_TYPE_NAME: &str = "_ZNK4llvm3EVT12getEVTStringB5cxx11Ev";

pub const PRINT_LOW_LEVEL_TYPE: &str = "_ZNK4llvm3LLT5printERNS_11raw_ostreamE";
pub const STACK_DUMP_HEAD: &str = "_ZN4llvm20SavePrettyStackStateEv";
pub const STANDARD_ERROR: &str = "_ZN4llvm4errsEv";
pub const INTRINSIC_NAME: &str = "_ZN4llvm9Intrinsic11getBaseNameEj";
pub const ARCHITECTURE_BY_NAME: &str = "_ZN4llvm6Triple22getArchTypeForLLVMNameENS_9StringRefE";
pub const INTRINSIC_PREFIX: &str = "_ZN4llvm6Triple17getArchTypePrefixENS0_8ArchTypeE";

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

/// What the classes of the backend that has this matcher table start with, such as `X86` or `PPC`.
pub fn backend_of(table: &str) -> Option<&str> {
    let (class, (before, _)) =
        ["DAGToDAGISel", "InstructionSelector"].into_iter().find_map(|it| Some((it, table.split_once(it)?)))?;
    // A mangled name has its length in front of it.
    let mut splits = (1..before.len()).filter_map(|at| before.split_at_checked(at));
    splits.find(|(head, backend)| head.ends_with(&(backend.len() + class.len()).to_string())).map(|(_, it)| it)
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
