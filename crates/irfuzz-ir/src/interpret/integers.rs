//! Integers of any width. Each operation is done exactly, and then wrapped, saturated or found to overflow.

use super::{
    Lane, Nondeterministic, Result, Value, require,
    value::{Computed, lanewise, poison_if, three},
};
use crate::{BigInt, BinaryOp, Flags, IntPredicate, Scalar, Type};

/// In bits.
#[derive(Clone, Copy)]
pub(super) struct Width(pub u32);

impl Width {
    pub fn read(self, lane: &Lane, is_signed: bool) -> Result<BigInt, Nondeterministic> {
        let bits = lane.bits()?;
        Ok(if is_signed && bits.bit(u64::from(self.0) - 1) { bits - (BigInt::from(1) << self.0) } else { bits.clone() })
    }

    pub fn wrap(self, number: BigInt) -> Lane {
        Lane::Bits(if self.holds(&number, false) { number } else { number & self.most(false) })
    }

    fn most(self, is_signed: bool) -> BigInt {
        (BigInt::from(1) << (self.0 - u32::from(is_signed))) - 1
    }

    pub fn holds(self, number: &BigInt, is_signed: bool) -> bool {
        match *number < BigInt::ZERO {
            true => is_signed && (!number).bits() < self.0.into(),
            false => number.bits() + u64::from(is_signed) <= self.0.into(),
        }
    }

    pub fn saturate(self, number: BigInt, is_signed: bool) -> Lane {
        let least = if is_signed { !self.most(true) } else { BigInt::ZERO };
        self.wrap(number.clamp(least, self.most(is_signed)))
    }

    fn shift_amount(self, lane: &Lane) -> Result<usize, Nondeterministic> {
        lane.index().and_then(|amount| poison_if(amount >= self.0 as usize).map(|()| amount))
    }

    /// For the operations that can overflow.
    pub fn exactly(self, op: BinaryOp, is_signed: bool, a: &Lane, b: &Lane) -> Result<BigInt, Nondeterministic> {
        let a = self.read(a, is_signed)?;
        Ok(match op {
            BinaryOp::Add => a + self.read(b, is_signed)?,
            BinaryOp::Sub => a - self.read(b, is_signed)?,
            BinaryOp::Mul => a * self.read(b, is_signed)?,
            _ => a << self.shift_amount(b)?,
        })
    }

    pub fn binary(self, op: BinaryOp, flags: Flags, a: &Value, b: &Value) -> Result<Value> {
        use BinaryOp::*;
        let is_signed = matches!(op, SDiv | SRem | AShr);
        if matches!(op, UDiv | SDiv | URem | SRem) {
            for (a, b) in a.lanes().iter().zip(b.lanes()) {
                require(b.is_true()?, "it divides by zero")?;
                let negates = is_signed && self.read(b, true)? == (-1).into();
                require(!negates || self.holds(&-self.read(a, true)?, true), "a division overflows")?;
            }
        }
        let must_be_zero = |flag, lost: BigInt| poison_if(flags.contains(flag) && lost != BigInt::ZERO);
        Ok(lanewise([a, b], a.scalar(), |[a, b]| {
            if a.is_symbolic() || b.is_symbolic() {
                return self.symbolic_binary(op, flags, a, b);
            }
            let x = self.read(a, is_signed)?;
            let y = self.read(b, is_signed)?;
            Ok(self.wrap(match op {
                UDiv | SDiv => must_be_zero(Flags::EXACT, &x % &y).map(|()| x / y)?,
                URem | SRem => x % y,
                LShr | AShr => {
                    let amount = self.shift_amount(b)?;
                    must_be_zero(Flags::EXACT, &x - (&x >> amount << amount)).map(|()| x >> amount)?
                }
                And => x & y,
                Or => must_be_zero(Flags::DISJOINT, &x & &y).map(|()| x | y)?,
                Xor => x ^ y,
                _ => {
                    for (flag, as_signed) in [(Flags::NUW, false), (Flags::NSW, true)] {
                        poison_if(flags.contains(flag) && !self.holds(&self.exactly(op, as_signed, a, b)?, as_signed))?;
                    }
                    self.exactly(op, false, a, b)?
                }
            }))
        }))
    }

    pub fn compare(self, predicate: IntPredicate, flags: Flags, a: &Lane, b: &Lane) -> Computed {
        use IntPredicate::*;
        let is_negative = |lane| self.read(lane, true).map(|it| it < BigInt::ZERO);
        poison_if(flags.contains(Flags::SAMESIGN) && is_negative(a)? != is_negative(b)?)?;
        if a.is_symbolic() || b.is_symbolic() {
            return self.symbolic_compare(predicate, a, b);
        }
        let is_signed = matches!(predicate, Sgt | Sge | Slt | Sle);
        Ok(judge(predicate, self.read(a, is_signed)?.cmp(&self.read(b, is_signed)?)))
    }

    /// An intrinsic on integers, by its name.
    pub fn evaluate(self, name: &str, operands: &[Value], ty: &Type) -> Option<Result<Value>> {
        let operands = three(operands)?;
        let bits = u64::from(self.0);
        let scalar = ty.scalar().unwrap_or(operands[0].scalar());
        let each = |compute: &dyn Fn([&Lane; 3]) -> Result<BigInt, Nondeterministic>| {
            lanewise(operands, scalar, |lanes| Ok(Width(scalar.bits().unwrap_or(self.0)).wrap(compute(lanes)?)))
        };
        let unless_zero = |a: &Lane, flag: &Lane| poison_if(!a.is_true()? && flag.is_true()?);
        let moved = |a: &BigInt, to: &dyn Fn(u64) -> u64| {
            (0..bits).filter(|&bit| a.bit(bit)).map(|bit| BigInt::from(1) << to(bit)).sum()
        };
        let named = |result| self.name_results(name, operands, result);
        let result = match name {
            "abs" => each(&|[a, flag, _]| {
                let magnitude = BigInt::from(self.read(a, true)?.into_parts().1);
                poison_if(flag.is_true()? && !self.holds(&magnitude, true)).map(|()| magnitude)
            }),
            "ctpop" => each(&|[a, ..]| Ok(a.bits()?.magnitude().count_ones().into())),
            "ctlz" => each(&|[a, flag, _]| unless_zero(a, flag).and(Ok((bits - a.bits()?.bits()).into()))),
            "cttz" => {
                each(&|[a, flag, _]| unless_zero(a, flag).and(Ok(a.bits()?.trailing_zeros().unwrap_or(bits).into())))
            }
            "bitreverse" => each(&|[a, ..]| Ok(moved(a.bits()?, &|bit| bits - 1 - bit))),
            "bswap" => each(&|[a, ..]| Ok(moved(a.bits()?, &|bit| (bits - 1 - bit) ^ 7))),
            "clmul" => each(&|[a, b, _]| {
                let a = a.bits()?;
                let b = b.bits()?;
                Ok((0..bits).filter(|&bit| b.bit(bit)).fold(BigInt::ZERO, |sum, bit| sum ^ a << bit))
            }),
            "fshl" | "fshr" => each(&|[high, low, amount]| {
                let amount = u64::try_from(amount.bits()? % bits).unwrap_or_default();
                Ok((high.bits()? << bits | low.bits()?) >> if name == "fshl" { bits - amount } else { amount })
            }),
            "pdep" | "pext" => each(&|[a, mask, _]| {
                let a = a.bits()?;
                let mask = mask.bits()?;
                let places = (0..bits).filter(|&bit| mask.bit(bit)).zip(0u64..);
                let moves =
                    places.map(|(spread, packed)| if name == "pdep" { (packed, spread) } else { (spread, packed) });
                Ok(moves.map(|(from, to)| BigInt::from(a.bit(from)) << to).sum())
            }),
            _ => return Some(self.evaluate_with_sign(name, operands, scalar)?.map(named)),
        };
        Some(Ok(named(result)))
    }

    /// The operations that come in a signed and an unsigned form.
    fn evaluate_with_sign(self, name: &str, operands: [&Value; 3], scalar: Scalar) -> Option<Result<Value>> {
        let is_signed = name.starts_with('s');
        let name = name.strip_prefix(['s', 'u'])?;
        let both = |compute: &dyn Fn(BigInt, BigInt) -> Lane| {
            lanewise(operands, scalar, |[a, b, _]| Ok(compute(self.read(a, is_signed)?, self.read(b, is_signed)?)))
        };
        let (head, tail) = name.split_once('.').unwrap_or((name, ""));
        let exactly = |scalar, finish: &dyn Fn(BigInt) -> Lane| {
            let op = head.parse().ok()?;
            Some(lanewise(operands, scalar, |[a, b, _]| self.exactly(op, is_signed, a, b).map(finish)))
        };
        Some(Ok(match (head, tail) {
            ("max", "") => both(&|a, b| self.wrap(a.max(b))),
            ("min", "") => both(&|a, b| self.wrap(a.min(b))),
            ("cmp", "") => both(&|a, b| Width(scalar.bits().unwrap_or(2)).wrap((a.cmp(&b) as i8).into())),
            ("add" | "sub" | "shl", "sat") => exactly(scalar, &|exact| self.saturate(exact, is_signed))?,
            ("add" | "sub" | "mul", "with.overflow") => Value::Members(vec![
                exactly(scalar, &|exact| self.wrap(exact))?,
                exactly(Scalar::Int(1), &|exact| Lane::number(!self.holds(&exact, is_signed)))?,
            ]),
            ("mul" | "div", "fix" | "fix.sat") => {
                return Some(self.fixed_point(head == "div", is_signed, tail == "fix.sat", operands));
            }
            _ => return None,
        }))
    }

    /// An inexact result may be rounded either way.
    fn fixed_point(self, divides: bool, is_signed: bool, saturates: bool, [a, b, scale]: [&Value; 3]) -> Result<Value> {
        let one = BigInt::from(1) << scale.lane(0).index()?.min(self.0 as usize);
        let roundings = |a: &Lane, b: &Lane| -> Result<_, Nondeterministic> {
            let a = self.read(a, is_signed)?;
            let b = self.read(b, is_signed)?;
            let (dividend, divisor) = if divides { (a * &one, b) } else { (a * b, one.clone()) };
            let towards_zero = &dividend / &divisor;
            let away = &towards_zero + BigInt::from_biguint((dividend % &divisor * divisor).sign(), 1u8.into());
            Ok([towards_zero, away])
        };
        for (a, b) in a.lanes().iter().zip(b.lanes()) {
            require(!divides || b.is_true()?, "it divides by zero")?;
            if !saturates {
                for (a, b) in a.alternatives().iter().flat_map(|a| b.alternatives().iter().map(move |b| (a, b))) {
                    let fits = roundings(a, b)?.iter().all(|it| self.holds(it, is_signed));
                    require(fits, "a fixed-point operation overflows")?;
                }
            }
        }
        Ok(lanewise([a, b], a.scalar(), |[a, b]| {
            Ok(Lane::one_of(roundings(a, b)?.map(|it| self.saturate(it, is_signed))))
        }))
    }
}

pub(super) fn judge(predicate: IntPredicate, order: std::cmp::Ordering) -> Lane {
    use IntPredicate::*;
    Lane::number(match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    })
}
