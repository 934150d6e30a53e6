//! Draws the options of a variant of a target.

use anyhow::Result;
use irfuzz_ir::Architecture;
use irfuzz_llvm::{CodeModel, Emit, Instrumentation, Llvm, OptLevel, RelocationModel, Selector, Target, Worker};
use irfuzz_triage::is_restrictive_feature;
use rand::{Rng, RngExt, seq::IndexedRandom};
use strum::VariantArray;

/// The chance that a variant draws each of these anew.
const LEVEL_CHANCE: f64 = 0.6;
const SELECTOR_CHANCE: f64 = 0.3;
const MODEL_CHANCE: f64 = 0.3;
const SYSTEM_CHANCE: f64 = 0.4;
const OBJECT_CHANCE: f64 = 0.3;
const FEATURES_CHANCE: f64 = 0.4;
const SWITCHES_CHANCE: f64 = 0.4;
/// Of features, and of switches.
const MOST_DRAWN: usize = 3;
/// `-O0` differs the most from the others, so it is drawn twice as often.
const LEVELS: [OptLevel; 5] = [OptLevel::O0, OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3];

/// For an architecture or a family: what follows the architecture in a triple, and the options of an ABI.
#[rustfmt::skip]
const SYSTEMS: &[(&str, &[&str])] = &[
    ("aarch64", &["linux-gnu", "linux-android", "apple-macosx", "apple-ios", "pc-windows-msvc", "w64-windows-gnu", "fuchsia", "none-elf"]),
    ("amdgcn", &["amd-amdhsa", "amd-amdpal", "mesa-mesa3d"]),
    ("arm", &["linux-gnueabihf", "linux-gnueabi", "linux-android", "apple-ios", "none-eabi", "none-eabi -float-abi=hard"]),
    ("hexagon", &["linux-musl", "none-elf"]),
    ("i686", &["linux-gnu", "apple-darwin", "pc-windows-msvc", "w64-windows-gnu", "none-elf"]),
    ("loongarch", &["linux-gnu", "linux-gnusf", "none-elf"]),
    ("mips64", &["linux-gnuabi64", "linux-gnuabin32", "none-elf"]),
    ("mips64el", &["linux-gnuabi64", "linux-gnuabin32", "none-elf"]),
    ("mips", &["linux-gnu", "none-elf"]),
    ("nvvm", &["nvidia-cuda", "nvidia-nvcl"]),
    ("ppc64le", &["linux-gnu", "freebsd"]),
    ("ppc", &["linux-gnu", "linux-musl", "ibm-aix", "ibm-aix -vec-extabi", "freebsd", "none-eabi"]),
    ("riscv32", &["linux-gnu", "none-elf -target-abi=ilp32", "none-elf -target-abi=ilp32f", "linux-gnu -target-abi=ilp32d"]),
    ("riscv64", &["linux-android", "none-elf -target-abi=lp64", "none-elf -target-abi=lp64f", "linux-gnu -target-abi=lp64d"]),
    ("s390", &["linux-gnu", "ibm-zos"]),
    ("wasm", &["unknown-wasi", "unknown-emscripten", "unknown-unknown -exception-model=wasm -wasm-enable-eh -mattr=+exception-handling"]),
    ("x86_64", &["linux-gnu", "linux-gnux32", "apple-macosx", "pc-windows-msvc", "w64-windows-gnu", "freebsd", "none-elf"]),
];

/// Options that builds pass for any backend. Those that an LLVM lacks are left out.
const COMMON_SWITCHES: &[&str] = &[
    "-enable-machine-outliner",
    "-enable-ipra",
    "-enable-shrink-wrap",
    "-enable-misched",
    "-enable-post-misched",
    "-enable-global-merge",
    "-enable-ext-tsp-block-placement",
    "-enable-implicit-null-checks",
    "-function-sections",
    "-data-sections",
    "-emulated-tls",
    "-tailcallopt",
    "-trap-unreachable",
    "-stack-size-section",
    "-frame-pointer=all",
    "-regalloc=basic",
];

/// What one LLVM lets a target vary.
pub struct VariantChoice {
    plain: Target,
    features: Vec<String>,
    switches: Vec<String>,
}

impl VariantChoice {
    pub fn new(llvm: &Llvm, plain: &Target) -> Result<Self> {
        let mut worker = Worker::start(llvm, plain, Instrumentation::Off)?;
        let features = worker.processors()?.features.into_iter().map(|feature| feature.name);
        let backend = worker.backend().name.to_lowercase();
        let owners = [&backend[..], Architecture::of(&plain.triple).map_or(&backend, |it| it.family)];
        let is_own =
            |name: &str| name.split('-').any(|it| it == "enable") && name.split('-').any(|it| owners.contains(&it));
        let options = irfuzz_llvm::llc_options(llvm)?;
        let exists = |switch: &&&str| options.iter().any(|it| switch[1..].split('=').next() == Some(&it.name));
        let own = options.iter().filter(|it| !it.needs_value && is_own(&it.name)).map(|it| format!("-{}", it.name));
        Ok(Self {
            plain: plain.clone(),
            features: features.filter(|name| !is_restrictive_feature(name)).collect(),
            switches: COMMON_SWITCHES.iter().filter(exists).map(|&it| it.into()).chain(own).collect(),
        })
    }

    /// LLVM may refuse the result.
    pub fn draw(&self, rng: &mut impl Rng) -> Result<Target> {
        let mut variant = self.plain.clone();
        while variant == self.plain {
            if rng.random_bool(LEVEL_CHANCE) {
                variant.opt_level = LEVELS[rng.random_range(0..LEVELS.len())];
            }
            if rng.random_bool(SELECTOR_CHANCE) {
                variant.selector = [Selector::Dag, Selector::Fast, Selector::Global].choose(rng).copied();
            }
            if rng.random_bool(MODEL_CHANCE) {
                variant.relocation_model = [RelocationModel::Static, RelocationModel::Pic].choose(rng).copied();
            }
            if rng.random_bool(MODEL_CHANCE) {
                variant.code_model = CodeModel::VARIANTS.choose(rng).copied();
            }
            if rng.random_bool(OBJECT_CHANCE) {
                variant.emit = Emit::Object;
            }
            if let Some(system) = self.systems().choose(rng).filter(|_| rng.random_bool(SYSTEM_CHANCE)) {
                let words = format!("-mtriple={}-{system}", self.plain.architecture());
                variant.apply(&Vec::from_iter(words.split(' ')))?;
            }
            some_of(&self.features, FEATURES_CHANCE, rng).into_iter().try_for_each(|it| variant.add_features(it))?;
            variant.apply(&some_of(&self.switches, SWITCHES_CHANCE, rng))?;
        }
        Ok(variant)
    }

    fn systems(&self) -> &'static [&'static str] {
        let names = Architecture::of(&self.plain.triple).into_iter().flat_map(|it| [it.name, it.family]);
        names.filter_map(|name| SYSTEMS.iter().find(|row| row.0 == name)).next().map_or(&[], |row| row.1)
    }
}

fn some_of<'a>(all: &'a [String], chance: f64, rng: &mut impl Rng) -> Vec<&'a String> {
    let count = if rng.random_bool(chance) { rng.random_range(1..=MOST_DRAWN) } else { 0 };
    all.sample(rng, count).collect()
}
