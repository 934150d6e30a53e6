//! Chooses the lengths of vector registers with which a module is run.

use irfuzz_ir::{Function, Module};
use irfuzz_llvm::Target;

use super::features::Cpu;
use crate::platform::Platform;

/// QEMU's vector registers have at most this `vscale`, on both architectures.
const LONGEST: u32 = 16;
/// A module is run with this many lengths, if it allows them.
const TRIED: usize = 3;
/// The usual one is first.
const OF_SVE: [u32; TRIED] = [2, 1, 4];
/// For a platform with no scalable registers.
const ANY: u32 = 2;

/// The least and the greatest `vscale` that both the code and the emulator allow.
#[derive(Clone, Copy)]
pub struct VscaleBounds {
    least: u32,
    most: u32,
}

impl VscaleBounds {
    pub fn of_target(target: &Target, platform: &Platform) -> Self {
        let (prefix, unit, least) = match platform.name {
            "riscv32" | "riscv64" => ("riscv-v", 64, 2),
            "aarch64" | "aarch64_be" => ("aarch64-sve", 128, 1),
            _ => return Self { least: ANY, most: ANY },
        };
        let bound = |end| Some(target.option(&format!("{prefix}-vector-bits-{end}"))?.parse::<u32>().ok()? / unit);
        Self { least, most: LONGEST }.within(bound("min").unwrap_or(0), bound("max").unwrap_or(0))
    }

    /// A `most` of zero sets no bound, as in LLVM.
    fn within(self, least: u32, most: u32) -> Self {
        Self { least: self.least.max(least), most: if most == 0 { self.most } else { self.most.min(most) } }
    }

    /// RISC-V's features give the least length.
    pub fn on(self, cpu: &Cpu) -> Self {
        let bits = cpu.enabled.iter().filter_map(|it| it.strip_prefix("zvl")?.strip_suffix('b')?.parse::<u32>().ok());
        self.within(bits.max().unwrap_or(0) / 64, 0)
    }

    /// The values to run with, the usual one first. The result is empty if the emulator's registers are too short or
    /// too long.
    pub fn choices(self) -> Vec<u32> {
        let doubling = (0..=LONGEST.ilog2()).map(|exponent| 1 << exponent).filter(|it| !OF_SVE.contains(it));
        let allowed = OF_SVE.into_iter().chain(doubling).filter(|it| (self.least..=self.most).contains(it));
        allowed.take(TRIED).collect()
    }

    /// Like `choices`, in the `vscale_range` of each function in turn. The interpreter removes a range that does not
    /// hold, so a function is tested as it is only with one of its own.
    pub fn choices_for(self, module: &Module) -> Vec<u32> {
        let ranged: Vec<_> = module.definitions().filter_map(|it| Some(self.in_range_of(it)?.choices())).collect();
        let mut choices = Vec::new();
        for vscale in (0..TRIED).flat_map(|place| ranged.iter().filter_map(move |it| it.get(place))) {
            if !choices.contains(vscale) {
                choices.push(*vscale);
            }
        }
        if choices.is_empty() { self.choices() } else { choices }
    }

    fn in_range_of(self, function: &Function) -> Option<Self> {
        let range = function.attributes.iter().find(|it| it.name() == "vscale_range")?.argument();
        let ends: Vec<u32> = range.split(',').flat_map(|end| end.trim().parse()).collect();
        Some(self.within(*ends.first()?, *ends.last()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choices(target: &str, ranges: &[&str]) -> Vec<u32> {
        let target: Target = target.parse().unwrap();
        let define = |(number, range)| format!("define void @f{number}() vscale_range({range}) {{\nret void\n}}\n");
        let module = irfuzz_ir::parse(&ranges.iter().enumerate().map(define).collect::<String>()).unwrap();
        VscaleBounds::of_target(&target, Platform::of(&target.triple).unwrap()).choices_for(&module)
    }

    #[test]
    fn options_and_ranges_bound_the_choices() {
        assert_eq!([choices("aarch64", &[]), choices("riscv64", &[])], [[2, 1, 4], [2, 4, 8]]);
        assert_eq!(choices("aarch64 -aarch64-sve-vector-bits-min=512", &[]), [4, 8, 16]);
        assert_eq!(choices("riscv64 -riscv-v-vector-bits-max=256", &[]), [2, 4]);
        assert_eq!(choices("aarch64", &["8,0", "1"]), [8, 1, 16]);
        assert_eq!(choices("riscv64 -riscv-v-vector-bits-min=2048", &["2,2"]), []);
    }
}
