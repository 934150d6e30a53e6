//! Has LLVM write an object file directly, and again by assembling its own assembly, and objects if the two differ.
//!
//! One of the printer, the parser and the encoder is then wrong. Two encodings of the same instructions are no
//! difference, since the assembly cannot say which is meant. Nor is their order, which is free within a VLIW packet.

use std::collections::HashMap;

use anyhow::Result;
use irfuzz_llvm::{Emit, Instrumentation, Limits, Llvm, Outcome, Target, Worker, shell_words};

use super::nondeterminism::varies;
use crate::{
    Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{first_difference, llc_run},
    import,
    object_file::{NamedBytes, sections},
    signature::Symptom,
};

const NAME: &str = "reassembly";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "writes an object file that differs from its own assembly",
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

const BYTES_IN_A_LINE: usize = 16;

fn lit_runs(target: &Target) -> Vec<String> {
    let llc = llc_run(target);
    let assembler = shell_words(&target.assembler_args("-"));
    let filter = "/^(Contents|Disassembly)/ { skip = /^Contents.*(text|tab|rel|note|attributes)/ } !skip && !/nop/";
    let dump = format!("llvm-objdump -d -s --no-show-raw-insn --no-leading-addr - | awk '{filter}'");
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
        let Outcome::Done(direct) = self.worker.emit(&input, Emit::Object)? else { return Ok(Verdict::Unchecked) };
        let Outcome::Done(text) = self.worker.emit(&input, Emit::Assembly)? else { return Ok(Verdict::Unchecked) };
        let Outcome::Done(assembled) = self.worker.assemble(&text)? else { return Ok(Verdict::Unchecked) };
        let mut others = sections(&assembled);
        for (section, is_code) in sections(&direct) {
            let twin = others.iter().position(|(other, _)| other.name == section.name);
            let other = twin.map_or(&[][..], |at| others.remove(at).0.bytes);
            if let Some(report) = self.compare(&section, other, is_code)? {
                return Ok(match varies(&mut self.worker, &input, Emit::Object, &direct)? {
                    true => Verdict::Unchecked,
                    false => Verdict::Fails(report.into()).by_oracle(NAME),
                });
            }
        }
        Ok(Verdict::Passes)
    }
}

impl ReassemblyOracle {
    fn compare(&mut self, direct: &NamedBytes, assembled: &[u8], is_code: bool) -> Result<Option<Report>> {
        if direct.bytes == assembled {
            return Ok(None);
        }
        let listings = [self.lines(direct.bytes, is_code)?, self.lines(assembled, is_code)?];
        // A shorter encoding of one instruction changes the offset in each branch across it.
        let has_shifted = !listings[0].iter().map(|(size, _)| size).eq(listings[1].iter().map(|(size, _)| size));
        let is_offset = |letter: char| has_shifted && (letter.is_ascii_digit() || letter == '-');
        let [one, other]: [Vec<String>; 2] =
            listings.map(|lines| lines.iter().map(|(_, text)| text.trim_end_matches(is_offset).into()).collect());
        let mut surplus: HashMap<&str, i64> = HashMap::new();
        for (lines, sign) in [(&one, 1), (&other, -1)] {
            lines.iter().for_each(|line| *surplus.entry(line).or_default() += sign);
        }
        let Some(line) = one.iter().chain(&other).find(|line| surplus[line.as_str()] != 0) else { return Ok(None) };
        let place = match mnemonic(line) {
            Some(mnemonic) if is_code && !line.starts_with('.') => mnemonic,
            _ => direct.name.split(['.', '$']).find(|part| !part.is_empty()).unwrap_or_default(),
        };
        let check = "the object differs from the assembled text".into();
        let signature =
            Signature::new(&self.worker.backend().name, Symptom::FailedCheck { check, function: Some(place.into()) });
        let difference = first_difference([("Written directly", &one), ("Assembled", &other)]);
        let message = format!("The section `{}` is not the same in both. {difference}", direct.name);
        Ok(Some(Report::new(Class::OfOracle(NAME.into()), signature, message)))
    }

    /// The instructions as far as they can be decoded, and the other bytes, each with its size. Padding may be cut
    /// into any `nop`s.
    fn lines(&mut self, bytes: &[u8], is_code: bool) -> Result<Vec<(usize, String)>> {
        let instructions = match self.worker.disassemble(&[if is_code { bytes } else { &[] }])? {
            Outcome::Done(Some(pieces)) => pieces.concat(),
            // The bytes of code alone cannot tell a wrong instruction from another encoding.
            _ if is_code => return Ok(Vec::new()),
            _ => Vec::new(),
        };
        let rest = &bytes[instructions.last().map_or(0, |last| last.bytes.end).min(bytes.len())..];
        let data = rest.chunks(BYTES_IN_A_LINE).map(|line| (line.len(), format!(".byte {line:02x?}")));
        let code = instructions.iter().flat_map(|it| it.text.lines().map(|line| (it.bytes.len(), line.to_owned())));
        Ok(code.filter(|(_, line)| !line.contains("nop")).chain(data).collect())
    }
}

/// Some assembly languages put the result's register first.
fn mnemonic(line: &str) -> Option<&str> {
    let is_name = |word: &&str| word.bytes().take(2).filter(u8::is_ascii_alphabetic).count() == word.len().clamp(1, 2);
    line.split([' ', '(']).find(is_name)
}
