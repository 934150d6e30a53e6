//! Operations on a `ppc_fp128` that is known only to lie between two numbers.

use rustc_apfloat::{Float, ieee::Quad};

use super::{
    Lane, Machine, Nondeterministic, Value,
    double_double::{approximate, split},
    value::{Computed, UNSPECIFIED, three, unspecified_if},
};
use crate::{FloatKind, Scalar};

/// The ends of an interval are numbers of this type.
pub(super) const END: Scalar = Scalar::Float(FloatKind::Fp128);

/// These operations round. No interval holds zero, so each has its extremes at the ends of its operands.
const ROUNDING: [&str; 6] = ["fadd", "fsub", "fmul", "fdiv", "fma", "sqrt"];
/// These operations have their extremes at the ends too, and are exact.
const EXACT: &str = "fneg fabs copysign canonicalize arithmetic.fence floor ceil trunc round roundeven rint nearbyint \
    minnum maxnum minimum maximum minimumnum maximumnum";

impl Lane {
    /// The least and the greatest number that a `ppc_fp128` may be.
    pub(super) fn ends(&self) -> Result<[Quad; 2], Nondeterministic> {
        match self {
            Self::Between(ends) => Ok(ends.map(Quad::from_bits)),
            _ => self.bits().map(|bits| [Quad::from_bits(bits.try_into().unwrap_or_default()); 2]),
        }
    }
}

impl Machine {
    /// Fills in the lanes of an operation's `result` that have an interval among their operands.
    pub(super) fn on_intervals(&self, name: &str, operands: &[Value], result: Value) -> Value {
        if !ROUNDING.contains(&name) && !EXACT.split(' ').any(|it| it == name) {
            return result;
        }
        let Some(operands) = three(operands) else { return result };
        result.map(&mut |index, lane| match operands.map(|it| it.lane(index)) {
            lanes if lanes.iter().any(|it| matches!(it, Lane::Between(_))) => {
                Lane::over_alternatives(lanes, &mut |lanes| self.at_ends(name, lanes))
            }
            _ => lane,
        })
    }

    fn at_ends(&self, name: &str, [a, b, c]: [&Lane; 3]) -> Computed {
        let ends = [a.ends()?, b.ends()?, c.ends()?];
        let corner = |corner: usize| {
            let operands = [0, 1, 2].map(|it| Value::single(END, Lane::number(ends[it][corner >> it & 1].to_bits())));
            let result = self.evaluate(name, &operands, &END.into());
            Ok(result.as_ref().map_or(&UNSPECIFIED, |it| it.lane(0)).ends()?[0])
        };
        let corners = (0..8).map(corner).collect::<Result<Vec<_>, _>>()?;
        let [least, most] = [Quad::minimum, Quad::maximum].map(|pick| corners.iter().copied().fold(corners[0], pick));
        let is_exact = !ROUNDING.contains(&name) && least.bitwise_eq(most) && split(least).is_some();
        Ok(if is_exact { Lane::number(least.to_bits()) } else { approximate([least, most]) })
    }
}

/// Two numbers that compare as the lanes are sure to.
pub(super) fn apart(a: &Lane, b: &Lane) -> Result<[Quad; 2], Nondeterministic> {
    let [least_a, most_a] = a.ends()?;
    let [least_b, most_b] = b.ends()?;
    unspecified_if(least_a <= most_b && least_b <= most_a).map(|()| [least_a, least_b])
}
