//! A *detour* sends a loaded library another way at one place, to see what comes of that. The file stays as it is.

use iced_x86::{Decoder, DecoderOptions};
use serde::{Deserialize, Serialize};

use crate::{Error, Library, memory};

/// The lowest bit of a conditional jump's opcode negates its condition.
const NEGATION: u8 = 1;
/// `xor eax, eax; xor edx, edx; ret`, which returns false, a null pointer or an empty pair.
const RETURN_NOTHING: [u8; 5] = [0x31, 0xc0, 0x31, 0xd2, 0xc3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Detour {
    /// In the image: a conditional jump, or for `ReturnNothing` the start of a function.
    pub address: u32,
    pub kind: DetourKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DetourKind {
    Invert,
    ReturnNothing,
}

impl Detour {
    /// The bytes that take the place of the first ones of `code`, if the detour suits that.
    fn bytes(self, code: &[u8]) -> Option<Vec<u8>> {
        let jump = Decoder::new(64, code, DecoderOptions::NONE).decode();
        // The opcode's last byte comes just before the distance.
        let length = jump.len().saturating_sub(if jump.is_jcc_short() { 1 } else { 4 });
        match self.kind {
            DetourKind::ReturnNothing => (code.len() >= RETURN_NOTHING.len()).then(|| RETURN_NOTHING.into()),
            DetourKind::Invert if jump.is_jcc_short_or_near() => {
                Some([&code[..length - 1], &[code[length - 1] ^ NEGATION]].concat())
            }
            DetourKind::Invert => None,
        }
    }
}

impl Library {
    /// Does the work with the detours, and then puts the code back as it was.
    ///
    /// # Safety
    /// The library may do anything from now on, so the process must be free to die. None of its code may be running.
    pub unsafe fn with_detours<T>(&self, detours: &[Detour], work: impl FnOnce() -> T) -> Result<T, Error> {
        let segments = self.image().segments();
        let mut changes = Vec::new();
        for detour in detours {
            let old = segments.bytes_from(detour.address as usize);
            let new = detour.bytes(old).ok_or(Error::NoBranch(detour.address))?;
            let start = self.address(detour.address as usize);
            memory::unprotect(start..start + new.len())?;
            changes.push((start as *mut u8, &old[..new.len()], new));
        }
        // SAFETY: a segment has these bytes, and they have just been made writable.
        let write = |start: *mut u8, bytes: &[u8]| unsafe { start.copy_from(bytes.as_ptr(), bytes.len()) };
        changes.iter().for_each(|(start, _, new)| write(*start, new));
        let result = work();
        changes.iter().for_each(|(start, old, _)| write(*start, old));
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::{DetourKind::*, *};

    #[test]
    fn only_a_conditional_jump_is_inverted() {
        let bytes = |kind, code: &[u8]| Detour { address: 0, kind }.bytes(code);
        let (short, near) = (&[0x74, 5], &[0x0f, 0x84, 5, 0, 0, 0]);
        assert_eq!([bytes(Invert, short), bytes(Invert, near)], [Some(vec![0x75]), Some(vec![0x0f, 0x85])]);
        assert_eq!(bytes(Invert, &[0xc3]), None);
    }
}
