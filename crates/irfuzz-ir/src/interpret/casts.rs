//! Conversions between types.

use super::{
    Lane, Machine, Nondeterministic, Value,
    exact::Exact,
    floats,
    integers::Width,
    value::{Computed, UNSPECIFIED, lanewise, poison_if},
};
use crate::{BigInt, CastOp, Flags, FloatKind, Scalar, Type};

impl Lane {
    /// What these bits are as a value of the type.
    pub(super) fn of(scalar: Scalar, bits: BigInt) -> Self {
        match scalar {
            Scalar::Float(kind) => floats::from_bits(kind, bits.try_into().unwrap_or_default()),
            _ => Self::Bits(bits),
        }
    }
}

impl Machine {
    pub(super) fn cast(&self, op: CastOp, flags: Flags, value: &Value, ty: &Type) -> Value {
        let from = value.scalar();
        let to = ty.scalar().unwrap_or(value.scalar());
        match op {
            CastOp::BitCast if from == to => value.clone(),
            // The sign of a lesser double that is zero is open, so the bits are too.
            CastOp::BitCast if [from, to].contains(&Scalar::Float(FloatKind::PpcFp128)) => self.fill(ty, &UNSPECIFIED),
            CastOp::BitCast => {
                let count = self.lane_count(ty);
                let is_big_endian = self.layout.is_big_endian;
                let lanes = regroup(value.lanes(), self.bits(from), self.bits(to), count, is_big_endian);
                lanewise([&Value::Lanes(to, lanes)], to, |[lane]| Ok(Lane::of(to, lane.bits()?.clone())))
            }
            _ => lanewise([value], to, |[lane]| self.convert(op, flags, lane, from, to)),
        }
    }

    fn convert(&self, op: CastOp, flags: Flags, lane: &Lane, from: Scalar, to: Scalar) -> Computed {
        let old = Width(self.bits(from));
        let new = Width(self.bits(to));
        let is_signed = matches!(op, CastOp::SExt | CastOp::SIToFP | CastOp::FPToSI);
        poison_if(flags.contains(Flags::NNEG) && old.read(lane, true)? < BigInt::ZERO)?;
        match (from, to) {
            (Scalar::Float(from), Scalar::Float(to)) => self.format(to).write_rounded(self.format(from).read(lane)?),
            (Scalar::Float(from), _) => {
                let whole = Exact::of(self.format(from).read(lane)?).ok_or(Nondeterministic::Poison)?.truncated();
                poison_if(!new.holds(&whole, is_signed)).map(|()| new.wrap(whole))
            }
            (_, Scalar::Float(to)) => self.format(to).write_exact(&Exact::whole(old.read(lane, is_signed)?)),
            _ => {
                for (flag, as_signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
                    poison_if(flags.contains(flag) && !new.holds(&old.read(lane, as_signed)?, as_signed))?;
                }
                Ok(new.wrap(old.read(lane, is_signed)?))
            }
        }
    }
}

/// Joins lanes of `from` bits into one number, and cuts `count` lanes of `to` bits from its low end. The first lane is
/// the lowest, or the highest on a big-endian machine.
pub(super) fn regroup(lanes: &[Lane], from: u32, to: u32, count: usize, is_big_endian: bool) -> Vec<Lane> {
    let width = Width(to);
    let from = from as usize;
    let to = to as usize;
    let nth_lowest = |place: usize| &lanes[if is_big_endian { lanes.len() - 1 - place } else { place }];
    let cut = |start: usize| -> Computed {
        let places = start / from..(start + to).div_ceil(from).min(lanes.len());
        let joined = places.rev().try_fold(BigInt::ZERO, |high, place| Ok(high << from | nth_lowest(place).bits()?))?;
        Ok(width.wrap(joined >> (start % from)))
    };
    let mut cuts: Vec<Lane> = (0..count).map(|place| cut(place * to).into()).collect();
    if is_big_endian {
        cuts.reverse();
    }
    cuts
}
