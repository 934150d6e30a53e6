//! LLVM's disassembler for one CPU, if the library has it.

use std::{
    ffi::{CStr, c_char, c_int},
    ptr,
};

use irfuzz_ir::Architecture;

use super::api::{Api, Ref, c_string, text};
use crate::{Disassembled, Target};

/// Enough for a packet of a VLIW processor.
const LONGEST_TEXT: usize = 1024;
/// Zeros are padding, and not instructions, in a run of at least this many bytes. A megabyte of them is slow to decode.
const PADDING: usize = 64;

type Create = extern "C" fn(*const c_char, *const c_char, *const c_char, Ref, c_int, Ref, Ref) -> Ref;
type Decode = extern "C" fn(Ref, *const u8, u64, u64, *mut c_char, usize) -> usize;

pub struct Disassembler {
    context: Ref,
    decode: Decode,
    dispose: extern "C" fn(Ref),
}

impl Disassembler {
    pub fn new(api: &Api, triple: &CStr, target: &Target) -> Option<Self> {
        // SAFETY: these are the signatures in LLVM's headers.
        let (create, decode, dispose) = unsafe {
            let create: Create = api.optional("LLVMCreateDisasmCPUFeatures")?;
            (create, api.optional("LLVMDisasmInstruction")?, api.optional("LLVMDisasmDispose")?)
        };
        let extra = Architecture::of(&target.triple).and_then(|architecture| architecture.disassembler_feature);
        let features = Vec::from_iter(target.features.iter().map(String::as_str).chain(extra));
        let [cpu, features] = [target.cpu.as_str(), &features.join(",")].map(c_string);
        let none = ptr::null_mut();
        let context = create(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), none, 0, none, none);
        (!context.is_null()).then(|| Self { context, decode, dispose })
    }

    /// The instructions up to the first bytes that are none.
    pub fn run(&self, code: &[u8]) -> Vec<Disassembled> {
        let mut instructions = Vec::new();
        let mut buffer = [0; LONGEST_TEXT];
        let mut start = 0;
        while let Some(rest) = code.get(start..).filter(|rest| !rest.is_empty()) {
            let zeros = rest.iter().take_while(|&&byte| byte == 0).count() / PADDING * PADDING;
            if zeros > 0 {
                instructions.push(Disassembled { bytes: start..start + zeros, text: format!(".space {zeros}") });
                start += zeros;
                continue;
            }
            let size = rest.len() as u64;
            let length =
                (self.decode)(self.context, rest.as_ptr(), size, start as u64, buffer.as_mut_ptr(), buffer.len());
            if length == 0 {
                break;
            }
            // SAFETY: LLVM has ended the text with a zero.
            let words = unsafe { text(buffer.as_ptr()) };
            let lines = words.split(['\n', '\x0b']).map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
            let text = Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n");
            instructions.push(Disassembled { bytes: start..start + length, text });
            start += length;
        }
        instructions
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        (self.dispose)(self.context);
    }
}
