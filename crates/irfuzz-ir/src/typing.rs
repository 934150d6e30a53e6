//! The typing rules of instructions.

use crate::{CastOp, Op, RmwOp, Scalar, Type};

/// What an operation gives for these operands. There is no answer if they do not suit it, or if the instruction
/// itself names its type, as a cast or a load does.
pub fn result_type(op: &Op, operands: &[&Type]) -> Option<Type> {
    let address = |ty: &Type| ty.is_scalar() && ty.is_pointer();
    let index = |ty: &Type| ty.is_scalar() && ty.is_int();
    let element_of = |vector: &Type| vector.lanes().and(vector.scalar()).map(Type::Scalar);
    Some(match (op, operands) {
        (Op::FNeg, &[a]) if a.is_float() => a.clone(),
        (Op::Freeze, &[a]) => a.clone(),
        (Op::Binary(op), &[a, b]) if a == b && if op.is_float() { a.is_float() } else { a.is_int() } => a.clone(),
        (Op::ICmp(_), &[a, b]) if a == b && (a.is_int() || a.is_pointer()) => a.mask(),
        (Op::FCmp(_), &[a, b]) if a == b && a.is_float() => a.mask(),
        (Op::Select, &[condition, a, b]) if a == b && (*condition == Type::BOOL || *condition == a.mask()) => a.clone(),
        (Op::ExtractElement, &[vector, lane]) if index(lane) => element_of(vector)?,
        (Op::InsertElement, &[vector, new, lane]) if index(lane) && element_of(vector)? == *new => vector.clone(),
        (Op::ShuffleVector, &[a, b, Type::Vector(lanes, Scalar::Int(32))])
            if a == b && a.lanes()?.scalable == lanes.scalable =>
        {
            Type::Vector(*lanes, a.scalar()?)
        }
        (Op::ExtractValue(path), &[whole]) if !path.is_empty() => whole.member_at(path)?.clone(),
        (Op::InsertValue(path), &[whole, new]) if !path.is_empty() && whole.member_at(path)? == new => whole.clone(),
        (Op::GetElementPtr(_), [base, indices @ ..]) if base.is_pointer() && indices.iter().all(|ty| ty.is_int()) => {
            let lanes = operands.iter().find_map(|ty| ty.lanes());
            operands.iter().all(|ty| ty.is_scalar() || ty.lanes() == lanes).then_some(base.scalar()?.spread(lanes))?
        }
        (Op::Store(_), &[_, to]) if address(to) => Type::Void,
        (Op::AtomicRmw(op, _), &[at, value])
            if address(at) && (*op == RmwOp::Xchg || if op.is_float() { value.is_float() } else { value.is_int() }) =>
        {
            value.clone()
        }
        (Op::CmpXchg(..), &[at, old, new]) if address(at) && old == new => Type::tuple(vec![old.clone(), Type::BOOL]),
        (Op::Br, &[condition]) if *condition == Type::BOOL => Type::Void,
        (Op::Switch, [key, cases @ ..]) if index(key) && cases.iter().all(|case| case == key) => Type::Void,
        (Op::IndirectBr, &[to]) if address(to) => Type::Void,
        (Op::Fence(_) | Op::Br | Op::Unreachable | Op::Ret, []) | (Op::Ret | Op::Resume, [_]) => Type::Void,
        _ => return None,
    })
}

/// Whether an instruction may have these operands and this result.
pub(crate) fn is_well_typed(op: &Op, operands: &[&Type], result: &Type) -> bool {
    let address = |ty: &Type| ty.is_scalar() && ty.is_pointer();
    match (op, operands) {
        (Op::Cast(cast), [from]) => cast.converts(from, result),
        (Op::Load(_) | Op::VaArg, [from]) => address(from) && *result != Type::Void,
        (Op::Alloca { .. }, [] | [Type::Scalar(Scalar::Int(_))]) => address(result),
        (Op::Phi, _) => operands.iter().all(|ty| *ty == result),
        (Op::Call(call), [callee, rest @ ..]) => {
            let bundled: usize = call.bundles.iter().map(|(_, count)| count).sum();
            address(callee) && rest.len() == call.arguments.len() + bundled
        }
        (Op::LandingPad(_) | Op::Funclet(_), _) => true,
        _ => result_type(op, operands).as_ref() == Some(result),
    }
}

impl CastOp {
    pub fn converts(self, from: &Type, to: &Type) -> bool {
        use Scalar::{Float, Int, Pointer};
        let (Some(old), Some(new)) = (from.scalar(), to.scalar()) else {
            // A target's own types, such as `x86_amx`, can only be bitcast.
            return self == Self::BitCast && !from.is_aggregate() && !to.is_aggregate();
        };
        if self == Self::BitCast {
            let count = |ty: &Type| ty.lanes().map_or(1, |lanes| lanes.count);
            let same_size =
                if from.is_pointer() { old == new && count(from) == count(to) } else { from.bits() == to.bits() };
            return same_size && from.is_scalable() == to.is_scalable();
        }
        from.lanes() == to.lanes()
            && match (self, old, new) {
                (Self::Trunc, Int(_), Int(_)) | (Self::FPTrunc, Float(_), Float(_)) => old.bits() > new.bits(),
                (Self::ZExt | Self::SExt, Int(_), Int(_)) | (Self::FPExt, Float(_), Float(_)) => {
                    old.bits() < new.bits()
                }
                (Self::FPToUI | Self::FPToSI, Float(_), Int(_)) | (Self::UIToFP | Self::SIToFP, Int(_), Float(_)) => {
                    true
                }
                (Self::PtrToInt | Self::PtrToAddr, Pointer(_), Int(_)) | (Self::IntToPtr, Int(_), Pointer(_)) => true,
                (Self::AddrSpaceCast, Pointer(_), Pointer(_)) => old != new,
                _ => false,
            }
    }
}
