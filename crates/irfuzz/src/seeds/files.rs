//! Finds IR files and reads them, however an editor or another system has saved them.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use irfuzz_ir::MAX_NESTING;
use walkdir::{DirEntry, WalkDir};

use super::Refusal;

pub const MOST_BYTES: u64 = 128 << 20;

/// Each named file, and every `.ll` and `.bc` file and entry of an AFL queue under each named directory, in a fixed order.
pub fn find_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_ir =
        |path: &Path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ll") || it.eq_ignore_ascii_case("bc"));
    let is_of_afl =
        |entry: &DirEntry| ["id:", "id_"].iter().any(|start| entry.file_name().to_string_lossy().starts_with(start));
    let mut files = Vec::new();
    for path in paths {
        if !fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))?.is_dir() {
            files.push(path.clone());
            continue;
        }
        // AFL keeps empty namesakes of its entries in `.state`.
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".state") {
            match entry {
                Ok(entry) => files.extend(
                    (entry.file_type().is_file() && (is_ir(entry.path()) || is_of_afl(&entry)))
                        .then(|| entry.into_path()),
                ),
                Err(error) => eprintln!("warning: {error}"),
            }
        }
    }
    Ok(files)
}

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
    let text = as_plain_text(input);
    match nesting(&text) {
        _ if text.trim_ascii().is_empty() => Err(Refusal::Empty),
        depth if depth > MAX_NESTING => Err(Refusal::TooDeep),
        _ => Ok(text),
    }
}

pub fn as_plain_text(input: Vec<u8>) -> Vec<u8> {
    with_unix_line_ends(&without_byte_order_mark(input))
}

fn without_byte_order_mark(input: Vec<u8>) -> Vec<u8> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).into_bytes()
    };
    match input.as_slice() {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.to_vec(),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => input,
    }
}

fn with_unix_line_ends(text: &[u8]) -> Vec<u8> {
    let line_end = |(at, &byte): (usize, &u8)| match byte {
        b'\r' => (text.get(at + 1) != Some(&b'\n')).then_some(b'\n'),
        _ => Some(byte),
    };
    text.iter().enumerate().filter_map(line_end).collect()
}

/// How deep brackets go, outside comments and strings. LLVM's parser recurses on them, with no limit of its own.
fn nesting(text: &[u8]) -> usize {
    let (mut depth, mut deepest, mut bytes) = (0usize, 0, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b';' => _ = bytes.find(|&&byte| byte == b'\n'),
            b'"' => _ = bytes.find(|&&byte| byte == b'"'),
            b'(' | b'[' | b'{' | b'<' => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}
