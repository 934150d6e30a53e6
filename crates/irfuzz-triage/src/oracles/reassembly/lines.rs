//! Compares the instructions of two sections, and allows for what another encoding of one instruction brings about:
//! other offsets in the branches across it, and other padding after it.

use std::{mem::take, ops::Range, sync::LazyLock};

use irfuzz_llvm::Disassembled;
use regex::Regex;

const BYTES_IN_A_LINE: usize = 16;
/// A branch counts its offset from a place that is at most this far from its own end.
const LARGEST_BIAS: i64 = 16;
/// IR allows no more.
const LARGEST_ALIGNMENT: usize = 1 << 32;
/// The instructions that assemblers pad code with. AMDGPU's `s_nop` with another count is a wait.
const FILLER: &str = r"^(?:(?:(?:data16|cs) )*nop[wlr]?(?: .*)?|nop\.w|c\.nop|s_nop 0)$";

/// An instruction, or some other bytes.
pub struct Line {
    bytes: Range<usize>,
    text: String,
    /// The `nop`s before it, which may be padding.
    nops: Vec<String>,
    nop_bytes: usize,
}

/// A section's instructions, and then the bytes that were not decoded. The last line marks the end.
pub fn lines(section: &[u8], instructions: &[Disassembled]) -> Vec<Line> {
    static IS_FILLER: LazyLock<Regex> = LazyLock::new(|| Regex::new(FILLER).expect("it is valid"));
    let mut lines = Vec::new();
    let mut nops = Vec::new();
    let mut nop_bytes = 0;
    let end = instructions.last().map_or(0, |last| last.bytes.end).min(section.len());
    let data = section[end..].chunks(BYTES_IN_A_LINE);
    let data = data.map(|line| Disassembled { bytes: end..section.len(), text: format!(".byte {line:02x?}") });
    let last = Disassembled { bytes: section.len()..section.len(), text: ".end".into() };
    for Disassembled { bytes, text } in instructions.iter().cloned().chain(data).chain([last]) {
        if !text.is_empty() && text.lines().all(|it| IS_FILLER.is_match(it)) {
            nops.push(text);
            nop_bytes += bytes.len();
            continue;
        }
        // X86's `st(0)` and `st` are one register, and each encoding of `fmul st, st` spells it differently.
        for text in text.lines().map(|it| it.replace("st(0)", "st")) {
            lines.push(Line { bytes: bytes.clone(), text, nops: take(&mut nops), nop_bytes: take(&mut nop_bytes) });
        }
    }
    lines
}

/// Whether each line starts at the same offset in both.
pub fn have_same_layout(one: &[Line], other: &[Line]) -> bool {
    one.iter().map(|line| &line.bytes).eq(other.iter().map(|line| &line.bytes))
}

/// The text of each list. The two are equal if the lists differ only in their encodings.
pub fn texts(one: &[Line], other: &[Line]) -> [Vec<String>; 2] {
    let mut others = Vec::new();
    for (at, line) in other.iter().enumerate() {
        let twin = one.get(at);
        let has_same_text = twin.is_some_and(|it| it.text == line.text || shared_target(one, other, at).is_some());
        others.extend(twin.filter(|twin| is_same_padding(twin, line)).unwrap_or(line).nops.clone());
        others.push(twin.filter(|_| has_same_text).unwrap_or(line).text.clone());
    }
    [one.iter().flat_map(|line| line.nops.iter().chain([&line.text]).cloned()).collect(), others]
}

/// Whether the `nop`s before two lines fill the same room, or are what one alignment asks for at each one's offset.
fn is_same_padding(one: &Line, other: &Line) -> bool {
    let longest = one.nop_bytes.max(other.nop_bytes);
    let is_aligned = |line: &Line, alignment: usize| {
        let lacking = line.bytes.start.next_multiple_of(alignment) - line.bytes.start;
        // An alignment may have a limit, beyond which it adds nothing.
        lacking == 0 || line.nop_bytes == 0 && lacking > longest
    };
    let mut alignments = (0..=LARGEST_ALIGNMENT.ilog2()).map(|power| 1 << power).filter(|&it| it > longest);
    one.nop_bytes == other.nop_bytes || alignments.any(|it| is_aligned(one, it) && is_aligned(other, it))
}

/// The line that the branches at this place of both lists lead to, if it is the same one.
fn shared_target(one: &[Line], other: &[Line], at: usize) -> Option<usize> {
    let (head, offset) = split_offset(&one[at].text)?;
    let (other_head, other_offset) = split_offset(&other[at].text)?;
    // A branch may lead to a line, or to the `nop`s before it.
    let biases = |lines: &[Line], target: usize, offset: i64| {
        let Line { bytes, nop_bytes, .. } = &lines[target];
        let edges = [lines[at].bytes.start, lines[at].bytes.end];
        [bytes.start, bytes.start - nop_bytes]
            .map(|start| edges.map(|edge| start as i64 - edge as i64 - offset))
            .concat()
    };
    let leads_to = |target: &usize| {
        let mut pairs = biases(one, *target, offset).into_iter().zip(biases(other, *target, other_offset));
        pairs.any(|(bias, other_bias)| bias == other_bias && bias.abs() <= LARGEST_BIAS)
    };
    (0..one.len().min(other.len())).filter(|_| head == other_head).find(leads_to)
}

/// The text before the number that ends an instruction, and that number.
fn split_offset(text: &str) -> Option<(&str, i64)> {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.*?[ #.])([+-]?)(0x|)([0-9a-f]+)$").expect("it is valid"));
    let (_, [head, sign, prefix, digits]) = PARTS.captures(text)?.extract();
    Some((head, i64::from_str_radix(&format!("{sign}{digits}"), if prefix.is_empty() { 10 } else { 16 }).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each instruction has its size.
    fn are_equal(one: &[(usize, &str)], other: &[(usize, &str)]) -> bool {
        let listing = |instructions: &[(usize, &str)]| {
            let place = |end: &mut usize, &(size, text): &(usize, &str)| {
                *end += size;
                Some(Disassembled { bytes: *end - size..*end, text: text.into() })
            };
            let section = vec![0; instructions.iter().map(|(size, _)| size).sum()];
            lines(&section, &Vec::from_iter(instructions.iter().scan(0, place)))
        };
        let [one, other] = texts(&listing(one), &listing(other));
        one == other
    }

    #[test]
    fn only_a_branch_across_a_shorter_encoding_may_have_another_number() {
        let direct = [(4, "beqz a0, 12"), (4, "mv a1, a2"), (4, "li a0, 70"), (4, "j -0xc")];
        for (immediate, branch, is_equal) in
            [("li a0, 70", "j -0xa", true), ("li a0, 71", "j -0xa", false), ("li a0, 70", "j -0x8", false)]
        {
            let assembled = [(4, "beqz a0, 10"), (2, "mv a1, a2"), (4, immediate), (4, branch)];
            assert_eq!(are_equal(&direct, &assembled), is_equal, "{assembled:?}");
        }
    }

    #[test]
    fn only_padding_may_have_other_nops() {
        let padded = [(5, "push 1"), (3, "nopl (%rax)"), (1, "ret")];
        assert!(are_equal(&padded, &[(5, "push 1"), (1, "nop"), (2, "nop"), (1, "ret")]));
        assert!(are_equal(&padded, &[(2, "push 1"), (6, "nopw (%rax,%rax)"), (1, "ret")]));
        assert!(!are_equal(&padded, &[(5, "push 1"), (1, "ret")]));
        assert!(!are_equal(&[(4, "jr $ra"), (4, "nop"), (4, "sync")], &[(4, "jr $ra"), (4, "sync"), (4, "nop")]));
        assert!(!are_equal(&[(4, "s_nop 0")], &[(4, "s_nop 3")]));
    }
}
