//! What types and constants become when code is copied for another type.

use irfuzz_ir::{Constant, FloatKind, Lanes, Literal, Scalar, Type};

use crate::tables::types;

/// What becomes of `ty` when `old` becomes `new`. Widths and numbers of lanes keep their proportions.
pub fn converted(ty: &Type, old: &Type, new: &Type) -> Option<Type> {
    if let Type::Struct(body) = ty {
        let fields = body.fields.iter().map(|field| converted(field, old, new)).collect::<Option<_>>();
        return fields.filter(|_| body.name.is_none() && !body.packed).map(Type::tuple);
    }
    let scaled = |own: u32, old: u32, new: u32| {
        Some(own * new).filter(|product| product % old == 0).map(|product| product / old)
    };
    let lanes = match (ty.lanes(), old.lanes(), new.lanes()) {
        (own, old, new) if own == old && (ty.is_vector() || ty.bits().is_some()) => new,
        (Some(own), Some(old), Some(new)) if own.scalable == old.scalable => {
            Some(Lanes { count: scaled(own.count, old.count, new.count)?, ..new })
        }
        (own, ..) => own,
    };
    let is_related = ty.is_vector() == old.is_vector() && ty.scalar_bits() > Some(1) && old.scalar_bits() > Some(1);
    let scalar = match (ty.scalar()?, old.scalar()?, new.scalar()?) {
        (own, old, new) if own == old => new,
        (own, old, new) if is_related => {
            let bits = scaled(own.bits()?, old.bits()?, new.bits()?).filter(|bits| (8..=128).contains(bits));
            let floats = [FloatKind::Half, FloatKind::Float, FloatKind::Double].map(Scalar::Float);
            let resized =
                if ty.is_int() { bits.map(Scalar::Int) } else { floats.into_iter().find(|it| it.bits() == bits) };
            resized.unwrap_or(own)
        }
        (own, ..) => own,
    };
    (lanes.is_none_or(|lanes| !lanes.scalable) || types::can_scale(scalar)).then(|| scalar.spread(lanes))
}

/// The constant that plays the same part in another type.
pub fn recast(constant: &Constant, ty: &Type) -> Option<Constant> {
    if constant.ty() == ty && constant.is_portable() {
        return Some(constant.clone());
    }
    match constant.literal() {
        Literal::Zero | Literal::Float(0) => Some(Constant::zero(ty)),
        Literal::Poison | Literal::Undef => Some(Constant::poison(ty)),
        Literal::Splat(element) => recast(element, ty),
        Literal::Elements(elements) if constant.ty().is_vector() => recast(elements.first()?, ty),
        Literal::Int(value) if ty.is_int() => {
            let old = constant.ty().scalar_bits()?;
            let new = ty.scalar_bits()?;
            let related = [(old - 1, new - 1), (old / 2, new / 2), (old, new)];
            let same_part = related.into_iter().find(|(before, _)| *before > 2 && *value == (*before).into());
            Some(same_part.map_or_else(|| Constant::int(ty, value.clone()), |(_, after)| Constant::int(ty, after)))
        }
        _ => None,
    }
}
