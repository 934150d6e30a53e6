//! The options that say what to compile for.

use std::env;

use anyhow::{Context, Result, bail};
use clap::{ArgAction, Args, builder::BoolishValueParser, value_parser};
use irfuzz_llvm::{CodeModel, Emit, OptLevel, RelocationModel, Selector, Target, TargetError};

use super::LlvmArgs;

#[derive(Args)]
#[command(next_help_heading = "Target (llc's spellings, with one dash, work too)")]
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
    pub llvm: LlvmArgs,
}

impl TargetArgs {
    pub fn target(&self) -> Result<Target> {
        match <[_; 1]>::try_from(self.targets()?) {
            Ok([target]) => Ok(target),
            Err(none) if none.is_empty() => bail!("name a target, such as `-t x86_64:alderlake`"),
            Err(_) => bail!("only `fuzz` takes more than one target"),
        }
    }

    /// As they were given: a name may stand for a set.
    pub fn targets(&self) -> Result<Vec<Target>> {
        let given =
            if self.target.is_empty() { from_environment()?.into_iter().collect() } else { self.target.clone() };
        given.into_iter().map(|target| self.adjusted(target)).collect()
    }

    pub fn adjusted(&self, mut target: Target) -> Result<Target> {
        if let Some(cpu) = &self.mcpu {
            target.set_cpu(cpu).context("-mcpu")?;
        }
        self.mattr.iter().try_for_each(|features| target.add_features(features)).context("-mattr")?;
        let levels = [OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3];
        target.opt_level = self.opt_level.map_or(target.opt_level, |level| levels[usize::from(level)]);
        target.relocation_model = self.relocation_model.or(target.relocation_model);
        target.code_model = self.code_model.or(target.code_model);
        target.verify_machine_code |= self.verify_machineinstrs;
        target.emit = match self.filetype.as_str() {
            _ if self.assemble => Emit::Reassembled,
            "obj" => Emit::Object,
            _ => target.emit,
        };
        let is_o0 = target.opt_level == OptLevel::O0;
        target.selector = match (self.global_isel, self.fast_isel) {
            (Some(true), Some(true)) => bail!("choose one of -global-isel and -fast-isel"),
            (Some(true), _) => Some(Selector::Global),
            (_, Some(true)) => Some(Selector::Fast),
            (Some(false), None) if is_o0 => Some(Selector::Fast),
            (_, Some(false)) if is_o0 => Some(Selector::Dag),
            (None, None) => target.selector,
            _ => None,
        };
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
