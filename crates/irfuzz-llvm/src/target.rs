//! What to compile for, and how: the part of an `llc` command line that irfuzz understands.

use std::{fmt, str::FromStr};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub triple: String,
    /// Empty for the backend's default.
    pub cpu: String,
    /// Each with its `+` or `-`.
    pub features: Vec<String>,
    /// Without one, LLVM chooses as it does for `llc`: SelectionDAG, except at `-O0`.
    pub selector: Option<Selector>,
    pub opt_level: OptLevel,
    pub verify_machine_code: bool,
    pub emit: Emit,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("a target is `triple[:cpu[:features]]`, such as `x86_64:haswell:-avx2,+gfni`")]
    Malformed,
    #[error("`{0}` has a character that no triple, CPU or feature has")]
    BadName(String),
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
        args.extend(self.library_options().into_iter().map(String::from));
        args.extend((self.emit == Emit::Object).then(|| "-filetype=obj".into()));
        args
    }

    /// The target that has these [`llc_args`](Self::llc_args).
    pub fn from_llc_args(args: &[String]) -> Result<Self, TargetError> {
        let value = |option: &str| args.iter().find_map(|arg| arg.strip_prefix(option)).unwrap_or_default();
        let has = |option: &str| args.iter().any(|arg| arg == option);
        let levels = [OptLevel::O0, OptLevel::O1, OptLevel::O3];
        let selectors =
            [("-global-isel", Selector::Global), ("-fast-isel", Selector::Fast), ("-fast-isel=0", Selector::Dag)];
        Ok(Self {
            selector: selectors.into_iter().find(|(option, _)| has(option)).map(|(_, selector)| selector),
            opt_level: levels.into_iter().find(|level| has(&format!("-{level:?}"))).unwrap_or_default(),
            verify_machine_code: has("-verify-machineinstrs"),
            emit: if has("-filetype=obj") { Emit::Object } else { Emit::Assembly },
            ..[value("-mtriple="), value("-mcpu="), value("-mattr=")].join(":").parse()?
        })
    }

    /// The arguments that make `llvm-mc` assemble its standard input for this target.
    pub(crate) fn assembler_args(&self) -> Vec<String> {
        let of_cpu = self.llc_args().into_iter().filter(|arg| arg.starts_with("-mcpu=") || arg.starts_with("-mattr="));
        let of_output = ["-filetype=obj", "-o", "/dev/null"].map(String::from);
        [format!("-triple={}", self.triple)].into_iter().chain(of_cpu).chain(of_output).collect()
    }

    /// A line for a shell that does the same with a file. No part of a target needs quotes.
    pub fn command(&self, file: &str) -> String {
        let llc = format!("llc {} {file}", self.llc_args().join(" "));
        match self.emit {
            Emit::Reassembled => format!("{llc} -o - | llvm-mc {}", self.assembler_args().join(" ")),
            _ => format!("{llc} -o /dev/null"),
        }
    }

    /// Those of `llc`'s options that the library itself reads.
    pub(crate) fn library_options(&self) -> Vec<&'static str> {
        let mut options = match self.selector {
            None => vec![],
            Some(Selector::Dag) => vec!["-fast-isel=0", "-global-isel=0"],
            Some(Selector::Fast) => vec!["-fast-isel", "-global-isel=0"],
            Some(Selector::Global) => vec!["-global-isel", "-global-isel-abort=1"],
        };
        options.extend(self.verify_machine_code.then_some("-verify-machineinstrs"));
        options
    }
}

fn name(text: &str) -> Result<String, TargetError> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "+-_.".contains(c)) {
        Ok(text.into())
    } else {
        Err(TargetError::BadName(text.into()))
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let mut parts = text.trim().split(':');
        let [triple, cpu, features] = [(); 3].map(|()| parts.next().unwrap_or_default());
        if triple.is_empty() || parts.next().is_some() {
            return Err(TargetError::Malformed);
        }
        let mut target = Self { triple: name(triple)?, cpu: name(cpu)?, ..Self::default() };
        target.add_features(features)?;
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
            Some(Selector::Global) => " -global-isel",
        })?;
        f.write_str(match self.emit {
            Emit::Assembly => "",
            Emit::Object => " -filetype=obj",
            Emit::Reassembled => " --assemble",
        })?;
        f.write_str(if self.verify_machine_code { " -verify-machineinstrs" } else { "" })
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
            let unusual =
                Target { opt_level: OptLevel::O0, verify_machine_code: true, emit: Emit::Object, ..plain.clone() };
            for target in [plain, unusual] {
                assert_eq!(Target::from_llc_args(&target.llc_args()), Ok(target));
            }
        }
    }

    #[test]
    fn malformed_targets_are_refused() {
        for text in ["", ":haswell", "a:b:c:d"] {
            assert_eq!(text.parse::<Target>(), Err(TargetError::Malformed));
        }
        assert_eq!("../x:y".parse::<Target>(), Err(TargetError::BadName("../x".into())));
    }
}
