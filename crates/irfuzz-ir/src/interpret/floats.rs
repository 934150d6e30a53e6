//! Floating point. Numbers are passed around as `fp128`, which holds those of every other format exactly.

use std::cmp::Ordering::{Equal, Greater, Less};

use rustc_apfloat::{
    Float, FloatConvert, Round, Status, StatusAnd,
    ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended},
};

use super::{
    Lane, Machine, Nondeterministic, Value, double_double,
    exact::Exact,
    integers::Width,
    intervals,
    value::{Computed, UNSPECIFIED, lanewise, three, unspecified_if},
};
use crate::{FloatKind, FloatPredicate, Scalar, Type};

/// Evaluates `$body` with `$F` as the type that has the format `$kind`.
macro_rules! in_format {
    ($kind:expr, $F:ident => $body:expr) => {
        in_format!($kind, $F, $body; Half Half, BFloat BFloat, Float Single, Double Double, X86Fp80 X87DoubleExtended)
    };
    ($kind:expr, $F:ident, $body:expr; $($name:ident $format:ty),*) => {
        match $kind {
            $(FloatKind::$name => {
                type $F = $format;
                $body
            })*
            FloatKind::Fp128 | FloatKind::PpcFp128 => {
                type $F = Quad;
                $body
            }
        }
    };
}

/// LLVM does not say how exact these are, or in which order they add.
const APPROXIMATE: [&str; 21] = [
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "tanh",
    "sincos",
    "sincospi",
    "pow",
    "powi",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "vector.partial.reduce.fadd",
];

fn convert<A: FloatConvert<B>, B: Float>(number: A) -> StatusAnd<B> {
    number.convert(&mut false)
}

fn widen<F: FloatConvert<Quad>>(number: F) -> Quad {
    convert(number).value
}

pub(super) fn nan_bits(kind: FloatKind, is_quiet: bool) -> u128 {
    in_format!(kind, F => if is_quiet { F::NAN } else { F::snan(None) }.to_bits())
}

pub(super) fn number_in(kind: FloatKind, lane: &Lane) -> Result<Quad, Nondeterministic> {
    match lane {
        Lane::Nan { is_quiet } => Ok(if *is_quiet { Quad::NAN } else { Quad::snan(None) }),
        _ => Ok(in_format!(kind, F => match F::from_bits(lane.bits()?.try_into().unwrap_or_default()) {
            // A conversion would quiet it.
            number if number.is_signaling() => Quad::snan(None),
            number => widen(number),
        })),
    }
}

impl Lane {
    /// Whether it is known to be a NaN of this format.
    pub fn is_nan(&self, kind: FloatKind) -> bool {
        number_in(kind, self).is_ok_and(|number| number.is_nan())
    }

    pub(super) fn is_signalling(&self, kind: FloatKind) -> bool {
        number_in(kind, self).is_ok_and(|number| number.is_signaling())
    }

    pub fn is_denormal(&self, kind: FloatKind) -> bool {
        let machine = &Machine::new(Default::default());
        number_in(kind, self).is_ok_and(|number| FloatFormat { kind, machine }.is_denormal(number))
    }
}

/// A kind of number, on one machine.
#[derive(Clone, Copy)]
pub(super) struct FloatFormat<'a> {
    kind: FloatKind,
    machine: &'a Machine,
}

impl FloatFormat<'_> {
    pub fn lane_of(self, bits: u128) -> Lane {
        if self.kind == FloatKind::PpcFp128 {
            return double_double::from_bits(bits);
        }
        // The x87 stores the leading bit, and LLVM says little of numbers in which it is wrong.
        let is_malformed = self.kind == FloatKind::X86Fp80 && (bits >> 63 & 1 == 1) != (bits >> 64 & 0x7fff != 0);
        in_format!(self.kind, F => match F::from_bits(bits) {
            _ if is_malformed => UNSPECIFIED,
            number if number.is_signaling() && !self.machine.keeps_signalling_nans => Lane::Nan { is_quiet: false },
            _ => Lane::number(bits),
        })
    }

    fn least_normal(self) -> Quad {
        in_format!(self.kind, F => widen(F::smallest_normalized()))
    }

    fn is_denormal(self, number: Quad) -> bool {
        !number.is_zero() && number.abs() < self.least_normal()
    }

    pub fn read(self, lane: &Lane) -> Result<Quad, Nondeterministic> {
        let number = number_in(self.kind, lane)?;
        unspecified_if(!self.machine.has_denormals && self.is_denormal(number)).map(|()| number)
    }

    /// The format must hold the number.
    fn write(self, StatusAnd { status, value }: StatusAnd<Quad>) -> Computed {
        let is_inexact = status.contains(Status::INEXACT);
        let may_be_flushed = || self.is_denormal(value) || is_inexact && value.abs() == self.least_normal();
        unspecified_if(!self.machine.has_denormals && may_be_flushed())?;
        unspecified_if(!self.machine.rounds_each_step && is_inexact && self.kind.bits() < 80)?;
        if self.kind == FloatKind::PpcFp128 && (is_inexact || double_double::split(value).is_none()) {
            return Ok(double_double::approximate([value; 2]));
        }
        Ok(match value.is_nan() {
            true => Lane::Nan { is_quiet: !value.is_signaling() },
            false => Lane::number(in_format!(self.kind, F => convert::<_, F>(value).value.to_bits())),
        })
    }

    pub fn write_rounded(self, number: Quad) -> Computed {
        self.write_directed(number, Round::NearestTiesToEven)
    }

    pub fn write_directed(self, number: Quad, round: Round) -> Computed {
        let rounded = || in_format!(self.kind, F => FloatConvert::<F>::convert_r(number, round, &mut false).map(widen));
        self.write(if number.is_nan() { Status::OK.and(number) } else { rounded() })
    }

    pub fn write_exact(self, exact: &Exact) -> Computed {
        self.write(in_format!(self.kind, F => exact.rounded::<F>().map(widen)))
    }

    fn is_negative(self, lane: &Lane) -> Result<bool, Nondeterministic> {
        lane.bits().map(|bits| bits.bit(self.sign_bit()))
    }

    /// Every other bit stays, even in a NaN.
    fn with_sign(self, lane: &Lane, is_negative: Result<bool, Nondeterministic>) -> Computed {
        if let Lane::Nan { .. } = lane {
            return Ok(lane.clone());
        }
        let mut bits = lane.bits()?.clone();
        bits.set_bit(self.sign_bit(), is_negative?);
        Ok(Lane::Bits(bits))
    }

    /// A computed NaN has either sign.
    fn copy_sign(self, lane: &Lane, source: &Lane) -> Computed {
        match source {
            Lane::Nan { .. } => Ok(Lane::one_of([self.with_sign(lane, Ok(false))?, self.with_sign(lane, Ok(true))?])),
            _ => self.with_sign(lane, Ok(self.is_negative(source)?)),
        }
    }

    fn sign_bit(self) -> u64 {
        u64::from(self.kind.bits()) - 1
    }

    fn arithmetic(self, name: &str, a: Quad, b: Quad) -> Computed {
        self.write(in_format!(self.kind, F => {
            let [a, b] = [a, b].map(|it| convert::<_, F>(it).value);
            match name {
                "fadd" => a + b,
                "fsub" => a - b,
                "fmul" => a * b,
                _ => a / b,
            }
            .map(widen)
        }))
    }

    fn fused(self, a: Quad, b: Quad, c: Quad) -> Computed {
        let exact = || Some(Exact::of(a)?.times(&Exact::of(b)?).plus(&Exact::of(c)?));
        match exact().filter(|sum| !sum.is_zero()) {
            Some(sum) => self.write_exact(&sum),
            None => self.write_rounded(a.mul_add(b, c).value),
        }
    }

    fn remainder(self, a: Quad, b: Quad) -> Computed {
        match (Exact::of(a), Exact::of(b).filter(|divisor| !divisor.is_zero())) {
            (Some(x), Some(y)) => self.write_rounded(x.remainder(&y).rounded::<Quad>().value.copy_sign(a)),
            _ => self.write_rounded(a.c_fmod(b).value),
        }
    }

    /// `minnum` and `maxnum` may or may not pass over a signalling NaN. They may give either zero: newer references
    /// order the two, but warn that backends do not yet.
    fn extreme(self, name: &str, a: Quad, b: Quad) -> Computed {
        if matches!(name, "minnum" | "maxnum") {
            unspecified_if(a.is_signaling() || b.is_signaling())?;
            if a.is_zero() && b.is_zero() {
                let ordered = if name == "minnum" { a.minimum(b) } else { a.maximum(b) };
                return Ok(Lane::one_of([ordered, a, b].map(|it| self.write_rounded(it).into())));
            }
        }
        self.write_rounded(match name {
            _ if name.ends_with("num") && a.is_nan() => b,
            _ if name.ends_with("num") && b.is_nan() => a,
            _ if name.starts_with("min") => a.minimum(b),
            _ => a.maximum(b),
        })
    }

    /// Whether a number is of a class in the mask of `llvm.is.fpclass`.
    fn is_of_class(self, lane: &Lane, mask: usize) -> Computed {
        let number = self.read(lane)?;
        if number.is_nan() {
            let is_known = match lane {
                Lane::Nan { is_quiet } => *is_quiet && self.machine.keeps_signalling_nans,
                _ => true,
            };
            let is_in_mask = mask >> u8::from(!number.is_signaling()) & 1;
            return unspecified_if(!is_known && matches!(mask & 3, 1 | 2)).map(|()| Lane::number(is_in_mask));
        }
        let rank = [!number.is_zero(), number.abs() >= self.least_normal(), number.is_infinite()];
        let rank = rank.into_iter().filter(|holds| *holds).count();
        Ok(Lane::number(mask >> if number.is_negative() { 5 - rank } else { 6 + rank } & 1))
    }

    pub fn compare(self, predicate: FloatPredicate, a: &Lane, b: &Lane) -> Computed {
        let has_interval = matches!(a, Lane::Between(_)) || matches!(b, Lane::Between(_));
        let [a, b] = if has_interval { intervals::apart(a, b)? } else { [self.read(a)?, self.read(b)?] };
        // In LLVM's order of the predicates, each of four bits stands for one relation.
        let bit = match a.partial_cmp(&b) {
            Some(Equal) => 0,
            Some(Greater) => 1,
            Some(Less) => 2,
            None => 3,
        };
        use FloatPredicate::*;
        let order = [False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True];
        Ok(Lane::number(order.iter().position(|it| *it == predicate).unwrap_or(0) >> bit & 1))
    }

    /// An operation on floating-point operands, by its name in IR.
    pub fn evaluate(self, name: &str, operands: &[Value], ty: &Type) -> Option<Value> {
        let operands = three(operands)?;
        let scalar = ty.scalar().unwrap_or(Scalar::Float(self.kind));
        // A NaN that comes out may be one that went in, as signalling as it was.
        let numeric = |compute: &dyn Fn([Quad; 3]) -> Computed| {
            lanewise(operands, scalar, |[a, b, c]| {
                let numbers = [self.read(a)?, self.read(b)?, self.read(c)?];
                Ok(Lane::over_alternatives([&compute(numbers)?], &mut |[lane]| match lane {
                    Lane::Nan { .. } => Ok(Lane::Nan { is_quiet: !numbers.iter().any(|it| it.is_signaling()) }),
                    _ => Ok(lane.clone()),
                }))
            })
        };
        let integral = |round| numeric(&|[a, ..]| self.write_rounded(a.round_to_integral(round).value));
        let long = |round| {
            numeric(&|[a, ..]| {
                let whole =
                    Exact::of(a.round_to_integral(round).value).ok_or(Nondeterministic::Unspecified)?.truncated();
                let width = Width(self.machine.bits(scalar));
                // They are defined as C's functions, whose result is a `long` or a `long long`.
                let in_c = Width(if name.starts_with("ll") {
                    64
                } else {
                    self.machine.layout.pointer_bits(Default::default())
                });
                unspecified_if(!(width.holds(&whole, true) && in_c.holds(&whole, true))).map(|()| width.wrap(whole))
            })
        };
        Some(match name {
            "fadd" | "fsub" | "fmul" | "fdiv" => numeric(&|[a, b, _]| self.arithmetic(name, a, b)),
            "frem" => numeric(&|[a, b, _]| self.remainder(a, b)),
            "fneg" => lanewise(operands, scalar, |[a, ..]| self.with_sign(a, self.is_negative(a).map(|it| !it))),
            "fabs" => lanewise(operands, scalar, |[a, ..]| self.with_sign(a, Ok(false))),
            "copysign" => lanewise(operands, scalar, |[a, b, _]| self.copy_sign(a, b)),
            "canonicalize" | "arithmetic.fence" => numeric(&|[a, ..]| self.write_rounded(a)),
            "sqrt" => numeric(&|[a, ..]| match Exact::of(a) {
                _ if a < Quad::ZERO => self.write_rounded(Quad::NAN),
                Some(exact) if !exact.is_zero() => self.write_exact(&exact.square_root()),
                _ => self.write_rounded(a),
            }),
            "fma" => numeric(&|[a, b, c]| self.fused(a, b, c)),
            "fmuladd" => numeric(&|[a, b, c]| {
                let product = self.read(&self.arithmetic("fmul", a, b)?)?;
                // Under `ninf`, such a product is poison once LLVM has split the operation.
                unspecified_if(product.is_infinite() && a.is_finite() && b.is_finite())?;
                Ok(Lane::one_of([self.arithmetic("fadd", product, c)?, self.fused(a, b, c)?]))
            }),
            "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
                numeric(&|[a, b, _]| self.extreme(name, a, b))
            }
            "floor" => integral(Round::TowardNegative),
            "ceil" => integral(Round::TowardPositive),
            "trunc" => integral(Round::TowardZero),
            "round" => integral(Round::NearestTiesToAway),
            "rint" | "nearbyint" | "roundeven" => integral(Round::NearestTiesToEven),
            "lrint" | "llrint" => long(Round::NearestTiesToEven),
            "lround" | "llround" => long(Round::NearestTiesToAway),
            "fptosi.sat" | "fptoui.sat" => numeric(&|[a, ..]| {
                let width = Width(self.machine.bits(scalar));
                let beyond = || {
                    crate::BigInt::from(if a.is_nan() {
                        0
                    } else if a.is_negative() {
                        -1
                    } else {
                        1
                    }) << width.0
                };
                Ok(width.saturate(Exact::of(a).map_or_else(beyond, |it| it.truncated()), name == "fptosi.sat"))
            }),
            "is.fpclass" => lanewise(operands, scalar, |[a, mask, _]| self.is_of_class(a, mask.index()?)),
            "ldexp" => lanewise(operands, scalar, |[a, power, _]| {
                let a = self.read(a)?;
                let power = Width(self.machine.bits(operands[1].scalar())).read(power, true)?;
                let exact = Exact::of(a).filter(|it| !it.is_zero());
                exact.map_or_else(|| self.write_rounded(a), |exact| self.write_exact(&exact.scaled(power)))
            }),
            "frexp" => {
                let power = ty.member(1)?.scalar()?;
                let exponents = lanewise(operands, power, |[a, ..]| {
                    let a = self.read(a)?;
                    let mut exponent = 0;
                    _ = a.frexp(&mut exponent);
                    unspecified_if(!a.is_finite()).map(|()| Width(self.machine.bits(power)).wrap(exponent.into()))
                });
                Value::Members(vec![numeric(&|[a, ..]| self.write_rounded(a.frexp(&mut 0))), exponents])
            }
            "modf" => {
                let part = |a: Quad| (a - a.round_to_integral(Round::TowardZero).value).value;
                let fraction = |a: Quad| if a.is_infinite() { Quad::ZERO } else { part(a) }.copy_sign(a);
                Value::Members(vec![numeric(&|[a, ..]| self.write_rounded(fraction(a))), integral(Round::TowardZero)])
            }
            _ if APPROXIMATE.contains(&name) => self.machine.fill(ty, &UNSPECIFIED),
            _ => return None,
        })
    }
}

impl Machine {
    pub(super) fn format(&self, kind: FloatKind) -> FloatFormat<'_> {
        FloatFormat { kind, machine: self }
    }
}
