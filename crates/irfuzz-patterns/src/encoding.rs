//! The ways in which a table writes a number.

use serde::{Deserialize, Serialize};

use crate::DecodeError;

/// The number of a type that depends on the hardware mode is this and its index. No real type has so high a number.
pub const BY_MODE: u16 = 0xff00;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Encoding {
    U8,
    I8,
    U16,
    U32,
    I64,
    /// ULEB128
    Varint,
    /// SLEB128
    Sleb,
    /// A varint with the sign in bit 0 and the magnitude above it.
    Rotated,
    /// One byte, which is read as an offset from [`BY_MODE`].
    Mode,
}

impl Encoding {
    /// In bytes, if it is fixed.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::U8 | Self::I8 | Self::Mode => Some(1),
            Self::U16 => Some(2),
            Self::U32 => Some(4),
            Self::I64 => Some(8),
            Self::Varint | Self::Sleb | Self::Rotated => None,
        }
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    pub offset: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0 }
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.bytes.len()
    }

    pub fn error(&self, problem: &'static str) -> DecodeError {
        DecodeError::Malformed { offset: self.offset, problem }
    }

    pub fn read(&mut self, encoding: Encoding) -> Result<i64, DecodeError> {
        if let Some(width) = encoding.width() {
            let bytes = self.bytes.get(self.offset..self.offset + width).ok_or(self.error("it ends too early"))?;
            self.offset += width;
            let value = bytes.iter().rev().fold(0, |high, &byte| high << 8 | i64::from(byte));
            return Ok(match encoding {
                Encoding::I8 => (value as i8).into(),
                Encoding::Mode => i64::from(BY_MODE) + value,
                _ => value,
            });
        }
        let (value, bits) = self.groups_of_seven()?;
        Ok(match encoding {
            Encoding::Sleb if bits < 64 => (value << (64 - bits)) as i64 >> (64 - bits),
            Encoding::Rotated if value == 1 => i64::MIN,
            Encoding::Rotated if value & 1 == 1 => -((value >> 1) as i64),
            Encoding::Rotated => (value >> 1) as i64,
            _ => value as i64,
        })
    }

    /// The value, and how many bits were given.
    fn groups_of_seven(&mut self) -> Result<(u64, u32), DecodeError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read(Encoding::U8)? as u64;
            value |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((value, shift + 7));
            }
        }
        Err(self.error("a number is too long"))
    }
}

#[cfg(test)]
mod tests {
    use super::{Encoding::*, *};

    #[test]
    fn the_two_signed_encodings_differ() {
        let read = |encoding, bytes: &[u8]| Reader::new(bytes).read(encoding).unwrap();
        assert_eq!([read(Rotated, &[3]), read(Rotated, &[4]), read(Rotated, &[1])], [-1, 2, i64::MIN]);
        assert_eq!([read(Sleb, &[0x7f]), read(Sleb, &[0xc0, 0]), read(Sleb, &[0x80, 0x7f])], [-1, 64, -128]);
        assert_eq!([read(Varint, &[0x80, 0x7f]), read(U16, &[1, 2]), read(I8, &[0xfe])], [16256, 513, -2]);
    }
}
