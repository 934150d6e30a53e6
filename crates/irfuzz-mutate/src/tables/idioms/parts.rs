//! What the idioms are built from.

use irfuzz_ir::{BigInt, BinaryOp, CastOp, Constant, Op, Operand, Scalar, Type};

use crate::editor::Editor;

pub fn int(ty: &Type, value: impl Into<BigInt>) -> Operand {
    Constant::int(ty, value).into()
}

pub fn lane(editor: &mut Editor, vector: Operand, index: u32) -> Option<Operand> {
    editor.compute(Op::ExtractElement, vec![vector, int(&Type::I64, index)])
}

/// A recent value and a new one.
pub fn inputs(editor: &mut Editor, ty: &Type) -> (Operand, Operand) {
    (editor.variable(ty), editor.unknown(ty))
}

/// A binary operation that suits the type.
pub fn any_operation(editor: &mut Editor, ty: &Type) -> BinaryOp {
    use BinaryOp::*;
    if ty.is_float() {
        editor.random.one_of([FAdd, FSub, FMul, FMul, FDiv])
    } else {
        editor.random.one_of([Add, Add, Sub, Sub, Mul, Mul, And, Or, Xor, Shl, LShr, AShr])
    }
}

/// The type with elements `factor` times as wide, and a cast to it.
pub fn widening(editor: &mut Editor, ty: &Type, factor: u32) -> Option<(CastOp, Type)> {
    use irfuzz_ir::FloatKind::{Double, Float};
    let bits = ty.scalar_bits()? * factor;
    let (cast, scalar) = match bits {
        _ if ty.is_int() => (editor.random.one_of([CastOp::ZExt, CastOp::SExt]), Scalar::Int(bits)),
        32 => (CastOp::FPExt, Scalar::Float(Float)),
        64 => (CastOp::FPExt, Scalar::Float(Double)),
        _ => return None,
    };
    (bits <= if ty.is_vector() { 64 } else { 128 }).then(|| (cast, ty.with_scalar(scalar)))
}

pub fn narrowing(ty: &Type) -> CastOp {
    if ty.is_int() { CastOp::Trunc } else { CastOp::FPTrunc }
}
