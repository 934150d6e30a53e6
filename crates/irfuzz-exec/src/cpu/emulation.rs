//! How the host or the emulator stands in for a CPU with some features.

use std::collections::BTreeSet;

use irfuzz_llvm::Host;

use super::riscv::RiscvCpu;
use crate::{Result, emulator::Emulator, platform::Platform};

/// An X86 processor that lacks one of these runs its instructions as others, such as `lzcnt` as `bsr`.
const MISREAD_ON_X86: [&str; 2] = ["lzcnt", "bmi"];

/// LLVM uses these extensions of AArch64 for plain code such as the driver's, and QEMU may lack them.
const RECENT_ON_AARCH64: [&str; 5] = ["cmpbr", "cpa", "cssc", "hbc", "mops"];

/// The first version of QEMU that has all of a platform's `extensions`.
const COMPLETE_VERSION: [u32; 2] = [7, 2];

#[derive(Default, PartialEq, Eq)]
pub struct Emulation {
    /// The value of QEMU's `-cpu`, in place of the platform's.
    pub option: Option<String>,
    /// The features that the host or the emulator may lack. The driver does without them.
    pub lacking: Vec<String>,
    /// Why this machine cannot stand in for the CPU at all.
    pub conflict: Option<String>,
    /// Whether it has all of the platform's `extensions` but those that are `lacking`.
    pub is_known: bool,
}

impl Emulation {
    pub fn of(features: &BTreeSet<String>, platform: &Platform, host: &Host, qemu: Option<&Emulator>) -> Result<Self> {
        let Some(qemu) = qemu else {
            return Ok(if platform.is_x86() { Self::on_host(features, host) } else { Self::default() });
        };
        let mut emulation = Self { is_known: qemu.version >= COMPLETE_VERSION, ..Self::default() };
        match platform.name {
            "riscv32" => emulation.fit_riscv(features, "rv32", qemu)?,
            "riscv64" => emulation.fit_riscv(features, "rv64", qemu)?,
            "aarch64" | "aarch64_be" => emulation.fit_aarch64(features, platform.cpus[0], qemu)?,
            _ if features.contains("spe") => emulation.conflict = Some(misread("spe")),
            _ => {}
        }
        Ok(emulation)
    }

    fn on_host(features: &BTreeSet<String>, host: &Host) -> Self {
        let absent = host.features.iter().filter_map(|feature| feature.strip_prefix('-'));
        let lacking: Vec<_> = absent.filter(|it| features.contains(*it)).map(String::from).collect();
        let conflict = lacking.iter().find(|it| MISREAD_ON_X86.contains(&it.as_str())).map(|it| misread(it));
        Self { option: None, lacking, conflict, is_known: true }
    }

    fn fit_riscv(&mut self, features: &BTreeSet<String>, model: &str, qemu: &Emulator) -> Result<()> {
        let cpu = RiscvCpu::with(features, model, qemu)?;
        if qemu.takes_cpu(&cpu.option)? {
            self.is_known &= !cpu.lacks_vtypes();
            self.option = Some(cpu.option);
            self.conflict = cpu.misread.as_deref().map(misread);
        } else {
            // The platform's own CPU has floating-point registers.
            self.is_known = false;
            self.conflict = cpu.misread.as_deref().or(features.get("zfinx").map(String::as_str)).map(misread);
        }
        self.lacking = cpu.lacking;
        Ok(())
    }

    fn fit_aarch64(&mut self, features: &BTreeSet<String>, usual: &str, qemu: &Emulator) -> Result<()> {
        self.lacking = RECENT_ON_AARCH64.into_iter().filter(|it| features.contains(*it)).map(String::from).collect();
        // Streaming mode then has few of NEON's and SVE's instructions.
        if features.contains("sme") && !features.contains("sme-fa64") {
            let option = format!("{usual},sme_fa64=off");
            self.option = qemu.takes_cpu(&option)?.then_some(option);
        }
        Ok(())
    }

    /// The features that take from a CPU all that is `lacking`.
    pub fn removals(&self) -> impl Iterator<Item = String> {
        self.lacking.iter().map(|feature| format!("-{feature}"))
    }
}

fn misread(feature: &str) -> String {
    format!("it lacks {feature}, and takes those instructions for others")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_conflicts_with_a_target_only_if_it_would_misread_its_code() {
        let host = Host { cpu: String::new(), features: ["+sse2", "-lzcnt", "-avx"].map(String::from).into() };
        let on_host = |features: &[&str]| Emulation::on_host(&features.iter().map(|&it| it.into()).collect(), &host);
        assert_eq!((on_host(&["sse2", "avx"]).lacking, on_host(&["sse2", "avx"]).conflict), (vec!["avx".into()], None));
        assert!(on_host(&["lzcnt"]).conflict.is_some_and(|it| it.contains("lzcnt")));
    }
}
