//! Gives QEMU's RISC-V CPU the extensions of the target, and no others.

use std::collections::BTreeSet;

use crate::{Result, emulator::Emulator};

/// Some version of QEMU has each of these unless it is switched off.
const DEFAULTS: [&str; 11] = ["m", "a", "f", "d", "c", "zba", "zbb", "zbc", "zbs", "zfa", "zawrs"];

/// Where QEMU has no switch for one of the first extensions, the second have its instructions.
const SUPERSETS: [(&[&str], &[&str]); 4] = [
    (&["zca", "zcd", "zcf"], &["c"]),
    (&["zaamo", "zalrsc"], &["a"]),
    (&["zve32x", "zve32f", "zve64x", "zve64f", "zve64d"], &["v", "f", "d"]),
    (&["zvfh", "zvfhmin"], &["zfh"]),
];

/// Extensions that start like this take over the encodings of compressed floating-point loads and stores.
const OVER_COMPRESSED_FLOATS: [&str; 5] = ["zcmp", "zcmt", "zclsd", "xqc", "xwchc"];

/// Extensions that start like this have values of `vtype` that make every vector instruction illegal elsewhere.
const WITH_OWN_VTYPES: [&str; 4] = ["zvfbfa", "zvfofp8", "xsf", "xandesv"];

const VECTOR_PROPERTIES: &str = "vext_spec=v1.0,vlen=VLEN,rvv_ta_all_1s=true,rvv_ma_all_1s=true";

pub struct RiscvCpu {
    /// The value of `-cpu`.
    pub option: String,
    /// The features of LLVM that the machine lacks.
    pub lacking: Vec<String>,
    /// An extension that it lacks, and whose instructions it takes for others.
    pub misread: Option<String>,
}

impl RiscvCpu {
    /// `model` is `rv32` or `rv64`.
    pub fn with(features: &BTreeSet<String>, model: &str, emulator: &Emulator) -> Result<Self> {
        let has_float_registers = !features.contains("zfinx");
        let mut wanted = BTreeSet::new();
        let mut lacking = Vec::new();
        for feature in features.iter().filter(|it| is_extension(extension(it))) {
            let name = extension(feature);
            let superset = SUPERSETS.iter().find(|(parts, _)| parts.contains(&name)).map(|row| row.1);
            if property(name, model, emulator)?.is_some() {
                wanted.insert(name);
            } else if let Some(superset) = superset.filter(|it| has_float_registers || matches!(it, ["c" | "a"])) {
                wanted.extend(superset);
            } else {
                lacking.push(feature.clone());
            }
        }
        // LLVM refuses a length of vectors on a CPU that has none.
        if lacking.iter().any(|it| it == "zve32x") {
            lacking.push("zvl32b".into());
        }
        let mut option = format!("{model},{VECTOR_PROPERTIES}");
        for name in wanted.iter().chain(DEFAULTS.iter().filter(|it| !wanted.contains(*it))) {
            option.extend(property(name, model, emulator)?.map(|it| format!(",{it}={}", wanted.contains(name))));
        }
        let has_compressed_floats = wanted.contains("c") && wanted.contains(if model == "rv32" { "f" } else { "d" });
        let misread = starting_with(&lacking, &OVER_COMPRESSED_FLOATS).filter(|_| has_compressed_floats).cloned();
        Ok(Self { option, lacking, misread })
    }

    pub fn lacks_vtypes(&self) -> bool {
        starting_with(&self.lacking, &WITH_OWN_VTYPES).is_some()
    }
}

fn starting_with<'a>(features: &'a [String], starts: &[&str]) -> Option<&'a String> {
    features.iter().find(|feature| starts.iter().any(|start| extension(feature).starts_with(start)))
}

fn extension(feature: &str) -> &str {
    feature.trim_start_matches("experimental-")
}

/// Whether it adds instructions for user mode. Features for tuning have a dash.
fn is_extension(name: &str) -> bool {
    ["m", "a", "f", "d", "q", "c", "v", "p"].contains(&name)
        || name.starts_with(['z', 'x']) && !name.starts_with("zvl") && !name.contains('-')
}

/// QEMU's name for the switch of an extension. Before version 8.2, some start with a capital.
fn property(name: &str, model: &str, emulator: &Emulator) -> Result<Option<String>> {
    for spelling in [name.into(), name[..1].to_uppercase() + &name[1..]] {
        // The default CPU may need the extension, or rule it out.
        let takes = |value: bool| emulator.takes_cpu(&format!("{model},{spelling}={value}"));
        if takes(false)? || takes(true)? {
            return Ok(Some(spelling));
        }
    }
    Ok(None)
}
