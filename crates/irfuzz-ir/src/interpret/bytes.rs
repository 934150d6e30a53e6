//! How values lie in memory.

use num_bigint::Sign;

use super::{
    Byte, Lane, Machine, Nondeterministic, Pointer, Value,
    casts::regroup,
    floats,
    machine::members,
    open_bytes::StoredLanes,
    value::{Computed, unspecified_if},
};
use crate::{BigInt, FloatKind, Scalar, Type};

impl Machine {
    /// As many bytes as a store writes. The lanes of `ty` may be wider than those of the value.
    pub fn encode(&self, value: &Value, ty: &Type) -> Vec<Byte> {
        self.encode_keeping(value, ty, &mut StoredLanes::default())
    }

    pub(super) fn encode_keeping(&self, value: &Value, ty: &Type, stored: &mut StoredLanes) -> Vec<Byte> {
        let size = self.size(ty) as usize;
        let Some(scalar) = ty.scalar() else {
            let mut bytes = vec![Byte::Vague(Nondeterministic::Unspecified); size];
            let Value::Members(values) = value else { return bytes };
            for (index, (value, member)) in values.iter().zip(members(ty)).enumerate() {
                let start = self.offset(ty, index as u64) as usize;
                let part = self.encode_keeping(value, member, stored);
                bytes[start..start + part.len()].copy_from_slice(&part);
            }
            return bytes;
        };
        let bits = self.bits(scalar);
        if bits.is_multiple_of(8) {
            let encode = |lane: &Lane| match lane {
                Lane::OneOf(_) | Lane::Symbolic(_) | Lane::Between(_) => {
                    self.encode_open(lane, value.scalar(), scalar, stored)
                }
                _ => self.encode_lane(lane, scalar),
            };
            let mut bytes: Vec<_> = value.lanes().iter().flat_map(encode).collect();
            self.mark_addends(value, &mut bytes);
            return bytes;
        }
        let packed = regroup(value.lanes(), bits, 8, size, self.layout.is_big_endian);
        let byte = |(index, lane): (usize, &Lane)| match lane.index() {
            Ok(bits) => self.packed_byte(ty, index, bits as u8),
            Err(nondeterministic) => Byte::Vague(nondeterministic),
        };
        packed.iter().enumerate().map(byte).collect()
    }

    /// A ragged number has its padding at the top, on every target. LLVM does not say where a vector has it.
    fn packed_byte(&self, ty: &Type, index: usize, bits: u8) -> Byte {
        let width = ty.scalar_bits().unwrap_or(0) * self.lane_count(ty) as u32;
        let top = if self.layout.is_big_endian { 0 } else { width as usize / 8 };
        match width % 8 {
            0 => Byte::Bits(bits),
            _ if ty.is_vector() => Byte::Ragged { bits, mask: 0, width },
            spare => Byte::Ragged { bits, mask: if index == top { (1 << spare) - 1 } else { u8::MAX }, width },
        }
    }

    pub(super) fn encode_lane(&self, lane: &Lane, scalar: Scalar) -> Vec<Byte> {
        if scalar == Scalar::Float(FloatKind::PpcFp128) {
            return self.encode_pair(lane);
        }
        let size = self.bits(scalar) as usize / 8;
        let byte = |index: usize| match (lane, scalar) {
            (&Lane::Nan { is_quiet }, Scalar::Float(kind)) => Byte::Nan { kind, is_quiet, index: index as u8 },
            (&Lane::Pointer(pointer), Scalar::Pointer(_)) => Byte::Pointer { pointer, index: index as u8 },
            _ => Byte::Vague(lane.bits().err().unwrap_or(Nondeterministic::Unspecified)),
        };
        match lane {
            Lane::Bits(bits) => self.in_order(bits, size).into_iter().map(Byte::Bits).collect(),
            _ => (0..size).map(byte).collect(),
        }
    }

    pub(super) fn number_of(&self, bytes: &[u8]) -> BigInt {
        let read = if self.layout.is_big_endian { BigInt::from_bytes_be } else { BigInt::from_bytes_le };
        read(Sign::Plus, bytes)
    }

    pub(super) fn in_order(&self, bits: &BigInt, size: usize) -> Vec<u8> {
        let (_, mut bytes) = bits.to_bytes_le();
        bytes.resize(size, 0);
        if self.layout.is_big_endian {
            bytes.reverse();
        }
        bytes
    }

    /// There must be as many bytes as a store writes.
    pub fn decode(&self, bytes: &[Byte], ty: &Type) -> Value {
        self.decode_recalling(bytes, ty, &StoredLanes::default())
    }

    pub(super) fn decode_recalling(&self, bytes: &[Byte], ty: &Type, stored: &StoredLanes) -> Value {
        let Some(scalar) = ty.scalar() else {
            let member = |(index, member): (usize, &Type)| {
                let start = self.offset(ty, index as u64) as usize;
                self.decode_recalling(&bytes[start..][..self.size(member) as usize], member, stored)
            };
            return Value::Members(members(ty).enumerate().map(member).collect());
        };
        let bits = self.bits(scalar);
        if bits.is_multiple_of(8) {
            let lane =
                |bytes| self.recall(bytes, scalar, stored).unwrap_or_else(|| self.decode_lane(bytes, scalar).into());
            return Value::Lanes(scalar, bytes.chunks(bits as usize / 8).map(lane).collect());
        }
        let lane = |(index, byte): (usize, &Byte)| match *byte {
            Byte::Bits(bits) | Byte::Ragged { bits, .. } if *byte == self.packed_byte(ty, index, bits) => {
                Lane::number(bits)
            }
            other => Lane::Vague(other.nondeterminism()),
        };
        let packed: Vec<_> = bytes.iter().enumerate().map(lane).collect();
        Value::Lanes(scalar, regroup(&packed, 8, bits, self.lane_count(ty), self.layout.is_big_endian))
    }

    pub(super) fn decode_lane(&self, bytes: &[Byte], scalar: Scalar) -> Computed {
        let whole = match (bytes[0], scalar) {
            (_, Scalar::Float(FloatKind::PpcFp128)) => return self.decode_pair(bytes),
            (Byte::Nan { is_quiet, .. }, Scalar::Float(_)) => Lane::Nan { is_quiet },
            (Byte::Pointer { pointer, .. }, Scalar::Pointer(_)) => Lane::Pointer(pointer),
            _ => {
                let plain = |byte: &Byte| if let Byte::Bits(bits) = byte { Some(*bits) } else { None };
                return match bytes.iter().map(plain).collect::<Option<Vec<_>>>() {
                    Some(plain) => Ok(self.lane_of(scalar, self.number_of(&plain))),
                    None => self.decode_open(bytes, scalar),
                };
            }
        };
        unspecified_if(self.encode_lane(&whole, scalar) != bytes).map(|()| whole)
    }

    /// One of the values that a byte may have in real memory, if something is known of it.
    pub fn realise(&self, byte: Byte, address: impl Fn(Pointer) -> Option<u64>) -> Option<u8> {
        let (whole, bits, index) = match byte {
            Byte::Partial { bits: 0, mask: 0, .. } | Byte::Addend { .. } | Byte::Vague(_) => return None,
            Byte::Bits(bits) | Byte::Ragged { bits, .. } | Byte::Partial { bits, .. } => return Some(bits),
            Byte::OneOf { choices, .. } => return Some(choices[0]),
            Byte::Nan { kind, is_quiet, index } => (floats::nan_bits(kind, is_quiet).into(), kind.bits(), index),
            Byte::Pointer { pointer, index } => {
                (address(pointer)?.into(), self.layout.pointer_bits(Default::default()), index)
            }
        };
        self.in_order(&whole, bits as usize / 8).get(usize::from(index)).copied()
    }
}
