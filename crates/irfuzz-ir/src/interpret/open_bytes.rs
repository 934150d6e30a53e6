//! How a lane lies in memory if it has more than one right value.

use rustc_hash::FxHashMap;

use super::{
    Byte, Lane, LaneOrigin, Machine, Value,
    byte::{alternatives, padded},
    known_bits::{KnownBits, low_bits},
    symbolic::hash_of,
    value::{Computed, UNSPECIFIED},
};
use crate::{FloatKind, Scalar};

/// The lanes that say more than their bytes do, by [`LaneOrigin::id`].
pub(super) type StoredLanes = FxHashMap<u64, Lane>;

impl Machine {
    /// The lane has the type `own`, and is stored as a `scalar`. Nothing is known of the bits that this adds.
    pub(super) fn encode_open(&self, lane: &Lane, own: Scalar, scalar: Scalar, stored: &mut StoredLanes) -> Vec<Byte> {
        let size = self.bits(scalar) as usize / 8;
        let is_pair = scalar == Scalar::Float(FloatKind::PpcFp128);
        let mut bytes = match (lane, lane.known_bits()) {
            (Lane::OneOf(lanes), _) if own == scalar => return self.encode_alternatives(lanes, scalar),
            (Lane::Between(ends), _) => self.encode_interval(**ends),
            (_, Ok(_)) if is_pair => vec![Byte::UNDEF; size],
            (_, Ok(known)) => {
                let mask = low_bits(self.bits(own).into()) & !known.unknown;
                let bytes = self.in_order(&known.ones, size).into_iter().zip(self.in_order(&mask, size));
                bytes.map(|(bits, mask)| Byte::Partial { bits, mask, origin: None }).collect()
            }
            (_, Err(_)) => self.encode_lane(&UNSPECIFIED, scalar),
        };
        if let Ok(size) = u16::try_from(size)
            && own == scalar
            && !lane.is_nondeterministic()
        {
            let id = hash_of(lane);
            stored.insert(id, lane.clone());
            for (index, byte) in (0..size).zip(&mut bytes) {
                if let Byte::Partial { origin, .. } = byte {
                    *origin = Some(LaneOrigin { id, index, size, is_fixed: lane.is_fixed_symbol() });
                }
            }
        }
        bytes
    }

    fn encode_alternatives(&self, lanes: &[Lane], scalar: Scalar) -> Vec<Byte> {
        let rows: Vec<_> = lanes.iter().map(|lane| self.encode_lane(lane, scalar)).collect();
        let size = rows[0].len();
        let column = |index: usize| rows.iter().map(move |row| row[index]);
        let correlated = |index: usize| {
            let values = column(index).map(|byte| if let Byte::Bits(bits) = byte { Some(bits) } else { None });
            let choices = padded(&values.collect::<Option<Vec<_>>>()?);
            Some(Byte::OneOf { choices, index: index.try_into().ok()?, size: size.try_into().ok()? })
        };
        let apart = || (0..size).filter_map(|index| column(index).reduce(Byte::join)).collect();
        (0..size).map(correlated).collect::<Option<_>>().unwrap_or_else(apart)
    }

    /// Records in the bytes of a vector what its lanes add up to, if only that is known.
    pub(super) fn mark_addends(&self, value: &Value, bytes: &mut [Byte]) {
        let (Some(total), Ok(lanes @ 1..)) = (value.total(), u16::try_from(value.lanes().len())) else { return };
        let totals = self.in_order(&total, bytes.len() / usize::from(lanes));
        let vector = hash_of(value.lanes()) as u16;
        for (place, lane) in (0..lanes).zip(bytes.chunks_mut(totals.len())) {
            for (byte, &total) in lane.iter_mut().zip(&totals) {
                if let Byte::Partial { mask: 0, origin: Some(origin), .. } = *byte {
                    *byte = Byte::Addend { total, place, lanes, vector, origin };
                }
            }
        }
    }

    /// The lane that these bytes were stored from, if they are all of it.
    pub(super) fn recall(&self, bytes: &[Byte], scalar: Scalar, stored: &StoredLanes) -> Option<Lane> {
        let first = bytes[0].origin().filter(|it| usize::from(it.size) == bytes.len())?;
        let is_whole = (0..).zip(bytes).all(|(index, byte)| byte.origin() == Some(LaneOrigin { index, ..first }));
        // A pair of doubles is not held as its bits.
        let suits = |lane: &&Lane| matches!(lane, Lane::Between(_)) == (scalar == Scalar::Float(FloatKind::PpcFp128));
        stored.get(&first.id).filter(|lane| is_whole && suits(lane)).cloned()
    }

    /// For bytes that are not all plain bits.
    pub(super) fn decode_open(&self, bytes: &[Byte], scalar: Scalar) -> Computed {
        if let Some(values) = alternatives(bytes) {
            return Ok(Lane::one_of(values.map(|it| self.lane_of(scalar, self.number_of(&it)))));
        }
        let known = |byte: &Byte| match byte {
            Byte::Bits(_) | Byte::OneOf { .. } | Byte::Partial { .. } | Byte::Addend { .. } => {
                Ok(byte.known_bits().map_or((0, u8::MAX), |(bits, mask)| (bits, !mask)))
            }
            _ => Err(byte.nondeterminism()),
        };
        let (ones, unknown): (Vec<_>, Vec<_>) = bytes.iter().map(known).collect::<Result<_, _>>()?;
        Ok(self.reinterpret(
            scalar,
            &Lane::symbolic(KnownBits::new(self.number_of(&ones), self.number_of(&unknown)), None),
        ))
    }
}
