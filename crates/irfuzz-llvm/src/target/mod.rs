//! What to compile for, and how: an `llc` command line without its files.

mod options;

use std::{ffi::OsStr, fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

/// An instruction selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Selector {
    Dag,
    /// FastISel, which leaves to SelectionDAG whatever it cannot select.
    Fast,
    Global,
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Dag => "SelectionDAG",
            Self::Fast => "FastISel",
            Self::Global => "GlobalISel",
        })
    }
}

/// Numbered as in LLVM's C interface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OptLevel {
    O0,
    O1,
    #[default]
    O2,
    O3,
}

/// What a compilation ends with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Emit {
    #[default]
    Assembly,
    Object,
    /// Assembly, which LLVM's assembler must then accept.
    Reassembled,
}

/// Numbered as in LLVM's C interface, and spelled as for `llc`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum RelocationModel {
    Static = 1,
    Pic,
    DynamicNoPic,
    Ropi,
    Rwpi,
    RopiRwpi,
}

/// Numbered as in LLVM's C interface, and spelled as for `llc`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum CodeModel {
    Tiny = 2,
    Small,
    Kernel,
    Medium,
    Large,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub triple: String,
    /// Empty for the backend's default.
    pub cpu: String,
    /// Each with its `+` or `-`.
    pub features: Vec<String>,
    /// Without one, LLVM chooses as it does for `llc`: SelectionDAG, except at `-O0`.
    pub selector: Option<Selector>,
    /// Whether GlobalISel leaves to SelectionDAG each function that it cannot select.
    #[serde(default)]
    pub falls_back: bool,
    pub opt_level: OptLevel,
    pub relocation_model: Option<RelocationModel>,
    pub code_model: Option<CodeModel>,
    pub verify_machine_code: bool,
    pub emit: Emit,
    /// Any other options of `llc`, each as `-name` or `-name=value`.
    #[serde(default)]
    pub options: Vec<String>,
}

/// The machine that irfuzz runs on, as LLVM sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub cpu: String,
    pub features: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("a target is `triple[:cpu[:features]]`, such as `x86_64:haswell:-avx2,+gfni`")]
    Malformed,
    #[error("`{0}` has a character that no triple, CPU or feature has")]
    BadName(String),
    #[error("`{0}` is not an option of llc, or has a wrong value")]
    BadOption(String),
    #[error("irfuzz cannot honour `{option}`: {reason}")]
    Refused { option: String, reason: &'static str },
    #[error("choose one of -global-isel and -fast-isel")]
    TwoSelectors,
}

impl Target {
    pub fn set_cpu(&mut self, cpu: &str) -> Result<(), TargetError> {
        self.cpu = name(cpu)?;
        Ok(())
    }

    /// Adds a comma-separated list. As in `llc`, a feature with no sign is switched on.
    pub fn add_features(&mut self, list: &str) -> Result<(), TargetError> {
        for feature in list.split(',').map(str::trim).filter(|feature| !feature.is_empty()) {
            let sign = if feature.starts_with(['+', '-']) { "" } else { "+" };
            self.features.push(format!("{sign}{}", name(feature)?.to_lowercase()));
        }
        Ok(())
    }

    /// The first part of the triple.
    pub fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// The arguments that make `llc` compile in the same way.
    pub fn llc_args(&self) -> Vec<String> {
        let mut args = vec![format!("-mtriple={}", self.triple)];
        if !self.cpu.is_empty() {
            args.push(format!("-mcpu={}", self.cpu));
        }
        if !self.features.is_empty() {
            args.push(format!("-mattr={}", self.features.join(",")));
        }
        args.push(format!("-{:?}", self.opt_level));
        args.extend(self.models());
        args.extend(self.selector_options());
        args.extend(self.options.iter().cloned());
        args.extend((self.emit == Emit::Object).then(|| "-filetype=obj".into()));
        args
    }

    fn models(&self) -> impl Iterator<Item = String> {
        let relocation = self.relocation_model.map(|model| format!("-relocation-model={model}"));
        relocation.into_iter().chain(self.code_model.map(|model| format!("-code-model={model}")))
    }

    /// The target that has these [`llc_args`](Self::llc_args).
    pub fn from_llc_args(args: &[String]) -> Result<Self, TargetError> {
        let mut target = Self::default();
        target.apply(args)?;
        if target.triple.is_empty() { Err(TargetError::Malformed) } else { Ok(target) }
    }

    /// With the host's CPU and features in place of `-mcpu=native`.
    pub fn on_host(&self, host: &Host) -> Self {
        match self.cpu.as_str() {
            "native" => {
                Self { cpu: host.cpu.clone(), features: [&host.features[..], &self.features].concat(), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// Each target that differs from this one in having one thing as `plain` has it.
    pub fn steps_towards(&self, plain: &Self) -> Vec<Self> {
        let without = |feature: &String| Self {
            features: self.features.iter().filter(|it| *it != feature).cloned().collect(),
            ..self.clone()
        };
        let settings = [
            Self { selector: plain.selector, falls_back: plain.falls_back, ..self.clone() },
            Self { opt_level: plain.opt_level, ..self.clone() },
            Self { relocation_model: plain.relocation_model, ..self.clone() },
            Self { code_model: plain.code_model, ..self.clone() },
            Self { emit: plain.emit, ..self.clone() },
            Self { triple: plain.triple.clone(), ..self.clone() },
        ];
        let without_option = |option: &String| Self {
            options: self.options.iter().filter(|it| *it != option).cloned().collect(),
            ..self.clone()
        };
        let options = self.options.iter().filter(|it| !plain.options.contains(it)).map(without_option);
        let features = self.features.iter().filter(|it| !plain.features.contains(it)).map(without);
        let cpu = Self { cpu: plain.cpu.clone(), ..self.clone() };
        options.chain(settings).chain(features).chain([cpu]).filter(|step| step != self).collect()
    }

    /// The arguments that make `llvm-mc` assemble its standard input for this target.
    pub fn assembler_args(&self, output: &str) -> Vec<String> {
        let is_shared = |arg: &String| ["-mcpu=", "-mattr=", "-target-abi="].iter().any(|it| arg.starts_with(it));
        let of_cpu = self.llc_args().into_iter().filter(is_shared);
        let of_output = ["-filetype=obj", "-o", output].map(String::from);
        [format!("-triple={}", self.triple)].into_iter().chain(of_cpu).chain(of_output).collect()
    }

    /// A line for a shell that does the same with a file. The file must be quoted already.
    pub fn command(&self, file: &str) -> String {
        self.command_in(Path::new(""), file)
    }

    /// Like `command`, with the `llc` and the `llvm-mc` of this directory.
    pub fn command_in(&self, directory: &Path, file: &str) -> String {
        let [llc, assembler] = ["llc", "llvm-mc"].map(|tool| shell_words(&[directory.join(tool)]));
        let llc = format!("{llc} {} {file}", shell_words(&self.llc_args()));
        match self.emit {
            Emit::Reassembled => format!("{llc} -o - | {assembler} {}", shell_words(&self.assembler_args("/dev/null"))),
            _ => format!("{llc} -o /dev/null"),
        }
    }

    /// The options of `llc` that the library itself reads.
    pub(crate) fn library_options(&self) -> Vec<String> {
        let is_of_llc = |option: &str| matches!(option.split('=').next(), Some("-asm-verbose" | "-disable-verify"));
        self.selector_options().chain(self.options.iter().filter(|option| !is_of_llc(option)).cloned()).collect()
    }

    fn selector_options(&self) -> impl Iterator<Item = String> {
        let mut options = match self.selector {
            None => vec![],
            Some(Selector::Dag) => vec!["-fast-isel=0", "-global-isel=0"],
            Some(Selector::Fast) => vec!["-fast-isel", "-global-isel=0"],
            Some(Selector::Global) if self.falls_back => vec!["-global-isel", "-global-isel-abort=0"],
            Some(Selector::Global) => vec!["-global-isel", "-global-isel-abort=1"],
        };
        options.extend(self.verify_machine_code.then_some("-verify-machineinstrs"));
        options.into_iter().map(String::from)
    }
}

/// Joins words for a shell, and quotes those that need it.
pub fn shell_words(words: &[impl AsRef<OsStr>]) -> String {
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "+-_.,=/:".contains(c));
    let quote = |word: &str| shlex::try_quote(word).ok().filter(|_| !is_plain(word)).map_or(word.into(), String::from);
    words.iter().map(|word| quote(&word.as_ref().to_string_lossy())).collect::<Vec<_>>().join(" ")
}

fn name(text: &str) -> Result<String, TargetError> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "+-_.".contains(c)) {
        Ok(text.into())
    } else {
        Err(TargetError::BadName(text.into()))
    }
}

/// Reads what `Display` writes: `triple[:cpu[:features]]`, and any options after it.
impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let text = text.replace(", ", ",");
        let mut words = text.split_whitespace();
        let mut parts = words.next().unwrap_or_default().split(':');
        let [triple, cpu, features] = [(); 3].map(|()| parts.next().unwrap_or_default());
        if triple.is_empty() || parts.next().is_some() {
            return Err(TargetError::Malformed);
        }
        let mut target = Self { triple: name(triple)?, cpu: name(cpu)?, ..Self::default() };
        target.add_features(features)?;
        target.apply(&Vec::from_iter(words))?;
        Ok(target)
    }
}

/// The target as it would be typed, leaving out every default.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(format!("{}:{}:{}", self.triple, self.cpu, self.features.join(",")).trim_end_matches(':'))?;
        if self.opt_level != OptLevel::default() {
            write!(f, " -{:?}", self.opt_level)?;
        }
        f.write_str(match self.selector {
            None => "",
            Some(Selector::Dag) => " -fast-isel=0",
            Some(Selector::Fast) => " -fast-isel",
            Some(Selector::Global) if self.falls_back => " -global-isel -global-isel-abort=0",
            Some(Selector::Global) => " -global-isel",
        })?;
        self.models().try_for_each(|option| write!(f, " {option}"))?;
        f.write_str(match self.emit {
            Emit::Assembly => "",
            Emit::Object => " -filetype=obj",
            Emit::Reassembled => " --assemble",
        })?;
        f.write_str(if self.verify_machine_code { " -verify-machineinstrs" } else { "" })?;
        self.options.iter().try_for_each(|option| write!(f, " {option}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_without_a_sign_is_switched_on() {
        let target: Target = "x86_64::avx2, -SSE4.2".parse().unwrap();
        assert_eq!(target.llc_args(), ["-mtriple=x86_64", "-mattr=+avx2,-sse4.2", "-O2"]);
        assert_eq!(target.to_string(), "x86_64::+avx2,-sse4.2");
    }

    #[test]
    fn llc_arguments_can_be_read_back() {
        for selector in [None, Some(Selector::Dag), Some(Selector::Fast), Some(Selector::Global)] {
            let plain = Target { selector, .."x86_64-linux:znver4:-avx2".parse().unwrap() };
            let unusual = Target {
                opt_level: OptLevel::O0,
                verify_machine_code: true,
                emit: Emit::Object,
                relocation_model: Some(RelocationModel::RopiRwpi),
                code_model: Some(CodeModel::Large),
                falls_back: selector == Some(Selector::Global),
                options: vec!["-target-abi=lp64".into(), "-tailcallopt".into()],
                ..plain.clone()
            };
            for target in [plain, unusual] {
                assert_eq!(target.to_string().parse().as_ref(), Ok(&target));
                assert_eq!(Target::from_llc_args(&target.llc_args()), Ok(target));
            }
        }
    }

    #[test]
    fn options_mean_the_same_in_any_order_and_spelling() {
        let parse = |text: &str| text.parse::<Target>().unwrap().to_string();
        assert_eq!(parse("aarch64 -O0 -global-isel=0"), "aarch64 -O0 -fast-isel");
        assert_eq!(parse("aarch64 --global-isel=false -O=0"), "aarch64 -O0 -fast-isel");
        assert_eq!(parse("arm -global-isel-abort=2 -global-isel"), "arm -global-isel -global-isel-abort=2");
        assert_eq!(parse("riscv64 --target-abi lp64 -mattr -d -target-abi=lp64"), "riscv64::-d -target-abi=lp64");
    }

    #[test]
    fn a_value_stays_one_word_of_a_command() {
        let target: Target = "arm -trap-func=$(a);b".parse().unwrap();
        assert_eq!(target.command("f.ll"), "llc -mtriple=arm -O2 '-trap-func=$(a);b' f.ll -o /dev/null");
    }

    #[test]
    fn malformed_targets_are_refused() {
        for text in ["", ":haswell", "a:b:c:d"] {
            assert_eq!(text.parse::<Target>(), Err(TargetError::Malformed));
        }
        assert_eq!("arm -O7".parse::<Target>(), Err(TargetError::BadOption("-O7".into())));
        for option in ["-march=x86", "-start-after=isel", "-filetype=null", "-help-hidden", "stray"] {
            assert!(format!("arm {option}").parse::<Target>().unwrap_err().to_string().contains(option));
        }
        assert_eq!("../x:y".parse::<Target>(), Err(TargetError::BadName("../x".into())));
    }
}
