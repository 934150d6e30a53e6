//! A target's data layout.

use std::collections::BTreeMap;

use crate::{AddressSpace, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataLayout {
    text: Text,
    pub stack_space: AddressSpace,
    pub program_space: AddressSpace,
    pub global_space: AddressSpace,
    pub is_big_endian: bool,
    /// The ABI alignments that the layout names, in bytes, by the letter of a kind of type and its width.
    alignments: Vec<(char, u64, u64)>,
    /// The width of a pointer, in each address space that the layout names.
    pointers: Vec<(AddressSpace, u32)>,
}

impl DataLayout {
    /// Parts that we have no use for, or do not know, are passed over.
    pub fn new(text: &str) -> Self {
        let mut layout = Self { text: text.into(), ..Self::default() };
        for part in text.split('-') {
            let mut fields = part.split(':');
            let Some((letter, digits)) = fields.next().and_then(|head| head.split_at_checked(1)) else { continue };
            let space = AddressSpace(digits.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0));
            match letter {
                "E" => layout.is_big_endian = true,
                "i" | "f" | "v" | "a" => {
                    let align = fields.next().and_then(|bits| bits.parse::<u64>().ok()).map_or(1, |bits| bits / 8);
                    layout.alignments.extend(letter.chars().map(|kind| (kind, space.0.into(), align.max(1))));
                }
                "A" => layout.stack_space = space,
                "P" => layout.program_space = space,
                "G" => layout.global_space = space,
                "p" => layout.pointers.extend(fields.next().and_then(|bits| Some((space, bits.parse().ok()?)))),
                _ => {}
            }
        }
        layout
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn pointer_bits(&self, space: AddressSpace) -> u32 {
        let named = |wanted| self.pointers.iter().find(|(space, _)| *space == wanted).map(|(_, bits)| *bits);
        named(space).or(named(AddressSpace(0))).unwrap_or(64)
    }

    /// In bytes. Gives `None` if the layout does not name it.
    pub fn stack_align(&self) -> Option<u64> {
        self.text.split('-').find_map(|part| part.strip_prefix('S')?.parse::<u64>().ok()).map(|bits| bits / 8)
    }

    /// An integer is aligned like the next width that has a rule, or else like the widest.
    pub(crate) fn int_align(&self, bits: u64) -> u64 {
        let named = self.alignments.iter().filter(|(kind, ..)| *kind == 'i').map(|&(_, bits, align)| (bits, align));
        let rules: BTreeMap<_, _> = [(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)].into_iter().chain(named).collect();
        rules.range(bits..).next().or(rules.last_key_value()).map_or(1, |(_, align)| *align)
    }

    /// The alignment of a floating-point number (`f`), a vector (`v`) or an aggregate (`a`, with no bits).
    pub(crate) fn align(&self, kind: char, bits: u64) -> u64 {
        let named = self.alignments.iter().find(|rule| (rule.0, rule.1) == (kind, bits));
        named.map_or(bits.div_ceil(8).next_power_of_two(), |(.., align)| *align)
    }

    /// Every address space that the layout mentions.
    pub fn address_spaces(&self) -> Vec<AddressSpace> {
        let mut spaces = vec![AddressSpace(0), self.stack_space, self.program_space, self.global_space];
        spaces.extend(self.pointers.iter().map(|(space, _)| space));
        spaces.sort();
        spaces.dedup();
        spaces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_spaces_and_pointer_widths_are_read() {
        let layout = DataLayout::new("e-p:32:32-p3:16:16-pu7:160:256-i64:64-A5-G1");
        assert_eq!(layout.address_spaces(), [0, 1, 3, 5, 7].map(AddressSpace));
        assert_eq!([0, 3, 4, 7].map(|space| layout.pointer_bits(AddressSpace(space))), [32, 16, 32, 160]);
        assert_eq!(DataLayout::new("").pointer_bits(AddressSpace(0)), 64);
    }
}
