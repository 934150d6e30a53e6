//! Whether the bytes that compiled code has left are ones that a run allows.

use rustc_hash::FxHashMap;

use super::{Byte, Lane, Machine, Pointer, byte::alternatives, known_bits::low_bits};
use crate::{BigInt, FloatKind, Scalar};

impl Machine {
    /// The place of the first of the `actual` bytes that is not as `expected`.
    pub fn first_difference(
        &self,
        expected: &[Byte],
        actual: &[u8],
        address: impl Fn(Pointer) -> Option<u64>,
    ) -> Option<usize> {
        let mut copies = FxHashMap::default();
        (0..expected.len()).find(|&place| {
            let expected = &expected[place..];
            let actual = &actual[place..];
            let origin = expected[0].origin().filter(|it| it.is_fixed);
            origin.is_some_and(|origin| *copies.entry(origin).or_insert(actual[0]) != actual[0])
                || match expected[0] {
                    Byte::Nan { kind, .. } => self.lacks_nan(kind, expected, actual),
                    byte @ Byte::Pointer { .. } => self.realise(byte, &address).is_some_and(|it| it != actual[0]),
                    Byte::OneOf { choices, size, .. } => {
                        let values = expected.get(..size.into()).and_then(alternatives);
                        !choices.contains(&actual[0])
                            || values.is_some_and(|it| !it.iter().any(|it| actual.starts_with(it)))
                    }
                    Byte::Addend { .. } => self.has_wrong_total(expected, actual),
                    byte => byte.known_bits().is_some_and(|(bits, mask)| actual[0] & mask != bits),
                }
        })
    }

    /// Whether a whole computed NaN is expected first, and a number is there. Any NaN will do.
    fn lacks_nan(&self, kind: FloatKind, expected: &[Byte], actual: &[u8]) -> bool {
        let scalar = Scalar::Float(kind);
        let size = kind.bits() as usize / 8;
        expected.get(..size).is_some_and(|bytes| matches!(self.decode_lane(bytes, scalar), Ok(Lane::Nan { .. })))
            && matches!(self.lane_of(scalar, self.number_of(&actual[..size])), found @ Lane::Bits(_) if !found.is_nan(kind))
    }

    /// Whether a whole vector of addends is expected first, and the lanes that are there have another sum.
    fn has_wrong_total(&self, expected: &[Byte], actual: &[u8]) -> bool {
        let Byte::Addend { lanes, vector: first, origin, .. } = expected[0] else { return false };
        let size = usize::from(origin.size);
        let total_of = |(at, byte): (usize, &Byte)| match *byte {
            Byte::Addend { total, place, vector, origin, .. } => {
                (vector == first && usize::from(place) * size + usize::from(origin.index) == at).then_some(total)
            }
            _ => None,
        };
        let whole = expected.get(..size * usize::from(lanes));
        whole.and_then(|bytes| bytes.iter().enumerate().map(total_of).collect::<Option<Vec<_>>>()).is_some_and(
            |totals| {
                let sum: BigInt = actual[..totals.len()].chunks(size).map(|lane| self.number_of(lane)).sum();
                sum & low_bits(8 * size as u64) != self.number_of(&totals[..size])
            },
        )
    }
}
