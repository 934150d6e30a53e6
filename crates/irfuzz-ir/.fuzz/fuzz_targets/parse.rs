//! No text may make the parser panic, nor anything that works on what it has read.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = irfuzz_ir::parse(text) {
        let _ = (irfuzz_ir::validate(&module), module.to_string(), module.split().count());
    }
});
