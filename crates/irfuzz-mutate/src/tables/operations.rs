//! The instructions that compute a value. The rows marked `Paper` are the paper's Table I.

use irfuzz_ir::{
    BinaryOp::{self, *},
    CastOp::{self, *},
    Scalar,
};

use crate::{
    OperationSet::{self, All, Paper},
    random::table_row,
    rule::{Element::*, *},
};

pub struct Operation {
    pub name: &'static str,
    weight: u32,
    pub set: OperationSet,
    pub kind: OperationKind,
    /// The types of the operands, and for a cast that of the result. What [`OperationKind`] makes up is left out.
    pub types: &'static [Rule],
}
table_row!(Operation, Operation);

#[derive(Clone, Copy)]
pub enum OperationKind {
    FNeg,
    Freeze,
    Binary(BinaryOp),
    Cast(CastOp),
    /// With a random predicate.
    Compare,
    /// The condition's type comes last, since it depends on that of the values.
    Select,
    ExtractElement,
    InsertElement,
    /// With a mask from `masks`.
    ShuffleVector,
    /// With a random path into the aggregate.
    ExtractValue,
    /// With a random path, and a value for the member at its end.
    InsertValue,
    /// The last type is the one that is indexed.
    GetElementPtr,
}

const fn row(
    name: &'static str,
    weight: u32,
    set: OperationSet,
    kind: OperationKind,
    types: &'static [Rule],
) -> Operation {
    Operation { name, weight, set, kind, types }
}

const INDEX: Rule = SCALAR_INT;
const ELEMENT: Rule = Rule::Value(Of(0), Form::Scalar);
const CONDITION: Rule = Rule::Value(Exactly(Scalar::Int(1)), Form::OfOrScalar(0));

#[rustfmt::skip]
pub const OPERATIONS: &[Operation] = &[
    row("fneg",           6,  Paper, OperationKind::FNeg,           &[FLOAT]),
    row("add",            14, Paper, OperationKind::Binary(Add),    &[INT, FIRST]),
    row("sub",            10, Paper, OperationKind::Binary(Sub),    &[INT, FIRST]),
    row("mul",            10, Paper, OperationKind::Binary(Mul),    &[INT, FIRST]),
    row("sdiv",           3,  Paper, OperationKind::Binary(SDiv),   &[INT, FIRST]),
    row("udiv",           3,  Paper, OperationKind::Binary(UDiv),   &[INT, FIRST]),
    row("srem",           2,  Paper, OperationKind::Binary(SRem),   &[INT, FIRST]),
    row("urem",           2,  Paper, OperationKind::Binary(URem),   &[INT, FIRST]),
    row("fadd",           8,  Paper, OperationKind::Binary(FAdd),   &[FLOAT, FIRST]),
    row("fsub",           6,  Paper, OperationKind::Binary(FSub),   &[FLOAT, FIRST]),
    row("fmul",           8,  Paper, OperationKind::Binary(FMul),   &[FLOAT, FIRST]),
    row("fdiv",           5,  Paper, OperationKind::Binary(FDiv),   &[FLOAT, FIRST]),
    row("frem",           1,  Paper, OperationKind::Binary(FRem),   &[FLOAT, FIRST]),
    row("shl",            10, Paper, OperationKind::Binary(Shl),    &[INT, FIRST]),
    row("lshr",           10, Paper, OperationKind::Binary(LShr),   &[INT, FIRST]),
    row("ashr",           10, Paper, OperationKind::Binary(AShr),   &[INT, FIRST]),
    row("and",            14, Paper, OperationKind::Binary(And),    &[INT, FIRST]),
    row("or",             12, Paper, OperationKind::Binary(Or),     &[INT, FIRST]),
    row("xor",            12, Paper, OperationKind::Binary(Xor),    &[INT, FIRST]),
    row("extractelement", 12, Paper, OperationKind::ExtractElement, &[VECTOR, INDEX]),
    row("insertelement",  12, Paper, OperationKind::InsertElement,  &[VECTOR, ELEMENT, INDEX]),
    row("shufflevector",  20, Paper, OperationKind::ShuffleVector,  &[VECTOR, FIRST]),
    row("extractvalue",   2,  Paper, OperationKind::ExtractValue,   &[Rule::Aggregate]),
    row("insertvalue",    2,  Paper, OperationKind::InsertValue,    &[Rule::Aggregate]),
    row("getelementptr",  5,  Paper, OperationKind::GetElementPtr,  &[POINTERS, Rule::Value(Int, Form::OfOrScalar(0)), Rule::Any]),
    row("trunc",          14, Paper, OperationKind::Cast(Trunc),    &[INT, lanewise(NarrowerThan(0))]),
    row("zext",           14, Paper, OperationKind::Cast(ZExt),     &[INT, lanewise(WiderThan(0))]),
    row("sext",           14, Paper, OperationKind::Cast(SExt),     &[INT, lanewise(WiderThan(0))]),
    row("fptrunc",        6,  Paper, OperationKind::Cast(FPTrunc),  &[FLOAT, lanewise(NarrowerThan(0))]),
    row("fpext",          6,  Paper, OperationKind::Cast(FPExt),    &[FLOAT, lanewise(WiderThan(0))]),
    row("fptoui",         6,  Paper, OperationKind::Cast(FPToUI),   &[FLOAT, lanewise(Int)]),
    row("fptosi",         6,  Paper, OperationKind::Cast(FPToSI),   &[FLOAT, lanewise(Int)]),
    row("uitofp",         6,  Paper, OperationKind::Cast(UIToFP),   &[INT, lanewise(Float)]),
    row("sitofp",         6,  Paper, OperationKind::Cast(SIToFP),   &[INT, lanewise(Float)]),
    row("ptrtoint",       2,  Paper, OperationKind::Cast(PtrToInt), &[POINTERS, lanewise(Int)]),
    row("inttoptr",       2,  Paper, OperationKind::Cast(IntToPtr), &[INT, lanewise(Pointer)]),
    row("bitcast",        14, Paper, OperationKind::Cast(BitCast),  &[NUMBER, Rule::SameSize(0)]),
    row("icmp",           16, Paper, OperationKind::Compare,        &[INT, FIRST]),
    row("fcmp",           14, Paper, OperationKind::Compare,        &[FLOAT, FIRST]),
    row("select",         16, Paper, OperationKind::Select,         &[Rule::Any, FIRST, CONDITION]),
    row("icmp ptr",       1,  All,   OperationKind::Compare,        &[POINTERS, FIRST]),
    row("freeze",         3,  All,   OperationKind::Freeze,         &[Rule::Any]),
    row("addrspacecast",  2,  All,   OperationKind::Cast(AddrSpaceCast), &[POINTERS, lanewise(OtherSpaceThan(0))]),
];
