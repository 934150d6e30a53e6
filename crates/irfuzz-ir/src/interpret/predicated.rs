//! The `llvm.vp` intrinsics: operations on the lanes that a mask and a length enable.

use super::{
    Lane, Machine, Result, Value, require, unsupported,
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
        let (mut operands, enabled) = split(all)?;
        let result = match (name, &mut operands[..]) {
            (_, [start, vector]) if name.starts_with("reduce.") => {
                let lanes = start.lanes().iter().chain(chosen(vector, &enabled)?);
                return self.reduce(name.trim_start_matches("reduce."), lanes, ty);
            }
            ("reverse", [vector]) => {
                let length = length_of(&all[all.len() - 1], vector)?;
                vector.clone().map(&mut |index, _| vector.lane(length.wrapping_sub(index + 1)).clone())
            }
            ("udiv" | "sdiv" | "urem" | "srem", [_, Value::Lanes(_, divisors)]) => {
                for (divisor, is_enabled) in divisors.iter_mut().zip(enabled.lanes()) {
                    if !is_enabled.is_true()? {
                        *divisor = Lane::number(1);
                    }
                }
                // The one of a single bit is minus one, which can overflow. That costs a verdict at worst.
                self.evaluate(name, &operands, ty)?
            }
            ("splice" | "cttz.elts" | "splat", _) => return unsupported(format!("llvm.vp.{name}")),
            _ => self.evaluate(name, &operands, ty)?,
        };
        Ok(result
            .map(&mut |index, lane| enabled.lane(index).is_true().and_then(|it| poison_if(!it)).map(|()| lane).into()))
    }
}
