//! Tells an instruction that the target lacks, which is LLVM's fault, from one that only the host or the emulator does.

use irfuzz_llvm::{Disassembled, Worker};

use super::{emulation::Emulation, features::Cpu, x86::X86Instruction};
use crate::{Result, platform::Platform};

/// Enough for any instruction, and for a packet of Hexagon's.
const LONGEST_INSTRUCTION: usize = 16;
/// These name a system register, which a disassembler takes whether or not it exists.
const OF_SYSTEM_REGISTERS: [&str; 3] = ["mrs", "msr", "csr"];
/// With these X86 features, bits that the decoder takes for reserved have a meaning.
const WITH_NEW_PREFIXES: [&str; 3] = ["egpr", "avx10.2", "avx10.2-256"];

pub struct InstructionJudge<'a> {
    pub platform: &'a Platform,
    pub emulation: &'a Emulation,
    pub worker: &'a mut Worker,
}

impl InstructionJudge<'_> {
    /// For the code of each function: an instruction in it of an extension that the CPU lacks, whether it is run or not.
    pub fn foreign_instructions(&mut self, functions: &[&[u8]], cpu: &Cpu) -> Result<Vec<Option<String>>> {
        if let Some(bits) = self.x86_bits().filter(|_| cpu.is_exact) {
            let first = |code: &&[u8]| X86Instruction::all_in(code, bits).find_map(|it| describe_missing(&it, cpu));
            return Ok(functions.iter().map(first).collect());
        }
        let mut foreign = vec![None; functions.len()];
        if self.x86_bits().is_some() || self.platform.extensions.is_empty() {
            return Ok(foreign);
        }
        let decoded = self.worker.disassemble_for(functions, &cpu.name, &cpu.written)?.unwrap_or_default();
        for ((code, instructions), foreign) in functions.iter().zip(decoded).zip(&mut foreign) {
            let rest = &code[instructions.last().map_or(0, |it| it.bytes.end)..];
            if !rest.is_empty() {
                *foreign = self.of_another_extension(rest, cpu)?;
            }
        }
        Ok(foreign)
    }

    /// The code starts with an instruction that has turned out to be illegal. Says what it is, if it would be illegal on
    /// the CPU too.
    pub fn fault_in(&mut self, code: &[u8], cpu: &Cpu) -> Result<Option<String>> {
        if let Some(bits) = self.x86_bits() {
            return self.fault_on_x86(code, bits, cpu);
        }
        let text = match self.decode(code, &cpu.name, &cpu.written)? {
            Decoding::Instruction(text) => text,
            Decoding::Invalid => return Ok(self.of_another_extension(code, cpu)?.or_else(|| Some(bad_encoding(code)))),
            Decoding::Unknown if self.has_every_extension() => return Ok(Some(illegal_here("an instruction"))),
            Decoding::Unknown => return Ok(None),
        };
        if !self.emulation.is_known || OF_SYSTEM_REGISTERS.iter().any(|start| text.starts_with(start)) {
            return Ok(None);
        }
        let emulated = match self.platform.is_riscv() {
            true => self.decode(code, &cpu.name, &with(&cpu.written, self.emulation.removals()))?,
            false if self.platform.extensions.is_empty() => Decoding::Unknown,
            false => self.decode(code, "", self.platform.extensions)?,
        };
        Ok(matches!(emulated, Decoding::Instruction(same) if same == text).then(|| illegal_here(&format!("`{text}`"))))
    }

    fn fault_on_x86(&mut self, code: &[u8], bits: u32, cpu: &Cpu) -> Result<Option<String>> {
        let lacking = &self.emulation.lacking;
        let is_native = bits == 64;
        let has_all = is_native && cpu.is_exact && lacking.is_empty();
        if let Some(instruction) = X86Instruction::all_in(code, bits).next() {
            let host = &self.worker.backend().host.features;
            let is_on_host = |feature: Option<&str>| feature.is_some_and(|it| host.contains(&format!("+{it}")));
            let is_at_hand = has_all && instruction.features().all(|it| it.is_none())
                || is_native && instruction.features().all(is_on_host);
            let missing = describe_missing(&instruction, cpu).filter(|_| cpu.is_exact);
            return Ok(missing.or_else(|| is_at_hand.then(|| illegal_here(&format!("`{}`", instruction.mnemonic())))));
        }
        let is_malformed = X86Instruction::is_malformed(code, bits) && !WITH_NEW_PREFIXES.iter().any(|it| cpu.has(it));
        let is_bad =
            has_all || is_malformed || matches!(self.decode(code, &cpu.name, &cpu.written)?, Decoding::Invalid);
        Ok(is_bad.then(|| bad_encoding(code)))
    }

    /// Only RISC-V's emulator is given each extension by name.
    fn has_every_extension(&self) -> bool {
        self.platform.is_riscv() && self.emulation.is_known && self.emulation.lacking.is_empty()
    }

    /// The code starts with bytes that are no instruction of the CPU. Says what they are with more extensions.
    fn of_another_extension(&mut self, code: &[u8], cpu: &Cpu) -> Result<Option<String>> {
        Ok(match self.decode(code, &cpu.name, &with(&cpu.written, [self.platform.extensions.into()]))? {
            Decoding::Instruction(text) => Some(format!("`{text}`, which the target lacks")),
            _ => None,
        })
    }

    fn decode(&mut self, code: &[u8], cpu: &str, features: &str) -> Result<Decoding> {
        let decoded = self.worker.disassemble_for(&[&code[..code.len().min(LONGEST_INSTRUCTION)]], cpu, features)?;
        Ok(match decoded.map(|pieces| pieces.into_iter().flatten().next()) {
            Some(Some(Disassembled { text, .. })) => Decoding::Instruction(text),
            Some(None) => Decoding::Invalid,
            None => Decoding::Unknown,
        })
    }

    fn x86_bits(&self) -> Option<u32> {
        self.platform.is_x86().then_some(if self.platform.name == "i686" { 32 } else { 64 })
    }
}

/// What LLVM's disassembler makes of the start of some code.
enum Decoding {
    Instruction(String),
    Invalid,
    /// This LLVM has no disassembler.
    Unknown,
}

fn with(features: &str, more: impl IntoIterator<Item = String>) -> String {
    let all = [features.into()].into_iter().chain(more).filter(|it| !it.is_empty());
    all.collect::<Vec<_>>().join(",")
}

fn describe_missing(instruction: &X86Instruction, cpu: &Cpu) -> Option<String> {
    instruction
        .missing_on(cpu)
        .map(|feature| format!("`{}` of {feature}, which the target lacks", instruction.mnemonic()))
}

fn bad_encoding(code: &[u8]) -> String {
    let bytes: Vec<_> = code.iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    format!("bytes that are no instruction of the target, from {}", bytes.join(" "))
}

fn illegal_here(instruction: &str) -> String {
    format!("{instruction}, which is illegal with these operands or in this state")
}
