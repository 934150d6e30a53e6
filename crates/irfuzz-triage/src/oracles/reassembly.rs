//! Has LLVM write an object file directly, and again by assembling its own assembly, and objects if the two differ.
//!
//! One of the printer, the parser and the encoder is then wrong. Two encodings of the same instructions are no
//! difference, since the assembly cannot say which is meant. Nor is their order, which is free within a VLIW packet.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use anyhow::Result;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker, shell_words};
use regex::Regex;

use super::nondeterminism::varies;
use crate::{
    Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{first_difference, llc_run},
    import,
    object_file::{NamedBytes, relocations, sections},
    signature::Symptom,
};

const NAME: &str = "reassembly";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "writes an object file that differs from its own assembly",
        suits: |_| true,
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

const BYTES_IN_A_LINE: usize = 16;
/// A branch counts its offset from a place that is at most this far from its own end.
const LARGEST_BIAS: i64 = 16;

/// An instruction, or some other bytes.
struct Line {
    bytes: Range<usize>,
    text: String,
}

fn lit_runs(target: &Target) -> Vec<String> {
    let llc = llc_run(target);
    let assembler = shell_words(&target.assembler_args("-"));
    let filter = "/^(Contents|Disassembly)/ { skip = /^Contents.*(text|tab|rel|note|attributes)/ } !skip && !/nop/";
    let dump = format!("llvm-objdump -d -r -s --no-show-raw-insn --no-leading-addr - | awk '{filter}'");
    vec![format!("{llc} -filetype=obj | {dump} > %t"), format!("{llc} | llvm-mc {assembler} | {dump} | diff %t -")]
}

fn start(llvm: &Llvm, target: &Target, _: Limits) -> Result<Box<dyn Oracle>> {
    Ok(Box::new(ReassemblyOracle { worker: Worker::start(llvm, target, Instrumentation::Off)? }))
}

struct ReassemblyOracle {
    worker: Worker,
}

impl Oracle for ReassemblyOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    /// Other oracles object when LLVM cannot make one of the objects.
    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        self.worker.limits = limits;
        let (input, _) = import::with_data_layout(input, self.worker.backend());
        let Outcome::Done(direct) = self.worker.emit(&input, Emit::Object)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        let Outcome::Done(text) = self.worker.emit(&input, Emit::Assembly)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        let Outcome::Done(assembled) = self.worker.assemble(&text)? else {
            return Ok(Verdict::Unchecked("LLVM does not give what it compares".into()));
        };
        Ok(match self.compare_objects(&direct, &assembled)? {
            None => Verdict::Passes,
            Some(_) if varies(&mut self.worker, &input, Emit::Object, &direct)? => {
                Verdict::Unchecked("LLVM does not give what it compares".into())
            }
            Some(report) => Verdict::Fails(report.into()).by_oracle(NAME),
        })
    }
}

impl ReassemblyOracle {
    fn compare_objects(&mut self, direct: &[u8], assembled: &[u8]) -> Result<Option<Report>> {
        let mut others = sections(assembled);
        let mut has_same_bytes = true;
        for (section, is_code) in sections(direct) {
            let twin = others.iter().position(|(other, _)| other.name == section.name);
            let other = twin.map_or(&[][..], |at| others.remove(at).0.bytes);
            if section.bytes != other {
                has_same_bytes = false;
                if let Some(report) = self.compare_sections(&section, other, is_code)? {
                    return Ok(Some(report));
                }
            }
        }
        // Another encoding of one instruction may move every relocation after it.
        Ok(has_same_bytes.then(|| self.compare_relocations(&relocations(direct), &relocations(assembled))).flatten())
    }

    fn compare_relocations(&self, direct: &[String], assembled: &[String]) -> Option<Report> {
        let (kind, _) = unmatched_line(direct, assembled)?.split_once(':')?;
        Some(self.report(&format!("a relocation of {kind}"), "The relocations are", direct, assembled))
    }

    fn compare_sections(&mut self, direct: &NamedBytes, assembled: &[u8], is_code: bool) -> Result<Option<Report>> {
        let [one, other] = texts(&self.lines(direct.bytes, is_code)?, &self.lines(assembled, is_code)?);
        let Some(line) = unmatched_line(&one, &other) else { return Ok(None) };
        let place = match mnemonic(line) {
            Some(mnemonic) if is_code && !line.starts_with('.') => mnemonic,
            _ => direct.name.split(['.', '$']).find(|part| !part.is_empty()).unwrap_or_default(),
        };
        Ok(Some(self.report(place, &format!("The section `{}` is", direct.name), &one, &other)))
    }

    fn report(&self, place: &str, subject: &str, direct: &[String], assembled: &[String]) -> Report {
        let check = "the object differs from the assembled text".into();
        let signature =
            Signature::new(&self.worker.backend().name, Symptom::FailedCheck { check, function: Some(place.into()) });
        let difference = first_difference([("Written directly", direct), ("Assembled", assembled)]);
        Report::new(Class::OfOracle(NAME.into()), signature, format!("{subject} not the same in both. {difference}"))
    }

    /// The instructions as far as they can be decoded, and the other bytes. Padding may be cut into any `nop`s.
    fn lines(&mut self, bytes: &[u8], is_code: bool) -> Result<Vec<Line>> {
        let instructions = match self.worker.disassemble(&[if is_code { bytes } else { &[] }])? {
            Outcome::Done(Some(pieces)) => pieces.concat(),
            // The bytes of code alone cannot tell a wrong instruction from another encoding.
            _ if is_code => return Ok(Vec::new()),
            _ => Vec::new(),
        };
        let end = instructions.last().map_or(0, |last| last.bytes.end).min(bytes.len());
        let data = bytes[end..].chunks(BYTES_IN_A_LINE);
        let data = data.map(|line| Line { bytes: end..bytes.len(), text: format!(".byte {line:02x?}") });
        // X86's `st(0)` and `st` are one register, and each encoding of `fmul st, st` spells it differently.
        let respelt = |text: &str| text.replace("st(0)", "st");
        let parts = instructions.iter().flat_map(|it| it.text.lines().map(|text| (it.bytes.clone(), respelt(text))));
        let code = parts.map(|(bytes, text)| Line { bytes, text }).filter(|line| !line.text.contains("nop"));
        Ok(code.chain(data).collect())
    }
}

/// The first line that one list has more often than the other.
fn unmatched_line<'a>(one: &'a [String], other: &'a [String]) -> Option<&'a String> {
    let mut surplus: HashMap<&str, i64> = HashMap::new();
    for (lines, sign) in [(one, 1), (other, -1)] {
        lines.iter().for_each(|line| *surplus.entry(line).or_default() += sign);
    }
    one.iter().chain(other).find(|line| surplus[line.as_str()] != 0)
}

/// A shorter encoding of one instruction changes the offset in each branch across it. Such a branch gets the same text
/// in both lists.
fn texts(one: &[Line], other: &[Line]) -> [Vec<String>; 2] {
    let is_same_branch = |at: usize| {
        let [(head, offset), (other_head, other_offset)] =
            [split_offset(&one.get(at)?.text)?, split_offset(&other[at].text)?];
        let bias = |lines: &[Line], target: usize, offset: i64| {
            let edges = [lines[at].bytes.start, lines[at].bytes.end];
            edges.map(|edge| lines[target].bytes.start as i64 - edge as i64 - offset)
        };
        let leads_to = |target| {
            let mut pairs = bias(one, target, offset).into_iter().zip(bias(other, target, other_offset));
            pairs.any(|(bias, other_bias)| bias == other_bias && bias.abs() <= LARGEST_BIAS)
        };
        (head == other_head && (0..one.len().min(other.len())).any(leads_to)).then_some(&one[at])
    };
    let differs = |at: &usize| one.get(*at).is_some_and(|line| line.text != other[*at].text);
    let others = (0..other.len()).map(|at| Some(at).filter(differs).and_then(is_same_branch).unwrap_or(&other[at]));
    [one.iter().map(|line| line.text.clone()).collect(), others.map(|line| line.text.clone()).collect()]
}

/// The text before the number that ends an instruction, and that number.
fn split_offset(text: &str) -> Option<(&str, i64)> {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.*?[ #.])([+-]?)(0x|)([0-9a-f]+)$").expect("it is valid"));
    let (_, [head, sign, prefix, digits]) = PARTS.captures(text)?.extract();
    Some((head, i64::from_str_radix(&format!("{sign}{digits}"), if prefix.is_empty() { 10 } else { 16 }).ok()?))
}

/// Some assembly languages put the result's register first.
fn mnemonic(line: &str) -> Option<&str> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let is_name = |word: &&str| word.bytes().take(2).filter(is_letter).count() == word.len().clamp(1, 2);
    line.split([' ', '(']).find(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(instructions: &[(usize, &str)]) -> Vec<Line> {
        let place = |end: &mut usize, &(size, text): &(usize, &str)| {
            *end += size;
            Some(Line { bytes: *end - size..*end, text: text.into() })
        };
        instructions.iter().scan(0, place).collect()
    }

    #[test]
    fn only_a_branch_across_a_shorter_encoding_may_have_another_number() {
        let direct = listing(&[(4, "beqz a0, 12"), (4, "mv a1, a2"), (4, "li a0, 70"), (4, "j -0xc")]);
        for (immediate, branch, is_equal) in
            [("li a0, 70", "j -0xa", true), ("li a0, 71", "j -0xa", false), ("li a0, 70", "j -0x8", false)]
        {
            let assembled = listing(&[(4, "beqz a0, 10"), (2, "mv a1, a2"), (4, immediate), (4, branch)]);
            let [one, other] = texts(&direct, &assembled);
            assert_eq!(one == other, is_equal, "{other:?}");
        }
    }
}
