//! Reads files of IR, however an editor or another system has saved them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use irfuzz_ir::MAX_NESTING;

use super::refusal::{MOST_BYTES, Refusal};

/// Plain, or in the wrapper that Apple's tools use.
pub fn is_bitcode(input: &[u8]) -> bool {
    input.starts_with(b"BC\xc0\xde") || input.starts_with(b"\xde\xc0\x17\x0b")
}

/// Bitcode as it is, or text in the form that LLVM expects.
pub fn read(path: &Path) -> Result<Vec<u8>, Refusal> {
    let file = File::open(path).map_err(Refusal::Io)?;
    let mut input = Vec::new();
    // A pipe has no size until it has been read.
    let size = file.metadata().map_err(Refusal::Io)?.len();
    if size > MOST_BYTES || file.take(MOST_BYTES + 1).read_to_end(&mut input).map_err(Refusal::Io)? as u64 > MOST_BYTES
    {
        return Err(Refusal::TooLarge);
    }
    accept(input)
}

/// What [`read`] does with the bytes of a file.
pub fn accept(input: Vec<u8>) -> Result<Vec<u8>, Refusal> {
    if is_bitcode(&input) {
        return Ok(input);
    }
    let text = decode(&input).map_err(Refusal::Io)?;
    match nesting(&text) {
        _ if text.trim_ascii().is_empty() => Err(Refusal::Empty),
        depth if depth > MAX_NESTING => Err(Refusal::TooDeep),
        _ => Ok(text),
    }
}

/// Decodes text that has a byte-order mark to UTF-8. Other text stays as it is, since a string constant may hold any
/// byte. LLVM's lexer takes every kind of line end.
pub fn decode(input: &[u8]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input).read_to_end(&mut text)?;
    Ok(text)
}

/// How deep brackets go, outside comments and strings. LLVM's parser recurses on them, with no limit of its own.
fn nesting(text: &[u8]) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b';' => _ = bytes.find(|byte| matches!(byte, b'\n' | b'\r')),
            b'"' => _ = bytes.find(|&&byte| byte == b'"'),
            b'(' | b'[' | b'{' | b'<' => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

/// A quick look, which spares most large files a second reading.
pub fn may_call_intrinsics(input: &[u8]) -> bool {
    is_bitcode(input) || String::from_utf8_lossy(input).contains("@llvm.")
}
