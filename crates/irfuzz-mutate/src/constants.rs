//! Random constants. Most are at an edge of their type, or of the immediate fields that instructions have.

use irfuzz_ir::{BigInt, Constant, FloatKind, Literal, Scalar, Type};

use crate::{random::Random, weights::Weights};

pub fn any(random: &mut Random, ty: &Type) -> Constant {
    match ty {
        _ if random.percent(1) => Constant::poison(ty),
        Type::Scalar(scalar) => of_scalar(random, *scalar),
        Type::Vector(..) if random.percent(8) => Constant::zero(ty),
        Type::Vector(lanes, scalar) if lanes.scalable || random.percent(65) => of_scalar(random, *scalar).splat(ty),
        Type::Vector(lanes, scalar) => {
            Constant::new(ty.clone(), Literal::Elements(elements(random, lanes.count, *scalar)))
        }
        _ if ty.member_count() > 0 && random.percent(70) => {
            let members = (0..ty.member_count()).filter_map(|index| ty.member(index));
            Constant::new(ty.clone(), Literal::Elements(members.map(|member| any(random, member)).collect()))
        }
        _ => Constant::zero(ty),
    }
}

fn elements(random: &mut Random, count: u32, scalar: Scalar) -> Vec<Constant> {
    let ty = Type::Scalar(scalar);
    if ty.is_int() && random.percent(20) {
        let start = random.between(0..=3);
        let step = random.between(1..=3);
        return (0..count).map(|lane| Constant::int(&ty, start + lane * step)).collect();
    }
    let period = random.one_of([2, 4, count, count]).min(count);
    let lane = |_| if random.percent(4) { Constant::poison(&ty) } else { of_scalar(random, scalar) };
    let pattern: Vec<_> = (0..period).map(lane).collect();
    pattern.into_iter().cycle().take(count as usize).collect()
}

/// A number that depends on the seed alone.
pub fn edge_value(scalar: Scalar, seed: u64) -> Constant {
    of_scalar(&mut Random::new(seed, &Weights::default()), scalar)
}

fn of_scalar(random: &mut Random, scalar: Scalar) -> Constant {
    match scalar {
        Scalar::Int(bits) => Constant::int(&scalar.into(), integer(random, bits)),
        Scalar::Float(kind) => Constant::float(kind, float(random, kind)),
        Scalar::Pointer(_) => Constant::zero(&scalar.into()),
    }
}

pub fn power_of_two(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

/// The number with that many low bits set.
pub fn ones(count: u32) -> BigInt {
    power_of_two(count) - 1
}

pub fn integer(random: &mut Random, bits: u32) -> BigInt {
    let position = random.between(0..=bits - 1);
    let field = random.one_of([4, 5, 7, 8, 11, 12, 15, 16, 20, 31, 32]).min(bits);
    let value = match random.below(16) {
        0..=2 => return random.one_of([0, 1, 1, -1, -1, 2]).into(),
        3 => return random.one_of([power_of_two(bits - 1), ones(bits - 1)]),
        4 => return random.one_of([bits - 1, bits / 2, bits, 8, 16]).into(),
        5..=6 => random.between(3..=17).into(),
        7..=8 => power_of_two(position),
        9 => ones(position + 1),
        10 => power_of_two(field) - random.between(0..=2) + 1,
        11 => ones(random.between(1..=bits - position)) << position,
        // A small field in some byte or halfword, as in instructions that load the upper part of a register.
        12 => (BigInt::from(random.bits()) & ones(field)) << (position / 8 * 8),
        13 => BigInt::from(random.bits() as u8) * ones(bits.next_multiple_of(8)) / 255,
        14 => BigInt::from(random.bits()) & ones(field),
        _ => (0..bits.div_ceil(128)).fold(BigInt::ZERO, |high, _| high << 128 | BigInt::from(random.bits())),
    };
    match random.below(8) {
        0 => -value,
        1 => !value,
        _ => value,
    }
}

fn encode(kind: FloatKind, negative: bool, exponent: u32, fraction: u128) -> u128 {
    let (exponent_bits, fraction_bits) = kind.fields();
    let head = u128::from(negative) << exponent_bits | u128::from(exponent);
    // The x87 format stores the leading bit that the others imply.
    let head = if kind == FloatKind::X86Fp80 { head << 1 | u128::from(exponent != 0) } else { head };
    head << fraction_bits | fraction
}

/// Two to the power of `exponent`, or the nearest power that the format has.
pub fn float_power_of_two(ty: &Type, exponent: i32) -> Option<Constant> {
    let Scalar::Float(kind) = ty.scalar()? else { return None };
    let bias = (1 << (kind.fields().0 - 1)) - 1;
    Some(Constant::float(kind, encode(kind, false, (bias + exponent).clamp(1, 2 * bias) as u32, 0)).splat(ty))
}

fn float(random: &mut Random, kind: FloatKind) -> u128 {
    let (exponent_bits, fraction_bits) = kind.fields();
    let top = (1 << exponent_bits) - 1;
    let all = (1u128 << fraction_bits) - 1;
    let bias = top / 2;
    let (exponent, fraction) = match random.below(12) {
        0..=2 => (0, 0),
        3..=4 => (bias, 0),
        5 => (bias + random.between(0..=3) - 1, 0),
        // Where conversions to integers change their behaviour.
        6 => ((bias + random.one_of([7, 8, 15, 16, 23, 31, 32, 52, 63, 64])).min(top - 1), 0),
        7 => (top, 0),
        8 => (top, random.one_of([1 << (fraction_bits - 1), all, 1])),
        9 => random.one_of([(0, 1), (0, all), (1, 0), (top - 1, all)]),
        // Few enough bits for an immediate field.
        10 => (bias + random.between(0..=7) - 3, (random.bits() & 15) << (fraction_bits - 4)),
        _ => (random.between(1..=top - 1), random.bits() & all),
    };
    encode(kind, random.percent(30), exponent, fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_is_encoded_rightly_in_every_format() {
        let one = |kind| float_power_of_two(&Scalar::Float(kind).into(), 0).unwrap().to_string();
        assert_eq!(one(FloatKind::Half), "half 0xH3C00");
        assert_eq!(one(FloatKind::BFloat), "bfloat 0xR3F80");
        assert_eq!(one(FloatKind::Float), "float 1.0");
        assert_eq!(one(FloatKind::Double), "double 1.0");
        assert_eq!(one(FloatKind::X86Fp80), "x86_fp80 0xK3FFF8000000000000000");
        assert_eq!(one(FloatKind::Fp128), "fp128 0xL00000000000000003FFF000000000000");
        assert_eq!(one(FloatKind::PpcFp128), "ppc_fp128 0xM3FF00000000000000000000000000000");
    }
}
