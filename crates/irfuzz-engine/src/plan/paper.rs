//! The paper's CPUs, and what it measured on them.

use irfuzz_llvm::Target;

pub struct PaperRow {
    /// The first that an LLVM has is the one to use.
    pub targets: Vec<Target>,
    pub table_size: f64,
    /// The percent of the table that each fuzzer read.
    pub afl: f64,
    pub fuzzmutate: f64,
    pub bare: f64,
    pub irfuzzer: f64,
}

pub fn rows() -> impl Iterator<Item = PaperRow> {
    let row = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let (figures, targets) = words.split_first_chunk()?;
        let [table_size, afl, fuzzmutate, bare, irfuzzer] = figures.map(|word| word.parse().ok());
        Some(PaperRow {
            targets: targets.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?,
            table_size: table_size?,
            afl: afl?,
            fuzzmutate: fuzzmutate?,
            bare: bare?,
            irfuzzer: irfuzzer?,
        })
    };
    let lines = include_str!("../../data/paper.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(move |line| row(line).expect("the table is valid"))
}

pub fn row_of(target: &Target) -> Option<PaperRow> {
    rows().find(|row| row.targets.contains(target))
}
