//! Arithmetic on integers that are only partly known: frozen values, `undef`, and the addresses that a linker chooses.
//!
//! Two things are followed: the bits that are known, and a linear form that tells equal values. The result of an
//! operation that is not linear becomes a new unknown number, named by a hash of the operation and its operands.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use super::{
    Lane, Machine, Nondeterministic, Value,
    integers::{Width, judge},
    known_bits::{KnownBits, low_bits},
    linear_form::{LinearForm, UnknownNumber},
    value::{Computed, Symbolic, UNSPECIFIED, unspecified_if},
};
use crate::{BigInt, BinaryOp, Flags, IntPredicate, Scalar, Type};

/// A longer form becomes one unknown number, so that each step takes a bounded time.
const MOST_TERMS: usize = 256;

/// The intrinsics on integers that give poison only for a poison operand.
const TOTAL: &str = "ctpop bswap bitreverse fshl fshr clmul pdep pext smax smin umax umin scmp ucmp \
    sadd.sat uadd.sat ssub.sat usub.sat";

pub(super) fn hash_of(what: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}

impl Lane {
    /// With no form, each use may see another value.
    pub(super) fn symbolic(known: KnownBits, form: Option<LinearForm>) -> Self {
        match form.as_ref().and_then(LinearForm::as_constant) {
            Some(number) => Self::Bits(number.clone()),
            None if known.unknown == BigInt::ZERO => Self::Bits(known.ones),
            None => Self::Symbolic(Arc::new(Symbolic { known, form })),
        }
    }

    /// The result of an operation that is not linear. It is one value if each operand is.
    pub(super) fn derived(operation: impl Hash, operands: &[&Self], known: KnownBits) -> Self {
        let is_fixed = operands.iter().all(|it| matches!(it, Self::Bits(_)) || it.is_fixed_symbol());
        let number = UnknownNumber::Other { id: hash_of((operation, operands)), bits: known.most().bits() as u32 };
        Self::symbolic(known, is_fixed.then(|| LinearForm::unknown(number)))
    }

    /// Whether it is unknown, and yet the same at each use.
    pub(super) fn is_fixed_symbol(&self) -> bool {
        matches!(self, Self::Symbolic(it) if it.form.is_some())
    }

    pub(super) fn known_bits(&self) -> Result<KnownBits, Nondeterministic> {
        match self {
            Self::Symbolic(symbolic) => Ok(symbolic.known.clone()),
            Self::OneOf(lanes) => {
                lanes.iter().try_fold(lanes[0].known_bits()?, |all, it| Ok(all.join(&it.known_bits()?)))
            }
            _ => self.bits().cloned().map(KnownBits::exactly),
        }
    }

    pub(super) fn form(&self) -> Option<LinearForm> {
        match self {
            Self::Bits(bits) => Some(LinearForm::constant(bits.clone())),
            Self::Symbolic(symbolic) => symbolic.form.clone(),
            _ => None,
        }
    }
}

impl Value {
    /// The sum of the lanes, if that is known although no lane is.
    pub(super) fn total(&self) -> Option<BigInt> {
        let Self::Lanes(Scalar::Int(width), lanes) = self else { return None };
        let add = |sum: LinearForm, lane: &Lane| Some(sum.plus(1, &lane.form().filter(|it| !it.terms.is_empty())?));
        lanes.iter().try_fold(LinearForm::constant(0), add)?.wrapped(*width).as_constant().cloned()
    }
}

impl Machine {
    pub(super) fn undef(&self, ty: &Type) -> Value {
        self.fill(ty, &UNSPECIFIED).map_typed(&mut |scalar, _, _| Width(self.bits(scalar)).undef())
    }
}

impl Width {
    pub fn undef(self) -> Lane {
        Lane::symbolic(KnownBits::any(self.0.into()), None)
    }

    /// A divisor has been checked.
    pub fn symbolic_binary(self, op: BinaryOp, flags: Flags, a: &Lane, b: &Lane) -> Computed {
        let x = a.known_bits()?;
        let y = b.known_bits()?;
        let forms = a.form().zip(b.form());
        if forms.as_ref().is_some_and(|(f, g)| f == g) && !flags.contains(Flags::DISJOINT) {
            match op {
                BinaryOp::Sub | BinaryOp::Xor | BinaryOp::URem | BinaryOp::SRem => return Ok(Lane::number(0)),
                BinaryOp::And | BinaryOp::Or => return Ok(a.clone()),
                _ => {}
            }
        }
        unspecified_if(self.may_be_poison(op, flags, &x, &y))?;
        let known = self.known_result(op, &x, &y).truncated(self.0);
        let form = forms.and_then(|(f, g)| match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor if f.terms.is_empty() => self.bitwise(op, g, &f, &y, &known),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => self.bitwise(op, f, &g, &x, &known),
            BinaryOp::Add => Some(f.plus(1, &g)),
            BinaryOp::Sub => Some(f.plus(-1, &g)),
            BinaryOp::Mul if f.terms.is_empty() => Some(g.times(f.constant)),
            BinaryOp::Mul => Some(f.times(g.as_constant()?.clone())),
            BinaryOp::Shl => Some(f.times(BigInt::from(1) << b.index().ok()?)),
            _ => None,
        });
        Ok(match form.filter(|it| it.terms.len() <= MOST_TERMS) {
            Some(form) => Lane::symbolic(known, Some(form.wrapped(self.0))),
            None => Lane::derived((op.to_string(), self.0), &[a, b], known),
        })
    }

    fn may_be_poison(self, op: BinaryOp, flags: Flags, x: &KnownBits, y: &KnownBits) -> bool {
        let overflows = |(flag, is_signed)| {
            let is_too_large = |a: &BigInt, b: &BigInt| {
                let [a, b] = [a, b].map(|it| self.wrap(it.clone()));
                !self.exactly(op, is_signed, &a, &b).is_ok_and(|exact| self.holds(&exact, is_signed))
            };
            let ends = |known: &KnownBits| known.range(self.0, is_signed);
            flags.contains(flag) && ends(x).iter().any(|a| ends(y).iter().any(|b| is_too_large(a, b)))
        };
        matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) && y.most() >= self.0.into()
            || flags.contains(Flags::EXACT)
            || flags.contains(Flags::DISJOINT) && x.most() & y.most() != BigInt::ZERO
            || [(Flags::NUW, false), (Flags::NSW, true)].into_iter().any(overflows)
    }

    fn known_result(self, op: BinaryOp, x: &KnownBits, y: &KnownBits) -> KnownBits {
        let amount = usize::try_from(&y.ones).ok().filter(|_| y.unknown == BigInt::ZERO);
        match (op, amount) {
            (BinaryOp::And, _) => x.and(y),
            (BinaryOp::Or, _) => x.or(y),
            (BinaryOp::Xor, _) => x.xor(y),
            (BinaryOp::Add, _) => x.plus(y),
            (BinaryOp::Sub, _) => x.minus(y),
            (BinaryOp::Mul, _) => x.times(y),
            (BinaryOp::Shl, Some(amount)) => x.map(|bits| bits << amount),
            (BinaryOp::LShr, Some(amount)) => x.map(|bits| bits >> amount),
            (BinaryOp::AShr, Some(amount)) => x.sign_extended(self.0).map(|bits| bits >> amount),
            (BinaryOp::URem, _) if y.unknown == BigInt::ZERO && y.ones.magnitude().count_ones() == 1 => {
                x.and(&KnownBits::exactly(&y.ones - 1))
            }
            (BinaryOp::URem, _) => KnownBits::any(y.most().bits()),
            (BinaryOp::UDiv | BinaryOp::LShr, _) => KnownBits::any(x.most().bits()),
            _ => KnownBits::any(self.0.into()),
        }
    }

    /// A bitwise operation is linear if it flips every bit of `f`, or changes only bits that are `known`.
    fn bitwise(
        self,
        op: BinaryOp,
        f: LinearForm,
        g: &LinearForm,
        known: &KnownBits,
        result: &KnownBits,
    ) -> Option<LinearForm> {
        if op == BinaryOp::Xor && self.0 == 1 {
            return Some(f.plus(1, g));
        }
        let constant = g.as_constant()?;
        if op == BinaryOp::Xor && *constant == low_bits(self.0.into()) {
            return Some(LinearForm::constant(-1).plus(-1, &f));
        }
        let flips_unknown = op == BinaryOp::Xor && constant & &known.unknown != BigInt::ZERO;
        let change = LinearForm::constant(&result.ones - &known.ones);
        (result.unknown == known.unknown && !flips_unknown).then(|| f.plus(1, &change))
    }

    pub fn symbolic_compare(self, predicate: IntPredicate, a: &Lane, b: &Lane) -> Computed {
        use IntPredicate::*;
        let x = a.known_bits()?;
        let y = b.known_bits()?;
        let difference = a.form().zip(b.form()).map(|(f, g)| f.plus(-1, &g).wrapped(self.0));
        let difference = difference.as_ref().and_then(LinearForm::as_constant);
        // Each test has one spelling, so that it has one outcome however it is written.
        let opposite = |predicate, a, b| {
            let lane = self.symbolic_compare(predicate, a, b)?;
            Width(1).symbolic_binary(BinaryOp::Xor, Flags::empty(), &lane, &Lane::number(1))
        };
        let unknown = || Lane::derived((predicate.to_string(), self.0), &[a, b], KnownBits::any(1));
        match predicate {
            _ if difference == Some(&BigInt::ZERO) => Ok(judge(predicate, std::cmp::Ordering::Equal)),
            Eq if difference.is_some() || x.contradicts(&y) => Ok(Lane::number(0)),
            Eq => Ok(unknown()),
            Ne => opposite(Eq, a, b),
            Uge => opposite(Ult, a, b),
            Sge => opposite(Slt, a, b),
            Ule => opposite(Ult, b, a),
            Sle => opposite(Slt, b, a),
            Ugt => self.symbolic_compare(Ult, b, a),
            Sgt => self.symbolic_compare(Slt, b, a),
            Ult | Slt => {
                let [[least_a, most_a], [least_b, most_b]] = [x, y].map(|it| it.range(self.0, predicate == Slt));
                Ok(if most_a < least_b || least_a >= most_b { Lane::number(most_a < least_b) } else { unknown() })
            }
        }
    }

    /// A truncation or an extension to the width `new`.
    pub fn symbolic_resize(self, new: Self, is_signed: bool, flags: Flags, lane: &Lane) -> Computed {
        let known = lane.known_bits()?;
        let fits = |is_signed| known.range(self.0, is_signed).iter().all(|end| new.holds(end, is_signed));
        let may_be_negative = known.most().bit(u64::from(self.0) - 1);
        unspecified_if(flags.contains(Flags::NUW) && !fits(false) || flags.contains(Flags::NSW) && !fits(true))?;
        unspecified_if(flags.contains(Flags::NNEG) && may_be_negative)?;
        let is_signed = is_signed && may_be_negative;
        let known = if is_signed { known.sign_extended(self.0) } else { known }.truncated(new.0);
        let never_wraps = |form: &LinearForm| {
            form.constant == BigInt::ZERO
                && matches!(form.only_term(), Some(UnknownNumber::Other { bits, .. }) if bits <= self.0)
        };
        Ok(match lane.form() {
            Some(form) if new.0 <= self.0 || !is_signed && never_wraps(&form) => {
                Lane::symbolic(known, Some(form.wrapped(new.0)))
            }
            _ => Lane::derived(("extend", is_signed, self.0, new.0), &[lane], known),
        })
    }

    /// Names the lanes of an intrinsic's result that are open only because an operand is symbolic.
    pub fn name_results(self, name: &str, operands: [&Value; 3], result: Value) -> Value {
        if !result.lanes().contains(&UNSPECIFIED) || !TOTAL.split(' ').any(|it| it == name) {
            return result;
        }
        result.map_typed(&mut |scalar, index, lane| {
            let operands = operands.map(|it| it.lane(index));
            if lane != UNSPECIFIED || operands.iter().any(|it| it.known_bits().is_err()) {
                return lane;
            }
            let width = scalar.bits().unwrap_or(self.0);
            Lane::derived((name, self.0, width), &operands, KnownBits::any(width.into()))
        })
    }
}
