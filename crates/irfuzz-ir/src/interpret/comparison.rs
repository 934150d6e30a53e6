//! Whether the bytes that compiled code has left are ones that a run allows.

use super::{Byte, Lane, Machine, Pointer};
use crate::Scalar;

impl Machine {
    /// The place of the first of the `actual` bytes that is not as `expected`. Any NaN matches a computed one.
    pub fn first_difference(
        &self,
        expected: &[Byte],
        actual: &[u8],
        address: impl Fn(Pointer) -> Option<u64>,
    ) -> Option<usize> {
        let differs = |&index: &usize| match expected[index] {
            Byte::Nan { kind, .. } => {
                let lane = |bytes: &[Byte]| self.decode_lane(bytes, Scalar::Float(kind));
                let range = index..index + kind.bits() as usize / 8;
                let found = || lane(&Vec::from_iter(actual[range.clone()].iter().copied().map(Byte::Bits)));
                expected.get(range.clone()).is_some_and(|bytes| matches!(lane(bytes), Ok(Lane::Nan { .. })))
                    && matches!(found(), Ok(found @ Lane::Bits(_)) if !found.is_nan(kind))
            }
            byte @ Byte::Pointer { .. } => self.realise(byte, &address).is_some_and(|it| it != actual[index]),
            byte => byte.known_bits().is_some_and(|(bits, mask)| actual[index] & mask != bits),
        };
        (0..expected.len()).find(differs)
    }
}
