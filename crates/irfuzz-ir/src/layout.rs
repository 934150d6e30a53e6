//! A target's data layout.

use crate::{AddressSpace, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataLayout {
    text: Text,
    pub stack_space: AddressSpace,
    pub program_space: AddressSpace,
    pub global_space: AddressSpace,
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
