//! Joins the instructions that a VLIW processor runs at once. Hexagon is the only one that LLVM can assemble for.

use std::sync::LazyLock;

use irfuzz_llvm::Disassembled;
use regex::{Captures, Regex};

const WORD_BYTES: usize = 4;
/// The *parse bits* of a word that is not the last of its packet. In the first two words, the second value also says
/// that the packet ends a hardware loop.
const MORE: u8 = 0b01;
const MORE_AND_END_OF_LOOP: u8 = 0b10;

/// Gives one entry for each packet, with a line for each instruction, sorted, and a last line that closes the packet.
/// Depending on its version, LLVM's disassembler gives whole packets or single words.
pub fn in_packets(backend: &str, section: &[u8], instructions: &[Disassembled]) -> Vec<Disassembled> {
    if backend != "Hexagon" {
        return instructions.into();
    }
    let parse_bits = |word: &[u8]| word[1] >> 6;
    let words = |start: usize, end: usize| section[start..end.min(section.len())].chunks_exact(WORD_BYTES);
    let goes_on = |it: &Disassembled| {
        let last = words(it.bytes.start, it.bytes.end).next_back();
        last.is_some_and(|word| matches!(parse_bits(word), MORE | MORE_AND_END_OF_LOOP))
    };
    let join = |packet: &[Disassembled]| {
        let bytes = packet[0].bytes.start..packet[packet.len() - 1].bytes.end;
        // The mark of a loop's end follows whichever instruction is printed last.
        let lines = packet.iter().flat_map(|it| it.text.lines()).filter_map(|line| line.split(":endloop").next());
        let mut lines =
            Vec::from_iter(lines.map(|line| with_unsigned_constant(line.trim())).filter(|line| !line.is_empty()));
        lines.sort();
        let loops =
            words(bytes.start, bytes.end).enumerate().filter(|(_, word)| parse_bits(word) == MORE_AND_END_OF_LOOP);
        let loops = String::from_iter(loops.map(|(number, _)| format!(" :endloop{number}")));
        if lines.iter().any(|line| line != "nop") || !loops.is_empty() {
            lines.push(format!("}}{loops}"));
        }
        Disassembled { bytes, text: lines.join("\n") }
    };
    instructions.chunk_by(|instruction, _| goes_on(instruction)).map(join).collect()
}

/// An extended constant has 32 bits, which one encoding prints as signed and another as unsigned.
fn with_unsigned_constant(line: &str) -> String {
    static NEGATIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"##(-\d+)").expect("it is valid"));
    let unsigned = |groups: &Captures| match groups[1].parse::<i32>() {
        Ok(value) => format!("##{}", value.cast_unsigned()),
        Err(_) => groups[0].into(),
    };
    NEGATIVE.replace(line, unsigned).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each instruction has its parse bits.
    fn packets(backend: &str, instructions: [(u8, &str); 2]) -> Vec<String> {
        let section = instructions.map(|(bits, _)| [0, bits << 6, 0, 0]).concat();
        let word = |at: usize| Disassembled { bytes: at * 4..at * 4 + 4, text: instructions[at].1.into() };
        in_packets(backend, &section, &[word(0), word(1)]).into_iter().map(|it| it.text).collect()
    }

    #[test]
    fn order_is_free_only_within_a_packet() {
        assert_eq!(packets("Hexagon", [(1, "r2 = r3"), (3, "r0 = r1")]), ["r0 = r1\nr2 = r3\n}"]);
        assert_eq!(packets("Hexagon", [(3, "r2 = r3"), (3, "r0 = r1")]), ["r2 = r3\n}", "r0 = r1\n}"]);
        assert_eq!(packets("Hexagon", [(2, "r2 = r3"), (3, "nop")]), ["nop\nr2 = r3\n} :endloop0"]);
        assert_eq!(packets("BPF", [(1, "r2 = r3"), (3, "r0 = r1")]), ["r2 = r3", "r0 = r1"]);
    }

    #[test]
    fn an_extended_constant_has_one_spelling() {
        assert_eq!(with_unsigned_constant("r5 = ##-956301312"), "r5 = ##3338665984");
        assert_eq!(with_unsigned_constant("r5 = #-1"), "r5 = #-1");
    }
}
