//! The options that say what to compile for.

use std::{env, fmt::Display};

use anyhow::{Context, Result, bail};
use clap::{ArgAction, Args, builder::BoolishValueParser, value_parser};
use irfuzz_engine::setup::Setup;
use irfuzz_llvm::{CodeModel, OptLevel, RelocationModel, Selector, Target, TargetError};

use super::LlvmArgs;

#[derive(Args)]
#[command(next_help_heading = "Target (any option of llc works too, with one dash or two)")]
pub struct TargetArgs {
    /// What to compile for, such as x86_64:alderlake or riscv64::+v,+zbb [default: $TRIPLE:$CPU:$ATTR]
    #[arg(short, long, visible_alias = "mtriple", value_name = "TRIPLE[:CPU[:FEATURES]]", value_parser = parse)]
    target: Vec<Target>,
    /// The CPU, in place of the target's
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add to the target's
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The optimisation level [default: 2]
    #[arg(short = 'O', long, value_name = "0-3", value_parser = value_parser!(u8).range(0..=3))]
    opt_level: Option<u8>,
    /// Select instructions with GlobalISel
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    global_isel: Option<bool>,
    /// Select instructions with FastISel; =0 keeps SelectionDAG at -O0
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    fast_isel: Option<bool>,
    /// One of static, pic, dynamic-no-pic, ropi, rwpi and ropi-rwpi
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<RelocationModel>,
    /// One of tiny, small, kernel, medium and large
    #[arg(long, value_name = "MODEL")]
    code_model: Option<CodeModel>,
    /// Run LLVM's machine verifier after each pass
    #[arg(long)]
    verify_machineinstrs: bool,
    /// What to emit
    #[arg(long, value_parser = ["asm", "obj"], default_value = "asm")]
    filetype: String,
    /// Have LLVM's assembler read the assembly that was printed
    #[arg(long, conflicts_with = "filetype")]
    assemble: bool,
    #[command(flatten)]
    others: LlcArgs,
    #[command(flatten)]
    pub llvm: LlvmArgs,
}

#[derive(Args)]
pub struct LlcArgs {
    /// Any other option of llc, such as -target-abi=lp64. On a command line it can also stand alone
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub llc_arg: Vec<String>,
}

impl TargetArgs {
    pub fn target(&self) -> Result<Target> {
        match <[_; 1]>::try_from(self.targets()?) {
            Ok([target]) => Ok(target),
            Err(none) if none.is_empty() => bail!("name a target, such as `-t x86_64:alderlake`"),
            Err(_) => bail!("only `fuzz` takes more than one target"),
        }
    }

    /// Finds LLVM, and checks the one target with it.
    pub fn setup(&self) -> Result<Setup> {
        Setup::new(self.target()?, self.llvm.find()?.0)
    }

    /// As they were given: a name may stand for a set.
    pub fn targets(&self) -> Result<Vec<Target>> {
        let given =
            if self.target.is_empty() { from_environment()?.into_iter().collect() } else { self.target.clone() };
        given.into_iter().map(|target| self.adjusted(target)).collect()
    }

    /// The target with the options that were given beside it.
    pub fn adjusted(&self, mut target: Target) -> Result<Target> {
        fn with_value(name: &str, value: Option<impl Display>) -> Option<String> {
            value.map(|value| format!("-{name}={value}"))
        }
        let named = [
            with_value("mcpu", self.mcpu.as_ref()),
            with_value("mattr", Some(self.mattr.join(","))),
            with_value("O", self.opt_level),
            with_value("global-isel", self.global_isel),
            with_value("fast-isel", self.fast_isel),
            with_value("relocation-model", self.relocation_model),
            with_value("code-model", self.code_model),
            with_value("filetype", Some(&self.filetype)),
            self.verify_machineinstrs.then(|| "-verify-machineinstrs".into()),
            self.assemble.then(|| "-assemble".into()),
        ];
        target.apply(&Vec::from_iter(named.into_iter().flatten().chain(self.others.llc_arg.iter().cloned())))?;
        // Above -O0 this only states the default, and the target keeps its plain name.
        if self.fast_isel == Some(false) && target.opt_level != OptLevel::O0 {
            target.selector.take_if(|selector| *selector == Selector::Dag);
        }
        Ok(target)
    }
}

/// `x86_64:*` is another way to write `x86_64:all`.
fn parse(text: &str) -> Result<Target, TargetError> {
    text.replacen(":*", ":all", 1).parse()
}

/// The variables of the paper's own tool.
fn from_environment() -> Result<Option<Target>> {
    let [triple, cpu, features, global] =
        ["TRIPLE", "CPU", "ATTR", "GLOBAL_ISEL"].map(|name| env::var(name).unwrap_or_default());
    if triple.is_empty() {
        return Ok(None);
    }
    let target: Target = format!("{triple}:{cpu}:{features}").parse().context("TRIPLE, CPU and ATTR")?;
    let is_global = !matches!(global.to_lowercase().as_str(), "" | "0" | "false" | "no" | "off");
    Ok(Some(Target { selector: is_global.then_some(Selector::Global), ..target }))
}
