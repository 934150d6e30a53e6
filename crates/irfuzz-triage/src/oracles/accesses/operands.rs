//! Reads the memory operands in printed machine IR, such as `(volatile load (s32) from %ir.p + 4)`.

use std::sync::LazyLock;

use irfuzz_ir::{AddressSpace, DataLayout};
use regex::Regex;

/// An operand that both loads and stores says `on`, and does not match.
const OPERAND: &str = r#"(?x)
    \( (?<flags> (?: [^()]* | syncscope\([^()]*\) )* )
    \( <? (?: (?<lanes> \d+) \ x\  )? (?<kind> [a-z]+) (?<number> \d+) >? \)
    \  (?<direction> from | into)
    \  (?<pointer> `[^`]*` | @"[^"]*" | [^\s,)]+ )"#;
const ORDERING_WORDS: [&str; 6] = ["volatile", "unordered", "monotonic", "acquire", "release", "seq_cst"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

#[derive(Debug, PartialEq, Eq)]
pub struct MemoryOperand {
    pub direction: Direction,
    pub bits: u32,
    /// As the IR spells it, such as `%a0` or `@g`. Passes on IR make up names of their own.
    pub pointer: String,
    /// Whether it is volatile or atomic.
    pub is_ordered: bool,
}

pub fn memory_operands(machine_code: &str, layout: &DataLayout) -> Vec<MemoryOperand> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(OPERAND).expect("it is valid"));
    // The head of a bundle repeats the operands of its instructions.
    let instructions = machine_code.lines().filter(|line| !line.ends_with('{'));
    let lists = instructions.filter_map(|line| Some(line.split_once(" :: ")?.1));
    let operands = lists.flat_map(|list| PATTERN.captures_iter(list)).filter_map(|groups| {
        let number = groups["number"].parse().ok()?;
        let lane_bits = if &groups["kind"] == "p" { layout.pointer_bits(AddressSpace(number)) } else { number };
        let lanes: u32 = groups.name("lanes").map_or(Some(1), |it| it.as_str().parse().ok())?;
        Some(MemoryOperand {
            direction: if &groups["direction"] == "from" { Direction::Load } else { Direction::Store },
            bits: lanes.checked_mul(lane_bits)?,
            pointer: groups["pointer"].replacen("%ir.", "%", 1),
            is_ordered: groups["flags"].split(' ').any(|word| ORDERING_WORDS.contains(&word)),
        })
    });
    operands.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operand_is_read_once_with_its_width_and_its_pointer() {
        let code = r#"
  BUNDLE implicit $r0 :: (volatile store (s32) into %ir.v0) {
    STORE $r0 :: (volatile store (s32) into %ir.v0)
  }
  PAIR $x0 :: (load syncscope("agent") acquire (p0) from @g + 8, align 4), (load (<2 x s8>) from %ir.a1)
  SWAP $x0 :: (volatile load store seq_cst (s32) on %ir.a1)"#;
        let operands = memory_operands(code, &DataLayout::default());
        let read = Vec::from_iter(operands.iter().map(|it| (it.direction, it.bits, &*it.pointer, it.is_ordered)));
        let expected = [
            (Direction::Store, 32, "%v0", true),
            (Direction::Load, 64, "@g", true),
            (Direction::Load, 16, "%a1", false),
        ];
        assert_eq!(read, expected);
    }
}
