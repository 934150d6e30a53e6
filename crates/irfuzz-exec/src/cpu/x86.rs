//! Which features an X86 instruction needs. LLVM's assembler and disassembler take every instruction on every CPU.

use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Instruction, Mnemonic};

use super::features::Cpu;

/// The extensions that LLVM selects instructions of without an intrinsic, and a few more, by its names for them.
#[rustfmt::skip]
const FEATURES: &[(CpuidFeature, &str)] = {
    use CpuidFeature::*;
    &[
        (ADX, "adx"), (AES, "aes"), (AVX, "avx"), (AVX2, "avx2"), (AVX512F, "avx512f"), (AVX512BW, "avx512bw"),
        (AVX512CD, "avx512cd"), (AVX512DQ, "avx512dq"), (AVX512VL, "avx512vl"), (AVX512ER, "avx512er"),
        (AVX512_BF16, "avx512bf16"), (AVX512_BITALG, "avx512bitalg"), (AVX512_FP16, "avx512fp16"),
        (AVX512_IFMA, "avx512ifma"), (AVX512_VBMI, "avx512vbmi"), (AVX512_VBMI2, "avx512vbmi2"),
        (AVX512_VNNI, "avx512vnni"), (AVX512_VP2INTERSECT, "avx512vp2intersect"),
        (AVX512_VPOPCNTDQ, "avx512vpopcntdq"), (AVX_IFMA, "avxifma"), (AVX_NE_CONVERT, "avxneconvert"),
        (AVX_VNNI, "avxvnni"), (AVX_VNNI_INT8, "avxvnniint8"), (AVX_VNNI_INT16, "avxvnniint16"), (BMI1, "bmi"),
        (BMI2, "bmi2"), (CMOV, "cmov"), (CMPXCHG16B, "cx16"), (D3NOW, "3dnow"), (F16C, "f16c"), (FMA, "fma"),
        (FMA4, "fma4"), (GFNI, "gfni"), (LZCNT, "lzcnt"), (MOVBE, "movbe"), (PCLMULQDQ, "pclmul"), (POPCNT, "popcnt"),
        (RAO_INT, "raoint"), (SHA, "sha"), (SSE, "sse"), (SSE2, "sse2"), (SSE3, "sse3"), (SSSE3, "ssse3"),
        (SSE4_1, "sse4.1"), (SSE4_2, "sse4.2"), (SSE4A, "sse4a"), (TBM, "tbm"), (VAES, "vaes"),
        (VPCLMULQDQ, "vpclmulqdq"), (XOP, "xop"),
    ]
};

/// LLVM uses these without their extension: `tzcnt` is `rep bsf`, and the others have features of their own or are part
/// of every 64-bit CPU.
const UNIVERSAL: [Mnemonic; 9] = {
    use Mnemonic::*;
    [Tzcnt, Crc32, Mfence, Lfence, Sfence, Prefetchnta, Prefetcht0, Prefetcht1, Prefetcht2]
};

pub struct X86Instruction(Instruction);

impl X86Instruction {
    /// The instructions up to the first bytes that are none, or are newer than the decoder.
    pub fn all_in(code: &[u8], bits: u32) -> impl Iterator<Item = Self> {
        Decoder::new(bits, code, DecoderOptions::NONE).into_iter().take_while(|it| !it.is_invalid()).map(Self)
    }

    /// Whether the code starts with a known instruction whose operands or prefixes no processor takes.
    pub fn is_malformed(code: &[u8], bits: u32) -> bool {
        let is_invalid = |options| Decoder::new(bits, code, options).decode().is_invalid();
        is_invalid(DecoderOptions::NONE) && !is_invalid(DecoderOptions::NO_INVALID_CHECK)
    }

    pub fn mnemonic(&self) -> String {
        format!("{:?}", self.0.mnemonic()).to_lowercase()
    }

    /// LLVM's name for each extension that the instruction needs, or `None` where `FEATURES` lacks it.
    pub fn features(&self) -> impl Iterator<Item = Option<&'static str>> {
        self.0.cpuid_features().iter().map(|needed| FEATURES.iter().find(|row| row.0 == *needed).map(|row| row.1))
    }

    /// A feature that it needs, and that the CPU lacks.
    pub fn missing_on(&self, cpu: &Cpu) -> Option<&'static str> {
        let has = |feature| cpu.has(feature) || feature == "cmov" && (cpu.has("sse") || cpu.has("64bit-mode"));
        self.features().flatten().find(|&it| !has(it)).filter(|_| !UNIVERSAL.contains(&self.0.mnemonic()))
    }
}
