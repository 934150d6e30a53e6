//! The `llvm.vp` intrinsics: operations on the lanes that a mask and a length enable.

use super::{
    Lane, Machine, Result, Value,
    integers::Width,
    require, unsupported,
    value::{POISON, poison_if},
    vectors::chosen,
};
use crate::{Flags, Op, Scalar, Type};

/// Gives the other operands, and one mask that stands for the call's mask and length.
pub(super) fn split(operands: &[Value]) -> Result<(Vec<Value>, Value)> {
    // The length is the last number, though a flag may follow it.
    let Some(place @ 1..) = operands.iter().rposition(|it| it.scalar() == Scalar::Int(32)) else {
        return unsupported("a predicated operation with no length");
    };
    let mask = &operands[place - 1];
    let length = length_of(&operands[place], &operands[place - 1])?;
    let enabled = mask.clone().map(&mut |index, lane| if index < length { lane } else { Lane::number(0) });
    Ok(([&operands[..place - 1], &operands[place + 1..]].concat(), enabled))
}

fn length_of(length: &Value, vector: &Value) -> Result<usize> {
    let length = length.lane(0).index()?;
    require(length <= vector.lanes().len(), "a vector length is more than the lanes").map(|()| length)
}

impl Machine {
    pub(super) fn predicated(&self, name: &str, all: &[Value], ty: &Type) -> Result<Value> {
        if let ("select" | "merge", [_, _, otherwise, length]) = (name, all) {
            let length = length_of(length, otherwise)?;
            let beyond = |index| if name == "merge" { otherwise.lane(index).clone() } else { POISON };
            let selected = self.operate(&Op::Select, Flags::empty(), &all[..3], ty)?;
            return Ok(selected.map(&mut |index, lane| if index < length { lane } else { beyond(index) }));
        }
        if let ("splice", [a, b, offset, mask, first_length, length]) = (name, all) {
            let (_, enabled) = split(&[mask.clone(), length.clone()])?;
            return Ok(only_enabled(splice(a, length_of(first_length, a)?, b, offset)?, &enabled));
        }
        let (operands, enabled) = split(all)?;
        let result = match (name, &operands[..]) {
            (_, [start, vector]) if name.starts_with("reduce.") => {
                return match chosen(vector, &enabled) {
                    Ok(lanes) => self.reduce(name.trim_start_matches("reduce."), start.lanes().iter().chain(lanes), ty),
                    Err(nondeterministic) => Ok(self.fill(ty, &Lane::Vague(nondeterministic))),
                };
            }
            ("reverse", [vector]) => {
                let length = length_of(&all[all.len() - 1], vector)?;
                vector.clone().map(&mut |index, _| vector.lane(length.wrapping_sub(index + 1)).clone())
            }
            ("udiv" | "sdiv" | "urem" | "srem", [a, b]) => return self.divide_enabled(name, [a, b], &enabled, ty),
            ("cttz.elts", [vector, flag]) => {
                let zero = Lane::number(0);
                let length = length_of(&all[all.len() - 1], vector)?;
                let lanes = (0..length).map(|index| enabled.lane(index).select(vector.lane(index), &zero).into());
                return self.evaluate(name, &[Value::Lanes(vector.scalar(), lanes.collect()), flag.clone()], ty);
            }
            ("splat", [scalar]) => self.fill(ty, scalar.lane(0)),
            ("roundtozero", _) => self.evaluate("trunc", &operands, ty)?,
            _ => self.evaluate(name, &operands, ty)?,
        };
        Ok(only_enabled(result, &enabled))
    }

    /// A lane that is not enabled may divide by anything.
    pub(super) fn divide_enabled(&self, name: &str, [a, b]: [&Value; 2], enabled: &Value, ty: &Type) -> Result<Value> {
        let enabled_lanes = enabled.lanes().iter().map(Lane::is_true).collect::<Result<Vec<_>, _>>()?;
        let or_else = |value: &Value, other: u8| {
            value.clone().map(&mut |index, lane| if enabled_lanes[index] { lane } else { Lane::number(other) })
        };
        Ok(only_enabled(self.evaluate(name, &[or_else(a, 0), or_else(b, 1)], ty)?, enabled))
    }
}

/// The other lanes are poison.
pub(super) fn only_enabled(result: Value, enabled: &Value) -> Value {
    result.map(&mut |index, lane| enabled.lane(index).is_true().and_then(|it| poison_if(!it)).map(|()| lane).into())
}

/// The lanes from an offset on, in the first `length` of `a` followed by those of `b`.
fn splice(a: &Value, length: usize, b: &Value, offset: &Value) -> Result<Value> {
    let offset = i64::try_from(Width(32).read(offset.lane(0), true)?).unwrap_or_default();
    let length = length as i64;
    require((-length..length).contains(&offset), "a splice starts outside its first vector")?;
    let lanes = a.lanes()[offset.rem_euclid(length) as usize..length as usize].iter().chain(b.lanes());
    Ok(Value::Lanes(a.scalar(), lanes.take(a.lanes().len()).cloned().collect()))
}
