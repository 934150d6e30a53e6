//! The `--llvm` option.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use irfuzz_llvm::{Llvm, Version};
use tracing::info;

#[derive(Args)]
pub struct LlvmArgs {
    /// A major version, an llvm-config, an install prefix, a build directory or a shared library
    /// [default: the Rust toolchain's LLVM, or else the newest llvm-config].
    /// `repro` and `findings` take several: repeat the option, or write 16,19,22
    #[arg(long, value_name = "WHICH")]
    pub(super) llvm: Vec<PathBuf>,
}

#[derive(Args)]
pub struct BaselineArgs {
    /// The LLVM before your change, named as for --llvm. A failure is old only if it fails too
    #[arg(long, value_name = "WHICH")]
    baseline: Option<PathBuf>,
}

impl BaselineArgs {
    pub fn is_given(&self) -> bool {
        self.baseline.is_some()
    }

    /// Gives each LLVM the baseline, if there is one.
    pub fn attach(&self, llvms: Vec<(Llvm, Version)>) -> Result<Vec<(Llvm, Version)>> {
        let Some(choice) = &self.baseline else { return Ok(llvms) };
        let baseline = Llvm::find(Some(choice), &announce_link).context("the baseline")?;
        let (version, _) = irfuzz_llvm::architectures(&baseline).context("the baseline")?;
        info!("the baseline is LLVM {version} from {}", baseline.origin().display());
        Ok(llvms.into_iter().map(|(llvm, version)| (llvm.with_baseline(baseline.clone()), version)).collect())
    }
}

fn announce_link(archives: &Path) {
    info!("linking the libraries in {}, once", archives.display());
}

impl LlvmArgs {
    pub fn is_given(&self) -> bool {
        !self.llvm.is_empty()
    }

    /// Only a list of versions is split, since a path may have a comma in it.
    pub fn choices(&self) -> Vec<PathBuf> {
        let split = |choice: &PathBuf| match choice.to_str() {
            Some(list) if list.split(',').all(|major| major.trim().parse::<u32>().is_ok()) => {
                list.split(',').map(|major| major.trim().into()).collect()
            }
            _ => vec![choice.clone()],
        };
        self.llvm.iter().flat_map(split).collect()
    }

    /// The one LLVM that a command uses.
    pub fn find(&self) -> Result<(Llvm, Version)> {
        ensure!(self.choices().len() < 2, "only `repro` and `findings` take more than one --llvm");
        Ok(self.find_all()?.remove(0))
    }

    /// Each LLVM that was asked for, or else the default. The user is told which they are.
    pub fn find_all(&self) -> Result<Vec<(Llvm, Version)>> {
        let announce = |llvm: Result<Llvm>| {
            let llvm = llvm?;
            let (version, _) = irfuzz_llvm::architectures(&llvm)?;
            let kind = if llvm.has_assertions() { ", with assertions" } else { "" };
            info!("using LLVM {version} from {}{kind}", llvm.origin().display());
            Ok((llvm, version))
        };
        self.find_quietly().map(announce).collect()
    }

    pub(super) fn find_quietly(&self) -> impl Iterator<Item = Result<Llvm>> + use<> {
        let choices = self.choices();
        let default = choices.is_empty().then_some(None);
        choices
            .into_iter()
            .map(Some)
            .chain(default)
            .map(move |choice| Ok(Llvm::find(choice.as_deref(), &announce_link)?))
    }
}
