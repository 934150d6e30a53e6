//! How a `ppc_fp128` lies in memory.

use rustc_apfloat::{Float, ieee::Quad};

use super::{
    Byte, Lane, Machine, Nondeterministic,
    double_double::{from_bits, nearest_pair, split},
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

    /// Of each double, the leading bits are known that it has at both ends. The others are those of the middle.
    pub(super) fn encode_interval(&self, ends: [u128; 2]) -> Vec<Byte> {
        let [least, most] = ends.map(Quad::from_bits);
        let middle = (least + most).value.scalbn(-1);
        let [least, most, middle] = [least, most, middle].map(|it| nearest_pair(it).map(|it| it.to_bits() as u64));
        let common = |half: usize| !u64::MAX.unbounded_shr((least[half] ^ most[half]).leading_zeros());
        let masks = [common(0), if least[0] == most[0] { common(1) } else { 0 }];
        let bytes = |halves: [u64; 2]| halves.into_iter().flat_map(|half| self.in_order(&half.into(), 8));
        bytes(middle).zip(bytes(masks)).map(|(bits, mask)| Byte::Partial { bits, mask, origin: None }).collect()
    }

    pub(super) fn decode_pair(&self, bytes: &[Byte]) -> Result<Lane, Nondeterministic> {
        let bytes: Vec<_> = bytes.iter().map(|&it| if it == SIGN_OF_ZERO { Byte::Bits(0) } else { it }).collect();
        let half = |bytes| Ok(u128::try_from(self.decode_lane(bytes, DOUBLE)?.bits()?).unwrap_or_default());
        Ok(from_bits(half(&bytes[..8])? | half(&bytes[8..])? << 64))
    }
}
