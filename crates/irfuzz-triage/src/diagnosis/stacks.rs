//! Finds the function to blame in the stacks of a failure.

use std::{collections::BTreeMap, sync::LazyLock};

use irfuzz_ir::Architecture;
use regex::Regex;

/// A report shows this many frames.
const SHOWN: usize = 30;
/// A function that is on a stack this often is part of an endless recursion.
const RECURSIONS: usize = 25;

/// Containers, types and builders, which fail because of what their callers give them.
const HELPERS: &str = r"^(?:std::|__|operator |llvm::(?:detail::|sys::|hashing::|support::|Intrinsic::|ISD::|report|install_|llvm_unreachable|LLVMContext|raw_|Small|Dense|Folding|String|Twine|Bump|Recycl|ilist|simple_ilist|AP(?:Int|Float)|KnownBits|[EM]VT::|LLT|TypeSize|\w*Type::|Value::|User?::|Constant|IRBuilder|DataLayout|SD(?:Node|Value|Use|Loc)|\w+SDNode|is(?:Null|One|AllOnes|Const|Bitwise)|peekThrough|SelectionDAG::(?:get|Replace|Fold|Find|Remove|Delete|Add|Insert|create|copyExtra|transfer|Update|Morph|compute|Compute|is|Unroll|Extract|Split|Get)|DAGTypeLegalizer::(?:Get|Set|get|Remap|Replace|Analyze|BitConvert)|Machine(?:IRBuilder|RegisterInfo|Operand|InstrBuilder)|MachineInstr::|CSEMIRBuilder|MC(?:Inst|Operand|Context)::|Metadata|Tracking|DebugLoc|TargetRegisterInfo|TargetLoweringBase|ComputeValue))";

/// Casts, containers and accessors. Their assertions check their callers, and a debug build has them as frames.
const CHECKERS: &str = r"^(?:llvm::)?(?:(?:dyn_)?cast(?:_\w+)?\b|isa(?:_\w+)?\b|\w*Cast(?:Info|IsPossible|Failed|FromCast)|simplify_type|(?:Mutable)?ArrayRef|BitVector|IndexedMap|MapVector|SetVector|SparseSet|Pointer(?:Union|IntPair)|Expected|ElementCount|(?:Maybe)?Align|LocationSize|details::|iterator_|Register::|MCRegister|MCInstr(?:Info|Desc)|MachineFrameInfo|MachineBasicBlock::(?:succ|pred|back|front)|TargetLowering::(?:get|is)|CallBase::|\w+Inst::|BuildMI|Log2|count[lr]_|maskTrailing|SignExtend|alignTo|isU?IntN|maxU?IntN|minIntN)";

static HELPER: LazyLock<Regex> = LazyLock::new(|| Regex::new(HELPERS).expect("it is valid"));
static CHECKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(CHECKERS).expect("it is valid"));

pub struct Blame {
    /// The innermost function that is no mere helper, without its namespace and template arguments.
    pub function: Option<String>,
    /// Whether that function or its caller is the backend's own.
    pub is_in_backend: bool,
    pub is_recursive: bool,
    pub backtrace: Vec<String>,
}

impl Blame {
    /// Of several samples, only the frames that are in all of them count: those that the process is stuck in.
    pub fn of(stacks: &[Vec<String>], backend: &str) -> Self {
        let deepest = stacks.iter().max_by_key(|stack| stack.len()).map_or(&[][..], Vec::as_slice);
        // The unwinder loses its way in code that was made at run time.
        let whole = || stacks.iter().filter(|stack| stack.last() == deepest.last());
        let common: Vec<_> = deepest.iter().filter(|frame| whole().all(|stack| stack.contains(frame))).collect();

        let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
        common.iter().for_each(|frame| *counts.entry(frame).or_default() += 1);
        counts.retain(|_, count| *count >= RECURSIONS);
        // A stack overflows at any point of its cycle, so the cycle is taken in alphabetical order.
        let suspects = if counts.is_empty() { common.clone() } else { counts.keys().copied().collect() };
        let mut blamed: Vec<_> =
            suspects.iter().filter(|frame| !HELPER.is_match(frame)).map(|frame| plain(frame)).collect();
        if blamed.is_empty() {
            blamed.extend(suspects.first().map(|frame| plain(frame)));
        }
        // A free function says nothing of whose it is, so the method that called it counts too.
        let method = blamed.iter().position(|function| function.contains("::")).unwrap_or(0);
        let nearest = if counts.is_empty() { method.max(1) + 1 } else { usize::MAX };
        Self {
            is_in_backend: blamed.iter().take(nearest).any(|function| belongs_to(function, backend)),
            function: blamed.into_iter().next(),
            is_recursive: !counts.is_empty(),
            backtrace: common.into_iter().take(SHOWN).cloned().collect(),
        }
    }
}

/// The innermost function of a failed check that is no helper. `declaration` is that of the function with the
/// assertion, which may have been inlined and so be missing from the stack.
pub fn caller_of_check(declaration: Option<&str>, stacks: &[Vec<String>]) -> Option<String> {
    let frames = stacks.first().into_iter().flatten().cloned();
    let mut functions = declaration.and_then(name_in).into_iter().chain(frames);
    functions.find(|function| !is_helper(function)).map(|it| plain(&it))
}

/// The name in a declaration such as `static bool {anonymous}::Pass<T>::run(int) const [with T = int]`. A lambda has
/// that of the function around it, or with Clang none.
fn name_in(declaration: &str) -> Option<String> {
    let code =
        declaration.replace("{anonymous}::", "").replace("(anonymous namespace)::", "").replace("decltype(auto)", "");
    let code = code.split_once("::operator").map_or(&*code, |(class, _)| class);
    let name = without_templates(code).split('(').next()?.rsplit([' ', '*', '&']).next()?.to_owned();
    Some(name).filter(|name| !name.is_empty() && !name.ends_with("::"))
}

/// Whether a function is a container, a type, a builder or an accessor. The name has its namespace.
pub fn is_helper(function: &str) -> bool {
    HELPER.is_match(function) || CHECKER.is_match(function)
}

/// The name without its namespace and template arguments.
pub fn plain(function: &str) -> String {
    without_templates(&function.replace("(anonymous namespace)::", "").replace("llvm::", ""))
}

fn without_templates(function: &str) -> String {
    let mut depth = 0u32;
    let is_outside_template = |letter: &char| {
        depth += u32::from(*letter == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(u32::from(*letter == '>'));
        is_outside
    };
    function.chars().filter(is_outside_template).collect()
}

pub fn belongs_to(function: &str, backend: &str) -> bool {
    Architecture::class_prefixes_of(backend).iter().chain([&backend]).any(|prefix| function.starts_with(prefix))
}
