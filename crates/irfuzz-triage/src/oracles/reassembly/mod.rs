//! Has LLVM write an object file directly, and again by assembling its own assembly, and objects if the two differ.
//!
//! One of the printer, the parser and the encoder is then wrong. Two encodings of the same instructions are no
//! difference, since the assembly cannot say which is meant.

mod lines;
mod packets;

use anyhow::Result;
use irfuzz_llvm::{Emit, Limits, Llvm, Outcome, Target, Worker, shell_words};
use rustc_hash::FxHashMap;

use self::{
    lines::{have_same_layout, lines, texts},
    packets::in_packets,
};
use super::{
    nondeterminism::{VARIES, varies},
    objects::{NO_DISASSEMBLER, needed, sample_object},
};
use crate::{
    Artifacts, Class, Comparison, Compiler, Depth, Oracle, OracleKind, Report, Signature, Usage, Verdict,
    assembly::{first_difference, llc_run},
    import,
    object_file::{ObjectContents, RelocationEntry, SectionBytes},
    oracle::Inapplicable,
    signature::Symptom,
};

const NAME: &str = "reassembly";
pub const ORACLE: OracleKind = OracleKind {
    name: NAME,
    usage: Usage::Comparison(Comparison {
        period: 2,
        complaint: "writes an object file that differs from its own assembly",
        compiles_once: false,
        suits: |_| true,
        prepare: |_| {},
        lit_runs,
    }),
    start,
};

fn lit_runs(target: &Target) -> Vec<String> {
    let llc = llc_run(target);
    let assembler = shell_words(&target.assembler_args("-"));
    let filter = "/^(Contents|Disassembly)/ { skip = /^Contents.*(text|tab|rel|note|attributes)/ } !skip";
    let dump = format!("llvm-objdump -d -r -s --no-show-raw-insn --no-leading-addr - | awk '{filter}'");
    vec![format!("{llc} -filetype=obj | {dump} > %t"), format!("{llc} | llvm-mc {assembler} | {dump} | diff %t -")]
}

fn start(llvm: &Llvm, target: &Target, _: Limits, artifacts: &Artifacts) -> Result<Box<dyn Oracle>> {
    let mut worker = artifacts.worker(llvm, target)?;
    if ObjectContents::read(&sample_object(&mut worker)?).is_none() {
        return Err(Inapplicable("only ELF, Mach-O and COFF objects can be compared".into()).into());
    }
    if !worker.can_emit(Emit::Reassembled)? {
        return Err(Inapplicable("LLVM cannot assemble its own assembly for this target".into()).into());
    }
    Ok(Box::new(ReassemblyOracle { worker }))
}

struct ReassemblyOracle {
    worker: Worker,
}

impl Oracle for ReassemblyOracle {
    fn compiler(&mut self) -> &mut dyn Compiler {
        &mut self.worker
    }

    fn check(&mut self, input: &[u8], limits: Limits, _: Depth) -> Result<Verdict> {
        self.worker.limits = limits;
        let (input, added_lines) = import::with_data_layout(input, self.worker.backend());
        let [direct, assembled] = match self.objects(&input, added_lines)? {
            Ok(objects) => objects,
            Err(verdict) => return Ok(verdict),
        };
        let (Some(one), Some(other)) = (ObjectContents::read(&direct), ObjectContents::read(&assembled)) else {
            return Ok(Verdict::Unchecked("an object file cannot be read".into()));
        };
        let verdict = self.compare_objects(&one, &other)?;
        let differs = verdict.report().is_some_and(|report| matches!(report.class, Class::OfOracle(_)));
        if differs && varies(&mut self.worker, &input, Emit::Object, &direct)? {
            return Ok(Verdict::Unchecked(VARIES.into()));
        }
        Ok(verdict.by_oracle(NAME))
    }
}

impl ReassemblyOracle {
    /// The object that is written directly, and the one that is assembled. Other oracles object when LLVM cannot make
    /// one of them.
    fn objects(&mut self, input: &[u8], added_lines: usize) -> Result<Result<[Vec<u8>; 2], Verdict>> {
        let direct = match needed(self.worker.emit(input, Emit::Object)?, "write the object file", added_lines) {
            Ok(object) => object,
            Err(verdict) => return Ok(Err(verdict)),
        };
        let text = match needed(self.worker.emit(input, Emit::Assembly)?, "print the assembly", added_lines) {
            Ok(text) => text,
            Err(verdict) => return Ok(Err(verdict)),
        };
        Ok(needed(self.worker.assemble(&text)?, "assemble its own assembly", 0).map(|assembled| [direct, assembled]))
    }

    fn compare_objects(&mut self, direct: &ObjectContents, assembled: &ObjectContents) -> Result<Verdict> {
        let mut has_moved = false;
        let mut unchecked = None;
        for (section, twin) in direct.pair_sections(assembled).into_iter().filter(|(it, twin)| it.bytes != twin.bytes) {
            let decoded = match section.is_code {
                true => self.worker.disassemble(&[section.bytes, twin.bytes])?,
                false => Outcome::Done(Some(vec![Vec::new(); 2])),
            };
            let [one, other] = match decoded {
                Outcome::Done(Some(decoded)) => {
                    [(section.bytes, &decoded[0]), (twin.bytes, &decoded[1])].map(|(bytes, instructions)| {
                        lines(bytes, &in_packets(&self.worker.backend().name, bytes, instructions))
                    })
                }
                // The bytes of code alone cannot tell a wrong instruction from another encoding.
                Outcome::Done(None) => {
                    unchecked =
                        Some(Verdict::Unchecked(format!("the code differs in its bytes, and {NO_DISASSEMBLER}")));
                    continue;
                }
                failed => return Ok(Verdict::of_outcome(&failed, 0)),
            };
            if let Some(objection) = self.compare_texts(&section, texts(&one, &other)) {
                return Ok(objection);
            }
            has_moved |= !have_same_layout(&one, &other);
        }
        let relocations = [&direct.relocations[..], &assembled.relocations];
        Ok(match self.compare_relocations(relocations, has_moved || unchecked.is_some()) {
            Verdict::Passes => unchecked.unwrap_or(Verdict::Passes),
            verdict => verdict,
        })
    }

    fn compare_texts(&self, section: &SectionBytes, [direct, assembled]: [Vec<String>; 2]) -> Option<Verdict> {
        let line = differing_line(&direct, &assembled)?;
        let place = match mnemonic(line) {
            Some(mnemonic) if section.is_code && !line.starts_with('.') => mnemonic,
            _ => section.name.split(['.', '$']).find(|part| !part.is_empty()).unwrap_or_default(),
        };
        Some(self.objection(place, &format!("The section `{}` is", section.name), &direct, &assembled))
    }

    /// An encoding of another size moves the relocations after it, and may have a relocation of another type.
    fn compare_relocations(&self, both: [&[RelocationEntry]; 2], has_moved: bool) -> Verdict {
        let listed = |line: fn(&RelocationEntry) -> Option<String>| {
            both.map(|entries| Vec::from_iter(entries.iter().filter_map(line)))
        };
        let [direct, assembled] = match has_moved {
            true => listed(|it| it.is_to_global.then(|| format!("a symbol: {} in {}", it.base, it.section))),
            false => listed(|it| Some(format!("{it} at {}+{:#x}", it.section, it.offset))),
        };
        if let Some((kind, _)) = differing_line(&direct, &assembled).and_then(|line| line.split_once(':')) {
            return self.objection(&format!("a relocation of {kind}"), "The relocations are", &direct, &assembled);
        }
        let [direct, assembled] = listed(|it| Some(it.to_string()));
        if direct == assembled {
            Verdict::Passes
        } else {
            Verdict::Unchecked("the relocations differ, as they may after an encoding of another size".into())
        }
    }

    fn objection(&self, place: &str, subject: &str, direct: &[String], assembled: &[String]) -> Verdict {
        let check = "the object differs from the assembled text".into();
        let signature =
            Signature::new(&self.worker.backend().name, Symptom::FailedCheck { check, function: Some(place.into()) });
        let difference = first_difference([("Written directly", direct), ("Assembled", assembled)]);
        let message = format!("{subject} not the same in both. {difference}");
        Verdict::Fails(Report::new(Class::OfOracle(NAME.into()), signature, message).into())
    }
}

/// The first line that one list has more often than the other, or else the first that is out of order.
fn differing_line<'a>(one: &'a [String], other: &'a [String]) -> Option<&'a String> {
    let mut surplus: FxHashMap<&str, i64> = FxHashMap::default();
    for (lines, sign) in [(one, 1), (other, -1)] {
        lines.iter().for_each(|line| *surplus.entry(line).or_default() += sign);
    }
    let unmatched = one.iter().chain(other).find(|line| surplus[line.as_str()] != 0);
    unmatched.or_else(|| one.iter().zip(other).find(|(line, twin)| line != twin).map(|(line, _)| line))
}

/// Some assembly languages put the result's register first.
fn mnemonic(line: &str) -> Option<&str> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let is_name = |word: &&str| word.bytes().take(2).filter(is_letter).count() == word.len().clamp(1, 2);
    line.split([' ', '(']).find(is_name)
}
