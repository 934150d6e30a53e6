//! The operations whose result the compiler may choose. It must then keep to its choice.

use super::{Lane, Result, RunState, Value, known_bits::KnownBits, versions::BALANCED_VECTOR_LENGTHS};
use crate::{BigInt, Type};

impl RunState<'_> {
    /// A value with these bits that differs from every other, as far as anyone knows.
    fn fresh(&mut self, known: KnownBits) -> Lane {
        self.fresh_values += 1;
        Lane::derived(self.fresh_values, &[], known)
    }

    pub(super) fn freeze(&mut self, value: Value) -> Value {
        value.map_typed(&mut |scalar, _, lane| match lane.is_nondeterministic() {
            true => self.fresh(lane.known_bits().unwrap_or_else(|_| KnownBits::any(self.machine.bits(scalar).into()))),
            false => lane,
        })
    }

    /// An intrinsic of this kind, if the name is one's.
    pub(super) fn open_result(&mut self, name: &str, operands: &[Value], ty: &Type) -> Result<Option<Value>> {
        Ok(Some(match (name, operands) {
            ("is.constant" | "objectsize" | "widenable.condition", _) => self.freeze(self.machine.undef(ty)),
            _ if name.starts_with("allow.") => self.freeze(self.machine.undef(ty)),
            ("vector.partial.reduce.add", [_, _]) => self.partial_sums(operands, ty)?,
            ("get.vector.length", [count, factor, is_scalable]) => {
                let scale = if is_scalable.lane(0).is_true()? { self.machine.vscale as usize } else { 1 };
                let length = self.vector_length(count.lane(0).bits()?, factor.lane(0).index()?.max(1) * scale)?;
                self.machine.fill(ty, &Lane::number(length))
            }
            _ => return Ok(None),
        }))
    }

    /// Only the sum of the result's lanes is fixed. So all but one are unknown, and that one makes up the rest.
    fn partial_sums(&mut self, operands: &[Value], ty: &Type) -> Result<Value> {
        let machine = self.machine;
        let element = Type::from(operands[0].scalar());
        self.spend((machine.lane_count(ty) as u64).pow(2) / 16)?;
        let total = machine.reduce("add", operands.iter().flat_map(Value::lanes), &element)?;
        if let Err(nondeterministic) = total.lane(0).known_bits() {
            return Ok(machine.fill(ty, &Lane::Vague(nondeterministic)));
        }
        // An `undef` among the operands may have gone into any lane.
        if total.lane(0).is_nondeterministic() {
            return Ok(machine.undef(ty));
        }
        let sums = self.freeze(machine.undef(ty));
        let first = machine.reduce("sub", total.lanes().iter().chain(&sums.lanes()[1..]), &element)?;
        Ok(sums.map(&mut |index, lane| if index == 0 { first.lane(0).clone() } else { lane }))
    }

    /// How many of `count` elements an iteration takes, if a vector has this many lanes.
    fn vector_length(&mut self, count: &BigInt, lanes: usize) -> Result<usize> {
        let least = match usize::try_from(count) {
            Ok(count) if count <= lanes => return Ok(count),
            _ if self.machine.major < BALANCED_VECTOR_LENGTHS => 1,
            Ok(count) => count.div_ceil(count.div_ceil(lanes)),
            Err(_) => lanes,
        };
        Ok(lanes - self.choices.choose(lanes - least + 1)?)
    }
}
