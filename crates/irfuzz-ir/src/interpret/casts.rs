//! Conversions between types.

use rustc_apfloat::Round;

use super::{
    Lane, Machine, Nondeterministic, Value,
    exact::Exact,
    integers::Width,
    intervals::END,
    known_bits::KnownBits,
    value::{Computed, UNSPECIFIED, lanewise, poison_if, unspecified_if},
};
use crate::{BigInt, CastOp, Flags, FloatKind, Scalar, Type};

impl Machine {
    /// What these bits are as a value of the type.
    pub(super) fn lane_of(&self, scalar: Scalar, bits: BigInt) -> Lane {
        match scalar {
            Scalar::Float(kind) => self.format(kind).lane_of(bits.try_into().unwrap_or_default()),
            _ => Lane::Bits(bits),
        }
    }

    /// What the bits of a lane are as a value of another type with as many.
    pub(super) fn reinterpret(&self, scalar: Scalar, lane: &Lane) -> Lane {
        if lane.is_symbolic() { lane.clone() } else { lane.bits().map(|it| self.lane_of(scalar, it.clone())).into() }
    }

    pub(super) fn cast(&self, op: CastOp, flags: Flags, value: &Value, ty: &Type) -> Value {
        let from = value.scalar();
        let to = ty.scalar().unwrap_or(value.scalar());
        match op {
            CastOp::BitCast if from == to => value.clone(),
            // The sign of a lesser double that is zero is open, so the bits are too.
            CastOp::BitCast if [from, to].contains(&Scalar::Float(FloatKind::PpcFp128)) => self.fill(ty, &UNSPECIFIED),
            CastOp::BitCast if self.bits(from) == self.bits(to) => {
                lanewise([value], to, |[it]| Ok(self.reinterpret(to, it)))
            }
            CastOp::BitCast => {
                let count = self.lane_count(ty);
                let is_big_endian = self.layout.is_big_endian;
                let lanes = regroup(value.lanes(), self.bits(from), self.bits(to), count, is_big_endian);
                lanewise([&Value::Lanes(to, lanes)], to, |[lane]| Ok(self.reinterpret(to, lane)))
            }
            _ => lanewise([value], to, |[lane]| self.convert(op, flags, lane, from, to)),
        }
    }

    /// An intrinsic that converts between floating-point formats, if the name is one's.
    pub(super) fn convert_float(&self, name: &str, operands: &[Value], ty: &Type) -> Option<Value> {
        let half = Scalar::Float(FloatKind::Half).into();
        let through_half = |first, second, value| {
            self.cast(second, Flags::empty(), &self.cast(first, Flags::empty(), value, &half), ty)
        };
        Some(match (name, operands, ty.scalar()?) {
            ("convert.to.fp16", [value], _) => through_half(CastOp::FPTrunc, CastOp::BitCast, value),
            ("convert.from.fp16", [value], _) => through_half(CastOp::BitCast, CastOp::FPExt, value),
            ("fptrunc.round", [value @ Value::Lanes(Scalar::Float(from), _), Value::Word(mode)], Scalar::Float(to)) => {
                let round = match &**mode {
                    "round.tonearest" => Round::NearestTiesToEven,
                    "round.tonearestaway" => Round::NearestTiesToAway,
                    "round.downward" => Round::TowardNegative,
                    "round.upward" => Round::TowardPositive,
                    "round.towardzero" => Round::TowardZero,
                    _ => return None,
                };
                lanewise([value], Scalar::Float(to), |[it]| {
                    self.format(to).write_directed(self.format(*from).read(it)?, round)
                })
            }
            _ => return None,
        })
    }

    fn convert(&self, op: CastOp, flags: Flags, lane: &Lane, from: Scalar, to: Scalar) -> Computed {
        let old = Width(self.bits(from));
        let new = Width(self.bits(to));
        let is_signed = matches!(op, CastOp::SExt | CastOp::SIToFP | CastOp::FPToSI);
        match (lane, from, to) {
            (Lane::Symbolic(_), Scalar::Int(_), Scalar::Int(_)) => {
                return old.symbolic_resize(new, is_signed, flags, lane);
            }
            (Lane::Between(ends), ..) => {
                let [least, most] = ends.map(|end| self.convert(op, flags, &Lane::number(end), END, to));
                return unspecified_if(least != most).and(least);
            }
            _ => {}
        }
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
        if places.clone().any(|place| matches!(nth_lowest(place), Lane::Symbolic(_) | Lane::OneOf(_))) {
            let parts: Vec<_> = places.rev().map(nth_lowest).collect();
            let join = |high: KnownBits, low: &&Lane| Ok(high.map(|bits| bits << from).or(&low.known_bits()?));
            let known = parts.iter().try_fold(KnownBits::exactly(BigInt::ZERO), join)?;
            let known = known.map(|bits| bits >> (start % from)).truncated(width.0);
            return Ok(Lane::derived((from, to, start % from), &parts, known));
        }
        let joined = places.rev().try_fold(BigInt::ZERO, |high, place| Ok(high << from | nth_lowest(place).bits()?))?;
        Ok(width.wrap(joined >> (start % from)))
    };
    let mut cuts: Vec<Lane> = (0..count).map(|place| cut(place * to).into()).collect();
    if is_big_endian {
        cuts.reverse();
    }
    cuts
}
