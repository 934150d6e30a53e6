//! How a `ppc_fp128` lies in memory.

use rustc_apfloat::{Float, ieee::Quad};

use super::{
    Byte, Lane, Machine, Nondeterministic,
    double_double::{from_bits, split},
};
use crate::{FloatKind, Scalar};

const DOUBLE: Scalar = Scalar::Float(FloatKind::Double);
/// The byte with the sign of a lesser double that is zero. That sign is open.
const SIGN_OF_ZERO: Byte = Byte::Ragged { bits: 0, mask: 0x7f, width: 128 };

impl Machine {
    /// The greater double comes first in either byte order.
    pub(super) fn encode_pair(&self, lane: &Lane) -> Vec<Byte> {
        let number = lane.bits().ok().and_then(|bits| split(Quad::from_bits(bits.try_into().ok()?)));
        let Some([high, low]) = number else { return vec![Byte::Vague(Nondeterministic::Unspecified); 16] };
        let mut bytes = [high, low].map(|it| self.encode_lane(&Lane::number(it.to_bits()), DOUBLE)).concat();
        if low.is_zero() {
            bytes[if self.layout.is_big_endian { 8 } else { 15 }] = SIGN_OF_ZERO;
        }
        bytes
    }

    pub(super) fn decode_pair(&self, bytes: &[Byte]) -> Result<Lane, Nondeterministic> {
        let bytes: Vec<_> = bytes.iter().map(|&it| if it == SIGN_OF_ZERO { Byte::Bits(0) } else { it }).collect();
        let half = |bytes| Ok(u128::try_from(self.decode_lane(bytes, DOUBLE)?.bits()?).unwrap_or_default());
        Ok(from_bits(half(&bytes[..8])? | half(&bytes[8..])? << 64))
    }
}
