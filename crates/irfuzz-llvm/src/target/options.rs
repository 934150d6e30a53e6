//! The one parser of `llc`'s options, whether they come from a command line, a quoted target or a finding.

use super::{Emit, OptLevel, Selector, Target, TargetError, name};

/// Options that LLVM would accept, and that only `llc` itself acts on or that leave nothing to fuzz. A name that ends
/// in `-` is a prefix.
const REFUSED: [(&str, &str); 8] = [
    ("march", "name the architecture in the triple"),
    ("large-data-threshold", "only llc can apply it"),
    ("load", "plug-ins are not loaded"),
    ("start-", "inputs are IR, so they must go through every pass"),
    ("run-pass", "inputs are IR, so they must go through every pass"),
    ("help", "it compiles nothing"),
    ("help-", "it compiles nothing"),
    ("version", "it compiles nothing"),
];

/// What the options have said of the selector. They can come in any order, so they are weighed at the end.
#[derive(Default)]
struct SelectorOptions {
    global: Option<bool>,
    fast: Option<bool>,
    abort: Option<String>,
}

impl Target {
    /// Applies options of `llc`, with one dash or two. A word with no dash is the value of the option before it.
    pub fn apply(&mut self, words: &[impl AsRef<str>]) -> Result<(), TargetError> {
        let mut words = words.iter().map(AsRef::as_ref).peekable();
        let mut selector = SelectorOptions::default();
        while let Some(word) = words.next() {
            let option = word.strip_prefix("--").or(word.strip_prefix('-'));
            let option = option.ok_or_else(|| TargetError::BadOption(word.into()))?;
            let (key, value) = match option.split_once('=') {
                Some((key, value)) => (key, Some(value)),
                None => (option, words.next_if(|next| option == "mattr" || !next.starts_with('-'))),
            };
            self.set(key, value, &mut selector)?;
        }
        self.choose_selector(selector)
    }

    fn set(&mut self, key: &str, value: Option<&str>, selector: &mut SelectorOptions) -> Result<(), TargetError> {
        let option = spelling(key, value);
        let bad = || TargetError::BadOption(option.clone());
        let flag = || truth(value).ok_or_else(bad);
        match (key, value) {
            ("mtriple", Some(triple)) => self.triple = name(triple)?,
            ("mcpu", Some(cpu)) => self.set_cpu(cpu)?,
            ("mattr", Some(features)) => self.add_features(features)?,
            ("O0", None) | ("O", Some("0")) => self.opt_level = OptLevel::O0,
            ("O1", None) | ("O", Some("1")) => self.opt_level = OptLevel::O1,
            ("O2", None) | ("O", Some("2")) => self.opt_level = OptLevel::O2,
            ("O3", None) | ("O", Some("3")) => self.opt_level = OptLevel::O3,
            ("global-isel", _) => selector.global = Some(flag()?),
            ("fast-isel", _) => selector.fast = Some(flag()?),
            ("global-isel-abort", Some(mode)) => selector.abort = Some(mode.into()),
            ("relocation-model", Some(model)) => self.relocation_model = Some(model.parse().map_err(|_| bad())?),
            ("code-model", Some(model)) => self.code_model = Some(model.parse().map_err(|_| bad())?),
            ("verify-machineinstrs", _) => self.verify_machine_code = flag()?,
            ("filetype", Some("asm")) => {}
            ("filetype", Some("obj")) => self.emit = Emit::Object,
            ("assemble", None) => self.emit = Emit::Reassembled,
            ("asm-verbose" | "disable-verify", _) => flag().and_then(|_| self.pass_on(key, value))?,
            ("mtriple" | "mcpu" | "mattr" | "relocation-model" | "code-model" | "filetype", _) => return Err(bad()),
            _ if key.starts_with('O') => return Err(bad()),
            _ => self.pass_on(key, value)?,
        }
        Ok(())
    }

    /// Keeps an option for the loaded LLVM, which is the judge of whether it exists.
    fn pass_on(&mut self, key: &str, value: Option<&str>) -> Result<(), TargetError> {
        let option = spelling(key, value);
        let is_meant = |name: &str| key == name || name.ends_with('-') && key.starts_with(name);
        if let Some((_, reason)) = REFUSED.iter().find(|(name, _)| is_meant(name)) {
            return Err(TargetError::Refused { option, reason });
        }
        if option.contains(|letter: char| letter.is_whitespace() || letter.is_control()) {
            return Err(TargetError::Refused { option, reason: "a target's options cannot contain spaces" });
        }
        if !key.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Err(TargetError::BadOption(option));
        }
        self.options.retain(|earlier| *earlier != option);
        self.options.push(option);
        Ok(())
    }

    fn choose_selector(&mut self, SelectorOptions { global, fast, abort }: SelectorOptions) -> Result<(), TargetError> {
        self.selector = match (global, fast) {
            (Some(true), Some(true)) => return Err(TargetError::TwoSelectors),
            (Some(true), _) => Some(Selector::Global),
            (_, Some(true)) => Some(Selector::Fast),
            (_, Some(false)) => Some(Selector::Dag),
            (Some(false), None) => (self.opt_level == OptLevel::O0).then_some(Selector::Fast),
            (None, None) => self.selector,
        };
        match (self.selector, abort.as_deref()) {
            (_, None) => {}
            (Some(Selector::Global), Some(mode @ ("0" | "1"))) => self.falls_back = mode == "0",
            (_, mode) => self.pass_on("global-isel-abort", mode)?,
        }
        Ok(())
    }

    /// The last value of one of [`options`](Self::options). It is empty if the option has none.
    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().rev().find_map(|option| {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            (name.strip_prefix('-') == Some(key)).then_some(value)
        })
    }

    /// Whether one of [`options`](Self::options) is switched on, if it is there.
    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        truth(Some(self.option(key)?))
    }
}

fn spelling(key: &str, value: Option<&str>) -> String {
    value.map_or_else(|| format!("-{key}"), |value| format!("-{key}={value}"))
}

fn truth(value: Option<&str>) -> Option<bool> {
    match value.unwrap_or_default().to_lowercase().as_str() {
        "" | "1" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    }
}
