//! Instructions. All keep their operands and target blocks in the same two lists, whatever their operation.

use bitflags::bitflags;
use strum::{Display, EnumString, VariantArray};

use crate::{Attribute, Attributes, BlockId, Constant, Symbol, Text, Type, ValueId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(ValueId),
    Constant(Constant),
}

impl Operand {
    pub fn as_value(&self) -> Option<ValueId> {
        match self {
            Self::Value(id) => Some(*id),
            Self::Constant(_) => None,
        }
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        match self {
            Self::Value(_) => None,
            Self::Constant(constant) => Some(constant),
        }
    }
}

impl From<ValueId> for Operand {
    fn from(id: ValueId) -> Self {
        Self::Value(id)
    }
}

impl From<Constant> for Operand {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub operands: Vec<Operand>,
    /// A terminator's successors, or the block that each operand of a PHI comes from.
    pub targets: Vec<BlockId>,
    pub flags: Flags,
    pub metadata: Attributes,
}

/// Operands are in the order in which LLVM prints them.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Op {
    /// A parameter of the function. It is in no block.
    Parameter,
    FNeg,
    Freeze,
    Binary(BinaryOp),
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    Phi,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue(Vec<u32>),
    InsertValue(Vec<u32>),
    /// An operand, if there is one, is the count.
    Alloca {
        allocated: Type,
        align: Option<u64>,
    },
    GetElementPtr(Type),
    Load(Access),
    Store(Access),
    AtomicRmw(RmwOp, Access),
    /// With the ordering on failure.
    CmpXchg(Access, Ordering),
    Fence(Access),
    VaArg,
    /// The operands are the callee, the arguments, and then those of each bundle.
    Call(Box<Call>),
    /// With its clauses.
    LandingPad(Text),
    Funclet(Box<Funclet>),
    Ret,
    Br,
    /// The condition goes with the default target, and each case's value with its own.
    Switch,
    IndirectBr,
    Resume,
    Unreachable,
}

impl Inst {
    pub fn new(op: Op, ty: Type, operands: Vec<Operand>) -> Self {
        Self { op, ty, operands, targets: Vec::new(), flags: Flags::empty(), metadata: Attributes::default() }
    }

    pub fn terminator(op: Op, operands: Vec<Operand>, targets: Vec<BlockId>) -> Self {
        Self { targets, ..Self::new(op, Type::Void, operands) }
    }

    pub fn jump(target: BlockId) -> Self {
        Self::terminator(Op::Br, Vec::new(), vec![target])
    }

    pub fn is_terminator(&self) -> bool {
        match &self.op {
            Op::Ret | Op::Br | Op::Switch | Op::IndirectBr | Op::Resume | Op::Unreachable => true,
            Op::Call(call) => matches!(call.kind, CallKind::Invoke | CallKind::CallBr),
            Op::Funclet(funclet) => !matches!(&*funclet.opcode, "catchpad" | "cleanuppad"),
            _ => false,
        }
    }

    /// Whether this must be the first instruction after the PHIs of a block that is entered by unwinding.
    pub fn is_pad(&self) -> bool {
        match &self.op {
            Op::LandingPad(_) => true,
            Op::Funclet(funclet) => !funclet.opcode.ends_with("ret"),
            _ => false,
        }
    }

    /// Whether the result depends on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(self.op, FNeg | Freeze | Binary(_) | Cast(_) | ICmp(_) | FCmp(_) | Select | GetElementPtr(_))
            || matches!(self.op, ExtractElement | InsertElement | ShuffleVector | ExtractValue(_) | InsertValue(_))
    }

    pub fn as_call(&self) -> Option<&Call> {
        match &self.op {
            Op::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The function that a direct call names.
    pub fn callee(&self) -> Option<&Symbol> {
        self.as_call().and(self.operands.first())?.as_constant()?.as_symbol()
    }

    pub fn values_used(&self) -> impl Iterator<Item = ValueId> {
        self.operands.iter().filter_map(Operand::as_value)
    }
}

macro_rules! keywords {
    ($($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, VariantArray)]
        #[strum(serialize_all = "lowercase")]
        pub enum $name { $($body)* }
    )*};
}

keywords! {
    pub enum BinaryOp {
        Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor,
        FAdd, FSub, FMul, FDiv, FRem,
    }

    pub enum CastOp {
        Trunc, ZExt, SExt, FPTrunc, FPExt, FPToUI, FPToSI, UIToFP, SIToFP,
        PtrToInt, PtrToAddr, IntToPtr, BitCast, AddrSpaceCast,
    }

    pub enum IntPredicate { Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle }

    pub enum FloatPredicate { False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno, True }

    pub enum Ordering {
        Unordered, Monotonic, Acquire, Release,
        #[strum(serialize = "acq_rel")] AcqRel,
        #[strum(serialize = "seq_cst")] SeqCst,
    }

    pub enum RmwOp {
        Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, UMax, UMin,
        FAdd, FSub, FMax, FMin, FMaximum, FMinimum,
        #[strum(serialize = "uinc_wrap")] UIncWrap,
        #[strum(serialize = "udec_wrap")] UDecWrap,
        #[strum(serialize = "usub_cond")] USubCond,
        #[strum(serialize = "usub_sat")] USubSat,
        FMaximumNum, FMinimumNum,
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }
}

impl RmwOp {
    pub fn is_float(self) -> bool {
        use RmwOp::*;
        matches!(self, FAdd | FSub | FMax | FMin | FMaximum | FMinimum | FMaximumNum | FMinimumNum)
    }
}

bitflags! {
    /// The keywords that follow an opcode. Each is printed as its name in lower case, in this order.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const INBOUNDS = 1;
        const NUSW = 1 << 1;
        const NUW = 1 << 2;
        const NSW = 1 << 3;
        const EXACT = 1 << 4;
        const DISJOINT = 1 << 5;
        const SAMESIGN = 1 << 7;
        /// All of the next seven.
        const FAST = 0x7f << 8;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        const NNEG = 1 << 6;
        const WEAK = 1 << 15;
        const VOLATILE = 1 << 16;
        const INALLOCA = 1 << 17;
        const SWIFTERROR = 1 << 18;
        const ELEMENTWISE = 1 << 19;
    }
}

/// How memory is accessed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub align: Option<u64>,
    /// Makes the access atomic.
    pub ordering: Option<Ordering>,
    /// The `syncscope(…)` of an atomic access.
    pub scope: Option<Attribute>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
pub enum CallKind {
    #[default]
    #[strum(serialize = "call")]
    Plain,
    #[strum(serialize = "tail call")]
    Tail,
    #[strum(serialize = "musttail call")]
    MustTail,
    #[strum(serialize = "notail call")]
    NoTail,
    /// The targets are the normal block and the unwind block.
    #[strum(serialize = "invoke")]
    Invoke,
    /// The targets are the normal block and those that the assembly may jump to.
    #[strum(serialize = "callbr")]
    CallBr,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub kind: CallKind,
    pub convention: Option<Attribute>,
    pub return_attributes: Attributes,
    /// One for each argument.
    pub arguments: Vec<Attributes>,
    /// If the callee is variadic, how many parameters it has.
    pub fixed_arguments: Option<usize>,
    pub attributes: Attributes,
    /// The quoted tag of each operand bundle, and how many operands it has.
    pub bundles: Vec<(Text, usize)>,
}

/// An instruction of Windows or WebAssembly exception handling, kept as text around its operands and targets.
#[derive(Clone, Debug, PartialEq)]
pub struct Funclet {
    pub opcode: Text,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(Text),
    /// The next operand, without its type.
    Operand,
    /// The next target.
    Target,
}

impl Op {
    /// The name of the variant in lower case, which for most is the opcode.
    pub fn name(&self) -> &'static str {
        self.into()
    }
}
