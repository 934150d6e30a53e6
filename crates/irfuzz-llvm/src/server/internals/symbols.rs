//! The names in LLVM's symbol table. Namespaces, parameters and suffixes vary by build, so these match parts.

use irfuzz_probe::{ElfSymbol, Image};

use super::CxxFunction;
use crate::Selector;

macro_rules! functions {
    ($($constant:ident $name:literal $prefix:literal;)*) => {
        $(pub const $constant: CxxFunction = CxxFunction { name: $name, prefix: $prefix };)*
        const FUNCTIONS: &[CxxFunction] = &[$($constant),*];
    };
}

functions! {
    PARSE_OPTIONS "cl::ParseCommandLineOptions" "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamE";
    REGISTER_FLAGS "codegen::RegisterCodeGenFlags" "_ZN4llvm7codegen20RegisterCodeGenFlagsC";
    REGISTER_TUNE_FLAG "codegen::RegisterMTuneFlag" "_ZN4llvm7codegen17RegisterMTuneFlagC";
    OPTIONS_FROM_FLAGS "codegen::InitTargetOptionsFromCodeGenFlags" "_ZN4llvm7codegen33InitTargetOptionsFromCodeGenFlagsERKNS_6TripleE";
    SET_ATTRIBUTES "codegen::setFunctionAttributes" "_ZN4llvm7codegen21setFunctionAttributesENS_9StringRefES1_RNS_6ModuleE";
    SET_ATTRIBUTES_AND_TUNE "codegen::setFunctionAttributes" "_ZN4llvm7codegen21setFunctionAttributesERNS_6ModuleENS_9StringRefES3_";
    MACHINE_CONSTRUCTOR "RegisterTargetMachine::Allocator" "_ZN4llvm21RegisterTargetMachineI";

    TRIPLE_CONSTRUCTOR "Triple::Triple" "_ZN4llvm6TripleC2ERKNS_5TwineE";
    CHECK_FEATURES "MCSubtargetInfo::checkFeatures" "_ZNK4llvm15MCSubtargetInfo13checkFeaturesENS_9StringRefE";

    STACK_DUMP_HEAD "SavePrettyStackState" "_ZN4llvm20SavePrettyStackStateEv";
    STANDARD_ERROR "errs" "_ZN4llvm4errsEv";

    INTRINSIC_DESCRIPTORS "Intrinsic::getIntrinsicInfoTableEntries" "_ZN4llvm9Intrinsic28getIntrinsicInfoTableEntriesEjRNS_15SmallVectorImpl";
    ARCHITECTURE_BY_NAME "Triple::getArchTypeForLLVMName" "_ZN4llvm6Triple22getArchTypeForLLVMNameENS_9StringRefE";
    INTRINSIC_PREFIX "Triple::getArchTypePrefix" "_ZN4llvm6Triple17getArchTypePrefixENS0_8ArchTypeE";

    NODE_NAME "SDNode::getOperationName" "_ZNK4llvm6SDNode16getOperationName";
    VALUE_TYPE_NAME "EVT::getEVTString" "_ZNK4llvm3EVT12getEVTString";
    PRINT_LOW_LEVEL_TYPE "LLT::print" "_ZNK4llvm3LLT5printERNS_11raw_ostreamE";
    LEGALISE "SelectionDAG::Legalize" "_ZN4llvm12SelectionDAG8LegalizeEv";
    SORT_NODES "SelectionDAG::AssignTopologicalOrder" "_ZN4llvm12SelectionDAG22AssignTopologicalOrderEv";
    SELECT "SelectionDAGISel::SelectCodeCommon" "_ZN4llvm16SelectionDAGISel16SelectCodeCommonE";
    DEMANDED_BITS "TargetLowering::SimplifyDemandedBits" "_ZNK4llvm14TargetLowering20SimplifyDemandedBitsE";
    TYPE_CONVERSION "TargetLoweringBase::getTypeConversion" "_ZNK4llvm18TargetLoweringBase17getTypeConversionERNS_11LLVMContextENS_3EVTE";
    RUN_ON_FUNCTION "FPPassManager::runOnFunction" "_ZN4llvm13FPPassManager13runOnFunctionERNS_8FunctionE";
}

/// A linker may have folded a shorter method into others that have the same code.
const SHORTEST_MODULE_PASS: usize = 64;

/// Where LLVM's pass manager begins on a function, where it has finished with them all, and where each pass on the
/// whole module begins. The last function would otherwise get the credit and the blame for the passes that follow it.
pub fn marks(image: &Image) -> Vec<&str> {
    let is_module_pass = |name: &str| name.ends_with("6ModuleE") && name.contains("11runOnModuleERN");
    let passes = image.functions_named(is_module_pass).into_iter().filter(|it| it.range.len() >= SHORTEST_MODULE_PASS);
    let ends = [RUN_ON_FUNCTION.prefix, "_ZN4llvm13FPPassManager14doFinalizationERNS_6ModuleE"];
    passes.map(|pass| pass.name).chain(ends).collect()
}

/// Whether this overrides `TargetMachine::addPassesToEmitFile`. The original only returns true, so a linker may have
/// folded other methods into it.
pub fn adds_passes(name: &str) -> bool {
    name.ends_with("MachineModuleInfoWrapperPassE")
        && name.contains("19addPassesToEmitFileERN")
        && !name.starts_with("_ZN4llvm13TargetMachine19")
}

/// Whether this makes a backend's `MCSubtargetInfo` from a triple, a CPU and features.
pub fn creates_subtarget(name: &str) -> bool {
    name.ends_with('_') && name.contains("6TripleENS_9StringRefES") && name.contains("SubtargetInfo")
}

/// A method of a backend's selector.
pub const TYPE_FOR_MODE: &str = "21getValueTypeForHwModeEj";

/// Whether anything here needs the function with this mangled name. It is asked of every symbol, so it is quick.
pub fn is_wanted(name: &str) -> bool {
    // Most names start alike, so a prefix's last byte is compared first.
    let has = |prefix: &str| {
        let last = prefix.len() - 1;
        last < name.len() && name.as_bytes()[last] == prefix.as_bytes()[last] && name.starts_with(prefix)
    };
    name.ends_with(TYPE_FOR_MODE)
        || adds_passes(name)
        || creates_subtarget(name)
        || FUNCTIONS.iter().any(|function| has(function.prefix))
}

/// The selector whose matcher table has this mangled name.
pub fn table_selector(name: &str) -> Option<Selector> {
    if name.contains("10SelectCode") && name.contains("12MatcherTable") {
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

/// Whether two tables are of one backend, of which the second is GlobalISel's.
pub fn is_global_twin(dag: &str, global: &str) -> bool {
    backend_of(dag).is_some_and(|backend| global.contains(&format!("{backend}InstructionSelector")))
}

pub fn matcher_tables(image: &Image) -> Vec<ElfSymbol<'_>> {
    let mut objects = image.objects();
    objects.retain(|object| table_selector(object.name).is_some());
    objects
}

/// The combiners' tables of the backend that has this matcher table.
pub fn combiner_tables<'a>(image: &'a Image, selector: &str) -> Vec<ElfSymbol<'a>> {
    let is_ours = |name: &str| backend_of(selector).is_some_and(|backend| name.contains(backend));
    let mut objects = image.objects();
    objects
        .retain(|it| it.name.contains("Impl13getMatchTableEv") && it.name.contains("MatchTable0") && is_ours(it.name));
    objects
}

/// Whether a function belongs to an instruction selector, or is instantiated for one. A backend may call its class
/// anything, but not these methods.
pub fn is_selector_function(name: &str) -> bool {
    ["DAGToDAGISel", "InstructionSelector", "10SelectCodeEPN", "6SelectEPN"].iter().any(|part| name.contains(part))
}
