//! The intrinsics that move lanes about, or combine those of one vector.

use std::iter;

use super::{
    Lane, Machine, Nondeterministic, Result, Value,
    integers::Width,
    require, unsupported,
    value::{Computed, POISON, poison_if, unspecified_if},
    versions::{EMPTY_LANE_MASKS, STEPS_WRAP},
};
use crate::Type;

impl Machine {
    pub(super) fn on_vectors(&self, name: &str, operands: &[Value], ty: &Type) -> Option<Result<Value>> {
        let name = name.trim_start_matches("vector.");
        if let Some(operation) = name.strip_prefix("reduce.") {
            return Some(self.reduce(operation, operands.iter().flat_map(Value::lanes), ty));
        }
        if let ([whole], Some(Ok(ways))) = (operands, name.strip_prefix("deinterleave").map(str::parse)) {
            let part = |first| whole.lanes().iter().skip(first).step_by(ways).cloned().collect();
            return Some(Ok(Value::Members(
                (0..ways).map(|first| Value::Lanes(whole.scalar(), part(first))).collect(),
            )));
        }
        let lanes = self.rearrange(name, operands, ty).transpose()?;
        let scalar = ty.scalar()?;
        Some(lanes.map(|lanes| Value::Lanes(scalar, lanes)))
    }

    fn rearrange(&self, name: &str, operands: &[Value], ty: &Type) -> Result<Option<Vec<Lane>>> {
        let count = self.lane_count(ty);
        let width = Width(ty.scalar().map_or(1, |it| self.bits(it)));
        let each = |lane: &dyn Fn(usize) -> Computed| (0..count).map(|index| lane(index).into()).collect();
        let at = |vector: &Value, index: usize| Ok(vector.lanes().get(index).cloned().unwrap_or(POISON));
        let fitted = |number: usize| unspecified_if(!width.holds(&number.into(), false)).map(|()| Lane::number(number));
        Ok(Some(match (name, operands) {
            ("reverse", [a]) => a.lanes().iter().rev().cloned().collect(),
            ("stepvector", []) if self.major >= STEPS_WRAP => each(&|index| Ok(width.wrap(index.into()))),
            ("stepvector", []) => each(&fitted),
            ("splice" | "splice.left" | "splice.right", [a, b, offset]) => each(&|index| {
                let offset = i64::try_from(Width(32).read(offset.lane(0), name == "splice")?).unwrap_or_default();
                let distance = offset.unsigned_abs() as usize;
                poison_if(distance > count || name == "splice" && offset == count as i64)?;
                let place = index + if offset < 0 || name == "splice.right" { count - distance } else { distance };
                if place < count { at(a, place) } else { at(b, place - count) }
            }),
            (_, [_, ..]) if name.starts_with("interleave") => {
                each(&|index| at(&operands[index % operands.len()], index / operands.len()))
            }
            ("extract", [whole, start]) => {
                let start =
                    start.lane(0).index()?.saturating_mul(if ty.is_scalable() { self.vscale as usize } else { 1 });
                each(&|index| {
                    poison_if(start.saturating_add(count) > whole.lanes().len())
                        .and(at(whole, start.saturating_add(index)))
                })
            }
            // The caller has scaled the start if the part is scalable, which values do not say.
            ("insert", [whole, part, start]) => {
                let start = start.lane(0).index()?;
                each(&|index| {
                    poison_if(start.saturating_add(part.lanes().len()) > count)?;
                    index
                        .checked_sub(start)
                        .and_then(|it| part.lanes().get(it))
                        .map_or(at(whole, index), |it| Ok(it.clone()))
                })
            }
            ("get.active.lane.mask", [base, end]) => each(&|index| {
                let end = end.lane(0);
                poison_if(!end.is_true()? && self.major < EMPTY_LANE_MASKS)?;
                Ok(Lane::number(base.lane(0).bits()? + index < *end.bits()?))
            }),
            ("cttz.elts", [mask, flag]) => {
                require(width.holds(&mask.lanes().len().into(), false), "a count of lanes does not fit its type")?;
                each(&|_| {
                    let set = mask.lanes().iter().map(Lane::is_true).collect::<Result<Vec<_>, _>>()?;
                    let first = set.iter().position(|is_set| *is_set);
                    poison_if(first.is_none() && flag.lane(0).is_true()?).and(fitted(first.unwrap_or(set.len())))
                })
            }
            ("compress", [a, mask, rest]) => match chosen(a, mask) {
                Ok(chosen) => chosen.iter().copied().chain(rest.lanes().iter().skip(chosen.len())).cloned().collect(),
                Err(nondeterministic) => each(&|_| Err(nondeterministic)),
            },
            ("extract.last.active", [a, mask, otherwise]) => {
                each(&|_| Ok(chosen(a, mask)?.pop().unwrap_or(otherwise.lane(0)).clone()))
            }
            ("match", [a, wanted, mask]) => each(&|index| {
                let is_equal = |found: bool, lane: &Lane| Ok(found | (lane.bits()? == a.lane(index).bits()?));
                Ok(Lane::number(mask.lane(index).is_true()? && wanted.lanes().iter().try_fold(false, is_equal)?))
            }),
            _ => return Ok(None),
        }))
    }

    /// From the first lane to the last.
    pub(super) fn reduce<'a>(
        &self,
        operation: &str,
        lanes: impl Iterator<Item = &'a Lane>,
        ty: &Type,
    ) -> Result<Value> {
        if operation.starts_with('f') != ty.is_float() {
            return unsupported(format!("a reduction by {operation} of {ty}"));
        }
        let operation = match operation {
            "fmax" => "maxnum",
            "fmin" => "minnum",
            "fmaximum" => "maximum",
            "fminimum" => "minimum",
            other => other,
        };
        let mut values = lanes.map(|lane| self.fill(ty, lane));
        let mut first = values.next().unwrap_or(Value::VOID);
        // Even a NaN that is the only lane may come out as another.
        if ty.is_float() {
            first = self.evaluate("canonicalize", &[first], ty)?;
        }
        values.try_fold(first, |sum, next| self.evaluate(operation, &[sum, next], ty))
    }
}

/// The lanes for which the mask is set.
pub(super) fn chosen<'a>(vector: &'a Value, mask: &Value) -> Result<Vec<&'a Lane>, Nondeterministic> {
    let choice = |(lane, is_set): (&'a Lane, &Lane)| is_set.is_true().map(|is_set| is_set.then_some(lane)).transpose();
    iter::zip(vector.lanes(), mask.lanes()).filter_map(choice).collect()
}
